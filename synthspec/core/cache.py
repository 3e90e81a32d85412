"""Work that runs can share, such as the jobs of a sweep."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")
Cache = dict[str, dict[Hashable, Any]]

MAX_ENTRIES = 8


def cached(cache: Cache, stage: str, key: Hashable, make: Callable[[], Value]) -> Value:
    """Each stage keeps the results that were used last."""
    known = cache.setdefault(stage, {})
    known[key] = known.pop(key) if key in known else make()
    if len(known) > MAX_ENTRIES:
        del known[next(iter(known))]
    return known[key]
