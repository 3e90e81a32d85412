"""What one cell means, by its own value and its column's declaration. No type is inferred from other cells."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from synthspec.core.errors import SpecError
from synthspec.source import hints, printed
from synthspec.source.arrays import as_text, cast, clean, named_type, texts
from synthspec.source.codecs.table.parse import boolean_spelling
from synthspec.source.formats.objects import COLLECTIONS
from synthspec.spec.private import undeclared
from synthspec.spec.source import MAX_DECIMALS, ColumnDescription, ColumnOptions

MAX_TICKS = 10**15
BLANK, UNREAD = -(2**62), -(2**62) - 1
_BOOLEANS = (("false", "true"), ("False", "True"), ("FALSE", "TRUE"))
_DAY_FORMAT = r"(%[YymdbB]|[^%]){1,40}"
_EPOCH = date(1970, 1, 1)
Meaning = TypeVar("Meaning")


def word(cell: Any) -> str:
    """The cell as cleaned text, empty if it is missing. The float 7.0 is 7, and a flag is true or false."""
    if type(cell) is str:
        # JSON can spell half a character, which no file can be written with.
        return clean(cell if cell.isascii() else cell.encode(errors="replace").decode())
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() else repr(float(cell))
    try:
        return word(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))
    except (RecursionError, ValueError):
        return "?"


def words(cell: Any, split: str | None) -> list[str]:
    """The entries of a list, or the parts of a text, less the empty ones."""
    if not isinstance(cell, COLLECTIONS):
        text = word(cell)
        is_printed = split == "," and printed.are_lists([text])
        cell = printed.entries(text) if is_printed else text.split(split) if split else [text]
    return [one for one in map(word, cell) if one]


def remembering(read: Callable[[Any], Meaning]) -> Callable[[Any], Meaning]:
    """`read`, once for each value. Only where equal values of a type are written alike: 1.0 and 1.00 need not be."""
    known = lru_cache(2**16, typed=True)(read)
    return lambda cell: known(cell) if type(cell) in (str, int, float) else read(cell)


@dataclass(frozen=True)
class DeclaredColumn:
    """A table's column as the spec has it. All of it is public."""

    description: ColumnDescription
    options: ColumnOptions
    ticks: tuple[int, int] = (0, 0)
    """The range of a number or date, in steps."""

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def items(self) -> list[str]:
        return [f"{self.name}={clean(value)}" for value in self._listed.values() or self.options.values]

    @property
    def is_open(self) -> bool:
        """Whether its values have to be found."""
        return self.description.kind in ("text", "list") and not self.options.values

    def names(self, cell: Any) -> list[str]:
        """The cell's words, as column=value."""
        held = words(cell, self.options.split) if self.description.kind == "list" else [word(cell)]
        if self._listed:
            held = [self._listed.get(self._meaning(cell), one) for one in held]
        return [f"{self.name}={one}" for one in held if one]

    @cached_property
    def _listed(self) -> dict[Any, str]:
        """Booleans and numbers by what they mean, since a cell may spell them otherwise than the spec."""
        if self.description.type == "bool":
            return {value.lower(): value for value in self.options.values}
        if self.options.type != "number":
            return {}
        # Their items are named as the written numbers read back.
        numbers = cast(texts(self.options.values), named_type(self.description.type))
        return dict(zip(map(Decimal, self.options.values), as_text(numbers).to_pylist(), strict=True))

    def _meaning(self, cell: Any) -> Any:
        with suppress(ArithmeticError):
            return number if (number := self._number(cell)).is_finite() else None
        return word(cell).lower()

    def _number(self, cell: Any) -> Decimal:
        has_comma = self.options.decimal == "," and isinstance(cell, str)
        return Decimal(word(cell).replace(".", "").replace(",", ".") if has_comma else word(cell))

    def tick(self, cell: Any) -> int:
        """A value outside the range counts as its nearest end. `BLANK` and `UNREAD` are below any range."""
        (low, high), text = self.ticks, word(cell)
        with suppress(ValueError, ArithmeticError):
            if self.description.type == "date32":
                return min(max((self._day(text) - _EPOCH).days, low), high)
            return round(min(max(self._number(cell) / Decimal(self.description.step), Decimal(low)), Decimal(high)))
        return BLANK if text.lower() in hints.MISSING else UNREAD

    def _day(self, text: str) -> date:
        if self.options.date_format:
            with suppress(ValueError):
                return datetime.strptime(text, self.options.date_format).date()
        return date.fromisoformat(text[:10])


