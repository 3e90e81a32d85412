"""Files as other programs export them."""

import pytest

from synthspec.source.detection import detect
from synthspec.source.formats import open_container
from synthspec.source.plan import DoubtError
from synthspec.spec.source import SourceOptions


def plan_of(origin, **keys):
    options = SourceOptions(**keys)
    return detect(open_container(origin, options), options)


def test_orders_are_found_like_a_long_file_but_only_when_asked_for():
    rows = [{"order_id": n // 2, "product": f"p{n % 7}", "price": n / 4, "customer": n % 5} for n in range(60)]
    plan = plan_of(rows, layout="orders", id="order_id", columns={"price": {"bins": 3}})
    assert (plan.layout, plan.items, plan.unused) == ("orders", ("product",), ("price", "customer"))
    assert plan.people == ("customer",)
    assert plan_of(rows, id="order_id").layout == "long"
    with pytest.raises(DoubtError) as doubt:
        plan_of(rows, layout="orders")
    assert (doubt.value.likely.layout, doubt.value.likely.keys) == ("orders", ("order_id",))
