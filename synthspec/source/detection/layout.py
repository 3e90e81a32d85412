"""Which layout a frame has, and which column plays which part."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from synthspec.core.errors import SpecError
from synthspec.source import hints
from synthspec.source.detection.long import (
    groups_rows,
    is_row_number,
    likely_key,
    long_by,
    long_plan,
    repeats,
    table_despite,
    with_filled_keys,
)
from synthspec.source.detection.shapes import hold_baskets, shared_share
from synthspec.source.formats.frame import Frame
from synthspec.source.plan import LONG_LAYOUTS, DoubtError, Plan
from synthspec.spec.source import Layout, SourceOptions

Kind = Literal["flags", "amounts", "counts", "other"]

# One label beside this many flags is a note on a one-hot file; beside fewer, it makes a table.
_MANY_FLAGS = 50


def detect_layout(frame: Frame, options: SourceOptions) -> Plan:
    keys = tuple(dict.fromkeys(frame.column(key, "id") for key in options.keys))
    count = frame.column(options.count, "count") if options.count else None
    item = frame.column(options.item, "item") if options.item else None
    treatments = frame.treatments(options)
    rest = [name for name in frame.names if name not in (*keys, count) and treatments.get(name) != "drop"]
    if not rest or (item and item not in rest) or count in keys:
        raise SpecError("source.id, source.item and source.count need a column each, with one left for the items.")
    told = Plan("table", keys, count, tuple(rest))
    for_tables = any(how not in ("drop", "personal") for how in treatments.values())
    if options.layout == "table" or (options.layout == "auto" and for_tables):
        return told
    numbering = _row_numbers(frame, told) if item != frame.names[0] else ()
    plan = _with_items(frame, replace(told, items=told.items[len(numbering) :]), item, options.layout)
    if plan.layout == "table":
        return replace(told, people=plan.people)
    plan = replace(plan, unused=(*numbering, *plan.unused))
    return _without_people(frame, with_filled_keys(frame, plan) if plan.layout in LONG_LAYOUTS else plan, options)


def _with_items(frame: Frame, told: Plan, item: str | None, layout: Literal["auto"] | Layout) -> Plan:
    if layout == "auto":
        return next(_guesses(frame, told, item))
    if layout == "baskets":
        return _baskets(frame, told, item)
    if layout == "onehot":
        return _onehot(frame, told, certain=True)
    return long_plan(frame, replace(told, layout=layout), item)


def _row_numbers(frame: Frame, told: Plan) -> tuple[str, ...]:
    """The nameless first column in which R and pandas number the rows, where another column is their key."""
    first, *others = told.items
    numbered = len(others) >= 2 - bool(told.keys) and is_row_number(frame, first)
    return (first,) if numbered and (told.keys or any(map(hints.is_basket_key, others))) else ()


def _without_people(frame: Frame, plan: Plan, options: SourceOptions) -> Plan:
    """Among several columns of items, one that says who bought them holds no item."""
    people = [frame.column(options.person, "person")] if options.person else []
    named = [name for name in plan.items if name in frame.sample and hints.is_person_key(name)]
    people += [name for name in named if _kind_of(frame.sample[name]) in ("counts", "other")]
    items = tuple(name for name in plan.items if name not in people)
    unused = (*plan.unused, *(name for name in plan.items if name in people))
    return replace(plan, items=items, unused=unused) if items else plan


def _guesses(frame: Frame, told: Plan, item: str | None) -> Iterator[Plan]:
    """The layouts that the sample bears out, the likeliest first."""
    # An order that lists its lines, each with a product, is a basket.
    lines = [name for name in told.items if sum(map(hints.is_item, frame.fields.get(name, ()))) == 1]
    if item := item or (lines[0] if len(lines) == 1 else None):
        if (item in frame.listed or hints.cell_separator(frame.sample[item])) and not repeats(frame, told.keys):
            yield _baskets(frame, told, item)
        yield long_plan(frame, told, item)
    baskets = _baskets(frame, told, None)
    if not baskets.unused and _holds_baskets(frame, baskets):
        yield baskets
    if _holds_flags(frame, told):
        yield _onehot(frame, told, certain=False)
    if not baskets.unused and len(baskets.items) == 1 and baskets.keys and hints.is_item(baskets.items[0]):
        yield baskets.long(*baskets.items)
    if told.keys:
        if groups_rows(frame, told.keys, told.items):
            yield long_plan(frame, told, None)
    elif key := likely_key(frame, told.items):
        yield table_despite(frame, told, key) or long_by(frame, told, key)
    else:
        _refuse_quantities(frame, told)
    yield told


def _with_own_ids(frame: Frame, told: Plan, candidates: Sequence[str]) -> Plan:
    """With the column that evidently names the rows as its key, unless the spec has named one."""
    for name in () if told.keys else candidates:
        cells = frame.sample[name]
        named = hints.is_identifier(name) or hints.is_basket_key(name) or hints.is_person_key(name)
        unique, leads = len(set(cells)) == len(cells), name == frame.names[0]
        # Unlike measurements, ids are words, or whole numbers that count upwards.
        rising = all(map(str.isdecimal, cells)) and all((len(a), a) < (len(b), b) for a, b in pairwise(cells))
        evident = unique and leads and len(cells) > 3 and (rising or not any(map(hints.is_number, cells)))
        if (named and (unique or (leads and frame.headed is not False))) or (evident and not hints.is_measure(name)):
            return told.keyed_by(name)
    return told


def _baskets(frame: Frame, told: Plan, item: str | None) -> Plan:
    single = [name for name in told.items if name not in frame.listed and name != item]
    labels = [
        name
        for name in single
        if not hints.is_item(name) and (frame.listed or name == "column 1" or not hints.is_slot(name))
    ]
    plan = _with_own_ids(frame, told, labels) if len(told.items) > 1 else told
    counts = [name for name in labels if hints.is_count(name) and all(map(str.isdecimal, frame.sample[name]))]
    if plan.count is None and counts and counts[0] in plan.items and len(plan.items) > 1:
        plan = plan.counted_by(counts[0])
    slots = [name for name in plan.items if hints.is_slot(name)]
    listed = [name for name in plan.items if name in frame.listed]
    named = list(filter(hints.is_item, plan.items))
    plan = plan.using("baskets", *([item] if item else listed or slots or named or plan.items))
    # Such a column, beside Item 1 and Item 2, only counts the items of each basket.
    return replace(plan, unused=tuple(name for name in plan.unused if name.lower() != "item(s)"))


def _holds_baskets(frame: Frame, plan: Plan) -> bool:
    if len(plan.items) != 1:
        if not plan.items or not all(map(hints.is_slot, plan.items)) or frame.listed or _holds_flags(frame, plan):
            return False
        rows = list(zip(*(frame.sample[name] for name in plan.items), strict=True))
        return hold_baskets(rows) or (all(map(hints.is_item, plan.items)) and _words_mix(rows))
    (name,) = plan.items
    if name in frame.listed:
        return True
    named = hints.is_item(name) or (hints.is_basket_key(name) and not hints.is_identifier(name))
    if hints.cell_separator(frame.sample[name]):
        return not repeats(frame, plan.keys, slack=0)
    return named and not groups_rows(frame, plan.keys, plan.items, slack=0)


def _words_mix(rows: Sequence[Sequence[str]]) -> bool:
    """Answers to a questionnaire's Item 1 and Item 2 are numbers."""
    return shared_share(rows) > 0.5 and not all(hints.is_number(cell) for row in rows for cell in row if cell)


