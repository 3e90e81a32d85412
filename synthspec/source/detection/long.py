"""The basket key and the item column of a long file. Each guess is tried on the first rows, and dropped if it fails."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Mask
from synthspec.source import hints
from synthspec.source.arrays import Column, factorize, is_text, texts, to_arrow, to_numpy
from synthspec.source.formats.frame import Frame, listing
from synthspec.source.keys import baskets_by_key
from synthspec.source.personal.forms import DATE
from synthspec.source.personal.words import topic_of
from synthspec.source.plan import DoubtError, Plan

# One word with a digit in it, but not a date.
_CODE = re.compile(r"(?!\d{1,4}-\d\d?(-|$))(?=\D*\d)[\w#-]+")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_MAX_COLUMNS, _MAX_ROWS = 30, 200_000
# Of a basket's further rows, the share that must bring a new item: for any key, and for one that no name speaks for.
_MIN_NEW_ITEMS, _MIN_NEW_ITEMS_UNNAMED = 0.05, 0.8
# Fewer rows than this show too little to overturn a guess.
_MIN_EVIDENCE = 20
# A table may have this share of rows with an id that came before.
_MAX_DUPLICATES = 0.1
# A column that makes no more baskets than this many times the key's differs within them only by mistake.
_MAX_STRAY_SPLITS = 1.2
# With fewer different values, a column that stands beside measurements holds their conditions, and no items.
_MIN_ITEMS = 5
# Fewer cells than this do not show how a column's values are spread.
_MIN_SPREAD = 100


def long_plan(frame: Frame, told: Plan, item: str | None) -> Plan:
    """For a file that is known to be long."""
    if not told.keys:
        others = [name for name in told.items if name != item]
        if len(told.items) < 2:
            raise SpecError("a long file needs two columns, a basket key and an item. Check source.separator.")
        key = likely_key(frame, told.items)
        key = key if key in others else min(others, key=hints.is_item)
        if len(told.items) > 2:
            likely = told.keyed_by(key).long(item) if item else _likely_long(frame, told.keyed_by(key))
            raise DoubtError(
                f"a long file needs source.id, the column or columns that make a basket: of {listing(others)}.", likely
            )
        told = told.keyed_by(key)
    choices = [item] if item else _likely_items(frame, told.keys, told.items)
    if len(choices) > 1:
        raise DoubtError(
            f"it has several rows for each {listing(told.keys)}. Name the item column in source.item (one of "
            f"{listing(choices)}), or set source.layout: table.",
            told.long(choices[0]),
        )
    return told.long(choices[0])


def long_by(frame: Frame, told: Plan, key: str) -> Plan:
    """For a file that only its key shows to be long."""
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


def table_despite(frame: Frame, told: Plan, key: str) -> Plan | None:
    """The table, where a key repeats but no name speaks of baskets and the values are not those of a long file.

    A key of codes then says who was measured or recorded several times, so it may be the person.
    """
    others = [name for name in told.items if name != key]
    if _names_items(others) or not frame.headed:
        return None
    if _measures(frame, key) and not hints.is_identifier(key):
        return told
    if _names_baskets(key):
        return None
    seldom_repeats = len(others) > 1 and not groups_rows(frame, [key], others, _MAX_DUPLICATES)
    items = _likely_items(frame, [key], [name for name in others if not is_row_number(frame, name)] or others)
    measures = [name for name in others if _measures(frame, name)]
    items = [name for name in items if name not in measures and not hints.is_time(name)]
    if not seldom_repeats and any(_could_be_items(frame, name, measures) for name in items):
        return told if _holds_amounts(frame, key) else None
    is_somebody = _holds_codes(frame, key) and topic_of(key) != "ordinary" and not hints.is_time(key)
    return replace(told, people=(key,) * is_somebody)


def is_row_number(frame: Frame, name: str) -> bool:
    """Whether it is the nameless column in which R and pandas number the rows."""
    if not frame.headed or name not in ("column 1", "Unnamed: 0"):
        return False
    cells = frame.sample[name]
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _names_baskets(name: str) -> bool:
    return hints.is_basket_key(name) and name.lower() != "id"


def _names_items(names: Sequence[str]) -> bool:
    """Whether a column is named as that of a long file's items. A series such as item_1, item_2, item_3 is not."""
    series = [name for name in names if hints.is_slot(name)]
    single = [name for name in names if name not in series or len(series) < 3]
    return any(test(name) for name in single for test in (hints.is_item, hints.may_be_item, hints.is_barcode))


