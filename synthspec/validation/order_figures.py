"""How close orders are to real ones: in revenue, value, size and returns, and in what their customers do.

Each figure is the distance between two distributions, and each has a plot of them.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.validation.disclosure_control import bar_starts
from synthspec.validation.figures import figure, ratio
from synthspec.validation.orders import OrderTotals
from synthspec.validation.plots import ranges
from synthspec.validation.report import Comparison, Figure

SPLITS = 6
MAX_BARS = 26
QUANTILES = np.linspace(0, 1, 201)
_AMOUNTS = np.array([0, *(step * 10.0**power for power in range(-1, 12) for step in (1, 2, 5))])
_WHOLE = np.array([0, 1, 2, 3, 4, 5, 7, *(step * 10**power for power in range(1, 7) for step in (1, 1.5, 2, 3, 5, 7))])


class Sample(NamedTuple):
    """Values of some measure, and whose each is."""

    values: np.ndarray
    people: Counts
    weights: Floats

    @staticmethod
    def of(values: np.ndarray, people: Counts, weights: Floats | None = None) -> "Sample":
        weights = np.ones(len(values)) if weights is None else weights
        known = np.isfinite(values) & np.isfinite(weights) & (weights != 0)
        return Sample(values[known], people[known], weights[known])


class Measure(NamedTuple):
    figure: str
    title: str
    reading: str
    sample: Callable[[OrderTotals], Sample]
    distance: Callable[[Floats, Floats], float]
    """Between two histograms of shares."""
    edges: np.ndarray | None
    """Where bars may start, which the data has no say in; None for every whole number."""
    labels: Callable[[np.ndarray, bool], list[str]]
    """From the bars' edges, and whether the first edge is a secret."""


def compare(
    real: OrderTotals, made: OrderTotals, holdout: OrderTotals | None, min_people: int, hide_lengths: bool
) -> tuple[list[Figure], tuple[Comparison, ...]]:
    """`hide_lengths` leaves out the plots from which a support that the spec hides could be worked out."""
    figures, plots, rng = [], [], np.random.default_rng(0)
    halves = [rng.permutation(len(real)) % 2 == 0 for _ in range(SPLITS)]
    for measure in _measures(real, min_people):
        source, output = measure.sample(real), measure.sample(made)
        if _people(source) < max(min_people, 2) or not len(output.values):
            continue
        edges = np.arange(source.values.min(), source.values.max() + 1) if measure.edges is None else measure.edges
        starts, is_open = _safe_bars(source, edges, min_people)
        # What too few people do gets no figure, just as if nobody did it.
        if len(starts) < 2:
            continue
        marks = edges if measure.edges is None else np.unique(np.quantile(source.values, QUANTILES, method="lower"))
        cells, size = _cells(source.values, marks), 2 * len(marks) + 1
        whole = _shares(cells, source.weights, size)
        unseen = measure.sample(holdout) if holdout else None
        if unseen and _people(unseen) >= max(min_people, 2):
            reference = measure.distance(whole, _shares(_cells(unseen.values, marks), unseen.weights, size))
            noise = 1 + len(real) / len(holdout or ())
        else:
            sides = ([source.weights * (half[source.people] == side) for side in (True, False)] for half in halves)
            reference = fmean(measure.distance(*(_shares(cells, one, size) for one in both)) for both in sides)
            noise = 4
        # Two samples of n and m orders differ in proportion to the root of 1/n + 1/m.
        reference = min(1, reference * math.sqrt((1 + len(real) / len(made)) / noise))
        distance = measure.distance(whole, _shares(_cells(output.values, marks), output.weights, size))
        figures.append(figure(measure.figure, distance, reference))
        if not (hide_lengths and measure.sample in (_lines, _repeats)):
            plots.append(_plot(measure, source, output, starts, is_open))
    return figures, tuple(plots)


def _measures(real: OrderTotals, min_people: int) -> Iterator[Measure]:
    by_month: Callable[[OrderTotals], Sample]
    spent, enough = _by_month(real, real.values), max(min_people, 1)
    if _people(spent) < enough:
        title, reading, by_month = "Orders by month", "Each month's share of the orders.", _by_month
    else:
        title = "Revenue by month"
        reading = "Each month's share of the revenue. The very largest customers are capped, so that none stands out."
        largest = np.zeros(len(real))
        np.maximum.at(largest, spent.people, np.abs(spent.weights))
        by_month = partial(_revenue, cap=np.sort(largest)[-enough])
    yield Measure("month_distance", title, reading, by_month, _total_variation, None, _months)
    yield from _MEASURES


def _revenue(orders: OrderTotals, cap: float) -> Sample:
    spent = _by_month(orders, orders.values)
    return spent._replace(weights=spent.weights.clip(-cap, cap))


def _by_month(orders: OrderTotals, weights: Floats | None = None) -> Sample:
    """The months in which each person ordered, and their sum in each."""
    days, people, weights = Sample.of(orders.days, orders.people, weights)
    months = days.astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    _, first, places = np.unique(months << 32 | people, return_index=True, return_inverse=True)
    return Sample.of(months[first], people[first], np.bincount(places, weights).astype(float))


def _values(orders: OrderTotals) -> Sample:
    return Sample.of(orders.values, orders.people)


