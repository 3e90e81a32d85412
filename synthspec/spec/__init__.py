"""From a YAML file and overrides to the typed `Spec` (load.py), and back (dump.py)."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

Tree = dict[str, Any]
"""A spec, or a part of one, as plain nested data."""
SpecLike = str | PathLike[str] | Mapping[str, Any]
Overrides = Sequence[str | tuple[str, Any]] | Mapping[str, Any]
"""`key=value` as on the command line; or dotted keys with their values, as pairs or a mapping."""
