"""The pipeline: spec -> source -> mining -> constraints -> backend -> validation -> output."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
import pyarrow as pa

from synthspec import backends, mining, validation
from synthspec import source as sources
from synthspec.backends import shards
from synthspec.backends.model import Model, Trace
from synthspec.constraints.distinctive import training_rows
from synthspec.constraints.instance import Instance, ThresholdTooLow
from synthspec.constraints.resolve import resolve
from synthspec.constraints.threshold import LEAST_SCALED_THRESHOLD, choose_threshold
from synthspec.errors import SpecError
from synthspec.output import earlier, parquet
from synthspec.output.folder import Staging
from synthspec.output.write import write_reports
from synthspec.progress import note
from synthspec.source import Source
from synthspec.source.rescale import rescaled
from synthspec.spec.schema import Constraints, Sourceless, Spec
from synthspec.transactions import Itemsets

Value = TypeVar("Value")
Cache = dict[Any, Any]
"""Work that runs can share, such as the jobs of a sweep."""

CACHED_A_STAGE = 8


@dataclass(frozen=True, eq=False)
class Problem:
    """All that is known before a row is generated."""

    spec: Spec
    source: Source
    mined: mining.Mined | None
    instance: Instance


@dataclass(frozen=True, eq=False)
class Result:
    report: validation.Report
    folder: Path | None
    tables: tuple[pa.Table, ...] = ()
    """The data, unless it was written."""

    @cached_property
    def table(self) -> pa.Table:
        return parquet.read(self.folder / earlier.DATA) if self.folder else pa.concat_tables(self.tables)


def prepare(spec: Spec, data: Any = None, cache: Cache | None = None) -> Problem:
    """Read, mine and resolve. `data` is a source in memory."""
    if data is None and spec.source.path is None:
        return _without_source(spec)
    cache = {} if cache is None else cache
    origin = (spec.source.model_dump_json(), spec.privacy.rare_items, id(data))
    source = _shared(cache, "source", origin, lambda: sources.load(spec, data))
    validation.refuse_unmeasurable(spec, source)
    rows, rare = spec.rows or len(source.rows), spec.privacy.rare_items
    if source.people is not None and (people := len(np.unique(source.people))) < rare:
        raise SpecError(
            f"source.person finds only {people} in {source.person!r}, and privacy.rare_items asks for {rare} people "
            "behind whatever is shown. Lower it, or if that column names no person, set source.person: false."
        )
    threshold = choose_threshold(spec, source, rows)

    def mine() -> mining.Mined:
        found = mining.mine(source.rows, threshold.source, threshold.max_size)
        return mining.among_enough_people(found, source.rows, source.people, rare)

    mined = _shared(cache, "mined", (source, threshold.source, threshold.max_size), mine)
    return Problem(spec, source, mined, resolve(spec, source, mined, rows, threshold.output))


def run(spec: Spec, data: Any = None, cache: Cache | None = None) -> Result:
    """Generate and validate; write the outputs if `output.dir` is set."""
    shared = {} if cache is None else cache
    if spec.output.dir is None:
        tables: list[pa.Table] = []
        problem, trace = _solve(spec, data, shared, partial(_generate, take=lambda table, _: tables.append(table)))
        return Result(_validate(problem, list(map(problem.source.encode, tables)), tables, trace), None, tuple(tables))

    with Staging(spec.output.dir, spec) as staging:
        problem, trace = _solve(spec, data, shared, partial(_generate_files, folder=staging.path))
        path = staging.path / earlier.DATA
        parts = parquet.Parts(path, problem.source.encode)
        report = _validate(problem, parts, parquet.Parts(path, lambda table: table), trace)
        # Later commands that are given this spec must choose the threshold that the run ended with.
        raised = spec.model_copy(update={"min_support": problem.spec.min_support})
        report = write_reports(staging.path, raised if problem.spec.min_support else spec, report, problem.source)
    return Result(report, staging.folder)


def _solve(spec: Spec, data: Any, cache: Cache, generate: Callable[[Problem, Cache], Trace]) -> tuple[Problem, Trace]:
    """Generate, and where `support: auto` proves to have chosen too low, begin again with a higher threshold."""
    while True:
        problem = prepare(spec, data, cache)
        instance = replace(problem.instance, provisional=_may_raise_threshold(problem))
        try:
            return problem, generate(replace(problem, instance=instance), cache)
        except ThresholdTooLow:
            assert problem.mined
            note("That threshold was not solved exactly in good time, so a higher one is tried.")
            low = int(problem.mined.supports.min()) if len(problem.mined.supports) else problem.mined.threshold
            spec = spec.model_copy(update={"min_support": low + min(low, len(problem.source.rows) - low) // 2 + 1})


def _may_raise_threshold(problem: Problem) -> bool:
    """Not if the spec's own constraints could be the cause, for that must show; nor once shards are on disk."""
    spec, size = problem.spec, len(problem.source.rows)
    return (
        problem.mined is not None
        and problem.mined.threshold <= size
        and (spec.support, spec.backend) == ("auto", "ifm")
        and spec.constraints.model_dump(exclude={"tolerance"}) == Constraints().model_dump(exclude={"tolerance"})
        and len(shards.shard_edges(problem.instance.rules.rows, size, spec.shards.rows)) == 2
    )


