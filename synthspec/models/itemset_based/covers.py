"""The search that `krimp` and `iim` share: for itemsets that cover the rows, and so describe them briefly.

It starts from the single items. Each round joins itemsets that covers often use together, and keeps a union if the
description gets shorter. A trial covers again only the rows that it can change. Lengths are in nats.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from synthspec.core.bitsets import packed, unpacked
from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Mask, Transactions
from synthspec.core.jit import helper, kernel
from synthspec.core.messages import Progress
from synthspec.models.model import Curve, FitSettings

MAX_JOINED = 1024
"""Candidates are made from this many of the most used itemsets."""
MIN_ROUND, ROUND_GROWTH = 32, 1 / 8
"""A round offers this many candidates, or this share of those tried so far. The first choices matter the most."""
NONE = -1


class Coding(Protocol):
    """How a method covers rows, and what it takes to describe them, given each itemset's usage."""

    overlaps: bool
    """Whether a cover's itemsets may overlap. It takes the cheapest first: then, per item that is not yet covered."""

    def costs(self, sizes: Counts, supports: Counts, usage: Counts) -> Floats: ...

    def own_lengths(self, usage: Counts, spelling: Floats) -> Floats:
        """Each itemset's part of the description. `spelling` is what it takes to name its items one by one."""
        ...

    def shared_length(self, total_usage: Counts, used_itemsets: Counts) -> Floats:
        """The rest of the description."""
        ...


class _Table(NamedTuple):
    """Itemset k is item k, as far as there are items. The longer ones are chained under their rarest item."""

    starts: Counts
    items: Items
    first: Counts
    following: Counts
    costs: Floats
    """Infinite for an itemset that was dropped."""
    supports: Counts
    spelling: Floats


