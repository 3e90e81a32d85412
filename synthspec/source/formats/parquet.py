"""Parquet, a file or a folder of parts. Only the columns that are needed are read, a batch at a time."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from synthspec.core.errors import SpecError
from synthspec.source.arrays import to_numpy
from synthspec.source.formats.frame import Frame
from synthspec.source.formats.limits import check_holds, check_unpacked
from synthspec.spec.source import SourceOptions

# What marks a folder whose Parquet files include rows that have been deleted or replaced.
_TABLE_FORMATS = {"a Delta Lake": "_delta_log", "an Iceberg": "metadata/*.metadata.json*", "a Hudi": ".hoodie"}


def read(data: bytes, options: SourceOptions) -> Frame:
    file = pq.ParquetFile(pa.BufferReader(data))
    _check_size(len(data), [pa.BufferReader(data)])
    return Frame.streamed(
        _without_index(file.schema_arrow), lambda columns, size: file.iter_batches(size, columns=columns)
    )


def read_folder(folder: Path) -> Frame:
    import pyarrow.dataset

    found = sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".parquet" and path.is_file())
    paths = [path for path in found if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    _refuse_table_formats(folder, paths)
    if not paths:
        raise SpecError("it is a folder without Parquet files. Name the data file itself.")
    dataset = pyarrow.dataset.dataset(list(map(str, paths)), partitioning="hive", partition_base_dir=str(folder))
    parts = list(dataset.get_fragments())
    if len({frozenset(part.physical_schema.names) for part in parts}) > 1:
        raise SpecError("the Parquet files in this folder do not have the same columns. Name one of them.")
    _check_size(sum(path.stat().st_size for path in paths), paths)

    def batches(columns: Sequence[str], size: int) -> Iterator[pa.RecordBatch]:
        return dataset.to_batches(columns=list(columns), batch_size=size, use_threads=False)

    return Frame.streamed(_without_index(dataset.schema), batches)


def _refuse_table_formats(folder: Path, paths: Sequence[Path]) -> None:
    """The table may be the folder itself, lie within it, or have it as one of its partitions."""
    within = {folder / parent for path in paths for parent in path.relative_to(folder).parents}
    around = [folder.resolve()]
    while "=" in around[-1].name or around[-1].name == "data":
        around.append(around[-1].parent)
    for name, mark in _TABLE_FORMATS.items():
        if any(any(place.glob(mark)) for place in {*within, *around}):
            raise SpecError(
                f"it belongs to {name} table, whose files still hold the rows that were deleted from it. "
                "Export the table's current rows to Parquet or CSV, and name that."
            )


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
