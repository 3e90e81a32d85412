import csv
import random
import tracemalloc

import pytest

from synthspec.core.errors import SpecError

SETS = [{"milk", "bread"}, {"milk"}, {"tea", "bread", "milk"}, {"tea"}, {"bread", "tea"}]
LONG = "order_id,product\n3,tea\n1,milk\n10,bread\n2,milk\n1,bread\n3,bread\n4,tea\n3,milk\n10,tea\n"
HOT = "milk,bread,tea\n1,1,0\n1,0,0\n1,1,1\n0,0,1\n0,1,1\n"
SAME = {
    "ragged": ("baskets", "milk,bread\nmilk\ntea,bread,milk\ntea\nbread,tea\n"),
    "padded": ("baskets", "milk,bread,\nmilk,,\ntea,bread,milk\ntea,,\nbread,tea,\n"),
    "padded titled": ("baskets", "March sales,,\n,,\nmilk,bread,\nmilk,,\ntea,bread,milk\ntea,,\nbread,tea,\n"),
    "slots": ("baskets", "Item 1,Item 2,Item 3\nmilk,bread,\nmilk,,\ntea,bread,milk\ntea,,\nbread,tea,\n"),
    "pandas": ("baskets", ",0,1,2\n0,milk,bread,\n1,milk,,\n2,tea,bread,milk\n3,tea,,\n4,bread,tea,\n"),
    "sized": (
        "baskets",
        "Item(s),Item 1,Item 2,Item 3\n2,milk,bread,\n1,milk,,\n3,tea,bread,milk\n1,tea,,\n2,bread,tea,\n",
    ),
    "ids": ("baskets", "t1,milk,bread\nt2,milk\nt3,tea,bread,milk\nt4,tea\nt5,bread,tea\n"),
    "ids named": ("baskets", "id,items\n1,milk,bread\n2,milk\n3,tea,bread,milk\n4,tea\n5,bread,tea\n"),
    "items named": ("baskets", "items\nmilk,bread\nmilk\ntea,bread,milk\ntea\nbread,tea\n"),
    "in a cell": ("baskets", 'id,items\n1,"milk, bread"\n2,milk\n3,"tea, bread, milk"\n4,tea\n5,"bread, tea"\n'),
    "lone cell": ("baskets", '"milk,bread"\n"milk"\n"tea,bread,milk"\n"tea"\n"bread,tea"\n'),
    "python": (
        "baskets",
        "id;items\n1;['milk', 'bread']\n2;['milk']\n3;['tea', 'bread', 'milk']\n4;['tea']\n5;['bread', 'tea']\n",
    ),
    "after a tab": ("baskets", "T1\tmilk,bread\nT2\tmilk\nT3\ttea,bread,milk\nT4\ttea\nT5\tbread,tea\n"),
    "long": ("long", LONG),
    "long reversed": ("long", "".join(",".join(line.split(",")[::-1]) + "\n" for line in LONG.split())),
    "long titled": ("long", "Sales in March\n\n" + LONG + "Total,9\n"),
    "long detailed": ("long", "Report:,Sales\nDate:,2024-03-01\n\n" + LONG + ",\n"),
    "long trailing": ("long", LONG.replace("\n", ",\n")),
    "one-hot": ("onehot", HOT),
    "one-hot words": ("onehot", HOT.replace("1", "True").replace("0", "False")),
    "one-hot blanks": ("onehot", HOT.replace("1", "x").replace("0", "")),
    "one-hot titled": ("onehot", "Baskets,,\n" + HOT + "Total,3,3\n"),
    "one-hot indexed": ("onehot", ",milk,bread,tea\n0,1,1,0\n1,1,0,0\n2,1,1,1\n3,0,0,1\n4,0,1,1\n"),
    "one-hot from R": ("onehot", "milk,bread,tea\nr1,1,1,0\nr2,1,0,0\nr3,1,1,1\nr4,0,0,1\nr5,0,1,1\n"),
}


