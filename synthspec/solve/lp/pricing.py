"""Pricing: find transactions whose itemsets are worth the most at given duals.

Exact pricing also gives a lower bound, for any duals. Heuristic pricing is a local search from seed transactions.
"""

from typing import Any, NamedTuple

import numpy as np
from pyomo.core import Binary, ConcreteModel, ConstraintList, Objective, Var, quicksum

from synthspec.core.bounds import Bounds
from synthspec.core.hashes import contains, locate
from synthspec.core.itemsets import Counts, Floats, Hashes, Items, Itemsets, Mask, item_hashes, starts_of
from synthspec.core.jit import RandomState, below, helper, kernel, random_state
from synthspec.problem.rules import Rules
from synthspec.solve.budget import Budget
from synthspec.solve.lp.columns import values_of
from synthspec.solve.lp.highs import Highs
from synthspec.solve.support_constraints import SupportConstraints

MAX_ENUMERATED_ITEMS = 21
SLACK = 1e-6
"""By how much HiGHS may misjudge the best column. A bound gives this much away for each row."""
_PATIENCE = 4
_UNPRICED_ITEMS = 64
_contains = helper(contains)


def price_exactly(
    constraints: SupportConstraints, duals: Floats, pool: Itemsets, rules: Rules, budget: Budget, wanted: int = 1
) -> tuple[Itemsets, float]:
    """Transactions outside the pool that would help, if any, and a bound on the weighted violation of any dataset.

    The bound is Lagrangian, so it holds for any duals no larger than the weights, optimal or not: it is what the
    constraints are worth at these prices, less the most that `rows` rows within the hard rules can be worth.
    """
    if enumerable(rules):
        known, others = _best_of_all(constraints.itemsets, duals, len(pool) + wanted, rules, budget), -np.inf
    else:
        known, others = _best_by_branching(constraints.itemsets, duals, pool, rules, budget)
    known, _ = Itemsets.concat([known, rules.duplicates.listed]).distinct()
    known = known.take(rules.allows(known))
    columns = Bounds(known, *rules.duplicates.of(known))
    values = values_of(known, constraints.itemsets, duals)
    entering = np.flatnonzero((values > SLACK) & (columns.high > 0) & (pool.find(known) < 0))
    entering = entering[np.argsort(-values[entering], kind="stable")[:wanted]]
    priced = duals != 0
    worth = np.sum(duals[priced] * np.where(duals > 0, constraints.low, constraints.high)[priced])
    return known.take(entering), float(worth) - _max_worth(columns, values, others, rules.rows)


def enumerable(rules: Rules) -> bool:
    """Whether every transaction can be priced, though there may be too many to list in a model."""
    return len(rules.catalog) <= MAX_ENUMERATED_ITEMS and rules.duplicates.other > 0


def _best_of_all(itemsets: Itemsets, duals: Floats, more: int, rules: Rules, budget: Budget) -> Itemsets:
    """The best transactions: enough to fill the rows, and `more`. Here a transaction is the number with its bits."""
    size, column = len(rules.catalog), rules.catalog.column
    bits, every = 1 << np.arange(size), np.arange(1 << size, dtype=np.uint32)
    values = np.bincount(itemsets.sum_over_items(bits), duals, len(every))
    values[rules.ruled_out.sum_over_items(bits)] = -np.inf
    for bit in bits:
        halves = values.reshape(-1, 2, bit)
        halves[:, 1] += halves[:, 0]
    lengths = np.bitwise_count(every)
    allowed = (lengths >= min(rules.min_length, size + 1)) & (lengths <= min(rules.max_length, size))
    allowed &= np.isfinite(values)
    for number in range(rules.catalog.columns):
        allowed &= np.bitwise_count(every & int(bits[column == number].sum())) == 1
    allowed[rules.duplicates.listed.sum_over_items(bits)] = False
    best, enough = np.flatnonzero(allowed), rules.rows // rules.duplicates.other + 1 + more
    # Protected transactions are known by their hashes alone, so as many more are taken, and then they are left out.
    taken = min(enough + len(rules.protected), len(best))
    best = best[values[best] >= np.partition(values[best], -taken)[-taken]] if taken else best
    best = best[np.lexsort((lengths[best], -values[best]))[:taken]]  # Short ones win ties, of which there are many.
    row_index, items = np.nonzero(best[:, None] & bits)
    found = Itemsets.from_cells(row_index, items, len(best))
    found = found.take(np.flatnonzero(locate(rules.protected, found.hashes) < 0)[:enough])
    budget.spend(0.004 * size * len(every) + 2 * len(found))
    return found


