"""summary.html: fidelity, risk and time across the swept keys."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from markupsafe import Markup

from synthspec.output.pages import charts, render
from synthspec.output.pages.charts import Scale, Series
from synthspec.sweep import summary
from synthspec.sweep.records import Record

TABLE_5 = {"transaction_discrepancy": "Transactions", "discrepancy": "Items and item pairs"}
_JOBS_SIDE_BY_SIDE = 8
_MOST_BARS = 40


class Measure(NamedTuple):
    label: str
    reading: str
    scale: Scale
    of: Callable[[Record], float | None]


class Plot(NamedTuple):
    title: str
    reading: str
    chart: Markup


def summary_page(records: Sequence[Record]) -> str:
    figures = summary.figures_of(records)
    written = [record for record in records if record.status != "failed"]
    measures = list(_measures(written))
    keys = [key for key in records[0].swept if len({record.swept[key] for record in written}) > 1]
    return render(
        Path(__file__).with_name("summary.html"),
        records=records,
        figures=figures,
        leading=[figures[name] for name in summary.LEADING if name in figures],
        table_5={name: label for name, label in TABLE_5.items() if name in figures},
        groups=[written[first : first + _JOBS_SIDE_BY_SIDE] for first in range(0, len(written), _JOBS_SIDE_BY_SIDE)],
        plots={key: [_by_key(key, measure, written) for measure in measures] for key in keys},
        summary=summary,
    )


def _measures(records: Sequence[Record]) -> Iterator[Measure]:
    figures = summary.figures_of(records)
    for figure in (figures[name] for name in summary.LEADING if name in figures):
        scale = Scale(unit="share" if figure.unit == "share" else "number")
        yield Measure(figure.label, figure.reading, scale, _value_of(figure.name))
    reading = "Seconds a job took. The first to need a source, its itemsets or a model pays for them; the rest share."
    yield Measure("Time", reading, Scale(), lambda record: record.seconds)


def _value_of(name: str) -> Callable[[Record], float | None]:
    return lambda record: record.figures[name].value if name in record.figures else None


def _by_key(key: str, measure: Measure, records: Sequence[Record]) -> Plot:
    values = defaultdict(list)
    for record in records:
        if (value := measure.of(record)) is not None:
            values[record.swept[key]].append(value)
    means = [fmean(found) for found in values.values()]
    numbers = _numbers(list(values))
    if numbers and len(values) > _JOBS_SIDE_BY_SIDE:
        chart = charts.scatter([Series(measure.label, means, numbers, list(values))], Scale(key), measure.scale)
    else:
        chart = charts.bars(list(values)[:_MOST_BARS], [Series(measure.label, means[:_MOST_BARS])], measure.scale)
    return Plot(measure.label, measure.reading, chart)


def _numbers(labels: list[str]) -> list[float] | None:
    """The labels as places on an axis, unless some are words, or shares are mixed with counts."""
    if len({label.endswith("%") for label in labels}) > 1:
        return None
    try:
        return [float(label.removesuffix("%")) for label in labels]
    except ValueError:
        return None
