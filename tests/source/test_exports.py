"""Files as other programs export them."""

import csv
import io
import json
import random
from datetime import datetime
from pathlib import Path
from uuid import UUID

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synthspec.core.errors import SpecError
from synthspec.source import hints
from synthspec.source.detection import detect
from synthspec.source.formats import open_container
from synthspec.source.formats.frame import Frame
from synthspec.source.plan import DoubtError
from synthspec.spec.source import SourceOptions


def plan_of(origin, **keys):
    options = SourceOptions(**keys)
    return detect(open_container(origin, options), options)


def test_orders_are_found_like_a_long_file_but_only_when_asked_for():
    rows = [{"order_id": n // 2, "product": f"p{n % 7}", "price": n / 4, "customer": n % 5} for n in range(60)]
    plan = plan_of(rows, layout="orders", id="order_id", columns={"price": {"bins": 3}})
    assert (plan.layout, plan.items, plan.unused) == ("orders", ("product",), ("price", "customer"))
    assert plan.people == ("customer",)
    assert plan_of(rows, id="order_id").layout == "long"
    with pytest.raises(DoubtError) as doubt:
        plan_of(rows, layout="orders")
    assert (doubt.value.likely.layout, doubt.value.likely.keys) == ("orders", ("order_id",))


GOODS = ["figs", "rye bread", "black tea", "jam", "oil", "salt", "eggs", "kale"]
_draw = random.Random(3)
BASKETS = [_draw.sample(GOODS, _draw.randint(1, 4)) for _ in range(80)]
SETS = list(map(set, BASKETS))
LINES = [(number, place, item) for number, basket in enumerate(BASKETS, 101) for place, item in enumerate(basket)]
FIRST_LINES = [["order", "product"], *(["" if place else number, item] for number, place, item in LINES)]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def guess(load, rows):
    with pytest.raises(DoubtError) as doubt:
        load(as_csv(rows))
    return doubt.value.likely.keys, doubt.value.likely.items


def columns(source):
    return {column.name: column for column in source.vocabulary.schema.columns}


def quoted(basket, mark="'", between=", "):
    return between.join(f"{mark}{item}{mark}" for item in basket)


PRINTED = {
    "tuple": lambda basket: repr(tuple(basket)),
    "set": lambda basket: "{" + quoted(basket) + "}",
    "frozenset": lambda basket: "frozenset({" + quoted(basket) + "})",
    "numpy": lambda basket: str(np.array(basket)),
    "numpy's repr": lambda basket: repr(np.array(basket, object)),
    "numpy's strings": lambda basket: repr(list(np.array(basket))),
    "R": lambda basket: "c(" + quoted(basket, '"') + ")" if len(basket) > 1 else basket[0],
    "Spark": lambda basket: f"[{', '.join(basket)}]",
    "Scala": lambda basket: f"WrappedArray({', '.join(basket)})",
    "nested": lambda basket: f"[{basket[0]}, [{', '.join(basket[1:])}]]",
    "lines": "\n".join,
    "2 x": lambda basket: ", ".join(f"{place + 1} x {item}" for place, item in enumerate(basket)),
    "2 x, 1 unsaid": lambda basket: ", ".join(f"{n + 1} x {item}" if n else item for n, item in enumerate(basket)),
    "x 2": lambda basket: "; ".join(f"{item} \u00d7 {place + 1}" for place, item in enumerate(basket)),
}


@pytest.mark.parametrize("form", PRINTED)
def test_a_list_saved_as_text_gives_its_entries(load, named, form):
    rows = [["order_id", "items"], *enumerate(map(PRINTED[form], BASKETS))]
    assert named(load(as_csv(rows))) == SETS


@pytest.mark.parametrize("form", ["tuple", "set", "Spark", "Scala"])
def test_a_printed_list_on_each_line_is_a_basket(load, named, form):
    assert named(load("\n".join(map(PRINTED[form], BASKETS)), "lists.txt")) == SETS


def test_sizes_and_points_are_neither_quantities_nor_lists(load, named):
    planks = [["2 x 4 plank", "nails"], ["4 x 4 plank", "2 x 4 plank", "6 x screws"], ["nails", "4 x 4 plank"]] * 9
    assert named(load(as_csv([["id", "items"], *enumerate(map("|".join, planks))]))) == list(map(set, planks))
    assert hints.cell_separator([f"({a}, {b})" for a in range(5) for b in range(5)]) is None


def test_option_numbers_are_a_list_and_decimal_commas_are_not():
    draw = random.Random(0)
    ticks = [",".join(map(str, sorted(draw.sample(range(1, 6), draw.choice([1, 1, 2]))))) for _ in range(200)]
    assert hints.cell_separator(ticks) == ","
    for step in (0.5, 0.25, 0.1):
        assert hints.cell_separator([f"{draw.randint(4, 40) * step:g}".replace(".", ",") for _ in range(200)]) is None


@pytest.mark.parametrize("options", [{}, {"id": "order"}, {"layout": "long"}, {"item": "product", "id": "order"}])
def test_a_key_on_the_first_line_holds_for_the_lines_below(load, named, options):
    assert named(load(as_csv(FIRST_LINES), **options)) == SETS


def test_merged_cells_and_their_data_frame_give_the_orders(load, named, tmp_path):
    book = openpyxl.Workbook()
    for row in FIRST_LINES:
        book.active.append(row)
    for line, (number, place, _) in enumerate(LINES, 2):
        if not place:
            book.active.merge_cells(f"A{line}:A{line + len(BASKETS[number - 101]) - 1}")
    book.save(tmp_path / "merged.xlsx")
    assert named(load(tmp_path / "merged.xlsx")) == SETS
    assert named(load(pd.read_excel(tmp_path / "merged.xlsx", engine="openpyxl"))) == SETS


def test_filling_down_carries_over_from_block_to_block():
    frame = Frame.of(pa.table({"order": ["a", "", None, " ", "b", None]})).filled_down(["order"])
    assert [cell for block in frame.blocks(["order"], 2) for cell in block.table[0].to_pylist()] == list("aaaabb")


def test_a_table_with_blank_ids_is_not_filled_down(load):
    rows = [["id", "town", "size"], *(["" if n % 4 == 1 else n, "ab"[n % 2], "SML"[n % 3]] for n in range(60))]
    assert load(as_csv(rows)).is_table


def test_empty_columns_are_neither_key_nor_item(load):
    rows = [["Name", "Total", "Lineitem name", "Lineitem price", "Id", "Tags", "Receipt Number"]]
    rows += [[f"#{n}", "" if at else 9.5, item, len(item), "" if at else 7 * n, "", ""] for n, at, item in LINES]
    assert guess(load, rows) == (("Name",), ("Lineitem name",))


def test_a_line_number_is_not_the_likeliest_item(load):
    rows = [["Order Number", "Item #", "Item Name", "Quantity"], *([n, at + 1, item, 1] for n, at, item in LINES)]
    assert guess(load, rows) == (("Order Number",), ("Item Name",))


def test_a_key_that_fixes_the_item_gives_way_to_the_next(load):
    draw, rows = random.Random(0), [["code", "description", "ref", "site", "dose"]]
    for visit in range(400):
        rows += [[f"K{n}", f"ailment {n}", f"V{visit}", "ab"[visit % 2], 1] for n in draw.sample(range(90), 4)]
    assert guess(load, rows) == (("ref",), ("description",))


def test_a_code_beside_its_properties_is_a_table(load):
    draw, rows = random.Random(0), [["bus", "depot", "shift", "delay", "weather"]]
    for bus in draw.choices(range(110), k=1500):
        rows.append(
            [f"bus {bus}", f"depot {bus % 5}", draw.choice(["am", "pm"]), draw.randint(0, 40), draw.choice("ab")]
        )
    assert load(as_csv(rows)).is_table


def test_a_list_of_products_is_a_table(load):
    rows = [["productID", "colour", "unitsOnOrder"], *([n, "ab"[n % 2], n % 4 * 10] for n in range(60))]
    assert load(as_csv(rows)).is_table


def test_returns_in_a_one_hot_file_are_refused_by_their_place(load):
    rows = [[n, *((2 if n % 10 else -1) * (item in basket) for item in GOODS)] for n, basket in enumerate(BASKETS)]
    with pytest.raises(SpecError, match=r"row 2, column '.*' holds '-1'"):
        load(as_csv([["invoice", *GOODS], *rows]))


@pytest.mark.parametrize("questions", [["Own?"], ["Own?", "Want?", "Like?"]])
def test_a_header_of_two_rows_names_the_tick_boxes(load, questions):
    top, below = ["Respondent ID", "Driver?"], ["", "Response"]
    for question in questions:
        top, below = [*top, question, *[""] * 7], [*below, *GOODS]
    ticks = [[item * (item in basket) for item in GOODS] * len(questions) for basket in BASKETS]
    source = load(as_csv([top, below, *([500 + n, ["Yes", "No"][n % 2], *row] for n, row in enumerate(ticks))]))
    assert len(source.rows) == len(BASKETS)
    assert list(columns(source)) == [*top[:2], *(f"{question} - {item}" for question in questions for item in GOODS)]


@pytest.mark.parametrize("options", [{}, {"layout": "table", "header": True}])
def test_a_header_of_three_rows_keeps_its_short_names(load, options):
    names = ["StartDate", "Progress", "Finished", "Q1", "Q2"]
    header = [names, ["Start Date", "Progress", "Finished", "Do you cook?", "How often, a week?"]]
    header.append([f'{{"ImportId":"{name}"}}' for name in names])
    rows = [
        [f"2023-05-{n % 28 + 1:02} 10:00:00", 100 - n % 3, n % 5 > 0, ["Yes", "No"][n % 2], n % 7] for n in range(50)
    ]
    source = load(as_csv(header + rows), **options)
    assert (len(source.rows), list(columns(source))) == (50, names)


def test_a_first_record_of_rare_values_is_no_header(load):
    rows = [["town", "trade", "age"], ["Bree", "smith", "unknown"], *(["ab"[n % 2], "xy"[n % 2], n] for n in range(40))]
    assert len(load(as_csv(rows)).rows) == 41


def test_repeated_names_are_numbered(load, caplog):
    rows = [["Pet?", "Other", "Car?", "Other", "Other (2)"], *([n % 2, "a", n % 3, "b", "c"] for n in range(30))]
    assert list(columns(load(as_csv(rows)))) == ["Pet?", "Other", "Car?", "Other (3)", "Other (2)"]
    assert "share a name are numbered" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "1 2:9:4 5\n2 3 4:6:1 2 3\n1:7:7\n",
        "#made by hand\n1 2\n%more\n2 3 4\n@NAME=x\n1\n",
        "1[4] -1 2[5] -1 -2 SUtility:9\n2[1] 3[2] -1 4[3] -1 -2 SUtility:6\n1[7] -1 -2 SUtility:7\n",
    ],
)
def test_only_the_items_of_an_spmf_file_are_read(load, named, text):
    assert named(load(text, "in.txt")) == [{"1", "2"}, {"2", "3", "4"}, {"1"}]


