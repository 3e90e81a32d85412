"""For a table: how well the output keeps the cross-tables of one, two and three single-valued columns."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Items, Transactions
from synthspec.mining.index import by_rank
from synthspec.validation.baseline import Baseline
from synthspec.validation.cells import counted, imagined
from synthspec.validation.figures import figure, sample_note
from synthspec.validation.report import Figure
from synthspec.validation.tally import Tally

MAX_VALUES = 48
MAX_STEPS = 30_000_000
MIN_TABLES = 20


def column_accuracies(source: Baseline, output: Tally, holdout: Tally | None, rng: np.random.Generator) -> list[Figure]:
    columns, size = source.rows.catalog.columns, len(source.rows)
    if not columns:
        return []
    codes, widths = _value_codes(source)
    datasets = [source.rows, output.sample, *([holdout.sample] if holdout else [])]
    matrices = [_matrix(rows, codes, columns) for rows in datasets]
    most = max(MIN_TABLES, MAX_STEPS // sum(map(len, datasets)))
    figures = []
    for order in range(1, min(3, columns) + 1):
        tables = _chosen(columns, order, most, rng)
        real, *others = _cross_tables(matrices, widths, tables)
        cells = [
            counted(real, size, other, len(rows), len(rows) * len(tables))
            for other, rows in zip(others, datasets[1:], strict=True)
        ]
        if not holdout:
            cells.append(imagined(real, size, len(output.sample), rng))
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
        values = by_rank(np.flatnonzero(catalog.column == column), source.items)[:MAX_VALUES]
        codes[values] = np.arange(len(values)) + 1
        widths.append(len(values) + 1)
    return codes, widths


def _matrix(rows: Transactions, codes: Items, columns: int) -> NDArray[np.int32]:
    # Free items, of column -1, land in a spare last line.
    matrix = np.zeros((columns + 1, len(rows)), np.int32)
    matrix[rows.catalog.column[rows.items], rows.row_index] = codes.take(rows.items, mode="clip")
    return matrix


def _chosen(columns: int, order: int, most: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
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
