"""Backends that need no source. Each module has `item_names(spec)`, `default_rows(spec)` and `fit(source, spec)`.

`fit` takes only the catalog from the source, so these also serve as baselines beside a real one.
"""

from synthspec.errors import SpecError
from synthspec.jit import helper
from synthspec.spec.schema import Spec
from synthspec.transactions import Items, Transactions


def numbered_unless_named(spec: Spec, count: int) -> list[str]:
    return list(spec.catalog) if spec.catalog else [str(number) for number in range(1, count + 1)]


def item_count(source: Transactions, section: str, asked: int | None) -> int:
    """The size of the catalog, which a section's `items` may not contradict."""
    count = len(source.catalog)
    if asked not in (None, count):
        raise SpecError(f"{section}.items is {asked:,}, but the catalog has {count:,} items. Set it to null.")
    return count


@helper
def insert_in_order(items: Items, start: int, end: int, item: int) -> None:
    """Add an item to the ascending `items[start:end]`, which grows by one place."""
    while end > start and items[end - 1] > item:
        items[end] = items[end - 1]
        end -= 1
    items[end] = item
