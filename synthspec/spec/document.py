"""YAML as plain data in which every scalar stays the text that was typed.

YAML's own typing would turn items called `no`, `007` or `12:30` into other things. Here only `null` means anything;
the schema converts the rest, since it knows which keys hold numbers.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from synthspec.core.errors import SpecError

MAX_BYTES = 32 << 20
MAX_DEPTH = 20
MAX_VALUES = 3_000_000
MAX_ALIASED_VALUES = 200_000
NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "seq", "map"))}
_STRAYS = {
    "\t": "a tab here; YAML needs spaces",
    "\xa0": "a no-break space here, as pasted text often has; type a plain space",
    "```": "a Markdown fence here; remove it",
}
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read(path: Path) -> tuple[dict[str, Any], str | None]:
    """A spec file's keys, and the package that a `# @package` header puts them in."""
    if path.suffix.lower() in (".csv", ".tsv", ".dat", ".parquet", ".xlsx", ".gz", ".jsonl", ".arff"):
        raise SpecError(f"{path} is a data file. `synthspec init {path.name}` writes a spec for it.")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SpecError(f"cannot read the spec {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise SpecError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a spec")
    if not isinstance(tree := parse(content, str(path)), dict | None):
        raise SpecError(f"{path} is not a spec, which is made of `key: value` lines, such as `rows: 100`")
    header = re.search(rb"^(?:\xef\xbb\xbf)?# *@package +([\w.]+)\s*$", content[:512], re.MULTILINE)
    return tree or {}, header[1].decode() if header else None


def parse(content: str | bytes, origin: str) -> Any:
    """`origin` names the text in messages."""
    try:
        return _Builder(content).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise SpecError(f"{origin}{place}: {error.problem}{_advice(error, content)}") from None
    except (yaml.YAMLError, UnicodeError):
        raise SpecError(f"{origin} is not UTF-8 text, or holds control characters. Save it as UTF-8.") from None


def _advice(error: yaml.MarkedYAMLError, content: str | bytes) -> str:
    if isinstance(error, _Refusal):
        return ""
    text = content.decode(errors="replace") if isinstance(content, bytes) else content
    number = error.problem_mark.line if error.problem_mark else 0
    # The fault may be invisible, or only come to light on the next line.
    nearby = "".join(text.splitlines()[max(number - 1, 0) : number + 1])
    for sign, cause in _STRAYS.items():
        if sign in nearby:
            return f". There is {cause}."
    context = error.context or ""
    if "quoted scalar" in context:
        return ". Close each quote, and put text with backslashes in single quotes."
    if "flow" in context:
        return ". Close each [ and {, and put quotes around text that holds any of , : [ ] { } #"
    return ". Line up the keys of a section, put a space after each colon, and quotes around text with symbols."


class Copier:
    """Makes plain copies of nested data, up to a number of values in all."""

    def __init__(self, allowance: int = MAX_VALUES) -> None:
        self._allowance = self._left = allowance

    def copy(self, value: Any, depth: int = 0) -> Any:
        # Long text counts for more, or one aliased string could still fill the memory.
        self._left -= 1 + len(value) // 100 if isinstance(value, str) else 1
        if self._left < 0:
            raise SpecError(f"the spec expands to more than {self._allowance:,} values")
        if depth > MAX_DEPTH:
            raise SpecError(f"the spec is nested more than {MAX_DEPTH} levels deep")
        if isinstance(value, Mapping):
            return {str(key): self.copy(entry, depth + 1) for key, entry in value.items()}
        if isinstance(value, set | frozenset):
            value = sorted(value, key=str)
        if hasattr(value, "__iter__") and not isinstance(value, str | bytes):
            return [self.copy(entry, depth + 1) for entry in value]
        return value


class _Refusal(yaml.MarkedYAMLError):
    def __init__(self, problem: str, event: Any) -> None:
        super().__init__(problem=problem, problem_mark=event.start_mark)


class _Builder:
    """Builds from the parser's events, which is several times quicker than PyYAML's constructor."""

    def __init__(self, content: str | bytes) -> None:
        self._next = _Loader(content).get_event
        self._anchors: dict[str, Any] = {}
        self._aliases = Copier(MAX_ALIASED_VALUES)
        self._values = 0

    def document(self) -> Any:
        found = None
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if found is not None:
                    raise _Refusal("a spec is one YAML document; remove the `---` above this line", event)
                found = value
        return found

    def _value(self, event: Any, depth: int, nullable: bool = True) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise _Refusal(f"*{event.anchor} names no earlier &{event.anchor}; put quotes around text", event)
            return self._aliases.copy(self._anchors[event.anchor], depth)
        self._values += 1
        if event.tag not in _TAGS or depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise _Refusal(self._limit_broken(event, depth), event)
        value: Any
        if kind is yaml.ScalarEvent:
            is_null = nullable and event.value in NULLS and not event.style and event.tag is None
            value = None if is_null else event.value
        else:
            value = self._list(depth + 1) if kind is yaml.SequenceStartEvent else self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    @staticmethod
    def _limit_broken(event: Any, depth: int) -> str:
        if event.tag not in _TAGS:
            return f"a spec takes no tags, such as {event.tag}; put quotes around text that begins with !"
        return f"nested more than {MAX_DEPTH} levels deep" if depth > MAX_DEPTH else f"over {MAX_VALUES:,} values"

    def _list(self, depth: int) -> list[Any]:
        entries = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            # In a list, `null` is an item's name.
            entries.append(self._value(event, depth, nullable=False))
        return entries

    def _mapping(self, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth, nullable=False)
            if not isinstance(key, str):
                raise _Refusal("a key must be text; put quotes around it", event)
            if key in entries:
                raise _Refusal(f"`{key}` appears twice; keep one, or join the two", event)
            value = self._value(self._next(), depth)
            parents = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(parent, dict) for parent in parents):
                inherited = {name: entry for parent in reversed(parents) for name, entry in parent.items()}
            else:
                entries[key] = value
        return inherited | entries
