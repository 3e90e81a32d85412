"""Prices: each product's usual one, how far an order's are from these, and then the price of each line."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax

from synthspec.core.itemsets import Counts, Floats
from synthspec.source.codecs.orders.distributions import Learner, Sampler
from synthspec.source.codecs.orders.groups import NULL, groups_of, holders, means, one_each, rough, rounded
from synthspec.source.codecs.orders.people import FREE

MARKUP = 20
"""The steps of a price level in a doubling of the price."""
MAX_LISTS = 4
# In nats a line: how much the order's other lines must tell about a price.
MIN_LIST_GAIN = 0.05
_UNKNOWN = NULL + 1
_ROUNDS = 25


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


def learn_price_lists(orders: Learner, lines: Learner, of_line: Counts, prices: Counts) -> None:
    """Shops may differ by a few cents, and all the prices of an order are one shop's.

    The lists are the classes of a mixture of prices given products, fitted by expectation maximisation.
    """
    paid = _paid(lines)
    cells = groups_of(lines["item"][paid], prices[paid])[0]
    paid = paid[holders(cells, lines.people[paid])[cells] >= lines.rare]
    if not len(paid):
        return
    cells, examples = groups_of(lines["item"][paid], prices[paid])
    products = groups_of(lines["item"][paid[examples]])[0]
    counts = csr_array((np.ones(len(paid)), (of_line[paid], cells)))
    counts.resize(orders.size, len(examples))
    usual = np.bincount(cells) / np.bincount(products[cells])[products]
    shares = np.random.default_rng(0).dirichlet(np.ones(MAX_LISTS), orders.size)
    for _ in range(_ROUNDS):
        chances = counts.T @ shares + usual[:, None]
        chances /= np.column_stack([np.bincount(products, column) for column in chances.T])[products]
        logs = counts @ np.log(chances) + np.log(shares.mean(axis=0) + 1e-9)
        shares = softmax(logs, axis=1)
    by_others = softmax(logs[of_line[paid]] - np.log(chances[cells]), axis=1)
    if np.log((by_others * chances[cells]).sum(axis=1) / usual[cells]).mean() > MIN_LIST_GAIN:
        orders.learn("price list", logs.argmax(axis=1), ["kind"], orders.names)


def note_basket(orders: Learner | Sampler, of_line: Counts, prices: Floats, quantities: Floats) -> None:
    """What a line of each order is worth at its products' usual prices and quantities, and how many units it has."""
    for name, values in ("listed worth", prices * quantities), ("listed units", quantities):
        orders[name] = rounded(1.5 * np.log2(1 + means(of_line, values, orders.size)))


def note_prices(lines: Learner | Sampler, paid: Floats, usual: Floats) -> None:
    """A lower price may be for larger quantities, and cheap things sell by the dozen."""
    ratios = _ratios(paid, usual)
    lines["rebate"] = np.where(np.abs(ratios) < 0.05, 0, np.sign(ratios) * np.ceil(np.abs(ratios) / 2))
    lines["price class"] = rough(rounded(paid), 1)


def _ratios(prices: NDArray, usual: NDArray) -> Floats:
    return np.log2(np.maximum(prices, 1) / np.maximum(usual, 1))


def _paid(lines: Learner | Sampler) -> Counts:
    return np.flatnonzero((lines["kind"] & FREE == 0) & (lines["item"] >= 0))


def _note_paid(lines: Learner | Sampler, name: str, prices: Counts, usual: NDArray) -> None:
    """For the later columns: a discount may say why the price is not the usual one."""
    lines[name], lines["price ratio"] = rough(prices), rounded(MARKUP * _ratios(prices, usual))


def learn_prices(
    orders: Learner, lines: Learner, of_line: Counts, name: str, prices: Counts, usual: Floats, maybe: list[str]
) -> None:
    """A product has only its own prices. First comes how far an order's are from the usual ones, then a line's."""
    paid, levels = _paid(lines), MARKUP * _ratios(prices, usual)
    orders.learn("markup", rough(rounded(means(of_line, levels, orders.size, prices > 0)), 1), ["kind"], orders.names)
    priced = lines.at(paid)
    priced.learn("price level", rough(rounded(levels[paid]), 1), ["markup"], maybe)
    given = ["item", "price list" if "price list" in orders.variables else "price level"]
    priced.learn(name, prices[paid], given, [*maybe, "price level"], ranged=True)
    _note_paid(lines, name, prices, usual)


def draw_prices(orders: Sampler, lines: Sampler, name: str, usual: Counts) -> Counts:
    orders.draw("markup")
    paid, prices = _paid(lines), np.where(lines["kind"] & FREE > 0, 0, usual)
    priced = lines.at(paid)
    priced.draw("price level")
    drawn = priced.draw(name, _UNKNOWN, strict=True)
    prices[paid] = np.where(drawn == _UNKNOWN, usual[paid], drawn)
    _note_paid(lines, name, prices, usual)
    return prices
