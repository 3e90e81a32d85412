import json
from dataclasses import replace

import pyarrow as pa
import pytest

from synthspec import pipeline
from synthspec.models.model import Trace
from synthspec.output import terminal
from synthspec.output.folder import write_reports
from synthspec.spec.load import load
from synthspec.validation import personal

PEOPLE = {
    "customer": ["3", "12", "40", "1234567"],
    "surname": ["Green", "Brown", "White", "Okafor", "Lindqvist", "Tanaka", "Page"],
    "name": ["Paul Smith", "Ada Okafor", "Rose Green", "Jun Tanaka", "Éva Kiss", "not given"],
    "email": ["ada@example.org", "jun.t@example.org"],
    "phone": ["(555) 010-7788", "4111111111111111"],
    "street": ["12 Oak Street"],
    "born": ["1990-01-02"],
}
SPEC = load({"backend": "mixture", "support": "20%", "source": {"layout": "table"}}, has_data=True)


def problem_of(brands=("Paul Smith Kids", "Acme", "Zed", "Rose")):
    columns = {
        "colour": ["Green", "Brown", "White"] * 40,
        "brand": list(brands) * 30,
        "amount": [row * 20_011 for row in range(120)],
    }
    problem = pipeline.prepare(SPEC, pa.table(columns))
    values = {name: pa.array(listed) for name, listed in PEOPLE.items()}
    return replace(problem, source=replace(problem.source, personal=values)), pa.table(columns)


@pytest.fixture(scope="module")
def source():
    return problem_of()[0].source


@pytest.mark.parametrize(
    ("columns", "count"),
    [
        ({"customer": [12, 77]}, 1),
        ({"surname": ["GREEN", "Novak"]}, 1),
        ({"email": ["x@example.com; ada@example.org"]}, 1),
        ({"items": [["tea", "Ada@Example.org"], []]}, 1),
        ({"notes": ["call éva kiss on (555) 010-7788.", None]}, 2),
        ({"order": [{"to": {"lines": ["12 Oak Street"]}}]}, 1),
        ({"brand": pa.array(["jun.t@example.org"]).dictionary_encode()}, 1),
        ({"amount": [4111111111111111]}, 1),
        ({"who": ["Okafor", "Lindqvist", "Tanaka", "Novak"]}, 3),
        ({"Ada Okafor": [1], "to=ada@example.org": [0]}, 2),
    ],
)
def test_a_personal_value_is_found_wherever_it_stands(source, columns, count):
    assert personal.disclosed(source, [pa.table(columns)]) == count


@pytest.mark.parametrize(
    "columns",
    [
        {"quantity": [12, 3, 40], "amount": [1234567, 1, 2]},
        {"colour": ["Green", "Brown", "White"], "Green": [0, 1, 0]},
        {"brand": ["Paul Smith Kids", "not given"], "items": [["Rose", "Green"], []]},
        {"customer": range(1, 50), "transaction_id": range(1, 50)},
        {"email": ["nada@example.org", "x.ada@example.org"], "name": ["Tanaka", "Rose Greene"]},
        {"ordered": ["1990-01-02"], "blank": [None]},
    ],
)
def test_a_coincidence_raises_no_alarm(source, columns):
    assert personal.disclosed(source, [pa.table(columns)]) == 0


def test_running_numbers_go_on_from_part_to_part(source):
    parts = [pa.table({"customer": range(first, first + 10)}) for first in (1, 11)]
    assert (personal.disclosed(source, parts), personal.disclosed(source, parts[1:])) == (0, 1)


def test_a_kept_column_of_the_same_names_is_no_coincidence():
    problem, table = problem_of(brands=("Paul Smith", "Ada Okafor", "Jun Tanaka", "Acme"))
    assert personal.disclosed(problem.source, [table]) == 3


def test_text_is_searched_for_what_identifies(source):
    assert personal.disclosed(source, passages=["Page 12: {Rose, Green} 40%\nPaul Smith Kids"]) == 0
    assert personal.disclosed(source, passages=["catalog:\n  to=12 Oak Street: 40\n  'Ada Okafor': 9"]) == 2


def test_every_column_of_a_file_is_read(source, tmp_path):
    (tmp_path / "other.csv").write_text("colour,extra,n\nGreen,ada@example.org,1\nWhite,,2\n")
    assert personal.disclosed(source, personal.cells_in(tmp_path / "other.csv")) == 1


def written(folder, capsys, brands, extra=None):
    problem, table = problem_of(brands)
    parts = [problem.source.encode(table)]
    report = problem.report_on(parts, [extra or table.select([0])], Trace())
    report = replace(report, promises=tuple(one for one in report.promises if one.met or one.key == personal.KEY))
    (folder / "data.csv").write_text("rows")
    report = write_reports(folder, SPEC, report, problem.source)
    terminal.summary(report, folder)
    assert json.loads((folder / "report.json").read_text())["passed"] == report.passed
    return " ".join(promise.finding for promise in report.missed), capsys.readouterr().out


def test_a_value_in_the_data_or_on_the_page_fails_the_run_and_nothing_is_shareable(tmp_path, capsys):
    plain = ("a", "b", "c", "d")
    finding, printed = written(tmp_path, capsys, plain)
    assert not finding and "Shareable" in printed
    finding, printed = written(tmp_path, capsys, plain, pa.table({"name": ["Jun Tanaka"]}))
    assert "The data holds 1 " in finding and "Shareable" not in printed
    finding, printed = written(tmp_path, capsys, ("a", "b", "c", "12 Oak Street"))
    assert "The page holds 1 " in finding and "Shareable" not in printed