class CoverSearch:
    def __init__(self, rows: Transactions, coding: Coding, settings: FitSettings) -> None:
        self._rows, self._coding, self._settings, self._row_index = rows, coding, settings, rows.row_index
        self._singles = singles = len(rows.catalog)
        counts, unchained = rows.item_counts(singles), np.full(singles, NONE)
        costs = coding.costs(np.ones(singles, np.int64), counts, counts)
        spelling = np.log(max(counts.sum(), 1) / np.maximum(counts, 1))
        items = np.arange(singles, dtype=np.int32)
        self._table = _Table(np.arange(singles + 1), items, unchained, unchained, costs, counts, spelling)
        self._tidlists = Itemsets.from_cells(rows.items, self._row_index, singles)
        self._bitsets: dict[int, np.ndarray] = {}
        self._tried: set[tuple[int, ...]] = set()
        self._covers = rows.items.copy()
        """A row's cover stands where its items do, padded with NONE: it has no more itemsets than the row has items."""
        self.usage = counts
        self.length = self._length(self._table, counts)
        self._history = [(0, self.length)]

    @property
    def itemsets(self) -> Itemsets:
        return Itemsets(self._table.starts, self._table.items)

    @property
    def covers(self) -> Itemsets:
        """For each row, the numbers of the itemsets that cover it."""
        used = self._covers != NONE
        return Itemsets.from_cells(self._row_index[used], self._covers[used], len(self._rows))

    def kept(self) -> tuple[Itemsets, Counts]:
        """The source's items and the longer itemsets that are in use, with their usage."""
        kept = (self.usage > 0) | ((self.itemsets.lengths == 1) & (self._table.supports > 0))
        return self.itemsets.take(kept), self.usage[kept]

    def curve(self, label: str) -> Curve:
        tried, lengths = zip(*self._history, strict=True)
        return Curve("Training", "candidates tried", label, tried, tuple(one / len(self._rows) for one in lengths))

    def rounds(self, max_candidates: int) -> Iterator[Counts]:
        """Search. After each round it yields the itemsets whose usage fell, for the caller's own step."""
        progress = Progress("Searching for itemsets")
        while left := max_candidates - len(self._tried):
            candidates = self._candidates(min(max(MIN_ROUND, int(len(self._tried) * ROUND_GROWTH)), left))
            if not candidates:
                return
            before = self.usage
            joined: set[int] = set()
            for union, parts in candidates.items():
                # Once a part has gone into another union, the estimate is out of date. The next round renews it.
                if joined.isdisjoint(parts) and self._try_adding(union):
                    joined.update(parts)
            yield self._singles + np.flatnonzero((self.usage[: len(before)] < before)[self._singles :])
            self._history.append((len(self._tried), self.length))
            progress.update(f"{len(self._tried):,} of at most {max_candidates:,} candidates tried")

    def try_dropping(self, number: int) -> None:
        costs = self._table.costs.copy()
        costs[number] = np.inf
        self._try(self._table._replace(costs=costs), self._row_index[self._covers == number])

    def cover_again(self) -> bool:
        """Cover every row at the costs that the usage now gives. Returns whether any usage changed."""
        table, before = self._table, self.usage
        table = table._replace(costs=self._coding.costs(np.diff(table.starts), table.supports, before))
        self._try(table, np.arange(len(self._rows)), limit=np.inf)
        return not np.array_equal(before, self.usage)

    def _try_adding(self, union: tuple[int, ...]) -> bool:
        self._tried.add(union)
        holders, people = self._holders(union), self._settings.people
        if len(holders if people is None else np.unique(people[holders])) < self._settings.min_people:
            return False
        table, items, support = self._table, np.array(union, np.int32), np.array([len(holders)])
        rarest, first = items[np.argmin(table.supports[items])], table.first.copy()
        first[rarest] = len(table.costs)
        # It is priced as if every row used it, which gives it its best chance.
        cost = self._coding.costs(np.array([len(items)]), support, np.array([len(self._rows)]))
        extended = _Table(
            np.append(table.starts, table.starts[-1] + len(items)),
            np.append(table.items, items),
            first,
            np.append(table.following, table.first[rarest]),
            np.append(table.costs, cost),
            np.append(table.supports, support),
            np.append(table.spelling, table.spelling[items].sum()),
        )
        return self._try(extended, holders)

    def _try(self, table: _Table, changed: Counts, limit: float | None = None) -> bool:
        """Cover the `changed` rows by another table, and keep it if the description gets shorter than `limit`."""
        rows, usage = self._rows, np.zeros(len(table.costs), np.int64)
        usage[: len(self.usage)] = self.usage
        cells, covers = np.empty(size := rows.lengths[changed].sum(), np.int64), np.empty(size, np.int32)
        scratch = np.zeros(self._singles, bool), np.empty(len(usage), np.int64)
        _cover(rows.starts, rows.items, changed, table, self._coding.overlaps, *scratch, cells, covers)
        _move_usage(self._covers, cells, covers, usage)
        length = self._length(table, usage)
        if length >= (self.length if limit is None else limit):
            return False
        self._table, self.usage, self.length, self._covers[cells] = table, usage, length, covers
        return True

    def _length(self, table: _Table, usage: Counts) -> float:
        own = self._coding.own_lengths(usage, table.spelling).sum()
        return float(own + self._coding.shared_length(usage.sum(), np.sign(usage).sum()))

    def _holders(self, itemset: tuple[int, ...]) -> Counts:
        for item in set(itemset) - self._bitsets.keys():
            self._bitsets[item] = packed(np.bincount(self._tidlists[item], minlength=len(self._rows)) > 0)
        return np.flatnonzero(unpacked(np.bitwise_and.reduce([self._bitsets[item] for item in itemset])))

    def _candidates(self, count: int) -> dict[tuple[int, ...], tuple[int, int]]:
        """The untried unions with the highest estimated gain, each with its two parts."""
        ranked = np.argsort(-self.usage, kind="stable")[:MAX_JOINED]
        ranks = np.full(len(self.usage), NONE)
        ranks[ranked] = np.arange(len(ranked))
        together = np.zeros((len(ranked), len(ranked)), np.int32)
        _count_together(self._rows.starts, self._covers, ranks, np.empty(len(ranked), np.int64), together)
        pairs = np.nonzero(together >= max(self._settings.min_people, 2))
        left, right = ranked[pairs[0]], ranked[pairs[1]]
        gains, itemsets = self._gains(left, right, together[pairs].astype(np.int64)), self.itemsets
        found: dict[tuple[int, ...], tuple[int, int]] = {}
        for pair in np.flatnonzero(gains > 0)[np.argsort(-gains[gains > 0], kind="stable")]:
            union = tuple(sorted({*itemsets[left[pair]].tolist(), *itemsets[right[pair]].tolist()}))
            if union not in self._tried:
                found.setdefault(union, (int(left[pair]), int(right[pair])))
                if len(found) == count:
                    break
        return found

    def _gains(self, left: Counts, right: Counts, together: Counts) -> Floats:
        """SLIM's estimate: the union takes over where both parts are used, and no other usage changes."""
        own, shared = self._coding.own_lengths, self._coding.shared_length
        usage, spelling = self.usage, self._table.spelling
        total, used, lengths = usage.sum(), np.sign(usage).sum(), own(usage, spelling)
        gains = -own(together, spelling[left] + spelling[right])
        used_after = used + 1
        for part in (left, right):
            gains += lengths[part] - own(usage[part] - together, spelling[part])
            used_after = used_after - (usage[part] == together)
        return gains + shared(total, used) - shared(total - together, used_after)


