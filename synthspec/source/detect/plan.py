"""The outcome of looking at a file: its layout, and which column plays which part."""

from dataclasses import dataclass, replace

from synthspec.core.errors import SpecError
from synthspec.source.formats.frame import listing
from synthspec.spec.source import Layout

_IN_WORDS = {"baskets": "baskets", "long": "long, one item a row", "onehot": "one-hot", "table": "a table"}


@dataclass(frozen=True)
class Plan:
    layout: Layout
    keys: tuple[str, ...] = ()
    count: str | None = None
    items: tuple[str, ...] = ()
    """The columns that items come from."""
    unused: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.keys, *filter(None, [self.count]), *self.items]))

    def keyed_by(self, *keys: str) -> "Plan":
        return replace(self, keys=keys, items=tuple(name for name in self.items if name not in keys))

    def counted_by(self, count: str) -> "Plan":
        return replace(self, count=count, items=tuple(name for name in self.items if name != count))

    def using(self, layout: Layout, *items: str) -> "Plan":
        """With items from these columns alone."""
        used = set(items)
        return replace(self, layout=layout, items=items, unused=tuple(name for name in self.items if name not in used))

    def describe(self) -> str:
        """In words that name no item: the columns of a one-hot file are items, and may be rare."""
        parts = {
            _IN_WORDS[self.layout]: True,
            f"{'basket key' if self.layout == 'long' else 'id'} {listing(self.keys)}": self.keys,
            f"items in {listing(self.items)}": self.layout == "long",
            f"counts in {self.count!r}": self.count,
            f"not using {listing(self.unused)}": self.unused,
        }
        return "; ".join(words for words, applies in parts.items() if applies)


class DoubtError(SpecError):
    """The file can be read in more than one way. `likely` is the best guess, which `init` writes down for review."""

    def __init__(self, message: str, likely: Plan | None = None) -> None:
        super().__init__(message)
        self.likely = likely
