"""Fix one item: flip it in just those rows that make its supports with the earlier items exact.

Rows with the same pattern, the itemsets that they could complete, are interchangeable. So the unknowns are how many
rows of each pattern gain or lose the item. Where that has no solution, one earlier item may be flipped too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.bitsets import Bitsets
from synthspec.core.itemsets import Counts, Floats, Hashes, Itemsets, Mask
from synthspec.models.draws import rank_among_equals
from synthspec.solve.search.bitsets import members, merged, numbered, sample_by_pattern, shared_sizes, sizes
from synthspec.solve.search.editor import FLIP_TOLL, MAX_EASY_EFFORT, MIN_PATTERNS, Editor, largest_error
from synthspec.solve.search.flips import SOFT_CLASH
from synthspec.solve.search.tabu import leverages

MAX_FAILURES = 5
PATTERNS_A_COUNT, MAX_PATTERNS = 3, 3_000
MIN_WINDOW_ROWS, WINDOW_MARGIN, MAX_WINDOW_EFFORT = 30_000, 4, 4
SURPRISE_TOLL, STRAY_TOLL, MAX_TOLL = 0.1, 1.0, 1.5
# The easy tries have failed by the time that a partner is wanted.
MAX_PARTNERS, PARTNER_EFFORT = 3, 4


class _Choices(NamedTuple):
    """The rows in which one item may be flipped, the least harmed first, and the patterns that they have."""

    rows: Counts
    flipped: Itemsets
    group: Counts
    """The row's pattern, plus the number of patterns if the flip takes the item out."""
    patterns: Mask
    room: Counts
    tolls: NDArray


def fix_item(editor: Editor, item: int, earlier: Counts) -> bool:
    """Whether the item's supports with the earlier items could be met."""
    column, slot = editor.soft.column, editor.rows.slot
    if column[item] < 0 and editor.known_met[editor.naming[item]].all():
        return True
    fixed = editor.fixed(earlier)
    values = np.flatnonzero((column == column[item]) & ~fixed) if column[item] >= 0 else np.array([item])
    naming = editor.naming.take(values)
    ready = editor.itemsets.take(naming.items).sum_over_items(~fixed) == 1
    numbers, value = naming.items[ready], naming.row_index[ready]
    editor.budget.spend(20_000 + 10 * len(ready))
    if fixed[item] or editor.known_met[numbers].all():
        return True

    rest_hashes = editor.itemsets.hashes[numbers] - editor.item_hashes[values[value]]
    _, first, rest = np.unique(rest_hashes, return_index=True, return_inverse=True)
    open_rows = np.bitwise_or.reduce(editor.rows.bits[slot[values]]) if column[item] >= 0 else None
    bitsets = editor.rows.holding(editor.itemsets.take(numbers[first]).keep_items(fixed), open_rows)
    editor.budget.spend(50_000 + 2 * bitsets.size)
    totals, own = sizes(bitsets), values == item
    lows, highs = np.zeros((len(totals), len(values)), int), np.tile(totals[:, None], len(values))
    np.maximum.at(lows, (rest, value), editor.low[numbers])
    np.minimum.at(highs, (rest, value), editor.high[numbers])
    low, high = lows[:, own][:, 0], highs[:, own][:, 0]
    if column[item] >= 0:
        # The column's other values share the open rows that the item leaves, so their bounds are its bounds too.
        low = np.maximum(low, totals - highs[:, ~own].sum(axis=1))
        high = np.minimum(high, totals - lows[:, ~own].sum(axis=1))
    binding = (low > 0) | (high < totals)
    bitsets, low, high = merged(bitsets[binding], low[binding], high[binding])
    fixed[item], is_possible = True, bool((low <= high).all())
    high = np.maximum(high, 0)
    low = np.minimum(low, high)

    def change(watched: Mask, counts: Counts, effort: int) -> bool:
        return _flip(editor, {item: bitsets[watched]}, fixed, (low - counts)[watched], (high - counts)[watched], effort)

    def count() -> Counts:
        return shared_sizes(bitsets, editor.rows.bits[slot[item]])

    is_met = editor.until_met(low, high, count, change, MAX_FAILURES if is_possible else 1) and is_possible
    editor.known_met[numbers[own[value]]] = is_met
    return is_met


