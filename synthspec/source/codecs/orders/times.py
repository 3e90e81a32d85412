"""When orders are placed: the calendar, the days between a person's visits, and the time of day.

A visit is a day on which a person orders. Visits are laid out on a scale from 0 to 1 along which all visits are
spread evenly, and then mapped by rank to days drawn from the calendar. So seasons, weekdays and closed days are kept,
whatever the people do.
"""

import numpy as np
import pyarrow as pa

from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.source import arrays
from synthspec.source.arrays import Column, to_arrow, to_numpy, valid
from synthspec.source.codecs.orders.distributions import CALENDAR, Learner, Sampler
from synthspec.source.codecs.orders.groups import NULL, means, places_within, pooled_tails, rough, rounded
from synthspec.source.codecs.orders.people import FORMATS
from synthspec.spec.orders import Period

DAY, HOUR = 86_400, 3_600
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MIN_MILLISECONDS = 10**11
_WEEKS = 8
_EXACT_DAYS = 64
_RHYTHM_ROUNDS = 80
_EDGE = 1e-4


def seconds_of(cells: Column) -> Counts:
    """Since 1970 or, for a time of day, since midnight; NULL for an empty cell."""
    array = arrays.whole(cells)
    if pa.types.is_integer(array.type):
        units = np.where(valid(array), to_numpy(array), 0)
        return np.where(valid(array), units // (1000 if units.max(initial=0) >= _MIN_MILLISECONDS else 1), NULL)
    array = array.cast(pa.timestamp("s")) if pa.types.is_date(array.type) else array
    units = to_numpy(array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()))
    return np.where(valid(array), units // _PER_SECOND[array.type.unit], NULL)


def cells_at(seconds: Counts, kind: pa.DataType, per_second: int = 1) -> pa.Array:
    """The inverse of `seconds_of`."""
    present = seconds != NULL
    seconds = seconds * present
    if pa.types.is_time(kind):
        return arrays.cast(to_arrow((seconds % DAY).astype(np.int32), present).view(pa.time32("s")), kind)
    if pa.types.is_temporal(kind):
        return arrays.cast(to_arrow(seconds, present).view(pa.timestamp("s", getattr(kind, "tz", None))), kind)
    return arrays.cast(to_arrow(seconds * per_second, present), kind)


def parts_of(seconds: Counts) -> dict[str, Counts]:
    """What an export may spell out in columns of their own. Weekdays count from Monday, as 0."""
    days = seconds // DAY
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    return {
        "year": months.astype(np.int64) // 12,
        "month": months.astype(np.int64) % 12,
        "quarter": months.astype(np.int64) % 12 // 3,
        "day": days - months.astype("datetime64[D]").astype(np.int64),
        "weekday": (days + 3) % 7,
        "weekday from Sunday": (days + 4) % 7,
        "hour": seconds % DAY // HOUR,
    }


def period_of(seconds: Counts, people: Counts, rare: int) -> Period:
    days = seconds // DAY
    # Each end is sought from a round day just outside it, where the grid is fine.
    before, after = int(days.min()) // 32 * 32, -(-int(days.max()) // 32) * 32
    first = before + int(pooled_tails(days - before, people, rare).min())
    last = after + int(pooled_tails(days - after, people, rare).max())
    steps = (DAY, HOUR, HOUR // 2, HOUR // 4, 300, 60, 1)
    step = next(step for step in steps if len(np.unique(people[seconds % step > 0])) < rare)
    return Period(first=min(first, last), days=abs(last - first) + 1, step=step)


def _logit(shares: Floats) -> Counts:
    """In steps that are fine near both 0 and 1."""
    shares = shares.clip(_EDGE, 1 - _EDGE)
    return rounded(2 * np.log(shares / (1 - shares)))


def _share(logits: Counts, rng: np.random.Generator) -> Floats:
    return 1 / (1 + np.exp(-(logits.clip(-99, 99) + rng.uniform(-0.5, 0.5, len(logits))) / 2))


def _visits(people: Learner | Sampler, owners: Counts, same_day: Mask) -> tuple[Counts, Counts, Mask]:
    """The first order of each visit, each person's number of visits, and the visits that have one before them."""
    visits = np.flatnonzero(~same_day)
    counts = np.bincount(owners[visits])
    people["visits"] = rough(counts, 1.5)
    return visits, counts, places_within(owners[visits]) > 0


def _note_callers(visits: Learner | Sampler) -> None:
    """Each kind of order with no person has its own calendar, since it may be the shop's work, like stock-taking."""
    visits["caller"] = visits["guest"] * (visits["kind"] % FORMATS)


def _note_parts(orders: Learner | Sampler, seconds: Counts, period: Period) -> None:
    parts = parts_of(seconds)
    orders["month"], orders["weekday"], orders["hour"] = parts["month"], parts["weekday"], parts["hour"]
    orders["quarter"] = parts["quarter"]
    dates = seconds // DAY, (seconds // DAY + 3) // 7, 12 * parts["year"] + parts["month"]
    for name, values in zip(CALENDAR, dates, strict=True):
        orders[name] = values
    orders["era"] = (seconds // DAY - period.first) * 6 // period.days


def learn_times(people: Learner, orders: Learner, owners: Counts, seconds: Counts, period: Period) -> None:
    """The orders come person by person, and in time order."""
    days = seconds // DAY - period.first
    later = places_within(owners) > 0
    same_day = later & (np.diff(days, prepend=0) == 0)
    orders.at(np.flatnonzero(later)).learn("same day", same_day[later], maybe=["kind", "frequency", "usual length"])
    visits, counts, has_gap = _visits(people, owners, same_day)
    orders["same day"] = same_day

    days = days[visits]
    inside = (days >= 0) & (days < period.days)
    _learn_calendar(orders.at(visits[inside]), days[inside])

    along = np.empty(len(visits))
    along[np.argsort(seconds[visits], kind="stable")] = (np.arange(len(visits)) + 0.5) / len(visits)
    first, last = along[~has_gap], along[np.cumsum(counts) - 1]
    people.learn("start", _logit(first), ["visits"], ["guest", "usual length", "returning"])
    returns = np.flatnonzero(counts > 1)
    reach = _logit((last - first) / (1 - first))
    people.at(returns).learn("reach", reach[returns], ["visits"], ["start", "returning"])
    uneven = np.flatnonzero(has_gap & (counts[owners[visits]] > 2))
    mean_gaps = ((last - first) / np.maximum(counts - 1, 1))[owners[visits[uneven]]]
    gaps = rounded(2 * np.log2(np.diff(along, prepend=0)[uneven] / mean_gaps))
    orders.at(visits[uneven]).learn("gap", gaps, maybe=["kind", "visits"])
    orders.at(visits[has_gap]).learn("days between", np.diff(days, prepend=0)[has_gap], ranged=True)

    _note_parts(orders, seconds, period)
    if period.step < DAY:
        hours, opening = orders["hour"], orders.at(visits)
        people.learn("usual hour", rounded(means(owners, hours, people.size, ~same_day) / 2), ["guest"], ["visits"])
        opening.learn("hour", hours[visits], ["weekday"], ["usual hour", "kind", "usual bulk", "visits"])
        opening.learn("minute", seconds[visits] % HOUR // period.step, maybe=["hour"], ranged=True)
        pauses = np.diff(seconds, prepend=0)[same_day] % DAY // period.step
        orders.at(np.flatnonzero(same_day)).learn("pause", pauses, maybe=["kind"], ranged=True)


def _learn_calendar(visits: Learner, days: Counts) -> None:
    """A day is a block of weeks, a week within that and a day within the week, each as exact as the people allow."""
    _note_callers(visits)
    visits.learn("weeks", days // (7 * _WEEKS), ["caller"], ranged=True)
    visits["weeks"] = days // (7 * _WEEKS)
    visits.learn_layers("week", days // 7 % _WEEKS, [["caller", "weeks"], ["weeks"], []])
    visits.learn_layers("day", days % 7, [["caller", "weeks", "week"], ["weeks", "week"], ["caller"], []])


def draw_times(people: Sampler, orders: Sampler, owners: Counts, period: Period) -> Counts:
    """The time of each order, in seconds."""
    later, same_day = places_within(owners) > 0, np.zeros(orders.size, bool)
    same_day[later] = orders.at(np.flatnonzero(later)).draw("same day") > 0
    visits, counts, has_gap = _visits(people, owners, same_day)
    orders["same day"] = same_day
    along = _draw_visits(people, orders.at(visits), owners[visits], counts, has_gap)
    calendar, days = orders.at(visits), np.empty(len(visits), np.int64)
    _note_callers(calendar)
    drawn = _draw_calendar(calendar, period)
    days[np.lexsort((along, calendar["caller"]))] = drawn[np.lexsort((drawn, calendar["caller"]))]
    days = _one_visit_a_day(days, owners[visits], counts)
    wanted = orders.at(visits[has_gap]).draw("days between").clip(1, period.days)
    known = calendar["guest"] == 0
    days[known] = _in_rhythm(days[known], has_gap[known], wanted, orders.rng)
    seconds = DAY * (period.first + days[np.cumsum(~same_day) - 1])
    _note_parts(orders, seconds, period)
    if period.step < DAY:
        people.draw("usual hour")
        seconds += _draw_times_of_day(orders, same_day, period.step)
        _note_parts(orders, seconds, period)
    return seconds


def _draw_visits(people: Sampler, visits: Sampler, owners: Counts, counts: Counts, has_gap: Mask) -> Floats:
    """Each person's first and last visit, and the others at uneven gaps in between."""
    rng, returns = people.rng, np.flatnonzero(counts > 1)
    first, spans = _share(people.draw("start"), rng), np.zeros(people.size)
    spans[returns] = _share(people.at(returns).draw("reach"), rng) * (1 - first[returns])
    gaps, uneven = has_gap.astype(float), np.flatnonzero(has_gap & (counts[owners] > 2))
    gaps[uneven] = 2 ** ((visits.at(uneven).draw("gap").clip(-40, 40) + rng.uniform(-0.5, 0.5, len(uneven))) / 2)
    passed = np.cumsum(gaps / np.maximum(np.bincount(owners, gaps), _EDGE**2)[owners])
    return first[owners] + spans[owners] * (passed - passed[~has_gap][owners])


def _draw_calendar(visits: Sampler, period: Period) -> Counts:
    weeks = visits["weeks"] = visits.draw("weeks")
    days = 7 * (_WEEKS * weeks + visits.draw("week"))
    weekdays = visits.draw("day", -1)
    days += np.where(weekdays < 0, visits.rng.integers(7, size=visits.size), weekdays)
    inside = (days >= 0) & (days < period.days)
    others = days[inside] if inside.any() else np.arange(period.days)
    return np.where(inside, days, visits.rng.choice(others, visits.size))


def rising(values: Counts, groups: Counts) -> Counts:
    """Each value raised as little as makes it greater than the one before it in its group."""
    places = places_within(groups)
    apart = np.cumsum(places == 0) * (int(np.ptp(values)) + len(values) + 1)
    return np.maximum.accumulate(values - places + apart) + places - apart


def _one_visit_a_day(days: Counts, owners: Counts, counts: Counts) -> Counts:
    """Visits of one person that fell on one day move to the next open days, or back if there are none."""
    open_days, places = np.unique(days, return_inverse=True)
    places = np.minimum(rising(places, owners), len(open_days) - counts[owners] + places_within(owners))
    return open_days[np.maximum(places, 0)] + np.minimum(places, 0)


def _in_rhythm(days: Counts, has_gap: Mask, wanted: Counts, rng: np.random.Generator) -> Counts:
    """Visits swap days with nearby ones until the gaps are spread as `wanted` are, as when people shop once a week."""
    if not has_gap.any():
        return days
    lengths = np.arange(max(np.ptp(days), wanted.max()) + 1)
    bins = np.unique(np.where(lengths < _EXACT_DAYS, lengths, rough(lengths, 4)), return_inverse=True)[1]
    goal, likes = np.bincount(bins[wanted], minlength=bins[-1] + 1), np.zeros(bins[-1] + 1)
    has_next, days = np.append(has_gap[1:], False), days.copy()

    def liking(visits: Counts, moved: Counts) -> Floats:
        gaps = np.stack([moved - days[visits - 1], days[(visits + 1) % len(days)] - moved])
        return (np.where(gaps > 0, likes[bins[np.abs(gaps)]], -1e9) * [has_gap[visits], has_next[visits]]).sum(axis=0)

    for turn in range(_RHYTHM_ROUNDS):
        found = np.bincount(bins[np.diff(days, prepend=0)[has_gap]], minlength=len(goal))
        likes = (likes + np.log((goal + 10) / (found + 10)) / 4).clip(-8, 8)
        # Every other visit stays, so that no gap changes at both ends.
        visits = np.arange(turn % 2, len(days), 2)
        visits = visits[np.argsort(days[visits] + rng.normal(0, 3, len(visits)))]
        one, other = visits[: len(visits) // 2 * 2].reshape(-1, 2).T
        gain = liking(one, days[other]) + liking(other, days[one]) - liking(one, days[one]) - liking(other, days[other])
        swapped = gain > -rng.standard_exponential(len(gain))
        one, other = one[swapped], other[swapped]
        days[one], days[other] = days[other], days[one]
    return days


def _draw_times_of_day(orders: Sampler, same_day: Mask, step: int) -> Counts:
    opening = orders.at(np.flatnonzero(~same_day))
    hours = opening.draw("hour", 12)
    starts = (HOUR * hours + step * np.maximum(opening.draw("minute"), 0)).clip(0, DAY - step)
    pauses, visits = np.zeros(orders.size, np.int64), np.cumsum(~same_day) - 1
    pauses[same_day] = step * orders.at(np.flatnonzero(same_day)).draw("pause", 1).clip(0, DAY)
    passed = np.cumsum(pauses)
    passed -= passed[~same_day][visits]
    # The orders of a visit that would run past that weekday's closing time come closer together.
    closing, lasts = np.zeros(7, np.int64), np.bincount(visits, pauses)
    for weekday in np.unique(opening["weekday"]):
        closing[weekday] = np.quantile(starts[opening["weekday"] == weekday], 0.995, method="lower")
    room = np.maximum(closing[opening["weekday"]] - starts, 0)
    scales = np.where(lasts > room, room * orders.rng.random(len(room)) / np.maximum(lasts, 1), 1)
    return starts[visits] + (passed * scales[visits]).astype(np.int64) // step * step
