"""Every item pair that the source holds, and how often other rows hold the same pairs. Memory follows those pairs."""

from dataclasses import dataclass

import numpy as np

from synthspec.core.itemsets import Counts, Items, Itemsets, Transactions
from synthspec.core.jit import kernel
from synthspec.mining.index import Index, Places, admit, build_index, by_rank

MAX_PAIRS = 8_000_000
MAX_OCCURRENCES = 200_000_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Item `ranked[r]` is paired with the commoner items `ranked[partners[starts[r]:starts[r + 1]]]`."""

    ranked: Items
    left_out: Items
    """The rarest items, when their pairs would be too many to hold."""
    starts: Counts
    partners: Places
    supports: Places

    @staticmethod
    def of(source: Transactions) -> "Pairs":
        counts = source.item_counts(len(source.catalog))
        order = by_rank(np.arange(len(counts)), counts)
        kept = len(order)
        while True:
            occurrences = _occurrences(source, order[kept:])
            most = min(occurrences, kept * (kept - 1) // 2)
            if most <= MAX_PAIRS and occurrences <= max(MAX_OCCURRENCES, 20 * len(source.items)):
                break
            kept //= 2
        starts, partners, supports = np.zeros(kept + 1, np.int64), np.empty(most, np.uint32), np.empty(most, np.uint32)
        _run(build_index(source, order[:kept], counts), starts, partners, supports, discover=True)
        return Pairs(order[:kept], order[kept:], starts, partners[: starts[-1]], supports[: starts[-1]])

    def count(self, rows: Transactions) -> tuple[Places, int]:
        """The support of each pair in other rows, and all the pairs that those rows hold, new ones included."""
        supports = np.empty(len(self.partners), np.uint32)
        index = build_index(rows, self.ranked, rows.item_counts(len(rows.catalog)))
        _run(index, self.starts, self.partners, supports, discover=False)
        return supports, _occurrences(rows, self.left_out)

    def people(self, source: Transactions, people: Counts) -> Places:
        """How many people hold each pair."""
        order = np.argsort(people, kind="stable")
        index = build_index(source.take(order), self.ranked, source.item_counts(len(source.catalog)))
        found, together = np.empty(len(self.partners), np.uint32), np.zeros(len(self.starts), np.uint32)
        last = np.full(len(self.starts), -1)
        _count_people(index, people[order].astype(np.int64), self.starts, self.partners, found, together, last)
        return found

    def items(self, numbers: Counts) -> tuple[Items, Items]:
        """The two items of each of these pairs."""
        return self.ranked[np.searchsorted(self.starts, numbers, "right") - 1], self.ranked[self.partners[numbers]]

    def itemsets(self, numbers: Counts) -> Itemsets:
        return Itemsets(2 * np.arange(len(numbers) + 1), np.sort(np.column_stack(self.items(numbers))).ravel())


def _occurrences(rows: Transactions, left_out: Items) -> int:
    lengths = rows.lengths
    if len(left_out):
        lengths = lengths - rows.sum_over_items(np.isin(np.arange(len(rows.catalog)), left_out))
    return int((lengths * (lengths - 1)).sum()) // 2


def _run(index: Index, starts: Counts, partners: Places, supports: Places, discover: bool) -> None:
    together, met = np.zeros((2, len(starts)), np.uint32)
    _count_pairs(index, starts, partners, supports, discover, together, met)


@kernel
def _count_pairs(
    index: Index, starts: Counts, partners: Places, supports: Places, discover: bool, together: Places, met: Places
) -> None:
    """Fill `supports`; with `discover`, fill `starts` and `partners` first."""
    for root in range(len(starts) - 1):
        found = 0
        for place in range(np.uint64(index.starts[root]), np.uint64(index.starts[root + 1])):
            row = index.rows[place]
            for cell in range(index.spans[row, 0], index.spans[row, 1]):
                partner = index.cells[cell]
                # Written always and kept only if new, which spares a branch that cannot be predicted.
                met[np.uint64(found)] = partner
                found += together[partner] == 0
                together[partner] += 1
        if discover:
            starts[root + 1] = starts[root] + found
            for number in range(found):
                partners[starts[root] + number] = met[number]
        for pair in range(starts[root], starts[root + 1]):
            supports[pair] = together[partners[pair]]
        for number in range(found):
            together[met[number]] = 0
        admit(index, root)


@kernel
def _count_people(
    index: Index, people: Counts, starts: Counts, partners: Places, found: Places, together: Places, last: Counts
) -> None:
    """A person's rows follow one another, so `last` need only hold the latest person seen with each partner."""
    for root in range(len(starts) - 1):
        for row in index.rows[index.starts[root] : index.starts[root + 1]]:
            for partner in index.cells[index.spans[row, 0] : index.spans[row, 1]]:
                together[partner] += last[partner] != people[row]
                last[partner] = people[row]
        for pair in range(starts[root], starts[root + 1]):
            found[pair] = together[partners[pair]]
            together[partners[pair]] = 0
            last[partners[pair]] = -1
        admit(index, root)
