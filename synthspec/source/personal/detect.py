"""Which columns of a table are personal: by their values, by their names, and by whom they identify."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Counts, Items
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, clean, factorize, matching, texts, to_arrow, to_numpy
from synthspec.source.hints import cell_separator
from synthspec.source.personal.forms import COLUMN_FORMS, DATE, Kind, are_product_codes, kinds_of
from synthspec.source.personal.numbering import Holders
from synthspec.source.personal.words import Topic, ends_in_role, name_shares, names_inside, topic_of, without_labels
from synthspec.source.records import cells_of, split_cells
from synthspec.spec.source import ColumnOptions, SourceOptions

MAX_SAMPLE = 300
MAX_CATEGORIES = 20
# The share of a column's values that must be on the lists of names.
_MIN_KNOWN = 0.6
# With more different values, `number of customer` may be the customer's number.
_MAX_HEAD_COUNTS = 10
_HOLDS: dict[Kind, str] = {
    "email": "email addresses",
    "phone": "phone numbers",
    "card": "card numbers",
    "iban": "bank account numbers",
    "national number": "national numbers",
    "ip": "IP addresses",
    "street": "street addresses",
    "name": "people's names",
    "first name": "given names",
    "last name": "family names",
    "username": "user names",
    "birth date": "dates of birth",
    "code": "identifiers of people",
}
_WORDED = r"^\D*([A-Za-z]{3}|[^[:ascii:]])\D*\d{0,4}$"
_CAPITALISED_PAIR = r"\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+"
_SENTENCE_WITH_NAME = rf"{_CAPITALISED_PAIR}.* \p{{Ll}}{{2}}|(^| )\p{{Ll}}{{2}}.* {_CAPITALISED_PAIR}"
_WRITTEN_AS_NAME = r"^\p{Lu}[\pL'’.-]+,?( \p{Lu}[\pL'’.-]*){1,2}$"
_UNIX_TIME = r"^(1\d{9}|[6-9]\d{8})(\d{3})*$"
_WHOLE_NUMBER = r"^\d+(\.0)?$"
# 3, 9+, 2-4 or <1. A leading zero or a seventh digit suggests an id.
_AMOUNT = r"^([<>]=? ?|-)?(0|[1-9]\d{0,5})(\.\d+)?( ?- ?\d{1,3}|\+| or (more|less))?$"
_NUMBERED = r"^(\pL{1,4}[-_ ]?)?\d[\d-]*(\.0)?$"


class Finding(NamedTuple):
    kind: Kind
    reason: str
    """A few shareable words, such as "holds email addresses"."""
    certain: bool = True


@dataclass(frozen=True, eq=False)
class Entries:
    """The filled cells of a column as text, with lists taken apart."""

    rows: Counts
    codes: Items
    """The number of each entry among `words`."""
    words: pa.Array
    """The distinct entries, the commonest first, since those would be published."""
    counts: Counts
    separator: str | None

    @staticmethod
    def of(column: Column, name: str, options: SourceOptions) -> "Entries":
        column, how = arrays.plain(column), options.columns.get(name)
        rows, cells = cells_of(column)
        codes, words = factorize(cells)
        separator = None
        if arrays.is_text(column.type):
            separator = (how.split if isinstance(how, ColumnOptions) else None) or _separator(words)
        if separator:
            rows, cells = cells_of(split_cells(column, separator.strip() or separator))
            codes, words = factorize(cells)
        ignored = texts(clean(word).removeprefix(f"{name}=") for word in options.ignore)
        blank = pc.or_(pc.is_in(pc.utf8_lower(words), texts(hints.NOBODY)), pc.is_in(words, ignored))
        counts = np.bincount(codes + 1, minlength=len(words) + 1)[1:] * ~to_numpy(blank, bool)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        numbers = np.full(len(words) + 1, -1, np.int32)
        numbers[order] = np.arange(len(order))
        filled = numbers[codes] >= 0
        return Entries(rows[filled], numbers[codes[filled]], words.take(to_arrow(order)), counts[order], separator)

    def holders(self, people: Counts, rare: int) -> Holders:
        """`people` has the person of each cell."""
        return Holders(self.words, self.codes, people[self.rows], rare)

    @cached_property
    def sample(self) -> pa.Array:
        return self.words[:MAX_SAMPLE]

    def share(self, pattern: str) -> float:
        """Of the distinct values."""
        return float(matching(self.sample, pattern).mean()) if len(self.sample) else 0.0

    @cached_property
    def has_spaces(self) -> bool:
        """Patterns of several words take milliseconds to compile, which adds up over a wide table."""
        return bool(pc.match_substring(self.words, " ").true_count)


def _separator(words: pa.Array) -> str | None:
    """With the space that follows it, if any."""
    sample = words[:2000]
    if not matching(sample, "[|;,]").any():
        return None
    cells = sample.to_pylist()
    # Contact details make a list even where none of them recurs.
    mark = cell_separator(cells) or next((mark for mark in ";|" if sum(mark in cell for cell in cells) > 1), None)
    if mark is None and matching(sample, r"^[^\s,]+@[^\s,]+, ?[^\s,]+@").any():
        mark = ","
    return mark and mark + " " * any(f"{mark} " in cell for cell in cells)


def is_flat(kind: pa.DataType) -> bool:
    """Whether a column of this type holds text, numbers, dates or lists of them."""
    inner = kind.value_type if arrays.is_list(kind) else kind
    return not (pa.types.is_nested(inner) or isinstance(inner, pa.BaseExtensionType) or "binary" in str(inner))


def personal_columns(table: pa.Table, options: SourceOptions, person: str | None) -> dict[str, Finding]:
    """The columns that point at people, in the table's order."""
    found, columns = {}, {}
    for name in table.column_names:
        how = options.columns.get(name)
        if isinstance(how, ColumnOptions) and (how.personal is not None or how.bins) and name != person:
            how = "personal" if how.personal else "text"
        if how in ("drop", "text") or not is_flat(table[name].type):
            continue
        told = how == "personal" or name == person
        if not told and holds_fractions(table[name]):
            continue
        entries = columns[name] = Entries.of(table[name], name, options)
        finding = _judge(name, entries) if len(entries.words) else None
        if told:
            reason = "says who a record is about" if name == person else "is marked personal in the spec"
            finding = Finding(finding.kind if finding else "code", reason)
        if finding:
            found[name] = finding
    # Columns with equally many values tell the same people apart, so one of them will do.
    anchors = {len(columns[name].words): name for name in reversed(found) if found[name].kind != "text"}
    for anchor in dict.fromkeys([*[person] * (person in found), *anchors.values()]):
        people = np.full(len(table), -1, np.int32)
        people[columns[anchor].rows] = columns[anchor].codes
        for name, entries in columns.items():
            if name not in found and _identifies(name, entries, people):
                certain = len(entries.words) > MAX_CATEGORIES and found[anchor].certain
                kind: Kind = "birth date" if entries.share(DATE) > 0.5 else "code"
                found[name] = Finding(kind, "tells apart the same people as a personal column", certain)
    return {name: found[name] for name in table.column_names if name in found}


