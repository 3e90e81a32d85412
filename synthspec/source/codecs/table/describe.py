"""Deciding what each column of a table is, from the rows that may be learned from."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts
from synthspec.core.messages import note
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, clean, factorize, is_list, is_text, plain, to_arrow, to_numpy, type_name
from synthspec.source.codecs.table.binning import FEW_VALUES, Held, make_bins
from synthspec.source.codecs.table.columns import Schema, column_options
from synthspec.source.codecs.table.ordered import step_of, to_ticks
from synthspec.source.codecs.table.parse import parse_column
from synthspec.source.formats.frame import Frame, listing
from synthspec.source.personal import Finding, personal_columns, personal_values
from synthspec.source.personal.detect import Entries, is_flat
from synthspec.source.personal.forms import UUID, Kind
from synthspec.source.personal.stand_ins import Taken, bound_of, first_number, format_of, free_century
from synthspec.source.personal.words import topic_of
from synthspec.source.plan import ColumnUse
from synthspec.source.records import Named, cells_of
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions

# Where numbers too long to count past leave room below them.
_FAR_START = 10**14
# The greatest start from which a type still holds a great many whole numbers.
_MAX_START = {"int32": 10**9, "uint32": 10**9, "float": 10**6, "double": 10**15, "uint64": 10**18}
_NOT_FLAT = "it holds neither text, numbers, dates nor lists of them"


class Described(NamedTuple):
    schema: Schema
    named: Named
    """Every row of the table, as items."""
    uses: tuple[ColumnUse, ...]
    personal: dict[str, pa.Array]
    """The distinct values of each personal column, as text."""
    findings: dict[str, Finding]


class Learning(NamedTuple):
    """The records that may be learned from, and how many people a value needs before it may be shown."""

    records: Counts
    people: Counts | None
    """The person behind each of `records`."""
    person: str | None
    rare: int

    def people_of(self, size: int) -> Counts:
        """The person behind each of this many records, or -1 for one that is not learned from."""
        people = np.full(size, -1)
        people[self.records] = self.records if self.people is None else self.people
        return people


def describe(
    table: pa.Table, frame: Frame, keys: Sequence[str], options: SourceOptions, learning: Learning
) -> Described:
    findings = personal_columns(table, options, learning.person)
    found = {name: Entries.of(table[name], name, options) for name in findings}
    repeats = _repeats(found, findings, learning) | ({keys[0]: 1} if len(keys) == 1 else {})
    personal, values = {}, {}
    for name, entries in found.items():
        kind, words = findings[name].kind, entries.words
        fields = _stand_ins(name, kind, table[name], entries, frame.typed, learning)
        if options.columns.get(name) != "id":
            fields |= {"repeats": repeats[name], **_filling(entries, table[name], fields["type"], learning)}
        else:
            fields = fields | {"format": None} if fields["format"] == "#" else {"start": first_number(name, words)}
        personal[name] = ColumnDescription(name=name, kind="id", **fields)
        # The other cells of a partly personal column may be anything, such as "gift".
        values[name] = words.filter(to_arrow(personal_values(words))) if kind == "text" else words
    columns, typed, uses = [], [], []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if not is_flat(cells.type):
            note(f"{name!r} is left out: {_NOT_FLAT}.")
            uses.append(ColumnUse(name, "left out", _NOT_FLAT))
            continue
        if column := personal.get(name):
            uses.append(ColumnUse(name, "stand-ins" if column.format else "renumbered", findings[name].reason))
        else:
            treatment, stored = "id" if name in keys else options.columns.get(name), cells.type
            cells = _typed(cells, name, frame, options) if treatment != "text" else plain(cells)
            kept = cells if len(learning.records) == len(cells) else cells.take(to_arrow(learning.records))
            output = stored if frame.typed else cells.type
            column = _describe(name, kept, output, treatment, column_options(options, name), learning)
            column = _kept_apart(column, cells, personal.values()) if personal and column.kind == "id" else column
            uses.append(_use(column))
        columns.append(column)
        typed.append(cells)
    _check(columns)
    _note(columns)
    schema = Schema(tuple(columns), Taken.of(entries.words for entries in found.values()))
    named = schema.encode(pa.table(typed, [column.name for column in columns]), options)
    return Described(schema, named, tuple(uses), values, findings)


def _use(column: ColumnDescription) -> ColumnUse:
    if column.kind == "id":
        return ColumnUse(column.name, "renumbered", "holds identifiers or free text")
    ranged = any(one.first is None or one.first != one.last for one in column.bins)
    return ColumnUse(column.name, "binned" if ranged else "kept")


def _typed(cells: Column, name: str, frame: Frame, options: SourceOptions) -> Column:
    cells, chosen = plain(cells), column_options(options, name)
    if is_list(cells.type) or chosen.split:
        return cells
    if not is_text(cells.type):
        unwanted = arrays.texts(clean(word).removeprefix(f"{name}=") for word in options.ignore)
        if not len(unwanted):
            return cells
        return arrays.null_unless(arrays.whole(cells), ~to_numpy(pc.is_in(arrays.as_text(cells), unwanted), bool))
    parsed = parse_column(cells, name, chosen, options.ignore, frame.decimal_mark)
    if parsed is None or pa.types.is_null(parsed.type):
        return cells
    if pa.types.is_temporal(parsed.type) or chosen.bins or not frame.typed:
        return parsed
    # A typed container that stores digits as text means them as labels, unless there are too many for that.
    return parsed if len(pc.unique(parsed)) > FEW_VALUES and not hints.is_code(name) else cells


def _describe(
    name: str, values: Column, output: pa.DataType, treatment: object, options: ColumnOptions, learning: Learning
) -> ColumnDescription:
    kind, rare, people = type_name(output), learning.rare, learning.people
    if is_list(values.type):
        # Stand-ins for rare entries are text, so a list of numbers keeps its type only if it needs none.
        whole_type = is_text(output.value_type) or _all_common(values, rare, people)
        return ColumnDescription(name=name, type=kind if whole_type else "list<string>", kind="list")
    text = is_text(values.type)
    stored_as_text = is_text(output.value_type if pa.types.is_dictionary(output) else output)
    sample = values[:2000].to_pylist() if text and treatment is None else []
    if separator := hints.cell_separator([clean(word or "") for word in sample]):
        options = ColumnOptions(split=separator)
    if options.split:
        return ColumnDescription(name=name, type=kind if text else "string", kind="list", split=options.split)
    if treatment == "id" or (treatment is None and _identifies(name, values, rare)):
        fits = stored_as_text or (
            (pa.types.is_integer(output) or pa.types.is_floating(output)) and output.bit_width >= 32
        )
        return ColumnDescription(name=name, type=kind if fits else "int64", kind="id")
    if text or treatment == "text":
        if options.bins:
            raise SpecError(f"source.columns asks for bins in {name!r}, which holds neither numbers nor dates.")
        return ColumnDescription(name=name, type=kind if text else "string")
    if hints.is_day(name) and not pa.types.is_temporal(values.type) and _spreadsheet_days(values):
        note(
            f"{name!r} seems to hold a spreadsheet's day numbers. They stay numbers; format them as dates to get dates."
        )
    step = step_of(values, rare, people)
    ticks, present = to_ticks(values, step)
    nominal = options.bins is None and hints.is_code(name) and not pa.types.is_temporal(values.type)
    return ColumnDescription(
        name=name,
        type=kind,
        kind="ordered",
        parsed_as=type_name(values.type) if stored_as_text else None,
        step=step,
        bins=make_bins(ticks[present], rare, options.bins, nominal, None if people is None else people[present]),
    )


def _all_common(values: Column, rare: int, people: Counts | None) -> bool:
    rows, cells = cells_of(values)
    codes, _ = factorize(cells)
    holders = (rows if people is None else people[rows])[codes >= 0]
    return bool((Held.of(codes[codes >= 0], holders).distinct()[2] >= rare).all())


def _spreadsheet_days(values: Column) -> bool:
    numbers = to_numpy(values.drop_null(), np.float64)
    return bool(len(numbers) and ((numbers > 10_000) & (numbers < 80_000)).all())


def _identifies(name: str, values: Column, rare: int) -> bool:
    """Whether the column names rows, or is free text."""
    if pa.types.is_temporal(values.type) or pa.types.is_boolean(values.type):
        return False
    codes, words = factorize(values)
    filled, distinct = int((codes >= 0).sum()), len(words)
    scattered = distinct > filled / 2 and (distinct > FEW_VALUES or distinct == filled > 3)
    if is_text(values.type):
        # Most cities of a short customer list are rare, and they are cities still.
        counts = np.bincount(codes[codes >= 0])
        if scattered and topic_of(name) == "ordinary" and counts[counts >= max(rare, 2)].sum() >= 0.1 * filled:
            return False
        return scattered or pc.match_substring_regex(words, UUID).true_count > distinct / 2
    if hints.is_identifier(name) or hints.is_basket_key(name):
        return scattered or distinct == filled > 1
    if not pa.types.is_integer(values.type) or distinct < max(filled, FEW_VALUES):
        return False
    numbers = to_numpy(values.drop_null())
    return int(numbers.max()) - int(numbers.min()) == filled - 1


def _check(columns: Sequence[ColumnDescription]) -> None:
    names = {column.name for column in columns}
    for name in sorted(names):
        if "=" in name and name.partition("=")[0] in names:
            raise SpecError(f"the column {name!r} reads like a value of another column. Rename it.")
    if all(column.kind == "id" for column in columns):
        raise SpecError(
            "all its columns are personal, identifiers or free text, which are never copied. To keep a column's "
            "values, write source.columns: {NAME: text}; if its rows are baskets, set source.layout: baskets."
        )


def _note(columns: Sequence[ColumnDescription]) -> None:
    if replaced := [column.name for column in columns if column.format]:
        note(f"Personal columns get made-up stand-ins: {listing(replaced)}.")
    if renumbered := [column.name for column in columns if column.kind == "id" and not column.format]:
        note(f"Identifiers and free text are renumbered, not copied: {listing(renumbered)}.")
    for column in columns:
        if column.split and column.kind == "list":
            note(f"{column.name!r} holds several values a row, split at {column.split!r}.")


def _kept_apart(column: ColumnDescription, cells: Column, personal: Iterable[ColumnDescription]) -> ColumnDescription:
    """A renumbered column, counting from past its own numbers and those of people: a row may be a person."""
    words = factorize(cells)[1]
    if "string" in column.type:
        start = first_number(column.name, words)
        return column.model_copy(update={"start": start if start > 1 else None})
    starts = [other.start or 1 for other in personal if other.format == "#"]
    start = max([bound_of(words) or _FAR_START, *starts])
    return column.model_copy(update={"start": start, "type": _wide_enough(column.type, start)})


def _stand_ins(
    name: str, kind: Kind, cells: Column, entries: Entries, typed: bool, learning: Learning
) -> dict[str, Any]:
    """The format, the start and the type of a personal column's stand-ins."""
    inner = cells.type.value_type if is_list(cells.type) or pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_date(inner) or pa.types.is_timestamp(inner):
        written = "{date}" + " 00:00Z" * bool(getattr(inner, "tz", None))
        return {"format": written, "start": free_century(entries.words), "type": type_name(inner)}
    is_number = pa.types.is_integer(inner) or pa.types.is_floating(inner) or pa.types.is_decimal(inner)
    if is_number or (not typed and not entries.separator and entries.share(r"^(0|[1-9]\d{0,7})(\.0)?$") == 1):
        first = bound_of(pc.replace_substring_regex(entries.words, r"\..*", "")) or _FAR_START
        return {"format": "#", "start": first, "type": _wide_enough(type_name(inner), first)}
    written, start = format_of(kind, name, entries, learning.people_of(len(cells))[entries.rows], learning.rare)
    return {
        "format": written,
        "start": start,
        "type": type_name(cells.type) if is_text(plain(cells).type) else "string",
    }


