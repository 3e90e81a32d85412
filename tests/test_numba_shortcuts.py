import os
import subprocess
import sys

import numpy as np

from synthspec.jit import helper, kernel

CALLEE = """
from synthspec.jit import helper

@helper
def step(number):
    return number + {}
"""
CALLER = """
import sys
import numpy as np
from callee import step
from synthspec.jit import kernel

@kernel
def total(numbers):
    return step(numbers[0]) + step(numbers[1])

print(total(np.arange(2)), sum(total.stats.cache_hits.values()), "numba.np.linalg" in sys.modules)
"""


def test_a_cached_kernel_loads_without_the_compiler_until_a_helper_elsewhere_changes(tmp_path):
    def run(step):
        (tmp_path / "callee.py").write_text(CALLEE.format(step))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "caller.py"], env=environment, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert run(1) == ["3", "0", "True"]
    assert run(1) == ["3", "1", "False"]
    assert run(10) == ["21", "0", "True"]


def test_a_helper_is_compiled_once_whatever_constants_it_is_given(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    @helper
    def double(number):
        return 2 * number

    @kernel
    def total(numbers):
        return double(1) + double(2) + double(numbers[0])

    assert (total(np.array([5])), len(double.signatures)) == (16, 1)
