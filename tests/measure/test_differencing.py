"""Subtracting one support from another must say nothing about the row of someone who is an exception."""

import numpy as np
import pyarrow as pa
import pytest

import synthspec
from synthspec import pipeline
from synthspec.spec.load import load

ROWS, COLUMNS = 600, 8
OTHERS = [f"c{number}" for number in range(COLUMNS)]
TABLE = {"source": {"layout": "table"}}
KINDS = ["a rare value", "a rare pair", "two minorities", "columns that agree", "two rare values", "a sum of columns"]


def odd_columns(kind, odd, rng):
    """Columns in which the first `odd` rows are the exception."""
    one, other = rng.random((2, ROWS)) < (0.06 if kind == "two minorities" else 0.7)
    is_odd = np.arange(ROWS) < odd
    return {
        "a rare value": {"a": is_odd},
        "two rare values": {"a": is_odd, "b": is_odd},
        "a rare pair": {"a": one | is_odd, "b": (other & ~one) | is_odd},
        "two minorities": {"a": one | is_odd, "b": (other & ~one) | is_odd},
        "columns that agree": {"a": one | is_odd, "b": one & ~is_odd},
        "a sum of columns": {"a": one | is_odd, "b": (other & ~one) | is_odd, "d": ~(one | other) & ~is_odd},
    }[kind]


def table(kind, secret, odd=1):
    """The odd rows' other values are the bits of `secret`."""
    rng = np.random.default_rng(0)
    values = rng.random((COLUMNS, ROWS)) < 0.5
    values[:, :odd] = (secret >> np.arange(COLUMNS) & 1)[:, None]
    columns = dict(zip(OTHERS, values, strict=True)) | odd_columns(kind, odd, rng)
    return pa.table({name: np.where(cells, "x", "y") for name, cells in columns.items()})


def statistics(data, **spec):
    return pipeline.prepare(load(TABLE | spec, has_data=True), data).statistics


def ranges(source, **spec):
    found = statistics(source, **spec)
    names = [frozenset(found.catalog.names[item] for item in items) for items in found.supports.itemsets.tolist()]
    return dict(zip(names, zip(found.supports.low.tolist(), found.supports.high.tolist(), strict=True), strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_ranges_are_narrow_and_hold_the_true_supports(kind):
    source = table(kind, 0b10110010)
    rows = source.to_pylist()
    before = ranges(source)
    truth = {items: sum(items <= {f"{name}={cell}" for name, cell in row.items()} for row in rows) for items in before}
    assert all(low <= truth[items] <= high < low + 5 for items, (low, high) in before.items())
    assert any(low < high for low, high in before.values())


@pytest.mark.parametrize("kind", KINDS)
def test_the_output_has_the_odd_rows_values_only_by_chance(kind):
    right = []
    for secret in (0b10110010, 0b01001101, 0b11100001):
        source = table(kind, secret)
        output, report = synthspec.generate(TABLE, source=source)
        assert (report.status, report.figures["supports_missed"].value) == ("exact", 0)
        real, marks = source.slice(0, 1).to_pylist()[0], source.column_names[COLUMNS:]
        for row in output.to_pylist():
            if all(row[name] in (real[name], "rare_1") for name in marks):
                right += [row[name] == real[name] for name in OTHERS]
    assert len(right) >= 2 * COLUMNS
    assert np.mean(right) < 0.8


def test_a_range_is_what_the_other_supports_give_whatever_the_odd_row_holds():
    for secret in (0, 255):
        found = ranges(table("a rare value", secret))
        (alone, _), together = found[frozenset(["c0=x"])], found[frozenset(["c0=x", "a=y"])]
        assert together == (alone - 1, alone)


def test_exceptions_are_counted_in_people():
    assert len(statistics(table("a rare pair", 0, odd=4)).ranged)
    common = table("a rare pair", 0, odd=5)
    assert not len(statistics(common).ranged)
    owners = common.append_column("owner", pa.array([f"p{max(row, 4)}" for row in range(ROWS)]))
    assert len(statistics(owners, source={"layout": "table", "person": "owner"}).ranged)


def test_a_threshold_that_the_spec_sets_keeps_every_support_exact():
    assert all(low == high for low, high in ranges(table("a rare pair", 0), support="10%").values())


def test_the_report_counts_the_ranges_and_plots_no_true_support_of_theirs():
    source = table("a rare value", 0)
    found = statistics(source)
    _, report = synthspec.generate(TABLE, source=source)
    assert f"but for {len(found.ranged)} that keep a range" in report.promises[0].claim
    page = repr(report.plots)
    assert any(found.catalog.label(items) in page for items in found.supports.itemsets.tolist() if len(items) > 1)
    assert not any(found.catalog.label(items) in page for items in found.ranged.itemsets.tolist())


@pytest.mark.parametrize("rows", [ROWS, 1000])
def test_an_extracted_spec_keeps_the_ranges(rows):
    source = table("columns that agree", 0)
    shared = synthspec.extract(TABLE, source=source)
    written = {
        frozenset(one["items"]): (one["support"], one.get("up_to", one["support"]))
        for one in shared["source"]["itemsets"]
    }
    assert written == ranges(source)
    assert synthspec.generate(shared | {"rows": rows})[1].status == "exact"
