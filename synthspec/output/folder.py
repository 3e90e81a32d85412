"""The output folder: a run's files appear in it together or not at all."""

import errno
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path
from types import TracebackType
from typing import Self
from uuid import uuid4

from synthspec.errors import SpecError
from synthspec.output.earlier import DATA, PAGE, REPORT, SPEC, outputs_in
from synthspec.spec.schema import Spec

_OUT_OF_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_ADVICE = "Set output.dir to another folder."


class Staging:
    """Write under `path`; when the block ends without an error, all of it moves into `folder`.

    `names` are the files to come, by default those of a run, so that a clash is refused before the work. `inputs` are
    files that are read besides those that the spec names. An earlier run's outputs go when new data replaces theirs.
    """

    def __init__(self, folder: Path, spec: Spec, names: Collection[str] = (), inputs: Iterable[Path] = ()) -> None:
        self.folder = Path(os.path.realpath(folder))
        self._names = names or _outputs_of(spec)
        named = (spec.source.path, spec.source.holdout, spec.model.load, spec.model.save, *inputs)
        self._inputs = [Path(os.path.realpath(path)) for path in named if isinstance(path, Path)]
        # A move is atomic only within one file system, and a failed run should leave no new folder behind.
        existing = next(path for path in (self.folder, *self.folder.parents) if os.path.lexists(path))
        self._work = existing / f".synthspec-{uuid4().hex[:12]}"
        self.path = self._work / "new"

    def __enter__(self) -> Self:
        try:
            self._refuse_clashes(self._names, outputs_in(self.folder))
            self.path.mkdir(parents=True)
        except OSError as error:
            raise self._unwritable(error) from None
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self._publish()
        except OSError as failure:
            raise self._unwritable(failure) from None
        finally:
            shutil.rmtree(self._work, ignore_errors=True)
        if isinstance(error, OSError) and error.errno in _OUT_OF_ROOM:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> SpecError:
        cause = os.strerror(error.errno) if error.errno else str(error)
        return SpecError(f"Cannot write to {self.folder}: {cause}. Nothing there has changed. {_ADVICE}")

    def _holds_input(self, name: str) -> bool:
        target = self.folder / name
        return any(
            path.is_relative_to(target) or (path.exists() and target.exists() and path.samefile(target))
            for path in self._inputs
        )

    def _refuse_clashes(self, names: Iterable[str], earlier: set[str]) -> None:
        for path in self._inputs:
            if path.is_dir() and self.folder.is_relative_to(path):
                raise SpecError(f"The output would go inside {path}, which this run reads as data. {_ADVICE}")
        for name in names:
            if self._holds_input(name):
                raise SpecError(f"The output would overwrite {self.folder / name}, which this run reads. {_ADVICE}")
            if name not in earlier and os.path.lexists(self.folder / name):
                why = "was written or edited by hand" if name == SPEC else "is not the output of an earlier run"
                raise SpecError(f"The output would overwrite {self.folder / name}, which {why}. {_ADVICE}")

    def _publish(self) -> None:
        if not self.folder.exists():
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            self.path.rename(self.folder)
            return
        new, earlier = {entry.name for entry in self.path.iterdir()}, outputs_in(self.folder)
        self._refuse_clashes(sorted(new), earlier)
        leaving = {name for name in earlier if not self._holds_input(name)} if DATA in new else earlier & new
        retired = self._work / "old"
        retired.mkdir()
        # All the old go before any new comes, so that even a kill cannot mix two runs; and report.json, which lists
        # the others, is the last to go and the first to come.
        going = sorted(leaving, key=lambda name: name == REPORT)
        coming = sorted(new, key=lambda name: name != REPORT)
        _move_all(
            [(self.folder / name, retired / name) for name in going]
            + [(self.path / name, self.folder / name) for name in coming]
        )


def _outputs_of(spec: Spec) -> list[str]:
    names = [DATA, REPORT, PAGE, SPEC]
    if extras := [name for name in spec.output.formats if name != "parquet"]:
        from synthspec.output.formats import FILE_NAMES

        names += [FILE_NAMES[name] for name in extras]
    return names


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or, after an error or Ctrl-C, none."""
    begun = []
    try:
        for origin, target in moves:
            begun.append((origin, target))
            origin.rename(target)
    except BaseException:
        for origin, target in reversed(begun):
            if not os.path.lexists(origin) and os.path.lexists(target):
                target.rename(origin)
        raise