@kernel
def _cover(
    starts: Counts,
    items: Items,
    chosen: Counts,
    table: _Table,
    overlaps: bool,
    is_open: Mask,
    fitting: Counts,
    cells: Counts,
    covers: Items,
) -> None:
    """Write the greedy covers of the chosen rows one after another, and the place of each entry among all the rows'."""
    at = 0
    for row in chosen:
        own = items[starts[row] : starts[row + 1]]
        for place in range(len(own)):
            is_open[own[place]], cells[at + place], covers[at + place] = True, starts[row] + place, NONE
        count = _find_contained(own, table, is_open, fitting)
        _cover_row(own, table, overlaps, is_open, fitting[:count], covers[at:])
        at += len(own)


@helper
def _find_contained(row: Items, table: _Table, is_open: Mask, found: Counts) -> int:
    count = 0
    for item in row:
        number = table.first[item]
        while number != NONE:
            place, end = table.starts[number], table.starts[number + 1]
            while place < end and is_open[table.items[place]]:
                place += 1
            if place == end and table.costs[number] < np.inf:
                found[count] = number
                count += 1
            number = table.following[number]
    return count


@helper
def _cover_row(row: Items, table: _Table, overlaps: bool, is_open: Mask, fitting: Counts, cover: Items) -> None:
    """Single items matter to the order only where they undercut a longer itemset, so the others are left to the end."""
    taken, count = 0, len(fitting)
    while True:
        best, price, count = _cheapest(table, overlaps, is_open, fitting[:count])
        if best == NONE:
            break
        members, before = table.items[table.starts[best] : table.starts[best + 1]], taken
        for item in members:
            if is_open[item] and table.costs[item] < price:
                is_open[item], cover[taken] = False, item
                taken += 1
        if taken == before:
            for item in members:
                is_open[item] = False
            cover[taken] = best
            taken += 1
    for item in row:
        if is_open[item]:
            is_open[item], cover[taken] = False, item
            taken += 1


@helper
def _cheapest(table: _Table, overlaps: bool, is_open: Mask, fitting: Counts) -> tuple[int, float, int]:
    """The best itemset, the oldest among equals; its price; and how many are still of use, which move to the front."""
    best, lowest, count = NONE, np.inf, 0
    for number in fitting:
        first, end, new = table.starts[number], table.starts[number + 1], 0
        for place in range(first, end):
            new += is_open[table.items[place]]
        if new == end - first or (overlaps and new > 0):
            fitting[count] = number
            count += 1
            price = table.costs[number] / new if overlaps else table.costs[number]
            if price < lowest or (price == lowest and number < best):
                best, lowest = number, price
    return best, lowest, count


@kernel
def _move_usage(old_covers: Items, cells: Counts, new_covers: Items, usage: Counts) -> None:
    for at in range(len(cells)):
        if old_covers[cells[at]] != NONE:
            usage[old_covers[cells[at]]] -= 1
        if new_covers[at] != NONE:
            usage[new_covers[at]] += 1


@kernel
def _count_together(starts: Counts, covers: Items, ranks: Counts, found: Counts, together: Items) -> None:
    """For each two ranked itemsets, the lower rank first, count the covers that use both."""
    for row in range(len(starts) - 1):
        count = 0
        for number in covers[starts[row] : starts[row + 1]]:
            if number != NONE and ranks[number] != NONE:
                rank = found[count] = ranks[number]
                for other in found[:count]:
                    if other < rank:
                        together[other, rank] += 1
                    else:
                        together[rank, other] += 1
                count += 1
