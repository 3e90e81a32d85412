"""The disclosure-risk figures that need no holdout. With one, it becomes their reference."""

import math

import numpy as np

from synthspec import mining
from synthspec.errors import SpecError
from synthspec.transactions import Itemsets, Transactions
from synthspec.validation.baseline import Baseline
from synthspec.validation.figures import figure, ratio, sample_note
from synthspec.validation.neighbours import Neighbours
from synthspec.validation.report import Figure
from synthspec.validation.tally import Tally, at_most

LONGEST_ROWS = 1000
MATCH = 0.8
MOST_STEPS = 500_000_000


def unique_rows_copied(source: Baseline, output: Tally, holdout: Tally | None) -> Figure:
    def share(tally: Tally) -> float:
        return tally.copies[source.distinct][source.duplicates == 1].sum() / tally.rows

    # Take any one row out of the source: it equals a row that is unique among the rest if it has exactly one twin.
    left_out = 2 * (source.duplicates == 2).sum() / len(source.rows)
    return figure("unique_rows_copied", share(output), share(holdout) if holdout else left_out)


def long_rows_matched(source: Baseline, output: Tally, holdout: Tally | None, rng: np.random.Generator) -> list[Figure]:
    items = max(len(output.items), len((holdout or output).items))
    longest = _longest_unique(source.rows)
    steps_a_row = int(longest.item_counts(len(source.items)) @ source.items) / len(source.rows)
    sample = at_most(output.sample, max(len(source.rows), int(MOST_STEPS / max(steps_a_row, 1))), rng)
    value, note = _matched(longest, sample, items), sample_note(len(sample), output.rows)
    if holdout:
        reference = _matched(_longest_unique(holdout.sample), sample, items)
        others = [figure("near_copies_of_holdout", reference, note=note)]
    else:
        # Other source rows stand in for unseen ones: as many as the output's, as far as they go.
        chance = len(sample) / len(source.rows)
        stand_ins = source.rows if chance >= 1 else source.rows.take(rng.random(len(source.rows)) < chance)
        reference, others = _rescaled(_matched(longest, stand_ins, items, leave_out=True), max(chance, 1)), []
    return [figure("near_copies_of_source", value, reference, note=note), *others]


def _longest_unique(rows: Transactions) -> Transactions:
    unique = np.flatnonzero(rows.occurs_once())
    return rows.take(unique[np.argsort(-rows.lengths[unique], kind="stable")[:LONGEST_ROWS]])


def _matched(targets: Transactions, rows: Transactions, items: int, leave_out: bool = False) -> float:
    if not len(targets):
        return 0.0
    rows = rows.take(rows.lengths >= MATCH * targets.lengths.min() - 1e-9)
    own = targets.find(rows) if leave_out else None
    return float((Neighbours(targets, items).closest(rows, MATCH, own, jaccard=True).reached >= MATCH).mean())


def uniques_reappearing(source: Baseline, output: Tally, holdout: Tally | None, size: int, rare: int) -> Figure:
    """Of the minimal unique itemsets of 2 to `size` items. Those with a rare item are left out."""
    plain = source.items >= max(rare, 2)
    pairs, larger = source.pairs, _larger_uniques(source.rows.keep_items(plain), size) if size > 2 else Itemsets.of()
    # Items are ranked from the commonest, so the pairs of the items that count come first.
    supports = pairs.supports[: pairs.starts[plain[pairs.ranked].sum()]]
    unique = supports == 1
    count = int(np.count_nonzero(unique)) + len(larger)

    def share(tally: Tally) -> float:
        found = np.count_nonzero(unique & (tally.pairs[: len(unique)] > 0))
        if len(larger):
            found += np.count_nonzero(sum(mining.supports(part, larger) for part in tally.parts))
        return ratio(int(found), count)

    reference = None
    if holdout:
        reference = _rescaled(share(holdout), output.rows / holdout.rows)
    elif not len(larger):
        twice, thrice = (int(np.count_nonzero(supports == times)) for times in (2, 3))
        reference = _seen_again(count, twice, thrice, output.rows / len(source.rows))
    return figure("uniques_reappearing", share(output), reference, note=f"Combinations of up to {size} items.")


def _seen_again(once: int, twice: int, thrice: int, factor: float) -> float:
    """The share of things seen once that `factor` times as many unseen rows would show.

    Good-Turing gives the mean and the variance of their true rates, which are taken to follow a gamma law.
    """
    mean = ratio(2 * twice, once)
    spread = max(ratio(3 * thrice, twice) - mean, 1e-6)
    return 1 - (1 + spread * factor) ** (-mean / spread)


def _larger_uniques(rows: Transactions, size: int) -> Itemsets:
    from synthspec.mining.rare import minimal_uniques

    try:
        found = minimal_uniques(rows, size)
    except mining.Explosion:
        raise SpecError(
            f"The source has too many minimal uniques of up to {size} items. Lower validate.unique_size."
        ) from None
    return found.take(found.lengths > 2)


def _rescaled(share: float, factor: float) -> float:
    """The share of targets hit by `factor` times as many rows."""
    return share if math.isclose(share, 1) else share * factor / (1 - share + share * factor)
