"""What takes the place of personal values, and that none of them is left."""

import datetime as dt
import random
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import yaml

import synthspec
from synthspec.cli import execute
from synthspec.source.personal.numbering import Taken
from synthspec.source.personal.stand_ins import stand_ins
from tests.source.cases import fake, invented, orders


def drawn(source, copies=1):
    return source.codec.decode(source.rows.take(np.tile(np.arange(len(source.rows)), copies)), np.random.default_rng(0))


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


def test_a_real_customer_list_shows_no_contact_detail(shared, load):
    path = shared / "data" / "northwind" / "customers.csv"
    real, output = pa.csv.read_csv(path), drawn(load(path, rare=5, layout="table"))
    for name in ("customerID", "companyName", "contactName", "address", "phone", "fax"):
        assert not set(real[name].to_pylist()) & set(output[name].to_pylist())
    assert "Germany" in output["country"].to_pylist()
    assert "London" in output["city"].to_pylist()


def test_a_placeholder_among_names_comes_back_blank(load):
    maker = fake()
    people = [{"agent": name} for name in [maker.name() for _ in range(30)] + ["not_applicable"] * 10]
    output = drawn(load(orders(people, 20), rare=5, layout="table"))
    assert output["agent"].null_count == pytest.approx(200, rel=0.2)


def test_a_format_of_too_few_people_is_not_shared(load):
    table = pa.table({"patient_id": ["SMITH-1", "SMITH-2", "SMITH-3"] * 20, "sex": ["f", "m"] * 30})
    assert "SMITH" not in repr(load(table, rare=5, layout="table").vocabulary.schema.columns)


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
