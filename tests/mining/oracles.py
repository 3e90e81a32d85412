"""Brute force over every itemset of a small catalog, and small awkward datasets to try it on."""

from itertools import combinations

import numpy as np

from synthspec.core.itemsets import Catalog, Itemsets, Transactions


def dataset(rows, items=None):
    rows = Itemsets.of(rows)
    items = int(rows.items.max(initial=-1)) + 1 if items is None else items
    return Transactions.over(Catalog.of(map(str, range(items))), rows)


def awkward(seed):
    """Up to 8 items of any density, some always or never present or copies of another; rows may span several words."""
    rng = np.random.default_rng(seed)
    items, rows = rng.integers(1, 9), rng.choice([1, 2, 5, 12, 64, 65, 200])
    cells = rng.random((rows, items)) < rng.choice([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], items)
    if seed % 3 == 0:
        cells[:, rng.integers(items)] = cells[:, rng.integers(items)]
    return dataset(map(np.flatnonzero, cells), items), int(rng.integers(1, rows // 2 + 3)), [None, 1, 2, 3][seed % 4]


def all_supports(rows):
    """The support of every non-empty itemset, by size and then lexicographically."""
    sets = list(map(set, rows.tolist()))
    items = range(len(rows.catalog))
    itemsets = [itemset for size in items for itemset in combinations(items, size + 1)]
    return {itemset: sum(row.issuperset(itemset) for row in sets) for itemset in itemsets}


def subsets(itemset):
    """The non-empty subsets with one item less."""
    return [subset for subset in combinations(itemset, len(itemset) - 1) if subset]


def where(supports, max_size, holds):
    return [(itemset, n) for itemset, n in supports.items() if len(itemset) <= (max_size or 99) and holds(itemset, n)]


def listed(itemsets, supports):
    return list(zip(itemsets.tolist(), supports.tolist(), strict=True))


def read(path):
    """A basket file whose items are separated by commas, or by spaces if it has no commas."""
    text = path.read_text()
    numbers = {}
    rows = [line.split("," if "," in text[:999] else None) for line in text.splitlines() if line.strip()]
    return dataset([[numbers.setdefault(item.strip(), len(numbers)) for item in row] for row in rows])


def supersets(itemset, rows):
    """The supersets with one item more."""
    return [tuple(sorted({*itemset, item})) for item in range(len(rows.catalog)) if item not in itemset]


def paired(size):
    """Singer's D_L."""
    return dataset([[item for item in range(size) if row == size - 1 or item // 2 != row // 2] for row in range(size)])
