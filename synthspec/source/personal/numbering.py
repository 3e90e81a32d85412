"""The rule for every new id and counted stand-in: no one person's value decides its form or its range.

`Holders` lets only what enough people have decide. The values of a few may then lie among the new ones, so `Taken`
hands out numbers with random gaps, and a real one that it leaves out looks like any other gap.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Hashes, Items, Mask
from synthspec.source.arrays import Column, factorize, to_numpy

MAX_DIGITS = 17
BLOCK, USED = 64, 32
"""Of each block of numbers, so many are handed out."""
MAX_LEFT_OUT = 8
"""To leave more real ids out of a block would make a hole that shows them."""
_CHUNK = 2**16


@dataclass(frozen=True, eq=False)
class Holders:
    """The distinct values of a column as text, and who has each."""

    words: pa.Array
    codes: Items
    """The word of each filled cell."""
    people: Counts
    """The person of each filled cell."""
    rare: int
    are_ids: bool = True
    """An id may itself be a person, as a cashier's is, however many customers have it. So `rare` ids are needed too."""

    @staticmethod
    def of(cells: Column, people: Counts, rare: int, are_ids: bool = True) -> "Holders":
        codes, words = factorize(cells)
        return Holders(words, codes[codes >= 0], people[codes >= 0], rare, are_ids)

    def reach(self, sizes: NDArray) -> int:
        """Given a size for each word, the greatest that `rare` people reach, or 0."""
        sizes, rare = sizes.astype(np.int64), max(self.rare, 1)
        of_people = np.zeros(self.people.max(initial=0) + 1, np.int64)
        np.maximum.at(of_people, self.people, sizes[self.codes])
        counted = (of_people, sizes) if self.are_ids else (of_people,)
        return min(int(np.partition(np.append(own, [0] * rare), -rare)[-rare]) for own in counted)

    def enough(self, chosen: Mask) -> bool:
        """Whether `rare` people have one of these words."""
        return self.reach(chosen) > 0

    def nearly_all(self, chosen: Mask) -> bool:
        """Whether these are most people's words, and too few people have others."""
        return self.shares[chosen].sum() > 0.5 and not self.enough(~chosen)

    @cached_property
    def shares(self) -> Floats:
        """Of each word, where each person has one vote to spread over their cells."""
        votes = np.bincount(self.codes, 1 / np.bincount(self.people)[self.people], len(self.words))
        return votes / max(votes.sum(), 1)

    def limit(self, numbers: Counts) -> int:
        """Given a number for each word, the greatest that `rare` people reach, and room for the last of a series."""
        reached = self.reach(numbers)
        return reached and reached + reached // 20 + max(self.rare - 1, 0)

    def power_past(self, spelled: pa.Array | None = None) -> int | None:
        """The power of ten past the limit of what the words, or these in their place, spell with their digits.

        None if that is too large.
        """
        digits = pc.replace_substring_regex(self.words if spelled is None else spelled, r"\.0$|\D", "")
        digits = pc.utf8_slice_codeunits(pc.utf8_ltrim(digits, "0"), 0, MAX_DIGITS + 1)
        limit = self.limit(to_numpy(pc.utf8_lpad(digits, 1, "0").cast(pa.int64())))
        return 10 ** len(str(limit).lstrip("0")) if limit < 10**MAX_DIGITS else None


@dataclass(frozen=True, eq=False)
class Taken:
    """The source's values that no new one may equal, in any letter case, as salted hashes."""

    personal: Mapping[str, Hashes] = field(default_factory=dict)
    """By column, in ascending order."""
    ids: Mapping[str, Hashes] = field(default_factory=dict)
    """The same for the other columns that get new numbers."""
    salt: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    secret: int = 0
    """It decides the gaps. Whoever knew it could tell which of them stand for real values."""

    @staticmethod
    def of(personal: Mapping[str, pa.Array], ids: Mapping[str, pa.Array]) -> "Taken":
        salt = np.random.default_rng().integers(2**64, size=256, dtype=np.uint64)

        def hashed(columns: Mapping[str, pa.Array]) -> dict[str, Hashes]:
            return {name: np.sort(_hashes(_bare(words), salt)) for name, words in columns.items()}

        return Taken(hashed(personal), hashed(ids), salt)

    def holds(self, words: pa.Array) -> Mask:
        """Whether each is a value of any personal column."""
        return self._among(self.personal.values(), words)

    def numbers(self, name: str, start: int, places: Counts, *spellings: Callable[[Counts], pa.Array]) -> Counts:
        """The new numbers of a column that have these places, counted from 0. They rise from `start`, with gaps.

        Those that any of the `spellings` turns into a value of the column are left out: all of them in a personal
        column, while their block has others.
        """
        blocks, block_of = np.unique(places // USED, return_inverse=True)
        numbers = start + BLOCK * blocks[:, None] + np.arange(BLOCK)
        is_real = np.zeros(numbers.shape, bool)
        if (real := self.personal.get(name, self.ids.get(name))) is not None:
            for spell in spellings:
                is_real |= self._among([real], spell(numbers.ravel())).reshape(numbers.shape)
        if name not in self.personal:
            is_real &= is_real.sum(axis=1, keepdims=True) <= MAX_LEFT_OUT
        lots = mixed(mixed(numbers.astype(np.uint64)) ^ np.uint64(self.secret ^ zlib.crc32(name.encode())))
        used = np.argpartition(lots >> np.uint64(1) | is_real.astype(np.uint64) << np.uint64(63), USED)[:, :USED]
        return (numbers[:, :1] + np.sort(used))[block_of, places % USED]

    def _among(self, columns: Iterable[Hashes], words: pa.Array) -> Mask:
        found, columns = np.zeros(len(words), bool), [real for real in columns if len(real)]
        hashes = _hashes(words, self.salt) if columns else self.salt
        for real in columns:
            found |= real[np.searchsorted(real, hashes) % len(real)] == hashes
        return found


def mixed(values: Hashes) -> Hashes:
    """They look random, by the SplitMix64 finaliser."""
    values = values * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values


def _bare(words: pa.Array) -> pa.Array:
    """Whole numbers without decimals, and dates without the time of day."""
    return pc.replace_substring_regex(words, r"^(\d+)\.0+$|^(\d{4}-\d\d-\d\d)[ T]\d.*", r"\1\2")


def _hashes(words: pa.Array, salt: Hashes) -> Hashes:
    """Each text's bytes, weighted by the salt of their places."""
    hashes = [salt[:0]]
    for first in range(0, len(words), _CHUNK):
        chunk = pc.utf8_lower(words[first : first + _CHUNK].cast(pa.string()))
        starts = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1)
        letters = np.frombuffer(chunk.buffers()[2] or b"", np.uint8, starts[-1])
        places = (np.arange(len(letters), dtype=np.int32) - np.repeat(starts[:-1], np.diff(starts))).astype(np.uint8)
        sums = np.zeros(len(letters) + 1, np.uint64)
        np.cumsum(salt[places] * letters, out=sums[1:])
        hashes.append(np.diff(sums[starts]))
    return np.concatenate(hashes)
