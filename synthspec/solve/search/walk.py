"""The walk: pick a violated counter, propose a few moves that would help it, and keep the best if it costs nothing.

If none is that cheap, the counter's price adapts: it gets dearer on the side where it is wrong and, mostly, as much
cheaper on the other. So prices act as Lagrange multipliers, and steer all moves towards where the rows can be exact.
Now and then only the one side changes, which slowly makes every violation dearer and brings the walk to rest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.jit import Wide, below, helper, kernel, lowest_bit, popcount, uniform
from synthspec.solve.search.counters import COUNT, HIGH, LOW, OVER, UNDER, CounterIndex
from synthspec.solve.search.moves import (
    CHUNK,
    MAX_TOGGLES,
    EditableRows,
    Move,
    MoveRules,
    ViolatedCounters,
    begin,
    is_allowed,
    keep,
    toggle,
    undo,
    violation,
)

# How often a move goes straight to a cell that is wrong the other way; changes two items; keeps the row's length.
DIRECT, DOUBLE, SWAP = 0.5, 0.25, 0.15
MAX_CELLS_TRIED = 1024
MAX_DRAWS = 32
# The chance that a draw takes an infrequent item that has its rows already.
OVERSHOOT = 0.01
CANDIDATES = 4
MAX_PRICE = 2**20
# While lengths are repaired, the walk goes against its rules this often, so as never to be stuck.
NOISE = 0.02


class SearchParameters(NamedTuple):
    work: int = 0
    """Stop when this much is done."""
    adapt_prices: bool = True
    one_sided: float = 0.05
    """The share of price changes that leave the other side alone."""
    negative_prices: bool = True
    """Whether a price may fall below zero. That reaches further, but is slower to come to rest."""
    repair_lengths: bool = False


@helper
def _find_row(index: CounterIndex, rows: EditableRows, block: Wide, pattern: NDArray[np.uint8], move: Move) -> int:
    """A random row that holds just those of a block's items that `pattern` marks, or -1."""
    first, size = index.block_starts[block], index.block_starts[block + 1] - index.block_starts[block]
    chunks, matches = rows.bits.shape[1] // CHUNK, move.matches
    chunk = below(move.random, chunks)
    for _ in range(chunks):
        chunk = chunk + 1 if chunk + 1 < chunks else 0
        found = np.uint64(0)
        for word in range(CHUNK):
            matches[word] = rows.bits[-1, np.uint64(chunk * CHUNK + word)]
        # Items that must be present rule out the most rows, so they go first.
        for turn in range(2 * size):
            bit = turn if turn < size else turn - size
            if pattern[bit] == (turn < size):
                tidlist = rows.bits[index.slot[index.block_items[first + bit]], chunk * CHUNK :]
                flip, found = np.uint64(np.int64(pattern[bit]) - 1), np.uint64(0)
                for word in range(CHUNK):
                    matches[word] &= tidlist[word] ^ flip
                    found |= matches[word]
                move.status.work += 12
                if not found:
                    break
        if found:
            count = 0
            for word in range(CHUNK):
                count += popcount(matches[word])
            skipped, word = below(move.random, count), 0
            while skipped >= popcount(matches[word]):
                skipped -= popcount(matches[word])
                word += 1
            for _ in range(skipped):
                matches[word] &= matches[word] - np.uint64(1)
            return 64 * (chunk * CHUNK + word) + lowest_bit(matches[word])
    return -1


@helper
def _drawn(move: Move, index: CounterIndex, limits: MoveRules, column: Wide) -> np.int64:
    """A random item of a column, or a free one, that the row lacks; -1 if none turns up."""
    for _ in range(MAX_DRAWS):
        item = limits.item_pools[column, below(move.random, len(limits.item_pools[0]))]
        has_room = index.counters[item, COUNT] < limits.soft_caps[item]
        if not move.present[item] and (has_room or uniform(move.random) < OVERSHOOT):
            return np.int64(item)
    return np.int64(-1)


