"""Parquet, a file or a folder of parts. Only the columns that are needed are read, a batch at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from synthspec.errors import SpecError
from synthspec.source.containers.frame import Frame
from synthspec.source.limits import check_unpacked


def read_parquet(data: bytes) -> Frame:
    file = pq.ParquetFile(pa.BufferReader(data))
    check_unpacked(len(data), _unpacked_size(file.metadata))
    return Frame.streamed(
        _without_index(file.schema_arrow), lambda columns, size: file.iter_batches(size, columns=columns)
    )


def read_folder(folder: Path) -> Frame:
    import pyarrow.dataset

    found = sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".parquet" and path.is_file())
    paths = [path for path in found if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    if not paths:
        raise SpecError("it is a folder without Parquet files. Name the data file itself.")
    dataset = pyarrow.dataset.dataset(list(map(str, paths)), partitioning="hive", partition_base_dir=str(folder))
    parts = list(dataset.get_fragments())
    if len({frozenset(part.physical_schema.names) for part in parts}) > 1:
        raise SpecError("the Parquet files in this folder do not have the same columns. Name one of them.")
    check_unpacked(sum(path.stat().st_size for path in paths), sum(_unpacked_size(part.metadata) for part in parts))

    def batches(columns: Sequence[str], size: int) -> Iterator[pa.RecordBatch]:
        return dataset.to_batches(columns=list(columns), batch_size=size, use_threads=False)

    return Frame.streamed(_without_index(dataset.schema), batches)


def _without_index(schema: pa.Schema) -> pa.Schema:
    """Less the row numbers that pandas stores."""
    return pa.schema([field for field in schema if not field.name.startswith("__index_level_")])


def _unpacked_size(metadata: pq.FileMetaData) -> int:
    """Runs of one value take no room in the file, so the longest column counts at eight bytes a value."""
    size = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        values = max((group.column(place).num_values for place in range(group.num_columns)), default=0)
        size += max(group.total_byte_size, 8 * values)
    return size
