"""Parquet, a file or a folder of parts. Only the columns that are needed are read, a batch at a time."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from synthspec.core.errors import SpecError
from synthspec.source.arrays import null_unless, texts, to_numpy
from synthspec.source.formats.folder import partition
from synthspec.source.formats.frame import Frame
from synthspec.source.formats.limits import check_holds, check_unpacked
from synthspec.spec.source import SourceOptions

# Spark's timestamps reach the year 9999, and nanoseconds only 2262.
_INT96_UNIT = "us"


def read(data: bytes, options: SourceOptions) -> Frame:
    file = _open(pa.BufferReader(data))
    _check_size(len(data), [pa.BufferReader(data)])
    return Frame.streamed(
        _without_index(file.schema_arrow), lambda columns, size: file.iter_batches(size, columns=columns)
    )


def read_parts(paths: Sequence[Path], folder: Path) -> Frame:
    schemas = [_open(path).schema_arrow for path in paths]
    if len({frozenset(schema.names) for schema in schemas}) > 1:
        raise SpecError("the Parquet files in this folder do not have the same columns. Name one of them.")
    _check_size(sum(path.stat().st_size for path in paths), paths)
    # A part in which a column is empty may not know its type.
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    partitions = [partition(path, folder) for path in paths]
    keys = dict.fromkeys(key for values in partitions for key in values if key not in stored.names)
    added = {key: _partition_values([values.get(key) for values in partitions]) for key in keys}
    schema = pa.schema([*stored, *((key, values.type) for key, values in added.items())])

    def batches(columns: Sequence[str], size: int) -> Iterator[pa.RecordBatch]:
        for place, path in enumerate(paths):
            for batch in _open(path).iter_batches(size, columns=[name for name in columns if name not in added]):
                cells = [
                    pa.repeat(added[name][place], len(batch)) if name in added else batch[name] for name in columns
                ]
                yield pa.record_batch(cells, list(columns)).cast(pa.schema(map(schema.field, columns)))

    return Frame.streamed(_without_index(schema), batches)


def _open(source: Path | pa.BufferReader) -> pq.ParquetFile:
    return pq.ParquetFile(source, coerce_int96_timestamp_unit=_INT96_UNIT)


def _partition_values(words: Sequence[str | None]) -> pa.Array:
    """Numbers only if they read back as written, which 02116 does not."""
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", word) for word in words if word)
    values = null_unless(texts(word or "" for word in words), np.array(list(map(bool, words))))
    return values.cast(pa.int32()) if whole else values


def _without_index(schema: pa.Schema) -> pa.Schema:
    """Less the row numbers that pandas stores."""
    return pa.schema([field for field in schema if not field.name.startswith("__index_level_")])


def _check_size(packed: int, files: Sequence[Path | pa.BufferReader]) -> None:
    described = list(map(pq.read_metadata, files))
    unpacked = cells = 0
    for metadata in described:
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            values = [group.column(place).num_values for place in range(group.num_columns)]
            # Runs of one value take no room in the file, so the longest column counts at eight bytes a value.
            unpacked += max(group.total_byte_size, 8 * max(values, default=0))
            cells += sum(values)
    check_unpacked(packed, unpacked)
    check_holds(packed, sum(metadata.num_rows for metadata in described), "rows")
    check_holds(packed, cells, "cells")
    for size in accumulate(chain.from_iterable(map(_text_sizes, files, described))):
        check_holds(packed, size, "bytes of text")


def _text_sizes(source: Path | pa.BufferReader, metadata: pq.FileMetaData) -> Iterator[int]:
    """The bytes, some at a time, of the texts that the file stores once and refers to, without spelling them out."""
    for number in range(metadata.num_row_groups):
        for place in range(metadata.num_columns):
            chunk, column = metadata.row_group(number).column(place), metadata.schema.column(place)
            if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
                yield column.length * chunk.num_values
            elif column.physical_type == "BYTE_ARRAY" and "DELTA_BYTE_ARRAY" in chunk.encodings:
                # Each text repeats the start of the one before, and can only be measured by reading it.
                with pq.ParquetFile(source, metadata=metadata) as file:
                    yield from (batch.nbytes for batch in file.reader.iter_batches(256, [number], [place]))
            elif column.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                with pq.ParquetFile(source, metadata=metadata, read_dictionary=[column.path]) as file:
                    yield from (_text_size(batch[0]) for batch in file.reader.iter_batches(2**20, [number], [place]))


def _text_size(cells: pa.Array) -> int:
    """Of a column that was read for one of its leaves alone."""
    while pa.types.is_nested(cells.type):
        cells = cells.field(0) if pa.types.is_struct(cells.type) else cells.values
    if not pa.types.is_dictionary(cells.type):
        return cells.nbytes
    return int(to_numpy(pc.binary_length(cells.dictionary))[to_numpy(cells.indices.drop_null(), np.int32)].sum())
