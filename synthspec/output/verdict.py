"""A report in a few words, for the top of the page and of the terminal summary."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from synthspec.core.messages import counted, rounded_up
from synthspec.validation import personal
from synthspec.validation.figures import LEADING
from synthspec.validation.report import Figure, Report

Tone = Literal["good", "bad", "warn", "plain"]

_DEFAULT_GATES = {
    "unique_rows_copied": "validate.copies",
    "near_copies": "validate.near_copies",
    "near_copies_of_histories": "validate.histories",
}


class Answer(NamedTuple):
    tone: Tone
    headline: str
    detail: str = ""


def overall(report: Report) -> Answer:
    """Does the data do what the spec asks?"""
    binding = sum(promise.binding for promise in report.promises)
    if report.passed:
        waived = not all(promise.met for promise in report.promises)
        headline = "Every binding promise holds" if waived else "Every promise holds"
        if _constrains_nothing(report):
            headline += ", but no support was constrained"
        if privacy(report).tone != "good":
            return Answer("warn", headline, f"{_status(report)} But the data is not cleared for sharing.")
        return Answer("warn" if _constrains_nothing(report) else "good", headline, _status(report))
    verb = "is" if len(report.missed) == 1 else "are"
    return Answer("bad", f"{len(report.missed)} of {counted(binding, 'promise')} {verb} missed", _status(report))


def _constrains_nothing(report: Report) -> bool:
    bounded = {promise.key for promise in report.promises if promise.kind == "support"}
    return report.status == "exact" and not bounded - {"constraints.infrequent_support"}


def _status(report: Report) -> str:
    if _constrains_nothing(report):
        return "No itemset is frequent at this threshold, and none is pinned."
    if report.status == "exact" and report.private:
        return f"{privacy(report).headline}. The supports are those of a model of noisy counts."
    if report.status == "exact":
        return "Each support was recounted from the data, and none is outside its bounds."
    if report.status == "sampled":
        return "The rows are a sample, so their supports are measured, not set."
    rows = counted(report.violation, report.unit)
    if report.status == "infeasible":
        total = "" if report.overrides_source else f", with a total violation of {rows}"
        return f"No dataset can meet this spec. This is the closest found{total}."
    total = "" if report.overrides_source else f" by {rows} in total"
    return f"The supports violate their bounds{total}."


def on_figure(figure: Figure, report: Report) -> Answer | None:
    """The verdict beside a figure, from which the two headlines follow. None for a figure that is not judged."""
    unmet = {promise.key for promise in report.promises if not promise.met}
    is_risk = figure in report.on_disclosure
    if _DEFAULT_GATES.get(figure.name) in unmet:
        return Answer("bad", "More than chance explains")
    if unmet & {f"validate.max_{figure.name}", f"validate.min_{figure.name}"}:
        return Answer("bad", "Misses the spec's gate")
    if figure.is_far_off:
        return Answer("warn", "Far above real data" if is_risk else "Far from real data")
    if figure.limit is not None:
        return Answer("good", "In line with real data")
    if is_risk:
        return Answer("plain", "A yardstick" if figure.name == "near_copies_of_holdout" else "No yardstick")
    return None


def fidelity(report: Report) -> Answer:
    """Is the data good enough? Exact supports do not settle that, so what the solver did not aim at counts too."""
    checks = [promise for promise in report.promises if promise.kind != "privacy"]
    far_off = _listed(figure for figure in report.on_realism if figure.is_far_off)
    detail = "" if report.source.rows else "This run has no source, so the spec is the only yardstick."
    if far_off:
        detail = f"Far from what unseen real rows score: {far_off}."
    if any(promise.binding and not promise.met for promise in checks):
        return Answer("bad", "Short of the spec", detail)
    is_exact = report.status == "exact" and not _constrains_nothing(report)
    if far_off:
        return Answer("warn", "Exact, but unlike real data" if is_exact else "Unlike real data", detail)
    if _constrains_nothing(report) and report.source.rows:
        return Answer("warn", "No support was constrained", "Lower support, or judge by the other figures.")
    if is_exact:
        unaimed = "What the solver did not aim at is in line with real data too."
        return Answer("good", "Supports are as promised", detail or unaimed)
    if any(promise.kind == "gate" for promise in checks):
        return Answer("good", "Within the spec's gates", detail)
    if not report.source.rows:
        return Answer("good", "As the spec asks", detail)
    return Answer("plain", "Measured, with no gate set", "Compare the figures with those of real data.")


def privacy(report: Report) -> Answer:
    """Is it safe to hand over?"""
    if report.private:
        release = report.private.release
        return Answer(
            "good", f"Differentially private, at ε = {rounded_up(release.epsilon)} and δ = {rounded_up(release.delta)}"
        )
    if not report.source.rows:
        return Answer("good", "No source rows were read", "The data comes from the spec alone.")
    checks = [promise for promise in report.promises if promise.kind == "privacy"]
    off = (
        f"With privacy.rare_items at {report.source.min_people}, the protection is off: the data and the page may "
        "name what only one person holds."
        if protection_is_off(report)
        else ""
    )
    if any(promise.binding and not promise.met for promise in checks):
        return Answer("bad", "Do not share: a privacy check failed", off)
    if off:
        return Answer("warn", "Not protected", off)
    if any(promise.key == "constraints.duplicates_within" for promise in report.promises):
        return Answer("warn", "It holds source rows", "The spec asks for them, with constraints.duplicates_within.")
    if not checks or not all(promise.met for promise in checks):
        return Answer("warn", "Not shown to be safe", "The spec turns off a privacy check that the data needs to pass.")
    if far_off := _listed(figure for figure in report.on_disclosure if figure.is_far_off):
        return Answer("warn", "Not shown to be safe", f"Far above what unseen real rows score: {far_off}.")
    return Answer("good", "Every privacy check passed")


def protection_is_off(report: Report) -> bool:
    return bool(report.source.rows) and not report.private and report.source.min_people < 2


def page_is_shareable(report: Report) -> bool:
    return not protection_is_off(report) and all(promise.key != personal.KEY for promise in report.missed)


def _listed(figures: Iterable[Figure]) -> str:
    return ", ".join(figure.phrase for figure in figures)


def leading(figures: Iterable[Figure], count: int) -> list[Figure]:
    """The figures that say the most: those that are far off, and then the usual ones."""
    rank = {name: place for place, name in enumerate(LEADING)}
    return sorted(figures, key=lambda figure: (not figure.is_far_off, rank.get(figure.name, len(rank))))[:count]
