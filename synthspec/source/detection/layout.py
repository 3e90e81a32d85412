"""Which layout a frame has, and which column plays which part."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts
from synthspec.source import hints
from synthspec.source.arrays import factorize
from synthspec.source.detection.shapes import hold_baskets, shared_share
from synthspec.source.formats.frame import Frame, listing
from synthspec.source.keys import baskets_by_key
from synthspec.source.plan import DoubtError, Plan
from synthspec.spec.source import SourceOptions

Kind = Literal["flags", "amounts", "counts", "other"]

# One word with a digit in it, but not a date.
_CODE = re.compile(r"(?!\d{1,4}-\d\d?(-|$))(?=\D*\d)[\w#-]+")
_MAX_COLUMNS, _MAX_ROWS = 30, 200_000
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
    if options.layout == "baskets":
        plan = _baskets(frame, told, item)
    elif options.layout == "onehot":
        plan = _onehot(frame, told, certain=True)
    elif options.layout == "auto":
        plan = next(_guesses(frame, told, item))
    else:
        plan = _long(frame, replace(told, layout=options.layout), item)
    return plan if plan.layout == "table" else _without_people(frame, plan, options)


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
        if (item in frame.listed or hints.cell_separator(frame.sample[item])) and not _repeats(frame, told.keys):
            yield _baskets(frame, told, item)
        yield _long(frame, told, item)
    baskets = _baskets(frame, told, None)
    if not baskets.unused and _holds_baskets(frame, baskets):
        yield baskets
    if _holds_flags(frame, told):
        yield _onehot(frame, told, certain=False)
    if not baskets.unused and len(baskets.items) == 1 and baskets.keys and hints.is_item(baskets.items[0]):
        yield baskets.long(*baskets.items)
    if told.keys:
        if _repeats(frame, told.keys):
            yield _long(frame, told, None)
    elif key := _likely_key(frame, told.items):
        yield _long_by(frame, told, key)
    else:
        _refuse_quantities(frame, told)
    yield told


def _long_by(frame: Frame, told: Plan, key: str) -> Plan:
    likely = _likely_long(frame, told.keyed_by(key))
    # With more columns, or a date beside a shopper, the key could be another, or the file be meant as a table.
    one_item = len(list(filter(hints.is_item, told.items))) == 1 and hints.is_item(likely.items[0])
    if len(told.items) <= 1 + one_item + hints.is_basket_key(key):
        return likely
    raise DoubtError(
        f"the values of {key!r} repeat, so this may be a long file, with one item a row. If so, name the column or "
        f"columns that make a basket, as in source.id: [{', '.join(likely.keys)}]; if not, set source.layout: table.",
        likely,
    )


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
    return bool(named or hints.cell_separator(frame.sample[name])) and not _repeats(frame, plan.keys, slack=0)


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


def _likely_key(frame: Frame, names: Sequence[str]) -> str | None:
    """The column that would be the basket key, if anything suggests that this is a long file."""
    if (
        len(names) < 2
        or frame.listed
        or any(hints.cell_separator(frame.sample[name]) for name in filter(hints.is_item, names))
    ):
        return None
    orders = [name for name in names if hints.is_basket_key(name) and name.lower() != "id"]
    if orders and not any(_repeats(frame, [name]) for name in orders):
        return None
    has_items = any(map(hints.is_item, names)) or len(names) <= 4
    named = [*filter(hints.is_basket_key, names), *filter(hints.is_person_key, names if has_items else ())]
    likely = (*named, *(name for name in (names if len(names) <= 4 else names[:1]) if _seems_key(frame, name, names)))
    found = next((name for name in likely if not _is_flag(frame.sample[name]) and _repeats(frame, [name])), None)
    return found or (_unnamed_key(frame, names) if len(names) > 2 else None)


def _is_flag(cells: Sequence[str]) -> bool:
    return len(set(cells)) == 2 and all(hints.amount(cell) in (0, 1) for cell in set(cells))


def _seems_key(frame: Frame, name: str, names: Sequence[str]) -> bool:
    """With no name to go by: a column of many values, in runs, or numbered, or the first of very few."""
    cells, rows = frame.sample[name], list(zip(*(frame.sample[other] for other in names), strict=True))
    # A basket seldom lists an item twice, whereas a narrow table is full of equal rows.
    if hints.is_item(name) or len(set(rows)) < 0.8 * len(rows):
        return False
    values = len(set(cells))
    grouped = sum(a != b for a, b in pairwise(cells)) + 1 == values > (2 if len(names) == 2 else 10)
    coded = values > 2 and all(re.fullmatch(r"[^\W\d]{1,12}[-_ ]?\d+", cell) for cell in cells)
    many = values > (10 if len(names) == 2 else 100) or hints.is_identifier(name)
    leads = len(names) <= 3 and name == names[0] and many and "." not in "".join(cells)
    return (grouped or coded or leads) and not (hints.is_measure(name) or (frame.headed and hints.is_slot(name)))


def _likely_items(frame: Frame, names: Sequence[str]) -> list[str]:
    """The columns that could hold the items: just one, if there is no doubt."""
    worded = [name for name in names if re.search(r"[^-\d.,/: ]", "".join(frame.sample.get(name, ["words"])))]
    return list(filter(hints.is_item, names)) or list(filter(hints.may_be_item, worded)) or worded or list(names)


def _likely_long(frame: Frame, told: Plan) -> Plan:
    item = _likely_items(frame, told.items)[0]
    # A shopper's purchases make one basket a day.
    days = [name for name in told.items if hints.is_day(name) and name != item and hints.is_person_key(told.keys[0])]
    return told.keyed_by(*told.keys, *days[:1]).long(item)


def _long(frame: Frame, told: Plan, item: str | None) -> Plan:
    if not told.keys:
        others = [name for name in told.items if name != item]
        if len(told.items) < 2:
            raise SpecError("a long file needs two columns, a basket key and an item. Check source.separator.")
        key = _likely_key(frame, told.items)
        key = key if key in others else min(others, key=hints.is_item)
        if len(told.items) > 2:
            likely = told.keyed_by(key).long(item) if item else _likely_long(frame, told.keyed_by(key))
            raise DoubtError(
                f"a long file needs source.id, the column or columns that make a basket: of {listing(others)}.", likely
            )
        told = told.keyed_by(key)
    choices = [item] if item else _likely_items(frame, told.items)
    if len(choices) > 1:
        raise DoubtError(
            f"it has several rows for each {listing(told.keys)}. Name the item column in source.item (one of "
            f"{listing(choices)}), or set source.layout: table.",
            told.long(choices[0]),
        )
    return told.long(choices[0])


def _repeats(frame: Frame, keys: Sequence[str], slack: float = 0.02) -> bool:
    """Whether these columns together cannot name the rows: more than the share `slack` repeat an earlier one's."""
    if not keys or set(keys) & set(frame.listed):
        return False
    sampled = [row for row in zip(*(frame.sample[key] for key in keys), strict=True) if any(row)]
    if len(set(sampled)) < 0.9 * len(sampled):
        return True
    # In a large shuffled file, the rows of one basket are too far apart to meet in a sample.
    blocks = frame.blocks(keys)
    if _repeated_share(next(blocks).table) > slack:
        return True
    return next(blocks, None) is not None and _repeated_share(frame.read(keys).table) > slack


