"""Which mined supports give way to the spec's own pins, rules and included rows.

Those that a pin plainly contradicts are released at once. Whether the others can stay is as hard to tell as the whole
problem, so the solver tries to keep them, and then widens the release step by step.
"""

from dataclasses import dataclass, field

import numpy as np

from synthspec import mining
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Catalog, Itemsets, Mask
from synthspec.problem.containment import bear_on, contain_any, containments


@dataclass(frozen=True, eq=False)
class Relaxation:
    """Frees the itemsets of `min_size` or more items that contain one of `around`, and widens the others' bounds."""

    around: Itemsets
    min_size: int = 1
    slack: int = 0
    lifts_cap: bool = True
    """Whether σ′ gives way too. It does not if the spec sets it."""
    tied: Itemsets = field(default_factory=Itemsets.of)
    """Items that count as part of `around`, because a table's learned rules make them move with it."""

    def frees(self, itemsets: Itemsets, catalog: Catalog) -> Mask:
        around = Itemsets.concat([self.around, self.tied])
        return bear_on(itemsets, around, catalog) & (itemsets.lengths >= self.min_size)


def contradicted(supports: Bounds, pins: Bounds, forbidden: Itemsets, included: Itemsets, rows: int) -> Mask:
    """Supports too high for a subset's pin or ban, too low for a superset's pin, or at odds with the included rows."""
    found = contain_any(supports.itemsets, forbidden)
    superset, pin = containments(supports.itemsets, pins.itemsets)
    # If one superset goes they all do: those left would crowd the few rows, and hint at what the pin hides.
    found[superset[np.isin(pin, pin[supports.low[superset] > pins.high[pin]])]] = True
    pin, subset = containments(pins.itemsets, supports.itemsets)
    found[subset[supports.high[subset] < pins.low[pin]]] = True
    if len(included):
        left = supports.less(mining.supports(included, supports.itemsets))
        found |= (left.high < 0) | (left.low > rows - len(included))
    return found


def relaxations(
    supports: Bounds, released: Mask, pins: Bounds, forbidden: Itemsets, included: int, lifts_cap: bool
) -> tuple[Relaxation, ...]:
    """Each wider than the last. Under the widest the source's own rows, edited in the named items, would do.

    `forbidden` has the itemsets that the source holds. However few rows do, other supports may add up to that number.
    """
    place = supports.itemsets.find(pins.itemsets)
    low, high = np.append(supports.low, -1)[place], np.append(supports.high, -1)[place]
    moved = pins.itemsets.take((high < pins.low) | (low > pins.high))
    moved = Itemsets.concat([moved, forbidden])
    dragged = supports.itemsets.take(released & ~contain_any(supports.itemsets, moved))
    moved, steps = Itemsets.concat([moved, dragged]), []
    if len(moved):
        items = Itemsets.of(zip(np.unique(moved.items).tolist()))
        steps = [(moved, 1, 0), (items, 2, 0), (items, 1, 0)]
    if included:
        steps.append((items if steps else moved, 1, included))
    return tuple(Relaxation(*step, lifts_cap) for step in steps)
