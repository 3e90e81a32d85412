"""`source.join`, on the shipped orders cut into linked files."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import synthspec
from synthspec import SpecError
from synthspec.cli import execute
from synthspec.cli.fixtures.cache import cached_run
from synthspec.output.linked import keys_resolve
from synthspec.source import load as load_source
from synthspec.source.joins import match
from synthspec.source.links import find_joins
from synthspec.spec.load import load
from synthspec.spec.orders import LinkedFile
from synthspec.spec.source import SourceOptions

EXPORT = Path(__file__).parents[2] / "specs/data/orders.csv"
SPEC = """\
source:
  path: lines.csv
  id: order_id
  item: sku
  join:
    - {path: orders.csv, key: order_id}
    - {path: customers.csv, key: customer_id, references: id}
    - {path: products.csv, key: sku}
    - {path: categories.csv, key: category_id}
support: 5%
"""
LINKS = [
    ("data", "order_id", "orders", "order_id"),
    ("orders", "customer_id", "customers", "id"),
    ("data", "sku", "products", "sku"),
    ("products", "category_id", "categories", "category_id"),
]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The folder with the files and their spec. It is not the working folder."""
    folder, lines = tmp_path / "shop", pd.read_csv(EXPORT)
    folder.mkdir()
    lines["category_id"] = lines.category.factorize()[0] + 1
    customers = lines[["customer_id", "country"]].dropna().drop_duplicates().rename(columns={"customer_id": "id"})
    customers.loc[-1] = ["C0999", "UK"]
    files = {
        "lines": lines[["order_id", "sku", "quantity", "unit_price"]],
        "orders": lines[["customer_id", "order_id", "ordered_at", "channel"]].drop_duplicates(),
        "customers": customers.assign(email=customers.id.str.lower() + "@tea.example"),
        "products": lines[["sku", "product", "category_id", "unit_price"]].drop_duplicates("sku"),
        "categories": lines[["category_id", "category"]].drop_duplicates(),
    }
    for name, frame in files.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    (folder / "shop.yaml").write_text(SPEC)
    monkeypatch.chdir(tmp_path)
    return folder


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


def read_all(folder, suffix="parquet"):
    read = pd.read_parquet if suffix == "parquet" else pd.read_csv
    return {path.stem: read(path) for path in Path(folder).glob(f"*.{suffix}")}


def assert_they_join(frames, links=LINKS):
    for referring, key, stem, own_key in links:
        assert frames[stem][own_key].is_unique
        assert set(frames[stem][own_key]) == set(frames[referring][key].dropna())


@pytest.mark.parametrize("overrides", [[], ["rows=3000", "shards.rows=1100"]])
def test_the_same_files_come_back_and_join(shop, capsys, overrides):
    assert execute(["run", "shop/shop.yaml", "output.dir=out", "output.formats=[csv]", *overrides]) == 0
    real = read_all(shop, "csv")
    real["data"] = real.pop("lines")
    for suffix in ("parquet", "csv"):
        made = read_all("out", suffix)
        assert {stem: list(one) for stem, one in made.items()} == {stem: list(one) for stem, one in real.items()}
        assert_they_join(made)
    assert Path("out/orders.parquet").is_dir() == bool(overrides)
    assert len(made["orders"]) == (3000 if overrides else len(real["orders"]))
    assert made["orders"].customer_id.isna().any()
    assert not set(made["customers"].email) & set(real["customers"].email)
    for stem in ("products", "categories"):
        assert set(made[stem].itertuples(index=False)) == set(real[stem].itertuples(index=False))
    shareable = next(line for line in capsys.readouterr().out.splitlines() if "Shareable" in line)
    assert all(f"{stem}.{suffix}" in shareable for stem in real for suffix in ("csv", "parquet"))
    assert len(json.loads(Path("out/report.json").read_text())["checksums"]) == 2 * len(real)


