"""How each column's cells are to be made, and their values as the whole numbers that distributions are counted in."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Counts, Floats
from synthspec.source import hints
from synthspec.source.arrays import factorize, is_text, matching, to_arrow, type_name
from synthspec.source.codecs.orders import formulas, ids
from synthspec.source.codecs.orders.draws import NULL, commonest, groups_of, holders, places_within, rounded
from synthspec.source.codecs.orders.levels import Lines, enough, is_moment, is_number, numbers_of
from synthspec.source.codecs.orders.times import DAY, parts_of, seconds_of
from synthspec.source.codecs.table.describe import Learning, _stand_ins
from synthspec.source.codecs.table.ordered import step_of, to_ticks
from synthspec.source.personal import Finding, personal_values
from synthspec.source.personal.detect import Entries
from synthspec.source.personal.stand_ins import DEFAULT_FORMAT, bound_of, first_number
from synthspec.source.plan import ColumnUse, Use
from synthspec.spec.orders import OrderColumn
from synthspec.spec.source import SourceOptions

RATE_STEP = 0.005
MIN_AGREEMENT = 0.98
MAX_SERIAL_DIGITS = 8
_WHOLE = r"^(0|[1-9]\d{0,16})$"
_FAR_START = 10**17


class Column(NamedTuple):
    description: OrderColumn
    values: Counts | None = None
    """For each line: the label, the number in steps, the id's format or that a stand-in is due; or NULL."""


def serial_key(lines: Lines) -> str | None:
    """The part of the key that is numbered afresh. With none, an order is known by its person and its time."""
    roles, table = lines.roles, lines.table
    others = [name for name in roles.order if name not in (roles.person, roles.time)]
    plain = [name for name in others if not pa.types.is_temporal(table[name].type)]
    if others and not plain and roles.time not in roles.order:
        raise SpecError(f"an order is known by {others[0]!r}, so source.time must name that column.")
    return max(plain, key=lambda name: len(factorize(table[name])[1]), default=None)


def clock_column(lines: Lines) -> str | None:
    """The column with the time of day, where the orders' time is a date."""
    table, time = lines.table, lines.roles.time
    if time is None or not pa.types.is_date(table[time].type):
        return None
    clocks = (name for name in table.column_names if pa.types.is_time(table[name].type))
    return next((name for name in clocks if lines.levels[name] == lines.levels[time]), None)


def times_of(lines: Lines) -> Counts | None:
    """The time of each line in seconds. A line with none has the median."""
    if lines.roles.time is None:
        return None
    seconds = seconds_of(lines.table[lines.roles.time])
    seconds = np.where(seconds == NULL, int(np.median(seconds[seconds != NULL])), seconds)
    clock = clock_column(lines)
    return seconds + np.maximum(seconds_of(lines.table[clock]), 0) if clock else seconds


def per_step(column: OrderColumn, price: str | None) -> float:
    """The step of the multiples that a column is drawn in: a rate of the price, or else an amount a unit."""
    return RATE_STEP if price in column.per else float(column.step)


def use_of(column: OrderColumn, findings: dict[str, Finding]) -> ColumnUse:
    if column.name in findings:
        return ColumnUse(column.name, "stand-ins", findings[column.name].reason)
    uses: dict[str, Use] = {"key": "renumbered", "stand-in": "renumbered", "item": "items"}
    computed = column.kind in ("formula", "part")
    return ColumnUse(column.name, uses.get(column.kind, "kept"), "is computed from other columns" * computed)


