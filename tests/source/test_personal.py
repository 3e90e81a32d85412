"""Which columns are personal."""

import datetime as dt
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.csv
import pytest

from synthspec.source.personal import personal_columns, personal_values
from synthspec.spec.source import SourceOptions
from tests.source.cases import fake, invented, orders


def found(columns, person=None, **options):
    return personal_columns(pa.table(columns), SourceOptions(**options), person)


def test_values_are_told_by_their_form():
    personal = [
        "ann@shop.org",
        "call +44 20 7946 0958 first",
        "(212) 555-0142",
        "030 12345678",
        "4111 1111 1111 1111",
        "4111111111111111",
        "DE89 3704 0044 0532 0130 00",
        "078-05-1120",
        "12345678Z",
        "192.168.10.44",
        "2001:db8::ff00:42:8329",
        "12 Elm Street",
        "Lindenweg 4a",
        "8 rue des Lilas",
    ]
    ordinary = ["milk", "2024-01-31", "12345.678", "4006381333931", "1.2.3.4", "500 GB Hard Drive", "logo@2x.png", None]
    assert [word for word in personal if not personal_values(pa.array([word]))[0]] == []
    assert [word for word in ordinary if personal_values(pa.array([word], pa.string()))[0]] == []


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "fr_FR", "it_IT", "pl_PL", "ja_JP"])
def test_a_column_with_a_meaningless_name_is_told_by_its_values(locale):
    maker = fake(locale)
    kinds = "name first_name last_name email phone_number address ssn credit_card_number ipv4 user_name"
    for kind in kinds.split():
        assert found({"c7": [getattr(maker, kind)() for _ in range(60)] * 6}), kind


@pytest.mark.parametrize(
    "name",
    ["CONTACTLASTNAME", "Kunde", "ship_to", "Billing Name", "nombre_cliente", "Prénom", "username", "buyer.name"],
)
def test_a_column_of_unknown_words_is_told_by_its_name(name):
    rng = random.Random(0)
    words = [invented(rng) for _ in range(3)] * 100
    assert found({name: words})
    assert not found({"flavour": words})


@pytest.mark.parametrize("name", ["gift_message", "c3", "description"])
def test_full_names_inside_repeated_sentences_make_a_column_personal(name):
    maker = fake()
    sentences = [f"For {maker.first_name()} {maker.last_name()}, with love" for _ in range(12)]
    assert found({name: [*sentences, "Happy birthday", "left at the Post Office"] * 8})
    assert not found({name: ["Happy birthday", "left at the Post Office"] * 8})


def test_ordinary_columns_stay_beside_personal_ones():
    rng, maker = random.Random(0), fake()
    choices = {
        "phone": ["iPhone 15", "Android", "Nokia 3310"],
        "email": ["yes", "no"],
        "address": ["U", "R"],
        "credit_card": ["Visa", "MasterCard", "Amex"],
        "contact": ["cellular", "telephone", "unknown"],
        "customer": ["new", "returning"],
        "member": ["gold", "silver", "bronze"],
        "cc": [1598, 1998, 2494],
        "product_name": ["Earl Grey", "Uncle Ben", "Sara Lee", "Tom Collins"],
        "diagnosis": ["Parkinson", "Alzheimer", "Crohn", "Hodgkin Lymphoma"],
        "version": ["10.0.45.1", "10.0.46.2"],
        "a": ["London", "Paris", "Sydney", "Berlin", "Austin"],
        "b": ["White", "Black", "Green", "Brown"],
        "c": ["Chicken Bowl", "Steak Salad", "Orange Juice", "Apple Pie"],
        "d": ["Asthma", "Type 2 diabetes", "Hypertension", "Migraine"],
        "e": [maker.ean13() for _ in range(30)],
        "f": [maker.date() for _ in range(30)],
        "g": [1_700_000_000 + rng.randrange(10**7) for _ in range(30)],
        "h": ["E11.9", "I10", "J45.909"],
    }
    fixed = {
        "shipAddress.city": maker.city,
        "country": maker.country,
        "sex": lambda: rng.choice("fm"),
        "k": lambda: rng.choice(["basic", "plus", "max"]),
        "salary": lambda: rng.randrange(20_000, 90_000),
        "signup_date": maker.date,
    }
    people = [{"mail": maker.email(), **{name: make() for name, make in fixed.items()}} for _ in range(40)]
    table = orders(people, 10).to_pydict() | {name: rng.choices(cells, k=400) for name, cells in choices.items()}
    assert list(found(table, "mail")) == ["mail"]


@pytest.mark.parametrize(("size", "repeats"), [(3, 100), (40, 2), (30_000, 2)])
def test_what_identifies_the_same_people_is_personal(size, repeats):
    rng = random.Random(0)
    people = [
        {
            "x": f"u{one}@shop.org",
            "y": f"k-{one:x}",
            "z": 51_000 + 7 * one,
            "w": dt.date(1930, 1, 1) + dt.timedelta(one),
        }
        for one in rng.sample(range(size), size)
    ]
    table = orders(people, repeats)
    assert list(found(table)) == ["x", "y", "z", "w"]
    assert not found(table.drop_columns("x"))


def test_contacts_in_some_cells_make_a_column_personal_unless_they_are_rare_anyway():
    notes = ["gift", "leave at the door", "fragile"] * 200
    assert found({"remark": [*notes, *["write to bo@shop.org"] * 6]})["remark"].kind == "text"
    assert not found({"remark": [*notes, "write to bo@shop.org"]})