def fix_with_partner(editor: Editor, item: int, earlier: Counts) -> bool:
    """Whether a free item's supports could be met by flipping an earlier free item too, whose own supports stay met.

    What an item lacks is mostly a few rows with some infrequent set of earlier items, and no bound holds that number.
    """
    is_free, fixed = editor.soft.column < 0, editor.fixed(np.append(earlier, item))
    if not is_free[item]:
        return False
    within = editor.itemsets.sum_over_items(~fixed) == 0
    own = editor.naming[item][within[editor.naming[item]]]
    itemsets = editor.itemsets.take(own)
    counts = editor.supports(itemsets)
    violations = np.abs(counts - np.clip(counts, editor.low[own], editor.high[own]))
    # A good partner is in the violated itemsets, and has few supports of its own to keep.
    blame = np.bincount(itemsets.items, violations[itemsets.row_index], len(fixed)) * is_free
    blame[item] = 0
    promise = np.sqrt(blame) / (editor.itemsets.take(within & (editor.low > 0)).item_counts(len(fixed)) + 1)
    partners = np.argsort(-promise, kind="stable")[: min(np.count_nonzero(promise), MAX_PARTNERS)]
    return any(_fix_both(editor, (partner, item), fixed, within) for partner in partners)


def _fix_both(editor: Editor, items: tuple[int, int], fixed: Mask, within: Mask) -> bool:
    """Whether the supports `within` that name either item could be met. If not, the rows stay as they are."""
    numbers = np.unique(editor.naming.take(np.array(items)).items)
    numbers, before = numbers[within[numbers]], editor.rows.copy()
    itemsets, low, high = editor.itemsets.take(numbers), editor.low[numbers], editor.high[numbers]

    def completed_by(item: int, itemsets: Itemsets) -> Bitsets:
        is_item = np.arange(len(fixed)) == item
        bitsets = editor.rows.holding(itemsets.keep_items(~is_item))
        bitsets[itemsets.sum_over_items(is_item) == 0] = 0
        return bitsets

    def change(watched: Mask, counts: Counts, effort: int) -> bool:
        bitsets = {item: completed_by(item, itemsets.take(watched)) for item in items}
        bounds = (low - counts)[watched], (high - counts)[watched]
        return _flip(editor, bitsets, fixed, *bounds, PARTNER_EFFORT * effort)

    if not (is_met := editor.until_met(low, high, lambda: editor.supports(itemsets), change, 1)):
        editor.rows = before
    editor.known_met[numbers] = is_met
    return is_met


def _flip(editor: Editor, bitsets: dict[int, Bitsets], fixed: Mask, low: Counts, high: Counts, effort: int) -> bool:
    """Flip the items in some rows, so that their counts in their bitsets together change by `low..high`, or nearly."""
    choices = [_choices(editor, item, own, fixed, low, high, effort) for item, own in bitsets.items()]
    patterns = np.vstack([one.patterns for one in choices])
    if not len(patterns):
        return False
    room, tolls = np.hstack([one.room for one in choices]), np.hstack([one.tolls for one in choices])
    change = editor.search(patterns, room, tolls, low, high, effort)
    nets, done = np.split(change.net, np.cumsum([len(one.patterns) for one in choices])), np.zeros(0, int)
    for one, net in zip(choices, nets, strict=False):
        # Two flips in one row would not add up, so the second is left to the next try.
        made = (rank_among_equals(one.group) < np.append(net, -net)[one.group]) & ~np.isin(one.rows, done)
        done = one.rows[made]
        editor.replace(done, one.flipped.take(made))
    return change.fits


def _choices(
    editor: Editor, item: int, bitsets: Bitsets, fixed: Mask, low: Counts, high: Counts, effort: int
) -> _Choices:
    home = editor.at_home(item)
    rows, kinds, holds = _candidates(editor, item, bitsets, home, low, high, effort)
    old = editor.rows.take(rows)
    new, harms = editor.flips.apply(old, int(item), fixed, editor.rng)
    allowed = editor.allowed(rows, new)
    if effort <= MAX_EASY_EFFORT:
        allowed &= (harms < SOFT_CLASH) & ~editor.is_spared(editor.rows.hashes[rows])
    if editor.surprise:
        harms += SURPRISE_TOLL * (editor.surprise(new) - editor.surprise(old))
    harms += STRAY_TOLL * ~members(home, rows) * np.where(holds, -1, 1)
    editor.budget.spend(200_000 + 15 * len(old.items))
    usable = np.argsort(harms, kind="stable")
    usable = usable[allowed[usable]]

    rows, kinds, holds, harms = rows[usable], kinds[usable], holds[usable], harms[usable]
    _, first, pattern = np.unique(kinds, return_index=True, return_inverse=True)
    group = holds * len(first) + pattern
    room, rank = np.bincount(group, minlength=2 * len(first)), rank_among_equals(group)
    tolls = FLIP_TOLL + np.bincount(group, np.clip(harms, 0, MAX_TOLL) * (rank == 0), len(room))
    patterns = members(bitsets, rows[first]).T
    return _Choices(rows, new.take(usable), group, patterns, room.reshape(2, -1), tolls.reshape(2, -1))


