"""Distributions of whole numbers given other variables, in which every figure rests on enough people.

A distribution is a list of layers, from narrow contexts to wide ones. A value that enough people hold in a context
gets a cell there. The others are left to the next layer, and in the last one are pooled in ranges on a fixed grid.
What even that leaves over is drawn from the cells of its own context, so that it inflates no one value.
Dependencies that the layers have no room for are kept as margins (see `calibration`).
`Learner` counts all these and `Sampler` draws from them, each for the people, the orders or the lines.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Floats, Hashes, Mask, starts_of
from synthspec.core.messages import Progress
from synthspec.source.codecs.orders.calibration import Shares, calibrated
from synthspec.source.codecs.orders.groups import (
    FINE,
    NULL,
    groups_of,
    hashed,
    holders,
    places_in,
    places_within,
    pooled_tails,
    ranges,
    rough,
)
from synthspec.spec.orders import Layer, Margin, Variable

CALENDAR = ("date", "week of the date", "month of the date")
"""Too fine to tell much about most variables, so that only those which ask for them are given these."""
MAX_GIVEN = 3
MAX_MARGINS = 9
MAX_UNGROUPED = 24
"""Later variables are given only the rough size of a number that has more different values."""
MAX_COMPARED = 50_000
MAX_STRATIFIED = 100_000
# In nats a unit: a variable that tells less than this about another is not worth thinner cells.
MIN_GAIN = 0.005
# In nats: what chance does not explain.
MIN_SURPRISE = 15.0
# How many ranges a doubling is cut into, from fine to coarse.
_GRAINS = (FINE, 2, 1, 0.5)
_CANDIDATES = 6
_PRIORS = (0.5, 3, 20, 100)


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
        names = dict.fromkeys([*(self.above[0].names if self.above else ()), *self.known])
        return [name for name in names if name not in CALENDAR]

    def at(self, places: Counts) -> Self:
        """Units that each belong to one of these."""
        return replace(self, size=len(places), known={}, above=(self, places))

    def note(self, name: str, values: Counts) -> None:
        """Make a variable's values known to the later ones."""
        self[name] = rough(values) if self.variables[name].grouped else values

    def contexts(self, given: Sequence[str]) -> Hashes:
        return hashed((self[name] for name in given), self.size)


