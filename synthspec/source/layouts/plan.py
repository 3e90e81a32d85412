"""Which layout a frame has, and which column plays which part. Where there is doubt, it asks for the one key."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from synthspec.errors import SpecError
from synthspec.source.arrays import is_list, plain
from synthspec.source.containers.frame import Frame, listing
from synthspec.source.layouts import hints
from synthspec.source.layouts.header import hold_baskets
from synthspec.spec.source import Layout, SourceOptions


@dataclass(frozen=True)
class Plan:
    layout: Layout
    keys: tuple[str, ...] = ()
    count: str | None = None
    items: tuple[str, ...] = ()
    """The columns that items come from."""
    unused: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.keys, *filter(None, [self.count]), *self.items]))

    def describe(self) -> str:
        """In words that name no item: the columns of a one-hot file are items, and may be rare."""
        names = {"baskets": "baskets", "long": "long, one item a row", "onehot": "one-hot", "table": "a table"}
        parts = [names[self.layout]]
        parts += [f"{'basket key' if self.layout == 'long' else 'id'} {listing(self.keys)}"] * bool(self.keys)
        parts += [f"items in {listing(self.items)}"] * (self.layout == "long")
        parts += [f"counts in {self.count!r}"] * bool(self.count)
        return "; ".join(parts + [f"not using {listing(self.unused)}"] * bool(self.unused))


class DoubtError(SpecError):
    """The file can be read in more than one way. `likely` is the best guess, which `init` writes down for review."""

    def __init__(self, message: str, likely: Plan | None = None) -> None:
        super().__init__(message)
        self.likely = likely


def make_plan(frame: Frame, options: SourceOptions) -> Plan:
    keys = tuple(frame.column(key, "id") for key in options.keys)
    count = options.count and frame.column(options.count, "count")
    item = options.item and frame.column(options.item, "item")
    treatments = {frame.column(name, "columns"): how for name, how in options.columns.items()}
    rest = [name for name in frame.names if name not in (*keys, count) and treatments.get(name) != "drop"]
    if not rest or (item and item not in rest):
        raise SpecError("source.id, source.count and source.columns leave no column for the items.")
    layout = options.layout
    if layout == "auto" and any(how != "drop" for how in treatments.values()):
        layout = "table"
    told = Plan("table" if layout == "auto" else layout, keys, count, tuple(rest))
    if layout == "auto":
        return _detect(frame, told, item)
    if layout == "long":
        return _long(frame, told, item)
    if layout == "table":
        return told
    return _baskets(frame, told, item) if layout == "baskets" else _onehot(frame, told, certain=True)


def _detect(frame: Frame, told: Plan, item: str | None) -> Plan:
    if item:
        holds_lists = item in frame.listed or (not _repeats(frame, told.keys) and cell_separator(frame.sample[item]))
        return _baskets(frame, told, item) if holds_lists else _long(frame, told, item)
    baskets = _baskets(frame, told, None)
    if _holds_baskets(frame, baskets) and not baskets.unused:
        return baskets
    if _holds_flags(frame, told):
        return _onehot(frame, told, certain=False)
    if told.keys:
        return _long(frame, told, None) if _repeats(frame, told.keys) else told
    if not (keys := _likely_keys(frame, told.items)):
        return told
    likely = _likely_long(frame, replace(told, keys=keys))
    if len(told.items) == 2 and (hints.is_basket_key(keys[0]) or hints.item_rank(likely.items[0]) == 2):
        return likely
    raise DoubtError(
        f"the values of {keys[0]!r} repeat, so this may be a long file, with one item a row. If so, name the column "
        f"or columns that make a basket, as in source.id: [{', '.join(likely.keys)}]; if not, set source.layout: table.",
        likely,
    )


def _repeats(frame: Frame, keys: Sequence[str]) -> bool:
    """Whether these columns together have fewer values than rows, so that they cannot name rows."""
    if not keys or set(keys) & set(frame.listed):
        return False
    sampled = [row for row in zip(*(frame.sample[key] for key in keys), strict=True) if any(row)]
    if len(set(sampled)) < 0.9 * len(sampled) or len(keys) > 1:
        return len(set(sampled)) < len(sampled)
    column = plain(frame.everything.table[keys[0]]).drop_null()
    return not is_list(column.type) and len(pc.unique(column)) + 1 < 0.98 * len(column)


def _own_ids(frame: Frame, told: Plan, names: Sequence[str]) -> Plan:
    """With the column that evidently names the rows as its key, unless the spec has named one."""
    for name in [] if told.keys else names:
        cells = frame.sample.get(name, [])
        named = hints.is_identifier(name) or hints.is_basket_key(name) or hints.is_person_key(name)
        unique = len(set(cells)) == len(cells) > 0
        if (named and (unique or name == frame.names[0])) or (unique and len(cells) > 3 and name == frame.names[0]):
            return replace(told, keys=(name,), items=tuple(other for other in told.items if other != name))
    return told


# Baskets


def cell_separator(cells: Sequence[str]) -> str | None:
    """What parts the items within these cells, if they are lists written as text."""
    filled = [cell for cell in cells if cell]
    if filled and all(cell[0] + cell[-1] in ("[]", "{}") for cell in filled):
        return ","
    for separator in "|;,":
        rows = [[word.strip() for word in cell.split(separator)] for cell in filled]
        words = Counter(word for row in rows for word in row)
        if sum(len(row) > 1 for row in rows) <= 0.05 * len(rows) or all(map(hints.is_number, filled)):
            continue
        # "Paris, France" and "Smith, John" have parts too, but each part keeps its place.
        places = {(word, place) for row in rows for place, word in enumerate(row)}
        recurring = sum(count for count in words.values() if count > 1) > 0.5 * words.total()
        if recurring and (separator == "|" or len(places) > 1.2 * len(words)):
            return separator
    return None


def _baskets(frame: Frame, told: Plan, item: str | None) -> Plan:
    single = [name for name in told.items if name not in frame.listed and name != item]
    plan = _own_ids(
        frame,
        told,
        [name for name in single if hints.item_rank(name) < 2 and not hints.is_slot(name) or name == "column 1"],
    )
    if plan.count is None and (counts := [name for name in plan.items if hints.is_count(name) and name in single]):
        plan = replace(plan, count=counts[0], items=tuple(name for name in plan.items if name != counts[0]))
    choices = [
        [item] if item else [],
        [name for name in plan.items if name in frame.listed],
        [name for name in plan.items if hints.is_slot(name)],
        [name for name in plan.items if hints.item_rank(name) == 2],
    ]
    items = tuple(next(filter(None, choices), plan.items))
    # Such a column, beside Item 1 and Item 2, counts the items of each basket.
    unused = [name for name in plan.items if name not in items and not re.fullmatch(r"item\(s\)", name.lower())]
    return replace(plan, layout="baskets", items=items, unused=tuple(unused))


def _holds_baskets(frame: Frame, plan: Plan) -> bool:
    if not plan.items or (plan.items[0] not in frame.listed and _repeats(frame, plan.keys)):
        return False
    if len(plan.items) > 1:
        slots = all(map(hints.is_slot, plan.items)) and not set(plan.items) & set(frame.listed)
        return (
            slots
            and not _holds_flags(frame, plan)
            and hold_baskets(list(zip(*(frame.sample[name] for name in plan.items), strict=True)))
        )
    name = plan.items[0]
    return (
        name in frame.listed
        or hints.item_rank(name) == 2
        or hints.is_basket_key(name)
        or bool(cell_separator(frame.sample[name]))
    )


# One-hot


def _kind(cells: Sequence[str]) -> str:
    """flags, amounts (flags with quantities among them), counts (never absent), or other."""
    amounts = [(hints.amount(cell), count) for cell, count in Counter(cells).items()]
    stray = sum(count for amount, count in amounts if amount is None)
    flags = sum(count for amount, count in amounts if amount in (0, 1))
    absent = sum(count for amount, count in amounts if amount == 0)
    allowed = max(1, len(cells) // 100) if flags > 1 else 0
    if stray > allowed:
        return "other"
    if len(cells) - flags <= allowed and (absent or flags == len(cells)):
        return "flags"
    return "amounts" if 2 * absent >= len(cells) else "counts" if not absent and not stray else "other"


def _holds_flags(frame: Frame, told: Plan) -> bool:
    if set(told.items) & set(frame.listed):
        return False
    plan = _own_ids(frame, told, [name for name in told.items if _kind(frame.sample[name]) != "flags"])
    kinds = Counter(_kind(frame.sample[name]) for name in plan.items)
    marks = kinds["flags"] + kinds["amounts"]
    # One label beside dozens of flags is a note on a one-hot file; beside a few, it makes a table.
    return marks > 1 and kinds["other"] + max(kinds["counts"] - (plan.count is None), 0) <= marks // 50


def _onehot(frame: Frame, told: Plan, certain: bool) -> Plan:
    kinds = {name: _kind(frame.sample[name]) if name in frame.sample else "other" for name in told.items}
    plan = _own_ids(
        frame, told, [name for name in told.items if kinds[name] in ("counts", "other") and not hints.is_count(name)]
    )
    counts = [name for name in plan.items if kinds[name] == "counts"]
    if plan.count is None and (named := list(filter(hints.is_count, counts))):
        plan = replace(plan, count=named[0])
    elif plan.count is None and counts and not certain:
        raise DoubtError(
            f"it looks one-hot, but for the column {counts[0]!r}. If that counts each row's duplicates, name it in "
            "source.count; if it is an item, set source.layout: onehot; otherwise set source.layout: table.",
            replace(told, layout="table"),
        )
    items = [name for name in plan.items if name != plan.count]
    labels = [name for name in items if kinds[name] == "other" and not certain]
    labels = labels or [name for name in items if len(items) > 50 and _only_words(frame.sample.get(name, []))]
    return replace(
        plan, layout="onehot", items=tuple(name for name in items if name not in labels), unused=tuple(labels)
    )


def _only_words(cells: Sequence[str]) -> bool:
    return all(hints.amount(cell) is None for cell in set(cells))


# Long


def _likely_keys(frame: Frame, names: Sequence[str]) -> tuple[str, ...]:
    """The column that would be the basket key, if anything suggests that this is a long file."""
    names = [name for name in names if name in frame.sample]
    if len(names) < 2 or frame.listed:
        return ()
    has_items = any(hints.item_rank(name) == 2 for name in names) or len(names) <= 4
    for name in [*filter(hints.is_basket_key, names), *filter(hints.is_person_key, names)]:
        if (
            (has_items or hints.is_basket_key(name))
            and _kind(frame.sample[name]) != "flags"
            and _repeats(frame, [name])
        ):
            return (name,)
    # With no name to go by: a column of many values that each recur, first or in runs.
    for name in names if len(names) <= 4 else names[:1]:
        cells = frame.sample[name]
        values = len(set(cells))
        runs = sum(a != b for a, b in zip(cells, cells[1:], strict=False)) + 1
        grouped = runs == values and values > (2 if len(names) == 2 else 10)
        coded = all(re.fullmatch(r"[^\W\d]{1,12}[-_ ]?\d+", cell) for cell in cells) and values > 2
        many = (
            len(names) <= 3
            and name == names[0]
            and (values > 100 or hints.is_identifier(name))
            and "." not in "".join(cells)
        )
        if (grouped or coded or many) and hints.item_rank(name) < 2 and _repeats(frame, [name]):
            return (name,)
    return ()


def _likely_items(frame: Frame, names: Sequence[str]) -> list[str]:
    """The columns that could hold the items: one, if there is no doubt."""
    for rank in (2, 1):
        if named := [name for name in names if hints.item_rank(name) == rank]:
            return named
    worded = [
        name for name in names if any(not re.fullmatch(r"[-\d.,/: ]*", cell) for cell in frame.sample.get(name, "a"))
    ]
    return worded or list(names)


def _likely_long(frame: Frame, told: Plan) -> Plan:
    others = [name for name in told.items if name not in told.keys]
    item = _likely_items(frame, others)[0]
    # A shopper's purchases make one basket a day.
    days = [name for name in others if hints.is_day(name) and name != item and hints.is_person_key(told.keys[0])]
    keys = (*told.keys, *days[:1])
    return Plan("long", keys, told.count, (item,), tuple(name for name in others if name not in (item, *keys)))


def _long(frame: Frame, told: Plan, item: str | None) -> Plan:
    others = [name for name in told.items if name != item]
    if not told.keys:
        keys = _likely_keys(frame, told.items) or tuple(others[:1])
        if not keys or len(told.items) < 2:
            raise SpecError("a long file needs two columns, a basket key and an item. Check source.separator.")
        if len(told.items) > 2:
            raise DoubtError(
                f"a long file needs source.id, the column or columns that make a basket. It has {listing(others)}.",
                _likely_long(frame, replace(told, keys=keys)),
            )
        told = replace(told, keys=keys if keys[0] != item else (others[0],))
        others = [name for name in others if name not in told.keys]
    choices = [item] if item else _likely_items(frame, others)
    if len(choices) > 1:
        raise DoubtError(
            f"it has several rows for each {listing(told.keys)}. Name the item column in source.item (one of "
            f"{listing(choices)}), or set source.layout: table.",
            _likely_long(frame, told),
        )
    return Plan("long", told.keys, told.count, (choices[0],), tuple(name for name in others if name != choices[0]))