def test_an_xls_workbook_is_read(load, named):
    assert named(load(Path(__file__).with_name("orders.xls"))) == [{"tea", "jam"}, {"tea"}, {"jam", "figs"}] * 4


def write_parts(folder, parts):
    for name, text in parts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("headed", [True, False])
def test_a_folder_of_parts_is_one_file(load, named, tmp_path, headed):
    header = [["order", "item"]] * headed
    rows = [[number, item] for number, _, item in LINES] if headed else BASKETS
    parts = {"part-0.csv": as_csv(header + rows[:33]), "part-1.csv": as_csv(header + rows[33:]), "part-2.csv": ""}
    assert named(load(write_parts(tmp_path, parts | {"_SUCCESS": "", ".part-0.csv.crc": "x"}))) == SETS


def test_the_partitions_of_csv_parts_become_columns(load, named, tmp_path):
    write_parts(tmp_path, {f"shop={shop}/part-0.csv": "order,item\n1,tea\n1,jam\n2,tea\n" for shop in "ab"})
    assert named(load(tmp_path, id=("shop", "order"))) == [{"tea", "jam"}, {"tea"}] * 2


@pytest.mark.parametrize(("name", "text"), [("shops.csv", "shop,town\n1,Rome\n"), ("part-1.csv", "day,order\n5,6\n")])
def test_a_folder_of_different_tables_is_refused(load, tmp_path, name, text):
    with pytest.raises(SpecError, match="not parts of one table"):
        load(write_parts(tmp_path, {"part-0.csv": "order,day\n1,2\n", name: text}))


