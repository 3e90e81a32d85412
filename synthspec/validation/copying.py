"""The two default privacy gates: does the output hit isolated source rows more often than unseen real rows would?

A source row is isolated, at some closeness, when no other source row is that close to it. By Good-Turing, as many
unseen rows as the source has would land on isolated rows about as often as source rows have exactly one neighbour.
So the source is its own yardstick, and no holdout is needed. docs/privacy.md has the whole method.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from synthspec.transactions import Counts, Floats, Itemsets, Mask, Transactions
from synthspec.validation.baseline import Baseline
from synthspec.validation.figures import figure, sample_note
from synthspec.validation.neighbours import Neighbours
from synthspec.validation.report import Figure
from synthspec.validation.tally import Tally, at_most

CLOSENESSES = (0.95, 0.9, 0.75, 0.65)
SHOWN_CLOSENESS = 0.75
# Short rows match by chance so often that they would drown a leak of long ones, which are therefore tested apart too.
SHORTEST = (0, 3, 4, 5, 8)
MARGIN = 1.5
DEVIATIONS = 3.0
TRIVIAL_SHARE = 0.005


class Finding(NamedTuple):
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


class _Evidence(NamedTuple):
    """For some source rows, how close the two closest other source rows come to each."""

    lengths: Counts
    first: Floats
    second: Floats
    drawn: Mask
    """The rows that were picked at random, rather than for being matched."""
    weight: float
    """How many source rows each drawn one stands for."""


class _Attempt(NamedTuple):
    """How close so many rows come to each row of the evidence."""

    reached: Floats
    rows: int


def copies(source: Baseline, output: Tally, rng: np.random.Generator) -> Finding:
    """The worst test on exact copies."""
    scarce, size = _scarce(source), len(source.rows)
    kind = source.kind[scarce]
    twinned = (source.duplicates[kind] == 2).astype(float)
    evidence = _Evidence(source.rows.lengths[scarce], twinned, np.zeros(len(kind)), np.ones(len(kind), bool), 1.0)
    sample = at_most(output.sample, size, rng)

    def attempt(rows: Itemsets) -> _Attempt:
        return _Attempt(np.isin(source.rows.hashes[scarce], rows.hashes).astype(float), len(rows))

    attempts = [_Attempt((output.copies[source.distinct][kind] > 0).astype(float), output.rows)]
    if len(sample) < output.rows:
        # Enough honest rows hit every isolated row, so a large output is also judged by a source-sized sample.
        attempts.append(attempt(sample))
    chance = cache(lambda: attempt(_reshuffled(sample, rng)))
    return _worst([found for one in attempts for found in _tests(evidence, (1.0,), one, chance, size)])


def near_copies(source: Baseline, output: Tally, rng: np.random.Generator) -> tuple[Finding, Figure]:
    """The worst test on near copies, and how many there are."""
    index = Neighbours(source.rows, len(output.items))
    size, least, affordable = len(source.rows), min(CLOSENESSES), index.affordable()
    sample = at_most(output.sample, min(size, affordable), rng)
    matches = index.closest(sample, least)
    scarce = _scarce(source)
    drawn = rng.permutation(scarce)[: math.ceil(len(scarce) * affordable / size)]
    matched = matches.row[matches.first >= least]
    examined = np.union1d(drawn, matched[source.duplicates[source.kind[matched]] == 1])
    others = index.closest(source.rows.take(examined), least, own=examined)
    weight = len(scarce) / len(drawn) if len(drawn) else 1.0
    evidence = _Evidence(source.rows.lengths[examined], others.first, others.second, np.isin(examined, drawn), weight)
    chance = cache(lambda: _Attempt(index.closest(_reshuffled(sample, rng), least).reached[examined], len(sample)))
    tests = _tests(evidence, CLOSENESSES, _Attempt(matches.reached[examined], len(sample)), chance, size)
    lone, real = ((found.first >= SHOWN_CLOSENESS) & (found.second < SHOWN_CLOSENESS) for found in (matches, others))
    reference = (real & evidence.drawn).sum() * weight / size
    return _worst(list(tests)), figure(
        "near_copies", lone.mean(), reference, note=sample_note(len(sample), output.rows)
    )


def _scarce(source: Baseline) -> Counts:
    """The source rows with at most one exact twin. The others have two neighbours at any closeness."""
    return np.flatnonzero(source.duplicates[source.kind] <= 2)


def _tests(
    evidence: _Evidence, closenesses: tuple[float, ...], attempt: _Attempt, chance: Callable[[], _Attempt], size: int
) -> Iterator[Finding]:
    scale, trivial = evidence.weight * attempt.rows / size, TRIVIAL_SHARE * min(attempt.rows, size)
    for closeness in closenesses:
        for shortest in SHORTEST:
            long = evidence.lengths >= shortest
            alone = long & (evidence.first < closeness)
            paired = int((long & evidence.drawn & ~alone & (evidence.second < closeness)).sum())
            isolated = float(max((alone & evidence.drawn).sum() * evidence.weight, alone.sum()))
            hits = int((attempt.reached[alone] >= closeness).sum())
            limit = _limit(isolated, MARGIN * _upper(paired) * scale + trivial)
            if hits > limit:
                # What the output's item frequencies and lengths would hit anyway is no sign of copying.
                lucky = _upper(int((chance().reached[alone] >= closeness).sum()))
                by_chance = -isolated * math.log1p(-lucky / isolated) if lucky < isolated else math.inf
                limit = max(limit, _limit(isolated, MARGIN * by_chance * attempt.rows / chance().rows + trivial))
            yield Finding(closeness, shortest, attempt.rows, hits, _hit(isolated, paired * scale), limit)


def _upper(count: float) -> float:
    """The most that the mean of a Poisson count could plausibly be."""
    return (math.sqrt(count + 1) + DEVIATIONS / 2) ** 2


def _hit(targets: float, landings: float) -> float:
    """How many targets so many random landings hit. Uneven chances only make it fewer."""
    return -targets * math.expm1(-landings / targets) if targets else 0.0


def _limit(targets: float, landings: float) -> float:
    mean = _hit(targets, landings)
    return min(targets, mean + DEVIATIONS * math.sqrt(mean * (1 - mean / targets))) if targets else 0.0


def _worst(findings: list[Finding]) -> Finding:
    return max(findings, key=lambda finding: finding.hits / max(finding.limit, 1))


def _reshuffled(rows: Transactions, rng: np.random.Generator) -> Itemsets:
    """The same items dealt to the rows at random, each within its column."""
    columns = rows.catalog.column[rows.items]
    dealt = np.empty_like(rows.items)
    dealt[np.argsort(columns, kind="stable")] = rows.items[np.lexsort((rng.random(len(columns)), columns))]
    return Itemsets.from_cells(rows.owners, dealt, len(rows))
