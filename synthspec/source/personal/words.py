"""What words suggest: a column's name, in several languages, and the names of people among its values."""

import importlib
import pkgutil
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from synthspec.source.hints import unmarked
from synthspec.source.personal.forms import Kind

# `role` is somebody, or a kind of somebody: a `customer` column may hold names, or "new" and "returning".
Topic = Kind | Literal["role", "ordinary"]

# Those whom a row is usually about.
_SUBJECTS = "customer|cust|client|cliente|user|member|patient|person|employee|student|shopper|visitor|guest|buyer"
_STAFF = (
    "contact|doctor|physician|nurse|provider|teacher|driver|cashier|agent|rep|salesperson|manager|author|assignee|owner"
)
_ROLES = (
    f"{_SUBJECTS}|{_STAFF}|purchaser|"
    "recipient|sender|holder|cardholder|subscriber|respondent|participant|applicant|donor|tenant|passenger|"
    "staff|spouse|parent|guardian|mother|father|child|kin|beneficiary|payee|payer|household|account|loyalty|consignee|"
    "kunde|kunden|kundin|mitglied|mitarbeiter|benutzer|nutzer|empfanger|ansprechpartner|arzt|klant|utilisateur|"
    "destinataire|usuario|paciente|empleado|destinatario|utente|paziente|klient|kund|клиент|客户|顧客|고객|"
    "(ship|bill|sold|deliver|assigned)(ped|ed)?to|(created|ordered|sold|approved|updated|modified|referred|served)by"
)
_NAME = "name|names|nm|nom|nombre|nome|naam|navn|namn"
_NUMBER = "id|ids|key|no|nr|num|number|nummer|numero|code|ref|uuid|guid"
_PLACED = "billing|shipping|ship|bill|delivery|full|display|legal|real|nick|maiden"
# Words that may follow the telling one: phone_home, email_cliente, address line 2.
_QUALIFIER = re.compile(
    rf"{_ROLES}|{_PLACED}|{_NUMBER}|home|work|office|primary|secondary|alt|main|private|line|zeile|of|de|del|du|da|do|"
    r"list|hash|raw|text|value|\d+"
)
# A name ends in one of the first patterns, however its words are joined; the second must be whole words.
_TOPICS: dict[Topic, tuple[str, str]] = {
    "email": (
        r"e?mail(addr|address|adresse|addresses)|emails?|courriel|correo(electronico)?|邮箱",
        r"mail|epost|почта",
    ),
    "ip": (r"(ip|mac)(addr|address|adresse)|remoteaddr", r"ip|ipv"),
    "phone": (
        r"phones?|tele(fon|foon|fone|fono)|telefax|mobile?|rufnummer|celular|cellulare|whatsapp|msisdn|телефон|电话|電話",
        r"tel|tlf|fax|cell|handy|movil|portable|gsm|mob|ph",
    ),
    "iban": (r"iban|bankaccount|kontonummer", r"konto"),
    "card": (r"(credit|debit|payment)card|kreditkarte|cartebancaire|tarjeta", r"card|cc|pan"),
    "national number": (
        r"socialsecurity|national(id|insurance|identity)|passport|(tax|personal|nhs)(id|number|no)|steuerid|ausweis|"
        r"drivers?licen[cs]e|codicefiscale|personnummer|aadhaa?r|medicalrecord|身份证",
        r"ssn|sin|nino|nhs|dni|nie|nif|cpf|bsn|pesel|curp|mrn|tin",
    ),
    "street": (
        r"add?ress?e?s?|street(name)?|strasse|anschrift|direccion|domicilio|indirizzo|endereco|straat|адрес|地址|住所",
        r"addr|rue|calle|rua|ulica",
    ),
    "birth date": (
        r"birth(date|day|dt)|dateofbirth|geburts(datum|tag)|naissance|nacimiento|nascimento|nascita|geboortedatum|"
        r"датарождения|生年月日|出生日期",
        r"dob|born|bday|geboren",
    ),
    "first name": (
        r"(first|given|middle|fore|christian)name|namefirst|vorname|prenom|voornaam|fornamn",
        r"fname|imie|имя",
    ),
    "last name": (
        r"(last|family|sur|maiden)name|namelast|nachname|familienname|nomdefamille|apellidos?|cognome|sobrenome|"
        r"achternaam|efternamn|nazwisko|фамилия",
        r"lname",
    ),
    "username": (r"(user|screen|login|benutzer)name|nickname", r"login|handle|userlogin"),
    "name": (rf"({_ROLES}|{_PLACED})({_NAME})|({_NAME})(of|de|del|du|do)?({_ROLES}|completo?)|姓名|氏名", r"фио"),
    "code": (rf"({_ROLES})s?({_NUMBER})|({_NUMBER})(de|del|du)?({_ROLES})|password|licen[cs]eplate", r"uid|imei"),
}
# What many people share, or what measures something.
_ORDINARY = re.compile(
    r"(city|town|village|country|nation|nationality|state|province|region|county|district|borough|location|store|"
    r"branch|airport|station|origin|destination|stadt|ort|land|ville|pays|ciudad|pais|citta|cidade|"
    r"sex|gender|race|ethnicity|religion|language|education|occupation|job|title|relationship|department|"
    r"plan|tier|segment|status|type|kind|class|workclass|category|group|level|channel|method|colou?r|size|version|"
    r"diagnosis|diagnose|disease|condition|symptom|procedure|treatment|drug|medication|allergy|species|breed|"
    r"product|item|article|artikel|produkt|produit|producto|sku|upc|ean|isbn|gtin|barcode|stock|brand|make|model|"
    r"dish|flavou?r|genre|movie|film|book|song|track|album|team|course|event|"
    r"age|salary|income|wage|price|amount|total|cost|fee|balance|revenue|sale|spend|spent|value|limit|point|score|"
    r"rating|count|quantity|qty|weight|height|gehalt|umsatz|preis|betrag|salaire|prix|montant|salario|precio|"
    r"date|datum|fecha|time|timestamp|ts|at|since|created|updated|year|month|day|weekday)s?"
)
# What a role may look after. `store_manager` is somebody, where `age_manager` is somebody's age.
_CHARGES = re.compile(
    r"(store|branch|station|location|region|district|department|group|class|team|channel|category|product|item|brand|"
    r"article|book|song|movie|film|course|event|treatment|procedure|sale)s?"
)
# Labels that the lists also have as somebody's name.
_LABELS = frozenset(
    {"jan", "mar", "apr", "april", "may", "jun", "june", "jul", "july", "aug", "august", "min", "med", "max"}
)


