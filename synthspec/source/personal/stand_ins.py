"""Made-up values for a personal column: the format that describes them, and filling it in.

They are unreal by construction, so what an output lacks says nothing about the source: names are spliced from
syllables, addresses are at example.com, and long numbers begin with zeros. Ids and birthdays lie past the source's,
as `numbering` has it.
"""

import re
from collections.abc import Iterable
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts, Mask
from synthspec.source.arrays import matching, spread, texts, to_arrow, to_numpy
from synthspec.source.personal.detect import Entries
from synthspec.source.personal.forms import DATE, UUID, Kind
from synthspec.source.personal.numbering import MAX_DIGITS, Holders, Taken, mixed

DEFAULT_FORMAT = "{column}_#"
_MAX_TRIES = 20
# Half of a century's days are gaps.
_BIRTHDAYS = 18_240
_FIELD = re.compile(r"(#+|\?|\{\w+\})")
_FORMATS: dict[Kind, str] = {
    "email": "{first}.{last}@example.com",
    "phone": "000-###-####",
    "card": "0000 #### #### ####",
    "iban": "XX00##################",
    "national number": "000######",
    # Reserved, and given to no machine.
    "ip": "240.{byte}.{byte}.{byte}",
    "street": "{byte} {Street} Street",
    "name": "{First} {Last}",
    "first name": "{First}",
    "last name": "{Last}",
    "username": "{first}.{last}",
}


def format_of(kind: Kind, name: str, entries: Entries, holders: Holders) -> tuple[str, int | None]:
    """The format of a text column's stand-ins, and the number that they count from, if they count."""

    def shared(in_sample: Mask) -> bool:
        return holders.enough(np.pad(in_sample, (0, len(entries.words) - len(in_sample))))

    def usual(pattern: str) -> bool:
        return entries.share(pattern) > 0.5 and shared(matching(entries.sample, pattern))

    if kind != "text" and entries.share(DATE) > 0.5:
        return "{date}", free_century(holders)
    if kind in ("name", "first name", "last name", "street"):
        written = "{Last}, {First}" if kind == "name" and usual(",") else _FORMATS[kind]
        if kind != "street" and usual(r"^[^\p{Lu}]*\p{Ll}[^\p{Lu}]*$"):
            written = written.lower()
        return written.upper() if usual(r"^[^\p{Ll}]*\p{Lu}[^\p{Ll}]*$") else written, None
    if kind == "code" and usual(UUID):
        return "00000000-0000-0000-0000-############", None
    if kind in ("phone", "card", "iban", "national number", "code"):
        for shapes in _shapes(entries.sample):
            shape = max(sample := shapes.to_pylist(), key=sample.count, default="")
            fits = "#" in shape and len(shape) <= 60 and (kind != "code" or sample.count(shape) > len(sample) / 3)
            if (
                not fits
                or re.search(r"[^\W\d]{9}", shape)
                or not shared(to_numpy(pc.is_in(shapes, texts([shape])), bool))
            ):
                continue
            if shape.count("#") >= (MAX_DIGITS if kind == "code" else 7):
                return shape.replace("#", "0", 3), None
            if start := holders.power_past():
                return shape, start
    return (_FORMATS[kind], None) if kind in _FORMATS else (DEFAULT_FORMAT, first_number(name, holders))


def _shapes(words: pa.Array) -> Iterable[pa.Array]:
    """Each word with # for its digits, where nearly all share their letters; then with ? for its letters too."""
    digits = pc.replace_substring_regex(words, r"\pN", "#")
    if len(pc.unique(pc.replace_substring_regex(digits, r"\PL", ""))) <= 2:
        yield digits
    yield pc.replace_substring_regex(digits, r"\pL", "?")


def first_number(name: str, holders: Holders) -> int:
    """Where name_1, name_2, ... start, to lie past the column's own values of that form."""
    is_alike = pc.starts_with(holders.words, f"{name}_", ignore_case=True)
    return holders.power_past(pc.if_else(is_alike, holders.words, texts([""])[0])) or 1


def free_century(dates: Holders) -> int:
    """The first year of a century in which too few people's dates fall to be counted."""
    return next(
        (year for year in (1800, 2100) if not dates.enough(matching(dates.words, rf"\b{year // 100}\d\d\b"))), 1700
    )


