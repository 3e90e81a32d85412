"""Small counts are of people, when the source says who each row is about."""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from synthspec import pipeline
from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.models.model import Trace
from synthspec.spec.load import load
from synthspec.validation.copying import Neighbours
from synthspec.validation.counts import Pairs

SAMPLED = {"backend": "mixture", "support": "10%"}


@pytest.fixture
def rows_and_people():
    rng = np.random.default_rng(0)
    rows = Itemsets.of(rng.integers(25, size=rng.integers(1, 7)).tolist() for _ in range(150))
    return Transactions.over(Catalog.of(map(str, range(25))), rows), rng.integers(20, size=150)


def test_pairs_are_counted_by_people(rows_and_people):
    rows, people = rows_and_people
    holders = defaultdict(set)
    for row, person in zip(rows.tolist(), people, strict=True):
        for pair in combinations(row, 2):
            holders[pair].add(person)
    pairs = Pairs.of(rows)
    listed = pairs.itemsets(np.arange(len(pairs.supports))).tolist()
    assert pairs.people(rows, people).tolist() == [len(holders[pair]) for pair in listed]


def test_neighbours_are_the_rows_of_two_other_people(rows_and_people):
    rows, people = rows_and_people
    found = Neighbours(rows, 25, people).closest(rows, 0, own=people)
    for number, row in enumerate(rows.tolist()):
        best = np.zeros(20)
        for other, person in zip(rows.tolist(), people, strict=True):
            best[person] = max(best[person], len({*row} & {*other}) / max(len(row), len(other)))
        assert [found.second[number], found.first[number]] == sorted(np.delete(best, people[number]))[-2:]


def test_a_basket_that_one_person_repeats_is_still_theirs_alone(report_on, baskets):
    once = baskets(400, 0, mean_length=8)
    source, people = once * 10, list(range(400)) * 10
    assert report_on(source, source, **SAMPLED).passed
    copy = report_on(source, source, people=people, **SAMPLED)
    assert [promise.key for promise in copy.missed] == ["validate.copies", "validate.near_copies"]
    assert copy.figures["unique_rows_copied"].value > 0.8
    assert copy.figures["near_copies_of_source"].is_far_off
    honest = report_on(source, baskets(4000, 1, mean_length=8), people=people, **SAMPLED)
    assert honest.passed and not any(figure.is_far_off for figure in honest.risk)


def test_a_persons_similar_baskets_do_not_cover_for_each_other(report_on, baskets):
    usual = [row for row in baskets(900, 0, mean_length=12) if len(row) > 8][:300]
    source = [row[:gap] + row[gap + 1 :] for gap in range(3) for row in usual]
    by_row, by_person = (report_on(source, usual, people=who, **SAMPLED) for who in (None, list(range(300)) * 3))
    assert by_row.figures["near_copies"].value < 0.1 < 0.9 < by_person.figures["near_copies"].value
    assert [promise.key for promise in by_person.missed] == ["validate.near_copies"]


def test_no_plot_shows_what_one_person_holds(report_on):
    habit = list("abcdefg")
    source = [[item] for item in habit] * 10 + [["x", "y"]] * 10 + [habit] * 30
    people = [*range(80), *[80] * 30]
    by_row, by_person = (report_on(source, source, people=who, support=10).plots for who in (None, people))
    assert "{a, b}" in by_row.supports.labels and by_row.lengths.labels[-1] == "7"
    assert [label for label in by_person.supports.labels + by_person.pair_lift.labels if "," in label] == ["{x, y}"] * 2
    assert [rule.label for rule in by_person.rules.examples if "x" not in rule.label] == []
    assert by_person.lengths.labels == ("1", "2+")
    assert 30 / 110 in by_row.duplicates.source and 30 / 110 not in by_person.duplicates.source


def test_a_pair_that_one_person_repeats_is_a_minimal_unique(report_on):
    source = [["a"], ["b"]] * 10 + [["a", "b"]] * 3
    assert "uniques_reappearing" not in report_on(source, source).figures
    assert report_on(source, source, people=[*range(20), 20, 20, 20]).figures["uniques_reappearing"].value == 1


def test_a_persons_own_stand_in_is_no_sign_of_copying():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(80), 10)

    def visits():
        return {f"c{column}": rng.choice(list("abcd"), 800) for column in range(3)}

    towns = {"town": [f"town of {person}" for person in people]}
    spec = load({"source": {"layout": "table", "person": "who", "columns": {"town": "text"}}} | SAMPLED, has_data=True)
    problem = pipeline.prepare(spec, pa.table({"who": people} | towns | visits()))
    fresh = problem.source.encode(pa.table(towns | visits()))
    report = problem.report_on([fresh], [], Trace())
    assert report.source.hidden_items == 80
    assert report.passed and not any(figure.is_far_off for figure in report.risk)