def test_python_and_an_extracted_spec_give_every_table(shop):
    tables, report = synthspec.generate_tables(shop / "shop.yaml")
    assert report.passed
    assert synthspec.generate(shop / "shop.yaml")[0].equals(tables["data"])
    tree = synthspec.extract(shop / "shop.yaml")
    assert str(shop) not in repr(tree)
    again, report = synthspec.generate_tables(tree, ["output.dir=out"])
    assert report.passed
    assert {stem: one.schema.names for stem, one in again.items()} == {
        stem: one.schema.names for stem, one in tables.items()
    }
    assert_they_join({stem: table.to_pandas() for stem, table in again.items()})
    tree["source"]["orders"]["files"][1]["name"] = "../orders"
    with pytest.raises(SpecError, match="cannot name an output file"):
        synthspec.generate(tree)


def test_a_changed_joined_file_is_noticed_by_the_cache_and_by_check(shop, capsys):
    first = cached_run(shop / "shop.yaml", [], Path("cache"))
    assert_they_join({stem: table.to_pandas() for stem, table in first.tables.items()})
    shutil.copytree(first.folder, "fixture")
    shutil.copytree(shop, "checkout")
    check = ["check", "checkout/shop.yaml", "fixture"]
    assert execute(check) == 0
    Path("fixture/customers.parquet").write_bytes(b"edited")
    for folder in (shop, Path("checkout")):
        edit(folder / "categories.csv", lambda rows: rows.replace("Tea", "Leaves"))
    assert execute(check) == 1
    said = "".join(capsys.readouterr())
    assert "source changed" in said
    assert "customers.parquet is not as it was written" in said
    assert "Leaves" in cached_run(shop / "shop.yaml", [], Path("cache")).tables["categories"]["category"].to_pylist()


def test_a_rerun_replaces_its_own_files_and_never_the_source(shop):
    synthspec.generate(shop / "shop.yaml", ["output.dir=out"])
    synthspec.generate(shop / "shop.yaml", ["output.dir=out", "source.join=[{path: shop/orders.csv, key: order_id}]"])
    assert set(read_all("out")) == {"data", "orders"}
    with pytest.raises(SpecError, match=r"overwrite .*orders\.csv, which this run reads"):
        synthspec.generate(shop / "shop.yaml", ["output.dir=shop", "output.formats=[csv]"])


def test_validate_checks_the_keys_and_searches_every_row_of_every_file(shop):
    synthspec.generate(shop / "shop.yaml", ["output.dir=out", "output.formats=[csv]"])
    assert synthspec.validate(shop / "shop.yaml", "out/data.csv").passed
    with Path("out/customers.csv").open("a") as file:
        file.write("C9999,UK,c0999@tea.example\n")
    edit("out/products.csv", lambda rows: pd.concat([rows[1:], rows[-2:]]))
    missed = {one.key: one.finding for one in synthspec.validate(shop / "shop.yaml", "out/data.csv").missed}
    assert missed.keys() == {"source.join", "source.columns.personal"}
    assert missed["source.join"] == "products lacks 1 key; products repeats 2 keys."


def test_a_key_that_two_parts_both_hold_is_a_repeat():
    files = [LinkedFile(name="data", columns={"k": "k"}), LinkedFile(name="orders", key="k", columns={"k": "k"})]
    first, second = pa.table({"k": [1, 2]}), pa.table({"k": [2, 3]})
    assert keys_resolve(files, [{"data": first, "orders": first}] * 2).met
    parts = [{"data": table, "orders": table} for table in (first, second)]
    assert keys_resolve(files, parts).finding == "orders repeats 1 key."


def test_a_key_that_its_file_lacks_gives_empty_cells_and_loses_no_line(shop):
    edit(shop / "customers.csv", lambda rows: rows[20:])
    lines = load_source(load(shop / "shop.yaml")).lines.table.to_pandas()
    assert len(lines) == len(pd.read_csv(shop / "lines.csv"))
    assert lines[lines.email.isna() & (lines.customer_id != "")].customer_id.nunique() == 20


