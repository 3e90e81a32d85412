import csv
import re
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from synthspec import source
from synthspec.cli import execute
from synthspec.spec.load import load

FILES = {
    "baskets.csv": ("milk,bread\nmilk\n" * 20 + "milk,caviar\n", 41),
    "with ids.csv": ("".join(f"t{k},milk{',bread' * (k % 2)}\n" for k in range(40)) + "t40,caviar\n", 41),
    "hot.csv": ("id,milk,bread,caviar,count\na,1,1,0,20\nb,1,0,0,20\nc,1,0,1,1\nd,0,1,0,9\n", 50),
    "long.csv": ("member,date,item\n" + "".join(f"{k // 4},2024-01-0{k % 2 + 1},i{k % 3}\n" for k in range(80)), 40),
    "no: ${x} [1].csv": ("age,town\n" + "30,Rome\n40,Oslo\n" * 20 + "30,caviar\n", 41),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_the_spec_reads_its_data_and_names_no_rare_item(name, capsys):
    text, rows = FILES[name]
    Path(name).write_text(text)
    assert execute(["init", name]) == 0
    spec = Path(name).with_suffix(".yaml")
    assert len(source.load(load(spec)).rows) == rows
    assert "caviar" not in spec.read_text() + "".join(capsys.readouterr())
    assert ("A GUESS" in spec.read_text()) == (name == "long.csv")


def test_the_spec_runs_from_another_folder_and_points_editors_at_the_schema():
    Path("baskets.csv").write_text(FILES["baskets.csv"][0])
    assert execute(["init", "baskets.csv", "-o", "specs/shop.yaml"]) == 0
    assert execute(["run", "specs/shop.yaml", "output.dir=out"]) == 0
    assert len(pq.read_table("out/data.parquet")) == 41
    assert Path("specs/shop.yaml").read_text().splitlines()[0].endswith("spec.schema.json")


def test_keys_on_the_command_line_settle_a_doubt():
    Path("long.csv").write_text(FILES["long.csv"][0])
    assert execute(["init", "long.csv", "source.id=member"]) == 0
    assert len(source.load(load("long.yaml")).rows) == 20
    assert "GUESS" not in Path("long.yaml").read_text()


def test_no_file_is_overwritten(capsys):
    Path("baskets.csv").write_text(FILES["baskets.csv"][0])
    Path("baskets.yaml").write_text("mine")
    assert execute(["init", "baskets.csv"]) == execute(["init", "baskets.csv", "-o", "baskets.csv"]) == 2
    assert (Path("baskets.yaml").read_text(), Path("baskets.csv").read_text()) == ("mine", FILES["baskets.csv"][0])
    assert "exists already" in capsys.readouterr().err


def shareable(folder="out"):
    rows = pq.read_table(f"{folder}/data.parquet").to_pylist()
    return repr(rows) + Path(folder, "report.html").read_text(encoding="utf-8")


def test_personal_columns_are_listed_with_reasons_and_one_in_doubt_can_be_kept():
    labels = ["Kalomi Ruzen", "Tavo Shibel", "Dorka Miru", "Zenta Voshi", "Belmi Loka", "Ruta Dorzen"]
    lines = (f"{'ab'[k % 2]},p{k % 25}@example.org,{labels[k % 6]}\n" for k in range(150))
    Path("in.csv").write_text("plan,x1,x2\n" + "".join(lines))
    assert execute(["init", "in.csv", "source.layout=table"]) == 0
    text = Path("in.yaml").read_text()
    assert re.search(r"\n  person: x1 .*\n(.*\n)*    x1: personal +# \w.*\n    x2: personal +# A GUESS", text)
    assert "example.org" not in text
    assert not any(label in text for label in labels)
    assert f"x2={labels[0]}" not in source.load(load("in.yaml")).rows.catalog.names
    Path("in.yaml").write_text(text.replace("x2: personal", "x2: text"))
    assert f"x2={labels[0]}" in source.load(load("in.yaml")).rows.catalog.names


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("in.csv", "order_id,customer_id,items\n", "{k},{who},{items}"),
        ("in.jsonl", "", '{{"user_id": {who}, "tags": ["new"], "lines": [{{"sku": "{first}"}}, {{"sku": "tea"}}]}}'),
    ],
)
def test_the_spec_reads_baskets_with_a_person_as_init_did(name, header, line):
    baskets = [(100, "insulin,tea")] * 6 + [(101 + k, "milk" + ",tea" * (k % 2)) for k in range(30)]
    lines = (
        line.format(k=k, who=who, items=items, first=items.split(",")[0]) for k, (who, items) in enumerate(baskets)
    )
    Path(name).write_text(header + "\n".join(lines))
    assert execute(["init", name]) == 0
    assert "_id: personal" in Path("in.yaml").read_text()
    names = source.load(load("in.yaml")).rows.catalog.names
    assert [name.removeprefix("items=") for name in names] == ["milk", "tea", "rare_1"]


def test_groceries_name_no_item_that_under_five_members_bought(shared):
    with (shared / "data/Groceries_dataset.csv").open() as file:
        bought = {(row["Member_number"], row["itemDescription"].strip()) for row in csv.DictReader(file)}
    buyers = Counter(item for _, item in bought)
    assert execute(["init", str(shared / "data/Groceries_dataset.csv"), "-o", "s.yaml"]) == 0
    assert "person: Member_number" in Path("s.yaml").read_text()
    assert execute(["run", "s.yaml", "output.dir=out"]) == 0
    written = set(pq.read_table("out/data.parquet")["itemDescription"].to_pylist())
    assert min(buyers[item] for item in written & set(buyers)) >= 5
    rare = {item for item, count in buyers.items() if count < 5}
    text = shareable()
    # The rare `bags` is also a part of the common `shopping bags`.
    for common in sorted(set(buyers) - rare, key=len, reverse=True):
        text = text.replace(common, "") if any(item in common for item in rare) else text
    assert rare
    assert {item for item in rare if item in text} == set()


def test_northwind_shows_no_contact_detail(shared):
    with (shared / "data/northwind/customers.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert execute(["init", str(shared / "data/northwind/customers.csv"), "-o", "s.yaml"]) == 0
    assert execute(["run", "s.yaml", "output.dir=out"]) == 0
    text = shareable() + Path("s.yaml").read_text()
    details = {row[name] for row in rows for name in ("customerID", "contactName", "address", "phone", "fax")}
    assert {detail for detail in details - {"NULL"} if detail in text} == set()
    assert "Sales Representative" in text
