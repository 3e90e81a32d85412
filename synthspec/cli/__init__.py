"""The `synthspec` command: finds the subcommand, and turns whatever ends it into a message and an exit status."""

import argparse
import atexit
import gc
import importlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import synthspec
from synthspec.core.messages import BAD_INPUT, CRASHED, FAILURES, INTERRUPTED, explain, log_to_stderr, say

COMMANDS = {
    "run": "generate, validate and write; -m runs a sweep",
    "init": "write a commented, working spec for a data file",
    "profile": "what each threshold would cost; structure beyond chance; disclosure risk",
    "mine": "frequent, closed, maximal, border and δ-occurrent itemsets, and rules",
    "validate": "the same report for any synthetic file, another tool's too",
    "extract": "a spec that holds only aggregates and runs without the source",
    "check": "does the fixture in a folder still match its spec?",
}
STATUSES = """\
exit status:
  0  every promise of the spec holds
  1  data was written, but a promise or a gate is missed
  2  bad spec or input; nothing was written
  3  an unexpected error, which is a bug in synthspec; its traceback is printed
A run that a signal stops exits with 128 plus its number: 130 for Ctrl-C, 143 for SIGTERM."""
BROKEN_PIPE = 141


class Terminated(KeyboardInterrupt):
    """A signal to stop, such as a scheduler's. Whatever cleans up after Ctrl-C cleans up after this."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


def main() -> NoReturn:
    """The console script. Unlike `execute`, it treats the process as its own."""
    # Pydantic would read every installed package's metadata in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports create a great many objects and no garbage.
    gc.set_threshold(500_000, 20, 20)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What goes to a file or a pipe must read back the same on any machine; a terminal shows only its own encoding.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    for number in signal.Signals:
        # One that is ignored, as under nohup, stays so.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)
    status = execute(sys.argv[1:])
    # Tearing down numba and Arrow object by object takes longer than a small run's own work.
    atexit.register(gc.freeze)
    sys.exit(status)


def _terminate(number: int, _frame: object) -> NoReturn:
    raise Terminated(number)


def execute(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        with log_to_stderr():
            status = _dispatch(list(arguments))
        sys.stdout.flush()
    except KeyboardInterrupt as stop:
        say("interrupted")
        return stop.status if isinstance(stop, Terminated) else INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except FAILURES as error:
        say(f"error: {explain(error)}")
        return BAD_INPUT
    except SystemExit:
        raise
    except BaseException:
        # Left to Python, this would exit 1. A panic in a library written in Rust is no `Exception`.
        say(f"{traceback.format_exc()}error: this is a bug in synthspec. Please report it, with the traceback above.")
        return CRASHED
    return status


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["--version"]:
        print(f"synthspec {synthspec.__version__}")
        return 0
    name = _top_parser().parse_args(arguments[:1]).command
    command = importlib.import_module(f"synthspec.cli.commands.{name}")
    parser = argparse.ArgumentParser(prog=f"synthspec {name}", description=COMMANDS[name])
    command.configure(parser)
    return command.main(parser.parse_intermixed_args(arguments[1:]))


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="synthspec",
        description=synthspec.__doc__,
        epilog=STATUSES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", title="commands")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
