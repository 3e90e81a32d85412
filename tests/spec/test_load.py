from fractions import Fraction
from pathlib import Path

import pytest
import yaml

from synthspec import SpecError
from synthspec.spec.dump import inline, settings, yaml_text
from synthspec.spec.keys import PRESETS, ROOT, all_keys, presets, shape_at
from synthspec.spec.load import load

SOURCE = {"source": {"path": "baskets.csv"}}


def chosen(spec):
    constraints = settings(spec)["constraints"]
    return constraints["infrequent_support"], constraints["infrequent_duplicates"], constraints["only_frequent"]


def test_keys_left_alone_are_not_set(write):
    spec = load(write("constraints:\n  max_duplicates: 9\nifm:\n"), ["constraints.length.max=4"])
    assert "support" not in spec.model_fields_set
    assert spec.constraints.model_fields_set == {"max_duplicates", "length"}


def test_a_key_set_to_its_default_is_set(write):
    assert load(write(""), ["constraints.tolerance=0"]).constraints.model_fields_set == {"tolerance"}


def test_every_key_can_be_overridden_without_a_plus():
    defaults = load(SOURCE).model_dump(mode="json", by_alias=True)
    for key in all_keys():
        value, is_inside_absent_section = defaults, False
        for part in key.split("."):
            is_inside_absent_section |= value is None
            value = value[part] if value is not None else None
        if not is_inside_absent_section and not shape_at(tuple(key.split("."))).fields:
            assert settings(load(SOURCE, [f"{key}={inline(value)}"])) == settings(load(SOURCE)), key


@pytest.mark.parametrize("overrides", [["rows=7"], ["+rows=7"], ["++rows=7"], "rows=7", {"rows": 7}, ["rows=7e0"]])
def test_overrides_beat_the_spec(write, overrides):
    assert load(write("rows: 5"), overrides).rows == 7


def test_a_tilde_restores_the_default(write):
    spec = load(write("constraints: {infrequent_support: 3}"), ["~constraints.infrequent_support"])
    assert spec.constraints.infrequent_support == "auto"
    assert not spec.constraints.model_fields_set


def test_an_override_reaches_into_a_list_or_a_mapping():
    pins = {"rows": 9, "catalog": {"a": 1, "b": 2}, "constraints": {"itemsets": [{"items": ["a"], "support": 2}]}}
    spec = load(pins, ["constraints.itemsets.0.support=3", "catalog.b=5"])
    assert (spec.constraints.itemsets[0].support.value, spec.catalog) == (3, {"a": 1, "b": 5})
    assert pins["catalog"]["b"] == 2


def test_hydra_style_mappings_need_no_spaces():
    spec = load(SOURCE, ["constraints.itemsets=[{items:[a,'b,c:d'],min:5%}]", "constraints.length={min:2}"])
    assert spec.constraints.itemsets[0].items == ("a", "b,c:d")
    assert spec.constraints.length.min == 2


@pytest.mark.parametrize(
    "name", ["é.csv", "d(1).csv", "a b.csv", "a,b.csv", "[2024] a.csv", "007", "a=b", "it's", "range(1)"]
)
def test_a_path_on_the_command_line_is_taken_as_typed_from_the_working_folder(write, name):
    assert load(write(""), [f"source.path={name}"]).source.path == Path.cwd() / name


def test_paths_start_from_the_file_that_names_them(write, tmp_path):
    write("output: {dir: out}\nseed: 1\nrows: 4", "base/parent.yaml")
    spec = load(write("defaults: [../base/parent]\nseed: 2\nsource: {holdout: h.csv}", "team/child.yaml", source=False))
    assert (spec.source.path, spec.output.dir) == (tmp_path / "base/baskets.csv", tmp_path / "base/out")
    assert (spec.source.holdout, spec.seed, spec.rows) == (tmp_path / "team/h.csv", 2, 4)


def test_a_holdout_share_is_not_a_path(write):
    assert load(write(""), ["source.holdout=20%"]).source.holdout.value == Fraction(1, 5)


def test_self_says_where_the_spec_comes(write):
    write("seed: 1", "parent.yml")
    assert load(write("defaults: [_self_, parent]\nseed: 2")).seed == 1


