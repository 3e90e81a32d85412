"""Rules between the numbers and dates of a row: one is never above another, stays near it, or is computed from others.

A rule is learned only if no row breaks it, and if chance would have had many people break it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, permutations
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from synthspec.core.errors import SpecError, nearest
from synthspec.core.itemsets import Counts, Mask
from synthspec.source.codecs.table.binning import Held, pieces_of
from synthspec.source.codecs.table.ordered import FAR, Ordered, Ticks
from synthspec.spec.source import ColumnDescription, ColumnOptions, Formula

MIN_BREAKING = 12
"""How many people would break a rule if its columns were unrelated."""
MIN_COMPUTED_BINS = 6
# The search for formulas grows with a power of the number of columns, so it tries longer ones in narrower tables.
MAX_COLUMNS_BY_TERMS = {1: 150, 2: 40, 3: 16}
# A column stays near another if their difference spreads over less than this share of its own spread.
MAX_GAP_SPREAD = 0.3
_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_PROBE_ROWS = 24

Columns = Mapping[str, Ordered]
Values = Mapping[str, Ticks]


class Order(NamedTuple):
    low: str
    high: str
    strict: bool

    def __str__(self) -> str:
        return f"{self.high} is {'above' if self.strict else 'at least'} {self.low}"


def orders_of(columns: Sequence[ColumnDescription]) -> list[Order]:
    return [
        Order(low, column.name, strict)
        for column in columns
        for strict, lows in ((False, column.at_least), (True, column.above))
        for low in lows
    ]


def described(name: str, formula: Formula) -> str:
    terms = " - ".join([" + ".join(formula.sum), *formula.minus]) or " × ".join(formula.product)
    terms += f" × (1 - {formula.discount})" * bool(formula.discount)
    return f"{name} is {terms}" if formula.times == 1 else f"{name} is {formula.times:g} × ({terms})"


def in_steps(ticks: Counts, own: Ordered, other: Ordered, up: bool = False) -> Counts:
    """A column's values in the steps of another, rounded down or up."""
    ratio = own.size / other.size
    if ratio == 1:
        return ticks
    exact = ticks * float(ratio.numerator) / float(ratio.denominator)
    return (np.ceil if up else np.floor)(exact.clip(-FAR, FAR)).astype(np.int64)


def least_above(low: Counts, order: Order, columns: Columns) -> Counts:
    """The least that the high column may be, given the low one."""
    return in_steps(low, columns[order.low], columns[order.high], up=not order.strict) + order.strict


def most_below(high: Counts, order: Order, columns: Columns) -> Counts:
    return in_steps(high, columns[order.high], columns[order.low], up=order.strict) - order.strict


def out_of_order(order: Order, columns: Columns, values: Values) -> Mask:
    low, high = values[order.low], values[order.high]
    return low.present & high.present & (high.ticks < least_above(low.ticks, order, columns))


def bins_out_of_order(order: Order, columns: Columns) -> Iterator[tuple[str, str]]:
    low, high = columns[order.low], columns[order.high]
    for one, other in np.argwhere(least_above(low.limits[0], order, columns)[:, None] > high.limits[1]).tolist():
        yield f"{order.low}={low.labels[one]}", f"{order.high}={high.labels[other]}"


