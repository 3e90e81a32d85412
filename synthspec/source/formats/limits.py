"""The sizes past which input is refused, so that a small file cannot ask for all of the machine's memory."""

from synthspec.core.errors import SpecError

UNPACKED_BYTES = 2 * 2**30
# Up to this size a packed file may unpack to any multiple of itself, and beyond it only to UNPACK_RATIO times.
FREELY_UNPACKED_BYTES = 128 * 2**20
UNPACK_RATIO = 100
SHEET_CELLS = 30_000_000
# A short row or a repeated text takes far more memory than room in a file. For each, how much any packed file may
# hold, and how much a larger one may hold for each of its bytes.
PACKED_LIMITS = {"rows": (5_000_000, 10), "cells": (20_000_000, 100), "bytes of text": (2**28, 1000)}
_ADVICE = "If you trust it, unpack it or save it as CSV, and name that file."


def check_holds(packed: int, amount: int, unit: str) -> None:
    free, ratio = PACKED_LIMITS[unit]
    if amount > (limit := max(free, ratio * packed)):
        raise SpecError(f"it holds more than {limit:,} {unit}, the limit for a packed file of its size. {_ADVICE}")


def check_unpacked(packed: int, unpacked: int) -> None:
    limit = min(UNPACKED_BYTES, max(FREELY_UNPACKED_BYTES, UNPACK_RATIO * packed))
    if unpacked > limit:
        raise SpecError(
            f"it unpacks to more than {limit // 2**20:,} MB, the limit for a packed file of its size. {_ADVICE}"
        )
