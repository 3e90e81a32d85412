"""Many runs of a spec: what varies and who runs it (launch.py), one run (job.py), the results (summary.py)."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from synthspec.cli.sweep import summary
from synthspec.cli.sweep.job import Jobs
from synthspec.cli.sweep.launch import HydraSweep, split_overrides
from synthspec.core.errors import SpecError
from synthspec.core.messages import BAD_INPUT, say
from synthspec.spec.load import SpecLoader


def run_sweep(loader: SpecLoader, typed: Sequence[str], default_folder: Path) -> int:
    """Run every job, write and print the summary, and return the worst job's exit status."""
    fixed, params = split_overrides(loader, typed)
    sweep = HydraSweep(loader.hydra_options(fixed), params)
    jobs = Jobs(loader, fixed, params, default_folder)
    summary.refuse_clashes(jobs.folder)
    stopped = None
    with jobs.records.locked():
        try:
            sweep.launch(jobs)
        except KeyboardInterrupt:
            place = "" if jobs.dir_varies else f" with {shlex.quote(f'output.dir={jobs.folder}')}"
            say(f"To resume, run the same command{place}")
            raise
        except SpecError as error:
            stopped = error
        records = jobs.records.of_this_sweep()
        if any(record.status != "failed" for record in records):
            summary.write(records, jobs.folder)
            summary.show(records, jobs.folder)
    numbers = defaultdict(list)
    for record in records:
        if record.message:
            numbers["error" if record.status == "failed" else "missed", record.message].append(str(record.job))
    for (kind, message), alike in numbers.items():
        say(f"{kind} in job{'s' * (len(alike) > 1)} {', '.join(alike)}: {message}")
    if stopped:
        raise stopped
    return max((record.exit_status for record in records), default=BAD_INPUT)
