"""Texts that are personal by their form: a pattern picks the candidates, and only then is a library asked."""

import importlib
import ipaddress
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Mask
from synthspec.source.arrays import matching, to_arrow

Kind = Literal[
    "email",
    "phone",
    "card",
    "iban",
    "national number",
    "ip",
    "street",
    "name",
    "first name",
    "last name",
    "username",
    "birth date",
    "code",
    "text",
]
MAX_CHECKED = 100
_MAY_HAVE_FORM = r"@|\d{9}|\d{3}[A-Z:]|\d[-./)]+\d+[-./]|\d\d-\d{4}|\d\w?[,)]? | \d|[-*xX•]\d{4}|:\w*:"
DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})"
    r"([T ]\d\d?:[\d:.+ -]*[A-Z]{0,3})?$"
)
UUID = r"^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$"


class Form(NamedTuple):
    kind: Kind
    pattern: str
    check: Callable[[str], bool] | None = None
    """Confirms what the pattern found."""
    min_share: float = 0.5
    """The share of candidates that must pass the check. Chance passes some of any long numbers."""

    def matches(self, words: pa.Array) -> Mask:
        found = matching(words, self.pattern)
        if self.check is None or not found.any():
            return found
        candidates = words.take(to_arrow(np.flatnonzero(found)[:MAX_CHECKED]))
        parts = pc.extract_regex(candidates, f"(?P<part>{self.pattern})").field("part").to_pylist()
        return found & (sum(map(self.check, parts)) >= self.min_share * len(parts))


def _passes(module: str) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            return bool(importlib.import_module(f"stdnum.{module}").is_valid(text))
        except KeyError:
            # The check digit fits, but stdnum's register lacks the place of birth.
            return True

    return check


def _dials(*regions: str) -> Callable[[str], bool]:
    """Whether a text is a phone number in one of these regions or, with none, as long as its country's numbers."""

    def check(text: str) -> bool:
        import phonenumbers

        try:
            if not regions:
                return phonenumbers.is_possible_number(phonenumbers.parse(text))
            return any(phonenumbers.is_valid_number(phonenumbers.parse(text, region)) for region in regions)
        except phonenumbers.NumberParseException:
            return False

    return check


def _is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    # Version numbers have four parts too, but small ones.
    return ":" in text or max(map(int, text.split("."))) > 30


def _ends_as_street(text: str) -> bool:
    from faker.providers.address import en_GB, en_US

    suffixes = (*en_US.Provider.street_suffixes, *en_GB.Provider.street_suffixes)
    return not set(re.findall(r"\w+", text.lower())[2:]).isdisjoint(map(str.lower, suffixes))


def _is_no_quantity(text: str) -> bool:
    """Unlike 12 oz Rocky Road, or 500 GB Hard Drive."""
    return not re.match(r"(?i)\d+ ?([kmgt]b|oz|lbs?|k?g|[cm]?l|[cm]m|in|inch|ft|pack|pk|ct|pcs?|piece|x)\b", text)


_WORD = r"[\pL\d.'’-]+"
_STREET_AFTER = (
    r"street|st|road|rd|avenue|ave?|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|square|sq|terrace|close|"
    r"crescent|gardens|highway|hwy|parkway|pkwy|circle|trail|row|mews|grove|alley"
)
_STREET_JOINED = r"stra(?:ß|ss)e|str\.?|weg|gasse|platz|allee|damm|straat|laan|gracht|plein|gatan|vägen|vej|gade|veien"
_STREET_BEFORE = r"calle|c/|avenida|avda\.?|av\.|paseo|carrera|rua|travessa|viale|piazza|corso|ulica|ul\.|ул\.|улица"
_TRUNK_REGIONS = ("GB", "FR", "DE", "NL", "IT", "AU", "IN", "JP", "ZA", "CH", "SE", "BR", "TR")

