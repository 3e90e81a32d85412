import numpy as np
import pytest

from synthspec.mining import Explosion, auto_threshold, mine, thresholds
from tests.mining.oracles import awkward, dataset


def random_rows(rows, densities):
    return dataset(map(np.flatnonzero, np.random.default_rng(0).random((rows, len(densities))) < densities))


def test_the_ladder_starts_at_the_floor_and_climbs_in_round_shares():
    rungs = thresholds.ladder(9835, 12)
    assert list(rungs.items())[:4] == [(12, "12"), (20, "0.2%"), (30, "0.3%"), (50, "0.5%")]
    assert list(rungs.items())[-1] == (9835, "100%")


@pytest.mark.parametrize("seed", range(20))
def test_the_cost_is_that_of_what_mining_lists(seed):
    rows, threshold, max_size = awkward(seed)
    counts = rows.item_counts(len(rows.catalog))
    cost = thresholds.Cost.of(
        thresholds.frequent_walk(rows, counts)(threshold, max_size, thresholds.QUICK_LIMITS), counts, len(rows)
    )
    mined = mine(rows, threshold, max_size)
    assert (cost.frequent, cost.border) == (len(mined.frequent), len(mined.border))
    assert cost.longest == mined.frequent.lengths.max(initial=0)
    contained = mined.supports.sum() + mined.border_supports[mined.border.lengths > 1].sum()
    assert cost.work_per_row == pytest.approx(contained / len(rows))


@pytest.mark.parametrize(
    ("limit", "value", "measure"),
    [
        ("AUTO_FREQUENT", 200, lambda mined: len(mined.frequent)),
        ("AUTO_BORDER", 500, lambda mined: (mined.border.lengths > 1).sum()),
        (
            "AUTO_WORK_PER_ROW",
            20,
            lambda mined: (mined.supports.sum() + mined.border_supports[mined.border.lengths > 1].sum()) / 2000,
        ),
    ],
)
def test_auto_is_the_lowest_rung_within_each_limit(monkeypatch, limit, value, measure):
    rows = random_rows(2000, np.geomspace(0.01, 0.5, 40))
    monkeypatch.setattr(thresholds, limit, value)
    chosen = auto_threshold(rows, None, 10)
    below = max(rung for rung in thresholds.ladder(2000, 10) if rung < chosen)
    assert measure(mine(rows, chosen)) <= value < measure(mine(rows, below))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], 10),
        ([[0, 1]], 10),
        ([[0, 1, 2]] * 100, 10),
        ([[0, row % 5 + 1] for row in range(100)], 10),
        ([range(15)] * 100, 100),
        ([range(28)] * 55 + [[0]] * 45, 60),
    ],
)
def test_auto_gives_a_usable_threshold_on_degenerate_rows(rows, expected):
    assert auto_threshold(dataset(rows), None, 10) == expected


def test_auto_copes_with_few_very_long_rows():
    rows = random_rows(610, np.geomspace(0.05, 0.7, 4000))
    assert len(mine(rows, auto_threshold(rows, None, 10)).frequent) > 0


def test_auto_says_so_when_only_a_size_limit_can_help():
    rows = dataset([range(28)] * 100)
    with pytest.raises(Explosion, match=r"No support is high enough, so set max_itemset_size: 5"):
        auto_threshold(rows, None, 10)
    assert len(mine(rows, auto_threshold(rows, 5, 10), 5).frequent) == 122_437
