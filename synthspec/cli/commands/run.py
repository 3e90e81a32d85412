"""`synthspec run`: generate, validate and write, once or as a sweep; or show what Hydra composes."""

import argparse

from synthspec.cli.commands import new_folder, report_on, spec_arguments
from synthspec.core.errors import SpecError
from synthspec.core.messages import PASSED, note

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser)
    add = parser.add_argument
    add("-m", "--multirun", action="store_true", help="sweep over key=a,b,c, the spec's grid, or else its variants")
    add("-c", "--cfg", choices=("job", "hydra", "all"), help="print the composed spec, or Hydra's config, and stop")
    add("--resolve", action="store_true", help="with --cfg, replace each ${...}")
    add("-p", "--package", metavar="KEY", help="with --cfg, print only this key")
    add("-i", "--info", nargs="?", const="all", choices=_INFO, help="print how the spec is composed, and stop")


def main(args: argparse.Namespace) -> int:
    from synthspec.spec.load import SpecLoader
    from synthspec.spec.overrides import parse

    loader = SpecLoader(args.spec)
    if args.cfg or args.info:
        from synthspec.cli.show import show

        show(loader, loader.overrides(parse(args.overrides)), args.cfg, args.info, args.package, args.resolve)
        return PASSED
    if args.resolve or args.package:
        raise SpecError("--resolve and --package go with --cfg job")
    # Until it is known whether this is a sweep, what might be swept cannot be read.
    plain = [override for override in args.overrides if not {",", "("} & set(override)]
    hydra = loader.hydra_options(loader.overrides(parse(plain)))
    if args.multirun or hydra.get("hydra.mode") == "MULTIRUN":
        from synthspec.cli.sweep import run_sweep

        return run_sweep(loader, args.overrides, new_folder(args.spec))
    spec = loader.load(args.overrides)
    if hydra.keys() - {"hydra.mode"}:
        note("This is a single run, and `hydra` keys steer only sweeps. Add -m to run one.")
    return report_on(args, spec)
