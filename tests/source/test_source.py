import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from synthspec import source as sources
from synthspec.core.errors import SpecError
from synthspec.spec.load import load as load_spec
from synthspec.spec.source import SourceOptions

COMMON = [["milk", "bread"], ["milk"], ["bread", "tea"]] * 5
TOY = "id,a,b,c,count\nt1,1,0,0,6\nt2,1,1,0,5\nt3,0,0,1,1\n"


def test_rare_items_get_stand_ins_and_no_note_names_them(load, named, caplog):
    source = load([*COMMON, ["milk", "caviar"], ["Caviar"], ["caviar"]], rare=5)
    catalog = source.rows.catalog
    assert catalog.names == ("bread", "milk", "tea", "rare_1", "rare_2")
    assert catalog.hidden.tolist() == [False] * 3 + [True] * 2
    assert named(source)[-3] == {"milk", catalog.names[source.item("caviar")]}
    assert "letter case" in caplog.text
    assert "caviar" not in caplog.text.lower()


def test_stand_in_numbers_do_not_depend_on_the_real_names(load):
    def with_names(names):
        return load([*COMMON, *([name, "tea"] for name in names)], rare=5).rows.tolist()

    assert with_names("abcdefgh") == with_names("hgfedcba") == with_names("zaybxcwd")


def test_a_stand_in_never_has_a_real_name(load):
    real = {"rare_1", "rare_2", "rare__1"}
    catalog = load([*COMMON, *[["rare_1"]] * 5, ["rare_2"], ["rare__1"]], rare=5).rows.catalog
    assert len(set(catalog.names)) == 6
    assert real & set(catalog.names) == {"rare_1"}


def test_ignored_items_go_and_may_leave_a_transaction_empty(load, named):
    assert named(load("milk,NONE\nNONE\nmilk\n", ignore="NONE")) == [{"milk"}, set(), {"milk"}]


def test_excluded_records_are_gone_before_items_are_counted(load):
    source = load(TOY, rare=6, exclude=["t1"])
    assert len(source.rows) == 6
    assert source.rows.catalog.hidden.all()


def test_ids_name_transactions(load):
    source = load(TOY, exclude=["t3"])
    assert source.transactions(["t2", "t3"]).tolist() == [(source.item("a"), source.item("b"))]


def test_a_key_of_several_columns_is_joined_by_bars(load, named):
    source = load("who,day,item\n1,mon,a\n1,tue,b\n1,mon,c\n", id=["who", "day"], exclude=["1|tue"])
    assert named(source) == [{"a", "c"}]


def test_a_misspelt_item_or_id_is_refused_with_the_nearest(load):
    with pytest.raises(SpecError, match="Did you mean 'bread'"):
        load(COMMON).item("braed")
    with pytest.raises(SpecError, match="Did you mean 't2'"):
        load(TOY).transactions(["t22"])
    with pytest.raises(SpecError, match=r"source\.exclude.*'t22'"):
        load(TOY, exclude=["t22"])
    with pytest.raises(SpecError, match=r"source\.id"):
        load(COMMON).transactions(["1"])


def test_a_holdout_share_parts_the_rows_the_same_way_for_any_seed():
    rows = [["milk", f"item {row}"] for row in range(50)]
    first, second = (
        sources.load(load_spec({"source": {"holdout": "20%"}, "seed": seed}, has_data=True), rows) for seed in (0, 1)
    )
    assert (len(first.rows), len(first.holdout), first.digest) == (40, 10, second.digest)
    assert first.holdout.catalog.names[:41] == first.rows.catalog.names
    assert first.holdout.catalog.hidden[1:].all()
    assert set(first.holdout.items) & set(first.rows.items) == {first.item("milk")}


def test_a_holdout_file_is_read_as_the_source_is(load, named, tmp_path):
    (tmp_path / "later.csv").write_text("order;sku;note\n7;a;x\n7;new;x\n8;NONE;x\n9;b;x\n")
    options = {"id": "order", "item": "sku", "ignore": "NONE", "exclude": ["1", "9"]}
    source = load("order;sku;note\n1;a;x\n2;a;x\n2;b;x\n9;b;y\n", holdout=tmp_path / "later.csv", **options)
    assert named(source.holdout) == [{"a", "new"}, set()]


