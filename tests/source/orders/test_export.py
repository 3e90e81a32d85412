"""A grocer's export, through the whole pipeline."""

import gc
import pickle
import weakref
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

import synthspec
from synthspec import pipeline, problem
from synthspec.cli import execute
from synthspec.core.errors import SpecError
from synthspec.spec.dump import yaml_text
from synthspec.spec.load import load
from tests.sample_orders import ICE_CREAM, grocer

SPEC = {"source": {"layout": "orders", "id": "order_id", "item": "sku"}, "support": "6%"}
SECRET = {"sku": 4242, "product": "saffron threads", "category": "spices", "unit_price": 777.77}


@pytest.fixture(scope="module")
def table():
    lines = grocer().to_pylist()
    # One customer keeps buying what nobody else does.
    for line in [line for line in lines if line["customer_id"] == "C1001" and line["line_no"] == 1]:
        line |= SECRET
    return pa.Table.from_pylist(lines)


@pytest.fixture(scope="module")
def real(table):
    return table.to_pandas()


@pytest.fixture(scope="module")
def result(table):
    return synthspec.generate(SPEC, source=table)


@pytest.fixture(scope="module")
def made(result):
    return result[0].to_pandas()


def baskets_of(lines):
    return [frozenset(items) for _, items in lines.groupby("order_id")["sku"]]


def supports(lines):
    return Counter(part for items in baskets_of(lines) for size in (1, 2) for part in combinations(sorted(items), size))


def repeat_rate(lines):
    bought = lines.dropna(subset="customer_id").drop_duplicates(["order_id", "sku"])
    return bought.duplicated(["customer_id", "sku"]).mean()


def gaps(lines):
    orders = lines.drop_duplicates("order_id").sort_values("ordered_at")
    return orders["ordered_at"].dt.normalize().groupby(orders["customer_id"]).diff().dt.days.dropna()


def assert_hangs_together(lines):
    settled = {
        "order_id": ["ordered_at", "customer_id", "channel", "shipping", "order_total"],
        "customer_id": ["email", "city"],
        "sku": ["product", "category"],
    }
    for key, columns in settled.items():
        assert lines.groupby(key)[columns].nunique(dropna=False).max().max() == 1
    by_order = lines.groupby("order_id")
    assert np.allclose(lines["line_total"], lines["qty"] * lines["unit_price"] * (1 - lines["discount"]), atol=0.0051)
    assert np.allclose(lines["order_total"], by_order["line_total"].transform("sum") + lines["shipping"], rtol=0)
    assert (lines["line_no"] == by_order.cumcount() + 1).all()


def test_it_comes_back_with_its_columns_and_exact_supports(table, real, result, made):
    assert result[0].schema == table.schema
    assert result[1].passed and result[1].status == "exact"
    assert made["order_id"].nunique() == real["order_id"].nunique()
    least = 0.06 * real["order_id"].nunique()
    frequent = [{part: count for part, count in supports(lines).items() if count >= least} for lines in (real, made)]
    assert frequent[0] == frequent[1] and any(len(part) == 2 for part in frequent[0])


def test_each_column_keeps_its_level_and_totals_add_up(made):
    assert_hangs_together(made)


def test_a_product_keeps_its_name_and_its_prices(real, made):
    common = made[made["sku"].isin(real["sku"])]
    for column in ("product", "category", "unit_price"):
        pairs = [set(zip(lines["sku"], lines[column], strict=True)) for lines in (common, real)]
        assert len(pairs[0] - pairs[1]) <= 0.02 * len(pairs[0]) * (column == "unit_price")


def test_ids_are_new_rise_with_time_and_mark_the_returns(real, made):
    assert made["order_id"].str.fullmatch(r"(SO|RT)-\d{6}").all()
    assert made["customer_id"].dropna().str.fullmatch(r"C\d{4}").all()
    assert made["order_id"].str[3:].is_monotonic_increasing and made["ordered_at"].is_monotonic_increasing
    assert ((made["qty"] < 0) == made["order_id"].str.startswith("RT")).all()
    assert (made["qty"] < 0).mean() == pytest.approx((real["qty"] < 0).mean(), abs=0.003)
    for column in ("order_id", "customer_id", "email"):
        assert not set(made[column].dropna()) & set(real[column].dropna())


def test_people_come_back_as_often_and_for_the_same_things(real, made):
    assert made["customer_id"].nunique() == pytest.approx(real["customer_id"].nunique(), rel=0.08)
    assert made["customer_id"].isna().mean() == pytest.approx(real["customer_id"].isna().mean(), abs=0.015)
    assert (made["email"].isna() == made["customer_id"].isna()).all()
    assert repeat_rate(made) == pytest.approx(repeat_rate(real), abs=0.03)
    assert (gaps(real) % 7 == 0).mean() > 0.8 and (gaps(made) % 7 == 0).mean() > 0.5


