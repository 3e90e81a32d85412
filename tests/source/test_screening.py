import pytest

from synthspec.core.errors import SpecError

EMAILS = [f"reader{k}@example.org" for k in range(15)]
LONG = {"layout": "long", "id": "order", "item": "product"}


def orders(header, line):
    return header + "\n" + "".join(f"{line(k)}\n" for k in range(90))


@pytest.mark.parametrize("rare", [0, 5])
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ([["tea", "milk", "ann@example.org"]] * 20, {}),
        (orders("order,product", lambda k: f"{k},tea\n{k},milk\n{k},ann@example.org"), {}),
        (orders("tea,milk,ann@example.org", lambda k: f"1,{k % 2},1"), {}),
    ],
    ids=["baskets", "long", "onehot"],
)
def test_an_item_that_is_an_email_gets_a_stand_in_however_common(load, content, options, rare, caplog):
    source = load(content, rare=rare, **options)
    assert source.rows.catalog.names == ("milk", "tea", "rare_1")
    assert [values.to_pylist() for values in source.personal.values()] == [["ann@example.org"]]
    assert "ann@" not in caplog.text + repr(source.columns)


def test_an_item_column_can_be_marked_personal_or_kept(load):
    text = orders("order,product", lambda k: f"{k // 2},{'xy'[k % 2]}")
    source = load(text, rare=5, columns={"product": "personal"})
    assert (source.layout, source.rows.catalog.names) == ("long", ("rare_1", "rare_2"))
    assert (source.personal["product"].to_pylist(), source.columns[1].use) == (["x", "y"], "stand-ins")
    kept = load(text.replace("x", "desk@example.org"), rare=5, columns={"product": "text"}, **LONG)
    assert (kept.rows.catalog.names, kept.personal) == (("desk@example.org", "y"), {})


def test_every_column_is_accounted_for_and_unused_personal_values_are_listed(load):
    text = orders("order,customer_id,product,price,n", lambda k: f"{k // 2},C{k // 2 % 9},{'xy'[k % 2]},1.5,2")
    source = load(text, count="n", **LONG)
    assert [use.use for use in source.columns] == ["key", "left out", "items", "left out", "count"]
    assert {name: len(values) for name, values in source.personal.items()} == {"customer_id": 9}
    assert load("milk,tea\nmilk\ntea,jam,milk\n").columns == ()


@pytest.mark.parametrize("options", [LONG, {"layout": "table", "columns": {"k7": "drop"}}], ids=["long", "table"])
def test_a_personal_column_that_repeats_is_the_person_whatever_its_name(load, options):
    source = load(orders("order,product,k7", lambda k: f"{k},{'xy'[k % 2]},{EMAILS[k % 15]}"), **options)
    assert (source.person, len(set(source.people))) == ("k7", 15)
    assert (source.personal["k7"].to_pylist(), source.columns[2].use) == (EMAILS, "left out")


def test_no_column_is_published_under_a_persons_value(load):
    text = orders("plan,ann@example.org", lambda k: f"{'ab'[k % 2]},{'xyz'[k % 3]}")
    with pytest.raises(SpecError, match="name of column 2") as refusal:
        load(text, layout="table", header=True)
    assert "ann@" not in str(refusal.value)
    dropped = load(text, layout="table", columns={"ann@example.org": "drop"})
    assert [use.name for use in dropped.columns] == ["plan", "column 2"]
