"""Hydra's plugins, for real. Each test is skipped without its extra."""

import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

TOY = Path(__file__).parents[3] / "specs" / "toy.yaml"


@pytest.mark.parametrize(
    ("plugin", "arguments"),
    [
        ("joblib", ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]),
        ("submitit", ["hydra/launcher=submitit_local"]),
        ("ray", ["hydra/launcher=ray", "hydra.launcher.ray.init.num_cpus=1"]),
    ],
)
def test_every_launcher_gives_the_same_rows(sweep, tmp_path, monkeypatch, plugin, arguments):
    pytest.importorskip(f"hydra_plugins.hydra_{plugin}_launcher")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    grid = ["-m", "support=0,25%", "constraints=ifm_i"]
    _, expected = sweep(*grid)
    command = [sys.executable, "-m", "synthspec", "run", TOY, *grid, *arguments, "output.dir=launched"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    rows = pyarrow.parquet.read_table(tmp_path / "launched/summary.parquet").to_pylist()
    assert [(row["status"], row["digest"]) for row in rows] == [("failed", None), ("exact", expected[1]["digest"])]


def test_optuna_tunes_both_caps(sweep, toy_with, capsys):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    settings = """
hydra:
  sweeper:
    n_trials: 4
    sampler: {seed: 0}
    params:
      constraints.infrequent_support: range(210,250)
      constraints.infrequent_duplicates: int(interval(100,200))
      support: 25%,26%
"""
    status, rows = sweep("-m", spec=toy_with(settings, "hydra/sweeper: optuna"))
    assert (status, len(rows)) == (0, 4)
    assert all(210 <= row["constraints.infrequent_support"] <= 250 for row in rows)
    assert len({row["constraints.infrequent_duplicates"] for row in rows}) > 1
    assert all(row["score"] == pytest.approx(row["discrepancy"]) for row in rows)


def test_a_missing_plugin_is_named_with_its_extra(sweep, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "hydra_plugins.hydra_joblib_launcher", None)
    assert sweep("-m", "seed=0,1", "hydra/launcher=joblib") == (2, None)
    assert "needs the plugin hydra-joblib-launcher. Run: pip install 'synthspec[joblib]'" in capsys.readouterr().err
