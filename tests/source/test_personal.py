import datetime as dt
import random
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import yaml
from faker import Faker

import synthspec
from synthspec.cli import execute
from synthspec.source.personal import personal_columns, personal_values
from synthspec.source.personal.numbering import Taken
from synthspec.source.personal.stand_ins import stand_ins
from synthspec.spec.source import SourceOptions

SYLLABLES = ["ob", "ril", "wu", "tesh", "na", "quo", "fim", "dra", "ul", "pek"]


def fake(locale="en_US", seed=0):
    maker = Faker(locale)
    maker.seed_instance(seed)
    return maker


def invented(rng):
    """A word that is on no list of names."""
    return "".join(rng.choices(SYLLABLES, k=4)).title()


def found(columns, person=None, **options):
    return personal_columns(pa.table(columns), SourceOptions(**options), person)


def drawn(source, copies=1):
    return source.codec.decode(source.rows.take(np.tile(np.arange(len(source.rows)), copies)), np.random.default_rng(0))


def orders(people, repeats, seed=0):
    """Each person's cells in several rows, beside two columns that anyone may share."""
    rng = random.Random(seed)
    rows = [{"plan": rng.choice("ABC"), "total": rng.randrange(900) / 10, **one} for one in people * repeats]
    rng.shuffle(rows)
    return pa.Table.from_pylist(rows)


def shareable(table, folder, **source):
    """The text of the data, the page and the extracted spec."""
    pa.csv.write_csv(table, folder / "in.csv")
    spec = {"source": {"path": str(folder / "in.csv"), "layout": "table", **source}}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    assert execute(["run", str(folder / "spec.yaml"), f"output.dir={folder / 'out'}"]) == 0
    data = pq.read_table(folder / "out" / "data.parquet")
    assert data.column_names == table.column_names
    cells = "\n".join(str(cell) for column in data.to_pydict().values() for cell in column)
    return "\n".join([cells, (folder / "out" / "report.html").read_text(), yaml.safe_dump(synthspec.extract(spec))])


def leaked(values, text):
    return [
        value for value in map(str, values) if value in text and re.search(rf"(?<![\w.]){re.escape(value)}\b", text)
    ]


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


def test_a_column_of_mostly_rare_cities_keeps_its_common_ones(load):
    table = pa.table({"city": ["Oslo"] * 10 + [f"Town {row}" for row in range(40)], "sex": ["f", "m"] * 25})
    assert drawn(load(table, rare=5, layout="table"))["city"].to_pylist().count("Oslo") == 10


def test_the_spec_overrules_the_detection(load):
    table = pa.table({"email": ["a@shop.org", "b@shop.org"] * 10, "colour": ["red", "blue"] * 10})
    output = drawn(load(table, rare=5, columns={"email": "text", "colour": "personal"}, person=False))
    assert output["email"].equals(table["email"])
    assert not {"red", "blue"} & set(output["colour"].to_pylist())


def test_stand_ins_keep_type_format_blanks_and_repeats(load):
    rng, maker = random.Random(0), fake()
    people = [
        {
            "customer_id": one + 1,
            "name": f"{maker.last_name()}, {maker.first_name()}".upper(),
            "email": maker.email(),
            "tel": maker.numerify("(2##) 5##-####") if one % 4 else None,
            "loyalty_no": f"LC-{one:06}",
            "dob": maker.date_between(dt.date(1940, 1, 1), dt.date(2000, 1, 1)),
            "cc": [maker.email() for _ in range(rng.randrange(4))],
        }
        for one in range(100)
    ]
    table = orders(people, 15)
    source = load(table, rare=5, layout="table")
    output = drawn(source)
    assert output.schema == table.schema
    assert output.equals(drawn(load(table, rare=5, layout="table")))
    assert output["tel"].null_count == pytest.approx(table["tel"].null_count, rel=0.15)
    assert len(pa.concat_arrays(output["cc"].chunks).flatten()) == pytest.approx(
        sum(len(one["cc"]) for one in people) * 15, rel=0.1
    )
    rows = output.to_pylist()
    assert len({(row["customer_id"], row["name"], row["email"], row["dob"]) for row in rows}) == 100
    for row in rows:
        last, first = re.fullmatch("([A-Z]+), ([A-Z]+)", row["name"]).groups()
        assert row["email"] == f"{first}.{last}@example.com".lower()
        assert re.fullmatch(r"\(000\) \d{3}-\d{4}", row["tel"] or "(000) 000-0000")
        assert re.fullmatch(r"LC-\d{6}", row["loyalty_no"])
    for name in ("customer_id", "name", "email", "loyalty_no", "dob"):
        assert not set(output[name].to_pylist()) & set(table[name].to_pylist())
    assert people[0]["email"] not in repr(source.vocabulary.schema)


