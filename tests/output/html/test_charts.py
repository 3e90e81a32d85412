import math
import re

import numpy as np
import pytest

from synthspec.output.html import charts
from synthspec.output.html.charts import Axis, Scale, Series, written


@pytest.mark.parametrize("log", [False, True])
def test_an_axis_spans_its_values_with_a_few_distinct_marks(log):
    rng = np.random.default_rng(0)
    for _ in range(300):
        low = 10 ** rng.uniform(-7, 9)
        values = [low, low * (1 + 10 ** rng.uniform(-3, 6))]
        axis = Axis.over(values, "number", log)
        assert axis.low <= values[0] * (1 + 1e-9) and values[1] * (1 - 1e-9) <= axis.high
        assert 2 <= len({tick.text for tick in axis.ticks}) == len(axis.ticks) <= 7


def test_marks_stand_where_their_values_fall():
    assert Axis.over([0, 0.37], "share").ticks == [(0, "0%"), (25, "10%"), (50, "20%"), (75, "30%"), (100, "40%")]
    assert [tick.text for tick in Axis.over([0, 2]).ticks] == ["0", "1", "2"]
    one, ten, hundred, zero = Axis.over([1, 100], log=True).place([1, 10, 100, 0])
    assert (ten, ten - one, zero) == (50, pytest.approx(hundred - ten), 0)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [(0, "share", "0%"), (0.00123456, "share", "0.123%"), (1.5, "lift", "1.5×"), (12345.6, "number", "12,346")],
)
def test_values_are_written_short(value, unit, text):
    assert written(value, unit) == text


def test_equal_values_lie_on_the_diagonal():
    chart = charts.scatter([Series("", [1, 5, 90], [1, 5, 30])], Scale(log=True), Scale(log=True), diagonal=True)
    heights = [float(x) + float(y) for x, y in re.findall(r'cx="([\d.]+)%" cy="([\d.]+)%"', chart)]
    assert heights[:2] == pytest.approx([100, 100])
    assert heights[2] < 90


def test_bars_are_in_proportion():
    chart = charts.bars(["a", "b", "c"], [Series("", [30, 15, 0])], Scale())
    assert re.findall(r"width:([\d.]+)%", chart) == ["100.0", "50.0", "0.0"]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    "values", [[], [0], [0, 0], [7], [-3, -3], [None, 2], [math.nan], [math.inf, 1], [1e-30, 1e30]]
)
def test_awkward_values_draw_without_a_broken_number(values, log):
    series, labels, scale = [Series("one", values, range(len(values)))], ["a"] * len(values), Scale(log=log)
    for chart in (
        charts.scatter(series, scale, scale, diagonal=True),
        charts.lines(series, scale, scale),
        charts.columns(labels, series, scale, scale),
        charts.bars(labels, series, scale),
    ):
        assert not re.search(r'(nan|inf)[%,]|"-[\d.]+%', chart)
