"""`mine` and `profile`: both look into the source for its owner, and write at most one file."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from markupsafe import Markup
from numpy.typing import NDArray

from synthspec import source
from synthspec.core.errors import SpecError
from synthspec.core.files import BLANK_SEAL, is_sealed, sealed
from synthspec.core.itemsets import Catalog, Floats, Itemsets, Mask, Transactions
from synthspec.core.messages import counted
from synthspec.measure.threshold import choose_threshold
from synthspec.mining import association, closed, frequent, rare
from synthspec.mining.lattice import Listing
from synthspec.mining.limits import size_limit
from synthspec.mining.profile import Profile, Rung
from synthspec.output import html, terminal
from synthspec.output.html.charts import Scale, Series, bars, clipped, columns, lines, written
from synthspec.source.arrays import lists, texts, to_arrow
from synthspec.spec.schema import Spec

OWNER_ONLY = "For the data's owner only: this may name rare items and single out rows."
Columns = dict[str, Itemsets | NDArray]

LISTING_MARK = b"synthspec.mine.format"
_FORMAT = {LISTING_MARK: b"1", b"synthspec.audience": b"the data's owner only"}
_TITLE = "Source profile"
PROFILE_MARK = f"<title>{_TITLE} · synthspec".encode()
# Up to each multiple of the limits of `support: auto`, what a run is likely to be.
_OUTLOOK = ((1, "seconds"), (5, "a minute, may be inexact"), (np.inf, "minutes, may be inexact"))
_SIZES_SHOWN = 6


def load_source(spec: Spec) -> source.Source:
    if spec.source.path is None:
        raise SpecError("the spec has no source.path, so there is no data to look into.")
    return source.load(spec)


def real_catalog(loaded: source.Source) -> Catalog:
    """The source's catalog with the rare items under their own names."""
    real = {number: name for name, number in loaded.vocabulary.secret.items()}
    catalog = loaded.rows.catalog
    return replace(catalog, names=tuple(real.get(number, name) for number, name in enumerate(catalog.names)))


def threshold_of(spec: Spec, loaded: source.Source, max_size: int | None) -> int:
    """The spec's threshold in source rows. The owner may set it as low as they like, since nothing is generated."""
    changes: dict[str, object] = {"max_itemset_size": size_limit(max_size)}
    if spec.support != "auto":
        changes["privacy"] = spec.privacy.model_copy(update={"rare_items": 0})
    share, _ = choose_threshold(spec.model_copy(update=changes), loaded, len(loaded.rows))
    return math.ceil(share * len(loaded.rows))


def refuse_to_replace(path: Path, spec: Spec, mark: bytes) -> None:
    """Only a sealed file with this command's `mark` may be overwritten, and nothing may go among the source data."""
    target = Path(os.path.realpath(path))
    for read in spec.source.paths:
        if target.is_relative_to(os.path.realpath(read)):
            raise SpecError(f"{path} is part of the data that this spec reads. Give --out another name.")
    if os.path.lexists(path) and not (path.is_file() and is_sealed(path) and mark in path.read_bytes()):
        raise SpecError(
            f"{path} exists, and is not an earlier output of this command, unchanged. "
            "Move it away, or give --out another name."
        )


# The lists that `mine` makes, as lines for the terminal or as a Parquet file.


def _border(rows: Transactions, threshold: int, max_size: int | None) -> Listing:
    mined = frequent.mine(rows, threshold, max_size)
    return mined.border, mined.border_supports


_MINERS: dict[str, Callable[[Transactions, int, int | None], Listing]] = {
    "frequent": frequent.without_border,
    "closed": closed.closed,
    "maximal": closed.maximal,
    "border": _border,
    "occurrent": rare.occurrent,
    "minimal-occurrent": rare.minimal_occurrent,
    "maximal-occurrent": closed.maximal_occurrent,
    "minimal-infrequent": rare.minimal_infrequent,
}


