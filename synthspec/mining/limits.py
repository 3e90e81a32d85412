"""How large a mining job may grow before it is refused."""

from typing import NamedTuple

from synthspec.core.errors import SpecError


class Explosion(SpecError):
    """There are too many itemsets to list. The message names a setting that works."""


class Limits(NamedTuple):
    frequent: int
    """Itemsets at or over the threshold."""
    listed: int
    """Itemsets held in memory, the border included."""
    tried: int
    """Itemsets considered, whether or not they are kept; this bounds the time."""


# Under a gigabyte at the peak.
MAX_LIMITS = Limits(frequent=2_000_000, listed=12_000_000, tried=1_000_000_000)
# A tenth of a second or so. A refusal advises settings within these, so that it is quick and its advice is safe.
QUICK_LIMITS = Limits(frequent=130_000, listed=3_000_000, tried=20_000_000)
# A run lists this many frequent itemsets in full. Past that it tries a condensed list.
MAX_UNCONDENSED = 60_000

ANY = 2**31 - 1
"""Stands for no limit on a size or a support."""


def size_limit(max_size: int | None) -> int:
    return min(int(max_size or ANY), ANY)
