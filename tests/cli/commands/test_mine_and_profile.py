import numpy as np
import pyarrow.parquet as pq
import pytest

from synthspec.cli import execute

# Singer's example of section II, less its empty row, and then one rare item.
BASKETS = "a\na,b\na,b,c\na,b,c,d\na,b,c\n[bold]\x1b\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.yaml").write_text("source: {path: shop.csv, layout: baskets, header: false}\nsupport: 3\n")

    def run(command, *arguments, baskets=BASKETS):
        (tmp_path / "shop.csv").write_text(baskets)
        status = execute([command, "shop.yaml", *arguments])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", {"a": 5, "b": 4, "c": 3, "ab": 4, "ac": 3, "bc": 3, "abc": 3}),
        ("max_itemset_size=2 --min-size 2", {"ab": 4, "ac": 3, "bc": 3}),
        ("support=100%", {}),
        ("--kind closed", {"a": 5, "ab": 4, "abc": 3}),
        (f"--kind maximal max_itemset_size={10**30}", {"abc": 3}),
        ("--kind maximal", {"abc": 3}),
        ("--kind border", {"d": 1, "[bold]\x1b": 1}),
        ("--kind occurrent --delta 3", {"c": 3, "ac": 3, "bc": 3, "abc": 3}),
        ("--kind minimal-occurrent --delta 3", {"c": 3}),
        ("--kind maximal-occurrent --delta 3", {"abc": 3}),
        ("--kind maximal-occurrent", {"abcd": 1, "[bold]\x1b": 1}),
        ("--kind minimal-infrequent --delta 4", {"c": 3, "d": 1, "[bold]\x1b": 1}),
    ],
)
def test_each_kind_is_written_under_real_names_and_marked_for_the_owner(run, arguments, expected):
    status, printed = run("mine", *arguments.split(), "--out", "found.parquet")
    lines = pq.read_table("found.parquet").to_pylist()
    assert {"".join(sorted(line["items"])): line["support"] for line in lines} == expected
    assert (status, printed.split()[0]) == (0, str(len(expected)))
    assert "owner only" in printed
    assert "\x1b" not in printed


def test_rules_are_listed_with_the_greatest_lift_first(run):
    _, printed = run("mine", "--kind", "rules", "--min-confidence", "80%", "--top", "1", "--out", "rules.parquet")
    rules = {
        ("".join(sorted(r["antecedent"])), *r["consequent"]): r for r in pq.read_table("rules.parquet").to_pylist()
    }
    assert set(rules) == {("a", "b"), ("b", "a"), ("c", "a"), ("c", "b"), ("ac", "b"), ("bc", "a")}
    assert (rules["a", "b"]["confidence"], rules["a", "b"]["lift"]) == pytest.approx((0.8, 1.2))
    assert printed.splitlines()[3].split()[1:] == ["{b}", "3", "50%", "100%", "1.5"]


@pytest.mark.parametrize(("command", "name"), [("mine", "out.parquet"), ("profile", "out.html")])
def test_only_the_commands_own_earlier_output_is_replaced(run, tmp_path, command, name):
    assert [run(command, "--out", name)[0] for _ in range(2)] == [0, 0]
    (tmp_path / name).write_text("notes")
    status, printed = run(command, "--out", name)
    assert (status, (tmp_path / name).read_text()) == (2, "notes")
    assert "not an earlier output" in printed
    assert {path.name for path in tmp_path.iterdir()} == {"shop.yaml", "shop.csv", name}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine --delta 2", "support=2"),
        ("mine --min-confidence 0.5", "--kind rules"),
        ("mine --out list.csv", "must end in .parquet"),
        ("mine --out shop.csv/list.parquet", "part of the data"),
        ("profile --out shop.csv", "part of the data"),
        ("mine source.path=null backend=quest", "no source.path"),
        ("profile support=7", "only 6"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(run, arguments, message):
    status, printed = run(*arguments.split())
    assert status == 2
    assert message in printed


def planted():
    cells = np.random.default_rng(0).random((2000, 12)) < 0.25
    cells[:, 1] = cells[:, 0]
    names = np.array(["<script>", "${x}", *"cdefghijkl"])
    return "".join(",".join([*names[row], "bag"]) + "\n" for row in cells)


def test_the_profile_shows_costs_planted_structure_and_risk(run, tmp_path):
    status, printed = run("profile", "support=20%", baskets=planted())
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    # 13 items, 12 of them beside the bag, and the planted pair without it and with it.
    assert status == 0
    assert {"20% 400 27 65 3 seconds (this spec)", "20% 13 / 12 1 / 0"} <= set(lines)
    assert "one item 0 0%" in lines
    page = (tmp_path / "outputs/shop/profile.html").read_text()
    assert "{${x}, &lt;script&gt;}" in page
    assert "<script" not in page
    assert page.count("<figure>") == 4


@pytest.mark.parametrize(
    "baskets", ["a\n", "a,b\n" * 20, "".join(f"i{n}\n" for n in range(30)), (",".join(map(str, range(28))) + "\n") * 20]
)
def test_degenerate_sources_still_get_a_profile(run, tmp_path, baskets):
    status, printed = run("profile", "support=auto", baskets=baskets)
    assert (status, "the whole row" in printed) == (0, True)
    assert "Rows at risk" in (tmp_path / "outputs/shop/profile.html").read_text()


def test_a_profile_page_that_was_edited_is_not_replaced(run, tmp_path):
    run("profile", "--out", "out.html")
    page = tmp_path / "out.html"
    page.write_bytes(page.read_bytes().replace(b"</body>", b"my notes</body>"))
    assert (run("profile", "--out", "out.html")[0], b"my notes" in page.read_bytes()) == (2, True)
