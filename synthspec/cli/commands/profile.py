"""`synthspec profile`: what each threshold would cost, structure beyond chance, and the rows at risk."""

import argparse
from pathlib import Path

from synthspec.cli.commands import load_spec, spec_arguments
from synthspec.core.messages import PASSED, note


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="the page: profile.html in output.dir, or in outputs/<spec name>"
    )


def main(args: argparse.Namespace) -> int:
    spec = load_spec(args)

    from synthspec.cli import inspection
    from synthspec.core.files import replacing, sealed_page
    from synthspec.measure.threshold import MIN_AUTO_THRESHOLD, itemset_size_limit
    from synthspec.mining import Explosion
    from synthspec.mining.profile import profile
    from synthspec.output import terminal

    path = args.out or (spec.output.dir or Path("outputs", args.spec.stem)) / "profile.html"
    inspection.refuse_to_replace(path, spec, inspection.PROFILE_MARK)
    source = inspection.load_source(spec)
    max_size = itemset_size_limit(spec, source)
    try:
        chosen = inspection.threshold_of(spec, source, max_size)
    except Explosion as refusal:
        note(str(refusal))
        chosen = None
    found = profile(source.rows, max_size, max(MIN_AUTO_THRESHOLD, spec.privacy.rare_items), chosen)
    chosen_by = "auto" if spec.support == "auto" else "this spec"
    view = inspection.ProfileView(found, source.rows, max_size, chosen, chosen_by)
    with replacing(path) as file:
        file.write(sealed_page(view.page().encode()))
    view.print()
    terminal.say(f"\nWrote {path}\n{inspection.OWNER_ONLY}")
    return PASSED
