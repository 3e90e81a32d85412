import numpy as np
import pytest

from synthspec.core.itemsets import Itemsets
from synthspec.solve import lp
from synthspec.spec.schema import IfmOptions
from tests.solve.lp.cases import BruteForce, pins, score, solve, subsets


def named_pins(trace):
    return [line for line in trace.conflict if line.startswith("constraints.itemsets")]


@pytest.mark.parametrize("items", [6, 26])
def test_two_pins_that_contradict_are_named_alone(items):
    larger = {(0,): 60, (1,): 60, (0, 1): (0, 5)}
    instance = pins(items, 100, larger | {(2,): 10, (2, 3): (12, 100), (4, 5): 3})
    rows, trace = solve(instance, effort=0.05)
    assert score(instance, rows) == (0, 17, 0)
    assert trace.lower_bound == 17
    assert trace.conflict == (
        "constraints.itemsets: {c} in exactly 10 rows",
        "constraints.itemsets: {c, d} in at least 12 rows",
    )


def test_rows_is_named_when_it_is_part_of_the_conflict():
    _, trace = solve(pins(3, 100, {(0,): 60, (1,): 60, (0, 1): (0, 5)}))
    assert (len(named_pins(trace)), trace.conflict[3:]) == (3, ("rows: 100",))


@pytest.mark.parametrize(("both", "bound"), [(30_000_007, 7), (30_000_000, 0)])
def test_a_sample_is_enough_to_prove_a_conflict_in_a_huge_output(both, bound):
    instance = pins(26, 10**8, {(0,): 30_000_000, (0, 1): both})
    trace = lp.prove(instance, Itemsets.of([(0, 1), (2,), (3,)]), IfmOptions())
    assert (trace.infeasible, trace.lower_bound, len(trace.conflict)) == (bound > 0, bound, 2 if bound else 0)


def test_a_conflict_over_many_items_is_proved_by_pricing():
    wanted = {(item, item + 1): 95 for item in range(0, 12, 2)} | {tuple(range(12)): (0, 69)}
    _, trace = solve(pins(14, 100, wanted), effort=0.05)
    assert (trace.lower_bound, len(named_pins(trace))) == (1, 7)


@pytest.mark.parametrize("seed", range(8))
def test_no_smaller_set_of_pins_contradicts(seed):
    rng = np.random.default_rng(seed)
    wanted = {itemset: rng.integers(6) // len(itemset) for itemset in subsets(range(3))[1:]}
    instance = pins(3, 5, wanted, min_length=0)
    met = BruteForce(instance).violations == 0
    contradictions = [chosen for chosen in subsets(range(7)) if not met[:, chosen].all(axis=1).any()]
    labels = [instance.rules.catalog.label(itemset) for itemset in wanted]
    lines = named_pins(solve(instance)[1])
    named = tuple(number for number, label in enumerate(labels) if any(label in line for line in lines))
    assert named in ([chosen for chosen in contradictions if len(chosen) == len(contradictions[0])] or [()])
