"""The last stage that sees source rows. All that follows, but for validation, has only its `Statistics`."""

from synthspec.core.cache import Cache
from synthspec.measure import declared, exact
from synthspec.measure.statistics import Statistics
from synthspec.source import Source
from synthspec.spec.schema import Spec

__all__ = ["Statistics", "measure"]


def measure(spec: Spec, source: Source, cache: Cache, with_model: bool = True) -> Statistics:
    """Count in the source's rows; if it has none, take what the spec declares."""
    method = exact if len(source.rows) else declared
    return method.statistics(spec, source, cache, with_model)
