from collections import Counter

import numpy as np
import pytest

from synthspec.solve.shards.ledger import Ledger


@pytest.mark.parametrize("rows_a_file", [700, 100_000])
def test_counts_agree_with_a_counter(tmp_path, rows_a_file):
    rng = np.random.default_rng(0)
    # 0 is the hash of the empty transaction.
    pool = np.append(rng.integers(1, 2**64, 4999, np.uint64), np.uint64(0))
    ledger, expected = Ledger(tmp_path, len(pool), rows_a_file), Counter()
    for size in (0, 1, 3000, 5000, 2000):
        hashes, counts = rng.choice(pool, size, replace=False), rng.integers(1, 4, size)
        ledger.add(hashes, counts)
        expected.update(dict(zip(hashes.tolist(), counts.tolist(), strict=True)))
        assert ledger.counts(pool).tolist() == [expected[one] for one in pool.tolist()]
