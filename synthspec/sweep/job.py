"""One job of a sweep. A launcher may pickle it and call it in another process."""

import math
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from synthspec.fixtures import fingerprints
from synthspec.messages import FAILURES, explain, log_to_stderr
from synthspec.progress import log
from synthspec.spec.dump import settings
from synthspec.spec.load import Draft, parse_changes
from synthspec.spec.schema import Spec
from synthspec.sweep.axes import Axis
from synthspec.sweep.records import Record, Records


@dataclass(frozen=True)
class Job:
    draft: Draft
    fixed: list[str]
    axes: list[Axis]
    folder: Path
    records: Records
    working_folder: Path = field(default_factory=Path.cwd)
    """The command's, which a worker on a cluster does not share."""

    def run(self, number: int, drawn: Mapping[str, Any]) -> float:
        """Run with the values that the sweeper drew, and return the score. A failure is recorded, not raised."""
        started = time.perf_counter()
        swept = {axis.key: axis.label(drawn[axis.name]) for axis in self.axes}
        with log_to_stderr():
            try:
                record = self._attempt(number, swept)
            except Exception as error:
                message = explain(error) if isinstance(error, FAILURES) else traceback.format_exc()
                record = Record(number, swept, "failed", time.perf_counter() - started, message)
                log.info(f"job {number} {record.label}: failed")
        self.records.save(record)
        return math.inf if record.score is None else record.score

    def _attempt(self, number: int, swept: dict[str, str]) -> Record:
        values = [(axis.key, axis.value(swept[axis.key])) for axis in self.axes]
        folder = self.folder / str(number)
        spec = self.draft.finish(parse_changes([*self.fixed, *values], self.working_folder)).writing_to(folder)
        inputs = fingerprints.of_run(settings(spec, only_set=True), fingerprints.input_files(spec))
        earlier = self.records.earlier(number)
        if earlier and earlier.inputs == inputs and earlier.outputs == fingerprints.of_file(folder):
            log.info(f"job {number} {earlier.label}: already done")
            return replace(earlier, swept=swept)
        record = _generate(spec, number, swept, _shared_work(self.records.sweep))
        log.info(f"job {number} {record.label}: {record.status} in {record.seconds:.1f} s")
        return replace(record, inputs=inputs, outputs=fingerprints.of_file(folder))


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
    shortfalls = [1 - figure.value if figure.better == "higher" else figure.value for figure in scored if figure]
    # A figure that could not be measured must not pass for a perfect one.
    score = sum(shortfalls) + (not report.passed) if all(scored) else None
    facts = (report.rows, report.violation, report.digest)
    return Record(number, swept, report.status, seconds, missed, *facts, score, report.fidelity, report.risk)
