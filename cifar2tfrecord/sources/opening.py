"""Bring any source to one form: files of rows, by split, with class names."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from ..core.dataset import Dataset, Paths, path_list
from ..core.errors import CifarError, blaming
from ..core.schema import COARSE_LABEL, LABEL, Block
from ..records import filetypes
from . import discovery, refusals
from .classnames import read_class_names
from .files import File
from .formats import rows as binary
from .formats.rows import Batch
from .search import search_folder


class Source(Dataset[Batch]):
    def records(self, split: str) -> int:
        return sum(batch.records for batch in self.splits.get(split, []))

    def blocks(self, split: str, start: int, stop: int) -> Iterator[Block]:
        """The records from `start` to `stop` of a split, across its files."""
        for batch in self.splits[split]:
            if start < batch.records and stop > 0:
                yield from batch.blocks(max(start, 0), min(stop, batch.records))
            start, stop = start - batch.records, stop - batch.records


@contextmanager
def open_source(paths: Paths, scratch_in: Path | None = None) -> Iterator[Source]:
    """Archives and pickles need room for their rows: in `scratch_in`, or the temporary folder."""
    with ExitStack() as cleanup:

        @cache
        def scratch() -> Path:
            from tempfile import TemporaryDirectory

            folder = TemporaryDirectory(prefix="cifar2tfrecord-", dir=scratch_in)
            return Path(cleanup.enter_context(folder))

        with blaming():
            source = _load(_select([Path(path) for path in path_list(paths)], scratch), scratch)
        yield source


def _select(paths: list[Path], scratch: Callable[[], Path]) -> discovery.Selection:
    for path in paths:
        if not path.exists():
            raise CifarError("does not exist", file=str(path))
        if path.is_dir() and len(paths) > 1:
            raise CifarError(
                "is a folder among other paths", "give one folder, or only files", str(path)
            )
        if not path.is_dir() and not path.is_file():
            raise CifarError("is a pipe or a device", "save the data as a file first", str(path))

    if paths[0].is_dir():
        found = search_folder(paths[0])
    elif len(paths) == 1 and _kind(File.at(paths[0])) in filetypes.ARCHIVES:
        found = File.at(paths[0])
    else:
        found = discovery.select_named([File.at(path) for path in paths])
    if isinstance(found, File):
        from .archive import unpack

        return discovery.select_whole(found.name, *unpack(found, scratch()))
    return found


def _kind(file: File) -> str | None:
    """A three-byte signature can be a label and two pixels, so there name and size decide."""
    kind = file.kind()
    rows = file.role.endswith(".bin") and binary.has_whole_rows(file)
    return None if rows and kind in (filetypes.GZIP, filetypes.PICKLE) else kind


def _load(selection: discovery.Selection, scratch: Callable[[], Path]) -> Source:
    files = [file for files in selection.splits.values() for file in files]
    rows, keys = _as_rows(files, selection.names_files[0], scratch)

    class_names, *others = (read_class_names(files, keys) for files in selection.names_files)
    if any(names != class_names for names in others):
        raise CifarError(
            "the batches are in folders with different class names", "convert them apart"
        )

    batches = {
        file: Batch(rows[file], file.size, binary.count_rows(rows[file], keys), keys, class_names)
        for file in files
    }
    splits = {split: [batches[file] for file in files] for split, files in selection.splits.items()}
    unnamed = Source(splits, class_names)
    return Source(
        splits, {key: unnamed.classes(key) for key in (LABEL, COARSE_LABEL) if key in keys}
    )


def _as_rows(
    files: list[File], names_files: dict[str, File], scratch: Callable[[], Path]
) -> tuple[dict[File, File], tuple[str, ...]]:
    """The file of rows for each batch, and the label keys that they all share."""
    rows: dict[File, File] = {}
    keys = {}
    for file in files:
        kind = _kind(file)
        if kind == filetypes.PICKLE:
            from .formats.pickles import rewrite_as_rows

            rows[file] = File(file.name, scratch() / f"rows-{len(rows)}")
            keys[file] = rewrite_as_rows(file, rows[file].path)
        elif kind:
            raise refusals.unusable(file.name, kind)
    if plain := [file for file in files if file not in rows]:
        rows |= {file: file for file in plain}
        keys |= dict.fromkeys(plain, binary.detect_keys(plain, names_files))
    for file in files:
        if keys[file] != keys[files[0]]:
            raise CifarError(f"has other kinds of label than {files[0].name}", file=file.name)
    return rows, keys[files[0]]
