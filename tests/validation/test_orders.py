"""The report on order lines: the gate on histories, the figures, and what the page gives away."""

import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import synthspec
from synthspec import pipeline
from synthspec.core.errors import SpecError
from synthspec.models.model import Trace
from synthspec.output import verdict
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.spec.load import load
from synthspec.validation import order_columns, orders

SOURCE = {"layout": "orders", "id": "order_id", "item": "product", "person": "customer_id"}
SPEC = {"source": SOURCE, "support": "5%"}
FIGURES = {
    "month_distance", "order_value_distance", "order_lines_distance", "orders_per_person_distance",
    "order_gap_distance", "repeat_purchase_distance", "returns_error",
}  # fmt: skip


def shop(seed, customers=250, products=25):
    """Short baskets from a small range, so that no single order tells whose it is."""
    rng, lines, order = np.random.default_rng(seed), [], 1000
    for customer in range(customers):
        taste = rng.dirichlet(np.full(products, 0.6))
        for _ in range(rng.geometric(0.12)):
            order, sign = order + 1, -1 if rng.random() < 0.08 else 1
            time = datetime(2024, 1, 1, 9) + timedelta(days=int(rng.integers(360)), minutes=int(rng.integers(500)))
            for product in rng.choice(products, rng.integers(1, 3), replace=False, p=taste).tolist():
                quantity = sign * int(rng.geometric(0.5))
                lines.append([order, 5000 + customer, time, f"good {product}", quantity, 1.5 + product])
    names = ["order_id", "customer_id", "ordered_at", "product", "quantity", "unit_price"]
    return [dict(zip(names, line, strict=True)) for line in lines]


REAL = shop(0)


def renamed(lines):
    return [line | {"order_id": 99_999 - line["order_id"], "customer_id": 9999 - line["customer_id"]} for line in lines]


@pytest.fixture
def check(tmp_path):
    def check(lines, **spec):
        pyarrow.csv.write_csv(pa.Table.from_pylist(lines), tmp_path / "other.csv")
        return synthspec.validate(SPEC | spec, tmp_path / "other.csv", source=pa.Table.from_pylist(REAL))

    return check


def promise(report, key):
    return next(promise for promise in report.promises if promise.key == key)


def test_a_copy_under_new_ids_fails_though_its_orders_are_ordinary(check):
    report = check(renamed(REAL))
    assert promise(report, "validate.histories") in report.missed
    assert promise(report, "validate.copies").met and promise(report, "validate.near_copies").met
    assert verdict.privacy(report).tone == "bad"
    assert {report.figures[name].value for name in FIGURES} == {0}
    assert not promise(check(renamed(REAL), validate={"histories": False}), "validate.histories").binding


@pytest.mark.parametrize("edit", ["dropped", "swapped", "a fifth"])
def test_an_edited_copy_fails(check, edit):
    rng = np.random.default_rng(1)
    lines = {
        "dropped": [line for line in REAL if rng.random() > 0.15],
        "swapped": [line | {"product": f"good {rng.integers(25)}"} if rng.random() < 0.15 else line for line in REAL],
        "a fifth": [line for line in REAL if line["customer_id"] % 5 == 0]
        + [line | {"order_id": line["order_id"] + 20_000} for line in shop(1) if line["customer_id"] % 5],
    }[edit]
    assert not promise(check(renamed(lines)), "validate.histories").met


@pytest.mark.parametrize(("seed", "customers", "holdout"), [(1, 250, None), (2, 60, None), (3, 700, "30%")])
def test_unseen_customers_pass_and_are_good_enough(check, seed, customers, holdout):
    report = check(shop(seed, customers), source=SOURCE | {"holdout": holdout}, validate={"detection": False})
    assert promise(report, "validate.histories").met
    assert not [name for name in [*FIGURES, "near_copies_of_histories"] if report.figures[name].is_far_off]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("month_distance", lambda line: {"ordered_at": line["ordered_at"].replace(month=3)}),
        ("order_value_distance", lambda line: {"unit_price": 2 * line["unit_price"]}),
        ("returns_error", lambda line: {"quantity": abs(line["quantity"])}),
        ("order_lines_distance", lambda line: {"order_id": line["order_id"] * 100 + int(line["unit_price"])}),
        ("orders_per_person_distance", lambda line: {"customer_id": line["order_id"] % 250}),
        ("repeat_purchase_distance", lambda line: {"customer_id": line["order_id"] % 250}),
        ("order_gap_distance", lambda line: {"customer_id": line["ordered_at"].month}),
    ],
)
def test_each_figure_sees_its_fault(check, name, change):
    report = check([line | change(line) for line in shop(1)], validate={f"max_{name}": 0.1})
    assert report.figures[name].is_far_off
    assert not promise(report, f"validate.max_{name}").met
    assert report.figures[name].phrase in verdict.fidelity(report).detail