def test_a_folder_of_json_parts_is_one_file(load, named, tmp_path):
    parts = {f"part-{number:02}.json": json.dumps({"items": basket}) for number, basket in enumerate(BASKETS)}
    assert named(load(write_parts(tmp_path, parts))) == SETS


def frame_of(origin):
    frame = open_container(origin, SourceOptions())
    return frame if isinstance(frame, Frame) else frame.framed(plan_of(origin).grid)


def cells(origin):
    frame = frame_of(origin)
    return frame.read(frame.names).table.to_pydict()


def test_parquet_parts_keep_partitions_as_written_and_may_have_an_empty_column(tmp_path):
    for code, pet in (("02116", None), ("2116", "cat")):
        (tmp_path / f"zip={code}/year=2020").mkdir(parents=True)
        pq.write_table(pa.table({"pet": [pet]}), tmp_path / f"zip={code}/year=2020/0.parquet")
    assert cells(tmp_path) == {"pet": [None, "cat"], "zip": ["02116", "2116"], "year": [2020, 2020]}


def test_polars_partitions_are_read_from_the_parts(tmp_path):
    table = {"year": [2020, 2021], "shop": ["a", "b"], "n": [1, 2]}
    pl.DataFrame(table).write_parquet(tmp_path / "out", partition_by=["year", "shop"])
    assert cells(tmp_path / "out") == table


