"""Instances whose columns cannot be listed."""

import time

import numpy as np
import pytest

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Itemsets
from tests.solve.lp.cases import baskets, disturbed, dropped, mined, pinning, pins, score, solve, support, table

SOURCE = baskets()


@pytest.mark.parametrize(
    "rules", [{}, {"infrequent_duplicates": 4}, {"max_length": 6, "forbidden": Itemsets.of([(20, 21), (0, 39)])}]
)
def test_the_papers_method_is_exact(rules):
    instance = mined(SOURCE, 75, **rules)
    rows, trace = solve(instance)
    assert score(instance, rows) == (0, 0, 0)
    assert not trace.infeasible


def test_the_papers_method_gives_a_table_one_value_in_each_column():
    instance = mined(table(), 90)
    assert score(instance, solve(instance)[0]) == (0, 0, 0)


@pytest.mark.parametrize(("source", "threshold"), [(SOURCE, 40), (table(), 90)])
def test_a_small_residual_is_closed_by_changing_few_rows(source, threshold):
    instance = mined(source, threshold)
    start = disturbed(source, instance, 5)
    rows, _ = solve(instance, start)
    assert score(instance, start) > score(instance, rows) == (0, 0, 0)
    assert dropped(start, rows) <= 30
    assert abs(len(rows.items) - len(start.items)) <= 15


def test_a_pin_comes_before_mined_supports_and_the_conflict_is_proved():
    real = support(SOURCE.tolist(), (0, 1, 2))
    instance = pinning(mined(SOURCE, 60), (0, 1), real - 7)
    rows, trace = solve(instance, disturbed(SOURCE, instance, 0), effort=0.1)
    assert score(instance, rows)[:2] == (0, 0)
    assert trace.infeasible and 7 <= trace.lower_bound <= sum(score(instance, rows))
    assert f"constraints.itemsets: {{item0, item1}} in exactly {real - 7} rows" in trace.conflict


def test_a_low_cap_on_the_border_is_kept_and_proved_to_cost_supports():
    instance = mined(SOURCE, support(SOURCE.tolist(), (0, 1, 2)) + 1, border_cap=20)
    rows, trace = solve(instance, disturbed(SOURCE, instance, 0), effort=0.1)
    assert score(instance, rows)[0] == 0
    assert trace.infeasible and trace.lower_bound <= score(instance, rows)[2]
    assert any(line.startswith("constraints.infrequent_support") for line in trace.conflict)


@pytest.mark.parametrize(
    ("rules", "named"),
    [({"max_length": 2}, "constraints.length.max: 2"), ({"only_frequent": True}, "constraints.only_frequent")],
)
def test_a_hard_rule_that_costs_supports_is_named(rules, named):
    instance = mined(SOURCE, 60, **rules)
    rows, trace = solve(instance, effort=0.05)
    assert 0 < trace.lower_bound <= score(instance, rows)[2]
    assert named in trace.conflict


def test_a_cap_that_the_hard_rules_rule_out_is_refused():
    instance = mined(SOURCE, 400, border_cap=10, min_length=5)
    with pytest.raises(SpecError, match=r"infrequent_support.*constraints\.length\.min: 5"):
        solve(instance, disturbed(SOURCE, instance, 0), effort=0.01)


def test_a_cap_that_max_duplicates_rules_out_is_refused():
    # 200 different rows over 13 items need some pair in more than 4 of them, which no few items alone show.
    singles = {(item,): (0, 200) for item in range(13)}
    with pytest.raises(SpecError, match=r"infrequent_support.*constraints\.max_duplicates: 1"):
        solve(pins(13, 200, singles, border_cap=4, max_duplicates=1), effort=0.001)


def test_a_spent_budget_proves_nothing_and_leaves_the_rows_no_worse():
    instance = mined(SOURCE, 30)
    start = disturbed(SOURCE, instance, 300)
    for limit in {"effort": 1e-6}, {"deadline": time.monotonic()}:
        rows, trace = solve(instance, start, **limit)
        assert (0, 0, 0) < score(instance, rows) <= score(instance, start)
        assert not trace.infeasible


def test_a_spent_budget_still_gives_rows_under_the_cap():
    instance = mined(SOURCE, 60)
    assert score(instance, solve(instance, effort=1e-6)[0])[0] == 0


def test_a_seed_repeats_its_rows():
    instance = mined(SOURCE, 100)
    first, again, other = (solve(instance, seed=seed)[0].hashes for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(np.sort(first), np.sort(other))
