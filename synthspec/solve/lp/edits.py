"""Edits of present rows: the columns of the model when there are rows to start from."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from synthspec.backends.draws import rank_among_equals
from synthspec.solve.lp.goals import TOLERANCE
from synthspec.solve.lp.incidence import Matrix, first_holders, holds
from synthspec.solve.lp.model import Shared
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Floats, Hashes, Itemsets, Mask


@dataclass(frozen=True, eq=False)
class Edits:
    parents: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    """The number of the present transaction that each edit changes."""
    results: Itemsets = field(default_factory=Itemsets.of)
    flips: Counts = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.parents)

    def __add__(self, other: "Edits") -> "Edits":
        """These edits, and then those of the others that are new."""
        results = Itemsets.concat([self.results, other.results])
        both = Edits(np.r_[self.parents, other.parents], results, np.r_[self.flips, other.flips])
        return both.take(rank_among_equals(results.hashes + both.parents.astype(np.uint64)) == 0)

    def take(self, chosen: NDArray) -> "Edits":
        return Edits(self.parents[chosen], self.results.take(chosen), self.flips[chosen])


class Present:
    """The rows as they are now: each different transaction, its copies, and what the hard rules let an edit do."""

    def __init__(self, rows: Itemsets, rules: Rules) -> None:
        self.rows, self.rules = rows, rules
        self.transactions, self.copies = rows.distinct()
        self.spare = self.copies - rules.duplicates.of(self.transactions)[0]

    def room(self, transactions: Itemsets) -> Counts:
        """How many more copies of each transaction the hard rules take."""
        copies = np.append(self.copies, 0)[self.transactions.find(transactions)]
        return (self.rules.duplicates.of(transactions)[1] - copies) * self.rules.allows(transactions)

    def full(self) -> Hashes:
        """The transactions that are known to have no room."""
        bounds = self.rules.duplicates
        crowded = self.copies >= bounds.of(self.transactions)[1]
        return np.r_[self.transactions.hashes[crowded], bounds.listed.hashes[bounds.high == 0]]

    def effects(self, itemsets: Itemsets, edits: Edits) -> Matrix:
        return holds(itemsets, edits.results, self.transactions.take(edits.parents))

    def limits(self, edits: Edits) -> tuple[Counts, Shared]:
        """The most uses of each edit, and a constraint for each transaction that its edits could overdraw together."""
        spare, room = self.spare[edits.parents], self.room(edits.results)
        high = np.minimum(spare, room)
        # A transaction is limited twice, as a parent and as a result, so it has two keys.
        keys = np.r_[self.transactions.hashes[edits.parents], ~edits.results.hashes]
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        room = np.r_[spare, room][first]
        tight = np.bincount(group, np.r_[high, high], len(room)) > room
        entries = np.flatnonzero(tight[group])
        entries = entries[np.argsort(group[entries], kind="stable")]
        matrix = Matrix(np.cumsum(tight)[group[entries]] - 1, entries % max(len(edits), 1), np.ones_like(entries))
        return high, Shared(matrix, room[tight])

    def rounded(self, edits: Edits, uses: Floats) -> Floats:
        """The nearest whole uses, or the next lower where those would overdraw a transaction."""
        nearest, (matrix, room) = np.rint(uses), self.limits(edits)[1]
        overdrawing = matrix.columns[(matrix.times(nearest, len(room)) > room)[matrix.rows]]
        nearest[overdrawing] = np.floor(uses[overdrawing] + TOLERANCE)
        return nearest

    def edited(self, edits: Edits, uses: Floats) -> Itemsets:
        """The rows with the edits made in place."""
        made = np.repeat(np.arange(len(edits)), uses.astype(np.int64))
        parents = edits.parents[made]
        first_copy = np.cumsum(self.copies) - self.copies
        places = np.argsort(self.rows.hashes, kind="stable")[first_copy[parents] + rank_among_equals(parents)]
        chosen = np.arange(len(self.rows))
        chosen[places] = len(self.rows) + made
        return Itemsets.concat([self.rows, edits.results]).take(chosen)

    def plainest(self, itemsets: Itemsets, parents: Counts, rng: np.random.Generator) -> Edits:
        """For each item of each itemset, the flips that make and break the itemset in the first parent that can.

        With plain parents first, such an edit moves little besides the itemset and its subsets. Together they form a
        nearly triangular matrix, so the fractional optimum over them is nearly whole.
        """
        wholes, items = itemsets.take(itemsets.owners), itemsets.items
        others = wholes.items != items[wholes.owners]
        faces = Itemsets.from_cells(wholes.owners[others], wholes.items[others], len(wholes))
        firsts = np.concatenate(first_holders(wholes, faces, self.transactions.take(parents)))
        found = firsts >= 0
        chosen, items, adding = parents[firsts[found]], np.tile(items, 2)[found], np.flatnonzero(found) >= len(items)
        results, flips = _flip(self.transactions.take(chosen), items, adding, self.rules.catalog.column, rng)
        return Edits(chosen, results, flips).take(self.room(results) > 0)


def _flip(
    rows: Itemsets, items: NDArray, adding: Mask, column: NDArray, rng: np.random.Generator
) -> tuple[Itemsets, Counts]:
    """Each row with its item added or removed. In a single-valued column, another value leaves or takes its place."""
    single = column[items] >= 0
    by_column = np.argsort(column, kind="stable")
    first, end = (np.searchsorted(column[by_column], column[items], side) for side in ("left", "right"))
    entering = np.where(adding, items, by_column[rng.integers(first, end)])
    stays = np.where(
        single[rows.owners], column[rows.items] != column[items][rows.owners], rows.items != items[rows.owners]
    )
    gains = np.flatnonzero(adding | single)
    return Itemsets.from_cells(
        np.r_[rows.owners[stays], gains], np.r_[rows.items[stays], entering[gains]], len(rows)
    ), 1 + single