def _without_source(spec: Spec) -> Problem:
    spec = rescaled(spec, LEAST_SCALED_THRESHOLD)
    name, rows = backends.sampler_name(spec), spec.rows
    if name and name in get_args(Sourceless):
        module = backends.module_of(name)
        source = sources.load(spec) if spec.catalog else sources.from_names(module.item_names(spec))
        rows = rows or module.default_rows(spec)
    else:
        source = sources.load(spec)
    if rows is None:
        raise SpecError("A spec with no source must say how many `rows` to generate.")
    validation.refuse_unmeasurable(spec, source)
    threshold = None if spec.support == "auto" else spec.support.at_least(rows)
    return Problem(spec, source, None, resolve(spec, source, None, rows, threshold))


def _generate_files(problem: Problem, cache: Cache, folder: Path) -> Trace:
    data = parquet.Writer(folder / earlier.DATA)
    with ExitStack() as stack:
        copies = []
        for name in sorted(set(problem.spec.output.formats) - {"parquet"}):
            from synthspec.output.formats import open_writer

            copies.append(stack.enter_context(closing(open_writer(name, folder, problem.source))))

        def write(table: pa.Table, rows: Itemsets) -> None:
            data.write(table)
            for copy in copies:
                copy.write(table, rows)

        trace = _generate(problem, cache, write)
    for file_name, content in trace.files.items():
        (folder / file_name).write_bytes(content)
    return replace(trace, files={})


def _generate(problem: Problem, cache: Cache, take: Callable[[pa.Table, Itemsets], None]) -> Trace:
    """Hand each part of the output to `take`, in shuffled order and in the source's own shape."""
    spec, source, written = problem.spec, problem.source, 0
    rng = np.random.default_rng([spec.seed, 1])

    def finish(rows: Itemsets) -> None:
        nonlocal written
        rows = rows.take(rng.permutation(len(rows)))
        take(source.decode(rows, rng, written + 1), rows)
        written += len(rows)

    return shards.generate(spec, source, problem.instance, _model(problem, cache), finish)


def _model(problem: Problem, cache: Cache) -> Model | None:
    spec, source = problem.spec, problem.source
    name = backends.sampler_name(spec)
    if name is None:
        return None
    if name == "trees" and not len(source.rows):
        from synthspec.backends.trees import without_source

        return without_source(source, problem.instance)
    options = getattr(spec, name, None)
    settings = (options.model_dump_json(), spec.seed, spec.device) if options else ()
    key = (source, name, settings, spec.model.model_dump_json())
    learned = partial(training_rows, source.rows, source.people, spec.privacy.rare_items)
    return _shared(cache, "model", key, lambda: backends.fit(name, learned(), spec))


def _validate(problem: Problem, parts: Any, tables: Any, trace: Trace) -> validation.Report:
    spec, source = problem.spec, problem.source
    return validation.validate(spec, source, problem.mined, problem.instance, parts, trace, tables=tables)


def _shared(cache: Cache, stage: str, key: Hashable, make: Callable[[], Value]) -> Value:
    known = cache.setdefault(stage, {})
    known[key] = known.pop(key) if key in known else make()
    if len(known) > CACHED_A_STAGE:
        del known[next(iter(known))]
    return known[key]