def _could_be_items(frame: Frame, name: str, measures: Sequence[str]) -> bool:
    """Beside measures, items are more than a few and fill most rows. They recur, or fix a measure such as a price."""
    cells = next(frame.blocks([name], _MAX_ROWS)).table[name]
    if not measures or len(cells) < _MIN_SPREAD:
        return True
    codes = factorize(cells)[0]
    filled = codes[(codes >= 0) & ~_says_missing(cells)]
    variety = len(np.unique(filled))
    if variety < _MIN_ITEMS or 2 * len(filled) < len(cells) or _holds_dates(frame, name):
        return False
    return len(filled) > 2 * variety or any(_new_items(frame, [name], one) < 0.5 for one in measures[:_MAX_COLUMNS])


def _holds_amounts(frame: Frame, name: str) -> bool:
    """Whole numbers that lie far apart and trail off in a long tail. Ids come in runs, or are spread evenly."""
    cells = {cell.removesuffix(".0") for cell in _filled(frame, name)}
    if hints.is_code(name) or hints.is_person_key(name) or len(cells) < _MIN_SPREAD:
        return False
    if not all(re.fullmatch(r"0|[1-9][0-9]{0,11}", cell) for cell in cells):
        return False
    numbers = np.sort([int(cell) for cell in cells])
    low, middle, high = np.quantile(numbers, [0.25, 0.5, 0.95])
    return bool(np.median(np.diff(numbers)) > 10 and 1.5 * low < middle < high / 3)


def _filled(frame: Frame, name: str) -> list[str]:
    return [cell for cell in frame.sample[name] if cell.lower() not in hints.MISSING]


def _holds_codes(frame: Frame, name: str) -> bool:
    return all(_CODE.fullmatch(cell.removesuffix(".0")) for cell in _filled(frame, name))


def _measures(frame: Frame, name: str) -> bool:
    """Whether the column holds numbers that are no labels: by its name, or as many have a fraction."""
    cells = _filled(frame, name)
    fractions = sum(_FRACTION.fullmatch(cell) is not None for cell in cells)
    return 2 * sum(map(hints.is_number, cells)) > len(cells) and (hints.is_measure(name) or 4 * fractions > len(cells))


def with_filled_keys(frame: Frame, plan: Plan) -> Plan:
    return replace(plan, fills_keys=on_first_lines(frame, plan.keys))


def on_first_lines(frame: Frame, keys: Sequence[str]) -> bool:
    """Whether the key stands only on the first row of each basket, as merged cells leave it."""
    if not keys or set(keys) & set(frame.listed):
        return False
    written = [all(row) for row in zip(*(frame.sample[key] for key in keys), strict=True)]
    return any(written[:1]) and not all(written) and not repeats(frame, keys)


def groups_rows(frame: Frame, keys: Sequence[str], others: Sequence[str], slack: float = 0.02) -> bool:
    """Whether several rows belong to one key. Beside no column of items, a blank key is only a missing one."""
    if repeats(frame, keys, slack):
        return True
    items = [name for name in others if name in frame.sample and name not in keys]
    if len(items) > 1 and not any(map(hints.is_item, items)):
        return False
    cells = frame.sample.get(keys[-1], []) if keys else []
    return 10 * cells.count("") > len(cells) and on_first_lines(frame, keys)


def likely_key(frame: Frame, names: Sequence[str]) -> str | None:
    """The column that would be the basket key, if anything suggests that this is a long file."""
    if len(names) < 2 or frame.listed or any(map(hints.cell_separator, _item_cells(frame, names))):
        return None
    key = next((key for key in _keys(frame, _with_values(frame, names)) if _gives_baskets(frame, key, names)), None)
    return _complete_twin(frame, key, names) if key and on_first_lines(frame, [key]) else key


def _item_cells(frame: Frame, names: Sequence[str]) -> list[list[str]]:
    """Of the columns that are named for items, but for an order's tags, which stand beside its items."""
    named = list(filter(hints.is_item, names))
    return [frame.sample[name] for name in named if len(named) == 1 or not name.lower().startswith("tag")]


def _keys(frame: Frame, names: Sequence[str]) -> Iterator[str]:
    """The candidates, the likeliest first."""
    orders = list(filter(_names_baskets, names))
    if orders and not any(groups_rows(frame, [name], names) for name in orders):
        return
    has_items = any(map(hints.is_item, names)) or len(names) <= 4
    named = [*filter(hints.is_basket_key, names), *filter(hints.is_person_key, names if has_items else ())]
    likely = (*named, *(name for name in (names if len(names) <= 4 else names[:1]) if _seems_key(frame, name, names)))
    yield from (name for name in likely if not _is_flag(frame.sample[name]) and groups_rows(frame, [name], names))
    yield from _unnamed_keys(frame, names) if len(names) > 2 else ()


