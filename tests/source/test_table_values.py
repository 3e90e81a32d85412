"""The values inside a table's columns come back as the source has them."""

import csv
import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import synthspec
from synthspec.core.errors import SpecError
from synthspec.source.codecs.table import columns
from synthspec.source.codecs.table.columns import Schema
from synthspec.spec.source import ColumnDescription
from tests.source.test_tables import drawn

SIZE = 600
NEW_YORK = ZoneInfo("America/New_York")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def again(load):
    """A column's cells, through a CSV file and back: as data.parquet has them, or as data.csv does."""

    def again(cells, name="x", as_written=False, **options):
        text = f"{name},sex\n" + "".join(f'"{cell}",{"fm"[row % 2]}\n' for row, cell in enumerate(cells))
        source = load(text, rare=5, layout="table", columns={name: options} if options else {})
        table = drawn(source)
        column = source.codec.schema.columns[0]
        written = table.set_column(0, name, columns.as_written(table[name], column.spelling, column.zone))
        assert source.encode(written).tolist() == source.rows.tolist()
        return (written if as_written else table)[name].to_pylist()

    return again


def moments(rng, hours=(0, 24), days=700):
    seconds = rng.integers(days, size=SIZE) * 86_400 + rng.integers(hours[0] * 3600, hours[1] * 3600, SIZE)
    return [dt.datetime(2022, 1, 3) + dt.timedelta(seconds=int(second)) for second in seconds]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S -0700",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y%m%dT%H%M%S",
        "%m/%d/%Y, %H:%M",
        "%d.%m.%y",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%B %d, %Y at %I:%M %p",
        "%d%b%Y",
        "%A, %d %B %Y",
        "%I:%M %p",
        "%Y年%m月%d日",
        "%Y/%m/%d %I:%M:%S %p GMT+2",
    ],
)
def test_dates_come_back_valid_and_in_their_spelling(again, rng, spelling):
    real = moments(rng)
    written = again([moment.strftime(spelling) for moment in real], as_written=True)
    read = [dt.datetime.strptime(cell, spelling) for cell in written]
    assert [moment.strftime(spelling) for moment in read] == written
    real = [dt.datetime.strptime(moment.strftime(spelling), spelling) for moment in real]
    assert max(abs(one - other) for one, other in zip(read, real, strict=True)).days < 100


def test_unpadded_numbers_capitals_and_ordinals_are_written_back(again):
    for cells in (["1/31/2024 9:05 am", "12/1/2024 12:00 pm"], ["01FEB2024"], ["March 3rd, 2021", "April 11th, 2021"]):
        assert again(cells * 5, as_written=True)[: len(cells)] == cells


def test_a_few_dates_in_a_second_spelling_are_dates_too(again, rng):
    days = [moment.date() for moment in moments(rng)]
    found = again([f"{day:%d %b %Y}" if row % 50 == 0 else f"{day:%m/%d/%Y}" for row, day in enumerate(days)])
    assert max(abs(one - other).days for one, other in zip(found, days, strict=True)) < 100


def test_integer_dates_stay_integers_and_valid(again, load, rng):
    numbers = [int(f"{moment:%Y%m%d}") for moment in moments(rng)]
    typed = drawn(
        load(pa.table({"x": pa.array(numbers, pa.int32()), "sex": ["f", "m"] * 300}), rare=5, layout="table")
    )["x"]
    assert typed.type == pa.int32()
    for found in (again(numbers), typed.to_pylist()):
        assert {dt.datetime.strptime(f"{number:d}", "%Y%m%d").year for number in found} == {2022, 2023}


def test_opening_hours_weekdays_and_the_zone_are_kept(again, rng):
    real = [moment.replace(tzinfo=NEW_YORK) for moment in moments(rng, (9, 17)) if moment.weekday() < 5]
    for cell in again([moment.isoformat() for moment in real], as_written=True):
        moment = dt.datetime.fromisoformat(cell)
        assert moment.astimezone(NEW_YORK).isoformat() == cell
        assert 9 <= moment.hour < 17 and moment.weekday() < 5


def test_monthly_dates_stay_on_the_first(again, rng):
    assert {day.day for day in again([f"{moment:%Y-%m}-01" for moment in moments(rng, days=2500)])} == {1}


