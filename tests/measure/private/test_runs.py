"""Differentially private runs, as users make them."""

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import synthspec
from synthspec.cli import execute
from synthspec.core.errors import SpecError
from synthspec.measure.private import bins, fit
from synthspec.measure.private.accountant import rho_of
from synthspec.output.html.private import private_page
from synthspec.pytest_plugin import Fixtures
from synthspec.spec.dump import yaml_text
from synthspec.spec.release import Measurement, Release
from synthspec.validation.report import PrivateFacts

pytest.importorskip("opendp")


@pytest.fixture(autouse=True)
def small_chains(monkeypatch):
    monkeypatch.setattr(fit, "CHAIN_CELLS", 12_000)


@pytest.fixture
def shop(tmp_path):
    """4,321 baskets of 1,500 customers. Milk goes with tea, and one customer buys a secret in 300 more."""
    rng, lines = np.random.default_rng(0), ["customer,order,product"]
    for order in range(4_321):
        basket = {f"item{k}" for k in rng.integers(0, 8, 2)} | ({"tea", "milk"} if rng.random() < 0.3 else set())
        lines += [f"c{order % 1_500},{order},{item}" for item in sorted(basket)]
    lines += [f"loner,x{order},secret" for order in range(300)]
    (tmp_path / "shop.csv").write_text("\n".join(lines))
    source = {"path": str(tmp_path / "shop.csv"), "layout": "long", "separator": ",", "header": True}
    source |= {"id": "order", "item": "product", "person": "customer"}
    return {"source": source, "support": "5%", "privacy": {"epsilon": 5, "store": str(tmp_path / "store")}}


def share(table, *items):
    return np.mean([set(items) <= set(row) for row in table["items"].to_pylist()])


def stored(tmp_path):
    return sorted((tmp_path / "store").glob("*.json"))


def test_patterns_survive_and_one_customers_item_does_not(shop):
    table, report = synthspec.generate(shop)
    assert report.passed
    assert share(table, "tea", "milk") == pytest.approx(0.3, abs=0.09)
    assert share(table, "secret") == 0
    assert report.figures["frequency_accuracy"].value > 0.8


def test_data_and_page_are_a_function_of_the_release_alone(shop, tmp_path):
    gated = shop | {"validate": {"min_frequency_accuracy": 1}}
    table, report = synthspec.generate(gated, {"output.dir": str(tmp_path / "own")})
    (tmp_path / "shared.yaml").write_text(yaml_text(synthspec.extract(shop)))
    (tmp_path / "shop.csv").unlink()
    again, _ = synthspec.generate(tmp_path / "shared.yaml", {"output.dir": str(tmp_path / "theirs")})
    assert table.equals(again) and not report.passed
    for name in ("data.parquet", "report.html"):
        assert (tmp_path / "own" / name).read_bytes() == (tmp_path / "theirs" / name).read_bytes()
    assert "ε = 5" in (tmp_path / "own/report.html").read_text("utf-8")
    owners = json.loads((tmp_path / "own/report.json").read_text())
    assert owners["source"]["rows"] == 4_621 and owners["differential_privacy"]["epsilon"] == 5
    assert not re.search("[0-9a-f]{32}|shop", (tmp_path / "shared.yaml").read_text("utf-8"))