def test_namesakes_in_a_file_of_customers_stay_different_people(shop):
    edit(shop / "customers.csv", lambda rows: rows.assign(customer_name=[f"Ann Lee{n // 2}" for n in rows.index]))
    assert load_source(load(shop / "shop.yaml")).person == "customer_id"


def test_a_typed_file_keeps_its_types_beside_text_files(shop):
    table = pa.table({"category_id": [f"{n:03}" for n in range(1, 7)], "floor": pa.array([1, 2] * 3, pa.int8())})
    pq.write_table(table, shop / "categories.parquet")
    tables, _ = synthspec.generate_tables(shop / "shop.yaml", ["source.join.3.path=shop/categories.parquet"])
    assert tables["categories"].schema == table.schema


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("source.join=[{path: shop/orders.csv, key: sku}]", "has no column 'sku'"),
        ("source.join=[{path: shop/lines.csv, key: sku}]", r"line \d+ has the same 'sku' as an earlier one"),
        ("source.join=[{path: shop/customers.csv, key: customer_id, references: id}]", "must come earlier"),
        ("source.join=[{path: shop/customers.csv, key: sku, references: id}]", "has only 0 of the 30 values"),
        ("source.join=[{path: shop/absent.csv, key: sku}]", r"absent\.csv: there is no such file"),
        ("source.join.0.name=Data", r"two output files would be called Data\.parquet"),
        ("source.join.0.name=products", r"two output files would be called products\.parquet"),
        ("source.layout=long", "is for source.layout: orders"),
        ("source.item=product", "columns of the lines' own file"),
        ("source.columns.category_id=drop", "needs as a key"),
        ("source.path=null", "Name those in `source.path`"),
    ],
)
def test_a_join_that_cannot_work_is_refused(shop, override, message):
    with pytest.raises(SpecError, match=message):
        synthspec.generate(shop / "shop.yaml", [override])


def test_keys_match_across_types_unless_the_file_tells_them_apart():
    assert match(pa.array([7.0, None, 0, 9]), pa.array(["0", " 007"])).rows.tolist() == [1, -1, 0, -1]
    assert match(pa.array(["7", "007"]), pa.array(["007", "7"])).rows.tolist() == [1, 0]
    assert match(pa.array(["a", "b", "NULL"]), pa.array(["a", "", None]))[1:3] == (2, 1)


def test_init_finds_the_joins_in_a_folder(shop):
    shutil.copy(shop / "lines.csv", shop / "lines_backup.csv")
    assert execute(["init", "shop", "-o", "shop/found.yaml"]) == 0
    found, told = (load(shop / name).source for name in ("found.yaml", "shop.yaml"))
    assert (found.path, set(found.join), found.person) == (told.path, set(told.join), "customer_id")
    assert str(shop) not in (shop / "found.yaml").read_text()


def test_beside_a_file_only_those_that_are_named_for_a_key_and_hold_it_are_joined(shop):
    edit(shop / "customers.csv", lambda rows: rows[100:])
    assert [entry.stem for entry in find_joins(shop / "lines.csv", SourceOptions())[1]] == ["orders"]


def test_northwind_comes_back_as_four_files_with_no_contact_detail(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert execute(["init", str(shared / "data/northwind/order_details.csv")]) == 0
    assert execute(["run", "order_details.yaml", "output.dir=out"]) == 0
    made, real = read_all("out"), read_all(shared / "data/northwind", "csv")
    links = [("data", "orderID", "orders"), ("orders", "customerID", "customers"), ("data", "productID", "products")]
    assert_they_join(made, [(*link, link[1]) for link in links])
    contacts = real["customers"][["customerID", "companyName", "contactName", "address", "phone", "fax"]]
    assert not {*contacts.stack().dropna()} & {
        cell for frame in made.values() for cell in frame.astype(str).values.flat
    }
