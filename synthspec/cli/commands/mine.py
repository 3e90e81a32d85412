"""`synthspec mine`: list a source's itemsets of one kind, or its association rules."""

import argparse
from collections.abc import Callable
from pathlib import Path

from synthspec.cli.commands import load_spec, spec_arguments
from synthspec.core.errors import SpecError
from synthspec.core.messages import PASSED

# Each kind, as a heading; `{rows}` is the support threshold or δ.
AT_SUPPORT = {
    "frequent": "itemsets in at least {rows}",
    "closed": "closed itemsets in at least {rows}",
    "maximal": "maximal itemsets in at least {rows}",
    "border": "border itemsets at a threshold of {rows}",
    "rules": "rules that hold in at least {rows}",
}
AT_DELTA = {
    "occurrent": "itemsets in exactly {rows}",
    "minimal-occurrent": "minimal itemsets in exactly {rows}",
    "maximal-occurrent": "maximal itemsets in exactly {rows}",
    "minimal-infrequent": "minimal itemsets in fewer than {rows}",
}
MAX_SHOWN = 10_000


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser)
    kinds = [*AT_SUPPORT, *AT_DELTA]
    parser.epilog = "The spec's own keys set the threshold and the size limit: support=0.5% max_itemset_size=3."
    parser.add_argument("--kind", choices=kinds, default="frequent", metavar="KIND", help=", ".join(kinds))
    parser.add_argument("--delta", type=_whole(1, 2**31 - 2), metavar="ROWS", help="δ, for the last four kinds (1)")
    parser.add_argument("--min-confidence", type=_share, metavar="SHARE", help="for rules (50%%)")
    parser.add_argument("--min-size", type=_whole(1, 2**31), default=1, metavar="N", help="skip smaller itemsets")
    parser.add_argument("--top", type=_whole(0, MAX_SHOWN), default=20, metavar="N", help="lines to print (20)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the whole list to this .parquet file")


def main(args: argparse.Namespace) -> int:
    _refuse_idle_options(args)
    spec = load_spec(args)

    from synthspec.cli import inspection
    from synthspec.core.files import replacing
    from synthspec.measure.threshold import itemset_size_limit
    from synthspec.output import terminal

    if args.out:
        inspection.refuse_to_replace(args.out, spec, inspection.LISTING_MARK)
    source = inspection.load_source(spec)
    # A table's default limit would leave next to none of these, which are long by nature.
    is_long = args.kind in ("closed", "maximal", "maximal-occurrent")
    max_size = spec.max_itemset_size if is_long else itemset_size_limit(spec, source)
    count = (args.delta or 1) if args.kind in AT_DELTA else inspection.threshold_of(spec, source, max_size)
    heading = (AT_SUPPORT | AT_DELTA)[args.kind].format(rows=f"{count:,} of {len(source.rows):,} rows")
    if args.min_size > 1 or max_size:
        heading += f", of size {args.min_size}" + (f" to {max_size}" if max_size else " or more")
    if args.kind == "rules":
        confidence = 0.5 if args.min_confidence is None else args.min_confidence
        heading += f", with confidence {100 * confidence:g}% or more"
        found = inspection.list_rules(source.rows, count, max_size, args.min_size, confidence)
    else:
        found = inspection.list_itemsets(source.rows, args.kind, count, max_size, args.min_size)
    catalog = inspection.real_catalog(source)
    if args.out:
        with replacing(args.out) as file:
            file.write(found.parquet(catalog))
    terminal.say(f"{len(found):,} {heading}", "bold")
    if len(found) and args.top:
        terminal.table(list(found.columns), found.top(args.top, catalog))
    if args.out:
        terminal.say(f"Wrote {args.out}")
    elif len(found) > args.top:
        terminal.say(f"The top {args.top:,} by {found.ranked_by}; --top shows more, and --out FILE.parquet writes all.")
    terminal.say(inspection.OWNER_ONLY)
    return PASSED


def _refuse_idle_options(args: argparse.Namespace) -> None:
    if args.delta is not None and args.kind not in AT_DELTA:
        raise SpecError(f"--delta is for --kind {', '.join(AT_DELTA)}. For {args.kind}, set support={args.delta}.")
    if args.min_confidence is not None and args.kind != "rules":
        raise SpecError("--min-confidence is for --kind rules.")
    if args.out and args.out.suffix.lower() != ".parquet":
        raise SpecError(f"--out writes Parquet, so its name must end in .parquet, unlike {args.out}.")


def _whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most:,}")
        return int(text)

    return parse


def _share(text: str) -> float:
    from pydantic import TypeAdapter

    from synthspec.spec.gates import Share

    try:
        return TypeAdapter(Share).validate_python(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share, such as 0.6 or 60%") from None
