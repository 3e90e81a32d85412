"""Tabu search for whole numbers `net` with `low <= net @ patterns <= high`, where a pattern is a vector of 0s and 1s.

Supports overlap so much that their plain squared error is a poor guide: it is small at points that are many moves from
exact. So errors are whitened by the patterns' covariance, which makes the moves nearly orthogonal. With their Gram
matrix at hand, one step weighs every move in a single pass, however many bounds there are.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Items, Mask
from synthspec.core.jit import RandomState, Wide, below, helper, kernel, random_state

# The squared length of an average move. Costs are whole numbers, since only their minimum is vectorised.
UNIT = 4096
NEVER = 2**30
RIDGE, TIGHT_RIDGE = 0.3, 0.1
# This share of a variance outweighs the rounding of single precision, so that a covariance stays positive definite.
ROUNDING_RIDGE = 1e-5
NEWTON_STEPS, MAX_TIGHT_SIZE, MAX_VARIANCE = 6, 800, 2
# The log odds against a step, before the bounds are taken into account.
RELUCTANCE = 3
SLACK_VARIANCE, MAX_SLACK = 0.5, 4
MAX_TENURE = 15
# A wide range is σ′ or a pin's, and so comes before the mined supports. Mending it later can upset hundreds of them.
WIDE_WEIGHT = 200
# A count's weighted violation is taken to be no more than this, so that their sum fits in 32 bits.
MAX_OUTSIDE = 2**19
MAX_EQUATIONS, MAX_RANGES, SUMS_AN_EQUATION = 2_500, 1_500, 3
# Sums of equations are doubled in number until their rank is under this share of it.
FIRST_SUMS, RANK_SHARE = 300, 0.8
# Without a new best, an error that lasts adds to its Lagrange multiplier every few steps, and old additions fade.
# They fade ever more slowly: a large problem comes to rest only while they are small, and a stuck one needs them large.
GAIN, FIRST_DECAY, LAST_DECAY = 0.1, 0.05, 0.01
UP, DOWN = range(2)


class _Moves(NamedTuple):
    """A move is a pattern, or after those a slack: it shifts the target of one count within its bounds."""

    patterns: NDArray[np.int16]
    gram: NDArray[np.int32]
    room: NDArray[np.int32]
    """(UP | DOWN, move): how far it may go."""
    tolls: NDArray[np.int32]
    """(UP | DOWN, move): paid for each step away from 0, and paid back on return."""


class _Ranges(NamedTuple):
    low: Items
    high: Items
    weights: Items


class _State(NamedTuple):
    net: Items
    best: Items
    counts: Items
    slopes: Items
    """Each move's product with the error."""
    priced_slopes: Items
    """The same with the multipliers added."""
    costs: NDArray[np.int32]
    """(UP | DOWN, move): what a step costs apart from its slope, or NEVER."""
    expiring: Counts
    """By step, in a ring: the 2 * move + side that stops being tabu then, or -1."""


class Change(NamedTuple):
    net: Items
    fits: bool
    work: float


