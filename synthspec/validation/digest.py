"""A digest of rows that does not depend on the file format, the item numbering or the split into parts.

It covers items, so in a table it covers the range that a number falls in, and not the number.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from synthspec.transactions import Transactions


class RowDigest:
    """SHA-256 over one word for each row, in order: the wrapping sum of its item names' hashes."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._names: tuple[str, ...] = ()
        self._words = np.zeros(0, np.uint64)

    def add(self, rows: Transactions) -> None:
        if rows.catalog.names != self._names:
            self._names = rows.catalog.names
            hashed = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in self._names)
            self._words = np.frombuffer(b"".join(hashed), "<u8").astype(np.uint64)
        self._digest.update(rows.sum_over_items(self._words).astype("<u8").tobytes())

    def text(self) -> str:
        return self._digest.hexdigest()


def digest_of(parts: Iterable[Transactions]) -> str:
    """What `Report.digest` is for these rows."""
    digest = RowDigest()
    for part in parts:
        digest.add(part)
    return digest.text()
