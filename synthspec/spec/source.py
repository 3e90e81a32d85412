"""The `source` section of a spec."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from synthspec.spec.values import Amount, Section


class ColumnOptions(Section):
    split: str | None = None
    """The separator between the values of a multi-valued cell."""
    bins: PositiveInt | None = None
    """How many ranges a number or date column is cut into."""


class SourceOptions(Section):
    path: Path | None = None
    """The data file, relative to the spec file that names it."""
    layout: Literal["auto", "baskets", "long", "onehot", "table"] = "auto"
    id: str | tuple[str, ...] | None = None
    """The column or columns that name a transaction; in `long`, the basket key."""
    item: str | None = None
    """In `long`, the item column."""
    count: str | None = None
    """The column with each row's number of duplicates."""
    ignore: tuple[str, ...] = ()
    """Placeholder items, such as NONE."""
    exclude: tuple[str, ...] = ()
    """Ids of records to drop before anything is learned."""
    columns: dict[str, ColumnOptions | Literal["drop"]] = {}  # noqa: RUF012
    """In `table`, how to treat each column."""
    holdout: Amount | Path | None = None
    """A share of the rows or a file: real rows kept from the generator, the report's yardstick."""
    separator: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