@dataclass(frozen=True, eq=False)
class RankedList:
    columns: Columns
    ranked_by: str

    def __len__(self) -> int:
        return len(self.columns[self.ranked_by])

    def where(self, kept: Mask) -> "RankedList":
        chosen = np.flatnonzero(kept)
        return self if kept.all() else RankedList({n: c.take(chosen) for n, c in self.columns.items()}, self.ranked_by)

    def top(self, count: int, catalog: Catalog) -> list[tuple[object, ...]]:
        best = np.argsort(-np.asarray(self.columns[self.ranked_by]), kind="stable")[:count]

        def cells(name: str, column: Itemsets | NDArray) -> list:
            values: list = column.take(best).tolist()
            if isinstance(column, Itemsets):
                return list(map(catalog.label, values))
            return [f"{100 * value:.3g}%" for value in values] if name in ("share", "confidence") else values

        return list(zip(*(cells(name, column) for name, column in self.columns.items()), strict=True))

    def parquet(self, catalog: Catalog) -> bytes:
        names = texts(catalog.names)
        arrays = [
            lists(column.starts, names.take(to_arrow(column.items)))
            if isinstance(column, Itemsets)
            else to_arrow(column)
            for column in self.columns.values()
        ]
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(arrays, list(self.columns), metadata=_FORMAT | {b"synthspec.seal": BLANK_SEAL}), sink)
        return sealed(sink.getvalue().to_pybytes())


def list_itemsets(rows: Transactions, kind: str, count: int, max_size: int | None, min_size: int) -> RankedList:
    itemsets, supports = _MINERS[kind](rows, count, max_size)
    columns: Columns = {"items": itemsets, "size": itemsets.lengths, "support": supports, "share": supports / len(rows)}
    return RankedList(columns, "support").where(itemsets.lengths >= min_size)


def list_rules(
    rows: Transactions, threshold: int, max_size: int | None, min_size: int, confidence: float
) -> RankedList:
    rules = association.rules(*frequent.without_border(rows, threshold, max_size), len(rows), confidence)
    columns: Columns = {
        "antecedent": rules.antecedents,
        "consequent": Itemsets(np.arange(len(rules) + 1), rules.consequents),
        "support": rules.supports,
        "share": rules.supports / len(rows),
        "confidence": rules.confidence,
        "lift": rules.lift,
    }
    return RankedList(columns, "lift").where(rules.antecedents.lengths + 1 >= min_size)


# A profile in words, tables and plots: the same figures for the terminal and for the page.


class Table(NamedTuple):
    headers: list[str]
    lines: list[list[str]]