def test_other_sizes_seeds_and_parallel_runs_share_one_release(shop, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(synthspec.extract, [shop, shop | {"seed": 1, "rows": 50, "support": "9%"}])
    assert first["privacy"] == second["privacy"] and len(stored(tmp_path)) == 1


def test_noise_does_not_come_from_the_seed(shop, tmp_path):
    assert synthspec.extract(shop) != synthspec.extract(shop, {"privacy.store": str(tmp_path / "other")})


def test_a_second_release_says_what_the_two_spend(shop, tmp_path, capsys):
    (tmp_path / "spec.yaml").write_text(yaml_text(shop))
    for epsilon in (5, 4):
        assert execute(["extract", str(tmp_path / "spec.yaml"), f"privacy.epsilon={epsilon}", "-o", "-"]) == 0
    together = re.search(r"2 releases. Together they spend ε = ([\d.]+), δ = 2e-09", capsys.readouterr().err)
    assert 6 < float(together[1]) < 9


def ledger(tmp_path):
    return [json.loads(line) for line in (tmp_path / "store/ledger.jsonl").read_text().splitlines()]


def test_a_release_that_fails_is_charged_its_whole_budget(shop, tmp_path, caplog):
    caplog.set_level("INFO", "synthspec")
    for _ in range(2):
        with pytest.raises(SpecError, match="no item is held by enough people"):
            synthspec.extract(shop, ["privacy.epsilon=0.01"])
    assert [(one["rho"], one["threshold_delta"]) for one in ledger(tmp_path)] == [(rho_of(0.01, 5e-10), 5e-10)] * 2
    assert "2 releases, counting 1 that failed" in caplog.text


def test_a_source_is_known_again_after_it_moves_and_then_grows(shop, tmp_path, caplog):
    caplog.set_level("INFO", "synthspec")
    synthspec.extract(shop)
    moved = (tmp_path / "shop.csv").rename(tmp_path / "moved.csv")
    for added in ("", "\nnew,1,tea"):
        moved.write_text(moved.read_text() + added)
        synthspec.extract(shop, {"source.path": str(moved), "privacy.epsilon": 4})
    assert "3 releases." in caplog.text


def test_every_way_to_run_a_spec_again_spends_nothing(shop, tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text(yaml_text(shop | {"rows": 200, "support": "25%"}))
    assert execute(["run", str(spec), f"output.dir={tmp_path / 'first'}"]) == 0
    release = stored(tmp_path)[0].read_bytes()
    assert execute(["check", str(spec), str(tmp_path / "first")]) == 0
    assert execute(["run", str(spec), "-m", "rows=100,300", f"output.dir={tmp_path / 'sweep'}"]) == 0
    assert execute(["extract", str(spec), "-o", str(tmp_path / "shared.yaml")]) == 0
    assert (
        Fixtures(tmp_path, tmp_path / "cache")("spec.yaml").path.read_bytes()
        == (tmp_path / "first/data.parquet").read_bytes()
    )
    assert len(ledger(tmp_path)) == 1 and [path.read_bytes() for path in stored(tmp_path)] == [release]


def test_one_persons_baskets_cannot_keep_the_data_from_being_written(shop, tmp_path):
    with (tmp_path / "shop.csv").open("a") as file:
        file.writelines(f"\nbulk,b{order},own{item}" for order in range(600) for item in range(60))
    gated = shop | {"max_itemset_size": 30, "validate": {"min_frequency_accuracy": 0.1}, "rows": 300}
    table, report = synthspec.generate(gated, {"output.dir": str(tmp_path / "out")})
    assert len(table) == 300 and (tmp_path / "out/report.html").exists()
    assert [promise.key for promise in report.missed] == ["validate.min_frequency_accuracy"]


def test_the_page_rounds_every_bound_up():
    merged = Measurement(of="items", keys=(0, 1), counts=(5, 5), noise=10.004, sums=(1, 4))
    given = {"rho": {"items": 0.0123401}, "rows": 10**6, "catalog": ("a", "b"), "measurements": (merged,)}
    for epsilon, factor in [(5.0000001, "149 times"), (1000, "1.98e+434 times")]:
        release = Release(epsilon=epsilon, delta=1e-9, threshold_delta=4.91e-10, **given)
        page = private_page(PrivateFacts(release, ()), 10, "today", {})
        assert all(text in page for text in (factor, "ρ = 0.01235", "5e-10 of δ", "± 20.1", "± 0.0021%"))
        assert ("ε = 5.00001," in page) == (epsilon < 6)


def test_orders_in_which_no_item_is_found_are_refused(tmp_path):
    lines = [f"A{order},2021-03-{order % 28 + 1:02},item{order}" for order in range(300)]
    (tmp_path / "a.csv").write_text("\n".join(["order,placed,product", *lines]))
    source = {"path": str(tmp_path / "a.csv"), "layout": "orders", "separator": ",", "header": True, "person": False}
    source |= {"id": "order", "item": "product", "time": "placed"}
    source["columns"] = {"placed": {"range": ["2021-01-01", "2021-12-31"]}}
    with pytest.raises(SpecError, match="no item is held by enough people"):
        synthspec.generate({"source": source, "privacy": {"epsilon": 1, "store": str(tmp_path / "store")}})


def test_an_order_in_which_no_item_is_found_has_a_stand_in(tmp_path, caplog):
    caplog.set_level("INFO", "synthspec")
    products = [["tea", "rare_1", f"item{order}"][order % 3] for order in range(3_000)]
    lines = [f"A{order},2021-03-{order % 28 + 1:02},{product}" for order, product in enumerate(products)]
    (tmp_path / "a.csv").write_text("\n".join(["order,placed,product", *lines]))
    source = {"path": str(tmp_path / "a.csv"), "layout": "orders", "separator": ",", "header": True, "person": False}
    source |= {"id": "order", "item": "product", "time": "placed"}
    source["columns"] = {"placed": {"range": ["2021-01-01", "2021-12-31"]}}
    spec = {"source": source, "privacy": {"epsilon": 20, "store": str(tmp_path / "store")}, "support": "10%"}
    table, report = synthspec.generate(spec | {"rows": 3_000, "output": {"dir": str(tmp_path / "out")}})
    counts = Counter(table["product"].to_pylist())
    found = [counts.pop("tea"), counts.pop("rare_1")]
    assert report.passed and [*found, counts.total()] == pytest.approx([1_000] * 3, rel=0.15)
    assert all(re.fullmatch(r"rare_\d+", name or "") for name in counts) and max(counts.values()) < 20
    assert re.search(r"has 2 items. About \d\d% of the orders hold none of them.*`catalog`", caplog.text)


def test_orders_come_back_as_lines_with_what_is_declared_of_each_order(tmp_path):
    rng, lines = np.random.default_rng(0), ["order,placed,customer,product,quantity,channel"]
    for order in range(3_000):
        channel, placed = rng.choice(["web", "shop"]), f"{rng.integers(13, 29)}/{rng.integers(1, 7):02}/2021 10:30"
        basket = {f"item{k}" for k in rng.integers(0, 6, 2)} | ({"bag"} if channel == "shop" else set())
        lines += [
            f"A{order},{placed},c{order % 1_500},{item},{rng.integers(1, 5)},{channel}" for item in sorted(basket)
        ]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    spec = tmp_path / "a.yaml"
    assert execute(["init", str(tmp_path / "a.csv"), "privacy.epsilon=10", "-o", str(spec)]) == 0
    spec.write_text(spec.read_text("utf-8").replace("  #   channel", "    channel"), "utf-8")
    keys = {"privacy.store": str(tmp_path / "store"), "support": "10%", "rows": 500}
    rules = {"constraints.forbid": [["item0", "item1"]], "ifm.effort": 0.05, "output.dir": str(tmp_path / "out")}
    rules["constraints.include"] = [["TEST", "channel=web", "placed=2021-02-03"]]
    table, report = synthspec.generate(spec, keys | rules)
    assert [str(line["placed"]) for line in table.to_pylist() if line["product"] == "TEST"] == ["2021-02-03"]
    assert table.schema == pa.schema({"order": "int64", "placed": "date32", "product": "string", "channel": "string"})
    orders = table.group_by(["order", "placed", "channel"]).aggregate([("product", "list")]).to_pylist()
    assert report.passed and sorted(one["order"] for one in orders) == list(range(1, 501))
    assert report.unit == "order"
    assert np.mean([("bag" in one["product_list"]) == (one["channel"] == "shop") for one in orders]) > 0.85
    assert np.mean([one["placed"] is not None and one["placed"].month < 7 for one in orders]) > 0.85
    assert not any({"item0", "item1"} <= set(one["product_list"]) for one in orders)
    assert synthspec.generate(synthspec.extract(spec, keys))[0].schema == table.schema


def test_a_damaged_release_is_not_made_again_unasked(shop, tmp_path):
    synthspec.extract(shop)
    stored(tmp_path)[0].write_text("{")
    with pytest.raises(SpecError, match="damaged"):
        synthspec.extract(shop)


def test_rules_and_pins_hold_over_a_public_catalog(shop):
    rules = {"forbid": [["item0", "item1"]], "itemsets": [{"items": ["new"], "support": 30}], "length": {"max": 3}}
    catalog = ["tea", "milk", "new", *(f"item{k}" for k in range(8))]
    table, _ = synthspec.generate(shop | {"catalog": catalog, "constraints": rules, "rows": 600}, ["ifm.effort=0.05"])
    assert (len(table), share(table, "new"), share(table, "item0", "item1")) == (600, 0.05, 0)
    assert max(map(len, table["items"].to_pylist())) <= 3


def test_extract_refuses_to_show_what_a_rule_hides(shop, tmp_path):
    for rules in ({"forbid": [["tea"]]}, {"itemsets": [{"items": ["tea"], "max": 5}]}):
        with pytest.raises(SpecError, match="hides"):
            synthspec.extract(shop | {"constraints": rules})
    assert not stored(tmp_path)


def test_init_declares_a_table_that_comes_back_in_its_types(tmp_path):
    rng, lines = np.random.default_rng(0), ["email,age,price,day,plan,tags"]
    for row, age in enumerate(rng.integers(20, 80, 3_000)):
        tags = "|".join(rng.choice(["red", "green", "blue"], rng.integers(1, 3), replace=False))
        day = f"{rng.integers(1, 29)}.{rng.integers(1, 13)}.2021"
        lines.append(f"u{row}@x.org,{age},{rng.uniform(1, 90):.2f},{day},{'senior' if age > 60 else 'basic'},{tags}")
    (tmp_path / "t.csv").write_text("\n".join(lines))
    assert execute(["init", str(tmp_path / "t.csv"), "privacy.epsilon=10", "-o", str(tmp_path / "t.yaml")]) == 0
    assert "vouch" in (tmp_path / "t.yaml").read_text()
    table, report = synthspec.generate(tmp_path / "t.yaml", {"privacy.store": str(tmp_path / "store"), "support": "5%"})
    assert table.schema.types == [pa.int64(), pa.float64(), pa.date32(), pa.string(), pa.string()]
    assert table["day"].null_count < 100
    ages, plans = table["age"].to_numpy(), np.array(table["plan"].to_pylist())
    assert report.passed and np.mean((ages > 60) == (plans == "senior")) > 0.85


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["source.layout=auto", "source.person=null"], r"layout: baskets.*\n  person: NAME"),
        (["source.header=null", "source.separator=null"], r"header: true.*\n  separator"),
        (["source.layout=table", "source.item=null"], r"source.columns, add:\n  product: \{values"),
        (["source.layout=orders", "source.columns={qty: {range: [1, 9]}}"], r"columns.qty, add:\n  level: order"),
        (["source.layout=orders", "source.columns={qty: {level: line}}"], "columns.qty: its budget cannot pay"),
        (["source.layout=orders", "source.time=day"], r"day: \{range"),
        (["source.holdout=20%"], "source.holdout"),
        (["backend=mixture"], "backend"),
        (["constraints.duplicates_within=1"], "source rows"),
        (["constraints.suppress=[7]"], "source rows"),
        (["privacy.epsilon=null", "privacy.delta=1e-6"], "without privacy.epsilon"),
    ],
)
def test_what_is_undeclared_or_needs_source_rows_is_refused(shop, tmp_path, overrides, message):
    with pytest.raises(SpecError, match=message):
        synthspec.generate(shop, overrides)
    assert not (tmp_path / "store").exists()


