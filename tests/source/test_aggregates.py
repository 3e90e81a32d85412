import numpy as np

from synthspec.source.aggregates import safe_catalog, safe_lengths


def test_rare_counts_are_pooled(load):
    source = load([["milk", "tea"]] * 6 + [[f"odd {row}"] for row in range(11)], rare=5)
    without_tea = np.array([name == "tea" for name in source.rows.catalog.names])
    assert safe_catalog(source, 5, without_tea) == {"milk": 6, "rare_1": 5, "rare_2": 5, "rare_3": 5}


def test_rare_lengths_are_pooled_at_their_mean():
    lengths = np.array([0] + [1] * 20 + [2] * 7 + [10, 10, 11, 12, 57])
    assert safe_lengths(lengths, None, 5) == {1: 21, 2: 7, 20: 5}
    assert safe_lengths(lengths, None, 0) == {0: 1, 1: 20, 2: 7, 10: 2, 11: 1, 12: 1, 57: 1}
