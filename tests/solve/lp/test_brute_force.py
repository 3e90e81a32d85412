"""Seeded random instances, small enough to go through every dataset."""

import numpy as np
import pytest

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Itemsets
from synthspec.solve.budget import Budget
from synthspec.solve.lp import columns, pricing
from synthspec.solve.lp.columns import holds
from synthspec.solve.lp.generation import generate
from synthspec.solve.lp.pricing import price_exactly
from synthspec.solve.support_constraints import SupportConstraints
from tests.solve.lp.cases import BruteForce, dropped, random_instance, score, solve, subsets, support

SEEDS = range(20)


@pytest.fixture(params=["branching", "enumeration"])
def exact_pricing(request, monkeypatch):
    if request.param == "branching":
        monkeypatch.setattr(pricing, "MAX_ENUMERATED_ITEMS", 0)
    return request.param


def check_trace(truth, trace):
    assert trace.lower_bound <= truth.least_total
    assert trace.infeasible == bool(trace.conflict) == (trace.lower_bound > 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_listing_every_column_keeps_the_priorities(seed):
    instance = random_instance(seed)
    truth = BruteForce(instance)
    if not truth.possible:
        with pytest.raises(SpecError, match="infrequent_support" if len(truth.datasets) else "hard rules"):
            solve(instance)
        return
    assert score(instance, solve(instance)[0]) == truth.best

    number = seed % len(truth.datasets)
    start = truth.rows(number)
    rows, trace = solve(instance, start)
    apart = np.abs(truth.supports(instance.soft_targets) - instance.soft_supports).sum(axis=1)
    changed = np.maximum(truth.datasets[number] - truth.datasets, 0).sum(axis=1)
    supports = [support(rows.tolist(), itemset) for itemset in instance.soft_targets.tolist()]
    found = (*score(instance, rows), np.abs(supports - instance.soft_supports).sum(), dropped(start, rows))
    assert found == min(map(tuple, np.c_[truth.scores, apart, changed]))
    check_trace(truth, trace)
    assert trace.lower_bound == truth.least_total or instance.pinned.any()
    assert trace.infeasible == (truth.least_total > 0)


@pytest.mark.parametrize("from_nothing", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_generating_columns_finds_the_same_optimum(seed, from_nothing, monkeypatch):
    instance = random_instance(seed)
    truth = BruteForce(instance)
    monkeypatch.setattr(columns, "MAX_LISTED", 0)
    if truth.possible:
        rows, trace = solve(instance, None if from_nothing else truth.rows(seed % len(truth.datasets)))
        assert score(instance, rows) == truth.best
        check_trace(truth, trace)


@pytest.mark.parametrize("seed", SEEDS)
def test_column_generation_proves_the_fractional_optimum_of_all_columns(seed, exact_pricing, monkeypatch):
    instance = random_instance(seed, items=7, rows=60)
    constraints = SupportConstraints.of(instance)

    def relaxed():
        return generate(constraints, instance.rules, constraints.weights(), np.random.default_rng(0), Budget(1e8))

    listed = relaxed()
    monkeypatch.setattr(columns, "MAX_LISTED", 0)
    generated = relaxed()
    assert listed.optimal and generated.optimal
    assert generated.objective == pytest.approx(listed.objective, abs=0.01, rel=1e-6)
    assert listed.objective - 0.01 <= generated.bound <= listed.objective + 0.001


@pytest.mark.parametrize("seed", SEEDS)
def test_exact_pricing_gives_the_lagrangian_bound_of_any_duals(seed, exact_pricing):
    instance = random_instance(seed)
    truth, constraints = BruteForce(instance), SupportConstraints.of(instance)
    rng = np.random.default_rng(seed)
    duals = constraints.prices(
        rng.uniform(-1, 1, len(constraints)), np.ones(len(constraints), bool), constraints.weights()
    )
    worth = sum(
        dual * (low if dual > 0 else high)
        for dual, low, high in zip(duals, constraints.low, constraints.high, strict=True)
    )
    found, bound = price_exactly(constraints, duals, Itemsets.of(), instance.rules, Budget(1e8))
    assert instance.rules.allows(found).all()
    if len(truth.datasets):
        least = worth - (truth.supports(constraints.itemsets) @ duals).max()
        assert bound <= least + 1e-9
        bounds = instance.rules.duplicates
        uncapped = bounds.other == instance.rules.rows and not (len(bounds) or len(bounds.banned))
        if uncapped or exact_pricing == "enumeration":
            assert bound == pytest.approx(least, abs=1e-4)


def test_the_matrix_holds_the_change_in_each_support():
    every = subsets(range(7))
    after, before = every[:128], every[::-1]
    matrix = holds(Itemsets.of(every), Itemsets.of(after), Itemsets.of(before))
    dense = np.zeros((128, 128), int)
    dense[matrix.rows, matrix.columns] = matrix.values
    pairs = list(zip(after, before, strict=True))
    assert dense.tolist() == [[support([new], held) - support([old], held) for new, old in pairs] for held in every]
