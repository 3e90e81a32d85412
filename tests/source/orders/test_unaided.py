"""Exports in the shapes of well-known ones, through `init` and `run` with no key set, as a reader of CSV sees them."""

import numpy as np
import pandas as pd
import pytest
import yaml

import synthspec
from synthspec.cli import execute
from tests.sample_orders import grocer


@pytest.fixture(scope="module")
def real():
    lines = grocer(people=200, items=30).to_pandas().dropna().query("qty > 0")
    return lines.assign(day=lines["ordered_at"].dt.day_of_year, person=lines["customer_id"].str[1:].astype(int))


@pytest.fixture
def unaided(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(lines, *overrides, na_rep="", **dialect):
        lines.to_csv("lines.csv", index=False, na_rep=na_rep, **dialect)
        assert execute(["init", "lines.csv"]) == 0
        assert execute(["run", "lines.yaml", "output.dir=out", "output.formats=[csv]", *overrides]) == 0
        made = pd.read_csv("out/data.csv", **dialect)
        assert made.dtypes.equals(pd.read_csv("lines.csv", **dialect).dtypes)
        return yaml.safe_load((tmp_path / "lines.yaml").read_text())["source"], made

    return run


def test_numbered_days_with_a_clock_in_digits_are_the_time(real, unaided):
    lines = real[["person", "order_id", "day", "sku"]].rename(columns={"person": "household_key"})
    lines = lines.assign(trans_time=real["ordered_at"].dt.strftime("%H%M"), week_no=(real["day"] + 1) // 7 + 1)
    source, made = unaided(lines)
    assert source["time"] == "day" and (made["day"] * 10_000 + made["trans_time"]).is_monotonic_increasing
    assert (made["week_no"] == (made["day"] + 1) // 7 + 1).all() and set(made["day"] % 7) == set(real["day"] % 7)
    assert pd.read_csv("out/data.csv", dtype=str)["trans_time"].str.fullmatch(r"(0[89]|1\d|20)[0-5]\d").all()


def test_a_customer_and_a_date_under_any_name_make_an_order(real, unaided):
    lines = real[["customer_id"]].assign(when=real["ordered_at"].dt.date, product_id=real["sku"].map("{:013}".format))
    lines.iloc[:3, 2] = "0000000000007"
    source, made = unaided(lines.assign(amount=real["qty"], sales_price=real["qty"] * (real["sku"] - 983)))
    assert source["id"] == ["customer_id", "when"] and 7 not in set(made["product_id"])
    assert (made["sales_price"] == made["amount"] * (made["product_id"] - 983))[made["product_id"] < 2000].all()


def test_with_no_calendar_what_follows_from_a_persons_past_still_does(real, unaided):
    orders = real.drop_duplicates("order_id").set_index("order_id")
    past = pd.DataFrame({"nth": orders.groupby("person").cumcount() + 1, "order_dow": orders["day"] % 7})
    past["days_since_prior_order"] = orders.groupby("person")["day"].diff().clip(upper=20)
    lines = real[["order_id", "customer_id", "sku"]].join(past, "order_id")
    _, made = unaided(lines.assign(reordered=lines.duplicated(["customer_id", "sku"]).astype(int)))
    assert (made["reordered"] == made.duplicated(["customer_id", "sku"])).all()
    made = made.drop_duplicates("order_id")
    people, gaps = made.groupby("customer_id"), made["days_since_prior_order"]
    assert (made["nth"] == people.cumcount() + 1).all() and (gaps.isna() == (made["nth"] == 1)).all()
    assert ((people["order_dow"].diff() - gaps)[gaps < 20] % 7 == 0).all() and gaps.max() == 20
    assert gaps.mean() == pytest.approx(past["days_since_prior_order"].mean(), rel=0.2)


def test_a_discount_on_an_order_is_a_rate_of_its_value(real, unaided):
    def gross(lines):
        return (lines["qty"] * lines["unit_price"]).groupby(lines["order_id"]).transform("sum")

    lines = real[["order_id", "sku", "qty", "unit_price"]].assign(code=np.where(real["day"] % 3, "-", "TEN"))
    _, made = unaided(lines.assign(saved=(0.1 * gross(lines) * (lines["code"] == "TEN")).round(2)))
    assert np.allclose(made["saved"], 0.1 * gross(made) * (made["code"] == "TEN"), atol=0.006)


def test_goods_that_are_sold_by_the_millilitre_keep_their_revenue(real, unaided):
    fuel = real["sku"] == 1001
    units = np.where(fuel, 5000 + real["day"] * 37, real["qty"])
    paid = np.where(fuel, 0.002, real["unit_price"]) * units
    _, made = unaided(real[["order_id", "sku"]].assign(quantity=units, sales_value=paid.round(2)))
    assert made.query("sku == 1001")["sales_value"].sum() == pytest.approx(paid[fuel].sum(), rel=0.3)


def test_a_word_for_no_value_is_null_in_parquet_and_that_word_in_csv(real, unaided):
    lines = real[["order_id", "sku"]].assign(region=real["city"].where(real["person"] % 3 > 0))
    unaided(lines.assign(shipped=real["ordered_at"].dt.date.where(real["day"] % 5 > 0)), na_rep="NULL")
    stored, written = pd.read_parquet("out/data.parquet"), pd.read_csv("out/data.csv", keep_default_na=False)
    for name in ("region", "shipped"):
        assert stored[name].isna().any() and (stored[name].isna() == (written[name] == "NULL")).all()


@pytest.mark.parametrize(
    ("prefix", "letters", "width"), [("", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", 5), ("cus_", "0123456789abcdef", 32)]
)
def test_ids_in_letters_are_new_and_keep_their_format(real, unaided, prefix, letters, width):
    rng = np.random.default_rng(0)
    names = np.array([prefix + "".join(rng.choice(list(letters), width)) for _ in range(200)])
    names[1] = prefix + letters[-1] * 2 + letters[0] * (width - 3) + letters[1]
    _, made = unaided(real[["order_id", "sku", "qty"]].assign(customer_id=names[real["person"] - 1000]))
    assert made["customer_id"].str.fullmatch(f"{prefix}[{letters}]{{{width}}}").all()
    assert not {*made["customer_id"]} & {*names} and made["customer_id"].nunique() > 100


def test_a_european_export_comes_back_in_its_own_dialect(real, unaided):
    lines = real[["order_id", "sku", "qty", "unit_price"]].assign(Ort=np.where(real["person"] % 2, "Köln", "Fürth"))
    lines = lines.assign(Pos=10 * real.groupby("order_id").cumcount() + 10, Summe=real["qty"] * real["unit_price"])
    _, made = unaided(lines.round(2), sep=";", decimal=",", encoding="cp1252")
    assert set(made["Ort"]) == {"Köln", "Fürth"} and np.allclose(made["Summe"], made["qty"] * made["unit_price"])
    assert (made["Pos"] == 10 * made.groupby("order_id").cumcount() + 10).all()
    figures = [
        synthspec.validate("lines.yaml", f"out/data.{form}").to_dict()["fidelity"] for form in ("csv", "parquet")
    ]
    assert figures[0] == figures[1] and "order_value_distance" in figures[0]


def test_a_tax_at_several_rates_is_right_to_the_coin(real, unaided):
    def tax(lines):
        return lines["total"] * lines["vat_rate"] / (100 + lines["vat_rate"])

    lines = real[["order_id", "sku", "qty", "unit_price"]].assign(vat_rate=np.array([0, 7, 19])[real["sku"] % 3])
    lines["total"] = (lines["qty"] * lines["unit_price"]).round(2)
    _, made = unaided(lines.assign(vat=tax(lines).round(2)))
    assert np.isclose(made["vat"], tax(made), 0, 0.0051).mean() > 0.99


def test_receipts_that_are_numbered_by_shop_and_day_stay_apart(real, unaided):
    lines = real[["sku", "qty"]].rename(columns={"sku": "barcode"})
    lines = lines.assign(store=real["person"] % 3, date=real["ordered_at"].dt.date)
    lines["receipt"] = real["order_id"].groupby([lines["store"], lines["date"]]).rank(method="dense").astype(int)
    source, made = unaided(lines)
    assert (source["id"], source["item"]) == (["receipt", "store", "date"], "barcode")
    assert made.groupby(source["id"]).ngroups == real["order_id"].nunique()


def test_an_order_that_is_shipped_on_several_days_stays_one(real, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped = real["ordered_at"] + pd.to_timedelta(real["sku"] % 2, "D")
    lines = real[["order_id", "sku"]].assign(ship_date=shipped.dt.date, order_date=real["ordered_at"].dt.date)
    lines.assign(store=real["sku"] % 2).to_csv("lines.csv", index=False)
    assert execute(["init", "lines.csv"]) == 0
    assert yaml.safe_load((tmp_path / "lines.yaml").read_text())["source"]["id"] == "order_id"


def test_a_cashier_has_one_name_one_number_and_one_shop(real, unaided):
    names = np.array([f"{first} {last}" for first in ("Anna", "Paul", "Rita") for last in ("Roth", "Stein", "Wolf")])
    cashier = real["day"] % 9
    lines = real[["order_id", "customer_id", "sku"]].assign(shop=np.array(["Bath", "Hull", "York"])[cashier % 3])
    _, made = unaided(lines.assign(cashier_name=names[cashier], employee_id=cashier + 501))
    assert made.groupby("cashier_name")[["shop", "employee_id"]].nunique().max().max() == 1
    assert made["cashier_name"].nunique() == 9 and not {*made["cashier_name"]} & {*names}


def test_postal_codes_of_too_few_people_each_stay_postal_codes(real, unaided):
    _, made = unaided(real[["order_id", "customer_id", "sku"]].assign(zip=real["person"] // 3 + 31000))
    assert made["zip"].between(10_000, 99_999).all() and made["zip"].nunique() > 50


def test_a_personal_column_with_letters_and_nulls_stays_text_and_validates(real, unaided):
    codes = (real["person"] + 30_000).astype(str).where(real["person"] % 4 > 0, "WX" + real["person"].astype(str))
    lines = real[["order_id", "customer_id", "sku"]].assign(postal_code=codes.where(real["person"] % 5 > 0))
    source, made = unaided(lines.assign(email=real["customer_id"] + "@shop.test"), na_rep="NULL")
    assert source["columns"]["postal_code"] == "personal" and made["postal_code"].isna().any()
    assert synthspec.validate("lines.yaml", "out/data.csv").passed


def test_personal_remarks_on_a_few_lines_come_back_on_as_few(real, unaided):
    remarks = ("write to " + real["customer_id"] + "@shop.test").where(np.arange(len(real)) % 50 == 0)
    _, made = unaided(real[["order_id", "customer_id", "sku"]].assign(notes=remarks))
    assert made["notes"].notna().sum() == pytest.approx(remarks.notna().sum(), rel=0.3)
    assert not {*made["notes"].dropna()} & {*remarks}


def test_a_discount_that_is_a_share_is_not_taken_for_a_rate_of_the_lines_value(real, unaided):
    rng, shares = np.random.default_rng(0), [0, 0.05, 0.1, 0.25]
    lines = real[["order_id", "customer_id", "sku"]].assign(
        unit_price=(real["sku"] - 983) * 7.5, quantity=real["qty"] * 10, discount=rng.choice(shares, len(real))
    )
    _, made = unaided(lines)
    assert set(made["discount"]) == set(shares)
    assert abs((made["discount"] > 0).mean() - 0.75) < 0.05


def test_a_few_order_ids_with_a_prefix_are_not_lost_among_numbers(real, unaided):
    number = real["order_id"].str[3:].astype(int)
    returns = number.drop_duplicates()[::40][:12]
    lines = real[["sku", "qty"]].assign(
        order_id=number.astype(str).mask(number.isin(returns), "C" + number.astype(str))
    )
    lines = lines[~(number.isin(returns) & number.duplicated())]
    assert lines["order_id"].str.startswith("C").mean() < 0.005
    assert unaided(lines)[1]["order_id"].drop_duplicates().str.startswith("C").sum() == pytest.approx(12, abs=4)
