"""The pipeline: spec -> source -> measure || problem -> solve -> validation -> output.

`run`, `validate` and `extract` all begin with `prepare`. Past the wall only validation is given the source.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from synthspec import models, problem, validation
from synthspec import source as sources
from synthspec.core.cache import Cache, cached
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Itemsets, Transactions
from synthspec.core.messages import counted, note
from synthspec.measure import Statistics, exact, measure, private
from synthspec.measure.table_rules import with_needed_items
from synthspec.models.model import Trace
from synthspec.output import linked, parquet
from synthspec.output.extracted import extracted_spec, private_spec, refuse_revealing, users_text
from synthspec.output.folder import (
    DATA,
    PAGE,
    REPORT,
    SPEC,
    Staging,
    is_signed,
    outputs_in,
    refuse_without_room,
    write_report,
    write_reports,
)
from synthspec.output.formats import open_writer
from synthspec.problem.instance import Instance, ThresholdTooLow
from synthspec.problem.learned import giving_way, with_learned_rules
from synthspec.problem.leeway import leeway
from synthspec.solve import shards
from synthspec.source import Source
from synthspec.source.codecs.orders import OrdersCodec, Written
from synthspec.source.private import PrivateRecords, read_declared
from synthspec.source.private.orders import OrdersAsRows
from synthspec.spec.gates import Gates
from synthspec.spec.load import load
from synthspec.spec.orders import LINES
from synthspec.spec.release import Release
from synthspec.spec.schema import Spec
from synthspec.validation import Report, personal, promises
from synthspec.validation.private import with_comparison, with_guarantee

MAX_RAISES_FOR_RULES = 1

Sink = Callable[[pa.Table, Itemsets], None]
"""Takes each part of the output, in the user's shape and as itemsets."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that is known before a row is generated."""

    spec: Spec
    source: Source
    statistics: Statistics
    instance: Instance
    cache: Cache

    def report_on(self, parts: Sequence[Transactions], tables: Iterable[pa.Table], trace: Trace | None) -> Report:
        """`trace` is None for rows that come from a file."""
        spec, source, statistics, mined = self.spec, self.source, self.statistics, None
        if len(source.rows) and statistics.threshold:
            mined = exact.mine(spec, source, statistics.threshold, statistics.max_size, self.cache)
        given = spec, source, mined, self.instance, parts, trace
        return validation.validate(*given, generated=trace is not None, tables=tables, learned=statistics.table_rules)

    def report_on_linked(
        self, parts: Sequence[Transactions], files: Callable[[], Iterable[linked.Tables]], trace: Trace | None
    ) -> Report:
        """With `source.join`. `files` gives the tables as written, part by part, each time that it is called."""
        report = self.report_on(parts, (linked.rejoined(self.source.files, tables) for tables in files()), trace)
        return replace(report, promises=(*report.promises, linked.keys_resolve(self.source.files, files())))


@dataclass(frozen=True, eq=False)
class PreparedPrivately(Prepared):
    """`source` has no rows, and all but the owner's figures comes from the release."""

    release: Release
    records: PrivateRecords | None

    def report_on(self, parts: Sequence[Transactions], tables: Iterable[pa.Table], trace: Trace | None) -> Report:
        spec, source, records = self.spec, self.source, self.records
        # Gates on the source's figures are the owner's, and must not change what the page says.
        public = spec.model_copy(update={"gates": Gates()}) if records else spec
        given = public, source, None, self.instance, parts, trace
        report = validation.validate(*given, tables=tables, learned=self.statistics.table_rules)
        report = with_guarantee(report, self.release)
        if records is None:
            return report
        return with_comparison(report, spec, source, records, self.statistics, parts)


@dataclass(frozen=True, eq=False)
class Result:
    report: Report
    folder: Path | None
    held: linked.Tables | None = None
    """The data, unless it was written."""

    @cached_property
    def table(self) -> pa.Table:
        return parquet.read(self.folder / DATA) if self.folder else self.tables[LINES]

    @cached_property
    def tables(self) -> linked.Tables:
        return parquet.read_all(self.folder, self.report.checksums) if self.folder else self.held or {}


def prepare(spec: Spec, data: Any = None, cache: Cache | None = None, with_model: bool = False) -> Prepared:
    """Read, measure and state the problem. `data` is a source in memory."""
    cache = {} if cache is None else cache
    if spec.privacy.is_differential:
        release, records = _release(spec, data)
        public = private.public_source(release)
        public = OrdersAsRows(**vars(public)) if release.orders else public
        public = public.including(spec.constraints.include)
        fitted = private.statistics(spec, release, public, cache)
        return PreparedPrivately(spec, public, fitted, problem.build(spec, fitted), cache, release, records)
    if data is None and spec.source.path is None:
        source = sources.without_rows(spec, models.items_and_rows(spec)[0] if spec.is_sourceless else None)
    else:
        origin = (spec.source.model_dump_json(), spec.privacy.rare_items, id(data))
        source = cached(cache, "source", origin, lambda: sources.load(spec, data))
    promises.refuse_unmeasurable(spec, source)
    if (options := with_needed_items(spec, source)) is not None:
        return prepare(spec.model_copy(update={"source": options}), data, cache, with_model)
    source = source.including(spec.constraints.include)
    statistics = measure(spec, source, cache, with_model)
    instance = with_learned_rules(problem.build(spec, statistics), statistics.table_rules.learned)
    return Prepared(spec, source, statistics, instance, cache)


