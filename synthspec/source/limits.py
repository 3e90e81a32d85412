"""The sizes past which input is refused, so that a small file cannot ask for all of the machine's memory."""

from synthspec.errors import SpecError

UNPACKED_BYTES = 2 * 2**30
# Up to this size a packed file may unpack to any multiple of itself, and beyond it only to UNPACK_RATIO times.
FREELY_UNPACKED_BYTES = 128 * 2**20
UNPACK_RATIO = 100
SHEET_CELLS = 30_000_000
COUNTED_ROWS = 20_000_000
COUNTED_CELLS = 100_000_000


def check_unpacked(packed: int, unpacked: int) -> None:
    limit = min(UNPACKED_BYTES, max(FREELY_UNPACKED_BYTES, UNPACK_RATIO * packed))
    if unpacked > limit:
        raise SpecError(
            f"it unpacks to more than {limit // 2**20:,} MB, the limit for a packed file of its size. "
            "If you trust it, unpack it or save it as CSV, and name that file."
        )
