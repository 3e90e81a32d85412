"""How each column's cells are to be made, and their values as the whole numbers that distributions are counted in."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Counts, Floats, Items, Mask
from synthspec.source import hints
from synthspec.source.arrays import factorize, is_text, matching, to_arrow, type_name, valid
from synthspec.source.codecs.orders import formulas, ids
from synthspec.source.codecs.orders.dates import distances_of
from synthspec.source.codecs.orders.groups import NULL, commonest, groups_of, holders, means, rounded
from synthspec.source.codecs.orders.levels import (
    MAX_DIRT,
    Lines,
    enough,
    is_day_number,
    is_moment,
    is_number,
    numbers_of,
    settles,
)
from synthspec.source.codecs.orders.lists import Lists, find_lists
from synthspec.source.codecs.orders.rates import rates_of
from synthspec.source.codecs.orders.timeline import CLOCK, DAYS, GAP, LINE, timeline_of, whole_numbers
from synthspec.source.codecs.orders.times import DAY, HOUR, seconds_of
from synthspec.source.codecs.orders.values import cut_of, order_values
from synthspec.source.codecs.table.describe import stand_in_fields
from synthspec.source.codecs.table.ordered import step_of, to_ticks
from synthspec.source.personal import Finding, personal_values
from synthspec.source.personal.detect import Entries
from synthspec.source.personal.numbering import Holders
from synthspec.source.personal.stand_ins import DEFAULT_FORMAT, first_number
from synthspec.source.plan import ColumnUse, Use
from synthspec.spec.orders import NumberStyle, OrderColumn, Term
from synthspec.spec.source import SourceOptions

RATE_STEP = 0.005
EXACT_RATES = 10**6
MIN_REPRODUCED = 0.9
MAX_ROUNDED_AWAY = 0.005
MAX_SCATTER_LEFT = 0.7
MAX_SERIAL_DIGITS = 8
_WHOLE = r"^(0|[1-9]\d{0,16})$"
_FAR_START = 10**17


class Column(NamedTuple):
    description: OrderColumn
    values: Counts | None = None
    """For each line: the label, the number in steps, the id's format or that a stand-in is due; or NULL."""
    lists: Lists | None = None


def serial_key(lines: Lines, clock: str | None) -> str | None:
    """The part of the key that is numbered afresh. With none, an order is known by its person and its time."""
    roles, table = lines.roles, lines.table
    others = [name for name in roles.order if name not in (roles.person, roles.time, clock)]
    plain = [name for name in others if not pa.types.is_temporal(table[name].type)]
    if others and not plain and roles.time not in roles.order:
        raise SpecError(f"an order is known by {others[0]!r}, so source.time must name that column.")
    return max(plain, key=lambda name: (hints.is_basket_key(name), len(factorize(table[name])[1])), default=None)


def base_of(column: OrderColumn, price: str | None) -> Term:
    """What a column with `per` is a whole multiple of: the least rate of a value, or the least amount a unit."""
    factor = (RATE_STEP if price in column.per else float(column.step)) / column.finer
    return Term(factor=factor, columns=column.per, summed=column.level == "order" and price in column.per)


def _needs(columns: dict[str, Column], name: str, other: str) -> bool:
    """Whether the one column is the other, or is computed from it."""
    description = columns[name].description
    operands = [*description.per, *(operand for term in description.terms for operand in term.columns)]
    return name == other or any(_needs(columns, operand, other) for operand in operands)


