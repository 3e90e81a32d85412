"""Which personal columns of a table are about the same person, so that their stand-ins agree in each row."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from synthspec.source.personal.detect import MAX_SAMPLE, Entries, Finding
from synthspec.source.personal.words import role_in, words_of

# Those whose stand-ins spell a made-up person's name.
_NAMING = ("name", "first name", "last name", "email", "username")
# Between the made-up people of a sender's columns and those of a recipient's.
_APART = 10**12


class MadeUpPeople(NamedTuple):
    repeats: int
    """The rows that each has."""
    start: int | None = None


def made_up_people(
    found: dict[str, Entries], findings: dict[str, Finding], person: str | None, keys: Sequence[str], rare: int
) -> dict[str, MadeUpPeople]:
    def rate(names: Sequence[str]) -> float:
        """Of the column that tells the most people apart, since namesakes and blanks mislead in the others."""
        widest = found[max(names, key=lambda name: (name == person, len(found[name].words)))]
        return widest.counts.mean() if len(widest.words) >= max(rare, 1) else 1

    identifying = [name for name in found if findings[name].kind != "text" or name == person]
    main = rate(identifying) if identifying else 1
    people, kinds_so_far = dict[str, MadeUpPeople](), Counter[str]()
    for group in _groups(found, findings):
        kinds, own = {findings[name].kind for name in group}, rate(group) if identifying else 1
        has_namesakes = kinds & {"first name", "last name"} and not kinds & {"email", "username"}
        is_alike = kinds != {"text"} and 2 * own > main and (own < 2 * main or has_namesakes)
        # A second name or email in a row is somebody else's.
        earlier = max(kinds_so_far[kind] for kind in kinds)
        kinds_so_far.update(kinds & set(_NAMING))
        people |= dict.fromkeys(group, MadeUpPeople(_rounded(main if is_alike else own), earlier * _APART or None))
    return people | ({keys[0]: MadeUpPeople(1)} if len(keys) == 1 else {})


def _groups(found: dict[str, Entries], findings: dict[str, Finding]) -> list[list[str]]:
    """The columns that name one person have the same role in their headers, or the same names in their cells."""
    groups: list[list[str]] = []
    cells = {name: _first_cells(entries) for name, entries in found.items() if findings[name].kind in _NAMING}

    def belongs(name: str, group: list[str]) -> bool:
        if name not in cells or group[0] not in cells:
            return False
        if any(_spell_alike(cells[name], cells[other]) for other in group):
            return True
        return all(role_in(name) == role_in(other) and findings[name].kind != findings[other].kind for other in group)

    for name in found:
        if (group := next((group for group in groups if belongs(name, group)), None)) is None:
            groups.append(group := [])
        group.append(name)
    return groups


def _first_cells(entries: Entries) -> dict[int, list[str]]:
    """By row, the words of its cell, less an email address's domain."""
    cells = (entries.words[code].as_py().partition("@")[0] for code in entries.codes[:MAX_SAMPLE].tolist())
    return dict(zip(entries.rows[:MAX_SAMPLE].tolist(), map(words_of, cells), strict=True))


def _spell_alike(one: dict[int, list[str]], other: dict[int, list[str]]) -> bool:
    def inside(words: list[str], others: list[str]) -> bool:
        return any(len(word) > 2 and word in "".join(others) for word in words)

    rows = one.keys() & other.keys()
    return sum(inside(one[row], other[row]) or inside(other[row], one[row]) for row in rows) > len(rows) / 2


def _rounded(rate: float) -> int:
    return round(rate) if rate < 20 else int(float(f"{rate:.1g}"))
