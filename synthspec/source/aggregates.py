"""Item counts and lengths that are safe to share: none rests on fewer than `rare` people."""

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


def safe_lengths(lengths: Counts, people: Counts | None, rare: int) -> dict[int, int]:
    """The histogram, with the rows of each rare length pooled with their neighbours at the mean of them all."""
    # From the longest down, since those rows stand out the most.
    order = np.argsort(-lengths, kind="stable")
    lengths, people = lengths[order], order if people is None else people[order]
    ends = [0]
    for end in [*np.flatnonzero(np.diff(lengths)) + 1, len(lengths)]:
        if len(np.unique(people[ends[-1] : end])) >= rare:
            ends.append(end)
    groups = np.split(lengths, ends[1:-1])
    return {round(group.mean()): len(group) for group in reversed(groups)}
