"""The backends that need no source, and their options.

Beside `fit`, each module has `items_and_rows(options, catalog)`: its item names, which are the spec's `catalog` unless
that is empty, and its default number of rows. `fit` takes only the catalog from a source, which makes it a baseline.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Transactions
from synthspec.spec.values import Section

MAX_ITEMS = 1_000_000


def _without_percent(written: Any) -> Any:
    text = str(written).strip()
    return float(text[:-1]) / 100 if text.endswith("%") else written


_PERCENT = BeforeValidator(_without_percent, json_schema_input_type=float | str)
Probability = Annotated[float, Field(ge=0, le=1), _PERCENT]
ItemCount = Annotated[int, Field(ge=1, le=MAX_ITEMS)]
MeanSize = Annotated[float, Field(ge=1, le=1000)]


class QuestOptions(Section):
    items: ItemCount | None = None
    """N, the number of items: by default the catalog's, or 1,000."""
    mean_length: MeanSize = 10
    """T, the mean number of items in a transaction."""
    mean_pattern_size: MeanSize = 4
    """I, the mean number of items in a pattern."""
    patterns: Annotated[int, Field(ge=1, le=100_000)] = 2000
    """L, the number of patterns that transactions are made from."""
    correlation: Probability = 0.5
    """The mean share of a pattern's items that come from the pattern before it."""
    corruption: Probability = 0.5
    """The mean chance of dropping one more item from a pattern as it enters a transaction."""
    corruption_variance: Probability = 0.1
    """How much that chance differs between patterns."""
    popularity: Literal["exponential", "equal"] = "exponential"
    """How likely each item is to enter a pattern, unless the catalog gives frequencies."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.patterns * self.mean_pattern_size > 5_000_000:
            raise ValueError("`patterns` times `mean_pattern_size` may be at most 5,000,000")
        return self


class UniformOptions(Section):
    items: ItemCount | None = None
    """L, the number of items: by default the catalog's, or 100."""
    density: Annotated[float, Field(gt=0, le=1), _PERCENT] = 0.5
    """The chance that a row holds an item."""


class PairedOptions(Section):
    items: ItemCount | None = None
    """L, an odd number of items from 3 to 2,001: by default the catalog's, or 11."""


class Pattern(Section):
    items: tuple[str, ...] = ()
    """The pattern's items, by name."""
    first: str | None = None
    """With `last`: every item of the catalog from this one to that one."""
    last: str | None = None
    weight: Annotated[float, Field(gt=0, allow_inf_nan=False), _PERCENT] = 1
    """The pattern's share of the rows is its share of all the weights."""

    @model_validator(mode="after")
    def _has_items(self) -> Self:
        if (self.first is None) != (self.last is None) or not (self.items or self.first is not None):
            raise ValueError("a pattern needs `items`, or both `first` and `last`")
        return self


class PatternsOptions(Section):
    items: ItemCount | None = None
    """n, the number of items: by default the catalog's, or 1,000."""
    itemsets: Annotated[tuple[Pattern, ...], Field(min_length=1)] | None = None
    """The patterns. By default the first tenth of the items, in 60% of the rows, and the last tenth in 40%."""
    max_noise: Annotated[NonNegativeInt, Field(le=MAX_ITEMS)] = 20
    """Where the exponential law of the number of noise items is cut off; 0 for no noise."""
    noise_scale: Annotated[float, Field(gt=0, le=MAX_ITEMS)] = 1
    """The scale of that law: the larger, the more noise items."""


def numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def item_count(source: Transactions, section: str, asked: int | None) -> int:
    """The size of the catalog, which a section's `items` may not contradict."""
    count = len(source.catalog)
    if asked not in (None, count):
        raise SpecError(f"{section}.items is {asked:,}, but the catalog has {count:,} items. Set it to null.")
    return count
