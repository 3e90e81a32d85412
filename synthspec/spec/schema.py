"""The typed spec: every key, with its default."""

import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from synthspec.core.errors import nearest
from synthspec.spec.backends import BACKENDS, SOURCE, Backend, imported
from synthspec.spec.constraints import Constraints
from synthspec.spec.gates import Gates
from synthspec.spec.release import Release
from synthspec.spec.source import SourceOptions
from synthspec.spec.values import HOW_TO_WRITE, Amount, Section, section

_SAMPLERS = [backend for backend in BACKENDS.values() if not backend.is_exact]
Learned: Any = Literal[tuple(backend.name for backend in _SAMPLERS if SOURCE in backend.needs)]
Sourceless: Any = Literal[tuple(backend.name for backend in _SAMPLERS if SOURCE not in backend.needs)]
Format = Literal["parquet", "csv", "fimi", "jsonl", "long", "onehot"]
MAX_ROWS = 10**12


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
    source: SourceOptions = section()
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
    constraints: Constraints = section()
    ifm: IfmOptions = section()
    # One more field for each backend that has options, as if `vae: VaeOptions = section()` stood here.
    for _backend in _SAMPLERS:
        if _backend.options:
            __annotations__[_backend.name], vars()[_backend.name] = imported(_backend.options), section()
    del _backend
    model: ModelOptions = section()
    privacy: Privacy = section()
    # `validate` is taken by a method of pydantic's BaseModel.
    gates: Gates = section(alias="validate")
    score: tuple[str, ...] = ("frequency_accuracy", "overall_accuracy", "discrepancy")
    """The figures whose shortfalls add up to a sweep job's score, which the Optuna sweeper minimises."""
    shards: Shards = section()
    output: OutputOptions = section()

    @property
    def is_exact(self) -> bool:
        """Whether the solver makes the supports exact. Otherwise the rows are a model's sample."""
        return BACKENDS[self.backend].is_exact

    @property
    def has_constraints(self) -> bool:
        return self.constraints.model_dump(exclude={"tolerance"}) != Constraints().model_dump(exclude={"tolerance"})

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
