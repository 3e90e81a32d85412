"""The habits of Hydra's users, and life beside a Hydra application."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from synthspec import SpecError
from synthspec.cli import execute
from synthspec.cli.fixtures.cache import cached_run
from synthspec.spec.load import SpecLoader, load

PINS = "constraints: {itemsets: [{items: [a], min: 1}, {items: ['007'], min: 2}]}\n"


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        assert execute(["run", *map(str, arguments)]) == 0
        assert not Path("outputs").exists()
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("extended", ["ifm_g", "/constraints: ifm_g"])
def test_groups_beside_the_spec_work_as_ours_do(write, tmp_path, extended):
    write(f"defaults: [{extended}]\nmax_duplicates: 7", "constraints/mine.yaml", source=False)
    write("path: ../shop.csv\nignore: [no, 007]", "source/shop.yaml", source=False)
    typed = load(write("", source=False), ["constraints=mine", "source=shop"])
    assert typed == load(write("defaults: [constraints: mine, source: shop]", source=False))
    assert (typed.source.path, typed.source.ignore) == (tmp_path / "shop.csv", ("no", "007"))
    assert (typed.constraints.max_duplicates.value, typed.constraints.infrequent_duplicates.value) == (7, 10)
    assert load(tmp_path / "spec.yaml", ["constraints=ifm"]).constraints.max_duplicates is None


def test_groups_are_not_looked_for_in_the_working_folder(write):
    write("effort: 9", "work/ifm/paper.yaml", source=False)
    assert load(write(""), ["ifm=paper"]).ifm.effort == 1


def test_any_name_can_be_a_columns(write):
    names = ["defaults", "hydra", "_target_", "_content", "???", "${x}", "${", "", "a.b", "a[0]", "0"]
    assert list(load(write(""), {"source.columns": dict.fromkeys(names, "drop")}).source.columns) == names


def test_a_package_header_moves_a_groups_keys(write):
    write("# @package _global_\nrows: 7\nifm: {effort: 2}", "ifm/small.yaml", source=False)
    spec = load(write("rows: 5"), ["ifm=small"])
    assert (spec.rows, spec.ifm.effort) == (7, 2)


def test_an_optional_default_may_be_absent_and_is_still_watched(write, tmp_path):
    path = write("defaults: [optional ifm: local, optional local: default]")
    assert load(path).ifm.effort == 1
    assert tmp_path / "ifm/local.yaml" in SpecLoader(path).files
    write("effort: 3", "ifm/local.yaml", source=False)
    write("seed: 4", "local/default.yaml", source=False)
    assert (load(path).ifm.effort, load(path).seed) == (3, 4)


@pytest.mark.parametrize(
    "text",
    [
        "# @package hydra\ncallbacks: {run: {_target_: builtins.print}}",
        "# @package hydra.launcher\n_target_: builtins.print",
        "# @package _global_\nhydra: {searchpath: [pkg://antigravity]}",
        "# @package _global_\nhydra.job.env_copy: [HOME]",
        "# @package _global_\nseed: ${oc.env:HOME}",
        "defaults: [override /hydra/job_logging: stdout]",
        "defaults: ['${oc.env:HOME}']",
        "defaults: [/vae: '${oc.env:HOME}']",
        "defaults: [ifm@hydra.callbacks: paper]",
        "effort: ${oc.decode:${oc.env:HOME}}",
        "effort: ${${seed}}",
        "effort: ${ oc.env :HOME}",
        "_target_: builtins.print",
    ],
)
def test_a_file_chosen_on_the_command_line_is_no_more_trusted_than_the_spec(write, monkeypatch, text):
    monkeypatch.setenv("HOME", "424242")
    write(text, "ifm/theirs.yaml", source=False)
    with pytest.raises(SpecError) as caught:
        load(write(""), ["ifm=theirs"])
    assert "424242" not in str(caught.value)


def test_a_name_cannot_carry_a_resolver_into_an_override(write):
    assert load(write("device: ${oc.env:HOME}"), ["output.dir=${device}"]).output.dir.name == "${oc.env:HOME}"


def test_the_command_line_may_use_resolvers(write, monkeypatch):
    monkeypatch.setenv("SEED", "7")
    typed = ["seed=${oc.env:SEED}", "rows=${oc.env:NOT_SET,9}", "output.dir=o/${now:%Y}-${seed}"]
    spec = load(write(""), typed)
    assert (spec.seed, spec.rows, spec.output.dir) == (7, 9, Path.cwd() / f"o/{time.strftime('%Y')}-7")


def test_a_cached_fixture_follows_the_environment_that_its_overrides_read(tmp_path, monkeypatch):
    for rows in (3, 5):
        monkeypatch.setenv("ROWS", str(rows))
        assert cached_run({"catalog": ["a", "b"]}, ["rows=${oc.env:ROWS}"], tmp_path).table.num_rows == rows


@pytest.mark.parametrize(
    ("text", "override", "expected"),
    [
        ("", "output.dir=o/${sede}", "Did you mean 'seed'"),
        ("output: {dir: o}", "output.dir=???", "needs a value"),
        ("rows: ???", "seed=1", "`rows` is"),
        ("defaults:\n  - constraints: ???", "seed=1", "`constraints` is"),
        ("", "seed=${oc.env:NOT_SET}", "NOT_SET"),
    ],
)
def test_what_cannot_be_resolved_is_an_error(write, text, override, expected):
    with pytest.raises(SpecError, match=expected):
        load(write(text), [override])


def test_a_missing_value_can_be_given(write):
    assert load(write("rows: ???\ndefaults:\n  - ifm: ???"), ["rows=3", "ifm=paper"]).rows == 3


@pytest.mark.parametrize("preset", [[], ["constraints=ifm_g"], ["ifm=paper"]])
def test_a_variant_changes_an_entry_of_a_list_with_or_without_a_preset(write, preset):
    path = write(PINS + "variants: {more: {constraints.itemsets.0.min: 6}}")
    pins = load(path, ["variant=more", *preset, "constraints.itemsets.1={max:9}"]).constraints.itemsets
    assert [(pin.items, pin.min.value, pin.max and pin.max.value) for pin in pins] == [
        (("a",), 6, None),
        (("007",), 2, 9),
    ]


def test_a_section_that_is_reset_can_be_set_again(write):
    assert load(write(PINS), ["~constraints", "constraints.tolerance=1"]).constraints.model_fields_set == {"tolerance"}


def test_words_reach_the_spec_as_typed():
    spec = load({"rows": 1}, ["catalog={café: 1, 'a,b': 2, sex=Male:3, 1.10: 4, null: 5, whole milk : 6, f(x): 7}"])
    assert list(spec.catalog) == ["café", "a,b", "sex=Male", "1.10", "null", "whole milk", "f(x)"]
    assert list(spec.catalog.values()) == [1, 2, 3, 4, 5, 6, 7]
    for separator in ",\t ;|'":
        assert load({}, [f"source.separator={separator}"], has_data=True).source.separator == separator


def test_a_list_that_a_program_wrote_is_read_whole():
    names = ["café", 'a"b', "it's", "a\\b", "\t", "[x],", "<50K", ">50K", ""]
    for text in (json.dumps([names], indent=1), yaml.safe_dump([names], default_flow_style=True)):
        assert load({}, [f"constraints.forbid={text}"], has_data=True).constraints.forbid == (tuple(names),)
    assert load({}, ["constraints.forbid=[[<50K,>50K],]"], has_data=True).constraints.forbid == (("<50K", ">50K"),)


def test_cfg_prints_a_spec_that_loads_the_same(write, printed, tmp_path):
    path, overrides = write(PINS + "output: {dir: 'o/${seed}'}"), ["constraints=ifm_g", "seed=3", "support=0.5%"]
    text = printed(path, *overrides, "--cfg", "job")
    shown = yaml.safe_load(text)
    assert (shown["seed"], shown["output"]["dir"]) == (3, str(tmp_path / "o/${seed}"))
    assert shown["constraints"]["itemsets"][1] == {"items": ["007"], "min": 2}
    assert load(write(text, "copy/spec.yaml", source=False)) == load(path, overrides)
    resolved = printed(path, *overrides, "--cfg", "job", "--resolve", "--package", "output")
    assert (resolved.splitlines()[0], yaml.safe_load(resolved)) == ("# @package output", {"dir": str(tmp_path / "o/3")})


def test_cfg_prints_hydras_own_config(write, printed):
    shown = yaml.safe_load(printed(write("rows: 4\nhydra: {sweeper: {max_batch_size: 3}}"), "--cfg", "all"))
    assert (shown["rows"], shown["hydra"]["sweeper"]["max_batch_size"]) == (4, 3)


def test_info_shows_what_was_composed(write, printed, tmp_path):
    write("defaults: [ifm: paper]", "parent.yaml")
    path = write("defaults: [parent]\nrows: 4")
    assert "    spec:\n      parent:\n        ifm=paper\n" in printed(path, "--info", "defaults-tree")
    everything = printed(path, "--info")
    assert all(part in everything for part in ("BasicLauncher", f"\n{tmp_path}\n", "Defaults List", "rows: 4"))
    assert everything.count("Defaults Tree") == 1


def test_threads_each_get_their_own_spec(write):
    path = write(PINS)
    with ThreadPoolExecutor(8) as pool:
        specs = pool.map(lambda n: load(path, [f"seed={n}", "ifm=paper", f"constraints.forbid=[[{n}]]"]), range(40))
    assert [(spec.seed, spec.constraints.forbid) for spec in specs] == [(n, ((str(n),),)) for n in range(40)]


def test_the_callers_hydra_and_resolvers_are_left_as_they_were(tmp_path):
    program = """
import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf
from omegaconf.basecontainer import BaseContainer
from synthspec.spec.load import load

def state():
    store, resolvers = set(ConfigStore.instance().repo), dict(BaseContainer._resolvers)
    return hydra.version.getbase(), GlobalHydra.instance().hydra, HydraConfig.instance().cfg, store, resolvers

def check():
    before = state()
    spec = load({}, ["ifm=paper", "output.dir=${now:%Y}"], has_data=True)
    assert (spec.ifm.start, spec.output.dir.name.isdecimal(), state()) == ("empty", True, before)

check()
ConfigStore.instance().store("config", {"answer": 42})

@hydra.main(config_name="config", version_base="1.2")
def application(config):
    OmegaConf.register_new_resolver("now", lambda pattern: "theirs", replace=True)
    check()
    print(config.answer)

application()
"""
    (tmp_path / "application.py").write_text(program)
    done = subprocess.run([sys.executable, "application.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")
