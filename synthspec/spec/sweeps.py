"""The `hydra` keys: what to sweep over, and who runs the jobs.

Through other `hydra` keys a spec could run code (`callbacks`, `_target_`, Slurm's `setup`) or send data elsewhere
(Ray's address). Specs get shared, so a spec may set only the keys listed here.
"""

import re
from dataclasses import dataclass
from typing import Any

from synthspec.errors import SpecError, nearest
from synthspec.spec import Tree

CHOICES = {
    "hydra/launcher": ("basic", "joblib", "ray", "submitit_local", "submitit_slurm"),
    "hydra/sweeper": ("basic", "optuna"),
    "hydra/sweeper/sampler": ("tpe", "random", "grid", "cmaes", "nsgaii"),
    "hydra.mode": ("RUN", "MULTIRUN"),
}
_LAUNCHER = "n_jobs batch_size timeout_min cpus_per_task gpus_per_node mem_gb partition qos account array_parallelism"
_RAY = "ray.init.num_cpus ray.remote.num_cpus ray.remote.num_gpus"
_SWEEPER = "max_batch_size n_trials n_jobs study_name sampler.seed"
OPTIONS = (
    *(f"hydra.launcher.{key}" for key in f"{_LAUNCHER} {_RAY}".split()),
    *(f"hydra.sweeper.{key}" for key in _SWEEPER.split()),
)
PARAMS = "hydra.sweeper.params."


@dataclass(frozen=True)
class SweepSettings:
    params: Tree
    """For each swept key, its values as a list or in the command line's notation."""
    options: dict[str, str]
    """The other keys."""

    @staticmethod
    def of(in_spec: Tree, typed: Tree) -> "SweepSettings":
        """From the spec's flattened keys and the command line's, which may set any launcher or sweeper option."""
        params, options = {}, {}
        for key, value in (in_spec | typed).items():
            if key.startswith(PARAMS):
                params[key.removeprefix(PARAMS).lstrip("+")] = value
            elif value is not None:
                options[key] = _checked(key, value, is_typed=key in typed)
        for role in ("launcher", "sweeper"):
            choice = f"hydra/{role}"
            if typed.get(choice, in_spec.get(choice)) != in_spec.get(choice, typed.get(choice)):
                # The spec's options were meant for the one that it chose.
                theirs = (f"hydra.{role}.", f"{choice}/")
                options = {key: text for key, text in options.items() if key in typed or not key.startswith(theirs)}
        return SweepSettings(params, options)

    @property
    def is_multirun(self) -> bool:
        return self.options.get("hydra.mode") == "MULTIRUN"


def _checked(key: str, value: Any, is_typed: bool) -> str:
    text = str(value).upper() if key == "hydra.mode" else str(value)
    if key in CHOICES:
        if text not in CHOICES[key]:
            raise SpecError(f"`{key}` must be one of {', '.join(CHOICES[key])}.{nearest(text, CHOICES[key])}")
    elif key in ("hydra.run.dir", "hydra.sweep.dir"):
        raise SpecError(f"set `output.dir` in place of `{key}`")
    elif is_typed and key.startswith(("hydra.launcher.", "hydra.sweeper.")) and "_target_" not in key:
        pass
    elif key not in OPTIONS:
        hint = nearest(key, [*CHOICES, *OPTIONS, PARAMS[:-1]])
        raise SpecError(f"`{key}` is not allowed: a spec takes only the `hydra` keys that sweeps need.{hint}")
    elif not re.fullmatch(r"[\w.-]+", text):
        raise SpecError(f"`{key}` must be a number or a plain word")
    return text
