"""`synthspec check`: does the fixture in a folder still match its spec?"""

import argparse
import shlex

from synthspec.cli.commands import load_spec, spec_arguments
from synthspec.core.messages import MISSED, PASSED, say


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser, dir="the fixture: the `output.dir` of an earlier run")


def main(args: argparse.Namespace) -> int:
    from synthspec.cli.fixtures.check import differences

    found = differences(load_spec(args), args.dir)
    if not found:
        say(f"{args.dir} matches {args.spec}")
        return PASSED
    again = shlex.join(["synthspec", "run", str(args.spec), *args.overrides, f"output.dir={args.dir}"])
    # A run overwrites nothing that was edited.
    is_edited = any(line.startswith("fixture edited") and not line.endswith("missing") for line in found)
    advice = f"Move the folder away, and renew it: {again}" if is_edited else f"Renew it: {again}"
    say("\n".join([f"{args.dir} does not match {args.spec}:", *(f"  {line}" for line in found), advice]))
    return MISSED
