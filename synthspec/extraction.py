"""A spec that holds only aggregates of a source, and runs without it."""

from typing import Any

import numpy as np

from synthspec.errors import SpecError
from synthspec.pipeline import Problem, prepare
from synthspec.progress import note
from synthspec.source.aggregates import safe_catalog, safe_lengths
from synthspec.spec.schema import Spec
from synthspec.transactions import Mask
from synthspec.validation import personal
from synthspec.wording import counted


def extracted(spec: Spec, data: Any = None) -> dict[str, Any]:
    """The shareable spec, as plain data. `data` is a source in memory."""
    if data is None and spec.source.path is None:
        raise SpecError("the spec has no source.path, so there is nothing to extract: it can be shared as it is.")
    problem = prepare(spec.model_copy(update={"backend": "ifm"}), data)
    tree = _tree(problem)
    if disclosed := personal.disclosed(problem.source, passages=_texts(tree)):
        raise SpecError(
            f"the extracted spec would hold {counted(disclosed, 'value')} of a personal column. "
            "Under source.columns, set the column that repeats them to personal or drop."
        )
    return tree


def _texts(tree: dict[str, Any]) -> list[str]:
    """The users' text in an extracted spec. Its pins name only items of its catalog."""
    return [
        *tree["catalog"],
        *(text for column in tree["source"].get("table", ()) for text in map(str, column.values())),
    ]


def _tree(problem: Problem) -> dict[str, Any]:
    spec, source, instance = problem.spec, problem.source, problem.instance
    rare, forbidden = spec.privacy.rare_items, instance.rules.forbidden
    banned = np.isin(np.arange(len(source.rows.catalog)), forbidden.take(forbidden.lengths == 1).items)
    catalog = safe_catalog(source, rare, banned) | _pinned_counts(problem, banned)
    schema = source.vocabulary.schema.without([source.rows.catalog.names[item] for item in np.flatnonzero(banned)])
    columns = [column.model_dump(mode="json", exclude_defaults=True) for column in schema.columns]
    tree = {
        "rows": instance.rules.rows,
        "seed": spec.seed,
        "support": instance.threshold,
        "max_itemset_size": problem.mined and problem.mined.max_size,
        "privacy": {"rare_items": rare},
        "source": {"rows": instance.rules.rows} | ({"table": columns} if columns else {}),
        "lengths": safe_lengths(source.rows.keep_items(~banned).lengths, source.people, rare),
        "catalog": catalog,
        "constraints": _constraints(problem, catalog),
    }
    return {key: value for key, value in tree.items() if value is not None}


def _pinned_counts(problem: Problem, banned: Mask) -> dict[str, int]:
    """A pin on one item may be there to hide its real count, so the catalog has the nearest that the pin allows."""
    rows, instance = problem.source.rows, problem.instance
    single = instance.pinned & (instance.itemsets.lengths == 1)
    items, scale = instance.itemsets.take(single).items, len(rows) / instance.rules.rows
    counts = np.clip(
        rows.item_counts(len(rows.catalog))[items], instance.low[single] * scale, instance.high[single] * scale
    )
    shown = ~banned[items] & ~rows.catalog.hidden[items]
    return {
        rows.catalog.names[item]: round(count) for item, count in zip(items[shown], counts[shown].tolist(), strict=True)
    }


def _constraints(problem: Problem, catalog: dict[str, int]) -> dict[str, Any]:
    instance, rules, written = problem.instance, problem.instance.rules, problem.spec.constraints
    if left_out := [key for key in ("suppress", "forbid", "duplicates_within") if getattr(written, key)]:
        note(
            f"Left out, since they would name real rows or what you meant to hide: {', '.join(left_out)}. "
            "Data generated from the extracted spec is not held to them."
        )
    pins = []
    names, hidden = rules.catalog.names, rules.catalog.hidden
    for itemset, low, high in zip(
        instance.itemsets.tolist(), instance.low.tolist(), instance.high.tolist(), strict=True
    ):
        if all(names[item] in catalog and not hidden[item] for item in itemset):
            bounds = {"support": low} if low == high else {"min": low, "max": high}
            pins.append({"items": [names[item] for item in itemset], **bounds})
    caps = {
        "infrequent_duplicates": rules.infrequent_duplicates,
        "max_duplicates": rules.max_duplicates,
        "only_frequent": rules.only_frequent or None,
        "length": written.length.model_dump(exclude_none=True) or None,
    }
    set_caps = {key: value for key, value in caps.items() if value is not None}
    return {"infrequent_support": instance.border_cap, **set_caps, "itemsets": pins}
