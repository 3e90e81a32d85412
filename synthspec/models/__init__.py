"""The backends. A sampling backend is one module with a `fit`; `ifm` starts from one and makes the supports exact."""

from importlib import import_module
from types import ModuleType
from typing import get_args

from synthspec.backends.model import Model
from synthspec.errors import SpecError
from synthspec.spec.schema import Sourceless, Spec
from synthspec.transactions import Transactions

NEURAL = ("vae", "gan", "autoregressive")


def sampler_name(spec: Spec) -> str | None:
    """The model that a spec draws rows from; None for `ifm.start=empty`."""
    if spec.backend != "ifm":
        return spec.backend
    return {"auto": "trees", "empty": None}.get(spec.ifm.start, spec.ifm.start)


def module_of(name: str) -> ModuleType:
    folder = "neural." if name in NEURAL else "sourceless." if name in get_args(Sourceless) else ""
    return import_module(f"{__name__}.{folder}{name}")


def fit(name: str, source: Transactions, spec: Spec) -> Model:
    """Fit a model or load it, and save it, as the spec's `model` section says."""
    load, save = spec.model.load, spec.model.save
    if not (load or save):
        return module_of(name).fit(source, spec)
    if name in get_args(Sourceless):
        raise SpecError(f"The {name} backend learns nothing, so it has no model to save or load.")
    from synthspec.backends import saved

    if save:
        saved.check_destination(save)
    model = saved.load(name, source, spec, load) if load else module_of(name).fit(source, spec)
    if save:
        saved.save(model, name, source, save)
    return model
