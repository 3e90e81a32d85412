"""The report: what report.json and report.html say, as frozen plain values.

Everything here is safe to share, and so to draw on the page, except `Report.owner` and what
`Report.overrides_source` withholds.
"""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import synthspec
from synthspec.models.model import Curve, Latent
from synthspec.source.plan import ColumnUse
from synthspec.spec.release import Release

FORMAT = 1

Status = Literal["exact", "approximate", "infeasible", "sampled"]


@dataclass(frozen=True)
class Promise:
    """One thing that the spec asks for, met or missed."""

    key: str
    """The spec key behind it, such as `constraints.forbid` or `validate.max_discrepancy`."""
    kind: Literal["rule", "support", "gate", "privacy"]
    claim: str
    """What is promised, as a sentence."""
    met: bool
    finding: str
    """What the recount found, and if it is missed what to do about it."""
    binding: bool = True
    """Whether missing it fails the run: not for supports when an accuracy gate decides, nor for a gate that is off."""


@dataclass(frozen=True)
class Figure:
    """One measured number. A gate on it is `validate.min_<name>` if higher is better, else `validate.max_<name>`."""

    name: str
    label: str
    reading: str
    """A plain sentence on what it measures and how to read it."""
    better: Literal["higher", "lower"]
    unit: Literal["share", "score", "count"]
    """A share reads best as a percentage, a score as a decimal."""
    value: float
    reference: float | None = None
    """What unseen real rows score: measured on the holdout, or else estimated from the source."""
    interval: tuple[float, float] | None = None
    """A 95% confidence interval for `value`."""
    note: str = ""
    """Says when the value is a bound or comes from a sample."""
    limit: float | None = None
    """The worst value that is still in line with `reference`. None for a figure that is not judged so."""

    @property
    def phrase(self) -> str:
        """The label, for the middle of a sentence."""
        return self.label[:1].lower() + self.label[1:]

    @property
    def is_far_off(self) -> bool:
        if self.limit is None:
            return False
        return self.value < self.limit if self.better == "higher" else self.value > self.limit

    def show(self, number: float) -> str:
        """A value, reference or limit of this figure, as text."""
        if self.unit == "count":
            return f"{number:,.0f}"
        return f"{number:.2%}" if self.unit == "share" else f"{number:.4f}"


@dataclass(frozen=True)
class Comparison:
    """The data of one plot: a source and a synthetic value for each label, and the holdout's when there is one."""

    title: str
    reading: str
    """A plain sentence on how to read the plot."""
    unit: Literal["share", "lift"]
    """Shares are of the rows, from 0 to 1. Either may be 0."""
    labels: tuple[str, ...]
    source: tuple[float, ...]
    """Empty in a run without a source. Here and in `holdout`, NaN stands for a count too small to show."""
    synthetic: tuple[float, ...]
    holdout: tuple[float, ...] | None = None
    figure: str | None = None
    """The name of the `Figure` that sums the plot up, and carries its reference."""


@dataclass(frozen=True)
class Rule:
    """An association rule, with its confidence on each side."""

    label: str
    fate: Literal["kept", "lost", "invented"]
    source: float
    synthetic: float


@dataclass(frozen=True)
class RuleChanges:
    """Association rules of the source that the output keeps or loses, and those that only the output has."""

    reading: str
    kept: int
    lost: int
    invented: int
    examples: tuple[Rule, ...]
    """The strongest few of each fate."""


@dataclass(frozen=True, eq=False)
class Plots:
    """A plot is None, or empty, when the run has nothing to show in it."""

    supports: Comparison | None = None
    """A scatter of at most 1,500 itemsets."""
    item_frequencies: Comparison | None = None
    """Bars for at most 40 items, most common first."""
    lengths: Comparison | None = None
    """At most 40 bars, in order."""
    duplicates: Comparison | None = None
    """At most 12 bars, in order."""
    pair_lift: Comparison | None = None
    """A scatter of at most 800 pairs."""
    columns: tuple[Comparison, ...] = ()
    """For a table: at most 20 bars for each of at most 60 columns; the title is the column's name."""
    orders: tuple[Comparison, ...] = ()
    """For orders: at most 26 bars each, in order."""
    rules: RuleChanges | None = None
    curves: tuple[Curve, ...] = ()
    """Solver or training progress, at most 300 points a curve."""
    latent: Latent | None = None
    """At most 1,500 points."""


@dataclass(frozen=True)
class SourceFacts:
    """`rows` is 0 in a run without a source."""

    rows: int
    items: int
    holdout_rows: int = 0
    is_table: bool = False
    hidden_items: int = 0
    """Rare items, which go under stand-in names."""
    hidden_share: float = 0.0
    """The share of the source's item occurrences that belong to rare items."""
    repeated_items: int = 0
    """How often the source named an item twice in one transaction."""
    person: str | None = None
    """The column that says who a row is about; None when each row counts as a person."""
    people: int = 0
    min_people: int = 5
    """`privacy.rare_items`. Under 2, it protects nobody."""
    columns: tuple[ColumnUse, ...] = ()


@dataclass(frozen=True)
class Boundedness:
    """The k-boundedness of the instance (Manco et al., 3.1).

    `kappa` is the least κ with border <= n - n̄ + n̄^κ, which is log(border - (n - n̄)) / log(n̄).
    """

    n: int
    """All items."""
    n_bar: int
    """The items inside some frequent itemset."""
    kappa: float

    @staticmethod
    def of(items: int, used: int, border: int) -> "Boundedness":
        joint = border - (items - used)
        return Boundedness(items, used, math.log(joint) / math.log(used) if joint > 1 else 0.0)


