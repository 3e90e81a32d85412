"""`synthspec extract`: a spec that holds only aggregates, and runs without the source."""

import argparse
from pathlib import Path

from synthspec.cli.commands import load_spec, spec_arguments
from synthspec.core.messages import PASSED, say

_HEADING = """\
# Written by `synthspec extract`: aggregates only, and no row, rare item or path of the source.
# It runs as it is, with any seed. source.itemsets refer to source.rows, and scale with `rows`.
"""
_PRIVATE_HEADING = """\
# Written by `synthspec extract`: a differentially private release, of noisy counts only.
# It runs as it is, with any seed and any `rows`, and spends no further privacy budget.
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
    from synthspec.core.files import refuse_existing, write_new
    from synthspec.spec.dump import yaml_text

    spec = load_spec(args)
    target = args.output or (spec.output.dir or Path()) / f"{args.spec.stem}.extracted.yaml"
    if target != Path("-"):
        refuse_existing(target)
    tree = pipeline.extract(spec)
    release = tree["privacy"].get("release")
    text = (_PRIVATE_HEADING if release else _HEADING) + yaml_text(tree)
    if target == Path("-"):
        print(text, end="")
    elif release:
        write_new(target, text)
        say(f"Wrote {target}: noisy counts of {len(release['catalog']):,} items. It is shareable.")
    else:
        write_new(target, text)
        supports = len(tree["source"]["itemsets"])
        say(f"Wrote {target}: {len(tree['catalog']):,} items and {supports:,} supports. It is shareable.")
    return PASSED
