"""Synthetic transactional data with exact itemset supports, from a YAML spec."""

from typing import TYPE_CHECKING

from synthspec.api import extract, generate, generate_tables, validate
from synthspec.core.errors import SpecError

__all__ = ["SpecError", "extract", "generate", "generate_tables", "validate"]

if TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name: str) -> str:
        """Reading the package's metadata is slow, so the version is looked up when it is asked for."""
        if name != "__version__":
            raise AttributeError(f"module 'synthspec' has no attribute {name!r}")
        from importlib.metadata import version

        return version("synthspec")