@helper
def _flip(move: Move, index: CounterIndex, limits: MoveRules, item: Wide) -> None:
    """Toggle an item, and with it another value of its column, so that the column keeps exactly one."""
    status, column = move.status, limits.column[item]
    other: Wide = item
    if status.toggles + 2 > MAX_TOGGLES or status.logged + 8 * len(move.stamps) > len(move.log):
        return
    if column >= 0:
        if move.present[item]:
            other = _drawn(move, index, limits, np.int64(column))
        else:
            for place in range(status.length):
                if limits.column[move.items[place]] == column:
                    other = np.int64(move.items[place])
        if other == item or other < 0:
            return
        toggle(move, index, other)
    toggle(move, index, item)


@helper
def _flip_any(move: Move, index: CounterIndex, limits: MoveRules, grow: bool) -> None:
    """Add a random free item, or take one out."""
    if grow:
        item = _drawn(move, index, limits, np.int64(-1))
    else:
        item = np.int64(move.items[below(move.random, move.status.length)])
    if item >= 0 and limits.column[item] < 0:
        _flip(move, index, limits, item)


@helper
def _choose_cells(move: Move, index: CounterIndex, counter: Wide) -> None:
    """Set the patterns to the counter's own cell, and to one that a row could come from or go to."""
    block = index.block_of[counter]
    size = index.block_starts[block + 1] - index.block_starts[block]
    base, cells = (index.first_counter[block], np.int64(index.first_counter[block + 1] - index.first_counter[block]))
    own, other = move.patterns[0], move.patterns[1]
    partner = -1
    if cells > 1 and uniform(move.random) < DIRECT:
        excess, nearest, offset = violation(index.counters, counter), size + 3, below(move.random, cells)
        tries = min(int(cells), MAX_CELLS_TRIED)
        for tried in range(tries):
            cell = tried ^ offset
            if violation(index.counters, base + cell) * excess < 0:
                distance = popcount(np.uint64(cell ^ (counter - base))) + int(3 * uniform(move.random))
                if distance < nearest:
                    partner, nearest = cell, distance
        move.status.work += tries
    for bit in range(size):
        own[bit] = 1 if cells == 1 else (counter - base) >> bit & 1
        other[bit] = own[bit] if partner < 0 else partner >> bit & 1
    for _ in range(0 if partner >= 0 else 1 + (uniform(move.random) < DOUBLE)):
        bit = below(move.random, size)
        other[bit] = 1 - own[bit]


@helper
def propose_for_counter(move: Move, index: CounterIndex, rows: EditableRows, limits: MoveRules, counter: Wide) -> bool:
    """Begin a move of some row into a counter's cell, or out of it. False if no row was found."""
    block, status = np.int64(index.block_of[counter]), move.status
    first, size = index.block_starts[block], index.block_starts[block + 1] - index.block_starts[block]
    _choose_cells(move, index, counter)
    is_over = violation(index.counters, counter) > 0
    row = _find_row(index, rows, block, move.patterns[int(not is_over)], move)
    row = below(move.random, len(rows.lengths)) if row < 0 and not is_over else row
    # A move on a long row is slow to weigh and seldom good, so such rows get their share of the work and no more.
    if row < 0 or uniform(move.random) * rows.lengths[row] > limits.long_row:
        return False
    begin(move, rows, row)
    for adding in range(1, -1, -1):
        for bit in range(size):
            item, wanted = np.int64(index.block_items[first + bit]), np.int64(move.patterns[int(is_over), bit])
            if wanted == adding and move.present[item] != adding:
                _flip(move, index, limits, item)
    grown = status.length - rows.lengths[row]
    if grown and (uniform(move.random) < SWAP or not limits.min_length <= status.length <= limits.max_length):
        _flip_any(move, index, limits, grown < 0)
    return True


