"""Guessing how a file is to be read. A key that the spec sets ends that guess; where doubt is left, the user is asked.

Nothing here prints or changes anything, so a guess can be tried and dropped.
"""

from collections import Counter
from dataclasses import replace

from synthspec.core.errors import SpecError
from synthspec.source import hints, printed
from synthspec.source.arrays import factorize, texts
from synthspec.source.detection.grid import detect_grid
from synthspec.source.detection.layout import detect_layout
from synthspec.source.formats import Container
from synthspec.source.formats.delimited import Delimited, Grid
from synthspec.source.formats.frame import Frame, repeated
from synthspec.source.personal.screening import check_names, screen
from synthspec.source.plan import Plan, framed
from synthspec.source.records import cells_of, split_cells
from synthspec.spec.source import ColumnOptions, SourceOptions

# The kinds of personal column whose values belong to one person or household, unlike a first name or a birthday.
_ONE_PERSON = {"email", "phone", "card", "iban", "national number", "name", "username", "street", "code"}


def detect(file: Container, options: SourceOptions) -> Plan:
    grid, sheet = (None, None) if isinstance(file, Frame) else (detect_grid(file, options, False), file.sheet)
    frame = framed(file, grid)
    if (isinstance(file, Delimited) and not file.rows) or not (frame.listed or any(frame.sample.values())):
        raise SpecError("it holds no rows of data.")
    options = options.model_copy(update={"columns": frame.treatments(options)})
    plan = detect_layout(frame, options)
    plan = with_item_separator(frame, plan, options)
    _check_columns(plan, grid, options)
    check_names(frame, plan)
    people = tuple(_person_columns(frame, plan, options))
    return replace(plan, people=people, grid=grid, encoding=file.encoding, separator=file.separator, sheet=sheet)


def _check_columns(plan: Plan, grid: Grid | None, options: SourceOptions) -> None:
    if plan.layout == "onehot" and grid and (twice := set(repeated(grid.names)) & set(plan.items)):
        raise SpecError(f"two columns are both called {min(twice)!r}. Merge them, or rename one.")
    for name, how in options.columns.items() if plan.layout not in ("table", "orders") else ():
        splits = plan.layout == "baskets" and plan.items == (name,) and how == ColumnOptions(split=plan.item_separator)
        if not splits and (isinstance(how, ColumnOptions) or (how == "id" and name not in plan.keys)):
            raise SpecError(
                f"source.columns has options for {name!r}, which the layout `{plan.layout}` has no use for. "
                "Remove them, or set source.layout: table."
            )


def with_item_separator(frame: Frame, plan: Plan, options: SourceOptions) -> Plan:
    """A lone item column is known to hold baskets, so less evidence will do than in a table."""
    if plan.layout != "baskets" or len(plan.items) != 1:
        return plan
    cells, how = frame.sample.get(plan.items[0], []), options.columns.get(plan.items[0])
    marks = [mark for mark in "|;," if sum(mark in cell for cell in cells) > 0.05 * len(cells)]
    words = {word for cell in cells for word in cell.split()}
    if any(" " in cell for cell in cells) and (all(map(str.isdecimal, words)) or len(words) < len(set(cells)) / 2):
        marks.append(" ")
    told = how.split if isinstance(how, ColumnOptions) else None
    separator = told or hints.cell_separator(cells) or ("," if printed.are_lists(cells) else next(iter(marks), None))
    items = factorize(cells_of(split_cells(texts(cells), separator))[1])[1].to_pylist() if separator else []
    return replace(plan, item_separator=separator, has_quantities=_have_quantities(items))


def _have_quantities(items: list[str]) -> bool:
    """Whether most of the names with a quantity are, without it, the same as another name."""
    bare = Counter(map(hints.without_quantity, items))
    merging = [bare[name] > 1 for item in items if (name := hints.without_quantity(item)) != item]
    return bool(merging) and (len(merging) == len(items) or sum(merging) > max(2, len(merging) / 2))


def _person_columns(frame: Frame, plan: Plan, options: SourceOptions) -> list[str]:
    """The columns that may say who a record is about: by their names, or by holding what belongs to one person."""
    if options.person is False:
        return []
    if options.person is not None:
        if (name := frame.column(options.person, "person")) in frame.listed:
            raise SpecError(f"source.person names {name!r}, which holds lists. Name a column with one value a row.")
        return [name]
    taken = {plan.count, *(() if plan.layout == "table" else plan.items)}
    single = [name for name in frame.sample if name not in taken]
    findings = screen(frame, plan, options, None) if single else {}
    personal = {name for name, finding in findings.items() if finding.certain and finding.kind in _ONE_PERSON}
    found = [name for name in single if hints.is_person_key(name) or name in personal or name in plan.people]
    # A key that only may be a person's code, such as an order's `Name`, must not hide the customer beside it.
    codes = {name for name in personal & {*plan.keys} if findings[name].kind == "code"}
    return [name for name in found if name not in codes or hints.is_person_key(name)] or found
