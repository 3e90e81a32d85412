"""Item counts and lengths that are safe to share: none rests on fewer than `rare` rows."""

from collections import Counter

import numpy as np

from synthspec.errors import SpecError
from synthspec.source.value import Source
from synthspec.transactions import Counts, Mask


def safe_catalog(source: Source, rare: int, left_out: Mask) -> dict[str, int]:
    """Each common item with its count. The rare ones are pooled, and dealt out to stand-ins of `rare` rows each."""
    catalog, vocabulary = source.rows.catalog, source.vocabulary
    counts = source.rows.item_counts(len(catalog)).tolist()
    shown, pooled = {}, Counter[str]()
    for name, count, hidden, gone in zip(catalog.names, counts, catalog.hidden, left_out, strict=True):
        if hidden and not gone:
            pooled[vocabulary.schema.prefix(name)] += count
        elif not gone:
            shown[name] = max(count, rare)
    if not shown:
        raise SpecError(f"no item is in {rare} rows or more, so privacy.rare_items leaves nothing to share.")
    # Rounded up, since each row of a table needs a value in each column, be it a rare one.
    for prefix, total in pooled.items():
        shown |= {f"{prefix}{vocabulary.stem}{number + 1}": rare for number in range(-(-total // rare))}
    return shown


def safe_lengths(lengths: Counts, rare: int) -> dict[int, int]:
    """The histogram, with the rows of each rare length pooled with their neighbours at the mean of them all."""
    groups: list[list[int]] = []
    values, counts = np.unique(lengths, return_counts=True)
    # From the longest down, since those rows stand out the most. A group holds its rows and their total length.
    for length, count in zip(values[::-1].tolist(), counts[::-1].tolist(), strict=True):
        if not groups or groups[-1][0] >= rare:
            groups.append([0, 0])
        groups[-1] = [groups[-1][0] + count, groups[-1][1] + count * length]
    if len(groups) > 1 and groups[-1][0] < rare:
        groups[-2:] = [[groups[-2][0] + groups[-1][0], groups[-2][1] + groups[-1][1]]]
    return {round(total / rows): rows for rows, total in reversed(groups)}
