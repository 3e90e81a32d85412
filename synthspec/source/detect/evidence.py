"""What a column's values show about the part that it plays."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from synthspec.core.itemsets import Counts
from synthspec.source.arrays import factorize
from synthspec.source.detect import hints
from synthspec.source.detect.keys import baskets_by_key
from synthspec.source.formats.frame import Frame

Kind = Literal["flags", "amounts", "counts", "other"]

# One word with a digit in it, but not a date.
_CODE = re.compile(r"(?!\d{1,4}-\d\d?(-|$))(?=\D*\d)[\w#-]+")
_MAX_COLUMNS, _MAX_ROWS = 30, 200_000


def repeats(frame: Frame, keys: Sequence[str], slack: float = 0.02) -> bool:
    """Whether these columns together cannot name the rows: more than the share `slack` repeat an earlier one's."""
    if not keys or set(keys) & set(frame.listed):
        return False
    sampled = [row for row in zip(*(frame.sample[key] for key in keys), strict=True) if any(row)]
    if len(set(sampled)) < 0.9 * len(sampled):
        return True
    # In a large shuffled file, the rows of one basket are too far apart to meet in a sample.
    first = next(frame.blocks(keys)).table
    if _repeated_share(first) > slack:
        return True
    return len(first) < len(frame.everything.table) and _repeated_share(frame.everything.table.select(keys)) > slack


def _repeated_share(keys: pa.Table) -> float:
    baskets = baskets_by_key(keys.columns)
    return 1 - (int(baskets.max(initial=-1)) + 1) / max(int((baskets >= 0).sum()), 1)


def cell_separator(cells: Sequence[str]) -> str | None:
    """What parts the values within these cells, if they are lists written as text."""
    filled = [cell for cell in cells if cell]
    if all(map(hints.is_number, filled)):
        return None
    if all(cell[0] + cell[-1] in ("[]", "{}") and '":' not in cell for cell in filled) and "," in "".join(filled):
        return ","
    for separator in "|;,":
        if sum(separator in cell for cell in filled) <= 0.05 * len(filled):
            continue
        rows = [[word.strip() for word in cell.split(separator)] for cell in filled]
        words = Counter(word for row in rows for word in row)
        # "Paris, France" and "Smith, John" have parts too, but each part keeps its place.
        places = {(word, place) for row in rows for place, word in enumerate(row)}
        recurring = sum(count for count in words.values() if count > 1) > 0.5 * words.total()
        if recurring and (separator == "|" or len(places) > 1.2 * len(words)):
            return separator
    return None


def kind_of(cells: Sequence[str]) -> Kind:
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


def unnamed_key(frame: Frame, names: Sequence[str]) -> str | None:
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
