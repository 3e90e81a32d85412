"""The subcommands. Each module has `configure(parser)` and `main(args)`, which returns the exit status."""

import argparse
import itertools
import time
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from synthspec.spec.schema import Spec


def spec_arguments(parser: argparse.ArgumentParser, **further: str) -> None:
    """Add SPEC, then a path for each of `further` (its name, its help), then the overrides."""
    parser.add_argument("spec", metavar="SPEC", type=Path, help="the spec, a YAML file")
    for name, meaning in further.items():
        parser.add_argument(name, metavar=name.upper(), type=Path, help=meaning)
    parser.add_argument(
        "overrides", metavar="key=value", nargs="*", default=[], help="set a key or choose a preset: rows=100"
    )


def load_spec(args: argparse.Namespace) -> "Spec":
    from synthspec.spec.load import load

    return load(args.spec, args.overrides)


def new_folder(spec: Path) -> Path:
    """outputs/<spec name>/<time>, with a number after it if that is taken."""
    first = Path.cwd() / "outputs" / spec.stem / time.strftime("%Y-%m-%d_%H-%M-%S")
    later = (first.with_name(f"{first.name}_{number}") for number in itertools.count(2))
    return next(folder for folder in itertools.chain([first], later) if not folder.exists())
