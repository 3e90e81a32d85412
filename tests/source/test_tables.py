import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import synthspec
from synthspec.core.errors import SpecError
from synthspec.source.codecs.table.binning import make_bins
from synthspec.source.codecs.table.ordered import step_of

SIZE = 400
ROWS = np.arange(SIZE)


def drawn(source, copies=1):
    rows = source.rows.take(np.tile(np.arange(len(source.rows)), copies))
    table = source.codec.decode(rows, np.random.default_rng(0))
    assert source.encode(table).tolist() == rows.tolist()
    return table


def column(load, cells, separator=",", **options):
    """What comes back from a CSV column of these cells, each in enough rows to be common."""
    text = f"x{separator}sex\n" + "".join(f'"{cell}"{separator}f\n' for cell in cells) * 5
    return drawn(load(text, rare=5, layout="table", **options))["x"][: len(cells)]


def typed_table():
    rng = np.random.default_rng(0)
    start = dt.datetime(2024, 1, 1)
    moments = [start + dt.timedelta(seconds=int(second)) for second in rng.integers(10**7, size=SIZE)]
    columns = {
        "int8": pa.array(rng.integers(-128, 128, SIZE), pa.int8()),
        "big": pa.array(rng.integers(-(2**62), 2**62, SIZE)),
        "unsigned": pa.array(rng.integers(0, 2**64, SIZE, np.uint64)),
        "double": pa.array(rng.lognormal(0, 4, SIZE), mask=ROWS % 9 == 0),
        "tiny": rng.normal(size=SIZE) * 1e-30,
        "huge": rng.normal(size=SIZE) * 1e200,
        "float": rng.normal(size=SIZE).astype(np.float32),
        "price": (rng.integers(9000, size=SIZE) / 100).astype(np.float32),
        "money": [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(10**5, size=SIZE)],
        "flag": pa.array(ROWS % 3 == 0, mask=ROWS % 7 == 0),
        "day": [moment.date() for moment in moments],
        "moment": pa.array(moments, pa.timestamp("ns", "Europe/Paris")),
        "time": [moment.time() for moment in moments],
        "wait": [moment - start for moment in moments],
        "spelled": [moment.date().isoformat() for moment in moments],
        "level": pa.array(rng.choice(["low", "high"], SIZE)).dictionary_encode(),
        "note": pa.array(rng.choice(["a", "b"], SIZE), pa.large_string()),
        "tags": [list("abc"[: row % 4]) for row in ROWS],
        "sizes": [[1, 2, 3][: row % 4] for row in ROWS],
        "nothing": pa.nulls(SIZE),
        "unknown": pa.nulls(SIZE, pa.float64()),
    }
    return pa.table(columns)


def test_a_typed_table_gets_its_columns_and_types_back(load):
    table = typed_table()
    output = drawn(load(table, rare=5), copies=5)
    assert output.schema == table.schema
    assert output["flag"][:SIZE].equals(table["flag"])
    assert output["tags"][:SIZE].equals(table["tags"])
    for name in ("int8", "big", "double", "tiny", "huge", "float", "money", "day", "moment", "time", "wait", "spelled"):
        pairs = pd.DataFrame({"real": table[name].to_pandas(), "drawn": output[name][:SIZE].to_pandas()})
        assert pairs.rank().corr().iloc[0, 1] > 0.95, name


def test_a_pandas_frame_keeps_categories_gaps_and_mixed_columns(load):
    frame = pd.DataFrame({"size": pd.Categorical(["s", "m"] * 5), "n": pd.array([1, None] * 5), "mixed": [1, "a"] * 5})
    assert drawn(load(frame, rare=5)).to_pylist()[:2] == [
        {"size": "s", "n": 1, "mixed": "1"},
        {"size": "m", "n": None, "mixed": "a"},
    ]


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1", "-2", "", "NA", "?"], ",", [1, -2, None, None, None]),
        (["0.1", "0.3", "1e3", "#DIV/0!"], ",", [0.1, 0.3, 1000.0, None]),
        (["02116", "2116"], ",", ["02116", "2116"]),
        (["NA", "null", "no", ""], ",", ["NA", "null", "no", None]),
        (["1", "2", "3", "4+"], ",", ["1", "2", "3", "4+"]),
        (["TRUE", "false"], ",", [True, False]),
        (["1,234.5", "(12)", "7-", "−3"], ",", [1234.5, -12.0, -7.0, -3.0]),
        (["1,234", "12"], ",", [1234, 12]),
        (["$1,200", "$3.50"], ",", [1200.0, 3.5]),
        (["1.234,5", "1\u00a0000", "0,25"], ";", [1234.5, 1000.0, 0.25]),
        (["2024-01-31", ""], ",", [dt.date(2024, 1, 31), None]),
        (["31/01/2024", "01/02/2024"], ",", [dt.date(2024, 1, 31), dt.date(2024, 2, 1)]),
        (["1/31/2024", "1/2/2024"], ",", [dt.date(2024, 1, 31), dt.date(2024, 1, 2)]),
        (["01.02.2024"], ";", [dt.date(2024, 2, 1)]),
        (["31 Jan 2024"], ",", [dt.date(2024, 1, 31)]),
        (["1/31/2024 1:05 PM"], ",", [dt.datetime(2024, 1, 31, 13, 5)]),
        (["2024-01-31T10:00:00+02:00"], ",", [dt.datetime(2024, 1, 31, 8, tzinfo=dt.UTC)]),
    ],
)
def test_text_is_typed_as_it_was_meant(load, cells, separator, values):
    found = column(load, cells, separator).to_pylist()
    assert (found, list(map(type, found))) == (values, list(map(type, values)))


