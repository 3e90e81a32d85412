"""Sets of rows, a bit for each row, in 64-bit words."""

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Mask

Bitsets = NDArray[np.uint64]


def packed(has_row: Mask) -> Bitsets:
    return np.packbits(np.pad(has_row, (0, -len(has_row) % 64)), bitorder="little").view("<u8")


def unpacked(bitset: Bitsets) -> Mask:
    """Up to the end of the last word."""
    return np.unpackbits(bitset.view(np.uint8), bitorder="little").view(bool)