# Forms that tell by a single value, wherever in a text they stand. No group may capture.
FORMS = (
    Form("email", r"[\pL\d._%+'-]+@[\pL\d-]+(?:\.[\pL\d-]+)*\.\pL{2,}", lambda text: not re.search(r"@\dx\.", text)),
    Form("iban", r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b", _passes("iban"), 0.2),
    Form("card", r"\b\d{4}(?:[ -]\d{4}){3}\b|\b3\d{3}[ -]\d{6}[ -]\d{5}\b|[*xX•]{4}[ -]?\d{4}\b"),
    Form("card", r"(?:^|[^\d.,])(?:[2-6]\d{15}|3[47]\d{13})\b", lambda text: _passes("luhn")(re.sub(r"\D", "", text))),
    Form("national number", r"(?:^|[^\w-])\d{3}-\d\d-\d{4}(?:$|[^\w-])|\b[A-Z]{2} \d\d \d\d \d\d [A-Z]\b"),
    Form("national number", r"\b\d{3}\.\d{3}\.\d{3}-\d\d\b|\b756\.\d{4}\.\d{4}\.\d\d\b"),
    Form("national number", r"\b\d{8}-?[A-Z]\b", _passes("es.dni")),
    Form("national number", r"\b[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]\b", _passes("it.codicefiscale")),
    Form("national number", r"\b[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d\b", _passes("mx.curp")),
    Form("national number", r"\b(?:\d\d)?\d{6}-\d{4}\b", _passes("se.personnummer")),
    Form("national number", r"\b\d{6}[-A]\d{3}[A-Z\d]\b", _passes("fi.hetu")),
    Form("national number", r"\b\d{17}[\dX]\b", _passes("cn.ric")),
    Form("national number", r"\b[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d\b", _passes("fr.nir")),
    Form("phone", r"(?:^|[^\w-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}(?:$|[^\d-])"),
    Form("phone", r"\B\+\d{1,3}(?:[ ()-]+\d+){2,}", lambda text: len(re.sub(r"\D", "", text)) >= 9, 0.2),
    Form("phone", r"\B\+[1-9][\d ().-]{7,}\d", _dials()),
    Form(
        "phone", r"(?:^|[\s(:])0[1-9]\d{0,3}\)?(?:[ /-]\d{3,4}[ -]?\d{3,4}|(?:[ .]\d\d){4})\b", _dials(*_TRUNK_REGIONS)
    ),
    Form("ip", r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b[\da-fA-F]{4}(?::[\da-fA-F]{0,4}){3,7}\b", _is_ip),
    Form(
        "street",
        rf"(?i:\b\d{{1,5}}[a-z]?,? (?:{_WORD} ){{1,3}}(?:{_STREET_AFTER})\.?"
        r"(?: [nsew]{1,2})?(?:$|\s*[,;|\n#]| (?:apt|suite|unit|flat)\b))",
        _is_no_quantity,
    ),
    Form("street", rf"(?i:\pL[\pL -]+(?:{_STREET_JOINED}) \d{{1,4}}[a-z]?\b|\bp\.? ?o\.? box \d)"),
    Form("street", r"(?i:\b\d{1,4}(?: bis)?,? (?:rue|avenue|boulevard|chemin|impasse|allée|quai) \pL)"),
    Form("street", rf"(?:^|\s)(?:(?i:{_STREET_BEFORE})|Via) (?:[\pL.'’]+,? ){{1,5}}\d{{1,4}}(?:$|[,/\s])"),
    Form("street", r"\d.*[,\n] ?[\pL .]+,? [A-Z]{2} \d{5}\b|\b(?:Apt\.?|Suite) \d{3}\b"),
)

# Forms that other codes share, so that they tell only when nearly a whole column has them.
COLUMN_FORMS = (
    Form("card", r"^[1-6]\d{11,18}$", _passes("luhn"), 0.9),
    *(
        Form("national number", rf"^\d(?: ?\d){{{digits - 1}}}$", _passes(module), 0.9)
        for digits, modules in {
            9: ("nl.bsn", "ca.sin"),
            10: ("gb.nhs",),
            11: ("pl.pesel", "br.cpf", "de.idnr", "no.fodselsnummer", "be.nn", "tr.tckimlik"),
            12: ("in_.aadhaar",),
            13: ("za.idnr",),
        }.items()
        for module in modules
    ),
    Form("national number", r"^[A-Z]{2}\d{6}[A-D]$"),
    Form("phone", r"^1?[2-9]\d\d ?\d{3} ?\d{4}$", _dials("US"), 0.9),
    Form("phone", r"^[6-9]\d{4} ?\d{5}$|^1[3-9]\d{9}$", _dials("IN", "CN"), 0.9),
    Form("phone", r"^\(?0[1-9](?:[ ()/-]*\d){7,10}$", _dials(*_TRUNK_REGIONS), 0.9),
    Form("street", r"\d(?:丁目|番|号|號)|[路街巷][\w-]+[号號座]|[길로리가] \d"),
    Form("street", r"^\p{Lu}[\pL.'’]+ [\pL.'’ -]+, \d{1,4}\b|\pL\n.*\d|\d.*\n\pL"),
    Form("street", r"^\d{1,5} \pL[\pL'’.-]+ \pL.*", _ends_as_street, 0.7),
)


_PRODUCT_CODES = (
    Form("code", r"^\d(?:-?\d){7,13}$", _passes("ean"), 0.9),
    Form("code", r"^\d(?:-?\d){8}-?[\dX]$", _passes("isbn"), 0.9),
)


def are_product_codes(words: pa.Array) -> bool:
    return any(form.matches(words).mean() > 0.8 for form in _PRODUCT_CODES)


def kinds_of(words: pa.Array) -> dict[Kind, Mask]:
    """For each kind of personal value that these texts hold, which of them hold one."""
    found: dict[Kind, Mask] = {}
    # One pass over all the texts, and most columns need no second.
    candidates = np.flatnonzero(matching(words, _MAY_HAVE_FORM) & ~matching(words, DATE))
    screened = words.take(to_arrow(candidates))
    for form in FORMS if len(candidates) else ():
        if (hits := form.matches(screened)).any():
            found.setdefault(form.kind, np.zeros(len(words), bool))[candidates[hits]] = True
    return found


def personal_values(words: pa.Array) -> Mask:
    """Which texts hold an email address, a phone, card, bank or national number, or an IP or street address."""
    return np.logical_or.reduce([np.zeros(len(words), bool), *kinds_of(words).values()])
