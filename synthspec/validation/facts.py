"""What a report states about the source, the mining and the spec, as opposed to the rows."""

import math

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.mining import Mined
from synthspec.problem.instance import Instance
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.validation.figures import ratio
from synthspec.validation.promises import Bounded, worst_misses
from synthspec.validation.report import Boundedness, MiningFacts, OwnerNotes, SourceFacts, Suppressed
from synthspec.validation.tally import Tally, padded


def of_source(source: Source, min_people: int) -> SourceFacts:
    rows, hidden = source.rows, source.rows.catalog.hidden
    return SourceFacts(
        rows=len(rows),
        items=len(rows.catalog),
        holdout_rows=len(source.holdout or ()),
        is_table=source.is_table,
        hidden_items=int(hidden.sum()),
        hidden_share=ratio(hidden[rows.items].sum(), len(rows.items), empty=0),
        repeated_items=int(source.repeated_items),
        person=source.person,
        people=len(rows) if source.people is None else len(np.unique(source.people)),
        min_people=min_people,
        columns=source.columns,
    )


def stand_in_share(tally: Tally) -> float:
    hidden = tally.sample.catalog.hidden
    return ratio(int(padded(tally.items, len(hidden))[hidden].sum()), int(tally.items.sum()), empty=0)


def of_mining(mined: Mined | None, instance: Instance) -> MiningFacts | None:
    """Without a source, the pins stand in for mined itemsets if the spec sets a threshold, as an extracted one does."""
    if instance.threshold is None:
        return None
    frequent, border = (mined.frequent, mined.border) if mined else (instance.rules.frequent, instance.border)
    return MiningFacts(
        threshold=int(mined.threshold if mined else instance.threshold),
        output_threshold=int(instance.threshold),
        frequent=len(frequent),
        border=len(border),
        max_itemset_size=mined.max_size if mined else None,
        released=len(instance.released),
        boundedness=_boundedness(frequent, len(border), len(instance.rules.catalog)),
    )


def _boundedness(frequent: Itemsets, border: int, items: int) -> Boundedness:
    used = int(np.count_nonzero(frequent.item_counts(items)))
    joint = border - (items - used)
    return Boundedness(items, used, math.log(joint) / math.log(used) if joint > 1 else 0.0)


def for_owner(
    spec: Spec, source: Source, instance: Instance, bounded: list[Bounded], conflict: tuple[str, ...]
) -> OwnerNotes:
    catalog = source.rows.catalog
    return OwnerNotes(
        misses=worst_misses(bounded, catalog),
        released=tuple(map(catalog.label, instance.released.tolist())),
        suppressed=tuple(_suppressed(entry, source) for entry in spec.constraints.suppress),
        conflict=conflict,
        source_digest=source.digest if len(source.rows) else None,
    )


def _suppressed(entry: str | tuple[str, ...], source: Source) -> Suppressed:
    """Items go under their catalog names, so that a rare one is not named even here."""
    rows = source.transactions([entry]) if isinstance(entry, str) else Itemsets.of([map(source.item, entry)])
    label = entry if isinstance(entry, str) else source.rows.catalog.label(rows[0])
    return Suppressed(label, int(np.isin(source.rows.hashes, rows.hashes).sum()))
