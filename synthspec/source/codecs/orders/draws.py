"""Distributions of whole numbers given other variables, in which every figure rests on enough people.

A distribution is a list of layers, from narrow contexts to wide ones. A value that enough people hold in a context
gets a cell there. The others are left to the next layer, and in the last one are pooled in ranges on a fixed grid.
`Learner` counts them and `Sampler` draws from them, each for the people, the orders or the lines.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.hashes import locate
from synthspec.core.itemsets import Counts, Floats, Hashes, Mask, starts_of
from synthspec.source.arrays import to_arrow, to_numpy
from synthspec.spec.orders import Layer, Variable

NULL = -(2**62)
"""An empty cell."""
MAX_GIVEN = 3
MAX_COMPARED = 50_000
MAX_STRATIFIED = 100_000
# In nats a unit: a variable that tells less than this about another is not worth thinner cells.
MIN_GAIN = 0.005
# How many ranges a doubling is cut into, from fine to coarse.
_GRAINS = (8, 2, 1, 0.5)
_PRIORS = (0.5, 3, 20, 100)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def hashed(columns: Iterable[NDArray], size: int) -> Hashes:
    hashes = np.zeros(size, np.uint64)
    for column in columns:
        hashes += column.astype(np.int64, copy=False).view(np.uint64) + np.uint64(1)
        for _ in range(2):
            hashes *= _ODD
            hashes ^= hashes >> np.uint64(32)
    return hashes


def groups_of(*columns: NDArray) -> tuple[Counts, Counts]:
    """A number for each combination of values, and a place where each combination is found."""
    numbers = to_numpy(to_arrow(hashed(columns, len(columns[0]))).dictionary_encode().indices)
    places = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    places[numbers] = np.arange(len(numbers))
    return numbers, places


def holders(groups: NDArray, people: Counts, size: int = 0) -> Counts:
    """How many people each group has."""
    return np.bincount(groups[groups_of(groups, people)[1]], minlength=size)


def one_each(groups: NDArray, people: Counts) -> Mask:
    """One unit of each person in each group, so that people vote and not their lines."""
    return np.bincount(groups_of(groups, people)[1], minlength=len(groups)) > 0


def commonest(groups: NDArray, values: NDArray, size: int) -> Counts:
    """The commonest value of each group, or NULL."""
    cells, places = groups_of(groups, values)
    places = places[np.lexsort((values[places], np.bincount(cells)))]
    found = np.full(size, NULL)
    found[groups[places]] = values[places]
    return found


def means(groups: Counts, values: NDArray, size: int, counted: Mask | None = None) -> Floats:
    """Of each group's counted values; 0 if it has none."""
    weights = np.ones(len(groups)) if counted is None else counted
    return np.bincount(groups, values * weights, size) / np.maximum(np.bincount(groups, weights, size), 1)


def rounded(values: NDArray) -> Counts:
    return np.rint(values).astype(np.int64)


def ranges(values: Counts, grain: float) -> tuple[Counts, Counts]:
    """The ends of each value's range, on a grid that cuts each doubling into `grain` parts."""
    edges = np.unique(np.append(0, np.ceil(2 ** (np.arange(62 * grain + 1) / grain)).astype(np.int64)))
    places = np.minimum(np.searchsorted(edges, np.abs(values), side="right"), len(edges) - 1)
    near, far = edges[places - 1], edges[places] - 1
    low, high = np.where(values < 0, -far, near), np.where(values < 0, -near, far)
    return np.where(values == NULL, NULL, low), np.where(values == NULL, NULL, high)


def rough(values: Counts, grain: float = 2) -> Counts:
    return ranges(values, grain)[0]


