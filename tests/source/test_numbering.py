"""No one person's value shows in the form or the range of new ids and stand-ins, and none of them is a real one."""

import datetime as dt
import re

import numpy as np
import pyarrow as pa
import pytest

import synthspec

PEOPLE, ROWS_EACH = 120, 6
PERSON = np.arange(PEOPLE * ROWS_EACH) % PEOPLE
ROW = np.arange(len(PERSON))
ORDERS = {"layout": "orders", "id": "order_id", "item": "sku", "person": "customer_id"}
TABLE = {"layout": "table", "person": "customer_id"}


def letters(number):
    return "".join("ABCDEFGHIJKLMNOP"[number * 40_503 >> shift & 15] for shift in range(0, 20, 4))


def source(**columns):
    rng = np.random.default_rng(0)
    usual = {"order_id": ROW + 1, "customer_id": PERSON + 1, "sku": rng.integers(10, 20, len(ROW))}
    # The first person buys what nobody else does.
    usual["sku"][0] = 20
    return pa.table(usual | columns)


def with_own(table, name, values):
    """With the first person's first cells of this column replaced."""
    cells = table[name].to_pylist()
    cells[: len(values) * PEOPLE : PEOPLE] = values
    return table.set_column(table.column_names.index(name), name, pa.array(cells, table[name].type))


def made(table, layout, name, **spec):
    told = {"columns": {name: "personal"}} if name in ("ref", "staff", "born") else {}
    output, report = synthspec.generate({"source": layout | told, "backend": "poisson"} | spec, source=table)
    assert not [one.key for one in report.missed if one.key == "source.columns.personal"]
    return output[name].drop_null()


def outline(cells):
    """The type, the forms, and the first two characters of the least and of the greatest."""
    words = sorted(map(str, cells.to_pylist()), key=lambda word: (len(word), word))
    forms = {re.sub(r"\d", "#", re.sub(r"(?<=Z)[A-Y].*", "?", word)) for word in words}
    return cells.type, forms, *(re.sub(r"^\D*?0*(?=[1-9])", "", word)[:1] for word in (words[0], words[-1]))


CASES = {
    "a customer's number": (TABLE, "customer_id", PERSON + 1, [7_654_321] * ROWS_EACH),
    "a number too long to count past": (TABLE, "customer_id", PERSON + 1, [9 * 10**18] * ROWS_EACH),
    "a code": (TABLE, "ref", [f"LC-{one:06}" for one in PERSON], ["LC-765432"] * ROWS_EACH),
    "a code like its stand-ins": (TABLE, "ref", [f"+{letters(one)}" for one in ROW], ["ref_765432"]),
    "the numbers of rows": (TABLE, "order_id", ROW + 1, range(70_000, 70_006)),
    "a date of birth": (TABLE, "born", [dt.date(1950 + one % 50, 5, 3) for one in PERSON], [dt.date(1899, 5, 3)] * 6),
    "an order's number": (ORDERS, "order_id", ROW + 1, [4_321]),
    "the padding of orders": (ORDERS, "order_id", [f"S{one:04}" for one in ROW], [f"S{one:09}" for one in range(6)]),
    "orders in letters": (ORDERS, "order_id", [letters(one) for one in ROW], [f"ZZAA{one}" for one in "ABCDEF"]),
    "a long customer number": (ORDERS, "customer_id", PERSON + 10**9, [10**14] * ROWS_EACH),
    "a product's number": (ORDERS, "sku", source()["sku"], [7_654_321]),
    "a product in letters": (ORDERS, "sku", source()["sku"].cast(pa.string()), ["POST"]),
    "a rare code": (ORDERS, "reason_code", np.where(PERSON < 8, 10 + PERSON, ROW // 7 % 3), [7_654_321]),
}


@pytest.mark.parametrize(("layout", "name", "cells", "own"), CASES.values(), ids=CASES)
def test_one_persons_value_changes_neither_form_nor_range(layout, name, cells, own):
    table = source(**{name: cells})
    usual, other = (made(one, layout, name, rows=4 * len(ROW)) for one in (table, with_own(table, name, list(own))))
    assert outline(usual) == outline(other)
    assert not {*other.to_pylist()} & {*own}


def test_one_of_the_staff_does_not_decide_the_range_however_many_customers_they_serve():
    staff = np.random.default_rng(0).integers(501, 513, len(ROW))
    usual, other = (made(source(staff=one), ORDERS, "staff") for one in (staff, np.where(staff == 512, 950, staff)))
    assert outline(usual) == outline(other)


@pytest.mark.parametrize(("layout", "name"), [(TABLE, "customer_id"), (TABLE, "order_id"), (ORDERS, "order_id")])
def test_a_real_id_among_the_new_ones_is_one_gap_of_many(layout, name):
    def ids(own):
        return np.unique(
            made(with_own(source(), name, [own] * (ROWS_EACH if name == "customer_id" else 1)), layout, name)
        )

    usual = ids(10**6)
    other = ids(real := int(usual[40]))
    assert real not in other and len({*usual} ^ {*other}) == 2
    assert other[-1] - other[0] == pytest.approx(2 * len(other), rel=0.1)


def test_a_long_run_of_one_customers_orders_leaves_no_hole():
    def ids(first):
        table = source(customer_id=np.where(ROW < 40, 1, PERSON + 1), order_id=np.where(ROW < 40, first, 0) + ROW)
        return np.unique(made(table, ORDERS, "order_id"))

    usual = ids(10**6)
    assert np.array_equal(usual, ids(usual[0] + 64 * 3 + 10))


def test_the_gaps_are_the_same_for_every_seed_and_cannot_be_known_without_the_source():
    def ids(table, seed):
        return made(table, TABLE, "customer_id", seed=seed).to_pylist()

    assert ids(source(), 0) == ids(source(), 1) != ids(source(sku=source()["sku"][::-1]), 0)


def test_the_values_of_another_personal_column_leave_no_mark():
    theirs = 1000 + 3 * PERSON
    assert made(source(member_id=theirs), TABLE, "customer_id").to_numpy().max() < 1000 + 3 * PEOPLE


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s")])
def test_a_large_output_does_not_show_a_birthday_as_the_one_that_it_lacks(kind):
    born = pa.array([dt.date(1950 + one // 12, 1 + one % 12, 3) for one in ROW]).cast(kind)
    table, layout = source(born=born).select(["born", "sku"]), {"layout": "table", "person": False}
    usual = made(table, layout, "born", rows=200_000).unique()
    other = made(with_own(table, "born", [usual[0].as_py()]), layout, "born", rows=200_000).unique().to_pylist()
    assert usual[0].as_py() not in other and max(other).year < 1900 and len(other) < 0.6 * 36_500
