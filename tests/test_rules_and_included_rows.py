"""`constraints.rules`, `constraints.include` and pins that move a support, recounted with plain Python."""

import json
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import synthspec
from synthspec import SpecError

SPECS = Path(__file__).parents[1] / "specs"
ITEMS = ["milk", "tea", "bread", "jam", "eggs", "soap", "rice", "figs", "kale", "leek", "oats", "peas", "salt", "tofu"]
THRESHOLD = 20


@pytest.fixture(scope="module")
def baskets():
    rng = np.random.default_rng(0)
    held = rng.random((600, len(ITEMS))) < np.linspace(0.3, 0.1, len(ITEMS))
    held[:, 0] |= held[:, 1] & (rng.random(600) < 0.3)
    held[:, 3] |= held[:, 2] & (rng.random(600) < 0.4)
    rows = [[ITEMS[item] for item in np.flatnonzero(row)] for row in held if row.any()]
    return [*rows, ["tea", "saffron"], ["saffron"], *[["caviar", "milk"]] * 12]


@pytest.fixture(scope="module")
def extracted(baskets):
    return synthspec.extract({"support": THRESHOLD}, source=baskets)


@pytest.fixture(params=["source", "extracted", "neither"])
def run(request, baskets, extracted):
    def generate(constraints, **keys):
        spec = {"source": {"support": THRESHOLD}, "extracted": extracted, "neither": {"rows": 500, "catalog": ITEMS}}
        source = baskets if request.param == "source" else None
        table, report = synthspec.generate(spec[request.param] | {"constraints": constraints} | keys, source=source)
        assert report.passed, report.missed
        rows = [frozenset(row) for row in table["items"].to_pylist()]
        if request.param != "neither" and not keys:
            assert_the_others_hold(baskets, rows, report)
        return rows

    return generate


def support(rows, *items):
    return sum(set(items) <= set(row) for row in rows)


def supports(rows):
    return Counter(frozenset(some) for row in rows for size in (1, 2, 3, 4) for some in combinations(row, size))


def released_in(report):
    return {frozenset(label[1:-1].split(", ")) for label in report.owner.released}


def assert_the_others_hold(source, rows, report):
    """Every itemset that is frequent on either side has its real support, unless it is listed or holds one that is."""
    real, made, released = supports(source), supports(rows), released_in(report)
    assert all(
        made[itemset] == count for itemset, count in real.items() if count >= THRESHOLD and itemset not in released
    )
    assert len(released & {itemset for itemset, count in real.items() if count >= THRESHOLD}) < len(real) / 2


def rule(antecedent, consequent, **wanted):
    return {"if": antecedent.split(), "then": consequent.split(), **wanted}


@pytest.mark.parametrize("confidence", [0, 0.15, 0.8, 1])
def test_a_rule_has_its_confidence_to_the_nearest_row(run, confidence):
    rows = run({"rules": [rule("tea", "milk", confidence=confidence)]})
    assert abs(support(rows, "tea", "milk") - confidence * support(rows, "tea")) <= 0.5 < support(rows, "tea")


@pytest.mark.parametrize(("wanted", "low", "high"), [(2, 1.97, 2.03), ({"min": 2.5}, 2.5, 9), ({"max": 0.5}, 0, 0.5)])
def test_a_rule_has_its_lift(run, wanted, low, high):
    rows = run({"rules": [rule("bread", "jam", lift=wanted)]})
    assert low <= support(rows, "bread", "jam") * len(rows) / support(rows, "bread") / support(rows, "jam") <= high


def test_rules_that_share_items_all_hold(run):
    wanted = [("tea", "milk", 0.8), ("milk", "tea", 0.5), ("tea milk", "salt", 0.9), ("salt tofu peas", "rice", 0.6)]
    rows = run({"rules": [rule(one, other, confidence=share) for one, other, share in wanted]})
    for one, other, share in wanted:
        antecedent = support(rows, *one.split())
        assert antecedent >= 5
        assert abs(support(rows, *one.split(), other) - share * antecedent) <= 0.5


