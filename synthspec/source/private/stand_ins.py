"""What a private run writes for a basket or an order that holds no item of the release."""

import math
from collections.abc import Collection
from itertools import count, islice

MAX_SHARE = 0.0005
"""Of the rows, for each stand-in: far under any threshold that `support: auto` chooses."""


def stand_in_names(share: float, taken: Collection[str]) -> list[str]:
    """Enough for this share of the rows, and none that is taken."""
    unused = (name for number in count(1) if (name := f"rare_{number}") not in taken)
    return list(islice(unused, math.ceil(share / MAX_SHARE)))