@dataclass(eq=False)
class Learner(_Units):
    people: Counts
    rare: int
    with_margins: bool = True
    """Calibration takes several draws of each unit, which is too slow for the lines."""
    progress: Progress = field(default_factory=lambda: Progress("Learning the orders"))

    def at(self, places: Counts) -> Self:
        return replace(super().at(places), people=self.people[places])

    def learn(
        self,
        name: str,
        values: NDArray,
        given: Sequence[str] = (),
        maybe: Sequence[str] = (),
        ranged: bool = False,
    ) -> None:
        """Always `given` some variables, and as far as the data goes, the most telling of `maybe`."""
        values = values.astype(np.int64, copy=False)
        grouped = ranged and _is_varied(values)
        chosen, telling = self._telling(rough(values, 4) if grouped else values, given, maybe)
        layers = [(*given, *chosen[:depth]) for depth in range(len(chosen), -1, -1)]
        self.learn_layers(name, values, layers, ranged, () if given else maybe)
        if chosen and self.with_margins:
            contexts = [*([*given, other] for other in telling[:MAX_MARGINS]), given]
            margins = tuple(self.margin(name, context) for context in contexts)
            self.variables[name] = self.variables[name].model_copy(update={"margins": margins})

    def margin(self, name: str, given: Sequence[str]) -> Margin:
        """The counts of a variable that is already known."""
        layer = self._layer(self[name], given, (), (NULL, -NULL))[0]
        return Margin.model_construct(of=name, **dict(layer))

    def learn_layers(
        self,
        name: str,
        values: Counts,
        layers: Sequence[Sequence[str]],
        ranged: bool = False,
        settling: Sequence[str] = (),
    ) -> None:
        """Each of `layers` is what one is given, and all include the last. Only a `ranged` variable has an order.

        Before them comes a layer for each of the `settling` variables that leaves some units no choice.
        """
        self.progress.update(f"{len(self.variables)} distributions so far")
        grouped = ranged and _is_varied(values)
        self[name] = rough(values) if grouped else values
        filled, bounds, is_scattered = values != NULL, (NULL, -NULL), False
        if ranged:
            values = values.copy()
            values[filled] = inner = pooled_tails(values[filled], self.people[filled], self.rare)
            bounds = (int(inner.min()), int(inner.max())) if len(inner) else (NULL, NULL)
            cells = groups_of(self.contexts(layers[-1]), values)[0]
            is_scattered = 2 * (holders(cells, self.people)[cells] < self.rare).sum() > self.size
        left, counted = np.arange(self.size), []
        # The rule that settles most is the likeliest to be the real one.
        for other in sorted(settling, key=lambda other: -self._settled(values, other).sum()):
            is_settled = self.at(left)._settled(values[left], other)
            settled, left = left[is_settled], left[~is_settled]
            if len(settled):
                counted.append(self.at(settled)._layer(values[settled], [other], (), bounds)[0])
        for depth, given in enumerate(layers, 1):
            is_last = depth == len(layers)
            grains = _GRAINS[: 4 if is_last else 2 if depth == 1 else 3] if is_scattered or (ranged and is_last) else ()
            layer, passed = self.at(left)._layer(values[left], given, grains, bounds)
            left = left[passed]
            counted.append(layer)
        if ranged and not any(layer.cells for layer in counted):
            counted = [Layer(cells=((*bounds, self.rare),))]
        self.variables[name] = Variable(name=name, grouped=grouped, layers=tuple(counted))

    def _layer(
        self, values: Counts, given: Sequence[str], grains: Sequence[float], bounds: tuple[int, int]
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
        layer = Layer.model_construct(given=tuple(given), cells=_sorted_rows(np.concatenate(rows)))
        rests = np.bincount(contexts[left], minlength=len(examples))
        has_cells = rests < np.bincount(contexts)
        shown = has_cells & (holders(contexts[left], self.people[left], len(examples)) >= self.rare)
        own = np.column_stack([*(one[examples[shown]] for one in columns), rests[shown]])
        # The rests of too few people are known only by their mean.
        small = has_cells & ~shown
        enough = len(np.unique(self.people[left][small[contexts[left]]])) >= self.rare
        mean = round(float(rests[small].mean()), 2) if enough else 0
        return layer.model_copy(update={"rests": _sorted_rows(own), "rest": mean}), passed

    def _settled(self, values: Counts, name: str) -> Mask:
        """The units whose value follows from a variable without exception, as a guest has no member's discount.

        Such a rule may tell too little on average for the layers to keep it, and yet one breach of it shows.
        """
        contexts, examples = groups_of(self[name])
        is_constant = np.bincount(contexts, values != values[examples][contexts]) == 0
        if len(examples) > MAX_UNGROUPED or not is_constant.any():
            return np.zeros(self.size, bool)
        numbers = groups_of(values)[0]
        surprises = np.bincount(contexts, -np.log(np.bincount(numbers)[numbers] / self.size))
        return (is_constant & (surprises > MIN_SURPRISE) & (holders(contexts, self.people) >= self.rare))[contexts]

    def _telling(self, values: Counts, given: Sequence[str], maybe: Sequence[str]) -> tuple[list[str], list[str]]:
        """The variables that together best predict half of the people's values from the others', and all that help."""
        chosen, telling = list[str](), list[str]()
        if not maybe or not self.size:
            return chosen, telling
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
        while len(chosen) < MAX_GIVEN:
            tried = {name: refined(chances, [*given, *chosen, name]) for name in maybe if name not in (*given, *chosen)}
            # Counting in the same contexts again may gain a little too.
            again = max(np.log(one).mean() for one in (chances, refined(chances, [*given, *chosen])))
            gains = {name: np.log(better).mean() - again for name, better in tried.items()}
            if not chosen:
                telling = sorted((name for name in gains if gains[name] > 1e-4), key=lambda name: -gains[name])
            best = max(gains, key=gains.__getitem__, default=None)
            if best is None or gains[best] <= MIN_GAIN * min(1, -np.log(chances).mean()) + 1e-4:
                break
            chosen.append(best)
            chances = tried[best]
        return chosen, telling


def _is_varied(values: Counts) -> bool:
    return len(groups_of(values)[1]) > MAX_UNGROUPED


def _sorted_rows(rows: Counts) -> tuple[tuple[int, ...], ...]:
    """In an order that says nothing of the source's."""
    return tuple(map(tuple, rows[np.lexsort(rows.T[::-1])].tolist()))


class _Table(NamedTuple):
    """A layer as arrays."""

    given: tuple[str, ...]
    contexts: Hashes
    cells: Counts
    """Those of context k are `cells[starts[k]:starts[k + 1]]`."""
    starts: Counts
    rests: Floats
    """For each context, and one more for an unknown one."""

    @staticmethod
    def of(layer: Layer) -> "_Table":
        width = len(layer.given)
        table = _Table.from_cells(layer.given, np.array(layer.cells, np.int64).reshape(-1, width + 3))
        rests = np.array(layer.rests, np.int64).reshape(-1, width + 1)
        table.rests[:] = layer.rest
        table.rests[places_in(table.contexts, hashed(rests.T[:width], len(rests)))] = rests[:, -1]
        return table

    @staticmethod
    def from_cells(given: tuple[str, ...], cells: Counts) -> "_Table":
        hashes = hashed(cells.T[: len(given)], len(cells))
        contexts, sizes = np.unique(hashes, return_counts=True)
        cells = cells[np.argsort(hashes, kind="stable")]
        return _Table(given, contexts, cells, starts_of(sizes), np.zeros(len(contexts) + 1))

    @staticmethod
    def pooled(tables: "Sequence[_Table]", given: tuple[str, ...]) -> "_Table":
        """The cells of all the tables together, with only these variables for a context."""
        parts = [np.zeros((0, len(given) + 3), np.int64)]
        for table in tables:
            if set(table.given) >= set(given):
                parts.append(table.cells[:, [*map(table.given.index, given), -3, -2, -1]])
        return _Table.from_cells(given, np.concatenate(parts))


@dataclass(eq=False)
class Sampler(_Units):
    rng: np.random.Generator
    progress: Progress = field(default_factory=lambda: Progress("Making the lines"))
    _tables: dict[str, list[_Table]] = field(default_factory=dict)

    def draw(self, name: str, default: int = 0, keys: Counts | None = None, strict: bool = False) -> Counts:
        """A value for each unit. Units with the same key and contexts get the same, whatever the seed.

        A context that has no cell borrows those of all the others, unless it is `strict`; failing that, the `default`.
        """
        variable = self._variable(name)
        if variable.margins and keys is None and self.size:
            units = np.repeat(np.arange(self.size), _CANDIDATES)
            values, targets = self.at(units).draw_candidates(name, default, strict)
            values = values[calibrated(units, targets, self.rng)]
        else:
            values = self._from_tables(self._tables_of(variable, strict), default, keys)
        self.note(name, values)
        return values

    def draw_candidates(self, name: str, default: int = 0, strict: bool = False) -> tuple[Counts, list[Shares]]:
        """For units that are candidates for a later calibration: their values, and what the margins want of them."""
        variable = self._variable(name)
        values = self._from_tables(self._tables_of(variable, strict), default, None)
        self.note(name, values)
        return values, [self.shares_in(margin) for margin in variable.margins]

    def shares_in(self, margin: Margin) -> Shares:
        """Its cells are the margin's, then one for the rest of each context, and last one for all unknown contexts."""
        table, given = _Table.of(margin), self.contexts(margin.given)
        shown, known = len(table.cells), len(table.contexts)
        cells = places_in(hashed(table.cells.T[:-2], shown), hashed([self[margin.of]], self.size, given))
        contexts = places_in(table.contexts, given[cells < 0])
        cells[cells < 0] = shown + np.where(contexts < 0, known, contexts)
        of_cell = np.append(np.repeat(np.arange(known), np.diff(table.starts)), np.arange(known + 1))
        weights = np.concatenate([table.cells[:, -1], table.rests[:-1], [1]])
        return Shares(cells.astype(np.int32), of_cell, weights / np.bincount(of_cell, weights)[of_cell])

    def _variable(self, name: str) -> Variable:
        if name not in self.variables:
            raise SpecError(f"source.orders has no variable {name!r}. Extract the spec again.")
        self.progress.update(f"{len(self._tables)} of {len(self.variables)} distributions")
        return self.variables[name]

    def _tables_of(self, variable: Variable, strict: bool) -> list[_Table]:
        """The layers; then all their cells together, given what each is given; then given less and less."""
        last = variable.layers[-1].given if variable.layers else ()
        if variable.name not in self._tables:
            own = list(map(_Table.of, variable.layers))
            givens = [table.given for table in own if set(table.given) > set(last)]
            givens += [last[:width] for width in range(len(last), -1, -1)]
            self._tables[variable.name] = own + [_Table.pooled(own, given) for given in givens]
        tables = self._tables[variable.name]
        return [table for table in tables if not strict or set(table.given) >= set(last)]

    def _from_tables(self, tables: Sequence[_Table], default: int, keys: Counts | None) -> Counts:
        values, left = np.full(self.size, default), np.arange(self.size)
        for depth, table in enumerate(tables):
            if len(left) and len(table.cells):
                luck = None if keys is None else hashed([keys[left], np.full(len(left), depth)], len(left))
                drawn, found = self.at(left)._from_table(table, luck)
                values[left[found]] = drawn
                left = left[~found]
        return values

    def _from_table(self, table: _Table, luck: Hashes | None) -> tuple[Counts, Mask]:
        """The values of the units that the table does not leave to the next, and which those are."""
        contexts = places_in(table.contexts, self.contexts(table.given))
        if luck is None:
            shares, inside = self._spread_evenly(contexts), self.rng.random(self.size)
        else:
            shares, inside = (luck >> np.uint64(32)) / 2**32, luck.astype(np.uint32) / 2**32
        running = starts_of(table.cells[:, -1])
        before = running[table.starts]
        weights = np.diff(before)[contexts]
        reached = (shares * (weights + table.rests[contexts])).astype(np.int64)
        found = (contexts >= 0) & (reached < weights)
        chosen = np.searchsorted(running, before[contexts[found]] + reached[found], side="right") - 1
        low, high = table.cells[chosen, -3], table.cells[chosen, -2]
        return low + (inside[found] * (high - low + 1)).astype(np.int64), found

    def _spread_evenly(self, contexts: Counts) -> Floats:
        """Random shares that are stratified within each context, so that totals vary less than by chance."""
        if self.size > MAX_STRATIFIED:
            return self.rng.random(self.size)
        order = np.argsort(contexts + self.rng.random(self.size))
        shares = np.empty(self.size)
        shares[order] = places_within(contexts[order]) + self.rng.random(self.size)
        return shares / np.bincount(contexts + 1)[contexts + 1]
