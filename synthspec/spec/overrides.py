"""`key=value`, as typed on a command line.

Hydra's grammar refuses values that people type every day (`<t4,t6>`, `é.csv`, `d(1).csv`) and reads `007` as 7, so
a value is taken as it stands, and only lists and mappings are parsed.
"""

import re
from collections.abc import Mapping
from typing import Any

from synthspec.errors import SpecError
from synthspec.spec import Overrides, document
from synthspec.spec.keys import DIRECTIVES, shape_at

UNSET = ...
"""The value of `~key`, which puts the key back to its default."""

DATA_GOES_IN_SOURCE = "Pass data by name, as in generate({}, source=frame)."

_QUOTED = r"""(?<![^\s,:\[{(])(?:'[^']*'|"[^"]*")"""
_TIGHT_COLON = re.compile(rf"({_QUOTED})|([{{,]\s*[\w.]+):(?=\S)")
_SWEEP_FUNCTION = re.compile(r"(choice|glob|range|interval|int|float|tag|sort|shuffle)\((.*)\)", re.DOTALL)


def split(override: str) -> tuple[str, Any]:
    """The key and the text of its value. Hydra's `+` and `++` are accepted, and never needed."""
    key, equals, text = str(override).partition("=")
    if key.startswith("~"):
        return key[1:], UNSET
    if not equals or not key.strip("+ "):
        raise SpecError(f"`{override}` is not an override. Write key=value with no spaces around =, as in rows=100.")
    return key.strip().lstrip("+"), text


def parse(overrides: Overrides) -> list[tuple[str, Any]]:
    """Each dotted key with its value, in order."""
    if hasattr(overrides, "shape"):
        raise SpecError(f"overrides are a list or a mapping, not a {type(overrides).__name__}. {DATA_GOES_IN_SOURCE}")
    if isinstance(overrides, Mapping):
        overrides = list(overrides.items())
    return list(map(_parse_one, [overrides] if isinstance(overrides, str) else overrides or ()))


def _parse_one(override: str | tuple[str, Any]) -> tuple[str, Any]:
    if isinstance(override, tuple):
        return str(override[0]), document.Copier().copy(override[1])
    key, text = split(override)
    return key, text if text is UNSET else _single_value(key, text)


def is_hydra(key: str) -> bool:
    return re.match(r"hydra($|[./])", key) is not None


def value_of(key: str, text: str) -> Any:
    if is_hydra(key):
        return text
    if re.fullmatch(_QUOTED, text):
        return text[1:-1]
    if text.lstrip().startswith(("[", "{")) and key not in DIRECTIVES and shape_at(tuple(key.split("."))).is_nested:
        # Hydra's users write {min:2}, where YAML needs {min: 2}.
        spaced = _TIGHT_COLON.sub(lambda match: match[1] or f"{match[2]}: ", text) if "{" in text else text
        return document.parse(spaced, f"the value of {key}")
    return None if text in document.NULLS - {"~"} else text


def _single_value(key: str, text: str) -> Any:
    if not is_hydra(key) and (len(choices(text)) > 1 or sweep_function(text)):
        shape = None if key in DIRECTIVES else shape_at(tuple(key.split(".")))
        if shape is None or shape.is_list or not (shape.is_path or shape.is_text):
            as_list = f", or write {key}=[{text}] for a list" if shape and shape.is_list else ""
            raise SpecError(f"{key}={text} gives several values. Sweep over them with `synthspec run -m`{as_list}.")
    return value_of(key, text)


def sweep_function(text: str) -> tuple[str, str] | None:
    """The name and arguments of a call such as `range(0,5)`."""
    call = _SWEEP_FUNCTION.fullmatch(text.strip())
    return (call[1], call[2]) if call else None


def choices(text: str) -> list[str]:
    """`text` cut at each comma that is outside quotes and brackets."""
    cuts, depth = [-1], 0
    # An angle bracket counts only as one of a pair: `<50K` is a name.
    for match in re.finditer(rf"{_QUOTED}|[<⟨][^<>⟨⟩\[\]]*[>⟩]|[,()\[\]{{}}]", text):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if match[0] == "," and depth == 0:
            cuts.append(match.start())
    pieces = [text[start + 1 : end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]
    return pieces if len(pieces) > 1 and all(pieces) else [text]
