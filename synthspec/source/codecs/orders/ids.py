"""New ids in the source's format: its prefixes and widths, around numbers that lie past all of its own."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts, Items
from synthspec.source.arrays import Column, factorize, matching, texts, to_arrow
from synthspec.source.codecs.orders.groups import groups_of, holders
from synthspec.source.personal.stand_ins import Taken

MAX_FORMATS = 16
MIN_COVERED = 0.8
SPARSITY = 2
PLAIN = "{1}"
"""A format has `{width}` for its number, or such as `{3 A-Z}` for one in other digits. It may have `{year}`."""
_ALPHABETS = {
    "A-Z": string.ascii_uppercase,
    "a-z": string.ascii_lowercase,
    "0-9A-F": string.digits + "ABCDEF",
    "0-9a-f": string.digits + "abcdef",
    "0-9A-Z": string.digits + string.ascii_uppercase,
    "0-9a-z": string.digits + string.ascii_lowercase,
    "0-9A-Za-z": string.digits + string.ascii_uppercase + string.ascii_lowercase,
}
_LETTERS = re.compile(r"([A-Za-z]{1,10}[-_])?([0-9A-Za-z]{3,64})")
# How many times its source's size an output may be before its ids could reach an outlying one.
_MAX_GROWTH = 100
_SERIAL = re.compile(r"([^{}]{0,30}?)([0-9]{1,17})(?:\.0)?([^{}\d]{0,10})")
_FIELD = re.compile(rf"\{{(year|\d\d?(?: (?:{'|'.join(_ALPHABETS)}))?)\}}")


class Serials(NamedTuple):
    formats: tuple[str, ...]
    """The commonest first."""
    start: int
    used: Counts
    """The format of each cell; a rare one counts as the commonest."""


def past(greatest: int) -> int:
    """The next number with one leading digit and zeros, so that ids keep their width as a rule."""
    unit = 10 ** (len(str(greatest)) - 1)
    return (greatest // unit + 1) * unit


def find_serials(cells: Column, people: Counts, rare: int, years: Counts | None, of_people: bool) -> Serials | None:
    """None unless nearly all the ids are a number in a format that enough people, and enough ids, share.

    The start of ids `of_people` does not make way for an outlying one, as that would show. See `scattered`.
    """
    codes, words = factorize(cells)
    filled = codes >= 0
    own_years = np.zeros(len(words), np.int64)
    if years is not None:
        own_years[codes[filled]] = years[filled]
    found = [_SERIAL.fullmatch(word) for word in words.to_pylist()]
    numbers = [match[2] for match in found if match]
    if not numbers:
        return None
    padded = [len(number) for number in numbers if number.startswith("0")]
    field = f"{{{sorted(padded)[-rare] if len(padded) >= rare else 1}}}"
    shapes = [
        f"{match[1].replace(str(year), '{year}') if year else match[1]}{field}{match[3]}" if match else ""
        for match, year in zip(found, own_years.tolist(), strict=True)
    ]
    of_word, formats = factorize(texts(shapes))
    of_cell = np.append(of_word, -1)[codes] + 1
    counts, enough = np.bincount(of_cell)[1:], min(rare, len(words))
    shared = (holders(of_cell, people)[1:] >= rare) & (np.bincount(of_word + 1)[1:] >= enough)
    kept = [place for place in np.argsort(-counts, kind="stable").tolist() if shared[place]][:MAX_FORMATS]
    if counts[kept].sum() < MIN_COVERED * filled.sum():
        return None
    places = np.zeros(len(formats) + 1, np.int64)
    places[np.add(kept, 1)] = np.arange(len(kept))
    is_kept = np.isin(of_cell - 1, kept)
    own = np.array([int(match[2]) if match else 0 for match in found])[codes[is_kept]]
    greatest = np.zeros(people.max() + 1, np.int64)
    np.maximum.at(greatest, people[is_kept], own)
    reached = int(np.sort(greatest)[-rare])
    start = past(reached + rare - 1) if of_people else _clear_of(own, past(reached))
    return Serials(tuple(formats[place].as_py() for place in kept), start, places[of_cell])


def find_letters(cells: Column, rare: int) -> Serials | None:
    """For ids of one width in letters, such as VINET or a hash. New ones begin with a run of the last letter.

    The run is one that too few real ids begin with to be counted, so that it tells of no one's id.
    """
    codes, words = factorize(cells)
    found = [match for word in words.to_pylist() if (match := _LETTERS.fullmatch(word))]
    shapes = Counter((match[1] or "", len(match[2])) for match in found)
    (prefix, width), count = max(shapes.items(), key=lambda shape: shape[1], default=(("", 0), 0))
    least = max(MIN_COVERED * len(words), rare, 1)
    bodies = texts(match[2] for match in found if (match[1] or "", len(match[2])) == (prefix, width))
    if count < least or matching(bodies, r"^\d+$").mean() > 0.5:
        return None
    name = next(name for name in _ALPHABETS if matching(bodies, f"^[{name}]+$").sum() >= least)
    lead = _ALPHABETS[name][-1] * (width // 3 + 1)
    while pc.starts_with(bodies, lead).true_count >= rare:
        lead += lead[0]
    return Serials((f"{prefix}{lead}{{{max(width - len(lead), 1)} {name}}}",), 1, np.zeros(len(codes), np.int64))


def _clear_of(numbers: Counts, start: int) -> int:
    """Past the numbers, but for a few people's that lie too far out to be reached: they would show in the start."""
    reach = _MAX_GROWTH * len(np.unique(numbers))
    while len(near := numbers[(numbers >= start) & (numbers < start + reach)]):
        start = past(int(near.max()))
    return start


