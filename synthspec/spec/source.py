"""The `source` section of a spec."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    field_validator,
    model_validator,
)

from synthspec.spec.orders import Level, Orders, check_stems
from synthspec.spec.values import Amount, Quantity, Section

Layout = Literal["baskets", "long", "orders", "onehot", "table"]
Treatment = Literal["drop", "id", "personal", "text"]
MAX_DECIMALS = 20

Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str | int) else names)]
Position = Annotated[int, Field(gt=-(2**63), lt=2**63 - 1)]
Piece = tuple[Position, Position, Annotated[int, Field(gt=0, lt=2**40)]]


class Formula(Section):
    """A column's value, from others of its row. It is rounded to the column's step, and blank if any of them is."""

    sum: Names = ()
    """The columns to add up."""
    minus: Names = ()
    """With `sum`, the columns to take away."""
    product: Names = ()
    """The columns to multiply."""
    discount: str | None = None
    """With `product`, a column that holds the share to take off, from 0 to 1."""
    times: float = 1
    """A constant factor."""
    unit: Literal["days", "hours", "minutes", "seconds"] = "days"
    """What a number counts, in a sum with dates."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.sum) == bool(self.product) or (self.minus and self.product) or (self.discount and self.sum):
            raise ValueError("a formula is either a `sum`, perhaps with `minus`, or a `product`")
        return self

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.sum, *self.minus, *self.product, *filter(None, [self.discount]))


class ColumnOptions(Section):
    type: Literal["number", "date", "text"] | None = None
    """What the column holds, whatever it looks like."""
    personal: bool | None = None
    """Whether it gets stand-ins. False treats it as if nothing personal had been found, and `bins` implies that."""
    at_least: Names = ()
    """A rule: in no row is the value below that of these columns."""
    formula: Formula | None = None
    """A rule: the value is computed from other columns."""
    free_of: Names = ()
    """Learn no rule that ties this column to these."""
    split: str | None = Field(default=None, min_length=1)
    """The separator between the values of a multi-valued cell."""
    bins: PositiveInt | None = None
    """How many ranges a number or date column is cut into."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers leave it in doubt."""
    date_format: str | None = None
    """How dates are written, where they leave it in doubt: %d/%m/%Y."""
    values: Names = ()
    """With `privacy.epsilon`, the column's categories, as public knowledge."""
    range: tuple[str, str] | None = None
    """With `privacy.epsilon`, the least and the greatest number or date, as public knowledge."""
    level: Level | None = None
    """In `orders`, what the column has one value for; by default it is detected."""


class Bin(Section):
    """One item of a number or date column. All positions are whole multiples of the column's `step`."""

    first: Position | None = None
    """The least value that falls in this bin; null is unbounded."""
    last: Position | None = None
    """The greatest value that falls in this bin; null is unbounded."""
    draws: tuple[Piece, ...] = Field(min_length=1)
    """What values are drawn from: ranges, each as low, high and weight."""


class Leaf(Section):
    """What a bin's values are drawn from, in the rows that hold certain items."""

    items: tuple[str, ...] = Field(min_length=1)
    """The bin, and then the other items."""
    draws: tuple[Piece, ...] = ()
    """Ranges, each as low, high and weight."""
    others: Annotated[int, Field(ge=0, lt=2**40)] = 0
    """The weight of the bin's other values."""


class ColumnDescription(Section):
    """A table column, in terms that are safe to share."""

    name: str
    type: str = "string"
    """The Arrow type of the output column."""
    kind: Literal["text", "list", "ordered", "id", "computed"] = "text"
    """One text value a row, several, a binned number or date, `id` (renumbered, or given stand-ins), or computed."""
    split: str | None = Field(default=None, min_length=1)
    """For several values in a text cell, the separator."""
    parsed_as: str | None = None
    """For `ordered` in a text column, the Arrow type that the text spells."""
    step: str = Field(default="1", pattern=r"^\d{1,19}(e-?\d{1,3})?$")
    """For `ordered`, the distance between neighbouring values; dates and times count in their type's unit."""
    bins: tuple[Bin, ...] = ()
    """For `ordered`, the items, ascending."""
    values: tuple[Piece, ...] = ()
    """For `ordered`, where there is nothing between its values: those that are drawn, in place of a bin's ranges."""
    leaves: tuple[Leaf, ...] = ()
    """For `ordered`, draws that depend on the rest of the row. The first leaf whose items it holds applies."""
    far: tuple[Annotated[str, Field(pattern=r"^-?\d{1,20}(\.\d{1,20})?(e[-+]?\d{1,3})?$")], ...] = ()
    """For `ordered`, values too far out to count in steps, such as a fill value; ascending."""
    spelling: str | None = Field(default=None, min_length=1, max_length=100)
    """How its dates are written as text or as integers, such as %d/%m/%Y; for booleans, how `true` is."""
    decimals: int = Field(default=0, ge=0, le=MAX_DECIMALS)
    """How many decimals its numbers have as text, zeros included."""
    zone: str | None = None
    """The time zone in which its times are written."""
    day: Annotated[int, Field(gt=0, lt=2**62)] | None = None
    """With `times` or `weekdays`, the steps in a day."""
    times: tuple[Piece, ...] = ()
    """What local times of day are drawn from."""
    weekdays: tuple[NonNegativeInt, ...] = Field(default=(), max_length=7)
    """The weights of the days, from Monday."""
    follows: str | None = None
    """An earlier column, to which this one stays close."""
    gaps: tuple[Piece, ...] = ()
    """With `follows`, what the difference is drawn from."""
    at_least: Names = ()
    """The columns that it is never below."""
    above: Names = ()
    """The columns that it is always above."""
    formula: Formula | None = None
    """For `computed`, how."""
    levels: tuple[str, ...] | None = None
    """For ordered categories, their order."""
    format: str | None = Field(default=None, min_length=1, max_length=200)
    """For `id`, what its stand-ins look like, such as `{First} {Last}` or `C-####`; with none, it is renumbered."""
    start: Annotated[int, Field(ge=1, le=10**18)] | None = None
    """For `id`, the number that it, or its made-up people, count from; for dates, the first year."""
    blanks: float = Field(default=0, ge=0, le=1)
    """For `id`, the share of cells that are empty."""
    repeats: int = Field(default=1, ge=1, le=10**9)
    """For stand-ins, how many rows each made-up person has."""
    entries: float = Field(default=1, ge=1, le=100)
    """For stand-ins in lists, the mean length of a list that is not empty."""


