"""The two default privacy gates: does the output hit isolated source rows more often than unseen real rows would?

A source row is isolated, at some closeness, when no other person's row is that close to it. By Good-Turing, as many
unseen rows as the source has would land on isolated rows about as often as source rows have exactly one neighbour.
So the source is its own yardstick, and no holdout is needed. docs/privacy.md has the whole method.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Hashes, Items, Itemsets, Mask, Transactions
from synthspec.core.jit import helper, kernel, popcount
from synthspec.mining.index import Places, build_index
from synthspec.validation.counts import Baseline, Recount, at_most
from synthspec.validation.figures import DEVIATIONS, risk_figure, sample_note, upper_mean
from synthspec.validation.report import Figure

CLOSENESSES = (0.95, 0.9, 0.75, 0.65)
SHOWN_CLOSENESS = 0.75
# Short rows match by chance so often that they would drown a leak of long ones, which are therefore tested apart too.
SHORTEST = (0, 3, 4, 5, 8)
# A row that more people have has two neighbours at any closeness, and so tells nothing.
MAX_PEOPLE = 2
MARGIN = 1.5
HITS_PER_MISS = 6
TRIVIAL_SHARE = 0.005
SMALL_OUTPUT = 0.5
MAX_RESHUFFLES, MIN_RESHUFFLED_ROWS = 16, 5000
MAX_SWAPS_TRIED = 30
MIN_QUERIES = 500


class CopyTest(NamedTuple):
    """One test, on the source rows of at least `shortest` items that are isolated at `closeness`."""

    closeness: float
    shortest: int
    rows: int
    """The output rows looked at."""
    hits: int
    """The isolated rows that they come that close to."""
    expected: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.hits <= self.limit

    @property
    def severity(self) -> tuple[bool, float]:
        return not self.passed, self.hits / (self.limit + 10)


class _SourceRows(NamedTuple):
    """Source rows, and how close the two closest other source rows come to each."""

    lengths: Counts
    excused: Mask
    """Rows that count as having had a duplicate."""
    first: Floats
    second: Floats
    drawn: Mask
    """The rows that were picked at random, rather than for being matched."""
    weight: float
    """How many targets each drawn row stands for."""
    source_rows: int
    covered: float = 1.0
    """The share of the source that the targets stand for."""


class _Attempt(NamedTuple):
    """How close so many rows come to each target."""

    reached: Floats
    rows: int


def copies(source: Baseline, output: Recount, rng: np.random.Generator) -> CopyTest:
    """The worst test on exact copies."""
    scarce, size = source.rows_of_at_most(MAX_PEOPLE), len(source.unrepeated)
    kind, everyone = source.kind[scarce], np.ones(len(scarce), bool)
    lengths, excused = source.rows.lengths[scarce], source.excused[scarce]
    duplicated = (source.people_with[kind] == 2).astype(np.float64)
    targets = _SourceRows(lengths, excused, duplicated, np.zeros(len(kind)), everyone, 1.0, size)
    sample = at_most(output.sample, size, rng)

    def attempt(rows: Itemsets) -> _Attempt:
        return _Attempt(np.isin(source.rows.hashes[scarce], rows.hashes).astype(float), len(rows))

    attempts = [_Attempt((output.copies[source.distinct][kind] > 0).astype(float), output.rows)]
    if len(sample) < output.rows:
        # Enough honest rows hit every isolated row, so a large output is also judged by a source-sized sample.
        attempts.append(attempt(sample))
    return _worst(targets, (1.0,), attempts, lambda: list(map(attempt, _reshuffles(sample, rng))))


def near_copies(source: Baseline, output: Recount, rng: np.random.Generator) -> tuple[CopyTest, Figure]:
    """The worst test on near copies, and how many there are."""
    size, items, least = len(source.unrepeated), len(output.items), min(CLOSENESSES)
    rows = source.rows if size == len(source.rows) else source.rows.take(source.unrepeated)
    index = Neighbours(rows, items, source.people_of(source.unrepeated))
    few = at_most(output.sample, min(size, index.affordable()), rng)
    matches = index.closest(few, least)
    scarce = source.rows_of_at_most(MAX_PEOPLE)
    drawn = rng.permutation(scarce)[: math.ceil(len(scarce) * index.affordable() / size)]
    weight = len(scarce) / len(drawn) if len(drawn) else 1.0
    # A small output can copy only a few source rows, which a random draw would miss; so they are examined as well.
    is_small = output.rows < SMALL_OUTPUT * size
    matched = source.unrepeated[matches.row[matches.row >= 0]]
    examined = np.union1d(drawn, np.intersect1d(matched, scarce)) if is_small else drawn
    probes = source.rows.take(examined)
    others, at_random = index.closest(probes, least, own=source.people_of(examined)), np.isin(examined, drawn)
    targets = _SourceRows(
        probes.lengths, source.excused[examined], others.first, others.second, at_random, weight, size
    )
    if not is_small:
        targets = targets._replace(weight=1.0, covered=1 / weight)
    sample = few if is_small else at_most(output.sample, size, rng)

    def attempt(rows: Itemsets) -> _Attempt:
        return _Attempt(Neighbours(rows, items).closest(probes, least).first, len(rows))

    test = _worst(targets, CLOSENESSES, [attempt(sample)], lambda: list(map(attempt, _reshuffles(sample, rng))))
    lone, real = ((found.first >= SHOWN_CLOSENESS) & (found.second < SHOWN_CLOSENESS) for found in (matches, others))
    reference = (real & targets.drawn).sum() * weight / size
    trials = min(len(few), size / weight)
    return test, risk_figure("near_copies", lone.mean(), reference, trials, sample_note(len(few), output.rows))


def _worst(
    targets: _SourceRows,
    closenesses: Sequence[float],
    attempts: list[_Attempt],
    reshuffled: Callable[[], list[_Attempt]],
) -> CopyTest:
    reshuffled = cache(reshuffled)
    tests = (_test(targets, *case, reshuffled) for case in product(closenesses, SHORTEST, attempts))
    return max(tests, key=lambda test: test.severity)


def _test(
    targets: _SourceRows, closeness: float, shortest: int, attempt: _Attempt, reshuffled: Callable[[], list[_Attempt]]
) -> CopyTest:
    long = targets.lengths >= shortest
    alone = long & (targets.first < closeness)
    paired = int((long & targets.drawn & ~alone & (targets.second < closeness)).sum())
    isolated = float(max((alone & targets.drawn).sum() * targets.weight, alone.sum()))
    excused = int((alone & targets.drawn & targets.excused).sum())
    hits = int((attempt.reached[alone] >= closeness).sum())
    scale = targets.weight * attempt.rows / targets.source_rows
    trivial = TRIVIAL_SHARE * targets.covered * min(attempt.rows, targets.source_rows)
    limit = _limit(isolated, MARGIN * upper_mean(paired + excused) * scale + trivial)
    if closeness < 1:
        # In dense data unseen rows hit most isolated rows too. But they miss about as many others, and a copy does not.
        missed = int((long & targets.drawn & ~alone & (attempt.reached < closeness)).sum())
        limit = min(limit, HITS_PER_MISS * upper_mean(missed + excused) * targets.weight + trivial)
    if hits > limit:
        # What the output's item frequencies and lengths would hit anyway is no sign of copying.
        chance = reshuffled()
        lucky = upper_mean(sum(int((one.reached[alone] >= closeness).sum()) for one in chance) / len(chance))
        landings = -isolated * math.log1p(-lucky / isolated) if lucky < isolated else math.inf
        limit = max(limit, _limit(isolated, MARGIN * landings * attempt.rows / chance[0].rows + trivial))
    return CopyTest(closeness, shortest, attempt.rows, hits, _hit(isolated, paired * scale), limit)


def _hit(targets: float, landings: float) -> float:
    """How many targets so many random landings hit. Uneven chances only make it fewer."""
    return -targets * math.expm1(-landings / targets) if targets else 0.0


def _limit(targets: float, landings: float) -> float:
    mean = _hit(targets, landings)
    return min(targets, mean + DEVIATIONS * math.sqrt(mean * (1 - mean / targets))) if targets else 0.0


def _reshuffles(rows: Transactions, rng: np.random.Generator) -> Iterator[Itemsets]:
    """A small output is dealt several times, so that the verdict does not hang on the luck of one deal."""
    return (reshuffle(rows, rng) for _ in range(min(MAX_RESHUFFLES, math.ceil(MIN_RESHUFFLED_ROWS / len(rows)))))


def reshuffle(rows: Transactions, rng: np.random.Generator) -> Itemsets:
    """The same items dealt to the rows at random, each within its column."""
    columns = rows.catalog.column[rows.items]
    dealt = np.empty_like(rows.items)
    dealt[np.argsort(columns, kind="stable")] = rows.items[np.lexsort((rng.random(len(columns)), columns))]
    # An item dealt twice to a row would shorten it, and dense rows would then match by chance far less than they do.
    _swap_repeats(rows.starts, rows.row_index, rng.permutation(np.flatnonzero(columns < 0)), dealt)
    return Itemsets.from_cells(rows.row_index, dealt, len(rows))


@kernel
def _swap_repeats(starts: Counts, row_index: Counts, cells: Counts, items: Items) -> None:
    """Swap each item that its row holds twice with another of `cells`, where that repeats nothing in either row."""
    turn = 0
    for cell in cells:
        row = items[starts[row_index[cell]] : starts[row_index[cell] + 1]]
        for _ in range(MAX_SWAPS_TRIED if _occurrences(row, items[cell]) > 1 else 0):
            turn += 1
            other = cells[turn % len(cells)]
            other_row = items[starts[row_index[other]] : starts[row_index[other] + 1]]
            if not _occurrences(row, items[other]) and not _occurrences(other_row, items[cell]):
                items[cell], items[other] = items[other], items[cell]
                break


@helper
def _occurrences(row: Items, wanted: int) -> int:
    count = 0
    for item in row:
        count += item == wanted
    return count


# The search for close rows, through each item's tidlist.


class Closest(NamedTuple):
    """Closeness runs from 0 to 1. A value under the `min_closeness` asked for may be too low."""

    first: Floats
    """For each query, its closeness to the closest row."""
    second: Floats
    """The same for the closest row of any other person."""
    row: Counts
    """The closest row, or -1."""
    reached: Floats
    """For each row of the dataset, its closeness to the closest query."""


class Neighbours:
    """A dataset, indexed to be searched. Queries may hold any of `items` items. By default row k is of person k."""

    def __init__(self, rows: Itemsets, items: int, people: Counts | None = None) -> None:
        self._people = np.arange(len(rows)) if people is None else people.astype(np.int64)
        self._lengths = rows.lengths
        self._counts = rows.item_counts(items)
        self._index = build_index(rows, np.arange(items, dtype=np.int32), self._counts)
        commonest = np.argsort(-self._counts, kind="stable")[:64]
        self._bits = np.zeros(items, np.uint64)
        self._bits[commonest] = np.uint64(1) << np.arange(len(commonest), dtype=np.uint64)
        self._words = rows.sum_over_items(self._bits)

    def affordable(self) -> int:
        """How many rows like the dataset's own can be looked up in about the time that it takes to read it."""
        steps = np.square(self._counts, dtype=float).sum() / max(len(self._lengths), 1)
        budget = np.clip(120 * self._counts.sum(), 4e6, 3e7)
        return max(MIN_QUERIES, int(budget / max(steps, 1)))

    def closest(
        self, queries: Itemsets, min_closeness: float, own: Counts | None = None, jaccard: bool = False
    ) -> Closest:
        """Closeness is the shared items over the longer row's length, or with `jaccard` over the union.

        Query k is not compared with the rows of person `own[k]`.
        """
        count, size = len(queries), len(self._lengths)
        found = Closest(np.zeros(count), np.zeros(count), np.full(count, -1), np.zeros(size))
        needed = np.maximum(np.ceil(min_closeness * queries.lengths - 1e-9), 1).astype(np.int64)
        # One pass over a word for each row is quicker than tidlists that come to more than the rows.
        is_scanned = queries.sum_over_items(self._counts * (self._bits > 0)) > size
        asked = _Queries(
            queries.starts,
            queries.items.view(np.uint32),
            queries.sum_over_items(self._bits) * is_scanned,
            needed,
            found.row.copy() if own is None else own.astype(np.int64),
        )
        marks, candidates = np.zeros((2, size + 1), np.uint32)
        dataset = _Dataset(self._index.starts, self._index.rows, self._bits, self._words, self._lengths, self._people)
        _compare(dataset, asked, jaccard, marks, candidates, found)
        return found


