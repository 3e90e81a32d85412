"""The jobs of a sweep, and the record that each leaves. They may run on other machines, so it goes by file."""

import itertools
import json
import math
import os
import re
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig

from synthspec.cli.fixtures.cache import file_fingerprint, input_files, run_fingerprint
from synthspec.core.errors import SpecError
from synthspec.core.messages import BAD_INPUT, CRASHED, FAILURES, MISSED, PASSED, explain, log, log_to_stderr, note
from synthspec.spec import Tree
from synthspec.spec.configs import Config, Origin, Unresolved
from synthspec.spec.dump import inline, settings
from synthspec.spec.load import SpecLoader, select
from synthspec.spec.schema import Spec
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
    folder: str = ""
    """Where its outputs are, from the sweep's folder."""
    crashed: bool = False

    @property
    def exit_status(self) -> int:
        return CRASHED if self.crashed else BAD_INPUT if self.status == "failed" else MISSED if self.message else PASSED

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.swept.items())

    @property
    def figures(self) -> dict[str, Figure]:
        return {figure.name: figure for figure in self.fidelity + self.risk}


@dataclass(frozen=True)
class RecordStore:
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

    def read(self, job: int | str, this_sweep_only: bool = False) -> Record | None:
        """A record that is absent, cut short or of another format is no record: the job runs again."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            content = json.loads((self.folder / f"{job}.json").read_bytes())
            fields = content["record"]
            figures = {kind: tuple(Figure(**figure) for figure in fields[kind]) for kind in ("fidelity", "risk")}
            if content["format"] == FORMAT and (content["sweep"] == self.sweep or not this_sweep_only):
                return Record(**fields | figures)
        return None

    def of_this_sweep(self) -> list[Record]:
        found = (self.read(path.stem, this_sweep_only=True) for path in self.folder.glob("*.json"))
        return sorted(filter(None, found), key=lambda record: record.job)


@dataclass(frozen=True)
class Param:
    """A swept key: over `values`, or else over `expression`, a range or an interval that a tuner draws from."""

    key: str
    origin: Origin
    values: list[Any]
    expression: str = ""

    @property
    def name(self) -> str:
        """The key as the sweeper knows it: flat, in ASCII, and no config group."""
        return "swept-" + re.sub(r"[%/~]", "_", quote(self.key)).replace(".", "-")

    @property
    def override(self) -> str:
        """A sweeper would alter many a value, so it draws only a place in the list."""
        places = ",".join(map(str, range(len(self.values))))
        return f"{self.name}={self.expression or f'choice({places})'}"

    def value(self, drawn: str) -> Any:
        return label_of(json.loads(drawn)) if self.expression else self.values[int(drawn)]


def label_of(value: Any) -> str:
    """A value as it would be typed. The last digits of a float are only the error of adding up steps."""
    return value if isinstance(value, str) else f"{value:.12g}" if isinstance(value, float) else inline(value)


class Jobs:
    """Hydra's task function. A launcher may pickle it and call it in another process.

    A job's folder is `output.dir`, then `hydra.sweep.subdir`, then its number unless those two tell every job apart.
    """

    def __init__(self, loader: SpecLoader, fixed: list[Config], params: list[Param], default: Path) -> None:
        self._loader, self._fixed, self._params, self._default = loader, fixed, params, default
        options = loader.hydra_options(fixed)
        subdir, is_grid = options.get("hydra.sweep.subdir", ""), options.get("hydra/sweeper", "basic") == "basic"
        self._subdir = Unresolved(subdir.strip("'\""), loader.command_line)
        trees = [loader.compose(fixed)]
        self._dir = select(trees[0], "output.dir")
        if subdir or (isinstance(self._dir, Unresolved) and "${" in self._dir.text):
            # A tuner's jobs are not known yet. Two that differ in every key show which folders they share.
            ends = ([param.values[end] if param.values else str(end) for param in params] for end in (0, -1))
            grid = itertools.product(*(param.values for param in params))
            trees = list(itertools.starmap(self._compose, enumerate(grid if is_grid else ends)))
        dirs, folders = set(map(self._dir_of, trees)), set(map(self._folder_of, trees))
        self.folder = Path(os.path.commonpath(list(dirs)))
        self.dir_varies = len(dirs) > 1
        self._is_numbered = not is_grid or len(folders) < len(trees) or self.folder in folders
        self.records = RecordStore(self.folder / WORK_FOLDER)

    def __call__(self, _: Any) -> float:
        """Run with the values that the sweeper drew, and return the score. A failure is recorded, not raised."""
        started, hydra = time.perf_counter(), HydraConfig.get()
        number, drawn = hydra.job.num, dict(override.split("=") for override in hydra.overrides.task)
        values = [param.value(drawn[param.name]) for param in self._params]
        with log_to_stderr():
            try:
                record = self._attempt(number, values)
            except Exception as error:
                crashed, seconds = not isinstance(error, FAILURES), time.perf_counter() - started
                message = traceback.format_exc() if crashed else explain(error)
                record = Record(number, self._labels(values), "failed", seconds, message, crashed=crashed)
                log.info(f"job {number} {record.label}: failed")
        self.records.save(record)
        return math.inf if record.score is None else record.score

    def _labels(self, values: Sequence[Any]) -> dict[str, str]:
        return {param.key: label_of(value) for param, value in zip(self._params, values, strict=True)}

    def _compose(self, number: int, values: Sequence[Any]) -> Tree:
        overrides = list(self._fixed)
        for param, value in zip(self._params, values, strict=True):
            overrides += self._loader.overrides([(param.key, value)], param.origin)
        dirname = ",".join(sorted(f"{key}={label}" for key, label in self._labels(values).items()))
        return self._loader.compose(overrides) | {"hydra": {"job": {"num": number, "override_dirname": dirname}}}

    def _dir_of(self, tree: Tree) -> Path:
        return self._loader.resolve(self._dir, tree, ("output", "dir")) or self._default

    def _folder_of(self, tree: Tree) -> Path:
        return self._dir_of(tree) / self._loader.resolve(self._subdir, tree, ("hydra", "sweep", "subdir"))

    def _attempt(self, number: int, values: Sequence[Any]) -> Record:
        tree = self._compose(number, values)
        folder = self._folder_of(tree) / (str(number) if self._is_numbered else "")
        spec = self._loader.validate(tree).writing_to(folder)
        inputs = run_fingerprint(settings(spec, only_set=True), input_files(spec))
        record = self.records.read(number)
        if record and record.inputs == inputs and record.outputs == file_fingerprint(folder):
            log.info(f"job {number} {record.label}: already done")
        else:
            record = _generate(spec, number, self._labels(values), _shared_work(self.records.sweep))
            record = replace(record, inputs=inputs, outputs=file_fingerprint(folder))
            log.info(f"job {number} {record.label}: {record.status} in {record.seconds:.1f} s")
        return replace(record, swept=self._labels(values), folder=Path(os.path.relpath(folder, self.folder)).as_posix())


@lru_cache(maxsize=1)
def _shared_work(sweep: str) -> dict[Any, Any]:
    """The sources, mined itemsets and models that this process has made for the sweep."""
    return {}


def _generate(spec: Spec, number: int, swept: dict[str, str], cache: dict[Any, Any]) -> Record:
    from synthspec import pipeline

    started = time.perf_counter()
    report = pipeline.run(spec, cache=cache).report
    seconds = time.perf_counter() - started
    missed = " ".join(f"{promise.key}: {promise.finding}" for promise in report.missed)
    scored = [report.figures.get(name) for name in spec.score]
    if report.figures and (absent := [name for name in spec.score if name not in report.figures]):
        note(f"A job whose report lacks {', '.join(absent)} has no score. The key `score` chooses the figures.")
    shortfalls = [1 - figure.value if figure.better == "higher" else figure.value for figure in scored if figure]
    # A figure that could not be measured must not pass for a perfect one.
    score = sum(shortfalls) + (not report.passed) if all(scored) else None
    facts = (report.rows, report.violation, report.digest)
    return Record(number, swept, report.status, seconds, missed, *facts, score, report.fidelity, report.risk)