def _folded(text: str) -> str:
    """In lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", _folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[-200:])))


def role_in(name: str) -> str:
    """Whose a column's name says that it is: `manager` for manager_email, and nothing for email or customer_email."""
    roles = (word for word in words_of(name) if re.fullmatch(_ROLES, word))
    return " ".join(role for role in roles if not re.fullmatch(_SUBJECTS, role))


def ends_in_role(name: str) -> bool:
    words = words_of(name)
    return any(re.fullmatch(_ROLES, "".join(words[-size:])) for size in (1, 2))


def topic_of(name: str) -> Topic | None:
    """What a column's name says that it holds. The last word decides: `address.city` is a city."""
    words = words_of(unmarked(name[-200:]))
    whole, rest = "".join(words), list(words)
    while rest:
        joined = re.sub(r"(line|number|nummer)$", "", "".join(rest))
        for topic, (ending, word) in _TOPICS.items():
            if re.search(f"({ending})$", whole if topic == "code" else joined) or re.fullmatch(word, rest[-1]):
                return topic
        if _ORDINARY.fullmatch(rest[-1]):
            return "role" if _CHARGES.fullmatch(rest[-1]) and re.fullmatch(_STAFF, words[-1]) else "ordinary"
        if not re.fullmatch(_NAME, rest[-1]) and not _QUALIFIER.fullmatch(rest[-1]):
            break
        rest.pop()
    if any(re.fullmatch(f"({_ROLES}|{_NAME})", "".join(words[-size:])) for size in (1, 2)):
        # "File name" names a file.
        return "role" if len(words) == 1 or not re.fullmatch(_NAME, words[-1]) else None
    return "ordinary" if _ORDINARY.fullmatch(re.sub(f"({_NAME}|{_NUMBER}|line)$", "", whole)) else None


