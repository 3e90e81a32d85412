"""Axes: where a value falls along one, in percent of its length, and round values to mark on it."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from synthspec.core.itemsets import Floats

Unit = Literal["share", "lift", "number"]
_TICKS = 5


class Tick(NamedTuple):
    place: float
    text: str


def written(value: float, unit: Unit) -> str:
    """A value to three significant digits or so."""
    if unit == "share":
        return f"{written(100 * value, 'number')}%"
    if not 1e-5 <= abs(value) < 1e12:
        text = f"{value:.3g}"
    elif abs(value) >= 100:
        text = f"{value:,.0f}"
    else:
        text = np.format_float_positional(value, precision=3, fractional=False, trim="-")
    return f"{text}×" if unit == "lift" else text


def _short(value: float, unit: Unit) -> str:
    """A round value, with all its digits but in few characters."""
    if unit == "share":
        return f"{_short(100 * value, 'number')}%"
    size, suffix = next(
        (step for step in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if 1e12 > abs(value) >= step[0]), (1, "")
    )
    return f"{value / size + 0.0:.6g}{suffix}{'×' if unit == 'lift' else ''}"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    marks: tuple[float, ...]
    unit: Unit
    log: bool

    @staticmethod
    def over(values: ArrayLike, unit: Unit = "number", log: bool = False) -> "Axis":
        """An axis that spans the values. On a logarithmic one, zero is drawn at the low end."""
        numbers = np.asarray(values, float)
        numbers = numbers[np.isfinite(numbers)]
        if log and (numbers > 0).any():
            return _logarithmic(numbers[numbers > 0].min(), numbers.max(), unit)
        low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 1.0)
        if high - low <= 1e-9 * abs(high):
            low, high = min(low, 0.0), max(high, 0.0) if high else 1.0
        return _linear(low, high, unit, whole=unit == "number" and bool((numbers % 1 == 0).all()))

    def place(self, values: ArrayLike) -> Floats:
        scale = np.log if self.log else np.asarray
        numbers = scale(np.clip(np.asarray(values, float), self.low, self.high))
        return np.round(100 * (numbers - scale(self.low)) / (scale(self.high) - scale(self.low)), 2)

    @property
    def ticks(self) -> list[Tick]:
        places = self.place(self.marks).tolist()
        return [Tick(place, _short(mark, self.unit)) for place, mark in zip(places, self.marks, strict=True)]


def _linear(low: float, high: float, unit: Unit, whole: bool) -> Axis:
    rough = max((high - low) / _TICKS, float(whole))
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * (1 - 1e-9))
    marks = tuple(step * number for number in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1))
    return Axis(marks[0], marks[-1], marks, unit, log=False)


def _logarithmic(low: float, high: float, unit: Unit) -> Axis:
    margin = max((high / low) ** 0.04, 1.1)
    low, high = low / margin, high * margin
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        marks = [factor * 10.0**power for power in powers for factor in factors if low <= factor * 10.0**power <= high]
        if len(marks) <= _TICKS + 1:
            break
    if len(marks) < 2:
        marks = [mark for mark in _linear(low, high, unit, whole=False).marks if low <= mark <= high]
    return Axis(low, high, tuple(marks[:: math.ceil(len(marks) / (_TICKS + 1))]), unit, log=True)
