import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {"synthspec": "synthspec", "conf": "synthspec/conf"}


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """The names in a wheel, built from a copy so that what an earlier build left behind cannot hide a gap."""
    copy = tmp_path_factory.mktemp("project")
    for folder in (*PACKAGES, "docs"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=copy, check=True)
    with zipfile.ZipFile(next((copy / "dist").glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = {
        f"{target}/{path.relative_to(copy / folder).as_posix()}"
        for folder, target in PACKAGES.items()
        for path in (copy / folder).rglob("*")
        if path.is_file()
    }
    return names, sources


def test_a_wheel_holds_the_code_presets_templates_style_and_schema_and_nothing_else(packed):
    names, sources = packed
    assert names == sources
    assert names >= {
        "synthspec/conf/config.yaml",
        "synthspec/conf/constraints/ifm_g.yaml",
        "synthspec/output/html/report.html",
        "synthspec/output/html/style.css",
        "synthspec/spec/spec.schema.json",
    }