@pytest.mark.parametrize(
    ("cell", "options", "value"),
    [("01/02/2024", {"date_format": "%m/%d/%Y"}, dt.date(2024, 1, 2)), ("1.234", {"decimal": ","}, 1234)],
)
def test_an_ambiguous_spelling_asks_for_its_option(load, cell, options, value):
    with pytest.raises(SpecError, match=f"{cell}.*{next(iter(options))}"):
        column(load, [cell], ";")
    assert column(load, [cell], ";", columns={"x": options}).to_pylist() == [value]


def test_a_row_of_units_is_no_record(load):
    assert drawn(load("town,weight\n,kg\n" + "Rome,2\nOslo,3\n" * 3))["weight"].to_pylist() == [2, 3] * 3


def test_rare_values_are_null_in_typed_columns_and_stand_ins_in_text(load, caplog):
    source = load("n,day,town\n" + "1,2024-01-01,Rome\n2,2024-01-02,Oslo\n" * 10 + "77,1999-09-09,Atlantis\n", rare=5)
    table = drawn(source)
    assert table.schema.types == [pa.int64(), pa.date32(), pa.string()]
    assert table.to_pylist()[-1] == {"n": None, "day": None, "town": "rare_1"}
    assert not any(secret in f"{source.rows.catalog.names}{caplog.text}" for secret in ("77", "1999", "Atlantis"))