def scattered(form: str, start: int, count: int, taken: Taken, rng: np.random.Generator) -> Counts:
    """So many of the `SPARSITY * count` numbers from `start` on, in order, and none that spells a real id.

    They are chosen at random, so a real id that is left out looks like any other gap.
    """
    numbers = start + rng.permutation(SPARSITY * count)
    zeros = np.zeros_like(numbers)
    is_real = taken.holds(serials([form], zeros, numbers, zeros))
    return np.sort(numbers[np.argsort(is_real, kind="stable")[:count]])


def serials(formats: Sequence[str], used: Counts, numbers: Counts, years: Counts) -> pa.Array:
    """As text."""
    used, written = np.where((used >= 0) & (used < len(formats)), used, 0), []
    for number, form in enumerate(formats):
        chosen, parts = used == number, []
        for place, part in enumerate(_FIELD.split(form) if _FIELD.search(form) else [form, "1"]):
            if place % 2 == 0:
                parts.append(texts([part])[0])
            else:
                width, _, alphabet = part.replace("year", "1").partition(" ")
                digits = _ALPHABETS.get(alphabet, string.digits)
                spelled = _in_digits((years if part == "year" else numbers)[chosen], digits)
                parts.append(pc.utf8_lpad(spelled, int(width), digits[0]))
        written.append(pc.binary_join_element_wise(*parts, texts([""])[0]))
    return pa.concat_arrays(written).take(to_arrow(np.argsort(np.argsort(used, kind="stable"))))


def _in_digits(numbers: Counts, digits: str) -> pa.Array:
    if digits == string.digits:
        return to_arrow(numbers).cast(pa.string())
    places = [numbers]
    while places[0].any():
        places[:1] = np.divmod(places[0], len(digits))
    letters = (texts(digits).take(to_arrow(place)) for place in places)
    return pc.utf8_ltrim(pc.binary_join_element_wise(*letters, texts([""])[0]), digits[0])


def belongs_to_one(codes: Items, people: Counts) -> bool:
    """Whether most values of a column are each one person's, as an address is and a cashier's name is not."""
    filled = codes >= 0
    values = groups_of(codes[filled])[0]
    return bool(2 * (holders(values, people[filled])[values] <= 2).sum() >= filled.sum())
