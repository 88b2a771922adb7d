"""Fetch an official archive."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.arguments import AnyPath, local_path, one_of
from ..core.errors import CifarError, errors_about
from ..core.messages import command, option_name
from ..records import compression
from ..system.disk import created, locked, sync_file
from ..system.fetching import Expected, WrongContent, fetch
from ..system.storage import File
from ..system.threads import Progress, checked_progress


class Archive(NamedTuple):
    file: str
    sha256: str


HOMES = {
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
    archive = ARCHIVES[one_of("data set", name, ARCHIVES)][one_of("edition", edition, HOMES)]
    url = HOMES[edition] if url is None else url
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
                [other] = HOMES.keys() - {edition}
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
    """What is left after a failure is kept if it may be the start of the archive."""
    expected = Expected(compression.GZIP_START, MAX_BYTES, _is_cut_short)
    partial.touch()
    # What an earlier run left may be stale, so a wrong result gets one more try from the start.
    starts = [size, 0] if (size := partial.stat().st_size) else [0]
    try:
        for start in starts:
            try:
                fetch(url, partial, start, expected, progress)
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
    """Whether the file is a sound gzip stream that lacks its end."""
    try:
        for _ in compression.decompress(File(str(path)).chunks(), compression.GZIP):
            pass
    except CifarError as error:
        return isinstance(error, compression.CutShort)
    return False


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    for chunk in File(str(path)).chunks():
        digest.update(chunk)
    return digest.hexdigest()
