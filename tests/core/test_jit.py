import os
import subprocess
import sys

import numpy as np

import synthspec
from synthspec.core.jit import helper, kernel

BASKETS = [["a", "b"]] * 9 + [["b", "c", "d"]] * 7 + [["a", "d"]] * 6 + [["c"]] * 5


def test_a_helper_is_compiled_once_whatever_constants_it_is_given(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    @helper
    def double(number):
        return 2 * number

    @kernel
    def total(numbers):
        return double(1) + double(2) + double(numbers[0])

    assert (total(np.array([5])), len(double.signatures)) == (16, 1)


def test_without_the_compiler_a_run_gives_the_same_rows_and_no_warning():
    spec = {"support": 5, "rows": 54}
    code = f"import synthspec; print(synthspec.generate({spec}, source={BASKETS})[1].digest)"
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    printed = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, text=True)
    assert printed.strip() == synthspec.generate(spec, source=BASKETS)[1].digest
