import gc
import pickle
import weakref
from dataclasses import is_dataclass

import numpy as np
import pyarrow as pa
import pytest

import synthspec
from synthspec import pipeline, problem
from synthspec.core.itemsets import Itemsets
from synthspec.measure.exact import pooled_lengths
from synthspec.source import Source
from synthspec.spec.load import load
from tests.sample_data import baskets, frequent, people

DISTINCTIVE = [f"i{item}" for item in range(0, 40, 2)]
SOURCES = {
    "baskets": [*baskets(rows=1777, items=40), DISTINCTIVE, ["i1", "saffron"]],
    "table": pa.table(people(rows=1779) | {"email": [f"someone{row}@shop.test" for row in range(1779)]}),
}


def reachable(value, seen):
    if id(value) not in seen:
        seen[id(value)] = value
        if isinstance(value, np.ndarray):
            inside = [value.base]
        elif isinstance(value, dict):
            inside = [*value, *value.values()]
        else:
            inside = value if isinstance(value, tuple | list) else vars(value).values() if is_dataclass(value) else ()
        for part in inside:
            reachable(part, seen)
    return seen.values()


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("backend", ["ifm", "mixture", "poisson"])
def test_nothing_past_the_wall_can_reach_a_source_row(name, backend):
    spec = load({"backend": backend, "support": "5%"}, has_data=True)
    ready = pipeline.prepare(spec, SOURCES[name], with_model=True)
    statistics, source, long_rows = ready.statistics, weakref.ref(ready.source), ready.source.rows
    long_rows = long_rows.take(long_rows.lengths > 6)
    values = list(reachable((statistics, ready.instance), {}))
    assert not any(isinstance(value, Source) for value in values)
    assert not any((value.find(long_rows) >= 0).any() for value in values if isinstance(value, Itemsets))
    # The hashes of the personal values are the one thing that there may be one of for each row.
    arrays = [value for value in values if isinstance(value, np.ndarray) and value.dtype != np.uint64]
    assert not any(size in (1779, 1780, len(ready.source.rows.items)) for array in arrays for size in array.shape)

    del ready
    gc.collect()
    assert source() is None
    stored = pickle.dumps(statistics)
    assert b"saffron" not in stored and b"someone" not in stored

    statistics, tables = pickle.loads(stored), []
    pipeline.generate(spec, statistics, problem.build(spec, statistics), lambda table, _: tables.append(table))
    assert tables == [synthspec.generate({"backend": backend, "support": "5%"}, source=SOURCES[name])[0]]


def test_rare_lengths_are_pooled_at_their_mean():
    lengths = np.array([0] + [1] * 20 + [2] * 7 + [10, 10, 11, 12, 57])

    def pooled(*arguments):
        return {length: rows for length, rows in enumerate(pooled_lengths(lengths, *arguments)) if rows}

    assert pooled(None, 5) == {1: 21, 2: 7, 20: 5}
    assert pooled(None, 0) == {0: 1, 1: 20, 2: 7, 10: 2, 11: 1, 12: 1, 57: 1}
    assert pooled(np.minimum(np.arange(33), 28), 5) == {1: 21, 10: 12}


def test_without_a_source_the_catalog_and_lengths_are_the_statistics():
    statistics = pipeline.prepare(load({"rows": 9, "catalog": {"a": 3, "b": 1}, "lengths": {2: 5}})).statistics
    assert (statistics.item_counts.tolist(), statistics.lengths.tolist()) == ([3, 1], [0, 0, 5])


def test_an_extracted_spec_pools_the_rare_items_and_leaves_out_a_forbidden_one():
    source = [["milk", "tea"]] * 6 + [[f"odd {row}"] for row in range(11)]
    shared = synthspec.extract({"support": 5, "constraints": {"forbid": [["tea"]]}}, source=source)
    assert shared["catalog"] == {"milk": 6, "rare_1": 5, "rare_2": 5, "rare_3": 5}


@pytest.mark.parametrize(
    ("rows", "constraints"),
    [
        (600, {"itemsets": [{"items": ["i1", "i2", "i3"], "min": 1}]}),
        (300, {"itemsets": [{"items": ["i1", "i2", "i3"], "min": 1}]}),
        (1200, {"tolerance": 2, "max_duplicates": 40}),
        (600, {"forbid": [list(max(frequent(baskets(), 30, 2), key=len))]}),
    ],
)
def test_constraints_act_on_an_extracted_spec_as_on_its_source(rows, constraints):
    shared = synthspec.extract({"support": 30}, source=baskets())
    assert "constraints" not in shared
    keys = {"rows": rows, "constraints": constraints}
    theirs = pipeline.prepare(load(shared | keys)).instance
    ours = pipeline.prepare(load({"support": 30} | keys, has_data=True), baskets()).instance

    def stated(instance):
        named = (
            map(instance.rules.catalog.label, family.tolist()) for family in (instance.itemsets, instance.released)
        )
        return set(zip(next(named), instance.low, instance.high, strict=True)), set(next(named)), instance.border_cap

    assert stated(theirs) == stated(ours)
    assert (
        synthspec.generate(shared | keys)[1].passed
        == synthspec.generate({"support": 30} | keys, source=baskets())[1].passed
    )


def test_pins_scale_with_source_rows_when_they_stand_in_for_the_supports():
    spec = {"source": {"rows": 100}, "rows": 300, "constraints": {"itemsets": [{"items": ["a", "b"], "support": 20}]}}
    assert pipeline.prepare(load(spec)).instance.low.tolist() == [60]
