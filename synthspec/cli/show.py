"""`--cfg` and `--info`: what Hydra composes, and from what."""

import json
import logging
import re
from collections.abc import Sequence
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from synthspec.cli.sweep.launch import HydraSweep
from synthspec.core.errors import SpecError
from synthspec.spec.configs import MISSING, Config, Unresolved
from synthspec.spec.dump import inline, yaml_text
from synthspec.spec.keys import ROOT, Shape
from synthspec.spec.load import SpecLoader, select
from synthspec.spec.overrides import is_hydra

_CONFIG = ["searchpath", "defaults-tree", "defaults", "config"]


def show(loader: SpecLoader, overrides: Sequence[Config], cfg: str, info: str, package: str, resolve: bool) -> None:
    package = "" if package == "_global_" else package or ""
    for part in {"all": ["plugins", *_CONFIG], "config": _CONFIG}.get(info, [info] if info else []):
        if part == "searchpath":
            print("", "Config search path", "*" * 18, *loader.search_path, sep="\n")
        elif part == "config":
            print("\nConfig\n******")
            cfg = "job"
        else:
            # Hydra prints through a handler that it adds to the root logger each time.
            handlers, level = list(logging.root.handlers), logging.root.level
            composition = loader.composition(overrides)
            Hydra("synthspec", composition.loader).show_info(part, composition.name, [])
            logging.root.handlers = handlers
            logging.root.setLevel(level)
    if cfg in ("job", "all") and not is_hydra(package):
        _show_spec(loader, overrides, package, resolve)
    if cfg and cfg != "job" and is_hydra(package or "hydra"):
        sweep = HydraSweep(loader.hydra_options(overrides))
        try:
            sweep.hydra.show_cfg("config", sweep.overrides, "hydra", package or None, resolve)
        except (SystemExit, HydraException, OmegaConfBaseException):
            raise SpecError(f"cannot show {package or 'hydra'}") from None


def _show_spec(loader: SpecLoader, overrides: Sequence[Config], package: str, resolve: bool) -> None:
    tree = loader.compose(overrides)
    spec = {key: select(tree, key) for key in ("backend", "seed", *tree) if key != "variant"}
    spec = _as_written(loader.resolve(spec, tree) if resolve else spec, ROOT)
    value = select(spec, package) if package else spec
    if isinstance(value, dict):
        print(f"# @package {package}\n" * bool(package) + yaml_text(value), end="")
    else:
        print(inline(value))


def _as_written(value: Any, shape: Shape) -> Any:
    """Plain data. A number is still the text that was typed, and would be printed in quotes."""
    if isinstance(value, dict):
        return {key: _as_written(entry, shape.inside(key) or shape) for key, entry in value.items()}
    if isinstance(value, list):
        return [_as_written(entry, shape.inside("0") or shape) for entry in value]
    if isinstance(value, Unresolved):
        is_relative = value.is_path and not re.match(rf"\$\{{|~|{re.escape(MISSING)}$|[\d.]+%?$", value.text)
        return str(value.origin.folder / value.text) if is_relative else _as_written(value.text, shape)
    is_number = isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,30})(\.\d{1,15})?|true|false", value)
    return json.loads(value) if is_number and not shape.is_text else value
