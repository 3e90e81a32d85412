"""Describing a table's personal columns in terms that are safe to share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts
from synthspec.source.arrays import Column, factorize, is_list, is_text, plain, to_arrow
from synthspec.source.codecs.table.types import type_name
from synthspec.source.formats.frame import Frame
from synthspec.source.personal import Finding, personal_values
from synthspec.source.personal.detect import Entries
from synthspec.source.personal.stand_ins import Taken, bound_of, first_number, format_of, free_century
from synthspec.spec.source import ColumnDescription, SourceOptions

# Where numbers too long to count past leave room below them.
_FAR_START = 10**14
# The greatest start from which a type still holds a great many whole numbers.
_MAX_START = {"int32": 10**9, "uint32": 10**9, "float": 10**6, "double": 10**15, "uint64": 10**18}


class PersonalColumns(NamedTuple):
    columns: dict[str, ColumnDescription]
    values: dict[str, pa.Array]
    """The distinct personal values of each, as text."""
    taken: Taken

    def kept_apart(self, column: ColumnDescription, cells: Column) -> ColumnDescription:
        """A renumbered column, counting from past its own numbers and those of people: a row may be a person."""
        words = factorize(cells)[1]
        if "string" in column.type:
            start = first_number(column.name, words)
            return column.model_copy(update={"start": start if start > 1 else None})
        starts = [other.start or 1 for other in self.columns.values() if other.format == "#"]
        start = max([bound_of(words) or _FAR_START, *starts])
        return column.model_copy(update={"start": start, "type": _wide_enough(column.type, start)})


def describe_personal(
    table: pa.Table,
    findings: dict[str, Finding],
    learned: Counts,
    people: Counts | None,
    frame: Frame,
    keys: Sequence[str],
    options: SourceOptions,
    rare: int,
    person: str | None,
) -> PersonalColumns:
    """`people` numbers the person of each of the rows in `learned`."""
    found = {name: Entries.of(table[name], name, options) for name in findings}
    row_people = np.full(len(table), -1)
    row_people[learned] = learned if people is None else people
    repeats = _repeats(found, findings, person, rare)
    columns, values = {}, {}
    for name, entries in found.items():
        kind, renumbered = findings[name].kind, options.columns.get(name) == "id"
        written, start, output = _form(table[name].type, frame.typed, entries) or (
            *format_of(kind, name, entries, row_people[entries.rows], rare),
            type_name(table[name].type) if is_text(plain(table[name]).type) else "string",
        )
        fields: dict[str, Any] = {"type": output, "start": start}
        if renumbered and written != "#":
            fields = {"start": first_number(name, entries.words)}
        elif not renumbered:
            fields |= {"format": written, "repeats": 1 if (name,) == tuple(keys) else repeats[name]}
            fields |= _filling(entries, table[name], output, row_people, rare)
        columns[name] = ColumnDescription(name=name, kind="id", **fields)
        # The other cells of a partly personal column may be anything, such as "gift".
        words = entries.words
        values[name] = words.filter(to_arrow(personal_values(words))) if kind == "text" else words
    return PersonalColumns(columns, values, Taken.of(entries.words for entries in found.values()))


def _form(stored: pa.DataType, typed: bool, entries: Entries) -> tuple[str, int, str] | None:
    """For numbers and dates, the format, the start and the type of the stand-ins; None for text."""
    inner = stored.value_type if is_list(stored) or pa.types.is_dictionary(stored) else stored
    if pa.types.is_date(inner) or pa.types.is_timestamp(inner):
        return "{date}" + " 00:00Z" * bool(getattr(inner, "tz", None)), free_century(entries.words), type_name(inner)
    is_number = pa.types.is_integer(inner) or pa.types.is_floating(inner) or pa.types.is_decimal(inner)
    if is_number or (not typed and not entries.separator and entries.share(r"^(0|[1-9]\d{0,7})(\.0)?$") == 1):
        start = bound_of(pc.replace_substring_regex(entries.words, r"\..*", "")) or _FAR_START
        return "#", start, _wide_enough(type_name(inner), start)
    return None


def _wide_enough(kind: str, start: int) -> str:
    return kind if start <= _MAX_START.get(kind, 0) else "int64"


def _filling(entries: Entries, cells: Column, output: str, row_people: Counts, rare: int) -> dict[str, Any]:
    """How many cells are empty and how long the lists are: rounded, and only where enough people show it."""
    lengths = np.bincount(entries.rows, minlength=len(cells))[row_people >= 0]
    people = row_people[row_people >= 0]

    def shown(chosen: np.ndarray) -> bool:
        return int(np.count_nonzero(np.bincount(people[chosen]))) >= max(rare, 1)

    blank = lengths == 0
    blanks = round(float(blank.mean()), 2) if shown(blank) else 0.0
    fields: dict[str, Any] = {"blanks": 1.0 if blanks and not shown(~blank) else blanks, "split": entries.separator}
    if shown(lengths > 1):
        fields["entries"] = min(round(float(lengths[~blank].mean()), 1), 100)
    return fields | ({"type": f"{type_name(cells.type).partition('<')[0]}<{output}>"} if is_list(cells.type) else {})


def _repeats(found: dict[str, Entries], findings: dict[str, Finding], person: str | None, rare: int) -> dict[str, int]:
    """The rows for each made-up person. Columns about the same people get one figure, so that their cells agree."""
    rates = {
        name: entries.counts.mean() if len(entries.words) >= max(rare, 1) else 1 for name, entries in found.items()
    }
    named = [name for name in found if findings[name].kind != "text"]
    if not named:
        return dict.fromkeys(found, 1)
    main = rates[person if person in found else max(named, key=lambda name: len(found[name].words))]
    alike = {name for name in named if findings[name].kind in ("first name", "last name") or rates[name] < 2 * main}
    return {name: _rounded(main if name in alike and 2 * rate > main else rate) for name, rate in rates.items()}


def _rounded(rate: float) -> int:
    return round(rate) if rate < 20 else int(float(f"{rate:.1g}"))
