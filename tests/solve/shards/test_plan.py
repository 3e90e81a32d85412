from itertools import pairwise

import numpy as np

from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.problem.instance import Instance
from synthspec.problem.rules import Rules
from synthspec.solve.shards.plan import ShardPlan, Span, shard_edges


def plan_for(rows, shards, support, border_cap=None, **caps):
    bound = np.array([support])
    rules = Rules(rows, Catalog.of("ab"), **caps)
    overall = Instance(rules, Itemsets.of([[0]]), bound, bound, np.array([True]), Itemsets.of([[1]]), border_cap)
    return ShardPlan.of(overall, shard_edges(rows, 0, rows // shards))


def test_output_near_the_size_of_the_source_or_of_a_shard_is_one_part():
    assert shard_edges(1_000_000, 900_000, 250_000) == [0, 1_000_000]
    assert shard_edges(400_000, 10_000, 250_000) == [0, 400_000]
    assert shard_edges(5, 10_000, 250_000) == [0, 5]


def test_shards_are_multiples_of_the_source_and_the_last_is_not_small():
    rng = np.random.default_rng(0)
    for source, wanted, factor in rng.integers(1, [3000, 3000, 50], (300, 3)).tolist():
        rows = 3 * max(source, wanted) * factor + factor
        sizes = np.diff(shard_edges(rows, source, wanted))
        assert len(sizes) > 1 and sizes.sum() == rows
        assert not (sizes[:-1] % source).any()
        assert sizes[-1] == sizes.max() <= 3 * max(source, wanted)


def test_a_multiple_of_the_source_gets_that_multiple_of_its_supports():
    source, rows, supports = 9835, 10**12 + 7, np.array([99, 2513, 9835], object)
    overall = Bounds(
        Itemsets.of([[0], [1], [2]]),
        (supports * rows // source).astype(int),
        (-(-supports * rows // source)).astype(int),
    )
    low, high = Span(50_000 * source, 50_025 * source, rows).share(overall)
    assert low.tolist() == high.tolist() == (25 * supports).tolist()


def test_the_shares_of_a_range_add_up_to_within_it():
    rng = np.random.default_rng(0)
    low = rng.integers(0, 900, 500)
    overall = Bounds(Itemsets.of([item] for item in range(500)), low, low + rng.integers(0, 30, 500))
    least, most = np.sum([Span(*span, 1000).share(overall) for span in pairwise(range(0, 1001, 125))], axis=0)
    assert (overall.low <= least).all() and (most <= overall.high).all()


def test_later_shards_make_up_what_earlier_ones_lack():
    plan, got = plan_for(1000, 10, support=333), 0
    while plan.done < plan.shards:
        for instance in [plan.instance(number) for number in plan.next_wave()]:
            support = instance.low[0] - 3 * (plan.done < plan.shards - 1)
            plan = plan.after(Itemsets.of([[0]] * support + [[1]] * (100 - support)))
            got += support
    assert got == 333


def test_the_parts_of_each_cap_add_up_to_it():
    plan = plan_for(1000, 10, support=5, border_cap=7, max_duplicates=37, infrequent_duplicates=10)
    shards = [plan.instance(number) for number in range(10)]
    assert plan.global_cap is None
    assert sum(shard.border_cap for shard in shards) == 7
    assert sum(shard.rules.max_duplicates for shard in shards) == 37
    assert [shard.rules.infrequent_duplicates for shard in shards] == [1] * 10
    assert plan_for(1000, 10, support=5, max_duplicates=9).global_cap == 9


def test_a_shard_over_its_border_cap_lowers_that_of_the_next():
    plan = plan_for(200, 2, support=100, border_cap=20)
    assert plan.instance(0).border_cap == 10
    assert plan.after(Itemsets.of([[0]] * 87 + [[1]] * 13)).instance(1).border_cap == 7
