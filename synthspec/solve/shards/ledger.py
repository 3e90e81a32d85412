"""How often each transaction has been written so far: a hash table on disk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from synthspec.transactions import Counts, Hashes

ROWS_A_FILE = 2_000_000
_SLOT = np.dtype([("hash", np.uint64), ("count", np.uint32)])


class Ledger:
    """Counts for up to `rows` different hashes. A look-up costs the same however many there are.

    Each file is a table with linear probing, and only one is mapped at a time, which keeps memory flat.
    """

    def __init__(self, folder: Path, rows: int, rows_a_file: int = ROWS_A_FILE) -> None:
        self._files = [folder / str(number) for number in range(-(-rows // rows_a_file))]
        slots = 3 * min(rows, rows_a_file) // 2 + 1024
        for file in self._files:
            # Written in full, because a mapped hole that meets a full disk kills the process.
            file.write_bytes(bytes(slots * _SLOT.itemsize))

    def counts(self, hashes: Hashes) -> Counts:
        found = np.zeros(len(hashes), np.int64)
        for table, chosen in self._tables(hashes):
            found[chosen] = table["count"][self._slots(table, hashes[chosen])]
        return found

    def add(self, hashes: Hashes, counts: Counts) -> None:
        """The hashes must all differ."""
        for table, waiting in self._tables(hashes):
            while len(waiting):
                slots = self._slots(table, hashes[waiting])
                # Of several hashes that want one free slot, one gets it, and the others look again.
                table["hash"][slots] = hashes[waiting]
                placed = table["hash"][slots] == hashes[waiting]
                table["count"][slots[placed]] += counts[waiting[placed]].astype(np.uint32)
                waiting = waiting[~placed]

    def _tables(self, hashes: Hashes) -> Iterator[tuple[NDArray, Counts]]:
        """Each file's table, and which of the hashes belong in it."""
        homes = (hashes % len(self._files)).astype(np.int64)
        edges = np.cumsum(np.bincount(homes))[:-1]
        for file, chosen in zip(self._files, np.split(np.argsort(homes), edges), strict=False):
            yield np.memmap(file, _SLOT, "r+"), chosen

    def _slots(self, table: NDArray, hashes: Hashes) -> Counts:
        """The slot that holds each hash, or the free one where it would go."""
        slots = (hashes // len(self._files) % len(table)).astype(np.int64)
        moving = np.arange(len(hashes))
        while len(moving):
            held = table[slots[moving]]
            moving = moving[(held["count"] > 0) & (held["hash"] != hashes[moving])]
            slots[moving] = (slots[moving] + 1) % len(table)
        return slots
