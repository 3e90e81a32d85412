"""New ids in the source's format: its prefixes and widths, around numbers that lie past its own."""

import re
import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts, Items, Mask
from synthspec.source.arrays import factorize, matching, texts, to_arrow, to_numpy
from synthspec.source.codecs.orders.groups import groups_of, holders
from synthspec.source.personal.numbering import Holders

MAX_FORMATS = 16
MIN_COVERED = 0.8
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
_SERIAL = re.compile(r"([^{}]{0,30}?)([0-9]{1,17})(?:\.0)?([^{}\d]{0,10})")
_FIELD = re.compile(rf"\{{(year|\d\d?(?: (?:{'|'.join(_ALPHABETS)}))?)\}}")


class Serials(NamedTuple):
    formats: tuple[str, ...]
    """The commonest first."""
    start: int
    used: Counts
    """The format of each word; a rare one counts as the commonest."""


def past(greatest: int) -> int:
    """The next number with one leading digit and zeros, so that ids keep their width as a rule."""
    unit = 10 ** (len(str(greatest)) - 1)
    return (greatest // unit + 1) * unit


def find_serials(ids: Holders, years: Counts | None) -> Serials | None:
    """None unless nearly all the ids are a number in a format that enough people share.

    `years` has that of each filled cell.
    """
    own_years = np.zeros(len(ids.words), np.int64)
    if years is not None:
        own_years[ids.codes] = years
    found = [_SERIAL.fullmatch(word) for word in ids.words.to_pylist()]
    numbers = [match[2] if match else "" for match in found]
    field = f"{{{ids.reach(np.array([len(number) * number.startswith('0') for number in numbers])) or 1}}}"
    shapes = [
        f"{match[1].replace(str(year), '{year}') if year else match[1]}{field}{match[3]}" if match else ""
        for match, year in zip(found, own_years.tolist(), strict=True)
    ]
    of_word, formats = factorize(texts(shapes))
    kept = [place for place in _by_share(ids, of_word)[:MAX_FORMATS] if ids.enough(of_word == place)]
    if not _covers(ids, is_kept := np.isin(of_word, kept)):
        return None
    places = np.zeros(len(formats) + 1, np.int64)
    places[kept] = np.arange(len(kept))
    start = past(ids.limit(np.array([int(number or 0) for number in numbers]) * is_kept))
    return Serials(tuple(formats[place].as_py() for place in kept), start, places[of_word])


def find_letters(ids: Holders) -> Serials | None:
    """For ids of one width in letters, such as VINET or a hash. New ones begin with a run of the last letter.

    The run is one that too few people's ids begin with to be counted.
    """
    found = [_LETTERS.fullmatch(word) for word in ids.words.to_pylist()]
    of_word, shapes = factorize(texts(f"{match[1] or ''}|{len(match[2])}" if match else "" for match in found))
    if not len(shapes) or not _covers(ids, is_usual := of_word == (usual := _by_share(ids, of_word)[0])):
        return None
    bodies = texts(match[2] if match and fits else "" for match, fits in zip(found, is_usual.tolist(), strict=True))
    if ids.shares[matching(bodies, r"^\d+$")].sum() > 0.5:
        return None
    prefix, width = shapes[usual].as_py().split("|")
    name = next(name for name in _ALPHABETS if _covers(ids, matching(bodies, f"^[{name}]+$")))
    lead = _ALPHABETS[name][-1] * (int(width) // 3 + 1)
    while ids.enough(to_numpy(pc.starts_with(bodies, lead), bool)):
        lead += lead[0]
    return Serials((f"{prefix}{lead}{{{max(int(width) - len(lead), 1)} {name}}}",), 1, np.zeros(len(found), np.int64))


def _by_share(ids: Holders, shapes: Items) -> list[int]:
    """The shapes, the commonest first. A word with none has -1."""
    return np.argsort(-np.bincount(shapes + 1, ids.shares)[1:], kind="stable").tolist()


def _covers(ids: Holders, chosen: Mask) -> bool:
    return ids.shares[chosen].sum() >= MIN_COVERED and ids.enough(chosen)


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


def spellings(formats: Sequence[str], years: Counts) -> list[Callable[[Counts], pa.Array]]:
    """Each way in which numbers may be written as ids."""

    def spell(form: str, numbers: Counts) -> pa.Array:
        return serials([form], np.zeros_like(numbers), numbers, numbers)

    forms = {form.replace("{year}", str(year)) for year in np.unique(years).tolist() for form in formats}
    return [partial(spell, form) for form in forms]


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
