from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pytest

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.models.implied import implied_columns
from synthspec.problem.rules import Rules
from synthspec.solve.enforce import enforce

ITEMS = 6
EVERY = [subset for size in range(ITEMS + 1) for subset in combinations(range(ITEMS), size)]


def random_rules(rng):
    def some(count, among=EVERY[1:]):
        return Itemsets.of(among[k] for k in rng.choice(len(among), count, replace=False))

    column = np.array([0, 0, 1, 1, -1, -1] if rng.random() < 0.3 else [-1] * ITEMS, np.int32)
    return Rules(
        rows=int(rng.integers(5, 80)),
        catalog=Catalog(tuple("abcdef"), column, np.zeros(ITEMS, bool)),
        min_length=int(rng.integers(1, 4)),
        max_length=int(rng.integers(3, 7)),
        forbidden=some(rng.integers(3)),
        suppressed=some(rng.integers(8)),
        max_duplicates=[None, 2, 9][rng.integers(3)],
        infrequent_duplicates=[None, 1][rng.integers(2)],
        only_frequent=rng.random() < 0.2,
        frequent=some(15),
    )


def room_for(row, rules):
    column = rules.catalog.column
    if (
        not rules.min_length <= len(row) <= rules.max_length
        or row in rules.suppressed.tolist()
        or any(set(itemset) <= set(row) for itemset in rules.forbidden.tolist())
        or sorted(column[item] for item in row if column[item] >= 0) != list(range(rules.catalog.columns))
    ):
        return 0
    caps = [rules.rows, rules.max_duplicates]
    if row not in rules.frequent.tolist():
        caps.append(0 if rules.only_frequent else rules.infrequent_duplicates)
    return min(cap for cap in caps if cap is not None)


@pytest.mark.parametrize("seed", range(60))
def test_the_rules_are_met_if_and_only_if_they_leave_room(seed):
    rng = np.random.default_rng(seed)
    rules = random_rules(rng)
    start = Itemsets.of(EVERY[k] for k in rng.integers(12, size=rules.rows))
    if sum(room_for(row, rules) for row in EVERY) < rules.rows:
        with pytest.raises(SpecError, match="leave room for"):
            enforce(start, rules, None, rng)
        return
    rows = enforce(start, rules, None, rng).tolist()
    assert len(rows) == rules.rows
    assert all(copies <= room_for(row, rules) for row, copies in Counter(rows).items())


def test_bands_bring_in_missing_rows_and_keep_the_rest():
    banded = Itemsets.of([[0], [1]])
    rules = Rules(10, Catalog.of("abc"), banded=banded, band_low=np.array([3, 0]), band_high=np.array([4, 2]))
    rows = Counter(enforce(Itemsets.of([[1]] * 5 + [[2]] * 5), rules, None, np.random.default_rng(0)).tolist())
    assert rows == {(0,): 3, (1,): 2, (2,): 5}


def test_a_rule_that_no_sample_meets_is_met_by_construction():
    rules = Rules(500, Catalog.of(map(str, range(60))), min_length=30, max_duplicates=1)
    rows = enforce(Itemsets.of([[0]] * 500), rules, None, np.random.default_rng(0))
    assert rows.lengths.min() >= 30
    assert len(set(rows.tolist())) == 500


@pytest.mark.parametrize("seed", range(5))
def test_the_columns_behind_fixed_length_baskets_are_found(seed):
    rng = np.random.default_rng(seed)
    table = rng.permutation(20)[4 * np.arange(5) + rng.integers(4, size=(25, 5))]
    column = implied_columns(Itemsets.of(table.tolist()), Catalog.of(map(str, range(20))))
    assert (np.sort(column[table], axis=1) == np.arange(5)).all()


def test_a_lottery_has_no_columns():
    draws = Itemsets.of(combinations(range(6), 3))
    assert (implied_columns(draws, Catalog.of("abcdef")) == -1).all()


def test_a_rare_value_does_not_take_the_place_of_every_excluded_one():
    """Each kind has its own two signs. The rare kind, 9, excludes nothing, so it alone fits signs that disagree."""
    rng = np.random.default_rng(0)
    catalog = Catalog(tuple("abcdefghij"), np.array([0, 0, 0, 1, 1, 1, 2, 2, 2, 2], np.int32), np.zeros(10, bool))
    pairs = [(3 * column + sign, 6 + kind) for column in (0, 1) for sign, kind in permutations(range(3), 2)]
    rules = Rules(rows=600, catalog=catalog, min_length=3, max_length=3, exclusions=Itemsets.of(pairs))
    drawn = np.column_stack([rng.integers(3, size=600), 3 + rng.integers(3, size=600), rng.integers(6, 9, size=600)])
    drawn[:5, 2] = 9
    rows = enforce(Itemsets.of(drawn.tolist()), rules, None, rng)
    assert rules.allows(rows).all()
    assert rows.item_counts(10)[9] <= 2 * 5
