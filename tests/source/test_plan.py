from dataclasses import replace

import pyarrow as pa

from synthspec.cli import execute
from synthspec.source.detection import detect
from synthspec.source.formats import open_container
from synthspec.source.formats.delimited import Grid
from synthspec.source.plan import Plan, framed
from synthspec.source.records import read_records
from synthspec.spec.load import load as load_spec
from synthspec.spec.source import SourceOptions

ORDERS = "".join(f"{k};c{k % 12};{['thé|jam', 'jam', 'jam|egg|thé'][k % 3]}\n" for k in range(1, 37))
EXPORT = f"Sales for March\n\norder_id;customer_id;items\n{ORDERS}Total;;36\n".encode("cp1252")


def opened(tmp_path):
    (tmp_path / "sales.csv").write_bytes(EXPORT)
    return open_container(tmp_path / "sales.csv", SourceOptions())


def test_the_plan_holds_every_guess_and_detecting_prints_nothing(tmp_path, caplog):
    file = opened(tmp_path)
    caplog.set_level("INFO", "synthspec")
    caplog.clear()
    plan = detect(file, SourceOptions(layout="baskets"))
    assert plan == Plan(
        "baskets",
        keys=("order_id",),
        items=("items",),
        unused=("customer_id",),
        item_separator="|",
        people=("customer_id",),
        grid=Grid(("order_id", "customer_id", "items"), title=2, header=3, totals=True),
        encoding="cp1252",
        separator=";",
    )
    assert not caplog.records


def test_reading_follows_the_plan_even_where_a_guess_would_differ(tmp_path):
    file = opened(tmp_path)
    plan = detect(file, SourceOptions(layout="baskets"))
    assert set(read_records(framed(file, plan.grid), plan).content.names) == {"thé", "jam", "egg"}
    other = replace(plan, item_separator=None, grid=plan.grid._replace(totals=False))
    assert set(read_records(framed(file, other.grid), other).content.names) == {"thé|jam", "jam", "jam|egg|thé", "36"}


def test_init_writes_an_unusual_separator_and_encoding_down(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened(tmp_path)
    assert execute(["init", "sales.csv", "source.layout=baskets"]) == 0
    options = load_spec(tmp_path / "sales.yaml").source
    assert (options.separator, options.encoding, options.sheet) == (";", None, None)
    assert "# encoding: cp1252" in (tmp_path / "sales.yaml").read_text(encoding="utf-8")


def test_a_holdout_share_knows_its_people(load):
    rows = [{"order": k, "customer_id": f"c{k % 20}", "items": [f"of {k % 20}"]} for k in range(60)]
    source = load(rows, id="order", holdout="25%")
    pairs = set(zip(source.holdout_people.tolist(), source.holdout.tolist(), strict=True))
    assert (len(source.holdout), sorted(person for person, _ in pairs)) == (15, [0, 1, 2, 3, 4])


def test_baskets_go_in_one_order_whether_their_keys_are_numbers_or_text(load):
    keys, items = [10, 9, 10**12, 0, 9, 100], list("abcdef")
    tables = [pa.table({"order": spelt, "item": items}) for spelt in (keys, list(map(str, keys)))]
    assert len({load(table, id="order", item="item").digest for table in tables}) == 1
