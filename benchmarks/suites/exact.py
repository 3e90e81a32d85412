"""The default backend on whole datasets. `status` is synthspec's own; the scores are from mining again with pyfim."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks.bench import DATA, Bench, Case, with_status
from benchmarks.datasets import PAPER_INSTANCES, read_baskets
from benchmarks.measure import Row
from benchmarks.scores import fidelity

INSTANCES = {
    "table3": PAPER_INSTANCES,
    "sparse": [("groceries", "0.5%"), ("bms", "0.1%"), ("retail", "0.5%"), ("retail", "0.1%")],
    "dense": [("chess", "90%"), ("chess", "80%"), ("mushroom", "40%"), ("mushroom", "30%")],
}


def cases(bench: Bench) -> Iterator[Case]:
    for group, instances in INSTANCES.items():
        for (dataset, support), seed in product(instances, bench.options.seeds):
            yield Case((group, dataset, support, f"seed={seed}"), partial(solve, bench, dataset, support, seed))


def solve(bench: Bench, dataset: str, support: str, seed: int) -> Row:
    source = bench.file(dataset)
    measured = bench.run(bench.spec(source, support=support, seed=seed))
    made = measured.folder / DATA
    scores = fidelity(read_baskets(source), read_baskets(made), support) if made.exists() else {}
    return with_status(measured) | scores
