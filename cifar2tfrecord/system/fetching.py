"""Fetch an address into a file, going on from where the file ends. Only this uses the network."""

import time
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from ..core.errors import CifarError, blaming
from .threads import Progress

TIMEOUT_SECONDS = 60
RETRIES = 5
BACK_OFF_SECONDS = 0.5  # It doubles each time.

_CHUNK = 1 << 16
_BUSY = (408, 429, 500, 502, 503, 504)


class WrongContent(CifarError):
    """The server works, and what it sends is no use."""


def fetch(url: str, file: Path, most: int, progress: Progress | None) -> None:
    """A transfer that drops is taken up again, for as long as that gets further."""
    retry = Retry(
        RETRIES,
        backoff_factor=BACK_OFF_SECONDS,
        status_forcelist=_BUSY,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    with requests.Session() as client:
        for scheme in "http://", "https://":
            client.mount(scheme, HTTPAdapter(max_retries=retry))
        furthest, stalls = file.stat().st_size, 0
        while True:
            try:
                return _transfer(client, url, file, most, progress)
            except (requests.RequestException, ValueError) as error:
                raise CifarError(f"could not be fetched: {_reason(error)}", file=url) from error
            except HTTPError as error:
                size = file.stat().st_size
                furthest, stalls = max(furthest, size), 0 if size > furthest else stalls + 1
                if stalls > RETRIES:
                    raise CifarError(f"stopped after {size:,} bytes", file=url) from error
                time.sleep(BACK_OFF_SECONDS * 2**stalls)


def _transfer(
    client: requests.Session, url: str, file: Path, most: int, progress: Progress | None
) -> None:
    done = file.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    with client.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if done and response.status_code == requests.codes.range_not_satisfiable:
            return  # The file is whole, or stale. Its digest will tell.
        response.raise_for_status()
        if not response.headers.get("Content-Range", "").startswith(f"bytes {done}-"):
            done = 0
        length = response.raw.length_remaining
        total = None if length is None else done + length
        with blaming(file), file.open("r+b") as stream:
            while chunk := response.raw.read1(_CHUNK):
                if done == 0 and chunk.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                    raise CifarError("sent a web page in place of the archive", file=url)
                if done + len(chunk) > most:
                    raise WrongContent(
                        f"sent more than {most:,} bytes, which no archive has", file=url
                    )
                stream.seek(done)
                stream.write(chunk)
                done = stream.truncate()  # This flushes too, so a kill loses nothing.
                if progress:
                    progress(done, total)


def _reason(error: BaseException) -> str:
    """The innermost error is the one that a person can act on."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
