"""Single files: writing one whole or not at all, its checksum, and its seal. A run's folder is in output/folder.py."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from synthspec.core.errors import SpecError

_SEAL_LABEL = "synthspec-sha256:"
BLANK_SEAL = _SEAL_LABEL + "0" * 64
"""Goes near the end of a file, where `sealed` makes it the file's own checksum."""
_MAX_BYTES_AFTER_SEAL = 2**24


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sealed(content: bytes) -> bytes:
    """With its blank seal filled in, so that `is_sealed` can tell later whether anyone has changed it."""
    before, _, after = content.rpartition(BLANK_SEAL.encode())
    return b"".join([before, f"{_SEAL_LABEL}{hashlib.sha256(content).hexdigest()}".encode(), after])


def sealed_page(html: bytes) -> bytes:
    return sealed(html + f"<!-- {BLANK_SEAL} -->\n".encode())


def is_sealed(path: Path) -> bool:
    """Whether synthspec wrote this file, and not a byte of it has changed."""
    # The end comes first, so that someone else's huge file is not read whole.
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _MAX_BYTES_AFTER_SEAL))
        seals = re.findall(f"{_SEAL_LABEL}[0-9a-f]{{64}}".encode(), file.read())
    if not seals:
        return False
    content = path.read_bytes()
    return sealed(content.replace(seals[-1], BLANK_SEAL.encode())) == content


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends. Until then an earlier one stays whole."""
    unfinished = path.with_name(f".synthspec-{uuid4().hex[:12]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with unfinished.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise SpecError(f"Cannot write {path}: {error.strerror}.") from None


def refuse_existing(path: Path) -> None:
    # An empty file holds nothing to lose, and is what the shell leaves for `> spec.yaml`.
    if path.is_symlink() or (path.exists() and (path.is_dir() or path.stat().st_size)):
        raise SpecError(f"{path} exists already, and is left as it is. Remove it, or name another file with -o.")


def write_new(path: Path, text: str) -> None:
    """Write a spec without ever replacing a file."""
    refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("w" if path.exists() else "x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        raise
    except BaseException:
        # Half a spec may still parse, and would then run with rules missing.
        if path.is_file():
            path.unlink()
        raise