def stand_ins(written: str, start: int | None, name: str, people: Counts, taken: Taken) -> pa.Array:
    """The format filled in for each of these made-up people, who are numbered from 0.

    A person has the same name in every column and every part of the output.
    """
    people, places = np.unique(people, return_inverse=True)
    fill = partial(_filled, written, start, name, taken)
    if start is not None and "#" in written:
        return spread(fill(taken.numbers(name, start, people, lambda numbers: fill(numbers - start)) - start), places)
    values = fill(people)
    clashes = taken.holds(values)
    for attempt in range(1, _MAX_TRIES):
        if not clashes.any():
            break
        others = fill(people[clashes] + attempt * 1_000_000_007)
        values = pc.replace_with_mask(values, to_arrow(clashes), others)
        clashes[clashes] = taken.holds(others)
    return spread(values, np.where(clashes[places], -1, places))


def _filled(written: str, start: int | None, name: str, taken: Taken, people: Counts) -> pa.Array:
    width = written.count("#")
    if start is None:
        # Multiplying by a power of three shuffles the numbers, and keeps them apart.
        numbers = (people % 10**10 * 3**18 + sum(name.encode()) * 7**9) % 10 ** min(width, 15)
    else:
        numbers = people + start
    digits = pc.utf8_lpad(to_arrow(numbers).cast(pa.string()), width, "0") if width else None
    parts, left = [], width
    for place, part in enumerate(_FIELD.split(written)):
        if part.startswith("#"):
            # The first run of digits takes what the others have no room for.
            first, left = 0 if left == width else -left, left - len(part)
            parts.append(pc.utf8_slice_codeunits(digits, first, -left or None))
        elif part.lower() in ("{first}", "{last}", "{street}"):
            word = _invented(part.lower(), people + (start or 0))
            parts.append(pc.ascii_upper(word) if part.isupper() else word if part.islower() else pc.ascii_title(word))
        elif part == "?":
            parts.append(_pick(texts("ABCDEFGHJKLMNPRSTUVWXYZ"), people, place))
        elif part.lower() == "{byte}":
            parts.append(_pick(to_arrow(np.arange(1, 255)).cast(pa.string()), people, place))
        elif part == "{date}":
            new_year = int(np.datetime64(f"{min(start or 1800, 9000):04}-01-01").astype(np.int64))
            parts.append(_pick(_dates(taken.numbers(name, new_year, np.arange(_BIRTHDAYS), _dates)), people, place))
        else:
            parts.append(texts([name if part == "{column}" else part])[0])
    nothing = texts([""])
    return pc.binary_join_element_wise(*parts, nothing.take(to_arrow(np.zeros_like(people))), nothing[0])


def _dates(days: Counts) -> pa.Array:
    return to_arrow(days.astype(np.int32)).view(pa.date32()).cast(pa.string())


def _pick(pool: pa.Array, people: Counts, stream: int) -> pa.Array:
    """A choice for each person that looks random."""
    lots = mixed(people.astype(np.uint64) * np.uint64(1024) + np.uint64(stream + 1))
    return pool.take(to_arrow((lots >> np.uint64(20)) % np.uint64(len(pool))))


def _invented(part: str, people: Counts) -> pa.Array:
    """Names in lower case, each of the beginning, the middle and the end of three real ones."""
    stream = 500 + 3 * len(part)
    pieces = [_pick(pool, people, stream + place) for place, pool in enumerate(_syllables(part == "{first}"))]
    return pc.binary_join_element_wise(*pieces, texts([""])[0])


@cache
def _syllables(given: bool) -> list[pa.Array]:
    from faker.providers.person.en_US import Provider

    names = " ".join(Provider.first_names if given else Provider.last_names).lower()
    vowel, consonant = "[aeiou]", "[b-df-hj-np-tv-z]"
    patterns = (
        rf"\b{consonant}{{1,2}}{vowel}{consonant}",
        rf"\B{vowel}{consonant}(?={vowel})",
        rf"\B{vowel}{consonant}{{1,2}}[aeiouy]{consonant}?\b",
    )
    return [texts(sorted(set(re.findall(pattern, names)))) for pattern in patterns]
