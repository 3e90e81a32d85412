"""Charts for any page. Each function returns markup, for a template to put in a `figure`.

Marks are placed in percent, so a chart fills the width it is given while its text keeps its size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from synthspec.core.itemsets import Floats
from synthspec.output.html import macro

Unit = Literal["share", "lift", "number"]
_TICKS = 5
_COLOURS = 12
_CHARACTERS_ACROSS = 62
_LONGEST_LABEL = 100
_DOTTED_LINE = 30
"""A line of at most this many points shows each."""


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
    """Where a value falls along an axis, in percent of its length, and round values to mark on it."""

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


@dataclass(frozen=True, eq=False)
class Series:
    """The values `y` of one colour; in `scatter` and `lines`, against `x`. A None or NaN is left out."""

    name: str
    y: ArrayLike | Sequence[float | None]
    x: ArrayLike = ()
    labels: Sequence[str] = ()
    """What each point stands for, shown on hover."""
    colour: str = ""
    """`source`, `synthetic`, `holdout`, or by default the next of the palette."""

    @property
    def values(self) -> np.ndarray:
        return np.asarray(self.y, float)


@dataclass(frozen=True)
class Scale:
    """How an axis is named and spaced."""

    title: str = ""
    unit: Unit = "number"
    log: bool = False


class DrawnSeries(NamedTuple):
    name: str
    colour: str
    marks: list[tuple[float, float, str]]
    """Across and down from the top left corner, in percent, and the text to show on hover."""


def scatter(
    series: Sequence[Series], x: Scale, y: Scale, diagonal: bool = False, threshold: float | None = None
) -> Markup:
    """Points. With `diagonal`, both axes are alike and the line of equality is drawn. `threshold` is a value of y."""
    return _plane(series, x, y, diagonal=diagonal, joined=False, threshold=threshold)


def lines(series: Sequence[Series], x: Scale, y: Scale) -> Markup:
    """Points joined in the order given."""
    return _plane(series, x, y, diagonal=False, joined=True)


def columns(labels: Sequence[str], series: Sequence[Series], x: Scale, y: Scale) -> Markup:
    """Upright bars side by side, for short labels in order."""
    axis = _bar_axis(series, y)
    slot = 100 / max(len(labels), 1)
    width = 0.8 * slot / len(series)
    drawn = []
    for number, one in enumerate(series):
        lefts = np.round(slot * (np.arange(len(labels)) + 0.1) + number * width, 2)
        hints = [
            f"{clipped(label)}, {one.name}: {written(value, y.unit)}"
            for label, value in zip(labels, one.values, strict=True)
        ]
        drawn.append(_drawn(number, one, lefts, axis.place(one.values), hints))
    # A narrow chart shows every other one of these.
    every = math.ceil(len(labels) * (max(map(len, labels), default=0) + 1) / _CHARACTERS_ACROSS) or 1
    ticks = [Tick(round(slot * (number + 0.5), 2), label) for number, label in enumerate(labels)][::every]
    crowded = len(ticks) * (max(map(len, labels), default=0) + 1) > _CHARACTERS_ACROSS * 0.6
    return macro(
        "columns", series=drawn, x=x, y=y, x_ticks=ticks, y_ticks=axis.ticks, width=round(width, 2), crowded=crowded
    )


def bars(labels: Sequence[str], series: Sequence[Series], scale: Scale) -> Markup:
    """Level bars with their values, for labels of any length."""
    axis = _bar_axis(series, scale)
    top = max(float(np.nanmax(axis.place(one.values), initial=1)) for one in series)
    drawn = []
    for number, one in enumerate(series):
        lengths = np.nan_to_num(np.round(axis.place(one.values) * 100 / top, 1)).tolist()
        texts = [_aligned(value, scale.unit) for value in one.values]
        drawn.append(
            DrawnSeries(one.name, _colour(number, one), [(a, 0.0, b) for a, b in zip(lengths, texts, strict=True)])
        )
    widths = max(map(len, labels), default=0), max((len(text) for one in drawn for *_, text in one.marks), default=0)
    return macro("bars", labels=list(map(clipped, labels)), series=drawn, scale=scale, widths=widths)


def _aligned(value: float, unit: Unit) -> str:
    """Shares get a fixed number of decimals, so that a column of them is easy to compare."""
    if not math.isfinite(value):
        return ""
    return f"{value:.2%}" if unit == "share" and not 0 < value < 5e-5 else written(value, unit)


def clipped(label: str) -> str:
    """Item names have no limit on their length, and a page has one on its size."""
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def _bar_axis(series: Sequence[Series], scale: Scale) -> Axis:
    values = np.concatenate([one.values for one in series])
    # The least bar on a logarithmic axis still needs some length.
    return Axis.over(np.append(values, values / 2 if scale.log else 0), scale.unit, scale.log)


def _plane(
    series: Sequence[Series], x: Scale, y: Scale, diagonal: bool, joined: bool, threshold: float | None = None
) -> Markup:
    xs = np.concatenate([np.asarray(one.x, float) for one in series] or [np.zeros(0)])
    ys = np.concatenate([one.values for one in series] or [np.zeros(0)])
    if diagonal:
        xs = ys = np.append(xs, ys)
    across, up = Axis.over(xs, x.unit, x.log), Axis.over(ys, y.unit, y.log)
    drawn = [
        _drawn(number, one, across.place(one.x), up.place(one.values), one.labels) for number, one in enumerate(series)
    ]
    most = max((len(one.marks) for one in drawn), default=0)
    radius = 0 if joined and most > _DOTTED_LINE else 4 if most <= 60 else 2.5
    ticks = {"x_ticks": across.ticks, "y_ticks": up.ticks}
    level = 100 - up.place(threshold) if threshold and up.low < threshold < up.high else None
    return macro("plane", series=drawn, x=x, y=y, diagonal=diagonal, joined=joined, radius=radius, level=level, **ticks)


def _drawn(number: int, series: Series, across: np.ndarray, up: np.ndarray, hints: Sequence[str]) -> DrawnSeries:
    marks = zip(across.tolist(), np.round(100 - up, 2).tolist(), hints or [""] * len(up), strict=True)
    return DrawnSeries(
        series.name, _colour(number, series), [mark for mark in marks if math.isfinite(mark[0] + mark[1])]
    )


def _colour(number: int, series: Series) -> str:
    return series.colour or f"c{number % _COLOURS}"
