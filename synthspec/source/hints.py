"""What column names and cells suggest. A hint never decides against the spec."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from synthspec.source import printed

_BASKET = (
    r"basket|transaction|trans|txn|tx|order|invoice|receipt|ticket|cart|session|bill|visit|encounter|sale|purchase"
)
_PERSON = r"user|customer|cust|client|member|patient|person|employee|student|account|shopper|household|visitor|card"
_ITEM = (
    r"(line ?)?item|product|prod|sku|stock|article|artikel|movie|song|track|book|page|url|tag|goods|upc|ean|isbn|asin"
)
_MEASURE = (
    r"age|year|month|price|amount|income|salary|score|height|weight|size|quantity|qty|count|length|width|depth|"
    r"distance|speed|duration|temperature|pressure|dose"
)
_QUANTITY = (
    r"(age|years|yrs|months|weeks|days|minutes|count|total|avg|average|mean|pct|percent) .*|.* (per|since) .*|"
    r"(number|num|no|people|persons|adults|children) in .*|"
    r"(size|amount|value|time|hours|tenure|distance|income) (of|in|with|to|from|as) .*"
)
_NUMBERED = r"id|key|no|nr|num|number|code|ref|uuid|guid"
# What databases, APIs and merges add to the name of an id.
_ID_MARKS = r"str|string|text|txt|int|hash|hashed|x|y|left|right|old|new|raw|orig|original"
_GAPS = ("", " ", "-", "_")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")

PRESENT = frozenset({"1", "1.0", "true", "t", "yes", "y", "x", "✓", "✔"})
MISSING = frozenset(
    {"", "?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n", "#n/a", "(missing)"}
)
# What exports write in place of a customer. 0 may be somebody's number, so it stays one person, which errs safe.
NOBODY = MISSING | {
    *("-1", "guest", "anonymous", "anon", "unknown", "unassigned", "unspecified", "cash"),
    *(f"walk{gap}in" for gap in _GAPS),
    *(f"not{gap}{word}" for gap in _GAPS for word in ("applicable", "available", "assigned", "given", "provided")),
}
ABSENT = MISSING | {"0", "0.0", "false", "f", "no", "n"}


def unmarked(name: str) -> str:
    """With camel case spaced, and less an id's storage mark: `userIdStr` is `user Id`, and `user_fk` is `user_id`."""
    spaced = re.sub(r"(?i)(?<=[\W_])[fp]k$", "id", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return re.sub(rf"(?i)(?<![^\W_])(id)([\W_](id|{_ID_MARKS}))+$", r"\1", spaced)


@lru_cache(maxsize=2**15)
def _words(name: str) -> str:
    """In lower case, with one space between its words: userId is `user id`."""
    return " ".join(re.findall(r"[^\W_]+", unmarked(name[:200]).lower()))


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, _words(name)) is not None


def is_quantity(name: str) -> bool:
    """Whether the name measures what it ends in: `total bill`, `calls per customer`, `number in household`."""
    return _matches(_QUANTITY, name) and not _matches(rf".* ({_NUMBERED}|name)", name)


def may_be_quantity(name: str) -> bool:
    """`n child` is a count, but `N° client` is an id."""
    return _matches(r"(n|(number|num|no) of) .*", name)


def is_basket_key(name: str) -> bool:
    return _matches(rf"t ?id|id|(.* )?({_BASKET}) ?({_NUMBERED})?", name) and not is_quantity(name)


def is_person_key(name: str) -> bool:
    return _matches(rf"u ?id|(.* )?({_PERSON}) ?((unique )?({_NUMBERED})|name)?", name) and not is_quantity(name)


def is_subject(name: str) -> bool:
    return _matches(r"((study|test|trial) |u)?(subject|subj|proband) ?(id|no|nr|num|number)?", name)


def is_staff(name: str) -> bool:
    """Whether the people in this column may only have served those whom the records are about."""
    return _matches(r"(.* )?employee.*", name)