def _is_proportional(amounts: Floats, base: Floats, most: float) -> bool:
    """Whether dividing by the base leaves under this share of the amounts' scatter."""
    both = np.nan_to_num(amounts * base) != 0
    logs = np.log(np.abs(amounts[both]))
    return bool(both.any() and np.std(logs - np.log(np.abs(base[both]))) < most * np.std(logs))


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
        self.timeline, clock = timeline_of(lines)
        self.people, self.seconds, self.clock = self.timeline.people, self.timeline.seconds, clock and clock.name
        self.key = serial_key(lines, self.clock)
        self.columns = self._columns()

    def ids(self) -> dict[str, pa.Array]:
        """The distinct values of each column that gets new numbers and is not personal."""
        numbered = [name for name, column in self.columns.items() if column.description.start]
        return {name: factorize(self.lines.table[name])[1] for name in numbered if name not in self.findings}

    def _columns(self) -> dict[str, Column]:
        columns = {name: self._column(name) for name in self.lines.table.column_names}
        roles, table = self.lines.roles, self.lines.table
        named = [name for name, one in columns.items() if one.description.kind == "number"]
        named = [name for name in named if is_number(table[name].type)]
        named.sort(key=lambda name: name not in (roles.quantity, roles.price))
        numbers = {name: numbers_of(table[name]) for name in named}
        steps = {name: float(columns[name].description.step) for name in named if name != roles.quantity}
        found = formulas.find_formulas(numbers, steps, self.lines.levels, self.lines.orders)
        for name, terms in found.items():
            update = {"kind": "formula", "terms": terms, "origin": 0}
            columns[name] = Column(columns[name].description.model_copy(update=update))
        for name in [name for name in steps if name not in found and self.lines.levels[name] in ("line", "order")]:
            free = {other: cells for other, cells in numbers.items() if not _needs(columns, other, name)}
            rate = None if name == roles.price else self._as_rate(columns[name], numbers[name], free)
            columns[name] = rate or self._as_multiple(columns[name], numbers, roles.price not in found)
        for name in [name for name in steps if name not in found and self.lines.levels[name] == "order"]:
            columns[name] = self._with_cut(columns[name])
        for name in [name for name, column in columns.items() if column.description.pool]:
            columns[name] = self._within(columns[name], columns)
        return columns

    def _with_cut(self, column: Column) -> Column:
        lines = self.lines
        assert column.values is not None
        values = order_values(lines.roles, lambda name: numbers_of(lines.table[name]), lines.orders)
        cut = cut_of(values, column.values[lines.firsts], lines.people, self.rare)
        return column._replace(description=column.description.model_copy(update={"cut": cut}))

    def _within(self, staff: Column, columns: dict[str, Column]) -> Column:
        """Each cashier has one name and one number, and works in one shop."""
        name, lines, pool = staff.description.name, self.lines, staff.description.pool or 1
        codes = {
            other: factorize(lines.table[other].take(to_arrow(lines.firsts)))[0].astype(np.int64)
            for other in columns
            if other == name or lines.levels[other] == staff.description.level == "order"
        }
        settled = [other for other in codes if codes[other].max() > 0 and settles(codes[name], codes[other], MAX_DIRT)]
        alike = [one for one in settled if columns[one].description.pool and settles(codes[one], codes[name], MAX_DIRT)]
        places = [one for one in settled if columns[one].description.kind in ("label", "number")]
        if alike and alike[0] != name:
            update: dict[str, Any] = {"within": alike[0]}
        elif place := max(places, key=lambda other: codes[other].max(), default=None):
            update = {"within": place, "pool": max(round(pool / (codes[place].max() + 1)), 1)}
        else:
            return staff
        return staff._replace(description=staff.description.model_copy(update=update))

    def _column(self, name: str) -> Column:
        roles, cells, told = self.lines.roles, self.lines.table[name], self.options.columns.get(name)
        if name == roles.item:
            return self._item(name)
        if name == roles.time and is_day_number(cells):
            return self._made(name, kind="part", part=DAYS)
        if name == roles.time:
            is_milliseconds = pa.types.is_integer(cells.type) and np.nanmax(numbers_of(cells)) > self._latest() + DAY
            return self._made(name, kind="time", step="1000" if is_milliseconds else "1")
        if name == self.clock and pa.types.is_time(cells.type):
            return self._made(name, kind="part", part=CLOCK)
        if name in self.findings or name == self.key or told == "id":
            return self._identifier(name)
        is_code = is_number(cells.type) and hints.is_code(name)
        if name not in (roles.quantity, roles.price) and (part := self._part(name)):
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
        if name in self.lines.missing and enough(~valid(self.lines.table[name]), self.people, self.rare):
            usual["missing"] = self.lines.missing[name]
        if name in self.lines.styles and fields.get("kind") == "number":
            usual["style"] = self._style(name)
        return Column(OrderColumn(name=name, **(usual | fields)), values)

    def _style(self, name: str) -> NumberStyle:
        """A mark between thousands would show that somebody has an amount so large."""
        style, is_large = self.lines.styles[name], np.abs(numbers_of(self.lines.table[name])) >= 1000
        return style if enough(is_large, self.people, self.rare) else style.model_copy(update={"group": ""})

    def _item(self, name: str) -> Column:
        items, stored = self._holders(name, are_ids=False), self.lines.stored.get(name)
        # Digits that are text, as a barcode with leading zeros is, must still read as numbers.
        start = items.power_past() or _FAR_START if items.nearly_all(matching(items.words, r"^[0-9]+$")) else None
        if start and items.nearly_all(matching(items.words, _WHOLE)) and (stored is None or is_number(stored)):
            return self._made(name, kind="item", start=start, type=self._wide(stored, start))
        keeps_type = stored is not None and is_text(self.lines.table[name].type)
        return self._made(name, kind="item", start=start, type=type_name(stored) if keeps_type else "string")

    def _holders(self, name: str, are_ids: bool) -> Holders:
        return Holders.of(self.lines.table[name], self.people, self.rare, are_ids)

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
            elif lines.roles.person and self._is_usually_filled(codes >= 0) and self._recurs(codes):
                fields["level"] = "person"
        years = self.timeline.part("year") + 1970 if self.seconds is not None and name == self.key else None
        own, found = self._holders(name, are_ids=True), None
        if kind == "code":
            found = ids.find_serials(own, None if years is None else years[codes >= 0]) or ids.find_letters(own)
        # A longer number may be a real one elsewhere, such as a card's.
        if found and (name not in self.findings or found.start <= 10**MAX_SERIAL_DIGITS):
            stored = lines.stored.get(name)
            if found.formats == (ids.PLAIN,) and (stored is None or is_number(stored)):
                fields["type"] = self._wide(stored, found.start)
            elif stored is None or is_number(stored):
                fields["type"] = "string"
            fields |= {"kind": "key", "labels": found.formats, "start": found.start}
            filled = np.append(found.used, NULL)[codes]
        elif name in self.findings or name == self.key:
            entries = Entries.of(cells, name, self.options)
            made = stand_in_fields(
                name, kind, cells, entries, entries.holders(self.people, self.rare), bool(lines.stored)
            )
            fields |= {"kind": "stand-in", **made}
            # Where some codes have letters, as postal codes may, the stand-ins must not read as numbers either.
            if set(fields["format"]) == {"#"} and own.enough(matching(words, r"\pL")):
                fields["format"] = "?" + fields["format"]
        else:
            fields |= {"kind": "stand-in", "type": "string", "format": DEFAULT_FORMAT}
            fields["start"] = first_number(name, own)
        return self._made(name, filled, parsed_as=None, **fields)

    def _is_usually_filled(self, filled: Mask) -> bool:
        """Whether most filled cells are of people who as a rule have one, as with an address and not with a remark."""
        as_a_rule = means(self.people, filled, 0) > 0.5
        return bool(2 * as_a_rule[self.people[filled]].sum() >= filled.sum())

    def _recurs(self, codes: Items) -> bool:
        """Whether people have the same value in most of their orders, as with an email and not a parcel's number."""
        filled = codes >= 0
        values, people, orders = (len(np.unique(one[filled])) for one in (codes, self.people, self.lines.orders))
        return 2 * (values - people) <= orders - people

    def _part(self, name: str) -> Column | None:
        """A column that spells out the line's number, a part of its time, or something of its person's past."""
        cells = self.lines.table[name]
        if (numbers := whole_numbers(cells)) is None:
            return None
        # Lines may be numbered 10, 20, 30.
        step = 10 if not np.nan_to_num(numbers % 10).any() else 1
        if (found := self.timeline.find(numbers / step)) is None or (step > 1 and found[0] != LINE):
            return None
        fields: dict[str, Any] = {"part": found[0], "origin": found[1], "step": str(step)}
        if found[0] == GAP and enough(numbers == np.nanmax(numbers), self.people, self.rare):
            fields["cap"] = int(np.nanmax(numbers))
        if is_text(cells.type):
            fields["format"] = "#" * min(map(len, factorize(cells)[1].to_pylist()))
        return self._made(name, kind="part", **fields)

    def _words(self, name: str, may_identify: bool) -> Column:
        codes, words = factorize(self.lines.table[name])
        level, is_word = self.lines.levels[name], is_text(self.lines.table[name].type)
        start = None if is_word else self._holders(name, are_ids=False).power_past() or _FAR_START
        firsts = np.arange(len(codes)) if level == "line" else self._units(name)
        units = codes[firsts]
        if level == "item" and 2 * len(np.unique(units)) > len(units) and (is_word or may_identify):
            return self._made(name, kind="name", start=start, **self._room(name, start))
        shown = (holders(codes + 1, self.people, len(words) + 1)[1:] >= self.rare) & self._impersonal(name, words)
        filled = units[units >= 0]
        is_varied = 2 * len(words) > len(filled) or hints.is_code(name)
        rares = firsts[~np.append(shown, True)[units]]
        lists = find_lists(words, codes, rares, self.people, self.rare) if is_word and level != "item" else None
        if may_identify and is_varied and not lists and 2 * shown[filled].sum() < len(filled) and level != "item":
            return self._identifier(name)
        labels = sorted(words.filter(to_arrow(shown)).to_pylist())
        numbers = {label: number for number, label in enumerate(labels)}
        values = np.array([*(numbers.get(word, len(labels)) for word in words.to_pylist()), NULL])[codes]
        start = start if may_identify or not pa.types.is_boolean(self.lines.table[name].type) else None
        if lists:
            return self._made(name, values, labels=labels, entries=lists.entries)._replace(lists=lists)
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
        steps = DAY, HOUR, 60, 1
        step = next(step for step in steps if not enough(filled & (seconds % step > 0), self.people, self.rare))
        others = [one for one in self.lines.table.column_names if one not in (self.lines.roles.time, *self.findings)]
        others = [one for one in others if self.options.columns.get(one) not in ("id", "text")]
        found = None if self.seconds is None else distances_of(self.lines, name, others, self.seconds, step, self.rare)
        if found:
            return self._made(name, found.values, kind="number", step=str(step), after_time=True, follows=found.follows)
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

    def _as_rate(self, column: Column, amounts: Floats, others: dict[str, Floats]) -> Column | None:
        """As one of a few exact rates of the line's or the order's value, or of another of its amounts."""
        roles, description, choices = self.lines.roles, column.description, []
        alike = [name for name in others if self.lines.levels[name] == description.level]
        bases: list[tuple[str, ...]] = [(name,) for name in alike if name not in (roles.quantity, roles.price)]
        value = (roles.price,) if roles.price_is_total or not roles.quantity else (roles.quantity, roles.price)
        if all(name in others for name in value):
            bases.append(tuple(map(str, value)))
        for per in bases:
            made = description.model_copy(update={"per": per, "origin": 0, "finer": EXACT_RATES})
            term = base_of(made, roles.price)
            base = formulas.evaluate([term.model_copy(update={"factor": 1})], others.__getitem__, self.lines.orders)
            if (rates := rates_of(amounts, base, float(description.step))) is not None:
                multiples = rounded((rates / term.factor).clip(-1e15, 1e15))
                choices.append((len(np.unique(rates)), Column(made, self._multiples(multiples, amounts, base))))
        return min(choices, key=lambda choice: choice[0])[1] if choices else None

    def _multiples(self, multiples: Counts, amounts: Floats, base: Floats) -> Counts:
        """A base of 0 does not show the multiple, so such a line gets the one that its product usually has."""
        items, shown = self.lines.items + 1, (base != 0) & ~np.isnan(amounts)
        usual = commonest(items[shown], multiples[shown], items.max() + 1)[items]
        return np.where(np.isnan(amounts), NULL, np.where(shown | (usual == NULL), multiples, usual))

    def _as_multiple(self, column: Column, numbers: dict[str, Floats], has_price: bool) -> Column:
        """As an amount a unit, or a rate of the line's or the order's value, if that takes far fewer values."""
        roles, orders, description = self.lines.roles, self.lines.orders, column.description
        amounts, step, is_summed = numbers[description.name], float(description.step), description.level == "order"
        quantity = tuple(name for name in numbers if name == roles.quantity)
        price = tuple(name for name in numbers if name == roles.price and has_price)

        def multiple(per: tuple[str, ...], finer: int = 1) -> tuple[Column, Floats, Floats]:
            """With how far each amount is then out, and what it is a multiple of."""
            made = description.model_copy(update={"per": per, "origin": 0, "finer": finer})
            base = formulas.evaluate([base_of(made, roles.price)], numbers.__getitem__, orders)
            with np.errstate(all="ignore"):
                times = rounded(np.nan_to_num(amounts / base, posinf=0, neginf=0).clip(-1e15, 1e15))
            errors = np.abs(np.nan_to_num(times * base - amounts))
            return Column(made, self._multiples(times, amounts, base)), errors, base

        def variety(column: Column) -> int:
            assert column.values is not None
            return len(groups_of(column.values)[1]) + len(groups_of(self.lines.items, column.values)[1])

        if description.name == roles.price:
            if not (roles.price_is_total and quantity):
                return column
            # A gram or a millilitre costs less than the smallest coin.
            found, errors, _ = multiple(quantity)
            is_coarse = errors.sum() > MAX_ROUNDED_AWAY * np.nansum(np.abs(amounts))
            return (
                multiple(quantity, 1000)[0]
                if is_coarse and enough(errors > 10 * step, self.people, self.rare)
                else found
            )
        value = price and (price if roles.price_is_total else quantity + price)
        choices, counted, most = [], np.nan_to_num(amounts) != 0, 0.8 * variety(column)
        for found, errors, base in map(multiple, filter(None, [value] if is_summed else [quantity, value])):
            is_exact = (errors[counted] < 0.51 * step).sum() >= MIN_REPRODUCED * counted.sum()
            # Amounts that are far smaller than the least multiple would round to 0.
            is_near = (errors < np.abs(amounts) / 2).sum() >= MIN_REPRODUCED * counted.sum()
            # Rounding to coarse multiples takes few values too, whatever the amounts have to do with the base.
            is_proportional = _is_proportional(amounts, base, 1 if is_exact else MAX_SCATTER_LEFT)
            if variety(found) < most and is_proportional and (is_exact or (is_near and not is_summed)):
                choices.append((not is_exact, variety(found), found))
        return min(choices, key=lambda choice: choice[:2])[2] if choices else column