def test_hydra_merges_a_parent_as_overrides_would(write):
    first = "source: {path: b.csv, ignore: ['${x}', '???'], columns: {a.b: {bins: 3}, c: drop}}\n"
    first += "constraints: {length: {min: 1}}"
    write(first, "parent.yaml", source=False)
    second = {"source": {"id": "???", "columns": {"a.b": {"split": "|"}}}, "constraints": {"length": {"max": 4}}}
    composed = load(write(yaml_text({"defaults": ["parent"], **second}), source=False))
    assert composed == load(write(first, source=False), second)
    assert (composed.source.ignore, composed.source.id) == (("${x}", "???"), "???")
    assert (composed.source.columns["a.b"].bins, composed.source.columns["a.b"].split) == (3, "|")


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("ifm", (None, None, False)),
        ("ifm_s", (None, None, True)),
        ("ifm_i", ("auto", None, False)),
        ("ifm_d", (None, 10, False)),
        ("ifm_g", ("auto", 10, False)),
    ],
)
def test_a_preset_on_the_command_line_beats_the_spec(write, preset, expected):
    own = "constraints: {infrequent_support: 3, infrequent_duplicates: 4, only_frequent: true, max_duplicates: 5}"
    spec = load(write(own), [f"constraints={preset}"])
    assert (chosen(spec), spec.constraints.max_duplicates.value) == (expected, 5)


@pytest.mark.parametrize(
    "text", ["defaults:\n  - constraints: ifm_g", "defaults:\n  - override /constraints: ifm_g", "constraints: ifm_g"]
)
def test_a_spec_can_name_a_preset(write, text):
    assert chosen(load(write(text))) == ("auto", 10, False)


def test_values_beat_a_preset_named_beside_them(write):
    assert chosen(load(write("defaults: [constraints: ifm_g]\nconstraints: {infrequent_duplicates: 4}")))[1] == 4
    assert chosen(load(write(""), ["constraints.infrequent_duplicates=4", "constraints=ifm_g"]))[1] == 4


def test_a_later_preset_replaces_an_earlier_one(write):
    spec = load(write("ifm: paper"), ["ifm=thorough"])
    assert (spec.ifm.start, spec.ifm.effort) == ("auto", 10)


@pytest.mark.parametrize("override", [f"{group}={name}" for group in ROOT.fields for name in presets(group)])
def test_every_shipped_preset_composes(override):
    group, name = override.split("=")
    written = yaml.safe_load((PRESETS / group / f"{name}.yaml").read_bytes())
    assert getattr(load(SOURCE, [override]), group).model_fields_set == set(written)


def test_a_variant_stands_between_the_spec_and_the_command_line(write, tmp_path):
    path = write("seed: 1\nvariants:\n  a: {seed: 2, rows: 3, constraints: ifm_d, source.path: other.csv}\n  b:")
    spec = load(path, ["rows=4", "variant=a"])
    assert (spec.seed, spec.rows, chosen(spec)[1], spec.source.path) == (2, 4, 10, tmp_path / "other.csv")
    assert load(path, ["variant=b"]) == load(path)


@pytest.mark.parametrize(
    "typed", ["<t4,t6>", "<t4, t6>", "[<t4,t6>]", "[t4, t6]", "'<t4,t6>'", "[<t4>, <t6>]", "⟨t4,t6⟩"]
)
def test_suppress_is_read_as_typed(write, typed):
    assert load(write(f"constraints:\n  suppress: {typed}")).constraints.suppress == ("t4", "t6")
    assert load(SOURCE, [f"constraints.suppress={typed}"]).constraints.suppress == ("t4", "t6")


def test_suppress_keeps_items_and_odd_ids():
    spec = load(SOURCE, ["constraints.suppress=[[<b>], [i1, 007], '<5', 'a,b']"])
    assert spec.constraints.suppress == (("<b>",), ("i1", "007"), "<5", "a,b")


def test_a_key_can_refer_to_another(write, tmp_path):
    spec = load(
        write("rows: 9\nconstraints: {max_duplicates: '${rows}'}\noutput:\n  dir: ${backend}-${seed}"), ["seed=3"]
    )
    assert (spec.output.dir, spec.constraints.max_duplicates.value) == (tmp_path / "ifm-3", 9)


def test_a_source_in_memory_is_enough():
    assert load({}, has_data=True).source.path is None


def test_defaults_cannot_go_in_a_circle(write):
    write("defaults: [spec]", "parent.yaml")
    with pytest.raises(SpecError, match=r"spec\.yaml -> parent\.yaml -> spec\.yaml"):
        load(write("defaults: [parent]"))
