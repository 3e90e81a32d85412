import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import synthspec
from synthspec import pipeline
from synthspec.cli import COMMANDS, execute
from synthspec.cli.commands import new_folder

TOY = Path(__file__).parents[2] / "specs" / "toy.yaml"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def heavy_imports(code):
    heavy = {"numpy", "numba", "pyarrow", "pydantic", "hydra", "omegaconf", "rich", "yaml", "torch", "pyomo"}
    ending = f"import atexit, sys; atexit.register(lambda: print(*sorted({heavy} & sys.modules.keys()), '.'))\n"
    done = subprocess.run([sys.executable, "-c", ending + code], capture_output=True, text=True, check=True)
    return done.stdout.splitlines()[-1].split()[:-1]


def test_help_and_import_load_nothing_heavy():
    assert heavy_imports("import synthspec.cli, synthspec.pytest_plugin; synthspec.cli.execute(['--help'])") == []
    assert heavy_imports("import synthspec.cli; synthspec.cli.execute(['run', '--help'])") == []


def test_a_spec_loads_without_the_heavy_libraries():
    code = f"from synthspec.spec.load import load; load({str(TOY)!r}, ['variant=ifm_i', 'rows=5'])"
    assert heavy_imports(code) == ["hydra", "numpy", "omegaconf", "pydantic", "yaml"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        execute([command, "--help"])
    assert f"usage: synthspec {command}" in capsys.readouterr().out


def test_runs_that_start_together_get_different_folders():
    assert new_folder(TOY) != new_folder(TOY)


def test_each_run_gets_a_new_folder_named_for_the_spec():
    assert (execute(["run", str(TOY)]), execute(["run", str(TOY)])) == (0, 0)
    assert len(list(Path("outputs/toy").glob("*/data.parquet"))) == 2


@pytest.mark.parametrize(
    "overrides", [["backend=poisson"], ["backend=poisson", "constraints.tolerance=0"], ["rows=90"]]
)
def test_the_resolved_spec_reruns_to_the_same_rows_and_verdict(overrides):
    first = execute(["run", str(TOY), *overrides, "output.dir=first"])
    assert first == ("constraints.tolerance=0" in overrides)
    assert execute(["run", "first/spec.yaml", "output.dir=second"]) == first
    reports = [json.loads(Path(name, "report.json").read_bytes()) for name in ("first", "second")]
    assert reports[0]["digest"] == reports[1]["digest"]


def test_bad_input_is_one_harmless_line_and_no_files(capsys):
    assert execute(["run", str(TOY), "\x1b[2Jrows=5"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: `\\x1b[2Jrows` is not a key")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (OSError(errno.ENOSPC, "No space left on device", "out"), 2, "error: out: No space left on device"),
        (MemoryError(), 2, "error: out of memory"),
    ],
)
def test_what_the_machine_does_to_a_run_is_no_traceback(monkeypatch, capsys, failure, status, message):
    def fail(spec):
        raise failure

    monkeypatch.setattr(pipeline, "run", fail)
    assert execute(["run", str(TOY)]) == status
    assert capsys.readouterr().err.startswith(message)


def test_generate_takes_rows_in_memory_and_writes_only_when_asked():
    baskets = [["a", "b"]] * 30 + [["b", "c"]] * 20
    table, report = synthspec.generate({"support": 10}, ["rows=100"], source=baskets)
    assert (sum(row == ["a", "b"] for row in table["items"].to_pylist()), report.status) == (60, "exact")
    assert not list(Path().iterdir())
    synthspec.generate({"support": 10}, {"output.dir": "out"}, source=baskets)
    assert Path("out/data.parquet").is_file()


@pytest.mark.parametrize("bug", [KeyError("slip"), BaseException("slip")])
def test_a_bug_keeps_its_traceback_and_has_a_status_of_its_own(monkeypatch, capsys, bug):
    def fail(*_):
        raise bug

    monkeypatch.setattr(pipeline, "run", fail)
    assert execute(["run", str(TOY)]) == 3
    printed = capsys.readouterr().err
    assert (printed.startswith("Traceback"), "slip" in printed) == (True, True)
    with pytest.raises(SystemExit):
        execute(["--help"])
    assert "3  an unexpected error" in capsys.readouterr().out


STALLED = """
import time
from pathlib import Path
from synthspec import cli
from synthspec.output.folder import Staging
from synthspec.spec.schema import Spec

def stall(_):
    with Staging(Path("out"), Spec()):
        print("begun", flush=True)
        time.sleep(60)

cli._dispatch = stall
cli.main()
"""


def test_sigterm_cleans_up_like_ctrl_c():
    with subprocess.Popen([sys.executable, "-c", STALLED], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert list(Path().iterdir())
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, list(Path().iterdir())) == (143, [])


@pytest.mark.parametrize("command", [["extract", "-o", "-"], ["mine"]])
def test_redirected_output_is_utf_8_whatever_the_locale(command):
    Path("rows.csv").write_text("crème,緑茶\n" * 20 + "crème,pain\n" * 20, "utf-8")
    Path("spec.yaml").write_text("source: {path: rows.csv, layout: baskets}")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-m", "synthspec", *command, "spec.yaml"], env=environment)
    assert ("crème" in printed.decode(), "緑茶" in printed.decode()) == (True, True)
