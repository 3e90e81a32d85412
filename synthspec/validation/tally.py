"""One pass over a dataset that counts all that the report needs, in memory that does not grow with its rows."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from synthspec import mining
from synthspec.core.hashes import DuplicateCounts
from synthspec.core.itemsets import Counts, Itemsets, Transactions, starts_of
from synthspec.core.messages import Progress
from synthspec.validation.digest import RowDigest
from synthspec.validation.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Questions:
    rows: int
    """How many rows to expect."""
    sample: int
    """How many of them to keep."""
    supports: Sequence[Itemsets] = ()
    copies: Sequence[Itemsets] = ()
    pairs: Pairs | None = None


@dataclass(frozen=True, eq=False)
class Tally:
    parts: Iterable[Transactions]
    rows: int
    digest: str
    items: Counts
    """The rows that hold each item."""
    lengths: Counts
    """The rows of each length."""
    malformed: int
    """Rows without exactly one value in each single-valued column."""
    supports: dict[Itemsets, Counts]
    """For each family asked about, the rows that contain each of its itemsets."""
    copies: dict[Itemsets, Counts]
    """For each family asked about, the rows that equal each of its itemsets."""
    repeats: Counter[int]
    """How many different transactions have each number of duplicates."""
    pairs: Counts
    """The supports of the source's pairs."""
    all_pairs: int
    sample: Transactions
    """A random sample of the rows, or all of them."""


def take_tally(parts: Iterable[Transactions], questions: Questions, rng: np.random.Generator) -> Tally:
    families = list(dict.fromkeys(questions.supports))
    asked = Itemsets.concat([Itemsets.of(), *families])
    supports = np.zeros(len(asked), np.int64)
    pairs = np.zeros(len(questions.pairs.supports) if questions.pairs else 0, np.int64)
    items = lengths = np.zeros(1, np.int64)
    rows = malformed = all_pairs = 0
    samples: list[Transactions] = []
    digest, progress = RowDigest(), Progress("Validating")
    with DuplicateCounts(questions.rows) as duplicates:
        for part in parts:
            rows += len(part)
            digest.add(part)
            duplicates.add(part.hashes)
            supports += mining.supports(part, asked)
            items = _added(items, part.item_counts(len(part.catalog)))
            lengths = _added(lengths, np.bincount(part.lengths))
            malformed += _malformed(part)
            if questions.pairs:
                known, every = questions.pairs.count(part)
                pairs += known
                all_pairs += every
            samples.append(at_most(part, math.ceil(len(part) * questions.sample / questions.rows), rng))
            progress.update(f"{rows:,} of {questions.rows:,} rows")
        copies, repeats = _look_up(duplicates, list(dict.fromkeys(questions.copies)))
    catalog = max((sample.catalog for sample in samples), key=len)
    sample = samples[0] if len(samples) == 1 else Transactions.over(catalog, Itemsets.concat(samples))
    found = _by_family(families, supports)
    return Tally(
        parts, rows, digest.text(), items, lengths, malformed, found, copies, repeats, pairs, all_pairs, sample
    )


def at_most(rows: Transactions, count: int, rng: np.random.Generator) -> Transactions:
    """All the rows, or a random `count` of them."""
    return rows if len(rows) <= count else rows.take(rng.choice(len(rows), count, replace=False))


def padded(counts: Counts, size: int) -> Counts:
    """The first `size` counts, with zeros for those that are missing."""
    return np.concatenate([counts[:size], np.zeros(max(size - len(counts), 0), counts.dtype)])


def _added(left: Counts, right: Counts) -> Counts:
    size = max(len(left), len(right))
    return padded(left, size) + padded(right, size)


def _malformed(rows: Transactions) -> int:
    slots = rows.catalog.columns + 1
    if slots == 1:
        return 0
    filled = np.bincount(rows.row_index * slots + rows.catalog.column[rows.items] + 1, minlength=len(rows) * slots)
    return int((filled.reshape(-1, slots)[:, 1:] != 1).any(axis=1).sum())


def _look_up(duplicates: DuplicateCounts, families: list[Itemsets]) -> tuple[dict[Itemsets, Counts], Counter[int]]:
    wanted = np.concatenate([np.zeros(0, np.uint64), *(family.hashes for family in families)])
    order = np.argsort(wanted)
    wanted = wanted[order]
    copies = np.zeros(len(wanted), np.int64)
    repeats: Counter[int] = Counter()
    for hashes, counts in duplicates.partitions():
        span = slice(np.searchsorted(wanted, hashes[0]), np.searchsorted(wanted, hashes[-1], "right"))
        places = np.searchsorted(hashes, wanted[span])
        copies[order[span]] = np.where(hashes[places] == wanted[span], counts[places], 0)
        repeats.update(histogram(counts))
    return _by_family(families, copies), repeats


def histogram(values: Counts) -> Counter[int]:
    distinct, times = np.unique(values, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), times.tolist(), strict=True)))


def _by_family(families: list[Itemsets], counts: Counts) -> dict[Itemsets, Counts]:
    starts = starts_of([len(family) for family in families])
    return {family: counts[starts[number] : starts[number + 1]] for number, family in enumerate(families)}