class Support(Section):
    items: tuple[str, ...] = Field(min_length=1)
    """A frequent itemset."""
    support: Annotated[int, Field(gt=0, lt=2**40)]
    """How many of `source.rows` contain it."""
    up_to: Annotated[int, Field(gt=0, lt=2**40)] | None = None
    """The end of a range that begins at `support`, where the exact number would give a row away."""


def stem_of(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


class Join(Section):
    path: Path
    """A file with one row for each value of the key, relative to the spec file that names it."""
    key: str
    """The column that refers to it, in the lines or in a file joined before it."""
    references: str | None = None
    """What the file itself calls that column, if not the same."""
    name: str | None = None
    """The stem of its output file; by default its own."""

    @property
    def stem(self) -> str:
        return stem_of(self.path) if self.name is None else self.name


class SourceOptions(Section):
    path: Path | None = None
    """The data file, relative to the spec file that names it."""
    layout: Literal["auto"] | Layout = "auto"
    """How the file holds its transactions; auto decides where there is no doubt, and otherwise asks."""
    id: str | tuple[str, ...] | None = None
    """The column or columns that name a transaction; in `long` and `orders`, the basket key."""
    item: str | None = None
    """In `long` and `orders`, the item column; in `baskets`, the column that lists the items."""
    count: str | None = None
    """The column with each row's number of duplicates."""
    person: str | Literal[False] | None = None
    """The column that says who a record is about: the unit of privacy. By default it is detected; false is the row."""
    time: str | None = None
    """In `orders`, the column that says when the order was placed; by default it is detected."""
    join: tuple[Join, ...] = ()
    """In `orders`, further files, joined to the lines in turn: [{path: orders.csv, key: orderID}]. Each comes back."""
    ignore: Names = ()
    """Placeholder items, such as NONE."""
    exclude: Names = ()
    """Ids of records to drop before anything is learned."""
    columns: dict[str, ColumnOptions | Treatment] = {}  # noqa: RUF012
    """How to treat each column: options, or drop, id (renumber it), personal (stand-ins) or text (keep its values)."""
    learn_rules: bool = True
    """Whether the rules that a table keeps are learned, and kept as hard rules."""
    holdout: Amount | Annotated[Path, PlainSerializer(str)] | None = Field(default=None, union_mode="left_to_right")
    """A share of the rows or a file: real rows kept from the generator, the report's yardstick."""
    separator: str | None = None
    """The character between cells, or `tab` or `space`; by default it is detected."""
    header: bool | None = None
    """Whether the first row names the columns; by default it is detected."""
    encoding: str | None = None
    """The text encoding, when it is not UTF-8, UTF-16 or Windows-1252."""
    multiline: bool | None = None
    """With `privacy.epsilon`, whether a quoted cell may hold line breaks. A run asks where it is in doubt."""
    blank_person: Literal["guest", "same"] | None = None
    """With `privacy.epsilon`, whose a line with no person is: a guest's, or that of its basket's other lines."""
    sheet: str | None = None
    """The workbook's sheet, when several hold data."""
    rows: PositiveInt | None = None
    """With no source file, the size that `support` and `source.itemsets` refer to; or else, σ′ and the pins."""
    itemsets: tuple[Support, ...] | None = None
    """With no source file, its frequent itemsets, which act as mined ones do. `synthspec extract` writes them."""
    table: tuple[ColumnDescription, ...] = ()
    """With no source file, the columns of the table to generate. `synthspec extract` writes them."""
    orders: Orders | None = None
    """With no source file, all that orders have besides their baskets. `synthspec extract` writes it."""
    exclusions: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """With no source file, for a value of the table, those that it never meets. `synthspec extract` writes them."""

    @field_validator("holdout", mode="before")
    @classmethod
    def _number_is_no_path(cls, written: Any) -> Any:
        return Quantity.parse(written) if re.fullmatch(r"[-+\d.\s]+%?", str(written)) else written

    @field_validator("join")
    @classmethod
    def _stems_differ(cls, entries: tuple[Join, ...]) -> tuple[Join, ...]:
        check_stems([entry.stem for entry in entries])
        return entries

    @field_validator("person", mode="before")
    @classmethod
    def _false_is_no_column(cls, written: Any) -> Any:
        """A spec file's words arrive as text."""
        return False if written in ("false", "False", "FALSE") else written

    @property
    def paths(self) -> list[Path]:
        """Every file or folder that is read."""
        named = (self.path, self.holdout, *(entry.path for entry in self.join))
        return [path for path in named if isinstance(path, Path)]

    @property
    def stems(self) -> list[str]:
        """Those of the joined files in the output."""
        return [file.name for file in self.orders.files[1:]] if self.orders else [entry.stem for entry in self.join]

    @property
    def keys(self) -> tuple[str, ...]:
        """`id`, always as a tuple."""
        return (self.id,) if isinstance(self.id, str) else self.id or ()
