"""The subcommands. Each module has `configure(parser)` and `main(args)`, which returns the exit status."""

import argparse
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from synthspec.core.messages import MISSED, PASSED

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
    """outputs/<spec name>/<time>. The folder appears only when its run ends, so the microseconds keep runs apart."""
    return Path.cwd() / "outputs" / spec.stem / datetime.now().strftime("%Y-%m-%d_%H-%M-%S_%f")


def report_on(args: argparse.Namespace, spec: "Spec", file: Path | None = None) -> int:
    """Run the spec, or validate `file` against it, and print the summary."""
    from synthspec import pipeline
    from synthspec.output import terminal

    if spec.output.dir is None:
        spec = spec.writing_to(new_folder(args.spec))
    result = pipeline.validate(spec, file) if file else pipeline.run(spec)
    terminal.summary(result.report, result.folder)
    return PASSED if result.report.passed else MISSED
