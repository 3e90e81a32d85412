"""Quantities: those in which a product is really bought, chosen so that each order has about the totals drawn for it.

Lines that were drawn one by one would make orders too alike in their sums and too uneven within. So an order is given
a value, a number of units, and a least and a greatest quantity; and each line takes one of several draws.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats
from synthspec.source.codecs.orders.draws import (
    NULL,
    Learner,
    Sampler,
    groups_of,
    means,
    one_each,
    pooled_tails,
    rough,
    rounded,
)
from synthspec.source.codecs.orders.people import RETURNED

_CHOICES = 8
# The steps by which an order's two leans are sought. The last rounds settle the value alone.
_LEANS = ((2, 1), (1.4, 1), (1, 0.7), (1, 0.4), (2, 0), (1, 0), (0.5, 0), (0.25, 0), (0.12, 0), (0.06, 0), (0, 0))
_LAYERS = (
    ("item", "rebate", "bulk"),
    ("item", "rough bulk"),
    ("usual quantity", "price class", "bulk"),
    ("usual quantity", "price class", "rough bulk"),
    ("usual quantity", "bulk"),
    ("bulk",),
)


class Priced(NamedTuple):
    """For each line. Prices are in steps, and are 1 if the export has none."""

    orders: Counts
    paid: Floats
    usual: Floats


def sizes_of(values: Counts) -> Floats:
    """Of quantities or prices, for weighing lines. An empty cell counts as one step."""
    return np.where(values == NULL, 1, np.abs(values)).astype(float)


def usual_quantities(lines: Learner, items: Counts, quantities: Counts) -> Counts:
    """For each line, roughly the geometric mean of its item's quantities, over the people who buy it."""
    sizes = np.maximum(pooled_tails(rounded(sizes_of(quantities)), lines.people, lines.rare), 1)
    logs = means(items + 1, np.log(sizes), items.max() + 2, one_each(items, lines.people))
    return rough(rounded(np.exp(logs)), 3)[items + 1]


def _signed(lines: Learner | Sampler, quantities: Counts) -> Counts:
    """A return has the quantities of a sale, negated."""
    return np.where((lines["kind"] & RETURNED > 0) & (quantities != NULL), -quantities, quantities)


def _note_prices(orders: Learner | Sampler, lines: Learner | Sampler, priced: Priced) -> Floats:
    """A lower price may be for larger quantities, and cheap things sell by the dozen. Gives each order's mean price."""
    logs = np.log2(np.maximum(priced.paid, 1))
    ratios = logs - np.log2(np.maximum(priced.usual, 1))
    lines["rebate"] = np.where(np.abs(ratios) < 0.05, 0, np.sign(ratios) * np.ceil(np.abs(ratios) / 2))
    lines["price class"] = rough(rounded(priced.paid), 1)
    mean = means(priced.orders, logs, orders.size)
    orders["price spread"] = rounded(2 * np.sqrt(means(priced.orders, (logs - mean[priced.orders]) ** 2, orders.size)))
    return 2**mean


def _note_units(orders: Learner | Sampler, priced: Priced, units: Floats) -> None:
    orders["units a line"] = rough(rounded(4 * units / np.bincount(priced.orders)))


def learn_quantities(orders: Learner, lines: Learner, priced: Priced, name: str, quantities: Counts) -> None:
    mean_prices, sizes = _note_prices(orders, lines, priced), sizes_of(quantities)
    units, worth = (
        np.maximum(np.bincount(priced.orders, sizes * weight), 1) for weight in (1, np.maximum(priced.paid, 1))
    )
    cheapness = rounded(8 * np.log2(units * mean_prices / worth))
    orders.learn("cheapness", cheapness, ["price spread"], ["length", "bulk", "kind", "worth a line", "markup"])
    orders.learn("free units", rounded(units) * (orders["worth"] == 0), maybe=["worth", "kind", "length"], ranged=True)
    _note_units(orders, priced, units)
    most, least = np.zeros(orders.size), np.full(orders.size, np.inf)
    np.maximum.at(most, priced.orders, sizes)
    np.minimum.at(least, priced.orders, sizes)
    orders.learn("most", rounded(most), ["units a line"], ["length", "kind", "usual bulk"], ranged=True)
    orders.learn("least", rounded(least), ["units a line"], ["length", "most", "kind"], ranged=True)
    quantities = _signed(lines, quantities)
    lines.learn_layers(name, quantities, _LAYERS, ranged=True, grouped=len(groups_of(quantities)[1]) > 24)


