"""Heuristic pricing: from a seed transaction, add and remove items so as to raise the sum of the duals it holds."""

from typing import NamedTuple

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.constraints.rules import Rules
from synthspec.jit import RandomState, below, helper, kernel, random_state
from synthspec.transactions import Counts, Floats, Hashes, Items, Itemsets, Mask, item_hashes, starts_of

_PATIENCE = 4
_UNPRICED_ITEMS = 64


class Found(NamedTuple):
    transactions: Itemsets
    seeds: Counts
    gains: Floats
    """The value of each transaction less that of its seed."""
    flips: Counts


class _Prices(NamedTuple):
    """The priced itemsets, and for each item the ones that name it."""

    starts: Counts
    items: Items
    duals: Floats
    naming_starts: Counts
    naming: Counts


class _Row(NamedTuple):
    held: Mask
    slope: Floats
    """For each item, the value of the row with it less the value without it."""
    lacking: Counts
    """For each priced itemset, how many of its items the row lacks."""
    lacking_sum: Counts
    """The sum of those items, which names the item when one is left."""
    filled: Counts
    """How many values each single-valued column has in the row."""
    flipped: Mask


class _Limits(NamedTuple):
    column: Items
    min_length: int
    max_length: int
    words: Hashes
    taboo: Hashes
    """Sorted hashes of transactions that are of no use, ending in the largest word."""
    flip_cost: float
    mending: float
    """What a flip earns by bringing the row nearer to the rules; more than any slope."""


def climb(
    itemsets: Itemsets,
    duals: Floats,
    seeds: Itemsets,
    rules: Rules,
    taboo: Hashes,
    flip_cost: float,
    rng: np.random.Generator,
    budget: Budget,
) -> Found:
    """Up to two allowed transactions near each seed: the first that beats it, and the best. None is in `taboo`."""
    size = len(rules.catalog)
    priced = np.flatnonzero((np.abs(duals) > 1e-7) & (itemsets.lengths > 0))
    penalty = 4 * float(np.abs(duals[priced]).sum()) + 1
    named = Itemsets.concat([itemsets.take(priced), rules.forbidden])
    values = np.r_[duals[priced], np.full(len(rules.forbidden), -4 * penalty)]
    counts = named.item_counts(size)
    naming = named.owners[np.argsort(named.items, kind="stable")]
    prices = _Prices(named.starts, named.items, values, starts_of(counts), naming)
    single = named.lengths == 1
    slope = np.bincount(named.take(single).items, values[single], size).astype(float)
    sums, filled = named.sum_over_items(np.arange(size)), np.zeros(rules.catalog.columns, np.int64)
    row = _Row(np.zeros(size, bool), slope, named.lengths.copy(), sums, filled, np.zeros(size, bool))
    taboo = np.sort(np.r_[taboo, ~np.zeros(1, np.uint64)])
    lengths = int(rules.min_length), int(rules.max_length)
    limits = _Limits(rules.catalog.column.astype(np.int32), *lengths, item_hashes(size), taboo, flip_cost, penalty)

    # Items without a price all look alike, so a sample of them does. It must offer a value for each column.
    shuffled = rng.permutation(size)
    _, one_each = np.unique(rules.catalog.column[shuffled], return_index=True)
    offered = counts > 0
    offered[shuffled[one_each]] = offered[shuffled[: _UNPRICED_ITEMS + 2 * rules.min_length]] = True
    scan = np.r_[shuffled[offered[shuffled]], np.zeros(seeds.lengths.max(initial=0), np.int64)]
    paths = np.zeros((len(seeds), 48 + max(rules.min_length, rules.catalog.columns)), np.int64)
    steps, gains = np.zeros((len(seeds), 2), np.int64), np.zeros((len(seeds), 2))
    state = random_state(rng)
    work = _climb(seeds.starts, seeds.items, prices, row, limits, scan, int(offered.sum()), paths, steps, gains, state)
    budget.spend(1000 + 0.004 * work + len(seeds))

    steps[steps[:, 0] == steps[:, 1], 0] = 0
    seed, which = np.nonzero(steps)
    flips = steps[seed, which]
    found = _flipped(seeds.take(seed), paths[seed], flips)
    kept = rules.allows(found) & (rules.duplicates.of(found)[1] > 0)
    return Found(found.take(kept), seed[kept], gains[seed, which][kept], flips[kept])


def _flipped(rows: Itemsets, paths: Counts, flips: Counts) -> Itemsets:
    owner, step = np.nonzero(np.arange(paths.shape[1]) < flips[:, None])
    cells = np.setxor1d(rows.owners << 32 | rows.items, owner << 32 | paths[owner, step], assume_unique=True)
    return Itemsets.from_cells(cells >> 32, cells & 0xFFFFFFFF, len(rows))


