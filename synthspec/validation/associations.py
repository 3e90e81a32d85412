"""The association rules that the output keeps, loses and invents."""

import math
from typing import Literal

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Counts, Floats, Itemsets, Mask, Transactions
from synthspec.mining import Mined
from synthspec.mining.association import AssociationRules, rules
from synthspec.validation.baseline import Baseline
from synthspec.validation.cells import unseen_counts
from synthspec.validation.discretion import Discretion
from synthspec.validation.fidelity import Side
from synthspec.validation.figures import figure, ratio
from synthspec.validation.report import Figure, Rule, RuleChanges

CONFIDENCE = 0.5
MAX_ITEMS = 4
EXAMPLES = 4
CANDIDATES = 40
READING = (
    f"Rules such as “who has A and B also has C”, of up to {MAX_ITEMS} items, that are frequent and hold at least "
    f"{CONFIDENCE:.0%} of the time. Kept rules hold in both datasets, lost ones only in the source, invented ones only "
    "in the output."
)


def associations(
    source: Baseline, output: Side, holdout: Side | None, discretion: Discretion, rng: np.random.Generator
) -> tuple[Figure, RuleChanges | None]:
    real, found = _rules(source.mined, len(source.rows)), _rules(output.mined, output.tally.rows)
    kept, invented = np.isin(real.hashes, found.hashes), ~np.isin(found.hashes, real.hashes)
    reference = (
        _accuracy(real, _rules(holdout.mined, holdout.tally.rows)) if holdout else _estimated(real, source, output, rng)
    )
    accuracy = figure("rule_accuracy", _accuracy(real, found), reference, note=output.note)
    # Whether a hidden rule counts as lost would tell how strong it is.
    shown, shown_found = (~discretion.bears_on_overridden(_itemsets(side)) for side in (real, found))
    kept, lost, invented = kept & shown, ~kept & shown, invented & shown_found
    if not (kept.any() or lost.any() or invented.any()):
        return accuracy, None
    examples = (
        *_examples("kept", real, kept, source, output, discretion),
        *_examples("lost", real, lost, source, output, discretion),
        *_examples("invented", found, invented, source, output, discretion),
    )
    return accuracy, RuleChanges(READING, int(kept.sum()), int(lost.sum()), int(invented.sum()), examples)


def _rules(mined: Mined, rows: int) -> AssociationRules:
    small = mined.frequent.lengths <= MAX_ITEMS
    return rules(mined.frequent.take(small), mined.supports[small], rows, CONFIDENCE)


def _itemsets(listed: AssociationRules) -> Itemsets:
    """Both sides of each rule."""
    left = listed.antecedents
    row_index = np.concatenate([left.row_index, np.arange(len(left))])
    return Itemsets.from_cells(row_index, np.concatenate([left.items, listed.consequents]), len(left))


def _accuracy(real: AssociationRules, found: AssociationRules) -> float:
    kept = int(np.isin(real.hashes, found.hashes).sum())
    return ratio(kept, len(real) + len(found) - kept)


def _estimated(real: AssociationRules, source: Baseline, output: Side, rng: np.random.Generator) -> float:
    """Unseen rows lose the rules that noise takes under a limit, and invent about as many."""
    if not len(real):
        return math.nan
    picked = rng.integers(len(real), size=1000)
    right, left = real.supports[picked], real.supports[picked] / real.confidence[picked]
    held, broken = (
        unseen_counts(side, len(source.rows), output.tally.rows, rng) for side in (right, np.rint(left) - right)
    )
    kept = ((held >= output.mined.threshold) & (held >= CONFIDENCE * (held + broken))).mean()
    return float(kept / (2 - kept))


def _examples(
    fate: Literal["kept", "lost", "invented"],
    listed: AssociationRules,
    chosen: Mask,
    source: Baseline,
    output: Side,
    discretion: Discretion,
) -> list[Rule]:
    """The rules of highest lift that the page may name."""
    numbers = np.flatnonzero(chosen)
    if not len(numbers):
        return []
    numbers = numbers[np.argsort(-listed.lift[numbers], kind="stable")[:CANDIDATES]]
    left, right = listed.antecedents.take(numbers), listed.consequents[numbers].tolist()
    whole = _itemsets(listed).take(numbers)
    (supports, real), (_, synthetic) = (
        _confidence(left, whole, mined, rows)
        for mined, rows in ((source.mined, source.rows), (output.mined, output.tally.sample))
    )
    catalog = source.rows.catalog
    shown = np.flatnonzero(discretion.may_name(whole, supports))
    shown = shown[discretion.may_name(left.take(shown), supports[shown])][:EXAMPLES]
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
