"""From text to numbers, dates and booleans, as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Mask
from synthspec.core.messages import note
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, clean, factorize, matching, texts, to_arrow, to_numpy
from synthspec.source.codecs.table.binning import FEW_VALUES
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
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[-+]\d\d(:?\d\d)?)?)?$"
_CLOCK = r"^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?$"
_DAYS = [f"{a}{mark}{b}{mark}{year}" for mark in "/-" for year in ("%Y", "%y") for a, b in (("%d", "%m"), ("%m", "%d"))]
_DAYS += ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y"]
_DAYS += [form for month in ("%b", "%B") for form in (f"%d {month} %Y", f"{month} %d, %Y", f"{month} %d %Y")]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%f"]
_DATE_LIKE = r"^(\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d{1,2},? \d{4})([T ]\d.*)?$"


def parse_column(
    column: Column, name: str, options: ColumnOptions, ignored: Sequence[str] = (), file_mark: str | None = "."
) -> pa.Array | None:
    """The typed values, or None if the column is text. A stray word among numbers or dates counts as missing.

    `file_mark` is the decimal mark of the rest of the file, which settles whether 1.234 is over a thousand.
    """
    codes, words = factorize(column)
    unwanted = [clean(word).removeprefix(f"{name}=") for word in ignored]
    blank = pc.or_(pc.is_in(pc.utf8_lower(words), texts(hints.MISSING)), pc.match_substring_regex(words, _NO_VALUE))
    filled = ~to_numpy(pc.or_(blank, pc.is_in(words, texts(unwanted))), bool)
    if not filled.any():
        return pa.nulls(len(codes))
    counts = np.bincount(codes + 1, minlength=len(words) + 1)[1:][filled]
    words = words.filter(to_arrow(filled))
    for reading in (_booleans, _dates, _numbers):
        if (values := reading(words, counts, name, options, file_mark)) is not None:
            if strays := int(counts[~arrays.valid(values)].sum()):
                note(f"{name!r} has text among its numbers or dates in {strays:,} of its cells; they count as missing.")
            return arrays.spread(values, np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)[codes])
    return None


def _nearly_all(fits: Mask, counts: Counts) -> bool:
    """A value that recurs, like 4+ beside 1, 2 and 3, is no slip."""
    strays, total = counts[~fits].sum(), counts.sum()
    slips = strays <= max(1, total // 100) and 3 * strays <= total
    return not strays or bool(slips and (fits.sum() > FEW_VALUES or counts[~fits].max() < 5))


def _booleans(words: pa.Array, *_: object) -> pa.Array | None:
    return pc.utf8_lower(words).cast(pa.bool_()) if matching(words, "(?i)^(true|false)$").all() else None


def _numbers(
    words: pa.Array, counts: Counts, name: str, options: ColumnOptions, file_mark: str | None
) -> pa.Array | None:
    if matching(words, r"^0\d+$").any() or not _nearly_all(matching(words, r"\p{Nd}"), counts):
        return None
    fits = matching(words, _PLAIN)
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


def _respelled(
    words: list[str], counts: Counts, name: str, options: ColumnOptions, file_mark: str | None
) -> list[str] | None:
    """Each number in plain digits, and nothing for a stray word; None if these are not numbers."""
    found = [_SPELLED.fullmatch(unicodedata.normalize("NFKC", word).replace("−", "-")) for word in words]
    units = {(match["currency"] + (match["unit"] or "")).strip() for match in found if match} - {""}
    # A few values such as "36 mo" and "60 mo" are better kept as they are.
    if len(units) > 1 or (units and min(units).isalpha() and len(words) <= FEW_VALUES and options.bins is None):
        return None
    readings = {}
    for mark in options.decimal or ".,":
        read = [_plain_digits(match, mark) for match in found]
        if _nearly_all(np.array(list(map(bool, read))), counts):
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


def _dates(words: pa.Array, counts: Counts, name: str, options: ColumnOptions, _: str | None) -> pa.Array | None:
    if options.date_format is None:
        if matching(words, _CLOCK).all() and (len(words) > FEW_VALUES or options.bins):
            return _clock_times(words)
        if not _nearly_all(matching(words, _DATE_LIKE), counts):
            return None
    # Our own output is in ISO form, whatever the source's.
    may_be_iso = options.date_format != "%Y-%d-%m" and _nearly_all(iso := matching(words, _ISO), counts)
    if may_be_iso and (values := _iso(arrays.null_unless(words, iso))) is not None:
        return values
    listed = words.to_pylist()
    forms = [options.date_format] if options.date_format else _DAYS
    readings = {}
    for form in forms:
        if any(_moment(word, form) for word in listed[:10]):
            read = [_moment(word, form) for word in listed]
            if _nearly_all(np.array(list(map(bool, read))), counts):
                readings[form] = read
    if not readings:
        if options.date_format:
            raise SpecError(f"the column {name!r} does not hold dates written as {options.date_format}.")
        return None
    first, *others = sorted(readings, key=lambda form: readings[form].count(""))
    for other in others:
        if readings[other].count("") == readings[first].count("") and readings[other] != readings[first]:
            example = next(word for word, a, b in zip(listed, readings[first], readings[other], strict=True) if a != b)
            raise SpecError(
                f"in the column {name!r}, {example} could have its day or its month first. Say which, as in "
                f'source.columns: {{{name}: {{date_format: "{first}"}}}}.'
            )
    return _iso(arrays.null_unless(texts(readings[first]), np.array(list(map(bool, readings[first])))))


def _clock_times(words: pa.Array) -> pa.Array | None:
    moments = _iso(texts(f"1970-01-01 {word}" for word in words.to_pylist()))
    return moments and moments.cast(pa.time32("s") if moments.type.unit == "s" else pa.time64(moments.type.unit))


def _moment(word: str, form: str) -> str:
    """The word in ISO form, if it is a date in this form, with or without a time of day."""
    for time in _TIMES[1:] if ":" in word and "%M" not in form else [""]:
        try:
            moment = datetime.strptime(word, form + time)
        except (ValueError, re.error):
            continue
        return moment.isoformat() if "%M" in form + time else moment.date().isoformat()
    return ""


def _iso(words: pa.Array) -> pa.Array | None:
    """In the narrowest type that holds them all."""
    kinds = [pa.date32(), *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns"))]
    for kind in kinds:
        try:
            return words.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None