def holds_fractions(column: Column) -> bool:
    """Such numbers measure something, and are slow to spell out."""
    if not pa.types.is_floating(column.type):
        return False
    numbers = to_numpy(column.drop_null(), np.float64)
    return bool((numbers > np.floor(numbers)).any())


def _judge(name: str, entries: Entries) -> Finding | None:
    topic = topic_of(name)
    if topic == "role" and _is_quantity(name, entries):
        topic = "ordinary"
    # A value in a single row is rare, and hidden as such: all the others are looked at, and a sample of those.
    repeated = int((entries.counts > 1).sum())
    words = entries.words[: max(repeated, MAX_SAMPLE)]
    kinds = kinds_of(words)
    if "version" in name.lower():
        kinds.pop("ip", None)
    for kind, hits in kinds.items():
        if hits.mean() > 0.5:
            return Finding(kind, f"holds {_HOLDS[kind]}")
    if (
        topic != "ordinary"
        and len(words) > 2
        and entries.share(r"\d.{7}|.{7}\d|[路街]") > 0.8
        and entries.share(DATE) < 0.5
    ):
        for form in COLUMN_FORMS:
            if entries.share(form.pattern) > 0.8 and form.matches(entries.sample).any():
                return Finding(form.kind, f"holds {_HOLDS[form.kind]}", len(words) > MAX_CATEGORIES)
    if by_name := _by_name(entries, topic):
        return by_name
    # `country_manager` and `team_member` hold people, though `country_customer` holds countries.
    if topic == "ordinary" and ends_in_role(name) and _are_full_names(entries):
        return Finding("name", f"holds {_HOLDS['name']}")
    # In words, a subject is a school's or a letter's.
    if hints.is_subject(name) and len(entries.words) > 2 and entries.share(_NUMBERED) > 0.8:
        return Finding("code", "numbers the subjects of a study")
    for kind, hits in kinds.items():
        # Films and products are named after streets now and then.
        if kind in ("street", "ip") and hits.mean() < (0.3 if topic == "ordinary" else 0.01):
            continue
        if (
            hits[:repeated].any()
            or entries.counts[: len(words)][hits].sum() >= 0.02 * entries.counts[: len(words)].sum()
        ):
            return Finding("text", f"has {_HOLDS[kind]} in some cells")
    # Products and films are named after people too, but in title case, and seldom in most of their repeated names.
    named = _sentences_with_names(words[:repeated]) if entries.has_spaces else 0
    if named > (max(2, 0.3 * min(repeated, MAX_SAMPLE)) if topic == "ordinary" else 0):
        return Finding("text", f"may have {_HOLDS['name']} in some cells", certain=False)
    if topic != "ordinary" and not hints.is_basket_key(name) and _are_long_codes(entries):
        return Finding("code", "holds long codes that may identify people", certain=False)
    return None


