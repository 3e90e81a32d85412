"""The lines of an order once its items are known: how often each is listed, in what order, its quantity and price."""

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.source.codecs.orders.draws import (
    NULL,
    Learner,
    Sampler,
    commonest,
    groups_of,
    holders,
    means,
    places_within,
    rough,
    rounded,
)
from synthspec.source.codecs.orders.people import FREE, RETURNED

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


def usual_values(lines: Learner, items: Counts, values: Counts) -> Counts:
    """For each line, its item's commonest value if enough people have that, and else roughly its median."""
    items, filled = items + 1, values != NULL
    size, order = int(items.max()) + 1, np.flatnonzero(filled)
    order = order[np.lexsort((values[order], items[order]))]
    counts = np.bincount(items[filled], minlength=size)
    medians = np.where(counts > 0, np.append(values[order], NULL)[np.cumsum(counts) - (counts + 1) // 2], NULL)
    usual = commonest(items[filled], values[filled], size)
    agrees = values == usual[items]
    # A rare item is in no context of its own, so its value shows only among those of other such items.
    is_safe = holders(items[agrees], lines.people[agrees], size) >= lines.rare
    is_safe[items[lines["item"] < 0]] = True
    return np.where(is_safe, usual, rough(medians, 4))[items]


def bulk_of(orders: Counts, quantities: Counts, usual: Counts) -> Floats:
    """For each order, how far its quantities are above its products' usual ones, as a mean binary logarithm."""
    counted = (quantities != NULL) & (quantities != 0) & (usual != NULL) & (usual != 0)
    ratios = np.where(counted, np.abs(quantities), 1) / np.where(counted, np.abs(usual), 1)
    return means(orders, np.log2(ratios), int(orders[-1]) + 1, counted).clip(-4, 6)


def _signed(lines: Learner | Sampler, quantities: Counts) -> Counts:
    """A return has the quantities of a sale, negated."""
    return np.where((lines["kind"] & RETURNED > 0) & (quantities != NULL), -quantities, quantities)


def learn_quantities(lines: Learner, name: str, quantities: Counts) -> None:
    quantities = _signed(lines, quantities)
    layers = [["item", "bulk"], ["usual quantity", "bulk", "kind"], ["usual quantity", "bulk"], ["bulk"]]
    lines.learn_layers(name, quantities, layers, ranged=True, grouped=len(groups_of(quantities)[1]) > 24)


def draw_quantities(lines: Sampler, name: str) -> Counts:
    return _signed(lines, lines.draw(name, 1))


def _paid(lines: Learner | Sampler) -> Counts:
    return np.flatnonzero((lines["kind"] & FREE == 0) & (lines["item"] >= 0))


def learn_prices(lines: Learner, name: str, prices: Counts, maybe: list[str]) -> None:
    """A product has only its own prices: those that enough people paid in lines like this one."""
    paid = _paid(lines)
    lines.at(paid).learn(name, prices[paid], ["item"], maybe, ranged=True)


def draw_prices(lines: Sampler, name: str, usual: Counts) -> Counts:
    paid, prices = _paid(lines), np.where(lines["kind"] & FREE > 0, 0, usual)
    prices[paid] = lines.at(paid).draw(name, usual[paid], strict=True)
    return prices