def test_stand_ins_are_the_same_whoever_is_in_the_source(load):
    def output(seed):
        maker = fake(seed=seed)
        people = [
            {"first_name": maker.unique.first_name(), "tel": maker.numerify("555-####"), "dob": maker.date()}
            for _ in range(50)
        ]
        return drawn(load(orders(people, 2), rare=5, layout="table"), copies=500).drop_columns(["plan", "total"])

    assert output(0).equals(output(1))


def test_a_source_of_stand_ins_gets_other_stand_ins(load):
    maker = fake()
    people = [{"name": maker.name(), "tel": maker.numerify("555-####"), "user_id": f"{one:x}z"} for one in range(60)]
    first = drawn(load(orders(people, 5), rare=5, layout="table"))
    second = drawn(load(first, rare=5, layout="table"))
    for name in people[0]:
        assert not second[name].null_count
        assert not set(first[name].to_pylist()) & set(second[name].to_pylist())


def test_a_format_with_no_free_value_gives_blanks():
    taken = Taken.of({"y": pa.array(["SAME"])}, {})
    assert stand_ins("same", None, "x", np.arange(3), taken).null_count == 3


def test_a_format_of_too_few_people_is_not_shared(load):
    table = pa.table({"patient_id": ["SMITH-1", "SMITH-2", "SMITH-3"] * 20, "sex": ["f", "m"] * 30})
    assert "SMITH" not in repr(load(table, rare=5, layout="table").vocabulary.schema.columns)


def test_renumbered_rows_never_take_the_number_of_a_person(load):
    table = pa.table({"id": range(1, 201), "user_id": [row % 40 + 1 for row in range(200)], "sex": ["f", "m"] * 100})
    output = drawn(load(table, rare=5, layout="table"))
    assert min(output["id"].to_pylist()) > 200
    assert min(output["user_id"].to_pylist()) > 40


def test_an_extracted_spec_makes_the_same_stand_ins_and_an_older_one_renumbers():
    maker = fake()
    table = orders([{"email": maker.email()} for _ in range(30)], 10)
    spec = synthspec.extract({"source": {"layout": "table"}}, source=table)
    assert synthspec.generate(spec)[0]["email"][0].as_py().endswith("@example.com")
    spec["source"]["table"][-1] = {"name": "email", "kind": "id"}
    assert synthspec.generate(spec)[0]["email"][:2].to_pylist() == ["email_1", "email_2"]


def test_returning_customers_stay_out_of_everything_shareable(tmp_path):
    rng = random.Random(1)

    def customer():
        first, last, street = invented(rng), invented(rng), f"{rng.randint(1, 99)} {invented(rng)} Rise"
        return {
            "Billing Name": f"{first} {last}",
            "ADDRESSLINE1": street,
            "ship_to": f"{street}, {invented(rng)}",
            "CONTACTLASTNAME": last,
            "Kunde": f"{last} {first}",
            "Tel": f"+1 555-01{rng.randint(10, 99)}-{rng.randint(100, 999)}",
            "Date of Birth": str(dt.date(1950, 1, 1) + dt.timedelta(rng.randrange(18_000))),
            "National ID": f"QQ{rng.randrange(10**6):06}C",
        }

    people = [customer() for _ in range(40)]
    text = shareable(orders(people, 15), tmp_path, person=False)
    assert not leaked((value for one in people for value in one.values()), text)


def test_cells_that_list_several_contacts_get_lists_of_stand_ins(tmp_path):
    rng, mails = random.Random(0), [f"carer{one}@clinic.org" for one in range(80)]
    cells = ["; ".join(rng.sample(mails, rng.randint(1, 3))) for _ in range(500)]
    text = shareable(pa.table({"notify": cells, "diagnosis": rng.choices(["flu", "gout"], k=500)}), tmp_path)
    assert not leaked(mails, text)
    assert re.search(r"@example\.com; \S+@example\.com", text)


