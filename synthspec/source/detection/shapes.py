"""What the first rows of a file show: whether they have columns, and whether the first one names them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from synthspec.source import hints

Cells = Sequence[Sequence[str]]


def trimmed(row: Sequence[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return list(row[:end])


def filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell]


def _form(cell: str) -> str:
    """t1 and t25 have one form."""
    return re.sub(r"\d+", "0", cell)


def repeat_values(rows: Cells) -> bool:
    """Whether rows often hold a value twice, as those of tables do and baskets seldom."""
    return sum(len(set(cells)) < len(cells) for cells in map(filled, rows)) > max(2, 0.25 * len(rows))


def shared_share(rows: Cells) -> float:
    """The share of cells whose value also stands in another column."""
    columns = Counter(cell for cell, _ in {(cell, place) for row in rows for place, cell in enumerate(row) if cell})
    cells = [cell for row in rows for cell in row if cell]
    return sum(columns[cell] > 1 for cell in cells) / max(len(cells), 1)


def numeric_columns(rows: Cells) -> dict[int, bool]:
    """The columns that most rows fill with only numbers (True) or only words (False), by position."""
    kinds: dict[int, list[bool]] = {}
    for row in rows[:200]:
        for place, cell in enumerate(row[:200]):
            if cell.lower() not in hints.MISSING:
                kinds.setdefault(place, []).append(hints.is_number(cell))
    least = min(len(rows), 200) / 2
    return {place: seen[0] for place, seen in kinds.items() if len(seen) > least and len(set(seen)) == 1}


def mix_kinds(rows: Cells) -> bool:
    return len(rows) > 2 and len(set(numeric_columns(rows).values())) == 2


def hold_flags(rows: Cells) -> bool:
    """Whether every cell but each row's first, which may be an id, says present or absent."""
    values = {cell.lower() for row in rows for cell in row[1:]}
    return bool(values & hints.PRESENT) and values <= hints.PRESENT | hints.ABSENT


def hold_baskets(rows: Cells) -> bool:
    """Rows of different lengths, filled from the left, whose values turn up in any place."""
    lengths = Counter(len(trimmed(row)) for row in rows)
    gaps = sum(len(filled(row)) < len(trimmed(row)) for row in rows)
    if max(lengths.values(), default=0) >= 0.9 * len(rows) or gaps > 0.05 * len(rows):
        return False
    if hold_flags(rows) or repeat_values(rows):
        return False
    return shared_share(rows) > 0.5 or (len(lengths) > 3 and not mix_kinds(rows))


def name_baskets(header: Sequence[str]) -> bool:
    """Whether these are names such as `id, items` or `Item 1, Item 2`."""
    names = filled(header)
    if all(map(str.isdecimal, names)) or (len(names) == 1 and hints.is_slot(names[0])):
        return False
    tests = (hints.is_slot, hints.is_item, hints.is_basket_key, hints.is_identifier, hints.is_count)
    return all(any(test(name) for test in tests) and not name.isdecimal() for name in names)


def is_header(first: Sequence[str], body: Cells, layout: str = "auto") -> bool | None:
    """Whether the first row names the columns; None if that cannot be told."""
    names = filled(first)
    below = {cell for row in body for cell in row}
    recurring = sum(name in below for name in names)
    if not body:
        tests = (hints.is_identifier, hints.is_basket_key, hints.is_measure, hints.is_day, hints.may_be_item)
        return len(names) > 1 and any(test(name) for name in names if not hints.is_slot(name) for test in tests)
    # item1,item2 above item7,item3 is a basket like the rest.
    if name_baskets(first) and not set(map(_form, names)) & set(map(_form, below)):
        return True
    even = sum(len(row) == len(first) for row in body) >= 0.9 * len(body)
    if even and len(first) > 1 and hold_flags(body):
        return bool(set(first[1:]) - below - {"", "0", "1"}) or hints.is_identifier(first[0])
    if name_baskets(first) and not recurring and not any(map(hints.is_identifier, names)):
        return False
    numeric = [first[place] for place, only in numeric_columns(body).items() if only and place < len(first)]
    worded = [name for name in numeric if not hints.is_number(name) and name.lower() not in hints.MISSING]
    numbers = [name for name in names if hints.is_number(name) and not re.fullmatch(r"(19|20)\d\d", name)]
    if worded and (even or not (recurring or numbers)):
        return 2 * len(numbers) <= len(names) or (even and (layout != "auto" or hints.is_identifier(first[0]))) or None
    if not numbers and re.search(r"\d", first[0]) and all(_form(row[0]) == _form(first[0]) for row in body):
        return False
    if numbers or all(map(hints.is_number, names)):
        # pandas calls the columns of a frame without names 0, 1, 2 and so on.
        unlike = not first[0] or (not recurring and len(numeric) < len(names))
        return even and unlike and names == list(map(str, range(len(names))))
    if layout not in ("auto", "baskets"):
        return 2 * recurring <= len(names)
    if 2 * recurring >= len(names) or len(first) < 2:
        return False
    if layout == "baskets":
        return not recurring and any(map(hints.is_identifier, names))
    return _heads_words(names, body, recurring > 0) if even else _fit_under(names, body)


