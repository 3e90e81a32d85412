"""Who each record is about. People are numbered in the order of their first records, which tells nothing of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Items, Itemsets, Mask, item_hashes
from synthspec.core.messages import counted, note
from synthspec.source import hints
from synthspec.source.arrays import null_unless, refactorized, texts, to_numpy
from synthspec.source.formats.frame import listing
from synthspec.source.plan import Plan
from synthspec.source.records import Records
from synthspec.spec.source import SourceOptions
from synthspec.spec.values import Quantity

# With fewer different words, a column called `member` or `card` holds kinds of people, such as gold and silver.
_MIN_NAMES = 11
# A household has a few members. A group of more, such as a salesman's customers, is no unit of privacy.
_MAX_GROUP = 5


class People(NamedTuple):
    """Who is behind each of some records or rows."""

    column: str
    numbers: Counts
    anonymous: Mask
    """Those that name nobody, and so have a number of their own."""

    def take(self, chosen: Counts) -> "People":
        return People(self.column, _renumbered(self.numbers[chosen]), self.anonymous[chosen])

    def holders(self, rows: Itemsets, size: int) -> Counts:
        """How many people can be taken to hold each item.

        A guest may come back for an item as often as any known person does, so that many anonymous rows count as one.
        """
        cells = np.repeat(self.numbers, rows.lengths) << 32 | rows.items
        anonymous = np.repeat(self.anonymous, rows.lengths)
        known, returns = np.unique(cells[~anonymous], return_counts=True)
        guests = Itemsets.from_cells(cells[anonymous] >> 32, rows.items[anonymous], 0).item_counts(size)
        holders = np.bincount(known & 0xFFFFFFFF, minlength=size) + guests // returns.max(initial=1)
        return np.maximum(holders, guests > 0)


class _Candidate(NamedTuple):
    name: str
    codes: Items
    """For each row of the file, the number of the value that it holds, or -1 if it names nobody."""
    people: Counts
    """For each record."""

    @property
    def size(self) -> int:
        return int(self.people.max()) + 1

    @property
    def repeats(self) -> bool:
        return self.size < len(self.people)


def find_people(records: Records, plan: Plan, options: SourceOptions) -> People | None:
    """The one of the plan's person columns that is the unit of privacy, and the person of each record."""
    candidates = []
    for name in plan.people:
        codes, words = _identities(*records.people[name])
        if options.person or _tells_people_apart(name, words, name in plan.keys):
            candidates.append(_Candidate(name, codes, _people(records, codes, len(words))))
    if not candidates:
        return None
    chosen = _coarsest(candidates)
    if not (options.person or chosen.repeats or hints.is_person_key(chosen.name)):
        return None
    anonymous = np.ones(records.size, bool)
    anonymous[records.row_index[(records.row_index >= 0) & (chosen.codes >= 0)]] = False
    if not options.person:
        guests = int(anonymous.sum())
        rivals = [one for one in candidates if hints.is_person_key(one.name) and one.repeats]
        others = [one.name for one in rivals if one is not chosen and not _groups(chosen, one)]
        note(
            f"Privacy counts people by {chosen.name!r}, which gives {chosen.size - guests:,} of them"
            + f" and {counted(guests, 'record')} of nobody" * bool(guests)
            + f", and not by {listing(others)}" * bool(others)
            + "; source.person names another column, or is false to count rows."
        )
    return People(chosen.name, chosen.people, anonymous)


def _identities(codes: Items, words: pa.Array) -> tuple[Items, pa.Array]:
    """Ann@x.org is ann@x.org, and a word such as `guest` names nobody."""
    folded = pc.utf8_lower(words)
    somebody = null_unless(folded, ~to_numpy(pc.is_in(folded, texts(hints.NOBODY)), bool))
    return (codes, words) if somebody.equals(words) else refactorized(codes, somebody)


def _tells_people_apart(name: str, words: pa.Array, is_key: bool) -> bool:
    if is_key or hints.is_subject(name) or (hints.is_person_key(name) and hints.is_identifier(name)):
        return len(words) > 0
    return len(words) >= _MIN_NAMES or pc.match_substring_regex(words, r"@|\d{3}").true_count > len(words) / 2


def _people(records: Records, codes: Items, size: int) -> Counts:
    """A record that names nobody is a person of its own. People who share a record count as one."""
    named = (records.row_index >= 0) & (codes >= 0)
    row_index, codes = records.row_index[named], codes[named]
    people = size + np.arange(records.size)
    people[row_index] = codes
    if (differs := people[row_index] != codes).any():
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        shared = counted(len(np.unique(row_index[differs])), "basket")
        note(f"More than one person is named in {shared}. For privacy, people who share a basket count as one.")
        pairs = (np.ones(differs.sum(), bool), (people[row_index[differs]], codes[differs]))
        people = connected_components(coo_array(pairs, (size + records.size,) * 2), directed=False)[1][people]
    return _renumbered(people)


def _renumbered(people: Counts) -> Counts:
    """From 0 with no gaps, in the order in which they first appear."""
    first = np.full(int(people.max(initial=0)) + 1, len(people))
    np.minimum.at(first, people, np.arange(len(people)))
    is_first = first[people] == np.arange(len(people))
    return (np.cumsum(is_first) - 1)[first[people]]


def _coarsest(candidates: Sequence[_Candidate]) -> _Candidate:
    """From the column that names the most people, on to each that groups them, as a household does its members.

    A column that cuts across them, as the cashier does, would count one customer several times.
    """
    by_size = sorted(candidates, key=lambda one: -one.size)
    named = [one for one in by_size if hints.is_person_key(one.name)]
    chosen = min(named, key=lambda one: (hints.is_staff(one.name), not one.repeats), default=by_size[0])
    for other in by_size:
        if other.size < chosen.size and _groups(other, chosen):
            chosen = other
    return chosen


def _groups(coarse: _Candidate, fine: _Candidate) -> bool:
    """Whether nearly all of `fine`'s people have one value of `coarse`, which few others share."""
    both = (coarse.codes >= 0) & (fine.codes >= 0)
    groups, members = coarse.codes[both], fine.codes[both]
    pairs = len(Itemsets.from_cells(members, groups, 0).items)
    people = np.count_nonzero(np.bincount(members))
    return bool(0 < pairs <= 1.1 * people and people <= _MAX_GROUP * np.count_nonzero(np.bincount(groups)))


def held_out(people: Counts, share: Quantity) -> Mask:
    """The rows of whole people, until they make up the share. It ignores the seed, so runs share one yardstick."""
    wanted, rows = share.at_least(len(people)), np.bincount(people)
    order = np.argsort(item_hashes(len(rows)))
    # Whoever has more rows than the whole share, as a walk-in account may, comes last.
    order = order[np.argsort(rows[order] > wanted, kind="stable")]
    fitting = max(1, int((rows <= wanted).sum()))
    taken = min(int(np.searchsorted(np.cumsum(rows[order]), wanted)) + 1, fitting)
    if taken >= len(rows):
        raise SpecError(
            f"source.holdout takes {max(wanted, len(people)):,} of its {len(people):,} rows, and leaves none to learn "
            "from." + " A person's rows are held out together." * (len(rows) < len(people))
        )
    held = np.zeros(len(rows), bool)
    held[order[:taken]] = True
    return held[people]
