"""All that follows from a backend's line in the registry."""

import json
import subprocess
import sys

import pytest

from synthspec.core.errors import SpecError
from synthspec.spec.backends import BACKENDS, SOURCE, TORCH, imported
from synthspec.spec.load import load
from synthspec.spec.schema import Spec

MODULE = '''
from dataclasses import dataclass

import numpy as np

from synthspec.models.model import Model
from synthspec.spec.values import Section
from synthspec.core.itemsets import Floats, Itemsets


class CoinsOptions(Section):
    boost: float = 1.0
    """Multiplies each item's rate."""


@dataclass(frozen=True)
class Coins(Model):
    rates: Floats

    def sample(self, rows, rng):
        return Itemsets.from_cells(*np.nonzero(rng.random((rows, len(self.rates))) < self.rates), rows)


def fit(source, options, settings):
    return Coins(options.boost * source.item_counts(len(source.catalog)) / len(source))
'''

USE = """
import json, sys
import synthspec.models
from synthspec.spec.backends import BACKENDS, SOURCE, Backend

synthspec.models.__path__.append(".")
BACKENDS["coins"] = Backend("coins", SOURCE, "coins:CoinsOptions", "coins:Coins")

from synthspec.spec.dump import to_yaml
from synthspec.spec.json_schema import json_schema
from synthspec.spec.load import load
from synthspec.spec.reference import key_reference

seen = {"spec": to_yaml(load({"backend": "coins"}, has_data=True)), "schema": json_schema(), "keys": key_reference()}
try:
    load({"backend": "coins"}, ["coins.bost=2"], has_data=True)
except synthspec.SpecError as error:
    seen["misspelt"] = str(error)
seen["heavy"] = sorted({"numba", "scipy", "torch"} & sys.modules.keys())

source = [["a", "b", "c"], ["a"], ["a", "b"], ["c", "d"]] * 50
for name, overrides in {
    "plain": ["backend=coins"],
    "saved": ["backend=coins", "coins.boost=2", "model.save=coins.model"],
    "loaded": ["backend=coins", "model.load=coins.model"],
    "start": ["ifm.start=coins"],
}.items():
    table, report = synthspec.generate({"support": "20%"}, overrides, source)
    seen[name] = {"rows": table["items"].to_pylist(), "status": report.status}
print(json.dumps(seen))
"""


def test_a_new_backend_is_one_module_and_one_line(tmp_path):
    (tmp_path / "coins.py").write_text(MODULE)
    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["heavy"] == []
    assert "boost: 1.0" in seen["spec"]
    assert "| `boost` | `1.0` | Multiplies each item's rate. |" in seen["keys"]
    assert '"coins"' in json.dumps(seen["schema"]["properties"]["backend"])
    assert "CoinsOptions" in seen["schema"]["$defs"]
    assert "boost" in seen["misspelt"]
    assert all("a" in row for row in seen["saved"]["rows"])
    assert seen["plain"]["rows"] != seen["saved"]["rows"] == seen["loaded"]["rows"]
    assert seen["start"]["status"] == "exact"
    assert sum({"a", "b"} <= set(row) for row in seen["start"]["rows"]) == 100


@pytest.mark.parametrize("backend", [one for one in BACKENDS.values() if not one.is_exact], ids=lambda one: one.name)
def test_each_line_names_code_that_is_there(backend):
    if TORCH in backend.needs:
        pytest.importorskip("torch")
    module = imported(backend.module)
    assert hasattr(module, "items_and_rows") == (SOURCE not in backend.needs)
    assert backend.saved_as is None or module.fit.__annotations__["return"] is imported(backend.saved_as)
    assert (backend.name in Spec.model_fields) == (backend.options is not None)


@pytest.mark.parametrize(
    ("keys", "sampler", "is_exact"),
    [
        ({}, "trees", True),
        ({"ifm": {"start": "empty"}}, None, True),
        ({"ifm": {"start": "quest"}}, "quest", True),
        ({"backend": "gan", "ifm": {"start": "quest"}}, "gan", False),
    ],
)
def test_the_spec_says_what_draws_the_rows(keys, sampler, is_exact):
    spec = Spec(**keys)
    assert (spec.sampler, spec.is_exact) == (BACKENDS.get(sampler), is_exact)


@pytest.mark.parametrize(
    ("keys", "has_data", "message"),
    [
        ({"catalog": ["a", "b"], "rows": 5}, False, "no model is fitted"),
        ({"backend": "quest"}, False, "backend=quest has no model"),
        ({"ifm": {"start": "uniform"}}, True, "ifm.start=uniform has no model"),
        ({"ifm": {"start": "empty"}}, True, "ifm.start=empty has no model"),
        ({"backend": "mixture"}, False, "needs that data"),
    ],
)
def test_model_save_is_refused_where_nothing_would_be_saved(keys, has_data, message):
    with pytest.raises(SpecError, match=message):
        load(keys, ["model.save=shop.model"], has_data=has_data)
