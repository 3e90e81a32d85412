"""Run by pytest: how long a test waits for 1,000 rows of the spec that BENCHMARK_SPEC names."""

import json
import os
import time
from pathlib import Path
from typing import Any


def test_fixture(synthspec: Any) -> None:
    result, spec = Path("result.json").absolute(), Path(os.environ["BENCHMARK_SPEC"])
    # The working folder is part of the cache's key, and every measured command starts in a new one.
    os.chdir(spec.parent)
    seconds = {}
    for name in ("first call s", "next call s"):
        began = time.perf_counter()
        assert len(synthspec(spec, rows=1000).table) == 1000
        seconds[name] = time.perf_counter() - began
    result.write_text(json.dumps(seconds))
