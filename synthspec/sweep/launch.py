"""Hydra's part in a sweep: its sweeper draws the jobs, and its launcher runs them."""

import importlib.util
import math
import warnings
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.plugins.sweeper import Sweeper
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from synthspec import ray_cluster
from synthspec.errors import SpecError
from synthspec.messages import FAILURES
from synthspec.spec.compose import own_hydra
from synthspec.spec.sweeps import SweepSettings
from synthspec.sweep.axes import Axis
from synthspec.sweep.job import Job

MAX_JOBS = 10_000
_PLUGINS = {
    "joblib": "hydra_joblib_launcher",
    "ray": "hydra_ray_launcher",
    "submitit": "hydra_submitit_launcher",
    "optuna": "hydra_optuna_sweeper",
}
"""Each extra of synthspec, and the plugin that it brings."""


@dataclass(frozen=True)
class _Task:
    job: Job

    def __call__(self, drawn: DictConfig) -> float:
        return self.job.run(HydraConfig.get().job.num, {str(name): value for name, value in drawn.items()})


def launch(job: Job, settings: SweepSettings, held: ExitStack) -> None:
    """Once the sweep is known to be sound, its folder is locked until `held` closes."""
    options = {"hydra/launcher": "basic", "hydra/sweeper": "basic"} | settings.options
    _require_plugin(options["hydra/launcher"])
    _require_plugin(options["hydra/sweeper"])
    sizes = [_size(axis) for axis in job.axes]
    if options["hydra/sweeper"] == "basic":
        _check_grid(math.prod(sizes))
    arguments = [
        *(f"{'++' * ('.ray.' in key)}{key}={value}" for key, value in options.items() if key != "hydra.mode"),
        *(axis.argument for axis in job.axes),
    ]
    # A sweeper composes every job once more, in silence, before it starts the first. These configs cannot be wrong.
    unchecked = patch.object(Sweeper, "validate_batch_is_legal")
    with own_hydra() as instance, unchecked, warnings.catch_warnings():
        # The plugins warn of their own deprecated calls, which users can do nothing about.
        warnings.filterwarnings("ignore", module=r"hydra_plugins|optuna")
        try:
            instance.compose_config(_stored_config(job), arguments, RunMode.MULTIRUN)
            held.enter_context(job.records.locked())
            with _cluster(options):
                instance.multirun(_stored_config(job), _Task(job), arguments, with_log_configuration=False)
        except FAILURES:
            raise
        except Exception as error:
            # Jobs record their own failures, so this is the launcher's: a bad option, or a worker that was killed.
            raise SpecError(f"the sweep stopped: {str(error).strip() or type(error).__name__}") from None


def _stored_config(job: Job) -> str:
    """The name of a config that holds only the swept keys. Each job makes its own spec from their values."""
    # Hydra's own files go beside the records. A backslash keeps it from reading ${...} in the folder's name.
    hydra = {"sweep": {"dir": str(job.records.folder).replace("${", "\\${")}}
    config = {"defaults": ["config", "_self_"], "hydra": hydra} | {axis.name: None for axis in job.axes}
    ConfigStore.instance().store("synthspec_sweep", config)
    return "synthspec_sweep"


def _require_plugin(choice: str) -> None:
    extra = choice.partition("_")[0]
    if extra in _PLUGINS and not all(
        map(importlib.util.find_spec, ("hydra_plugins", f"hydra_plugins.{_PLUGINS[extra]}"))
    ):
        raise SpecError(f"{choice} is not installed. Run: pip install 'synthspec[{extra}]'")


def _size(axis: Axis) -> float:
    """How many values an axis has; an interval has no end of them."""
    if not axis.expression:
        return len(axis.labels)
    try:
        override = OverridesParser.create().parse_override(axis.argument)
    except (HydraException, RecursionError):
        raise SpecError(f"cannot read {axis.key}={axis.expression}. Write range(0,5) or interval(0.1,0.5).") from None
    values: Any = override.value()
    if override.is_range_sweep():
        size = math.ceil((values.stop - values.start) / values.step) if values.step else 0
        if size <= 0:
            raise SpecError(f"{axis.key}={axis.expression} has no values")
        return size
    return math.inf if override.is_interval_sweep() else len(getattr(values, "list", [values]))


def _check_grid(jobs: float) -> None:
    if jobs == math.inf:
        raise SpecError("a grid cannot cover an interval. Use range(start,stop,step), or add hydra/sweeper=optuna.")
    if jobs > MAX_JOBS:
        raise SpecError(f"this grid has {jobs:,} jobs, and the limit is {MAX_JOBS:,}")


def _cluster(options: dict[str, str]) -> AbstractContextManager[None]:
    """Hydra's launcher uses a Ray that is already running. One of its own would listen on every interface."""
    if options["hydra/launcher"] != "ray":
        return nullcontext()
    prefix = "hydra.launcher.ray.init."
    given = [f"{key.removeprefix(prefix)}={value}" for key, value in options.items() if key.startswith(prefix)]
    chosen: Any = OmegaConf.to_container(OmegaConf.from_dotlist(given))
    return ray_cluster.connected(**chosen)
