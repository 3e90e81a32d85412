"""Which order gets which basket: one whose items suit its season and kind, and repeat its person's earlier ones.

Baskets that were solved independently seldom overlap as much as one customer's do. So orders then exchange items of
which the spec bounds only the single support. That leaves every length and every constrained support as it is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core import hashes
from synthspec.core.itemsets import Counts, Floats, Hashes, Itemsets, Mask, item_hashes, starts_of
from synthspec.core.jit import RandomState, below, helper, kernel, random_state, uniform
from synthspec.source.codecs.orders.draws import Learner, Sampler, groups_of, holders, rough, rounded
from synthspec.spec.orders import Affinity

MAX_CONTEXTS = 32
MIN_DEVIATIONS = 2.5
# How many baskets an order chooses among, if its person has a past and if not.
_CANDIDATES, _FIRST_CANDIDATES = 300, 100
_FEW_ITEMS = 8
_TRIES = 60

_SORTING_ROUNDS, _MIN_GAIN = 3, 1.5
_OVERLAP_WEIGHT, _VALUE_WEIGHT = 6.0, 4.0
_contains = helper(hashes.contains)


class Leeway(NamedTuple):
    """What may change in solved baskets."""

    free: Mask
    """The items that may move between baskets."""
    refused: Hashes
    """Ascending: the baskets that must neither be made nor changed."""


def learn_affinities(pairs: Learner, names: Sequence[str]) -> tuple[Affinity, ...]:
    """`pairs` has a unit for each item of each order. Only lifts that chance does not explain are kept."""
    pairs = pairs.at(np.flatnonzero(pairs["item"] >= 0))
    items, affinities = pairs["item"], []
    for name in names if pairs.size else ():
        contexts, examples = groups_of(pairs[name])
        if not 1 < len(examples) <= MAX_CONTEXTS:
            continue
        shape = (int(items.max()) + 1, len(examples))
        cells = items * shape[1] + contexts
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / pairs.size
        # A count of too few people is known only to be small.
        is_few = holders(cells, pairs.people, counts.size).reshape(shape) < pairs.rare
        counts = np.where(is_few, np.minimum(expected, (pairs.rare - 1) / 2), counts)
        clear = np.abs(counts - expected) > MIN_DEVIATIONS * np.sqrt(np.minimum(counts, expected) + 1)
        clear &= holders(contexts, pairs.people) >= pairs.rare
        item, context = np.nonzero(clear)
        lifts = rounded(10 * np.log((counts[clear] + 1) / (expected[clear] + 1)))
        rows = zip(item.tolist(), pairs[name][examples][context].tolist(), lifts.tolist(), strict=True)
        affinities.append(Affinity(given=name, lifts=tuple(sorted(rows))))
    return tuple(affinities)


class _OrderState(NamedTuple):
    """Person by person, and in time order."""

    people: Counts
    contexts: Counts
    """(orders, affinities): the columns of `lifts` that apply to each."""
    lifts: NDArray[np.float32]
    """(items, contexts)"""
    shares: Floats
    """Of each one's items, how many should be repeats."""
    bases: Floats
    """The logarithm of what each should be worth in usual quantities."""


class OrderTargets(NamedTuple):
    """What the orders look for in a basket, besides their length and their affinities."""

    people: Counts
    shares: Floats
    bases: Floats


def assign(
    baskets: Itemsets,
    orders: Sampler,
    wishes: OrderTargets,
    products: Counts,
    values: Floats,
    affinities: Sequence[Affinity],
    leeway: Leeway | None,
) -> Itemsets:
    """The basket of each order. `products` has the place of each item among the products, or -1; `values`
    what a usual line of it is worth."""
    from scipy.sparse import csr_array

    owners, state = wishes.people, random_state(orders.rng)
    wanted = _OrderState(owners, *_lifts(orders, products, affinities), wishes.shares, wishes.bases)
    bases = np.log1p(np.bincount(baskets.row_index, values[baskets.items], len(baskets)))
    # Items that go together tell much the same, so a basket's evidence grows more slowly than its length.
    weights = np.sqrt(_FEW_ITEMS / np.maximum(baskets.lengths, _FEW_ITEMS), dtype=np.float32)[baskets.row_index]
    fits = csr_array((weights, baskets.items, baskets.starts), (len(baskets), len(products))) @ wanted.lifts
    pool = np.argsort(rough(baskets.lengths), kind="stable")
    sizes, strata = np.unique(orders["length"], return_inverse=True)
    bounds = np.append(np.searchsorted(rough(baskets.lengths)[pool], sizes), len(pool))
    chosen, last_buyers = np.empty(len(pool), np.int64), np.full(len(products), -1)
    pools = _Pools(pool, bounds[:-1].copy(), bounds[1:].copy(), strata)
    _match(wanted, baskets.starts, baskets.items, fits, bases, pools, last_buyers, chosen, state)
    baskets = baskets.take(chosen)
    if leeway is None or not leeway.free.any():
        return baskets
    lines = _LineState.of(baskets, owners, len(products))
    last_buyers[:] = -1
    _sort_out(wanted, lines, leeway, np.flatnonzero(leeway.free[baskets.items] & ~lines.needed), state)
    _exchange(wanted, lines, leeway, last_buyers, np.full(len(products), -1), state)
    return Itemsets.from_cells(lines.orders, lines.items, len(baskets))


