"""Number and date columns. Every value is a whole number of steps, so binning and drawing are exact."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.source.arrays import Column, cast, named_type, texts, to_arrow, to_numpy, valid, whole
from synthspec.source.codecs.table.binning import Held
from synthspec.spec.source import ColumnDescription

_FAR = 2**62
# How many digits of its typical value a column keeps: few enough that a step always survives the type's rounding.
_DIGITS = {16: 3, 32: 6}


def is_fractional(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _floats(column: Column) -> tuple[Floats, Mask]:
    numbers = to_numpy(column, np.float64)
    present = valid(column) & np.isfinite(numbers)
    return np.where(present, numbers, 0), present


def _whole_numbers(column: Column) -> Counts:
    array = whole(column)
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    numbers = np.where(valid(array), to_numpy(array), 0)
    # The top half of uint64 wraps round, and the ends of int64 leave no room to count past them.
    return np.clip(np.where((numbers < 0) & pa.types.is_uint64(array.type), _FAR, numbers), -_FAR, _FAR)


def step_of(column: Column, rare: int, people: Counts | None = None) -> str:
    """The grain of the values: 500 for round salaries, 1e-2 for prices, a day for midnights."""
    exponent = 0
    if is_fractional(column.type):
        numbers, present = _floats(column)
        sizes = Held.of(np.abs(numbers[present]), None if people is None else people[present])
        # The largest few are never drawn, so an outlier does not coarsen the rest.
        few = max(rare, 1)
        first_few = int((sizes.values == 0).sum()) + sizes.part(sizes.values != 0).reach(few)
        sizes = sizes.part(slice(max(len(sizes) - sizes.mirrored().reach(few) + 1, first_few)))
        numbers, people = sizes.values, sizes.people
        top = int(np.floor(np.log10(numbers[-1]))) + 1 if len(numbers) and numbers[-1] else 0
        width = column.type.bit_width if pa.types.is_floating(column.type) else 64
        exponent = max(top - _DIGITS.get(width, 14), -290, -getattr(column.type, "scale", 290))
        units = np.rint(numbers / 10.0**exponent).astype(np.int64)
    else:
        units = _whole_numbers(column)
    # Among zeros, one person's value would be the step.
    if Held(units, people).part(units != 0).reach(rare) > np.count_nonzero(units):
        units = units[:0]
    step = Decimal(abs(int(np.gcd.reduce(units))) or 10 ** max(-exponent, 0)).scaleb(exponent).normalize()
    _, digits, power = step.as_tuple()
    return f"{step:f}" if 0 <= int(power) < 10 and step < 10**18 else f"{''.join(map(str, digits))}e{power}"


def to_ticks(column: Column, step: str) -> tuple[Counts, Mask]:
    """Each value as a number of steps, and which are present."""
    if is_fractional(column.type) or float(step) % 1:
        numbers, present = _floats(column)
        with np.errstate(over="ignore"):
            return np.rint(np.clip(numbers / float(step), -_FAR, _FAR)).astype(np.int64), present
    return -(-_whole_numbers(column) // min(int(Decimal(step)), _FAR)), valid(column)


@dataclass(frozen=True, eq=False)
class Ordered:
    column: ColumnDescription

    def __post_init__(self) -> None:
        step, before = float(self.column.step), -math.inf
        if not 0 < step < math.inf or (step % 1 and not is_fractional(self.kind)):
            raise SpecError(f"source.table: the step of {self.column.name!r} does not fit its type.")
        for one in self.column.bins:
            first, last = -(2**63) if one.first is None else one.first, 2**63 if one.last is None else one.last
            if first <= before or not all(first <= low <= high <= last for low, high, _ in one.draws):
                raise SpecError(f"source.table: the bins of {self.column.name!r} must ascend, and hold their draws.")
            before = last

    @cached_property
    def kind(self) -> pa.DataType:
        kind = named_type(self.column.parsed_as or self.column.type)
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    @cached_property
    def labels(self) -> list[str]:
        """Each bin by the least and the greatest value that can be drawn from it: 23..26, or just 40."""
        ends = [(min(p[0] for p in one.draws), max(p[1] for p in one.draws)) for one in self.column.bins]
        words = cast(self._values(np.array(ends, np.int64).ravel()), pa.string()).to_pylist()
        return [low if low == high else f"{low}..{high}" for low, high in zip(words[::2], words[1::2], strict=True)]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def ticks_of(self, values: Column) -> tuple[Counts, Mask]:
        """Each value in this column's steps, whatever type it comes in, and which are present."""
        if values.null_count == len(values) or not self.column.bins:
            return np.zeros(len(values), np.int64), np.zeros(len(values), bool)
        if pa.types.is_duration(self.kind) and pa.types.is_integer(values.type):
            values = values.cast(self.kind)
        if pa.types.is_temporal(values.type) != pa.types.is_temporal(self.kind):
            raise SpecError(f"the column {self.column.name!r} holds {values.type}, where the source's has {self.kind}.")
        if pa.types.is_temporal(values.type):
            values = values.cast(self.kind, safe=False)
        return to_ticks(values, self.column.step)

    def bins_of(self, ticks: Counts, present: Mask) -> Counts:
        """The bin of each value; -1 for one that is missing, or too rare to have a bin."""
        if not (bins := self.column.bins):
            return np.full(len(ticks), -1)
        limits = np.iinfo(np.int64)
        firsts = np.array([limits.min if one.first is None else one.first for one in bins])
        lasts = np.array([limits.max if one.last is None else one.last for one in bins])
        found = np.minimum(np.searchsorted(lasts, ticks), len(bins) - 1)
        return np.where(present & (firsts[found] <= ticks) & (ticks <= lasts[found]), found, -1)

    def draw(self, bins: Counts, rng: np.random.Generator) -> pa.Array:
        """A value from each of these bins; null for -1."""
        if not self.column.bins:
            return pa.nulls(len(bins), self.kind)
        lows, highs, weights = np.array([piece for one in self.column.bins for piece in one.draws], np.int64).T
        totals = np.array([sum(piece[2] for piece in one.draws) for one in self.column.bins])
        places = (np.cumsum(totals) - totals)[bins] + rng.integers(totals[bins])
        pieces = np.searchsorted(np.cumsum(weights), places, side="right")
        return self._values(rng.integers(lows[pieces], highs[pieces], endpoint=True), bins >= 0)

    def _values(self, ticks: Counts, present: Mask | None = None) -> pa.Array:
        step = Decimal(self.column.step)
        if pa.types.is_decimal(self.kind):
            values = texts(f"{tick * step:f}" for tick in ticks.tolist())
            return cast(values.take(to_arrow(np.arange(len(ticks)), present)), self.kind)
        if pa.types.is_floating(self.kind):
            # Dividing by a power of ten gives the float nearest the decimal: 0.3, where 3 * 0.1 does not.
            power = min(int(step.as_tuple().exponent), 0)
            return cast(to_arrow(ticks * float(step.scaleb(-power)) / 10.0**-power, present), self.kind)
        units = to_arrow(ticks * min(int(step), _FAR), present)
        narrow = pa.types.is_temporal(self.kind) and self.kind.bit_width == 32
        return cast(cast(units, pa.int32()) if narrow else units, self.kind)
