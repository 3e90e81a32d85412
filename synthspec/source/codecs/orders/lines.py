"""The lines of an order once its items are known: how often each is listed, and in what order."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.source.arrays import factorize, matching, to_numpy
from synthspec.source.codecs.orders.distributions import Learner, Sampler
from synthspec.source.codecs.orders.groups import groups_of, means, places_within, rounded
from synthspec.source.codecs.orders.levels import Lines, enough

MIN_DEVIATIONS = 3
MAX_COPIES = 10_000
MAX_UNSORTED = 0.02


def learn_repeating(orders: Learner, of_pair: Counts, copies: Counts) -> None:
    """Some orders list many of their items on more than one line, and most none."""
    extra = means(of_pair, copies - 1, orders.size)
    repeating = np.where(extra > 0, 20 + rounded(np.log2(np.maximum(extra, 2.0**-19))), 0)
    orders.learn("repeating", repeating, maybe=orders.names)


def learn_copies(pairs: Learner, of_line: Counts, orders: Counts, seconds: Counts | None) -> None:
    """How many lines each item of an order has, and whether they come in a row, as a view and a sale do."""
    copies = np.bincount(of_line)
    pairs.learn("copies", copies, ["repeating"], ["item", "length"], ranged=True)
    if len(several := np.flatnonzero(copies > 1)):
        of_line = of_line if seconds is None else of_line[np.lexsort((seconds, orders))]
        runs = np.bincount(of_line[places_within(of_line) == 0])
        pairs.at(several).learn("in a row", runs[several] == 1, maybe=["copies", "length"])


def note_places(lines: Learner | Sampler, of_line: Counts, items: Counts, seconds: Counts | None = None) -> None:
    """Which line comes first in its order, and how many earlier ones have the same item, as a view precedes a sale."""
    lines["first line"] = places_within(of_line) == 0
    pairs, earlier = groups_of(of_line, items)[0], np.zeros(lines.size, np.int64)
    again = np.flatnonzero(np.bincount(pairs)[pairs] > 1)
    again = again[np.lexsort((again if seconds is None else seconds[again], pairs[again]))]
    earlier[again] = places_within(pairs[again])
    lines["earlier copies"] = np.minimum(earlier, 3)


def draw_lines(orders: Sampler, baskets: Itemsets, products: Counts, places: Floats) -> tuple[Counts, Counts]:
    """The order and the item of each line, with -1 for the one line of an order with no item."""
    of_pair = np.repeat(np.arange(len(baskets)), np.maximum(baskets.lengths, 1))
    items = np.full(len(of_pair), -1)
    items[baskets.lengths[of_pair] > 0] = baskets.items
    pairs = orders.at(of_pair)
    pairs["item"] = products[items]
    copies = np.where(items < 0, 1, pairs.draw("copies", 1).clip(1, MAX_COPIES))
    in_a_row, several = np.zeros(pairs.size, bool), np.flatnonzero(copies > 1)
    if "in a row" in pairs.variables and len(several):
        in_a_row[several] = pairs.at(several).draw("in a row") > 0
    of_line, items = np.repeat(of_pair, copies), np.repeat(items, copies)
    scatter = orders.rng.normal(size=len(items))
    scatter = np.where(np.repeat(in_a_row, copies), np.repeat(scatter[np.cumsum(copies) - 1], copies), scatter)
    lateness = np.append(places, 0)[products[items]] + scatter
    return of_line, items[np.argsort(1000 * of_line + lateness)]


def ranks_of(items: pa.Array) -> Counts:
    """The place of each among them all, as numbers if they are."""
    are_numbers = matching(items, r"^[0-9]+$").all()
    return to_numpy(pc.rank(items.cast(pa.float64()) if are_numbers else items))


def sorting_of(lines: Lines, seconds: Counts | None, rare: int) -> Literal["time", "item"] | None:
    """A log is sorted by time, so that its visits overlap, and many an export by order and then by item."""
    if seconds is not None and lines.levels.get(str(lines.roles.time)) == "line" and not lines.headings:
        in_file = np.argsort(lines.places)
        steps = np.diff(seconds[in_file])
        resumed = np.count_nonzero(np.diff(lines.orders[in_file])) + 1 - len(lines.firsts)
        if min((steps < 0).sum(), (steps > 0).sum()) < rare + resumed / 10:
            return "time"
    codes, words = factorize(lines.table[lines.roles.item])
    steps = np.diff(np.append(ranks_of(words), 0)[codes], prepend=0) * (places_within(lines.orders) > 0)
    is_sorted = (steps < 0).sum() < MAX_UNSORTED * (steps > 0).sum()
    return "item" if is_sorted and enough(steps > 0, lines.people[lines.orders], 2 * rare) else None


def usual_places(orders: Counts, products: Counts, size: int) -> Floats:
    """How late each product comes within its orders, in units of the scatter; 0 unless that is beyond chance."""
    lengths = np.bincount(orders)[orders]
    counted = (lengths > 1) & (products >= 0)
    if not counted.any():
        return np.zeros(size)
    products, along = products[counted], ((places_within(orders) + 0.5) / lengths)[counted] - 0.5
    usual = means(products, along, size)
    usual /= max(float(np.std(along - usual[products])), 0.02)
    return np.where(np.abs(usual) * np.sqrt(np.bincount(products, minlength=size)) > MIN_DEVIATIONS, usual, 0).round(1)
