"""Fetch an address into a file, going on from where the file ends. Only this uses the network."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from ..core.errors import CifarError, errors_about
from .threads import Progress

TIMEOUT_SECONDS = 60
RETRIES = 5
BACK_OFF_SECONDS = 0.5  # It doubles each time.
MAX_WAIT_SECONDS = 600

_CHUNK = 1 << 16
_BUSY = (408, 429, 500, 502, 503, 504)


class WrongContent(CifarError):
    """The server works, and what it sends is no use."""


class Expected(NamedTuple):
    """What is known of the file before it arrives."""

    start: bytes
    most_bytes: int
    is_cut_short: Callable[[Path], bool]  # asked only if the server gives no size


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        try:
            seconds = super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0
        if seconds > MAX_WAIT_SECONDS:
            raise CifarError(f"is busy, and asks for a wait of over {MAX_WAIT_SECONDS} seconds")
        return seconds


def fetch(url: str, file: Path, start: int, expected: Expected, progress: Progress | None) -> None:
    """From byte `start` on. A transfer that ends early goes on for as long as it gets further."""
    retry = _Retry(
        RETRIES, backoff_factor=BACK_OFF_SECONDS, status_forcelist=_BUSY, raise_on_status=False
    )
    with errors_about(url), requests.Session() as client:
        for scheme in "http://", "https://":
            client.mount(scheme, HTTPAdapter(max_retries=retry))
        furthest, stalls = start, 0
        while True:
            try:
                with suppress(HTTPError):  # The connection dropped.
                    if _transfer(client, url, file, start, expected, progress):
                        return
            except (requests.RequestException, ValueError) as error:
                raise CifarError(f"could not be fetched: {_reason(error)}") from error
            start = file.stat().st_size
            furthest, stalls = max(furthest, start), 0 if start > furthest else stalls + 1
            if stalls > RETRIES:
                raise CifarError(f"stopped after {start:,} bytes")
            if stalls:
                time.sleep(BACK_OFF_SECONDS * 2**stalls)


def _transfer(
    client: requests.Session,
    url: str,
    file: Path,
    start: int,
    expected: Expected,
    progress: Progress | None,
) -> bool:
    """Whether the server has no more to send."""
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with client.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code == requests.codes.range_not_satisfiable:
            return True  # The file is whole, or stale. Its digest will tell.
        response.raise_for_status()
        done, total = _range_of(response)
        if done > start:
            raise CifarError(f"was asked for byte {start:,} onwards, and sent byte {done:,} first")
        while chunk := response.raw.read1(_CHUNK):
            if done == 0 and not expected.start.startswith(chunk[: len(expected.start)]):
                raise CifarError("sent a web page or some other file in place of the archive")
            if total is not None and total < start:
                raise CifarError(f"has only {total:,} bytes, and {start:,} have arrived already")
            if done + len(chunk) > expected.most_bytes:
                raise WrongContent(f"sent more than {expected.most_bytes:,} bytes")
            _store(file, done, chunk)
            done += len(chunk)
            if progress:
                progress(done, total)
    return not expected.is_cut_short(file) if total is None else done >= total


def _range_of(response: requests.Response) -> tuple[int, int | None]:
    """Where the answer starts in the file, and the whole file's size if the server gives it."""
    if response.status_code != requests.codes.partial_content:
        return 0, response.raw.length_remaining
    stated = re.match(r"bytes[ =](\d+)-\d*/?(\d*)", response.headers.get("Content-Range", ""))
    if not stated:
        raise CifarError("sent a part of the archive, and did not say which")
    return int(stated[1]), int(stated[2]) if stated[2] else None


def _store(file: Path, at: int, chunk: bytes) -> None:
    """A server may start again from the first byte. What we have stays, unless it differs."""
    with errors_about(file), file.open("r+b") as stream:
        stream.seek(at)
        if stream.read(len(chunk)) != chunk:
            stream.seek(at)
            stream.write(chunk)
            stream.truncate()


def _reason(error: BaseException) -> str:
    """The innermost error is the one that a person can act on."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
