"""Which keys a sweep varies, and over what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import quote

from synthspec.errors import SpecError
from synthspec.spec import overrides
from synthspec.spec.dump import inline
from synthspec.spec.keys import presets, shape_at
from synthspec.spec.layers import Located
from synthspec.spec.load import Draft
from synthspec.spec.sweeps import PARAMS, SweepSettings


@dataclass(frozen=True)
class Axis:
    """A swept key: over `labels`, the values as they were typed; or over a numeric `expression`, which is Hydra's.

    Hydra is given only a label's place in the list, as its grammar would refuse or alter many a value.
    """

    key: str
    labels: tuple[str, ...] = ()
    expression: str = ""
    folder: Path | None = None
    """For an axis written in a spec, where its paths start from."""

    @property
    def name(self) -> str:
        """The key as Hydra knows it. It is flat and names no preset group, so that Hydra just passes it on."""
        return "swept-" + quote(self.key).replace(".", "-").replace("%", "_").replace("/", "_")

    @property
    def argument(self) -> str:
        return f"{self.name}={self.expression or f'choice({_places(len(self.labels))})'}"

    def label(self, drawn: Any) -> str:
        return str(drawn) if self.expression else self.labels[int(drawn)]

    def value(self, label: str) -> Any:
        value = overrides.value_of(self.key, label)
        is_path = self.key != "variant" and shape_at(tuple(self.key.split("."))).is_path
        return Located(value, self.folder) if self.folder and is_path and value else value


def _places(count: int) -> str:
    return ",".join(map(str, range(count)))


def split_overrides(draft: Draft, typed: Sequence[str], settings: SweepSettings) -> tuple[list[str], list[Axis]]:
    """The overrides that all jobs share, and the axes. The command line beats the spec's grid, key by key."""
    axes: dict[str, Axis] = {}
    fixed = []
    for key, values in settings.params.items():
        listed = isinstance(values, list) and values
        axis = Axis(key, tuple(map(_typed, values))) if listed else _axis(key, _typed(values), draft)
        axes[key] = replace(axis, folder=draft.stack.hydra_folders.get(PARAMS + key))
    named = set()
    for override in typed:
        key, text = overrides.split(override)
        if overrides.is_hydra(key):
            continue
        named.add(key)
        if text is not overrides.UNSET and (overrides.sweep_function(text) or len(overrides.choices(text)) > 1):
            axes[key] = _axis(key, text, draft)
        else:
            axes.pop(key, None)
            fixed.append(override)
    if not axes and "variant" not in named and draft.variants:
        axes["variant"] = Axis("variant", tuple(draft.variants))
    _check(list(axes.values()))
    return fixed, list(axes.values())


def _typed(value: Any) -> str:
    return value if isinstance(value, str) else inline(value)


def _axis(key: str, text: str, draft: Draft) -> Axis:
    function, arguments = overrides.sweep_function(text) or ("choice", text)
    if function == "choice":
        return Axis(key, tuple(overrides.choices(arguments)))
    if function != "glob":
        return Axis(key, expression=text)
    known = list(draft.variants) if key == "variant" else presets(key)
    patterns = overrides.choices(arguments.strip("[]"))
    matched = [name for name in known if any(fnmatchcase(name, pattern.strip("'\"")) for pattern in patterns)]
    if not matched:
        raise SpecError(f"{key}={text} matches no variant or preset")
    return Axis(key, tuple(matched))


def _check(axes: list[Axis]) -> None:
    for axis in axes:
        if axis.key == "output.dir":
            raise SpecError("a sweep has one `output.dir`; its jobs go to 0/, 1/, ... inside it")
        if axis.key != "variant":
            shape_at(tuple(axis.key.split(".")))
