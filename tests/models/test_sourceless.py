import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from synthspec import models
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.mining import mine, supports
from synthspec.spec.load import load
from tests.mining.oracles import paired

BACKENDS = ["quest", "uniform", "paired", "patterns"]
PRESETS = [path for name in BACKENDS for path in sorted((Path(__file__).parents[2] / "conf" / name).glob("*.yaml"))]


def fitted(backend, overrides=(), catalog=None, **options):
    spec = load({"backend": backend, "catalog": catalog, backend: options}, list(overrides))
    items, rows = models.items_and_rows(spec)
    names = Catalog.of(items)
    return models.fit(Transactions.over(names, Itemsets.of()), spec), names, rows


def drawn(backend, rows=None, **options):
    model, names, default = fitted(backend, **options)
    return Transactions.over(names, model.sample(rows or default, np.random.default_rng(0)))


def named(rows):
    return Counter(tuple(rows.catalog.names[item] for item in row) for row in rows.tolist())


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: f"{path.parent.name}={path.stem}")
def test_every_preset_gives_well_formed_rows_that_repeat_for_a_seed(preset):
    backend = preset.parent.name
    model, names, _ = fitted(backend, [f"{backend}={preset.stem}"])
    first, other = (model.sample(300, np.random.default_rng(seed)).tolist() for seed in (1, 2))
    assert len(first) == 300
    assert all(list(row) == sorted(set(row) & set(range(len(names)))) for row in first)
    assert first == pickle.loads(pickle.dumps(model)).sample(300, np.random.default_rng(1)).tolist() != other
    assert len(model.sample(0, np.random.default_rng(0))) == 0


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_catalog_names_the_items_and_may_not_be_contradicted(backend):
    rows = drawn(backend, 500, catalog=["no", "007", "a,b"])
    assert {name for row in named(rows) for name in row} == {"no", "007", "a,b"}
    with pytest.raises(SpecError, match=f"{backend}.items is 5, but the catalog has 3"):
        fitted(backend, catalog=["a", "b", "c"], items=5)


def test_quest_has_the_shape_of_t10i4d100k():
    rows = drawn("quest")
    assert (len(rows), len(rows.catalog), rows.lengths.min()) == (100_000, 1000, 1)
    assert (rows.lengths.mean(), rows.lengths.std()) == pytest.approx((10.1, 3.67), abs=0.2)
    mined = mine(rows, 200)
    assert (len(mined.frequent), len(mined.border)) == pytest.approx((13_255, 273_436), rel=0.3)


def test_quests_patterns_follow_the_specs_seed_and_not_the_shard():
    def pairs(seed, shard):
        model, names, _ = fitted("quest", [f"seed={seed}"])
        rows = Transactions.over(names, model.sample(20_000, np.random.default_rng(shard)))
        return {itemset for itemset in mine(rows, 60, 2).frequent.tolist() if len(itemset) == 2}

    assert len(pairs(0, 0) & pairs(0, 1)) > 0.6 * len(pairs(0, 0)) > 10 * len(pairs(0, 0) & pairs(1, 0))


def test_quest_drops_items_from_a_pattern_at_the_corruption_rate():
    options = {"patterns": 1, "mean_pattern_size": 30, "mean_length": 1, "corruption_variance": 0}
    whole = drawn("quest", 100, corruption=0, **options)
    assert len(named(whole)) == 1
    dropped = whole.lengths[0] - drawn("quest", 20_000, corruption="60%", **options).lengths
    assert np.bincount(dropped)[:3] / 20_000 == pytest.approx([0.4, 0.24, 0.144], abs=0.015)


def test_quest_follows_the_catalogs_frequencies_and_ends_rows_that_cannot_be_filled():
    rows = drawn("quest", 50, catalog={"a": 1, "b": 0, "c": 1}, corruption=1)
    assert {name for row in named(rows) for name in row} == {"a", "c"}


@pytest.mark.parametrize("density", [0.001, 0.5, 1])
def test_uniform_cells_are_independent_at_any_density(density):
    rows = drawn("uniform", 30_000, density=density)
    spread = 5 * (30_000 * density * (1 - density)) ** 0.5
    assert rows.item_counts(100) == pytest.approx([30_000 * density] * 100, abs=spread)
    assert rows.lengths.var() == pytest.approx(100 * density * (1 - density), rel=0.1)
    assert supports(rows, Itemsets.of([[0, 1], [0, 99]])) == pytest.approx([30_000 * density**2] * 2, abs=spread)


def test_uniform_costs_nothing_for_the_cells_that_are_empty():
    assert len(drawn("uniform", 500_000, items=100_000, density=1e-7).items) == pytest.approx(5000, rel=0.1)
    assert len(drawn("uniform", 10, density=1e-300).items) == 0


def test_paired_is_singers_matrix_and_repeats_it_evenly():
    assert sorted(drawn("paired", items=5).tolist()) == sorted(paired(5).tolist())
    assert Counter(drawn("paired", 50, items=5).tolist()) == Counter(paired(5).tolist() * 10)


@pytest.mark.parametrize("items", [1, 4, 2003])
def test_paired_refuses_a_size_it_has_no_matrix_for(items):
    with pytest.raises(SpecError, match="odd number of items"):
        fitted("paired", items=items)


def test_the_default_patterns_are_the_papers():
    rows = drawn("patterns")
    first, last, both = supports(rows, Itemsets.of([range(100), range(900, 1000), [0, 999]]))
    assert (len(rows), first + last, both) == (4000, 4000, 0)
    assert first / 4000 == pytest.approx(0.6, abs=0.03)
    assert np.bincount(rows.lengths)[100:103] / 4000 == pytest.approx(np.exp([0, -1, -2]) * (1 - 1 / np.e), abs=0.03)


def test_any_patterns_and_weights_with_noise_spread_evenly_over_the_other_items():
    itemsets = [{"items": ["tea", "2"], "weight": "75%"}, {"first": "2", "last": "4", "weight": 0.25}]
    rows = drawn("patterns", 20_000, items=10, itemsets=itemsets, max_noise=4, noise_scale=1000)
    assert rows.catalog.names == (*"123456789", "tea")
    noise = 1.5 / 6
    assert rows.item_counts(10) / 20_000 == pytest.approx([noise, 1, 0.25, 0.25, *[noise] * 5, 0.75], abs=0.015)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ({"items": ["mlik"]}, "Did you mean 'milk'"),
        ({"first": "tea", "last": "milk"}, "Swap them"),
        ({"first": "tea"}, "both `first` and `last`"),
        ({"items": ["tea"], "weight": 0}, "weight"),
    ],
)
def test_a_bad_pattern_is_refused(pattern, message):
    with pytest.raises(SpecError, match=message):
        fitted("patterns", catalog=["milk", "tea"], itemsets=[pattern])
