"""private_peer.py mst|aim ITEMS FILE EPSILON: write as many rows as FILE has to data.parquet, by smartnoise-synth.

It runs in the peers' own environment. ITEMS is how many of the commonest items to keep, or 0 if FILE is a table.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from snsynth import Synthesizer

BINS = 32


def synthetic(name: str, frame: pd.DataFrame, epsilon: float) -> pd.DataFrame:
    model = Synthesizer.create(name, epsilon=epsilon, delta=1e-9)
    model.fit(frame, categorical_columns=list(frame), preprocessor_eps=0.0)
    return model.sample(len(frame))


def baskets(name: str, path: Path, epsilon: float, size: int) -> pd.DataFrame:
    rows = [set(line.split("," if path.suffix == ".csv" else None)) for line in path.read_text().splitlines()]
    items = np.array([item for item, _ in Counter(item for row in rows for item in row).most_common(size)])
    flags = pd.DataFrame({f"i{number}": [int(item in row) for row in rows] for number, item in enumerate(items)})
    return pd.DataFrame({"items": [list(items[row]) for row in synthetic(name, flags, epsilon).to_numpy(bool)]})


def table(name: str, path: Path, epsilon: float) -> pd.DataFrame:
    """A number becomes the least value of its bin. The bins are true quantiles, which favours the peer."""
    frame = pd.read_csv(path).fillna("?")
    for column in frame.select_dtypes("number"):
        edges = np.unique(np.quantile(frame[column], np.arange(BINS) / BINS, method="lower"))
        frame[column] = edges[np.searchsorted(edges, frame[column], "right") - 1]
    return synthetic(name, frame, epsilon)


if __name__ == "__main__":
    name, size, path, epsilon = sys.argv[1:]
    job = name, Path(path), float(epsilon)
    (baskets(*job, int(size)) if int(size) else table(*job)).to_parquet("data.parquet")