def test_seconds_since_1970_keep_their_hours(again, rng):
    real = [int(moment.replace(tzinfo=dt.UTC).timestamp()) for moment in moments(rng, (9, 17))]
    assert {second % 86_400 // 3600 for second in again(real, "created_at")} == set(range(9, 17))


@pytest.mark.parametrize("name", ["branch", "x"])
def test_no_code_is_invented(again, rng, name):
    real = rng.choice(rng.choice(9000, 80, replace=False) + 100, SIZE).tolist()
    found = again(real, name)
    assert set(found) - {None} <= set(real) and len(set(found)) > 50
    if name == "branch":
        assert all(code in (None, own) for code, own in zip(found, real, strict=True))


@pytest.mark.parametrize("fill", [999999999999999.0, 1e20, -3.4028235e38])
def test_a_fill_value_stays_and_so_do_the_readings(again, rng, fill):
    found = np.array(again([fill if row % 40 == 0 else rng.integers(1000, 3000) / 100 for row in range(SIZE)]))
    usual = found[found != fill]
    assert 5 < SIZE - len(usual) < 30 and usual.min() >= 10 and usual.max() <= 30 and len(set(usual)) > 300


def test_the_top_of_uint64_is_kept(load, rng):
    few = pa.array([2**64 - 1, 2**63 + 5, 7] * 200, pa.uint64())
    many = pa.array(rng.integers(2**63, 2**64, SIZE, np.uint64))
    found = drawn(load(pa.table({"few": few, "many": many}), rare=5, columns={"many": {"type": "number"}}))
    assert found["few"].to_pylist() == few.to_pylist()
    assert np.corrcoef(found["many"].to_numpy().astype(float), many.to_numpy().astype(float))[0, 1] > 0.95


def test_words_at_the_ends_of_a_scale_and_a_few_odd_cells_leave_it_numbers(again, rng):
    odd = ["Less than 1 year"] * 70 + ["More than 50 years"] * 70 + ["refused"] * 12
    found = again([*odd, *rng.integers(1, 51, SIZE)])
    assert found[: len(odd)] == [0] * 70 + [51] * 70 + [None] * 12


def test_na_is_an_empty_list_unless_it_stands_beside_other_entries(again):
    assert again(["a;b", "b;a", "NA", "b"] * 10)[:4] == ["a;b", "a;b", None, "b"]
    assert again(["EU;NA", "NA;EU", "NA"] * 10)[2] == "NA"


def test_blanks_stay_blank_in_a_renumbered_column(again):
    found = again([f"late by {row} minutes" if row % 5 == 0 else "" for row in range(SIZE)], "complaint")
    assert found.count(None) / SIZE == pytest.approx(0.8, abs=0.06)


def test_kinds_of_phone_are_kept(again):
    assert again(["iPhone", "Android"] * 20, "phone") == ["iPhone", "Android"] * 20


def test_a_columns_type_overrules(again):
    assert again(["007", "012", "n.d."] * 5, type="number")[:3] == [7, 12, None]
    assert again(["1", "2"] * 5, type="text")[:2] == ["1", "2"]
    assert again(["45000"] * 5, type="date")[0] == dt.date(2023, 3, 15)
    with pytest.raises(SpecError, match="'x' holds dates"):
        again(["red"] * 5, type="date")


@pytest.mark.parametrize("options", [{"personal": False}, {"bins": 10}])
def test_birth_dates_can_be_binned_like_any_dates(again, rng, options):
    born = [moment.date().replace(year=1980, day=1 + moment.day % 28) for moment in moments(rng)]
    assert max(again(born, "birth_date")) < "1900"
    assert {day.year for day in again(born, "birth_date", **options)} == {1980}


def test_declared_categories_keep_their_order_and_are_not_binned(load):
    size = pd.Categorical(["L", "S", "M"] * 200, ["S", "unused", "M", "L"], ordered=True)
    frame = pd.DataFrame({"size": size, "level": pd.Categorical(np.arange(SIZE) % 30)})
    found = drawn(load(frame, rare=5)).to_pandas()
    assert found["size"].cat.ordered and list(found["size"].cat.categories) == ["S", "M", "L"]
    assert found["level"].tolist() == frame["level"].tolist()


def test_a_run_writes_typed_parquet_and_a_csv_like_the_source_which_validates(tmp_path, rng):
    path = tmp_path / "in.csv"
    path.write_text("day,sex\n" + "".join(f"{one:%d/%m/%Y},{'fm'[one.second % 2]}\n" for one in moments(rng)))
    spec = {"source": {"path": str(path), "layout": "table"}}
    table, _ = synthspec.generate(spec, {"output.dir": str(tmp_path / "out"), "output.formats": "csv"})
    with (tmp_path / "out/data.csv").open() as file:
        assert [row["day"] for row in csv.DictReader(file)] == [f"{day:%d/%m/%Y}" for day in table["day"].to_pylist()]
    assert synthspec.validate(spec, tmp_path / "out/data.csv").status == "exact"


@pytest.mark.parametrize(
    "fields", [{"at_least": "y"}, {"follows": "x"}, {"gaps": [(2, 1, 1)]}, {"formula": {"sum": "x"}}, {"above": "x"}]
)
def test_a_written_column_with_a_broken_rule_is_refused(fields):
    column = ColumnDescription(name="x", type="int64", kind="ordered", bins=[{"draws": [(1, 2, 1)]}], **fields)
    with pytest.raises(SpecError):
        Schema((column,)).check(["x=1..2"])


def test_ticked_option_numbers_are_several_values_of_a_column(load, rng):
    ticks = [",".join(map(str, np.sort(rng.choice(9, 1 + row % 3, replace=False)) + 1)) for row in range(SIZE)]
    source = load("town,uses\n" + "".join(f'Rome,"{cell}"\n' for cell in ticks), layout="table")
    assert drawn(source)["uses"].to_pylist() == ticks


def test_numbers_that_arff_declares_nominal_are_not_binned(load):
    rooms = list(map(str, range(100, 130)))
    header = f"@relation r\n@attribute room {{{','.join(rooms)}}}\n@attribute use {{a,b}}\n@data\n"
    source = load(header + "".join(f"{room},{use}\n" for room in rooms for use in "aab"), "a.arff", layout="table")
    assert {f"room={room}" for room in rooms} <= set(source.rows.catalog.names)


def test_the_csv_copy_writes_booleans_and_decimals_as_the_source_does(tmp_path, rng):
    choices = {"a": ["True", "False", ""], "b": ["TRUE", "FALSE"], "c": ["true", "false"], "d": ["1.0", "-20.0"]}
    choices |= {"e": ["12.50", "100.00", "0.125"], "f": ["1", "2.5"]}
    pd.DataFrame({name: rng.choice(cells, SIZE) for name, cells in choices.items()}).to_csv(
        tmp_path / "t.csv", index=False
    )
    spec = {"source": {"path": str(tmp_path / "t.csv"), "layout": "table"}}
    for number, one in enumerate([spec, synthspec.extract(spec)]):
        synthspec.generate(one | {"output": {"dir": str(tmp_path / str(number)), "formats": ["csv"]}})
        written = pd.read_csv(tmp_path / str(number) / "data.csv", dtype=str, keep_default_na=False)
        assert {name: set(cells) for name, cells in written.items()} == {name: set(c) for name, c in choices.items()}
    assert synthspec.validate(spec, tmp_path / "0" / "data.csv").status == "exact"


@pytest.mark.parametrize("share", [0, 0.4, 0.9])
def test_round_numbers_are_as_common_as_in_the_source(again, rng, share):
    prices = rng.integers(50_000, 900_000, SIZE)
    prices = np.where(rng.random(SIZE) < share, prices // 1_000 * 1_000, prices)
    output = np.array(again(prices))
    assert np.mean(output % 1_000 == 0) == pytest.approx(share, abs=0.07 if share else 0.01)
    assert prices.min() < output.min() and output.max() < prices.max()


@pytest.mark.parametrize(("people", "shown"), [(4, False), (100, True)])
def test_the_round_numbers_of_a_few_people_do_not_show(load, rng, people, shown):
    lines = [f"{1_000 + row},{price}" for row, price in enumerate(rng.integers(50_000, 900_000, 300))]
    lines += [f"{row % people},{1_000 * price}" for row, price in enumerate(rng.integers(50, 900, 300))]
    source = load("\n".join(["who,price", *lines]), rare=5, layout="table", person="who")
    assert (np.mean(drawn(source)["price"].to_numpy() % 1_000 == 0) > 0.02) == shown


@pytest.mark.parametrize(("gap", "is_list"), [(1, False), (7, True)])
def test_an_unbroken_scale_is_no_list_though_its_common_values_lie_apart(again, gap, is_list):
    cells = [1 + gap * value for value in range(120) for _ in range(3 if value % 3 else 9)]
    assert (len(set(again([*cells, 2, 3]))) <= 40) == is_list
