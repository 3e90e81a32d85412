"""Number and date columns. Every value is a whole number of steps, so binning and drawing are exact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.source.arrays import Column, cast, named_type, null_unless, texts, to_arrow, to_numpy, valid, whole
from synthspec.source.codecs.table.binning import FEW_VALUES, Held
from synthspec.source.codecs.table.dates import DAY, PER_SECOND, offsets_in
from synthspec.source.hints import is_code
from synthspec.spec.source import ColumnDescription, Piece

FAR = 2**62
# How many digits of its typical value a column keeps: few enough that a step always survives the type's rounding.
_DIGITS = {16: 3, 32: 6}
# A fill value is set apart if it would leave a usual value fewer steps than this.
MIN_STEPS = 10_000


class Ticks(NamedTuple):
    """Values as numbers of steps."""

    ticks: Counts
    present: Mask

    def take(self, rows: NDArray) -> "Ticks":
        return Ticks(self.ticks[rows], self.present[rows])


def is_fractional(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _floats(column: Column) -> tuple[Floats, Mask]:
    numbers = to_numpy(column, np.float64)
    present = valid(column) & np.isfinite(numbers)
    return np.where(present, numbers, 0), present


def _whole_numbers(column: Column) -> NDArray:
    """As int64, or as uint64 if that is their type. A null is 0."""
    array = whole(column)
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return to_numpy(array, np.uint64 if pa.types.is_uint64(array.type) else np.int64) * valid(array)


def _is_far(numbers: NDArray) -> Mask:
    return np.abs(numbers.astype(float)) > FAR


def scale_of(column: Column, rare: int, people: Counts | None = None) -> tuple[str, tuple[str, ...]]:
    """The step, and the few common values that are too far out for it: fill values, or the ends of an integer type."""
    fractional = is_fractional(column.type)
    numbers = _floats(column)[0] if fractional else _whole_numbers(column)
    far = _beyond_a_gap(np.abs(numbers)) if fractional else _is_far(numbers)
    if not far.any() or pa.types.is_decimal(column.type):
        return step_of(column, rare, people), ()
    found, codes = np.unique(numbers[far], return_inverse=True)
    common = Held.of(codes, None if people is None else people[far]).distinct()[2] >= rare
    plain = step_of(column, rare, people)
    step = step_of(null_unless(whole(column), ~far), rare, people)
    if fractional and np.median(np.abs(numbers[~far & (numbers != 0)])) >= MIN_STEPS * float(plain):
        return plain, ()
    if not fractional and len(found) > FEW_VALUES:
        # There is no room to count these one by one.
        return "10", ()
    return step, () if step == plain and fractional else tuple(map(repr, found[common].tolist()))


def _beyond_a_gap(sizes: Floats) -> Mask:
    """The few largest, if they are a thousand times the next."""
    top = np.unique(sizes[sizes > 0])[-5:]
    gaps = np.flatnonzero(top[1:] > 1000 * top[:-1])
    return sizes > top[gaps[0]] if len(gaps) else np.zeros(len(sizes), bool)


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
        numbers = _whole_numbers(column)
        units = np.where(_is_far(numbers), 0, numbers).astype(np.int64)
    # Among zeros, one person's value would be the step.
    if Held(units, people).part(units != 0).reach(rare) > np.count_nonzero(units):
        units = units[:0]
    step = Decimal(abs(int(np.gcd.reduce(units))) or 10 ** max(-exponent, 0)).scaleb(exponent).normalize()
    _, digits, power = step.as_tuple()
    return f"{step:f}" if 0 <= int(power) < 10 and step < 10**18 else f"{''.join(map(str, digits))}e{power}"


def to_ticks(column: Column, step: str, far: Sequence[str] = ()) -> Ticks:
    numbers: NDArray
    if is_fractional(column.type) or float(step) % 1:
        numbers, present = _floats(column)
        with np.errstate(over="ignore"):
            ticks = np.rint(np.clip(numbers / float(step), -FAR, FAR)).astype(np.int64)
    else:
        numbers, present = _whole_numbers(column), valid(column)
        steps, left = np.divmod(numbers, min(int(Decimal(step)), FAR))
        ticks = np.minimum(steps + (left > 0), FAR).astype(np.int64).clip(-FAR)
    for value, tick in _far_ticks(far).items():
        ticks[numbers == (float(value) if numbers.dtype == float else int(Decimal(value)))] = tick
    return Ticks(ticks, present)


def _far_ticks(far: Sequence[str]) -> dict[str, int]:
    """They take the places beyond all others, in their order."""
    return {value: place + (-FAR - len(far) if value[0] == "-" else FAR + 1) for place, value in enumerate(far)}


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
        column = self.column
        pieces = (*column.values, *column.times, *column.gaps, *(one for leaf in column.leaves for one in leaf.draws))
        if any(low > high for low, high, _ in pieces):
            raise SpecError(f"source.table: a range of {column.name!r} ends before it starts.")

    @cached_property
    def kind(self) -> pa.DataType:
        kind = named_type(self.column.parsed_as or self.column.type)
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    @cached_property
    def labels(self) -> list[str]:
        """Each bin by the least and the greatest value that can be drawn from it: 23..26, or just 40."""
        ends = [(min(p[0] for p in one.draws), max(p[1] for p in one.draws)) for one in self.column.bins]
        words = cast(self.values(np.array(ends, np.int64).ravel()), pa.string()).to_pylist()
        return [low if low == high else f"{low}..{high}" for low, high in zip(words[::2], words[1::2], strict=True)]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    @cached_property
    def listed_bins(self) -> Counts:
        """The bin of each of the column's `values`."""
        listed = np.array([piece[0] for piece in self.column.values], np.int64)
        return self.bins_of(listed, np.ones(len(listed), bool))

    @cached_property
    def pieces(self) -> list[tuple[Piece, ...]]:
        """What each bin's values are drawn from."""
        return [
            tuple(self.column.values[place] for place in np.flatnonzero(self.listed_bins == number)) or one.draws
            for number, one in enumerate(self.column.bins)
        ]

    @cached_property
    def exact(self) -> Counts:
        """The values that are drawn as themselves."""
        return np.array([low for pieces in self.pieces for low, high, _ in pieces if low == high], np.int64)

    @cached_property
    def ends(self) -> Counts:
        """(2, bins): the least and the greatest value that is drawn."""
        return np.array([[min(p[0] for p in own), max(p[1] for p in own)] for own in self.pieces], np.int64).T

    @cached_property
    def limits(self) -> Counts:
        """(2, bins): the least and the greatest value that falls in the bin."""
        bins, beyond = self.column.bins, FAR + 2**20
        firsts = [-beyond if one.first is None else one.first for one in bins]
        return np.array([firsts, [beyond if one.last is None else one.last for one in bins]], np.int64)

    @property
    def is_ranged(self) -> bool:
        return any(one.first is None or one.first != one.last for one in self.column.bins)

    @cached_property
    def is_time(self) -> bool:
        return pa.types.is_temporal(self.kind)

    @property
    def is_amount(self) -> bool:
        return bool(self.column.bins) and not pa.types.is_boolean(self.kind) and not is_code(self.column.name)

    @cached_property
    def size(self) -> Fraction:
        """Of a step; for dates and times, in seconds."""
        step = Fraction(Decimal(self.column.step))
        if not self.is_time:
            return step
        return step * DAY if self.kind == pa.date32() else step / PER_SECOND[getattr(self.kind, "unit", "ms")]

    @property
    def zone(self) -> str | None:
        return self.column.zone or getattr(self.kind, "tz", None)

    def offsets(self, ticks: Counts) -> Counts:
        """How many steps local time is ahead of UTC at these times."""
        size = float(self.size)
        return np.rint(offsets_in(self.zone, (ticks * size).clip(-FAR, FAR).astype(np.int64)) / size).astype(np.int64)

    def ticks_of(self, values: Column) -> Ticks:
        """Each value in this column's steps, whatever type it comes in, and which are present."""
        if values.null_count == len(values) or not (self.column.bins or self.column.formula):
            return Ticks(np.zeros(len(values), np.int64), np.zeros(len(values), bool))
        if pa.types.is_duration(self.kind) and pa.types.is_integer(values.type):
            values = values.cast(self.kind)
        if pa.types.is_temporal(values.type) != pa.types.is_temporal(self.kind):
            raise SpecError(f"the column {self.column.name!r} holds {values.type}, where the source's has {self.kind}.")
        if pa.types.is_temporal(values.type):
            values = values.cast(self.kind, safe=False)
        return to_ticks(values, self.column.step, self.column.far)

    def bins_of(self, ticks: Counts, present: Mask) -> Counts:
        """The bin of each value; -1 for one that is missing, or too rare to have a bin."""
        if not (bins := self.column.bins):
            return np.full(len(ticks), -1)
        firsts, lasts = self.limits
        found = np.minimum(np.searchsorted(lasts, ticks), len(bins) - 1)
        return np.where(present & (firsts[found] <= ticks) & (ticks <= lasts[found]), found, -1)

    def values(self, ticks: Counts, present: Mask | None = None) -> pa.Array:
        values = self._values(np.where(np.abs(ticks) > FAR, 0, ticks) if self.column.far else ticks, present)
        for value, tick in _far_ticks(self.column.far).items():
            chosen = (ticks == tick) & valid(values)
            values = pc.if_else(to_arrow(chosen), cast(texts([value]), self.kind)[0], values)
        return values

    def _values(self, ticks: Counts, present: Mask | None = None) -> pa.Array:
        step = Decimal(self.column.step)
        if pa.types.is_decimal(self.kind):
            values = texts(f"{tick * step:f}" for tick in ticks.tolist())
            return cast(values.take(to_arrow(np.arange(len(ticks)), present)), self.kind)
        if pa.types.is_floating(self.kind):
            # Dividing by a power of ten gives the float nearest the decimal: 0.3, where 3 * 0.1 does not.
            power = min(int(step.as_tuple().exponent), 0)
            return cast(to_arrow(ticks * float(step.scaleb(-power)) / 10.0**-power, present), self.kind)
        if pa.types.is_uint64(self.kind):
            return to_arrow(ticks.astype(np.uint64) * min(int(step), FAR), present)
        units = to_arrow(ticks * min(int(step), FAR), present)
        narrow = pa.types.is_temporal(self.kind) and self.kind.bit_width == 32
        return cast(cast(units, pa.int32()) if narrow else units, self.kind)
