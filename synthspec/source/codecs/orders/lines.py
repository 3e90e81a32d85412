"""The lines of an order once its items are known: how often each is listed, in what order, its quantity and price."""

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.source.codecs.orders.draws import (
    NULL,
    Learner,
    Sampler,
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
_CHOICES = 6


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
    items, paid = items + 1, np.flatnonzero(prices > 0)
    paid = paid[np.lexsort((prices[paid], items[paid]))]
    counts = np.bincount(items[paid], minlength=items.max() + 1)
    medians = np.append(prices[paid], 0)[np.where(counts > 0, np.cumsum(counts) - (counts + 1) // 2, -1)]
    # The rare items are learned together, as one.
    cells = groups_of(lines["item"], prices)[0]
    is_common = np.zeros(len(counts), bool)
    is_common[items[(prices == medians[items]) & (holders(cells, lines.people)[cells] >= lines.rare)]] = True
    return np.where(is_common, medians, rough(medians, 4))[items]


def usual_quantities(items: Counts, quantities: Counts) -> Counts:
    """For each line, roughly the geometric mean of its item's quantities."""
    logs = means(items + 1, np.log(np.maximum(sizes_of(quantities), 1)), items.max() + 2)
    return rough(rounded(np.exp(logs)), 3)[items + 1]


def bulk_of(orders: Counts, quantities: Counts, usual: Counts) -> Floats:
    """For each order, how far its quantities are above its products' usual ones, as a mean binary logarithm."""
    return means(orders, np.log2(np.maximum(sizes_of(quantities), 1) / usual), int(orders[-1]) + 1).clip(-5, 7)


def _signed(lines: Learner | Sampler, quantities: Counts) -> Counts:
    """A return has the quantities of a sale, negated."""
    return np.where((lines["kind"] & RETURNED > 0) & (quantities != NULL), -quantities, quantities)


def sizes_of(values: Counts) -> Floats:
    """Of quantities or prices, for weighing lines. An empty cell counts as one step."""
    return np.where(values == NULL, 1, np.abs(values)).astype(float)


def _note_context(lines: Learner | Sampler, prices: Floats, usual: Floats) -> None:
    """A lower price may be for larger quantities, and cheap things sell by the dozen."""
    ratios = np.log2(np.maximum(prices, 1) / np.maximum(usual, 1))
    lines["rebate"] = np.where(np.abs(ratios) < 0.05, 0, np.sign(ratios) * np.ceil(np.abs(ratios) / 2))
    lines["price class"] = rough(rounded(prices), 1)
    lines["rough bulk"] = lines["bulk"] // 4


def learn_quantities(
    orders: Learner, lines: Learner, of_line: Counts, name: str, quantities: Counts, prices: Floats, usual: Floats
) -> None:
    least = np.full(orders.size, np.inf)
    np.minimum.at(least, of_line, sizes_of(quantities))
    orders.learn("least", rough(rounded(least)), maybe=["bulk", "length", "worth a line", "kind", "usual bulk"])
    _note_context(lines, prices, usual)
    quantities = _signed(lines, quantities)
    layers = [
        ["item", "rebate", "bulk"],
        ["item", "rough bulk"],
        ["usual quantity", "price class", "bulk"],
        ["usual quantity", "bulk"],
        ["bulk"],
    ]
    lines.learn_layers(name, quantities, layers, ranged=True, grouped=len(groups_of(quantities)[1]) > 24)


def draw_quantities(
    orders: Sampler, lines: Sampler, of_line: Counts, name: str, prices: Floats, usual: Floats, worth: Counts
) -> Counts:
    """Each line takes one of several draws, leaning to large or small ones until its order has about its `worth`."""
    _note_context(lines, prices, usual)
    least, every = (orders.draw("least") * (orders["length"] > 2))[of_line], np.arange(lines.size)
    drawn, bulk = np.empty((lines.size, _CHOICES), np.int64), lines["bulk"]
    for choice in range(_CHOICES):
        lines["bulk"] = bulk + rounded(lines.rng.normal(0, 2 / np.maximum(lines["length"], 1)))
        drawn[:, choice] = lines.draw(name, 1)
    lines["bulk"] = bulk
    # No line is worth much more than its whole order was meant to be.
    most = np.maximum(1.2 * worth[of_line] / np.maximum(prices, 1), 1)[:, None]
    drawn = np.where((drawn > most) & (prices > 0)[:, None], most.astype(np.int64), drawn)
    logs = np.log(np.maximum(sizes_of(drawn), 1), dtype=np.float32)
    luck = lines.rng.standard_exponential(drawn.shape, np.float32)
    luck = -np.log(luck + 1e-30) - 100 * np.maximum(np.log(np.maximum(least, 1), dtype=np.float32)[:, None] - logs, 0)
    lean, misses, quantities = np.zeros(orders.size, np.float32), np.full(orders.size, np.inf), drawn[:, 0]
    for step in 2.0 ** np.arange(1, -6, -1):
        tried = drawn[every, (luck + lean[of_line, None] * logs).argmax(axis=1)]
        miss = np.log((np.bincount(of_line, sizes_of(tried) * prices) + 1) / (worth + 1))
        quantities = np.where((np.abs(miss) < misses)[of_line], tried, quantities)
        misses = np.minimum(misses, np.abs(miss))
        lean -= step * np.sign(miss)
    lines[name] = rough(quantities) if lines.variables[name].grouped else quantities
    return _signed(lines, quantities)


def _paid(lines: Learner | Sampler) -> Counts:
    return np.flatnonzero((lines["kind"] & FREE == 0) & (lines["item"] >= 0))


def learn_prices(lines: Learner, name: str, prices: Counts, maybe: list[str]) -> None:
    """A product has only its own prices: those that enough people paid in lines like this one."""
    paid = _paid(lines)
    lines.at(paid).learn(name, prices[paid], ["item"], maybe, ranged=True)
    lines[name] = rough(prices)


def draw_prices(lines: Sampler, name: str, usual: Counts) -> Counts:
    paid, prices = _paid(lines), np.where(lines["kind"] & FREE > 0, 0, usual)
    prices[paid] = lines.at(paid).draw(name, usual[paid], strict=True)
    lines[name] = rough(prices)
    return prices