def test_revenue_by_month_is_that_of_the_lines(check):
    lines = shop(1)
    plot = check(lines, privacy={"rare_items": 1}).plots.orders[0]
    revenue = np.bincount(
        [line["ordered_at"].month - 1 for line in REAL], [n["quantity"] * n["unit_price"] for n in REAL]
    )
    assert plot.labels[:2] == ("2024-01", "2024-02")
    assert plot.source == pytest.approx(revenue / revenue.sum())


def test_a_gate_on_orders_needs_orders():
    with pytest.raises(SpecError, match=r"needs source\.layout: orders"):
        synthspec.generate({"validate": {"max_returns_error": 0.1}}, source=[["a", "b"]] * 20)


def test_an_order_with_two_times_or_customers_breaks_a_promise_in_any_part():
    ready = pipeline.prepare(load(SPEC, has_data=True), pa.Table.from_pylist(REAL))
    first, second = shop(1, 100), shop(2, 100)
    first.append(first[0] | {"customer_id": 1})
    second.append(second[0] | {"ordered_at": datetime(2024, 5, 5)})
    tables = list(map(pa.Table.from_pylist, (first, second)))
    report = ready.report_on(list(map(ready.source.encode, tables)), tables, Trace())
    assert promise(report, "source.layout").finding == "Broken by 2 orders."


def test_a_run_passes_and_gives_nothing_of_an_outlier_away(tmp_path):
    lines = [
        line | {"country": ["Spain", "Italy"][line["customer_id"] % 2], "description": f"Tin of {line['product']}"}
        | {"note": ["gift", None, None][line["order_id"] % 3]}
        for line in REAL
    ]  # fmt: skip
    theirs = {"customer_id": 7777, "country": "Tuvalu", "note": "leave it with Mrs Okonkwo"}
    for number in range(8):
        order = theirs | {"order_id": 8000 + number, "ordered_at": datetime(2019, 6, 3 + number, 3, 17)}
        lines.append(lines[0] | order | {"quantity": 80_995, "unit_price": 4321.87})
        lines.append(lines[0] | order | {"product": "zither", "description": "Engraved harp", "unit_price": 4321.87})
    source = pa.Table.from_pylist(lines)
    result = pipeline.run(load(SPEC | {"output": {"dir": tmp_path / "out"}}, has_data=True), source)
    report, data = result.report, result.table.to_pydict()
    assert report.passed and promise(report, "validate.histories").met and promise(report, "source.layout").met
    page = (tmp_path / "out/report.html").read_text()
    assert all(plot.title in page for plot in report.plots.orders) and len(report.plots.orders) == len(FIGURES)
    labels = " ".join(label for plot in report.plots.orders for label in plot.labels)
    for text in (page, repr(data), json.dumps(synthspec.extract(SPEC, source=source))):
        assert not [word for word in ("Tuvalu", "Okonkwo", "zither", "harp", "80995", "4321.87") if word in text]
    assert "2019" not in labels and ",000" not in labels
    assert max(report.plots.orders[0].source) < 0.2
    assert max(data["quantity"]) < 50 and max(data["unit_price"]) < 50 and min(data["ordered_at"]).year > 2022


def test_one_customer_with_many_large_orders_does_not_show_in_their_month(tmp_path):
    theirs = REAL[0] | {"customer_id": 1, "ordered_at": datetime(2024, 6, 6), "quantity": 500}
    source = pa.Table.from_pylist([*REAL, *(theirs | {"order_id": number} for number in range(60))])
    pyarrow.csv.write_csv(pa.Table.from_pylist(shop(1)), tmp_path / "other.csv")
    months = synthspec.validate(SPEC, tmp_path / "other.csv", source=source).plots.orders[0]
    assert months.source[5] < 1.3 * np.median(months.source)


