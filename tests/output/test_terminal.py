import io
import sys

import pytest

from synthspec.output import terminal
from synthspec.output.folder import write_reports
from synthspec.spec.schema import Spec
from synthspec.validation.report import OwnerNotes, Plots, Promise, Violation

AWKWARD = "[bold]x[/bold] :smile: \x1b[31m\x07\u202e"
SPELT_OUT = r"[bold]x[/bold] :smile: \x1b[31m\x07\u202e"


@pytest.fixture(autouse=True)
def no_forced_colour(monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def test_markup_and_control_codes_are_printed_as_text(capsys, make_report):
    terminal.say(AWKWARD)
    terminal.table([AWKWARD], [[AWKWARD]], title=AWKWARD)
    terminal.summary(make_report(promises=(Promise("support", "support", AWKWARD, False, AWKWARD),)), None)
    printed = capsys.readouterr().out
    assert printed.count(SPELT_OUT) == 6
    assert "\x1b" not in printed


def test_a_long_line_is_not_broken_in_a_pipe(capsys):
    terminal.say("word " * 99 + "end")
    assert capsys.readouterr().out.count("\n") == 1


def test_an_ascii_terminal_gets_escapes_not_a_crash(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    terminal.table(["σ′"], [["é"]])
    assert rb"\xe9" in sys.stdout.buffer.getvalue()


def test_numbers_line_up_on_the_right(capsys):
    terminal.table(["item", "rows"], [["tea", 5], ["biscuits", 12345], ["none", None]])
    _, _, short, long, blank = capsys.readouterr().out.splitlines()
    assert (short, long, blank.strip()) == ("tea             5", "biscuits   12,345", "none")


def test_the_summary_names_each_miss_and_the_conflict(capsys, make_report):
    missed = tuple(Promise(f"constraints.key{n}", "support", "Claim.", False, f"Finding {n}.") for n in range(7))
    owner = OwnerNotes(misses=(Violation("{a, b}", 250, 250, 240),), conflict=("suppress t4",))
    terminal.summary(make_report(status="infeasible", violation=10, promises=missed, owner=owner), None)
    printed = capsys.readouterr().out
    assert printed.startswith("FAILED")
    for expected in ("infeasible", "10 rows", "suppress t4", "{a, b}", *(promise.key for promise in missed)):
        assert expected in printed


def shareable(report, folder, capsys):
    for name in ("data.parquet", "data.csv", "model.lp", "relaxed.parquet"):
        (folder / name).write_text("")
    write_reports(folder, Spec(), report)
    terminal.summary(report, folder)
    line = next(line for line in capsys.readouterr().out.splitlines() if "Shareable" in line)
    return line.replace(",", "").split()[1:]


def test_only_the_data_and_the_page_are_called_shareable(capsys, tmp_path, make_report):
    assert shareable(make_report(plots=Plots()), tmp_path, capsys) == ["data.csv", "data.parquet", "report.html"]


def test_data_that_fails_a_privacy_gate_is_not_called_shareable(capsys, tmp_path, make_report):
    copied = Promise("validate.copies", "privacy", "No copies.", False, "Many.")
    assert shareable(make_report(plots=Plots(), promises=(copied,)), tmp_path, capsys) == ["report.html"]
