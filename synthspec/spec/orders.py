"""`source.orders`: all that is learned of an export of orders besides its baskets, in terms that are safe to share."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from synthspec.spec.values import Section

Level = Literal["person", "order", "item", "line"]
Whole = Annotated[int, Field(ge=-(2**62), le=2**62)]
Start = Annotated[int, Field(ge=1, le=10**18)]
LINES = "data"
"""The stem of the file that holds the lines."""
PREFIX, SUFFIX = r"(?:[$€£¥₹] ?)?", r"(?: ?[%$€£¥₹]| [^\W\d]{1,3})?"
RESERVED_STEMS = (LINES, "data.long", "data.onehot", "relaxed")


def check_stems(stems: Sequence[str]) -> None:
    """Those of joined files in the output. Some disks take names that differ only in letter case for one."""
    taken = set(RESERVED_STEMS)
    for stem in stems:
        if not re.fullmatch(r'[^\W_][^/\\:*?"<>|\x00-\x1f]{0,99}', stem):
            raise ValueError(f"{stem[:100]!r} cannot name an output file. Give that entry a plain `name`")
        if stem.casefold() in taken:
            raise ValueError(f"two output files would be called {stem}.parquet. Give that entry another `name`")
        taken.add(stem.casefold())


class Layer(Section):
    given: tuple[str, ...] = ()
    """The variables whose values make a context."""
    cells: tuple[tuple[Whole, ...], ...] = ()
    """Each is a context, and then the low end, the high end and the weight of a range of values."""
    rests: tuple[tuple[Whole, ...], ...] = ()
    """Each is a context, and then the weight of the values that it leaves to the next layer."""
    rest: float = Field(default=0, ge=0, le=2**40)
    """That weight for any other context."""

    @model_validator(mode="after")
    def _has_whole_rows(self) -> Self:
        width = len(self.given)
        if not all(len(cell) == width + 3 and cell[-3] <= cell[-2] and cell[-1] > 0 for cell in self.cells):
            raise ValueError("a cell is a value for each of `given`, a low end, a high end and a weight above 0")
        if not all(len(rest) == width + 1 and rest[-1] > 0 for rest in self.rests):
            raise ValueError("a rest is a value for each of `given`, and a weight above 0")
        return self


class Margin(Layer):
    of: str
    """The variable whose values are counted."""


class Variable(Section):
    name: str
    """What is drawn: a column, or a trait of a person, an order or a line."""
    grouped: bool = False
    """Whether later variables are given only its rough size."""
    layers: tuple[Layer, ...] = ()
    """Its distribution, from the narrowest contexts to the widest."""
    margins: tuple[Margin, ...] = ()
    """Its distribution in further contexts, which the draws are calibrated to."""


class Affinity(Section):
    given: str
    """A variable of the order, such as its month."""
    of: str = "item"
    """The product, or a trait of it, such as its price class."""
    lifts: tuple[tuple[Whole, Whole, Whole], ...] = ()
    """Each is a value of `of`, a value of the variable, and ten times the logarithm of their lift."""


class Product(Section):
    name: str
    """The item."""
    place: float = Field(default=0, ge=-100, le=100)
    """How late it comes within an order, in standard deviations."""
    cells: dict[str, str] = {}  # noqa: RUF012
    """Its cells in the other columns that name a product."""


class Term(Section):
    factor: float = 1
    """A constant."""
    columns: tuple[str, ...] = ()
    """The columns that it is multiplied by."""
    summed: bool = False
    """Whether the product is added up over the order's lines."""


class NumberStyle(Section):
    prefix: str = Field(default="", pattern=f"^{PREFIX}$")
    """A currency sign before the digits."""
    suffix: str = Field(default="", pattern=f"^{SUFFIX}$")
    """A currency sign or a unit after them."""
    mark: str = Field(default=".", pattern=r"^[.,]$")
    """The decimal mark."""
    group: str = Field(default="", pattern=r"^[.,' ]?$")
    """What stands between thousands."""
    decimals: int = Field(default=0, ge=0, le=18)
    """The least number of decimals."""


class Dialect(Section):
    separator: Literal[",", ";", "|"] = ","
    """What stands between cells."""
    encoding: Literal["cp1252", "utf-16"] | None = None
    """Null is UTF-8."""