def _candidates(
    editor: Editor, item: int, bitsets: Bitsets, home: Bitsets, low: Counts, high: Counts, effort: int
) -> tuple[Counts, Hashes, Mask]:
    """Rows in which the item may be flipped, with the hash of each one's pattern and whether it holds the item."""
    tidlist, error = editor.rows.bits[editor.rows.slot[item]], largest_error(low, high)
    words = _window(editor, bitsets, tidlist, low, high, effort)
    cap, seen = effort * (2 * error + 10), np.ascontiguousarray(bitsets[:, words])
    rows, kinds = sample_by_pattern(seen, np.stack([tidlist[words], home[words]]), cap, editor.rng)
    editor.budget.spend(64 * seen.shape[1] + 20 * len(rows) + 2 * bitsets.size)
    rows += 64 * words.start
    holds = members(tidlist, rows)
    max_patterns = min(effort * (PATTERNS_A_COUNT * len(bitsets) + MIN_PATTERNS), MAX_PATTERNS)
    max_rows = effort * (2 * max_patterns + 4 * error)
    if len(rows) <= min(max_patterns, max_rows):
        return rows, kinds, holds

    # Of a pattern's rows the first are kept: those where the flip brings the item home, or takes a stray one out.
    homeward = np.argsort(holds == members(home, rows), kind="stable")
    rows, kinds, holds = rows[homeward], kinds[homeward], holds[homeward]
    first, pattern = numbered(kinds)
    weights = np.ones(len(first))
    if effort > 1 and len(first) > max_patterns and len(bitsets) <= MAX_PATTERNS:
        # What a first try lacks is mostly a rare pattern: the only one to tell two itemsets apart.
        weights = leverages(members(bitsets, rows[first]).T) ** 2
        editor.budget.spend(len(first) * (len(bitsets) + 100) ** 2 // 100)
    kept = _thinned(pattern, holds, weights, max_patterns, max_rows, editor.rng)
    return rows[kept], kinds[kept], holds[kept]


def _window(editor: Editor, bitsets: Bitsets, tidlist: Bitsets, low: Counts, high: Counts, effort: int) -> slice:
    """The words of the rows to look at. Of many rows, a run with several times the flips needed does as well."""
    words = len(tidlist)
    if 64 * words <= effort * MIN_WINDOW_ROWS or effort > MAX_WINDOW_EFFORT:
        return slice(0, words)
    holding, totals = shared_sizes(bitsets, tidlist), shared_sizes(bitsets, editor.rows.bits[-1])
    needed = np.maximum(low / (totals - holding + 1), -high / (holding + 1)).max(initial=0)
    size = int(min(effort * max(MIN_WINDOW_ROWS / 64, WINDOW_MARGIN * needed * words), words))
    first = int(editor.rng.integers(words - size + 1))
    return slice(first, first + size)


def _thinned(
    pattern: Counts, holds: Mask, weights: Floats, patterns: int, rows: int, rng: np.random.Generator
) -> Counts:
    """The places of about this many rows of this many patterns, with the item about as often as without."""
    group = holds * len(weights) + pattern
    groups = np.bincount(group, minlength=2 * len(weights)).reshape(2, -1)
    weights = weights * np.sqrt((groups / np.maximum(groups.sum(axis=1, keepdims=True), 1)).sum(axis=0))
    is_drawn = np.zeros(len(weights), bool)
    is_drawn[np.argsort(rng.exponential(size=len(weights)) / weights)[:patterns]] = True
    places = np.flatnonzero(is_drawn[pattern])
    rank = rank_among_equals(group[places])
    return places[rank <= max(int(np.searchsorted(np.cumsum(np.bincount(rank)), rows)), 1)]
