import random
from collections import defaultdict

import pyarrow as pa
import pytest

from synthspec.core.errors import SpecError

# Customer 100 alone buys insulin, in six baskets; twelve others buy milk and tea.
BASKETS = [(100, ["insulin", "milk"])] * 6 + [(101 + k % 12, ["milk", "tea"][: 1 + k % 2]) for k in range(24)]
ITEMS = ["insulin", "milk", "tea"]


def long_file(baskets, person="customer_id"):
    lines = (f"{order},{who},{item}\n" for order, (who, items) in enumerate(baskets) for item in items)
    return f"order_id,{person},product\n" + "".join(lines)


def each(header, line):
    return header + "\n" + "".join(line(order, who, items) + "\n" for order, (who, items) in enumerate(BASKETS))


LONG = {"id": "order_id", "item": "product"}
LAYOUTS = {
    "long": (long_file(BASKETS), LONG),
    "in the key": (long_file(BASKETS, "Member_number"), {"id": ["Member_number", "order_id"]}),
    "cells": (each("order_id,user,items", lambda k, who, items: f"{k},{who},{'|'.join(items)}"), {"item": "items"}),
    "ragged": (each("order_id,customer_id,items", lambda k, who, items: f"{k},{who},{','.join(items)}"), {}),
    "by position": (each("", lambda k, who, items: f"{who},{','.join(items)}"), {"person": "1", "layout": "baskets"}),
    "onehot": (
        each(
            "order_id,CustomerID,insulin,milk,tea",
            lambda k, who, items: f"{k},{who}," + ",".join(str(int(item in items)) for item in ITEMS),
        ),
        {"layout": "onehot"},
    ),
    "table": (each("drug,patient", lambda k, who, items: f"{items[0]},{who}"), {"layout": "table"}),
    "records": ([{"customer": who, "items": items} for who, items in BASKETS], {"layout": "baskets"}),
    "frame": (
        pa.table({"who": [float(who) for who, _ in BASKETS], "items": [items for _, items in BASKETS]}),
        {"layout": "baskets", "person": "who"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_item_that_one_customer_buys_six_times_gets_a_stand_in(load, layout):
    content, options = LAYOUTS[layout]
    source = load(content, rare=5, **options)
    names = " ".join(source.rows.catalog.names)
    assert "milk" in names
    assert "insulin" not in names
    assert (len(source.people), len(set(source.people))) == (30, 13)


def test_the_run_says_which_column_it_took_and_false_counts_rows(load, caplog):
    assert load(long_file(BASKETS), rare=5, **LONG).person == "customer_id"
    assert "people by 'customer_id', which gives 13" in caplog.text
    source = load(long_file(BASKETS), rare=5, person=False, **LONG)
    assert (source.person, source.people, source.rows.catalog.names) == (None, None, tuple(ITEMS))


def test_a_person_column_must_exist_and_hold_single_values(load):
    with pytest.raises(SpecError, match=r"source\.person.*Did you mean 'customer_id'"):
        load(long_file(BASKETS), person="custmer_id", **LONG)
    with pytest.raises(SpecError, match="holds lists"):
        load(LAYOUTS["records"][0], person="items")


def test_a_record_that_names_nobody_is_its_own_person(load):
    who = ["", "", "Guest", "guest", "N/A", "0", "0", "Ann", "ann"]
    assert load(long_file([(one, "a") for one in who]), **LONG).people.tolist() == [0, 1, 2, 3, 4, 5, 5, 6, 6]


def test_people_who_share_a_basket_count_as_one(load):
    text = "order_id,user_id,product\n1,a,x\n1,b,y\n2,b,x\n3,c,x\n3,,y\n4,a,x\n5,c,y\n"
    assert load(text, **LONG).people.tolist() == [0, 0, 1, 0, 1]


def test_people_follow_counts_and_exclusions(load):
    text = "id,user_id,items,count\nt1,a,x|y,2\nt2,b,x,1\nt3,c,y|z,3\nt4,a,x|z,1\n"
    assert load(text, layout="baskets", exclude=["t2"]).people.tolist() == [0, 0, 1, 1, 1, 0]


def test_a_column_of_kinds_of_people_is_no_person(load):
    text = "member,card,plan\n" + "".join(f"{k % 2},{['visa', 'amex', 'jcb'][k % 3]},p{k % 4}\n" for k in range(60))
    assert load(text, layout="table").person is None


@pytest.mark.parametrize(
    ("other", "value", "chosen"),
    [
        ("household_id", lambda order, who: who // 2, "household_id"),
        ("employee_id", lambda order, who: order % 7, "customer_id"),
        ("employee_id", lambda order, who: who % 3, "customer_id"),
        ("visitor_id", lambda order, who: order, "customer_id"),
    ],
)
def test_of_several_columns_the_coarsest_that_groups_people_is_taken(load, other, value, chosen):
    lines = (f"{order},{value(order, order % 40)},{order % 40},tea\n" for order in range(200))
    assert load(f"order_id,{other},customer_id,product\n" + "".join(lines), **LONG).person == chosen


def test_named_items_are_those_of_enough_people_and_a_holdout_takes_whole_people(load, named):
    rng = random.Random(0)
    people = [rng.randrange(60) for _ in range(300)] + [99] * 200
    baskets = [(who, [f"own{who}", f"item{rng.randrange(90)}"]) for who in people]
    everything = named(load(long_file(baskets), holdout="20%", **LONG))
    holders = defaultdict(set)
    for row in everything:
        for item in row:
            holders[item] |= {name for name in row if name.startswith("own")}
    source = load(long_file(baskets), rare=4, holdout="20%", **LONG)
    shown = {name for name in source.rows.catalog.names if not name.startswith("rare_")}
    assert shown == {item for item, row_index in holders.items() if len(row_index) >= 4} != set()
    assert 100 <= len(source.holdout) < 115
    assert len(everything) == sum(f"own{who}" in holders for who in people)


def test_a_person_to_each_row_changes_nothing(load):
    text = long_file([(500 - order, items) for order, (_, items) in enumerate(BASKETS)])
    with_person, without = (load(text, rare=5, holdout="20%", person=person, **LONG) for person in (None, False))
    assert (with_person.person, with_person.digest) == ("customer_id", without.digest)


def test_a_guest_may_return_as_often_as_a_customer_does(load):
    baskets = [*BASKETS, *[("", ["morphine", "bag"])] * 6, *[("", ["bag"])] * 24]
    assert load(long_file(baskets), rare=5, **LONG).rows.catalog.names == ("bag", "milk", "tea", "rare_1", "rare_2")