def tabu_search(
    patterns: NDArray,
    room: Counts,
    tolls: Floats,
    low: Counts,
    high: Counts,
    steps: int,
    is_tight: bool,
    rng: np.random.Generator,
) -> Change:
    """The `net` of least violation found from `-room[DOWN]` to `room[UP]`. `tolls` are in shares of a move's own cost.

    `is_tight` spends some time first on finding the moves that a solution can hardly use.
    """
    patterns, low, high, work = _condensed(patterns, low, high, rng)
    count, size = patterns.shape
    target, ranged = np.clip(0, low, high), np.flatnonzero(low < high)
    room = np.hstack([room, np.stack([high - target, target - low])[:, ranged]])
    vectors = np.zeros((count + len(ranged), size), np.float32)
    vectors[:count], vectors[count + np.arange(len(ranged)), ranged] = patterns, -1

    if is_tight and size <= MAX_TIGHT_SIZE:
        variances, ridge = _variances(vectors, room, target), TIGHT_RIDGE
        work += NEWTON_STEPS * (len(vectors) + size) * (size + 100) ** 2 // 200
    else:
        variances = np.append(np.ones(count), SLACK_VARIANCE * np.minimum(high - low, MAX_SLACK)[ranged] ** 2)
        ridge = RIDGE
    whitening = _inverse(np.linalg.cholesky(_covariance(vectors, variances, ridge)))
    white = vectors @ whitening.T.astype(np.float32)
    scale = float(np.sqrt(UNIT * count / max((white[:count] ** 2).sum(), 1e-3)))
    white *= scale
    gram = (white @ white.T).astype(np.int32)
    slopes = np.clip(white @ (whitening @ -target * scale).astype(np.float32), -NEVER / 64, NEVER / 64).astype(np.int32)

    half = gram.diagonal() // 2
    tolls = np.pad(tolls, ((0, 0), (0, len(ranged)))) * half
    moves = _Moves(patterns, gram, room.astype(np.int32), tolls.astype(np.int32))
    costs = np.where(moves.room > 0, half + moves.tolls, NEVER).astype(np.int32)
    net, best = np.zeros((2, len(gram)), np.int32)
    state = _State(net, best, np.zeros(size, np.int32), slopes, slopes.copy(), costs, np.full(4 * MAX_TENURE, -1))
    bounds = _Ranges(*(values.astype(np.int32) for values in (low, high, _weights(low, high))))
    taken = _search(moves, state, bounds, steps, random_state(rng))
    work += taken * (len(gram) + 200) // 8 + (len(gram) + size) ** 2 * (size + 100) // 300
    return Change(best[:count], taken < steps, work)


def violation(counts: NDArray | int, low: Counts, high: Counts) -> int:
    """The weighted total that the search keeps least."""
    return int(np.abs(counts - np.clip(counts, low, high)) @ _weights(low, high))


def _weights(low: Counts, high: Counts) -> Counts:
    return np.where(high - low > MAX_SLACK, WIDE_WEIGHT, 1)


def leverages(patterns: NDArray) -> Floats:
    """Each pattern's squared length after whitening. It is near 1 if no sum of the others can stand in for it."""
    vectors = patterns.astype(np.float32)
    whitening = _inverse(np.linalg.cholesky(_covariance(vectors, np.ones(len(vectors)), RIDGE)))
    white = vectors @ whitening.T.astype(np.float32)
    return np.einsum("ij,ij->i", white, white).astype(float)


