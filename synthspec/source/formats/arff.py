"""Weka's ARFF, dense or sparse. It is handed on as CSV with a header."""

import re
from collections.abc import Iterator
from dataclasses import replace

from synthspec.core.errors import SpecError
from synthspec.source.formats.delimited import Delimited
from synthspec.source.formats.limits import SHEET_CELLS
from synthspec.source.formats.workbook import as_delimited
from synthspec.spec.source import SourceOptions

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")


def read(data: bytes, options: SourceOptions) -> Delimited:
    lines = _content(data.decode())
    names, defaults = [], []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_value(attribute[1]))
            # What a sparse row leaves out is 0, which for a nominal attribute means its first value.
            declared = _cells(attribute[2].strip("{}")) if attribute[2].startswith("{") else ["0"]
            defaults.append(_value(declared[0]) if len(declared) > 1 or declared == ["0"] else "")
        elif not line.lower().startswith("@relation"):
            raise SpecError(f"line {number:,} of its ARFF header is none of @relation, @attribute and @data.")
    rows = [names]
    for number, line in lines:
        rows.append(_sparse(line, defaults, number) if line.startswith("{") else _dense(line, len(names), number))
        if len(rows) * len(names) > SHEET_CELLS:
            raise SpecError(f"it has more than {SHEET_CELLS:,} cells, the limit for ARFF. Save it as baskets.")
    return replace(as_delimited(rows), headed=True)


def _content(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if "%" in line:
            line = _BEFORE_COMMENT.match(line)[0]  # type: ignore[index]
        if line.strip():
            yield number, line.strip()


def _cells(line: str) -> list[str]:
    return _CELL.findall(" " + line) if "'" in line or '"' in line else line.split(",")


def _value(cell: str) -> str:
    cell = cell.strip()
    quoted = len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\""
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if quoted else cell


def _dense(line: str, width: int, number: int) -> list[str]:
    cells = _cells(line)
    if len(cells) != width:
        raise SpecError(f"line {number:,} has {len(cells)} values, but its header declares {width} attributes.")
    return ["" if cell.strip() == "?" else _value(cell) for cell in cells]


def _sparse(line: str, defaults: list[str], number: int) -> list[str]:
    row = list(defaults)
    for cell in filter(str.strip, _cells(line[1:].removesuffix("}"))):
        entry = re.fullmatch(r"([0-9]{1,9})\s+(.*)", cell.strip())
        if not (entry and int(entry[1]) < len(row) and line.endswith("}")):
            raise SpecError(f"line {number:,} is not a sparse ARFF row, such as {{0 t, 5 t}}, over its attributes.")
        row[int(entry[1])] = "" if entry[2] == "?" else _value(entry[2])
    return row
