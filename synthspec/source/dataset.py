"""`Source`: the real rows, and how other rows are read so as to be compared with them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Hashes, Itemsets, Transactions, starts_of
from synthspec.core.messages import note
from synthspec.source.arrays import clean, factorize, list_cells, to_numpy
from synthspec.source.codecs import Codec
from synthspec.source.codecs.baskets import BasketCodec
from synthspec.source.codecs.orders import OrdersCodec
from synthspec.source.codecs.orders.columns import Describer
from synthspec.source.codecs.orders.levels import Lines
from synthspec.source.codecs.orders.spelling import dialect_of
from synthspec.source.codecs.table import TableCodec
from synthspec.source.included import IncludedRows
from synthspec.source.keys import find_ids
from synthspec.source.personal import Finding
from synthspec.source.personal.numbering import Taken
from synthspec.source.plan import ColumnUse
from synthspec.source.readback import Reader
from synthspec.source.records import Named
from synthspec.source.vocabulary import Vocabulary
from synthspec.spec.orders import LinkedFile, Orders
from synthspec.spec.source import Layout

# Saved models and reports hold the digest, so what goes into it is fixed, whatever a column's description gains.
_DIGESTED = {"name", "type", "kind", "split", "parsed_as", "step", "bins"}


@dataclass(frozen=True, eq=False)
class ReadBack(Transactions):
    """Synthetic rows as read from a file or table, with what their item numbers leave unsaid."""

    values: Hashes | None
    """For each row of a table, a hash of its numbers and dates."""
    rare_names: int
    """How many of the source's rare items the file calls by their real names."""

    def take(self, chosen: NDArray) -> Self:
        return replace(super().take(chosen), values=None if self.values is None else self.values[chosen])


