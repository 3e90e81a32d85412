"""The typed spec: every key, with its default."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from synthspec.spec.gates import Gates
from synthspec.spec.learned import (
    AutoregressiveOptions,
    GanOptions,
    MixtureOptions,
    ModelOptions,
    PoissonOptions,
    VaeOptions,
)
from synthspec.spec.source import SourceOptions
from synthspec.spec.sourceless import PairedOptions, PatternsOptions, QuestOptions, UniformOptions
from synthspec.spec.values import Amount, Quantity, Section

Learned = Literal["trees", "poisson", "mixture", "vae", "gan", "autoregressive"]
Sourceless = Literal["quest", "uniform", "paired", "patterns"]
Format = Literal["parquet", "csv", "fimi", "jsonl", "long", "onehot"]


class Pin(Section):
    items: tuple[str, ...]
    support: Amount | None = None
    min: Amount | None = None
    max: Amount | None = None


class Length(Section):
    min: NonNegativeInt | None = None
    max: PositiveInt | None = None


class Constraints(Section):
    tolerance: Amount = Quantity.parse(0)
    """σmin..σmax around each mined support: a count, or a share of the support."""
    infrequent_support: Literal["auto"] | Amount | None = "auto"
    """σ′, the cap on the support of infrequent itemsets: auto is the threshold less 1, null is unbounded."""
    infrequent_duplicates: Amount | None = None
    """δ′, the cap on the copies of an infrequent transaction."""
    only_frequent: bool = False
    """IFM_S: every transaction is a frequent itemset."""
    max_duplicates: Amount | None = None
    """The cap on the copies of any transaction."""
    duplicates_within: Amount | None = None
    """Keep each source transaction's count in this band. The output then holds source rows."""
    suppress: tuple[str | tuple[str, ...], ...] = ()
    """Whole transactions that may not appear, by id or by items."""
    forbid: tuple[tuple[str, ...], ...] = ()
    """Itemsets that no row may contain."""
    itemsets: tuple[Pin, ...] = ()
    """Pins: itemsets with the support, or range of supports, that they must have."""
    length: Length = Field(default_factory=Length)


class IfmOptions(Section):
    start: Literal["auto", "empty"] | Learned | Sourceless = "auto"
    """The rows that the solver begins from: any sampling backend, or `empty` for the paper's method."""
    time_limit: PositiveFloat | None = None
    """Seconds of wall clock. The default budget counts work instead, so that runs repeat."""
    effort: PositiveFloat = 1.0
    """Multiplies the work that the solver may do before it settles for an approximate answer."""
    relaxed: bool = False
    """Also write the fractional optimum, as relaxed.parquet."""
    export_lp: bool = False
    """Also write the model, as model.lp."""


class Privacy(Section):
    rare_items: NonNegativeInt = 5
    """An item in fewer source rows than this is named in no shareable output."""


class Shards(Section):
    rows: PositiveInt = 250_000
    """About how many rows a shard holds, when the output is far larger than this and than the source."""
    runner: Literal["local", "ray"] = "local"
    workers: PositiveInt | None = None
    """Shards solved at once; the default is one a core."""


class Output(Section):
    dir: Path | None = None
    """The default is outputs/<spec name>/<time>."""
    formats: tuple[Format, ...] = ("parquet",)
    """Extra copies of the data."""


class Spec(Section):
    source: SourceOptions = Field(default_factory=SourceOptions)
    catalog: tuple[str, ...] | dict[str, NonNegativeInt] | None = None
    """The item names when there is no source, optionally each with its relative frequency."""
    lengths: dict[int, NonNegativeInt] | None = None
    """When there is no source, the relative frequency of each transaction length."""
    backend: Literal["ifm"] | Learned | Sourceless = "ifm"
    rows: PositiveInt | None = None
    """The default is as many as the source has."""
    seed: NonNegativeInt = 0
    support: Literal["auto"] | Amount = "auto"
    """The threshold: a share such as 0.5% or 0.005, or a count of source rows."""
    max_itemset_size: PositiveInt | None = None
    """Constrain itemsets up to this size only; 3 for a table."""
    device: str = "auto"
    """Where neural backends train: auto, cpu, cuda or mps."""
    constraints: Constraints = Field(default_factory=Constraints)
    ifm: IfmOptions = Field(default_factory=IfmOptions)
    poisson: PoissonOptions = Field(default_factory=PoissonOptions)
    mixture: MixtureOptions = Field(default_factory=MixtureOptions)
    vae: VaeOptions = Field(default_factory=VaeOptions)
    gan: GanOptions = Field(default_factory=GanOptions)
    autoregressive: AutoregressiveOptions = Field(default_factory=AutoregressiveOptions)
    quest: QuestOptions = Field(default_factory=QuestOptions)
    uniform: UniformOptions = Field(default_factory=UniformOptions)
    paired: PairedOptions = Field(default_factory=PairedOptions)
    patterns: PatternsOptions = Field(default_factory=PatternsOptions)
    model: ModelOptions = Field(default_factory=ModelOptions)
    privacy: Privacy = Field(default_factory=Privacy)
    # `validate` is taken by a method of pydantic's BaseModel.
    gates: Gates = Field(default_factory=Gates, alias="validate")
    variants: dict[str, dict[str, Any]] = {}  # noqa: RUF012
    """Named sets of overrides, for sweeps that are not a grid."""
    shards: Shards = Field(default_factory=Shards)
    output: Output = Field(default_factory=Output)