def _repeated_share(keys: pa.Table) -> float:
    baskets = baskets_by_key(keys.columns)
    return 1 - (int(baskets.max(initial=-1)) + 1) / max(int((baskets >= 0).sum()), 1)


def _kind_of(cells: Sequence[str]) -> Kind:
    """As a one-hot column: flags, amounts (mostly absent, else a quantity), counts (never absent), or other.

    A slip among flags leaves them flags, so that reading them reports it.
    """
    amounts = [(hints.amount(cell), count) for cell, count in Counter(cells).items()]
    stray = sum(count for amount, count in amounts if amount is None)
    flags = sum(count for amount, count in amounts if amount in (0, 1))
    absent = sum(count for amount, count in amounts if amount == 0)
    slips = max(1, len(cells) // 100) if absent else 0
    if len(cells) - flags <= slips:
        return "flags"
    if stray <= slips and 2 * absent >= len(cells):
        return "amounts"
    return "other" if absent or stray else "counts"


def _unnamed_key(frame: Frame, names: Sequence[str]) -> str | None:
    """A column of codes that has several rows each, among which another column's values avoid repeating.

    A basket's items do that, wherever its rows stand in the file; the properties in a table repeat as chance has it.
    """
    usable = [name for name in names[:_MAX_COLUMNS] if not (hints.is_measure(name) or hints.is_day(name))]
    variety = {name: len(set(frame.sample[name])) for name in usable}
    usable = [name for name in usable if variety[name] > 2]
    keys = [name for name in usable if variety[name] > max(20, len(frame.sample[name]) / 8)]
    keys = [name for name in keys if all(_CODE.fullmatch(cell) for cell in frame.sample[name] if cell)]
    if not keys or len(usable) < 2:
        return None
    table = next(frame.blocks(usable)).table.slice(0, _MAX_ROWS)
    codes = {name: factorize(table[name])[0].astype(np.int64) + 1 for name in usable}
    avoided = {key: _repeats_avoided(codes[key], codes.values()) for key in keys}
    return max((key for key in keys if avoided[key]), key=avoided.__getitem__, default=None)


def _repeats_avoided(key: Counts, columns: Iterable[Counts]) -> float:
    """How many repeats within a key chance would give the column that has clearly under half of them; or 0."""
    keyed = key > 0
    together, most = _equal_pairs(key[keyed]), 0.0
    for column in columns if together else ():
        by_chance = together * _equal_pairs(column[keyed]) / math.comb(int(keyed.sum()), 2)
        if by_chance > 16 and 2 * _equal_pairs((key << 32 | column)[keyed]) + 4 * math.sqrt(by_chance) < by_chance:
            most = max(most, by_chance)
    return most


def _equal_pairs(values: Counts) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2
