"""What an order is worth, and the value from which a charge changes, as when delivery becomes free."""

from collections.abc import Callable

import numpy as np

from synthspec.core.itemsets import Counts, Floats
from synthspec.source.codecs.orders.distributions import MAX_UNGROUPED, MIN_SURPRISE
from synthspec.source.codecs.orders.groups import groups_of, rough, rounded
from synthspec.source.codecs.orders.levels import enough
from synthspec.spec.orders import Roles

# Amounts of two digits, which the data has no say in.
_CUTS = np.array([digits * 10**power for power in range(6) for digits in range(10, 100)])


def order_values(roles: Roles, numbers: Callable[[str], Floats], orders: Counts) -> Floats:
    """What the lines of each order add up to, or with no price their quantities."""
    values = np.ones(len(orders))
    for name in filter(None, [roles.price, None if roles.price_is_total else roles.quantity]):
        values *= np.nan_to_num(numbers(name))
    return np.bincount(orders, values.clip(-1e12, 1e12)).astype(float).round(6)


def cut_of(values: Floats, charges: Counts, people: Counts, rare: int) -> float | None:
    """The value that tells most about the orders' charges, beyond what their rough values do; if any does."""
    codes, examples = groups_of(charges)
    if len(examples) > MAX_UNGROUPED:
        return None
    ranges, gains = rough(rounded(values)), {}
    for low in np.intersect1d(ranges, rough(_CUTS)).tolist():
        own = np.flatnonzero(ranges == low)
        for cut in _CUTS[rough(_CUTS) == low].tolist():
            over = values[own] >= cut
            if enough(over, people[own], rare) and enough(~over, people[own], rare):
                gains[cut] = _surprise(codes[own]) - _surprise(codes[own][over]) - _surprise(codes[own][~over])
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] > MIN_SURPRISE else None


def _surprise(codes: Counts) -> float:
    """In nats."""
    counts = np.bincount(codes)
    return float(-np.log(counts[codes] / len(codes)).sum())
