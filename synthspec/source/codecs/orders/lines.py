"""The lines of an order once its items are known: how often each is listed, in what order, and its price."""

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.source.codecs.orders.draws import (
    Learner,
    Sampler,
    groups_of,
    holders,
    means,
    one_each,
    places_within,
    rough,
    rounded,
)
from synthspec.source.codecs.orders.people import FREE, MARKUP

MIN_DEVIATIONS = 3
MAX_COPIES = 10_000


def learn_copies(orders: Learner, pairs: Learner, of_pair: Counts, copies: Counts) -> None:
    """How many lines each item of an order has. Some orders repeat many, and most none."""
    extra = means(of_pair, copies - 1, orders.size)
    repeating = np.where(extra > 0, 20 + rounded(np.log2(np.maximum(extra, 2.0**-19))), 0)
    orders.learn("repeating", repeating, maybe=["length", "bulk", "kind", "usual bulk", "usual length"])
    pairs.learn("copies", copies, ["repeating"], ["item", "length"], ranged=True)


def draw_lines(orders: Sampler, baskets: Itemsets, products: Counts, places: Floats) -> tuple[Counts, Counts]:
    """The order and the item of each line, with -1 for the one line of an order with no item."""
    of_pair = np.repeat(np.arange(len(baskets)), np.maximum(baskets.lengths, 1))
    items = np.full(len(of_pair), -1)
    items[baskets.lengths[of_pair] > 0] = baskets.items
    orders.draw("repeating")
    pairs = orders.at(of_pair)
    pairs["item"] = products[items]
    copies = np.where(items < 0, 1, pairs.draw("copies", 1).clip(1, MAX_COPIES))
    of_line, items = np.repeat(of_pair, copies), np.repeat(items, copies)
    lateness = np.append(places, 0)[products[items]] + orders.rng.normal(size=len(items))
    return of_line, items[np.argsort(1000 * of_line + lateness)]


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


def usual_prices(lines: Learner, items: Counts, prices: Counts) -> Counts:
    """For each line, its item's median price; only roughly, unless enough people paid just that."""
    items, paid = items + 1, np.flatnonzero((prices > 0) & one_each(2 * items + (prices > 0), lines.people))
    paid = paid[np.lexsort((prices[paid], items[paid]))]
    counts = np.bincount(items[paid], minlength=items.max() + 1)
    medians = np.append(prices[paid], 0)[np.where(counts > 0, np.cumsum(counts) - (counts + 1) // 2, -1)]
    # The rare items are learned together, as one.
    cells = groups_of(lines["item"], prices)[0]
    is_common = np.zeros(len(counts), bool)
    is_common[items[(prices == medians[items]) & (holders(cells, lines.people)[cells] >= lines.rare)]] = True
    return np.where(is_common, medians, rough(medians, 4))[items]


def _paid(lines: Learner | Sampler) -> Counts:
    return np.flatnonzero((lines["kind"] & FREE == 0) & (lines["item"] >= 0))


def learn_prices(lines: Learner, name: str, prices: Counts, usual: Counts, maybe: list[str]) -> None:
    """A product has only its own prices: first how far a line's is from the usual one, and then which it is."""
    paid = _paid(lines)
    priced, ratios = lines.at(paid), np.maximum(prices[paid], 1) / np.maximum(usual[paid], 1)
    priced.learn("price level", rough(rounded(MARKUP * np.log2(ratios)), 1), ["markup"], maybe)
    priced.learn(name, prices[paid], ["item", "price level"], maybe, ranged=True)
    lines[name] = rough(prices)


def draw_prices(lines: Sampler, name: str, usual: Counts) -> Counts:
    paid, prices = _paid(lines), np.where(lines["kind"] & FREE > 0, 0, usual)
    priced = lines.at(paid)
    priced.draw("price level")
    prices[paid] = priced.draw(name, usual[paid], strict=True)
    lines[name] = rough(prices)
    return prices
