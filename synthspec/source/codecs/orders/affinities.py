"""Which products go with which orders: ice cream with July, postage with a return, dear things with short orders."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.source.codecs.orders.distributions import Learner, Sampler
from synthspec.source.codecs.orders.groups import groups_of, holders, rough, rounded
from synthspec.spec.orders import Affinity

MAX_CONTEXTS = 48
MIN_DEVIATIONS = 2.5
_SEASONS = ("quarter", "month", "era", "weekday", "hour")
ORDER_TRAITS = ("kind", "length", "taste", "dearness", "price list", "repeating", *_SEASONS)
ITEM_TRAITS = ("item", "popularity", "price class", "usual quantity")
"""A single product seldom has the lines to show an affinity with a rare kind of order, but its class may."""

Weights = NDArray[np.float32]


def note_classes(units: Learner | Sampler, supports: Floats, prices: Floats) -> None:
    """For units that have an item, which is in this share of the orders and usually has this price."""
    units["popularity"] = rounded(np.log2(supports + 2**-12))
    units["price class"] = rough(rounded(prices), 1)


def learn_affinities(pairs: Learner, columns: Sequence[str]) -> tuple[Affinity, ...]:
    """`pairs` has a unit for each item of each order. `columns` are the variables of the order's own columns."""
    pairs = pairs.at(np.flatnonzero(pairs["item"] >= 0))
    names = [name for name in (*ORDER_TRAITS, "usual bulk", *columns) if name in pairs.names]
    traits = {of: np.unique(pairs[of], return_inverse=True) for of in ITEM_TRAITS if of in pairs.names}
    affinities = []
    for name in names if pairs.size else ():
        contexts, examples = groups_of(pairs[name])
        if not 1 < len(examples) <= MAX_CONTEXTS:
            continue
        is_shown = holders(contexts, pairs.people) >= pairs.rare
        for of, (values, groups) in traits.items():
            lifts = _lifts(pairs, groups, contexts) * is_shown
            group, context = np.nonzero(lifts)
            rows = np.column_stack([values[group], pairs[name][examples][context], lifts[group, context]])
            affinities.append(Affinity(given=name, of=of, lifts=tuple(sorted(map(tuple, rows.tolist())))))
    return tuple(affinity for affinity in affinities if affinity.lifts)


def _lifts(pairs: Learner, groups: Counts, contexts: Counts) -> Counts:
    """(groups, contexts): ten times the logarithm of each lift, or 0 where chance explains it."""
    shape = (int(groups.max()) + 1, int(contexts.max()) + 1)
    cells = groups * shape[1] + contexts
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / pairs.size
    # A count of too few people is known only to be small. Where many were expected, it is most likely 0.
    is_few = holders(cells, pairs.people, counts.size).reshape(shape) < pairs.rare
    counts = np.where(
        is_few, np.minimum(expected, (pairs.rare - 1) / 2) / (1 + (expected / (2 * pairs.rare + 1)) ** 2), counts
    )
    is_clear = np.abs(counts - expected) > MIN_DEVIATIONS * np.sqrt(np.minimum(counts, expected) + 1)
    return rounded(10 * np.log((counts + 1) / (expected + 1))) * is_clear


class Lifts:
    """The affinities as one matrix. A row is a group of items, and a column a context of orders, such as July."""

    def __init__(self, affinities: Sequence[Affinity], orders: Sampler, items: Sampler) -> None:
        self.contexts, columns = _numbered(orders, sorted({one.given for one in affinities}))
        """(orders, variables): the columns that apply to each order."""
        groups, rows = _numbered(items, sorted({one.of for one in affinities}))
        self._of_orders, self._of_items = _members(self.contexts, len(columns)), _members(groups, len(rows))
        self.logs = np.zeros((len(rows), len(columns)), np.float32)
        for one in affinities:
            for group, value, lift in one.lifts:
                if (one.of, group) in rows and (one.given, value) in columns:
                    self.logs[rows[one.of, group], columns[one.given, value]] = min(lift / 10, 20)

    def by_item(self, weights: Weights) -> Weights:
        """(items, contexts): the weights of each item's groups, added up."""
        return self._of_items @ weights

    def shortfalls(self, baskets: Itemsets) -> Weights:
        """For each lift, the logarithm of the lines that it calls for over those that the orders' baskets have."""
        held = incidence(baskets, np.ones(len(baskets)), self._of_items.shape[0])
        found = self._of_items.T @ (held.T @ self._of_orders).toarray()
        in_groups, in_contexts = self._of_items.T @ held.sum(axis=0), baskets.lengths @ self._of_orders
        expected = np.outer(in_groups, in_contexts) / max(len(baskets.items), 1)
        shortfalls = np.log((expected + 1) * np.exp(self.logs) / (found + 1))
        return (shortfalls * (self.logs != 0)).astype(np.float32)


def incidence(baskets: Itemsets, weights: Floats, items: int) -> csr_array:
    """(baskets, items), with each basket's weight where it holds an item."""
    cells = np.repeat(weights.astype(np.float32), baskets.lengths)
    return csr_array((cells, baskets.items, baskets.starts), (len(baskets), items))


def _numbered(units: Sampler, names: Sequence[str]) -> tuple[Counts, dict[tuple[str, int], int]]:
    """(units, names): a number for each variable's value; and the number of each (name, value)."""
    known, numbers = dict[tuple[str, int], int](), np.zeros((units.size, len(names)), np.int64)
    for place, name in enumerate(names):
        values, found = np.unique(units[name], return_inverse=True)
        numbers[:, place] = found + len(known)
        known |= {(name, value): len(known) + number for number, value in enumerate(values.tolist())}
    return numbers, known


def _members(numbers: Counts, size: int) -> csr_array:
    starts = np.arange(len(numbers) + 1) * numbers.shape[1]
    return csr_array((np.ones(numbers.size, np.float32), numbers.ravel(), starts), (len(numbers), size))