def test_a_rule_follows_a_pin_on_its_antecedent(run):
    pin = {"items": ["tea"], "support": 50}
    rows = run({"itemsets": [pin], "rules": [rule("tea", "milk", confidence="80%")]}, seed=1)
    assert (support(rows, "tea"), support(rows, "tea", "milk")) == (50, 40)


def test_a_rule_that_holds_already_releases_nothing(baskets):
    constraints = {"rules": [rule("tea", "milk", confidence={"min": "10%", "max": "90%"})]}
    table, report = synthspec.generate({"support": THRESHOLD, "constraints": constraints}, source=baskets)
    assert report.passed
    assert not report.owner.released
    assert_the_others_hold(baskets, table["items"].to_pylist(), report)


def test_an_infrequent_antecedent_keeps_its_real_support(baskets):
    constraints = {"rules": [rule("caviar", "tea", confidence="50%")]}
    rows = synthspec.generate({"support": THRESHOLD, "constraints": constraints}, source=baskets)[0][
        "items"
    ].to_pylist()
    assert (support(rows, "caviar"), support(rows, "caviar", "tea")) == (12, 6)


def test_a_hidden_rule_shows_its_real_support_in_no_shareable_file(baskets):
    spec = {"support": THRESHOLD, "constraints": {"rules": [rule("bread", "jam", confidence={"max": "10%"})]}}
    shared = synthspec.extract(spec, source=baskets)
    assert not any({"bread", "jam"} <= set(one["items"]) for one in shared["source"]["itemsets"])
    rows = synthspec.generate(shared)[0]["items"].to_pylist()
    assert support(rows, "bread", "jam") <= support(rows, "bread") / 10

    def rules_on_the_page(spec):
        rules = synthspec.generate(spec, source=baskets)[1].plots.rules
        return [one for one in map(str, rules.examples if rules else ()) if "bread" in one and "jam" in one]

    assert rules_on_the_page({"support": THRESHOLD})
    assert not rules_on_the_page(spec)


def test_a_file_is_judged_by_its_own_confidence(baskets, tmp_path):
    (tmp_path / "real.jsonl").write_text("\n".join(map(json.dumps, baskets)))

    def finding(wanted):
        spec = {"support": THRESHOLD, "constraints": {"rules": [rule("tea", "milk", confidence=wanted)]}}
        report = synthspec.validate(spec, tmp_path / "real.jsonl", source=baskets)
        return next(promise.met for promise in report.promises if promise.key == "constraints.rules")

    real = support(baskets, "tea", "milk") / support(baskets, "tea")
    assert finding({"max": round(real + 0.01, 3)})
    assert not finding({"max": round(real - 0.01, 3)})


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
def test_an_item_can_be_moved_to_any_share_and_the_other_items_hold(baskets, share):
    spec = {"support": THRESHOLD, "constraints": {"itemsets": [{"items": ["milk"], "support": share}]}}
    table, report = synthspec.generate(spec, source=baskets)
    rows = table["items"].to_pylist()
    assert report.status == "exact"
    assert abs(support(rows, "milk") - share * len(rows)) < 1
    assert_the_others_hold(baskets, rows, report)
    assert all("milk" in itemset for itemset in released_in(report))


def test_a_cap_that_the_spec_sets_never_gives_way(baskets):
    constraints = {"infrequent_support": THRESHOLD - 1, "itemsets": [{"items": ["milk"], "support": "95%"}]}
    table, _ = synthspec.generate({"support": THRESHOLD, "constraints": constraints}, source=baskets)
    real, made = supports(baskets), supports(table["items"].to_pylist())
    assert all(count < THRESHOLD for itemset, count in made.items() if real[itemset] < THRESHOLD)


INCLUDED = [["tea", "TEST-SKU"], ["TEST-SKU"], ["TEST-SKU"], ITEMS]


@pytest.mark.parametrize(
    "keys", [{}, {"rows": 30}, {"rows": 4}, {"rows": 3_000, "shards": {"rows": 600, "workers": 1}}]
)
def test_included_rows_appear_and_their_new_items_nowhere_else(run, keys):
    rows = Counter(run({"include": INCLUDED}, **keys))
    assert rows[frozenset(ITEMS)] >= 1
    assert {row: count for row, count in rows.items() if "TEST-SKU" in row} == Counter(map(frozenset, INCLUDED[:3]))


