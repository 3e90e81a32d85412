"""Fix a block of items together. The unknowns are how many rows have each pattern of the block's items."""

import numpy as np

from synthspec.core.itemsets import Counts, Items, Itemsets, Mask
from synthspec.models.draws import rank_among_equals
from synthspec.solve.search.bitsets import (
    IndexedRows,
    members,
    merged,
)
from synthspec.solve.search.editor import FLIP_TOLL, MAX_EASY_EFFORT, MIN_PATTERNS, Editor
from synthspec.solve.search.tabu import beyond

MAX_FAILURES = 4
OTHER_ITEMS_FLIPPED = 6
PROBES = 15


def count_patterns(editor: Editor, block: Mask) -> int:
    editor.budget.spend(2 * editor.rows.end)
    return len(np.unique(editor.rows.take().sum_over_items(editor.item_hashes * block)))


def fix_jointly(editor: Editor, item: int, block: Mask) -> bool:
    """Whether all supports within the block could be met. If not, the rows stay as they are."""
    within = editor.itemsets.sum_over_items(~block) == 0
    itemsets, before = Itemsets.concat([Itemsets.of([()]), editor.itemsets.take(within)]), editor.rows.copy()
    low, high = np.append(len(before), editor.low[within]), np.append(len(before), editor.high[within])

    def change(watched: Mask, counts: Counts, effort: int) -> bool:
        bounds = (low - counts)[watched], (high - counts)[watched]
        return _exchange(editor, item, block, itemsets.take(watched), *bounds, effort)

    if not (is_met := editor.until_met(low, high, lambda: editor.supports(itemsets), change, MAX_FAILURES)):
        editor.rows = before
    return is_met


def _exchange(
    editor: Editor, item: int, block: Mask, itemsets: Itemsets, low: Counts, high: Counts, effort: int
) -> bool:
    """Give some rows another pattern of the block's items: one that rows have, or one that is a flip away."""
    order, words = editor.rng.permutation(len(editor.rows)), editor.item_hashes * block
    rows = editor.rows.take(order)
    kinds, first, kind = np.unique(rows.sum_over_items(words), return_index=True, return_inverse=True)
    errors, present = np.clip(0, low, high), rows.take(first)
    near = _neighbours(editor, present, item, block, itemsets.take(errors != 0).items)
    near_kinds = near.sum_over_items(words)
    new = np.sort(np.unique(near_kinds, return_index=True)[1])
    new = new[~np.isin(near_kinds[new], kinds)]
    if effort > 1 and len(new) > effort * MIN_PATTERNS:
        new = new[_by_promise(editor, near.take(new), present, itemsets, errors)]
    models = Itemsets.concat([present, near.take(new[: effort * MIN_PATTERNS])])
    editor.budget.spend(1e6 + 4 * len(rows.items) + 20 * len(near.items) + len(itemsets.items) * len(models) / 64)

    bitsets, low, high = merged(IndexedRows.of(models, editor.rows.slot).holding(itemsets), low, high)
    movable = ~(editor.is_spared(rows.hashes[::-1])[::-1] & (effort <= MAX_EASY_EFFORT))
    room = np.stack([np.full(len(models), len(rows)), np.bincount(kind[movable], minlength=len(models))])
    tolls = np.full(room.shape, FLIP_TOLL)
    patterns = members(bitsets, np.arange(len(models))).T
    change = editor.search(patterns, room, tolls, np.minimum(low, high), high, 2 * effort)
    leaving = np.flatnonzero(rank_among_equals(kind) < -change.net[kind])
    coming = editor.rng.permutation(np.repeat(np.arange(len(models)), np.maximum(change.net, 0)))[: len(leaving)]
    leaving, brought = leaving[: len(coming)], block | (editor.soft.column >= 0)
    parts = rows.take(leaving).keep_items(~brought), models.take(coming).keep_items(brought)
    made = Itemsets.from_cells(
        np.concatenate([part.row_index for part in parts]),
        np.concatenate([part.items for part in parts]),
        len(coming),
    )
    # A row that cannot keep its other items takes those of its model.
    fits = editor.allowed(order[leaving], made) & editor.flips.has_usual_length(made)
    made = Itemsets.concat([made, models.take(coming)]).take(np.arange(len(made)) + len(made) * ~fits)
    allowed = editor.allowed(order[leaving], made)
    editor.replace(order[leaving[allowed]], made.take(allowed))
    return change.fits and bool(allowed.all()) and bool((low <= high).all())


def _by_promise(editor: Editor, new: Itemsets, present: Itemsets, itemsets: Itemsets, errors: Counts) -> Counts:
    """An order of the new patterns, by what each has beyond all sums of the present ones.

    It takes in turn one where that points the way of the errors, which is what fractions of rows would lack, and
    one with next to none, which can be made up for and so gives whole rows further ways to add up.
    """
    patterns = members(IndexedRows.of(present, editor.rows.slot).holding(itemsets), np.arange(len(present))).T
    probes = np.column_stack([errors, editor.rng.standard_normal((len(errors), PROBES))])
    probes, bitsets = beyond(patterns, probes, editor.rng), IndexedRows.of(new, editor.rows.slot).holding(itemsets)
    parts = np.array_split(np.arange(len(new)), len(new) // 2048 + 1)
    products = np.hstack([probes.T.astype(np.float32) @ members(bitsets, part).astype(np.float32) for part in parts])
    editor.budget.spend(len(errors) * (len(new) / 2 + 8 * len(present)))
    # Products with random vectors tell a length.
    lengths = np.sqrt((products[1:] ** 2).mean(axis=0) + 0.01)
    ranks = np.argsort(np.argsort([-products[0] / lengths, lengths.round(1)], kind="stable"))
    return np.argsort(ranks.min(axis=0), kind="stable")


def _neighbours(editor: Editor, rows: Itemsets, item: int, block: Mask, violated: Items) -> Itemsets:
    """The allowed rows with `item` flipped, or another of the block; the less harmed first."""
    column, flipped, harms = editor.soft.column, [], []
    others = [
        editor.rng.choice(items, OTHER_ITEMS_FLIPPED) for items in (np.flatnonzero(block), violated) if len(items)
    ]
    for other in np.union1d([item], others):
        fixed = block & ((column != column[other]) | (column < 0))
        fixed[other] = True
        made, harm = editor.flips.apply(rows, int(other), fixed, editor.rng)
        flipped.append(made)
        harms.append(harm + editor.rng.random(len(rows)) + (other != item) / 2)
    near = Itemsets.concat(flipped).take(np.argsort(np.concatenate(harms)))
    return near.take(editor.rules.allows(near))
