"""What each job leaves for the summary and for a resumed sweep. Jobs may run on other machines, so it goes by file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from synthspec.errors import SpecError
from synthspec.messages import BAD_INPUT, MISSED, PASSED
from synthspec.validation.report import Figure

FORMAT = 1
WORK_FOLDER = ".sweep"


@dataclass(frozen=True)
class Record:
    job: int
    swept: dict[str, str]
    """Each swept key's value, as typed."""
    status: str
    """The report's status, or `failed` when no data was written."""
    seconds: float
    message: str = ""
    """The error, or the promises missed."""
    rows: int | None = None
    violation: int | None = None
    digest: str | None = None
    score: float | None = None
    fidelity: tuple[Figure, ...] = ()
    risk: tuple[Figure, ...] = ()
    inputs: str = ""
    outputs: str | None = None
    """With `inputs`, the fingerprints that show whether the job has to run again."""

    @property
    def exit_status(self) -> int:
        return BAD_INPUT if self.status == "failed" else MISSED if self.message else PASSED

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.swept.items())

    @property
    def figures(self) -> dict[str, Figure]:
        return {figure.name: figure for figure in self.fidelity + self.risk}


@dataclass(frozen=True)
class Records:
    folder: Path
    sweep: str = field(default_factory=lambda: uuid4().hex)
    """Tells this sweep's records from those of an earlier one in the same folder."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two sweeps in one folder would overwrite each other's jobs. The lock ends with its process."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / "lock").acquire(timeout=0)
        except Timeout:
            busy = f"another sweep is writing to {self.folder.parent}"
            raise SpecError(f"{busy}. Wait for it, or set output.dir to another folder.") from None
        with lock:
            yield

    def save(self, record: Record) -> None:
        content = {"format": FORMAT, "sweep": self.sweep, "record": asdict(record)}
        (self.folder / f"{record.job}.json").write_text(json.dumps(content), "utf-8")

    def earlier(self, job: int) -> Record | None:
        return _read(self.folder / f"{job}.json")[1]

    def of_this_sweep(self) -> list[Record]:
        found = map(_read, self.folder.glob("*.json"))
        return sorted((record for sweep, record in found if record and sweep == self.sweep), key=lambda one: one.job)


def _read(path: Path) -> tuple[str, Record | None]:
    """A record that is absent, cut short or of another format is no record: the job runs again."""
    try:
        content = json.loads(path.read_bytes())
        fields = content["record"]
        figures = {kind: tuple(Figure(**figure) for figure in fields[kind]) for kind in ("fidelity", "risk")}
        return content["sweep"], Record(**fields | figures) if content["format"] == FORMAT else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return "", None
