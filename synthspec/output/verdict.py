"""A report in a few words, for the top of the page and of the terminal summary."""

from typing import Literal, NamedTuple

from synthspec.validation.report import Figure, Report

Tone = Literal["good", "bad", "plain"]

_LEADING = ("frequency_accuracy", "overall_accuracy", "detection_auc", "unique_rows_copied", "near_copies_of_source")


class Answer(NamedTuple):
    tone: Tone
    headline: str
    detail: str


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def overall(report: Report) -> Answer:
    """Does the data do what the spec asks?"""
    binding = sum(promise.binding for promise in report.promises)
    if report.passed:
        gated = not all(promise.met for promise in report.promises)
        return Answer("good", "Every gate and rule holds" if gated else "Every promise holds", _status(report))
    verb = "is" if len(report.missed) == 1 else "are"
    return Answer("bad", f"{len(report.missed)} of {counted(binding, 'promise')} {verb} missed", _status(report))


def _status(report: Report) -> str:
    miss = counted(report.violation, "row")
    if report.status == "exact":
        return "Every promised support is within its bounds."
    if report.status == "sampled":
        return "The rows are a sample, so their supports are measured, not set."
    if report.status == "infeasible":
        return f"No dataset can meet this spec. This is the closest found, with a total miss of {miss}."
    return f"The supports miss their bounds by {miss} in total."


def fidelity(report: Report) -> Answer:
    """Is the data good enough?"""
    checks = [promise for promise in report.promises if promise.kind == "support" or _gates(report, promise.key)]
    missed = any(promise.binding and not promise.met for promise in checks)
    if missed:
        tone, headline = "bad", "Short of the spec"
    elif report.status == "exact":
        tone, headline = "good", "Supports are exact"
    elif any(promise.kind != "support" for promise in checks):
        tone, headline = "good", "Within the spec's gates"
    else:
        tone, headline = "plain", "Measured, with no gate set" if report.fidelity else "Nothing to compare with"
    detail = "" if report.source.rows else "This run has no source, so the spec is the only yardstick."
    return Answer(tone, headline, detail)  # type: ignore[arg-type]


def privacy(report: Report) -> Answer:
    """Is it safe to hand over?"""
    if not report.source.rows:
        return Answer("good", "No source rows were read", "The data comes from the spec alone.")
    checks = [promise for promise in report.promises if promise.kind == "privacy"]
    if any(not promise.met for promise in checks):
        return Answer("bad", "Do not share: a privacy check failed", "")
    return Answer("good", "Every privacy check passed", "")


def _gates(report: Report, key: str) -> bool:
    return any(key.endswith(f"_{figure.name}") for figure in report.fidelity)


def leading(figures: tuple[Figure, ...], count: int) -> list[Figure]:
    """The figures that say the most."""
    rank = {name: place for place, name in enumerate(_LEADING)}
    return sorted(figures, key=lambda figure: rank.get(figure.name, len(rank)))[:count]
