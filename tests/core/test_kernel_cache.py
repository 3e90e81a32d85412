import errno
import importlib
import logging
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from numba.core.codegen import CPUCodegen

from synthspec.core.kernel_cache import MAX_IDLE_DAYS

MODULES = {
    "far": "STEP = 1\nWEIGHT = 1\nBONUS = 0\nUNUSED = 0",
    "shapes": "from collections import namedtuple\nPair = namedtuple('Pair', 'low high')",
    "callee": """
import far
from far import BONUS, STEP
from synthspec.core.jit import helper

@helper
def step(number, bonus=BONUS):
    return (number + STEP) * far.WEIGHT + bonus
""",
    "caller": """
from callee import step
from synthspec.core.jit import kernel

@kernel
def total(pair):
    return step(pair.high)
""",
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def run(tmp_path, monkeypatch, cache):
    """Imports the modules anew, with `old` replaced by `new`; gives the kernel's result and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def call(old="", new=""):
        for name, text in MODULES.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
        importlib.invalidate_caches()
        try:
            total = importlib.import_module("caller").total
            return total(importlib.import_module("shapes").Pair(10, 20)), bool(total.stats.cache_hits)
        finally:
            for name in MODULES:
                sys.modules.pop(name, None)

    return call


def test_another_process_loads_the_kernel_without_the_compiler(run, tmp_path):
    assert run() == (21, False)
    code = (
        "import sys, caller, shapes; total = caller.total\n"
        "print(total(shapes.Pair(10, 20)), bool(total.stats.cache_hits), 'numba.np.linalg' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "21 True False\n"


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("STEP = 1", "STEP = 5", (25, False)),
        ("WEIGHT = 1", "WEIGHT = 2", (42, False)),
        ("BONUS = 0", "BONUS = 100", (121, False)),
        ("number + STEP", "number - STEP", (19, False)),
        ("low high", "high low", (11, False)),
        ("UNUSED = 0", "UNUSED = 1", (21, True)),
    ],
)
def test_a_change_in_any_module_compiles_again_if_it_reaches_the_kernel(run, old, new, outcome):
    run()
    assert run(old, new) == outcome


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[:-9], lambda whole: bytes(len(whole))],
    ids=["emptied", "cut short", "overwritten"],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(run, cache, damage):
    run()
    (entry,) = cache.rglob("*.nbc")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == [(21, False), (21, True)]


def test_one_changed_bit_that_would_still_load_is_a_miss(run, cache):
    run()
    (entry,) = cache.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes().replace(b"PyArg_UnpackTuple", b"PyArg_UnpackTuplg"))
    assert run() == (21, False)


@pytest.mark.parametrize(
    ("owner", "name", "other"),
    [(CPUCodegen, "magic_tuple", lambda _: ("x86_64", "another", "")), (np, "__version__", "99.0")],
)
def test_each_kind_of_processor_and_each_version_has_its_own_entry(run, monkeypatch, owner, name, other):
    run()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(owner, name, other)
        assert run() == (21, False)
    assert run() == (21, True)


def test_a_cache_that_cannot_be_written_is_still_read_and_stops_nothing(run, cache, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    run()
    for name in ("utime", "mkdir", "fsync"):
        monkeypatch.setattr(os, name, refuse)
    with caplog.at_level(logging.INFO, "synthspec"):
        assert [run(), run("STEP = 1", "STEP = 2")] == [(21, True), (22, False)]
    assert f"cannot be kept in {cache}" in caplog.text
    assert len([path for path in cache.rglob("*") if path.is_file()]) == 1


def test_entries_go_when_they_have_long_been_unused(run, cache):
    run()
    run("STEP = 1", "STEP = 2")
    (cache / "theirs.nbc").touch()
    long_ago = time.time() - (MAX_IDLE_DAYS + 1) * 86_400
    for path in cache.rglob("*.nbc"):
        os.utime(path, (long_ago, long_ago))
    run()
    run("STEP = 1", "STEP = 3")
    assert [run(), run("STEP = 1", "STEP = 2")] == [(21, True), (22, False)]
    assert (cache / "theirs.nbc").exists()
