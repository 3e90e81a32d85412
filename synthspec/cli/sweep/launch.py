"""Hydra's part in a sweep: its parser reads what varies, its sweeper draws the jobs, and its launcher runs them."""

import copy
import importlib.util
import math
import random
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.types import ChoiceSweep, Glob, Quote, QuotedString, RangeSweep, Sweep
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from synthspec.cli.sweep.job import Jobs, Param, label_of
from synthspec.core import ray_cluster
from synthspec.core.errors import SpecError
from synthspec.core.messages import FAILURES
from synthspec.spec import Tree
from synthspec.spec.configs import PARAMS, Config, Origin
from synthspec.spec.keys import PRESETS, shape_at
from synthspec.spec.load import SpecLoader
from synthspec.spec.overrides import parse_override

MAX_JOBS = 10_000
MAX_SWEEP_LENGTH = 200_000
_PLUGINS = {
    "joblib": "hydra-joblib-launcher",
    "ray": "hydra-ray-launcher",
    "submitit": "hydra-submitit-launcher",
    "optuna": "hydra-optuna-sweeper",
}
"""Each extra of synthspec, and the plugin that it brings."""


def split_overrides(loader: SpecLoader, typed: Sequence[str]) -> tuple[list[Config], list[Param]]:
    """The overrides that all jobs share, and the swept keys. The command line beats the spec's grid, key by key."""
    parsed = [parse_override(override, multirun=True) for override in typed]
    fixed = loader.overrides((key, value) for key, value in parsed if not isinstance(value, Sweep | Glob))
    swept = {
        key.removeprefix(PARAMS).lstrip("+"): (values, config.origin)
        for config in loader.root(fixed).walk()
        for key, values in config.hydra.items()
        if key.startswith(PARAMS)
    }
    for override, (key, value) in zip(typed, parsed, strict=True):
        if isinstance(value, Sweep | Glob):
            swept[key] = (override.partition("=")[2], loader.command_line)
        else:
            swept.pop(key, None)
    variants = list(loader.variants(fixed))
    if not swept and variants and "variant" not in dict(parsed):
        return fixed, [Param("variant", loader.command_line, variants)]
    is_grid = loader.hydra_options(fixed).get("hydra/sweeper", "basic") == "basic"
    params = [_param(loader, variants, key, *written, is_grid) for key, written in swept.items()]
    _check_size(math.prod(len(param.values) for param in params) if is_grid else 0)
    return fixed, params


def _param(loader: SpecLoader, variants: list[str], key: str, written: Any, origin: Origin, is_grid: bool) -> Param:
    if key == "output.dir":
        raise SpecError("a sweep has one `output.dir`. To name each job's folder, write 'output.dir=out/${seed}'.")
    if key != "variant" and not loader.is_group(key, origin):
        shape_at(tuple(key.split(".")))
    if isinstance(written, list) and written:
        return Param(key, origin, [None if value in ("null", "~") else value for value in written])
    if len(override := f"{key}={label_of(written)}") > MAX_SWEEP_LENGTH:
        raise SpecError(f"the values of {key} are over {MAX_SWEEP_LENGTH:,} characters long")
    sweep = parse_override(override, multirun=True)[1]
    if isinstance(sweep, Glob):
        values: list[Any] = sweep.filter(variants if key == "variant" else loader.options(key, origin))
        if not values:
            raise SpecError(f"{override} matches no variant or preset")
    elif isinstance(sweep, ChoiceSweep):
        values = [value.text if isinstance(value, QuotedString) else value for value in sweep.list]
    elif not isinstance(sweep, Sweep):
        values = [sweep]
    elif not is_grid and "$" not in override:
        # The tuner reads this text itself, so it may hold no interpolation.
        return Param(key, origin, [], written)
    else:
        values = _range(sweep, override)
    return Param(key, origin, random.sample(values, len(values)) if getattr(sweep, "shuffle", False) else values)