def _best_by_branching(
    itemsets: Itemsets, duals: Floats, pool: Itemsets, rules: Rules, budget: Budget
) -> tuple[Itemsets, float]:
    """The pool with the best other transaction, and a bound on the value of any that is not among them or listed."""
    if rules.duplicates.other == 0:
        return pool, -np.inf
    known, _ = Itemsets.concat([pool, rules.duplicates.listed]).distinct()
    # Columns at their upper bound would win again and again, so the pricing problem is told to pass them by.
    passed = known.take(values_of(known, itemsets, duals) > SLACK)
    while True:
        solution, bound = Highs(_pricing_model(itemsets, duals, passed, rules), budget).branch(budget)
        held = [] if solution is None else [np.flatnonzero(solution.values[: len(rules.catalog)] > 0.5).tolist()]
        found = Itemsets.of(held)
        # A protected transaction is passed by once it turns up. Until then it only makes the bound weaker.
        if budget.spent or -bound <= SLACK or (locate(rules.protected, found.hashes) < 0).all():
            return Itemsets.concat([pool, found]), SLACK - bound
        passed = Itemsets.concat([passed, found])


def _max_worth(columns: Bounds, values: Floats, best_other: float, rows: int) -> float:
    """Fill the rows greedily, from the known columns and from any number of others worth `best_other`."""
    room = np.r_[np.maximum(columns.high - columns.low, 0), rows]
    worth = np.r_[values, best_other]
    order = np.argsort(-worth, kind="stable")
    taken = np.diff(np.minimum(np.r_[0, np.cumsum(room[order])], max(rows - columns.low.sum(), 0)))
    return float(np.sum(columns.low * values) + np.sum(taken[taken > 0] * worth[order][taken > 0]))


def _pricing_model(itemsets: Itemsets, duals: Floats, passed: Itemsets, rules: Rules) -> ConcreteModel:
    """Choose the items of an allowed transaction, other than those `passed`, that holds the most in duals."""
    size, column = len(rules.catalog), rules.catalog.column
    priced = np.flatnonzero(duals)
    model = ConcreteModel(name="pricing")
    model.has = Var(range(size), domain=Binary)
    model.holds = Var(range(len(priced)), bounds=(0, 1))
    model.length = Var(bounds=(rules.min_length, max(min(rules.max_length, size), rules.min_length)))
    model.rules = ConstraintList()

    def held(items: Any) -> Any:
        return quicksum(model.has[item] for item in items)

    model.rules.add(held(range(size)) == model.length)
    for number in range(rules.catalog.columns):
        model.rules.add(held(np.flatnonzero(column == number).tolist()) == 1)
    for itemset in rules.ruled_out.tolist():
        model.rules.add(held(itemset) <= len(itemset) - 1)
    for transaction in passed.tolist():
        model.rules.add(2 * held(transaction) - model.length <= len(transaction) - 1)
    terms = list(zip(duals[priced].tolist(), model.holds.values(), strict=True))
    for (dual, holds), itemset in zip(terms, itemsets.take(priced).tolist(), strict=True):
        if dual < 0:
            model.rules.add(holds >= held(itemset) - len(itemset) + 1)
        else:
            for item in itemset:
                model.rules.add(holds <= model.has[item])
    model.reduced_cost = Objective(expr=quicksum(-dual * holds for dual, holds in terms))
    return model


class PricedColumns(NamedTuple):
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


class _PricedRow(NamedTuple):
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
    choices: Counts
    """The items that may be flipped: the `offered` ones, and then the seed's own."""
    offered: int


class _FlipRules(NamedTuple):
    column: Items
    min_length: int
    max_length: int
    item_hashes: Hashes
    tabu: Hashes
    """Ascending hashes of transactions that are of no use."""
    flip_cost: float
    repair_reward: float
    """What a flip earns by bringing the row nearer to the rules; more than any slope."""


class _Paths(NamedTuple):
    flips: Counts
    """(seed, step): the item flipped."""
    steps: Counts
    gains: Floats
    """(seed, 2), as is `steps`: for the first path that pays, and for the best."""


def price_heuristically(
    itemsets: Itemsets,
    duals: Floats,
    seeds: Itemsets,
    rules: Rules,
    tabu: Hashes,
    flip_cost: float,
    rng: np.random.Generator,
    budget: Budget,
) -> PricedColumns:
    """Up to two allowed transactions near each seed: the first that beats it, and the best. None is in `tabu`."""
    size = len(rules.catalog)
    priced = np.flatnonzero((np.abs(duals) > 1e-7) & (itemsets.lengths > 0))
    penalty = 4 * float(np.abs(duals[priced]).sum()) + 1
    named = Itemsets.concat([itemsets.take(priced), rules.ruled_out])
    values = np.r_[duals[priced], np.full(len(rules.ruled_out), -4 * penalty)]
    counts = named.item_counts(size)
    naming = named.row_index[np.argsort(named.items, kind="stable")]
    prices = _Prices(named.starts, named.items, values, starts_of(counts), naming)
    single = named.lengths == 1
    slope = np.bincount(named.take(single).items, values[single], size).astype(float)
    tabu = np.union1d(tabu, rules.duplicates.banned)
    lengths = int(rules.min_length), int(rules.max_length)
    limits = _FlipRules(rules.catalog.column.astype(np.int32), *lengths, item_hashes(size), tabu, flip_cost, penalty)

    # Items without a price all look alike, so a sample of them does. It must offer a value for each column.
    shuffled = rng.permutation(size)
    _, one_each = np.unique(rules.catalog.column[shuffled], return_index=True)
    offered = counts > 0
    offered[shuffled[one_each]] = offered[shuffled[: _UNPRICED_ITEMS + 2 * rules.min_length]] = True
    choices = np.r_[shuffled[offered[shuffled]], np.zeros(seeds.lengths.max(initial=0), np.int64)]
    (held, flipped), filled = np.zeros((2, size), bool), np.zeros(rules.catalog.columns, np.int64)
    lacking, lacking_sum = named.lengths.copy(), named.sum_over_items(np.arange(size))
    row = _PricedRow(held, slope, lacking, lacking_sum, filled, flipped, choices, int(offered.sum()))
    steps, gains = np.zeros((len(seeds), 2), np.int64), np.zeros((len(seeds), 2))
    paths = _Paths(np.zeros((len(seeds), 48 + max(rules.min_length, rules.catalog.columns)), np.int64), steps, gains)
    work = _local_search((seeds.starts, seeds.items), prices, row, limits, paths, random_state(rng))
    budget.spend(1000 + 0.004 * work + len(seeds))

    steps[steps[:, 0] == steps[:, 1], 0] = 0
    seed, which = np.nonzero(steps)
    flips = steps[seed, which]
    found = _flipped(seeds.take(seed), paths.flips[seed], flips)
    kept = rules.allows(found) & (rules.duplicates.of(found)[1] > 0)
    return PricedColumns(found.take(kept), seed[kept], gains[seed, which][kept], flips[kept])


