"""The `validate` section of a spec: limits on the report's figures, and the two privacy gates."""

from collections.abc import Callable
from fractions import Fraction
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PlainValidator, WithJsonSchema

from synthspec.spec.values import Section


def _up_to(most: int) -> Callable[[Any], float]:
    def parse(written: Any) -> float:
        text = str(written).strip()
        advice = f"{text} is not a number from 0 to {most}; write it like 0.05 or 5%"
        try:
            number = Fraction(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1)
        except (ValueError, ZeroDivisionError):
            raise ValueError(advice) from None
        if not 0 <= number <= most:
            raise ValueError(advice)
        return float(number)

    return parse


_WRITTEN = WithJsonSchema(
    {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": r"^[0-9.]+ ?%?$"}]}
)
Share = Annotated[float, PlainValidator(_up_to(1)), _WRITTEN]
Discrepancy = Annotated[float, PlainValidator(_up_to(2)), _WRITTEN]

ACCURACY_GATES = (
    "min_frequency_accuracy",
    "min_overall_accuracy",
    "min_approximate_overall_accuracy",
    "max_supports_missed",
    "max_spurious",
    "max_discrepancy",
)


class Gates(Section):
    min_frequency_accuracy: Share | None = None
    """Mean agreement of the mined supports. An accuracy gate: for `ifm`, it decides in place of exact supports."""
    min_overall_accuracy: Share | None = None
    """Jaccard similarity of the two sets of frequent itemsets. An accuracy gate."""
    min_approximate_overall_accuracy: Share | None = None
    """The same, counting new frequent itemsets on the border only. An accuracy gate."""
    max_supports_missed: NonNegativeInt | None = None
    """Mined supports that are off by a row or more. An accuracy gate."""
    max_spurious: NonNegativeInt | None = None
    """Itemsets that are frequent in the output alone. An accuracy gate."""
    max_discrepancy: Discrepancy | None = None
    """Relative error over all items and item pairs. An accuracy gate."""
    max_transaction_discrepancy: Discrepancy | None = None
    """Relative error in the duplicates of the source's transactions."""
    max_item_discrepancy: Discrepancy | None = None
    """Relative error over all items."""
    max_infrequent_item_discrepancy: Discrepancy | None = None
    """Relative error over the items under the threshold."""
    max_pair_discrepancy: Discrepancy | None = None
    """Relative error over all item pairs."""
    max_length_distance: Share | None = None
    """Total variation between the two histograms of lengths."""
    min_distinct_share: Share | None = None
    """Different transactions, as a share of the rows."""
    min_rule_accuracy: Share | None = None
    """Association rules kept, as a share of those kept, lost or invented."""
    min_column_accuracy_1: Share | None = None
    """For a table, the mean of 1 - total variation over single columns."""
    min_column_accuracy_2: Share | None = None
    """The same over pairs of columns."""
    min_column_accuracy_3: Share | None = None
    """The same over triples of columns."""
    max_month_distance: Share | None = None
    """Total variation between the shares of revenue by month. For orders."""
    max_order_value_distance: Share | None = None
    """Kolmogorov's distance between the values of orders. For orders."""
    max_order_lines_distance: Share | None = None
    """The same for the lines in an order. For orders."""
    max_orders_per_person_distance: Share | None = None
    """The same for the orders of a customer. For orders."""
    max_order_gap_distance: Share | None = None
    """The same for the days between a customer's orders. For orders."""
    max_repeat_purchase_distance: Share | None = None
    """The same for how often a product had been bought before. For orders."""
    max_returns_error: Share | None = None
    """Relative error in the share of orders with a return. For orders."""
    max_unlike_columns: NonNegativeInt | None = None
    """Columns whose distribution is not the source's. For orders; an `ifm` run with no constraints is held to 0."""

    max_unique_rows_copied: Share | None = None
    """Output rows that equal a unique source row."""
    max_near_copies: Share | None = None
    """Output rows that are close to exactly one source row."""
    max_near_copies_of_histories: Share | None = None
    """Customers whose purchases are close to those of exactly one real customer. For orders."""
    max_near_copies_of_source: Share | None = None
    """The longest unique source rows that some output row nearly matches."""
    max_near_copies_of_holdout: Share | None = None
    """The same for the holdout's rows. Needs `source.holdout`."""
    max_uniques_reappearing: Share | None = None
    """Minimal unique itemsets of the source that occur in the output."""
    max_nearer_source: Share | None = None
    """Output rows that are nearer the source than the holdout. Needs `source.holdout`."""
    max_singling_out: Share | None = None
    """Singling-out risk above the holdout's. Needs `source.holdout`."""
    max_detection_auc: Share | None = None
    """How well a classifier tells the output from the holdout. Needs `source.holdout`."""

    copies: bool = True
    """Fail when clearly more unique source rows reappear than unseen real rows would explain."""
    near_copies: bool = True
    """The same for source rows that reappear slightly changed."""
    histories: bool = True
    """For orders, both of these on all that each customer bought."""
    unique_size: int = Field(default=2, ge=2)
    """The largest minimal unique itemsets that are looked for; 3 takes much longer than 2."""
    detection: bool = True
    """With a holdout, measure the detection AUC, which takes some seconds."""

    def limits(self) -> dict[str, float]:
        """The gates on figures that are set, by key."""
        return {key: value for key, value in self if key.startswith(("min_", "max_")) and value is not None}

    @property
    def has_accuracy_gate(self) -> bool:
        return any(key in ACCURACY_GATES for key in self.limits())