class Describer:
    """Decides on each column of the lines."""

    def __init__(
        self, lines: Lines, catalog: Catalog, options: SourceOptions, findings: dict[str, Finding], rare: int
    ) -> None:
        self.lines, self.catalog, self.options, self.findings, self.rare = lines, catalog, options, findings, rare
        self.people, self.seconds = lines.people[lines.orders], times_of(lines)
        self.key, self.clock = serial_key(lines), clock_column(lines)
        self.parts = {"line": places_within(lines.orders)} | ({} if self.seconds is None else parts_of(self.seconds))

        self.columns = self._columns()

    def _columns(self) -> dict[str, Column]:
        columns = {name: self._column(name) for name in self.lines.table.column_names}
        roles, table = self.lines.roles, self.lines.table
        named = [name for name, one in columns.items() if one.description.kind == "number"]
        named = [name for name in named if is_number(table[name].type)]
        named.sort(key=lambda name: name not in (roles.quantity, roles.price))
        numbers = {name: numbers_of(table[name]) for name in named}
        steps = {name: float(columns[name].description.step) for name in named if name != roles.quantity}
        found = formulas.find_formulas(numbers, steps, self.lines.levels, self.lines.orders)
        for name in steps:
            if name in found:
                update = {"kind": "formula", "terms": found[name], "origin": 0}
                columns[name] = Column(columns[name].description.model_copy(update=update))
            elif self.lines.levels[name] == "line":
                columns[name] = self._as_multiple(columns[name], numbers, roles.price not in found)
        return columns

    def _column(self, name: str) -> Column:
        roles, cells, told = self.lines.roles, self.lines.table[name], self.options.columns.get(name)
        if name == roles.item:
            return self._item(name)
        if name == roles.time:
            is_milliseconds = pa.types.is_integer(cells.type) and np.nanmax(numbers_of(cells)) > self._latest() + DAY
            return self._made(name, kind="time", step="1000" if is_milliseconds else "1")
        if name == self.clock:
            return self._made(name, kind="part", part="clock")
        if name in self.findings or name == self.key or told == "id":
            return self._identifier(name)
        is_code = is_number(cells.type) and hints.is_code(name)
        if pa.types.is_integer(cells.type) and name != roles.quantity and (part := self._part(name)):
            return part
        if is_text(cells.type) or pa.types.is_boolean(cells.type) or is_code or told == "text":
            return self._words(name, may_identify=told != "text" and not pa.types.is_boolean(cells.type))
        return self._moment(name) if is_moment(cells.type) or pa.types.is_time(cells.type) else self._number(name)

    def _latest(self) -> int:
        assert self.seconds is not None
        return int(self.seconds.max())

    def _made(self, name: str, values: Counts | None = None, **fields: Any) -> Column:
        parsed, stored = self.lines.table[name].type, self.lines.stored.get(name, self.lines.table[name].type)
        spelled = is_text(stored.value_type if pa.types.is_dictionary(stored) else stored) and not is_text(parsed)
        spelled |= pa.types.is_temporal(parsed) and not pa.types.is_temporal(stored)
        spelling, zone = self.lines.spellings.get(name, (None, None))
        usual: dict[str, Any] = {"type": type_name(stored), "parsed_as": type_name(parsed) if spelled else None}
        usual |= {"level": self.lines.levels[name], "heading": name in self.lines.headings}
        usual |= {"spelling": spelling, "zone": zone}
        return Column(OrderColumn(name=name, **(usual | fields)), values)

    def _item(self, name: str) -> Column:
        words, stored = factorize(self.lines.table[name])[1], self.lines.stored.get(name)
        is_whole = matching(words, _WHOLE).all()
        if is_whole and (stored is None or is_number(stored)):
            start = bound_of(words) or _FAR_START
            return self._made(name, kind="item", start=start, type=self._wide(stored, start))
        keeps_type = stored is not None and is_text(self.lines.table[name].type)
        return self._made(name, kind="item", type=type_name(stored) if keeps_type else "string")

    def _wide(self, stored: pa.DataType | None, start: int) -> str:
        """A type for whole numbers from `start` on: the source's, if it leaves them room."""
        room = {"int32": 10**9, "uint32": 10**9, "double": 10**15, "uint64": 10**18}
        return str(stored) if start <= room.get(str(stored), 0) else "int64"

    def _units(self, name: str) -> Counts:
        """The first line of each thing that the column has one value for."""
        level, lines = self.lines.levels[name], self.lines
        return groups_of({"person": self.people, "order": lines.orders, "item": lines.items}[level])[1]

    def _identifier(self, name: str) -> Column:
        """Serial numbers where they have such a form, and else the stand-ins that a table would get."""
        lines, cells = self.lines, self.lines.table[name]
        kind = self.findings[name].kind if name in self.findings else "code"
        codes, words = factorize(cells)
        filled, fields = np.where(codes >= 0, 0, NULL), dict[str, Any]()
        if name == self.key:
            fields["level"] = "order"
        if name in self.findings and name not in (lines.roles.person, self.key):
            if lines.levels[name] != "person" and not ids.belongs_to_one(codes, self.people):
                fields["pool"] = int(float(f"{max(len(words), self.rare):.1g}"))
            elif lines.roles.person:
                fields["level"] = "person"
        years = self.parts["year"] + 1970 if "year" in self.parts and name == self.key else None
        found = ids.find_serials(cells, self.people, self.rare, years) if kind == "code" else None
        # A longer number may be a real one elsewhere, such as a card's.
        if found and (name not in self.findings or found.start <= 10**MAX_SERIAL_DIGITS):
            stored = lines.stored.get(name)
            if found.formats == (ids.PLAIN,) and (stored is None or is_number(stored)):
                fields["type"] = self._wide(stored, found.start)
            elif stored is None or is_number(stored):
                fields["type"] = "string"
            fields |= {"kind": "key", "labels": found.formats, "start": found.start}
            filled = np.where(codes >= 0, found.used, NULL)
        elif name in self.findings or name == self.key:
            learning = Learning(np.arange(len(cells)), self.people, lines.roles.person, self.rare)
            entries = Entries.of(cells, name, self.options)
            fields |= {"kind": "stand-in", **_stand_ins(name, kind, cells, entries, bool(lines.stored), learning)}
        else:
            fields |= {"kind": "stand-in", "type": "string", "format": DEFAULT_FORMAT}
            fields["start"] = first_number(name, words)
        return self._made(name, filled, parsed_as=None, **fields)

    def _part(self, name: str) -> Column | None:
        """A column that spells out the line's number or a part of its time, counting from 0, 1 or 1970."""
        numbers = numbers_of(self.lines.table[name])
        for part, values in self.parts.items():
            for origin in (1970,) if part == "year" else (0, 1):
                varies = part == "year" or np.ptp(values) > 1
                if varies and (numbers == values + origin).mean() >= MIN_AGREEMENT:
                    return self._made(name, kind="part", part=part, origin=origin)
        return None

    def _words(self, name: str, may_identify: bool) -> Column:
        codes, words = factorize(self.lines.table[name])
        level, is_word = self.lines.levels[name], is_text(self.lines.table[name].type)
        start = None if is_word else bound_of(words) or _FAR_START
        units = codes if level == "line" else codes[self._units(name)]
        if level == "item" and 2 * len(np.unique(units)) > len(units) and (is_word or may_identify):
            return self._made(name, kind="name", start=start, **self._room(name, start))
        shown = (holders(codes + 1, self.people, len(words) + 1)[1:] >= self.rare) & self._impersonal(name, words)
        is_scattered = 2 * len(words) > (units >= 0).sum() and 2 * shown[units[units >= 0]].sum() < (units >= 0).sum()
        if may_identify and is_scattered and level != "item":
            return self._identifier(name)
        labels = sorted(words.filter(to_arrow(shown)).to_pylist())
        numbers = {label: number for number, label in enumerate(labels)}
        values = np.array([*(numbers.get(word, len(labels)) for word in words.to_pylist()), NULL])[codes]
        start = start if may_identify or not pa.types.is_boolean(self.lines.table[name].type) else None
        return self._made(name, values, labels=labels, start=start, **self._room(name, start))

    def _room(self, name: str, start: int | None) -> dict[str, Any]:
        stored = self.lines.stored.get(name, self.lines.table[name].type)
        return {"type": self._wide(stored, start)} if start and pa.types.is_integer(stored) else {}

    def _impersonal(self, name: str, words: pa.Array) -> np.ndarray:
        return np.full(len(words), True) if self.options.columns.get(name) == "text" else ~personal_values(words)

    def names_of_products(self, name: str) -> list[str | None]:
        """For each item, its commonest cell in a column that names products, if enough people's lines have that."""
        codes, words = factorize(self.lines.table[name])
        filled = (codes >= 0) & (self.lines.items >= 0)
        items, codes, size = self.lines.items[filled], codes[filled].astype(np.int64), len(self.catalog)
        usual = commonest(items, codes, size)
        agrees = codes == usual[items]
        shown = holders(items[agrees], self.people[filled][agrees], size) >= self.rare
        listed, safe = words.to_pylist(), self._impersonal(name, words)
        return [listed[code] if show and safe[code] else None for code, show in zip(usual, shown, strict=True)]

    def _moment(self, name: str) -> Column:
        seconds = seconds_of(self.lines.table[name])
        filled = seconds != NULL
        step = next(step for step in (DAY, 60, 1) if not enough(filled & (seconds % step > 0), self.people, self.rare))
        follows = self.lines.levels[name] in ("order", "line") and is_moment(self.lines.table[name].type)
        if follows and self.seconds is not None:
            values = np.where(filled, seconds // step - self.seconds // step, NULL)
            return self._made(name, values, kind="number", step=str(step), after_time=True)
        return self._from_origin(name, np.where(filled, seconds // step, NULL), str(step))

    def _number(self, name: str) -> Column:
        cells = self.lines.table[name]
        step = step_of(cells, self.rare, self.people)
        ticks, filled = to_ticks(cells, step)
        # A few people's stray decimals are not the grain of the column.
        while float(step) < 1 and not enough(filled & (ticks % 10 != 0), self.people, self.rare):
            _, digits, power = (Decimal(step) * 10).normalize().as_tuple()
            step = f"{''.join(map(str, digits))}e{power}"
            ticks = to_ticks(cells, step)[0]
        return self._from_origin(name, np.where(filled, ticks, NULL), step)

    def _from_origin(self, name: str, ticks: Counts, step: str) -> Column:
        """Ranges widen with the distance from the origin, so values that crowd far from 0, as years do, get one."""
        origin, filled, roles = 0, ticks != NULL, self.lines.roles
        if enough(filled, self.people, 2 * self.rare) and name not in (roles.quantity, roles.price):
            low, middle, high = np.quantile(ticks[filled], [0.1, 0.5, 0.9]).astype(np.int64).tolist()
            if 0 < 4 * (high - low) < abs(middle):
                origin = round(middle, 1 - len(str(high - low)))
        return self._made(name, np.where(filled, ticks - origin, NULL), kind="number", step=step, origin=origin)

    def _as_multiple(self, column: Column, numbers: dict[str, Floats], has_price: bool) -> Column:
        """As an amount a unit, or a rate of the line's value, if that takes far fewer different values."""
        roles, name = self.lines.roles, column.description.name
        assert column.values is not None
        bases: list[tuple[Any, ...]] = [(roles.quantity,)] if roles.quantity in numbers else []
        if name == roles.price:
            bases = bases * roles.price_is_total
        elif has_price and roles.price in numbers:
            bases.append((roles.price,) if roles.price_is_total or not bases else (roles.quantity, roles.price))

        def variety(values: Counts) -> int:
            return len(groups_of(values)[1]) + len(groups_of(self.lines.items, values)[1])

        least = np.inf if name == roles.price else 0.8 * variety(column.values)
        for per in bases:
            description = column.description.model_copy(update={"per": per, "origin": 0})
            base = np.prod([numbers[str(one)] for one in per], axis=0) * per_step(description, roles.price)
            with np.errstate(all="ignore"):
                multiples = np.nan_to_num(numbers[name] / base, posinf=0, neginf=0).clip(-1e15, 1e15)
            values = np.where(np.isnan(numbers[name]), NULL, rounded(multiples))
            if variety(values) < least:
                column, least = Column(description, values), variety(values)
        return column
