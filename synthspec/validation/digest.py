"""A digest of rows that does not depend on the file format, the item numbering or the split into parts."""

import hashlib

import numpy as np

from synthspec.core.itemsets import Transactions
from synthspec.source.value import ReadBack


class RowDigest:
    """SHA-256 over one word for each row, in order: the wrapping sum of its item names' hashes and its values' hash."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._names: tuple[str, ...] = ()
        self._words = np.zeros(0, np.uint64)

    def add(self, rows: Transactions) -> None:
        if rows.catalog.names != self._names:
            self._names = rows.catalog.names
            hashed = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in self._names)
            self._words = np.frombuffer(b"".join(hashed), "<u8").astype(np.uint64)
        words = rows.sum_over_items(self._words)
        if isinstance(rows, ReadBack) and rows.values is not None:
            words += rows.values
        self._digest.update(words.astype("<u8").tobytes())

    def text(self) -> str:
        return self._digest.hexdigest()
