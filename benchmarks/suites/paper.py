"""The 18 instances of Manco et al. (2022) under their own settings, as synthspec reports them.

`sigma` lowers σ′ from the threshold less 1 by 0.04% of the rows, `delta` sets δ′ = 10, and `both` does both.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks.bench import REPORT, Bench, Case, with_status
from benchmarks.datasets import PAPER_INSTANCES, read_baskets, threshold
from benchmarks.measure import Row


def cases(bench: Bench) -> Iterator[Case]:
    for setting, (dataset, support), seed in product(("sigma", "delta", "both"), PAPER_INSTANCES, bench.options.seeds):
        yield Case((setting, dataset, support, f"seed={seed}"), partial(solve, bench, setting, dataset, support, seed))


def solve(bench: Bench, setting: str, dataset: str, support: str, seed: int) -> Row:
    source = bench.file(dataset)
    rows = len(read_baskets(source))
    sigma = threshold(support, rows) - 1 - (0 if setting == "delta" else threshold("0.04%", rows))
    delta = None if setting == "sigma" else 10
    constraints = {"infrequent_support": sigma, "infrequent_duplicates": delta}
    measured = bench.run(bench.spec(source, support=support, seed=seed, constraints=constraints))
    report = measured.read(REPORT)
    gap = {"violation": report.get("violation"), "lower bound": report.get("lower_bound")}
    return {"σ′": sigma, "δ′": delta} | with_status(measured) | gap
