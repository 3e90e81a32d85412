"""The disclosure-risk figures. Most need no holdout, though one becomes their reference; the attacks do."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from synthspec import mining
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Itemsets, Mask, Transactions
from synthspec.core.messages import note
from synthspec.mining.rare import minimal_uniques
from synthspec.validation.copying import Neighbours, reshuffle
from synthspec.validation.counts import Baseline, CountRequest, Recount, at_most, count_rows
from synthspec.validation.figures import DEVIATIONS, figure, ratio, risk_figure, sample_note
from synthspec.validation.report import Figure

LONGEST_ROWS = 1000
MATCH = 0.8
MAX_STEPS = 500_000_000
_NO_DUPLICATES = (
    "The source has next to no duplicates, so they may have been removed. Rows that chance explains therefore count "
    "as matched by real data."
)
Z_95 = 1.96
GUESSED_ROWS = 2000
GUESS_SIZES = (2, 3, 4, 6, 8)
DETECTION_ROWS = 15_000
DETECTION_ITEMS = 500
FOLDS = 3
# How far a figure may lie above its reference, beyond noise, and still be in line with it.
NEARER_ALLOWANCE, SINGLING_ALLOWANCE, DETECTION_ALLOWANCE = 0.05, 0.05, 0.1


def source_as_seen(source: Baseline) -> Baseline:
    """With one stand-in for all the rare values of a column, if people have several rows.

    An outsider cannot tell whose a stand-in is. And a row that has one person's own would always look nearer to that
    person than any unseen person's row could.
    """
    catalog = source.rows.catalog
    if source.people is None or not (catalog.hidden & (catalog.column >= 0)).any():
        return source
    return Baseline.of(_stand_ins_merged(source.rows), source.mined, source.people)


def recount_as_seen(source: Baseline, seen: Baseline, recount: Recount, rng: np.random.Generator) -> Recount:
    """Other rows, to compare with what `source_as_seen` gave."""
    if seen is source:
        return recount
    request = CountRequest(recount.rows, len(recount.sample), copies=[seen.distinct])
    return count_rows(map(_stand_ins_merged, recount.parts), request, rng)


def _stand_ins_merged(rows: Transactions) -> Transactions:
    catalog = rows.catalog
    hidden = np.flatnonzero(catalog.hidden & (catalog.column >= 0))
    _, first, place = np.unique(catalog.column[hidden], return_index=True, return_inverse=True)
    merged = np.arange(len(catalog))
    merged[hidden] = hidden[first][place]
    return Transactions.over(catalog, Itemsets.from_cells(rows.row_index, merged[rows.items], len(rows)))


def unique_rows_copied(source: Baseline, output: Recount, holdout: Recount | None) -> Figure:
    def share(recount: Recount) -> float:
        return recount.copies[source.distinct][source.people_with == 1].sum() / recount.rows

    # Take any one person out of the source: a row of theirs is unique among the rest if exactly one other has it.
    size = len(source.rows)
    reference = share(holdout) if holdout else source.duplicates[source.people_with == 2].sum() / size
    excused = (source.excused & (source.people_with[source.kind] == 1)).sum() / size
    trials = min(len(source.unrepeated), output.rows, (holdout or output).rows)
    note = _NO_DUPLICATES if excused > reference else ""
    return risk_figure("unique_rows_copied", share(output), min(1, reference + excused), trials, note)


def long_rows_matched(
    source: Baseline, output: Recount, holdout: Recount | None, rng: np.random.Generator
) -> list[Figure]:
    items = max(len(output.items), len((holdout or output).items))
    chosen = _longest(source.rows, source.rows_of_at_most(1))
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
        reference = 1 - (1 - reference) * math.exp(-chance * _duplicate_rate(source, longest))
        trials = len(longest) / max(chance, 1)
    return [risk_figure("near_copies_of_source", value, reference, trials, note), *others]


def _duplicate_rate(source: Baseline, longest: Transactions) -> float:
    """How often as many unseen rows as the source has would equal each of these, which no other source row does."""
    people_with = source.people_with[source.distinct.lengths >= longest.lengths.min(initial=len(source.items))]
    return ratio(2 * (people_with == 2).sum(), (people_with == 1).sum(), empty=0)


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


def uniques_reappearing(
    source: Baseline, output: Recount, holdout: Recount | None, size: int, rare: int, rng: np.random.Generator
) -> Figure:
    """Of the minimal itemsets of 2 to `size` items that one person alone holds, less those with a rare item."""
    singles = Itemsets(np.arange(len(source.items) + 1), np.arange(len(source.items), dtype=np.int32))
    plain = ~mining.held_by_few(source.rows, source.people, singles, source.items, max(rare, 2))
    pairs, larger = source.pairs, _larger_uniques(source, plain, size) if size > 2 else Itemsets.of()
    supports = pairs.supports if source.people is None else pairs.people(source.rows, source.people)
    counts = plain[pairs.ranked]
    supports = supports * (np.repeat(counts, np.diff(pairs.starts)) & counts[pairs.partners])
    unique = supports == 1
    count = int(np.count_nonzero(unique)) + len(larger)

    def share(pair_supports: NDArray, parts: Iterable[Transactions]) -> float:
        found = np.count_nonzero(unique & (pair_supports > 0))
        if len(larger):
            found += np.count_nonzero(sum(mining.supports(part, larger) for part in parts))
        return ratio(int(found), count)

    reference, factor = None, output.rows / (holdout.rows if holdout else len(source.unrepeated))
    if holdout:
        reference = _rescaled(share(holdout.pairs, holdout.parts), factor)
    elif not len(larger):
        twice, thrice = (int(np.count_nonzero(supports == times)) for times in (2, 3))
        reference = _seen_again(count, twice, thrice, factor)
    # One row holds many of them, and a reference that is scaled up is that much less sure.
    trials = min(count, len(source.unrepeated)) / max(1, factor)
    value, note = share(output.pairs, output.parts), f"Combinations of up to {size} items."
    if not (found := risk_figure("uniques_reappearing", value, reference, trials, note)).is_far_off:
        return found
    # Rows that are more varied than the source's hold more pairs of every kind, and so more of these too.
    dealt = Transactions.over(output.sample.catalog, reshuffle(output.sample, rng))
    chance = _rescaled(share(pairs.count(dealt)[0], [dealt]), output.rows / len(dealt))
    note += f" The output's items, dealt out at random, would hold {chance:.0%} of them."
    return risk_figure("uniques_reappearing", value, reference, trials, note, chance)


def _seen_again(once: int, twice: int, thrice: int, factor: float) -> float:
    """The share of things seen once that `factor` times as many unseen rows would show.

    Good-Turing gives the mean and the variance of their true rates, which are taken to follow a gamma law.
    """
    mean = ratio(2 * twice, once, empty=0)
    spread = max(ratio(3 * thrice, twice, empty=0) - mean, 1e-6)
    return 1 - (1 + spread * factor) ** (-mean / spread)


def _larger_uniques(source: Baseline, plain: Mask, size: int) -> Itemsets:
    """A row that its owner repeats counts once."""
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


# The attacks. Each sets equally many source and holdout rows side by side.


def attacks(
    source: Transactions, holdout: Transactions, output: Recount, detection: bool, rng: np.random.Generator
) -> list[Figure]:
    seen, unseen = at_most(source, len(holdout), rng), at_most(holdout, len(source), rng)
    auc = detection_auc(holdout, output, rng) if detection else []
    return [nearer_source(seen, unseen, output, rng), singling_out(seen, unseen, output, rng), *auc]


def nearer_source(source: Transactions, holdout: Transactions, output: Recount, rng: np.random.Generator) -> Figure:
    indexes = [Neighbours(rows, max(len(holdout.catalog), len(output.items))) for rows in (source, holdout)]
    sample = at_most(output.sample, indexes[0].affordable(), rng)
    to_source, to_holdout = (index.closest(sample, 0, jaccard=True).first for index in indexes)
    share = float(np.sign(to_source - to_holdout).mean() + 1) / 2
    limit = min(1, 0.5 + NEARER_ALLOWANCE + DEVIATIONS / 2 / math.sqrt(min(len(sample), len(source))))
    return figure(
        "nearer_source", share, 0.5, _wilson(share, len(sample)), sample_note(len(sample), output.rows), limit
    )


def singling_out(source: Transactions, holdout: Transactions, output: Recount, rng: np.random.Generator) -> Figure:
    """An attacker who holds the output guesses that what picks out one of its rows picks out one real row."""
    known = at_most(output.sample, len(source), rng)
    guesses = _guesses(at_most(known, GUESSED_ROWS, rng), rng)
    guesses = guesses.take(mining.supports(known, guesses) == 1)
    if not len(guesses):
        return figure("singling_out", math.nan)
    success, control = (float((mining.supports(rows, guesses) == 1).mean()) for rows in (source, holdout))
    # Guesses from one row stand or fall together, so they count as one.
    trials = min(len(guesses), len(known), GUESSED_ROWS)
    (low, high), (control_low, control_high) = _wilson(success, trials), _wilson(control, trials)
    # Newcombe's interval for a difference of two shares.
    down, up = math.hypot(success - low, control_high - control), math.hypot(high - success, control - control_low)
    least, risk, most = np.clip((success - control + np.array([-down, 0, up])) / max(1 - control, 1e-9), 0, 1).tolist()
    noise = down / max(1 - control, 1e-9) * DEVIATIONS / Z_95
    said = f"Of {len(guesses):,} guesses, {success:.1%} work on the source and {control:.1%} on the holdout."
    return figure("singling_out", risk, 0, (least, most), said, min(1, SINGLING_ALLOWANCE + noise))


def _guesses(rows: Transactions, rng: np.random.Generator) -> Itemsets:
    """For each row and each size, that many of its items at random. A stand-in name is of no use to an attacker."""
    rows = rows.keep_items(~rows.catalog.hidden)
    row_index = rows.row_index
    guesses = []
    for size in GUESS_SIZES:
        order = np.argsort(row_index + rng.random(len(row_index)))
        picked = np.arange(len(row_index)) - rows.starts[row_index] < size
        guesses.append(Itemsets.from_cells(row_index[picked], rows.items[order][picked], len(rows)))
    return Itemsets.concat(guesses).distinct()[0]


def _wilson(share: float, trials: int) -> tuple[float, float]:
    spread = Z_95**2 / trials
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return max(0.0, (share + spread / 2 - half) / (1 + spread)), min(1.0, (share + spread / 2 + half) / (1 + spread))


def detection_auc(holdout: Transactions, output: Recount, rng: np.random.Generator) -> list[Figure]:
    """Cross-validated boosted trees, on the commonest items and the length. Nothing when the rows are too few."""
    size = min(len(holdout), len(output.sample), DETECTION_ROWS)
    if size < FOLDS:
        return []
    note("Training a classifier for the detection AUC; validate.detection=false skips it.")
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from threadpoolctl import threadpool_limits

    rows = Itemsets.concat([at_most(side, size, rng) for side in (holdout, output.sample)])
    counts = rows.item_counts(1)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    width = min(int(np.count_nonzero(counts)), DETECTION_ITEMS)
    features = np.zeros((len(rows), width + 1), np.float32)
    features[rows.row_index, np.minimum(rank[rows.items], width)] = 1
    features[:, width] = rows.lengths
    model, folds = HistGradientBoostingClassifier(random_state=0), StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    # OpenMP threads spin while they wait for each other, so one busy core makes the fit many times slower.
    with threadpool_limits(1, "openmp"):
        auc = cross_val_score(model, features, np.repeat([0, 1], size), cv=folds, scoring="roc_auc").mean()
    limit = min(1, 0.5 + DETECTION_ALLOWANCE + DEVIATIONS / math.sqrt(6 * size))
    return [figure("detection_auc", auc, 0.5, note=sample_note(size, output.rows), limit=limit)]
