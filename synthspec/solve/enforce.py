"""The one mechanism that makes any backend's rows meet the hard rules.

Rows that break a rule are drawn again while that works, then edited, ever more boldly. What is still missing comes
from a list of every transaction that the rules allow, and if that list runs out the rules cannot hold.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from synthspec.backends.draws import in_proportion, rank_among_equals
from synthspec.backends.implied import implied_columns
from synthspec.backends.model import Model
from synthspec.constraints.rules import Rules
from synthspec.errors import SpecError
from synthspec.transactions import Floats, Itemsets, Mask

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
    if len(rows) == rules.rows == bounds.other and not len(bounds.listed) and rules.allows(rows).all():
        return rows
    owed = bounds.listed.take(np.repeat(np.arange(len(bounds.low)), bounds.low))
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
    nothing = np.zeros(len(frequencies), bool)
    # Rows that look like a table's stay so, and none gets shorter than the shortest, unless that is in the way.
    catalog = replace(rules.catalog, column=implied_columns(rows, rules.catalog))
    shortest = np.clip(rows.lengths.min(initial=rules.max_length), rules.min_length, rules.max_length)
    usual = replace(rules, catalog=catalog, min_length=int(shortest))
    for attempt in range(EDITS):
        refused = refused.take(np.arange(min(len(refused), rules.rows - len(kept))))
        if not len(refused):
            break
        boldness = attempt / EDITS
        shape = usual if boldness < 0.5 and not rules.only_frequent else rules
        favoured = spare if spare is not None and boldness < 0.25 else True
        edited = _edited(refused, shape, frequencies ** (1 - boldness), favoured | nothing, boldness, rng)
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
    rows: Itemsets, rules: Rules, weights: Floats, favoured: Mask, boldness: float, rng: np.random.Generator
) -> Itemsets:
    """Each row, less what breaks a rule, and refilled to a value in every column and an allowed length."""
    column, columns = rules.catalog.column, rules.catalog.columns
    too_common = rules.allows(rows)
    if rules.only_frequent:
        lengths = rows.lengths - too_common
    else:
        stretched = too_common & (rows.lengths != columns) & (rng.random(len(rows)) < boldness)
        lengths = rows.lengths + stretched * rng.integers(-1, 3, len(rows))
    free_wanted = np.maximum(np.clip(lengths, rules.min_length, rules.max_length) - columns, 0)

    shuffled = np.argsort(2 * rows.owners + ~favoured[rows.items] + rng.random(len(rows.items)))
    owners, items = rows.owners, rows.items[shuffled]
    dropped = too_common[owners] & (
        (rank_among_equals(owners) == 0) | (rng.random(len(items)) < favoured[items] * boldness / 4)
    )
    for itemset in rules.forbidden.tolist():
        inside = np.flatnonzero(np.isin(items, itemset) & ~dropped)
        dropped[inside[rank_among_equals(owners[inside]) == len(itemset) - 1]] = True
    owners, items = owners[~dropped], items[~dropped]

    # Fresh items queue behind each row's own, and each column and the free items take from the front.
    everyone = np.arange(len(rows))
    for group in range(-1, columns):
        takers = np.repeat(everyone, 2 * free_wanted) if group < 0 else everyone
        if (column == group).any():
            owners = np.concatenate([owners, takers])
            items = np.concatenate(
                [items, in_proportion(weights * (column == group) * (favoured + 1e-9), len(takers), rng)]
            )
    first = rank_among_equals(owners * len(column) + items) == 0
    owners, items = owners[first], items[first]
    places: Mask = rank_among_equals(owners * (columns + 1) + column[items] + 1) < np.where(
        column[items] < 0, free_wanted[owners], 1
    )
    return Itemsets.from_cells(owners[places], items[places], len(rows))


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
    in_force = {
        "suppress": len(rules.suppressed),
        "forbid": len(rules.forbidden),
        "length": rules.min_length > 1 or rules.max_length < len(rules.catalog),
        "max_duplicates": rules.max_duplicates is not None,
        "infrequent_duplicates": rules.infrequent_duplicates is not None,
        "only_frequent": rules.only_frequent,
        "duplicates_within": rules.banded.lengths.any(),
        "no copies of unique source rows": len(rules.protected),
    }
    return ", ".join(name for name, applies in in_force.items() if applies) or "no empty rows"
