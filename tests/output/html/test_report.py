import pytest

from synthspec.output.html.report import report_page
from synthspec.validation.report import OwnerNotes, Plots, Promise, SourceFacts, Suppressed, Violation

MISSED = Promise("validate.min_frequency_accuracy", "gate", "Accuracy is at least 0.9.", False, "It is 0.5.")
COPIED = Promise("validate.copies", "privacy", "No copies.", False, "Many.")


def verdict_of(report):
    return report_page(report).split('id="verdict"')[1].split("</section>")[0]


def test_the_largest_report_stays_under_two_megabytes(make_report):
    assert len(report_page(make_report("a very long item name " * 50)).encode()) < 2_000_000


def test_the_owners_notes_are_not_on_the_page(make_report):
    owner = OwnerNotes((Violation("secret", 1, 1, 0),), ("secret",), (Suppressed("secret", 1),), ("secret",))
    assert "secret" not in report_page(make_report(status="infeasible", violation=1, owner=owner))


@pytest.mark.parametrize(
    ("promise", "present", "absent"),
    [(MISSED, "Short of the spec", "Do not share"), (COPIED, "Do not share", "Short of the spec")],
)
def test_a_miss_answers_only_its_own_question(make_report, promise, present, absent):
    verdict = verdict_of(make_report(plots=Plots(), promises=(*make_report().promises, promise)))
    assert "1 of 4 promises is missed" in verdict
    assert present in verdict
    assert absent not in verdict


def test_data_is_not_called_safe_when_the_privacy_gates_are_off(make_report):
    assert "privacy check passed" in verdict_of(make_report(plots=Plots()))
    assert "privacy check passed" not in verdict_of(make_report(plots=Plots(), promises=()))


def test_a_run_without_a_source_has_no_empty_sections(make_report):
    page = report_page(make_report(source=SourceFacts(0, 4), mining=None, fidelity=(), risk=(), plots=Plots()))
    assert "No source rows were read" in page
    assert 'id="risk"' not in page and 'id="fidelity"' not in page
