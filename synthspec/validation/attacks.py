"""The disclosure-risk figures that need a holdout. Each sets equally many source and holdout rows side by side."""

import math

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Itemsets, Transactions
from synthspec.core.messages import note
from synthspec.validation.figures import DEVIATIONS, figure, sample_note
from synthspec.validation.neighbours import Neighbours
from synthspec.validation.report import Figure
from synthspec.validation.tally import Tally, at_most

Z_95 = 1.96
GUESSED_ROWS = 2000
GUESS_SIZES = (2, 3, 4, 6, 8)
DETECTION_ROWS = 15_000
DETECTION_ITEMS = 500
FOLDS = 3
# How far a figure may lie above its reference, beyond noise, and still be in line with it.
NEARER_ALLOWANCE, SINGLING_ALLOWANCE, DETECTION_ALLOWANCE = 0.05, 0.05, 0.1


def nearer_source(source: Transactions, holdout: Transactions, output: Tally, rng: np.random.Generator) -> Figure:
    indexes = [Neighbours(rows, max(len(holdout.catalog), len(output.items))) for rows in (source, holdout)]
    sample = at_most(output.sample, indexes[0].affordable(), rng)
    to_source, to_holdout = (index.closest(sample, 0, jaccard=True).first for index in indexes)
    share = float(np.sign(to_source - to_holdout).mean() + 1) / 2
    limit = min(1, 0.5 + NEARER_ALLOWANCE + DEVIATIONS / 2 / math.sqrt(min(len(sample), len(source))))
    return figure(
        "nearer_source", share, 0.5, _wilson(share, len(sample)), sample_note(len(sample), output.rows), limit
    )


def singling_out(source: Transactions, holdout: Transactions, output: Tally, rng: np.random.Generator) -> Figure:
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


def detection_auc(holdout: Transactions, output: Tally, rng: np.random.Generator) -> list[Figure]:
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
