"""The spec sections of the backends that need no source."""

from synthspec.spec.values import Section


class QuestOptions(Section):
    pass


class UniformOptions(Section):
    pass


class PairedOptions(Section):
    pass


class PatternsOptions(Section):
    pass