def _lifts(orders: Sampler, products: Counts, affinities: Sequence[Affinity]) -> tuple[Counts, NDArray[np.float32]]:
    contexts, blocks = np.zeros((orders.size, len(affinities)), np.int64), [np.zeros((len(products), 1), np.float32)]
    for number, affinity in enumerate(affinities):
        product, value, lift = np.array(affinity.lifts, np.int64).reshape(-1, 3).T
        values, columns = np.unique(value, return_inverse=True)
        block = np.zeros((int(products.max()) + 2, len(values)), np.float32)
        known = (product >= 0) & (product <= products.max())
        block[product[known], columns[known]] = lift[known] / 10
        found = np.searchsorted(values, orders[affinity.given])
        contexts[:, number] = (found + sum(one.shape[1] for one in blocks)) * np.isin(orders[affinity.given], values)
        blocks.append(block[products])
    return contexts, np.hstack(blocks)


class _Pools(NamedTuple):
    """The baskets that no order has yet: for each rough length, `baskets[firsts[length]:ends[length]]`."""

    baskets: Counts
    firsts: Counts
    ends: Counts
    of_order: Counts


@kernel
def _match(
    orders: _OrderState,
    starts: Counts,
    items: NDArray[np.int32],
    fits: NDArray[np.float32],
    bases: Floats,
    pools: _Pools,
    last_buyers: Counts,
    chosen: Counts,
    state: RandomState,
) -> None:
    """Each order in turn draws one of some baskets, by their fit and by how near their overlap is to the wanted."""
    for order in range(len(chosen)):
        person, pool = orders.people[order], pools.of_order[order]
        has_past = order > 0 and orders.people[order - 1] == person
        first, left = pools.firsts[pool], pools.ends[pool] - pools.firsts[pool]
        best, best_score, offset = first, -np.inf, below(state, left)
        for step in range(min(left, _CANDIDATES if has_past else _FIRST_CANDIDATES)):
            place = first + (offset + step) % left
            basket = pools.baskets[place]
            score = -np.log(-np.log(uniform(state) + 1e-300)) - _VALUE_WEIGHT * abs(bases[basket] - orders.bases[order])
            for affinity in range(orders.contexts.shape[1]):
                score += fits[basket, orders.contexts[order, affinity]]
            if has_past and score > best_score:
                overlap, wanted = 0, orders.shares[order] * (starts[basket + 1] - starts[basket])
                for line in range(starts[basket], starts[basket + 1]):
                    overlap += last_buyers[items[line]] == person
                score -= _OVERLAP_WEIGHT * abs(overlap - wanted) / np.sqrt(1 + wanted)
            if score > best_score:
                best, best_score = place, score
        basket = chosen[order] = pools.baskets[best]
        pools.ends[pool] -= 1
        pools.baskets[best] = pools.baskets[pools.ends[pool]]
        for line in range(starts[basket], starts[basket + 1]):
            last_buyers[items[line]] = person


class _LineState(NamedTuple):
    starts: Counts
    items: NDArray[np.int32]
    orders: Counts
    needed: Mask
    """The lines that repeat another of their person's, or that another repeats."""
    by_item: Counts
    """The lines of item k are `by_item[item_starts[k]:item_starts[k + 1]]`."""
    item_starts: Counts
    places: Counts
    """Where each line stands in `by_item`."""
    hashes: Hashes
    """Of each order's basket."""
    item_hashes: Hashes

    @staticmethod
    def of(baskets: Itemsets, owners: Counts, size: int) -> "_LineState":
        orders, by_item = baskets.row_index, np.argsort(baskets.items, kind="stable")
        bought, places = groups_of(owners[orders], baskets.items)[0], np.empty_like(by_item)
        places[by_item] = np.arange(len(by_item))
        needed, item_starts = np.bincount(bought)[bought] > 1, starts_of(baskets.item_counts(size))
        words = baskets.hashes.copy(), item_hashes(size)
        return _LineState(baskets.starts, baskets.items.copy(), orders, needed, by_item, item_starts, places, *words)


