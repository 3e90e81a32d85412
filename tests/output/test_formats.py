import csv
import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from synthspec.output.formats import FILE_NAMES, open_writer
from synthspec.source import read
from synthspec.spec.source import SourceOptions

AWKWARD = [
    "=SUM(A1)",
    "a,b",
    "whole milk",
    'say "hi"',
    "'=x",
    "-5",
    "@ITEM=1=x",
    "two\nlines",
    "# no",
    "é|;",
    "007",
    "7",
]
BASKETS = {
    "awkward": [[], *([name] for name in AWKWARD), AWKWARD, [], AWKWARD[:3], ["transaction_id", "+1"], []],
    "numbers": [["3", "10"], ["10"], [], ["0", "3", "10"]],
    "pairs": [["a", "x"], ["a", "y"], ["b", "x"], ["c", "y"]],
    "single": [["whole milk"], ["1 2"], ["whole milk"], ["whole milk"]],
    "one item": [["tea"]] * 4,
}
TABLE = pa.table(
    {
        "id": range(60),
        "=name": [*AWKWARD[:9], None] * 6,
        "n": [None if row % 10 == 9 else row * 37 - 900 for row in range(60)],
        "share": [None if row % 10 == 9 else row / 7 for row in range(60)],
        "money": [Decimal("1.50"), None] * 30,
        "ok": [True, None] * 30,
        "day": [None if row % 2 else dt.date(2024, 1, 1) + dt.timedelta(row) for row in range(60)],
        "at": pa.array([dt.datetime(2024, 1, 1, 9, 30), None] * 30, pa.timestamp("us", "Europe/Paris")),
        "time": [dt.time(9, 30), None] * 30,
        "wait": [dt.timedelta(seconds=90), None] * 30,
        "tags": [["a|b", "c,'d", "two\nlines"], []] * 30,
    }
)


def written(source, format, folder):
    writer, half = open_writer(format, folder, source.codec), len(source.rows) // 2
    for part in (np.arange(half), np.arange(0), np.arange(half, len(source.rows))):
        rows = source.rows.take(part)
        writer.write(
            source.codec.decode(rows, np.random.default_rng(0), first_id=1 + int(part.min(initial=half))), rows
        )
    writer.close()
    return folder / FILE_NAMES[format]


def names(rows):
    return [{rows.catalog.names[item] for item in row} for row in rows.tolist()]


@pytest.mark.parametrize("format", FILE_NAMES)
@pytest.mark.parametrize("name", BASKETS)
def test_baskets_read_back_to_the_same_rows(tmp_path, name, format):
    source = read(BASKETS[name], SourceOptions(), 0)
    path = written(source, format, tmp_path)
    assert source.read_like(path).tolist() == source.rows.tolist()
    layout = format if format in ("long", "onehot") else "baskets"
    assert names(read(path, SourceOptions(layout=layout), 0).rows) == list(map(set, BASKETS[name]))


@pytest.mark.parametrize("format", FILE_NAMES)
def test_a_written_file_needs_no_options_to_be_a_source(tmp_path, format):
    source = read(BASKETS["awkward"], SourceOptions(), 0)
    assert read(written(source, format, tmp_path), SourceOptions(), 0).digest == source.digest


@pytest.mark.parametrize("format", FILE_NAMES)
@pytest.mark.parametrize("table", [TABLE, TABLE.drop_columns("id")], ids=["with ids", "without"])
def test_tables_read_back_to_the_same_rows(tmp_path, table, format):
    source = read(table, SourceOptions(), 5)
    assert source.read_like(written(source, format, tmp_path)).tolist() == source.rows.tolist()


@pytest.mark.parametrize("format", ["csv", "long", "onehot"])
@pytest.mark.parametrize("data", [BASKETS["awkward"], TABLE], ids=["baskets", "table"])
def test_no_cell_is_a_formula(tmp_path, data, format):
    with written(read(data, SourceOptions(), 0), format, tmp_path).open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(cell.startswith("'=") for cell in cells)
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@")) and not cell[1:].isdecimal()]


def test_a_copy_reads_back_whatever_spelling_the_source_has(tmp_path):
    (tmp_path / "real.csv").write_text("n;day\n" + "1,234;01/02/2024\n" * 5)
    columns = {"n": {"decimal": ","}, "day": {"date_format": "%d/%m/%Y"}}
    source = read(tmp_path / "real.csv", SourceOptions(columns=columns), 5)
    assert names(source.read_like(written(source, "csv", tmp_path))) == [{"n=1.234", "day=2024-02-01"}] * 5


def test_fimi_is_plain_ascending_numbers(tmp_path):
    source = read([["10", "9"], ["10"]], SourceOptions(), 0)
    assert written(source, "fimi", tmp_path).read_text() == "9 10\n10\n"


def test_jsonl_has_json_types(tmp_path):
    first = json.loads(written(read(TABLE, SourceOptions(), 5), "jsonl", tmp_path).read_text().splitlines()[0])
    assert (first["=name"], first["money"], first["ok"], first["tags"]) == (
        "=SUM(A1)",
        1.5,
        True,
        TABLE["tags"][0].as_py(),
    )