def in_sequence(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Each column after those that it needs."""
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as cycle:
        raise SpecError(f"the rules on {', '.join(map(repr, cycle.args[1][1:]))} go round in a circle.") from None


def computed(name: str, formula: Formula, columns: Columns, values: Values) -> tuple[NDArray, Mask]:
    """In the column's own steps, but not rounded; and the rows in which every input is present."""

    def amount(other: str, times: bool = False) -> NDArray:
        """Dates and times count seconds, and so do the numbers that are added to them."""
        seconds = _SECONDS[formula.unit] if times and not columns[other].is_time else 1
        return values[other].ticks * float(columns[other].size * seconds)

    times = any(columns[other].is_time for other in formula.inputs)
    if formula.sum:
        total = np.sum([amount(other, times) for other in formula.sum], axis=0)
        total -= np.sum([amount(other, times) for other in formula.minus], axis=0)
    else:
        total = np.prod([amount(other) for other in formula.product], axis=0)
        total *= 1 - amount(formula.discount) if formula.discount else 1
    step = columns[name].size * (_SECONDS[formula.unit] if times and not columns[name].is_time else 1)
    return total * formula.times / float(step), np.all([values[other].present for other in formula.inputs], axis=0)


def miscomputed(name: str, formula: Formula, columns: Columns, values: Values) -> Mask:
    exact, present = computed(name, formula, columns, values)
    own = values[name]
    return (present != own.present) | (present & (np.abs(exact - own.ticks) > 0.5001 + 1e-13 * np.abs(exact)))


def check_rules(columns: Columns) -> None:
    """That the rules, which a spec may have written, name columns that they can hold for."""
    for name, own in columns.items():
        column = own.column
        compared = (*column.at_least, *column.above, *filter(None, [column.follows]))
        for other in (*compared, *(column.formula.inputs if column.formula else ())):
            if other not in columns:
                hint = nearest(other, columns)
                raise SpecError(f"a rule on {name!r} names {other!r}, which is no column of numbers or dates.{hint}")
        for other in compared:
            if column.formula or columns[other].column.formula or own.is_time != columns[other].is_time:
                raise SpecError(
                    f"{name!r} cannot be compared with {other!r}: both must be numbers, or both dates, "
                    "and neither computed."
                )
        if (column.kind == "computed") != bool(column.formula) or bool(column.follows) != bool(column.gaps):
            raise SpecError(f"source.table: in {name!r}, `computed` goes with `formula`, and `follows` with `gaps`.")
    in_sequence({name: own.column.formula.inputs for name, own in columns.items() if own.column.formula})
    in_sequence({name: (*own.column.at_least, *own.column.above) for name, own in columns.items()})
    in_sequence({name: [own.column.follows] for name, own in columns.items() if own.column.follows})


class ValueSample(NamedTuple):
    """The numbers and dates of the rows that may be learned from."""

    columns: Columns
    values: Values
    people: Counts
    rare: int
    options: Callable[[str], ColumnOptions]

    def may_tie(self, *names: str) -> bool:
        return not any(other in self.options(name).free_of for name, other in permutations(names, 2))

    def take(self, rows: Counts) -> Values:
        return {name: own.take(rows) for name, own in self.values.items()}

    def is_no_accident(self, broken: Callable[[Values], Mask], shuffled: Sequence[str]) -> bool:
        """Whether no row breaks a rule, and many people would with any one of these columns shuffled."""
        if broken(self.values).any():
            return False
        rng = np.random.default_rng(0)
        for name in shuffled:
            ticks, present = self.values[name].ticks.copy(), self.values[name].present
            ticks[present] = rng.permutation(ticks[present])
            breaking = broken({**self.values, name: Ticks(ticks, present)})
            if len(np.unique(self.people[breaking])) < max(MIN_BREAKING, self.rare):
                return False
        return True

    def probe(self) -> Values:
        """A few rows, which refute nearly every candidate."""
        return self.take(np.linspace(0, len(self.people) - 1, _PROBE_ROWS).astype(np.int64))


def learn_formulas(sample: ValueSample, written: Mapping[str, Formula]) -> dict[str, Formula]:
    """Those that the spec has written, and then the shortest that hold. Totals mostly come last, so those go first."""
    found, columns, probe = dict(written), sample.columns, sample.probe()
    compared = {other for name in columns for low in sample.options(name).at_least for other in (name, low)}

    def rests_on(name: str) -> set[str]:
        return {name}.union(*map(rests_on, found[name].inputs)) if name in found else {name}

    in_sequence({name: formula.inputs for name, formula in written.items()})
    amounts = [name for name, own in columns.items() if own.is_amount and len(own.column.bins) > 1]
    for terms in (terms for terms, most in MAX_COLUMNS_BY_TERMS.items() if len(amounts) <= most):
        for name in reversed(amounts):
            own = columns[name]
            if name in found or name in compared or sample.options(name).bins or not _may_be_computed(own):
                continue
            others = [other for other in amounts if name not in rests_on(other) and sample.may_tie(name, other)]
            for formula in _candidates(name, others, terms, sample):

                def broken(values: Values, name: str = name, formula: Formula = formula) -> Mask:
                    return miscomputed(name, formula, columns, values)

                if not broken(probe).any() and sample.is_no_accident(broken, formula.inputs):
                    found[name] = formula
                    break
    return found


def _may_be_computed(own: Ordered) -> bool:
    """A column of a few values is better kept as items, and a narrow type might not hold a new total."""
    return (own.is_ranged or len(own.column.bins) >= MIN_COMPUTED_BINS) and own.kind.bit_width >= 32


def _candidates(name: str, others: list[str], terms: int, sample: ValueSample) -> Iterator[Formula]:
    """Only sums and products, for a difference is a sum read backwards, and drawing its parts keeps them positive."""
    columns, make = sample.columns, Formula.model_construct
    numbers = [other for other in others if not columns[other].is_time]
    if columns[name].is_time:
        for start in (other for other in others if columns[other].is_time and terms == 1):
            units = get_args(Formula.model_fields["unit"].annotation)
            yield from (make(sum=(start, length), unit=unit) for length in numbers for unit in units)
    elif terms == 1:
        yield from (make(product=(other,), times=times) for other in numbers if (times := _ratio(name, other, sample)))
    else:
        for chosen in combinations(numbers, terms):
            yield make(sum=chosen)
            yield make(product=chosen)
            for last in chosen:
                rest = tuple(other for other in chosen if other != last)
                yield make(product=rest, discount=last)
                if terms > 2:
                    yield make(sum=rest, minus=(last,))


def _ratio(name: str, other: str, sample: ValueSample) -> float:
    """The constant factor between two columns, if they have one; to four digits."""
    own, base = (float(np.abs(sample.values[one].ticks[:1000], dtype=float).sum()) for one in (name, other))
    return base and float(f"{own / base * float(Fraction(sample.columns[name].size, sample.columns[other].size)):.4g}")


def learn_orders(sample: ValueSample) -> list[Order]:
    columns, probe, found = sample.columns, sample.probe(), list[Order]()
    amounts = [name for name, own in columns.items() if own.is_amount][: MAX_COLUMNS_BY_TERMS[1]]
    lows = {name: set(sample.options(name).at_least) for name in columns}
    for low, high in permutations(amounts, 2):
        # Between two columns of few values, the order is among the pairs that never meet.
        if columns[low].is_time != columns[high].is_time or not (columns[low].is_ranged or columns[high].is_ranged):
            continue
        order = Order(low, high, False)

        def broken(values: Values, order: Order = order) -> Mask:
            return out_of_order(order, columns, values)

        if broken(probe).any() or low in lows[high] or not sample.may_tie(low, high) or high in _below(low, lows):
            continue
        if sample.is_no_accident(broken, [low]):
            lows[high].add(low)
            found.append(order._replace(strict=not broken(sample.values, order._replace(strict=True)).any()))
    return found


def _below(name: str, lows: Mapping[str, set[str]]) -> set[str]:
    """Through any chain of orders. A rule the other way would close a circle."""
    found = set(lows[name])
    while more := set().union(*(lows[other] for other in found)) - found:
        found |= more
    return found


def learn_gaps(sample: ValueSample, orders: Sequence[Order]) -> Iterator[tuple[str, dict[str, object]]]:
    """For each column that stays near an earlier one, which that is and how near. Numbers must also keep an order."""
    names = [name for name, own in sample.columns.items() if own.is_ranged]
    compared = {frozenset(order[:2]) for order in orders}
    for place, name in enumerate(names):
        own, (ticks, present) = sample.columns[name], sample.values[name]
        best, least = None, MAX_GAP_SPREAD
        for other in names[:place]:
            both = present & sample.values[other].present
            comparable = (own.is_time and sample.columns[other].is_time) or frozenset((name, other)) in compared
            if not comparable or both.sum() < 2 * MIN_BREAKING or not sample.may_tie(name, other):
                continue
            gaps = ticks[both] - in_steps(sample.values[other].ticks[both], sample.columns[other], own)
            if (spread := _spread(gaps) / (_spread(ticks[both]) + 1e-9)) < least:
                best, least = (other, gaps, sample.people[both]), spread
        if best and (pieces := pieces_of(Held.of(best[1], best[2]), sample.rare)):
            yield name, {"follows": best[0], "gaps": pieces}


def _spread(ticks: Counts) -> float:
    return float(np.ptp(np.quantile(ticks.astype(float), [0.1, 0.9])))
