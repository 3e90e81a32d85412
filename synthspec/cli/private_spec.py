"""The spec that `init` writes for differential privacy. It looks at the data, so the owner has to vouch for it."""

import calendar
import re
from collections.abc import Iterator
from datetime import date
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.messages import note
from synthspec.source import Source, read
from synthspec.source.arrays import is_text
from synthspec.source.codecs.orders.levels import is_moment
from synthspec.source.codecs.table.columns import MISSING, as_written
from synthspec.source.codecs.table.dates import spelled
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.source.codecs.table.relations import orders_of
from synthspec.source.formats import unpacked_bytes
from synthspec.source.formats.delimited import SPACE
from synthspec.source.formats.frame import listing
from synthspec.source.plan import LONG_LAYOUTS
from synthspec.source.private.cells import BLANK, declared
from synthspec.source.private.text import spmf_names, text_of
from synthspec.spec.dump import inline
from synthspec.spec.json_schema import SHIPPED
from synthspec.spec.load import load
from synthspec.spec.schema import Privacy
from synthspec.spec.source import ColumnDescription, ColumnOptions

MAX_LISTED_VALUES = 50
# Amounts that take this share of the whole numbers between their ends lack the others only because those are rare.
MIN_FILLED = 0.75
VOUCH = (
    "init looked at the data to write this spec, and differential privacy does not cover what it says. By running it "
    "you vouch that its layout, columns, categories, ranges and rules are public knowledge. Change any that are not."
)
_SEPARATORS = {"\t": "tab", " ": "space"}


def private_spec_text(source: Source, overrides: list[str], target: Path) -> str:
    """`overrides` are those under `privacy`."""
    privacy = load(
        {"source": {"layout": "baskets", "person": source.person or False}}, overrides, has_data=True
    ).privacy
    if not privacy.epsilon:
        raise SpecError("init takes keys under `privacy` only with privacy.epsilon.")
    plan, options, folder = source.reader.plan, source.reader.options, target.absolute().parent
    assert options.path
    if options.join:
        raise SpecError("privacy.epsilon does not take source.join. Give init one file, with the person in it.")
    layout, days = plan.layout, _order_days(source)
    has_item = layout in LONG_LAYOUTS or (
        layout == "baskets" and len(plan.items) == 1 and not (plan.grid and plan.grid.ragged)
    )
    keys = {
        "path": (options.path.relative_to(folder) if options.path.is_relative_to(folder) else options.path).as_posix(),
        "layout": layout,
        "sheet": plan.sheet,
        "encoding": None if plan.encoding in ("utf_8", "utf-8", "ascii") else plan.encoding,
        "separator": _SEPARATORS.get(plan.separator or "", plan.separator) if plan.grid else None,
        "header": True if plan.separator == SPACE and _names_its_items(options.path, plan.encoding) else plan.headed,
        "id": plan.keys or None,
        "item": plan.items[0] if has_item else None,
        "time": next(iter(days), None),
        "count": plan.count,
        "ignore": options.ignore or None,
    }
    columns: dict[str, Any] = dict.fromkeys(plan.unused if layout == "onehot" else (), "drop")
    if source.is_table:
        columns = {use.name: "drop" for use in source.columns} | dict(_table_columns(_without_formulas(source)))
        ranged = {name for name, how in columns.items() if isinstance(how, dict) and "range" in how}
        for order in orders_of(source.vocabulary.schema.columns):
            if {order.low, order.high} <= ranged and order.low not in columns[order.high].get("at_least", ()):
                columns[order.high]["at_least"] = [*columns[order.high].get("at_least", ()), order.low]
    elif layout == "orders":
        columns = days
    elif plan.item_separator:
        columns[plan.items[0]] = {"split": plan.item_separator}
    note(VOUCH)
    lines = [f"# yaml-language-server: $schema={SHIPPED.as_uri()}", *(f"# {line}." for line in VOUCH[:-1].split(". "))]
    lines += ["source:", *(f"  {key}: {inline(value)}" for key, value in keys.items() if value is not None)]
    lines += [f"  person: {inline(source.person or False)}  # the unit of privacy; false protects each row by itself"]
    lines += ["  columns:"] * bool(columns) + [f"    {inline(name)}: {inline(how)}" for name, how in columns.items()]
    if source.lines:
        lines += _order_column_lines(source, bool(columns))
    lines += (
        [] if source.is_table else ["# catalog: [ITEM, ITEM]  # the items, if they are public; else they are found"]
    )
    chosen = privacy.model_dump(mode="json", exclude_defaults=True) | {"delta": privacy.delta}
    lines += ["privacy:", *(f"  {key}: {inline(value)}" for key, value in chosen.items())]
    return "".join(f"{line}\n" for line in lines)


def _names_its_items(path: Path, encoding: str | None) -> bool:
    """SPMF's @ITEM lines are a header, which a private read takes only where the spec says so."""
    return path.is_file() and spmf_names(text_of(unpacked_bytes(path), encoding)) is not None


def _order_days(source: Source) -> dict[str, Any]:
    """The declaration of the orders' time, in whole years. It is empty unless the cells are written as dates."""
    if not source.lines or not (name := source.lines.roles.time) or not is_moment(source.lines.table[name].type):
        return {}
    spelling, cells = source.lines.spellings.get(name, (None, None))[0], source.lines.table[name]
    first, last = pc.min_max(pc.year(cells)).as_py().values()
    how: dict[str, Any] = {"range": [f"{first:04}-01-01", f"{last:04}-12-31"], **_date_format(spelling)}
    is_read = (
        spelling
        and declared(name, ColumnOptions(**how)).tick(spelled(cells, spelling, None).drop_null()[0].as_py()) > BLANK
    )
    return {name: how} if is_read or not spelling else {}


