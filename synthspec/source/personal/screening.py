"""What is personal outside a table's own columns: among the items, and in the columns that a layout leaves out."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Mask
from synthspec.core.messages import counted, note
from synthspec.source.arrays import factorize, texts, to_arrow
from synthspec.source.codecs.table.columns import Schema
from synthspec.source.codecs.table.describe import Described, Learning, describe
from synthspec.source.formats.frame import Frame
from synthspec.source.personal import Finding, personal_columns, personal_values
from synthspec.source.plan import ColumnUse, Plan, Use
from synthspec.source.records import Named, Records, cells_of
from synthspec.spec.source import SourceOptions


def check_names(frame: Frame, plan: Plan) -> None:
    """The names of the columns in use are published. Those of a one-hot file are items, and get stand-ins."""
    published = {*plan.keys, plan.count, *(() if plan.layout == "onehot" else plan.items)}
    for name, place in _personal_names(frame).items():
        if name in published:
            raise SpecError(
                f"the name of column {place} is somebody's contact detail or number, and would be published. If the "
                "first row is a record, set source.header: false; otherwise rename the column, or drop it."
            )


def _personal_names(frame: Frame) -> dict[str, int]:
    """With their places, from 1."""
    return {frame.names[place]: place + 1 for place in np.flatnonzero(personal_values(texts(frame.names))).tolist()}


def screen(frame: Frame, plan: Plan, options: SourceOptions, person: str | None) -> dict[str, Finding]:
    """The personal columns, judged by the first rows. Items that are spread over columns are judged one by one."""
    one_column = len(plan.items) == 1 and frame.names != ("items",)
    skipped = set() if plan.layout == "table" or one_column else set(plan.items) - set(options.columns)
    skipped |= {plan.count or "", *_personal_names(frame)}
    names = [name for name in frame.names if name not in skipped]
    if not names:
        return {}
    # A column that is dropped is judged like any other, since its values must not turn up elsewhere.
    told = {name: how for name, how in options.columns.items() if how != "drop"}
    findings = personal_columns(frame.head(names), options.model_copy(update={"columns": told}), person)
    # Where only some items are personal, `_personal_items` finds those, and the others keep their names.
    by_value = set() if plan.layout == "table" else set(plan.items) - set(options.columns)
    return {name: found for name, found in findings.items() if found.kind != "text" or name not in by_value}


def _personal_items(names: Sequence[str], plan: Plan, options: SourceOptions, findings: dict[str, Finding]) -> Mask:
    """The items that get stand-ins, however many people hold them."""
    words, found = texts(names), [name for name in plan.items if name in findings]
    if plan.layout == "onehot":
        told = {name: name in findings for name in names if name in options.columns}
        personal = np.array([told.get(*pair) for pair in zip(names, personal_values(words), strict=True)], bool)
    elif found or all(options.columns.get(name) == "text" for name in plan.items):
        personal = np.full(len(names), bool(found))
    else:
        personal = personal_values(words)
    if found and plan.layout != "onehot":
        note(
            f"All items get stand-ins, since {found[0]!r} is personal ({findings[found[0]].reason}). "
            f"If it is not, set it to `text` in source.columns, with source.layout: {plan.layout}."
        )
    elif personal.any():
        note(f"Stand-ins replace {counted(int(personal.sum()), 'item')} with the form of a person's contact or number.")
    return personal


def describe_records(
    records: Records, frame: Frame, plan: Plan, options: SourceOptions, learning: Learning
) -> tuple[Described, Mask | None]:
    """Every record as named items, with each column of the file accounted for; and which items are personal."""
    if isinstance(named := records.content, Named):
        findings = screen(frame, plan, options, learning.person)
        hidden = _personal_items(named.names, plan, options, findings)
        column = plan.items[0] if len(plan.items) == 1 and plan.layout != "onehot" else "items"
        values = {column: texts(named.names).filter(to_arrow(hidden))} if hidden.any() else {}
        described = Described(Schema(), named, (), values, findings)
    else:
        described, hidden = describe(records.content, frame, plan.keys, options, learning, related=True), None
        left_out = set(frame.names) - {*plan.columns}
        screened = screen(frame, plan, options, learning.person) if left_out else {}
        findings = described.findings | {name: finding for name, finding in screened.items() if name in left_out}
    others = [name for name in findings if name not in plan.items and name not in described.personal]
    uses, values = _uses(frame, plan, findings, described.uses), described.personal | _values(frame, records, others)
    return described._replace(uses=uses, personal=values, findings=findings), hidden


def _values(frame: Frame, records: Records, names: Sequence[str]) -> dict[str, pa.Array]:
    """The distinct values of these columns, as text. The person columns have been read already."""
    found = dict(records.people)
    if missing := [name for name in names if name not in found]:
        table = frame.read(missing).table
        found |= {name: factorize(cells_of(table[name])[1]) for name in missing}
    return {name: found[name][1] for name in names}


def _uses(
    frame: Frame, plan: Plan, findings: dict[str, Finding], described: Sequence[ColumnUse]
) -> tuple[ColumnUse, ...]:
    """In the file's order. `described` are those of a table's own columns."""
    if frame.names == ("items",) and not frame.headed and plan.layout != "table":
        return ()
    known, places = {use.name: use for use in described}, _personal_names(frame)
    parts: dict[str | None, Use] = dict.fromkeys(plan.keys, "key")
    parts[plan.count] = "count"
    if plan.layout != "table":
        parts |= {name: "stand-ins" if name in findings else "items" for name in plan.items}
    items = set(plan.items) if plan.layout == "onehot" else set()
    return tuple(
        known.get(name)
        or ColumnUse(
            f"column {places[name]}" if name in places else name,
            parts.get(name, "left out"),
            findings[name].reason if name in findings else "",
        )
        for name in frame.names
        if name not in items
    )
