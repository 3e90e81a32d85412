"""The measure stage under differential privacy, in two halves with a `Release` between them.

Only the first sees the records: `mechanism` puts `queries` to the `accountant`, and `store` keeps the result. The
second, `fit` and `statistics`, is a function of the release, the spec's own rules and the seed.
"""

from synthspec.measure.private.statistics import public_source, statistics
from synthspec.measure.private.store import stored_release

__all__ = ["public_source", "statistics", "stored_release"]