@pytest.mark.parametrize("name", SAME)
def test_each_layout_is_recognised_and_announced(load, named, caplog, name):
    layout, text = SAME[name]
    source = load(text)
    assert (source.layout, named(source)) == (layout, SETS)
    assert "Read 5 records as" in caplog.text


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a,b\n", [{"a", "b"}]),
        ("a,b\n" * 3, [{"a", "b"}] * 3),
        ("a,b\nb,c\na,c\nc,a\n", [{"a", "b"}, {"b", "c"}, {"a", "c"}, {"a", "c"}]),
        ("x,y,z\na,b\nb\n", [{"x", "y", "z"}, {"a", "b"}, {"b"}]),
        ("item1,item2\nitem3,item4\nitem3,pen\n", [{"item1", "item2"}, {"item3", "item4"}, {"item3", "pen"}]),
        ("sales,legal\nhr\nhr,it,ops\n", [{"sales", "legal"}, {"hr"}, {"hr", "it", "ops"}]),
        ("1,1.0\n1.10\n1.1\n", [{"1", "1.0"}, {"1.10"}, {"1.1"}]),
        ("whole milk\ntea\nwhole milk\n", [{"whole milk"}, {"tea"}, {"whole milk"}]),
        ("1 2 3 \n2\t4\n", [{"1", "2", "3"}, {"2", "4"}]),
        ("tea, tea ,jam\n tea\n", [{"tea", "jam"}, {"tea"}]),
        ("02116,2116\nNA,null,no\n2116\n", [{"02116", "2116"}, {"NA", "null", "no"}, {"2116"}]),
        (
            '<script>,=SUM(A1),${x}\n[bold],"a,b"\n#tag\n',
            [{"<script>", "=SUM(A1)", "${x}"}, {"[bold]", "a,b"}, {"#tag"}],
        ),
        ('12" pizza,cola\ncola\n', [{'12" pizza', "cola"}, {"cola"}]),
    ],
)
def test_baskets_are_kept_as_typed(load, named, text, rows):
    assert named(load(text)) == rows


def test_item_numbers_that_a_data_frame_saved_as_floats_are_the_same_items(load, named):
    assert named(load("5,6.0,7.0\n6,5.0,\n7,,\n", layout="baskets")) == [{"5", "6", "7"}, {"5", "6"}, {"7"}]


def test_baskets_that_repeat_an_item_are_counted(load, named):
    source = load("milk,milk,bread\nmilk\ntea,tea,tea\n")
    assert (named(source)[0], source.repeated_items) == ({"milk", "bread"}, 2)


@pytest.mark.parametrize(
    ("text", "key", "options", "rows"),
    [
        ("member,date,item\n1,2024-01-01,a\n1,2024-01-02,b\n1,2024-01-01,c\n", "id", {"id": ["member", "date"]}, 2),
        ("order,colour,shape\n1,red,round\n1,blue,flat\n2,red,flat\n", "id", {"id": "order", "item": "shape"}, 2),
        ("1,tea\n1,jam\n2,tea\n3,rye\n3,tea\n", "layout", {"layout": "long"}, 3),
        ("1 10\n1 11\n2 10\n3 12\n3 10\n", "layout", {"id": "1", "item": "2"}, 3),
        ("39,clerk,yes\n50,cook,no\n38,clerk,no\n41,cook,no\n", "layout", {"layout": "table"}, 4),
        ("a,b,weight\n1,0,30\n0,1,12\n1,1,7\n", "count", {"count": "weight"}, 49),
        ("a,b,c\n0,2,3\n4,0,2\n2,3,0\n", "layout", {"layout": "onehot"}, 3),
        ("x,y,z\na,b,c\nb,c,a\nc,a,d\n", "header", {"header": False}, 4),
        (
            "".join(f"{a} {b} {c}\n" for a in "abc" for b in "def" for c in "ghi"),
            "separator",
            {"separator": "space", "layout": "baskets"},
            27,
        ),
    ],
)
def test_a_file_in_doubt_asks_for_the_key_that_settles_it(load, text, key, options, rows):
    with pytest.raises(SpecError, match=rf"source\.{key}"):
        load(text)
    assert len(load(text, **options).rows) == rows


