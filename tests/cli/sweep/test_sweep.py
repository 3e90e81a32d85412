import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pyarrow.parquet
import pytest

import synthspec
from synthspec import pipeline, source
from synthspec.cli import execute

TOY = Path(__file__).parents[3] / "specs" / "toy.yaml"


def column(rows, name):
    return [row[name] for row in rows]


@pytest.fixture
def runs(monkeypatch):
    """The seed of each job that really ran."""
    seeds, run = [], pipeline.run
    monkeypatch.setattr(pipeline, "run", lambda spec, **rest: seeds.append(spec.seed) or run(spec, **rest))
    return seeds


def test_a_grid_gives_the_rows_of_separate_runs(sweep, tmp_path, capsys):
    status, rows = sweep("-m", "support=25%,300", "seed=0,1")
    assert status == 0
    assert [(row["job"], row["support"], row["seed"]) for row in rows] == [
        (0, "25%", 0),
        (1, "25%", 1),
        (2, "300", 0),
        (3, "300", 1),
    ]
    page = (tmp_path / "out/summary.html").read_text("utf-8")
    for row in rows:
        _, alone = synthspec.generate(TOY, {"support": row["support"], "seed": row["seed"]})
        written = json.loads((tmp_path / f"out/{row['job']}/report.json").read_bytes())
        assert row["digest"] == written["digest"] == alone.digest
        assert row["discrepancy"] == alone.figures["discrepancy"].value
        assert f'href="{row["job"]}/report.html"' in page
    assert "4 of 4 jobs passed" in capsys.readouterr().out


def test_jobs_share_the_reading_of_the_source(sweep, monkeypatch):
    loads, load = [], source.load
    monkeypatch.setattr(source, "load", lambda *given, **named: loads.append(1) or load(*given, **named))
    assert sweep("-m", "constraints=ifm,ifm_i", "support=250,300")[0] == 0
    assert len(loads) == 1


def test_a_failed_job_stops_no_other_and_sets_the_exit_status(sweep, tmp_path, capsys):
    status, rows = sweep("-m", "support=0,250")
    assert (status, column(rows, "status"), column(rows, "exit_status")) == (2, ["failed", "exact"], [2, 0])
    assert "error in job 0: `support`" in capsys.readouterr().err
    assert not (tmp_path / "out/0").exists()


def test_a_bug_in_one_job_stops_no_other(sweep, monkeypatch):
    run = pipeline.run
    monkeypatch.setattr(pipeline, "run", lambda spec, **rest: 1 / spec.seed and run(spec, **rest))
    status, rows = sweep("-m", "seed=0,1")
    assert (status, column(rows, "passed")) == (3, [False, True])
    assert "ZeroDivisionError" in rows[0]["message"]


def test_variants_fill_table_5_and_a_missed_promise_is_exit_1(sweep, tmp_path):
    status, rows = sweep("-m", "variant=glob(ifm_di_5*)")
    assert (status, column(rows, "variant")) == (1, ["ifm_di_5", "ifm_di_5_suppressed"])
    assert column(rows, "violation") == [0, 179]
    assert rows[1]["score"] > 1 > rows[0]["score"]
    page = (tmp_path / "out/summary.html").read_text("utf-8")
    for label, name in [("Transactions", "transaction_discrepancy"), ("Items and item pairs", "discrepancy")]:
        cells = re.search(f">{label}</th>(.*?)</tr>", page, re.DOTALL)[1]
        assert re.findall(r"[\d.]+%", cells) == [f"{value:.2%}" for value in column(rows, name)]