def generate(spec: Spec, statistics: Statistics, instance: Instance, sink: Sink) -> Trace:
    """Hand each part of the output to `sink`, in shuffled order. No source row can be reached from here."""
    rng, codec, written = np.random.default_rng([spec.seed, 1]), statistics.codec, Written()

    def finish(rows: Itemsets) -> None:
        nonlocal written
        if written.orders + len(rows) + len(instance.included) == instance.rules.rows:
            rows = Itemsets.concat([rows, instance.included])
        rows = rows.take(rng.permutation(len(rows)))
        if isinstance(codec, OrdersCodec):
            table, rows = codec.lines(rows, rng, written, leeway(instance, rows))
        else:
            table = codec.decode(rows, rng, written.orders + 1)
        sink(table, rows)
        written = Written(written.orders + len(rows), written.lines + len(table))

    return shards.generate(spec, statistics, instance, finish)


def run(spec: Spec, data: Any = None, cache: Cache | None = None) -> Result:
    """Generate and validate; write the outputs if `output.dir` is set."""
    if spec.output.dir is None:
        tables: list[pa.Table] = []
        ready, trace = _solved(spec, data, cache, partial(generate, sink=lambda table, _: tables.append(table)))
        rows, whole = list(map(ready.source.encode, tables)), pa.concat_tables(tables)
        if model := linked.model_of(ready.statistics.codec):
            split = linked.Splitter(model).split(whole)
            return Result(ready.report_on_linked(rows, lambda: [split], trace), None, split)
        return Result(ready.report_on(rows, tables, trace), None, {LINES: whole})

    with Staging(spec.output.dir, spec) as staging:
        ready, trace = _solved(spec, data, cache, partial(_generate_files, folder=staging.path))
        parts = partial(parquet.Parts, staging.path / DATA)
        if model := linked.model_of(ready.statistics.codec):
            files = partial(linked.parts_in, staging.path, model)
            report = ready.report_on_linked(parts(ready.source.encode), files, trace)
        else:
            report = ready.report_on(parts(ready.source.encode), parts(lambda table: table), trace)
        report = write_reports(staging.path, ready.spec, report, ready.source, staging.folder)
    return Result(report, staging.folder)


def validate(spec: Spec, path: Path, data: Any = None) -> Result:
    """The report on the rows in `path`, which may be another tool's. It is written if `output.dir` is set."""
    if spec.privacy.is_differential:
        raise SpecError(
            "validate cannot show that a file is differentially private, and its page holds true counts. "
            "To compare a file with the source, use a spec without privacy.epsilon."
        )
    folder = spec.output.dir
    if folder is None:
        return Result(_report_on_file(spec, path, data)[0], None)
    if DATA in outputs_in(folder):
        # The report beside a run's data must stay that run's own.
        folder /= "validate"
    with Staging(folder, spec, names=[REPORT, PAGE], inputs=[path]) as staging:
        report = write_report(staging.path, *_report_on_file(spec, path, data), data=path)
    return Result(report, staging.folder)


def extract(spec: Spec, data: Any = None) -> dict[str, Any]:
    """The shareable spec, as plain data."""
    if data is None and spec.source.path is None:
        raise SpecError("the spec has no source.path, so there is nothing to extract: it can be shared as it is.")
    if spec.privacy.is_differential:
        refuse_revealing(spec)
        return private_spec(spec, _release(spec, data)[0])
    ready = prepare(spec, data)
    if ready.statistics.by_disjunctions:
        raise SpecError(
            "these supports follow from one another in a way that holds only at the source's size or a multiple of it, "
            "so they cannot be extracted. Raise support, set max_itemset_size: 2, or use support: auto."
        )
    tree = extracted_spec(spec, ready.statistics, ready.instance)
    if disclosed := personal.disclosed(ready.source, passages=users_text(tree)):
        raise SpecError(
            f"the extracted spec would hold {counted(disclosed, 'value')} of a personal column. "
            "Under source.columns, set the column that repeats them to personal or drop."
        )
    return tree


def _release(spec: Spec, data: Any) -> tuple[Release, PrivateRecords | None]:
    """The spec's own release, or else its source's, with the records for the owner's report."""
    if spec.privacy.release:
        return spec.privacy.release, None
    records = read_declared(spec.source.path if data is None else data, spec.source, spec.catalog or ())
    return private.stored_release(spec, records), records


