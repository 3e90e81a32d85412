"""The one mechanism that makes any backend's rows meet the hard rules.

Rows that break a rule are drawn again while that works, then edited, more and more. What is still missing comes from
a list of every transaction that the rules allow, and if that list runs out the rules cannot hold.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Counts, Floats, Items, Itemsets, Mask, starts_of
from synthspec.core.jit import RandomState, Wide, helper, kernel, random_state, uniform
from synthspec.models.draws import in_proportion, rank_among_equals
from synthspec.models.implied import implied_columns
from synthspec.models.model import Model
from synthspec.problem.containment import containments
from synthspec.problem.rules import Rules

REDRAWS = 8
EDITS = 60
LISTING_STEPS = 2_000_000
# In the place of excluded values, a value has room for as many rows again, unless a row has begun again so often.
MAX_RESTARTS = 12


def enforce(
    rows: Itemsets, rules: Rules, model: Model | None, rng: np.random.Generator, spare: Mask | None = None
) -> Itemsets:
    """Exactly `rules.rows` rows that meet the rules, with as many of `rows` as can stay. Their order is not random.

    `spare` marks the items that edits should try to make do with.
    """
    bounds = rules.duplicates
    if len(rows) == rules.rows == bounds.other and not (len(bounds) or len(bounds.banned)) and rules.allows(rows).all():
        return rows
    frequencies = rows.item_counts(len(rules.catalog)) + 0.01
    # Drawing such rows again would make rare values rarer still, since they are the ones to go wrong.
    rows = without_excluded(rows, rules, frequencies, 0, rng)
    owed = bounds.as_rows(bounds.low)
    if len(owed):
        rows = rows.take(rank_among_equals(rows.hashes) >= bounds.of(rows)[0])
    kept, refused = _admit(owed, rows, rules)
    if len(kept) == rules.rows:
        return kept

    for _ in range(REDRAWS if model else 0):
        assert model
        missing = rules.rows - len(kept)
        kept, _ = _admit(kept, model.sample(min(4 * missing + 64, rules.rows + 64), rng), rules)
        if rules.rows - len(kept) > 0.9 * missing or len(kept) == rules.rows:
            break

    # Rows that look like a table's stay so, and none gets shorter than the shortest, unless that is in the way.
    catalog = replace(rules.catalog, column=implied_columns(rows, rules.catalog))
    shortest = np.clip(rows.lengths.min(initial=rules.max_length), rules.min_length, rules.max_length)
    usual = replace(rules, catalog=catalog, min_length=int(shortest))
    for attempt in range(EDITS):
        refused = refused.take(np.arange(min(len(refused), rules.rows - len(kept))))
        if not len(refused):
            break
        strength = attempt / EDITS
        shape = usual if strength < 0.5 and not rules.only_frequent else rules
        favoured = spare if spare is not None and strength < 0.25 else np.ones(len(frequencies), bool)
        edited = _edited(refused, shape, frequencies ** (1 - strength), favoured, strength, rng)
        kept, refused = _admit(kept, without_excluded(edited, rules, frequencies, 0.1 + strength, rng), rules)
    return kept if len(kept) == rules.rows else _filled_from_list(kept, rules)


def _admit(kept: Itemsets, candidates: Itemsets, rules: Rules) -> tuple[Itemsets, Itemsets]:
    """`kept` with as many candidates as the rules take, and the candidates that they refuse."""
    room = rules.duplicates.of(candidates)[1]
    fits = rules.allows(candidates) & (room > 0)
    if (room[fits] < rules.rows).any():
        fits &= rank_among_equals(np.concatenate([kept.hashes, candidates.hashes]))[len(kept) :] < room
    taken = np.flatnonzero(fits)[: rules.rows - len(kept)]
    return Itemsets.concat([kept, candidates.take(taken)]), candidates.take(~fits)


def without_excluded(
    rows: Itemsets, rules: Rules, frequencies: NDArray, disorder: float, rng: np.random.Generator
) -> Itemsets:
    """Where two values exclude each other, the rarer one stays, since it says more. `disorder` blurs that order."""
    wrong = rules.holds_excluded(rows)
    if not wrong.any():
        return rows
    broken = rows.take(wrong)
    keys = np.log(frequencies[broken.items]) + 10 * disorder * rng.standard_normal(len(broken.items))
    return Itemsets.concat([rows.take(~wrong), mended(broken, keys, rules, frequencies, rng)])


def mended(rows: Itemsets, keys: Floats, rules: Rules, frequencies: NDArray, rng: np.random.Generator) -> Itemsets:
    """Of two values that exclude each other, that with the higher key is replaced, if anything can take its place."""
    items, column = rows.items[np.lexsort((keys, rows.row_index))], rules.catalog.column
    by_column = np.argsort(column, kind="stable").astype(np.int32)
    choices = _Choices(
        column, starts_of(np.bincount(column + 1)), by_column, frequencies, frequencies.copy(), *rules.apart
    )
    _replace_excluded(rows.starts, items, choices, random_state(rng))
    return Itemsets.from_cells(rows.row_index[items >= 0], items[items >= 0], len(rows))


class _Choices(NamedTuple):
    column: Items
    starts: Counts
    """The values of column c are `values[starts[c + 1]:starts[c + 2]]`."""
    values: Items
    weights: Floats
    room: Floats
    """How many more rows each value may get."""
    slot: Items
    apart: Mask


@kernel
def _replace_excluded(starts: Counts, items: Items, choices: _Choices, state: RandomState) -> None:
    """An item that an earlier one excludes gives way to another of its column. A free one that cannot becomes -1.

    Rare values are in few exclusions, and would take every place. So if no value with room fits, the item goes first.
    """
    for row in range(len(starts) - 1):
        own, place, restarts = items[starts[row] : starts[row + 1]], 1, 0
        while place < len(own):
            old = own[place]
            if old >= 0 and _conflicts(old, own[:place], choices):
                new = _replacement(own, place, choices, restarts < MAX_RESTARTS, state)
                if new == old and restarts < MAX_RESTARTS:
                    for earlier in range(place, 0, -1):
                        own[earlier] = own[earlier - 1]
                    own[0], place, restarts = old, 0, restarts + 1
                else:
                    own[place] = new
                    choices.room[old] += 1
                    choices.room[new] -= new >= 0
            place += 1


@helper
def _replacement(own: Items, place: Wide, choices: _Choices, needs_room: bool, state: RandomState) -> np.int32:
    """By frequency, of the values that fit the earlier items. If none does, the item itself, or -1 for a free one."""
    column, total = choices.column[own[place]], 0.0
    chosen = own[place] if column >= 0 else -1
    for value in choices.values[choices.starts[column + 1] : choices.starts[column + 2]]:
        has_room = choices.room[value] >= 1 or not needs_room
        if has_room and not _conflicts(value, own[:place], choices) and not _holds(own, value):
            weight = choices.weights[value] * 1e-4 ** _conflicts(value, own[place + 1 :], choices)
            total += weight
            if uniform(state) * total <= weight:
                chosen = value
    return np.int32(chosen)


@helper
def _holds(items: Items, wanted: int) -> bool:
    found = False
    for item in items:
        found |= item == wanted
    return found


@helper
def _conflicts(item: int, others: Items, choices: _Choices) -> int:
    count = 0
    for other in others:
        count += other >= 0 and choices.apart[choices.slot[item], choices.slot[other]]
    return count


def _edited(
    rows: Itemsets, rules: Rules, weights: Floats, favoured: Mask, strength: float, rng: np.random.Generator
) -> Itemsets:
    """Each row, less what breaks a rule, and refilled to a value in every column and an allowed length."""
    # A row that was refused although its items are allowed has too many copies, so it must become another.
    duplicated = rules.allows(rows)
    free_items = _free_items_wanted(rows, rules, duplicated, strength, rng)
    row_index, items = _surviving_items(rows, rules, duplicated, favoured, strength, rng)
    return _refilled(row_index, items, free_items, rules.catalog, weights * (favoured + 1e-9), rng)


def _free_items_wanted(
    rows: Itemsets, rules: Rules, duplicated: Mask, strength: float, rng: np.random.Generator
) -> Counts:
    """For each row, how many items it should have outside the single-valued columns."""
    columns = rules.catalog.columns
    if rules.only_frequent:
        lengths = rows.lengths - duplicated  # A shorter row is likelier to be a frequent itemset.
    else:
        resized = duplicated & (rows.lengths != columns) & (rng.random(len(rows)) < strength)
        lengths = rows.lengths + resized * rng.integers(-1, 3, len(rows))
    return np.maximum(np.clip(lengths, rules.min_length, rules.max_length) - columns, 0)


def _surviving_items(
    rows: Itemsets, rules: Rules, duplicated: Mask, favoured: Mask, strength: float, rng: np.random.Generator
) -> tuple[Counts, NDArray]:
    """The (row, item) pairs left when each duplicated row, and each forbidden itemset, has lost an item or more."""
    row_index = rows.row_index
    # Within each row the items are shuffled, with the favoured ones first.
    items = rows.items[np.argsort(2 * row_index + ~favoured[rows.items] + rng.random(len(rows.items)))]
    is_first = rank_among_equals(row_index) == 0
    dropped = duplicated[row_index] & (is_first | (rng.random(len(items)) < favoured[items] * strength / 4))
    for itemset in rules.forbidden.take(np.unique(containments(rows, rules.forbidden)[1])).tolist():
        inside = np.flatnonzero(np.isin(items, itemset) & ~dropped)
        completes_it = rank_among_equals(row_index[inside]) == len(itemset) - 1
        dropped[inside[completes_it]] = True
    return row_index[~dropped], items[~dropped]


def _refilled(
    row_index: Counts, items: NDArray, free_items: Counts, catalog: Catalog, weights: Floats, rng: np.random.Generator
) -> Itemsets:
    """Drawn items queue behind each row's own. Each column then takes the first of its values, and so do free items."""
    column, rows = catalog.column, np.arange(len(free_items))
    for group in np.unique(column):
        takers = np.repeat(rows, 2 * free_items) if group < 0 else rows
        drawn = in_proportion(weights * (column == group), len(takers), rng)
        row_index, items = np.concatenate([row_index, takers]), np.concatenate([items, drawn])
    is_new = rank_among_equals(row_index * len(column) + items) == 0
    row_index, items = row_index[is_new], items[is_new]
    place_in_queue = rank_among_equals(row_index * (catalog.columns + 1) + column[items] + 1)
    taken = place_in_queue < np.where(column[items] < 0, free_items[row_index], 1)
    return Itemsets.from_cells(row_index[taken], items[taken], len(rows))


