"""How close a dataset is to the source: in its itemsets, a table's columns, and its association rules.

The accuracies and the discrepancy are those of Manco et al., 3.3 and 5. Each figure's reference is the holdout's
score or, without one, that of counts resampled from the source's.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec import mining
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Mask, Transactions
from synthspec.mining import Mined
from synthspec.mining.association import AssociationRules, rules
from synthspec.mining.frequent import without_border
from synthspec.mining.index import by_rank
from synthspec.mining.lattice import in_order
from synthspec.problem.instance import Instance
from synthspec.validation.counts import Baseline, Recount, padded
from synthspec.validation.disclosure_control import DisclosureControl
from synthspec.validation.figures import figure, ratio, sample_note
from synthspec.validation.report import Figure, Rule, RuleChanges

MAX_DRAWS = 3000
DRAWS_A_CELL = 50
SPARSE_COUNTS = 3
MAX_CANDIDATES = 1_000_000
BOUND = "Only a bound: the output has too many frequent itemsets to list."
MAX_COLUMN_VALUES = 48
MAX_STEPS = 30_000_000
MIN_TABLES = 20
MIN_CONFIDENCE = 0.5
MAX_RULE_ITEMS = 4
MAX_EXAMPLES = 4
MAX_EXAMPLES_TRIED = 40
_RULES_READING = (
    f"Rules such as “who has A and B also has C”, of up to {MAX_RULE_ITEMS} items, that are frequent and hold at least "
    f"{MIN_CONFIDENCE:.0%} of the time. Kept rules hold in both datasets, lost ones only in the source, invented "
    "ones only in the output."
)


class ComparedCounts(NamedTuple):
    """Counts of the same things in the source and in other rows, real or resampled."""

    wanted: Floats
    """The source's counts, scaled to the other rows."""
    got: Counts
    total: float
    """The sum of what is wanted."""
    outside: float
    """What the other rows count of things that the source does not list."""
    weight: float = 1.0
    """How many cells each of these stands for."""

    @property
    def gap(self) -> float:
        """The total error over the source's cells."""
        difference = self.wanted - self.got
        return self.weight * float(np.abs(difference, out=difference).sum())

    @property
    def error(self) -> float:
        return self.gap + self.outside


def counted(
    source: np.ndarray, source_rows: int, other: Counts, rows: int, everything: int | None = None
) -> ComparedCounts:
    """`other` may run on past `source`; or else `everything` is its total, unlisted things included."""
    got = other if len(other) == len(source) else padded(other, len(source))
    outside = int(other.sum() if everything is None else everything) - int(got.sum())
    wanted = np.multiply(source, rows, dtype=np.float64)
    wanted /= source_rows
    return ComparedCounts(wanted, got, int(source.sum()) * rows / source_rows, outside)


def unseen_counts(source: np.ndarray, source_rows: int, rows: int, rng: np.random.Generator) -> Counts:
    """A beta-binomial draw: the true rate is as uncertain as the source's count, and a new count varies about it."""
    return rng.binomial(rows, rng.beta(source + 1e-9, source_rows - source + 1e-9))


