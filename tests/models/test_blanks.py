from collections import Counter

import numpy as np
import pytest

import synthspec
from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.models.blanks import columns_with_blanks, padded, padded_columns
from tests.sample_data import baskets

QUESTIONS, ANSWERS = 9, 4


def survey(rows=1500, blank=0.08):
    """Answers that follow one of three outlooks. The first three questions are never left out."""
    rng = np.random.default_rng(0)
    outlooks = rng.dirichlet([8, 6, 4, 1], (3, QUESTIONS))
    return [
        [
            question * ANSWERS + int(rng.choice(ANSWERS, p=chances))
            for question, chances in enumerate(outlooks[outlook])
            if question < 3 or rng.random() > blank
        ]
        for outlook in rng.integers(3, size=rows)
    ]


def named(rows):
    return [[f"q{item // ANSWERS}={item % ANSWERS}" for item in row] for row in rows]


def columns_of(rows, items):
    return columns_with_blanks(Itemsets.of(rows), Catalog.of(map(str, range(items))))


def answered_twice(table):
    return np.mean([len({item[:2] for item in row}) < len(row) for row in table["items"].to_pylist()])


def test_each_question_is_found_as_a_column():
    found = columns_of(survey(), QUESTIONS * ANSWERS).reshape(QUESTIONS, ANSWERS)
    assert (found == found[:, :1]).all()
    assert sorted(found[:, 0]) == list(range(QUESTIONS))


def test_ordinary_baskets_have_no_columns():
    rows = [[int(name[1:]) for name in row] for row in baskets(rows=4000, items=60, patterns=10)]
    assert (columns_of(rows, 60) == -1).all()


def test_menus_are_no_columns_though_their_dishes_never_meet():
    rng = np.random.default_rng(0)
    meals = [
        [12 * menu + 4 * course + int(rng.integers(4)) for course in range(3) if not course or rng.random() < 0.8]
        for menu in rng.integers(4, size=3000)
    ]
    assert (columns_of(meals, 48) == -1).all()


def test_padding_gives_every_row_one_value_of_each_column():
    rows, column = Itemsets.of([[0, 2, 4], [1], [4], [1, 3]]), np.array([0, 0, 1, 1, -1])
    made, wider = padded(rows, column), padded_columns(column)
    assert made.keep_items(np.arange(len(wider)) < 5).tolist() == rows.tolist()
    assert all(sorted(wider[row][wider[row] >= 0]) == [0, 1, 2] for row in map(made.__getitem__, range(4)))
    assert made[0][-1] == made[3][-1] < made[1][-1] < made[2][-1]


@pytest.mark.parametrize(
    ("settings", "most"), [({"backend": "trees"}, 0), ({}, 0.005), ({"rows": 4500}, 0.005), ({"support": "3%"}, 0.04)]
)
def test_hardly_a_row_answers_a_question_twice(settings, most):
    table, report = synthspec.generate({"support": "8%"} | settings, source=named(survey()))
    assert report.passed
    assert answered_twice(table) <= most


def test_infrequent_answers_keep_their_rows():
    source = named(survey())
    table, _ = synthspec.generate({"support": "6%"}, source=source)
    wanted, found = (Counter(item for row in rows for item in row) for rows in (source, table["items"].to_pylist()))
    assert min(wanted.values()) < 0.06 * len(source)
    assert all(abs(found[item] - count) <= 0.1 * count + 2 for item, count in wanted.items())


def test_a_saved_model_keeps_its_blanks(tmp_path):
    spec, path = {"backend": "trees", "support": "20%"}, str(tmp_path / "trees.model")
    first, _ = synthspec.generate(spec, {"model.save": path}, named(survey()))
    loaded, _ = synthspec.generate(spec, {"model.load": path}, named(survey()))
    assert first == loaded


def test_a_pin_can_give_a_question_two_answers():
    spec = {"support": "8%", "constraints": {"itemsets": [{"items": ["q0=0", "q0=1"], "support": 15}]}}
    table, report = synthspec.generate(spec, source=named(survey()))
    assert report.status == "exact"
    assert 15 / len(table) <= answered_twice(table) < 0.03
