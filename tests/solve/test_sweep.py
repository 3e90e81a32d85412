"""The sweep makes supports exact without the walk, within the hard rules, and leaves most rows alone."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from synthspec import pipeline
from synthspec.core.itemsets import Itemsets
from synthspec.solve.budget import Budget
from synthspec.solve.enforce import enforce
from synthspec.solve.search import LocalSearch
from synthspec.solve.search.bitsets import IndexedRows, members, numbered
from synthspec.solve.search.constraints import Evaluation, SoftConstraints
from synthspec.solve.search.editor import Editor
from synthspec.solve.search.item_step import fix_item, fix_with_partner
from synthspec.solve.search.order import sweep_order
from synthspec.solve.search.sweep import Sweep
from synthspec.solve.search.tabu import beyond, leverages, tabu_search
from synthspec.solve.support_constraints import SupportConstraints
from synthspec.spec.load import load
from tests.sample_data import baskets, frequent


def species(seed=0, rows=1200):
    """Rows of ten columns, in which each of eight kinds allows one value or two."""
    rng = np.random.default_rng(seed)
    allowed = rng.integers(0, 3, (8, 10, 2))
    kinds, sides = rng.integers(0, 8, rows), rng.integers(0, 2, (rows, 10)) * (np.arange(10) < 4)
    return [[f"c{k}v{allowed[kind, k, side[k]]}" for k in range(10)] for kind, side in zip(kinds, sides, strict=True)]


def editor_of(instance, start, rng):
    evaluation = Evaluation.of(SupportConstraints.of(instance), start)
    return Editor(evaluation, instance.rules, SoftConstraints.of(start, instance), None, Budget(1e9), rng)


def swept(source, spec, seed):
    """From a resample of the source, which has the right kinds of rows in the wrong numbers."""
    ready, rng = pipeline.prepare(load(spec, has_data=True), source), np.random.default_rng(seed)
    instance, real = ready.instance, ready.source.rows
    start = enforce(real.take(rng.integers(0, len(real), len(real))), instance.rules, None, rng)
    return ready, start, *Sweep(editor_of(instance, start, rng)).run(np.inf)


@pytest.mark.parametrize("is_tight", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_tabu_search_fits_just_when_brute_force_does(seed, is_tight):
    rng = np.random.default_rng(seed)
    size = 40 if seed % 3 == 0 else 5
    patterns, room = rng.integers(0, 2, (6, size)), rng.integers(0, 3, (2, 6))
    nets = np.array(list(product(*map(range, -room[1], room[0] + 1))))
    low = nets[-1 - seed] @ patterns + seed % 2 * rng.integers(0, 4, size)
    high = low + (rng.random(size) < 0.2)
    fitting = nets[((low <= nets @ patterns) & (nets @ patterns <= high)).all(axis=1)]
    change = tabu_search(patterns, room, np.zeros(room.shape), low, high, 2000, is_tight, rng)
    assert change.fits == bool(len(fitting))
    assert change.net.tolist() in (fitting if change.fits else nets).tolist()


def test_many_equations_of_low_rank_are_all_met():
    rng = np.random.default_rng(0)
    patterns = rng.integers(0, 2, (600, 12)) @ (rng.random((12, 2000)) < 0.3)
    wanted, room = rng.integers(-1, 2, 600) @ patterns, np.full((2, 600), 3)
    change = tabu_search(patterns, room, np.zeros(room.shape), wanted, wanted, 20_000, False, rng)
    assert change.fits
    assert (change.net @ patterns == wanted).all()


def test_a_pattern_that_no_others_stand_in_for_has_the_most_leverage():
    patterns = np.random.default_rng(0).integers(0, 2, (300, 10))
    patterns[:, 9] = patterns[:, 8]
    patterns[17, 9] ^= 1
    assert np.flatnonzero(leverages(patterns) > 0.5).tolist() == [17]


def test_what_is_beyond_the_patterns_is_the_residual_of_least_squares():
    rng = np.random.default_rng(0)
    # Each pattern is two halves, of 15 choices each. Many places are the same as another.
    halves = (rng.random((2, 15, 250)) < 0.5)[np.arange(2), rng.integers(15, size=(900, 2))]
    patterns, vectors = halves.reshape(900, 500)[:, rng.integers(500, size=800)], rng.normal(size=(800, 2))
    residuals = vectors - patterns.T @ np.linalg.lstsq(patterns.T, vectors)[0]
    assert np.allclose(beyond(patterns, vectors, rng), residuals, atol=0.01)


def test_a_column_whose_rare_value_the_start_lacks_gives_way():
    rng = np.random.default_rng(0)
    source = [[f"c{k}v{int(rng.random() < 0.2)}" for k in range(5)] + ["usual"] for _ in range(400)]
    source[0][-1] = "odd"
    ready = pipeline.prepare(load({"support": 200, "privacy": {"rare_items": 0}}, has_data=True), source)
    instance, real = ready.instance, ready.source.rows
    start = real.take(rng.integers(1, len(real), len(real)))
    rows, exact = Sweep(editor_of(instance, start, rng)).run(np.inf)
    assert exact
    assert frequent(rows.tolist(), 200) == frequent(real.tolist(), 200)


def columns_given_up(items, support, patience):
    """By a sweep that meets a pin on a table of five columns, as baskets; with the pairs that it still keeps apart."""
    rng = np.random.default_rng(0)
    source = [[f"c{k}v{int(rng.random() < 0.3)}" for k in range(5)] for _ in range(400)]
    spec = {"support": 110, "constraints": {"itemsets": [{"items": items.split(), "support": support}]}}
    ready = pipeline.prepare(load(spec, has_data=True), source)
    instance, real = ready.instance, ready.source.rows
    start = Evaluation.of(SupportConstraints.of(instance), real.take(rng.integers(0, len(real), len(real))))
    search = LocalSearch(instance, start, Budget(1e9), rng, None, lambda _: False)
    assert search.sweep(start, patience, []).violation == 0
    names = instance.rules.catalog.names
    apart = {frozenset(names[item] for item in pair) for pair in search.soft.exclusions.tolist()}
    return {names[item][:2] for item in np.flatnonzero(search.soft.column < 0)}, apart


@pytest.mark.parametrize(
    ("items", "support", "freed"), [("c0v1", 150, "c0"), ("c0v0 c0v1", 15, "c0"), ("c0v0 c1v0", 160, "c0 c1")]
)
def test_only_the_columns_that_a_pin_is_at_odds_with_give_way(items, support, freed):
    found, _ = columns_given_up(items, support, np.inf)
    assert found and found <= set(freed.split())


def test_all_implied_columns_give_way_when_patience_ends_and_their_values_stay_apart():
    found, apart = columns_given_up("c0v0 c1v0", 160, 1e5)
    assert found == {f"c{k}" for k in range(5)}
    assert apart == {frozenset([f"c{k}v0", f"c{k}v1"]) for k in range(5)}


def test_tidlists_follow_the_rows_that_are_replaced():
    rng = np.random.default_rng(0)
    held = rng.random((150, 6)) < 0.4
    rows = IndexedRows.of(Itemsets.from_cells(*np.nonzero(held), len(held)), np.arange(6))
    for _ in range(8):
        chosen = rng.choice(len(held), 40, replace=False)
        held[chosen] = rng.random((40, 6)) < 0.5
        rows.replace(chosen, Itemsets.from_cells(*np.nonzero(held[chosen]), 40))
    assert rows.take().tolist() == [tuple(np.flatnonzero(row)) for row in held]
    assert (members(rows.holding(Itemsets.of([(1, 4)])), np.arange(150)) == held[:, 1] & held[:, 4]).all()


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_nearly_fix_each_other_come_out_exact(seed):
    ready, _, rows, exact = swept(species(seed), {"support": 200}, seed)
    assert exact
    assert frequent(rows.tolist(), 200, 10) == frequent(ready.source.rows.tolist(), 200, 10)
    assert (rows.lengths == 10).all()


def test_most_rows_stay_as_and_where_they_were():
    ready, start, rows, exact = swept(baskets(0, 4000), {"support": 300}, 0)
    assert exact
    assert frequent(rows.tolist(), 300, 8) == frequent(ready.source.rows.tolist(), 300, 8)
    assert (rows.hashes == start.hashes).mean() > 0.7


def test_hard_rules_hold_through_the_sweep():
    source = baskets()
    rules = {"max_duplicates": 12, "length": {"max": 9}, "suppress": [source[0]]}
    ready, start, rows, _ = swept(source, {"support": "8%", "constraints": rules}, 0)
    copies = Counter(rows.tolist())
    assert rows.tolist() != start.tolist()
    assert max(copies.values()) <= 12
    assert max(map(len, copies)) <= 9
    assert ready.source.rows.tolist()[0] not in copies
    assert not np.isin(rows.hashes, ready.instance.rules.protected).any()


def test_hashes_are_numbered_in_order_of_appearance():
    hashes = np.random.default_rng(0).integers(40, size=300, dtype=np.uint64) << np.uint64(8)
    distinct = list(dict.fromkeys(hashes.tolist()))
    firsts, numbers = numbered(hashes)
    assert firsts.tolist() == list(map(hashes.tolist().index, distinct))
    assert numbers.tolist() == list(map(distinct.index, hashes.tolist()))


def test_windows_of_the_rows_are_enough_to_come_out_exact(monkeypatch):
    monkeypatch.setattr("synthspec.solve.search.item_step.MIN_WINDOW_ROWS", 256)
    monkeypatch.setattr("synthspec.solve.search.item_step.WINDOW_MARGIN", 2)
    ready, _, rows, is_met = swept(baskets(rows=4000), {"support": "3%"}, 0)
    assert is_met
    assert frequent(rows.tolist(), 120) == frequent(ready.source.rows.tolist(), 120)


def repeated(counts):
    return [list(row) for row, count in counts.items() for _ in range(count)]


def prepared(source, support):
    return pipeline.prepare(load({"support": support, "privacy": {"rare_items": 0}}, has_data=True), source)


@pytest.mark.parametrize("seed", range(5))
def test_a_partner_supplies_the_rows_that_an_item_lacks(seed):
    """c is in 12 rows, 10 with a and 10 with b, so 8 rows need both a and b. The start has 2, and no bound minds."""
    ready = prepared(repeated({"abc": 8, "ac": 2, "bc": 2, "a": 30, "b": 30, "d": 30}), 10)
    names = list(ready.source.rows.catalog.names)
    start = repeated({"abc": 2, "ac": 5, "bc": 5, "a": 33, "b": 33, "d": 24})
    start = Itemsets.of([map(names.index, row) for row in start])
    editor = editor_of(ready.instance, start, np.random.default_rng(seed))
    item, earlier = names.index("c"), np.array([names.index("a"), names.index("b")])
    assert not fix_item(editor, item, earlier)
    assert fix_with_partner(editor, item, earlier)
    without_d = np.array(names) != "d"
    found, real = editor.result().keep_items(without_d), ready.source.rows.keep_items(without_d)
    assert frequent(found.tolist(), 10) == frequent(real.tolist(), 10)


def test_rare_items_with_many_itemsets_go_before_common_ones_with_few():
    ready = prepared(repeated({"uvwxyz": 12, "u": 3, "v": 3, "ab": 100, "a": 200, "b": 200}), 10)
    order = sweep_order(editor_of(ready.instance, ready.source.rows, np.random.default_rng(0)))
    assert {ready.source.rows.catalog.names[item] for item in order[-2:]} == {"a", "b"}
