"""Reading a source for a differentially private release.

Each record is read by itself, by the spec's declarations and the file's header. So one person's records cannot change
how another's are read. Whatever the spec leaves open is refused. `files` and `text` part a source into records,
`columns` says which cells matter, and `cells` what each means.
"""

import hashlib
import zlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Itemsets, Mask
from synthspec.core.messages import Progress, counted, note
from synthspec.source import hints
from synthspec.source.arrays import clean
from synthspec.source.codecs.table.columns import MISSING
from synthspec.source.formats.frame import listing
from synthspec.source.private.cells import BLANK, UNREAD, DeclaredColumn, remembering, word, words
from synthspec.source.private.columns import ColumnRoles
from synthspec.source.private.files import Record, RecordFile, open_records
from synthspec.source.readback import blaming
from synthspec.source.records import Named
from synthspec.spec.private import undeclared
from synthspec.spec.source import SourceOptions

__all__ = ["DeclaredColumn", "PrivateRecords", "read_declared"]

MAX_KEYLESS = 0.1
MIN_NOTED_LOSS = 0.05
_BATCH = 2_000


@dataclass(frozen=True, eq=False)
class PrivateRecords:
    named: Named
    """Baskets, or a table's words as column=value. The names are in an order that does not depend on who holds them."""
    people: Counts
    """The number of the person behind each record."""
    columns: tuple[DeclaredColumn, ...]
    ticks: dict[str, tuple[Counts, Mask]]
    """For each number or date column, its values in steps and within its range, and which are present."""

    @cached_property
    def digest(self) -> str:
        """For the owner alone. The order of the records does not count."""
        marks = self.named.rows.hashes
        for ticks, present in self.ticks.values():
            marks = _mixed(marks) + np.where(present, ticks, BLANK).view(np.uint64)
        by_person = np.zeros(int(self.people.max(initial=0)) + 1, np.uint64)
        np.add.at(by_person, self.people, _mixed(marks))
        return hashlib.sha256(repr(self.named.names).encode() + np.sort(by_person).tobytes()).hexdigest()

    def note_lost_values(self, released: Iterable[str]) -> None:
        """For the owner alone: the columns in which many cells have a value that the release lacks."""
        names, kept = self.named.names, set(released)
        counts = self.named.rows.item_counts(len(names))
        lost = [(name, count) for name, count in zip(names, counts.tolist(), strict=True) if name not in kept]
        for column in (one for one in self.columns if one.description.kind == "text"):
            share = sum(count for name, count in lost if name.startswith(f"{column.name}=")) / len(self.people)
            if share >= MIN_NOTED_LOSS:
                why = "too few people hold for it to be found" if column.is_open else "the spec does not list"
                note(
                    f"In {column.name!r}, {share:.0%} of the records have a value that {why}, and count as missing. "
                    "List the values that are public knowledge under `values`."
                )