@pytest.mark.parametrize(
    "text",
    [
        "order_id,customer_id,product\n1,7,tea\n2,7,jam\n3,8,tea\n4,8,tea\n",
        "country,2019,2020\nPeru,1,2\nChad,2,3\nPeru,3,1\nChad,1,3\n",
        "colour,size\nred,S\nblue,M\nred,M\nred,S\n",
        "age sex\n31 f\n47 m\n31 m\n58 f\n",
    ],
)
def test_a_table_is_recognised(load, text):
    source = load(text, "data.txt")
    assert (source.layout, len(source.rows)) == ("table", 4)


def test_a_shuffled_long_file_is_noticed_though_no_key_repeats_near_its_top(load):
    lines = [f"{order},{item},1" for item in "ab" for order in range(3000)]
    with pytest.raises(SpecError, match="may be a long file"):
        load("\n".join(["who,what,n", *lines]))


def test_a_long_file_of_nearly_all_single_items_is_still_long(load):
    assert len(load("order_id,item\n" + "".join(f"{order},a\n" for order in range(200)) + "7,b\n").rows) == 200


def test_a_measurement_beside_flags_is_not_taken_for_an_id(load):
    with pytest.raises(SpecError, match="but for the column 'pay'"):
        load("pay,a,b\n30.5,1,0\n12.25,0,1\n99.5,1,1\n7.5,0,0\n")


def test_one_hot_items_may_be_named_like_flags_or_ids(load, named):
    assert named(load("key,x,y\n1,0,1\n0,1,0\n1,1,0\n")) == [{"key", "y"}, {"x"}, {"key", "x"}]


def test_the_order_of_a_long_files_rows_changes_nothing(load):
    header, *lines = LONG.split()
    random.Random(0).shuffle(lines)
    assert load("\n".join([header, *lines])).digest == load(LONG).digest


def test_a_long_file_keeps_a_basket_without_items_and_skips_an_item_without_a_basket(load, named, caplog):
    assert named(load("order_id,item\n1,a\n1,b\n2,\n,c\n")) == [{"a", "b"}, set()]
    assert "no basket key" in caplog.text


def test_a_quantity_is_not_taken_for_a_long_files_count(load):
    with pytest.raises(SpecError, match="differs between the rows of one basket"):
        load("order,item,qty\n1,a,2\n1,b,1\n", id="order", count="qty")


def test_one_hot_cells_may_be_quantities_or_words(load, named):
    source = load("a,b,c\n3,True,no\n0,yes,1.0\n,0.0,FALSE\n", layout="onehot")
    assert named(source) == [{"a", "b"}, {"b", "c"}, set()]


def test_one_hot_columns_may_be_named_by_numbers(load, named):
    assert named(load("101,102,103\n1,0,1\n0,1,0\n")) == [{"101", "103"}, {"102"}]


@pytest.mark.parametrize("layout", ["auto", "onehot"])
@pytest.mark.parametrize("cell", ["-1", "maybe"])
def test_a_bad_one_hot_cell_is_refused_with_its_row_and_column(load, layout, cell):
    with pytest.raises(SpecError, match=f"row 4, column 'bread' holds '{cell}'"):
        load(HOT.replace("1,1,1", f"1,{cell},1"), layout=layout)


@pytest.mark.parametrize(
    ("count", "message"),
    [("-2", "row 3.*whole number"), ("1.5", "whole number"), ("", "whole number"), ("1e15", "limit")],
)
def test_a_bad_count_is_refused(load, count, message):
    with pytest.raises(SpecError, match=message):
        load(f"a,b,n\n1,0,2\n0,1,{count}\n", count="n")


def test_a_misspelt_column_is_refused_with_the_nearest(load):
    with pytest.raises(SpecError, match="Did you mean 'order_id'"):
        load(LONG, id="ordr_id")


def test_memory_follows_the_cells_and_not_the_catalog(load):
    text = "".join(f"{row % 16_000} {row * 7 % 16_000} 16000\n" for row in range(20_000))
    tracemalloc.start()
    source = load(text, "data.dat", rare=5, layout="baskets")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(source.rows.catalog) == 16_001
    assert peak < 20_000 * 16_000 / 16


