"""`key=value`, as typed on a command line, read by Hydra's override parser.

Its grammar refuses words that people type every day (`<t4,t6>`, `é.csv`, `sex=Male`) and reads `1.10` as 1.1. So each
word is written in hexadecimal for it, and it works on the punctuation alone. Calls such as `range(0,5)` go as typed.
"""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hydra import version
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, Sweep
from hydra.errors import HydraException

from synthspec.core.errors import SpecError
from synthspec.spec import Overrides, document
from synthspec.spec.keys import Shape, find_shape

UNSET = ...
"""The value of `~key`, which puts the key back to its default."""
DATA_GOES_IN_SOURCE = "Pass data by name, as in generate({}, source=frame)."
INTERPOLATION = r"\$\{(?:[^{}]|\{[^{}]*\})*\}"

_ANGLED = r"[<⟨][^<>⟨⟩\[\]{}]*[>⟩]"
# What a word is, in quotes and bare. A comma ends it, unless in brackets. In a list or a mapping, so does their
# punctuation, and quotes are YAML's.
_IN_SCALAR = r"""'[^']*'|"[^"]*\"""", rf"{INTERPOLATION}|{_ANGLED}|\([^()]*\)|\[[^\[\]]*\]|\{{[^{{}}]*\}}|[^\s,]"
_IN_NESTED = r"""'(?:[^']|'')*'|"(?:[^"\\]|\\.)*\"""", rf"{INTERPOLATION}|{_ANGLED}(?![^\[{{]*[\]}}])|[^\s,:\[\]{{}}]"
_CALL = r"(choice|glob|range|interval|int|float|str|bool|tag|sort|shuffle)\((.*)\)"
_hydra_lock = threading.RLock()


@contextmanager
def using_hydra() -> Iterator[None]:
    """Hydra's parser is not safe for threads, and Hydra fixes its global version base when it first reads it."""
    with _hydra_lock:
        base = version.getbase()
        try:
            yield
        finally:
            if not isinstance(base, version.Version) and version.getbase() is version.__compat_version__:
                version.VersionBase.instance().version_base = base


def is_hydra(key: str) -> bool:
    return re.match(r"hydra($|[./])", key) is not None


def parse(overrides: Overrides) -> list[tuple[str, Any]]:
    """Each dotted key of a single run with its value, in order."""
    if hasattr(overrides, "shape"):
        raise SpecError(f"overrides are a list or a mapping, not a {type(overrides).__name__}. {DATA_GOES_IN_SOURCE}")
    if isinstance(overrides, Mapping):
        overrides = list(overrides.items())
    return [
        (str(one[0]), document.Copier().copy(one[1])) if isinstance(one, tuple) else parse_override(str(one))
        for one in ([overrides] if isinstance(overrides, str) else overrides or ())
    ]


def parse_override(override: str, multirun: bool = False) -> tuple[str, Any]:
    """The key and its value, which in a multirun may be a Hydra `Sweep` or `Glob`. `+` and `++` are never needed."""
    key, equals, text = override.partition("=")
    if key.startswith("~"):
        return key[1:], UNSET
    if not equals or not (key := key.strip().lstrip("+")):
        raise SpecError(f"`{override}` is not an override. Write key=value with no spaces around =, as in rows=100.")
    if is_hydra(key) or text.strip() in ("", "~"):
        return key, text or None
    shape = find_shape(key) or Shape(())
    is_one_name = not multirun and not shape.is_list and (shape.is_text or shape.is_path)
    call = None if is_one_name else re.fullmatch(_CALL, text.strip(), re.DOTALL)
    listed = call[2] if call else text
    is_nested = shape.is_nested and re.search(r"(^|,)\s*[\[{]", listed) is not None
    try:
        if call and call[1] != "choice":
            value = _parse_value(text.strip())
        else:
            words = _to_hex(listed, is_nested)
            value = _from_hex(_parse_value(f"choice({words})" if call else words))
    except (HydraException, RecursionError):
        if not (call or is_nested):
            return key, text
        advice = "Close each [ and {, and put quotes around text that holds any of , : [ ] { }"
        advice = "Write range(0,5) or interval(0.1,0.5)" if call else advice
        raise SpecError(f"cannot read {key}={text[:80]}. {advice}") from None
    if multirun or not isinstance(value, Sweep | Glob):
        return key, value
    if is_one_name:
        return key, text
    as_list = f", or write {key}=[{text}] for a list" if shape.is_list else ""
    raise SpecError(f"{key}={text} gives several values. Sweep over them with `synthspec run -m`{as_list}.")


def _parse_value(text: str) -> Any:
    with using_hydra():
        return OverridesParser.create().parse_override(f"key={text}").value()


def _to_hex(text: str, is_nested: bool) -> str:
    """Each word as `q` if it was quoted and `w` if not, then its bytes."""

    def encoded(match: re.Match[str]) -> str:
        word = match[0] if not match[1] else document.parse(match[0], match[0]) if is_nested else match[0][1:-1]
        return ("q" if match[1] else "w") + word.encode(errors="surrogatepass").hex()

    quoted, letter = _IN_NESTED if is_nested else _IN_SCALAR
    words = re.sub(rf"({quoted})(?=\s*(?:[,:\]}}]|$))|(?:{letter})(?:\s*(?:{letter}))*", encoded, text)
    # The grammar takes neither a line break nor a comma at the end of a list.
    return re.sub(r"\s|,(?=\s*[\]}])", " ", words).strip()


def _from_hex(value: Any, nullable: bool = True) -> Any:
    if isinstance(value, ChoiceSweep):
        return replace(value, list=list(map(_from_hex, value.list)))
    if isinstance(value, dict):
        return {_from_hex(key, nullable=False): _from_hex(entry) for key, entry in value.items()}
    if isinstance(value, list):
        # In a list, `null` is an item's name.
        return [_from_hex(entry, nullable=False) for entry in value]
    text = re.sub(r"[qw](\w*)", lambda word: bytes.fromhex(word[1]).decode(errors="surrogatepass"), value)
    return None if nullable and value.startswith("w") and text in document.NULLS else text