def _date_format(spelling: str | None) -> dict[str, str]:
    """As `strptime` takes it, which has no marks for padding, capitals or decimals. ISO dates need none."""
    if not spelling or spelling.startswith("%Y-%m-%d"):
        return {}
    return {"date_format": re.sub(r"%[-^:\d]", "%", spelling).replace("%P", "%p")}


def _order_column_lines(source: Source, has_columns: bool) -> list[str]:
    """Each costs a part of the budget, so it is the owner who takes them in."""
    assert source.lines
    lines, plan = source.lines, source.reader.plan
    taken = {*plan.columns, source.person, *source.findings}
    names = [name for name, level in lines.levels.items() if level in ("order", "person") and name not in taken]
    offered = [f"  #   {inline(name)}: {{level: order}}" for name in names if is_text(lines.table[name].type)]
    if offered:
        offered[0] += "  # keeps it, at a cost; `values` lists its public categories"
    return ["  # columns:"] * bool(offered and not has_columns) + offered


def _without_formulas(source: Source) -> Source:
    """A private run computes no column, so one that a learned formula gives needs a range like any other."""
    if not (computed := [column.name for column in source.vocabulary.schema.columns if column.formula]):
        return source
    note(f"With privacy.epsilon no column is computed, so formulas hold only roughly for {listing(computed)}.")
    options = source.reader.options.model_copy(update={"learn_rules": False})
    return read(options.path, options, Privacy().rare_items)


def _table_columns(source: Source) -> Iterator[tuple[str, Any]]:
    catalog, schema = source.rows.catalog, source.vocabulary.schema
    shown = [name for name, hidden in zip(catalog.names, catalog.hidden, strict=True) if not hidden]
    for column in schema.columns:
        told = source.reader.options.columns.get(column.name)
        how = told.model_dump(exclude_defaults=True) if isinstance(told, ColumnOptions) else {}
        if column.kind == "id":
            yield column.name, "drop" if column.format else "id"
        elif column.kind in ("text", "list") and column.name != source.person:
            values = [schema.value(name) for name in shown if schema.prefix(name) == f"{column.name}="]
            values = [value for value in values if value != MISSING]
            how = {"values": values} if 0 < len(values) <= MAX_LISTED_VALUES else {}
            yield column.name, how | ({"split": column.split or "|"} if column.kind == "list" else {}) or "text"
        elif column.kind == "ordered" and column.name != source.person and _has_gaps(Ordered(column)):
            yield column.name, (listed | how if (listed := _listed(Ordered(column))) else "text")
        elif column.kind == "ordered" and column.name != source.person and (ends := _range(column)):
            yield (
                column.name,
                {"range": ends} | _date_format(column.spelling) | how,
            )
        else:
            yield column.name, "drop"


def _has_gaps(own: Ordered) -> bool:
    """Booleans, codes and list prices: a range would fill the gaps with values that there are not."""
    if own.is_ranged or own.is_time or not own.labels:
        return False
    filled = len(own.labels) / (int(own.ends.max()) - int(own.ends.min()) + 1)
    in_a_row = own.column.step == "1" and filled >= (MIN_FILLED if own.is_amount else 1)
    return pa.types.is_boolean(own.kind) or not in_a_row


def _listed(own: Ordered) -> dict[str, Any] | None:
    """None if the values are too many to list, and have to be found."""
    if pa.types.is_boolean(own.kind):
        return {"values": as_written(pa.array([False, True]), own.column.spelling, None).cast(pa.string()).to_pylist()}
    numbers = [Decimal(label) for label in own.labels]
    values = [f"{number:.{max(own.column.decimals, -int(number.as_tuple().exponent))}f}" for number in numbers]
    return {"values": values, "type": "number"} if len(values) <= MAX_LISTED_VALUES else None


def _range(column: ColumnDescription) -> list[str] | None:
    """Rounded outwards. None for times of day and durations."""
    ordered, step = Ordered(column), Decimal(column.step)
    if not column.bins:
        return None
    if pa.types.is_date(ordered.kind) or pa.types.is_timestamp(ordered.kind):
        first, last = (date.fromisoformat(end[:10]) for end in (ordered.labels[0], ordered.labels[-1].split("..")[-1]))
        return [end.isoformat() for end in _round_dates(first, last)]
    if pa.types.is_temporal(ordered.kind):
        return None
    ticks = [end for one in column.bins for piece in one.draws for end in piece[:2]]
    places = min(max(-int(step.as_tuple().exponent), 0), 6)
    return [f"{end:.{places}f}" for end in _round_numbers(min(ticks) * step, max(ticks) * step)]


def _round_dates(first: date, last: date) -> tuple[date, date]:
    """To whole years; or to whole months, if the dates would leave over a third of those years empty."""
    years = date(first.year, 1, 1), date(last.year, 12, 31)
    if 3 * (last - first) >= 2 * (years[1] - years[0]):
        return years
    return first.replace(day=1), last.replace(day=calendar.monthrange(last.year, last.month)[1])


def _round_numbers(low: Decimal, high: Decimal) -> Iterator[Decimal]:
    """To two digits; or to more, where that would dwarf the spread, as with years or latitudes."""
    for end, outwards in ((low, ROUND_FLOOR), (high, ROUND_CEILING)):
        power = min(end.adjusted() - 1, ((high - low) / 2 or end).adjusted())
        yield end.scaleb(-power).to_integral_value(outwards).scaleb(power)
