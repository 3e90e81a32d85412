import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.source.codecs.orders.groups import rough
from synthspec.source.codecs.orders.swaps import Swaps


def test_baskets_reach_the_orders_that_they_suit_among_thousands_and_keep_their_lengths():
    orders, rng = np.arange(4_000), np.random.default_rng(0)
    seasons = orders * 2 // len(orders)
    # Item k suits season k, and every order starts with the wrong one.
    baskets = Itemsets.of([[1 - season, *[2, 3, 4] * (order % 2)] for order, season in enumerate(seasons.tolist())])
    swaps = Swaps(baskets, rough(baskets.lengths), orders, seasons[:, None], orders * 0, orders < 0, 5)
    for _ in range(4):
        swaps.swap(5 * np.eye(5, 2, dtype=np.float32), np.zeros(5), rng)
    dealt = swaps.baskets
    assert (dealt.items[dealt.starts[:-1]] == seasons).mean() > 0.95
    assert np.array_equal(dealt.lengths, baskets.lengths) and sorted(dealt.hashes) == sorted(baskets.hashes)
