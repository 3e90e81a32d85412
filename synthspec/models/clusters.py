"""What `mixture` and `vae` share: keeping clusters large enough, and describing them to the user who steers them."""

import json

import numpy as np

from synthspec.transactions import Counts, Floats, Mask, Transactions

TYPICAL_ITEMS = 8


def large_enough(rows: Floats, least: int) -> Mask:
    """The clusters to keep. Only the smaller half of the small ones go, since their rows may lift the others."""
    small = np.argsort(rows, kind="stable")[: min(np.count_nonzero(rows < least), len(rows) - 1)]
    kept = np.ones(len(rows), bool)
    kept[small[: (len(small) + 1) // 2]] = False
    return kept


def draw_clusters(chances: Floats, rng: np.random.Generator) -> Counts:
    """A cluster for each line of `chances`, which is (rows, clusters)."""
    running = np.cumsum(chances, axis=1)
    return (running[:, :-1] <= rng.random((len(chances), 1)) * running[:, -1:]).sum(axis=1)


def largest_first(clusters: Counts) -> tuple[Counts, Counts]:
    """The clusters that have rows, largest first, and each row's place in that order."""
    rows = np.bincount(clusters)
    order = np.argsort(-rows, kind="stable")
    return order[: np.count_nonzero(rows)], np.argsort(order)[clusters]


def describe(source: Transactions, clusters: Counts) -> str:
    """The text of clusters.json: each cluster's share, and the items that most set it apart, with their rates."""
    overall = source.item_counts(len(source.catalog)) / len(source)
    described = []
    for cluster in range(clusters.max() + 1):
        rows = source.take(clusters == cluster)
        rates = rows.item_counts(len(overall)) / len(rows)
        typical = np.argsort(overall - rates, kind="stable")[:TYPICAL_ITEMS]
        items = {source.catalog.names[item]: round(rates[item], 3) for item in typical if rates[item] > 0}
        share, length = round(len(rows) / len(source), 4), round(rows.lengths.mean(), 2)
        described.append({"cluster": cluster, "share": share, "mean_length": length, "typical_items": items})
    return json.dumps({"format": 1, "clusters": described}, indent=2, ensure_ascii=False) + "\n"