def test_opening_times_seasons_and_channels_are_kept(made):
    time = made["ordered_at"].dt
    assert (time.day_of_week < 6).all() and time.hour.between(8, 20).all()
    summer, is_ice_cream = time.month.isin([6, 7, 8]), made["sku"] == ICE_CREAM
    assert is_ice_cream[summer].mean() > 2.5 * is_ice_cream[~summer].mean()
    discounted = (made["discount"] > 0).groupby(made["channel"]).mean()
    assert discounted.to_dict() == pytest.approx({"store": 0.05, "web": 0.4}, abs=0.04)


def test_lines_come_in_their_usual_order(made):
    aisle = made["sku"] % 5
    assert (aisle.groupby(made["order_id"]).diff().dropna() >= 0).mean() > 0.75


def test_no_history_is_copied(real, made):
    def histories(lines):
        return [items for _, own in lines.groupby("customer_id")["sku"] if len(items := set(own)) >= 12]

    assert max(len(one & other) / len(one | other) for one in histories(made) for other in histories(real)) < 0.7


def test_a_hidden_item_is_a_number_with_nothing_of_the_real_one(real, made):
    assert set(made["sku"]) - set(real["sku"])
    assert not any((made[column] == value).any() for column, value in SECRET.items())


def test_nothing_past_the_wall_holds_a_line_or_what_one_person_bought(table, result):
    spec = load(SPEC, has_data=True)
    ready = pipeline.prepare(spec, table, with_model=True)
    statistics, held = ready.statistics, [weakref.ref(ready.source), weakref.ref(ready.source.lines)]
    del ready
    gc.collect()
    assert [one() for one in held] == [None, None]
    stored = pickle.dumps(statistics)
    assert not any(word in stored for word in (b"saffron", b"spices", b"shopper", b"SO-0", b"C1001"))
    cells = [cell for one in statistics.codec.model.variables for layer in one.layers for cell in layer.cells]
    assert min(cell[-1] for cell in cells) >= 5 and not any(77777 in cell for cell in cells)

    statistics, tables = pickle.loads(stored), []
    pipeline.generate(spec, statistics, problem.build(spec, statistics), lambda part, _: tables.append(part))
    assert tables == [result[0]]


def test_an_extracted_spec_gives_whole_orders_and_no_forbidden_product(table, tmp_path):
    text = yaml_text(synthspec.extract(SPEC | {"constraints": {"forbid": [["1007"]]}}, source=table))
    assert "fruit no. 2" in text and not any(word in text for word in ("saffron", "shopper", "fruit no. 7}"))
    (tmp_path / "shared.yaml").write_text(text)
    made, report = synthspec.generate(tmp_path / "shared.yaml", {"output.dir": None})
    assert report.passed and made.schema == table.schema
    made = made.to_pandas()
    assert_hangs_together(made)
    assert set(made["product"][made["sku"] == 1012]) == {"fruit no. 12"} and 1007 not in set(made["sku"])


@pytest.mark.parametrize("backend", ["ifm", "mixture"])
def test_constraints_hold_for_the_orders(table, backend):
    constraints = {"forbid": [["1100", "1000"], ["1101", "1102"]], "length": {"max": 12}, "suppress": [["1110"]]}
    made, report = synthspec.generate(SPEC | {"backend": backend, "constraints": constraints}, source=table)
    baskets = baskets_of(made.to_pandas())
    assert report.passed and max(map(len, baskets)) <= 12 and {1110} not in baskets
    assert not any({1100, 1000} <= items or {1101, 1102} <= items for items in baskets)


def test_shards_share_no_order_and_no_person(table, real, tmp_path):
    rows = 2 * real["order_id"].nunique()
    keys = {"rows": rows, "shards": {"rows": rows // 2}, "output": {"dir": str(tmp_path)}}
    assert synthspec.generate(SPEC | keys, source=table)[1].passed
    first, second = map(pd.read_parquet, (tmp_path / "data.parquet").iterdir())
    for column in ("order_id", "customer_id", "email"):
        assert not set(first[column].dropna()) & set(second[column].dropna())


def test_init_writes_the_levels_and_the_csv_reads_back(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(table, "shop.csv")
    assert execute(["init", "shop.csv"]) == 0
    text = Path("shop.yaml").read_text()
    written = ["layout: orders", "time: ordered_at", "city: {level: person}", "channel: {level: order}"]
    assert all(line in text for line in [*written, "category: {level: item}", "discount: {level: line}"])
    assert execute(["run", "shop.yaml", "support=6%", "output.dir=out", "output.formats=[csv,long]"]) == 0
    lines = pd.read_csv("out/data.csv")
    assert list(lines) == table.column_names
    assert_hangs_together(lines)
    for name in ("data.csv", "data.long.csv"):
        assert synthspec.validate("shop.yaml", f"out/{name}", {"support": "6%", "output.dir": None}).violation == 0


def test_a_time_column_without_times_is_refused(table):
    with pytest.raises(SpecError, match="'city', which holds no dates"):
        synthspec.generate(SPEC, {"source.time": "city"}, source=table)