def _is_quantity(name: str, entries: Entries) -> bool:
    """Whether the column measures something about a role, as `years with manager` does, and so names nobody."""
    is_head_count = len(entries.words) <= _MAX_HEAD_COUNTS and not entries.share(r"\d{3}")
    named = hints.is_quantity(name) or (hints.may_be_quantity(name) and is_head_count)
    return named and entries.share(_AMOUNT) > 0.5


def _are_full_names(entries: Entries) -> bool:
    return entries.share(_WORDED) > 0.3 and name_shares(entries.sample.to_pylist()).full > 0.5


def _sentences_with_names(words: pa.Array) -> int:
    sentences = words.filter(to_arrow(matching(words, _SENTENCE_WITH_NAME)))[:MAX_SAMPLE]
    return sum(map(names_inside, sentences.to_pylist()))


def _are_long_codes(entries: Entries) -> bool:
    """No list has every country's numbers. These are as long as they are, and are no amounts, times or barcodes."""
    if len(entries.words) <= 2 or entries.share(r"^[A-Z]{0,6} ?(\d[ ./A-Z-]{0,4}){8,}$") < 0.8:
        return False
    if entries.share(rf"{DATE}|{_UNIX_TIME}|^\d+\.\d+$|^(19|20)\d\d[01]\d[0-3]\d") > 0.5:
        return False
    is_amount = entries.share(_WHOLE_NUMBER) > 0.5 and (_width(entries) < 9 or entries.share("000$") > 0.5)
    return not is_amount and not are_product_codes(entries.sample)


def _width(entries: Entries) -> int:
    """The length that all the values have, or 0."""
    widths = pc.unique(pc.utf8_length(entries.sample)).to_pylist()
    return widths[0] if len(widths) == 1 else 0


def _by_name(entries: Entries, topic: Topic | None) -> Finding | None:
    """By the column's name where its values bear that out, and else by the names of people among them."""
    if topic == "ordinary":
        return None
    if len(entries.words) <= 4 and set(pc.utf8_lower(entries.words).to_pylist()) <= hints.PRESENT | hints.ABSENT:
        return None
    if topic not in (None, "role") and _bears_out(entries, topic):
        return Finding(topic, f"is named as a column of {_HOLDS[topic]}")
    return _by_words(entries, is_role=topic == "role")


