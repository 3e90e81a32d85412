"""From text to numbers, dates and booleans, as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Mask
from synthspec.core.messages import note
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, clean, factorize, matching, texts, to_arrow, to_numpy
from synthspec.source.codecs.table.binning import FEW_VALUES
from synthspec.source.codecs.table.dates import DAY, are_integer_dates, nearly_all, read_dates
from synthspec.spec.source import ColumnOptions

_NO_VALUE = r"(?i)^([-+]?inf(inity)?|#(div/0|value|ref|num|null)!|#name\?)$"
# A leading zero marks a code, such as 02116.
_PLAIN = r"^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?$"
_SPELLED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)(?P<currency>[$€£¥₹]?) ?(?P<late_sign>-?)(?P<digits>[\d.,' ]*\d(?:[eE][-+]?\d+)?)"
    r"(?P<minus>-?)(?P<unit> ?[%$€£¥₹]| [^\W\d]{1,3})?(?(open)\))"
)
_WITH_MARK = {
    mark: re.compile(rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+)?(?:[{mark}]\d+)?(?:[eE][-+]?\d{{1,3}})?")
    for mark, group in (".,", ",.")
}
_CLOCK = r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?( ?[AaPp][Mm])?$"
_ANY_DAY = "1970-01-01 "
# The open end of a scale, such as "Less than 1 year" or "50+".
_OPEN_END = re.compile(
    r"(?i)(?:(?P<under>less than |fewer than |under |below |< ?)|(?P<over>more than |over |above |> ?)|[≤≥] ?|[<>]= ?)?"
    r"(?P<number>\d+(?P<fraction>\.\d+)?)(?P<plus>\+| or (?:more|less|older|younger))?(?: [^\W\d]+){0,2}"
)
_NO_DATE = r"^(0+|9{8,})$"
_SPREADSHEET_1970 = 25_569


class Parsed(NamedTuple):
    values: pa.Array
    spelling: str | None = None
    """How the dates were written, or the boolean `true`."""
    zone: str | None = None


def parse_column(
    column: Column, name: str, options: ColumnOptions, ignored: Sequence[str] = (), file_mark: str | None = "."
) -> pa.Array | None:
    """The typed values, or None if the column is text."""
    return (parsed := parse(column, name, options, ignored, file_mark)) and parsed.values


def parse(
    column: Column,
    name: str,
    options: ColumnOptions,
    ignored: Sequence[str] = (),
    file_mark: str | None = ".",
    usual: str | None = None,
) -> Parsed | None:
    """None if the column is text. A stray word among numbers or dates counts as missing.

    `file_mark` is the decimal mark of the rest of the file, which settles whether 1.234 is over a thousand. `usual`
    is the source's spelling of dates, if this column is to be read like it.
    """
    codes, words = factorize(column)
    unwanted = [clean(word).removeprefix(f"{name}=") for word in ignored]
    blank = pc.or_(pc.is_in(pc.utf8_lower(words), texts(hints.MISSING)), pc.match_substring_regex(words, _NO_VALUE))
    filled = ~to_numpy(pc.or_(blank, pc.is_in(words, texts(unwanted))), bool)
    if not filled.any():
        return Parsed(pa.nulls(len(codes)))
    counts = np.bincount(codes + 1, minlength=len(words) + 1)[1:][filled]
    words = words.filter(to_arrow(filled))
    parsed = _dates(words, counts, name, options, usual) if options.type != "number" else None
    if parsed is None and options.type != "date":
        parsed = _booleans(words, counts)
        if parsed is None and (numbers := _numbers(words, counts, name, options, file_mark)):
            parsed = Parsed(numbers)
    if parsed is None and options.type:
        raise SpecError(f"source.columns says that {name!r} holds {options.type}s, but its cells cannot be read so.")
    if parsed is None:
        return None
    if strays := int(counts[~arrays.valid(parsed.values)].sum()):
        note(f"{name!r} has something else among its numbers or dates in {strays:,} cells; they count as missing.")
    places = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)[codes]
    return parsed._replace(values=arrays.spread(parsed.values, places))


def _booleans(words: pa.Array, counts: Counts) -> Parsed | None:
    if not matching(words, "(?i)^(true|false)$").all():
        return None
    return Parsed(pc.utf8_lower(words).cast(pa.bool_()), boolean_spelling(words[int(counts.argmax())].as_py()))


def boolean_spelling(example: str) -> str | None:
    return "TRUE" if example.isupper() else "True" if example.istitle() else None


def _numbers(
    words: pa.Array, counts: Counts, name: str, options: ColumnOptions, file_mark: str | None
) -> pa.Array | None:
    if options.type == "number":
        words = pc.replace_substring_regex(words, r"^0+(\d)", r"\1")
    elif matching(words, r"^0\d+$").any() or not nearly_all(matching(words, r"\p{Nd}"), counts):
        return None
    fits = matching(words, _PLAIN)
    if (~fits).sum() <= 4 and (fits.sum() > FEW_VALUES or options.type or options.bins):
        words, fits = _with_open_ends(words, fits, name)
    grouped = file_mark != "." and matching(words, r"^-?[1-9]\d{0,2}(\.\d{3})?$|^0$").all()
    if not fits.all() or grouped or options.decimal == ",":
        spelled = _respelled(words.to_pylist(), counts, name, options, file_mark)
        if spelled is None:
            return None
        words = texts(spelled)
        fits = matching(words, _PLAIN)
    words = pc.utf8_ltrim(arrays.null_unless(words, fits), "+")
    if not matching(words, r"^-?\d+$")[fits].all():
        return words.cast(pa.float64())
    return words.cast(pa.int64()) if matching(words, r"^-?\d{1,18}$")[fits].all() else None


def _with_open_ends(words: pa.Array, fits: Mask, name: str) -> tuple[pa.Array, Mask]:
    """ "Less than 1" is 0, and "50+" is 50."""
    odd = words.filter(to_arrow(~fits))
    read = odd.to_pylist()
    for place, word in enumerate(read):
        if (end := _OPEN_END.fullmatch(word)) and (end["plus"] or end.start("number")):
            beyond = bool(end["over"]) - bool(end["under"] and end["number"] != "0")
            read[place] = end["number"] if end["fraction"] else str(int(end["number"]) + beyond)
    if read == odd.to_pylist():
        return words, fits
    note(f"{name!r} is read as numbers. The ends of its scale, which are in words, count as the nearest number.")
    words = pc.replace_with_mask(words, to_arrow(~fits), texts(read))
    return words, matching(words, _PLAIN)


def _respelled(
    words: list[str], counts: Counts, name: str, options: ColumnOptions, file_mark: str | None
) -> list[str] | None:
    """Each number in plain digits, and nothing for a stray word; None if these are not numbers."""
    found = [_SPELLED.fullmatch(unicodedata.normalize("NFKC", word).replace("−", "-")) for word in words]
    units = {(match["currency"] + (match["unit"] or "")).strip() for match in found if match} - {""}
    # A few values such as "36 mo" and "60 mo" are better kept as they are.
    if len(units) > 1 or (
        units and min(units).isalpha() and len(words) <= FEW_VALUES and not (options.bins or options.type)
    ):
        return None
    readings = {}
    for mark in options.decimal or ".,":
        read = [_plain_digits(match, mark) for match in found]
        if nearly_all(np.array(list(map(bool, read))), counts) or (options.type and any(read)):
            readings[mark] = read
    if not readings:
        return None
    best = max(sum(map(bool, read)) for read in readings.values())
    readings = {mark: read for mark, read in readings.items() if sum(map(bool, read)) == best}
    if len(readings) > 1 and readings["."] != readings[","] and file_mark is None:
        example = next(word for word, point, comma in zip(words, *readings.values(), strict=True) if point != comma)
        raise SpecError(
            f"in the column {name!r}, {example} could have a decimal mark or a thousands mark. "
            f'Say which is the decimal mark, as in source.columns: {{{name}: {{decimal: ","}}}}.'
        )
    if units:
        note(f"{name!r} is read as numbers, without their unit.")
    return readings.get(file_mark or ".") or next(iter(readings.values()))


def _plain_digits(match: re.Match[str] | None, mark: str) -> str:
    if match is None or not match["digits"].isascii() or not _WITH_MARK[mark].fullmatch(match["digits"]):
        return ""
    negative = match["open"] or match["minus"] or match["late_sign"] or match["sign"] == "-"
    return "-" * bool(negative) + re.sub(rf"[^-+\deE{mark}]", "", match["digits"]).replace(",", ".")


def _dates(words: pa.Array, counts: Counts, name: str, options: ColumnOptions, usual: str | None) -> Parsed | None:
    told = options.type == "date" or options.date_format
    if not options.date_format and matching(words, _CLOCK).all() and (len(words) > FEW_VALUES or options.bins or told):
        return _clock_times(words, counts, name)
    if not told and matching(words, r"^\d+$").mean() > 0.5:
        # A few common ones are kept as they are, which needs no reading.
        dated = ~matching(words, _NO_DATE)
        if (len(words) <= FEW_VALUES and (counts.min() >= 5 or len(words) < 3)) or not dated.any():
            return None
        if not nearly_all(are_integer_dates(words)[dated], counts[dated]):
            return None
        counts = counts * dated
    if dates := read_dates(words, counts, name, options, usual):
        return Parsed(*dates)
    if options.date_format:
        raise SpecError(f"the column {name!r} does not hold dates written as {options.date_format}.")
    return _counted_dates(words) if told and matching(words, r"^\d{1,13}(\.\d+)?$").all() else None


def _counted_dates(words: pa.Array) -> Parsed:
    """A spreadsheet's day numbers, or the seconds or milliseconds since 1970."""
    numbers = to_numpy(words.cast(pa.float64()), np.float64)
    if numbers.max() < 3e6 and not (numbers % 1).any():
        return Parsed(to_arrow((numbers - _SPREADSHEET_1970).astype(np.int32)).view(pa.date32()))
    numbers = (numbers - _SPREADSHEET_1970) * DAY if numbers.max() < 3e6 else numbers
    return Parsed(to_arrow(np.rint(numbers).astype(np.int64)).view(pa.timestamp("s" if numbers.max() < 1e11 else "ms")))


def _clock_times(words: pa.Array, counts: Counts, name: str) -> Parsed | None:
    """Times of day are read as moments of one day."""
    moments = read_dates(texts(_ANY_DAY + word for word in words.to_pylist()), counts, name, ColumnOptions(), None)
    if moments is None or moments.spelling is None:
        return None
    unit = moments.values.type.unit
    times = moments.values.cast(pa.time32(unit) if unit == "s" else pa.time64(unit))
    return Parsed(times, moments.spelling.partition(" ")[2])