def _mixed(marks: np.ndarray) -> np.ndarray:
    marks = (marks + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return marks ^ marks >> np.uint64(29)


def read_declared(origin: Any, options: SourceOptions, catalog: Iterable[str] = ()) -> PrivateRecords:
    """`catalog` has the public items of orders."""
    with blaming(origin):
        file = open_records(origin, options)
        roles = ColumnRoles.of(file, options, tuple(catalog))
        lines = _Lines(roles, options)
        lines.read(file)
        who, record = _joined(lines.people), np.arange(lines.size)
        if options.layout in ("long", "orders"):
            record, who = _baskets(_joined(lines.keys), who, options)
        if not (size := int(record.max(initial=-1)) + 1):
            raise SpecError("it holds no rows of data.")
    # A record that names nobody is a person of its own.
    people = lines.size + np.arange(size)
    people[record[(record >= 0) & (who >= 0)]] = who[(record >= 0) & (who >= 0)]
    if roles.person and (nobodys := int((people >= lines.size).sum())):
        note(f"{roles.person!r} is blank in {counted(nobodys, 'record')}. Each is protected by itself, as a person.")

    # Of an order's lines, the first speaks for all but the items.
    firsts = np.unique(record, return_index=True)[1][-size:]
    record_if_first = np.full(lines.size, -1)
    record_if_first[firsts] = np.arange(size)
    rows = [
        np.repeat(record if name == roles.item else record_if_first, _joined(lengths))
        for name, lengths in lines.lengths.items()
    ]
    cells = _joined(rows), _joined(list(map(_joined, lines.items.values())))
    named = _named(*cells, list(lines.names), size, options.ignore, bool(roles.columns))
    for column in roles.columns:
        _check_listed(column, named)
    ordered = (one for one in roles.columns if one.name in lines.ticks)
    ticks = {one.name: _ticks(one, _joined(lines.ticks[one.name])[firsts]) for one in ordered}
    return PrivateRecords(named, np.unique(people, return_inverse=True)[1], roles.columns, ticks)


class _Numbering(dict[Any, int]):
    def __missing__(self, key: Hashable) -> int:
        return self.setdefault(key, len(self))

    def of(self, keys: Iterable[Hashable]) -> Counts:
        return np.fromiter(map(self.__getitem__, keys), np.int64)

    def of_filled(self, keys: Iterable[Hashable]) -> Counts:
        """An empty key has -1."""
        return np.array([self[key] if key else -1 for key in keys], np.int64)


class _Lines:
    """The file's rows as numbers, in batches. Records meet nowhere else than in the numbering of equal words."""

    def __init__(self, roles: ColumnRoles, options: SourceOptions) -> None:
        self._roles, self._is_onehot = roles, options.layout == "onehot"
        self._people, self._keys, self._no_flags = _Numbering(), _Numbering(), set[str]()
        self._word, self._amount = remembering(word), remembering(lambda cell: hints.amount(word(cell)))
        self._names_in: dict[str, Callable[[Any], list[str]]] = {
            one.name: remembering(one.names) for one in roles.columns if one.description.kind in ("text", "list")
        }
        if roles.item and not roles.columns:
            split = getattr(roles.told.get(roles.item), "split", None)
            self._names_in[roles.item] = remembering(partial(words, split=split))
        self._tick_in = {one.name: remembering(one.tick) for one in roles.columns if one.description.kind == "ordered"}
        self.size, self.names = 0, _Numbering()
        self.people: list[Counts] = []
        self.keys: list[Counts] = []
        self.lengths: dict[str, list[Counts]] = {}
        """For each column of words, how many each row has."""
        self.items: dict[str, list[Counts]] = {}
        self.ticks: dict[str, list[Counts]] = {name: [] for name in self._tick_in}

    def read(self, file: RecordFile) -> None:
        flags = self._roles.others if self._is_onehot else []
        self.names.of(flags)
        records, progress = file.records([*self._roles.needed, *flags]), Progress("Reading")
        unseen, damaged = self._roles.needed if file.header is None else [], 0
        while batch := list(islice(records, _BATCH)):
            whole = [record for record in batch if record is not None]
            damaged += len(batch) - len(whole)
            unseen = [name for name in unseen if not any(name in record for record in whole)]
            self._add(whole, file)
            progress.update(f"{self.size:,} rows")
        if damaged:
            note(f"Skipping {counted(damaged, 'row')} with more cells than the header, or with no list or record.")
        if unseen and self.size:
            raise SpecError(f"none of its records has the column {unseen[0]!r}. Check the names under `source`.")
        if self._no_flags:
            note(f"Cells that are no flags or counts are read as absent, in {listing(sorted(self._no_flags))}.")

    def _add(self, records: list[Record], file: RecordFile) -> None:
        def cells(name: str, read: Callable[[Any], Any]) -> list[Any]:
            return [read(record.get(name)) for record in records]

        roles = self._roles
        people = cells(roles.person, self._word) if roles.person else [""] * len(records)
        self.people.append(self._people.of_filled(map(str.lower, people)))
        keys = zip(*(cells(name, self._word) for name in roles.keys), strict=True)
        self.keys.append(self._keys.of_filled(key if all(key) else () for key in keys))
        held = {name: cells(name, read) for name, read in self._names_in.items()}
        if self._is_onehot:
            unused = {*roles.keys, roles.person, *(name for name, how in roles.told.items() if how == "drop")}
            held[""] = [self._flagged(record, unused | file.unnamed - roles.told.keys()) for record in records]
        for name, lists in held.items():
            self.lengths.setdefault(name, []).append(np.fromiter(map(len, lists), np.int64))
            self.items.setdefault(name, []).append(self.names.of(chain.from_iterable(lists)))
        for name, read in self._tick_in.items():
            self.ticks[name].append(np.array(cells(name, read), np.int64))
        self.size += len(records)

    def _flagged(self, record: Record, unused: set[str | None]) -> list[str]:
        amounts = {name: self._amount(cell) for name, cell in record.items() if name and name not in unused}
        if None in amounts.values():
            self._no_flags.update(name for name, amount in amounts.items() if amount is None)
        return [name for name, amount in amounts.items() if amount]


def _joined(batches: Sequence[Counts]) -> Counts:
    return np.concatenate([np.zeros(0, np.int64), *batches])


def _baskets(key: Counts, who: Counts, options: SourceOptions) -> tuple[Counts, Counts]:
    """Each line's basket, or -1 if it has no key, and its person. Lines of different people are never in one basket."""
    keyed = key >= 0
    # Counted by people, so that one person's many lines cannot stop the run.
    units = np.where(who >= 0, who, len(who) + np.arange(len(who)))
    if len(np.unique(units[~keyed])) > max(MAX_KEYLESS * len(np.unique(units)), 1):
        raise SpecError(
            f"{(~keyed).sum():,} of its {len(key):,} rows have no basket key, as merged cells leave them. "
            "Fill the key in on every row, or name another column in source.id."
        )
    if not keyed.all():
        note(f"Skipping {counted(int((~keyed).sum()), 'row')} with no basket key.")
    if options.blank_person != "guest":
        who = _with_blanks_filled(key, who, options)
    baskets = np.full(len(key), -1)
    baskets[keyed] = np.unique((key * (len(key) + 1) + who + 1)[keyed], return_inverse=True)[1]
    return baskets, who


def _with_blanks_filled(key: Counts, who: Counts, options: SourceOptions) -> Counts:
    """A line with no person, under a key that has one, is that person's if the spec says that keys are not shared.

    Neither reading is safe unasked. If the lines are guests', one person would take them all over; and if they are
    that person's, each order would count as somebody else's.
    """
    named = (key >= 0) & (who >= 0)
    lowest, highest = np.full(len(key) + 1, len(key)), np.full(len(key) + 1, -1)
    np.minimum.at(lowest, key[named], who[named])
    np.maximum.at(highest, key[named], who[named])
    blank = (who < 0) & (highest[key] >= 0)
    if blank.any() and options.blank_person is None:
        choice = "blank_person: same  # an order names its person once; or guest, if several people may share a key"
        raise SpecError(
            f"some baskets have lines with a person and lines without, and {undeclared('source', [choice])}"
        )
    if (lowest != highest)[key[blank]].any():
        raise SpecError(
            "source.blank_person is `same`, but a basket with such lines names several people. "
            "Set it to `guest`, or fill the person in on every line."
        )
    return np.where(blank, highest[key], who)


def _ticks(column: DeclaredColumn, ticks: Counts) -> tuple[Counts, Mask]:
    """A cell that cannot be read is missing. If none can, the budget would be spent on an empty column."""
    present, unread = ticks > BLANK, int((ticks == UNREAD).sum())
    is_date = column.description.type == "date32"
    kind, key = ("ISO dates", 'date_format: "%d/%m/%Y"') if is_date else ("plain numbers", 'decimal: ","')
    kind = f"dates of the form {column.options.date_format}" if column.options.date_format else kind
    if unread and not present.any():
        raise SpecError(
            f"the cells of {column.name!r} are not {kind}. Under source.columns say how they are written, "
            f"as in {key}, or save them without units."
        )
    if unread:
        note(f"In {column.name!r}, cells that are not {kind} count as missing: {unread:,} of them.")
    return np.maximum(ticks, column.ticks[0]), present


def _check_listed(column: DeclaredColumn, named: Named) -> None:
    """A value that is not listed is missing. If all are, the budget would be spent on an empty column."""
    held = {name for name in named.names if name.startswith(f"{column.name}=")} if column.items else set()
    if held and held.isdisjoint(column.items):
        raise SpecError(
            f"no cell of {column.name!r} is among the values that the spec lists for it. "
            "Write them as the file does, in the same letter case."
        )


def _named(rows: Counts, items: Counts, names: list[str], size: int, ignore: tuple[str, ...], is_table: bool) -> Named:
    """From each word's record, or -1, and its place in `names`."""
    ignored = {*map(clean, ignore), *[MISSING] * is_table}
    wanted = (name for name in names if name not in ignored and not (is_table and name.partition("=")[2] in ignored))
    # Of a person with very many items, the first in this order count. A checksum favours no part of the alphabet.
    ordered = sorted(wanted, key=lambda name: (zlib.crc32(name.encode()), name))
    numbers = {name: number for number, name in enumerate(ordered)}
    items = np.array([numbers.get(name, -1) for name in names], np.int64)[items]
    kept = (rows >= 0) & (items >= 0)
    return Named(Itemsets.from_cells(rows[kept], items[kept], size), ordered)
