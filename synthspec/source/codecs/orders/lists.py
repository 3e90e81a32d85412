"""Cells that list several entries, such as a dish's toppings. Most lists are rare, although their entries are common.

A rare list is made anew by a Markov chain over the entries, in which each step is one that enough people's lists take.
"""

import re
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts, Items, starts_of
from synthspec.source import arrays
from synthspec.source.codecs.orders.distributions import Learner, Sampler
from synthspec.source.codecs.orders.groups import holders, places_within
from synthspec.source.personal import personal_values
from synthspec.spec.orders import OrderColumn

MAX_ENTRIES = 30
MIN_COVERED = 0.8
_TRIES = 10
# Where a list begins or ends; and an entry that may not be shown, or that no step leads to.
_END, _UNKNOWN = -1, -2
_BEFORE_SEPARATOR = re.compile(r"(?=[,;|]| \+ )")
_PUNCTUATION = " ,;|+[]{}'\""


class Lists(NamedTuple):
    entries: tuple[str, ...]
    """Each with the separator before it and its brackets, so that a list is its entries end to end."""
    steps: Counts
    """The entries of each rare list in order, and then its end."""
    lines: Counts
    """The line of each step."""


def variable_of_entries(column: str) -> str:
    return f"entry of column {column}"


def find_lists(words: pa.Array, codes: Items, lines: Counts, people: Counts, rare: int) -> Lists | None:
    """In the `lines` that have a rare word. None unless most of these are lists of common entries."""
    used, of_line = np.unique(codes[lines], return_inverse=True)
    split = [_entries_of(word) for word in words.take(arrays.to_arrow(used)).to_pylist()]
    known = sorted({entry for entries in split for entry in entries})
    numbers = {entry: number for number, entry in enumerate(known)}
    cells = np.array([number for entries in split for number in (*map(numbers.get, entries), _END)], np.int64)
    lengths = np.array([len(entries) + 1 for entries in split], np.int64)
    of_step = np.repeat(np.arange(len(lines)), lengths[of_line])
    steps = cells[starts_of(lengths)[of_line[of_step]] + places_within(of_step)]

    shown = holders(steps + 1, people[lines[of_step]], len(known) + 1)[1:] >= rare
    shown &= ~personal_values(arrays.texts(text for text, _ in known))
    steps = np.append(np.where(shown, np.cumsum(shown) - 1, _UNKNOWN), _END)[steps]
    if not shown.any() or (np.bincount(of_step, steps == _UNKNOWN) == 0).mean() < MIN_COVERED:
        return None
    texts = tuple(text for (text, _), show in zip(known, shown, strict=True) if show)
    return Lists(texts, steps, lines[of_step])


def _entries_of(word: str) -> list[tuple[str, int]]:
    """Each with the number of brackets that are open after it, so that a chain closes all that it opens."""
    texts = _BEFORE_SEPARATOR.split(word, MAX_ENTRIES - 1)
    opened = (sum(map(text.count, "[({")) - sum(map(text.count, "])}")) for text in texts)
    return list(zip(texts, accumulate(opened), strict=True))


def learn_lists(lines: Learner, name: str, lists: Lists, maybe: list[str]) -> None:
    lasts = np.roll(lists.steps, 1)
    known = np.flatnonzero((lists.steps != _UNKNOWN) & (lasts != _UNKNOWN))
    steps = lines.at(lists.lines[known])
    steps["last entry"], steps["entries so far"] = lasts[known], places_within(lists.lines)[known]
    steps.learn(variable_of_entries(name), lists.steps[known], ["last entry"], ["entries so far", *maybe])


def draw_lists(lines: Sampler, column: OrderColumn) -> pa.Array:
    """A list for each line, which has no entry twice and is none of the common ones; null if none was found."""
    entries, common = arrays.texts(column.entries), arrays.texts(column.labels)
    bare = np.unique([entry.strip(_PUNCTUATION) for entry in column.entries], return_inverse=True)[1]
    lists = pa.nulls(lines.size, entries.type)
    for _ in range(_TRIES):
        is_left = ~arrays.valid(lists)
        if not is_left.any():
            break
        chains = _chains(lines.at(np.flatnonzero(is_left)), column)
        filled = chains >= 0
        cells = arrays.lists(starts_of(filled.sum(axis=1)), entries.take(arrays.to_arrow(chains[filled])))
        words = pc.binary_join(cells, arrays.texts([""])[0])
        alike = np.sort(np.where(filled, bare[chains * filled], _END), axis=1)
        is_good = (chains[:, -1] == _END) & ~((np.diff(alike) == 0) & (alike[:, 1:] >= 0)).any(axis=1)
        is_good &= ~arrays.to_numpy(pc.is_in(words, common), bool)
        lists = pc.replace_with_mask(lists, arrays.to_arrow(is_left), arrays.null_unless(words, is_good))
    return lists


def _chains(lines: Sampler, column: OrderColumn) -> Counts:
    """(lines, steps). One that has stopped stays as it is."""
    chains, going = [np.full(lines.size, _END)], np.arange(lines.size)
    while len(going) and len(chains) <= MAX_ENTRIES + 1:
        steps, entries = lines.at(going), chains[-1].copy()
        steps["last entry"], steps["entries so far"] = entries[going], np.full(len(going), len(chains) - 1)
        drawn = steps.draw(variable_of_entries(column.name), _UNKNOWN, strict=True)
        entries[going] = np.where(drawn < len(column.entries), drawn, _UNKNOWN)
        chains.append(entries)
        going = going[entries[going] >= 0]
    return np.column_stack(chains[1:])