def test_identifiers_and_free_text_are_renumbered_and_said_to_be(load, caplog):
    real = {
        "customer_id": (ROWS // 10 + 5000).tolist(),
        "contact": [f"user{row // 10}@example.org" for row in ROWS],
        "remark": [f"said thing {row}" for row in ROWS],
        "serial": (ROWS + 9000).tolist(),
    }
    source = load(pa.table({**real, "store_id": ROWS % 3 + 70}), rare=5, layout="table")
    table = drawn(source)
    for name, values in real.items():
        assert name in caplog.text
        assert not set(table[name].to_pylist()) & set(values)
    assert source.rows.catalog.names == ("store_id=70", "store_id=71", "store_id=72")


def test_columns_are_split_dropped_or_kept_as_told(load):
    options = {"tags": {"split": "/"}, "Secret": "drop", "n": "text", "age": {"bins": 2}}
    source = load("tags,secret,n,age\n" + "".join(f"a/b,x,7,{age}\n,y,7,{age}\n" for age in range(10)), columns=options)
    assert source.rows.catalog.names == ("tags=a", "tags=b", "n=7", "age=0..4", "age=5..9")
    assert source.rows.catalog.column.tolist() == [-1, -1, 0, 1, 1]
    assert drawn(source).select(["tags", "n"]).to_pylist()[:2] == [
        {"tags": "a|b".replace("|", "/"), "n": "7"},
        {"tags": None, "n": "7"},
    ]


def test_commas_in_names_do_not_make_a_column_multi_valued(load):
    assert column(load, ["Paris, France", "Lyon, France", "Rome, Italy"]).to_pylist()[0] == "Paris, France"


def test_rules_name_values_bins_and_gaps(load):
    source = load(pa.table({"age": pa.array(ROWS % 40 + 20, mask=ROWS < 40), "sex": ["f", "m"] * 200}), rare=5)
    names = source.rows.catalog.names
    assert [names[source.item(name)] for name in ("age=21", "age = 20..23", "age=", "sex=f")] == [
        "age=20..23",
        "age=20..23",
        "age=(missing)",
        "sex=f",
    ]
    with pytest.raises(SpecError, match="Did you mean 'sex=f'"):
        source.item("sx=f")


def test_a_holdout_shapes_no_bin_and_names_no_value(load, tmp_path):
    text = "n,town\n" + "".join(f"{row * 3},Rome\n" for row in range(100))
    (tmp_path / "later.csv").write_text("town,n\n" + "Atlantis,99999\n" * 9)
    source = load(text, rare=5, holdout=tmp_path / "later.csv")
    assert source.rows.catalog.names == load(text, rare=5).rows.catalog.names
    assert source.holdout.catalog.names[-1] == "town=rare_1"


def test_drawn_numbers_follow_the_source_and_keep_its_deciles_spikes_and_grain(load):
    rng = np.random.default_rng(0)
    real = {
        "income": rng.lognormal(10, 1, 5000).round(2),
        "gain": rng.integers(1, 400, 5000) * 50 * (rng.random(5000) < 0.3),
    }
    table = drawn(load(pa.table(real), rare=5))
    for name, values in real.items():
        output = table[name].to_numpy()
        deciles = np.unique(np.quantile(values, np.arange(1, 10) / 10))
        assert (np.searchsorted(deciles, values) == np.searchsorted(deciles, output)).mean() > 0.99
        assert (
            abs(
                np.searchsorted(np.sort(output), np.sort(values), "right")
                - np.searchsorted(np.sort(values), np.sort(values), "right")
            ).max()
            < 50
        )
        assert output.mean() == pytest.approx(values.mean(), rel=0.03)
    assert ((table["gain"].to_numpy() == 0) == (real["gain"] == 0)).all()
    assert not (table["gain"].to_numpy() % 50).any()
    assert (table["income"].to_numpy().round(2) == table["income"].to_numpy()).all()
    assert np.isin(table["income"].to_numpy(), real["income"]).mean() < 0.01


def test_each_output_row_has_one_value_of_a_choice_and_a_scarce_one_keeps_its_rate():
    colours = ["red"] * 600 + ["green"] * 390 + ["blue"] * 10
    table = pa.table({"colour": colours, "size": ["s", "m", "l", "m"] * 250})
    output = synthspec.generate({}, source=table)[0]
    assert sorted(output["colour"].to_pylist()) == sorted(colours)


def random_ticks(rng):
    size, spread = rng.choice([3, 8, 30, 200, 2000]), rng.choice([3, 30, 1000, 10**9])
    ticks = (rng.choice([rng.normal, rng.lognormal, rng.standard_cauchy])(size=size) * spread).astype(np.int64)
    ticks[rng.random(size) < rng.choice([0, 0.1, 0.9])] = rng.choice(ticks)
    return ticks, spread


def test_one_persons_many_rows_make_no_value_common():
    salaries = np.repeat([*range(30_000, 70_000, 1000), 123_457], 20)
    people = np.arange(len(salaries)) // 20
    assert (123_457, 123_457, 20) in make_bins(salaries, 5)[-1].draws
    assert make_bins(salaries, 5, people=people)[-1].draws[-1][1] < 70_000
    assert make_bins(salaries, 5, nominal=True, people=people) == ()
    assert step_of(pa.array(np.where(salaries == 123_457, salaries, 0)), 5, people) == "1"


def test_a_schema_without_an_item_forgets_its_bin_alone(load):
    schema = load(pa.table({"n": [0, 1, 2, 17] * 10, "sex": ["f", "m"] * 20}), rare=5).vocabulary.schema
    numbers, sexes = schema.without({"n=17", "sex=f"}).columns
    assert (numbers.bins, sexes) == (schema.columns[0].bins[:3], schema.columns[1])


@pytest.mark.parametrize(("rare", "repeats"), [(0, 1), (2, 1), (5, 1), (20, 1), (2, 4), (5, 20)])
def test_bins_are_disjoint_and_give_away_no_rare_value_or_extreme(rare, repeats):
    rng = np.random.default_rng(rare)
    for _ in range(300):
        ticks, spread = random_ticks(rng)
        people = np.arange(len(ticks))
        if repeats > 1:
            # A person's rows share one value, or lie close together.
            people = np.repeat(people[:200], rng.integers(1, repeats, len(people[:200]), endpoint=True))
            ticks = ticks[people] + rng.integers(rng.choice([1, 1 + spread // 100]), size=len(people))
        values, counts = np.unique(np.unique([ticks, people], axis=1)[0], return_counts=True)
        secret = set(values[counts < rare].tolist())
        before = -np.inf
        for one in make_bins(ticks, rare, rng.choice([None, None, 3, 50]), people=people if repeats > 1 else None):
            first, last = -np.inf if one.first is None else one.first, np.inf if one.last is None else one.last
            assert before < first or one.first is None
            assert len(set(people[(first <= ticks) & (ticks <= last)])) >= rare
            before = last
            for low, high, weight in one.draws:
                assert first <= low <= high <= last
                assert weight >= rare
                assert values[0] < low if values[0] in secret else values[0] <= low
                assert high < values[-1] if values[-1] in secret else high <= values[-1]
                assert low < high or low not in secret
                assert spread < 10**9 or not {low, high, first - 1, last} & secret
