"""The JSON Schema of a spec file, for editors. reference.py writes it to spec.schema.json."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from synthspec.spec import Tree
from synthspec.spec.keys import ROOT, Shape, presets
from synthspec.spec.schema import Spec

SHIPPED = Path(__file__).with_name("spec.schema.json")
_DIRECTIVES = {
    "defaults": {
        "description": "Specs to inherit from, and presets such as `constraints: ifm_g`. Later entries beat earlier.",
        "type": ["array", "string"],
        "items": {"type": ["string", "object"]},
    },
    "variants": {
        "description": "Named sets of overrides, for sweeps that are not a grid.",
        "type": "object",
        "additionalProperties": {"type": ["object", "null"]},
    },
    "variant": {"description": "The variant to apply.", "type": ["string", "number", "null"]},
    "hydra": {"description": "A sweep's grid (`sweeper.params`), `mode`, and launcher options.", "type": "object"},
}


def json_schema() -> Tree:
    schema = Spec.model_json_schema()
    definitions = schema["$defs"]
    for section in _sections(ROOT):
        properties = (schema if section is Spec else definitions[section.__name__]).get("properties", {})
        for name, field in section.model_fields.items():
            key = field.alias or name
            as_typed = _widen(properties[key], Shape.of(field.annotation), presets(key) if section is Spec else [])
            properties[key] = as_typed | ({"description": text} if (text := descriptions(section).get(name)) else {})
    schema["properties"] |= _DIRECTIVES
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "synthspec spec"}
    return head | _names_may_look_like_numbers(schema)


@cache
def descriptions(section: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field of a section, and of the sections that it extends."""
    found = {}
    for base in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        definition: Any = ast.parse(inspect.getsource(base)).body[0]
        for field, after in pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[ast.unparse(field.target)] = " ".join(ast.literal_eval(after.value).split())
    return found


def _sections(shape: Shape) -> list[type[BaseModel]]:
    inner = [Shape.of(annotation) for annotation in shape.fields.values()]
    if not inner and (shape.is_list or shape.is_mapping):
        inner = [entry for entry in [shape.inside("0")] if entry]
    return list(dict.fromkeys([*shape.sections, *(section for one in inner for section in _sections(one))]))


def _widen(rule: Tree, shape: Shape, preset_names: list[str]) -> Tree:
    """Add the short forms that loading accepts: a preset's name, one entry for a list, an empty heading."""
    forms: list[Tree] = [{"enum": preset_names}] if preset_names else []
    if shape.is_nested and not shape.is_nullable:
        forms.append({"type": "null"})
    if rule.get("type") == "array":
        forms.append(rule["items"])
    kept = {key: rule.pop(key) for key in ["default"] if key in rule}
    return ({"anyOf": [rule, *forms]} if forms else rule) | kept


def _names_may_look_like_numbers(node: Any) -> Any:
    """An editor reads the items `007`, `true` and `null` as YAML does. Titles only repeat the keys, so they go."""
    if isinstance(node, list):
        return list(map(_names_may_look_like_numbers, node))
    if not isinstance(node, dict):
        return node
    rule = {key: value for key, value in node.items() if not (key == "title" and isinstance(value, str))}
    if rule.get("type") == "string" and not rule.keys() & {"enum", "const", "pattern"}:
        return rule | {"type": ["string", "number", "boolean", "null"]}
    return {key: _names_may_look_like_numbers(value) for key, value in rule.items()}