def places_within(groups: Counts) -> Counts:
    """0, 1, 2, ... along each run of equal values."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(np.where(np.diff(groups, prepend=groups[:1] - 1) != 0, places, 0))


def pooled_tails(values: Counts, people: Counts, rare: int) -> Counts:
    """With the greatest values of `rare` people pooled near their mean, unless they are common; and so the least."""

    def pooled(values: Counts) -> Counts:
        own = np.full(people.max() + 1, NULL)
        np.maximum.at(own, people, values)
        reached = np.sort(own[own != NULL])[-rare]
        if len(np.unique(people[values == reached])) >= rare:
            return np.minimum(values, reached)
        # One outlier is not to show through the mean.
        mean = np.minimum(values[values >= reached], reached + abs(reached)).mean()
        top = rough(rounded(np.array([mean])), _GRAINS[0])[0]
        return np.where(values >= reached, top, np.minimum(values, top))

    if np.count_nonzero(np.bincount(people)) < rare:
        return np.full(len(values), NULL)
    return -pooled(-pooled(values))


@dataclass(eq=False)
class _Units:
    """People, orders or lines, and the variables that are known of them. A line knows those of its order."""

    size: int
    variables: dict[str, Variable]
    known: dict[str, Counts] = field(default_factory=dict, kw_only=True)
    above: "tuple[_Units, Counts] | None" = field(default=None, kw_only=True)

    def __getitem__(self, name: str) -> Counts:
        if name in self.known:
            return self.known[name]
        if self.above is None:
            raise SpecError(f"source.orders needs {name!r} before it is drawn. Extract the spec again.")
        return self.above[0][name][self.above[1]]

    def __setitem__(self, name: str, values: NDArray) -> None:
        self.known[name] = values.astype(np.int64, copy=False)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*(self.above[0].names if self.above else ()), *self.known]))

    def at(self, places: Counts) -> Self:
        """Units that each belong to one of these."""
        return replace(self, size=len(places), known={}, above=(self, places))

    def contexts(self, given: Sequence[str]) -> Hashes:
        return hashed((self[name] for name in given), self.size)


@dataclass(eq=False)
class Learner(_Units):
    people: Counts
    rare: int

    def at(self, places: Counts) -> Self:
        return replace(super().at(places), people=self.people[places])

    def learn(
        self,
        name: str,
        values: NDArray,
        given: Sequence[str] = (),
        maybe: Sequence[str] = (),
        ranged: bool = False,
        first: Sequence[str] = (),
    ) -> None:
        """Always `given` some variables, and as far as the data goes, `first` and the most telling of `maybe`."""
        values = values.astype(np.int64, copy=False)
        grouped = ranged and len(groups_of(values)[1]) > 24
        chosen = self._telling(rough(values, 4) if grouped else values, given, maybe, first)
        layers = [(*given, *chosen[:depth]) for depth in range(len(chosen), -1, -1)]
        self.learn_layers(name, values, layers, ranged, grouped)

    def learn_layers(
        self, name: str, values: Counts, layers: Sequence[Sequence[str]], ranged: bool, grouped: bool
    ) -> None:
        """Each of `layers` is what one is given, and all include the last. Only a `ranged` variable has an order."""
        self[name] = rough(values) if grouped else values
        filled, bounds, is_scattered = values != NULL, (NULL, -NULL), False
        if ranged:
            values = values.copy()
            values[filled] = inner = pooled_tails(values[filled], self.people[filled], self.rare)
            bounds = (int(inner.min()), int(inner.max())) if len(inner) else (NULL, NULL)
            cells = groups_of(self.contexts(layers[-1]), values)[0]
            is_scattered = 2 * (holders(cells, self.people)[cells] < self.rare).sum() > self.size
        left, counted = np.arange(self.size), []
        for depth, given in enumerate(layers, 1):
            is_last = depth == len(layers)
            grains = _GRAINS[: 4 if is_last else 2 if depth == 1 else 3] if is_scattered or (ranged and is_last) else ()
            layer, passed = self.at(left)._layer(values[left], given, grains, bounds, is_last)
            left = left[passed]
            counted.append(layer)
        if ranged and not any(layer.cells for layer in counted):
            counted = [Layer(cells=((*bounds, self.rare),))]
        self.variables[name] = Variable(name=name, grouped=grouped, layers=tuple(counted))

    def _layer(
        self, values: Counts, given: Sequence[str], grains: Sequence[float], bounds: tuple[int, int], is_last: bool
    ) -> tuple[Layer, Mask]:
        """The layer, and the units that it leaves to the next."""
        columns = [self[name] for name in given]
        contexts, examples = groups_of(hashed(columns, self.size))
        left, rows = np.arange(self.size), []
        for grain in (None, *grains):
            low, high = ranges(values[left], grain) if grain else (values[left], values[left])
            cells, places = groups_of(contexts[left], low)
            shown = holders(cells, self.people[left]) >= self.rare
            places = places[shown]
            ends = [np.where(end[places] == NULL, NULL, end[places].clip(*bounds)) for end in (low, high)]
            rows.append(np.column_stack([*(one[left[places]] for one in columns), *ends, np.bincount(cells)[shown]]))
            left = left[~shown[cells]]
        passed = np.bincount(left, minlength=self.size) > 0
        layer = Layer(given=tuple(given), cells=_sorted_rows(np.concatenate(rows)))
        if is_last:
            return layer, passed
        rests = np.bincount(contexts[left], minlength=len(examples))
        has_cells = rests < np.bincount(contexts)
        shown = has_cells & (holders(contexts[left], self.people[left], len(examples)) >= self.rare)
        own = np.column_stack([*(one[examples[shown]] for one in columns), rests[shown]])
        # The rests of too few people are known only by their mean.
        small = has_cells & ~shown
        enough = len(np.unique(self.people[left][small[contexts[left]]])) >= self.rare
        mean = round(float(rests[small].mean()), 2) if enough else 0
        return layer.model_copy(update={"rests": _sorted_rows(own), "rest": mean}), passed

    def _telling(self, values: Counts, given: Sequence[str], maybe: Sequence[str], first: Sequence[str]) -> list[str]:
        """The variables that best predict the values of half of the people from those of the others."""
        chosen = list(first)
        if not maybe or not self.size:
            return chosen
        places = np.flatnonzero(hashed([np.arange(self.size)], self.size) % -(-self.size // MAX_COMPARED) == 0)
        sample, values = self.at(places), values[places]
        half = (hashed([sample.people], sample.size) % 2).astype(np.int64)

        def in_other_half(*columns: NDArray) -> Counts:
            groups, examples = groups_of(*columns)
            return np.bincount(2 * groups + half, minlength=2 * len(examples))[2 * groups + 1 - half]

        def refined(chances: Floats, names: Sequence[str]) -> Floats:
            """By the counts in these contexts, with as much weight left on the `chances` as predicts best."""
            contexts = sample.contexts(names)
            hits, tries = in_other_half(contexts, values), in_other_half(contexts)
            return max(
                ((hits + prior * chances) / (tries + prior) for prior in _PRIORS), key=lambda one: np.log(one).sum()
            )

        chances = refined(refined(np.full(sample.size, 1 / len(np.unique(values))), ()), given)
        chances = refined(chances, [*given, *first]) if first else chances
        while len(chosen) < MAX_GIVEN:
            tried = {name: refined(chances, [*given, *chosen, name]) for name in maybe if name not in (*given, *chosen)}
            # Counting in the same contexts again may gain a little too.
            again = max(np.log(one).mean() for one in (chances, refined(chances, [*given, *chosen])))
            gains = {name: np.log(better).mean() - again for name, better in tried.items()}
            best = max(gains, key=gains.__getitem__, default=None)
            if best is None or gains[best] <= MIN_GAIN * min(1, -np.log(chances).mean()) + 1e-4:
                break
            chosen.append(best)
            chances = tried[best]
        return chosen


def _sorted_rows(rows: Counts) -> tuple[tuple[int, ...], ...]:
    """In an order that says nothing of the source's."""
    return tuple(map(tuple, rows[np.lexsort(rows.T[::-1])].tolist()))


