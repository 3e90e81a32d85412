"""The report and the privacy defaults on real baskets, end to end."""

import importlib.util
import logging
from collections import Counter

import numpy as np
import pytest

import synthspec


@pytest.fixture(scope="module")
def groceries(shared):
    lines = (shared / "data" / "groceries.csv").read_text().splitlines()
    return [[item.strip() for item in line.split(",")] for line in lines]


@pytest.fixture(scope="module")
def halves(groceries):
    order = np.random.default_rng(0).permutation(len(groceries) - 1)
    return [[groceries[row] for row in half] for half in np.split(order, 2)]


def missed(report):
    return [promise.key for promise in report.missed]


def test_figures_agree_with_an_independent_scorer(shared, report_on, halves):
    pytest.importorskip("fim")
    found = importlib.util.spec_from_file_location("referee", shared / "referee.py")
    referee = importlib.util.module_from_spec(found)
    found.loader.exec_module(referee)
    source, output = halves[0], halves[0][:500] + halves[1][:3000]
    real, made = ([frozenset(row) for row in side] for side in (source, output))
    expected = referee.score(real, made, "0.5%") | {"near_copies_of_source": referee.near_copies(real, made)}
    report = report_on(source, output, support="0.5%")
    measured = {name: figure.value for name, figure in report.figures.items()}
    measured |= {"rows": report.rows, "frequent": report.mining.frequent}
    assert {name: measured[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_copies_and_independent_items_fail_where_an_unseen_half_passes(report_on, halves):
    source, unseen = halves
    spec = {"support": "0.5%", "validate": {"min_frequency_accuracy": 0.8}}
    rng = np.random.default_rng(0)
    dealt = iter(rng.permutation([item for row in source for item in row]).tolist())
    independent = [list({next(dealt) for _ in row}) for row in source]
    perturbed = [list({*row[:-1], source[rng.integers(len(source))][0]}) for row in source]
    assert missed(report_on(source, unseen, **spec)) == []
    assert missed(report_on(source, source, **spec)) == ["validate.copies", "validate.near_copies"]
    assert "validate.near_copies" in missed(report_on(source, perturbed, **spec))
    assert missed(report_on(source, independent, **spec)) == ["validate.min_frequency_accuracy"]


@pytest.mark.parametrize("backend", ["ifm", "poisson", "mixture"])
def test_a_planted_basket_and_a_planted_rare_item_stay_out(tmp_path, caplog, halves, backend):
    caplog.set_level(logging.INFO, "synthspec")
    planted = [item for item, _ in Counter(item for row in halves[0] for item in row).most_common(12)]
    source = [*halves[0][:1500], planted, ["whole milk", "pregnancy test"]]
    for seed in range(5):
        spec = {"backend": backend, "seed": seed, "support": "2%", "output": {"dir": str(tmp_path), "formats": ["csv"]}}
        table, report = synthspec.generate(spec, source=source)
        rows = [set(row) for row in table["items"].to_pylist()]
        assert report.passed
        assert set(planted) not in rows
        assert not any("pregnancy test" in row for row in rows)
        assert not any(b"pregnancy" in path.read_bytes() for path in tmp_path.iterdir())
    assert "pregnancy" not in caplog.text