@dataclass(frozen=True, eq=False)
class ProfileView:
    profile: Profile
    rows: Transactions
    max_size: int | None
    chosen: int | None
    """The spec's threshold."""
    chosen_by: str

    @property
    def summary(self) -> str:
        limit = f" Itemsets have at most {self.max_size} items." if self.max_size else ""
        lengths = self.rows.lengths
        return (
            f"{counted(len(self.rows), 'row')} over {counted(len(self.rows.catalog), 'item')}; "
            f"a row has {lengths.mean():,.1f} on average and {lengths.max():,} at most.{limit}"
        )

    @property
    def costs(self) -> Table:
        found = [
            [
                rung.support,
                *map("{:,}".format, (rung.threshold, rung.cost.frequent, rung.cost.border, rung.cost.longest)),
                next(words for most, words in _OUTLOOK if rung.cost.load <= most)
                + (f" ({self.chosen_by})" if rung.threshold == self.chosen else ""),
            ]
            for rung in self.profile.rungs
        ]
        if self.profile.too_low:
            found.append([self.profile.too_low, "", "", "", "", "too many itemsets to survey"])
        return Table(["support", "rows", "frequent", "border", "longest", "likely run"], found)

    @property
    def structure(self) -> Table:
        """Observed / expected frequent itemsets, by support and by size; the last size takes all larger ones."""
        rungs = [rung for rung in self.profile.rungs if max(rung.observed[2:].sum(), rung.expected[2:].sum()) >= 0.5]
        longest = max([2, *(rung.cost.longest for rung in rungs)])
        last = min(longest, _SIZES_SHOWN)
        spans = [slice(size, size + 1 if size < last else None) for size in range(2, last + 1)]
        headers = [f"size {span.start}{'' if span.stop or last == self.max_size else '+'}" for span in spans]
        return Table(
            ["support", *headers], [[rung.support, *(_against(rung, span) for span in spans)] for rung in rungs]
        )

    @property
    def pairs(self) -> Table:
        found = [
            [
                *(f"{pair.support:,}", written(pair.expected, "number"), written(pair.support / pair.expected, "lift")),
                clipped(self.rows.catalog.label(pair.items)),
            ]
            for pair in self.profile.pairs
        ]
        return Table(["rows", "by chance", "lift", "items"], found)

    @property
    def singled_out(self) -> dict[str, int]:
        """The rows that can be, by what is known of them."""
        by_size = {"one item" if size == 1 else f"up to {size} items": n for size, n in self.profile.at_risk.items()}
        return by_size | {"the whole row": self.profile.unique_rows}

    @property
    def risk(self) -> Table:
        found = [[known, f"{count:,}", self.share(count)] for known, count in self.singled_out.items()]
        return Table(["what is known of a row", "rows", "share"], found)

    def share(self, count: int) -> str:
        return written(count / len(self.rows), "share")

    def print(self) -> None:
        terminal.say(self.summary)
        titled = {
            "What each threshold would cost": self.costs,
            "Frequent itemsets: observed / expected of independent items": self.structure,
            "Rows that can be singled out": self.risk,
        }
        for title, table in titled.items():
            if table.lines:
                terminal.say()
                terminal.table(*table, title)

    def page(self) -> str:
        template = Path(__file__).with_name("profile.html")
        return html.render(template, view=self, profile=self.profile, title=_TITLE, owner_only=OWNER_ONLY)

    @property
    def focus(self) -> Rung | None:
        """The spec's threshold, or the lowest that was surveyed."""
        rungs = [rung for rung in self.profile.rungs if rung.cost.frequent]
        return next((rung for rung in rungs if rung.threshold == self.chosen), rungs[-1] if rungs else None)

    def cost_chart(self) -> Markup:
        costs = [rung.cost for rung in self.profile.rungs]
        return self._by_support({"frequent": [c.frequent for c in costs], "border": [c.border for c in costs]})

    def structure_chart(self) -> Markup:
        rungs = self.profile.rungs
        observed, expected = [r.observed[2:].sum() for r in rungs], [r.expected[2:].sum() for r in rungs]
        return self._by_support({"observed": observed, "expected by chance": expected})

    def size_chart(self, rung: Rung) -> Markup:
        series = [
            Series("observed", _drawable(rung.observed[1:])),
            Series("expected by chance", _drawable(rung.expected[1:])),
        ]
        sizes = [str(size) for size in range(1, len(rung.observed))]
        return columns(sizes, series, Scale("itemset size"), Scale("frequent itemsets", log=True))

    def risk_chart(self) -> Markup:
        shares = Series("rows singled out", [count / len(self.rows) for count in self.singled_out.values()])
        return bars(list(self.singled_out), [shares], Scale("share of rows", "share"))

    def _by_support(self, counts: dict[str, list]) -> Markup:
        shares = [rung.threshold / len(self.rows) for rung in self.profile.rungs]
        series = [Series(name, _drawable(values), shares) for name, values in counts.items()]
        return lines(series, Scale("support", "share", log=max(shares) > 10 * min(shares)), Scale("itemsets", log=True))


def _against(rung: Rung, sizes: slice) -> str:
    observed, expected = int(rung.observed[sizes].sum()), float(rung.expected[sizes].sum())
    return f"{observed:,} / {expected:,.0f}" if observed or expected >= 0.5 else ""


def _drawable(counts: list | np.ndarray) -> Floats:
    """Counts for a logarithmic axis, which has no place for those that round to none."""
    return np.where(np.asarray(counts) >= 0.5, counts, np.nan)
