"""`synthspec validate`: the report for any synthetic file, another tool's too."""

import argparse

from synthspec.commands import load_spec, new_folder, spec_arguments
from synthspec.messages import MISSED, PASSED


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser, file="the synthetic rows: a run's data.parquet, or a file laid out like the source")


def main(args: argparse.Namespace) -> int:
    from synthspec.audit import validate_file
    from synthspec.output import terminal

    spec = load_spec(args)
    if spec.output.dir is None:
        spec = spec.writing_to(new_folder(args.spec))
    report, folder = validate_file(spec, args.file)
    terminal.summary(report, folder)
    return PASSED if report.passed else MISSED