@kernel
def _climb(
    starts: Counts,
    items: Items,
    prices: _Prices,
    row: _Row,
    limits: _Limits,
    scan: Counts,
    offered: int,
    paths: Counts,
    steps: Counts,
    gains: Floats,
    state: RandomState,
) -> int:
    """Walk from each seed, flipping no item twice and taking the best flip even when it loses.

    `scan` has the `offered` items and room for a seed's own. `paths` (seeds, most flips) gets the flips; `steps` and
    `gains` (seeds, 2) get the length and gain of the first path that pays, and of the best. Returns the work done.
    """
    work = 0
    for seed in range(len(starts) - 1):
        length = starts[seed + 1] - starts[seed]
        choices = offered + length
        word = np.uint64(0)
        for place in range(length):
            item = scan[offered + place] = items[starts[seed] + place]
            work += _flip(item, prices, row, limits)
            word += limits.words[item]
        gain, best, step, idle = 0.0, -np.inf, 0, 0
        faults = _faults(length, row, limits)
        while step < paths.shape[1] and idle < _PATIENCE:
            # Half of the walks open with a random flip, so that equal seeds lead to different columns.
            offset = below(state, choices)
            wander = step == 0 and below(state, 2) == 0
            item = scan[offset] if wander else _best_flip(scan, choices, offset, length, faults, row, limits)
            if item < 0:
                break
            adding = not row.held[item]
            gain += row.slope[item] if adding else -row.slope[item]
            word = word + limits.words[item] if adding else word - limits.words[item]
            length += 1 if adding else -1
            work += choices + _flip(item, prices, row, limits)
            row.flipped[item] = True
            paths[seed, step] = item
            step += 1
            before, faults = faults, _faults(length, row, limits)
            idle += faults >= before
            net = gain - limits.flip_cost * step
            if faults == 0 and net > best + 1e-9 and not _is_taboo(word, limits.taboo):
                if best <= 0:
                    steps[seed, 0], gains[seed, 0] = step, gain
                steps[seed, 1], gains[seed, 1] = step, gain
                best, idle = net, 0
        for place in range(choices):
            row.flipped[scan[place]] = False
            if row.held[scan[place]]:
                work += _flip(scan[place], prices, row, limits)
    return work


@helper
def _flip(item: int, prices: _Prices, row: _Row, limits: _Limits) -> int:
    sign = -1 if row.held[item] else 1
    row.held[item] = sign > 0
    if limits.column[item] >= 0:
        row.filled[limits.column[item]] += sign
    for entry in range(prices.naming_starts[item], prices.naming_starts[item + 1]):
        itemset = prices.naming[entry]
        others = row.lacking[itemset] - (sign > 0)
        if others == 0:
            for place in range(prices.starts[itemset], prices.starts[itemset + 1]):
                if prices.items[place] != item:
                    row.slope[prices.items[place]] += sign * prices.duals[itemset]
        elif others == 1:
            row.slope[row.lacking_sum[itemset] - item * (sign > 0)] += sign * prices.duals[itemset]
        row.lacking[itemset] -= sign
        row.lacking_sum[itemset] -= sign * item
    return 2 * (prices.naming_starts[item + 1] - prices.naming_starts[item])


@helper
def _best_flip(scan: Counts, choices: int, offset: int, length: int, faults: int, row: _Row, limits: _Limits) -> int:
    """A row within the rules may step outside them and must then head back, which makes a swap of two flips."""
    best, chosen = -np.inf, -1
    for place in range(offset, offset + choices):
        item = scan[place if place < choices else place - choices]
        if row.flipped[item]:
            continue
        sign = -1 if row.held[item] else 1
        value = sign * row.slope[item]
        if faults:
            mended = _length_fault(length, limits) - _length_fault(length + sign, limits)
            if limits.column[item] >= 0:
                filled = row.filled[limits.column[item]]
                mended += abs(filled - 1) - abs(filled + sign - 1)
            value += mended * limits.mending
        if value > best + 1e-9:
            best, chosen = value, item
    return chosen


@helper
def _length_fault(length: int, limits: _Limits) -> int:
    return max(limits.min_length - length, length - limits.max_length, 0)


@helper
def _faults(length: int, row: _Row, limits: _Limits) -> int:
    faults = _length_fault(length, limits)
    for column in range(len(row.filled)):
        faults += abs(row.filled[column] - 1)
    return faults


@helper
def _is_taboo(word: np.uint64, taboo: Hashes) -> bool:
    low, high = 0, len(taboo) - 1
    while low < high:
        middle = (low + high) // 2
        if taboo[middle] < word:
            low = middle + 1
        else:
            high = middle
    return taboo[low] == word
