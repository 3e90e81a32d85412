"""All that is decided about a file before it is read. `detect` makes the plan, and `records` follows it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from synthspec.core.errors import SpecError
from synthspec.core.messages import counted, note
from synthspec.source.formats import Container
from synthspec.source.formats.delimited import Grid
from synthspec.source.formats.frame import Frame, listing, note_repeats
from synthspec.spec.source import Layout, SourceOptions

Use = Literal["items", "kept", "binned", "stand-ins", "renumbered", "computed", "key", "count", "left out"]
# The layouts with one item a row, whose rows a key groups.
LONG_LAYOUTS = ("long", "orders")
_IN_WORDS = {
    "baskets": "baskets",
    "long": "long, one item a row",
    "orders": "orders, one line a row",
    "onehot": "one-hot",
    "table": "a table",
}


@dataclass(frozen=True)
class Plan:
    layout: Layout
    keys: tuple[str, ...] = ()
    count: str | None = None
    items: tuple[str, ...] = ()
    """The columns that items come from."""
    unused: tuple[str, ...] = ()
    item_separator: str | None = None
    """What parts the items within a cell, where one column of text holds the baskets."""
    has_quantities: bool = False
    """Whether those items are written with a quantity, as in `2 x milk`."""
    fills_keys: bool = False
    """Whether the key stands only on each basket's first row, and holds for the rows below."""
    people: tuple[str, ...] = ()
    """The columns that may say who a record is about. Which of them groups the others shows only in the whole file."""
    grid: Grid | None = None
    """None where the format has columns of its own."""
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    @property
    def headed(self) -> bool | None:
        return self.grid and bool(self.grid.header)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.keys, *filter(None, [self.count]), *self.items]))

    def filled(self, frame: Frame) -> Frame:
        """The frame with the key on every row."""
        return frame.filled_down(self.keys) if self.fills_keys else frame

    def keyed_by(self, *keys: str) -> "Plan":
        return replace(self, keys=keys, items=tuple(name for name in self.items if name not in keys))

    def counted_by(self, count: str) -> "Plan":
        return replace(self, count=count, items=tuple(name for name in self.items if name != count))

    def using(self, layout: Layout, *items: str) -> "Plan":
        """With items from these columns alone."""
        used = set(items)
        return replace(self, layout=layout, items=items, unused=tuple(name for name in self.items if name not in used))

    def long(self, item: str) -> "Plan":
        """With one item a row. Orders stay orders, whose other columns are all in `unused`."""
        return self.using("orders" if self.layout == "orders" else "long", item)

    def describe(self) -> str:
        """In words that name no item: the columns of a one-hot file are items, and may be rare."""
        parts = {
            _IN_WORDS[self.layout]: True,
            f"{'basket key' if self.layout in LONG_LAYOUTS else 'id'} {listing(self.keys)}": self.keys,
            f"items in {listing(self.items)}": self.layout in LONG_LAYOUTS,
            f"counts in {self.count!r}": self.count,
            f"not using {listing(self.unused)}": self.unused and self.layout != "orders",
        }
        return "; ".join(words for words, applies in parts.items() if applies)

    def announce(self, records: int, options: SourceOptions) -> None:
        """Tell the user what the spec left to be guessed."""
        if self.grid:
            note_grid(self.grid)
        if self.item_separator:
            note(f"The cells of {self.items[0]!r} are split into items at {self.item_separator!r}.")
        if self.has_quantities:
            note(f"The quantities in {self.items[0]!r}, as in `2 x`, are no part of the items' names.")
        if self.fills_keys:
            note(f"Rows with no {listing(self.keys)} belong to the one above them.")
        if options.layout == "auto" or self.unused or (self.keys, self.count) != (options.keys, options.count):
            note(f"Read {counted(records, 'record')} as {self.describe()}.")


class DoubtError(SpecError):
    """The file can be read in more than one way. `likely` is the best guess, which `init` writes down for review."""

    def __init__(self, message: str, likely: Plan | None = None) -> None:
        super().__init__(message)
        self.likely = likely


def framed(file: Container, grid: Grid | None) -> Frame:
    return file if isinstance(file, Frame) else file.framed(grid or Grid())


def note_grid(grid: Grid) -> None:
    if grid.title:
        note(f"Skipping the title or notes above the data, down to line {grid.title}.")
    if grid.header_rows > 1:
        note(f"The header has {grid.header_rows} rows, down to line {grid.header}.")
    note_repeats(grid.names)
    if grid.units:
        note(f"Skipping line {grid.units}, which holds units.")
    if grid.totals:
        note("Skipping the last row, which holds totals.")
    if grid.ids_guessed:
        note("The first cell of each line never recurs, so it is taken for an id; `source.id: []` makes it an item.")


class ColumnUse(NamedTuple):
    """What is done to a column of the source, for the report and for `init`."""

    name: str
    use: Use
    reason: str = ""
    """A few shareable words, such as "holds email addresses"."""