def _flipped(rows: Itemsets, paths: Counts, flips: Counts) -> Itemsets:
    row_index, step = np.nonzero(np.arange(paths.shape[1]) < flips[:, None])
    cells = np.setxor1d(rows.row_index << 32 | rows.items, row_index << 32 | paths[row_index, step], assume_unique=True)
    return Itemsets.from_cells(cells >> 32, cells & 0xFFFFFFFF, len(rows))


@kernel
def _local_search(
    seeds: tuple, prices: _Prices, row: _PricedRow, limits: _FlipRules, paths: _Paths, state: RandomState
) -> int:
    """Walk from each seed, flipping no item twice and taking the best flip even when it loses. Returns the work."""
    (starts, items), choices, work = seeds, row.choices, 0
    for seed in range(len(starts) - 1):
        length = starts[seed + 1] - starts[seed]
        count, key = row.offered + length, np.uint64(0)
        for place in range(length):
            choices[row.offered + place] = items[starts[seed] + place]
            item = choices[row.offered + place]
            work += _flip(item, prices, row, limits)
            key += limits.item_hashes[item]
        gain, best, step, idle = 0.0, -np.inf, 0, 0
        violation = _violation(length, row, limits)
        while step < paths.flips.shape[1] and idle < _PATIENCE:
            # Half of the walks open with a random flip, so that equal seeds lead to different columns.
            offset = below(state, count)
            wander = step == 0 and below(state, np.int64(2)) == 0
            item = choices[offset] if wander else _best_flip(count, offset, length, violation, row, limits)
            if item < 0:
                break
            adding = not row.held[item]
            gain += row.slope[item] if adding else -row.slope[item]
            key = key + limits.item_hashes[item] if adding else key - limits.item_hashes[item]
            length += 1 if adding else -1
            work += count + _flip(item, prices, row, limits)
            row.flipped[item] = True
            paths.flips[seed, step] = item
            step += 1
            before, violation = violation, _violation(length, row, limits)
            idle += violation >= before
            net = gain - limits.flip_cost * step
            if violation == 0 and net > best + 1e-9 and not _contains(limits.tabu, key):
                if best <= 0:
                    paths.steps[seed, 0], paths.gains[seed, 0] = step, gain
                paths.steps[seed, 1], paths.gains[seed, 1] = step, gain
                best, idle = net, 0
        for item in choices[:count]:
            row.flipped[item] = False
            if row.held[item]:
                work += _flip(item, prices, row, limits)
    return work


@helper
def _flip(item: int, prices: _Prices, row: _PricedRow, limits: _FlipRules) -> int:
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
def _best_flip(count: int, offset: int, length: int, violation: int, row: _PricedRow, limits: _FlipRules) -> int:
    """A row within the rules may step outside them and must then head back, which makes a swap of two flips."""
    best, chosen = -np.inf, -1
    for place in range(offset, offset + count):
        item = row.choices[place if place < count else place - count]
        if row.flipped[item]:
            continue
        sign = -1 if row.held[item] else 1
        value = sign * row.slope[item]
        if violation:
            repaired = _length_violation(length, limits) - _length_violation(length + sign, limits)
            if limits.column[item] >= 0:
                filled = row.filled[limits.column[item]]
                repaired += abs(filled - 1) - abs(filled + sign - 1)
            value += repaired * limits.repair_reward
        if value > best + 1e-9:
            best, chosen = value, item
    return chosen


@helper
def _length_violation(length: int, limits: _FlipRules) -> int:
    return max(limits.min_length - length, length - limits.max_length, 0)


@helper
def _violation(length: int, row: _PricedRow, limits: _FlipRules) -> int:
    violation = _length_violation(length, limits)
    for column in range(len(row.filled)):
        violation += abs(row.filled[column] - 1)
    return violation
