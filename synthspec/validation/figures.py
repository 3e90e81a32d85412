"""Every figure that a report can hold, in the order shown, with the words that explain it.

A new one needs a definition here, a call of `figure` where it is measured, and its gate in spec/gates.py.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

from synthspec.validation.report import Figure

# An error that exact supports do not settle may be this many times that of real data, and this much more.
ERROR_MARGIN, ERROR_ALLOWANCE = 2, 0.03
# The error on returns is relative, and so larger for the same miss.
RETURNS_ALLOWANCE = 0.15
# Rows drawn from the source itself, with replacement, have as little as 1 - 1/e of its distinct rows.
MIN_DISTINCT_RATIO = 0.6
# A risk figure may be what twice as many unseen rows would score, and this much more.
RISK_ALLOWANCE = 0.005
DEVIATIONS = 3.0


class Definition(NamedTuple):
    """The first five fields are those of `Figure`."""

    name: str
    label: str
    reading: str
    better: Literal["higher", "lower"]
    unit: Literal["share", "score", "count"]
    limit: Callable[[float], float] | None = None
    """From the reference, the value past which the figure is far off."""
    needs_holdout: bool = False
    needs_orders: bool = False
    sums_supports: bool = False
    """Where all the other supports are known, such a figure gives the remaining one away."""


def _max_error(reference: float) -> float:
    return ERROR_MARGIN * reference + ERROR_ALLOWANCE


_accuracy = partial(Definition, better="higher", unit="score")
_share = partial(Definition, better="lower", unit="share")
_count = partial(Definition, better="lower", unit="count")
_overlap = partial(_accuracy, sums_supports=True)
_discrepancy = partial(_share, sums_supports=True)
_attack = partial(_share, needs_holdout=True)
_of_orders = partial(_share, limit=_max_error, needs_orders=True)

FIDELITY = (
    _overlap(
        "frequency_accuracy",
        "Frequency accuracy",
        "For each frequent itemset, the smaller of its two supports over the larger, averaged. 1 is exact.",
    ),
    _accuracy(
        "overall_accuracy",
        "Overall accuracy",
        "Itemsets frequent in both datasets, as a share of those frequent in either. 1 means the same patterns.",
    ),
    _accuracy(
        "approximate_overall_accuracy",
        "Overall accuracy, on the border",
        "The same, counting only the smallest new frequent itemsets. It is never under the overall accuracy.",
    ),
    _count("supports_missed", "Supports missed", "Frequent itemsets whose support is off by a row or more."),
    _count("spurious", "Spurious itemsets", "Itemsets that are frequent in the output but not in the source."),
    _discrepancy(
        "discrepancy",
        "Discrepancy on items and pairs",
        "The total error in the counts of all items and item pairs, relative to the source's counts. 0 is exact.",
    ),
    _discrepancy("item_discrepancy", "Discrepancy on items", "The same for single items alone."),
    _discrepancy(
        "infrequent_item_discrepancy",
        "Discrepancy on infrequent items",
        "The same for the items under the threshold, whose supports nothing fixes.",
        limit=_max_error,
    ),
    _discrepancy(
        "pair_discrepancy",
        "Discrepancy on pairs",
        "The same for item pairs alone, rare ones included.",
        limit=_max_error,
    ),
    _share(
        "transaction_discrepancy",
        "Discrepancy on transactions",
        "The total error in how often each source transaction occurs. Where most are unique, it should be high.",
    ),
    _share(
        "length_distance",
        "Length distance",
        "The share of rows that must change length to match the source.",
        limit=_max_error,
    ),
    _share(
        "distinct_share",
        "Distinct rows",
        "Different transactions, as a share of the rows. Far under the reference means a repetitive output.",
        better="higher",
        limit=lambda reference: MIN_DISTINCT_RATIO * reference,
    ),
    _accuracy(
        "rule_accuracy",
        "Association rules in common",
        "Rules that hold in both datasets, as a share of those that hold in either.",
    ),
    _overlap("column_accuracy_1", "Accuracy on one column", "The overlap of a column's two histograms, averaged."),
    _overlap("column_accuracy_2", "Accuracy on two columns", "The same for the cross-table of two columns."),
    _overlap(
        "column_accuracy_3",
        "Accuracy on three columns",
        "The same for the cross-table of three columns.",
        limit=lambda reference: max(0, 1 - ERROR_MARGIN * (1 - reference) - ERROR_ALLOWANCE),
    ),
    _of_orders(
        "month_distance",
        "Distance on sales by month",
        "The share of revenue, or with no prices of orders, that must move to another month to match the source.",
    ),
    _of_orders(
        "order_value_distance",
        "Distance on order values",
        "The largest gap between the two shares of orders that are worth less than some amount.",
    ),
    _of_orders("order_lines_distance", "Distance on lines an order", "The same for the number of lines in an order."),
    _of_orders(
        "orders_per_person_distance", "Distance on orders a person", "The same for the number of a customer's orders."
    ),
    _of_orders(
        "order_gap_distance",
        "Distance on days between orders",
        "The same for the days from one of a customer's orders to the next.",
    ),
    _of_orders(
        "repeat_purchase_distance",
        "Distance on repeat purchases",
        "The same for how often the customer had bought a product before.",
    ),
    _of_orders(
        "returns_error",
        "Error on returns",
        "The difference in the share of orders with a return, over the larger of the two shares.",
        limit=lambda reference: ERROR_MARGIN * reference + RETURNS_ALLOWANCE,
    ),
    _count(
        "unlike_columns",
        "Columns unlike the source's",
        "Columns whose distribution is further from the source's than chance and hidden values explain.",
        needs_orders=True,
    ),
)

RISK = (
    _share(
        "unique_rows_copied",
        "Copies of unique rows",
        "Output rows that equal a source row which only one person has. Some match by chance, as unseen real rows do.",
    ),
    _share(
        "near_copies",
        "Near copies",
        "Output rows that have three quarters of their items in common with the rows of exactly one person.",
    ),
    _share(
        "near_copies_of_histories",
        "Near copies of histories",
        "Customers in the output who have three quarters of their purchases in common with exactly one real customer.",
        needs_orders=True,
    ),
    _share(
        "near_copies_of_source",
        "Long source rows matched",
        "Of the 1,000 longest unique source rows, those with which some output row shares 80% of their combined items.",
    ),
    _attack(
        "near_copies_of_holdout",
        "Long holdout rows matched",
        "The same for the holdout, which the generator never saw. The two should be alike.",
    ),
    _share(
        "uniques_reappearing",
        "Minimal uniques that reappear",
        "Of the smallest item combinations that pick out one person, those that occur in the output.",
    ),
    _attack(
        "nearer_source",
        "Rows nearer the source",
        "Output rows whose closest real row is in the source rather than the holdout. Over half suggests memorising.",
    ),
    _attack(
        "singling_out",
        "Singling-out risk",
        "How much more often a combination taken from the output picks out one source row than one holdout row.",
    ),
    _accuracy(
        "detection_auc",
        "Detection AUC",
        "How well a classifier tells output rows from unseen real ones: 0.5 is not at all, 1 is always.",
        better="lower",
        needs_holdout=True,
    ),
)

DEFINITIONS = {definition.name: definition for definition in FIDELITY + RISK}
LEADING = (
    "frequency_accuracy",
    "month_distance",
    "order_value_distance",
    "pair_discrepancy",
    "column_accuracy_3",
    "length_distance",
    "unique_rows_copied",
    "near_copies",
    "near_copies_of_histories",
    "near_copies_of_source",
)
"""The figures that say the most, wherever there is room for only a few."""


def figure(
    name: str,
    value: float,
    reference: float | None = None,
    interval: tuple[float, float] | None = None,
    note: str = "",
    limit: float | None = None,
) -> Figure:
    """A value of NaN stands for a figure over nothing, which `in_order` leaves out."""
    definition = DEFINITIONS[name]
    plain = round if definition.unit == "count" and not math.isnan(value) else float
    reference = None if reference is None or math.isnan(reference) else plain(reference)
    if limit is None and reference is not None and definition.limit:
        limit = definition.limit(reference)
    return Figure(*definition[:5], plain(value), reference, interval, note, limit)


def risk_figure(
    name: str, value: float, reference: float | None, trials: float, note: str = "", chance: float = 0
) -> Figure:
    """A share of matches. The fewer the `trials` behind it and its reference, the further it may stray.

    It may be what unseen rows would score, and as many again; or, in place of the latter, rows that score `chance`.
    """
    if reference is None or math.isnan(reference) or not trials:
        return figure(name, value, note=note)
    highest = min(1, upper_mean(reference * trials) / trials)
    unmatched = (1 - highest) * (1 - max(highest, chance))
    return figure(name, value, reference, note=note, limit=min(1, 1 - unmatched + RISK_ALLOWANCE))


def upper_mean(count: float) -> float:
    """The most that the mean of a Poisson count could plausibly be."""
    return (math.sqrt(count + 1) + DEVIATIONS / 2) ** 2


def in_order(definitions: tuple[Definition, ...], measured: Iterable[Figure]) -> tuple[Figure, ...]:
    by_name = {found.name: found for found in measured if not math.isnan(found.value)}
    return tuple(by_name[definition.name] for definition in definitions if definition.name in by_name)


def ratio(part: float, whole: float, empty: float = math.nan) -> float:
    return float(part / whole) if whole else empty


def sample_note(used: int, rows: int) -> str:
    return f"From a sample of {used:,} output rows." if used < rows else ""