def test_init_lists_booleans_codes_and_prices_and_they_come_back_as_written(tmp_path):
    choices = {"member": ["True", "False"], "store": ["101", "205", "999"], "fee": ["0.00", "9.90", "29.99"]}
    choices["day"] = [f"{day}/01/2021" for day in range(10, 32)]
    rng = np.random.default_rng(0)
    rows = zip(*(rng.choice(cells, 2_000) for cells in choices.values()), strict=True)
    (tmp_path / "t.csv").write_text("\n".join(map(",".join, [choices, *rows])))
    assert execute(["init", str(tmp_path / "t.csv"), "privacy.epsilon=10", "-o", str(tmp_path / "t.yaml")]) == 0
    overrides = {"privacy.store": str(tmp_path / "store"), "output.dir": str(tmp_path / "out"), "output.formats": "csv"}
    table, report = synthspec.generate(tmp_path / "t.yaml", overrides)
    assert report.passed and table.schema.types == [pa.bool_(), pa.int64(), pa.float64(), pa.date32()]
    lines = (tmp_path / "out" / "data.csv").read_text().splitlines()[1:]
    *listed, days = (set(cells) - {""} for cells in zip(*(line.split(",") for line in lines), strict=True))
    assert listed == [set(choices[name]) for name in ("member", "store", "fee")]
    assert all(re.fullmatch(r"\d\d/\d\d/2021", day) for day in days)
    with pytest.raises(SpecError, match="no cell of 'store' is among"):
        synthspec.generate(tmp_path / "t.yaml", overrides | {"source.columns.store.values": [1, 2]})


