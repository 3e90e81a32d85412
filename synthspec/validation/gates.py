"""The gates of a spec's `validate` section, as promises."""

from collections.abc import Iterator

from synthspec.core.errors import SpecError
from synthspec.core.messages import counted
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.validation.copying import Finding
from synthspec.validation.fidelity import BOUND
from synthspec.validation.figures import NEED_HOLDOUT
from synthspec.validation.report import Figure, Promise

_NOTHING = "There was nothing to measure it on, so the gate shows nothing. Remove it, or lower support."
_WITH_PINS = ("frequency_accuracy", "supports_missed")


def refuse_unmeasurable(spec: Spec, source: Source) -> None:
    """A gate that could not be measured would look as if it had passed. This can be called before any row is made."""
    for key in spec.gates.limits():
        name = key[4:]
        if not len(source.rows) and not (name in _WITH_PINS and (spec.constraints.itemsets or spec.source.itemsets)):
            need = "a source to compare with"
        elif name in NEED_HOLDOUT and not source.holdout:
            need = "source.holdout, such as 20%"
        elif name == "detection_auc" and not spec.gates.detection:
            need = "validate.detection to be true"
        elif name.startswith("column_accuracy") and source.rows.catalog.columns < int(name[-1]):
            need = f"a table with at least {counted(int(name[-1]), 'single-valued column')}"
        else:
            continue
        raise SpecError(f"validate.{key} needs {need}. Provide that, or remove the gate.")


def figure_gates(spec: Spec, fidelity: tuple[Figure, ...], risk: tuple[Figure, ...]) -> Iterator[Promise]:
    figures = {figure.name: figure for figure in fidelity + risk}
    for key, limit in spec.gates.limits().items():
        if (figure := figures.get(key[4:])) is None:
            yield Promise(f"validate.{key}", "gate", f"The limit is {limit}.", False, _NOTHING)
            continue
        is_floor = figure.better == "higher"
        within = figure.value >= limit - 1e-12 if is_floor else figure.value <= limit + 1e-12
        # A narrow miss must not round to the limit.
        show = figure.show if within or figure.show(limit) != figure.show(figure.value) else str
        claim = f"{figure.label}: at {'least' if is_floor else 'most'} {show(limit)}."
        finding = f"It is {show(figure.value)}. {figure.note}".strip()
        private = figure in risk and figure.name != "detection_auc"
        # The bound is on the hopeful side, so it cannot show that the gate holds.
        yield Promise(
            f"validate.{key}", "privacy" if private else "gate", claim, within and figure.note != BOUND, finding
        )


def privacy_gate(spec: Spec, key: str, finding: Finding) -> Promise:
    """`key` is `copies` or `near_copies`. A gate that is off is still reported, but cannot fail the run."""
    exact = key == "copies"
    claim = f"Unique source rows are {'' if exact else 'nearly '}copied no more than unseen real rows would explain."
    long = f" of {finding.shortest} or more items" if finding.shortest else ""
    close = "exactly" if exact else f"in {finding.closeness:.0%} of their items"
    said = (
        f"The {counted(finding.rows, 'output row')} compared reproduce {counted(finding.hits, 'isolated source row')}"
        f"{long} {close}; "
        f"unseen real rows would match about {finding.expected:,.0f}, and the limit is {int(finding.limit):,}."
    )
    if not finding.hits:
        said = "No isolated source row is matched."
    if spec.constraints.duplicates_within is not None:
        off = " The gate is off, because constraints.duplicates_within asks for source rows."
    else:
        off = "" if getattr(spec.gates, key) else " The spec turns the gate off."
    advice = (
        "" if finding.passed or off else " Do not share the data; a higher support or a smoother model copies less."
    )
    return Promise(f"validate.{key}", "privacy", claim, finding.passed, said + off + advice, binding=not off)
