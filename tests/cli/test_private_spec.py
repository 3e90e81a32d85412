"""What `init` declares of a table's columns under privacy.epsilon."""

from datetime import date, timedelta

import numpy as np
import pytest
import yaml

from synthspec.cli import execute


@pytest.fixture
def declare(tmp_path):
    def declared(**columns):
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        (tmp_path / "t.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
        options = ["privacy.epsilon=1", "source.layout=table", "-o", str(tmp_path / "t.yaml")]
        assert execute(["init", str(tmp_path / "t.csv"), *options]) == 0
        return yaml.safe_load((tmp_path / "t.yaml").read_text("utf-8"))["source"]["columns"]

    return declared


def test_a_range_is_rounded_to_its_spread_and_hides_an_outlier(declare):
    rng = np.random.default_rng(0)
    columns = declare(
        year=[1066, *rng.integers(1928, 2012, 999)],
        east=rng.uniform(-118.28, -117.93, 1_000).round(3),
        age=rng.integers(17, 91, 1_000),
        pay=rng.integers(100, 1_235, 1_000),
    )
    ranges = [how["range"] for how in columns.values()]
    assert ranges == [["1920", "2020"], ["-118.300", "-117.900"], ["17", "90"], ["100", "1300"]]


@pytest.mark.parametrize(("days", "ends"), [(40, ["2021-02-01", "2021-03-31"]), (300, ["2021-01-01", "2021-12-31"])])
def test_dates_that_fill_little_of_their_years_get_whole_months(declare, days, ends):
    dates = [date(2021, 2, 10) + timedelta(row % days) for row in range(1_000)]
    assert declare(seen=dates, plan="ab" * 500)["seen"]["range"] == ends


def test_a_column_that_a_formula_gives_is_kept(declare):
    net, tax = np.random.default_rng(0).integers(10, 90, (2, 1_000))
    columns = declare(net=net, tax=tax, gross=net + tax)
    assert 150 < int(columns["gross"]["range"][1]) <= 180


def test_a_scale_with_a_rare_grade_is_a_range_and_codes_are_listed(declare):
    grades = [1, 2, 3, 4, 6] * 100
    columns = declare(grade=[*grades, 5], zip=[*sorted(grades), 5], size=[1, 2, 9, 9, 2] * 100 + [1])
    assert [next(iter(how)) for how in columns.values()] == ["range", "values", "values"]
