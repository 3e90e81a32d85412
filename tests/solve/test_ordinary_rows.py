"""Exact supports can force a source row into the output. While chance explains that row, no ban stands in the way."""

import numpy as np
import pyarrow as pa
import pytest

import synthspec


def as_table(cells):
    return pa.table({f"c{number}": [f"v{value}" for value in column] for number, column in enumerate(cells.T)})


@pytest.mark.parametrize("support", ["auto", "1%"])
def test_one_odd_cell_does_not_cost_the_threshold(support):
    cells = np.random.default_rng(0).integers(3, size=(1500, 4))
    spec = {"source": {"layout": "table"}, "support": support}
    _, plain = synthspec.generate(spec, source=as_table(cells))
    cells[7, 2] = 99
    _, odd = synthspec.generate(spec, source=as_table(cells))
    assert odd.status == plain.status == "exact"
    assert odd.mining.threshold == plain.mining.threshold


def test_a_small_table_whose_columns_go_together_is_exact():
    rng = np.random.default_rng(0)
    cells = (rng.integers(3, size=(100, 1)) + (rng.random((100, 7)) < 0.1)) % 3
    spec = {"source": {"layout": "table"}, "support": 10}
    assert synthspec.generate(spec, source=as_table(cells))[1].status == "exact"
