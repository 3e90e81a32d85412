"""Other dates than the order's own: what each is drawn as a distance from, so that they stay in sequence."""

from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts
from synthspec.source.codecs.orders.groups import NULL
from synthspec.source.codecs.orders.levels import Lines, enough, is_moment
from synthspec.source.codecs.orders.times import DAY, seconds_of

MIN_IN_SEQUENCE = 0.99
MAX_WIDENING = 1.25
# A time of day this long before the order's is taken for one on the same day, and an earlier one for the next day's.
_EARLY = DAY // 4


class Distances(NamedTuple):
    values: Counts
    """For each line, in steps; or NULL."""
    follows: str | None = None


def first_times(people: Counts, seconds: Counts) -> Counts:
    """For each line, the time of its person's first."""
    firsts = np.full(people.max() + 1, -NULL)
    np.minimum.at(firsts, people, seconds)
    return firsts[people]


def distances_of(lines: Lines, name: str, others: list[str], times: Counts, step: int, rare: int) -> Distances | None:
    """None if the column is better drawn by itself. `times` are the orders', for each line.

    It may follow one of the `others`.
    """
    seconds, level, people = seconds_of(lines.table[name]), lines.levels[name], lines.people[lines.orders]
    filled = seconds != NULL
    if level == "item" or not filled.any():
        return None

    def since(earlier: Counts) -> Counts:
        return np.where(filled, seconds // step - earlier // step, NULL)

    def unless_wider(distances: Distances) -> Distances | None:
        """The day of the export, say, has nothing to do with an order's."""
        is_wider = np.std(distances.values[filled]) > MAX_WIDENING * np.std(seconds[filled] // step)
        return None if is_wider else distances

    if not is_moment(lines.table[name].type):
        values = (since(times) + _EARLY // step) % (DAY // step) - _EARLY // step
        return None if level == "person" else unless_wider(Distances(np.where(filled, values, NULL)))
    if level == "person":
        # People sign up before they order. Dates that lie before all orders need no help to do so.
        values = since(first_times(people, times))
        is_recent = enough(filled & (seconds >= times.min()), people, rare)
        return Distances(values) if is_recent and (values[filled] <= 0).mean() >= MIN_IN_SEQUENCE else None

    nearest = Distances(since(times))
    for other in others:
        if not is_moment(lines.table[other].type) or lines.levels[other] not in (level, "order"):
            continue
        earlier = seconds_of(lines.table[other])
        values, both = since(np.where(earlier == NULL, times, earlier)), filled & (earlier != NULL)
        in_sequence = (values[both] >= 0).sum() >= MIN_IN_SEQUENCE * filled.sum()
        # Being later on average keeps two columns from following each other.
        is_later = in_sequence and (seconds - earlier)[both].mean() > 0
        if is_later and values[filled].std() < nearest.values[filled].std():
            nearest = Distances(values, other)
    return unless_wider(nearest)
