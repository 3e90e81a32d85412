"""From a YAML file and overrides to the typed `Spec` (load.py), and back (dump.py)."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

Tree = dict[str, Any]
"""A spec, or a part of one, as plain nested data."""
SpecLike = str | PathLike[str] | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]
