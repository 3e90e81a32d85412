"""Whether each column of the order lines has the source's distribution, as far as chance and privacy let it.

A column is summed up in some shares, such as that of its empty cells or of the cells above a quantile. It is unlike
the source's if any of them is too large. No value is ever reported, only the column's name.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.source import Source, arrays
from synthspec.source.codecs.orders import OrdersCodec
from synthspec.source.codecs.orders.groups import holders
from synthspec.source.codecs.orders.levels import is_moment, is_number, numbers_of
from synthspec.source.codecs.orders.spelling import without_null_words
from synthspec.source.codecs.orders.timeline import moments_of
from synthspec.source.personal import personal_values
from synthspec.spec.orders import OrderColumn
from synthspec.validation.figures import figure
from synthspec.validation.orders import LineSample, lines_in_source, parsed_like_source
from synthspec.validation.report import Figure

MAX_LABELS = 50
QUANTILES = np.linspace(0, 1, 41)
# More than elsewhere, since an export has thousands of shares to compare.
DEVIATIONS = 4
# Besides chance, a share of a half may be out by this much and `MIN_EXCESS`; one nearer to 0 or 1 by less.
TOLERANCE, MIN_EXCESS = 0.05, 0.005
# Rare numbers are pooled in ranges, so a number may be out by this share of its size, or if less of the spread.
MAX_SHIFT = 0.1
USUAL_PEOPLE = 5
# People are dealt into so many groups, whose differences give the standard errors.
GROUPS = 256


class Cells(NamedTuple):
    """Those of one column, one for each thing that it has one value for."""

    values: pa.Array
    people: Counts


class Shares(NamedTuple):
    values: Floats
    variances: Floats
    """With the person as the unit of sampling."""

    @staticmethod
    def of(bins: Counts, people: Counts, members: Mask) -> "Shares":
        """`members` is (bins, shares): the bins that each share adds up."""
        size = len(members)
        counts = np.bincount(people % GROUPS * size + bins, minlength=GROUPS * size).reshape(GROUPS, size)
        values = counts.sum(axis=0) @ members / len(bins)
        residuals = counts @ members - np.outer(counts.sum(axis=1), values)
        return Shares(values, (residuals**2).sum(axis=0) / len(bins) ** 2)


def compare(source: Source, made: LineSample, min_people: int) -> Figure:
    """The number of columns that are unlike the source's, with their names as its note."""
    unlike = [repr(name) for name, excess in excesses(source, made, min_people) if excess > 1]
    return figure("unlike_columns", len(unlike), 0, note=f"See {', '.join(unlike)}." * bool(unlike), limit=0)


def excesses(source: Source, made: LineSample, min_people: int) -> Iterator[tuple[str, float]]:
    """For each column, the worst excess of a share over the source's, as a multiple of what is allowed."""
    assert isinstance(source.codec, OrdersCodec)
    model, real = source.codec.model, lines_in_source(source)
    for column in model.columns:
        if column.kind == "item" or column.name not in made.table.column_names:
            continue
        # A delivery that is a week late would not show among the dates of a year.
        time = model.roles.time if model.roles.time in made.table.column_names else None
        origins = [None, time] if time and column.after_time and column.level != "person" else [None]
        views = ([_cells(source, column, lines, since) for lines in (real, made)] for since in origins)
        yield column.name, max(_excess(column, both, min_people) for both in views)


def _excess(column: OrderColumn, both: list[Cells], min_people: int) -> float:
    fewest = min(np.count_nonzero(np.bincount(cells.people)) for cells in both)
    if fewest < max(min_people, 2):
        return 0
    if column.kind in ("key", "stand-in"):
        # These are made up, so only how many are filled can be compared.
        real, made = _label_shares(both, arrays.texts([]))
    elif is_number(both[0].values.type) and column.kind not in ("label", "name"):
        real, made = _number_shares(both)
    else:
        real, made = _label_shares(both, _common_labels(both[0], min_people))
    # Cells that must each hold more people blur a distribution as a smaller sample would.
    chance = DEVIATIONS * np.sqrt((real.variances + made.variances) * max(1, min_people / USUAL_PEOPLE))
    # What only a few people have is hidden, and a sample may lack it altogether.
    hidden = max(min_people, DEVIATIONS) / fewest
    tolerance = MIN_EXCESS + 2 * TOLERANCE * np.sqrt(real.values * (1 - real.values))
    return float(((made.values - real.values) / (chance + hidden + tolerance)).max())


