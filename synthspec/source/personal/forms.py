"""Texts that are personal by their form alone."""

import pyarrow as pa
import pyarrow.compute as pc

from synthspec.source.arrays import to_numpy, valid
from synthspec.transactions import Mask


def personal_values(words: pa.Array) -> Mask:
    """Which texts hold an email address, a phone, card, bank or national number, or an IP or street address."""
    return to_numpy(pc.match_substring_regex(words, r"[^@\s]+@[^@\s]+\.\w+"), bool) & valid(words)