def test_a_table_with_nothing_personal_loads_no_library_for_it():
    script = """
import sys, pyarrow as pa
from synthspec.source.personal import personal_columns
from synthspec.spec.source import SourceOptions
table = pa.table({"age": ["31", "47"], "race": ["White", "Black"], "odor": ["p", "a"], "x": ["0.25", "1200"]})
assert not personal_columns(table, SourceOptions(), None)
assert not {"faker", "phonenumbers", "stdnum"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", ["adult.csv", "mushrooms.csv"])
def test_real_tables_without_contact_details_lose_no_column(shared, load, name):
    assert all(column.kind != "id" for column in load(shared / "data" / name, rare=5).vocabulary.schema.columns)


def test_the_time_of_a_login_is_no_user_name():
    moments = [dt.datetime(2024, 1, 1) + dt.timedelta(hours=7 * row, seconds=row) for row in range(100)]
    assert not found({"last_login": list(map(str, moments)), "first_login": moments})
    assert found({"login": [f"u{row}" for row in range(100)]})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("people in household", [*map(str, range(1, 9)), "9+"]),
        ("MonthsWithAgent", range(40)),
        ("years_as_customer", range(25)),
        ("cost per patient", range(1000, 9000, 170)),
        ("number of staff", range(1, 9)),
        ("n_child", range(5)),
    ],
)
def test_a_quantity_named_after_a_role_is_nobody(load, name, values):
    source = load(orders([{name: value} for value in values], 10), rare=5)
    assert (source.findings, source.person) == ({}, None)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("manager", range(18)),
        ("sales_agent", range(1, 9)),
        ("assigned to agent", range(1, 9)),
        ("number of customer", range(1, 200)),
        ("N° client", range(501, 509)),
        ("total per customer id", range(1, 30)),
        ("time with doctor", ["Ann Lee", "Tom Smith", "Mary Jones"]),
        ("years with manager", [f"{number:05}" for number in range(30)]),
    ],
)
def test_what_numbers_or_names_a_role_is_personal(name, values):
    assert found({name: list(values) * 10})


@pytest.mark.parametrize(
    "labels", ["Std Min1 Min2 Maj1 Maj2 Sal", "Var1 Var2 Var3", "April June August", "Min Med Max"]
)
def test_labels_that_spell_names_by_chance_stay(labels):
    assert not found({"c7": labels.split() * 10})
    assert found({"cashier": labels.split() * 10})


@pytest.mark.parametrize("names", ["Tom Ann Joe", "April June Max Tom Ann", "Anna1 Anna2 Maria1", "Tim1 Tim2 Ann Joe"])
def test_names_that_look_like_labels_are_personal(names):
    assert found({"c7": names.split() * 10})


@pytest.mark.parametrize("name", ["Subject", "subject_id", "USUBJID"])
def test_numbered_subjects_are_people_and_school_subjects_are_not(load, name):
    def source(values):
        return load(orders([{name: value} for value in values], 6), rare=5, layout="table")

    assert source(range(1, 31)).person == source(f"S{number:03}" for number in range(30)).person == name
    assert not source(["Physics", "History", "Music", "Biology"]).findings


@pytest.mark.parametrize(("together", "is_personal"), [(4, False), (40, True)])
def test_a_column_identifies_people_only_on_evidence_from_enough_rows(together, is_personal):
    mails = [f"u{row // 2}@shop.org" for row in range(together)] + [None] * (400 - together)
    assert ("k" in found({"mail": mails, "k": [f"k-{row // 2:x}" for row in range(400)]})) == is_personal


@pytest.mark.parametrize("name", ["sales_agent", "SalesRep", "country_manager", "team_member", "status_updated_by"])
def test_names_under_a_role_that_follows_an_ordinary_word_are_personal(name):
    maker = fake()
    assert found({name: [maker.name() for _ in range(15)] * 10})


def test_a_property_that_precedes_its_role_stays():
    cities = ["Madrid", "Valencia", "Lugo", "Soria", "Santa Cruz"] * 8
    assert not found({"ciudad_cliente": cities, "region_cliente": cities, "age_driver": range(20, 60)})


def test_a_study_of_a_few_subjects_counts_them_as_people(load):
    def person(values):
        return load(orders([{"Subject": value} for value in values], 12), rare=5, layout="table").person

    assert (person(range(1, 8)), person(["Physics", "History", "Music", "Biology"])) == ("Subject", None)


def test_a_national_number_from_an_unlisted_county_is_personal():
    from stdnum.cn import ric

    stems = [f"11999919800101{serial:03}" for serial in range(30)]
    assert found({"c7": [stem + ric.calc_check_digit(stem + "0") for stem in stems]})["c7"].kind == "national number"


@pytest.mark.parametrize(
    ("name", "is_person"),
    [
        *((name, True) for name in ("user_id_str", "customer_id_x", "CustomerIdHash", "CUSTOMER_FK", "patient_id_fk")),
        *((name, False) for name in ("customer_id_type", "customer_paid_x", "store_fk")),
    ],
)
def test_a_mark_of_storage_after_an_id_leaves_it_a_persons(load, name, is_person):
    source = load(orders([{name: 1_000 + 7 * number} for number in range(30)], 6), rare=5, layout="table")
    assert (source.person == name) == (name in source.findings) == is_person
