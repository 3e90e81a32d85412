"""`synthspec extract`: a spec that holds only aggregates, and runs without the source."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthspec.commands import PASSED, load_spec, spec_arguments

if TYPE_CHECKING:
    from synthspec.pipeline import Problem

_HEADING = """\
# Written by `synthspec extract`: aggregates only, and no row, rare item or path of the source.
# It runs as it is, with any seed. Supports refer to source.rows, and scale with `rows`.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the spec to write, or - to print it; the default is <spec name>.extracted.yaml",
    )


def main(args: argparse.Namespace) -> int:
    from synthspec import pipeline
    from synthspec.commands.messages import say
    from synthspec.commands.new_file import refuse_existing, write_new
    from synthspec.errors import SpecError
    from synthspec.spec.dump import yaml_text

    spec = load_spec(args)
    if spec.source.path is None:
        raise SpecError("the spec has no source.path, so there is nothing to extract: it can be shared as it is.")
    target = args.output or (spec.output.dir or Path()) / f"{args.spec.stem}.extracted.yaml"
    if target != Path("-"):
        refuse_existing(target)
    tree = extracted(pipeline.prepare(spec.model_copy(update={"backend": "ifm"})))
    text = _HEADING + yaml_text(tree)
    if target == Path("-"):
        print(text, end="")
    else:
        write_new(target, text)
        pins = len(tree["constraints"]["itemsets"])
        say(f"Wrote {target}: {len(tree['catalog']):,} items and {pins:,} supports. It is shareable.")
    return PASSED


def extracted(problem: "Problem") -> dict[str, Any]:
    """The shareable spec, as plain data."""
    import numpy as np

    from synthspec.constraints.threshold import itemset_size_limit
    from synthspec.source.aggregates import safe_catalog, safe_lengths

    spec, source, instance = problem.spec, problem.source, problem.instance
    rare, forbidden = spec.privacy.rare_items, instance.rules.forbidden
    banned = np.isin(np.arange(len(source.rows.catalog)), forbidden.take(forbidden.lengths == 1).items)
    catalog = safe_catalog(source, rare, banned)
    columns = [column.model_dump(mode="json", exclude_defaults=True) for column in source.vocabulary.schema.columns]
    tree = {
        "rows": instance.rules.rows,
        "seed": spec.seed,
        "support": instance.threshold,
        "max_itemset_size": itemset_size_limit(spec, source),
        "privacy": {"rare_items": rare},
        "source": {"rows": instance.rules.rows} | ({"table": columns} if columns else {}),
        "lengths": safe_lengths(source.rows.keep_items(~banned).lengths, rare),
        "catalog": catalog,
        "constraints": _constraints(problem, catalog),
    }
    return {key: value for key, value in tree.items() if value is not None}


def _constraints(problem: "Problem", catalog: dict[str, int]) -> dict[str, Any]:
    from synthspec.progress import note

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
