"""From a file to UTF-8 text with plain line ends."""

import gzip
import io
import math
import zlib

from charset_normalizer import from_bytes

from synthspec.core.errors import SpecError
from synthspec.core.messages import note
from synthspec.source.limits import check_holds, check_unpacked, packed_limit

# Telling other code pages apart is guesswork, and a wrong guess garbles names unseen; for those the spec must say.
# Of those that fit, the first here is taken.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GARBLED = 0.5
_NOT_TEXT = (
    "it is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its encoding, as in "
    "source.encoding: cp1251; otherwise save it as CSV, Parquet or xlsx."
)


def unzipped(packed: bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as stream:
            while piece := stream.read(2**22):
                unpacked.write(piece)
                check_unpacked(len(packed), unpacked.tell())
    except (OSError, EOFError, zlib.error) as failure:
        raise SpecError(f"its gzip data is damaged or cut short ({failure}).") from None
    data = unpacked.getvalue()
    if len(data) > packed_limit(len(packed), "rows"):
        rows = max(data.count(b"\n"), data.count(b"\r"))
        check_holds(len(packed), rows, "rows")
        check_holds(len(packed), rows + max(map(data.count, b",;|\t ")), "cells")
    return data


def utf8_lines(data: bytes, encoding: str | None) -> bytes:
    data = (_detected(data) if encoding is None else _declared(data, encoding)).removeprefix("\ufeff".encode())
    if data.count(0, 0, 4096) > min(len(data), 4096) // 3:
        raise SpecError(_NOT_TEXT)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _declared(data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode()
    except LookupError:
        raise SpecError(f"source.encoding is {encoding!r}, which is no text encoding. Try utf-8 or cp1252.") from None
    except ValueError as failure:
        raise SpecError(f"it is not {encoding} text, as source.encoding says: {failure}.") from None


def _detected(data: bytes) -> bytes:
    fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > _GARBLED):
        raise SpecError(_NOT_TEXT)
    if match.encoding == "cp1252" and not data.isascii():
        note("The text is not UTF-8, so it is read as Windows-1252; if letters come out wrong, set source.encoding.")
    return data if match.encoding == "utf_8" else str(match).encode()
