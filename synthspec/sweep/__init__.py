"""Many runs of a spec: what varies (axes.py), one run (job.py), Hydra's part (launch.py), results (summary.py)."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from synthspec.errors import SpecError
from synthspec.messages import BAD_INPUT, say
from synthspec.spec.load import Draft, parse_changes
from synthspec.spec.sweeps import SweepSettings
from synthspec.sweep import summary
from synthspec.sweep.axes import split_overrides
from synthspec.sweep.job import Job
from synthspec.sweep.launch import launch
from synthspec.sweep.records import WORK_FOLDER, Record, Records


def run_sweep(draft: Draft, overrides: Sequence[str], settings: SweepSettings, default_folder: Path) -> int:
    """Run every job, write and print the summary, and return the worst job's exit status."""
    fixed, axes = split_overrides(draft, overrides, settings)
    folder = draft.merged(parse_changes(fixed)).get("output", {}).get("dir") or default_folder
    summary.refuse_clashes(folder)
    job = Job(draft, fixed, axes, folder, Records(folder / WORK_FOLDER))
    stopped = None
    with ExitStack() as held:
        try:
            launch(job, settings, held)
        except KeyboardInterrupt:
            say(f"To resume, run the same command with {shlex.quote(f'output.dir={folder}')}")
            raise
        except SpecError as error:
            stopped = error
        records = job.records.of_this_sweep()
        if any(record.status != "failed" for record in records):
            summary.write(records, folder)
            summary.show(records, folder)
    _say_what_went_wrong(records)
    if stopped:
        raise stopped
    return max((record.exit_status for record in records), default=BAD_INPUT)


def _say_what_went_wrong(records: list[Record]) -> None:
    jobs = defaultdict(list)
    for record in records:
        if record.message:
            jobs["error" if record.status == "failed" else "missed", record.message].append(str(record.job))
    for (kind, message), numbers in jobs.items():
        say(f"{kind} in job{'s' * (len(numbers) > 1)} {', '.join(numbers)}: {message}")
