from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

import synthspec
from synthspec import pipeline
from synthspec.core.itemsets import Itemsets
from synthspec.solve.search import search
from synthspec.solve.search.constraints import Evaluation, SoftConstraints
from synthspec.solve.search.counters import COUNT, index_counters
from synthspec.solve.search.moves import editable, frozen, move_rules, new_move, violated_of
from synthspec.solve.search.walk import SearchParameters, walk
from synthspec.solve.support_constraints import SupportConstraints
from synthspec.spec.load import load
from tests.sample_data import baskets, frequent, people, supports


def dense(seed, rows=400):
    rng = np.random.default_rng(seed)
    kind = rng.random((rows, 1)) < 0.7
    held = rng.random((rows, 9)) < np.where(kind, np.linspace(0.98, 0.6, 9), 0.5)
    return [[f"i{item}" for item in np.flatnonzero(row)] for row in held if row.any()]


SOURCES = {"sparse": (baskets, 25), "deep": (lambda seed: baskets(seed, 2000, 100, 5, 7), 100), "dense": (dense, 110)}


def instance_and_noise(kind, seed, **constraints):
    make, threshold = SOURCES[kind]
    source, rng = make(seed), np.random.default_rng(seed)
    problem = pipeline.prepare(load({"support": threshold, "constraints": constraints}, has_data=True), source)
    real = problem.source.rows
    noise = Itemsets.from_cells(real.row_index, rng.permutation(real.items), len(real))
    return problem, noise, rng


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("reformulate", [False, True])
def test_every_counter_agrees_with_brute_force_after_a_walk(kind, reformulate):
    problem, rows, rng = instance_and_noise(kind, 0)
    rules, items = problem.instance.rules, len(problem.source.rows.catalog)
    evaluation = Evaluation.of(SupportConstraints.of(problem.instance), rows)
    counted = evaluation.counted((1, 1, 1), rules.forbidden, Itemsets.of())
    index = index_counters(counted, rows.item_counts(items), reformulate)
    state, violated = editable(rows, index, np.bincount(rows.lengths)), violated_of(index)
    limits = move_rules(rules, rows, SoftConstraints.none(problem.instance), rng)
    walk(new_move(index, rng), index, state, limits, violated, SearchParameters(10**6, one_sided=0.1))

    walked = frozen(state)
    assert walked.tolist() != rows.tolist()
    held = np.zeros((len(rows), items), bool)
    held[walked.row_index, walked.items] = True
    for block, (first, end) in enumerate(zip(index.first_counter, index.first_counter[1:], strict=False)):
        members = held[:, index.block_items[index.block_starts[block] : index.block_starts[block + 1]]]
        if end - first == 1:
            assert index.counters[first, COUNT] == members.all(axis=1).sum()
        else:
            counted = np.bitwise_count(np.arange(end - first)) >= 3
            cells = np.bincount(members @ 2 ** np.arange(members.shape[1]), minlength=end - first)
            assert (index.counters[first:end, COUNT] == cells)[counted].all()
    afresh = violated_of(index)
    assert set(violated.counters[: violated.size[0]]) == set(afresh.counters[: afresh.size[0]])
    if reformulate:
        assert len(index.counters) > len(index.first_counter)


@pytest.mark.parametrize("kind", ["sparse", "dense"])
@pytest.mark.parametrize("seed", range(2))
def test_the_search_alone_turns_noise_into_exact_supports(kind, seed):
    problem, noise, rng = instance_and_noise(kind, seed)
    rows, exact, _ = search(problem.instance, noise, 1, None, rng)
    threshold = problem.instance.threshold
    assert exact
    assert frequent(rows.tolist(), threshold, 8) == frequent(problem.source.rows.tolist(), threshold, 8)


def test_hard_rules_hold_through_the_search():
    source = baskets()
    pair = max((itemset for itemset in supports(source, 2).items() if len(itemset[0]) == 2), key=lambda one: one[1])[0]
    rules = {"forbid": [list(pair)], "max_duplicates": 3, "length": {"min": 2, "max": 9}, "suppress": [source[0]]}
    table, _ = synthspec.generate({"support": "8%", "constraints": rules, "ifm": {"effort": 0.05}}, source=source)
    rows = Counter(map(frozenset, table["items"].to_pylist()))
    assert rows.total() == len(source)
    assert max(rows.values()) <= 3
    assert all(2 <= len(row) <= 9 and not set(pair) <= row for row in rows)
    assert frozenset(source[0]) not in rows


def test_rows_of_one_length_keep_it():
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(1, 31)
    source = [[f"n{k}" for k in rng.choice(30, 5, replace=False, p=odds / odds.sum())] for _ in range(1500)]
    table, report = synthspec.generate({"support": "8%"}, source=source)
    assert report.status == "exact"
    assert Counter(map(len, table["items"].to_pylist()))[5] >= 0.95 * len(source)


@pytest.mark.parametrize(("size", "share"), [(3, 0.7), (2, 1.0)])
def test_a_table_is_nearer_its_source_than_unseen_rows_are_on_three_columns(size, share):
    source, unseen = people(0), people(1)
    table, report = synthspec.generate({"support": "20%", "max_itemset_size": size}, source=pa.table(source))

    def distance(other):
        counts = [
            [Counter(zip(*(columns[name] for name in names), strict=True)) for columns in (source, other)]
            for names in combinations(source, 3)
        ]
        return sum((real - made).total() for real, made in counts)

    assert report.status == "exact"
    assert distance(table.to_pydict()) < share * distance(unseen)


def test_long_patterns_come_out_exact():
    source = baskets(0, 4000, 600, 30, 7)
    table, report = synthspec.generate({"support": 30}, source=source)
    fim = pytest.importorskip("fim")
    wanted, found = (
        {frozenset(itemset): count for itemset, count in fim.eclat(rows, supp=-30)}
        for rows in (source, table["items"].to_pylist())
    )
    assert max(map(len, wanted)) == 7
    assert report.status == "exact"
    assert found == wanted


def test_values_that_exclude_each_other_stay_apart():
    source = people()
    source["h"] = ["young" if value in ("c0", "c1") else "old" for value in source["c"]]
    source["tags"] = [[value, "x"][: 1 + number % 2] for number, value in enumerate(source["g"])]
    table, report = synthspec.generate({"support": "15%"}, source=pa.table(source))
    made = table.to_pydict()
    assert report.status == "exact"
    assert set(zip(made["c"], made["h"], strict=True)) == set(zip(source["c"], source["h"], strict=True))
    assert all(made["tags"])


@pytest.mark.parametrize("seed", range(3))
def test_an_item_that_stands_alone_stays_alone(seed):
    table, report = synthspec.generate({"support": 25, "seed": seed}, source=baskets() + [["nothing"]] * 40)
    assert report.status == "exact"
    assert [row for row in table["items"].to_pylist() if "nothing" in row] == [["nothing"]] * 40