def declared(name: str, how: ColumnOptions | str) -> DeclaredColumn:
    if how == "id":
        return DeclaredColumn(ColumnDescription(name=name, type="int64", kind="id"), ColumnOptions())
    options = how if isinstance(how, ColumnOptions) else ColumnOptions()
    if options.range:
        return _ranged(name, options, *options.range)
    if options.at_least:
        raise SpecError(undeclared(f"source.columns.{name}", ["range: [LOW, HIGH]  # at_least compares ranges"]))
    if options.values and options.type == "number" and not options.split:
        return _listed_numbers(name, options)
    if options.bins or options.decimal or options.date_format or getattr(options, "type", None) in ("number", "date"):
        raise SpecError(undeclared(f"source.columns.{name}", ["range: [LOW, HIGH]"]))
    if options.split:
        return DeclaredColumn(ColumnDescription(name=name, kind="list", split=options.split), options)
    if tuple(sorted(options.values)) in _BOOLEANS and not options.type:
        spelling = boolean_spelling(options.values[0])
        return DeclaredColumn(ColumnDescription(name=name, type="bool", spelling=spelling), options)
    whole = all(value.isascii() and value.isdecimal() and str(int(value[:18])) == value for value in options.values)
    return DeclaredColumn(ColumnDescription(name=name, type="int64" if options.values and whole else "string"), options)


def _listed_numbers(name: str, options: ColumnOptions) -> DeclaredColumn:
    if not all(re.fullmatch(r"-?\d{1,18}(\.\d{1,18})?", value, re.ASCII) for value in options.values):
        raise SpecError(f"with type: number, source.columns.{name}.values needs plain digits: [0.00, 9.99].")
    places = [len(value.partition(".")[2]) for value in options.values]
    description = ColumnDescription(name=name, type="double" if any(places) else "int64", decimals=min(places))
    return DeclaredColumn(description, options)


def _ranged(name: str, options: ColumnOptions, low: str, high: str) -> DeclaredColumn:
    """The ends say the type: whole numbers, as many decimals as they have, or dates."""
    with suppress(ValueError, ArithmeticError):
        if low[4:5] == low[7:8] == "-":
            kind, step, places = "date32", "1", 0
            first, last = ((date.fromisoformat(end) - _EPOCH).days for end in (low, high))
        else:
            places = max(0, *(-int(Decimal(end).as_tuple().exponent) for end in (low, high)))
            kind, step = ("double", f"1e-{places}") if places else ("int64", "1")
            first, last = (int(Decimal(end).scaleb(places)) for end in (low, high))
        if -MAX_TICKS <= first <= last <= MAX_TICKS:
            # The time of day is not kept, so a format that has one cannot be filled in.
            spelling = options.date_format if re.fullmatch(_DAY_FORMAT, options.date_format or "") else None
            description = ColumnDescription(
                name=name,
                type=kind,
                kind="ordered",
                step=step,
                at_least=options.at_least,
                spelling=spelling,
                decimals=min(places, MAX_DECIMALS),
            )
            return DeclaredColumn(description, options, (first, last))
    raise SpecError(
        f"source.columns.{name}.range needs the least value and then the greatest, of up to 15 digits: "
        "[0, 120], [0.00, 99.99] or [2020-01-01, 2024-12-31]."
    )
