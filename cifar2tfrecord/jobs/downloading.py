"""Download an official archive, and resume if the transfer stops. Nothing else uses the network."""

import hashlib
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from ..core.arguments import AnyPath, local_path, one_of
from ..core.errors import CifarError, errors_about
from ..core.messages import command, option_name
from ..records import compression
from ..system.disk import created, locked, sync_file
from ..system.storage import Location
from ..system.threads import Progress, checked_progress

TIMEOUT_SECONDS = 60
RETRIES = 5
BACK_OFF_SECONDS = 0.5  # It doubles each time.
MAX_WAIT_SECONDS = 600

_CHUNK = 1 << 16
_BUSY = (408, 429, 500, 502, 503, 504)


class Archive(NamedTuple):
    file: str
    sha256: str


HOSTS = {
    "binary": "https://www.cs.toronto.edu/~kriz/",
    "python": "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
}
ARCHIVES = {
    "cifar10": {
        "binary": Archive(
            "cifar-10-binary.tar.gz",
            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        ),
        "python": Archive(
            "cifar-10-python.tar.gz",
            "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce",
        ),
    },
    "cifar100": {
        "binary": Archive(
            "cifar-100-binary.tar.gz",
            "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        ),
        "python": Archive(
            "cifar-100-python.tar.gz",
            "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7",
        ),
    },
}
MAX_BYTES = 200_000_000  # Each has about 170 million.


class WrongContent(CifarError):
    """The server answers, but it does not send the archive."""


@dataclass(frozen=True)
class Download:
    """The archive's `path` and `sha256`, and whether it was `skipped` as already there."""

    path: str
    sha256: str
    skipped: bool


def download(
    name: str,
    folder: AnyPath = ".",
    *,
    edition: Literal["binary", "python"] = "binary",
    url: str | None = None,
    progress: Progress | None = None,
) -> Download:
    """Fetch the archive of "cifar10" or "cifar100" into `folder`, and check its SHA-256.

    A transfer that drops goes on from where it stopped, in a later call too.

    Args:
        edition: "binary" comes from the official host, and "python" from the mirror of Keras.
        url: Another address for the archive or, if it ends with a slash, for its folder.
        progress: Called with the bytes done and the total, or None if that is unknown.
    """
    archive = ARCHIVES[one_of("data set", name, ARCHIVES)][one_of("edition", edition, HOSTS)]
    url = HOSTS[edition] if url is None else url
    if not isinstance(url, str) or not url.lower().startswith(("http://", "https://")):
        raise CifarError("is not an http:// or https:// address", file=str(url))
    url += archive.file if url.endswith("/") else ""

    target = Path(local_path(folder), archive.file)
    partial = target.with_name(f".{archive.file}.part")
    busy = CifarError("another download is fetching it", "wait for that", str(target))
    with errors_about(target), created(target.parent):
        if target.is_file() and _sha256(target) == archive.sha256:
            return Download(str(target), archive.sha256, skipped=True)
        with locked(partial.with_suffix(".lock"), busy):
            try:
                _complete(partial, url, archive.sha256, checked_progress(progress))
            except CifarError as error:
                if error.file != url:
                    raise
                [other] = HOSTS.keys() - {edition}
                again = "run it again to go on from there" if partial.exists() else "try again"
                elsewhere = command("download", name, str(target.parent), edition=other)
                hint = (
                    f"{again}, name a mirror with {option_name('url')}, or get the same images "
                    f"from another host: {elsewhere}"
                )
                raise CifarError(error.message, hint, url) from error
            sync_file(partial)
            os.replace(partial, target)
    return Download(str(target), archive.sha256, skipped=False)


def _complete(partial: Path, url: str, sha256: str, progress: Progress | None) -> None:
    """Fetch the rest of `partial`. After a failure, keep it if it may be the archive's start."""
    partial.touch()
    # What an earlier run left may be stale, so a wrong result gets one more try from the start.
    starts = [size, 0] if (size := partial.stat().st_size) else [0]
    try:
        for start in starts:
            try:
                _fetch(url, partial, start, progress)
                if (found := _sha256(partial)) == sha256:
                    return
                raise WrongContent(f"has SHA-256 {found}, expected {sha256}", file=url)
            except WrongContent:
                if not _is_cut_short(partial):
                    partial.write_bytes(b"")
                if start == 0:
                    raise
    finally:
        if not partial.stat().st_size:
            partial.unlink()


def _is_cut_short(path: Path) -> bool:
    """Whether the file is a gzip stream that lacks its end, and has no other damage."""
    try:
        for _ in compression.decompress(Location(str(path)).chunks(), compression.GZIP):
            pass
    except CifarError as error:
        return isinstance(error, compression.CutShort)
    return False


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        try:
            seconds = super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0
        if seconds > MAX_WAIT_SECONDS:
            raise CifarError(f"is busy, and asks for a wait of over {MAX_WAIT_SECONDS} seconds")
        return seconds


def _fetch(url: str, file: Path, start: int, progress: Progress | None) -> None:
    """Fetch from byte `start` on, and ask again for as long as each try gets further."""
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
                    if _transfer(client, url, file, start, progress):
                        return
            except (requests.RequestException, ValueError) as error:
                raise CifarError(f"could not be fetched: {_reason(error)}") from error
            start = file.stat().st_size
            stalls = 0 if start > furthest else stalls + 1
            furthest = max(furthest, start)
            if stalls > RETRIES:
                raise CifarError(f"stopped after {start:,} bytes")
            if stalls:
                time.sleep(BACK_OFF_SECONDS * 2**stalls)


def _transfer(
    client: requests.Session, url: str, file: Path, start: int, progress: Progress | None
) -> bool:
    """Make one request, and return whether the whole file has now arrived."""
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with client.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code == requests.codes.range_not_satisfiable:
            return True  # The file is whole, or stale. Its digest will tell.
        response.raise_for_status()
        done, total = _range_of(response)
        if done > start:
            raise CifarError(f"was asked for byte {start:,} onwards, and sent byte {done:,} first")
        while chunk := response.raw.read1(_CHUNK):
            if done == 0 and not compression.GZIP_START.startswith(chunk[:3]):
                raise CifarError("sent a web page or some other file in place of the archive")
            if total is not None and total < start:
                raise CifarError(f"has only {total:,} bytes, and {start:,} have arrived already")
            if done + len(chunk) > MAX_BYTES:
                raise WrongContent(f"sent more than {MAX_BYTES:,} bytes")
            _store(file, done, chunk)
            done += len(chunk)
            if progress:
                progress(done, total)
    return not _is_cut_short(file) if total is None else done >= total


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
