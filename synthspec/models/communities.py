"""Communities: groups of free items that share rows far more with one another than with the rest.

The menus of restaurants are such groups, and so are the sections of a web site. They are found by the Louvain method
(Blondel et al., 2008) in a graph with an edge from each item of a row to another item of that row.
"""

from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Mask, starts_of
from synthspec.core.jit import kernel

# Newman's coefficient, in rows that the search did not see: 0 by chance, and 1 if no edge joins two communities.
MIN_ASSORTATIVITY = 0.2
# Looser communities are not worth a split in every tree. This share of the rows must hold an item that keeps to one.
MIN_LOYAL_ROWS, MIN_SHARE_AT_HOME = 0.7, 0.85
TEST_SHARE, MAX_EDGES, MIN_TEST_EDGES = 0.1, 150_000, 50
MAX_PASSES = 4
# A community is at least this many rows, like a leaf of a tree. The smaller ones are joined into one.
MIN_ROWS, MAX_COMMUNITIES = 20, 1_000
# An item's community tells of the rows that voted for it, so they must be this many.
MIN_VOTES = 5


class Communities(NamedTuple):
    of_row: Counts
    of_item: Counts
    is_loyal: Mask
    """Whether the item keeps to its community. A drink that every restaurant sells does not."""

    @staticmethod
    def one(rows: int, items: int) -> "Communities":
        return Communities(np.zeros(rows, np.int64), np.zeros(items, np.int64), np.zeros(items, bool))

    @staticmethod
    def of(rows: Itemsets, is_free: Mask) -> "Communities | None":
        """None if the items form no clear groups."""
        rows, items, rng = rows.keep_items(is_free), len(is_free), np.random.default_rng(0)
        first, second, row = _edges(rows, rng)
        is_test = rng.random(len(rows))[row] < TEST_SHARE
        if is_test.sum() < MIN_TEST_EDGES:
            return None
        label = _louvain(first[~is_test], second[~is_test], items)
        if _assortativity(label[first[is_test]], label[second[is_test]]) < MIN_ASSORTATIVITY:
            return None

        # An item that goes with everything, such as a drink, has little say in a row's community.
        degrees, inside = (np.bincount(first, own, items) for own in (None, label[first] == label[second]))
        by_chance = degrees * np.bincount(label, degrees)[label] / len(first)
        says = np.log(np.maximum((inside + 1) / (by_chance + 1), 1.01))
        of_row = _largest(_majorities(rows, label, says)[0])
        if not of_row.any():
            return None
        tidlists = Itemsets.from_cells(rows.items, rows.row_index, items)
        of_item, votes = _majorities(tidlists, of_row, np.ones(len(rows)))
        accompanied = tidlists.keep_items(rows.lengths > 1)
        at_home = np.bincount(accompanied.row_index, of_row[accompanied.items] == of_item[accompanied.row_index], items)
        unsure = np.flatnonzero((votes < MIN_VOTES) & (tidlists.lengths > 0))
        of_item[unsure] = rng.permutation(of_item[unsure])
        is_loyal = (at_home >= MIN_SHARE_AT_HOME * (accompanied.lengths + 1)) & (votes >= MIN_VOTES)
        loyal_rows = (rows.sum_over_items(is_loyal) > 0)[rows.lengths > 0].mean()
        return Communities(of_row, of_item, is_loyal) if loyal_rows >= MIN_LOYAL_ROWS else None


def _edges(rows: Itemsets, rng: np.random.Generator) -> tuple[Items, Items, Counts]:
    """Both ends of each, and its row."""
    cells = np.flatnonzero(rows.lengths[rows.row_index] > 1)
    cells = cells if len(cells) <= MAX_EDGES else cells[rng.integers(len(cells), size=MAX_EDGES)]
    row = rows.row_index[cells]
    others = rows.starts[row] + rng.integers(rows.lengths[row] - 1)
    return rows.items[cells], rows.items[others + (others >= cells)], row


def _assortativity(first: Counts, second: Counts) -> float:
    by_chance = ((np.bincount(np.append(first, second)) / (2 * len(first))) ** 2).sum()
    return float(((first == second).mean() - by_chance) / max(1 - by_chance, 1e-9))


def _louvain(first: Items, second: Items, items: int) -> Counts:
    """Each item's community. Nodes move while the modularity rises; then each community becomes one node."""
    tails, heads = np.append(first, second).astype(np.int64), np.append(second, first).astype(np.int64)
    label, nodes, weights = np.arange(items), items, np.ones(len(tails))
    while True:
        edges, place = np.unique(tails * nodes + heads, return_inverse=True)
        (tails, heads), weights = np.divmod(edges, nodes), np.bincount(place, weights).astype(float)
        degrees, moved = np.bincount(tails, weights, nodes).astype(float), np.arange(nodes)
        starts = starts_of(np.bincount(tails, minlength=nodes))
        _move_nodes(starts, heads, weights / weights.sum(), degrees / weights.sum(), moved, *np.zeros((2, nodes)))
        kept, moved = np.unique(moved, return_inverse=True)
        if len(kept) == nodes:
            return label
        label, nodes, tails, heads = moved[label], len(kept), moved[tails], moved[heads]


def _largest(labels: Counts) -> Counts:
    """Numbered from the largest down. Those that are too small share the last number."""
    sizes = np.bincount(labels)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    last = min(int((sizes >= MIN_ROWS).sum()), MAX_COMMUNITIES)
    return np.minimum(ranks, max(last - (sizes[ranks >= last].sum() < MIN_ROWS), 0))[labels]


def _majorities(sets: Itemsets, labels: Counts, weights: Floats) -> tuple[Counts, Floats]:
    """For each set, the label that its members give the most weight, and that weight."""
    winners, votes = np.zeros(len(sets), np.int64), np.zeros(len(sets))
    _vote(sets.starts, sets.items, labels, weights, np.zeros(labels.max() + 1), winners, votes)
    return winners, votes


@kernel
def _vote(
    starts: Counts, members: Items, labels: Counts, weights: Floats, tally: Floats, winners: Counts, votes: Floats
) -> None:
    for number in range(len(winners)):
        own = members[starts[number] : starts[number + 1]]
        for member in own:
            tally[labels[member]] += weights[member]
            if tally[labels[member]] > votes[number]:
                winners[number], votes[number] = labels[member], tally[labels[member]]
        for member in own:
            tally[labels[member]] = 0


@kernel
def _move_nodes(
    starts: Counts, heads: Counts, weights: Floats, degrees: Floats, label: Counts, volumes: Floats, links: Floats
) -> None:
    """Each node joins the community that it has the most links with, beyond chance. Weights add up to 1."""
    for node in range(len(label)):
        volumes[node] = degrees[node]
    for _ in range(MAX_PASSES):
        for node in range(len(label)):
            for edge in range(starts[node], starts[node + 1]):
                links[label[heads[edge]]] += weights[edge] * (heads[edge] != node)
            best = label[node]
            volumes[best] -= degrees[node]
            most = links[best] - degrees[node] * volumes[best] + 1e-12
            for edge in range(starts[node], starts[node + 1]):
                other = label[heads[edge]]
                gain, links[other] = links[other] - degrees[node] * volumes[other], 0.0
                if gain > most:
                    best, most = other, gain
            label[node] = best
            volumes[best] += degrees[node]
