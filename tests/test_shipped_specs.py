from pathlib import Path

import pyarrow.parquet
import pytest

import synthspec
from synthspec.spec.load import SpecLoader, load

SPECS = Path(__file__).parents[1] / "specs"
NAMES = sorted(path.stem for path in SPECS.glob("*.yaml"))
MIN_VIOLATION = {"toy_ifm_di_5_suppressed": 179}


@pytest.mark.parametrize("name", NAMES)
def test_every_spec_and_variant_composes_and_those_without_torch_run(name):
    path = SPECS / f"{name}.yaml"
    for variant in SpecLoader(path).primary.variants:
        assert load(path, {"variant": variant}).source.path.is_file()
    spec = load(path)
    if spec.backend in ("vae", "gan"):
        assert spec.source.path.is_file()
        return
    table, report = synthspec.generate(path)
    assert (report.violation, report.passed) == (MIN_VIOLATION.get(name, 0), name not in MIN_VIOLATION)
    rows = len(table[spec.source.id].unique()) if spec.source.layout == "orders" else len(table)
    assert rows == (spec.rows or report.source.rows)


def test_each_column_of_table_5_has_a_spec_of_its_own():
    variants = SpecLoader(SPECS / "toy.yaml").variants()
    assert len(variants) == 8
    for variant in variants:
        assert load(SPECS / f"toy_{variant}.yaml") == load(SPECS / "toy.yaml", {"variant": variant})


@pytest.mark.parametrize(
    ("override", "solvable"),
    [
        ("constraints.infrequent_support=40", True),
        ("constraints.infrequent_duplicates=30", True),
        ("constraints=ifm_s", False),
    ],
)
def test_the_example_without_a_source_behaves_as_in_the_paper(override, solvable):
    table, report = synthspec.generate(SPECS / "pins.yaml", [override])
    rows = [set(row) for row in table["items"].to_pylist()]
    supports = [sum(set(pair) <= row for row in rows) for pair in ("ab", "bc", "cd")]
    assert (supports == [100, 100, 50], report.status) == (solvable, "exact" if solvable else "infeasible")


def test_the_two_pattern_file_is_what_its_spec_describes():
    shipped = pyarrow.parquet.read_table(SPECS / "data/two_patterns.parquet")
    for table in (shipped, synthspec.generate(SPECS / "two_patterns.yaml")[0]):
        rows = [set(map(int, row)) for row in table["items"].to_pylist()]
        first, last = (sum(set(pattern) <= row for row in rows) for pattern in (range(1, 101), range(901, 1001)))
        assert (first + last, first) == (4000, pytest.approx(2400, abs=100))
