"""Parquet with a column of pictures, as Hugging Face keeps CIFAR."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Any

from ...core.block import BLOCK_RECORDS, COARSE_LABEL, LABEL, Block
from ...core.dataset import LabelledPart
from ...core.errors import CifarError, errors_about
from ...core.messages import listed
from ...core.names import is_only_a_split, split_named_after, splits_in
from ...records import pictures
from ...system.scratch import Scratch
from ...system.storage import CHUNK_BYTES, Location
from ..classes import cleaned
from ..contents import Content, Folder, Images, Names, Why, read_each, unused
from .arrays import as_labels

MAX_ROWS_PER_BYTE = 10

_PICTURE_COLUMNS = ("img", "image")
_LABEL_COLUMNS = {LABEL: ("fine_label", "label", "labels"), COARSE_LABEL: ("coarse_label",)}
_COLUMNS_HINT = "put PNG or JPEG bytes in img or image, and the labels in label or fine_label"


class Parquet(LabelledPart):
    is_decoded = True

    def __init__(self, file: Location, table: Any, column: str, labels: dict[str, str]) -> None:
        super().__init__(file.path, file.size, table.metadata.num_rows)
        if not 0 < self.count() <= MAX_ROWS_PER_BYTE * file.size:
            raise CifarError(f"declares {self.count():,} rows in {file.size:,} bytes")
        self._file, self._column = file, column
        self._metadata = table.metadata  # It can take tens of MB, so the threads share it.
        values = table.read(labels.values(), use_threads=False)
        self.known_labels = {
            key: as_labels(values[name].to_numpy(), name, self.count())
            for key, name in labels.items()
        }

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        stop = self.count() if stop is None else stop
        for first, column in self._pictures(start):
            span = slice(max(start, first), min(stop, first + len(column)))
            if span.start < span.stop:
                yield self._decoded(column[span.start - first : span.stop - first], span)
            if span.stop == stop:
                return
        raise CifarError("the parquet file has fewer pictures than labels")

    def _pictures(self, start: int) -> Iterator[tuple[int, Any]]:
        """Yield batches with the number of their first row, from the group that holds `start`."""
        with _opened(self._file, self._metadata) as table:
            sizes = [table.metadata.row_group(n).num_rows for n in range(table.num_row_groups)]
            skipped = sum(end <= start for end in accumulate(sizes))
            first, groups = sum(sizes[:skipped]), range(skipped, len(sizes))
            for batch in table.iter_batches(BLOCK_RECORDS, groups, [self._column], False):
                column = batch.column(0)
                yield first, column.flatten()[0] if "." in self._column else column
                first += len(column)

    def _decoded(self, column: Any, span: slice) -> Block:
        def fault_at(index: int, message: str) -> CifarError:
            return self.fault(span.start + index, message)

        encoded = column.to_pylist()
        if None in encoded:
            raise fault_at(encoded.index(None), "the row holds no picture, or only its path")
        return self.block(span, pictures.decode(encoded, fault_at))


def find(
    files: Sequence[Location], folder: Folder, scratch: Scratch, named: Sequence[Location]
) -> Iterator[Content]:
    return read_each(files, folder, lambda file: [_content(file, folder)])


def _content(file: Location, folder: Folder) -> Content:
    try:
        import pyarrow  # noqa: F401
    except ImportError as error:
        hint = "run `pip install pyarrow`, or install cifar2tfrecord with its [parquet] extra"
        return unused(Why.UNUSABLE, file, folder, f"reading parquet needs pyarrow ({error})", hint)
    with _opened(file) as table:
        schema = table.schema_arrow
        column, labels = _columns(schema)
        if not column or LABEL not in labels:
            found = listed([f"{field.name} ({field.type!s:.40})" for field in schema])
            why = Why.UNUSABLE if re.search("binary|list", str(schema.types)) else Why.OTHER
            return unused(why, file, folder, f"has the columns {found}", _COLUMNS_HINT)
        class_names = {}
        for key, name in labels.items():
            if names := _names(schema, name):
                class_names[key] = Names(cleaned(names), file.path)
        part = Parquet(file, table, column, labels)
        return Images(part, file, folder, split=_split(table, file), class_names=class_names)


def _split(table: Any, file: Location) -> str | None:
    """The split that a column of that name gives to every row."""
    if "split" not in table.schema_arrow.names:
        return None
    values = [str(value) for value in table.read(["split"]).column(0).unique().to_pylist()]
    if len(values) > 1:
        hint = "save a file for each, such as train.parquet, with table[table['split'] == name]"
        raise CifarError(f"has a split column with several values: {listed(values)}", hint)
    [value] = values
    split = splits_in(value).pop() if is_only_a_split(value) else split_named_after(value)
    if splits_in(file.name) - {split}:
        hint = "rename the file, or drop the column"
        raise CifarError(f"has a split column that says {value:.40}, unlike its name", hint)
    return split


@contextmanager
def _opened(file: Location, metadata: Any = None) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    with errors_about(file.path), file.open() as stream:
        try:
            yield ParquetFile(
                stream,
                metadata=metadata,
                buffer_size=CHUNK_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
        except (pyarrow.ArrowException, OSError, ValueError, KeyError, RecursionError) as error:
            reason = " ".join(str(error).split())
            raise CifarError(f"the parquet file is damaged or cut short ({reason:.120})") from error


def _columns(schema: Any) -> tuple[str | None, dict[str, str]]:
    """Find the column of picture bytes, and the column of each label."""

    def first_of(names: Sequence[str]) -> str | None:
        return next((name for name in names if name in schema.names), None)

    labels = {key: name for key, names in _LABEL_COLUMNS.items() if (name := first_of(names))}
    picture = first_of(_PICTURE_COLUMNS)
    kind = str(schema.field(picture).type) if picture else ""
    if not re.match(r"(struct<.*bytes: )?(large_)?binary", kind):
        return None, labels
    return f"{picture}.bytes" if kind.startswith("struct") else picture, labels


def _names(schema: Any, column: str) -> list[str]:
    with suppress(KeyError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return [str(name) for name in features[column]["names"]]
    return []