@dataclass(eq=False)
class Sampler(_Units):
    rng: np.random.Generator

    def draw(self, name: str, default: int | Counts = 0, keys: Counts | None = None, strict: bool = False) -> Counts:
        """A value for each unit. Units with the same key and contexts get the same, whatever the seed.

        A context that has no cell borrows those of all the others, unless it is `strict`; failing that, the `default`.
        """
        if (variable := self.variables.get(name)) is None:
            raise SpecError(f"source.orders has no variable {name!r}. Extract the spec again.")
        values, left = np.broadcast_to(default, self.size).astype(np.int64), np.arange(self.size)
        for depth, layer in enumerate(_with_fallbacks(variable.layers, strict)):
            if len(left) and layer.cells:
                luck = None if keys is None else hashed([keys[left], np.full(len(left), depth)], len(left))
                drawn, found = self.at(left)._from_layer(layer, luck)
                values[left[found]] = drawn[found]
                left = left[~found]
        self[name] = rough(values) if variable.grouped else values
        return values

    def _from_layer(self, layer: Layer, luck: Hashes | None) -> tuple[Counts, Mask]:
        width = len(layer.given)
        cells, rests = np.array(layer.cells), np.array(layer.rests, np.int64).reshape(-1, width + 1)
        hashes = hashed(cells.T[:width], len(cells))
        cells = cells[np.argsort(hashes, kind="stable")]
        known, sizes = np.unique(hashes, return_counts=True)
        starts, running = starts_of(sizes), starts_of(cells[:, -1])
        rest = np.full(len(known) + 1, float(layer.rest))
        rest[locate(known, hashed(rests.T[:width], len(rests)))] = rests[:, -1]

        contexts = locate(known, self.contexts(layer.given))
        if luck is None:
            shares, inside = self._spread_evenly(contexts), self.rng.random(self.size)
        else:
            shares, inside = (luck >> np.uint64(32)) / 2**32, luck.astype(np.uint32) / 2**32
        weights = np.diff(running[starts])[contexts]
        reached = (shares * (weights + rest[contexts])).astype(np.int64)
        found = (contexts >= 0) & (reached < weights)
        chosen = np.searchsorted(running, (running[starts[contexts]] + reached) * found, side="right") - 1
        low, high = cells[chosen, -3], cells[chosen, -2]
        return low + (inside * (high - low + 1)).astype(np.int64), found

    def _spread_evenly(self, contexts: Counts) -> Floats:
        """Random shares that are stratified within each context, so that totals vary less than by chance."""
        if self.size > MAX_STRATIFIED:
            return self.rng.random(self.size)
        order = np.argsort(contexts + self.rng.random(self.size))
        shares = np.empty(self.size)
        shares[order] = places_within(contexts[order]) + self.rng.random(self.size)
        return shares / np.bincount(contexts + 1)[contexts + 1]


def _with_fallbacks(layers: Sequence[Layer], strict: bool) -> Iterable[Layer]:
    """The layers; then all their cells together, given what the last one is given; then given nothing."""
    yield from layers
    last = layers[-1].given if layers else ()
    for given in (last,) if strict else (last, ()):
        cells = []
        for layer in layers:
            if set(layer.given) >= set(given):
                places = [*map(layer.given.index, given), -3, -2, -1]
                cells += [[cell[place] for place in places] for cell in layer.cells]
        yield Layer.model_construct(given=given, cells=tuple(cells))