@pytest.mark.parametrize("backend", ["trees", "mixture", "poisson"])
def test_included_rows_appear_with_a_sampling_backend_and_a_holdout(baskets, backend):
    spec = {"backend": backend, "rows": 100, "source": {"holdout": "30%"}, "constraints": {"include": INCLUDED}}
    table, report = synthspec.generate(spec, source=baskets)
    assert report.passed
    assert (len(table), support(table["items"].to_pylist(), "TEST-SKU")) == (100, 3)


def test_included_rows_count_towards_the_cap_on_copies(run):
    assert Counter(run({"include": [["milk"]] * 3, "max_duplicates": 3}, rows=200))[frozenset(["milk"])] == 3


def test_including_a_rare_item_does_not_tell_that_the_source_has_it(baskets):
    spec = {"support": THRESHOLD, "constraints": {"include": [["saffron", "rice"]]}}
    table, report = synthspec.generate(spec, source=baskets)
    assert report.passed
    assert [set(row) for row in table["items"].to_pylist() if "saffron" in row] == [{"saffron", "rice"}]
    assert "saffron" not in synthspec.extract(spec, source=baskets)["catalog"]


def test_a_row_that_breaks_a_pattern_of_every_source_row_releases_it(baskets):
    source = [[*row, "bag"] for row in baskets]
    table, report = synthspec.generate({"support": THRESHOLD, "constraints": {"include": [["tea"]]}}, source=source)
    rows = table["items"].to_pylist()
    assert report.passed
    assert ["tea"] in rows
    assert frozenset(["bag"]) in released_in(report)
    assert_the_others_hold(source, rows, report)


def test_a_spec_of_rules_or_rows_alone_names_its_own_items():
    table, _ = synthspec.generate({"rows": 40, "constraints": {"rules": [rule("a", "b", confidence="50%")]}})
    rows = table["items"].to_pylist()
    assert abs(2 * support(rows, "a", "b") - support(rows, "a")) <= 1
    assert synthspec.generate({"rows": 5, "constraints": {"include": [["a", "b"]]}})[1].passed


