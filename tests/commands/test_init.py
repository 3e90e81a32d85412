from pathlib import Path

import pyarrow.parquet as pq
import pytest

from synthspec import source
from synthspec.cli import execute
from synthspec.spec.load import load

FILES = {
    "baskets.csv": ("milk,bread\nmilk\n" * 20 + "milk,caviar\n", 41),
    "with ids.csv": ("".join(f"t{k},milk{',bread' * (k % 2)}\n" for k in range(40)) + "t40,caviar\n", 41),
    "hot.csv": ("id,milk,bread,caviar,count\na,1,1,0,20\nb,1,0,0,20\nc,1,0,1,1\nd,0,1,0,9\n", 50),
    "long.csv": ("member,date,item\n" + "".join(f"{k // 4},2024-01-0{k % 2 + 1},i{k % 3}\n" for k in range(80)), 40),
    "no: ${x} [1].csv": ("age,town\n" + "30,Rome\n40,Oslo\n" * 20 + "30,caviar\n", 41),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_the_spec_reads_its_data_and_names_no_rare_item(name, capsys):
    text, rows = FILES[name]
    Path(name).write_text(text)
    assert execute(["init", name]) == 0
    spec = Path(name).with_suffix(".yaml")
    assert len(source.load(load(spec)).rows) == rows
    assert "caviar" not in spec.read_text() + "".join(capsys.readouterr())
    assert ("A GUESS" in spec.read_text()) == (name == "long.csv")


def test_the_spec_runs_from_another_folder_and_points_editors_at_the_schema():
    Path("baskets.csv").write_text(FILES["baskets.csv"][0])
    assert execute(["init", "baskets.csv", "-o", "specs/shop.yaml"]) == 0
    assert execute(["run", "specs/shop.yaml", "output.dir=out"]) == 0
    assert len(pq.read_table("out/data.parquet")) == 41
    assert Path("specs/shop.yaml").read_text().splitlines()[0].endswith("spec.schema.json")


def test_keys_on_the_command_line_settle_a_doubt():
    Path("long.csv").write_text(FILES["long.csv"][0])
    assert execute(["init", "long.csv", "source.id=member"]) == 0
    assert len(source.load(load("long.yaml")).rows) == 20
    assert "GUESS" not in Path("long.yaml").read_text()


def test_no_file_is_overwritten(capsys):
    Path("baskets.csv").write_text(FILES["baskets.csv"][0])
    Path("baskets.yaml").write_text("mine")
    assert execute(["init", "baskets.csv"]) == execute(["init", "baskets.csv", "-o", "baskets.csv"]) == 2
    assert (Path("baskets.yaml").read_text(), Path("baskets.csv").read_text()) == ("mine", FILES["baskets.csv"][0])
    assert "exists already" in capsys.readouterr().err
