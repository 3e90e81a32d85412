"""call.py LONG SETUP STATEMENT: time a statement in a running Python, and again unless it took over LONG seconds."""

import json
import sys
import timeit
from pathlib import Path

long, setup, statement = sys.argv[1:]
timer = timeit.Timer(statement, f"import gc, synthspec; gc.enable(); {setup}")
seconds = {"first call s": timer.timeit(1)}
if seconds["first call s"] <= float(long):
    seconds["next call s"] = timer.timeit(1)
Path("result.json").write_text(json.dumps(seconds))
