"""Single files: writing one whole or not at all, and its checksum. A run's folder is in output/folder.py."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from synthspec.errors import SpecError


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