@dataclass(frozen=True)
class MiningFacts:
    threshold: int
    """In source rows."""
    output_threshold: int
    """In output rows."""
    frequent: int
    border: int
    max_itemset_size: int | None
    released: int
    """Mined supports that a pin or `forbid` contradicts, and that are therefore not promised."""
    boundedness: Boundedness


@dataclass(frozen=True)
class Violation:
    """An itemset whose support is outside `low..high`."""

    itemset: str
    low: int
    high: int
    support: int


@dataclass(frozen=True)
class Suppressed:
    """An entry of `suppress`, and how many source rows hold exactly its items."""

    entry: str
    source_rows: int


@dataclass(frozen=True)
class OwnerNotes:
    """For the data's owner alone: these may name source rows, and what the spec suppresses or forbids."""

    misses: tuple[Violation, ...] = ()
    """The worst 20."""
    released: tuple[str, ...] = ()
    suppressed: tuple[Suppressed, ...] = ()
    conflict: tuple[str, ...] = ()
    """Constraints that cannot hold together, when the status is `infeasible`."""
    source_digest: str | None = None


@dataclass(frozen=True)
class PrivateFacts:
    """All of a differentially private run's report that may be shared."""

    release: Release
    promises: tuple[Promise, ...]
    """Those that were checked without the source."""

    def to_dict(self) -> dict[str, Any]:
        return self.release.model_dump(mode="json", exclude={"format", "catalog", "table", "measurements"})


@dataclass(frozen=True, eq=False)
class Report:
    status: Status
    """`exact`: the recount finds every support in its bounds. `approximate`: it does not. `infeasible`: the solver
    proved that no dataset can. `sampled`: the backend promises no supports."""
    violation: int
    """The total violation, in rows, over the mined supports, the pins and, where it is promised, σ′."""
    digest: str
    """Of the rows, not of the file's bytes."""
    backend: str
    """`file` when the rows came from a file given to `synthspec validate`."""
    seed: int
    rows: int
    promises: tuple[Promise, ...]
    source: SourceFacts
    mining: MiningFacts | None = None
    fidelity: tuple[Figure, ...] = ()
    risk: tuple[Figure, ...] = ()
    plots: Plots = field(default_factory=Plots)
    lower_bound: float | None = None
    """What the solver proved that `violation` cannot go under."""
    owner: OwnerNotes = field(default_factory=OwnerNotes)
    """Never put this on the page."""
    stand_in_share: float = 0.0
    """The share of the data's item occurrences that are stand-ins for rare items."""
    overrides_source: bool = False
    """Whether a pin or `forbid` hides a real support, which the page must then not let be worked out."""
    date: str = ""
    """The day on which the report was written, as YYYY-MM-DD."""
    checksums: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each data file that it is about."""
    private: PrivateFacts | None = None
    """Set under differential privacy. The rest of the report is then the owner's."""
    unit: Literal["row", "order"] = "row"
    """What `rows` and the supports count."""

    @property
    def missed(self) -> tuple[Promise, ...]:
        """The promises that fail the run."""
        return tuple(promise for promise in self.promises if promise.binding and not promise.met)

    @property
    def passed(self) -> bool:
        return not self.missed

    @property
    def figures(self) -> dict[str, Figure]:
        """Every fidelity and risk figure, by name. One that cannot be measured in this run is absent."""
        return {figure.name: figure for figure in self.fidelity + self.risk}

    @property
    def on_disclosure(self) -> list[Figure]:
        """That a classifier can tell the rows from real ones discloses nothing."""
        return [figure for figure in self.risk if figure.name != "detection_auc"]

    @property
    def on_realism(self) -> list[Figure]:
        return [figure for figure in self.fidelity + self.risk if figure not in self.on_disclosure]

    def to_dict(self) -> dict[str, Any]:
        """The content of report.json."""
        figures = self.figures.values()
        owner = asdict(self.owner)
        columns = [column._asdict() for column in self.source.columns]
        no_mining = {"threshold": None, "frequent": 0, "border": 0}
        return {
            "format": FORMAT,
            "version": synthspec.__version__,
            "status": self.status,
            "passed": self.passed,
            "violation": self.violation,
            "lower_bound": self.lower_bound,
            "digest": self.digest,
            "date": self.date,
            "checksums": self.checksums,
            "backend": self.backend,
            "seed": self.seed,
            "rows": self.rows,
            "source": asdict(self.source) | {"digest": owner.pop("source_digest"), "columns": columns},
            "mining": asdict(self.mining) if self.mining else no_mining,
            "stand_in_share": self.stand_in_share,
            "promises": [asdict(promise) for promise in self.promises],
            "fidelity": {figure.name: figure.value for figure in self.fidelity},
            "risk": {figure.name: figure.value for figure in self.risk},
            "references": {figure.name: figure.reference for figure in figures if figure.reference is not None},
            "limits": {figure.name: figure.limit for figure in figures if figure.limit is not None},
            "intervals": {figure.name: list(figure.interval) for figure in figures if figure.interval},
            "notes": {figure.name: figure.note for figure in figures if figure.note},
            **({"differential_privacy": self.private.to_dict()} if self.private else {}),
            **owner,
        }
