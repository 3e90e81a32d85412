"""How close a dataset is to the source. The accuracies and the discrepancy are those of Manco et al., 3.3 and 5."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from synthspec.mining import Mined
from synthspec.problem.instance import Instance
from synthspec.validation.baseline import Baseline
from synthspec.validation.cells import Cells, counted, imagined
from synthspec.validation.figures import figure, ratio
from synthspec.validation.frequent import frequent_in, newly_frequent
from synthspec.validation.report import Figure
from synthspec.validation.tally import Tally, padded

BOUND = "Only a bound: the output has too many frequent itemsets to list."


@dataclass(frozen=True, eq=False)
class Side:
    """A dataset to set against the source: the output, or the holdout."""

    tally: Tally
    mined: Mined
    complete: bool
    """Whether `mined` has all its frequent itemsets."""

    @staticmethod
    def of(tally: Tally, source: Baseline, threshold: int) -> "Side":
        return Side(tally, *frequent_in(tally, source.mined, len(source.items), threshold))

    @property
    def note(self) -> str:
        return "" if self.complete else BOUND


class _Families(NamedTuple):
    frequent: Cells
    items: Cells
    infrequent_items: Cells
    pairs: Cells
    transactions: Cells
    lengths: Cells


def fidelity(source: Baseline, output: Side, holdout: Side | None, rng: np.random.Generator) -> list[Figure]:
    references = _measured(source, holdout) if holdout else _estimated(source, output, rng)
    notes = dict.fromkeys(["overall_accuracy", "spurious"], output.note)
    if len(source.pairs.left_out):
        common = f"Pairs are among the {len(source.pairs.ranked):,} commonest items."
        notes |= dict.fromkeys(["discrepancy", "pair_discrepancy"], common)
    values = _measured(source, output)
    return [figure(name, value, references.get(name), note=notes.get(name, "")) for name, value in values.items()]


def fidelity_to_pins(instance: Instance, tally: Tally) -> list[Figure]:
    """Without a source, the nearest support that the spec allows stands in for the source's."""
    got = tally.supports[instance.itemsets]
    cells = counted(np.clip(got, instance.low, instance.high), 1, got, 1)
    return [figure(name, value) for name, value in _agreement(cells).items()] if len(got) else []


def _measured(source: Baseline, side: Side) -> dict[str, float]:
    tally, size = side.tally, len(source.rows)
    rare = source.items < source.mined.threshold
    families = _Families(
        frequent=counted(source.mined.supports, size, tally.supports[source.mined.frequent], tally.rows),
        items=counted(source.items, size, tally.items, tally.rows),
        infrequent_items=counted(source.items[rare], size, padded(tally.items, len(rare))[rare], tally.rows),
        pairs=counted(source.pairs.supports, size, tally.pairs, tally.rows, tally.all_pairs),
        transactions=counted(source.duplicates, size, tally.copies[source.distinct], tally.rows),
        lengths=counted(source.lengths, size, tally.lengths, tally.rows),
    )
    kept = int((families.frequent.got >= side.mined.threshold).sum())
    on_border = newly_frequent(tally, source.mined, len(source.items), side.mined.threshold)
    spurious = len(side.mined.frequent) - kept if side.complete else on_border
    overall = _overall(len(source.mined.frequent), kept, on_border, spurious)
    return _distances(families) | overall | {"distinct_share": tally.repeats.total() / tally.rows}


def _estimated(source: Baseline, output: Side, rng: np.random.Generator) -> dict[str, float]:
    mined, size = source.mined, len(source.rows)
    rows, threshold = output.tally.rows, output.mined.threshold
    rare = source.items[source.items < mined.threshold]
    counts = (mined.supports, source.items, rare, source.pairs.supports, source.duplicates, source.lengths)
    families = _Families(*(imagined(family, size, rows, rng) for family in counts))
    border = imagined(mined.border_supports[3 * mined.border_supports >= mined.threshold], size, rows, rng)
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


def _agreement(frequent: Cells) -> dict[str, float]:
    smaller, larger = np.minimum(frequent.wanted, frequent.got), np.maximum(frequent.wanted, frequent.got)
    agreement = np.divide(smaller, larger, out=np.ones(len(larger)), where=larger > 0)
    return {
        "frequency_accuracy": ratio(agreement.sum(), len(agreement)),
        "supports_missed": frequent.weight * int((larger - smaller >= 1).sum()) if len(larger) else math.nan,
    }


def _distances(families: _Families) -> dict[str, float]:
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
