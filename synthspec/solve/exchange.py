"""Meet a table's supports by exchanging whole rows, where the search has come to rest.

Where values exclude each other, most changes to one value are ruled out, and so the search cannot move some counts at
all. Rows that agree on the frequent items are of one kind, and a small integer program says how many of each kind
should leave or come in. Those that come in are copies of other rows, or variations on them.
"""

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets
from synthspec.models.draws import in_proportion, rank_among_equals
from synthspec.problem.containment import containments
from synthspec.problem.instance import Instance
from synthspec.solve.enforce import enforce, mended

MAX_KINDS, MAX_ITEMSETS, MAX_NODES = 1_000, 500, 50
VARIATIONS = 20_000
VIOLATION_COST = 100


def may_help(instance: Instance) -> bool:
    """With more itemsets, the program would take longer than a run should."""
    return bool(len(instance.rules.exclusions)) and 0 < len(instance.itemsets) <= MAX_ITEMSETS


def exchange(rows: Itemsets, instance: Instance, rng: np.random.Generator) -> Itemsets:
    """Rows that still meet the hard rules, and whose supports are as near their bounds as was found."""
    itemsets, rules = instance.itemsets, instance.rules
    varied = _varied(rows, instance, rng)
    pool = Itemsets.concat([rows, varied.take(rules.allows(varied) & (rules.duplicates.of(varied)[1] > 0))])
    frequent = itemsets.item_counts(len(rules.catalog)) > 0
    seen = pool.keep_items(frequent)
    _, first, kind, sizes = np.unique(seen.hashes, return_index=True, return_inverse=True, return_counts=True)
    holder, held = containments(seen.take(first), itemsets)
    present = np.bincount(kind[: len(rows)], minlength=len(first))
    supports = np.bincount(held, present[holder], len(itemsets))
    chosen = np.sort(np.argsort(-(sizes + 10 * present), kind="stable")[:MAX_KINDS])
    holds, inside = np.zeros((len(itemsets), len(chosen))), np.isin(holder, chosen)
    holds[held[inside], np.searchsorted(chosen, holder[inside])] = 1

    change = np.zeros(len(first), np.int64)
    change[chosen] = _changes(holds, present[chosen], instance.low - supports, instance.high - supports)
    order = rng.permutation(len(rows))
    kept = order[rank_among_equals(kind[order]) >= -change[kind[order]]]
    order = np.lexsort((rng.random(len(pool)), np.arange(len(pool)) >= len(rows), kind))
    wanted = np.repeat(np.arange(len(first)), change.clip(0))
    added = order[(np.cumsum(sizes) - sizes)[wanted] + rank_among_equals(wanted) % sizes[wanted]]
    return enforce(pool.take(np.concatenate([kept, added])), rules, None, rng, ~frequent)


def _varied(rows: Itemsets, instance: Instance, rng: np.random.Generator) -> Itemsets:
    """Rows with one value changed in a column that has a frequent one, and others changed as the rules then demand."""
    column = instance.rules.catalog.column
    values = np.flatnonzero(np.isin(column, column[instance.itemsets.items]) & (column >= 0))
    if not len(values):
        return Itemsets.of()
    frequencies = rows.item_counts(len(column)) + 0.01
    old = rows.take(rng.integers(len(rows), size=VARIATIONS))
    new = values[in_proportion(np.sqrt(frequencies[values]), VARIATIONS, rng)][old.row_index]
    items = np.where(column[old.items] == column[new], new, old.items)
    keys = np.where(items == new, -1, rng.random(len(items)))
    return mended(Itemsets(old.starts, items), keys, instance.rules, frequencies, rng)


def _changes(holds: np.ndarray, present: Counts, low: np.ndarray, high: np.ndarray) -> Counts:
    """How many rows of each kind to add or, if negative, to remove, so that each support changes by `low..high`."""
    from scipy import sparse
    from scipy.optimize import Bounds, LinearConstraint, milp

    kinds, slack = len(present), sparse.eye(len(low) + 1, len(low))
    matrix = sparse.csr_matrix(np.vstack([holds, np.ones(kinds)]))
    # A change to a common kind distorts less.
    costs = np.r_[np.tile(1 + 3 / np.sqrt(present + 1), 2), np.full(2 * len(low), VIOLATION_COST)]
    found = milp(
        costs,
        constraints=LinearConstraint(sparse.hstack([matrix, -matrix, slack, -slack]), np.r_[low, 0], np.r_[high, 0]),
        integrality=np.arange(len(costs)) < 2 * kinds,
        bounds=Bounds(0, np.r_[np.full(kinds, np.inf), present, np.full(2 * len(low), np.inf)]),
        options={"node_limit": MAX_NODES, "mip_rel_gap": 0.5},
    )
    if found.x is None:
        return np.zeros(kinds, np.int64)
    return np.rint(found.x[:kinds] - found.x[kinds : 2 * kinds]).astype(np.int64)
