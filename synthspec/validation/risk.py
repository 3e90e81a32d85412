"""The disclosure-risk figures that need no holdout. With one, it becomes their reference."""

import math

import numpy as np

from synthspec import mining
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Itemsets, Mask, Transactions
from synthspec.validation.baseline import Baseline
from synthspec.validation.figures import figure, ratio, risk_figure, sample_note
from synthspec.validation.neighbours import Neighbours
from synthspec.validation.report import Figure
from synthspec.validation.tally import Questions, Tally, at_most, take_tally

LONGEST_ROWS = 1000
MATCH = 0.8
MAX_STEPS = 500_000_000
_NO_TWINS = (
    "The source has next to no duplicates, so they may have been removed. Rows that chance explains therefore count "
    "as matched by real data."
)


def source_as_seen(source: Baseline) -> Baseline:
    """With one stand-in for all the rare values of a column, if people have several rows.

    An outsider cannot tell whose a stand-in is. And a row that has one person's own would always look nearer to that
    person than any unseen person's row could.
    """
    catalog = source.rows.catalog
    if source.people is None or not (catalog.hidden & (catalog.column >= 0)).any():
        return source
    return Baseline.of(_stand_ins_merged(source.rows), source.mined, source.people)


def tally_as_seen(source: Baseline, seen: Baseline, tally: Tally, rng: np.random.Generator) -> Tally:
    """Other rows, to compare with what `source_as_seen` gave."""
    if seen is source:
        return tally
    questions = Questions(tally.rows, len(tally.sample), copies=[seen.distinct])
    return take_tally(map(_stand_ins_merged, tally.parts), questions, rng)


def _stand_ins_merged(rows: Transactions) -> Transactions:
    catalog = rows.catalog
    hidden = np.flatnonzero(catalog.hidden & (catalog.column >= 0))
    _, first, place = np.unique(catalog.column[hidden], return_index=True, return_inverse=True)
    merged = np.arange(len(catalog))
    merged[hidden] = hidden[first][place]
    return Transactions.over(catalog, Itemsets.from_cells(rows.row_index, merged[rows.items], len(rows)))


def unique_rows_copied(source: Baseline, output: Tally, holdout: Tally | None) -> Figure:
    def share(tally: Tally) -> float:
        return tally.copies[source.distinct][source.holders == 1].sum() / tally.rows

    # Take any one person out of the source: a row of theirs is unique among the rest if exactly one other has it.
    size = len(source.rows)
    reference = share(holdout) if holdout else source.duplicates[source.holders == 2].sum() / size
    excused = (source.excused & (source.holders[source.kind] == 1)).sum() / size
    trials = min(len(source.unrepeated), output.rows, (holdout or output).rows)
    note = _NO_TWINS if excused > reference else ""
    return risk_figure("unique_rows_copied", share(output), min(1, reference + excused), trials, note)


def long_rows_matched(source: Baseline, output: Tally, holdout: Tally | None, rng: np.random.Generator) -> list[Figure]:
    items = max(len(output.items), len((holdout or output).items))
    chosen = _longest(source.rows, source.unrepeated[source.holders[source.kind[source.unrepeated]] == 1])
    longest = source.rows.take(chosen)
    steps_a_row = int(longest.item_counts(len(source.items)) @ source.items) / len(source.rows)
    sample = at_most(output.sample, max(len(source.rows), int(MAX_STEPS / max(steps_a_row, 1))), rng)
    value, note = _matched(longest, sample, items), sample_note(len(sample), output.rows)
    if holdout:
        unseen = holdout.sample.take(_longest(holdout.sample, np.flatnonzero(holdout.sample.occurs_once())))
        reference, trials = _matched(unseen, sample, items), float(min(len(longest), len(unseen)))
        others = [figure("near_copies_of_holdout", reference, note=note)]
    else:
        # Other people's rows stand in for unseen ones: as many as the output's, as far as they go.
        chance = len(sample) / len(source.unrepeated)
        others, drawn = [], source.unrepeated[rng.random(len(source.unrepeated)) < chance]
        people = source.people_of(chosen), source.people_of(drawn)
        reference = _rescaled(_matched(longest, source.rows.take(drawn), items, *people), max(chance, 1))
        reference = 1 - (1 - reference) * math.exp(-chance * _twin_rate(source, longest))
        trials = len(longest) / max(chance, 1)
    return [risk_figure("near_copies_of_source", value, reference, trials, note), *others]


