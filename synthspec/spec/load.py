"""From a spec as written to the typed `Spec`. Later beats earlier: parents, the spec, its variant, the overrides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from synthspec.errors import SpecError, nearest
from synthspec.spec import Overrides, SpecLike, Tree, overrides, problems, references
from synthspec.spec.consistency import check_consistency
from synthspec.spec.keys import ROOT, Shape
from synthspec.spec.layers import Changes, Preset, Stack
from synthspec.spec.overrides import UNSET
from synthspec.spec.schema import Spec
from synthspec.spec.sweeps import SweepSettings


def load(spec: SpecLike, overrides: Overrides = (), *, has_data: bool = False) -> Spec:
    """`has_data` says that the caller brings the source in memory. Paths in the result are absolute."""
    return Draft.read(spec).finish(parse_changes(overrides), has_data=has_data)


def parse_changes(written: Overrides, folder: Path | None = None) -> Changes:
    """Relative paths start from `folder`, by default the working one."""
    return Changes.of(overrides.parse(written), folder or Path.cwd())


@dataclass(frozen=True)
class Draft:
    """A spec whose files have been read, ready to be finished with any overrides."""

    stack: Stack

    @staticmethod
    def read(spec: SpecLike) -> "Draft":
        return Draft(Stack.of(spec))

    @property
    def variants(self) -> dict[str, Changes]:
        return _variants(self._files())

    def sweep_settings(self, changes: Changes) -> SweepSettings:
        return SweepSettings.of(self.stack.hydra, changes.hydra)

    def finish(self, changes: Changes, *, has_data: bool = False) -> Spec:
        self.sweep_settings(changes)
        try:
            spec = Spec.model_validate(self.merged(changes))
        except ValidationError as failure:
            raise SpecError(problems.describe(failure)) from None
        check_consistency(spec, has_data)
        return spec

    def merged(self, changes: Changes) -> Tree:
        """Every key that some layer sets, and no other, so that the typed spec knows which were left alone."""
        above = [*self._variant(changes), changes]
        layers = list(self.stack.layers)
        for one in above:
            layers += [*one.presets, one]
        # As in Hydra, choosing a preset drops the one chosen before it in the same group.
        chosen = {layer.group: layer for layer in layers if isinstance(layer, Preset)}
        layers = [layer for layer in layers if not isinstance(layer, Preset) or chosen[layer.group] is layer]
        # What follows the last file and the last preset only assigns values.
        assigning = {id(one) for one in above}
        cut = 1 + max(number for number, layer in enumerate(layers) if id(layer) not in assigning)
        tree = _compose(layers[:cut])
        for layer in layers[cut:]:
            assert isinstance(layer, Changes)
            tree = _apply(tree, layer)
        return references.resolve(tree)

    def _files(self) -> list[Changes]:
        return [layer for layer in self.stack.layers if isinstance(layer, Changes)]

    def _variant(self, changes: Changes) -> list[Changes]:
        layers = [*self._files(), changes]
        name = next((layer.variant for layer in reversed(layers) if layer.variant is not UNSET), None)
        if name is None:
            return []
        variants = _variants(layers)
        if str(name) not in variants:
            listing = f"It has {', '.join(variants)}." if variants else "It has no `variants`."
            raise SpecError(f"the spec has no variant {name!r}.{nearest(str(name), variants)} {listing}")
        return [variants[str(name)]]


def _variants(layers: Iterable[Changes]) -> dict[str, Changes]:
    return {name: variant for layer in layers for name, variant in layer.variants.items()}


def _compose(layers: Sequence[Preset | Changes]) -> Tree:
    trees = [layer if isinstance(layer, Preset) else _apply({}, layer) for layer in layers]
    if len(trees) == 1 and isinstance(trees[0], dict):
        # A lone file has nothing to be merged with, and starting Hydra would add a quarter to a small run.
        return trees[0]
    from synthspec.spec.compose import compose

    return compose(trees)


def _apply(tree: Tree, changes: Changes) -> Tree:
    for keys, value in changes.values:
        tree = _assign(tree, ROOT, keys, value)
    return tree


def _assign(node: Any, shape: Shape, keys: tuple[str, ...], value: Any) -> Any:
    """A copy of `node` with `value` at `keys`."""
    if not keys:
        if not (isinstance(node, dict) and isinstance(value, dict) and shape.merges):
            return value
        for key, entry in value.items():
            node = _assign(node, shape, (key,), entry)
        return node
    key, inner = keys[0], shape.inside(keys[0]) or Shape(())
    if isinstance(node, list) or (shape.is_list and not shape.is_mapping):
        if not (key.isdecimal() and isinstance(node, list) and int(key) < len(node)):
            raise SpecError(f"an override names entry {key} of a list that has no such entry; they count from 0")
        node = list(node)
        place: Any = int(key)
        entry = node[place]
    else:
        node = dict(node) if isinstance(node, dict) else {}
        place, entry = key, node.setdefault(key, None)
    if value is UNSET and len(keys) == 1:
        del node[place]
    else:
        node[place] = _assign(entry, inner, keys[1:], value)
    return node
