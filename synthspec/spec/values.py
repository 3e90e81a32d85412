"""The building blocks of the typed spec."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema


class Section(BaseModel):
    """A part of a spec: frozen, and strict about unknown keys. A field's docstring is its description."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


@dataclass(frozen=True)
class Quantity:
    """A count of rows (`250`) or a share of them (`0.5%`, `0.005`), held exactly."""

    value: Fraction
    is_share: bool

    @staticmethod
    def parse(written: Any) -> "Quantity":
        if isinstance(written, Quantity):
            return written
        text = str(written).strip()
        advice = f"{text} is neither a count, such as 250, nor a share, such as 0.5% or 0.005"
        if text.isdecimal():
            return Quantity(Fraction(int(text)), is_share=False)
        try:
            number = Fraction(text.removesuffix("%").strip())
        except (ValueError, ZeroDivisionError):
            raise ValueError(advice) from None
        if not (0 <= number <= 100 if text.endswith("%") else 0 <= number < 1):
            raise ValueError(advice)
        return Quantity(number / 100 if text.endswith("%") else number, is_share=True)

    def of(self, total: int) -> Fraction:
        """The exact number of rows meant, out of `total`."""
        return self.value * total if self.is_share else self.value

    def at_least(self, total: int) -> int:
        return math.ceil(self.of(total))

    def at_most(self, total: int) -> int:
        return math.floor(self.of(total))

    def written(self) -> int | str:
        """The form that `parse` reads back."""
        if not self.is_share:
            return int(self.value)
        return f"{Decimal(self.value.numerator * 100) / self.value.denominator:f}%"


Amount = Annotated[
    Quantity,
    PlainValidator(Quantity.parse),
    PlainSerializer(Quantity.written),
    WithJsonSchema({"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": r"^[0-9.]+ ?%?$"}]}),
]
