"""The itemsets that are frequent in a tallied dataset, mined only when its border shows that there are new ones."""

from contextlib import suppress

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Counts, Itemsets
from synthspec.mining import Mined
from synthspec.mining.frequent import without_border
from synthspec.mining.lattice import in_order
from synthspec.validation.tally import Tally

MAX_CANDIDATES = 1_000_000


def frequent_in(tally: Tally, source: Mined, source_items: int, threshold: int) -> tuple[Mined, bool]:
    """The frequent itemsets, and whether that is all of them. Past the miner's limits, it is only the source's."""
    if is_grown := bool(newly_frequent(tally, source, source_items, threshold)):
        with suppress(mining.Explosion):
            if len(tally.sample) == tally.rows:
                return _as_mined(*without_border(tally.sample, threshold, source.max_size), source, threshold), True
            if grown := _grown(tally, source, threshold):
                return grown, True
    supports = tally.supports[source.frequent]
    kept = supports >= threshold
    return _as_mined(source.frequent.take(kept), supports[kept], source, threshold), not is_grown


def newly_frequent(tally: Tally, source: Mined, source_items: int, threshold: int) -> int:
    """The source's border itemsets that reach the threshold. An item that the source lacks is on its border too."""
    return int((tally.supports[source.border] >= threshold).sum() + (tally.items[source_items:] >= threshold).sum())


def _grown(tally: Tally, source: Mined, threshold: int) -> Mined | None:
    """Count the border of what is known to be frequent, a pass over the parts each time, until it holds no more."""
    known = Itemsets.concat([source.frequent, source.border])
    supports = np.concatenate([tally.supports[source.frequent], tally.supports[source.border]])
    while len(known) <= len(source.frequent) + len(source.border) + MAX_CANDIDATES:
        frequent = supports >= threshold
        _, border = mining.closure_and_border(known.take(frequent), len(tally.items), source.max_size)
        fresh = border.take(known.find(border) < 0)
        if not len(fresh):
            return _as_mined(*in_order(known.take(frequent), supports[frequent]), source, threshold)
        counts = np.zeros(len(fresh), np.int64)
        for part in tally.parts:
            counts += mining.supports(part, fresh)
        known, supports = Itemsets.concat([known, fresh]), np.concatenate([supports, counts])
    return None


def _as_mined(frequent: Itemsets, supports: Counts, source: Mined, threshold: int) -> Mined:
    return Mined(threshold, source.max_size, frequent, supports, Itemsets.of(), np.zeros(0, np.int64))