def _cells(source: Source, column: OrderColumn, lines: LineSample, since: str | None) -> Cells:
    """Dates and times become seconds; for a date, `since` those of another column."""
    if column.level in ("item", "line") and not column.heading:
        # A hidden product's cells are not its own.
        hidden = np.append(source.rows.catalog.hidden, True)
        chosen = np.flatnonzero(~hidden[np.minimum(lines.items, len(hidden) - 1)])
    else:
        chosen = lines.first_of_people if column.level == "person" else lines.first_of_orders

    def read(name: str) -> pa.Array:
        cells = lines.table.select([name]).take(arrays.to_arrow(chosen))
        return arrays.whole(parsed_like_source(source, cells, name))

    values = read(column.name)
    if pa.types.is_duration(values.type):
        values = arrays.to_arrow(arrays.to_numpy(values.view(pa.int64())), arrays.valid(values))
    elif pa.types.is_temporal(values.type):
        seconds, filled = moments_of(values), arrays.valid(values)
        if since and is_moment(values.type) and is_moment((origins := read(since)).type):
            seconds, filled = seconds - moments_of(origins), filled & arrays.valid(origins)
        values = arrays.to_arrow(seconds, filled)
    return Cells(without_null_words(values) if arrays.is_text(values.type) else values, lines.people[chosen])


def _common_labels(real: Cells, min_people: int) -> pa.Array:
    """The commonest of those that may be shown."""
    codes, words = arrays.factorize(real.values)
    people = holders(codes + 1, real.people, len(words) + 1)[1:]
    commonest = np.argsort(-people, kind="stable")[:MAX_LABELS]
    labels = words.take(arrays.to_arrow(commonest[people[commonest] >= min_people]))
    return labels.filter(arrays.to_arrow(~personal_values(labels)))


def _label_shares(both: list[Cells], labels: pa.Array) -> list[Shares]:
    """Of each label, of all other values and of empty cells; and of all but each of these."""
    size, shares = len(labels) + 2, []
    members = np.hstack([np.eye(size, dtype=bool), ~np.eye(size, dtype=bool)])
    for cells in both:
        codes, words = arrays.factorize(cells.values)
        places = pc.index_in(words, labels.cast(words.type))
        bins = np.append(np.where(arrays.valid(places), arrays.to_numpy(places), size - 2), size - 1)
        shares.append(Shares.of(bins[codes], cells.people, members))
    return shares


def _number_shares(both: list[Cells]) -> list[Shares]:
    """Of the cells under each of the source's quantiles and over it, of the empty ones and of the filled."""
    numbers = [
        numbers_of(cells.values) if is_number(cells.values.type) else np.full(len(cells.values), np.nan)
        for cells in both
    ]
    known = numbers[0][np.isfinite(numbers[0])]
    marks = np.quantile(known if len(known) else [0.0], QUANTILES, method="lower")
    # The last term is for rounding.
    shifts = MAX_SHIFT * np.minimum(np.abs(marks), marks[-3] - marks[2]) + 1e-9 * np.abs(marks)
    shares = []
    for cells, values, shift in zip(both, numbers, (0, shifts), strict=True):
        lows, highs = marks - shift, marks + shift
        edges = np.unique([*lows, *np.nextafter(highs, np.inf)])
        bins = np.where(np.isfinite(values), np.searchsorted(edges, values, "right"), len(edges) + 1)
        least = np.array([-np.inf, *edges, np.nan])[:, None]
        members = np.hstack([least < lows, least > highs, np.isnan(least), ~np.isnan(least)])
        shares.append(Shares.of(bins, cells.people, members))
    return shares
