"""The rest of the product, on the shipped export of orders. What is asserted is counted from the lines."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import synthspec
from synthspec.cli import execute
from synthspec.output.verdict import privacy
from synthspec.pytest_plugin import Fixtures

SPECS = Path(__file__).parents[1] / "specs"
SPEC = SPECS / "orders.yaml"


@pytest.fixture(scope="module")
def real():
    return pd.read_csv(SPECS / "data/orders.csv")


def baskets(lines):
    return lines.groupby("order_id").sku.agg(frozenset)


def support(lines, *items):
    return sum(basket >= {*items} for basket in baskets(lines))


def assert_whole(lines, real, orders=None):
    assert list(lines) == list(real)
    assert lines.order_id.nunique() == (orders or real.order_id.nunique())
    assert lines.groupby("order_id")[["ordered_at", "customer_id", "channel"]].nunique().max().max() == 1
    assert lines.groupby("customer_id").country.nunique().max() == 1
    assert (lines.quantity * lines.unit_price * (1 - lines.discount) - lines.line_total).abs().max() < 0.006
    assert {*zip(lines.sku, lines["product"], strict=True)} <= {*zip(real.sku, real["product"], strict=True)}


def generated(overrides=(), spec=SPEC):
    table, report = synthspec.generate(spec, overrides)
    assert report.passed, report.missed
    return table.to_pandas(), report


def test_it_passes_with_exact_supports_and_may_be_shared(real):
    lines, report = generated()
    assert_whole(lines, real)
    assert privacy(report).tone == "good"
    assert support(lines, "P107", "P123") == support(real, "P107", "P123")


def test_its_extracted_spec_runs_without_the_source(real):
    lines, _ = generated(spec=synthspec.extract(SPEC))
    assert_whole(lines, real)
    assert support(lines, "P107", "P123") == support(real, "P107", "P123")


def test_shards_share_no_order(real):
    lines, _ = generated(["rows=3135", "shards.rows=1100"])
    assert_whole(lines, real, 3135)
    assert support(lines, "P107", "P123") == 3 * support(real, "P107", "P123")


@pytest.mark.parametrize("backend", ["mixture", "poisson", "vae"])
def test_other_backends_give_lines_too(real, backend):
    if backend == "vae":
        pytest.importorskip("torch")
    assert_whole(generated([f"backend={backend}", "rows=300", "vae.max_steps=30"])[0], real, 300)


def test_the_constraints_hold_in_the_lines(real):
    longest = baskets(real).map(len).idxmax()
    common = baskets(real)[baskets(real) == frozenset({"P107", "P123"})].index[0]
    constraints = {
        "forbid": [["P101", "P118"]],
        "itemsets": [{"items": ["P129", "P130"], "support": 15}],
        "suppress": [longest, common],
        "length": {"max": 6},
        "max_duplicates": 20,
        "tolerance": "10%",
    }
    lines, _ = generated({"constraints": constraints, "support": "3%"})
    assert_whole(lines, real)
    counts = Counter(baskets(lines))
    assert (support(lines, "P101", "P118"), support(lines, "P129", "P130")) == (0, 15)
    assert not counts.keys() & {*baskets(real)[[longest, common]]}
    assert max(map(len, counts)) <= 6
    assert max(counts.values()) <= 20 < max(Counter(baskets(real)).values())


def test_a_sweep_and_the_pytest_fixture_give_the_same_lines(real, tmp_path):
    assert execute(["run", "-m", str(SPEC), "seed=1,2", "rows=200", f"output.dir={tmp_path / 'sweep'}"]) == 0
    first, second = (pd.read_parquet(path) for path in sorted(tmp_path.glob("sweep/*/data.parquet")))
    assert not first.equals(second)
    assert_whole(second, real, 200)
    assert Fixtures(SPECS, tmp_path / "cache")("orders.yaml", seed=2, rows=200).table.to_pandas().equals(second)