def test_the_public_files_give_their_known_counts(load, shared):
    keys = {
        "Groceries_dataset.csv": ["Member_number", "Date"],
        "online_retail_2010-12-01.csv": "InvoiceNo",
        "ratings.csv": "userId",
    }
    for entry in csv.DictReader((shared / "data" / "SOURCES.tsv").read_text().splitlines(), delimiter="\t"):
        source = load(shared / "data" / entry["file"], rare=5, id=keys.get(entry["file"]))
        assert len(source.rows) == int(entry["transactions"]), entry["file"]
        assert source.is_table == entry["layout"].startswith("table"), entry["file"]
        assert "unbinned" in entry["quirks"] or len(source.rows.catalog) == int(entry["items"]), entry["file"]


def shopping(count, seed=0):
    rng = random.Random(seed)
    goods = [f"{kind} {food}" for kind in ("fresh", "dried", "tinned") for food in ("fig", "pea", "cod", "ham", "yam")]
    return [rng.sample(goods, rng.randint(1, 6)) for _ in range(count)]


SHOPPING = "".join(",".join(basket) + "\n" for basket in shopping(60))


@pytest.mark.parametrize("header", [None, False])
@pytest.mark.parametrize("title", ["Grocery sales", "Baskets", "Till export, March 2024", "Report,,,,,", "Values"])
def test_a_title_straight_above_baskets_is_skipped(load, caplog, title, header):
    assert load(f"{title}\n{SHOPPING}", header=header).digest == load(SHOPPING).digest
    assert "title" in caplog.text


def test_words_straight_above_item_numbers_are_a_title(load):
    numbers = "1 2 3\n2 4\n3\n4 1 2 5\n5 3\n"
    assert load(f"Corner shop 2024\n{numbers}", "data.dat").digest == load(numbers, "data.dat").digest
    assert len(load("rare_1\n1,2\n2\n", header=False).rows) == 3


@pytest.mark.parametrize("top", ["the shop on the corner", "Groceries", "march 2024"])
def test_a_first_line_that_only_looks_like_a_title_is_asked_about(load, top):
    text = f"{top}\n{SHOPPING}"
    with pytest.raises(SpecError, match="could be a title or a basket"):
        load(text)
    assert len(load(text, header=False).rows) == 61


@pytest.mark.parametrize("top", ["smoked eel", "data cable"])
def test_a_first_basket_of_one_rare_item_is_kept(load, top):
    assert len(load(f"{top}\n{SHOPPING * 10}data cable,fresh fig\n").rows) == 602


@pytest.mark.parametrize("name", ["data.txt", "data.csv"])
def test_the_markers_of_spmf_sequences_are_not_items(load, named, name):
    assert named(load("1 -1 2 3 -1 -2\n3 -1 3 -1 -2\n", name)) == [{"1", "2", "3"}, {"3"}]
    assert named(load("@ITEM=1=tea\n@ITEM=-1=|\n1 -1 2 -1 -2\n", name)) == [{"tea", "2"}]


@pytest.mark.parametrize("key", ["{}", "R{}", "{:05}"])
def test_a_wide_shuffled_long_file_is_noticed_without_telling_names(load, key):
    rng = random.Random(0)
    baskets = enumerate(shopping(300))
    lines = [[rng.choice("NSEW"), item, key.format(7 * number)] for number, basket in baskets for item in basket]
    rng.shuffle(lines)

    def text(keys):
        rows = (
            f"{a},{b},{c},{rng.randint(1, 3)},{rng.random():.2f}\n" for (a, b, _), c in zip(lines, keys, strict=True)
        )
        return "zone,what,ref,many,cost\n" + "".join(rows)

    keys = [line[2] for line in lines]
    with pytest.raises(SpecError, match=r"may be a long file.*source\.id: \[ref\]"):
        load(text(keys))
    rng.shuffle(keys)
    assert load(text(keys)).is_table


@pytest.mark.parametrize("stem", ["", "ORD-", "é"])
def test_serial_keys_are_grouped_and_ordered_as_any_text(load, named, stem):
    keys = ["7", "007", "10", "07", "9", "0", "100", "7"]
    lines = "".join(f"{stem}{key},of {key}\n" for key in keys)
    expected = [{f"of {key}"} for key in sorted(set(keys), key=lambda key: (len(key), key))]
    assert named(load(f"order_id,item\n{lines}")) == expected
    assert named(load(f"order_id,item\n{lines}of another form,last\n")) == [*expected, {"last"}]


