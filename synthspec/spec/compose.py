"""Hydra's part in loading: it finds presets in conf/ and merges them with a spec and its parents."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra import compose as hydra_compose
from hydra import initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from synthspec.spec import Tree
from synthspec.spec.keys import PRESETS, ROOT, Shape
from synthspec.spec.layers import Preset

_TICKET = "ticket:"
_hydra_is_global = threading.RLock()


@contextmanager
def own_hydra() -> Iterator[Any]:
    """A Hydra over conf/. The caller may itself be a Hydra application, whose instance is put back afterwards."""
    with _hydra_is_global:
        callers = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with initialize_config_dir(str(PRESETS), job_name="synthspec", version_base="1.3"):
                yield GlobalHydra.instance().hydra
        finally:
            GlobalHydra.instance().hydra = callers


def compose(layers: Sequence[Preset | Tree]) -> Tree:
    """Merge layers, lowest first.

    Hydra sees a ticket in place of each of the user's values. OmegaConf would evaluate `${...}` and `???` in them,
    and takes seconds over a long list.
    """
    held: list[Any] = []
    store = ConfigStore.instance()
    with own_hydra():
        defaults = ["config"]
        for number, layer in enumerate(layers):
            if isinstance(layer, Preset):
                defaults.append(f"{layer.group}/{layer.name}")
            else:
                defaults.append(f"synthspec_layer_{number}")
                store.store(defaults[-1], _check_in(layer, ROOT, held))
        store.store("synthspec_spec", {"defaults": [*defaults, "_self_"]})
        return _check_out(OmegaConf.to_container(hydra_compose("synthspec_spec")), held)


def _check_in(value: Any, shape: Shape | None, held: list[Any]) -> Any:
    if isinstance(value, dict) and shape and shape.merges:
        return {key: _check_in(entry, shape.inside(key), held) for key, entry in value.items()}
    held.append(value)
    return f"{_TICKET}{len(held) - 1}"


def _check_out(value: Any, held: list[Any]) -> Any:
    if isinstance(value, dict):
        return {key: _check_out(entry, held) for key, entry in value.items()}
    return held[int(value.removeprefix(_TICKET))] if isinstance(value, str) and value.startswith(_TICKET) else value
