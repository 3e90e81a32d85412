from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from synthspec.core.itemsets import Itemsets, Transactions
from synthspec.problem.rules import Rules
from synthspec.solve import lp
from synthspec.solve.budget import Budget
from synthspec.solve.lp import columns
from synthspec.solve.lp.deduction import columns_add_up, crowded
from synthspec.solve.lp.proof import pack_patterns
from synthspec.solve.lp.solver import Solver
from synthspec.solve.support_constraints import SupportConstraints
from synthspec.spec.schema import IfmOptions
from tests.solve.lp.cases import BruteForce, catalog_of, mined, pinning, pins, random_instance, score, solve, table

BOUND = 20 + 20 - 21 - 14


def deduce(instance):
    constraints, rules = SupportConstraints.of(instance), instance.rules
    return crowded(constraints, len(rules.catalog)).infeasible, pack_patterns(constraints, rules, Budget(1e7)).proof


def bundles(count, border_cap=14):
    """In each bundle all pairs are in 20 rows and the triple in 19. Its first item is in only 21."""
    rows = []
    for a, b, c in np.arange(3 * count).reshape(-1, 3).tolist():
        rows += [(a, b, c)] * 19 + [(a, b), (a, c), (b, c)] + [(b,), (c,)] * 30
    return mined(Transactions.over(catalog_of(3 * count), Itemsets.of(rows)), 20, border_cap)


def test_deduction_and_its_bound_agree_with_brute_force():
    proved = 0
    for seed in range(120):
        instance = random_instance(seed)
        if seed % 2:
            source = np.random.default_rng(seed).random((5, 4)) < 0.7
            rows = Transactions.over(catalog_of(4), Itemsets.from_cells(*np.nonzero(source), 5))
            instance = mined(rows, 3, seed // 2 % 2, min_length=0)
        truth = BruteForce(instance)
        if truth.possible:
            infeasible, proof = deduce(instance)
            assert infeasible <= proof.bound <= truth.least_total, seed
            proved += infeasible
    assert proved > 20


def test_columns_add_up_just_if_some_table_has_the_supports():
    column, rng, verdicts = np.array([0, 0, 0, 1, 1], np.int32), np.random.default_rng(0), set()
    for _ in range(200):
        named = [(3,), *((value, 3) for value in range(3) if rng.random() < 0.8)]
        lows = rng.integers(0, 4, len(named)) * np.array([2] + [1] * (len(named) - 1))
        wanted = {items: (low, low + rng.integers(2)) for items, low in zip(named, lows.tolist(), strict=True)}
        tables = (
            {(3,): sum(counts)} | {(value, 3): count for value, count in enumerate(counts)}
            for counts in product(range(8), repeat=3)
        )
        possible = any(all(low <= one[items] <= high for items, (low, high) in wanted.items()) for one in tables)
        constraints = SupportConstraints.of(pins(5, 20, wanted))
        assert columns_add_up(constraints, column) == possible, wanted
        verdicts.add(possible)
    assert verdicts == {False, True}


def test_the_bounds_of_many_patterns_add_up():
    assert deduce(bundles(1))[1].bound == BOUND
    assert deduce(bundles(30))[1].bound == 30 * BOUND


def test_patterns_that_share_a_support_do_not_count_it_twice():
    # Raising the support of item 0 settles the conflicts of both triples.
    instance = pins(5, 100, {(0,): 21} | {(0, item): 20 for item in range(1, 5)}, 14)
    instance = replace(instance, pinned=~instance.pinned, border=Itemsets.of([(0, 1, 2), (0, 3, 4)]))
    assert deduce(instance)[1].bound == sum(score(instance, solve(instance)[0])) == BOUND


def test_targets_can_be_met_and_are_no_further_than_the_bound():
    instance = bundles(2)
    targets = lp.within_reach(instance, IfmOptions(), None)
    assert instance.bounds.violations(targets.low).sum() == 2 * BOUND
    assert score(targets, solve(targets)[0]) == (0, 0, 0)


@pytest.mark.parametrize("border_cap", [19, None])
def test_a_feasible_instance_keeps_its_own_targets(border_cap):
    instance = bundles(2, border_cap)
    assert lp.within_reach(instance, IfmOptions(), None) is instance
    assert not deduce(instance)[0]


@pytest.mark.parametrize("values", [(3, 4, 5), (3, 4, 5, 6, 7), (3, 4, 5, 6, 7, 8)])
def test_columns_hold_no_values_that_exclude_each_other(values):
    source = table(200, values)
    instance = mined(source, 40, None)
    never = Itemsets.of((a, b) for a in range(3) for b in range(3, 12))
    never = never.take(instance.itemsets.find(never) < 0).take(np.arange(6))
    instance = replace(instance, rules=replace(instance.rules, exclusions=never))
    assert instance.rules.holds_excluded(source).any()
    assert not instance.rules.holds_excluded(solve(instance, effort=0.02)[0]).any()


@pytest.mark.parametrize("free", [0, 2])
def test_a_projection_has_room_for_exactly_the_copies_of_its_transactions(free, monkeypatch):
    catalog = replace(catalog_of(7 + free), column=np.array([0, 0, 0, 1, 1, 2, 2] + [-1] * free, np.int32))
    rules, items = Rules(1000, catalog, max_duplicates=3), np.isin(np.arange(7 + free), [0, 3, 4, 7])

    def room():
        found = columns.projected(rules, items)
        return dict(zip(found.itemsets.tolist(), found.high.tolist(), strict=True))

    by_listing = room()
    monkeypatch.setattr(columns, "listable", lambda _: False)
    assert room() == by_listing


def test_a_small_instance_that_is_proved_infeasible_gets_a_small_part_of_the_budget():
    source = table()
    instance = pinning(mined(source, 30), (0,), 20)
    budget = Budget(1e7, parent=(spent := Budget(0)))
    _, trace = Solver(instance, np.random.default_rng(0), budget).solve(source)
    assert trace.infeasible
    assert -spent.left < 3e6


def test_the_cap_is_kept_even_when_the_time_is_up():
    instance = bundles(5)
    start = Itemsets.of([(0, 1, 2)] * 40 + [(3, 4, 5, 7)] * (instance.rules.rows - 40))
    assert score(instance, start)[0] > 0
    assert score(instance, solve(instance, start, deadline=0.0)[0])[0] == 0