def _bears_out(entries: Entries, kind: Kind) -> bool:
    """A `phone` column may hold iPhone and Android, an `email` column the number of mails sent."""
    many = len(entries.words) > MAX_CATEGORIES
    if kind in ("phone", "card", "iban", "national number", "ip"):
        numbered = entries.share(r"^\pL{0,4}\PL*(\d\PL*){6}|[*xX•]{4}|^[[:alnum:]+/=_-]{16,}$") > 0.3
        return numbered and entries.share(r"^-?\d{1,3}\.\d+$") < 0.5
    if kind == "birth date":
        return entries.share(rf"{DATE}|^-?\d{{5,}}") > 0.3
    if kind == "code":
        return len(entries.words) > 2 or entries.share(r"^\d$") < 1
    # `last_login` says when, and not who.
    if entries.share(rf"{DATE}|{_UNIX_TIME}") > 0.5:
        return False
    if kind == "email":
        return entries.share("@") > 0.3 or (many and entries.share(r"\pL") > 0.5)
    if kind == "street":
        return entries.share(r"\pL") > 0.3 and (many or entries.share(r"[\d\s]|\pL{9}") > 0.5)
    return entries.share(r"\pL") > 0.3 or many


def _by_words(entries: Entries, is_role: bool) -> Finding | None:
    distinct = len(entries.words)
    if is_role and entries.share(r"\d") > 0.5:
        is_amount = entries.share(r"^-?\d*[.,]\d*[1-9]") > 0.2 or entries.share(DATE) > 0.5
        return None if is_amount or distinct <= 2 else Finding("code", "may identify people", distinct > MAX_CATEGORIES)
    if not is_role and (distinct < 2 or entries.share(_WORDED) < 0.3):
        return None
    values = entries.sample.to_pylist()
    names = name_shares(values)
    spaced = entries.has_spaces and entries.share(r"\pL[,.]? \pL") > 0.5
    if names.full >= 0.3 and names.full > names.ordinary:
        return Finding("name", f"holds {_HOLDS['name']}", names.full > 0.5)
    if names.handles >= 0.5 and distinct > 2:
        return Finding("username", f"may hold {_HOLDS['username']}", certain=False)
    kind: Kind = "name" if spaced else "first name" if names.given >= names.family else "last name"
    listed = names.known >= _MIN_KNOWN and names.known > 2 * names.ordinary
    if listed and (is_role or (distinct > 2 and name_shares(without_labels(values)).known >= _MIN_KNOWN)):
        return Finding(kind, f"may hold {_HOLDS[kind]}", certain=False)
    # No list knows every name. What is written like names, and is no known word or place, is given the benefit.
    written_as_names = distinct > 2 and entries.has_spaces and entries.share(_WRITTEN_AS_NAME) > 0.9
    if (written_as_names and names.ordinary < 0.2) or (is_role and distinct > 2 and names.ordinary < 1 / 3):
        return Finding(kind, "may name people", certain=False)
    if is_role and distinct > MAX_CATEGORIES and names.ordinary < 0.7:
        return Finding(kind, "may name people", certain=False)
    return None


def _identifies(name: str, entries: Entries, people: Items) -> bool:
    """Whether each value belongs to one person, and each person has about one value."""
    if topic_of(name) == "ordinary" or len(entries.words) < 2:
        return False
    # Amounts and ages are binned, which hides any one person's.
    if entries.share(r"^[-+$€£]?[\d.,]+$") > 0.5 and entries.share(r"^\d{4,}(\.0)?$") < 0.8 and not hints.is_code(name):
        return False
    known = people[entries.rows] >= 0
    # Columns that are hardly ever filled together show nothing of each other.
    if known.sum() < min(MAX_CATEGORIES, 0.05 * len(known)):
        return False
    codes, holders = entries.codes[known], people[entries.rows[known]]
    counts = np.bincount(codes, minlength=len(entries.words))
    held, persons = np.count_nonzero(counts), np.count_nonzero(np.bincount(holders))
    if not 2 <= held <= 2 * persons:
        return False
    one_holder = np.zeros(len(counts), np.int32)
    one_holder[codes] = holders
    shared = np.bincount(codes[one_holder[codes] != holders], minlength=len(counts)) > 0
    if counts[shared].sum() > 0.25 * len(codes) or hints.is_basket_key(name):
        return False
    if (counts > 1).sum() >= 0.2 * held:
        return True
    # With a row for each person, any measure tells them apart. Only long numbers of one width are taken for theirs.
    return entries.share(_WHOLE_NUMBER) == 1 and _width(entries) >= 6 and int(held) > MAX_CATEGORIES
