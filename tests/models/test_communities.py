import numpy as np
import pytest

import synthspec
from synthspec.core.itemsets import Itemsets
from synthspec.models.communities import Communities
from tests.sample_data import baskets, supports

MENUS, DISHES = 8, 25
DRINK = MENUS * DISHES


def orders(rows=4000, drinks=0.0):
    """Each from one menu, and a share of them with the drink."""
    rng, popularity = np.random.default_rng(0), 1 / np.arange(2, DISHES + 2)
    return [
        (
            menu * DISHES + rng.choice(DISHES, rng.integers(1, 6), replace=False, p=popularity / popularity.sum())
        ).tolist()
        + [DRINK] * (rng.random() < drinks)
        for menu in rng.integers(MENUS, size=rows)
    ]


def named(rows):
    return [[f"menu{item // DISHES}/dish{item % DISHES}" for item in row] for row in rows]


def mixed(table):
    return np.mean([len({item.split("/")[0] for item in row}) > 1 for row in table["items"].to_pylist()])


def test_planted_menus_are_found_and_a_drink_keeps_to_none():
    rows = orders(drinks=0.4)
    found = Communities.of(Itemsets.of(rows), np.ones(DRINK + 1, bool))
    by_menu = found.of_item[:DRINK].reshape(MENUS, DISHES)
    assert (by_menu == by_menu[:, :1]).all()
    assert len(set(by_menu[:, 0])) == MENUS
    assert found.of_row.tolist() == [found.of_item[row[0]] for row in rows]
    assert found.is_loyal[:DRINK].all()
    assert not found.is_loyal[DRINK]


def test_ordinary_baskets_have_none():
    rows = [[int(name[1:]) for name in row] for row in baskets(rows=4000, items=60, patterns=10)]
    assert Communities.of(Itemsets.of(rows), np.ones(60, bool)) is None


def test_the_community_of_an_item_in_few_rows_does_not_tell_of_them():
    rows, lone = orders(), DRINK + np.arange(100)
    for row, item in zip(rows, lone.tolist(), strict=False):
        row.append(item)
    found = Communities.of(Itemsets.of(rows), np.ones(DRINK + 100, bool))
    assert (found.of_item[lone] == found.of_row[:100]).mean() < 2 / MENUS


@pytest.mark.parametrize("settings", [{"backend": "trees"}, {}, {"rows": 12_000}])
def test_rows_keep_to_one_menu(settings):
    table, report = synthspec.generate({"support": "0.5%"} | settings, source=named(orders()))
    assert report.passed
    assert mixed(table) < 0.02


def test_a_pin_can_join_two_menus():
    pair = ["menu0/dish0", "menu1/dish0"]
    spec = {"support": "0.5%", "constraints": {"itemsets": [{"items": pair, "support": 15}]}}
    table, report = synthspec.generate(spec, source=named(orders()))
    assert report.passed
    assert supports(table["items"].to_pylist(), 2)[tuple(pair)] == 15


def test_a_saved_model_keeps_its_communities(tmp_path):
    spec, path = {"backend": "trees", "support": "5%"}, str(tmp_path / "trees.model")
    first, _ = synthspec.generate(spec, {"model.save": path}, named(orders()))
    loaded, _ = synthspec.generate(spec, {"model.load": path}, named(orders()))
    assert first == loaded
    assert mixed(loaded) < 0.02
