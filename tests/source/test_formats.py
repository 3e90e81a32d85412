import gzip
import io
import json
import random
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synthspec.core.errors import SpecError
from synthspec.source.formats import delimited, limits

BASKETS = [["whole milk", "café"], ["tea"], ["café", "tea", "whole milk"], ["tea", "jam"], ["jam"]]
SETS = list(map(set, BASKETS))
CSV = "".join(",".join(basket) + "\n" for basket in BASKETS)
ARFF = """% shop
@RELATION shop
@attribute 'whole milk' {t} % a comment
@attribute café { t}
@attribute tea {t}
@attribute jam {t}
@data
t,t,?,?
{2 t}
't', t, t, ?
{2 t, 3 t}
?,?,?,t
"""


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(table):
    pq.write_table(table, saved := io.BytesIO())
    return saved.getvalue()


FILES = {
    "plain.csv": CSV,
    "semicolons.csv": CSV.replace(",", ";"),
    "tabs.txt": CSV.replace(",", "\t"),
    "bars.csv": CSV.replace(",", "|"),
    "spaced.csv": CSV.replace(",", " , "),
    "hinted.csv": "sep=;\n" + CSV.replace(",", ";"),
    "windows.CSV": CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "doubled.csv": CSV.replace("\n", "\r\r\n"),
    "gaps.csv": "\n" + CSV.replace("tea\n", "tea\n  \n,,\n") + ",,\n\n",
    "quoted.csv": "".join(", ".join(f'"{item}"' for item in basket) + "\n" for basket in BASKETS),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "comment.csv": "# exported by the till\n" + CSV,
    "title.csv": "Sales for March\n\n" + CSV,
    "decomposed.csv": CSV.replace("é", "e\u0301", 1),
    "nbsp.csv": CSV.replace("whole milk", "whole\u00a0milk", 1),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "ansi.csv": CSV.encode("cp1252"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "lists.jsonl": "".join(json.dumps(basket) + "\n" for basket in BASKETS),
    "records.jsonl": "".join(json.dumps({"id": k, "items": basket}) + "\n" for k, basket in enumerate(BASKETS)),
    "array.json": json.dumps(BASKETS, indent=1),
    "spmf.txt": "@ITEM=1=whole milk\n@ITEM=2= café\n@ITEM=3=tea\n@ITEM=4=jam\n1 2 \n3\n2 3 1\n3 4\n4\n",
    "shop.arff": ARFF,
    "book.xlsx": workbook(Notes=[["Exported in March"]], Sales=[[None, *basket] for basket in BASKETS]),
    "pasted.xlsx": workbook(Sales=[[line] for line in CSV.splitlines()]),
    "lists.parquet": parquet(pa.table({"transaction_id": range(5), "items": BASKETS})),
}
OBJECTS = {
    "lists": BASKETS,
    "sets": SETS,
    "records": [{"items": basket} for basket in BASKETS],
    "nested": [{"items": [{"sku": item, "qty": 2} for item in basket]} for basket in BASKETS],
    "arrow": pa.table({"items": BASKETS}),
    "pandas lists": pd.DataFrame({"items": BASKETS}),
    "pandas series": pd.Series(BASKETS),
    "pandas padded": pd.DataFrame([basket + [None] * (3 - len(basket)) for basket in BASKETS]),
    "pandas one-hot": pd.DataFrame([dict.fromkeys(basket, 1.0) for basket in BASKETS]),
    "pandas sparse": pd.DataFrame([dict.fromkeys(b, 1) for b in BASKETS]).fillna(0).astype(pd.SparseDtype(int, 0)),
    "polars lists": pl.DataFrame({"items": BASKETS}),
    "polars long": pl.DataFrame({"order_id": range(5), "item": BASKETS}).explode("item").lazy(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_container_gives_the_same_numbered_rows(load, named, name):
    source = load(FILES[name], name)
    assert named(source) == SETS
    assert source.digest == load(BASKETS).digest


@pytest.mark.parametrize("name", OBJECTS)
def test_every_object_gives_the_same_numbered_rows(load, name):
    assert load(OBJECTS[name]).digest == load(BASKETS).digest


def test_a_parquet_folder_is_read_in_order_with_its_partition_columns(load, named, tmp_path):
    for shop, items in (("a", ["tea", "jam"]), ("b", ["tea", "tea"])):
        (tmp_path / "parts" / f"shop={shop}").mkdir(parents=True)
        pq.write_table(pa.table({"item": items}), tmp_path / "parts" / f"shop={shop}" / "0.parquet")
    (tmp_path / "parts" / "_SUCCESS").touch()
    assert named(load(tmp_path / "parts", id="shop", item="item")) == [{"tea", "jam"}, {"tea"}]


def test_utf8_is_never_taken_for_another_encoding(load, named):
    chance = random.Random(0)
    for _ in range(100):
        word = "".join(chance.choices("a1é−ßЖ中😀█©✓€ÃÂ", k=chance.randint(1, 9)))
        assert named(load(f"{word},b\n" * chance.randint(1, 5), header=False))[0] == {word, "b"}


def test_another_encoding_is_asked_for_and_then_read(load, named):
    content = ("молоко,хлеб\nхлеб\n" * 3).encode("cp1251")
    with pytest.raises(SpecError, match=r"source\.encoding"):
        load(content)
    assert named(load(content, encoding="cp1251"))[0] == {"молоко", "хлеб"}


def test_a_workbook_with_two_data_sheets_asks_which(load, named):
    content = workbook(March=BASKETS, April=[[1.0, 2], [2]])
    with pytest.raises(SpecError, match=r"source\.sheet"):
        load(content, "book.xlsx")
    with pytest.raises(SpecError, match="Did you mean 'April'"):
        load(content, "book.xlsx", sheet="Aprl")
    assert named(load(content, "book.xlsx", sheet="April")) == [{"1", "2"}, {"2"}]


def test_sparse_arff_leaves_out_first_values_and_zeros(load):
    text = "@relation r\n@attribute sky {sun, 'rain, hail'}\n@attribute t numeric\n@data\n{1 7}\n{0 'rain, hail'}\n"
    source = load(text, "r.arff", layout="table")
    assert source.codec.decode(source.rows, np.random.default_rng(0)).to_pydict() == {
        "sky": ["sun", "rain, hail"],
        "t": [7, 0],
    }


@pytest.mark.parametrize("header", ["", "order_id,item\n"])
def test_rows_are_the_same_wherever_the_chunks_end(load, monkeypatch, header):
    items = ['"two\nlines"', '"a,b"', "tea", '"say ""hi"""', "jam"]
    text = header + "".join(f"{row // 3},{items[row * 7 % 5]}\n" + "\n" * (row % 11 == 0) for row in range(200))
    layout = "long" if header else "baskets"
    whole = load(text, layout=layout).digest
    monkeypatch.setattr(delimited, "_CHUNK_BYTES", 50)
    assert load(text, layout=layout).digest == whole


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "no rows"),
        ("order_id,item\n", "a.csv", "no rows"),
        ('tea,jam\ntea,"jam\ntea\n', "a.csv", "line 2 opens a quote"),
        ("age,city\n1,Rome\n2,Rome, Italy\n3,Oslo\n4,Oslo\n", "a.csv", "line 3 has 3 cells"),
        ("tea,jam,tea\n1,0,0\n0,1,1\n1,1,0\n", "a.csv", "both called 'tea'"),
        ('["tea"]\n["tea",]\n', "a.jsonl", "line 2 is not valid JSON"),
        ("[" * 100_000, "a.jsonl", "nested too deeply"),
        (gzip.compress(CSV.encode())[:-9], "a.gz", "cut short"),
        (FILES["lists.parquet"][:-20], "a.parquet", "cannot be read"),
        (FILES["book.xlsx"][:-40], "a.xlsx", "not a readable Excel"),
        (bytes(5000), "a.csv", "not text"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(load, content, name, message):
    with pytest.raises(SpecError, match=f"{name}: .*{message}"):
        load(content, name)


def test_a_missing_file_is_refused_with_the_nearest_name(load, tmp_path):
    load(CSV, "baskets.csv")
    with pytest.raises(SpecError, match=r"Did you mean 'baskets\.csv'"):
        load(tmp_path / "basket.csv")


def test_packed_files_may_not_unpack_without_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 2**23)
    for content in (gzip.compress(b"a,b\n" * 2**21), book.getvalue()):
        with pytest.raises(SpecError, match="unpacks to more than 1 MB"):
            load(content)


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused(load):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "tea"
    book.save(saved := io.BytesIO())
    with pytest.raises(SpecError, match="spans 1,048,576 rows"):
        load(saved.getvalue(), "a.xlsx")


def test_a_small_parquet_file_may_not_hold_endless_rows(load, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 2**20)
    with pytest.raises(SpecError, match="unpacks to more than"):
        load(parquet(pa.table({"a": np.zeros(3_000_000, np.int8)})), "a.parquet")


SEEDS = {
    **{name: FILES[name] for name in ("quoted.csv", "records.jsonl", "spmf.txt", "shop.arff")},
    "long.csv": "order_id,item\n1,a\n1,b\n2,a\n3,c\n3,a\n",
    "hot.csv": "id,a,b,count\nt1,1,0,3\nt2,0,1,2\nt3,1,1,9\nt4,0,0,1\n",
    "table.csv": "id;n;day;tags\n1;2,5;13/01/2024;a|b\n2;1.200,0;14/01/2024;a\n3;;15/02/2024;b\n4;7;;a|b\n",
}
JUNK = [*"\",;|\t\n\r '{}[]=@%#?-.:/\\\0é²٣", "1e999", "9" * 25, "\\ud800", "null", '""', "\n\n", "id", "Total"]


def mangled(text, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(text) + 1)
        text = (
            text[:start]
            + chance.choice([*JUNK, "", text[start : start + 9]])
            + text[start + chance.choice([0, 1, 8]) :]
        )
    return text


@pytest.mark.parametrize("name", SEEDS)
def test_a_mangled_file_is_read_or_refused_but_never_crashes(load, name):
    chance, read = random.Random(name), 0
    for _ in range(80):
        try:
            source = load(
                mangled(SEEDS[name], chance),
                name,
                layout=chance.choice(["auto"] * 4 + ["baskets", "long", "onehot", "table"]),
            )
        except SpecError:
            continue
        read += 1
        assert (
            source.encode(source.codec.decode(source.rows, np.random.default_rng(0))).tolist() == source.rows.tolist()
        )
    assert read


ORDERS = [
    {
        "order_id": k,
        "ship": {"city": ["Rome", "Oslo"][k % 2], "post": {"code": [1234, "ZZ1"][k % 2]}},
        "lines": [{"product": "tea", "qty": [1, "two"][k % 2]}, {"product": ["jam", 7][k % 2]}],
        "tags": ["gift"],
        "votes": {f"voter {k}": 1},
    }
    for k in range(12)
]


def test_the_lines_of_a_nested_order_are_its_basket(load, named):
    source = load("\n".join(map(json.dumps, ORDERS)), name="orders.jsonl")
    assert named(source)[:2] == [{"tea", "jam"}, {"tea", "7"}]
    assert [use.name for use in source.columns] == ["order_id", "ship.city", "ship.post.code", "lines", "tags", "votes"]


def test_nested_records_become_columns_and_never_text(load, named):
    source = load(ORDERS, layout="table", columns={"lines": "drop"})
    assert named(source)[1] == {"ship.city=Oslo", "ship.post.code=ZZ1", "tags=gift"}
    stored = pa.table({"ship": [{"city": "Rome"}, None, {"city": "Rome"}], "kind": ["a", "a", "a"]})
    assert named(load(stored, layout="table"))[1] == {"ship.city=(missing)", "kind=a"}
    assert named(load(stored, layout="table", columns={"ship": "drop"}))[0] == {"kind=a"}


@pytest.mark.parametrize("mark", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"])
@pytest.mark.parametrize("named_folder", [".", "sales", "sales/data/year=1"])
def test_a_table_format_that_keeps_deleted_rows_is_refused(load, tmp_path, mark, named_folder):
    (tmp_path / "sales/data/year=1").mkdir(parents=True)
    pq.write_table(pa.table({"items": [["a"], ["b"]]}), tmp_path / "sales/data/year=1/0.parquet")
    assert len(load(tmp_path / named_folder, layout="baskets").rows) == 2
    (tmp_path / "sales" / mark).parent.mkdir()
    (tmp_path / "sales" / mark).touch()
    with pytest.raises(SpecError, match="rows that were deleted"):
        load(tmp_path / named_folder)


@pytest.mark.parametrize(("cell", "times", "unit"), [(b"a\n", 5_000_001, "rows"), (b"a,", 20_000_001, "cells")])
def test_a_small_gzip_of_too_many_rows_or_cells_is_refused(load, cell, times, unit):
    with pytest.raises(SpecError, match=f"more than [\\d,]+ {unit}"):
        load(gzip.compress(cell * times), name="data.gz")


@pytest.mark.parametrize("shape", ["column", "list", "record"])
def test_parquet_is_measured_with_its_repeated_texts_spelt_out(load, tmp_path, shape):
    cells = pa.DictionaryArray.from_arrays(pa.array([0] * 5000, pa.int32()), pa.array(["x" * 100_000]))
    shaped = {
        "column": cells,
        "list": pa.ListArray.from_arrays([0, 5000], cells),
        "record": pa.StructArray.from_arrays([pa.array(range(5000)), cells], ["n", "text"]),
    }
    pq.write_table(pa.table({"a": shaped[shape]}), tmp_path / "a.parquet", compression="zstd", store_schema=False)
    for origin in (tmp_path / "a.parquet", tmp_path):
        with pytest.raises(SpecError, match="bytes of text"):
            load(origin)