def _twin_rate(source: Baseline, longest: Transactions) -> float:
    """How often as many unseen rows as the source has would equal each of these, which no other source row does."""
    holders = source.holders[source.distinct.lengths >= longest.lengths.min(initial=len(source.items))]
    return ratio(2 * (holders == 2).sum(), (holders == 1).sum(), empty=0)


def _longest(rows: Transactions, among: Counts) -> Counts:
    return among[np.argsort(-rows.lengths[among], kind="stable")[:LONGEST_ROWS]]


def _matched(
    targets: Transactions, rows: Transactions, items: int, people: Counts | None = None, own: Counts | None = None
) -> float:
    """The share of targets that a row matches. `people` are the targets' and `own` the rows', if to be kept apart."""
    if not len(targets):
        return math.nan
    long = rows.lengths >= MATCH * targets.lengths.min() - 1e-9
    index, own = Neighbours(targets, items, people), None if own is None else own[long]
    return float((index.closest(rows.take(long), MATCH, own, jaccard=True).reached >= MATCH).mean())


def uniques_reappearing(source: Baseline, output: Tally, holdout: Tally | None, size: int, rare: int) -> Figure:
    """Of the minimal itemsets of 2 to `size` items that one person alone holds, less those with a rare item."""
    singles = Itemsets(np.arange(len(source.items) + 1), np.arange(len(source.items), dtype=np.int32))
    plain = ~mining.held_by_few(source.rows, source.people, singles, source.items, max(rare, 2))
    pairs, larger = source.pairs, _larger_uniques(source, plain, size) if size > 2 else Itemsets.of()
    supports = pairs.supports if source.people is None else pairs.people(source.rows, source.people)
    counts = plain[pairs.ranked]
    supports = supports * (np.repeat(counts, np.diff(pairs.starts)) & counts[pairs.partners])
    unique = supports == 1
    count = int(np.count_nonzero(unique)) + len(larger)

    def share(tally: Tally) -> float:
        found = np.count_nonzero(unique & (tally.pairs > 0))
        if len(larger):
            found += np.count_nonzero(sum(mining.supports(part, larger) for part in tally.parts))
        return ratio(int(found), count)

    reference, factor = None, output.rows / (holdout.rows if holdout else len(source.unrepeated))
    if holdout:
        reference = _rescaled(share(holdout), factor)
    elif not len(larger):
        twice, thrice = (int(np.count_nonzero(supports == times)) for times in (2, 3))
        reference = _seen_again(count, twice, thrice, factor)
    # One row holds many of them, and a reference that is scaled up is that much less sure.
    trials = min(count, len(source.unrepeated)) / max(1, factor)
    return risk_figure("uniques_reappearing", share(output), reference, trials, f"Combinations of up to {size} items.")


def _seen_again(once: int, twice: int, thrice: int, factor: float) -> float:
    """The share of things seen once that `factor` times as many unseen rows would show.

    Good-Turing gives the mean and the variance of their true rates, which are taken to follow a gamma law.
    """
    mean = ratio(2 * twice, once, empty=0)
    spread = max(ratio(3 * thrice, twice, empty=0) - mean, 1e-6)
    return 1 - (1 + spread * factor) ** (-mean / spread)


def _larger_uniques(source: Baseline, plain: Mask, size: int) -> Itemsets:
    """A row that its owner repeats counts once."""
    from synthspec.mining.rare import minimal_uniques

    try:
        found = minimal_uniques(source.rows.take(source.unrepeated).keep_items(plain), size)
    except mining.Explosion:
        raise SpecError(
            f"The source has too many minimal uniques of up to {size} items. Lower validate.unique_size."
        ) from None
    return found.take(found.lengths > 2)


def _rescaled(share: float, factor: float) -> float:
    """The share of targets hit by `factor` times as many rows."""
    return share if math.isclose(share, 1) else share * factor / (1 - share + share * factor)