def without_labels(values: Sequence[str]) -> list[str]:
    """Less the months, the ends of a scale, and grades such as Min1 and Min2, which spell names by chance."""
    stems = [grade[1] if (grade := re.fullmatch(r"([^\W\d_]{1,3})[-_ ]?\d", value)) else None for value in values]
    grades = Counter(filter(None, stems))
    return [
        value
        for value, stem in zip(values, stems, strict=True)
        if value.lower() not in _LABELS and not (stem and grades[stem] > 1)
    ]


class Names(NamedTuple):
    """The shares of some values that are..."""

    full: float
    """a known given name beside a known family name,"""
    given: float
    """led by a known given name,"""
    family: float
    """ended by a known family name,"""
    ordinary: float
    """places and everyday words,"""
    handles: float
    """or made of names as user names are: annlee, alee, ann84."""

    @property
    def known(self) -> float:
        return max(self.given, self.family)


def name_shares(values: Sequence[str]) -> Names:
    given, family, ordinary = _lexicon()
    totals = [0.0] * 5
    for value in values:
        text = _folded(value)
        words = re.findall(r"[^\W\d_]{2,}|[\u3400-\ud7a3]", " ".join(reversed(text.split(",", 1))))
        words = [word for word in words if word not in ("mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "jr")]
        if text in ordinary or not words:
            totals[3] += text in ordinary
            continue
        first, last = words[0], words[-1]
        # Chinese and Korean names are one short word that begins with the family name.
        unspaced = len(text) <= 3 and text[0] > "\u3400" and text[0] in family
        paired = len(words) > 1 and ((first in given and last in family) or (first in family and last in given))
        named = paired and not (first in ordinary and last in ordinary)
        totals[0] += named or unspaced
        totals[1] += first in given and first not in ordinary
        totals[2] += last in family and last not in ordinary
        totals[3] += not named and any(word in ordinary for word in words)
        totals[4] += value.islower() and " " not in text and _is_handle(text)
    return Names(*(total / max(len(values), 1) for total in totals))


def names_inside(sentence: str) -> bool:
    """Whether a known given name and a known family name, both capitalised, stand together among other words."""
    given, family, ordinary = _lexicon()
    words = [_folded(word) if word.istitle() else "" for word in re.findall(r"[^\W\d_]+", sentence[:500])]
    return any(a in given and b in family and not {a, b} <= ordinary for a, b in pairwise(words))


def _is_handle(text: str) -> bool:
    given, family, ordinary = _lexicon()
    letters = re.sub(r"[\W\d_]", "", text)[:40]
    if letters in ordinary or len(letters) < 4:
        return False
    if text[-1].isdigit() and (letters in given or letters in family):
        return True
    halves = ((letters[:cut], letters[cut:]) for cut in range(3, len(letters) - 2))
    joined = any((a in given and b in family) or (a in family and b in given) for a, b in halves)
    return joined or (len(letters) > 5 and letters[1:] in family)


@cache
def _lexicon() -> tuple[set[str], set[str], set[str]]:
    """Given names, family names, and words that usually mean something else, as Faker knows them."""
    from faker.providers import address, color, date_time, geo, person
    from faker.providers.address import en_GB, en_US
    from faker.providers.lorem import en_US as lorem

    def listed(provider: type, *fields: str) -> Iterable[str]:
        lists = (getattr(provider, field, ()) for field in fields)
        return (name for names in lists if isinstance(names, Iterable) for name in names)

    def folded(names: Iterable[str]) -> set[str]:
        return {name.lower() if name.isascii() else _folded(name) for name in set(names)}

    given, family = list[str](), list[str]()
    for locale in pkgutil.iter_modules(person.__path__):
        provider = importlib.import_module(f"{person.__name__}.{locale.name}").Provider
        given += listed(provider, "first_names", "first_romanized_names")
        family += listed(provider, "last_names", "last_romanized_names", "unisex_last_names", "male_last_names")
    countries = date_time.Provider.countries
    ordinary = [
        *lorem.Provider.word_list,
        *(word for words in lorem.Provider.parts_of_speech.values() for word in words),
        *color.Provider.all_colors,
        *en_US.Provider.states,
        *en_US.Provider.countries,
        *en_GB.Provider.counties,
        *address.Provider.alpha_2_country_codes,
        *(place[2] for place in geo.Provider.land_coords),
        *(name for country in countries for name in (country.name, country.capital)),
        *(zone.rpartition("/")[2].replace("_", " ") for country in countries for zone in country.timezones),
    ]
    return folded(given), folded(family), folded(ordinary)