class OrderColumn(Section):
    name: str
    """As in the source."""
    type: str = "string"
    """The Arrow type of the output column."""
    level: Level = "line"
    """What it has one value for."""
    kind: Literal["key", "item", "name", "time", "label", "number", "formula", "part", "stand-in"] = "label"
    """How its cells are made."""
    heading: bool = False
    """Whether only an order's first line has it."""
    parsed_as: str | None = None
    """For numbers and dates in a text column, the Arrow type that the text spells."""
    spelling: str | None = Field(default=None, min_length=1, max_length=100)
    """How its dates are written as text or as integers, such as %d/%m/%Y; for booleans, how `true` is."""
    style: NumberStyle | None = None
    """How a CSV file has its numbers."""
    zone: str | None = None
    """The time zone in which its times are written."""
    step: str = Field(default="1", pattern=r"^\d{1,19}(e-?\d{1,3})?$")
    """The distance between neighbouring values."""
    origin: Whole = 0
    """The value, in steps, that a `number` is drawn as a distance from."""
    after_time: bool = False
    """Whether a date is drawn as a distance from the order's time; for a person's, from that of their first."""
    follows: str | None = None
    """With `after_time`, another such date that the distance is from wherever that is filled."""
    cut: float | None = Field(default=None, ge=-1e18, le=1e18)
    """The value of an order from which an amount is drawn otherwise, as when delivery becomes free."""
    per: tuple[str, ...] = ()
    """The columns whose product a `number` is drawn as a multiple of; an order sums the price over its lines."""
    finer: Start = 1
    """How many times finer than usual those multiples are: than `step`, or for a rate of the price than 0.5%."""
    terms: tuple[Term, ...] = ()
    """What a `formula` adds up."""
    part: str | None = None
    """For `part`, what is computed, such as `weekday`, `line` or `order of the person`; `origin` is added."""
    cap: Whole | None = None
    """For `part`, the value that stands for all greater ones too."""
    missing: str | None = Field(default=None, max_length=10)
    """What a CSV file has in an empty cell, such as NULL."""
    labels: tuple[str, ...] = ()
    """For `label`, the values that enough people hold; for `key`, the formats of the ids."""
    entries: tuple[str, ...] = ()
    """For a `label` whose cells are lists, the common entries, from which its rare values are made."""
    format: str | None = Field(default=None, min_length=1, max_length=200)
    """For `stand-in`, what they look like; for `part`, a # for each digit."""
    start: Start | None = None
    """The number that ids and stand-ins count from."""
    pool: Start | None = None
    """For `stand-in`, how many there are, if they are shared among customers."""
    within: str | None = None
    """A column with a `pool` for each of its values, as each shop has its staff; or one with the same stand-ins."""


class Roles(Section):
    order: tuple[str, ...] = Field(min_length=1)
    """The columns that name an order."""
    item: str
    """The column that names the product."""
    person: str | None = None
    """The column that names the customer."""
    time: str | None = None
    """The column that says when the order was placed."""
    quantity: str | None = None
    """The column with the number of units in a line."""
    price: str | None = None
    """The column with the price of a unit, or with `price_is_total` of the whole line."""
    price_is_total: bool = False
    """Whether `price` is already multiplied by the quantity."""


class Period(Section):
    first: Annotated[int, Field(ge=-(10**6), le=10**7)]
    """The first day of orders, counted from 1970."""
    days: Annotated[int, Field(ge=1, le=10**7)]
    """How many days they span."""
    step: Annotated[int, Field(ge=1, le=86_400)]
    """The seconds between neighbouring times."""


class LinkedFile(Section):
    name: str
    """The stem of its output file."""
    key: str | None = None
    """The column that it has one row for each value of; null for the lines."""
    columns: dict[str, str]
    """Its columns in order, each with the name that it has among the joined ones."""
    text: tuple[str, ...] = ()
    """Those that it stores as text, whatever they spell."""
    dialect: Dialect = Dialect()
    """How its CSV copy is written."""


class Orders(Section):
    roles: Roles
    """Which column says what."""
    columns: tuple[OrderColumn, ...]
    """The columns of the output."""
    period: Period | None = None
    """When the orders fall."""
    monthly_worth: dict[int, Annotated[float, Field(ge=-1e18, le=1e18)]] = {}  # noqa: RUF012
    """The mean value of an order in each month from 1970 on, in steps of price and quantity."""
    returned: float | None = Field(default=None, ge=0, le=1)
    """Not used; early specs have it."""
    returning: float | None = Field(default=None, ge=0, le=5)
    """Not used; early specs have it."""
    repeats: float | None = Field(default=None, ge=0, le=1)
    """The share of the items in people's later orders that they have had before."""
    habitual: float | None = Field(default=None, ge=0, le=1)
    """The share of those repeats whose person has had the item three times before."""
    products: tuple[Product, ...] = ()
    """The items that enough people hold. Variables and affinities refer to them by their places here."""
    variables: tuple[Variable, ...] = ()
    """The distributions, in the order in which they are drawn."""
    totals: tuple[Margin, ...] = ()
    """The distributions of the orders' values and units, which the quantities are calibrated to."""
    affinities: tuple[Affinity, ...] = ()
    """Which products go with which orders."""
    files: tuple[LinkedFile, ...] = ()
    """With `source.join`, the files that the columns are split into: the lines', and then the joined ones."""
    sorted_by: Literal["time", "item"] | None = None
    """`time` sorts all the lines, whichever order they are of, and `item` those of each order."""
    dialect: Dialect = Dialect()
    """How the CSV copy of the lines is written."""

    @model_validator(mode="after")
    def _files_join(self) -> Self:
        if self.files and (self.files[0].name, self.files[0].key) != (LINES, None):
            raise ValueError(f"the first of its files holds the lines, so it is named {LINES} and has no key")
        check_stems([file.name for file in self.files[1:]])
        names = {column.name for column in self.columns}
        for place, file in enumerate(self.files[1:], 1):
            earlier = {name for other in self.files[:place] for name in other.columns.values()}
            if file.key not in names & earlier & {*file.columns.values()}:
                raise ValueError(f"the key of {file.name} must be a column of that file and of an earlier one")
        return self

    @model_validator(mode="after")
    def _names_its_own_columns(self) -> Self:
        roles, names = self.roles, {column.name for column in self.columns}
        used = [*roles.order, roles.item, roles.time, roles.quantity, roles.price]
        used += [name for column in self.columns for term in column.terms for name in term.columns]
        used += [name for column in self.columns for name in (*column.per, column.within, column.follows)]
        if unknown := [name for name in used if name is not None and name not in names]:
            raise ValueError(f"{unknown[0]!r} is none of its columns")
        if roles.time is not None and self.period is None:
            raise ValueError("a time column needs a period")
        return self
