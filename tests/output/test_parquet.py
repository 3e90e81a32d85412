import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synthspec.core.files import is_sealed
from synthspec.output import parquet


@pytest.mark.parametrize("parts", [1, 2, 12])
def test_parts_read_back_in_order_here_and_in_arrow(tmp_path, parts):
    path = tmp_path / "a b%20#é" / "data.parquet"
    path.parent.mkdir()
    tables = [pa.table({"transaction_id": [number], "items": [["tea", str(number)]]}) for number in range(parts)]
    writer = parquet.PartWriter(path)
    for table in tables:
        writer.write(table)
    assert path.is_dir() == (parts > 1)
    assert [entry.name for entry in path.parent.iterdir()] == ["data.parquet"]
    assert list(parquet.Parts(path, pa.Table.to_pylist)) == [table.to_pylist() for table in tables]
    assert parquet.read(path).to_pylist() == pq.read_table(path).to_pylist() == pa.concat_tables(tables).to_pylist()


def test_a_part_is_read_only_when_asked_for(tmp_path):
    writer, seen = parquet.PartWriter(tmp_path / "data.parquet"), []
    for number in range(3):
        writer.write(pa.table({"value": [number]}))
    parts = parquet.Parts(tmp_path / "data.parquet", lambda table: seen.append(table["value"][0].as_py()))
    assert (len(parts), seen) == (3, [])
    parts[2]
    assert seen == [2]


def test_a_file_carries_its_format_and_a_seal_that_any_change_breaks(tmp_path):
    path = tmp_path / "data.parquet"
    parquet.PartWriter(path).write(pa.table({"value": ["tea"]}))
    assert (pq.read_metadata(path).metadata[b"synthspec.format"], is_sealed(path)) == (b"1", True)
    path.write_bytes(path.read_bytes().replace(b"tea", b"pea"))
    assert not is_sealed(path)
