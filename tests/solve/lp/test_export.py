import io
from dataclasses import replace

import highspy
import pyarrow.parquet as pq
import pytest

from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.solve import lp
from synthspec.spec.schema import IfmOptions
from tests.solve.lp.cases import baskets, mined, pins, solve
from tests.solve.lp.test_paper import toy

SOURCE = baskets()


def solved_file(instance, rows, folder):
    (folder / "model.lp").write_bytes(lp.extra_files(instance, rows, IfmOptions(export_lp=True))["model.lp"])
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(folder / "model.lp")) == highspy.HighsStatus.kOk
    highs.run()
    return highs.getObjectiveValue(), highs.getLp()


def relaxed(instance, rows, **options):
    file = lp.extra_files(instance, rows, IfmOptions(relaxed=True, **options))["relaxed.parquet"]
    table = pq.ParquetFile(io.BytesIO(file)).read()
    return {tuple(row["items"]): row["duplicates"] for row in table.to_pylist()}, table.schema.metadata[b"optimal"]


def test_no_files_unless_asked_for():
    assert lp.extra_files(toy(None, {}), Itemsets.of(), IfmOptions()) == {}


def test_the_lp_file_has_the_same_optimum_and_safe_names(tmp_path):
    instance = toy(210, {"max_duplicates": 100})
    catalog = Catalog.of(["whole milk", "a: x <= 1\nend\\", "é", "long" * 100])
    instance = replace(instance, rules=replace(instance.rules, catalog=catalog))
    optimum, model = solved_file(instance, solve(instance)[0], tmp_path)
    assert optimum == 50
    assert any(name.startswith("duplicates_") and name.endswith("(whole_milk,u00e9)") for name in model.col_names_)
    assert max(map(len, model.col_names_ + model.row_names_)) <= 255


def test_with_many_items_the_lp_file_is_over_the_rows_written(tmp_path):
    optimum, model = solved_file(mined(SOURCE, 200), SOURCE, tmp_path)
    assert optimum == 0
    assert sum(name.startswith("duplicates_") for name in model.col_names_) == len(SOURCE.distinct()[0])


def test_the_relaxed_optimum_can_be_fractional():
    instance = pins(
        3, 2, {(0,): 1, (1,): 1, (2,): 1}, suppressed=Itemsets.of([(0,), (1,), (2,), (0, 1, 2)]), min_length=0
    )
    halves = dict.fromkeys([(), ("a", "b"), ("a", "c"), ("b", "c")], 0.5)
    rows, trace = solve(instance)
    assert trace.infeasible
    assert relaxed(instance, rows) == (halves, b"true")


@pytest.mark.parametrize("effort", [1, 1e-9])
def test_the_relaxed_optimum_meets_the_supports_whatever_the_budget(effort):
    instance = mined(SOURCE, 100)
    duplicates, optimal = relaxed(instance, SOURCE, effort=effort)

    def support(itemset):
        names = {SOURCE.catalog.names[item] for item in itemset}
        return sum(copies for items, copies in duplicates.items() if names <= set(items))

    assert optimal == b"true"
    assert support(()) == pytest.approx(len(SOURCE))
    assert list(map(support, instance.itemsets.tolist())) == pytest.approx(instance.low.tolist())
    assert max(map(support, instance.border.tolist())) <= instance.border_cap + 1e-6


def test_an_unproved_relaxation_says_so():
    instance = mined(SOURCE, 100, max_length=2)
    assert relaxed(instance, solve(instance, effort=0.01)[0], effort=1e-9)[1] == b"false"
