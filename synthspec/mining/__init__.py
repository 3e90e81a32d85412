"""Frequent itemsets, their negative border, and the supports of given itemsets.

`rare`, `closed`, `association` and `profile` hold the other kinds of mining, which a plain run may not need.
"""

from synthspec.mining.condensed import Implications
from synthspec.mining.counting import supports
from synthspec.mining.frequent import Mined, mine
from synthspec.mining.lattice import closure_and_border
from synthspec.mining.limits import Explosion
from synthspec.mining.people import among_enough_people, held_by_few, people_supports
from synthspec.mining.thresholds import auto_size, auto_threshold

__all__ = [
    "Explosion",
    "Implications",
    "Mined",
    "among_enough_people",
    "auto_size",
    "auto_threshold",
    "closure_and_border",
    "held_by_few",
    "mine",
    "people_supports",
    "supports",
]
