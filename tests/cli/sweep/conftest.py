from pathlib import Path

import pyarrow.parquet
import pytest

from synthspec.cli import execute

TOY = Path(__file__).parents[3] / "specs" / "toy.yaml"


@pytest.fixture
def sweep(tmp_path):
    """Run a sweep into `tmp_path/out`; gives the exit status and the rows of summary.parquet."""

    def run(*arguments, spec=TOY, folder="out"):
        status = execute(["run", str(spec), *arguments, f"output.dir={tmp_path / folder}"])
        summary = tmp_path / folder / "summary.parquet"
        return status, pyarrow.parquet.read_table(summary).to_pylist() if summary.exists() else None

    return run


@pytest.fixture
def toy_with(tmp_path):
    """A spec that inherits the toy."""

    def write(text, *defaults):
        path = tmp_path / "spec.yaml"
        path.write_text(f"defaults: [{', '.join([repr(str(TOY)), *defaults])}]\n{text}", "utf-8")
        return path

    return write