def _range(sweep: Any, override: str) -> list[Any]:
    """Hydra would add floats, which takes 0.2 + 2 × 0.05 over 0.3, and may pass the stop."""
    if not isinstance(sweep, RangeSweep):
        raise SpecError("a grid cannot cover an interval. Use range(start,stop,step), or add hydra/sweeper=optuna.")
    ends: Any = (sweep.start, sweep.stop, sweep.step)
    start, stop, step = (Fraction(label_of(end if abs(end) < math.inf else 0)) for end in ends)
    if not step or (size := math.ceil((stop - start) / step)) <= 0:
        raise SpecError(f"{override} has no values")
    _check_size(size)
    number = int if all(isinstance(end, int) for end in ends) else float
    return [label_of(number(start + place * step)) for place in range(size)]


def _check_size(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise SpecError(f"this grid has {jobs:,} jobs, and the limit is {MAX_JOBS:,}")


class _SweepConfigLoader(ConfigLoaderImpl):
    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        """Jobs differ only in what was drawn, from which each composes its own spec. A sweeper asks twice a job."""
        config = copy.deepcopy(master_config)
        OmegaConf.set_readonly(config.hydra, False)
        config.hydra.overrides.task = sweep_overrides
        return config


class HydraSweep:
    """Hydra with its launcher and sweeper configured. Whatever is wrong with them is refused here, before any job."""

    def __init__(self, options: Tree, params: Sequence[Param] = ()) -> None:
        self.overrides = [param.override for param in params]
        for key, text in options.items():
            if key in ("hydra/launcher", "hydra/sweeper"):
                _require_plugin(key, text)
            if not key.startswith((PARAMS, "hydra.sweep.subdir")):
                # Hydra adds a key to one of these mappings only when told to.
                is_open = key.startswith(("hydra.launcher.ray.", "hydra.job.env_set.", "hydra.callbacks."))
                self.overrides.append(f"{'++' * is_open}{key}={text}")
        version.setbase("1.3")
        self.hydra = Hydra("synthspec", _SweepConfigLoader(create_config_search_path(str(PRESETS))))
        try:
            self._launcher = self.hydra.compose_config("config", self.overrides, RunMode.MULTIRUN).hydra.launcher
        except HydraException as error:
            raise SpecError(str(error).partition("\nTo append")[0]) from None

    def launch(self, jobs: Jobs) -> None:
        # Hydra's own files go beside the records. A backslash keeps it from reading ${...} in the folder's name.
        folder = QuotedString(str(jobs.records.folder).replace("${", "\\${"), Quote.single).with_quotes()
        with warnings.catch_warnings():
            # The plugins warn of their own deprecated calls, which users can do nothing about.
            warnings.filterwarnings("ignore", module=r"hydra_plugins|optuna")
            try:
                with self._cluster():
                    overrides = [*self.overrides, f"hydra.sweep.dir={folder}"]
                    self.hydra.multirun("config", jobs, overrides, with_log_configuration=False)
            except FAILURES:
                raise
            except Exception as error:
                # Jobs record their own failures, so this is the launcher's: a bad option, or a worker that was killed.
                raise SpecError(f"the sweep stopped: {str(error).strip() or type(error).__name__}") from None

    def _cluster(self) -> AbstractContextManager[None]:
        """Hydra's launcher uses a Ray that is already running. One of its own would listen on every interface."""
        if "ray" not in self._launcher:
            return nullcontext()
        options: Any = OmegaConf.to_container(self._launcher.ray.init, resolve=True)
        return ray_cluster.connected(**options)


def _require_plugin(group: str, choice: str) -> None:
    if plugin := _PLUGINS.get(extra := choice.partition("_")[0]):
        modules = ("hydra_plugins", f"hydra_plugins.{plugin.replace('-', '_')}")
        if not all(map(importlib.util.find_spec, modules)):
            raise SpecError(f"{group}={choice} needs the plugin {plugin}. Run: pip install 'synthspec[{extra}]'")
