"""The solver knows protected source rows by their hashes alone, keeps them out, and proves only what is so."""

from dataclasses import replace

import numpy as np
import pytest

from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.problem.rules import Rules
from synthspec.solve.budget import Budget
from synthspec.solve.enforce import enforce
from synthspec.solve.lp import columns, pricing
from synthspec.solve.lp.generation import generate
from synthspec.solve.search import search
from synthspec.solve.support_constraints import SupportConstraints
from tests.solve.lp.cases import BruteForce, baskets, mined, pins, random_instance, solve, subsets


def protecting(instance, rows):
    return replace(instance, rules=replace(instance.rules, protected=np.unique(rows.hashes)))


def test_a_protected_row_has_no_room_and_is_not_listed_even_if_frequent():
    rows = Itemsets.of([(0, 1), (1, 2), (0,), (2,)])
    frequent, protected = Itemsets.of([(0,), (0, 1)]), np.sort(rows.hashes[:2])
    bounds = Rules(9, Catalog.of("abc"), protected=protected, frequent=frequent, infrequent_duplicates=2).duplicates
    assert bounds.of(rows)[1].tolist() == [0, 0, 9, 2]
    assert sorted(bounds.listed.tolist()) == [(), (0,)]


def test_no_stage_writes_a_protected_row():
    source, rng = baskets(), np.random.default_rng(0)
    protected, _ = source.take(source.lengths >= 3).distinct()
    instance = protecting(mined(source, 100), protected)
    start = enforce(source, instance.rules, None, rng)
    searched, exact, _ = search(instance, start, 1, None, rng)
    assert exact
    for rows in start, searched, solve(instance, start, effort=0.05)[0], solve(instance, effort=0.05)[0]:
        assert (protected.find(rows) < 0).all()


def test_a_conflict_names_privacy_when_it_is_the_cause():
    _, trace = solve(protecting(pins(2, 5, {(0, 1): 1}), Itemsets.of([(0, 1)])))
    assert (trace.lower_bound, trace.conflict[1]) == (1, "privacy: no copies of unique source rows")


@pytest.mark.parametrize("enumerated_items", [0, 21])
@pytest.mark.parametrize("seed", range(8))
def test_proofs_stay_sound_and_pricing_reaches_the_optimum(seed, enumerated_items, monkeypatch):
    instance, rng = random_instance(seed, items=4), np.random.default_rng(seed)
    protected = Itemsets.of(row for row in subsets(range(4))[1:] if rng.random() < 0.4)
    instance = protecting(instance, protected.take(instance.rules.banded.find(protected) < 0))
    constraints, truth = SupportConstraints.of(instance), BruteForce(instance)
    listed = generate(constraints, instance.rules, constraints.weights(), rng, Budget(1e8))
    monkeypatch.setattr(columns, "MAX_LISTED", 0)
    monkeypatch.setattr(pricing, "MAX_ENUMERATED_ITEMS", enumerated_items)
    generated = generate(constraints, instance.rules, constraints.weights(), rng, Budget(1e8))
    assert generated.optimal
    assert generated.bound == pytest.approx(listed.objective, abs=0.01)
    if truth.possible:
        assert solve(instance)[1].lower_bound <= truth.least_total
