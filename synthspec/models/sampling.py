"""The tokens that models work with, so that their size does not grow with the catalog."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synthspec.backends.implied import implied_columns
from synthspec.backends.sampling.kernels import Singles, draw_members, draw_tokens
from synthspec.jit import random_state
from synthspec.transactions import Counts, Items, Itemsets, Transactions, starts_of

POOLS = 64
LOWEST_LOGIT = -50.0


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A token is one common item, or a pool of rarer ones that a row may draw from several times.

    Tokens are grouped in slots: one for each single-valued column, and a last one for the free items. A row's *size*
    is its number of free items.
    """

    members: Items
    """The source's items, token after token."""
    counts: Counts
    """The source rows that hold each of `members`."""
    starts: Counts
    """Where each token begins in `members`."""
    bounds: Counts
    """The first token of each slot, and then the number of tokens."""
    rows: int
    """The number of source rows."""

    def __post_init__(self) -> None:
        # The kernels check no bounds, and these arrays may come from a file.
        tokens_fit = self.starts[0] == 0 and self.starts[-1] == len(self.members) and (self.capacity > 0).all()
        slots_fit = self.bounds[0] == 0 and self.bounds[-1] == len(self) and (np.diff(self.bounds[:-1]) > 0).all()
        if not (tokens_fit and slots_fit and self.counts.shape == self.members.shape and (self.counts > 0).all()):
            raise ValueError("the vocabulary's arrays do not agree")

    @staticmethod
    def of(source: Transactions, modelled_items: int) -> "Vocabulary":
        column, counts = implied_columns(source, source.catalog), source.item_counts(len(source.catalog))
        columns = int(column.max(initial=-1)) + 1
        slot = np.where(column < 0, columns, column)
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        # Pools are runs of the ranking with equal weight, so each holds items of like frequency.
        tail = counts[ranked[modelled_items:]]
        group = np.arange(len(ranked))
        group[modelled_items:] = modelled_items + (np.cumsum(tail) - tail) * POOLS // max(tail.sum(), 1)
        order = np.argsort(slot[ranked], kind="stable")
        members = ranked[order]
        starts = np.unique(slot[members] * (len(ranked) + POOLS) + group[order], return_index=True)[1]
        bounds = np.searchsorted(slot[members[starts]], np.arange(columns + 2))
        return Vocabulary(
            members.astype(np.int32), counts[members], np.append(starts, len(members)), bounds, len(source)
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def columns(self) -> int:
        return len(self.bounds) - 2

    @property
    def first_free(self) -> int:
        return int(self.bounds[-2])

    @property
    def free_items(self) -> int:
        return int(self.capacity[self.first_free :].sum())

    @cached_property
    def capacity(self) -> Counts:
        """How often each token can stand in one row."""
        return np.diff(self.starts)

    @cached_property
    def frequencies(self) -> Singles:
        """How often each token stands in a source row, on average."""
        return (np.diff(starts_of(self.counts)[self.starts]) / self.rows).astype(np.float32)

    @cached_property
    def token_of(self) -> Counts:
        tokens = np.zeros(self.members.max(initial=-1) + 1, np.int64)
        tokens[self.members] = np.repeat(np.arange(len(self)), self.capacity)
        return tokens

    def sizes(self, rows: Itemsets) -> Counts:
        return rows.lengths - self.columns

    def wanted(self, sizes: Counts) -> Counts:
        """How many tokens each slot gives to rows of these sizes: (rows, slots)."""
        return np.column_stack([np.ones((len(sizes), self.columns), np.int64), sizes])

    def draw(self, weights: Singles, wanted: Counts, method: int, rng: np.random.Generator) -> Counts:
        """The tokens of one row after another. `weights`, (rows, tokens), is overwritten."""
        if weights.shape != (len(wanted), len(self)) or wanted[:, -1].max(initial=0) > self.free_items:
            raise ValueError("the weights or the sizes do not fit the vocabulary")
        drawn, scratch = np.empty(wanted.sum(), np.int64), np.empty((2, len(self)), np.int64)
        draw_tokens(weights, wanted, self.bounds, self.capacity, method, random_state(rng), scratch, drawn)
        return drawn

    def to_rows(self, tokens: Counts, sizes: Counts, rng: np.random.Generator) -> Itemsets:
        """Rows of items, from the tokens of one row after another."""
        items, owners = tokens.copy(), np.repeat(np.arange(len(sizes)), sizes + self.columns)
        running, holder = starts_of(self.counts).astype(np.float64), np.full(len(self.members), -1)
        draw_members(items, owners, self.starts, self.members, running, holder, random_state(rng))
        return Itemsets.from_cells(owners, items, len(sizes))

    def draw_rows(self, weights: Singles, sizes: Counts, method: int, rng: np.random.Generator) -> Itemsets:
        """A row of each size, by its own line of `weights`, which is overwritten."""
        return self.to_rows(self.draw(weights, self.wanted(sizes), method, rng), sizes, rng)

    def weights(self, logits: Singles) -> Singles:
        """Softmax up to a factor in each slot, in place. No weight is zero, so a row can always be filled."""
        filled = self.bounds[:-1][np.diff(self.bounds) > 0]
        if len(filled) == 1:
            logits -= logits.max(axis=1, keepdims=True)
        else:
            logits -= np.repeat(np.maximum.reduceat(logits, filled, axis=1), np.diff(filled, append=len(self)), axis=1)
        return np.exp(np.maximum(logits, LOWEST_LOGIT, out=logits), out=logits)