@dataclass(frozen=True, eq=False)
class Source:
    rows: Transactions
    """What may be learned from: after `exclude` and `holdout`, with rare items under stand-in names."""
    vocabulary: Vocabulary
    """Covers the holdout too, so its catalog may be longer than that of `rows`."""
    reader: Reader
    holdout: Transactions | None = None
    person: str | None = None
    """The column that says who a record is about; None when each row counts as a person."""
    people: Counts | None = None
    """With `person`, the number of the person behind each of `rows`. A row that names nobody is its own person."""
    holdout_people: Counts | None = None
    """The same for a holdout share, numbered from 0 again. None for a holdout file, whose people are not read."""
    columns: tuple[ColumnUse, ...] = ()
    """Empty when the file has no named columns, or when its columns are the items."""
    personal: dict[str, pa.Array] = field(default_factory=dict)
    """The distinct values of each personal column as text, over every record of the file."""
    findings: dict[str, Finding] = field(default_factory=dict)
    """Why each personal column is taken to be one."""
    repeated_items: int = 0
    """How many records name an item more than once."""
    ids: pa.Table | None = None
    """The key of each of `records`."""
    records: Itemsets = field(default_factory=Itemsets.of)
    """Every record of the file once, excluded ones too. An item that `rows` lacks has a number past its catalog."""
    lines: Lines | None = None
    """Of orders, the lines of `rows`, with the role and the level of each column."""
    holdout_lines: pa.Table | None = None
    """Those of a holdout share, in the same columns."""
    orders: Describer | Orders | None = None
    """How the lines are to be described; or with no file, the description that the spec has."""
    files: tuple[LinkedFile, ...] = ()
    """With `source.join`, the file that each column of the lines is from."""
    included: IncludedRows = field(default_factory=IncludedRows)
    """The rows that the spec adds. Their new items are known to the codec and to reading back, and to no model."""

    def including(self, rows: tuple[tuple[str, ...], ...]) -> Self:
        if not rows:
            return self
        source = replace(self, included=IncludedRows.of(rows, self.rows.catalog, self.vocabulary.schema))
        codec = source.codec
        for name in source.included.new_items:
            if hint := source._as_product(name):
                raise SpecError(f"constraints.include: the source has no item {name!r}.{hint}")
            if isinstance(codec, OrdersCodec) and name in codec.aliases.values():
                raise SpecError(f"constraints.include: the items are numbers, so a new one cannot be {name!r}.")
        return source

    @cached_property
    def written_vocabulary(self) -> Vocabulary:
        """That of synthetic rows as they are read back."""
        return self.vocabulary.with_public(self.included.new_items) if self.included.new_items else self.vocabulary

    @property
    def layout(self) -> Layout:
        return self.reader.plan.layout

    @property
    def unit(self) -> Literal["row", "order"]:
        """What a row is called."""
        return "order" if self.layout == "orders" else "row"

    @property
    def is_table(self) -> bool:
        return self.layout == "table"

    @cached_property
    def codec(self) -> Codec:
        catalog, schema = self.rows.catalog, self.vocabulary.schema
        if self.included.new_items:
            catalog = catalog.followed_by(Vocabulary.of(self.included.new_items, schema).catalog)
        if isinstance(self.orders, Describer):
            # It loads numba, which reading a source does not need.
            from synthspec.source.codecs.orders.learn import learn

            dialect = dialect_of(self.reader.plan.separator, self.reader.plan.encoding)
            model = learn(self.orders).model_copy(update={"files": self.files, "dialect": dialect})
            return OrdersCodec(catalog, model, self._with_secret(Taken.of(self.personal, self.orders.ids())))
        if self.orders:
            return OrdersCodec(catalog, self.orders)
        if self.is_table:
            return TableCodec(catalog, replace(schema, taken=self._with_secret(schema.taken)), self.included)
        return BasketCodec(catalog)

    def _with_secret(self, taken: Taken) -> Taken:
        """From the rows in their order, which nothing shareable shows and no seed changes."""
        return replace(taken, secret=int.from_bytes(hashlib.sha256(self.rows.hashes.data).digest()[:8]))

    @cached_property
    def digest(self) -> str:
        """Of the content, whatever its container or layout."""
        described = [column.model_dump_json(include=_DIGESTED) for column in self.vocabulary.schema.columns]
        digest = hashlib.sha256(repr((self.vocabulary.catalog.names, self.vocabulary.secret, described)).encode())
        for rows in (self.rows, self.holdout or Itemsets.of()):
            digest.update(len(rows).to_bytes(8, "little"))
            digest.update(rows.starts.data)
            digest.update(rows.items.data)
        if self.lines:
            for name in self.lines.table.column_names:
                codes, words = factorize(self.lines.table[name])
                digest.update(repr((name, words.to_pylist())).encode())
                digest.update(codes.data)
        return digest.hexdigest()

    def item(self, name: str) -> int:
        """The number of the item that a spec names. In a table, `age=39` names the bin that holds 39."""
        known, size = self.vocabulary.numbers, len(self.rows.catalog)
        found = clean(name)
        if found not in known:
            found = self.vocabulary.schema.resolve(found)
            if known.get(found, size) < size and ".." in found.partition("=")[2]:
                note(f"A rule names a value inside a bin, so it is applied to all of {found}.")
        if known.get(found, size) >= size:
            names = [known_name for known_name, number in known.items() if number < size]
            hint = self._as_product(found) or self.vocabulary.schema.suggestion(found, names)
            form = " Items of a table are written column=value." if self.is_table and "=" not in name else ""
            raise SpecError(f"the source has no item {name!r}.{hint}{form}")
        return known[found]

    def _as_product(self, name: str) -> str:
        """The end of a message, for a product's description where the items are its codes."""
        if isinstance(codec := self.codec, OrdersCodec):
            for product in codec.model.products:
                if name in product.cells.values():
                    return f" Items are values of {codec.model.roles.item!r}, where {name!r} is {product.name!r}."
        return ""

    def transactions(self, ids: Iterable[str]) -> Itemsets:
        """The records with these ids, less any that holds an item which no generated row can."""
        found = self.records.take(find_ids(self.ids, list(ids)))
        return found.take(~found.holds_past(len(self.rows.catalog)))

    def encode(self, table: pa.Table) -> Transactions:
        """The inverse of the codec. Items that the source lacks extend the catalog."""
        is_baskets = not (self.is_table or self.orders) and "items" in table.column_names
        rows = self._as_decoded(table["items"]) if is_baskets else None
        return rows or self._numbered(self.reader.decoded(table, self.vocabulary.schema))

    def _as_decoded(self, baskets: pa.ChunkedArray) -> Transactions | None:
        """Baskets of known items in catalog order, as the codec writes them, need no cleaning or sorting."""
        if baskets.num_chunks > 1:
            # Together, the chunks may hold more text than one array can.
            parts = [self._as_decoded(pa.chunked_array([chunk])) for chunk in baskets.chunks]
            known = [part for part in parts if part is not None]
            return Transactions.over(self.rows.catalog, Itemsets.concat(known)) if len(known) == len(parts) else None
        lengths, cells = list_cells(baskets)
        words, size, number_of = cells.dictionary_encode(), len(self.rows.catalog), self.written_vocabulary.numbers
        numbers = np.array([number_of.get(name, size) for name in words.dictionary.to_pylist()], np.int32)
        if cells.null_count or numbers.max(initial=0) >= size:
            return None
        starts, items = starts_of(lengths), numbers[to_numpy(words.indices, np.int32)]
        ordered = np.ones(len(items) + 1, bool)
        np.greater(items[1:], items[:-1], out=ordered[1:-1])
        ordered[starts] = True
        return Transactions(starts, items, self.rows.catalog) if ordered.all() else None

    def read_like(self, path: Path) -> ReadBack:
        """A file of synthetic rows, in this source's item numbers."""
        return self._numbered(self.reader.synthetic(path, self.written_vocabulary))

    def _numbered(self, named: Named) -> ReadBack:
        if isinstance(self.codec, OrdersCodec):
            named = named._replace(names=[self.codec.aliases.get(name, name) for name in named.names])
        rows = self.written_vocabulary.extended(named).number(named)
        catalog = self.rows.catalog if rows.items.max(initial=-1) < len(self.rows.catalog) else rows.catalog
        held = np.flatnonzero(named.rows.item_counts(len(named.names)))
        rare_names = sum(named.names[item] in self.written_vocabulary.secret for item in held)
        return ReadBack(rows.starts, rows.items, catalog, named.values, rare_names)
