from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from synthspec import pipeline
from synthspec.models.model import Trace
from synthspec.spec.load import load

TOY = {
    "i1 i3 i4": 210, "i2 i4": 140, "i1 i2 i3": 110, "i1": 100, "i1 i2": 90,
    "i4": 80, "i2 i3": 70, "i1 i2 i4": 70, "i2": 70, "i1 i3": 60,
}  # fmt: skip


def repeated(counts):
    return [names.split() for names, copies in counts.items() for _ in range(copies)]


def draw_baskets(count, seed, items=120, mean_length=5.0):
    """Rows of one population, whatever the seed: six kinds of shopper, each with a long tail of tastes."""
    population, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    tastes = np.log([population.permutation(items) + 1 for _ in range(6)] * np.arange(1, items + 1)) * -0.8
    order = np.argsort(-(tastes[rng.integers(6, size=count)] + rng.gumbel(size=(count, items))))
    lengths = np.minimum(rng.geometric(1 / mean_length, count), items // 3)
    return [[f"item{item}" for item in row[:length]] for row, length in zip(order.tolist(), lengths, strict=True)]


def draw_table(count, seed):
    rng = np.random.default_rng(seed + 1)
    kind = rng.integers(4, size=count)
    return {
        f"c{column}": [f"v{value}" for value in (kind * column + rng.geometric(0.3, count)) % 9] for column in range(8)
    }


def numbered(source, rows):
    """Lists of names in the source's numbers. A name that it lacks extends the catalog."""

    if isinstance(rows, dict):
        return source.encode(pa.table(rows))
    return source.encode(pa.table({"transaction_id": range(len(rows)), "items": pa.array(rows, pa.list_(pa.string()))}))


def report_on(data, output, parts=1, trace=None, generated=False, people=None, **spec):
    """The report on `output`, as if the spec had produced it from `data`. Both are lists of baskets, or columns."""

    if isinstance(output, dict):
        spec = {"rows": len(output["c0"]), "source": {"layout": "table"}} | spec
    loaded = load({"rows": len(output)} | spec, has_data=data is not None)
    problem = pipeline.prepare(loaded, pa.table(data) if isinstance(data, dict) else data)
    if people is not None:
        problem = replace(problem, source=replace(problem.source, person="customer", people=np.array(people)), cache={})
    rows = numbered(problem.source, output)
    pieces = [rows.take(piece) for piece in np.array_split(np.arange(len(rows)), parts)]
    return problem.report_on(pieces, [], (trace or Trace()) if generated or trace else None)


@pytest.fixture(name="report_on")
def report_on_fixture():
    return report_on


@pytest.fixture
def baskets():
    return draw_baskets


@pytest.fixture
def table():
    return draw_table


@pytest.fixture
def toy():
    """The paper's toy, with some transactions given other numbers of duplicates."""
    return lambda changes=(): repeated(TOY | dict(changes))
