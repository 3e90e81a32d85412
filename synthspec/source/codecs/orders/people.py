"""People and their orders, before any basket is chosen: how many, of what kind, how long and how repetitive.

A person has traits, such as a usual length of order, and each of their orders is drawn given these. A made-up person
is a fresh draw of each trait, so no real history is behind them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.source.codecs.orders.draws import (
    Learner,
    Sampler,
    groups_of,
    holders,
    means,
    places_within,
    pooled_tails,
    rough,
    rounded,
)

# What the `kind` of an order is made of. Above these bits is the number of its id's format.
GUEST, RETURNED, FREE, FORMATS = 1, 2, 4, 8
# The steps in a whole share, and in a doubling of prices and of quantities.
SHARES, MARKUP, BULK = 20, 20, 3
# A month's revenue is kept where it has this many times the fewest people that a figure may rest on.
MANY = 10
_DEALS = 12


class History(NamedTuple):
    """The source's orders, person by person and in time order."""

    people: Counts
    kinds: Counts
    lengths: Counts
    """In different items."""
    repeats: Counts
    """How many of the items the person has had before."""
    bulk: Floats
    """The mean binary logarithm of its quantities, each relative to its product's usual one."""
    worth: Floats
    """Its value, in steps of price and quantity, and without a sign."""
    markup: Floats
    """The same mean for its prices."""
    dearness: Floats
    """The mean binary logarithm of its products' usual prices, relative to that of all lines."""


def repeats_in(people: Counts, orders: Counts, items: Counts, size: int) -> Counts:
    """For (order, item) pairs whose orders are numbered in time order, how many of each order's items are not new."""
    bought, places = groups_of(people[orders], items)
    first = np.full(len(places), size)
    np.minimum.at(first, bought, orders)
    return np.bincount(orders[first[bought] < orders], minlength=size)


def learn_people(people: Learner, history: History) -> None:
    owners, sales = history.people, history.kinds & (RETURNED | FREE) == 0
    counts = np.bincount(owners)
    people.learn("guest", means(owners, history.kinds & GUEST, people.size) == 1)
    people.learn("orders", counts, ["guest"], ranged=True)
    people["frequency"] = rough(counts, 1.5)
    traits = {
        "usual length": np.log2(1 + means(owners, history.lengths, people.size, sales)),
        "usual worth": 1.5 * np.log2(1 + means(owners, history.worth, people.size, sales)),
        "usual bulk": 1.5 * means(owners, history.bulk, people.size, sales),
        "returning": np.ceil(5 * means(owners, history.kinds & RETURNED > 0, people.size)),
    }
    for number, (name, values) in enumerate(traits.items()):
        people.learn(name, rounded(values), ["guest"], ["frequency", *list(traits)[:number]])


def draw_people(model: Sampler, returning: float | None) -> tuple[Sampler, Counts]:
    """People who together have `model.size` orders, and the person of each order."""
    wanted, size = model.size, model.size
    # The first round finds how many people it takes, so that few of the last round's even draws are cut off.
    for is_last in (False, True):
        while True:
            crowd = Sampler(size, model.variables, model.rng)
            guests = crowd.draw("guest") > 0
            counts = np.where(guests, 1, crowd.draw("orders", 1).clip(1, wanted))
            if counts.sum() >= wanted:
                break
            size += size // 100 + 1
        size = int(np.searchsorted(np.cumsum(counts), wanted) + 1 if is_last else wanted / counts.mean() + 1)
    counts = counts[:size]
    counts[-1] -= counts.sum() - wanted
    people = crowd.at(np.arange(size))
    people["frequency"] = rough(counts, 1.5)
    for name in ("usual length", "usual worth", "usual bulk"):
        people.draw(name)
    # Left to chance, a few people with many orders would settle how many returns there are.
    deals = (people.draw("returning") for _ in range(_DEALS if returning else 1))
    people["returning"] = min(deals, key=lambda deal: abs(deal @ counts - (returning or 0) * wanted))
    return people, np.repeat(np.arange(size), counts)


def learn_kinds(orders: Learner, history: History) -> None:
    orders["first"] = places_within(history.people) == 0
    orders.learn("kind", history.kinds, ["guest"], ["returning", "first", "frequency", "usual length"])


def draw_kinds(orders: Sampler, owners: Counts) -> None:
    orders["first"] = places_within(owners) == 0
    orders["kind"] = orders.draw("kind") & ~GUEST | orders["guest"]


def learn_sizes(orders: Learner, history: History) -> None:
    maybe = [name for name in orders.names if name != "guest"]
    orders.learn("length", rough(history.lengths), ["kind"], maybe)
    orders["rough length"] = rough(orders["length"], 0.5)
    orders.learn("worth", rounded(history.worth), ["kind"], [*maybe, "length"], ranged=True, first=["rough length"])
    orders["worth a line"] = _worth_a_line(orders)
    orders.learn(
        "markup", rough(rounded(MARKUP * history.markup), 1), ["kind"], [*maybe, "worth a line"], first=["length"]
    )
    sizes = ["length", "worth", "worth a line", "markup"]
    orders.learn("bulk", rounded(BULK * history.bulk), ["kind"], ["usual bulk", *sizes])
    orders.learn("dearness", rounded(2 * history.dearness).clip(-8, 8), ["kind"], ["bulk", *sizes])
    orders["rough bulk"] = orders["bulk"] // 4


