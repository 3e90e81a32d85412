"""The last step before validation: `${key}` takes another key's value, and paths become absolute.

Specs get shared, so none of OmegaConf's resolvers is offered: `${oc.env:...}` would read the environment.
"""

import re
from pathlib import Path
from typing import Any

from synthspec.errors import SpecError
from synthspec.spec import Tree
from synthspec.spec.keys import ROOT, Shape, all_keys
from synthspec.spec.layers import Located
from synthspec.spec.schema import Spec
from synthspec.spec.values import Quantity

_REFERENCE = re.compile(r"\$\{([^{}]*)\}")


def resolve(tree: Tree) -> Tree:
    return _resolve(tree, ROOT, tree)


def _resolve(value: Any, shape: Shape, tree: Tree) -> Any:
    if isinstance(value, dict) and shape.fields:
        return {key: _resolve(entry, shape.inside(key) or Shape(()), tree) for key, entry in value.items()}
    if isinstance(value, Located):
        text = _substitute(value.text, tree)
        if Quantity in shape.types and re.fullmatch(r"[-+\d.,\s]+%?", text):
            return _amount(text)
        return _absolute(text, value.folder)
    # Names of items and columns are data, whatever they look like.
    return _substitute(value, tree) if isinstance(value, str) and not shape.is_text else value


def _amount(text: str) -> Quantity:
    try:
        return Quantity.parse(text)
    except ValueError as error:
        raise SpecError(str(error)) from None


def _absolute(text: str, folder: Path) -> Path:
    try:
        return (folder / Path(text).expanduser()).resolve()
    except (ValueError, RuntimeError):
        raise SpecError(f"{text!r} cannot be a path") from None


def _substitute(text: str, tree: Tree) -> str:
    def value_of(reference: re.Match[str]) -> str:
        key = reference[1].strip()
        if ":" in key:
            raise SpecError(f"{reference[0]}: a spec may refer only to its own keys, as in ${{seed}}")
        return _look_up(key, tree) if key in all_keys() else reference[0]

    return _REFERENCE.sub(value_of, text)


def _look_up(dotted: str, tree: Tree) -> str:
    value: Any = tree
    default: Any = Spec().model_dump(mode="json", by_alias=True)
    for key in dotted.split("."):
        default = default.get(key) if isinstance(default, dict) else None
        value = value.get(key, default) if isinstance(value, dict) else default
    text = str(value.folder / value.text if isinstance(value, Located) else value)
    if isinstance(value, dict | list | None) or "${" in text or len(text) > 4096:
        raise SpecError(f"${{{dotted}}} must name a key that holds one plain value")
    return text