@helper
def propose_for_lengths(move: Move, index: CounterIndex, rows: EditableRows, limits: MoveRules) -> bool:
    """Begin to add or remove an item of a random row, if the histogram of lengths would gain by it."""
    row = below(move.random, len(rows.lengths))
    length, grow = rows.lengths[row], uniform(move.random) < 0.5
    if rows.too_short[length] <= 0 if grow else (length == 0 or rows.too_short[length - 1] >= 0):
        return False
    begin(move, rows, row)
    _flip_any(move, index, limits, grow)
    return True


@helper
def _tie_break(move: Move, rows: EditableRows) -> float:
    """Less than 1 either way, to break ties: for what the move does to the lengths, and for changing much."""
    old, new = rows.lengths[move.status.row], move.status.length
    harm = 0.0
    for passed in range(min(old, new), max(old, new)):
        excess = rows.too_short[passed] * (1 if new < old else -1) + 0.5
        harm += excess / (abs(excess) + 0.002 * len(rows.lengths))
    return min(max(0.4 * harm + 0.01 * move.status.toggles, -0.9), 0.9)


@helper
def _strays(move: Move, limits: MoveRules) -> bool:
    """Whether the move brings an item that keeps to its community into a row of another."""
    of_row, of_item, is_loyal = limits.communities
    for item in move.toggles[: move.status.toggles]:
        if move.present[item] and is_loyal[item] and of_item[item] != of_row[move.status.row]:
            return True
    return False


@helper
def _adapt_price(move: Move, index: CounterIndex, counter: Wide, parameters: SearchParameters) -> None:
    fields, excess = index.counters[counter], violation(index.counters, counter)
    wrong, other = (OVER, UNDER) if excess > 0 else (UNDER, OVER)
    step = 1 + abs(excess) // 10 * parameters.negative_prices
    if fields[wrong] + step < MAX_PRICE:
        fields[wrong] += step
        # A price below zero pays for a violation. That evens out only where the count must end at one value.
        may_fall = fields[other] > step or (parameters.negative_prices and fields[LOW] == fields[HIGH])
        if uniform(move.random) > parameters.one_sided and may_fall:
            fields[other] -= step


@kernel
def walk(
    move: Move,
    index: CounterIndex,
    rows: EditableRows,
    limits: MoveRules,
    violated: ViolatedCounters,
    parameters: SearchParameters,
) -> None:
    """Edit rows until nothing is left to repair, the work is done, or the table of copies is filling up."""
    status, left, repair_lengths = move.status, violated.size, parameters.repair_lengths
    while (left[0] or repair_lengths) and status.work < parameters.work and 2 * status.entries < len(limits.keys):
        status.work += 100
        for_lengths = repair_lengths and (left[0] == 0 or uniform(move.random) < NOISE / left[0])
        counter = np.int64(violated.counters[below(move.random, left[0])])
        best_row, best_size, best_score = np.int64(-1), 0, np.inf
        for _ in range(CANDIDATES):
            if for_lengths:
                proposed = propose_for_lengths(move, index, rows, limits)
            else:
                proposed = propose_for_counter(move, index, rows, limits, counter)
            if not proposed:
                continue
            score = status.cost + _tie_break(move, rows)
            affordable = status.cost <= for_lengths
            if repair_lengths and score > status.cost + 0.1:
                affordable &= uniform(move.random) < NOISE
            affordable &= not _strays(move, limits)
            if affordable and score < best_score and is_allowed(move, index, rows, limits):
                best_row, best_size, best_score = status.row, status.toggles, score
                for place in range(best_size):
                    move.best_toggles[place] = move.toggles[place]
            undo(move, index)
            if best_score < -1:
                break
        if best_row >= 0:
            begin(move, rows, best_row)
            for place in range(best_size):
                toggle(move, index, np.int64(move.best_toggles[place]))
            keep(move, index, rows, limits, violated)
        elif parameters.adapt_prices and not for_lengths:
            _adapt_price(move, index, counter, parameters)
