"""A profile in words, tables and plots: the same figures for the terminal and for the page."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from synthspec.cli.inspection import OWNER_ONLY
from synthspec.core.itemsets import Floats, Transactions
from synthspec.core.messages import counted
from synthspec.mining.profile import Profile, Rung
from synthspec.output import html, terminal
from synthspec.output.html.charts import Scale, Series, bars, clipped, columns, lines, written

_TITLE = "Source profile"
# Up to each multiple of the limits of `support: auto`, what a run is likely to be.
_OUTLOOK = ((1, "seconds"), (5, "a minute, may be inexact"), (np.inf, "minutes, may be inexact"))
_SIZES_SHOWN = 6


class Table(NamedTuple):
    headers: list[str]
    lines: list[list[str]]


@dataclass(frozen=True, eq=False)
class View:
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


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return f"<title>{_TITLE} · synthspec".encode() in file.read(1024)


def _against(rung: Rung, sizes: slice) -> str:
    observed, expected = int(rung.observed[sizes].sum()), float(rung.expected[sizes].sum())
    return f"{observed:,} / {expected:,.0f}" if observed or expected >= 0.5 else ""


def _drawable(counts: list | np.ndarray) -> Floats:
    """Counts for a logarithmic axis, which has no place for those that round to none."""
    return np.where(np.asarray(counts) >= 0.5, counts, np.nan)