@kernel
def _sort_out(orders: _OrderState, lines: _LineState, leeway: Leeway, movable: Counts, state: RandomState) -> None:
    """Orders exchange items that suit each other's season and kind far better than their own."""
    for _ in range(_SORTING_ROUNDS):
        for line in movable:
            other = movable[below(state, len(movable))]
            if _gain(orders, lines, line, other) > _MIN_GAIN:
                _exchanged(orders, lines, leeway.refused, line, other)


@kernel
def _exchange(
    orders: _OrderState, lines: _LineState, leeway: Leeway, last_buyers: Counts, last_orders: Counts, state: RandomState
) -> None:
    """An order with too few repeats gives a new item to a stranger's order, for one that its person has had before."""
    past = owed = 0
    for order in range(len(orders.people)):
        person, start, end = orders.people[order], lines.starts[order], lines.starts[order + 1]
        if order == 0 or orders.people[order - 1] != person:
            past = start
        wanted = int(orders.shares[order] * (end - start) + 0.5) if past < start else 0
        # What earlier orders could not get is made up a little at a time.
        extra = min(max(owed, 0), wanted // 5)
        lacking = wanted + extra
        for line in range(start, end):
            lacking -= last_buyers[lines.items[line]] == person
            last_orders[lines.items[line]] = order
        offset = below(state, end - start)
        for step in range(end - start):
            line = start + (offset + step) % (end - start)
            if last_buyers[lines.items[line]] == person or not leeway.free[lines.items[line]]:
                continue
            for _ in range(_TRIES if lacking > 0 else 0):
                earlier = past + below(state, start - past)
                item = lines.items[earlier]
                if not leeway.free[item] or last_orders[item] == order:
                    continue
                first = lines.item_starts[item]
                other = lines.by_item[first + below(state, lines.item_starts[item + 1] - first)]
                suits = uniform(state) < np.exp(_gain(orders, lines, line, other) / 2)
                if suits and _exchanged(orders, lines, leeway.refused, line, other):
                    lines.needed[line] = lines.needed[earlier] = True
                    last_orders[item] = order
                    lacking -= 1
                    break
        owed += lacking - extra
        for line in range(start, end):
            last_buyers[lines.items[line]] = person


@helper
def _gain(orders: _OrderState, lines: _LineState, line: int, other: int) -> float:
    """The logarithm of how much likelier two lines' items would be in each other's orders."""
    given, taken, gain = lines.items[line], lines.items[other], 0.0
    for affinity in range(orders.contexts.shape[1]):
        here, there = orders.contexts[lines.orders[line], affinity], orders.contexts[lines.orders[other], affinity]
        gain += orders.lifts[taken, here] - orders.lifts[taken, there]
        gain += orders.lifts[given, there] - orders.lifts[given, here]
    return gain


@helper
def _exchanged(orders: _OrderState, lines: _LineState, refused: Hashes, line: int, other: int) -> bool:
    """Swap the items of two lines, unless a rule stands against it or the other's person needs theirs."""
    ours, theirs, given, taken = lines.orders[line], lines.orders[other], lines.items[line], lines.items[other]
    if lines.needed[other] or orders.people[ours] == orders.people[theirs]:
        return False
    for place in range(lines.starts[ours], lines.starts[ours + 1]):
        if lines.items[place] == taken:
            return False
    for place in range(lines.starts[theirs], lines.starts[theirs + 1]):
        if lines.items[place] == given:
            return False
    change = lines.item_hashes[taken] - lines.item_hashes[given]
    for basket in (
        lines.hashes[ours],
        lines.hashes[theirs],
        lines.hashes[ours] + change,
        lines.hashes[theirs] - change,
    ):
        if _contains(refused, basket):
            return False
    lines.hashes[ours] += change
    lines.hashes[theirs] -= change
    lines.items[line], lines.items[other] = taken, given
    lines.by_item[lines.places[line]], lines.by_item[lines.places[other]] = other, line
    lines.places[line], lines.places[other] = lines.places[other], lines.places[line]
    return True
