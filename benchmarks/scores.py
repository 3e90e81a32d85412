"""Scores of synthetic data against its source, from pyfim and scikit-learn. Nothing here comes from synthspec."""

import operator
from collections import Counter
from collections.abc import Iterable
from functools import cache, reduce
from itertools import chain, combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import fim
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.datasets import Baskets, threshold
from benchmarks.measure import Row

DETECTION_ROWS = 15_000
DETECTION_ITEMS = 500
LONGEST_ROWS = 1000
NEAR_JACCARD = 0.8


def frequent(baskets: Baskets, support: str) -> dict[frozenset[str], int]:
    # pyfim leaves out an item that is in every row, hence the empty one.
    listed = fim.eclat([(), *map(tuple, baskets)], supp=-threshold(support, len(baskets)), report="a")
    return {frozenset(itemset): count for itemset, count in listed}


def incidence(*datasets: Baskets) -> list[Any]:
    """A sparse matrix of rows by items for each dataset. They share their columns, the commonest item first."""
    counts = Counter(chain.from_iterable(chain(*datasets)))
    binarizer = MultiLabelBinarizer(classes=sorted(sorted(counts), key=counts.get, reverse=True), sparse_output=True)
    return [binarizer.fit_transform(baskets) for baskets in datasets]


def total_variation(first: Iterable[Any], second: Iterable[Any]) -> float:
    left, right = Counter(first), Counter(second)
    left_size, right_size = left.total(), right.total()
    return sum(abs(left[key] / left_size - right[key] / right_size) for key in left | right) / 2


def singletons(rows: list[Any]) -> list[Any]:
    return [row for row, copies in Counter(rows).items() if copies == 1]


def copied(source: list[Any], synthetic: list[Any]) -> float:
    """The share of the synthetic rows that equal a row which occurs once in the source."""
    return fmean(map(set(singletons(source)).__contains__, synthetic))


def fidelity(source: Baskets, synthetic: Baskets, support: str) -> Row:
    @cache
    def holders(item: str) -> set[int]:
        return {place for place, basket in enumerate(synthetic) if item in basket}

    wanted, found = frequent(source, support), frequent(synthetic, support)
    expected = np.array([*wanted.values()]) * len(synthetic) / len(source)
    counted = np.array([found.get(one) or len(reduce(operator.and_, map(holders, one))) for one in wanted])
    kept = len(wanted.keys() & found.keys())
    return {
        "frequent": len(wanted),
        "missed": int(np.count_nonzero(np.abs(counted - expected) >= 1)),
        "spurious": len(found) - kept,
        "frequency accuracy": fmean(np.minimum(counted, expected) / np.maximum(counted, expected)),
        "overall accuracy": kept / (len(wanted) + len(found) - kept),
        "length distance": total_variation(map(len, source), map(len, synthetic)),
    }


def pair_discrepancy(source: Baskets, synthetic: Baskets) -> float:
    real, made = (
        Counter(pair for row in rows for pair in combinations(sorted(row), 2)) for rows in (source, synthetic)
    )
    scale = len(source) / len(synthetic)
    return sum(abs(real[pair] - made[pair] * scale) for pair in real | made) / real.total()


def detection_auc(unseen: Baskets, synthetic: Baskets) -> float:
    """How well boosted trees tell the two apart, from the commonest items and the length."""
    rng = np.random.default_rng(0)
    size = min(DETECTION_ROWS, len(unseen), len(synthetic))
    rows = [side[place] for side in (unseen, synthetic) for place in rng.permutation(len(side))[:size]]
    (matrix,) = incidence(rows)
    features = np.hstack([matrix[:, :DETECTION_ITEMS].toarray(), np.asarray(matrix.sum(axis=1))])
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    labels = np.arange(len(rows)) >= size
    classifier = HistGradientBoostingClassifier(random_state=0)
    return fmean(cross_val_score(classifier, features, labels, scoring="roc_auc", cv=folds))


def nearly_copied(real: Baskets, synthetic: Baskets) -> float:
    """The share of the longest unique real rows that have a near match among the synthetic ones."""
    targets = sorted(singletons(real), key=len, reverse=True)[:LONGEST_ROWS]
    left, right = incidence(targets, synthetic)
    common = (left @ right.T).tocoo()
    union = left.getnnz(axis=1)[common.row] + right.getnnz(axis=1)[common.col] - common.data
    return len(np.unique(common.row[common.data >= NEAR_JACCARD * union])) / len(targets)


def basket_scores(source: Baskets, synthetic: Baskets, support: str, unseen: Baskets) -> Row:
    is_yardstick = synthetic == unseen
    return fidelity(source, synthetic, support) | {
        "pair discrepancy": pair_discrepancy(source, synthetic),
        "detection AUC": None if is_yardstick else detection_auc(unseen, synthetic),
        "copies": copied(source, synthetic),
        "near copies of source": nearly_copied(source, synthetic),
        "near copies of unseen": None if is_yardstick else nearly_copied(unseen, synthetic),
    }


def table_scores(source: Path, synthetic: Path) -> Row:
    """The mean of 1 - total variation over every one, two and three columns, with numbers in the source's deciles."""
    real = pyarrow.csv.read_csv(source)
    made = (pyarrow.parquet.read_table if synthetic.suffix == ".parquet" else pyarrow.csv.read_csv)(synthetic)
    sides = [[_cells(table[name], real[name]) for name in real.column_names] for table in (real, made)]
    scores = {}
    for size in (1, 2, 3):
        chosen = zip(*(combinations(side, size) for side in sides), strict=True)
        distances = (total_variation(zip(*left, strict=True), zip(*right, strict=True)) for left, right in chosen)
        scores[f"{size}-column accuracy"] = 1 - fmean(distances)
    rows = [[tuple(row.values()) for row in table.select(real.column_names).to_pylist()] for table in (real, made)]
    return scores | {"copies": copied(*rows)}


def _cells(column: pa.ChunkedArray, real: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_string(real.type):
        return ["?" if cell is None else cell for cell in column.to_pylist()]
    deciles = np.nanquantile(real.to_numpy(), np.arange(1, 10) / 10)
    return np.searchsorted(deciles, np.array(column.to_pylist(), float)).tolist()
