import numpy as np
import pandas as pd
import pytest

from synthspec.source.codecs.orders.groups import MAX_HASHED, NULL, groups_of, holders, pooled_tails


@pytest.mark.parametrize(("size", "least"), [(500, -3), (2 * MAX_HASHED, -3), (2 * MAX_HASHED, NULL)])
def test_groups_and_their_people_are_those_of_pandas(size, least):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.integers([-3, 5, 0], [700, 400, 9], (size, 3)), columns=["a", "b", "person"])
    cells.loc[0, "a"] = least
    grouped = cells.groupby(["a", "b"], sort=False)
    numbers, places = groups_of(cells["a"].to_numpy(), cells["b"].to_numpy(np.int32))
    assert (numbers == grouped.ngroup()).all() and (numbers[places] == np.arange(grouped.ngroups)).all()
    assert (holders(numbers, cells["person"].to_numpy()) == grouped["person"].nunique()).all()


def test_a_tail_holds_a_few_people_even_where_values_crowd():
    values = np.random.default_rng(0).normal(100_000, 300, 2000).astype(np.int64)
    pooled = pooled_tails(values, np.arange(2000), 5)
    assert 4 <= (pooled < values).sum() <= 20 and 4 <= (pooled > values).sum() <= 20
