"""A folder of parts, as Spark, Hive, Dask and polars write one."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import unquote

from synthspec.core.errors import SpecError
from synthspec.source.formats.delimited import Delimited
from synthspec.source.formats.frame import listing

_TEXT_PART = re.compile(r"(?i)(part-[\w-]+|.*\.(csv|tsv|json|jsonl|ndjson|dat)|part-.*\.txt)(\.gz)?")
# What marks a folder whose files include rows that have been deleted or replaced.
_TABLE_FORMATS = {"a Delta Lake": "_delta_log", "an Iceberg": "metadata/*.metadata.json*", "a Hudi": ".hoodie"}


def parts_of(folder: Path) -> list[Path]:
    """Its Parquet files or, with none, its text files. Names that start with . or _ are the writer's own notes."""
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    shown = [path for path in found if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    paths = [path for path in shown if path.suffix.lower() == ".parquet"]
    _refuse_table_formats(folder, paths)
    if not (paths := paths or [path for path in shown if _TEXT_PART.fullmatch(path.name)]):
        raise SpecError("it is a folder without Parquet, CSV or JSON files. Name the data file itself.")
    return paths


def partition(path: Path, folder: Path) -> dict[str, str | None]:
    """The columns that `key=value` folders give to the rows of a part."""
    pairs = (name.split("=", 1) for name in path.relative_to(folder).parts[:-1] if "=" in name)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def joined(parts: dict[Path, bytes], folder: Path, separator: str | None) -> bytes:
    """Text parts as one file, with the header that they share only once."""
    parts = {path: data.removesuffix(b"\n") + b"\n" for path, data in parts.items() if data.strip()}
    firsts = {data[: data.index(b"\n") + 1] for data in parts.values()}
    is_json = all(first.lstrip().startswith((b"{", b"[")) for first in firsts)
    headed = not is_json and _share_a_name(firsts, parts.values())
    named_alike = len({re.sub(r"[-_\da-f]*\d[-_\da-f]*", "", path.name) for path in parts}) < 2
    if len(firsts) > 1 and (headed or not named_alike):
        names = [path.name for path in parts]
        raise SpecError(f"the files in this folder are not parts of one table: {listing(names)}. Name one of them.")
    if any(partition(path, folder) for path in parts):
        if not headed:
            raise SpecError("its `key=value` folders can only become columns of Parquet, or of CSV with a header.")
        parts = {path: _with_columns(data, partition(path, folder), separator) for path, data in parts.items()}
    return b"".join(data.partition(b"\n")[2] if headed and place else data for place, data in enumerate(parts.values()))


def _share_a_name(firsts: Collection[bytes], parts: Collection[bytes]) -> bool:
    """Whether the first lines have a cell in common that no other line holds, as headers do."""
    common = [{cell.strip(b'" \n') for cell in re.split(rb"[,;|\t]", first)} for first in firsts]
    below = b"\n".join(data[data.index(b"\n") : 2**16] for data in parts)
    cells = {cell.strip(b'" ') for cell in re.split(rb"[,;|\t\n]", below)}
    names = set.intersection(*common) - cells if common else set()
    return any(re.search(rb"[^\d\s.:/-]", name) for name in names)


def _with_columns(data: bytes, columns: dict[str, str | None], separator: str | None) -> bytes:
    separator, text = Delimited.of(data, separator).separator, io.StringIO()
    header, *rows = csv.reader(io.StringIO(data.decode()), delimiter=separator)
    added = {name: value for name, value in columns.items() if name not in header}
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([[*header, *added], *([*row, *added.values()] for row in rows if row)])
    return text.getvalue().encode()


def _refuse_table_formats(folder: Path, paths: Sequence[Path]) -> None:
    """The table may be the folder itself, lie within it, or have it as one of its partitions."""
    within = {folder / parent for path in paths for parent in path.relative_to(folder).parents}
    around = [folder.resolve()]
    while "=" in around[-1].name or around[-1].name == "data":
        around.append(around[-1].parent)
    for name, mark in _TABLE_FORMATS.items():
        if any(any(place.glob(mark)) for place in {*within, *around}):
            raise SpecError(
                f"it belongs to {name} table, whose files still hold the rows that were deleted from it. "
                "Export the table's current rows to Parquet or CSV, and name that."
            )
