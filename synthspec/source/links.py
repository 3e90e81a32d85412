"""Which files belong together, for `init` to write down as `source.join`.

A file joins when a column of ids in the files so far has the name of its key, and nearly all of those ids are there.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from synthspec.core.errors import SpecError
from synthspec.source import hints
from synthspec.source.arrays import factorize
from synthspec.source.detection.layout import detect_layout
from synthspec.source.formats.frame import Frame
from synthspec.source.joins import joined_names, match, open_linked
from synthspec.source.plan import LONG_LAYOUTS, DoubtError
from synthspec.source.readback import blaming
from synthspec.spec.orders import RESERVED_STEMS
from synthspec.spec.source import Join, SourceOptions, stem_of

MAX_FILES = 30
MIN_RESOLVED = 0.9
_TABLE = re.compile(r"(?i)\w.*\.(csv|tsv|parquet|jsonl|xlsx)(\.gz)?")
_SUFFIX = r"(id|key|no|nr|num|number|code|ref|uuid|guid)$"
Opener = Callable[[Path], Frame | None]


def find_joins(path: Path, options: SourceOptions) -> tuple[Path, tuple[Join, ...]]:
    """The lines' file and what joins to it. Of a folder's files, the lines are the one that reaches the most others."""
    opened = cache(lambda file: _opened(file, options.encoding))
    if not path.is_dir():
        joins = _joins(path, _tables_in(path.parent), opened, by_name=True) if path.is_file() else ()
        return path, joins if joins and _holds_lines(opened(path), options) else ()
    files = _tables_in(path)
    are_parts = len({re.sub(r"[-_\da-f]*\d[-_\da-f]*", "", file.name) for file in files}) < 2
    if are_parts or len(files) > MAX_FILES:
        return path, ()
    reached = sorted(((file, _joins(file, files, opened, False)) for file in files), key=lambda one: -len(one[1]))
    return next((one for one in reached if one[1] and _holds_lines(opened(one[0]), options)), (path, ()))


def _holds_lines(frame: Frame | None, options: SourceOptions) -> bool:
    """Whether it has one item a row. A table of orders refers to customers too, but is no export of lines."""
    told = SourceOptions(layout=options.layout, id=options.id, item=options.item)
    try:
        plan = detect_layout(frame, told) if frame else None
    except SpecError as failure:
        plan = failure.likely if isinstance(failure, DoubtError) else None
    return plan is not None and plan.layout in LONG_LAYOUTS and not plan.count


def left_out(folder: Path, used: Sequence[Path]) -> list[str]:
    return [file.name for file in _tables_in(folder) if file not in used]


def _tables_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if _TABLE.fullmatch(file.name) and file.is_file())


def _opened(path: Path, encoding: str | None) -> Frame | None:
    try:
        with blaming(path):
            return open_linked(path, encoding)
    except SpecError:
        return None


def _joins(lines: Path, files: Sequence[Path], opened: Opener, by_name: bool) -> tuple[Join, ...]:
    """With `by_name`, only a file that is named for the key is opened, as orders.csv is for `order_id`."""
    others = [file for file in files if stem_of(file).lower() not in (*RESERVED_STEMS, stem_of(lines).lower())]
    if not others or (first := opened(lines)) is None:
        return ()
    # The list grows while it is walked: the columns of each joined file may lead to further ones.
    frames, found = [first], list[tuple[Path, int, str, str]]()
    for parent, frame in enumerate(frames):
        for key in filter(hints.is_code, frame.sample):
            if parent and key == found[parent - 1][3]:
                continue
            named = [file for file in others if _is_named_for(file, key)]
            for file, linked, own_key in _with_key(named if by_name or named else others, key, opened):
                if _refers(frame, key, linked, own_key, must_repeat=not parent):
                    others = [other for other in others if stem_of(other).lower() != stem_of(file).lower()]
                    frames.append(linked)
                    found.append((file, parent, key, own_key))
                    break
    names = [{}, *joined_names(frames, [stem_of(one[0]) for one in found], [one[3] for one in found])]
    return tuple(
        Join(path=file, key=names[parent].get(key, key), references=None if own_key == key else own_key)
        for file, parent, key, own_key in found
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))


def _is_named_for(file: Path, key: str) -> bool:
    # Without a last y, `category` is found in `categories`.
    subject = re.sub(_SUFFIX, "", _letters(key)).removesuffix("y")
    return len(subject) > 2 and subject in _letters(stem_of(file))


def _with_key(files: Sequence[Path], key: str, opened: Opener) -> Iterator[tuple[Path, Frame, str]]:
    """The files that have this column, or that are named for it and have an `id`; the shortest name first."""
    for file in sorted(files, key=lambda file: len(file.name)):
        if _letters(key) != "id" and (frame := opened(file)):
            own_key = frame.find(key) or (frame.find("id") if _is_named_for(file, key) else None)
            if own_key in frame.sample:
                yield file, frame, str(own_key)


def _refers(frame: Frame, key: str, linked: Frame, own_key: str, must_repeat: bool) -> bool:
    """A key that never repeats among the lines numbers them, and a copy of their file has it too."""
    try:
        cells, keys = frame.read([key]).table[key], linked.read([own_key]).table[own_key]
    except SpecError:
        return False
    _, named, missing, repeats = match(cells, keys)
    is_shared = not must_repeat or len(factorize(cells)[1]) < len(cells)
    return is_shared and not len(repeats) and named - missing >= max(MIN_RESOLVED * named, 1)
