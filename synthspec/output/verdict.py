"""A report in a few words, for the top of the page and of the terminal summary."""

from typing import Literal, NamedTuple

from synthspec.validation import personal
from synthspec.validation.report import Figure, Promise, Report
from synthspec.wording import counted

Tone = Literal["good", "bad", "warn", "plain"]

_LEADING = ("frequency_accuracy", "overall_accuracy", "column_accuracy_2", "length_distance")


class Answer(NamedTuple):
    tone: Tone
    headline: str
    detail: str


def overall(report: Report) -> Answer:
    """Does the data do what the spec asks?"""
    binding = sum(promise.binding for promise in report.promises)
    if report.passed:
        waived = not all(promise.met for promise in report.promises)
        return Answer("good", "Every binding promise holds" if waived else "Every promise holds", _status(report))
    verb = "is" if len(report.missed) == 1 else "are"
    return Answer("bad", f"{len(report.missed)} of {counted(binding, 'promise')} {verb} missed", _status(report))


def _status(report: Report) -> str:
    miss = counted(report.violation, "row")
    if report.status == "exact":
        return "Each support was recounted from the data, and none is outside its bounds."
    if report.status == "sampled":
        return "The rows are a sample, so their supports are measured, not set."
    if report.status == "infeasible":
        return f"No dataset can meet this spec. This is the closest found, with a total miss of {miss}."
    return f"The supports miss their bounds by {miss} in total."


def fidelity(report: Report) -> Answer:
    """Is the data good enough?"""
    checks = [promise for promise in report.promises if not _is_about_privacy(promise, report)]
    detail = "" if report.source.rows else "This run has no source, so the spec is the only yardstick."
    if any(promise.binding and not promise.met for promise in checks):
        return Answer("bad", "Short of the spec", detail)
    if report.status == "exact" and any(promise.kind == "support" for promise in checks):
        return Answer("good", "Supports are as promised", detail)
    if any(promise.kind == "gate" for promise in checks):
        return Answer("good", "Within the spec's gates", detail)
    if not report.source.rows:
        return Answer("good", "As the spec asks", detail)
    return Answer("plain", "Measured, with no gate set", "Compare the figures with those of real data.")


def privacy(report: Report) -> Answer:
    """Is it safe to hand over?"""
    if not report.source.rows:
        return Answer("good", "No source rows were read", "The data comes from the spec alone.")
    checks = [promise for promise in report.promises if _is_about_privacy(promise, report)]
    if any(promise.binding and not promise.met for promise in checks):
        return Answer("bad", "Do not share: a privacy check failed", "")
    if any(promise.key == "constraints.duplicates_within" for promise in report.promises):
        return Answer("warn", "It holds source rows", "The spec asks for them, with constraints.duplicates_within.")
    if not checks or not all(promise.met for promise in checks):
        return Answer("warn", "Not shown to be safe", "The spec turns off a privacy check that the data needs to pass.")
    return Answer("good", "Every privacy check passed", "")


def page_is_shareable(report: Report) -> bool:
    return all(promise.key != personal.KEY for promise in report.missed)


def _is_about_privacy(promise: Promise, report: Report) -> bool:
    # That a classifier can tell the rows from real ones discloses nothing.
    gates = [f"validate.max_{figure.name}" for figure in report.risk if figure.name != "detection_auc"]
    return promise.kind == "privacy" or promise.key in gates


def leading(figures: tuple[Figure, ...], count: int) -> list[Figure]:
    """The figures that say the most."""
    rank = {name: place for place, name in enumerate(_LEADING)}
    return sorted(figures, key=lambda figure: rank.get(figure.name, len(rank)))[:count]
