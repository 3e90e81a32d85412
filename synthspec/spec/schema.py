"""The typed spec: every key, with its default."""

import re
from collections import Counter
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from synthspec.core.errors import nearest
from synthspec.spec.backends import BACKENDS, SOURCE, Backend, imported
from synthspec.spec.gates import Gates
from synthspec.spec.release import Release
from synthspec.spec.source import SourceOptions
from synthspec.spec.values import HOW_TO_WRITE, Amount, Quantity, Section

_SAMPLERS = [backend for backend in BACKENDS.values() if not backend.is_exact]
Learned: Any = Literal[tuple(backend.name for backend in _SAMPLERS if SOURCE in backend.needs)]
Sourceless: Any = Literal[tuple(backend.name for backend in _SAMPLERS if SOURCE not in backend.needs)]
Format = Literal["parquet", "csv", "fimi", "jsonl", "long", "onehot"]
MAX_ROWS = 10**12


def _section(alias: str | None = None) -> Any:
    """A section that may be left out. Calling its class for the default would build a second validator each run."""
    return Field(default_factory=dict, validate_default=True, alias=alias)


class Pin(Section):
    items: tuple[str, ...]
    """The itemset. A table's items are named `column=value`."""
    support: Amount | None = None
    """The exact support; or give `min`, `max` or both."""
    min: Amount | None = None
    """The least support."""
    max: Amount | None = None
    """The greatest support."""

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        low, high = self.min, self.max
        if not self.items:
            raise ValueError("a pin needs at least one item")
        if (self.support is None) == (low is None and high is None):
            raise ValueError("a pin takes either `support`, or `min` and `max` (one or both)")
        if low is not None and high is not None and low.is_share == high.is_share and low.value > high.value:
            raise ValueError(f"`min` ({low.written()}) is above `max` ({high.written()})")
        return self


class Length(Section):
    min: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    """The fewest items in a row."""
    max: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    """The most items in a row."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"`min` ({self.min}) is above `max` ({self.max})")
        return self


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
    length: Length = _section()

    @field_validator("suppress", mode="before")
    @classmethod
    def _read_angle_brackets(cls, written: Any) -> Any:
        """`<t4,t6>` is a list of ids. Inside square brackets, YAML has already cut it at the comma."""
        if not isinstance(written, list):
            return written
        entries: list[Any] = []
        for is_text, run in groupby(written, key=lambda entry: isinstance(entry, str)):
            if not is_text:
                entries += run
                continue
            for number, piece in enumerate(re.split(r"(?<![^\0])[<⟨]([^<>⟨⟩]*)[>⟩](?![^\0])", "\0".join(run))):
                entries += filter(None, map(str.strip, re.split("[\0,]" if number % 2 else "\0", piece)))
        return entries

    @field_validator("forbid", mode="before")
    @classmethod
    def _holds_itemsets(cls, written: Any) -> Any:
        if isinstance(written, list) and not all(isinstance(entry, list | tuple) and entry for entry in written):
            raise ValueError("write a list of itemsets: [[a, b]] forbids the pair, and [[a], [b]] each item")
        return written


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


class ModelOptions(Section):
    save: Path | None = None
    """Write the fitted model here."""
    load: Path | None = None
    """Sample from this saved model instead of fitting one."""


class Privacy(Section):
    rare_items: Annotated[int, Field(ge=0, le=MAX_ROWS)] = 5
    """An item that fewer people than this hold is named in no shareable output."""
    epsilon: Annotated[float, Field(ge=0.001, le=1000)] | None = None
    """Turns differential privacy on, with this ε. It needs the extra `dp`."""
    delta: Annotated[float, Field(ge=1e-12, le=0.0001)] = 1e-9
    """With `epsilon`, the δ of the guarantee. Keep it far below one over the number of people."""
    rows_per_person: Annotated[int, Field(gt=0, le=10_000)] | None = None
    """With `epsilon`, a person with more rows than this counts as this many. By default it is chosen privately."""
    store: Path | None = None
    """With `epsilon`, the folder in which noisy releases are kept. The default is in the user's data folder."""
    release: Release | None = None
    """With no source file, the noisy counts to generate from. `synthspec extract` writes them."""

    @property
    def is_differential(self) -> bool:
        return self.epsilon is not None or self.release is not None