def _gives_baskets(frame: Frame, key: str, names: Sequence[str]) -> bool:
    """Whether the key's rows differ in their item, and items recur. Otherwise the rows are those of a table."""
    keys = _with_scope(frame, [key], [name for name in names if name != key])
    items = _likely_items(frame, keys, [name for name in names if name not in keys])
    # A cell that lists several values is no key, and seldom one item.
    lists = [name for name in (key, *items) if hints.cell_separator(frame.sample[name])]
    if key in lists or (lists == items and not hints.is_basket_key(key) and not hints.is_person_key(key)):
        return False
    named = hints.is_basket_key(key) or hints.is_person_key(key) or hints.is_identifier(key) or hints.is_item(items[0])
    least = _MIN_NEW_ITEMS if named or len(names) == 2 else _MIN_NEW_ITEMS_UNNAMED
    if all(_new_items(frame, keys, item) < least for item in items):
        return False
    codes, words = factorize(frame.head(items[:1])[items[0]])
    names_rows = len(words) == len(codes) > _MIN_EVIDENCE
    return not names_rows or len(names) == 2 or (hints.is_basket_key(key) and not hints.is_item(names[0]))


def _new_items(frame: Frame, keys: Sequence[str], item: str) -> float:
    """Of the rows that follow a basket's first, the share that bring a new item; 0 if the key fixes the item."""
    if {item, *keys} & set(frame.listed):
        return 1
    head = (frame.filled_down(keys) if on_first_lines(frame, keys) else frame).head([*keys, item])
    baskets, items = baskets_by_key([head[key] for key in keys]).astype(np.int64), factorize(head[item])[0]
    keyed = baskets >= 0
    further = int(keyed.sum()) - len(np.unique(baskets[keyed]))
    keyed &= items >= 0
    new = len(np.unique((baskets << 32 | items)[keyed])) - len(np.unique(baskets[keyed]))
    return new / further if further >= _MIN_EVIDENCE else 1


def _complete_twin(frame: Frame, key: str, names: Sequence[str]) -> str:
    """The first column that makes the same baskets and is written on every row, if there is one."""
    starts = list(map(bool, frame.sample[key]))
    for name in names:
        cells = frame.sample[name]
        if all(cells) and [a != b for a, b in pairwise(["", *cells])] == starts and len(set(cells)) == sum(starts):
            return key if hints.is_person_key(name) or ":" in cells[0] else name
    return key


def _with_values(frame: Frame, names: Sequence[str]) -> list[str]:
    """Less the columns that are empty, unless all are."""
    return [name for name in names if any(frame.sample.get(name, "?"))] or list(names)