def test_a_renamed_person_column_does_not_slip_past_the_gate(check):
    nameless = [{name: cell for name, cell in line.items() if name != "customer_id"} for line in REAL]
    assert "validate.histories" not in {promise.key for promise in check(nameless).promises}
    report = check([line | {"client": real["customer_id"]} for line, real in zip(nameless, REAL, strict=True)])
    assert promise(report, "validate.histories") in report.missed


def with_columns(seed, customers=250):
    """A column at each level, of numbers, words and dates."""
    rng, lines = np.random.default_rng(seed), shop(seed, customers)
    for line in lines:
        line["discount"] = float(rng.choice([0, 0.05, 0.1, 0.25], p=[0.6, 0.2, 0.1, 0.1]))
        line["seen"] = round(float(rng.random()), 3)
        line["shipped_at"] = line["ordered_at"] + timedelta(days=1 + line["order_id"] % 3)
        line["channel"] = ["web", "shop", None][line["order_id"] // 3 % 3]
        line["tier"] = ["gold", "plain", "plain"][line["customer_id"] % 3]
        line["aisle"] = "ABC"[int(line["unit_price"]) % 3]
        line["email"] = f"c{line['customer_id']}@shop.test" if line["customer_id"] % 4 else None
    return pa.Table.from_pylist(lines)


@pytest.fixture(scope="module")
def unlike():
    ready = pipeline.prepare(load(SPEC, has_data=True), with_columns(0))

    def unlike(table):
        return order_columns.compare(ready.source, orders.recount(ready.source, [table], 1, None).lines, 5)

    return unlike


@pytest.mark.parametrize(("seed", "customers"), [(1, 8), (2, 40), (3, 250), (4, 1000)])
def test_no_column_of_unseen_customers_is_unlike_the_sources(unlike, seed, customers):
    assert unlike(with_columns(seed, customers)).value == 0


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("discount", lambda place, cell: 18.0 * (place % 50 == 0)),
        ("discount", lambda place, cell: 100 * cell),
        ("seen", lambda place, cell: 45.0 if place % 15 == 0 else cell),
        ("seen", lambda place, cell: cell if place % 8 else None),
        ("shipped_at", lambda place, cell: cell + timedelta(days=2)),
        ("channel", lambda place, cell: cell or "web"),
        ("tier", lambda place, cell: "rare_1" if cell == "gold" else cell),
        ("aisle", lambda place, cell: "A"),
        ("email", lambda place, cell: cell if place < 100 else None),
    ],
)
def test_a_broken_column_is_named_at_any_level(unlike, name, change):
    table = with_columns(1)
    cells = pa.array([change(*one) for one in enumerate(table[name].to_pylist())])
    found = unlike(table.set_column(table.column_names.index(name), name, cells))
    assert (found.value, found.note) == (1, f"See {name!r}.") and found.is_far_off


def test_a_run_that_breaks_a_column_fails_unless_its_spec_allows_that(monkeypatch, tmp_path):
    source = with_columns(0, 120)
    table, report = synthspec.generate(SPEC, source=source)
    assert report.passed and promise(report, "source.columns").met and max(table["seen"].to_pylist()) <= 1

    monkeypatch.setattr(Ordered, "values", lambda self, steps, filled: pa.array(steps, mask=~filled).cast("double"))
    report = pipeline.run(load(SPEC | {"output": {"dir": tmp_path}}, has_data=True), source).report
    assert [one.key for one in report.missed] == ["source.columns"] and "'discount'" in report.missed[0].finding
    assert json.loads((tmp_path / "report.json").read_text())["fidelity"]["unlike_columns"] == 3
    assert synthspec.generate(SPEC | {"validate": {"max_unlike_columns": 3}}, source=source)[1].passed


def test_what_a_higher_threshold_of_privacy_hides_fails_no_column():
    report = synthspec.generate(SPEC | {"support": "10%", "privacy": {"rare_items": 70}}, source=with_columns(0, 120))[
        1
    ]
    assert promise(report, "source.columns").met
