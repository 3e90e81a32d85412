"""The pairs of a table's values that never meet, where that is a rule and no accident.

Evidence is counted in people. A pair is excluded on any of three grounds: chance would have brought the two together
many times; one of them keeps to so few values of the other's column that chance cannot explain it, as a town keeps to
a latitude; or its whole column fixes the other, as a course does a faculty.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Items, Itemsets, Mask, Transactions
from synthspec.mining.cooccurrence import people_by_pair

MIN_EXPECTED = 8
MIN_PEOPLE = 3
# The log-odds against chance that a rule needs, beyond the number of rules that were tried.
MIN_EVIDENCE = 3
# Values that are met only once suggest that others would be met too, with more rows (Good and Turing).
MAX_SINGLES = 0.02
MAX_ITEMS = 3_000
MAX_EXCLUSIONS = 50_000


class Learned(NamedTuple):
    pairs: Itemsets
    shareable: Mask
    """Those whose listing points at no rare pair by leaving it out."""
    fixes: list[tuple[int, int]]
    """Single-valued columns, of which the first fixes the second."""


def learn_exclusions(rows: Transactions, people: Counts | None, rare: int, ordered: Mask) -> Learned:
    """`ordered` marks the items that are bins, whose neighbours in the catalog are their neighbours in value."""
    catalog, counts = rows.catalog, rows.item_counts(len(rows.catalog))
    items = np.sort(np.argsort(-counts * ~catalog.hidden, kind="stable")[:MAX_ITEMS])
    items = items[~catalog.hidden[items]]
    together = people_by_pair(rows, people, items)
    common = together.diagonal() >= max(rare, MIN_PEOPLE)
    items, together = items[common], together[np.ix_(common, common)]
    column, holders = catalog.column[items], together.diagonal()
    shares = np.minimum(counts[items] / len(rows), holders / len(rows if people is None else np.unique(people)))

    expected = np.outer(holders, shares).astype(np.float32)
    expected = np.minimum(expected, expected.T)
    never = (together == 0) & ((column[:, None] != column) | (column < 0))
    excluded = never & (expected >= MIN_EXPECTED)
    few = (together > 0) & (together < rare)
    shareable = np.zeros_like(never)
    margin, fixes = MIN_EVIDENCE + math.log(len(items) * catalog.columns + 1), []
    for target in np.unique(column[column >= 0]).tolist():
        values = np.flatnonzero(column == target)
        met, unmet = together[:, values], never[:, values]
        # How unlikely it is that all the holders of an item but the first miss the values that they do.
        surprise = -np.log1p(-np.minimum(unmet @ shares[values], 1 - 1e-9))
        evidence, kinds = (holders - 1) * surprise, (met > 0).sum(axis=1)
        keeps = evidence - _log_choices(len(values))[kinds] >= margin
        keeps &= (met == 1).sum(axis=1) <= MAX_SINGLES * holders
        for fixing in _fixing_columns(column, kinds, evidence, margin):
            keeps |= column == fixing
            fixes.append((fixing, target))
        excluded[:, values] |= unmet & keeps[:, None]
        shareable[:, values] = ~_exceptions(few[:, values], met >= rare, ordered[items[values]])[:, None]

    first, second = np.nonzero(np.triu(excluded | excluded.T))
    if len(first) > MAX_EXCLUSIONS:
        likeliest = np.sort(np.argsort(-expected[first, second], kind="stable")[:MAX_EXCLUSIONS])
        lost = {*zip(*(np.delete(column[side], likeliest).tolist() for side in (first, second)), strict=True)}
        fixes = [pair for pair in fixes if pair not in lost and pair[::-1] not in lost]
        first, second = first[likeliest], second[likeliest]
    pairs = Itemsets(2 * np.arange(len(first) + 1), items[np.column_stack([first, second])].ravel().astype(np.int32))
    # Were both sides listed, an exception would stand out as the one pair that is missing from both.
    widths = np.where(column < 0, len(items), np.bincount(column + 1)[column + 1])
    listed = np.where(widths[first] >= widths[second], shareable[first, second], shareable[second, first])
    return Learned(pairs, listed, fixes)


def _fixing_columns(column: Items, kinds: Counts, evidence: NDArray, margin: float) -> list[int]:
    """The columns in which every common value meets one kind of value, and not by chance."""
    single = column >= 0
    exceptions, total = (np.bincount(column[single], weights[single]) for weights in (kinds > 1, evidence))
    return np.flatnonzero((exceptions == 0) & (total >= 3 * margin)).tolist()


def _exceptions(few: Mask, many: Mask, is_bin: Mask) -> Mask:
    """The items that meet some value in only a few people, other than a bin next to one that they meet in many."""
    beside = np.zeros_like(many)
    beside[:, 1:] |= many[:, :-1]
    beside[:, :-1] |= many[:, 1:]
    return (few & ~(beside & is_bin)).sum(axis=1) > 0


def _log_choices(count: int) -> NDArray:
    """For each k up to `count`, the log of the number of ways to choose k."""
    factorials = np.append(0, np.cumsum(np.log(np.arange(1, count + 1))))
    return factorials[-1] - factorials - factorials[::-1]