def _likely_items(frame: Frame, keys: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns that could hold the items, the likeliest first: just one, if there is no doubt."""
    names = _with_values(frame, names)
    worded = [name for name in names if re.search(r"[^-\d.,/: ]", "".join(frame.sample.get(name, ["words"])))]
    likely = list(filter(hints.is_item, names)) or list(filter(hints.may_be_item, worded))
    likely = likely or list(filter(hints.is_barcode, names)) or worded or names
    if len(likely) == 1:
        return likely
    likely = sorted(likely, key=lambda name: _counts_lines(frame.sample.get(name, [])))[:_MAX_COLUMNS]
    new = {name: _new_items(frame, keys, name) for name in likely}
    varying = [name for name in likely if new[name] >= _MIN_NEW_ITEMS]
    return sorted(varying, key=lambda name: new[name] < _MIN_NEW_ITEMS_UNNAMED * max(new.values())) or likely


def _counts_lines(cells: Sequence[str]) -> bool:
    """Whether the cells number each basket's rows: 1, 2, 3, 1, 2."""
    return all(map(str.isdecimal, cells)) and all(b == "1" or b == str(int(a[:9]) + 1) for a, b in pairwise(cells))


def _likely_long(frame: Frame, told: Plan) -> Plan:
    told = told.keyed_by(*_with_scope(frame, told.keys, told.items))
    item = _likely_items(frame, told.keys, told.items)[0]
    # A shopper's purchases make one basket a day.
    others = [name for name in told.items if name != item and hints.is_person_key(told.keys[0])]
    days = [*filter(hints.is_day, others), *(name for name in others if _dates_visits(frame, told.keys, name))]
    return told.keyed_by(*told.keys, *days[:1]).long(item)


def _with_scope(frame: Frame, keys: Sequence[str], others: Sequence[str]) -> list[str]:
    """Receipts may be numbered afresh in each shop, at each till or on each day. Then those are part of the key."""
    days = [name for name in others if hints.is_day(name) and _holds_dates(frame, name)]
    if not days or not hints.is_basket_key(keys[0]) or on_first_lines(frame, keys):
        return list(keys)
    scopes = [*(name for name in others if hints.is_outlet(name) and name in frame.sample), days[0]]
    table = next(frame.blocks([*keys, *dict.fromkeys(scopes + days)], _MAX_ROWS)).table
    widened = list(keys)

    def splits(name: str) -> bool:
        before, after = (baskets_by_key(table.select(one).columns).max() + 1 for one in (widened, [*widened, name]))
        return bool(after > _MAX_STRAY_SPLITS * before)

    # An order has one date, whatever else varies among its lines.
    for name in scopes:
        if all(map(splits, days)) and splits(name):
            widened.append(name)
    return widened if len(keys) < len(widened) < len(keys) + len(others) and repeats(frame, widened, 0.3) else [*keys]


def _holds_dates(frame: Frame, name: str) -> bool:
    cells = list(filter(None, frame.sample.get(name, ())))
    return bool(cells) and sum(re.match(DATE, cell) is not None for cell in cells) >= 0.9 * len(cells)


def _dates_visits(frame: Frame, keys: Sequence[str], name: str) -> bool:
    """Whatever its name, whether the column holds dates, of which a shopper has several, each with several rows."""
    return _holds_dates(frame, name) and _new_items(frame, keys, name) > 0 and repeats(frame, [*keys, name], 0.3)


def _is_flag(cells: Sequence[str]) -> bool:
    return len(set(cells)) == 2 and all(hints.amount(cell) in (0, 1) for cell in set(cells))


def _seems_key(frame: Frame, name: str, names: Sequence[str]) -> bool:
    """With no name to go by: a column of many values, in runs, or numbered, or the first of very few."""
    cells = frame.sample[name]
    rows = [row for row in zip(cells, *(frame.sample[other] for other in names), strict=True) if row[0]]
    # A basket seldom lists an item twice, whereas a narrow table is full of equal rows.
    if hints.is_item(name) or len(set(rows)) < 0.8 * len(rows):
        return False
    cells = list(filter(None, cells))
    values = len(set(cells))
    grouped = sum(a != b for a, b in pairwise(cells)) + 1 == values > (2 if len(names) == 2 else 10)
    # A few codes beside many columns are a category, such as a batch.
    coded = values > (2 if len(names) <= 4 else 10) and all(
        re.fullmatch(r"[^\W\d]{1,12}[-_ ]?\d+", cell) for cell in cells
    )
    many = values > (10 if len(names) == 2 else 100) or hints.is_identifier(name)
    leads = len(names) <= 3 and name == names[0] and many and "." not in "".join(cells)
    return (grouped or coded or leads) and not (hints.is_measure(name) or (frame.headed and hints.is_slot(name)))


def repeats(frame: Frame, keys: Sequence[str], slack: float = 0.02) -> bool:
    """Whether these columns together cannot name the rows: more than the share `slack` repeat an earlier one's."""
    if not keys or set(keys) & set(frame.listed):
        return False
    rows = zip(*(frame.sample[key] for key in keys), strict=True)
    sampled = [row for row in rows if any(cell.lower() not in hints.MISSING for cell in row)]
    if len(set(sampled)) < 0.9 * len(sampled):
        return True
    # In a large shuffled file, the rows of one basket are too far apart to meet in a sample.
    blocks = frame.blocks(keys)
    if _repeated_share(next(blocks).table) > slack:
        return True
    return next(blocks, None) is not None and _repeated_share(frame.read(keys).table) > slack


def _repeated_share(keys: pa.Table) -> float:
    missing = np.logical_and.reduce([_says_missing(key) for key in keys.columns])
    baskets = baskets_by_key((keys.filter(to_arrow(~missing)) if missing.any() else keys).columns)
    return 1 - (int(baskets.max(initial=-1)) + 1) / max(int((baskets >= 0).sum()), 1)


def _unnamed_keys(frame: Frame, names: Sequence[str]) -> list[str]:
    """The columns of codes that have several rows each, among which another column's values avoid repeating.

    A basket's items do that, wherever its rows stand in the file; the properties in a table repeat as chance has it.
    """
    usable = [name for name in names[:_MAX_COLUMNS] if not (hints.is_measure(name) or hints.is_day(name))]
    variety = {name: len(set(frame.sample[name])) for name in usable}
    usable = [name for name in usable if variety[name] > 2]
    keys = [name for name in usable if variety[name] > max(20, len(frame.sample[name]) / 8)]
    keys = [name for name in keys if _holds_codes(frame, name)]
    if not keys or len(usable) < 2:
        return []
    table = next(frame.blocks(usable)).table.slice(0, _MAX_ROWS)
    codes = {name: (factorize(table[name])[0].astype(np.int64) + 1) * ~_says_missing(table[name]) for name in usable}
    avoided = {key: _repeats_avoided(codes[key], codes.values()) for key in keys}
    return sorted(filter(avoided.get, keys), key=avoided.__getitem__, reverse=True)


def _says_missing(column: Column) -> Mask:
    """The cells such as NA, which are equal but group no rows."""
    if not is_text(column.type):
        return np.zeros(len(column), bool)
    return to_numpy(pc.is_in(pc.utf8_lower(column), texts(hints.MISSING)), bool)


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
