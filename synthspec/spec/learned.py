"""The spec sections of the backends that learn from a source."""

from pathlib import Path

from synthspec.spec.values import Section


class ModelOptions(Section):
    save: Path | None = None
    """Write the fitted model here."""
    load: Path | None = None
    """Sample from this saved model instead of fitting one."""


class PoissonOptions(Section):
    pass


class MixtureOptions(Section):
    pass


class VaeOptions(Section):
    pass


class GanOptions(Section):
    pass


class AutoregressiveOptions(Section):
    pass
