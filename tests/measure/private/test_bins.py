"""The grid over a declared range, and what is drawn from its noisy counts."""

import numpy as np

from synthspec.measure.private import bins


def test_a_grid_is_coarser_only_where_noise_would_hide_its_counts():
    for high in (100, 10_000):
        weak, fair, strong, exact = (bins.grid(0, high, signal) for signal in (1, 30, 200, np.inf))
        assert len(weak) < len(fair) < len(strong) == len(exact)
        assert (weak[0], weak[-1]) == (0, high + 1)
    assert bins.grid(1, 12, signal=1).tolist() == list(range(1, 14))


def test_the_last_dates_of_a_range_have_cells_as_narrow_as_the_first():
    dates, amounts = (np.diff(bins.grid(18_000, 18_800, even=even)) for even in (True, False))
    assert dates.max() == 20 < amounts.max()


def test_tails_are_not_cut_if_the_rows_must_be_in_them():
    noisy = np.full(40, 10.0)
    noisy[12] = 200
    assert bins.in_empty_tails(noisy, 50, rows=210).sum() == 39
    assert not bins.in_empty_tails(noisy, 50, rows=590).any()