class _Dataset(NamedTuple):
    starts: Counts
    tidlists: Places
    bits: Hashes
    """A bit for each of the 64 commonest items, and 0 for the others."""
    words: Hashes
    """Each row's bits."""
    lengths: Counts
    people: Counts


class _Queries(NamedTuple):
    starts: Counts
    items: Places
    words: Hashes
    """The bits of the items that are looked up by the rows' words, and not by their tidlists."""
    needed: Counts
    own: Counts


@kernel
def _compare(
    dataset: _Dataset, queries: _Queries, jaccard: bool, marks: Places, candidates: Places, found: Closest
) -> None:
    """`marks[row] - base` of the query's tidlists have the row. `base` rises with each query, so nothing is cleared."""
    starts, tidlists, bits, words, lengths, people = dataset
    for query in range(len(queries.own)):
        base = np.uint32(queries.starts[query])
        size = queries.starts[query + 1] - queries.starts[query]
        enough, word = base + queries.needed[query], queries.words[query]
        count = 0
        for cell in range(queries.starts[query], queries.starts[query + 1]):
            item = queries.items[cell]
            if bits[item] & word:
                continue
            for place in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                row = tidlists[place]
                mark = max(marks[row], base) + 1
                marks[row] = mark
                candidates[np.uint64(count)] = row
                count += mark == enough
        if word:
            count = 0
            for row in range(len(words)):
                candidates[np.uint64(count)] = row
                count += max(marks[row], base) + popcount(words[row] & word) >= enough
        for number in range(count):
            row = candidates[number]
            if people[row] != queries.own[query]:
                shared = np.int64(max(marks[row], base) - base) + popcount(words[row] & word)
                closeness = shared / (size + lengths[row] - shared if jaccard else max(size, lengths[row]))
                found.reached[row] = max(found.reached[row], closeness)
                if closeness > found.second[query]:
                    if found.row[query] < 0 or people[row] != people[found.row[query]]:
                        found.second[query] = min(found.first[query], closeness)
                    if closeness > found.first[query]:
                        found.first[query] = closeness
                        found.row[query] = row
