"""`synthspec validate`: the report for any synthetic file, another tool's too."""

import argparse

from synthspec.cli.commands import load_spec, new_folder, spec_arguments
from synthspec.core.messages import MISSED, PASSED


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser, file="the synthetic rows: a run's data.parquet, or a file laid out like the source")


def main(args: argparse.Namespace) -> int:
    from synthspec import pipeline
    from synthspec.output import terminal

    spec = load_spec(args)
    if spec.output.dir is None:
        spec = spec.writing_to(new_folder(args.spec))
    result = pipeline.validate(spec, args.file)
    terminal.summary(result.report, result.folder)
    return PASSED if result.report.passed else MISSED
