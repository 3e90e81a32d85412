"""`synthspec run`: generate, validate and write, once or as a sweep."""

import argparse

from synthspec.commands import new_folder, spec_arguments
from synthspec.messages import MISSED, PASSED
from synthspec.progress import note


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser)
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="sweep over key=a,b,c, the spec's grid, or else its variants"
    )


def main(args: argparse.Namespace) -> int:
    from synthspec.spec.load import Draft, parse_changes
    from synthspec.spec.overrides import is_hydra, split

    draft = Draft.read(args.spec)
    settings = draft.sweep_settings(parse_changes([one for one in args.overrides if is_hydra(split(one)[0])]))
    if args.multirun or settings.is_multirun:
        from synthspec.sweep import run_sweep

        return run_sweep(draft, args.overrides, settings, new_folder(args.spec))
    spec = draft.finish(parse_changes(args.overrides))
    if settings.params:
        note("This is a single run. Add -m to run the spec's grid.")
    if spec.output.dir is None:
        spec = spec.writing_to(new_folder(args.spec))

    from synthspec import pipeline
    from synthspec.output import terminal

    result = pipeline.run(spec)
    terminal.summary(result.report, result.folder)
    return PASSED if result.report.passed else MISSED