def _kinds(frame: Frame, told: Plan) -> tuple[Plan, dict[str, Kind]]:
    kinds = {name: _kind_of(frame.sample[name]) if name in frame.sample else "other" for name in told.items}
    labels = [name for name in told.items if name in frame.sample and not hints.is_count(name)]
    labels = [name for name in labels if kinds[name] in ("counts", "other") or _numbers_rows(name, frame.sample[name])]
    plan = _with_own_ids(frame, told, labels)
    return plan, {name: kinds[name] for name in plan.items}


def _numbers_rows(name: str, cells: Sequence[str]) -> bool:
    """In a very short file, row numbers look like flags."""
    return hints.is_identifier(name) and len(set(cells)) == len(cells)


def _holds_flags(frame: Frame, told: Plan) -> bool:
    plan, kinds = _kinds(frame, told)
    found = Counter(kinds.values())
    marks = found["flags"] + found["amounts"]
    others = found["other"] + max(found["counts"] - (plan.count is None), 0)
    return marks > 1 and others <= marks // _MANY_FLAGS and not frame.listed


def _refuse_quantities(frame: Frame, told: Plan) -> None:
    columns = [frame.sample.get(name, [""]) for name in _kinds(frame, told)[0].items]
    counted = (all(map(str.isdecimal, cells)) and 4 * cells.count("0") > len(cells) for cells in columns)
    if len(columns) > 2 and all(counted):
        raise DoubtError(
            "every column holds whole numbers, many of them 0. If they are quantities of items, set "
            "source.layout: onehot; otherwise set source.layout: table.",
            told,
        )


def _onehot(frame: Frame, told: Plan, certain: bool) -> Plan:
    plan, kinds = _kinds(frame, told)
    counts = [name for name, kind in kinds.items() if kind == "counts"]
    if plan.count is None and (named := list(filter(hints.is_count, counts))):
        plan = plan.counted_by(named[0])
    elif plan.count is None and counts and not certain:
        raise DoubtError(
            f"it looks one-hot, but for the column {counts[0]!r}. If that counts each row's duplicates, name it in "
            "source.count; if it is an item, set source.layout: onehot; otherwise set source.layout: table.",
            told,
        )
    others = [name for name in plan.items if kinds[name] == "other" and len(plan.items) > _MANY_FLAGS]
    labels = {name for name in others if all(not hints.amount(cell) for cell in set(frame.sample.get(name, ())))}
    return plan.using("onehot", *(name for name in plan.items if name not in labels))


def _kind_of(cells: Sequence[str]) -> Kind:
    """As a one-hot column: flags, amounts (mostly absent, else a quantity), counts (never absent), or other.

    A slip among flags leaves them flags, and returns among amounts leave them amounts, so that reading reports it.
    """
    amounts = [(hints.amount(cell), count) for cell, count in Counter(cells).items()]
    stray = sum(count for amount, count in amounts if amount is None)
    flags = sum(count for amount, count in amounts if amount in (0, 1))
    absent = sum(count for amount, count in amounts if amount == 0)
    slips = max(1, len(cells) // 100) if absent else 0
    if len(cells) - flags <= slips:
        return "flags"
    returns = sum(cell[:1] == "-" and bool(hints.amount(cell[1:])) for cell in cells) if stray else 0
    if stray - returns * (4 * returns < len(cells) - absent) <= slips and 2 * absent >= len(cells):
        return "amounts"
    return "other" if absent or stray else "counts"
