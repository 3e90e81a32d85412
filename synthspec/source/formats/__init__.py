"""Opening a source: whatever holds it, the result is delimited text or a frame of named columns."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from synthspec.core.errors import SpecError, nearest
from synthspec.source.formats.delimited import Delimited
from synthspec.source.formats.frame import Frame
from synthspec.source.formats.text import unzipped, utf8_lines
from synthspec.spec.source import SourceOptions

Container = Delimited | Frame
_ARFF = re.compile(rb"(?:\s++|%.*+)*+@relation\b", re.IGNORECASE)
_JSON = re.compile(rb'\s*(?:\{\s*"|\[\s*["\[{]|\[[\d, ]*\][ \t]*\n)')


def open_container(origin: Any, options: SourceOptions) -> Container:
    """`origin` is a path, or data in memory."""
    as_grid = bool(options.header) or options.layout in ("long", "onehot", "table")
    if not isinstance(origin, str | os.PathLike):
        from synthspec.source.formats.objects import read_object

        return read_object(origin, as_grid)
    path = Path(origin)
    try:
        if path.is_dir():
            from synthspec.source.formats.parquet import read_folder

            return read_folder(path)
        if path.exists() and not (path.is_file() or path.is_fifo()):
            raise SpecError("it is not a regular file.")
        return _from_bytes(path.read_bytes(), Path(path.name.lower().removesuffix(".gz")).suffix, options, as_grid)
    except FileNotFoundError:
        beside = [other.name for other in path.parent.glob("*")]
        raise SpecError(f"there is no such file.{nearest(path.name, beside)}") from None
    except OSError as failure:
        raise SpecError(f"it cannot be read: {failure.strerror or failure}.") from None


def _from_bytes(data: bytes, suffix: str, options: SourceOptions, as_grid: bool) -> Container:
    """The content decides, since exports are often misnamed. Each reader is imported only when it is needed."""
    if data.startswith(b"\x1f\x8b"):
        data = unzipped(data)
    if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        from synthspec.source.formats.parquet import read_parquet

        return read_parquet(data)
    if data.startswith(b"PK\x03\x04"):
        from synthspec.source.formats.workbook import read_workbook

        return read_workbook(data, options.sheet, options.separator)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise SpecError("it is an old or password-protected Excel workbook. Save it as plain xlsx or as CSV.")
    data = utf8_lines(data, options.encoding)
    if suffix == ".arff" or _ARFF.match(data):
        from synthspec.source.formats.arff import read_arff

        return replace(read_arff(data), headed=True)
    if suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".csv" and _JSON.match(data)):
        from synthspec.source.formats.objects import read_json

        return read_json(data, as_grid)
    return Delimited.of(data, options.separator, suffix)
