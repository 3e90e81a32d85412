"""The extracted spec: the statistics that are safe to share, as a spec that runs without the source."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Itemsets, Mask
from synthspec.core.messages import note
from synthspec.measure import Statistics
from synthspec.problem.instance import Instance
from synthspec.source.codecs.table import TableCodec
from synthspec.spec.release import Release
from synthspec.spec.schema import Spec

# They would name real rows, or what the owner means to hide.
_NOT_SHARED = ("suppress", "forbid", "duplicates_within")


def extracted_spec(spec: Spec, statistics: Statistics, instance: Instance) -> dict[str, Any]:
    assert statistics.supports is not None and statistics.lengths is not None and statistics.threshold is not None
    catalog, forbidden = statistics.catalog, statistics.named.forbidden
    banned = forbidden.take(forbidden.lengths == 1).item_counts(len(catalog)) > 0

    def named(itemsets: Itemsets) -> dict[int, list[str]]:
        shown = np.flatnonzero(itemsets.sum_over_items(banned | catalog.hidden) == 0)
        return {number: [catalog.names[item] for item in itemsets[number]] for number in shown.tolist()}

    # A support that a pin replaces or releases is not in the instance, and may be just what the pin hides.
    supports = statistics.supports
    supports = supports.take(instance.itemsets.take(~instance.pinned).find(supports.itemsets) >= 0)
    itemsets = [_support(items, supports.low[k], supports.high[k]) for k, items in named(supports.itemsets).items()]
    codec = statistics.codec
    if isinstance(codec, TableCodec):
        overridden = np.concatenate([statistics.named.pins.items, instance.associations.both.items, forbidden.items])
        codec = replace(codec, schema=codec.schema.without_leaves({catalog.names[item] for item in overridden}))
    columns = codec.declared([catalog.names[item] for item in np.flatnonzero(banned)])
    learned = statistics.table_rules
    for one, other in named(learned.exclusions.take(learned.shareable)).values():
        columns.setdefault("exclusions", {}).setdefault(one, []).append(other)
    tree = {
        "rows": instance.rules.rows,
        "seed": spec.seed,
        "support": math.ceil(statistics.threshold * statistics.rows),
        "max_itemset_size": statistics.max_size,
        "privacy": {"rare_items": spec.privacy.rare_items},
        "constraints": _own_constraints(spec, named(statistics.named.pins)) or None,
        "lengths": {length: int(rows) for length, rows in enumerate(statistics.lengths) if rows},
        "catalog": _item_counts(statistics, instance, banned, spec.privacy.rare_items),
        "source": {"rows": statistics.rows, **columns, "itemsets": itemsets},
    }
    return {key: value for key, value in tree.items() if value is not None}


def _support(items: list[str], low: int, high: int) -> dict[str, Any]:
    return {"items": items, "support": int(low)} | ({"up_to": int(high)} if high > low else {})


def refuse_revealing(spec: Spec) -> None:
    """A release cannot be cut down: its other counts, and the clipping, would still tell of what was taken out."""
    written = spec.constraints
    lowers = [
        *(pin.support or pin.max for pin in written.itemsets),
        *(rule.limits[1] is not None for rule in written.rules),
    ]
    if written.forbid or any(lowers):
        raise SpecError(
            "the release holds noisy counts of what constraints.forbid, or a pin or rule with an upper bound, "
            "hides from the data. Share the data instead; or keep those items out with source.ignore, or "
            "remove those rules."
        )


def private_spec(spec: Spec, release: Release) -> dict[str, Any]:
    """The release whole, since whatever is computed from it keeps the guarantee, and the spec's own settings."""
    tree = spec.model_dump(mode="json", exclude_unset=True, include={"rows", "seed", "support", "max_itemset_size"})
    pins = {number: list(pin.items) for number, pin in enumerate(spec.constraints.itemsets)}
    if constraints := _own_constraints(spec, pins):
        tree["constraints"] = constraints
    return tree | {"privacy": {"release": {"format": 1} | release.model_dump(mode="json", exclude_defaults=True)}}


def users_text(tree: dict[str, Any]) -> list[str]:
    """All the text in an extracted spec that comes from the source. Its itemsets name only items of its catalog."""
    orders = tree["source"].get("orders", {})
    described = [*tree["source"].get("table", ()), *orders.get("columns", ())]
    described += [product.get("cells", {}) for product in orders.get("products", ())]
    labels = [label for column in orders.get("columns", ()) for label in column.get("labels", ())]
    labels += [name for file in orders.get("files", ()) for name in (file["name"], *file["columns"])]
    return [*tree["catalog"], *labels, *(str(value) for entry in described for value in entry.values())]


def _own_constraints(spec: Spec, pins: dict[int, list[str]]) -> dict[str, Any]:
    """As the user wrote them. `pins` has the items of those pins that may be shown."""
    if left_out := [key for key in _NOT_SHARED if getattr(spec.constraints, key)]:
        note(
            f"Left out, since they would name real rows or what you meant to hide: {', '.join(left_out)}. "
            "Data generated from the extracted spec is not held to them."
        )
    written = spec.constraints.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=set(_NOT_SHARED))
    if "itemsets" in written:
        written["itemsets"] = [written["itemsets"][number] | {"items": items} for number, items in pins.items()]
    return written


def _item_counts(statistics: Statistics, instance: Instance, banned: Mask, rare: int) -> dict[str, int]:
    """Each common item with its count. The rare ones are pooled, and dealt out to stand-ins of `rare` rows each."""
    assert statistics.item_counts is not None
    catalog, counts = statistics.catalog, np.maximum(statistics.item_counts, rare * ~statistics.catalog.hidden)
    # A pin on one item may be there to hide its count, so it gets the nearest count that the pin allows.
    pins, scale = instance.bounds.take(instance.pinned), statistics.rows / instance.rules.rows
    pins = pins.take(pins.itemsets.lengths == 1)
    counts[pins.itemsets.items] = counts[pins.itemsets.items].clip(pins.low * scale, pins.high * scale)

    shown, pooled = {}, Counter[str]()
    for item in np.flatnonzero(~banned).tolist():
        if catalog.hidden[item]:
            pooled[catalog.names[item].rstrip("0123456789")] += round(counts[item])
        else:
            shown[catalog.names[item]] = round(counts[item])
    if not shown:
        raise SpecError(f"no item is held by {rare} people or more, so privacy.rare_items leaves nothing to share.")
    # Rounded up, since each row of a table needs a value in each column, be it a rare one.
    each = max(rare, 1)
    for stem, total in pooled.items():
        shown |= {f"{stem}{number + 1}": each for number in range(-(-total // each))}
    return shown