def draw_quantities(orders: Sampler, lines: Sampler, priced: Priced, name: str, worth: Counts) -> Counts:
    mean_prices, of_line = _note_prices(orders, lines, priced), priced.orders
    units = worth / mean_prices * 2 ** (orders.draw("cheapness").clip(-200, 200) / 8)
    is_free = np.bincount(of_line, priced.paid) == 0
    units = np.maximum(np.where(is_free, orders.draw("free units"), units), np.bincount(of_line))
    _note_units(orders, priced, units)
    each = rounded(units / np.bincount(of_line))
    most = np.maximum(orders.draw("most", each, strict=True), 1)
    least = np.where(np.bincount(of_line) > 1, orders.draw("least", 1, strict=True).clip(0, most), most)

    drawn = np.stack([lines.draw(name, 1) for _ in range(_CHOICES)], axis=1)
    # An order's value must not call for a quantity past any in which products are really bought.
    largest = int(sizes_of(drawn).max(initial=1))
    least, most = np.minimum(least, largest), np.minimum(most, largest)
    # No line is worth much more than its whole order.
    limits = np.where(priced.paid > 0, np.floor(1.3 * worth[of_line] / np.maximum(priced.paid, 1)), np.inf).clip(1)
    sizes, luck = _within_ends(sizes_of(drawn).astype(np.float32), of_line, least, most, limits, lines.rng)
    choices = _leaning(sizes, luck, priced, mean_prices, units, worth)[:, None]
    drawn, sizes = (np.take_along_axis(values, choices, 1)[:, 0] for values in (drawn, sizes))
    # Above 2**24, single precision would change a quantity that was not clipped.
    changed = (drawn != NULL) & (sizes != sizes_of(drawn).astype(np.float32))
    quantities = np.where(changed, np.where(drawn < 0, -1, 1) * rounded(sizes), drawn)
    lines[name] = rough(quantities) if lines.variables[name].grouped else quantities
    return _signed(lines, quantities)


def _within_ends(
    sizes: NDArray, orders: Counts, least: Counts, most: Counts, limits: Floats, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The draws, clipped to their order's ends, and the luck of each. The line that comes nearest an end gets it."""
    luck = -np.log(rng.standard_exponential(sizes.shape, np.float32) + 1e-30)
    # A dear product is not raised to a least quantity that would take far more than its share of the value.
    floors = least[orders] * (least[orders] * np.bincount(orders)[orders] <= 2 * limits)
    clipped = sizes.clip(floors[:, None], np.minimum(most[orders], limits)[:, None]).astype(np.float32)
    luck -= 6 * (clipped != sizes) + 3 * (sizes < least[orders, None])
    is_taken = np.zeros(len(orders), bool)
    for end in (most, least):
        distances = np.abs(np.log((sizes + 0.5) / (end[orders, None].astype(np.float32) + 0.5))).min(axis=1)
        distances = distances + 100 * (is_taken | (end[orders] > limits)) + rng.random(len(orders)) / 100
        nearest = np.full(len(end), np.inf)
        np.minimum.at(nearest, orders, distances)
        chosen = (distances == nearest[orders]) & (distances < 100)
        clipped[chosen] = end[orders[chosen], None]
        is_taken |= chosen
    return clipped, luck


def _leaning(
    sizes: NDArray, luck: NDArray, priced: Priced, mean_prices: Floats, units: Floats, worth: Counts
) -> Counts:
    """The draw that each line takes. An order leans to large ones for its units, and in dear lines for its value."""
    orders, logs, every = priced.orders, np.log(np.maximum(sizes, 1)), np.arange(len(sizes))
    dearness = np.log(np.maximum(priced.paid, 1) / mean_prices[orders])
    leans, least_misses = np.zeros((2, len(units))), np.full(len(units), np.inf)
    choices = np.zeros(len(sizes), np.int64)
    for steps in _LEANS:
        lean = (leans[0, orders] + leans[1, orders] * dearness).astype(np.float32)
        tried = (luck + lean[:, None] * logs).argmax(axis=1)
        in_units = np.log((np.bincount(orders, sizes[every, tried]) + 1) / (units + 1))
        in_value = np.log((np.bincount(orders, sizes[every, tried] * priced.paid) + 1) / (worth + 1))
        misses = in_units**2 + 25 * in_value**2
        choices = np.where((misses < least_misses)[orders], tried, choices)
        least_misses = np.minimum(misses, least_misses)
        leans -= np.array(steps)[:, None] * np.sign([in_value, in_value - in_units])
    return choices
