"""data.parquet: one file, or a folder of parts when the rows come in several."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

Part = TypeVar("Part")

_MARK = b"synthspec.format"
_FORMAT = b"1"


class Writer:
    """Call `write` once for each part. A single part makes a file at `path`; more make a folder there."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._parts = 0

    def write(self, table: pa.Table) -> None:
        if self._parts == 1:
            first = self._path.rename(self._path.with_suffix(".first"))
            self._path.mkdir()
            first.rename(self._part(0))
        target = self._part(self._parts) if self._parts else self._path
        # Opened here, so that Arrow never takes the path for a URI.
        with target.open("wb") as file, pq.ParquetWriter(file, table.schema) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({_MARK: _FORMAT})
        self._parts += 1

    def _part(self, number: int) -> Path:
        return self._path / f"part-{number:06}.parquet"


class Parts(Sequence[Part]):
    """The parts under `path`, in order. Each is read, and passed through `convert`, every time it is asked for."""

    def __init__(self, path: Path, convert: Callable[[pa.Table], Part]) -> None:
        self._files = _files(path)
        self._convert = convert

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, number: Any) -> Any:
        return self._convert(_read_file(self._files[number]))


def read(path: Path) -> pa.Table:
    """All the parts as one table."""
    return pa.concat_tables(map(_read_file, _files(path)))


def is_ours(path: Path) -> bool:
    """Whether `Writer` wrote this file or folder."""
    try:
        with _files(path)[0].open("rb") as file:
            return _MARK in (pq.ParquetFile(file).metadata.metadata or {})
    except (OSError, IndexError, pa.ArrowException):
        return False


def _files(path: Path) -> list[Path]:
    return sorted(path.glob("*.parquet")) if path.is_dir() else [path]


def _read_file(path: Path) -> pa.Table:
    # pq.read_table would import pyarrow.dataset, and with it pandas.
    with pa.OSFile(str(path)) as file:
        return pq.ParquetFile(file).read(use_threads=False)
