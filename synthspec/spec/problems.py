"""Pydantic's list of errors as one message that says where, what, and what would do."""

import re
from typing import Any

from pydantic import ValidationError

from synthspec.errors import nearest
from synthspec.spec.keys import ROOT, Shape, unknown_key

_WANTED = {
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "text",
    "path_type": "a path",
    "tuple_type": "a list, such as [a, b]",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a mapping, such as {key: value}",
    "model_type": "a mapping, such as {key: value}",
}


def describe(failure: ValidationError) -> str:
    located = [(*_locate(error["loc"]), error) for error in failure.errors(include_url=False)]
    # Each alternative of a union fails in its own way. The one that got furthest is the one that was meant.
    first = located[0][0]
    keys, shape, error = max((one for one in located if one[0][: len(first)] == first), key=lambda one: len(one[0]))
    if error["type"] == "extra_forbidden":
        return unknown_key((*keys, str(error["loc"][-1])), shape)
    errors = [other for other_keys, _, other in located if other_keys == keys]
    where = f"`{'.'.join(keys)}`" if keys else ""
    for other in errors:
        if other["type"] == "missing":
            return f"{where} is missing"
        if other["type"] == "value_error":
            return f"{where}{': ' if where else ''}{other['ctx']['error']}"
    wanted = " or ".join(dict.fromkeys(map(_wanted, errors)))
    hint = nearest(error["input"], re.findall(r"'([^']*)'", wanted)) if isinstance(error["input"], str) else ""
    return f"{where} must be {wanted}; it is {_shown(error['input'])}.{hint}"


def _locate(location: tuple[int | str, ...]) -> tuple[tuple[str, ...], Shape]:
    """The spec's own keys in a location, which also names the alternatives of unions, and the last one's shape."""
    keys: list[str] = []
    shape, is_label = ROOT, False
    for part in map(str, location):
        if not is_label and (inner := shape.inside(part)):
            keys.append(part)
            shape = inner
            is_label = len(shape.types) - shape.is_nullable > 1
        else:
            is_label = False
    return tuple(keys), shape


def _wanted(error: Any) -> str:
    return _WANTED.get(error["type"]) or re.sub(r"^\w+ should (be )?", "", error["msg"])


def _shown(value: Any) -> str:
    text = "null" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
