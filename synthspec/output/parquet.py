"""data.parquet: one file, or a folder of parts when the rows come in several."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from synthspec.core.files import BLANK_SEAL, sealed

Part = TypeVar("Part")

_METADATA = {"synthspec.format": "1", "synthspec.seal": BLANK_SEAL}
_ID = "transaction_id"
_BASKETS = pa.schema({_ID: pa.int64(), "items": pa.list_(pa.string())})


class PartWriter:
    """Call `write` once for each part. A single part makes a file at `path`; more make a folder there."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.parts = 0

    def write(self, table: pa.Table) -> None:
        if self.parts == 1:
            first = self._path.rename(self._path.with_suffix(".first"))
            self._path.mkdir()
            first.rename(self._part(0))
        target = self._part(self.parts) if self.parts else self._path
        # Statistics on shuffled items and a dictionary of ids help no reader, and would add half to the time.
        flat, items = _columns(table.schema)
        options = {"write_statistics": flat, "use_dictionary": [name for name in flat + items if name != _ID]}
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, table.schema, **options) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata(_METADATA)
        target.write_bytes(sealed(sink.getvalue().to_pybytes()))
        self.parts += 1

    def _part(self, number: int) -> Path:
        return self._path / f"part-{number:06}.parquet"


class Parts(Sequence[Part]):
    """The parts under `path`, in order. Each is read, and passed through `convert`, every time it is asked for.

    `convert` gets the baskets' items dictionary-encoded, as they are in the file.
    """

    def __init__(self, path: Path, convert: Callable[[pa.Table], Part]) -> None:
        self._files = _files(path)
        self._convert = convert

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, number: Any) -> Any:
        return self._convert(_read_file(self._files[number], encoded=True))

    def __iter__(self) -> Iterator[Part]:
        """Reads one part ahead, on a thread."""
        with ThreadPoolExecutor(1) as pool:
            reads = (pool.submit(self.__getitem__, number) for number in range(len(self)))
            for current, _ in pairwise(chain(reads, [None])):
                assert current
                yield current.result()


def read(path: Path) -> pa.Table:
    """All the parts as one table."""
    return pa.concat_tables(map(_read_file, _files(path)))


def read_all(folder: Path, names: Iterable[str]) -> dict[str, pa.Table]:
    """The Parquet files among these, by their stems."""
    return {path.stem: read(path) for name in names if (path := folder / name).suffix == ".parquet"}


def _files(path: Path) -> list[Path]:
    return sorted(path.glob("*.parquet")) if path.is_dir() else [path]


def _columns(schema: pa.Schema) -> tuple[list[str], list[str]]:
    """Parquet's names for the columns of single values, and for those of lists."""
    listed = {field.name for field in schema if pa.types.is_nested(field.type)}
    return [name for name in schema.names if name not in listed], [f"{name}.list.element" for name in listed]


def _read_file(path: Path, encoded: bool = False) -> pa.Table:
    # pq.read_table would import pyarrow.dataset, and with it pandas.
    with pa.OSFile(str(path)) as file:
        is_baskets = pq.ParquetFile(file).schema_arrow.equals(_BASKETS)
        return pq.ParquetFile(file, read_dictionary=_columns(_BASKETS)[1] if encoded and is_baskets else None).read(
            use_threads=False
        )