def test_noise_gives_a_wide_range_no_tails_but_a_heap_at_its_end_stays():
    rng, true = np.random.default_rng(0), np.zeros(100)
    true[15:25], true[-1] = 500, 300
    stray = 0
    for _ in range(20):
        empty = bins.in_empty_tails(true + rng.normal(0, 50, len(true)), 50)
        assert not empty[true > 0].any()
        stray += (~empty[true == 0]).sum()
    assert stray < 0.1 * 20 * (true == 0).sum()


def test_an_order_between_columns_is_declared_by_init_and_kept_at_no_further_cost(tmp_path):
    rng = np.random.default_rng(0)
    starts = np.datetime64("2021-01-01") + rng.integers(600, size=2_000)
    lines = [f"{start},{start + rng.integers(40)},{rng.choice(['a', 'b'])}" for start in starts]
    (tmp_path / "t.csv").write_text("\n".join(["joined,left,plan", *lines]))
    assert execute(["init", str(tmp_path / "t.csv"), "privacy.epsilon=2", "-o", str(tmp_path / "t.yaml")]) == 0
    store = {"privacy.store": str(tmp_path / "store")}

    def broken(spec, overrides=None):
        table, report = synthspec.generate(spec, overrides)
        assert report.passed
        return sum(row["left"] < row["joined"] for row in table.drop_null().to_pylist())

    assert broken(tmp_path / "t.yaml", store | {"source.columns.left.at_least": []}) > 50
    assert broken(tmp_path / "t.yaml", store) == broken(synthspec.extract(tmp_path / "t.yaml", store)) == 0
    assert len(stored(tmp_path)) == 1


def test_the_owner_is_told_of_columns_that_lose_many_values(tmp_path, caplog):
    lines = [f"{'Rome' if row % 2 else f'town{row}'},{'abcd'[row % 4]},{'FM'[row % 2]}" for row in range(1_000)]
    (tmp_path / "t.csv").write_text("\n".join(["city,plan,sex", *lines]))
    source = {"path": str(tmp_path / "t.csv"), "layout": "table", "separator": ",", "header": True, "person": False}
    source["columns"] = {"city": "text", "plan": {"values": ["a", "b", "c"]}, "sex": "text"}
    with caplog.at_level("INFO", "synthspec"):
        synthspec.generate({"source": source, "privacy": {"epsilon": 10, "store": str(tmp_path / "store")}})
    assert re.findall(r"In '(\w+)', (\d+)% of the records", caplog.text) == [("city", "50"), ("plan", "25")]
