"""Made-up people for the tests of personal columns."""

import random

import pyarrow as pa
import pyarrow.csv
from faker import Faker

SYLLABLES = ["ob", "ril", "wu", "tesh", "na", "quo", "fim", "dra", "ul", "pek"]


def fake(locale="en_US", seed=0):
    maker = Faker(locale)
    maker.seed_instance(seed)
    return maker


def invented(rng):
    """A word that is on no list of names."""
    return "".join(rng.choices(SYLLABLES, k=4)).title()


def orders(people, repeats, seed=0):
    """Each person's cells in several rows, beside two columns that anyone may share."""
    rng = random.Random(seed)
    rows = [{"plan": rng.choice("ABC"), "total": rng.randrange(900) / 10, **one} for one in people * repeats]
    rng.shuffle(rows)
    return pa.Table.from_pylist(rows)
