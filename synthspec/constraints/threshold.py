"""The support threshold, in rows of the source and in rows of the output."""

import math
from fractions import Fraction
from typing import NamedTuple

from synthspec import mining
from synthspec.errors import SpecError
from synthspec.progress import note
from synthspec.source import Source
from synthspec.spec.schema import Spec

LEAST_AUTO_THRESHOLD = 10
LEAST_SCALED_THRESHOLD = 5
TABLE_ITEMSET_SIZE = 3


class Threshold(NamedTuple):
    source: int
    output: int


def itemset_size_limit(spec: Spec, source: Source) -> int | None:
    return spec.max_itemset_size or (TABLE_ITEMSET_SIZE if source.is_table else None)


def choose_threshold(spec: Spec, source: Source, rows: int, least: int = 0) -> Threshold:
    """The spec's threshold, raised where `rows` is so small that supports would be noise. `least` bounds `auto`."""
    size = len(source.rows)
    least_share = Fraction(LEAST_SCALED_THRESHOLD, rows) if rows < size else Fraction(0)
    if spec.support == "auto":
        floor = max(LEAST_AUTO_THRESHOLD, spec.privacy.rare_items, math.ceil(least_share * size), least)
        share = Fraction(
            mining.auto_threshold(source.rows, itemset_size_limit(spec, source), floor, rows % size != 0), size
        )
        note(f"support: auto chose {int(share * size):,} source rows ({_percent(share)})." if share <= 1 else _TOO_FEW)
    else:
        share = spec.support.of(size) / size
        if share > 1:
            raise SpecError(f"support is {spec.support.written()} rows, but the source has only {size:,}.")
        if least_share and math.ceil(share * rows) < LEAST_SCALED_THRESHOLD:
            share = least_share
            note(
                f"At {rows:,} rows a support under {LEAST_SCALED_THRESHOLD} is noise, "
                f"so the threshold is {LEAST_SCALED_THRESHOLD} rows ({_percent(share)})."
            )
    threshold = Threshold(math.ceil(share * size), math.ceil(share * rows))
    if threshold.source < spec.privacy.rare_items:
        raise SpecError(
            f"support comes to {threshold.source} source rows, under privacy.rare_items ({spec.privacy.rare_items}), "
            "and exact supports that low give the source away. Raise support, or lower privacy.rare_items too."
        )
    return threshold


_TOO_FEW = "support: auto found too few rows for any itemset to be frequent."


def _percent(share: Fraction) -> str:
    return f"{float(share) * 100:.3g}%"