def test_a_file_that_lacks_an_included_row_misses_the_promise(baskets, tmp_path):
    spec = {"support": THRESHOLD, "constraints": {"include": INCLUDED}}
    synthspec.generate(spec | {"output": {"dir": str(tmp_path)}}, source=baskets)
    assert synthspec.validate(spec, tmp_path / "data.parquet", source=baskets).passed
    more = {"support": THRESHOLD, "constraints": {"include": [*INCLUDED, ["TEST-SKU"]]}}
    report = synthspec.validate(more, tmp_path / "data.parquet", source=baskets)
    assert [promise.key for promise in report.missed] == ["constraints.include"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(1)
    plan, town = rng.choice(["basic", "gold"], 800, p=[0.74, 0.26]), rng.choice(["Bern", "Oslo", "Rome"], 800)
    age = rng.integers(18, 60, 800) + 15 * (plan == "gold")
    return pa.table({"plan": plan, "town": town, "age": age, "pets": rng.choice(["none", "cat", "dog"], 800)})


@pytest.mark.parametrize("extract", [False, True])
def test_a_table_gets_its_included_rows_with_their_very_values(people, extract):
    wanted = [
        {"plan": "TRIAL", "town": "Oslo", "age": 131, "pets": None},
        {"plan": "TRIAL", "town": "Oslo", "age": 130, "pets": None},
        {"plan": "gold", "town": "Bern", "age": 0, "pets": "cat"},
    ]
    include = [[f"{column}={'' if cell is None else cell}" for column, cell in row.items()] for row in wanted]
    spec, source = (synthspec.extract({}, source=people), None) if extract else ({}, people)
    table, report = synthspec.generate(spec | {"constraints": {"include": include}}, source=source)
    assert report.passed, report.missed
    assert all(table.to_pylist().count(row) == 1 for row in wanted)
    assert table["plan"].to_pylist().count("TRIAL") == 2


def test_a_new_value_moves_only_the_supports_of_the_value_that_it_replaces(people):
    include = [["plan=TRIAL", "town=Oslo", "age=40", "pets=cat"]]
    _, report = synthspec.generate({"constraints": {"include": include}}, source=people)
    assert report.passed
    assert 0 < len(report.owner.released) <= 7
    assert all("plan=" in label for label in report.owner.released)


def test_raising_a_table_s_value_leaves_the_other_columns_as_they_are(people):
    spec = {"constraints": {"itemsets": [{"items": ["plan=gold"], "support": "50%"}]}}
    table, report = synthspec.generate(spec, source=people)
    assert report.passed, report.missed
    assert table["plan"].to_pylist().count("gold") == 400
    pairs = [Counter(zip(one["town"].to_pylist(), one["pets"].to_pylist(), strict=True)) for one in (people, table)]
    assert pairs[0] == pairs[1]


def test_orders_get_their_included_baskets_and_rules():
    constraints = {"include": [["P114", "TEST-SKU"]], "rules": [rule("P114", "P123", confidence="60%")]}
    table, report = synthspec.generate(SPECS / "orders.yaml", {"constraints": constraints})
    assert report.passed, report.missed
    rows = [set(row) for row in table.group_by("order_id").aggregate([("sku", "list")])["sku_list"].to_pylist()]
    assert [row for row in rows if "TEST-SKU" in row] == [{"P114", "TEST-SKU"}]
    assert abs(support(rows, "P114", "P123") - 0.6 * support(rows, "P114")) <= 0.5


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"rules": [rule("tea", "milk")]}, "either `confidence` or `lift`"),
        ({"rules": [rule("tea", "milk", confidence=80)]}, "such as 80%"),
        ({"rules": [rule("tea", "milk", lift={"min": 2, "max": 1})]}, "`min` is above `max`"),
        ({"rules": [rule("tea", "tea", confidence=0.5)]}, "under both"),
        ({"rules": [rule("tea", "mlik", confidence=0.5)]}, "Did you mean 'milk'"),
        ({"rules": [rule("saffron", "tea", confidence=0.5)]}, "privacy.rare_items hides"),
        ({"rules": [rule("tea", "milk", lift=9)]}, "its lift is at most"),
        ({"rules": [rule("tea", "milk", confidence=1)], "forbid": [["tea", "milk"]]}, "cannot all hold"),
        ({"include": ["tea", "milk"]}, "a list of rows"),
        ({"include": [["tea", "milk"]], "forbid": [["milk"]]}, "row 1 breaks constraints.forbid"),
        ({"include": [["tea"], ["tea", "x", "y"]], "length": {"max": 2}}, "row 2 breaks constraints.length.max"),
        ({"include": [["tea"]] * 3, "max_duplicates": 2}, "row 3 breaks constraints.max_duplicates"),
        ({"include": [[]]}, "length.min to 0"),
        ({"include": [["tea"]] * 700}, "lists 700 rows"),
    ],
)
def test_what_cannot_hold_is_refused_with_its_cause(baskets, constraints, message):
    with pytest.raises(SpecError, match=message):
        synthspec.generate({"support": THRESHOLD, "constraints": constraints}, source=baskets)


@pytest.mark.parametrize(
    ("row", "message"), [(["plan=gold"], "one value in town, age, pets"), (["plna=gold"], "Did you mean 'plan='")]
)
def test_a_table_s_included_row_must_be_whole(people, row, message):
    with pytest.raises(SpecError, match=message):
        synthspec.generate({"constraints": {"include": [row]}}, source=people)


def test_one_entry_stands_for_a_list_inside_pins_and_rules():
    rule, pin = {"if": "tea", "then": "milk", "confidence": "80%"}, {"items": "tea", "support": 50}
    table, _ = synthspec.generate({"rows": 200, "catalog": ITEMS, "constraints": {"rules": rule, "itemsets": pin}})
    rows = table["items"].to_pylist()
    assert (support(rows, "tea"), support(rows, "tea", "milk")) == (50, 40)