def beyond(patterns: Mask, vectors: Floats, rng: np.random.Generator) -> Floats:
    """Of each column of `vectors`, the part that no sum of the patterns has."""
    # Most places are the same as another in every pattern, so one of each kind stands for them.
    _, first, kind, sizes = np.unique(
        np.packbits(patterns, axis=0).T, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    sums = _spanning_sums(patterns[:, first].astype(np.int16), np.zeros(len(patterns), int), rng)[0].astype(np.float32)
    whitening = _inverse(np.linalg.cholesky(_covariance(sums.T, sizes, RIDGE)))
    for _ in range(3):
        totals = np.column_stack([np.bincount(kind, vector) for vector in vectors.T]).astype(np.float32)
        vectors = vectors - (sums.T @ (whitening.T @ (whitening @ (sums @ totals))).astype(np.float32))[kind]
    return vectors


def _covariance(vectors: NDArray[np.float32], variances: NDArray, ridge: float) -> Floats:
    scaled = vectors * np.sqrt(variances, dtype=np.float32)[:, None]
    covariance = (scaled.T @ scaled).astype(float)
    return covariance + np.diag(ridge + ROUNDING_RIDGE * covariance.diagonal())


def _inverse(lower: NDArray) -> NDArray:
    """Of a lower triangular matrix, by halves. numpy's own takes no notice of the zeros, and is six times slower."""
    if len(lower) <= 128:
        return np.linalg.inv(lower)
    half = len(lower) // 2
    first, second = _inverse(lower[:half, :half]), _inverse(lower[half:, half:])
    return np.block([[first, np.zeros((half, len(second)))], [-second @ (lower[half:, :half] @ first), second]])


def _variances(vectors: NDArray[np.float32], room: Counts, target: Counts) -> Floats:
    """How much each move varies among solutions, by maximum entropy: Newton's method on the multipliers.

    A move that the bounds next to rule out gets no weight in the covariance, which makes it long and so seldom taken.
    """
    signs, sums = np.array([[1], [-1]]), np.zeros(len(vectors))
    lengths = 0.5 ** np.arange(0, 12, 1.5)
    for _ in range(NEWTON_STEPS):
        chances = 0.5 + 0.5 * np.tanh((signs * sums - RELUCTANCE) / 2)
        variances = (room * chances * (1 - chances)).sum(axis=0)
        missing = target - (signs * room * chances).sum(axis=0).astype(np.float32) @ vectors
        direction = np.linalg.solve(_covariance(vectors, variances, TIGHT_RIDGE / 10), missing)
        tried = sums + lengths[:, None] * (vectors @ direction.astype(np.float32))
        duals = (room * np.logaddexp(0, signs * tried[:, None] - RELUCTANCE)).sum(axis=(1, 2))
        sums = tried[np.argmin(duals - lengths * (direction @ target))]
    return np.minimum(variances, MAX_VARIANCE)


def _condensed(
    patterns: NDArray, low: Counts, high: Counts, rng: np.random.Generator
) -> tuple[NDArray[np.int16], Counts, Counts, float]:
    """Fewer bounds that say as much, and the work that it took to find them."""
    equal = low == high
    ranged = rng.permutation(np.flatnonzero(~equal))
    ranged = ranged[np.argsort(np.maximum(low, -high)[ranged], kind="stable")[-MAX_RANGES:]]
    counts, wanted, work = _spanning_sums(patterns.T[equal].astype(np.int16), low[equal], rng)
    condensed = np.ascontiguousarray(np.vstack([counts, patterns.T[ranged]]).T, np.int16)
    return condensed, np.append(wanted, low[ranged]), np.append(wanted, high[ranged]), work + patterns.size


def _spanning_sums(
    equations: NDArray[np.int16], wanted: Counts, rng: np.random.Generator
) -> tuple[NDArray[np.int16], Counts, float]:
    """On dense data most equations follow from the others. A few more random sums of them than their rank will do."""
    unknowns, sums, work = equations.shape[1], FIRST_SUMS, 0
    enough = min(int(unknowns / RANK_SHARE) + 20, MAX_EQUATIONS)
    while sums < RANK_SHARE * min(enough, len(equations)):
        counts, totals = _random_sums(equations, wanted, sums, rng)
        work += (unknowns + 2 * sums) * sums**2 // 300
        if _rank(counts.T) < RANK_SHARE * sums:
            return counts, totals, work
        sums *= 2
    return *_random_sums(equations, wanted, enough, rng), work


def _random_sums(
    equations: NDArray[np.int16], wanted: Counts, sums: int, rng: np.random.Generator
) -> tuple[NDArray[np.int16], Counts]:
    """Each equation is in a few sums, so that no two are likely to be in just the same."""
    if len(wanted) <= sums:
        return equations, wanted
    terms = np.concatenate([rng.permutation(len(wanted)) for _ in range(SUMS_AN_EQUATION)])
    terms = np.resize(terms, (-(-len(terms) // sums), sums))
    signs = rng.choice(np.array([-1, 1], np.int16), terms.shape)
    counts = np.zeros((sums, equations.shape[1]), np.int16)
    for term, sign in zip(terms, signs, strict=True):
        counts += equations[term] * sign[:, None]
    return counts, (wanted[terms] * signs).sum(axis=0)


def _rank(patterns: NDArray) -> float:
    """Nearly: the number of directions in which the patterns vary by more than the ridge."""
    covariance = _covariance(patterns.astype(np.float32), np.ones(len(patterns)), RIDGE)
    ridges = RIDGE + ROUNDING_RIDGE * covariance.diagonal()
    return len(ridges) - float((_inverse(np.linalg.cholesky(covariance)) ** 2).sum(axis=0) @ ridges)


@helper
def _cost(moves: _Moves, net: Items, side: Wide, move: Wide) -> int:
    ahead = net[move] * (1 - 2 * side)
    toll = moves.tolls[side, move] if ahead >= 0 else -moves.tolls[1 - side, move]
    return NEVER if ahead >= moves.room[side, move] else moves.gram[move, move] // 2 + toll


@helper
def _cheapest(up: Items, down: Items, slopes: Items) -> np.int64:
    """Two passes in 32 bits are vectorised, where one that remembers the place is not."""
    least, place = np.int32(2**31 - 1), np.int32(0)
    for move in range(len(slopes)):
        least = min(least, np.int32(up[move] + slopes[move]), np.int32(down[move] - slopes[move]))
    for move in range(len(slopes)):
        is_least = min(np.int32(up[move] + slopes[move]), np.int32(down[move] - slopes[move])) == least
        place = max(place, np.int32(move) if is_least else np.int32(0))
    return np.int64(place)


@helper
def _add(counts: Items, sign: np.int32, pattern: NDArray[np.int16], bounds: _Ranges) -> np.int32:
    """Add a pattern to the counts or take it off. Returns their `violation`, in 32 bits so that it is vectorised."""
    low, high, weights = bounds
    total = np.int32(0)
    for number in range(len(counts)):
        count = np.int32(counts[number] + sign * pattern[number])
        outside = max(np.int32(low[number] - count), np.int32(count - high[number]), np.int32(0))
        counts[number], total = count, np.int32(total + min(np.int32(weights[number] * outside), np.int32(MAX_OUTSIDE)))
    return total


@kernel
def _search(moves: _Moves, state: _State, bounds: _Ranges, steps: int, random: RandomState) -> int:
    net, best, counts, slopes, priced, costs, expiring = state
    error = lowest = lowest_at = 0
    least = _add(counts, np.int32(0), moves.patterns[0], bounds)
    for step in range(steps):
        move = _cheapest(costs[UP], costs[DOWN], priced)
        side = np.int64(costs[DOWN, move] - priced[move] < costs[UP, move] + priced[move])
        if costs[side, move] != NEVER:
            sign, products = np.int32(1 - 2 * side), moves.gram[move]
            error += products[move] // 2 + sign * slopes[move]
            for other in range(len(slopes)):
                slopes[other] += sign * products[other]
                priced[other] += sign * products[other]
            net[move] += sign
            costs[side, move], costs[1 - side, move] = _cost(moves, net, side, move), NEVER
            place = step + 1 + below(random, MAX_TENURE)
            while expiring[place % len(expiring)] >= 0:
                place += 1
            expiring[place % len(expiring)] = 2 * move + 1 - side

            if error < lowest:
                lowest, lowest_at = error, step
            if move < len(moves.patterns):
                total = _add(counts, sign, moves.patterns[move], bounds)
                if total < least or not total:
                    least = total
                    for other in range(len(net)):
                        best[other] = net[other]
                    if not total:
                        return step
        if step % 8 == 7 and step > lowest_at + 16:
            decay = np.float32(FIRST_DECAY * (LAST_DECAY / FIRST_DECAY) ** (step / steps))
            for other in range(len(slopes)):
                added = np.float32(GAIN) * np.float32(slopes[other])
                priced[other] += np.int32(added - decay * np.float32(priced[other] - slopes[other]))
        freed = expiring[step % len(expiring)]
        if freed >= 0:
            expiring[step % len(expiring)] = -1
            costs[freed & 1, freed >> 1] = _cost(moves, net, freed & 1, freed >> 1)
    return steps