def test_a_bare_multirun_runs_every_variant(sweep, tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text("catalog: [a, b]\nvariants: {few: {rows: 3}, '<b>, more': {rows: 5}}")
    status, rows = sweep("-m", spec=spec)
    assert (status, column(rows, "variant"), column(rows, "rows")) == (0, ["few", "<b>, more"], [3, 5])
    assert "<b>, more" not in (tmp_path / "out/summary.html").read_text("utf-8")


def test_a_grid_in_the_spec_runs_without_the_flag_and_yields_to_the_command_line(sweep, toy_with):
    params = "      seed: range(0,2)\n      support: [25%, 30%]\n      rows: 500,600\n"
    status, rows = sweep("rows=1000", spec=toy_with(f"hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n{params}"))
    assert (status, column(rows, "seed"), column(rows, "support")) == (0, [0, 0, 1, 1], ["25%", "30%"] * 2)
    assert set(column(rows, "rows")) == {1000}


def test_paths_in_a_specs_grid_start_from_the_spec(sweep, toy_with, tmp_path):
    for name, count in [("a.csv", "210"), ("b.csv", "310")]:
        (tmp_path / name).write_text((TOY.parent / "data/toy.csv").read_text().replace("210", count))
    spec = toy_with("hydra: {sweeper: {params: {source.path: [a.csv, b.csv]}}}")
    assert column(sweep("-m", spec=spec)[1], "rows") == [1000, 1100]


def test_choosing_another_launcher_drops_the_options_of_the_specs_own(sweep, toy_with):
    spec = toy_with("hydra: {launcher: {partition: cpu}}", "hydra/launcher: submitit_slurm")
    assert sweep("-m", "seed=0", "variant=ifm", "hydra/launcher=basic", spec=spec)[0] == 0


def test_values_that_hydra_would_refuse_can_be_swept(sweep, tmp_path):
    (tmp_path / "é (1) ${x}").mkdir()
    _, rows = sweep("-m", "constraints.suppress=<t4,t6>,[[i2]]", folder="é (1) ${x}")
    assert column(rows, "constraints.suppress") == ["<t4,t6>", "[[i2]]"]
    assert "suppress: [t4, t6]" in (tmp_path / "é (1) ${x}/0/spec.yaml").read_text("utf-8")


def test_an_interrupted_sweep_resumes(sweep, tmp_path, monkeypatch, runs, capsys):
    run = pipeline.run

    def interrupt_the_last(spec, **rest):
        if spec.seed == 2:
            raise KeyboardInterrupt
        return run(spec, **rest)

    monkeypatch.setattr(pipeline, "run", interrupt_the_last)
    assert sweep("-m", "seed=0,1,2") == (130, None)
    assert f"output.dir={tmp_path / 'out'}" in capsys.readouterr().err
    monkeypatch.setattr(pipeline, "run", run)
    status, rows = sweep("-m", "seed=0,1,2")
    assert (status, column(rows, "seed"), runs) == (0, [0, 1, 2], [0, 1, 2])


def test_a_job_runs_again_when_its_settings_source_or_files_change(sweep, tmp_path, runs):
    data = tmp_path / "toy.csv"
    data.write_text((TOY.parent / "data/toy.csv").read_text())
    arguments = ("-m", f"source.path={data}")
    sweep(*arguments, "seed=0,1,2")
    (tmp_path / "out/0/data.parquet").unlink()
    assert column(sweep(*arguments, "seed=0,5")[1], "seed") == [0, 5]
    data.write_text(data.read_text().replace("210", "211"))
    sweep(*arguments, "seed=0,5")
    assert runs == [0, 1, 2, 0, 5, 0, 5]


def test_a_second_sweep_into_a_busy_folder_is_refused(sweep, monkeypatch, capsys):
    run, second = pipeline.run, []

    def start_another_midway(spec, **rest):
        if spec.seed == 1:
            second.append(sweep("-m", "seed=5,6"))
        return run(spec, **rest)

    monkeypatch.setattr(pipeline, "run", start_another_midway)
    status, rows = sweep("-m", "seed=0,1,2")
    assert (status, column(rows, "seed"), second) == (0, [0, 1, 2], [(2, None)])
    assert "another sweep is writing to" in capsys.readouterr().err
    assert column(sweep("-m", "seed=5,6")[1], "seed") == [5, 6]


def test_someone_elses_summary_is_left_alone(sweep, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.html").write_text("mine")
    assert sweep("-m", "seed=0,1") == (2, None)
    assert (tmp_path / "out/summary.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("sede=0,1", "Did you mean 'seed'?"),
        ("seed=range(0,1000000000)", "the limit is 10,000"),
        pytest.param("seed=" + "0," * 100_000 + "0", "characters long", id="long"),
        ("seed=range(5,0)", "has no values"),
        ("seed=range(a)", "cannot read"),
        ("seed=interval(0,9)", "hydra/sweeper=optuna"),
        ("variant=glob(x*)", "matches no variant"),
        ("hydra/launcher=jobib", "Did you mean 'joblib'?"),
        ("hydra.launcher.n_jobs=2", "hydra.launcher.n_jobs"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_job(sweep, tmp_path, capsys, argument, expected):
    assert sweep("-m", argument) == (2, None)
    assert expected in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_glob_can_exclude(sweep):
    _, rows = sweep("-m", "constraints=glob(ifm_*,exclude=[ifm_s,ifm_g])")
    assert column(rows, "constraints") == ["ifm_d", "ifm_i"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("range(0.2,0.35,0.05)", ["0.2", "0.25", "0.3"]),
        ("range(0.3,0.9,0.3)", ["0.3", "0.6"]),
        ("sort(0.3,0.25)", ["0.25", "0.3"]),
        ("choice(0.30, 25%)", ["0.30", "25%"]),
    ],
)
def test_numbers_are_swept_as_they_would_be_typed(sweep, tmp_path, values, expected):
    assert column(sweep("-m", f"support={values}")[1], "support") == expected
    assert "support: 30%\n" in (tmp_path / f"out/{[text[:3] for text in expected].index('0.3')}/spec.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "folders"),
    [
        (["output.dir=out/s${seed}"], ["s0", "s1"]),
        (["output.dir=out/s${seed}", "support=250,300"], ["s0/0", "s0/1", "s1/2", "s1/3"]),
        (["output.dir=out", "hydra.sweep.subdir=s${seed}"], ["s0", "s1"]),
        (
            ["output.dir=out", "hydra.sweep.subdir=${hydra:job.num}-${hydra.job.override_dirname}"],
            ["0-seed=0", "1-seed=1"],
        ),
        (["output.dir=out", "hydra.sweep.subdir=same"], ["same/0", "same/1"]),
        (["output.dir=${oc.env:PLACE}"], ["0", "1"]),
    ],
)
def test_each_job_has_a_folder_of_its_own(tmp_path, monkeypatch, arguments, folders):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLACE", "out")
    assert execute(["run", str(TOY), "-m", "seed=0,1", *arguments]) == 0
    rows = pyarrow.parquet.read_table("out/summary.parquet").to_pylist()
    assert column(rows, "folder") == folders
    for row in rows:
        assert f"seed: {row['seed']}\n" in Path("out", row["folder"], "spec.yaml").read_text("utf-8")
        assert f'href="{quote(row["folder"])}/report.html"' in Path("out/summary.html").read_text("utf-8")


def test_a_group_beside_the_spec_can_hold_the_grid_and_be_swept(sweep, toy_with, tmp_path):
    for name, text in {
        "experiment/sizes": "# @package _global_\nhydra: {mode: MULTIRUN, sweeper: {params: {size: glob(*)}}}",
        "size/a": "rows: 500",
        "size/b": "rows: 600",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(text)
    _, rows = sweep("+experiment=sizes", spec=toy_with(""))
    assert (column(rows, "size"), column(rows, "rows")) == (["a", "b"], [500, 600])


@pytest.mark.parametrize("values", ["['${oc.env:SECRET}']", "'0,${oc.env:SECRET}'", "'sort(${oc.env:SECRET},a)'"])
def test_a_specs_grid_cannot_read_the_environment(sweep, toy_with, monkeypatch, runs, capsys, values):
    monkeypatch.setenv("SECRET", "4242")
    assert sweep("-m", spec=toy_with(f"hydra: {{sweeper: {{params: {{seed: {values}}}}}}}"))[0] == 2
    assert 4242 not in runs
    assert "only to its own keys" in capsys.readouterr().err


def test_a_job_that_lacks_a_figure_has_no_score(sweep, tmp_path, monkeypatch, capsys):
    run = pipeline.run

    def measure_less(spec, **rest):
        report = run(spec, **rest).report
        kept = tuple(figure for figure in report.fidelity if spec.seed or figure.name != "discrepancy")
        return SimpleNamespace(report=replace(report, fidelity=kept))

    monkeypatch.setattr(pipeline, "run", measure_less)
    status, rows = sweep("-m", "seed=0,1")
    assert (status, rows[0]["score"], rows[0]["discrepancy"]) == (0, None, None)
    assert rows[1]["score"] == pytest.approx(rows[1]["discrepancy"])
    assert "lacks discrepancy has no score" in capsys.readouterr().err
