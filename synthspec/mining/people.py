"""Supports counted in people, where one person may be behind many rows."""

from dataclasses import replace

import numpy as np

from synthspec.core.itemsets import Counts, Items, Itemsets, Mask, Transactions
from synthspec.core.jit import helper, kernel
from synthspec.mining.frequent import Mined
from synthspec.mining.lattice import in_order


def people_supports(rows: Itemsets, people: Counts, itemsets: Itemsets, enough: int) -> Counts:
    """For each non-empty itemset, how many different people have a row that contains it, counted up to `enough`."""
    order = np.argsort(people, kind="stable")
    rows, size = rows.take(order), int(max(rows.items.max(initial=0), itemsets.items.max(initial=0))) + 1
    tidlists = Itemsets.from_cells(rows.items, rows.row_index, size)
    rarest = itemsets.items[np.lexsort((tidlists.lengths[itemsets.items], itemsets.row_index))][itemsets.starts[:-1]]
    found = np.zeros(len(itemsets), np.int64)
    first, second, third = ((family.starts, family.items) for family in (rows, tidlists, itemsets))
    _count_people(first, second, third, rarest, people[order].astype(np.int64), enough, found)
    return found


def held_by_few(rows: Itemsets, people: Counts | None, itemsets: Itemsets, supports: Counts, enough: int) -> Mask:
    """The itemsets that fewer than `enough` people hold. Without `people`, each row is a person."""
    few = supports < enough
    if people is not None and enough > 1:
        # More rows than the busiest few people have between them must come from further people.
        in_doubt = ~few & (supports <= np.sort(np.bincount(people))[1 - enough :].sum())
        if in_doubt.any():
            few[in_doubt] = people_supports(rows, people, itemsets.take(in_doubt), enough) < enough
    return few


def among_enough_people(mined: Mined, rows: Transactions, people: Counts | None, enough: int) -> Mined:
    """An itemset that too few people hold is infrequent, however many rows they have. So the border moves down."""
    few = held_by_few(rows, people, mined.frequent, mined.supports, enough)
    if not few.any():
        return mined
    frequent = mined.frequent.take(~few)
    infrequent = Itemsets.concat([mined.border, mined.frequent.take(few)])
    supports = np.concatenate([mined.border_supports, mined.supports[few]])
    minimal = ~np.isin(np.arange(len(infrequent)), infrequent.row_index[_lacks_subset(infrequent, frequent)])
    border, border_supports = in_order(infrequent.take(minimal), supports[minimal])
    return replace(
        mined, frequent=frequent, supports=mined.supports[~few], border=border, border_supports=border_supports
    )


def _lacks_subset(itemsets: Itemsets, family: Itemsets) -> Mask:
    """For each item of each itemset, whether the itemset without it is neither empty nor in the family."""
    row_index = itemsets.row_index
    words = Itemsets(np.arange(len(itemsets.items) + 1), itemsets.items).hashes
    return (family.locate(itemsets.hashes[row_index] - words) < 0) & (itemsets.lengths[row_index] > 1)


@kernel
def _count_people(
    rows: tuple[Counts, Items],
    tidlists: tuple[Counts, Items],
    itemsets: tuple[Counts, Items],
    rarest: Items,
    people: Counts,
    enough: int,
    found: Counts,
) -> None:
    """The rows come person by person, so a person differs from all those counted if they differ from the last."""
    (row_starts, row_items), (tid_starts, tids), (starts, items) = rows, tidlists, itemsets
    for number in range(len(found)):
        itemset, last = items[starts[number] : starts[number + 1]], -1
        for row in tids[tid_starts[rarest[number]] : tid_starts[rarest[number] + 1]]:
            if found[number] == enough:
                break
            if people[row] != last and _contains(row_items[row_starts[row] : row_starts[row + 1]], itemset):
                found[number] += 1
                last = people[row]


@helper
def _contains(row: Items, itemset: Items) -> bool:
    matched = 0
    for item in row:
        if matched == len(itemset) or item > itemset[matched]:
            break
        matched += item == itemset[matched]
    return matched == len(itemset)