PLANTED = {
    "email": ["E-Mail", "courriel"],
    "name": ["Full Name", "recipient"],
    "last_name": ["Nachname", "SURNAME"],
    "phone_number": ["mobileNo", "Telefon"],
    "street_address": ["ship_to", "Adresse"],
    "credit_card_number": ["card", "PAN"],
    "iban": ["IBAN", "bank_account"],
    "ssn": ["national_id", "Passport No"],
    "ipv4": ["client_ip", "remote_addr"],
    "user_name": ["login", "UserName"],
}


@pytest.mark.parametrize("seed", range(6))
def test_no_planted_value_is_in_anything_shareable(seed, tmp_path):
    rng = random.Random(seed)
    maker = fake(rng.choice(["en_US", "de_DE", "fr_FR", "nl_NL"]), seed)
    size, repeats = [(8, 100), (25, 20), (200, 1), (80, 6)][seed % 4]
    planted = {}
    for place, kind in enumerate(rng.sample(sorted(PLANTED), 3)):
        style = rng.choice([str, str, str.upper, "{} (checked)".format])
        name = rng.choice([*PLANTED[kind], f"f{place}", invented(rng)])
        values = [getattr(maker, kind)() for _ in range(size)]
        planted[name] = values, [style(value) if rng.random() > 0.1 else None for value in values]
    people = [{name: cells[one] for name, (_, cells) in planted.items()} for one in range(size)]
    text = shareable(orders(people, repeats, seed), tmp_path)
    for name, (values, _) in planted.items():
        # The page has everyday words of its own, some of which are also family names.
        assert not leaked((style(value) for value in values if len(value) > 5 for style in (str, str.upper)), text), (
            name
        )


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


def test_a_real_customer_list_shows_no_contact_detail(shared, load):
    path = shared / "data" / "northwind" / "customers.csv"
    real, output = pa.csv.read_csv(path), drawn(load(path, rare=5, layout="table"))
    for name in ("customerID", "companyName", "contactName", "address", "phone", "fax"):
        assert not set(real[name].to_pylist()) & set(output[name].to_pylist())
    assert "Germany" in output["country"].to_pylist()
    assert "London" in output["city"].to_pylist()


@pytest.mark.parametrize("address", ["{first}.{last}{number}@mail.org", "u{number}@mail.org"])
@pytest.mark.parametrize(("people", "blanks"), [(600, 0), (120, 0.6)], ids=["namesakes", "blanks"])
def test_a_rows_name_and_email_are_one_made_up_persons(address, people, blanks):
    maker, rng = fake(), random.Random(0)
    firsts, lasts = ([make() for _ in range(12)] for make in (maker.first_name, maker.last_name))
    known = [{"first": rng.choice(firsts), "last": rng.choice(lasts), "number": number} for number in range(people)]
    rows, managers = [known[row % people] for row in range(600)], [maker.name() for _ in range(10)]
    source = {
        "customer_name": [f"{one['first']} {one['last']}" for one in rows],
        "manager_name": rng.choices(managers, k=600),
        "email": [address.format(**one).lower() if rng.random() >= blanks else None for one in rows],
        "plan": rng.choices("abc", k=600),
    }
    table, _ = synthspec.generate({"source": {"layout": "table", "person": False}}, source=pa.table(source))
    made = table.to_pylist()
    addressed = [row for row in made if row["email"]]
    assert len(addressed) > 100
    assert all(row["email"].startswith(row["customer_name"].lower().replace(" ", ".") + "@") for row in addressed)
    assert len({row["manager_name"] for row in made}) == 10
    assert not any(row["manager_name"] == row["customer_name"] for row in made)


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


def test_a_placeholder_among_names_comes_back_blank(load):
    maker = fake()
    people = [{"agent": name} for name in [maker.name() for _ in range(30)] + ["not_applicable"] * 10]
    output = drawn(load(orders(people, 20), rare=5, layout="table"))
    assert output["agent"].null_count == pytest.approx(200, rel=0.2)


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