@pytest.mark.parametrize("layout", ["auto", "table"])
@pytest.mark.parametrize("line", ["Name {k}x,n{k}@example.org,w{k}y", "{word} Lee,{word}ville,{tier}"])
def test_a_first_row_that_may_be_a_record_is_asked_about(load, line, layout):
    words = [a + b for a in ("Ka", "Lo", "Mi", "Ru", "Ze") for b in ("ta", "vo", "shi", "bel", "dor", "nu")]
    text = "".join(line.format(k=word, word=word, tier=["gold", "basic"][k % 2]) + "\n" for k, word in enumerate(words))
    with pytest.raises(SpecError, match=r"source\.header"):
        load(text, layout=layout)


def test_a_box_ticked_with_its_own_name_keeps_its_header(load):
    source = load("region,Turkey\n" + "north,Turkey\nsouth,\neast,Turkey\n" * 5, layout="table")
    assert [use.name for use in source.columns] == ["region", "Turkey"]


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("rooms", [("1", "2", "3"), ("one", "two", "three")])
def test_a_header_may_start_like_a_comment(load, rooms, header):
    body = "".join(f"{rooms[k % 3]},{['Rome', 'Oslo'][k % 2]}\n" for k in range(30))
    for top, first in [("# of rooms,city\n", "# of rooms"), ("# saved,today\nrooms,city\n", "rooms")]:
        source = load(top + body, header=header)
        assert ([use.name for use in source.columns], len(source.rows)) == ([first, "city"], 30)


def lines_of(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("first", "is_header"),
    [("Town,Pay,Age,Hours,Remote", True), ("Lund,none,unknown,NA,Remote", False), ("Lund,some,few,7,Remote", False)],
)
def test_words_above_numbers_outweigh_a_name_that_is_also_a_value(load, first, is_header):
    rows = [(["Rome", "Oslo"][k % 2], 7 * k, 20 + k % 9, k % 5, ["Remote", "Office"][k % 3 > 0]) for k in range(40)]
    if is_header:
        assert [use.name for use in load(lines_of(first, rows)).columns] == first.split(",")
    else:
        with pytest.raises(SpecError, match=r"source\.header"):
            load(lines_of(first, rows))


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize(("key", "person"), [("animal", "animal"), ("id", "id"), ("store", None)])
def test_repeated_measurements_are_a_table_of_whoever_was_measured(load, key, person, numbered):
    rng = random.Random(0)
    rows = [(f"A{one}", week, round(rng.uniform(1, 9), 1)) for one in range(30) for week in range(6)]
    header = "," * numbered + f"{key},week,uptake"
    source = load(lines_of(header, ([place] * numbered + list(row) for place, row in enumerate(rows, 1))), rare=5)
    assert (source.layout, source.person, len(source.rows)) == ("table", person, 180)
    assert (f"{key}=A7" in source.rows.catalog.names) == (person is None)


@pytest.mark.parametrize("header", ["ref,what,cost", "ref,product,cost", "order,what,cost"])
def test_numbered_items_beside_a_measure_may_still_be_a_long_file(load, header):
    rng = random.Random(0)
    rows = [(f"A{one}", item, item + 0.25) for one in range(30) for item in rng.sample(range(40), 4)]
    with pytest.raises(SpecError, match="may be a long file"):
        load(lines_of(header, rows))