def is_identifier(name: str) -> bool:
    ends_as_one = _matches(r"(.* )?(id|uuid|guid|key)|tid|index|row|tuple|column 1|unnamed 0", name)
    return ends_as_one or _matches(rf"(.* )?({_BASKET}|{_PERSON}|{_ITEM}|row|record|serial) ?({_NUMBERED})", name)


def is_code(name: str) -> bool:
    """Whether numbers in this column are labels, with no order."""
    return is_identifier(name) or _matches(r"(.* )?(zip|zip ?code|post ?code|postal|code|sku)", name)


def is_item(name: str) -> bool:
    return _matches(rf"({_ITEM})( s|s)? ?({_NUMBERED}|name|description|list|\d+)?", name)


def may_be_item(name: str) -> bool:
    return _matches(r"description|name|title|event|category", name)


def is_barcode(name: str) -> bool:
    return _matches(r"(.* )?(bar ?code|gtin|plu)", name)


def is_count(name: str) -> bool:
    return _matches(r"n|n ?d|cnt|counts?|freq|frequency|duplicates|copies|occurrences|multiplicity|times|repeats", name)


def is_measure(name: str) -> bool:
    return _matches(rf"(.* )?({_MEASURE})", name)


def is_time(name: str) -> bool:
    return is_day(name) or _matches(r"(.* )?(time|time ?stamp|hour|week)s?", name)


def is_day(name: str) -> bool:
    return _matches(r"(.* )?(date|day)", name)


def is_outlet(name: str) -> bool:
    return _matches(rf"(store|shop|branch|outlet|filiale|till|register|terminal|kasse) ?({_NUMBERED}|name)?", name)


def is_slot(name: str) -> bool:
    """Item 1, Item 2, ...: a place in a basket, not a property."""
    return _matches(r"(item|product|column|col|v|x|unnamed)? ?\d+", name)


def is_total(cell: str) -> bool:
    return re.fullmatch(r"(grand )?totals?:?|sum:?|summe|gesamt", cell.strip().lower()) is not None


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


@lru_cache(maxsize=2**10)
def amount(cell: str) -> float | None:
    """How many of an item a one-hot cell holds, or None if it is no such cell."""
    word = cell.lower()
    if word in PRESENT or word in ABSENT:
        return float(word in PRESENT)
    return float(word.replace(",", ".")) if re.fullmatch(r"\+?(\d*+[.,])?\d++(e[-+]?\d+)?", word) else None


def without_quantity(item: str) -> str:
    """`milk` for `2 x milk` or `milk x 2`. A size, as in `2 x 4 plank`, stays."""
    return re.sub(r"^\d{1,4} ?[x\u00d7] (?=\D)|(?<=[^\d ]) [x\u00d7] ?\d{1,4}$", "", item, count=1)


def are_options(cells: Sequence[str]) -> bool:
    """Whether cells such as 2 and 2,5 list the numbers of ticked options, and are no numbers with a comma in them.

    Options are few, each also comes first, and none is ticked twice; decimals and thousands keep to none of that.
    """
    several = [cell.split(",") for cell in cells if "," in cell]
    if len(several) < 10 or not all(
        re.fullmatch(r"\d\d?(,\d\d?)*", cell) for cell in cells if cell.lower() not in MISSING
    ):
        return False
    firsts, later = {cell.partition(",")[0] for cell in cells}, {part for parts in several for part in parts[1:]}
    once = all(len(set(parts)) == len(parts) for parts in several)
    return max(map(len, several)) > 2 or (once and len(later) > 2 and len(later - firsts) <= 1)


def cell_separator(cells: Sequence[str]) -> str | None:
    """What parts the values within these cells, if they are lists written as text."""
    filled = [cell for cell in cells if cell]
    if are_options(filled):
        return ","
    if all(map(is_number, filled)):
        return None
    if printed.are_lists(filled) and any(len(printed.entries(cell)) > 1 for cell in filled):
        return ","
    for separator in ("|", ";", "\n", ","):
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