def _solved(
    spec: Spec, data: Any, cache: Cache | None, solve: Callable[[Spec, Statistics, Instance], Trace]
) -> tuple[Prepared, Trace]:
    """Solve, and where `support: auto` proves to have chosen too low, measure again with a higher threshold.

    If that is no way out, the rules that were learned from a table give way.
    """
    raises = 0
    while True:
        ready = prepare(spec, data, cache, with_model=True)
        spec, statistics, cache = ready.spec, ready.statistics, ready.cache
        raised, has_rules = _next_threshold(ready), len(ready.instance.rules.exclusions) > 0
        try:
            if has_rules and _has_shards(ready):
                if spec.has_constraints and not shards.is_solved_on_trial(spec, statistics, ready.instance):
                    ready = _without_learned_rules(ready)
            elif has_rules and (raised is None or raises >= MAX_RAISES_FOR_RULES):
                # A threshold alone does not contradict the rules, so they are worth many edits and the whole budget.
                patient = not spec.has_constraints
                with suppress(ThresholdTooLow, SpecError):
                    return ready, solve(spec, statistics, replace(ready.instance, provisional=True, patient=patient))
                ready = _without_learned_rules(ready)
            return ready, solve(spec, statistics, replace(ready.instance, provisional=raised is not None))
        except ThresholdTooLow:
            note("That threshold was not solved exactly with few edits and in good time, so a higher one is tried.")
            spec = spec.model_copy(update={"min_support": raised})
            raises += 1


def _without_learned_rules(ready: Prepared) -> Prepared:
    note("The rules that were learned from the table give way, where they must, to the spec's constraints.")
    return replace(ready, instance=giving_way(ready.instance))


def _next_threshold(ready: Prepared) -> int | None:
    """None if the spec's own constraints could be the cause of a violation, for that must show; also with shards."""
    spec, supports, size = ready.spec, ready.statistics.supports, len(ready.source.rows)
    if not (size and supports and spec.support == "auto" and spec.is_exact):
        return None
    if spec.has_constraints or _has_shards(ready):
        return None
    lowest = int(supports.low.min())
    return lowest + min(lowest, size - lowest) // 2 + 1


def _has_shards(ready: Prepared) -> bool:
    return len(shards.edges_of(ready.spec, ready.statistics, ready.instance)) > 2


def _generate_files(spec: Spec, statistics: Statistics, instance: Instance, folder: Path) -> Trace:
    data = parquet.PartWriter(folder / DATA)
    with ExitStack() as stack:
        formats = sorted(set(spec.output.formats) - {"parquet"})
        copies = [stack.enter_context(closing(open_writer(name, folder, statistics.codec))) for name in formats]
        joined = stack.enter_context(linked.writing(statistics.codec, folder, formats))

        def write(table: pa.Table, rows: Itemsets) -> None:
            table = joined(table)
            data.write(table)
            for copy in copies:
                copy.write(table, rows)
            if data.parts == 1:
                refuse_without_room(folder, len(rows), instance.rules.rows)

        trace = generate(spec, statistics, instance, write)
    for name, content in trace.files.items():
        (folder / name).write_bytes(content)
    return replace(trace, files={})


def _at_the_runs_threshold(spec: Spec, path: Path) -> Spec:
    """A run that had to raise `support: auto` promised no more for its data than its spec.yaml records."""
    recorded = path.parent / SPEC
    if spec.support != "auto" or spec.min_support or path.name not in outputs_in(path.parent):
        return spec
    if not (recorded.is_file() and is_signed(recorded)):
        return spec
    return spec.model_copy(update={"min_support": load(recorded, has_data=True).min_support})


def _report_on_file(spec: Spec, path: Path, data: Any) -> tuple[Report, Source]:
    spec = _at_the_runs_threshold(spec, path)
    ready = prepare(spec, data)
    rows = ready.source.read_like(path)
    if not len(rows):
        raise SpecError(f"{path} holds no rows to validate.")
    if ready.statistics.supports is not None and len(rows) != ready.instance.rules.rows:
        note(f"The file has {len(rows):,} rows, so the source's supports are scaled to that size.")
        ready = replace(prepare(spec.model_copy(update={"rows": len(rows)}), data, ready.cache), spec=spec)
    if files := ready.source.files:
        tables = linked.tables_beside(path, files)
        report = linked.with_every_row_searched(
            ready.report_on_linked([rows], lambda: [tables], None), ready.source, tables
        )
    else:
        # Rules that the spec writes are checked in a pass of their own.
        has_rules = any(
            getattr(how, "at_least", ()) or getattr(how, "formula", None) for how in spec.source.columns.values()
        )
        report = ready.report_on([rows], list(personal.cells_in(path)) if has_rules else personal.cells_in(path), None)
    if ready.source.vocabulary.secret:
        report = replace(report, promises=(*report.promises, promises.rare_items_hidden(spec, rows.rare_names)))
    return report, ready.source