def _filled_from_list(kept: Itemsets, rules: Rules) -> Itemsets:
    bounds = rules.duplicates
    listing = iter(bounds.listed.tolist()) if bounds.other == 0 else _allowed_transactions(rules)
    while len(kept) < rules.rows and (batch := list(islice(listing, 4096))):
        candidates = Itemsets.of(batch)
        candidates = candidates.take(rules.allows(candidates))
        copies = 1
        while len(kept) < rules.rows and len(candidates):
            kept, refused = _admit(kept, candidates.take(np.tile(np.arange(len(candidates)), copies)), rules)
            candidates = candidates.take(refused.find(candidates) < 0)
            copies *= 2
    if len(kept) < rules.rows:
        raise SpecError(
            f"The hard rules ({_names(rules)}) leave room for {len(kept):,} of the {rules.rows:,} rows. "
            "Loosen one of them, or lower rows."
        )
    return kept


def _allowed_transactions(rules: Rules) -> Iterator[tuple[int, ...]]:
    """Depth first, every transaction that passes the rules on columns, length and forbidden itemsets."""
    column, columns = rules.catalog.column, rules.catalog.columns
    values = [np.flatnonzero(column == group).tolist() for group in range(columns)]
    free = np.flatnonzero(column < 0).tolist()
    forbidden, (slot, apart) = [set(itemset) for itemset in rules.forbidden.tolist()], rules.apart

    def children(row: tuple[int, ...], first_free: int) -> Iterator[tuple[tuple[int, ...], int]]:
        if len(row) < columns:
            return (((*row, item), 0) for item in values[len(row)])
        end = len(free) - max(rules.min_length - len(row) - 1, 0) if len(row) < rules.max_length else 0
        return (((*row, free[place]), place + 1) for place in range(first_free, end))

    stack: list[Iterator[tuple[tuple[int, ...], int]]] = [iter([((), 0)])]
    for _ in range(LISTING_STEPS + 4 * rules.rows):
        if not stack:
            return
        row, first_free = next(stack[-1], (None, 0))
        if row is None:
            stack.pop()
        elif row and len(rules.exclusions) and apart[slot[row[-1]], slot[list(row)]].any():
            continue
        elif not any(itemset.issubset(row) for itemset in forbidden):
            if len(row) >= max(columns, rules.min_length):
                yield row
            stack.append(children(row, first_free))
    raise SpecError(f"A long search found too few rows that meet the hard rules ({_names(rules)}). Loosen one of them.")


def _names(rules: Rules) -> str:
    return ", ".join(words.partition(":")[0] for words in rules.in_force())
