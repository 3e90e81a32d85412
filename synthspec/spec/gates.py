"""The `validate` section of a spec."""

from synthspec.spec.values import Section


class Gates(Section):
    min_frequency_accuracy: float | None = None
    min_overall_accuracy: float | None = None
    max_discrepancy: float | None = None
