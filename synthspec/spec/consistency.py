"""Checks across sections, which need no data. Those that do are made when the constraints are resolved."""

from typing import get_args

from synthspec.errors import SpecError
from synthspec.spec.schema import Learned, Sourceless, Spec


def check_consistency(spec: Spec, has_data: bool) -> None:
    if spec.source.path is None and not has_data:
        _check_without_source(spec)
    elif spec.catalog is not None or spec.lengths is not None:
        raise SpecError("`catalog` and `lengths` stand in for a source, and this spec has one. Remove them, or it.")


def _check_without_source(spec: Spec) -> None:
    sampler = spec.ifm.start if spec.backend == "ifm" else spec.backend
    if sampler in get_args(Sourceless):
        return
    if sampler in get_args(Learned) or spec.model.load:
        raise SpecError("a model that learns from data needs that data, also when it is loaded. Set `source.path`.")
    if not (spec.catalog or spec.constraints.itemsets):
        raise SpecError(
            "the spec has nothing to generate from. Set `source.path`; or `rows`, `catalog` and "
            f"`constraints.itemsets`; or a backend that needs no source: {', '.join(get_args(Sourceless))}."
        )
    if spec.rows is None:
        raise SpecError("a spec with no source must say how many `rows` to generate")
