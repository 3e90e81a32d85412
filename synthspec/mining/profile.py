"""A survey of a source: what each threshold costs, how much structure chance leaves unexplained, who stands out."""

from dataclasses import dataclass

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Transactions
from synthspec.core.messages import Progress
from synthspec.mining.eclat import SIZE, SUPPORT, WalkResult
from synthspec.mining.limits import ANY, MAX_LIMITS, Limits, size_limit
from synthspec.mining.rare import rows_at_risk
from synthspec.mining.thresholds import Cost, frequent_walk, ladder
from synthspec.null_model import Independent

# The ladder ends here, far past what a run can solve, so that the survey takes seconds.
LIMITS = Limits(frequent=500_000, listed=MAX_LIMITS.listed // 2, tried=100_000_000)
_PAIRS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Rung:
    support: str
    """As a spec would write it."""
    threshold: int
    cost: Cost
    observed: Counts
    """The frequent itemsets of each size, from 0."""
    expected: Floats
    """The same if items were independent, with the frequencies that they have."""


@dataclass(frozen=True)
class SurprisingPair:
    items: tuple[int, ...]
    support: int
    expected: float


@dataclass(frozen=True, eq=False)
class Profile:
    rungs: tuple[Rung, ...]
    """From the highest threshold down."""
    too_low: str | None
    """The support at which the ladder passed its limits, if it did."""
    pairs: tuple[SurprisingPair, ...]
    """The frequent pairs furthest above chance."""
    at_risk: dict[int, int]
    """By size: the rows with an itemset of at most that size which no other row holds."""
    unique_rows: int
    """The rows that have no duplicate."""


def profile(rows: Transactions, max_size: int | None, floor: int, also: int | None = None) -> Profile:
    """Survey the round thresholds from `floor` up at which anything is frequent, and the threshold `also`."""
    counts = rows.item_counts(len(rows.catalog))
    supports = {count: written for count, written in ladder(len(rows), floor).items() if count <= counts.max()}
    if also is not None:
        supports.setdefault(also, str(also))
    attempt, chance = frequent_walk(rows, counts), Independent.like(rows)
    rungs, too_low, lowest = [], None, None
    progress = Progress("Profiling")
    for threshold, written in sorted(supports.items(), reverse=True):
        progress.update(f"support {written}")
        if (found := attempt(threshold, max_size, LIMITS)) is None:
            too_low = written
            break
        cost, lowest = Cost.of(found, counts, len(rows)), found
        # Chance may expect itemsets a little larger than any that the source has.
        sizes = min(cost.longest + 2, size_limit(max_size))
        observed = np.bincount(found.nodes[found.nodes[:, SUPPORT] >= threshold, SIZE], minlength=sizes + 1)
        rungs.append(Rung(written, threshold, cost, observed, chance.expected_by_size(sizes, threshold)))
    return Profile(
        rungs=tuple(rungs),
        too_low=too_low,
        pairs=() if lowest is None else _surprising_pairs(lowest, counts, len(rows)),
        at_risk={size: int(exposed.sum()) for size, exposed in rows_at_risk(rows).items()},
        unique_rows=int((rows.distinct()[1] == 1).sum()),
    )


def _surprising_pairs(found: WalkResult, counts: Counts, rows: int) -> tuple[SurprisingPair, ...]:
    """Ranked by the likelihood ratio, since lift alone would favour rare pairs that may be luck."""
    levels = found.levels(found.criteria.threshold, ANY, smallest=2)
    if not levels:
        return ()
    pairs, supports = levels[0]
    expected = counts[pairs].prod(axis=1) / rows
    surprise = np.where(supports > expected, supports * np.log(supports / expected) - supports + expected, 0)
    best = [place for place in np.argsort(-surprise, kind="stable")[:_PAIRS_SHOWN] if surprise[place] > 0]
    return tuple(
        SurprisingPair(tuple(pairs[place].tolist()), int(supports[place]), float(expected[place])) for place in best
    )
