"""Exports of other shapes than the grocer's."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import synthspec
from tests.sample_orders import grocer


@pytest.fixture(scope="module")
def real():
    return grocer(people=120, items=30).to_pandas()


def generated(lines, rare=5, **source):
    spec = {"source": {"layout": "orders", "id": "order_id", "item": "sku"} | source, "backend": "poisson"}
    table = pa.Table.from_pandas(lines, preserve_index=False)
    made, report = synthspec.generate(spec | {"privacy": {"rare_items": rare}}, source=table)
    assert made.schema.equals(table.schema) and report.rows == len(made.group_by(spec["source"]["id"]).aggregate([]))
    return made.to_pandas(), report


def test_an_order_that_is_known_by_its_person_and_day_stays_one_order(real):
    lines = real.dropna().assign(day=real["ordered_at"].dt.date)[["customer_id", "day", "sku"]]
    _, report = generated(lines, id=["customer_id", "day"])
    assert report.rows == len(lines.groupby(["customer_id", "day"]))


def test_a_price_for_the_whole_line_is_a_multiple_of_the_unit_price(real):
    made, _ = generated(
        real.assign(price=(real["qty"] * real["unit_price"]).round(2))[["order_id", "sku", "qty", "price"]]
    )
    assert set((made["price"] / made["qty"]).round(2)) <= set(real["unit_price"])


def test_a_tax_and_a_discount_in_money_follow_the_line(real):
    gross = (real["qty"] * real["unit_price"]).round(2)
    lines = real[["order_id", "sku", "qty", "unit_price"]].assign(saved=(gross * real["discount"]).round(2))
    lines["net"] = (gross - lines["saved"]).round(2)
    made, _ = generated(lines.assign(tax=(0.2 * lines["net"]).round(2)))
    gross = made["qty"] * made["unit_price"]
    assert np.allclose(made["net"], gross - made["saved"]) and np.allclose(made["tax"], 0.2 * made["net"], atol=0.006)
    assert (made["saved"] / gross).between(0, 0.27).all() and made["saved"].any()


def test_dates_and_their_parts_agree_with_the_time(real):
    time = real["ordered_at"].dt
    later = time.normalize() + pd.to_timedelta(1 + time.minute % 3, "D")
    lines = real[["order_id", "sku"]].assign(date=time.date, clock=time.time, month=time.month, shipped=later.dt.date)
    made, _ = generated(lines)
    placed = pd.to_datetime(made["date"].astype(str) + " " + made["clock"].astype(str))
    assert placed.is_monotonic_increasing and placed.dt.hour.between(8, 20).all()
    assert (made["month"] == placed.dt.month).all()
    assert set((pd.to_datetime(made["shipped"]) - placed.dt.normalize()).dt.days) == {1, 2, 3}


def test_cells_that_only_a_first_line_has_come_back_so(real):
    lines = real[["order_id", "sku", "line_total"]].copy()
    lines["total"] = real.groupby("order_id")["line_total"].transform("sum").round(2).where(real["line_no"] == 1)
    made, _ = generated(lines)
    assert (made["total"].isna() == made["order_id"].duplicated()).all()
    assert np.allclose(made["total"].dropna(), made.groupby("order_id", sort=False)["line_total"].sum())


def test_a_little_dirt_leaves_a_column_its_level_and_the_spec_can_name_another(real):
    lines = real[["order_id", "sku", "product"]].copy()
    lines.loc[::60, "product"] = "damaged"
    assert "damaged" not in set(generated(lines)[0]["product"])
    assert "damaged" in set(generated(lines, columns={"product": {"level": "line"}})[0]["product"])


def test_line_ids_notes_and_staff_are_made_up(real):
    number = real["order_id"].str[3:].astype(int)
    staff = np.array(["Anna Meyer", "John Smith", "Maria Garcia", "Peter Brown"])[number % 4]
    lines = real[["order_id", "customer_id", "sku"]].assign(
        line_id=real.index + 1, note="call me about " + number.astype(str) + " things", cashier=staff
    )
    made, report = generated(lines, columns={"cashier": "personal"})
    assert report.passed and made["line_id"].is_unique and 2 <= made["cashier"].nunique() <= 5
    assert not any(set(made[name]) & set(lines[name]) for name in ("line_id", "note", "cashier"))


def test_a_personal_value_of_each_order_is_new_in_each(real):
    lines = real[["order_id", "customer_id", "sku"]].dropna()
    made, _ = generated(lines.assign(parcel="P" + lines["order_id"]), columns={"parcel": "personal"})
    assert made["parcel"].nunique() == made["order_id"].nunique()


def test_clicks_keep_their_times_within_a_visit(real):
    seconds = real["ordered_at"].astype("datetime64[s]").astype(int) + 30 * real["line_no"]
    made, _ = generated(real[["order_id", "sku"]].assign(timestamp=seconds))
    assert made.groupby("order_id")["timestamp"].diff().median() == 30


@pytest.mark.parametrize(("lines", "rare"), [(1, 0), (2, 1), (40, 0), (40, 5), (200, 20)])
def test_a_tiny_export_comes_back(real, lines, rare):
    made, _ = generated(real[:lines].drop(columns=["customer_id", "email"]), rare)
    assert made["sku"].notna().all()


def test_an_order_with_no_item_has_one_line_without_one(real):
    lines = real[["order_id", "sku", "qty"]].astype({"sku": str})
    lines.loc[lines["qty"] < 0, "sku"] = "NONE"
    made, _ = generated(lines, ignore=["NONE"])
    assert made["sku"].isna().sum() == (lines["qty"] < 0).sum() and "NONE" not in set(made["sku"])


def test_one_outlying_customer_shows_nowhere_and_changes_no_price(real):
    lines = real[["order_id", "customer_id", "sku", "qty", "unit_price"]]
    odd = lines[lines["sku"] == 1020].iloc[[0] * 400].assign(customer_id="C987654", qty=80_995, unit_price=55_555.5)
    odd["order_id"] = [f"VIP-{880_000 + number}" for number in range(400)]
    spec = {"source": {"layout": "orders", "id": "order_id", "item": "sku"}, "support": "10%"}
    orders = synthspec.extract(spec, source=pd.concat([lines, odd]).reset_index(drop=True))["source"]["orders"]
    assert not orders["roles"].get("price_is_total")
    assert max(column.get("start", 0) for column in orders["columns"]) <= 10_000
    cells = {
        one["name"]: [cell for layer in one.get("layers", ()) for cell in layer.get("cells", ())]
        for one in orders["variables"]
    }
    assert max(cell[-2] for name in ("usual quantity", "column qty") for cell in cells[name]) < 50
    assert max(cell[-2] for name in ("usual price", "column unit_price") for cell in cells[name]) < 5000


def test_dates_are_written_as_the_source_writes_them(real, tmp_path):
    time = real["ordered_at"].dt
    lines = real[["order_id", "sku"]].assign(
        placed=time.strftime("%d/%m/%Y %H:%M"), date=time.strftime("%Y%m%d").astype(int)
    )
    made, _ = generated(lines, time="placed")
    assert (
        pd.to_datetime(made["placed"], format="%d/%m/%Y %H:%M").dt.strftime("%Y%m%d").astype(int) == made["date"]
    ).all()
    lines.to_csv(tmp_path / "lines.csv", index=False)
    source = {"path": str(tmp_path / "lines.csv"), "layout": "orders", "id": "order_id", "item": "sku"}
    synthspec.generate(
        {"source": source, "backend": "poisson", "output": {"dir": str(tmp_path / "out"), "formats": ["csv"]}}
    )
    assert pd.read_csv(tmp_path / "out/data.csv")["placed"].str.fullmatch(r"\d\d/\d\d/2023 \d\d:\d\d").all()


@pytest.mark.parametrize("kind", ["letters", "digits"])
def test_the_form_of_new_ids_does_not_depend_on_one_customers_id(real, kind):
    lines = real[["order_id", "customer_id", "sku"]].dropna()
    people = pd.factorize(lines["customer_id"])[0]
    names = [f"C{number + 1000:05}" for number in range(people.max() + 1)]
    theirs = ["C02001", "C02002", "C0000000001"]
    if kind == "letters":
        names = ["".join(word) for word in np.random.default_rng(0).choice(list("ABCDEFGHIJKLMNOP"), (len(names), 5))]
        theirs = ["ZZAAB", "ZZAAC", "ZZZZZ"]
    outputs = []
    for own in names, [*theirs, *names[3:]]:
        made, report = generated(lines.assign(customer_id=np.array(own)[people]))
        outputs.append(sorted({*made["customer_id"]}))
        assert report.passed and not {*outputs[-1]} & {*own}
    assert len({(len(name), name[:2]) for names in outputs for name in names}) == 1
    # Two are left out for being real, among far more gaps.
    assert len({*outputs[0]} - {*outputs[1]}) <= 2 and outputs[0][-1] > ("ZZAGA" if kind == "letters" else "C02150")


def test_a_log_comes_back_in_time_order_with_a_products_events_in_a_row(real):
    views = real[["order_id", "sku"]].assign(event="view")
    lines = pd.concat([views, views[::3].assign(event="cart")]).sort_index(kind="stable").reset_index(drop=True)
    starts = 1_700_000_000 + 100 * pd.factorize(lines["order_id"])[0]
    lines["timestamp"] = starts + 70 * lines.groupby("order_id").cumcount()
    made, _ = generated(lines.sort_values("timestamp").assign(event_id=np.arange(len(lines)) + 1))
    assert made["timestamp"].is_monotonic_increasing and made["event_id"].is_monotonic_increasing
    assert (made["order_id"] != made["order_id"].shift()).mean() > 0.5
    assert (made["sku"] == made.groupby("order_id")["sku"].shift())[made["event"] == "cart"].mean() > 0.95


def test_lines_that_are_sorted_by_item_come_back_so(real):
    lines = real[["order_id", "sku"]].assign(sku=real["sku"] - 995).sort_values(["order_id", "sku"])
    made, _ = generated(lines.assign(line=lines.groupby("order_id").cumcount() + 1))
    assert made.groupby("order_id")["sku"].is_monotonic_increasing.all()
    assert (made["line"] == made.groupby("order_id").cumcount() + 1).all()


def test_rare_lists_are_made_of_common_entries(real):
    rng, toppings = np.random.default_rng(0), [f"mix {letter}{letter}" for letter in "abcdefghijklmn"]
    chosen = [", ".join(sorted(rng.choice(toppings, rng.integers(2, 6), replace=False))) for _ in range(len(real))]
    lines = real[["order_id", "sku"]].assign(choice=[f"[Base, [{one}]]" for one in chosen])
    lines.loc[:1, "choice"] = "[Base, [mix aa, durian]]"
    made, report = generated(lines)
    assert report.figures["unlike_columns"].value == 0
    assert made["choice"].str.fullmatch(r"\[Base, \[mix [a-n]{2}(, mix [a-n]{2})+\]\]").mean() > 0.99
    assert made["choice"].nunique() == pytest.approx(lines["choice"].nunique(), rel=0.2)
    spec = {"source": {"layout": "orders", "id": "order_id", "item": "sku"}, "support": "10%"}
    extracted = synthspec.extract(spec, source=lines)
    assert "durian" not in repr(extracted) and synthspec.generate(extracted)[0]["choice"].to_pandas().nunique() > 500


def test_dates_stay_in_sequence(real):
    rng, lines = np.random.default_rng(0), real.dropna()[["order_id", "customer_id", "ordered_at", "sku"]]
    orders, people = (pd.factorize(lines[name])[0] for name in ("order_id", "customer_id"))

    def hours(units, most):
        return pd.to_timedelta(rng.integers(1, most, units.max() + 1)[units], "h").as_unit("us")

    shipped = lines["ordered_at"] + hours(orders, 200)
    joined = lines.groupby("customer_id")["ordered_at"].transform("min") - hours(people, 2000)
    made, report = generated(
        lines.assign(
            delivered_at=shipped + hours(orders, 100),
            shipped_at=shipped,
            joined=joined.dt.date,
            loaded=pd.Timestamp("2024-02-01").as_unit("us") + 24 * hours(orders, 3),
            packed=(lines["ordered_at"] + hours(orders, 3)).dt.time,
        )
    )
    assert (made["delivered_at"] > made["shipped_at"]).all() and report.figures["unlike_columns"].value == 0
    assert (made["joined"] <= made["ordered_at"].dt.date).all() and set(made["loaded"].dt.day) == {2, 3}
    assert set((made["packed"].map(lambda time: time.hour) - made["ordered_at"].dt.hour) % 24) == {1, 2}


def test_free_delivery_and_points_follow_the_orders_value(real):
    def value(lines):
        return (lines["qty"] * lines["unit_price"]).groupby(lines["order_id"]).transform("sum").round(2)

    lines = real.query("qty > 0")[["order_id", "sku", "qty", "unit_price"]]
    made, _ = generated(lines.assign(shipping=3.5 * (value(lines) < 27), points=(value(lines) // 2).astype(int)))
    assert ((made["shipping"] == 0) == (value(made) >= 27)).mean() > 0.99
    assert (made["points"] == value(made) // 2).all()


def test_an_order_keeps_to_one_price_list_though_no_column_names_the_shop(real):
    dearer = pd.factorize(real["order_id"])[0] % 3 == 0
    lines = real[["order_id", "sku"]].assign(unit_price=real["sku"] - 980 + 0.25 * dearer)
    made, _ = generated(lines)
    assert (made["unit_price"] % 1).groupby(made["order_id"]).nunique().mean() < 1.05
    assert (made["unit_price"] % 1 > 0).mean() == pytest.approx(dearer.mean(), abs=0.06)


def test_what_follows_from_the_date_still_does(real):
    lines = real[["order_id", "ordered_at", "sku"]]
    made, _ = generated(lines.assign(period=real["ordered_at"].dt.strftime("period %V")))
    assert (made["period"] == made["ordered_at"].dt.strftime("period %V")).mean() > 0.95


def test_a_lines_share_of_its_order_is_no_rate_of_its_value(real):
    lines = real.query("qty > 0")[["order_id", "sku", "qty", "unit_price"]]
    value = lines["qty"] * lines["unit_price"]
    made, _ = generated(lines.assign(part=(value / value.groupby(lines["order_id"]).transform("sum")).round(4)))
    assert made["part"].between(0, 1).all()


def test_free_lines_do_not_give_other_lines_a_rate_of_0(real):
    lines = real.query("qty > 0")[["order_id", "sku", "qty", "unit_price"]]
    lines["discount"] = np.random.default_rng(0).choice([0, 0.1, 0.2, 1], len(lines))
    lines["total"] = (lines["qty"] * lines["unit_price"] * (1 - lines["discount"])).round(2)
    made, _ = generated(lines.assign(net=(lines["total"] / np.where(lines["sku"] % 2, 1.19, 1.07)).round(2)))
    assert ((made["net"] == 0) == (made["total"] == 0)).mean() > 0.99
