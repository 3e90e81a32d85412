"""The examples of Manco et al.: Table 4 and section 3."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from synthspec import mining
from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.solve import lp
from synthspec.solve.enforce import enforce
from tests.solve.lp.cases import baskets, mined, pins, score, solve, support

PATTERNS = Itemsets.of([(0, 2, 3), (1, 3), (0, 1, 2), (0,), (0, 1), (3,), (1, 2), (0, 1, 3), (1,), (0, 2)])
COPIES = np.array([210, 140, 110, 100, 90, 80, 70, 70, 70, 60])
TOY = Transactions.over(Catalog.of(["i1", "i2", "i3", "i4"]), PATTERNS.take(np.repeat(np.arange(10), COPIES)))
T4_T6 = np.isin(np.arange(10), [3, 5])


def band(kept):
    copies = COPIES[kept]
    return {"banded": PATTERNS.take(kept), "band_low": copies - copies // 20, "band_high": copies + copies // 20}


BAND = band(np.ones(10, bool))
SUPPRESSED = {"suppressed": PATTERNS.take(T4_T6)}


def toy(border_cap, rules):
    instance = mined(TOY, 250, border_cap, **rules)
    pairs = instance.border.take(instance.border.lengths == 2)
    return replace(instance, soft_targets=pairs, soft_supports=mining.supports(TOY, pairs))


def random_start(instance):
    rng = np.random.default_rng(0)
    return enforce(Itemsets.from_cells(*np.nonzero(rng.random((1000, 4)) < 0.5), 1000), instance.rules, None, rng)


def pair_discrepancy(rows):
    itemsets = Itemsets.of([*combinations(range(4), 1), *combinations(range(4), 2)])
    real = mining.supports(TOY, itemsets)
    return np.abs(mining.supports(rows, itemsets) - real).sum() / real.sum()


@pytest.mark.parametrize("from_nothing", [True, False])
@pytest.mark.parametrize(
    ("border_cap", "rules", "violation", "named"),
    [
        (None, {}, 0, ""),
        (210, {}, 0, ""),
        (None, {"infrequent_duplicates": 100}, 0, ""),
        (210, {"infrequent_duplicates": 100}, 0, ""),
        (210, BAND, 0, ""),
        (None, {"max_duplicates": 100}, 10, "constraints.max_duplicates: 100"),
        (210, {"max_duplicates": 100}, 50, "constraints.max_duplicates: 100"),
        (210, SUPPRESSED, 10, "constraints.suppress: {i1}, {i4}"),
        (210, SUPPRESSED | band(~T4_T6), 179, "constraints.suppress: {i1}, {i4}"),
    ],
)
def test_the_toy_has_its_least_violation(border_cap, rules, violation, named, from_nothing):
    instance = toy(border_cap, rules)
    rows, trace = solve(instance, None if from_nothing else random_start(instance))
    assert score(instance, rows) == (0, 0, violation)
    assert (trace.infeasible, trace.lower_bound) == (violation > 0, violation)
    assert named in trace.conflict if violation else trace.conflict == ()
    assert trace.curves[0].y[-1] == violation


@pytest.mark.parametrize("rules", [{"infrequent_duplicates": 100}, BAND])
def test_free_pairs_follow_the_source(rules):
    instance = toy(210, rules)
    assert pair_discrepancy(solve(instance, random_start(instance))[0]) == 0


def test_suppression_within_the_band_has_the_known_discrepancies():
    instance = toy(210, SUPPRESSED | band(~T4_T6))
    rows, _ = solve(instance, random_start(instance))
    copies = np.bincount(PATTERNS.find(rows) + 1, minlength=11)[1:]
    assert np.abs(copies - COPIES).sum() == 215
    assert pair_discrepancy(rows) == pytest.approx(0.0540, abs=5e-5)


def test_only_the_toy_has_few_items():
    assert lp.few_items(toy(None, {}))
    assert not lp.few_items(mined(baskets(), 30))


@pytest.mark.parametrize(
    ("constraints", "solvable"),
    [({}, True), ({"border_cap": 40}, True), ({"infrequent_duplicates": 30}, True), ({"only_frequent": True}, False)],
)
def test_the_example_of_section_3_is_solvable_but_for_ifm_s(constraints, solvable):
    wanted = {(0, 1): 100, (1, 2): 100, (2, 3): 50}
    instance = pins(4, 170, wanted, **constraints)
    rows, trace = solve(instance)
    assert ({itemset: support(rows.tolist(), itemset) for itemset in wanted} == wanted) == solvable
    assert score(instance, rows)[0] == 0
    assert trace.infeasible != solvable
    assert ("constraints.only_frequent" in trace.conflict) != solvable
