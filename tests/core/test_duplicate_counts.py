from collections import Counter

import numpy as np
import pytest

from synthspec.core.duplicate_counts import DuplicateCounts


def counted(duplicates):
    return [
        pair
        for hashes, counts in duplicates.partitions()
        for pair in zip(hashes.tolist(), counts.tolist(), strict=True)
    ]


@pytest.mark.parametrize("in_memory", [10_000, 700, 10])
def test_copies_in_different_parts_are_counted_together_and_in_order(tmp_path, in_memory):
    rng = np.random.default_rng(0)
    values = np.append(rng.integers(0, 2**64, 300, np.uint64), np.array([0, 2**64 - 1], np.uint64))
    parts = [rng.choice(values, size) for size in (900, 0, 1, 1099)]
    with DuplicateCounts(2000, tmp_path, in_memory) as duplicates:
        for part in parts:
            duplicates.add(part)
        assert counted(duplicates) == sorted(Counter(np.concatenate(parts).tolist()).items())
        assert any(tmp_path.iterdir()) == (in_memory < 2000)
    assert not any(tmp_path.iterdir())


def test_no_partition_is_much_larger_than_what_fits_in_memory():
    with DuplicateCounts(50_000, in_memory=1000) as duplicates:
        duplicates.add(np.random.default_rng(0).integers(0, 2**64, 50_000, np.uint64))
        assert max(len(hashes) for hashes, _ in duplicates.partitions()) < 1200


@pytest.mark.parametrize("rows", [0, 5_000_000])
def test_nothing_added_gives_no_partition(rows):
    with DuplicateCounts(rows) as duplicates:
        assert counted(duplicates) == []