def returned_share(history: History, rare: int) -> float | None:
    """Of all the items of all orders, if enough people return some."""
    returned = history.kinds & RETURNED > 0
    if len(np.unique(history.people[returned])) < rare:
        return None
    return float(f"{history.lengths[returned].sum() / max(history.lengths.sum(), 1):.2g}")


def draw_sizes(orders: Sampler, lengths: Counts, returned: float | None) -> Counts:
    """The worth of each order. They get the baskets' rough `lengths`, the longest where the longest were drawn."""
    ascending, is_return = np.sort(lengths), orders["kind"] & RETURNED > 0

    def dealt() -> Counts:
        return ascending[np.argsort(np.argsort(orders.draw("length") + orders.rng.random(orders.size)))]

    # Returns are few, so one long one would change their share.
    deals = (dealt() for _ in range(_DEALS if returned else 1))
    drawn = rough(min(deals, key=lambda deal: abs(deal[is_return].sum() - (returned or 0) * deal.sum())))
    orders["length"] = drawn
    orders["rough length"] = rough(drawn, 0.5)
    worth = np.maximum(orders.draw("worth"), 0)
    orders["worth a line"] = _worth_a_line(orders)
    for name in ("markup", "bulk", "dearness"):
        orders.draw(name)
    orders["rough bulk"] = orders["bulk"] // 4
    return worth


def above_usual(orders: Learner | Sampler) -> Floats:
    """The binary logarithm of how far an order's prices and quantities take its value above its items' usual one."""
    return orders["markup"] / MARKUP + orders["bulk"] / BULK


def _worth_a_line(orders: Learner | Sampler) -> Counts:
    return rounded(1.5 * np.log2(np.maximum(orders["worth"], 1) / np.maximum(orders["length"], 1)))


def _with_past(orders: Learner | Sampler, owners: Counts) -> Mask:
    """Note how much each order's person has bought before, against its own length; give the orders that have a past."""
    lengths = np.maximum(orders["length"], 1)
    before = np.cumsum(lengths) - lengths
    before -= before[np.arange(orders.size) - places_within(owners)]
    orders["past"] = rounded(np.log2(np.maximum(before, 1) / lengths))
    return before > 0


def learn_repeats(people: Learner, orders: Learner, history: History) -> None:
    later, owners = _with_past(orders, history.people), history.people
    shares = history.repeats / np.maximum(history.lengths, 1)
    sales = later & (history.kinds & RETURNED == 0)
    loyalty = np.where(
        means(owners, sales, people.size) > 0, rounded(5 * means(owners, shares, people.size, sales)), -1
    )
    people.learn("loyalty", loyalty, ["frequency"], ["usual length", "returning", "usual bulk"])
    maybe = ["loyalty", "past", "length"]
    orders.at(np.flatnonzero(later)).learn("repeats", rounded(SHARES * shares[later]), ["kind"], maybe)


def repeat_share(history: History, rare: int) -> float | None:
    """Of all the items in the orders of people who come back, if they are enough."""
    later = places_within(history.people) > 0
    if len(np.unique(history.people[later])) < rare:
        return None
    return round(float(history.repeats.sum() / max(history.lengths[later].sum(), 1)), 3)


def draw_repeats(people: Sampler, orders: Sampler, owners: Counts, overall: float | None) -> Floats:
    """The share of each order's items that its person should have had before."""
    later, shares = _with_past(orders, owners), np.zeros(orders.size)
    people.draw("loyalty")
    shares[later] = orders.at(np.flatnonzero(later)).draw("repeats") / SHARES
    shares, lengths = shares.clip(0, 1), orders["length"] * later
    if overall is None:
        return shares
    # The most loyal are too few to be learned, so the others make up for them. A power leaves none and all as they are.
    powers = np.geomspace(0.5, 2, 41)
    return shares ** min(powers, key=lambda power: abs(shares**power @ lengths - overall * lengths.sum()))


def _months(seconds: Counts) -> tuple[Counts, Counts]:
    """The different months, counted from 1970, and the place of each order's among them."""
    return np.unique(seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64), return_inverse=True)


def monthly_worth(history: History, seconds: Counts, rare: int) -> dict[int, float]:
    """The mean worth of an order, less returns, in each month that has many people. No one's is far above the rest."""
    months, places = _months(seconds)
    worth = pooled_tails(rounded(history.worth * np.where(history.kinds & RETURNED, -1, 1)), history.people, rare)
    shown = holders(places, history.people) >= MANY * rare
    found = zip(months[shown].tolist(), means(places, worth, len(months))[shown].tolist(), strict=True)
    return {month: float(f"{mean:.2g}") for month, mean in found}


def fitted_to_months(worth: Counts, kinds: Counts, seconds: Counts, monthly: Mapping[int, float]) -> Counts:
    """The largest sales grow or shrink until each month has its revenue, which they would otherwise leave to chance."""
    months, places = _months(seconds)
    signed = worth * np.where(kinds & RETURNED, -1.0, 1.0)
    excess = np.maximum(signed - np.quantile(signed, 0.8), 0) * (signed > 0)
    wanted = np.array([monthly.get(month, np.nan) for month in months.tolist()]) * np.bincount(places)
    growth = np.nan_to_num((wanted - np.bincount(places, signed)) / np.maximum(np.bincount(places, excess), 1))
    return worth + rounded(excess * growth.clip(-0.7, 1)[places])