def _wide_enough(kind: str, start: int) -> str:
    return kind if start <= _MAX_START.get(kind, 0) else "int64"


def _filling(entries: Entries, cells: Column, output: str, learning: Learning) -> dict[str, Any]:
    """How many cells are empty and how long the lists are: rounded, and only where enough people show it."""
    row_people, rare = learning.people_of(len(cells)), learning.rare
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


def _repeats(found: dict[str, Entries], findings: dict[str, Finding], learning: Learning) -> dict[str, int]:
    """The rows for each made-up person. Columns about the same people get one figure, so that their cells agree."""
    person, enough = learning.person, max(learning.rare, 1)
    rates = {name: entries.counts.mean() if len(entries.words) >= enough else 1 for name, entries in found.items()}
    named = [name for name in found if findings[name].kind != "text"]
    if not named:
        return dict.fromkeys(found, 1)
    main = rates[person if person in found else max(named, key=lambda name: len(found[name].words))]
    alike = {name for name in named if findings[name].kind in ("first name", "last name") or rates[name] < 2 * main}
    return {name: _rounded(main if name in alike and 2 * rate > main else rate) for name, rate in rates.items()}


def _rounded(rate: float) -> int:
    return round(rate) if rate < 20 else int(float(f"{rate:.1g}"))
