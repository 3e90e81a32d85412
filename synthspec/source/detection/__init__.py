"""Guessing how a file is to be read. A key that the spec sets ends that guess; where doubt is left, the user is asked.

Nothing here prints or changes anything, so a guess can be tried and dropped.
"""

from dataclasses import replace

from synthspec.core.errors import SpecError
from synthspec.source import hints
from synthspec.source.detection.grid import detect_grid
from synthspec.source.detection.layout import detect_layout
from synthspec.source.formats import Container
from synthspec.source.formats.frame import Frame
from synthspec.source.personal.screening import check_names, screen
from synthspec.source.plan import Plan, framed
from synthspec.spec.source import SourceOptions

# The kinds of personal column whose values belong to one person or household, unlike a first name or a birthday.
_ONE_PERSON = {"email", "phone", "card", "iban", "national number", "name", "username", "street", "code"}


def detect(file: Container, options: SourceOptions) -> Plan:
    grid, sheet = (None, None) if isinstance(file, Frame) else (detect_grid(file, options, False), file.sheet)
    frame = framed(file, grid)
    options = options.model_copy(update={"columns": frame.treatments(options)})
    plan = with_item_separator(frame, detect_layout(frame, options))
    check_names(frame, plan)
    people = tuple(_person_columns(frame, plan, options))
    return replace(plan, people=people, grid=grid, encoding=file.encoding, separator=file.separator, sheet=sheet)


def with_item_separator(frame: Frame, plan: Plan) -> Plan:
    """A lone item column is known to hold baskets, so less evidence will do than in a table."""
    cells = frame.sample.get(plan.items[0], []) if plan.layout == "baskets" and len(plan.items) == 1 else []
    marks = [mark for mark in "|;," if sum(mark in cell for cell in cells) > 0.05 * len(cells)]
    words = {word for cell in cells for word in cell.split()}
    if any(" " in cell for cell in cells) and (all(map(str.isdecimal, words)) or len(words) < len(set(cells)) / 2):
        marks.append(" ")
    return replace(plan, item_separator=hints.cell_separator(cells) or next(iter(marks), None))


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
    return [name for name in single if hints.is_person_key(name) or name in personal]