def test_a_holdout_is_a_share_or_a_path_as_written():
    assert SourceOptions(holdout="20%").holdout.at_least(50) == SourceOptions(holdout=0.2).holdout.at_least(50) == 10
    assert SourceOptions(holdout="2024/03.csv").holdout == Path("2024/03.csv")
    with pytest.raises(ValueError, match="neither a count nor a share"):
        SourceOptions(holdout="150%")


def test_a_holdout_must_leave_rows(load):
    with pytest.raises(SpecError, match="leaves none"):
        load(COMMON, holdout="100%")


def test_decoding_numbers_the_rows_and_encoding_undoes_it(load):
    source = pickle.loads(pickle.dumps(load([*COMMON, [], ["caviar"]], rare=5)))
    table = source.codec.decode(source.rows, np.random.default_rng(0), first_id=11)
    assert table.schema == pa.schema({"transaction_id": pa.int64(), "items": pa.list_(pa.string())})
    assert table.to_pylist()[-1] == {"transaction_id": 27, "items": ["rare_1"]}
    assert source.encode(table).tolist() == source.rows.tolist()


def test_another_tools_file_is_read_in_the_sources_numbers(load, named, tmp_path):
    source = load([*COMMON, ["caviar"]], rare=5)
    (tmp_path / "other.csv").write_text("tea,caviar\nmilk,unheard of\n")
    rows = source.read_like(tmp_path / "other.csv")
    assert named(rows) == [{"tea", "rare_1"}, {"milk", "rare_2"}]
    assert rows.rare_names == 1
    assert rows.catalog.names[:4] == source.rows.catalog.names


def test_without_a_source_there_is_a_catalog_and_no_row():
    source = sources.load(load_spec({"rows": 9, "catalog": {"no": 3, "007": 1}, "lengths": {2: 5}}))
    assert (len(source.rows), source.rows.catalog.names) == (0, ("no", "007"))
    with pytest.raises(SpecError, match="twice"):
        sources.from_names(["a", " a"])


@pytest.mark.parametrize(
    ("column", "item", "message"),
    [
        ({"type": "int65"}, "n=1", "not a column type"),
        ({"step": "1e-2"}, "n=1", "step"),
        ({"bins": [{"last": 0, "draws": [[1, 1, 5]]}]}, "n=1", "hold their draws"),
        ({}, "n=2", "no column=value"),
    ],
)
def test_a_described_table_must_fit_its_catalog(column, item, message):
    sound = {"name": "n", "type": "int64", "kind": "ordered", "bins": [{"draws": [[1, 1, 5]]}]}
    with pytest.raises(SpecError, match=message):
        sources.load(load_spec({"rows": 9, "catalog": [item], "source": {"table": [sound | column]}}))


def test_numbering_ignores_the_hash_seed_and_reading_imports_no_pandas(tmp_path):
    (tmp_path / "table.csv").write_text("n,tags\n" + "".join(f"{k * k}.5,a|t{k % 9}|u{k}\n" for k in range(60)))
    script = """if True:
        import sys, numpy
        from synthspec.source import read, SourceOptions
        for origin in ("table.csv", [{"a", "b", f"x{k}", f"y{k}"} for k in range(9)]):
            source = read(origin, SourceOptions(), 5)
            print(source.digest, source.encode(source.codec.decode(source.rows, numpy.random.default_rng(0))).tolist())
        assert "pandas" not in sys.modules
    """
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("limit", [1, 9, 40])
def test_more_text_than_one_array_holds_is_decoded_in_chunks(load, monkeypatch, limit):
    source = load([[], *COMMON, [], []])
    in_one = source.codec.decode(source.rows, np.random.default_rng(0))
    monkeypatch.setattr("synthspec.source.arrays.MAX_TEXT_BYTES", limit)
    table = source.codec.decode(source.rows, np.random.default_rng(0))
    assert table.equals(in_one)
    assert all(len(chunk) == 1 or len("".join(chunk.flatten().to_pylist())) <= limit for chunk in table["items"].chunks)
    assert source.encode(table).tolist() == source.rows.tolist()
