"""Deciding what each column of a table is, from the rows that may be learned from."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Mask
from synthspec.core.messages import note
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, clean, factorize, is_list, is_text, plain, to_arrow, to_numpy, type_name
from synthspec.source.codecs.table.binning import FEW_VALUES, Held, make_bins
from synthspec.source.codecs.table.columns import Schema, column_options
from synthspec.source.codecs.table.dates import DAY, are_integer_dates
from synthspec.source.codecs.table.ordered import Ordered, scale_of, to_ticks
from synthspec.source.codecs.table.parse import Parsed, parse
from synthspec.source.codecs.table.related import with_leaves, with_rules
from synthspec.source.codecs.table.within import calendar, sparse_values
from synthspec.source.formats.frame import Frame, listing
from synthspec.source.personal import Finding, personal_columns, personal_values
from synthspec.source.personal.detect import Entries, holds_fractions, is_flat
from synthspec.source.personal.forms import UUID, Kind
from synthspec.source.personal.numbering import Holders, Taken
from synthspec.source.personal.people import made_up_people
from synthspec.source.personal.stand_ins import first_number, format_of, free_century
from synthspec.source.personal.words import topic_of
from synthspec.source.plan import ColumnUse
from synthspec.source.records import Named, cells_of
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions

# Where numbers too long to count past leave room below them.
_FAR_START = 10**14
# The greatest start from which a type still holds a great many whole numbers.
_MAX_START = {"int32": 10**9, "uint32": 10**9, "float": 10**6, "double": 10**15, "uint64": 10**18}
# What a whole number is a label of, when its column is named so.
_LABELS = re.compile(
    r"(?!(.*[\W_])?(per|by|in|at|of|to|from|n|num|total)[\W_])(.*[\W_])?(store|shop|branch|outlet|site|plant|warehouse|depot"
    r"|dept|department|occupation|job|industry|sector|region|district|county|state|country|city|municipality|school|clinic"
    r"|hospital|station|route|category|type|status|diagnosis|supplier|vendor|brand|fips|naics|sic|mcc)([\W_]?(no|nr|nbr|number))?"
)
_TIMES = re.compile(r"(?i)time|date|epoch|(^|[\W_])(ts|at)$|created|updated")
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
    everybody: Counts
    """The person behind every record of the file. New ids lie past those of excluded and held out records too."""

    def people_of(self, size: int) -> Counts:
        """The person behind each of this many records, or -1 for one that is not learned from."""
        people = np.full(size, -1)
        people[self.records] = self.records if self.people is None else self.people
        return people


def describe(
    table: pa.Table,
    frame: Frame,
    keys: Sequence[str],
    options: SourceOptions,
    learning: Learning,
    related: bool = False,
) -> Described:
    """With `related`, it is also learned how the numbers and dates go with each other and with the rest of the row."""
    findings = personal_columns(table, options, learning.person)
    found = {name: Entries.of(table[name], name, options) for name in findings}
    people = made_up_people(found, findings, learning.person, keys, learning.rare)
    personal, values = {}, {}
    for name, entries in found.items():
        kind, words = findings[name].kind, entries.words
        holders = entries.holders(learning.everybody, learning.rare)
        fields = stand_in_fields(name, kind, table[name], entries, holders, frame.typed)
        if options.columns.get(name) != "id":
            fields |= {"repeats": people[name].repeats, "start": fields["start"] or people[name].start}
            fields |= _filling(entries, table[name], fields["type"], learning)
        else:
            fields = fields | {"format": None} if fields["format"] == "#" else {"start": first_number(name, holders)}
        personal[name] = ColumnDescription(name=name, kind="id", **fields)
        # The other cells of a partly personal column may be anything, such as "gift".
        values[name] = words.filter(to_arrow(personal_values(words))) if kind == "text" else words
    columns, typed, uses, ids = [], [], [], {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if not is_flat(cells.type):
            note(f"{name!r} is left out: {_NOT_FLAT}.")
            uses.append(ColumnUse(name, "left out", _NOT_FLAT))
            continue
        if column := personal.get(name):
            uses.append(ColumnUse(name, "stand-ins" if column.format else "renumbered", findings[name].reason))
        else:
            treatment, stored = "id" if name in keys else options.columns.get(name), cells.type
            how = column_options(options, name)
            treatment = "text" if how.type == "text" else treatment
            parsed = parsed_cells(cells, name, frame, options) if treatment != "text" else Parsed(plain(cells))
            cells, is_label = parsed.values, name in frame.labels
            kept = cells if len(learning.records) == len(cells) else cells.take(to_arrow(learning.records))
            output = _output_type(stored, parsed, frame.typed)
            column = _describe(name, kept, output, treatment, how, learning, is_label)
            column = _with_details(column, parsed._replace(values=kept), table[name], learning)
            if personal and column.kind == "id":
                holders = Holders.of(cells, learning.everybody, learning.rare)
                column, ids[name] = _kept_apart(column, holders, personal.values()), holders.words
            uses.append(_use(column))
        columns.append(column)
        typed.append(cells)
    _check(columns)
    _note(columns)
    schema = Schema(tuple(columns), Taken.of({name: entries.words for name, entries in found.items()}, ids))
    values_table = pa.table(typed, [column.name for column in columns])
    if related:
        schema = with_rules(schema, values_table, options, learning.records, learning.people, learning.rare)
        uses = [_use(own.column) if (own := schema.ordered.get(use.name)) else use for use in uses]
    named = schema.encode(values_table, options)
    if related:
        schema = with_leaves(schema, values_table, named, learning.records, learning.people, learning.rare)
    return Described(schema, named, tuple(uses), values, findings)


def _use(column: ColumnDescription) -> ColumnUse:
    if column.kind == "id":
        return ColumnUse(column.name, "renumbered", "holds identifiers or free text")
    if column.formula:
        return ColumnUse(column.name, "computed")
    return ColumnUse(column.name, "binned" if column.bins and Ordered(column).is_ranged else "kept")


def _typed(cells: Column, name: str, frame: Frame, options: SourceOptions) -> Column:
    return parsed_cells(cells, name, frame, options).values


def parsed_cells(cells: Column, name: str, frame: Frame, options: SourceOptions) -> Parsed:
    """As numbers, dates or booleans if that is what they hold, and otherwise as they are."""
    cells, chosen = plain(cells), column_options(options, name)
    told = chosen.type or chosen.bins or chosen.decimal or chosen.date_format
    if is_list(cells.type) or chosen.split or (not told and name in frame.labels):
        return Parsed(cells)
    if not is_text(cells.type):
        if unwanted := [clean(word).removeprefix(f"{name}=") for word in options.ignore]:
            wanted = ~to_numpy(pc.is_in(arrays.as_text(cells), arrays.texts(unwanted)), bool)
            cells = arrays.null_unless(arrays.whole(cells), wanted)
        return _as_dates(cells, name, chosen) or Parsed(cells)
    if not told and hints.cell_separator([clean(word or "") for word in cells[:2000].to_pylist()]) == ",":
        return Parsed(cells)
    parsed = parse(cells, name, chosen, options.ignore, frame.decimal_mark)
    if parsed is None or pa.types.is_null(parsed.values.type):
        return Parsed(cells)
    if pa.types.is_temporal(parsed.values.type) or chosen.bins or chosen.type or not frame.typed:
        return parsed
    # A typed container that stores digits as text means them as labels, unless there are too many for that.
    return parsed if len(pc.unique(parsed.values)) > FEW_VALUES and not hints.is_code(name) else Parsed(cells)


def _as_dates(numbers: Column, name: str, options: ColumnOptions) -> Parsed | None:
    """Numbers such as 20240131."""
    if not (pa.types.is_integer(numbers.type) or pa.types.is_floating(numbers.type)) or options.type == "number":
        return None
    if not (options.type or options.date_format or are_integer_dates(arrays.as_text(numbers[:1000])).any()):
        return None
    parsed = parse(arrays.as_text(numbers), name, options)
    return parsed if parsed and pa.types.is_temporal(parsed.values.type) else None


def _output_type(stored: pa.DataType, parsed: Parsed, declared: bool) -> pa.DataType:
    """A declared type is kept, and dates that were integers stay so."""
    is_counted = pa.types.is_temporal(parsed.values.type) and not parsed.spelling and not is_text(stored)
    if declared and not (is_counted and (pa.types.is_integer(stored) or pa.types.is_floating(stored))):
        return stored
    return pa.int64() if re.fullmatch(r"%Y%m%d(%H%M(%S)?)?", parsed.spelling or "") else parsed.values.type


def _describe(
    name: str,
    values: Column,
    output: pa.DataType,
    treatment: object,
    options: ColumnOptions,
    learning: Learning,
    is_label: bool,
) -> ColumnDescription:
    kind, rare, people = type_name(output), learning.rare, learning.people
    if is_list(values.type):
        # Stand-ins for rare entries are text, so a list of numbers keeps its type only if it needs none.
        whole_type = is_text(output.value_type) or _all_common(values, rare, people)
        return ColumnDescription(name=name, type=kind if whole_type else "list<string>", kind="list")
    text = is_text(values.type)
    stored_as_text = is_text(output.value_type if pa.types.is_dictionary(output) else output)
    sample = values[:2000].to_pylist() if text and treatment is None and not is_label else []
    if separator := hints.cell_separator([clean(word or "") for word in sample]):
        options = ColumnOptions(split=separator)
    if options.split:
        return ColumnDescription(name=name, type=kind if text else "string", kind="list", split=options.split)
    if treatment == "id" or (treatment is None and not options.type and _identifies(name, values, rare)):
        fits = stored_as_text or (
            (pa.types.is_integer(output) or pa.types.is_floating(output)) and output.bit_width >= 32
        )
        return ColumnDescription(name=name, type=kind if fits else "int64", kind="id")
    if text or treatment == "text":
        if options.bins:
            raise SpecError(f"source.columns asks for bins in {name!r}, which holds neither numbers nor dates.")
        return ColumnDescription(name=name, type=kind if text else "string")
    if hints.is_day(name) and not pa.types.is_temporal(values.type) and _spreadsheet_days(values):
        note(f"{name!r} seems to hold a spreadsheet's day numbers. They stay numbers; `type: date` makes them dates.")
    step, far = scale_of(values, rare, people)
    ticks, present = to_ticks(values, step, far)
    nominal = not (options.bins or options.type) and (is_label or _are_codes(name, values, step))
    dated = (
        pa.types.is_temporal(values.type) and not pa.types.is_temporal(output) and not pa.types.is_dictionary(output)
    )
    return ColumnDescription(
        name=name,
        type=kind,
        kind="ordered",
        parsed_as=type_name(values.type) if stored_as_text or dated else None,
        step=step,
        far=far,
        bins=make_bins(ticks[present], rare, options.bins, nominal, None if people is None else people[present]),
    )


def _are_codes(name: str, values: Column, step: str) -> bool:
    """Whether numbers are labels, with nothing between them."""
    if pa.types.is_temporal(values.type):
        return False
    if hints.is_code(name):
        return True
    if float(step) % 1 or pa.types.is_boolean(values.type) or hints.is_quantity(name):
        return False
    words = factorize(values)[1]
    if len(words) <= FEW_VALUES or len(words) > len(values) / 2:
        return False
    is_month = arrays.matching(words, r"^(19|20)\d\d(0[1-9]|1[0-2])$").all()
    return bool(is_month or _LABELS.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _with_details(column: ColumnDescription, parsed: Parsed, stored: Column, learning: Learning) -> ColumnDescription:
    """What makes values come back as they were, though it has no bearing on the items."""
    values, rare, fields = parsed.values, learning.rare, dict[str, Any]()
    if column.kind == "id":
        people = np.arange(len(values)) if learning.people is None else learning.people
        blank = factorize(values)[0] < 0
        fields["blanks"] = _blank_share(blank, people, rare)
    elif pa.types.is_dictionary(stored.type) and stored.type.ordered and column.kind != "list":
        codes, words = factorize(values)
        found, _, holders = Held.of(codes, learning.people).distinct()
        common = set(words.take(to_arrow(found[(holders >= rare) & (found >= 0)])).to_pylist())
        levels = map(clean, arrays.as_text(arrays.whole(stored).dictionary).drop_null().to_pylist())
        fields["levels"] = tuple(level for level in levels if level in common)
    if column.kind == "ordered":
        fields |= {"spelling": parsed.spelling, "zone": parsed.zone}
        if is_text(stored.type) and pa.types.is_floating(values.type):
            fields["decimals"] = _fewest_decimals(stored)
        own = Ordered(column.model_copy(update=fields))
        ticks, present = own.ticks_of(values)
        held = Held.of(ticks[present], None if learning.people is None else learning.people[present])
        if own.is_ranged:
            fields["values"] = sparse_values(held, rare)
            fields |= calendar(own, held, day, rare) if (day := _steps_a_day(own, held)) else {}
    return column.model_copy(update=fields)


def _fewest_decimals(cells: Column) -> int:
    numbers = cells.filter(pc.match_substring_regex(cells, r"^-?\d+(\.\d{1,20})?$"))
    return pc.min(pc.binary_length(pc.replace_substring_regex(numbers, r"^-?\d+\.?", ""))).as_py() or 0


def _steps_a_day(own: Ordered, held: Held) -> int | None:
    """For dates, and for what is named as a time and counts the seconds or milliseconds since 1970."""
    day = DAY / own.size
    if not (pa.types.is_date(own.kind) or pa.types.is_timestamp(own.kind)):
        middle = int(held.values[len(held) // 2]) * own.size
        per_second = next((units for units in (1, 1000) if 6e8 < middle / units < 3e9), 0)
        day *= per_second * (not own.is_time and bool(_TIMES.search(own.column.name)))
    return int(day) if day and day.denominator == 1 else None


def _blank_share(blank: Mask, people: Counts, rare: int) -> float:
    """Rounded, and only where enough people show it."""
    empty, filled = (len(np.unique(people[chosen])) >= max(rare, 1) for chosen in (blank, ~blank))
    return 0.0 if not empty else round(float(blank.mean()), 2) if filled else 1.0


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
    # A `monthly_bill` with cents is an amount.
    if hints.is_identifier(name) or (hints.is_basket_key(name) and not holds_fractions(values)):
        return scattered or distinct == filled > 1
    # A table may have one row for each year, or each age.
    if not pa.types.is_integer(values.type) or distinct < max(filled, FEW_VALUES) or hints.is_measure(name):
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


def _kept_apart(
    column: ColumnDescription, holders: Holders, personal: Iterable[ColumnDescription]
) -> ColumnDescription:
    """A renumbered column, counting from past its own numbers and those of people: a row may be a person."""
    if "string" in column.type:
        start = first_number(column.name, holders)
        return column.model_copy(update={"start": start if start > 1 else None})
    starts = [other.start or 1 for other in personal if other.format == "#"]
    start = max([holders.power_past() or _FAR_START, *starts])
    return column.model_copy(update={"start": start, "type": _wide_enough(column.type, start)})


def stand_in_fields(
    name: str, kind: Kind, cells: Column, entries: Entries, holders: Holders, typed: bool
) -> dict[str, Any]:
    """The format, the start and the type of a personal column's stand-ins."""
    inner = cells.type.value_type if is_list(cells.type) or pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_date(inner) or pa.types.is_timestamp(inner):
        written = "{date}" + " 00:00Z" * bool(getattr(inner, "tz", None))
        return {"format": written, "start": free_century(holders), "type": type_name(inner)}
    is_number = pa.types.is_integer(inner) or pa.types.is_floating(inner) or pa.types.is_decimal(inner)
    is_bare = not typed and not entries.separator
    if is_number or (is_bare and holders.nearly_all(arrays.matching(entries.words, r"^(0|[1-9]\d{0,7})(\.0)?$"))):
        first = holders.power_past(pc.replace_substring_regex(entries.words, r"\..*", "")) or _FAR_START
        return {"format": "#", "start": first, "type": _wide_enough(type_name(inner), first)}
    written, start = format_of(kind, name, entries, holders)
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
    blank = lengths == 0
    fields: dict[str, Any] = {"blanks": _blank_share(blank, people, rare), "split": entries.separator}
    if len(np.unique(people[lengths > 1])) >= max(rare, 1):
        fields["entries"] = min(round(float(lengths[~blank].mean()), 1), 100)
    return fields | ({"type": f"{type_name(cells.type).partition('<')[0]}<{output}>"} if is_list(cells.type) else {})