def test_a_table_sorted_by_a_measure_is_no_long_file(load):
    rng = random.Random(0)
    rows = [(8.1 + row // 2, rng.randrange(60, 80), rng.choice(["oak", "elm", "ash"])) for row in range(40)]
    assert load(lines_of("girth,rings,wood", rows)).is_table


def test_a_few_second_visits_leave_a_register_a_table(load):
    rng = random.Random(0)
    ids = [*range(1000, 1190), *range(1000, 1010)]
    source = load(lines_of("Id,grade,result", ((one, rng.randrange(9), rng.choice("abcdef")) for one in ids)))
    assert (source.layout, source.person) == ("table", "Id")


@pytest.mark.parametrize(
    ("name", "value", "use"),
    [
        ("total_bill", lambda row: 3 * row + row % 3, "binned"),
        ("monthly_bill", lambda row: row % 70 + 0.25, "binned"),
        ("days since last visit", lambda row: row % 40, "binned"),
        ("YearsOnJob", lambda row: row % 25, "binned"),
        ("job", lambda row: row % 25, "kept"),
        ("year", lambda row: 1900 + row, "binned"),
        ("bill", lambda row: 3 * row + row % 3, "renumbered"),
        ("entry", lambda row: 1900 + row, "renumbered"),
    ],
)
def test_a_measure_is_neither_a_key_nor_an_id(load, name, value, use):
    rng = random.Random(0)
    rows = [(rng.choice("fm"), value(row), rng.choice("NSEW")) for row in range(100)]
    source = load(lines_of(f"sex,{name},zone", rows), rare=5)
    assert (source.layout, source.columns[1].use) == ("table", use)


def test_rows_that_all_say_na_are_not_one_basket(load):
    rng = random.Random(0)
    rows = [(rng.choice("NSEW"), 5000 + 7 * row, f"town {row % 100}") for row in range(600)]
    source = load(lines_of("zone,inhabitants,place", rows + [(zone, "NA", place) for zone, _, place in rows[:100]]))
    assert (source.layout, source.person) == ("table", None)


def read_as(load, header, rows):
    """`table`, or `asks` where the file may be a long one."""
    try:
        return load(lines_of(header, rows)).layout
    except SpecError as error:
        assert "may be a long file" in str(error)
        return "asks"


@pytest.mark.parametrize(("kinds", "read"), [(3, "table"), (12, "asks")])
def test_a_few_conditions_beside_a_measure_are_no_items(load, kinds, read):
    rng = random.Random(0)
    rows = [(f"A{one}", f"k{k}", rng.randrange(900) / 8) for one in range(60) for k in rng.sample(range(kinds), 3)]
    assert read_as(load, "ref,what,uptake", rows) == read


@pytest.mark.parametrize(("filled", "read"), [(0.3, "table"), (0.9, "asks")])
def test_remarks_on_a_few_rows_are_no_items(load, filled, read):
    rng = random.Random(0)
    pairs = [(one, f"k{k}" * (rng.random() < filled)) for one in range(60) for k in rng.sample(range(9), 4)]
    rows = [(f"A{one}", what, rng.randrange(900) / 8) for one, what in pairs]
    assert read_as(load, "sample_id,what,uptake", rows) == read


@pytest.mark.parametrize(("priced", "read"), [(False, "table"), (True, "asks")])
def test_labels_that_seldom_recur_are_items_only_if_they_fix_a_measure(load, priced, read):
    rng = random.Random(0)
    pairs = [(one, k) for one in range(30) for k in rng.sample(range(200), 6)]
    rows = [(f"A{one}", f"k{k}", (k if priced else rng.randrange(900)) + 0.25) for one, k in pairs]
    assert read_as(load, "ref,what,reading", rows) == read


@pytest.mark.parametrize(
    ("number", "read"),
    [
        (lambda rng: round(rng.lognormvariate(13, 1)), "table"),
        (lambda rng: rng.randrange(10**7), "asks"),
        (lambda rng: rng.randrange(10**5) + rng.choice([10**6] * 5 + [9 * 10**6]), "asks"),
    ],
    ids=["long tail", "even", "two series"],
)
def test_repeating_numbers_with_a_long_tail_are_amounts_and_no_key(load, number, read):
    rng = random.Random(0)
    keys = [number(rng) for _ in range(300)]
    rows = [(key, f"k{k}", rng.randrange(40)) for key in keys for k in rng.sample(range(9), 3)]
    assert read_as(load, "reach,what,seen", rows) == read


def test_a_series_of_item_columns_does_not_make_a_measure_a_key(load):
    rng = random.Random(0)
    rows = [(rng.randrange(150) + 0.125, "NSEW"[row % 4], *rng.choices(range(1, 6), k=3)) for row in range(400)]
    assert read_as(load, "wait,zone,item_1,item_2,item_3", rows) == "table"
