"""Every figure that a report can hold, in the order shown, with the words that explain it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from synthspec.validation.report import Figure

_accuracy = partial(Figure, better="higher", unit="score", value=0.0)
_share = partial(Figure, better="lower", unit="share", value=0.0)
_count = partial(Figure, better="lower", unit="count", value=0)

FIDELITY = (
    _accuracy(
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
    _share(
        "discrepancy",
        "Discrepancy on items and pairs",
        "The total error in the counts of all items and item pairs, relative to the source's counts. 0 is exact.",
    ),
    _share("item_discrepancy", "Discrepancy on items", "The same for single items alone."),
    _share("pair_discrepancy", "Discrepancy on pairs", "The same for item pairs alone, rare ones included."),
    _share(
        "transaction_discrepancy",
        "Discrepancy on transactions",
        "The total error in how often each source transaction occurs. Where most are unique, it should be high.",
    ),
    _share("length_distance", "Length distance", "The share of rows that must change length to match the source."),
    _share(
        "distinct_share",
        "Distinct rows",
        "Different transactions, as a share of the rows. Far under the reference means a repetitive output.",
        better="higher",
    ),
    _accuracy(
        "rule_accuracy",
        "Association rules in common",
        "Rules that hold in both datasets, as a share of those that hold in either.",
    ),
    _accuracy("column_accuracy_1", "Accuracy on one column", "The overlap of a column's two histograms, averaged."),
    _accuracy("column_accuracy_2", "Accuracy on two columns", "The same for the cross-table of two columns."),
    _accuracy("column_accuracy_3", "Accuracy on three columns", "The same for the cross-table of three columns."),
)

RISK = (
    _share(
        "unique_rows_copied",
        "Copies of unique rows",
        "Output rows that equal a row found once in the source. Some match by chance, as unseen real rows do.",
    ),
    _share(
        "near_copies",
        "Near copies",
        "Output rows that have three quarters of their items in common with exactly one source row.",
    ),
    _share(
        "near_copies_of_source",
        "Long source rows matched",
        "Of the 1,000 longest unique source rows, those that some output row matches at Jaccard 0.8 or more.",
    ),
    _share(
        "near_copies_of_holdout",
        "Long holdout rows matched",
        "The same for the holdout, which the generator never saw. The two should be alike.",
    ),
    _share(
        "uniques_reappearing",
        "Minimal uniques that reappear",
        "Of the smallest item combinations that pick out one source row, those that occur in the output.",
    ),
    _share(
        "nearer_source",
        "Rows nearer the source",
        "Output rows whose closest real row is in the source rather than the holdout. Over half suggests memorising.",
    ),
    _share(
        "singling_out",
        "Singling-out risk",
        "How much more often a combination taken from the output picks out one source row than one holdout row.",
    ),
    _accuracy(
        "detection_auc",
        "Detection AUC",
        "How well a classifier tells output rows from unseen real ones: 0.5 is not at all, 1 is always.",
        better="lower",
    ),
)

NEED_HOLDOUT = ("near_copies_of_holdout", "nearer_source", "singling_out", "detection_auc")
_BY_NAME = {template.name: template for template in FIDELITY + RISK}


def figure(
    name: str,
    value: float,
    reference: float | None = None,
    interval: tuple[float, float] | None = None,
    note: str = "",
) -> Figure:
    plain = round if _BY_NAME[name].unit == "count" else float
    reference = None if reference is None else plain(reference)
    return replace(_BY_NAME[name], value=plain(value), reference=reference, interval=interval, note=note)


def in_order(templates: tuple[Figure, ...], measured: Iterable[Figure]) -> tuple[Figure, ...]:
    by_name = {found.name: found for found in measured}
    return tuple(by_name[template.name] for template in templates if template.name in by_name)


def ratio(part: float, whole: float, empty: float = 0.0) -> float:
    return float(part / whole) if whole else empty


def sample_note(used: int, rows: int) -> str:
    return f"From a sample of {used:,} output rows." if used < rows else ""