@pytest.mark.parametrize(
    "constraints", [{"include": [["Green tea"]]}, {"itemsets": [{"items": ["Green tea"], "support": 5}]}]
)
def test_a_description_in_place_of_a_code_is_answered_with_the_code(constraints):
    products = [("T-1", "Green tea"), ("M-2", "Oat milk"), ("J-3", "Fig jam")]
    lines = [
        {"order_id": order, "sku": sku, "product": product}
        for order in range(60)
        for sku, product in products[order % 2 : 2 + order % 3]
    ]
    spec = {"source": {"layout": "orders", "id": "order_id", "item": "sku"}, "constraints": constraints}
    with pytest.raises(SpecError, match="values of 'sku', where 'Green tea' is 'T-1'"):
        synthspec.generate(spec, source=lines)


@pytest.mark.parametrize(
    ("name", "ending"),
    [("country=Spian", "Did you mean 'country=Spain'?"), ("country=UK", "'country=UK'."), ("age>30", "whole bin.")],
)
def test_a_hint_for_a_table_compares_values_and_not_column_names(name, ending):
    people = pa.table({"country": ["Spain", "Italy"] * 50, "age": [20 + row % 47 for row in range(100)]})
    spec = {"source": {"layout": "table"}, "constraints": {"itemsets": [{"items": [name], "support": 5}]}}
    with pytest.raises(SpecError) as refusal:
        synthspec.generate(spec, source=people)
    assert ending in str(refusal.value)


def test_rules_hold_in_a_program_that_runs_highs_with_other_threads():
    import highspy

    theirs = highspy.Highs()
    theirs.silent()
    theirs.resetGlobalScheduler(True)
    theirs.setOptionValue("threads", 2)
    theirs.maximize(theirs.addIntegral(0, 1))
    try:
        assert synthspec.generate({"rows": 40, "constraints": {"rules": [rule("a", "b", confidence=0.5)]}})[1].passed
    finally:
        theirs.resetGlobalScheduler(True)


def couples(rows=900):
    """All but eight husbands are men. That number is the difference of two frequent itemsets' supports."""
    rng = np.random.default_rng(2)
    role = rng.choice(["husband", "wife", "single"], rows)
    sex = np.where(role == "single", rng.choice(["m", "f"], rows), np.where(role == "husband", "m", "f"))
    sex[np.flatnonzero(role == "husband")[:8]] = "f"
    return {"role": role, "sex": sex, "town": rng.choice(["Bern", "Oslo", "Rome"], rows)}


@pytest.mark.parametrize("layout", ["table", "extracted", "baskets"])
def test_supports_that_add_up_to_an_infrequent_forbidden_itemset_give_way(layout):
    source, spec = pa.table(couples()), {"support": 60, "max_itemset_size": 3}
    rows = [[f"{column}={cell}" for column, cell in row.items()] for row in source.to_pylist()]
    if layout == "extracted":
        spec, source = synthspec.extract(spec, source=source), None
    forbid = {"constraints": {"forbid": [["role=husband", "sex=f"]]}}
    table, report = synthspec.generate(spec | forbid, source=rows if layout == "baskets" else source)
    assert report.passed, report.missed
    made = [row.get("items") or [f"{column}={cell}" for column, cell in row.items()] for row in table.to_pylist()]
    assert support(rows, "role=husband", "sex=f") == 8
    assert support(made, "role=husband", "sex=f") == 0
    real, found, released = supports(rows), supports(made), released_in(report)
    assert all(found[some] == count for some, count in real.items() if count >= 60 and some not in released)
    assert not any(all("town" in item for item in some) for some in released)


@pytest.mark.parametrize("forbid", [["role=wife", "sex=m"], ["role=single", "sex=m", "town=Bern"]])
def test_a_forbidden_itemset_that_no_source_row_holds_releases_nothing(forbid):
    columns = couples()
    columns["town"][(columns["role"] == "single") & (columns["sex"] == "m") & (columns["town"] == "Bern")] = "Oslo"
    _, report = synthspec.generate({"support": 60, "constraints": {"forbid": [forbid]}}, source=pa.table(columns))
    assert report.passed, report.missed
    assert not report.owner.released


def test_forbidding_an_item_releases_only_its_supersets(baskets):
    table, report = synthspec.generate({"support": THRESHOLD, "constraints": {"forbid": [["tea"]]}}, source=baskets)
    assert report.passed, report.missed
    assert_the_others_hold(baskets, table["items"].to_pylist(), report)
    assert all("tea" in some for some in released_in(report))