def _lines(orders: OrderTotals) -> Sample:
    return Sample.of(orders.lines, orders.people)


def _returns(orders: OrderTotals) -> Sample:
    return Sample.of((orders.returned > 0).astype(np.int64), orders.people)


def _orders(orders: OrderTotals) -> Sample:
    people, counts = np.unique(orders.people[orders.named], return_counts=True)
    return Sample.of(counts, people)


def _gaps(orders: OrderTotals) -> Sample:
    sequence = np.lexsort((orders.days, orders.people))
    people = orders.people[sequence]
    same = people[1:] == people[:-1]
    return Sample.of(np.diff(orders.days[sequence])[same], people[1:][same])


def _repeats(orders: OrderTotals) -> Sample:
    return Sample.of(orders.purchases.earlier, orders.purchases.people)


def _people(sample: Sample) -> int:
    return int(np.count_nonzero(np.bincount(sample.people)))


def _cells(values: np.ndarray, marks: np.ndarray) -> Counts:
    """Each mark has a cell, and so has each stretch between two."""
    return np.searchsorted(marks, values, "left") + np.searchsorted(marks, values, "right")


def _shares(cells: Counts, weights: Floats, size: int) -> Floats:
    """A month in which more is returned than sold counts as 0."""
    sums = np.bincount(cells, weights, size).clip(0)
    return sums / (sums.sum() or 1)


def _total_variation(left: Floats, right: Floats) -> float:
    return float(np.abs(left - right).sum() / 2)


def _kolmogorov(left: Floats, right: Floats) -> float:
    return float(np.abs(np.cumsum(left - right)).max())


def _relative(left: Floats, right: Floats) -> float:
    """Of the share past the source's lowest value. Returns are so few that an absolute error would hide their loss."""
    shares = left[2:].sum(), right[2:].sum()
    return ratio(abs(shares[0] - shares[1]), max(shares), empty=0)


# The plots.


def _bars_of(edges: np.ndarray, values: np.ndarray) -> Counts:
    return np.maximum(np.searchsorted(edges, values, "right") - 1, 0)


def _safe_bars(source: Sample, edges: np.ndarray, min_people: int) -> tuple[np.ndarray, bool]:
    """Where the bars start, each with enough people; and whether too few people are at the very first edge."""
    cells = _bars_of(edges, source.values)
    edges, cells = edges[cells.min() : cells.max() + 1], cells - cells.min()
    people = Itemsets.from_cells(cells, source.people, len(edges))
    starts = bar_starts(people, min_people)
    return edges[starts[:: math.ceil(len(starts) / MAX_BARS)]], bool(people.lengths[0] < min_people)


def _plot(measure: Measure, source: Sample, output: Sample, starts: np.ndarray, is_open: bool) -> Comparison:
    real, made = (_shares(_bars_of(starts, one.values), one.weights, len(starts)).tolist() for one in (source, output))
    labels = tuple(measure.labels(starts, is_open))
    return Comparison(measure.title, measure.reading, "share", labels, tuple(real), tuple(made), None, measure.figure)


def _whole(edges: np.ndarray, is_open: bool) -> list[str]:
    return ranges(edges.astype(np.int64), is_open)


def _amounts(edges: np.ndarray, _: bool) -> list[str]:
    inner = [f"{edge:,.1f}".removesuffix(".0") for edge in edges[1:]]
    return [f"<{inner[0]}", *(f"{low}–{high}" for low, high in pairwise(inner)), f"{inner[-1]}+"]


def _months(edges: np.ndarray, is_open: bool) -> list[str]:
    def name(month: int) -> str:
        return str(np.datetime64(int(month), "M"))

    labels = [name(low) if high == low + 1 else f"{name(low)}…" for low, high in pairwise(edges)]
    return [f"…{name(edges[1] - 1)}" if is_open else labels[0], *labels[1:], f"{name(edges[-1])}…"]


_MEASURES = (
    Measure(
        "order_value_distance",
        "Order values",
        "The share of orders by what their lines add up to.",
        _values,
        _kolmogorov,
        np.append(-np.inf, _AMOUNTS),
        _amounts,
    ),
    Measure(
        "order_lines_distance",
        "Lines an order",
        "The share of orders with each number of lines.",
        _lines,
        _kolmogorov,
        _WHOLE,
        _whole,
    ),
    Measure(
        "returns_error",
        "Returns",
        "The share of orders that have a line with a negative quantity or price.",
        _returns,
        _relative,
        None,
        lambda *_: ["No return", "A return"],
    ),
    Measure(
        "orders_per_person_distance",
        "Orders a person",
        "The share of customers with each number of orders. Guests are left out.",
        _orders,
        _kolmogorov,
        _WHOLE,
        _whole,
    ),
    Measure(
        "order_gap_distance",
        "Days between orders",
        "The share of later orders by the days since the same customer's last.",
        _gaps,
        _kolmogorov,
        _WHOLE,
        _whole,
    ),
    Measure(
        "repeat_purchase_distance",
        "Repeat purchases",
        "The share of purchases by how often the customer had bought the product before.",
        _repeats,
        _kolmogorov,
        _WHOLE,
        _whole,
    ),
)