def resampled(source: np.ndarray, source_rows: int, rows: int, rng: np.random.Generator) -> ComparedCounts:
    """What `rows` unseen real rows might count, for an even sample of the cells.

    What was seen once or twice is rarer than it looks, and the rest of its mass goes to things that the source lacks
    (Good-Turing).
    """
    if not len(source):
        return counted(source, source_rows, source, rows)
    times = np.bincount(np.minimum(source, SPARSE_COUNTS + 2), minlength=SPARSE_COUNTS + 2)[: SPARSE_COUNTS + 2]
    seen = np.arange(SPARSE_COUNTS + 1)
    true = np.minimum(seen, (seen + 1) * times[1:] / np.maximum(times[:-1], 1))
    draws = min(MAX_DRAWS, DRAWS_A_CELL * len(source))
    picked = source[np.arange(draws) * len(source) // draws].astype(np.int64)
    mean = np.where(picked > SPARSE_COUNTS, picked, true[np.minimum(picked, SPARSE_COUNTS)])
    got = unseen_counts(mean, source_rows, rows, rng)
    scale = rows / source_rows
    outside = float((seen - true) @ times[:-1]) * scale
    return ComparedCounts(
        picked.astype(np.float64) * scale, got, int(source.sum()) * scale, outside, len(source) / draws
    )


@dataclass(frozen=True, eq=False)
class MinedRecount:
    """A dataset to set against the source: the output, or the holdout."""

    recount: Recount
    mined: Mined
    complete: bool
    """Whether `mined` has all its frequent itemsets."""

    @property
    def note(self) -> str:
        return "" if self.complete else BOUND


def frequent_in(recount: Recount, baseline: Baseline, threshold: int) -> MinedRecount:
    """Mine only if the border shows new frequent itemsets. Past the miner's limits, keep the source's."""
    source = baseline.mined
    is_grown = bool(newly_frequent(recount, baseline, threshold))
    if is_grown and not source.condensed:
        with suppress(mining.Explosion):
            if len(recount.sample) == recount.rows:
                found = without_border(recount.sample, threshold, source.max_size)
                return MinedRecount(recount, _as_mined(*found, source, threshold), True)
            if grown := _grown(recount, source, threshold):
                return MinedRecount(recount, grown, True)
    supports = recount.supports[source.frequent]
    kept = supports >= threshold
    return MinedRecount(recount, _as_mined(source.frequent.take(kept), supports[kept], source, threshold), not is_grown)


def newly_frequent(recount: Recount, source: Baseline, threshold: int) -> int:
    """The source's border itemsets that reach the threshold. An item that the source lacks is on its border too."""
    border, unknown = recount.supports[source.mined.border], recount.items[len(source.items) :]
    return int((border >= threshold).sum() + (unknown >= threshold).sum())


def _grown(recount: Recount, source: Mined, threshold: int) -> Mined | None:
    """Count the border of what is known to be frequent, a pass over the parts each time, until it holds no more."""
    known = Itemsets.concat([source.frequent, source.border])
    supports = np.concatenate([recount.supports[source.frequent], recount.supports[source.border]])
    while len(known) <= len(source.frequent) + len(source.border) + MAX_CANDIDATES:
        frequent = supports >= threshold
        _, border = mining.closure_and_border(known.take(frequent), len(recount.items), source.max_size)
        fresh = border.take(known.find(border) < 0)
        if not len(fresh):
            return _as_mined(*in_order(known.take(frequent), supports[frequent]), source, threshold)
        counts = np.zeros(len(fresh), np.int64)
        for part in recount.parts:
            counts += mining.supports(part, fresh)
        known, supports = Itemsets.concat([known, fresh]), np.concatenate([supports, counts])
    return None


def _as_mined(frequent: Itemsets, supports: Counts, source: Mined, threshold: int) -> Mined:
    return Mined(threshold, source.max_size, frequent, supports, Itemsets.of(), np.zeros(0, np.int64))


# Itemsets, pairs, transactions and lengths.


class _CellFamilies(NamedTuple):
    frequent: ComparedCounts
    items: ComparedCounts
    infrequent_items: ComparedCounts
    pairs: ComparedCounts
    transactions: ComparedCounts
    lengths: ComparedCounts


def itemset_figures(
    source: Baseline, output: MinedRecount, holdout: MinedRecount | None, ranged: Bounds, rng: np.random.Generator
) -> list[Figure]:
    references = _measured(source, holdout, Bounds.none()) if holdout else _estimated(source, output, rng)
    notes = dict.fromkeys(["overall_accuracy", "spurious"], output.note)
    if len(source.pairs.left_out):
        common = f"Pairs are among the {len(source.pairs.ranked):,} commonest items."
        notes |= dict.fromkeys(["discrepancy", "pair_discrepancy"], common)
    values = _measured(source, output, ranged)
    return [figure(name, value, references.get(name), note=notes.get(name, "")) for name, value in values.items()]


def figures_on_pins(instance: Instance, recount: Recount) -> list[Figure]:
    """Without a source, the nearest support that the spec allows stands in for the source's."""
    got = recount.supports[instance.itemsets]
    cells = counted(np.clip(got, instance.low, instance.high), 1, got, 1)
    return [figure(name, value) for name, value in _agreement(cells).items()] if len(got) else []


def _measured(source: Baseline, side: MinedRecount, ranged: Bounds) -> dict[str, float]:
    recount, size = side.recount, len(source.rows)
    rare = source.items < source.mined.threshold
    families = _CellFamilies(
        frequent=counted(source.mined.supports, size, recount.supports[source.mined.frequent], recount.rows),
        items=counted(source.items, size, recount.items, recount.rows),
        infrequent_items=counted(source.items[rare], size, padded(recount.items, len(rare))[rare], recount.rows),
        pairs=counted(source.pairs.supports, size, recount.pairs, recount.rows, recount.all_pairs),
        transactions=counted(source.duplicates, size, recount.copies[source.distinct], recount.rows),
        lengths=counted(source.lengths, size, recount.lengths, recount.rows),
    )
    # An error against the true support would tell how near the output has come to the row that the range hides.
    hidden = source.mined.frequent.find(ranged.itemsets)
    families.frequent.wanted[hidden] = np.clip(families.frequent.got[hidden], ranged.low, ranged.high)
    kept = int((families.frequent.got >= side.mined.threshold).sum())
    on_border = newly_frequent(recount, source, side.mined.threshold)
    spurious = len(side.mined.frequent) - kept if side.complete else on_border
    overall = _overall(len(source.mined.frequent), kept, on_border, spurious)
    return _distances(families) | overall | {"distinct_share": recount.repeats.total() / recount.rows}


def _estimated(source: Baseline, output: MinedRecount, rng: np.random.Generator) -> dict[str, float]:
    mined, size = source.mined, len(source.rows)
    rows, threshold = output.recount.rows, output.mined.threshold
    rare = source.items[source.items < mined.threshold]
    counts = (mined.supports, source.items, rare, source.pairs.supports, source.duplicates, source.lengths)
    families = _CellFamilies(*(resampled(family, size, rows, rng) for family in counts))
    border = resampled(mined.border_supports[3 * mined.border_supports >= mined.threshold], size, rows, rng)
    kept, on_border = (cells.weight * int((cells.got >= threshold).sum()) for cells in (families.frequent, border))
    references = _distances(families) | _overall(len(mined.frequent), kept, on_border, on_border)
    if rows <= size:
        references["distinct_share"] = float((1 - (1 - rows / size) ** source.duplicates).sum()) / rows
    return references


def _overall(frequent: int, kept: float, on_border: float, spurious: float) -> dict[str, float]:
    return {
        "overall_accuracy": ratio(kept, frequent + spurious),
        "approximate_overall_accuracy": ratio(kept, frequent + on_border),
        "spurious": spurious,
    }


def _agreement(frequent: ComparedCounts) -> dict[str, float]:
    smaller, larger = np.minimum(frequent.wanted, frequent.got), np.maximum(frequent.wanted, frequent.got)
    agreement = np.divide(smaller, larger, out=np.ones(len(larger)), where=larger > 0)
    return {
        "frequency_accuracy": ratio(agreement.sum(), len(agreement)),
        "supports_missed": frequent.weight * int((larger - smaller >= 1).sum()) if len(larger) else math.nan,
    }


def _distances(families: _CellFamilies) -> dict[str, float]:
    items, infrequent, pairs, transactions, lengths = families[1:]
    pair_error = pairs.error
    return _agreement(families.frequent) | {
        "discrepancy": ratio(items.error + pair_error, items.total + pairs.total),
        "item_discrepancy": ratio(items.error, items.total),
        "infrequent_item_discrepancy": ratio(infrequent.error, infrequent.total),
        "pair_discrepancy": ratio(pair_error, pairs.total or (lengths.total if pair_error else 0)),
        "transaction_discrepancy": transactions.gap / transactions.total,
        "length_distance": lengths.error / lengths.total / 2,
    }


# A table's cross-tables of one, two and three single-valued columns.


def column_accuracies(
    source: Baseline, output: Recount, holdout: Recount | None, rng: np.random.Generator
) -> list[Figure]:
    columns, size = source.rows.catalog.columns, len(source.rows)
    if not columns:
        return []
    codes, widths = _value_codes(source)
    datasets = [source.rows, output.sample, *([holdout.sample] if holdout else [])]
    matrices = [_matrix(rows, codes, columns) for rows in datasets]
    most = max(MIN_TABLES, MAX_STEPS // sum(map(len, datasets)))
    figures = []
    for order in range(1, min(3, columns) + 1):
        tables = _chosen_tables(columns, order, most, rng)
        real, *others = _cross_tables(matrices, widths, tables)
        cells = [
            counted(real, size, other, len(rows), len(rows) * len(tables))
            for other, rows in zip(others, datasets[1:], strict=True)
        ]
        if not holdout:
            cells.append(resampled(real, size, len(output.sample), rng))
        value, reference = (1 - side.error / side.total / 2 for side in cells)
        part = (
            f"Over {len(tables):,} cross-tables chosen at random. " if len(tables) < math.comb(columns, order) else ""
        )
        note = part + sample_note(len(output.sample), output.rows)
        figures.append(figure(f"column_accuracy_{order}", value, reference, note=note.strip()))
    return figures


def _value_codes(source: Baseline) -> tuple[Items, list[int]]:
    """A code from 1 for each common value of a column, and 0 for all others; then the codes that each column has."""
    catalog = source.rows.catalog
    codes, widths = np.zeros(len(catalog) + 1, np.int32), []
    for column in range(catalog.columns):
        values = by_rank(np.flatnonzero(catalog.column == column), source.items)[:MAX_COLUMN_VALUES]
        codes[values] = np.arange(len(values)) + 1
        widths.append(len(values) + 1)
    return codes, widths


def _matrix(rows: Transactions, codes: Items, columns: int) -> NDArray[np.int32]:
    # Free items, of column -1, land in a spare last line.
    matrix = np.zeros((columns + 1, len(rows)), np.int32)
    matrix[rows.catalog.column[rows.items], rows.row_index] = codes.take(rows.items, mode="clip")
    return matrix


def _chosen_tables(columns: int, order: int, most: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
    if math.comb(columns, order) <= most:
        return list(combinations(range(columns), order))
    return [tuple(rng.choice(columns, order, replace=False)) for _ in range(most)]


def _cross_tables(matrices: list[NDArray[np.int32]], widths: list[int], tables: list[tuple[int, ...]]) -> list[Counts]:
    """For each dataset, its counts in the cells that the first one fills, table after table."""
    found = []
    for first, *rest in tables:
        counts = []
        for matrix in matrices:
            cells = matrix[first]
            for column in rest:
                cells = cells * widths[column] + matrix[column]
            counts.append(np.bincount(cells, minlength=math.prod(widths[column] for column in (first, *rest))))
        filled = np.flatnonzero(counts[0])
        found.append([side[filled] for side in counts])
    return [np.concatenate(side) for side in zip(*found, strict=True)]


# The association rules that the output keeps, loses and invents.


def associations(
    source: Baseline,
    output: MinedRecount,
    holdout: MinedRecount | None,
    control: DisclosureControl,
    rng: np.random.Generator,
) -> tuple[Figure, RuleChanges | None]:
    real, found = _rules(source.mined, len(source.rows)), _rules(output.mined, output.recount.rows)
    kept, invented = np.isin(real.hashes, found.hashes), ~np.isin(found.hashes, real.hashes)
    unseen = _rules(holdout.mined, holdout.recount.rows) if holdout else None
    reference = _estimated_rule_accuracy(real, source, output, rng) if unseen is None else _rule_accuracy(real, unseen)
    accuracy = figure("rule_accuracy", _rule_accuracy(real, found), reference, note=output.note)
    # Whether a hidden rule counts as lost would tell how strong it is.
    shown, shown_found = (~control.bears_on_overridden(_itemsets(side)) for side in (real, found))
    kept, lost, invented = kept & shown, ~kept & shown, invented & shown_found
    if not (kept.any() or lost.any() or invented.any()):
        return accuracy, None
    examples = (
        *_examples("kept", real, kept, source, output, control),
        *_examples("lost", real, lost, source, output, control),
        *_examples("invented", found, invented, source, output, control),
    )
    return accuracy, RuleChanges(_RULES_READING, int(kept.sum()), int(lost.sum()), int(invented.sum()), examples)


def _rules(mined: Mined, rows: int) -> AssociationRules:
    small = mined.frequent.lengths <= MAX_RULE_ITEMS
    return rules(mined.frequent.take(small), mined.supports[small], rows, MIN_CONFIDENCE)


def _itemsets(listed: AssociationRules) -> Itemsets:
    """Both sides of each rule."""
    left = listed.antecedents
    row_index = np.concatenate([left.row_index, np.arange(len(left))])
    return Itemsets.from_cells(row_index, np.concatenate([left.items, listed.consequents]), len(left))


def _rule_accuracy(real: AssociationRules, found: AssociationRules) -> float:
    kept = int(np.isin(real.hashes, found.hashes).sum())
    return ratio(kept, len(real) + len(found) - kept)


def _estimated_rule_accuracy(
    real: AssociationRules, source: Baseline, output: MinedRecount, rng: np.random.Generator
) -> float:
    """Unseen rows lose the rules that noise takes under a limit, and invent about as many."""
    if not len(real):
        return math.nan
    picked = rng.integers(len(real), size=1000)
    right, left = real.supports[picked], real.supports[picked] / real.confidence[picked]
    held, broken = (
        unseen_counts(side, len(source.rows), output.recount.rows, rng) for side in (right, np.rint(left) - right)
    )
    kept = ((held >= output.mined.threshold) & (held >= MIN_CONFIDENCE * (held + broken))).mean()
    return float(kept / (2 - kept))


def _examples(
    fate: Literal["kept", "lost", "invented"],
    listed: AssociationRules,
    chosen: Mask,
    source: Baseline,
    output: MinedRecount,
    control: DisclosureControl,
) -> list[Rule]:
    """The rules of highest lift that the page may name."""
    numbers = np.flatnonzero(chosen)
    if not len(numbers):
        return []
    numbers = numbers[np.argsort(-listed.lift[numbers], kind="stable")[:MAX_EXAMPLES_TRIED]]
    left, right = listed.antecedents.take(numbers), listed.consequents[numbers].tolist()
    whole = _itemsets(listed).take(numbers)
    (supports, real), (_, synthetic) = (
        _confidence(left, whole, mined, rows)
        for mined, rows in ((source.mined, source.rows), (output.mined, output.recount.sample))
    )
    catalog = source.rows.catalog
    shown = np.flatnonzero(control.may_name(whole, supports))
    shown = shown[control.may_name(left.take(shown), supports[shown])][:MAX_EXAMPLES]
    return [
        Rule(f"{catalog.label(left[k])} → {catalog.names[right[k]]}", fate, float(real[k]), float(synthetic[k]))
        for k in shown.tolist()
    ]


def _confidence(left: Itemsets, whole: Itemsets, mined: Mined, rows: Transactions) -> tuple[Counts, Floats]:
    """The support and the confidence of each rule. The rows are counted again only for rules that they lack."""
    both = Itemsets.concat([left, whole])
    places = mined.frequent.find(both)
    given, held = np.split(mined.supports[places] if (places >= 0).all() else mining.supports(rows, both), 2)
    return held, held / np.maximum(given, 1)
