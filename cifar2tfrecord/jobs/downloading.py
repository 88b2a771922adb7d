"""Fetch an official archive. This is the only module that uses the network."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from ..core import official
from ..core.dataset import AnyPath
from ..core.errors import CifarError, blaming
from ..core.text import listed
from ..records import filetypes
from ..system.disk import created, write_synced
from ..system.storage import LOCAL
from ..system.threads import Progress

TIMEOUT_SECONDS = 60

_CHUNK = 1 << 16
_HINT = "try again later, or name a mirror with --url"


@dataclass(frozen=True)
class Download:
    path: str
    sha256: str
    skipped: bool  # A good copy was there already.


def download(
    name: str, folder: AnyPath = ".", *, url: str | None = None, progress: Progress | None = None
) -> Download:
    """Fetch the binary archive of "cifar10" or "cifar100" into `folder`, checking its SHA-256.

    `url` is a mirror's address for the archive or, if it ends with a slash, for its folder.
    """
    if name not in official.ARCHIVES:
        raise CifarError(f"no data set is called {name!r}; there is {listed([*official.ARCHIVES])}")
    archive = official.ARCHIVES[name]
    url = official.HOME if url is None else url
    if not url.lower().startswith(("http://", "https://")):
        raise CifarError("is not an http:// or https:// address", file=url)
    url += archive.file if url.endswith("/") else ""

    target = Path(folder, archive.file)
    with blaming(target), created(target.parent):
        if target.is_file() and _sha256(target) == archive.sha256:
            return Download(str(target), archive.sha256, skipped=True)
        partial = target.with_name(f".{archive.file}.{uuid.uuid4().hex[:8]}.part")
        try:
            write_synced(partial, _fetch(url, archive.size, progress))
            if (found := _sha256(partial)) != archive.sha256:
                raise CifarError(f"has SHA-256 {found}, expected {archive.sha256}", _HINT, url)
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    return Download(str(target), archive.sha256, skipped=False)


def _fetch(url: str, size: int, progress: Progress | None) -> Iterator[bytes]:
    done = 0
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            while chunk := response.read(_CHUNK):
                if done == 0 and filetypes.identify(chunk) == filetypes.HTML:
                    raise CifarError("sent a web page in place of the archive", _HINT, url)
                done += len(chunk)
                if done > size:
                    raise CifarError(f"sent more than the archive's {size:,} bytes", _HINT, url)
                yield chunk
                if progress:
                    progress(done, size)
    except (OSError, HTTPException, ValueError) as error:
        reason = error.reason if type(error) is URLError else error
        raise CifarError(f"could not be fetched: {reason}", _HINT, url) from error
    if done < size:
        raise CifarError(f"stopped after {done:,} of {size:,} bytes", _HINT, url)


def _sha256(path: Path) -> str:
    digest = sha256()
    for chunk in LOCAL.chunks(str(path)):
        digest.update(chunk)
    return digest.hexdigest()
