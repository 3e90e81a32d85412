"""`synthspec check`: does the fixture in a folder still match its spec?"""

import argparse
import shlex

from synthspec.commands import load_spec, spec_arguments
from synthspec.messages import MISSED, PASSED, say


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser, dir="the fixture: the `output.dir` of an earlier run")


def main(args: argparse.Namespace) -> int:
    from synthspec.fixtures.check import differences

    found = differences(load_spec(args), args.dir)
    if not found:
        say(f"{args.dir} matches {args.spec}")
        return PASSED
    again = shlex.join(["synthspec", "run", str(args.spec), *args.overrides, f"output.dir={args.dir}"])
    say("\n".join([f"{args.dir} does not match {args.spec}:", *(f"  {line}" for line in found), f"Renew it: {again}"]))
    return MISSED
