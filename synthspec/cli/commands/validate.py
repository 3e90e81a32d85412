"""`synthspec validate`: the report for any synthetic file, another tool's too."""

import argparse

from synthspec.cli.commands import load_spec, report_on, spec_arguments


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser, file="the synthetic rows: a run's data.parquet, or a file laid out like the source")


def main(args: argparse.Namespace) -> int:
    return report_on(args, load_spec(args), args.file)