class Shards(Section):
    rows: PositiveInt = 250_000
    """About how many rows a shard holds, when the output is far larger than this and than the source."""
    runner: Literal["local", "ray"] = "local"
    """Where shards are solved. The rows are the same either way."""
    workers: Annotated[int, Field(gt=0, le=100_000)] | None = None
    """Shards solved at once; the default is one a core."""


class OutputOptions(Section):
    dir: Path | None = None
    """The default is outputs/<spec name>/<time>."""
    formats: tuple[Format, ...] = ("parquet",)
    """Extra copies of the data."""


class Spec(Section):
    source: SourceOptions = _section()
    catalog: tuple[str, ...] | dict[str, NonNegativeInt] | None = None
    """With no source, the item names, perhaps with their frequencies. With `privacy.epsilon`, the public items."""
    lengths: dict[int, NonNegativeInt] | None = None
    """When there is no source, the relative frequency of each transaction length."""
    backend: Literal["ifm"] | Learned | Sourceless = "ifm"
    """What makes the rows. Only `ifm` promises supports."""
    rows: Annotated[int, Field(gt=0, le=MAX_ROWS)] | None = None
    """The default is as many as the source has."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The same spec, source, seed and versions give the same rows; a neural backend needs the same kind of CPU too."""
    support: Literal["auto"] | Amount = "auto"
    """The threshold: a share such as 0.5% or 0.005, or a count of source rows."""
    min_support: Annotated[int, Field(gt=0, le=MAX_ROWS)] | None = None
    """The fewest source rows that `support: auto` may choose. A run that had to raise its threshold records it here."""
    max_itemset_size: PositiveInt | None = None
    """Constrain itemsets up to this size only. By default there is no limit, or 3 for a table."""
    device: str = "auto"
    """Where neural backends train: auto, cpu, cuda or mps."""
    constraints: Constraints = _section()
    ifm: IfmOptions = _section()
    # One more field for each backend that has options, as if `vae: VaeOptions = _section()` stood here.
    for _backend in _SAMPLERS:
        if _backend.options:
            __annotations__[_backend.name], vars()[_backend.name] = imported(_backend.options), _section()
    del _backend
    model: ModelOptions = _section()
    privacy: Privacy = _section()
    # `validate` is taken by a method of pydantic's BaseModel.
    gates: Gates = _section(alias="validate")
    score: tuple[str, ...] = ("frequency_accuracy", "overall_accuracy", "discrepancy")
    """The figures whose shortfalls add up to a sweep job's score, which the Optuna sweeper minimises."""
    shards: Shards = _section()
    output: OutputOptions = _section()

    @property
    def is_exact(self) -> bool:
        """Whether the solver makes the supports exact. Otherwise the rows are a model's sample."""
        return BACKENDS[self.backend].is_exact

    @property
    def sampler(self) -> Backend | None:
        """The backend that draws the rows, or those that the solver begins from; None for `ifm.start=empty`."""
        name = self.ifm.start if self.is_exact else self.backend
        return BACKENDS.get("trees" if name == "auto" else name)

    @property
    def is_sourceless(self) -> bool:
        """Whether the sampler makes up its rows, and learns nothing from a source."""
        return self.sampler is not None and SOURCE not in self.sampler.needs

    def writing_to(self, folder: Path) -> "Spec":
        return self.model_copy(update={"output": self.output.model_copy(update={"dir": folder})})

    @field_validator("rows", mode="before")
    @classmethod
    def _read_exponent(cls, written: Any) -> Any:
        is_exponent = isinstance(written, str) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d\d?", written)
        return Decimal(written) if is_exponent else written

    @field_validator("support")
    @classmethod
    def _is_positive(cls, support: Any) -> Any:
        if support != "auto" and support.value == 0:
            raise ValueError(f"0 would make every itemset frequent. {HOW_TO_WRITE}")
        return support

    @field_validator("score")
    @classmethod
    def _names_figures(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        figures = [gate[4:] for gate in Gates.model_fields if gate.startswith(("min_", "max_"))]
        for name in names:
            if name not in figures:
                raise ValueError(f"the report has no figure {name!r}.{nearest(name, figures)}")
        return names

    @field_validator("catalog")
    @classmethod
    def _names_each_item_once(cls, catalog: Any) -> Any:
        for name, times in Counter(name.strip() for name in catalog or ()).items():
            if not name or times > 1:
                raise ValueError(f"{name!r} is listed {times} times" if name else "an item has no name")
        return catalog
