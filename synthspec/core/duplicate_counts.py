"""How often each transaction occurs, over more rows than fit in memory."""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from synthspec.transactions import Counts, Hashes

ROWS_IN_MEMORY = 1_000_000
_RECORD = np.dtype([("hash", np.uint64), ("count", np.int64)])


class DuplicateCounts:
    """Counts transaction hashes. Use it in a `with` block, which removes its files.

    With more than `in_memory` rows expected, the hashes go to one file for each range of their values. All the copies
    of a transaction then meet in one file, and each file is small enough to count alone.
    """

    def __init__(self, rows: int, folder: Path | None = None, in_memory: int = ROWS_IN_MEMORY) -> None:
        ranges = max(1, -(-rows // in_memory))
        self._edges = np.arange(1, ranges, dtype=np.uint64) * np.uint64((2**64 - 1) // ranges)
        self._held = [np.zeros(0, _RECORD)]
        self._scratch = tempfile.TemporaryDirectory(prefix="synthspec-", dir=folder) if ranges > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def add(self, hashes: Hashes) -> None:
        distinct, counts = np.unique(hashes, return_counts=True)
        records = np.empty(len(distinct), _RECORD)
        records["hash"], records["count"] = distinct, counts
        if not self._scratch:
            self._held.append(records)
            return
        cuts = [0, *np.searchsorted(distinct, self._edges), len(distinct)]
        for path, (start, end) in zip(self._files(), pairwise(cuts), strict=True):
            with path.open("ab") as file:
                file.write(records[start:end].tobytes())

    def partitions(self) -> Iterator[tuple[Hashes, Counts]]:
        """Each hash once, with its count: ascending within a partition, and from one partition to the next."""
        stored = (np.fromfile(path, _RECORD) for path in self._files() if path.exists())
        for records in stored if self._scratch else [np.concatenate(self._held)]:
            if len(records):
                order = np.argsort(records["hash"], kind="stable")
                hashes = records["hash"][order]
                first = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
                yield hashes[first], np.add.reduceat(records["count"][order], first)

    def _files(self) -> list[Path]:
        return (
            [Path(self._scratch.name, str(number)) for number in range(len(self._edges) + 1)] if self._scratch else []
        )