def test_uuids_are_keys(load, named, tmp_path):
    keys = pa.array([UUID(int=number).bytes for number, _, _ in LINES], pa.uuid())
    pq.write_table(pa.table({"order_id": keys, "item": [item for *_, item in LINES]}), tmp_path / "a.parquet")
    assert named(load(tmp_path / "a.parquet")) == SETS


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    table = {"until": [datetime(9999, 12, 31), datetime(2020, 1, 2)]}
    pq.write_table(pa.table(table), tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert cells(tmp_path / "a.parquet") == table


def test_arff_declares_labels_and_may_have_tabs_and_escapes(tmp_path):
    header = "@relation r\n@attribute room {101,205}\n@attribute size numeric\n@attribute 'a note' string\n@data\n"
    (tmp_path / "a.arff").write_text(header + "101\t2.5\t'it\\'s, so'\n205, ?, 'two\\tparts'\n")
    assert frame_of(tmp_path / "a.arff").labels == ("room", "a note")
    assert cells(tmp_path / "a.arff") == {
        "room": ["101", "205"],
        "size": ["2.5", ""],
        "a note": ["it's, so", "two\tparts"],
    }


def test_intervals_and_periods_are_labels():
    table = pd.DataFrame(
        {"band": pd.cut([5, 30], [0, 18, 90]), "month": pd.period_range("2024-01", periods=2, freq="M")}
    )
    assert cells(table) == {"band": ["(0, 18]", "(18, 90]"], "month": ["2024-01", "2024-02"]}
    assert frame_of(table).labels == ("band", "month")


@pytest.mark.parametrize("kind", [bool, int])
def test_a_matrix_of_flags_is_one_hot(load, named, kind):
    matrix = np.array([[item in basket for item in GOODS] for basket in BASKETS], kind)
    assert named(load(matrix)) == [{f"column {GOODS.index(item) + 1}" for item in basket} for basket in BASKETS]


@pytest.mark.parametrize("name", ["a\rb", "a\r\nb"])
def test_a_carriage_return_stays_in_a_quoted_name(load, named, name):
    assert named(load(f'"{name}",c\nc,d,e\nd\n' * 5)) == [{name, "c"}, {"c", "d", "e"}, {"d"}] * 5


def test_options_that_the_layout_cannot_use_are_refused(load, named):
    text = as_csv([["order", "item", "price"], *([number, item, 2] for number, _, item in LINES)])
    with pytest.raises(SpecError, match="options for 'price'"):
        load(text, layout="long", id="order", columns={"price": {"bins": 3}})
    for how in ("personal", "drop", "text"):
        assert named(load(text, layout="long", id="order", columns={"price": how})) == SETS


def test_split_names_the_separator_of_baskets_in_cells(load, named):
    text = as_csv([["order", "items"], *enumerate(map("/".join, BASKETS))])
    assert named(load(text, layout="baskets", columns={"items": {"split": "/"}})) == SETS


@pytest.mark.parametrize(("text", "options"), [("town,age,pet\n", {}), ("", {"id": "order"}), ("a,b\n", {"id": "a"})])
def test_a_file_without_data_says_so(load, text, options):
    with pytest.raises(SpecError, match="no rows of data"):
        load(text, **options)


def test_an_orders_name_does_not_hide_its_customer(load):
    rows = [["Name", "Email", "Lineitem name"], *([f"#{n}", f"p{n % 9}@shop.org", item] for n, _, item in LINES)]
    assert load(as_csv(rows), layout="long", id="Name").person == "Email"


@pytest.mark.parametrize("options", [{}, {"layout": "baskets", "id": "InvoiceNo"}])
def test_row_numbers_beside_a_key_are_left_out(load, named, options):
    table = pd.DataFrame({"InvoiceNo": range(500, 580), "Description": BASKETS})
    assert named(load(table.to_csv(), **options)) == SETS


def test_a_pivot_table_from_pandas_is_one_hot(load, named):
    table = pd.DataFrame(LINES, columns=["order", "qty", "product"]).assign(qty=2)
    assert named(load(table.pivot_table(["qty"], "order", "product", fill_value=0).to_csv())) == SETS


def test_a_form_with_a_list_of_answers_is_a_table(load):
    rows = [[f"2024-01-{n // 6 + 1:02} 10:00", ", ".join(basket), 20 + n % 37] for n, basket in enumerate(BASKETS)]
    assert load(as_csv([["Timestamp", "What do you order?", "Age"], *rows])).is_table


@pytest.mark.parametrize("first", [["Bree", "rare", "7"], ["a", "rare", "x"]])
def test_a_record_under_a_header_with_a_gap_gives_no_names(load, first):
    body = [["ab"[n % 2], f"w{n}", n if first[2].isdecimal() else f"v{n}"] for n in range(40)]
    source = load(as_csv([["town", "", "remark"], first, *body]), layout="table", header=True)
    assert (len(source.rows), list(columns(source))) == (41, ["town", "column 2", "remark"])


@pytest.mark.parametrize(("cell", "name"), [('"mug, "', "mug,"), (' "mug, red"', "mug, red"), (' "mug"', "mug")])
def test_a_space_before_a_quote_may_open_or_close_a_cell(load, named, cell, name):
    text = f"order,item,n\n1,{cell},1\n1,tea,1\n2,tea,1\n"
    assert named(load(text, layout="long", id="order", item="item")) == [{name, "tea"}, {"tea"}]
