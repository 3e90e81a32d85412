"""Small seeded sources, and counting by brute force."""

from collections import Counter
from itertools import combinations

import numpy as np


def baskets(seed=0, rows=600, items=24, patterns=8, size=4):
    """Unions of worn patterns, and some noise."""
    rng = np.random.default_rng(seed)
    pool = [rng.choice(items, size, replace=False) for _ in range(patterns)]
    made = []
    for _ in range(rows):
        chosen = [pool[k][rng.random(size) < 0.8] for k in rng.choice(patterns, rng.integers(1, 3))]
        made.append(sorted({f"i{item}" for item in np.concatenate([*chosen, rng.choice(items, 1)])}))
    return made


def people(seed=0, rows=1500):
    """Columns of a table, each leaning on the one before."""
    rng = np.random.default_rng(seed)
    columns, last = {}, np.zeros(rows, int)
    for name, size in zip("abcdefg", (2, 3, 5, 4, 6, 3, 7), strict=True):
        last = np.where(rng.random(rows) < 0.5, last % size, rng.integers(size, size=rows))
        columns[name] = [f"{name}{value}" for value in last]
    return columns


def supports(rows, most=None):
    return Counter(
        subset
        for row in rows
        for size in range(1, min(len(row), most or len(row)) + 1)
        for subset in combinations(sorted(row), size)
    )


def frequent(rows, threshold, most=None):
    return {itemset: count for itemset, count in supports(rows, most).items() if count >= threshold}
