"""The few lines that end a run."""

from collections.abc import Iterator
from pathlib import Path

from synthspec.core.messages import counted
from synthspec.output import verdict
from synthspec.output.earlier import PAGE, outputs_in
from synthspec.validation.report import Figure, Report

Line = list[tuple[str, str]]
"""Pieces of text, each with a tone or a rich style."""

_MISSES_SHOWN = 5


def lines(report: Report, folder: Path | None) -> Iterator[Line]:
    answer = verdict.overall(report)
    yield [
        ("PASSED " if report.passed else "FAILED ", answer.tone),
        (f"{answer.headline}. ", "bold"),
        (answer.detail, ""),
    ]
    yield _entry(
        "Data", f"{counted(report.rows, 'row')}, {report.status}; backend {report.backend}, seed {report.seed}"
    )
    if report.mining:
        mining = report.mining
        found = f"{counted(mining.frequent, 'frequent itemset')} and {mining.border:,} on the border"
        yield _entry("Mined", f"{found}, at a threshold of {counted(mining.threshold, 'row')}")
    for label, figures, answer in (
        ("Fidelity", verdict.realism_figures(report), verdict.fidelity(report)),
        ("Risk", verdict.risk_figures(report), verdict.privacy(report)),
    ):
        if figures:
            yield _entry(label, ", ".join(map(_figure, verdict.leading(figures, 2))))
        if answer.tone == "warn" or (answer.tone == "bad" and label == "Risk"):
            yield [*_entry("", ""), (f"{answer.headline}. ", answer.tone), (answer.detail, "")]
    for promise in report.promises:
        if not promise.met:
            label, tone = ("Missed", "bad") if promise.binding else ("Note", "warn")
            yield [(f"  {label:<10}", tone), (f"{promise.key}: ", "bold"), (promise.claim, "")]
            yield _entry("", promise.finding)
    yield from _for_the_owner(report)
    if folder:
        yield from _files(report, folder)


def _entry(label: str, text: str) -> Line:
    return [(f"  {label:<10}", "dim"), (text, "")]


def _listed(label: str, entries: list[str]) -> Iterator[Line]:
    for number, entry in enumerate(entries[:_MISSES_SHOWN]):
        yield _entry("" if number else label, entry)
    if len(entries) > _MISSES_SHOWN:
        yield _entry("", "more in report.json")


def _figure(figure: Figure) -> str:
    real = "" if figure.reference is None else f" (real data {figure.show(figure.reference)})"
    return f"{figure.phrase} {figure.show(figure.value)}{real}"


def _for_the_owner(report: Report) -> Iterator[Line]:
    owner = report.owner
    yield from _listed("Conflict", list(owner.conflict))
    if not report.passed:
        misses = [f"{miss.itemset} is in {miss.support:,}, not {_span(miss.low, miss.high)}" for miss in owner.misses]
        yield from _listed("Worst", misses)
    yield from _listed("Released", list(owner.released))


def _span(low: int, high: int) -> str:
    return counted(low, "row") if low == high else f"{low:,} to {high:,} rows"


def _files(report: Report, folder: Path) -> Iterator[Line]:
    names = sorted(outputs_in(folder))
    safe = verdict.privacy(report).tone == "good"
    shareable = [
        name
        for name in names
        if (name == PAGE and verdict.page_is_shareable(report)) or (safe and name.startswith("data"))
    ]
    here = Path.cwd()
    yield _entry("Folder", str(folder.relative_to(here) if folder.is_relative_to(here) else folder))
    if shareable:
        yield _entry("Shareable", ", ".join(shareable))
    if private := [name for name in names if name not in shareable]:
        yield _entry("Private", f"{', '.join(private)} (for the data's owner)")
