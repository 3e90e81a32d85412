"""Running an extracted spec at another size than it was extracted for."""

import math
from fractions import Fraction

from synthspec.progress import note
from synthspec.spec.schema import Pin, Spec
from synthspec.spec.values import Quantity


def rescaled(spec: Spec, least_threshold: int) -> Spec:
    """The spec with its supports in rows of the output, scaled from `source.rows` as mined ones would be."""
    size, rows = spec.source.rows, spec.rows
    if size is None or rows is None or rows == size or spec.support == "auto":
        return spec
    before = spec.support.at_least(size)
    share = spec.support.of(size) / size
    if rows < size and math.ceil(share * rows) < least_threshold:
        share = Fraction(least_threshold, rows)
        note(
            f"At {rows:,} rows a support under {least_threshold} is noise, so the threshold is {least_threshold} rows."
        )
    threshold, scale = math.ceil(share * rows), Fraction(rows, size)

    pins = []
    for pin in spec.constraints.itemsets:
        low, high = pin.support or pin.min, pin.support or pin.max
        least, most = low.of(size) if low else 0, high.of(size) if high else size
        if least < before or most >= share * size:
            floor = max(math.floor(least * scale), threshold if least >= before else 0)
            pins.append(Pin(items=pin.items, min=_count(floor), max=_count(math.ceil(most * scale))))
    cap = spec.constraints.infrequent_support
    if isinstance(cap, Quantity):
        cap = _count(threshold - 1 if cap.at_most(size) == before - 1 else math.ceil(cap.of(size) * scale))
    constraints = spec.constraints.model_copy(update={"itemsets": tuple(pins), "infrequent_support": cap})
    source = spec.source.model_copy(update={"rows": rows})
    return spec.model_copy(update={"source": source, "support": _count(threshold), "constraints": constraints})


def _count(rows: int) -> Quantity:
    return Quantity(Fraction(rows), is_share=False)