def recur_in_columns(first: Sequence[str], body: Cells) -> bool:
    """Whether a word of the first row is one of several values of its own column, and nothing outweighs that.

    A header that is printed again further down does not count, nor a tick box that is ticked with its own name.
    """
    rows, recurring = [row for row in body if list(row) != list(first)], 0
    for place, cell in enumerate(first):
        values = {row[place] for row in rows if place < len(row)} - {""}
        recurring += cell in values and len(values) > 1 and not hints.is_number(cell)
    return recurring > 0 and _names_over_numbers(first, rows) <= 2 * recurring


def _names_over_numbers(first: Sequence[str], body: Cells) -> int:
    """How many different words stand over the columns of numbers; 0 if a number stands over one, as in a record."""
    cells = {first[place] for place, only in numeric_columns(body).items() if only and place < len(first)}
    return 0 if any(map(hints.is_number, cells)) else sum(cell.lower() not in hints.NOBODY for cell in cells)


def _heads_words(names: Sequence[str], body: Cells, recurring: bool) -> bool | None:
    """A row of words above equally long rows of words: column names, or a basket of items that no other one holds?

    `recurring` is whether any of the names is also found below.
    """
    if hold_baskets(body):
        # The rows are padded baskets. If each of their items is bought again, a full row of new ones is suspect.
        counts = Counter(cell for row in body for cell in filled(row))
        all_items_recur = len(body) > 20 and min(counts.values()) > 1
        is_full = len(names) == len(body[0])
        return None if all_items_recur and is_full and not recurring else False
    values_keep_their_column = shared_share(body) <= 0.5
    if values_keep_their_column or mix_kinds(body) or repeat_values(body):
        return True
    if recurring:
        return False
    # Values move between columns, as items do. That is usual in a pair such as `from, to`, but not in more columns.
    return True if len(names) < 3 else None


def _fit_under(names: Sequence[str], body: Cells) -> bool:
    """Whether rows of unequal lengths have these columns: next to none is longer, and some skip a cell."""
    longer = sum(len(trimmed(row)) > len(names) for row in body)
    return longer <= max(1, 0.05 * len(body)) and any(len(filled(row)) < len(trimmed(row)) for row in body)


def start_with_ids(rows: Cells) -> bool:
    """Whether baskets each start with a value that is found nowhere else, or with the next number of a count."""
    firsts = [row[0] for row in rows]
    rest = [cell for row in rows for cell in row[1:] if cell]
    if len(rows) < 4 or len(set(firsts)) < len(rows) or len(set(rest)) >= 0.8 * len(rest):
        return False
    if len({len(trimmed(row)) for row in rows}) < 2:
        return False
    apart = not set(firsts) & set(rest)
    if len(rows) >= 30:
        return apart or firsts in [list(map(str, range(start, start + len(rows)))) for start in (0, 1)]
    forms, other_forms = (set(map(_form, cells)) for cells in (firsts, rest))
    return apart and len(forms) == 1 and not forms & other_forms


def may_have_columns(rows: Cells) -> bool:
    """Without a header, rows of one length may be baskets, but also a long file, a one-hot file or a table."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if width < 2 or sum(len(row) == width for row in rows) < 0.95 * len(rows) or len(set(map(tuple, rows))) < 3:
        return False
    if len({len(trimmed(row)) for row in rows}) > 1 and shared_share(rows) > 0.5 and not repeat_values(rows):
        return False
    keys = [row[0] for row in rows]
    apart = not set(keys) & {cell for row in rows for cell in row[1:]}
    grouped = sum(a != b for a, b in pairwise(keys)) + 1 == len(set(keys))
    numbers = all(hints.is_number(cell) for row in rows[:100] for cell in filled(row))
    unsorted = len(rows) >= 30 and any((len(a), a) > (len(b), b) for row in rows for a, b in pairwise(filled(row)))
    keyed = width <= 4 and 2 < len(set(keys)) < len(rows) and (apart or (numbers and (grouped or unsorted)))
    measured = numbers and any("." in cell for row in rows[:100] for cell in row)
    return keyed or measured or mix_kinds(rows) or repeat_values(rows)
