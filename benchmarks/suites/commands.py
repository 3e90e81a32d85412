"""Every command, backend, reader and writer, on 100, 10,000 (`usual`) and 100,000 (`10x`) rows.

The rows are drawn from groceries, with support 1% (10% for 100 rows), and a table's from adult. On the command line
a reader is timed through `mine`, with nothing frequent. A writer is timed in a run of `poisson`, against `parquet`,
which is always written. From Python, the first call includes the imports.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.bench import DATA, SYNTHSPEC, Bench, Case
from benchmarks.inputs import FORMATS, SIZES, saved, spec_for
from benchmarks.measure import Row

COMMANDS = ("run", "init", "profile", "mine", "validate", "extract", "check")
FUNCTIONS = ("validate", "lists", "arrow")
"""Beside `generate` from a file, which the backends time: `validate`, and `generate` from rows in memory."""
BACKENDS = ("ifm", "trees", "poisson", "mixture", "autoregressive", "vae", "gan")
SOURCELESS = ("quest", "uniform", "paired", "patterns")
WRITERS = ("parquet", "csv", "fimi", "jsonl", "long", "onehot")


def cases(bench: Bench) -> Iterator[Case]:
    for interface in ("cli", "python"):
        groups = {
            "command": (command, COMMANDS) if interface == "cli" else (function, FUNCTIONS),
            "backend": (partial(backend, interface), BACKENDS + SOURCELESS),
            "reader": (partial(reader, interface), (*FORMATS, "table")),
            "writer": (partial(writer, interface), WRITERS),
        }
        for group, (measure, names) in groups.items():
            for name, size in product(names, SIZES):
                yield Case((interface, group, name, size), partial(measure, bench, name, size))


def made_from(bench: Bench, spec: Path) -> Path:
    """The folder of an untimed run, for the commands that look at one."""
    return bench.once(SYNTHSPEC, "run", spec, "output.dir=out").folder


def command(bench: Bench, name: str, size: str) -> Row:
    spec = spec_for(bench, size)
    if name == "run":
        return bench.run(spec).row
    arguments = [saved(bench, size) if name == "init" else spec]
    if name in ("validate", "check"):
        arguments.append(made_from(bench, spec) / (DATA if name == "validate" else "out"))
    return bench.measure(SYNTHSPEC, name, *arguments).row


def function(bench: Bench, name: str, size: str) -> Row:
    spec = spec_for(bench, size)
    if name == "validate":
        return bench.call(f"synthspec.validate({str(spec)!r}, {str(made_from(bench, spec) / DATA)!r})")
    setup = f"import pyarrow.parquet as pq; rows = pq.read_table({str(saved(bench, size, 'parquet'))!r})"
    if name == "lists":
        setup += "; rows = rows['items'].to_pylist()"
    return bench.call(f"synthspec.generate({str(spec)!r}, source=rows)", setup)


def generate(interface: str, bench: Bench, spec: Path, *overrides: str) -> Row:
    if interface == "cli":
        return bench.run(spec, *overrides).row
    return bench.call(f"synthspec.generate({str(spec)!r}, {bench.overrides(overrides)!r})")


def backend(interface: str, bench: Bench, name: str, size: str) -> Row:
    if name in SOURCELESS:
        return generate(interface, bench, bench.spec(backend=name, rows=SIZES[size]))
    return generate(interface, bench, spec_for(bench, size), f"backend={name}")


def writer(interface: str, bench: Bench, name: str, size: str) -> Row:
    return generate(interface, bench, spec_for(bench, size), "backend=poisson", f"output.formats={name}")


def read(interface: str, bench: Bench, spec: Path) -> Row:
    if interface == "cli":
        return bench.measure(SYNTHSPEC, "mine", spec, "support=99%").row
    imports = "from synthspec import source; from synthspec.spec.load import load"
    return bench.call(f"{imports}; source.load(load({str(spec)!r}))")


def reader(interface: str, bench: Bench, name: str, size: str) -> Row:
    return read(interface, bench, spec_for(bench, size, name))
