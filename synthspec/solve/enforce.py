"""The one mechanism that makes any backend's rows meet the hard rules.

Rows that break a rule are drawn again while that works, then edited, more and more. What is still missing comes from
a list of every transaction that the rules allow, and if that list runs out the rules cannot hold.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Counts, Floats, Itemsets, Mask
from synthspec.models.draws import in_proportion, rank_among_equals
from synthspec.models.implied import implied_columns
from synthspec.models.model import Model
from synthspec.problem.rules import Rules

REDRAWS = 8
EDITS = 60
LISTING_STEPS = 2_000_000


def enforce(
    rows: Itemsets, rules: Rules, model: Model | None, rng: np.random.Generator, spare: Mask | None = None
) -> Itemsets:
    """Exactly `rules.rows` rows that meet the rules, with as many of `rows` as can stay. Their order is not random.

    `spare` marks the items that edits should try to make do with.
    """
    bounds = rules.duplicates
    if len(rows) == rules.rows == bounds.other and not (len(bounds) or len(bounds.banned)) and rules.allows(rows).all():
        return rows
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

    frequencies = rows.item_counts(len(rules.catalog)) + 0.01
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
        kept, refused = _admit(kept, edited, rules)
    return kept if len(kept) == rules.rows else _filled_from_list(kept, rules)


def _admit(kept: Itemsets, candidates: Itemsets, rules: Rules) -> tuple[Itemsets, Itemsets]:
    """`kept` with as many candidates as the rules take, and the candidates that they refuse."""
    room = rules.duplicates.of(candidates)[1]
    fits = rules.allows(candidates) & (room > 0)
    if (room[fits] < rules.rows).any():
        fits &= rank_among_equals(np.concatenate([kept.hashes, candidates.hashes]))[len(kept) :] < room
    taken = np.flatnonzero(fits)[: rules.rows - len(kept)]
    return Itemsets.concat([kept, candidates.take(taken)]), candidates.take(~fits)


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
    for itemset in rules.forbidden.tolist():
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
    forbidden = [set(itemset) for itemset in rules.forbidden.tolist()]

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
        elif not any(itemset.issubset(row) for itemset in forbidden):
            if len(row) >= max(columns, rules.min_length):
                yield row
            stack.append(children(row, first_free))
    raise SpecError(f"A long search found too few rows that meet the hard rules ({_names(rules)}). Loosen one of them.")


def _names(rules: Rules) -> str:
    return ", ".join(words.partition(":")[0] for words in rules.in_force())
