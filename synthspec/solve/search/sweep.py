"""The sweep: fix the items one after another, each in just those rows that make its supports with earlier items exact.

With the earlier items fixed, those supports are linear in which rows hold the item, and no later item can upset them.
So one problem with thousands of supports becomes many with a few hundred, which `tabu` solves with few flips.

An item's problem may have no solution, where the earlier items are exact in a way that leaves it no room. Then it is
solved together with one of them, or with them all. Where they have too many patterns for that, the item goes before
them, so that they have to suit it. Once that is of no use, an item is left as near as it came.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from synthspec.core.itemsets import Counts, Itemsets, Mask
from synthspec.solve.search.editor import Editor
from synthspec.solve.search.item_step import MAX_PATTERNS, fix_item, fix_with_partner
from synthspec.solve.search.joint_step import count_patterns, fix_jointly
from synthspec.solve.search.order import sweep_order

IsInfeasible = Callable[[Itemsets], bool]
"""Whether there is a proof that no rows are exact. The rows that it is given say where to look for one."""

# Joint steps are dear, so the patterns that one may have grow with each that succeeds, and shrink with each that fails.
MIN_JOINT_PATTERNS, MAX_JOINT_PATTERNS = 1_000, 6_000
# Each block of related items that goes to the front upsets those before it. The walk is quicker with many of them.
MAX_BLOCKS = 4
# A sweep that goes back has many items to fix again before it gets further, so it gets this many times the patience.
PATIENCE_TO_GO_BACK = 8
# Most sweeps get further before they have wasted as much work as a look for a proof takes.
WORK_BEFORE_A_PROOF = 1e8


@dataclass(eq=False)
class Sweep:
    editor: Editor
    is_infeasible: IsInfeasible = lambda _: False
    is_provisional: bool = False
    """Whether only exact rows are of use, so that a sweep that is stuck may as well end."""
    joint_patterns: float = MIN_JOINT_PATTERNS
    blocks: int = 0
    setbacks: list[tuple[int, frozenset[int]]] = field(default_factory=list)
    """Each item that went back, with the items that it was behind. One that comes twice closes a cycle."""
    columns_in_the_way: list[int] = field(default_factory=list)
    """The implied columns in a cycle, or all if patience ends. The sweep stops there: it may succeed without them."""

    def run(self, patience: float) -> tuple[Itemsets, bool]:
        """The rows, and whether they meet the active constraints. It is stuck after `patience` work to no avail."""
        editor, budget = self.editor, self.editor.budget
        order = sweep_order(editor)
        place, furthest, furthest_at, is_stuck = 0, 0, budget.left, False
        # One thread gives the same sums on every run.
        with threadpool_limits(1, "blas"):
            while place < len(order) and not budget.spent and self.blocks <= MAX_BLOCKS:
                end = self._end_of_column(order, place)
                failed = [own for own in range(place, end) if not fix_item(editor, order[own], order[:own])]
                if not failed or is_stuck:
                    place = end
                elif self._may_go_on(furthest_at - budget.left, patience):
                    place = self._make_room(order, failed[0], end)
                elif self.is_provisional or self.columns_in_the_way:
                    break
                else:
                    # The first order is the one that leaves the least violation.
                    order, place, is_stuck = sweep_order(editor), 0, True
                if place > furthest:
                    furthest, furthest_at = place, budget.left
                budget.show(f"{furthest:,} of {len(order):,} items")
        return editor.result(), place == len(order) and not is_stuck

    def _end_of_column(self, order: Counts, place: int) -> int:
        """The place after this item and the values of its column that follow it. One joint step serves them all."""
        column, end = self.editor.soft.column, place + 1
        while end < len(order) and column[order[end]] == column[order[place]] >= 0:
            end += 1
        return end

    def _may_go_on(self, stalled: float, patience: float) -> bool:
        """After this much work that got no further."""
        editor, setbacks = self.editor, self.setbacks
        is_cycle = len(set(setbacks)) < len(setbacks)
        if (is_cycle or stalled >= WORK_BEFORE_A_PROOF) and self.is_infeasible(editor.rows.take()):
            return False
        if is_cycle or (stalled >= patience and not self.is_provisional):
            column = editor.soft.column
            blamed = column[[item for item, _ in setbacks[setbacks.index(setbacks[-1]) :]]] if is_cycle else column
            self.columns_in_the_way = np.setdiff1d(blamed, [-1, *editor.rules.catalog.column]).tolist()
        return not (is_cycle or self.columns_in_the_way) and stalled < PATIENCE_TO_GO_BACK * patience

    def _make_room(self, order: Counts, place: int, end: int) -> int:
        """For the item at this place, up to `end`. Changes the order, and returns the first place that may be wrong."""
        editor, item = self.editor, order[place]
        named = editor.naming[item]
        everything = np.ones(end, bool)
        related = np.isin(order[:end], editor.itemsets.take(named[editor.low[named] > 0]).items)
        related[place] = True
        # A partner brings further patterns, which is of no use to an item that has more than a try can take.
        lacks_patterns = count_patterns(editor, editor.fixed(order[:end][related])) <= MAX_PATTERNS
        if lacks_patterns and fix_with_partner(editor, item, order[:place]):
            return end
        # Other free items can stay as they are, where other values of a column could not.
        for block in (everything, related)[: 1 if related.all() or len(editor.flips.values) else 2]:
            if self._fix_jointly(item, editor.fixed(order[:end][block])):
                order[:end] = order[np.argsort(~block, kind="stable")]
                self.blocks += not block.all()
                return int(block.sum())
        self.setbacks.append((item, frozenset(order[:place].tolist())))
        earlier = int(np.argmax(related)) if related[:place].any() else 0
        order[earlier : place + 1] = np.roll(order[earlier : place + 1], 1)
        return earlier

    def _fix_jointly(self, item: int, block: Mask) -> bool:
        if count_patterns(self.editor, block) > self.joint_patterns:
            return False
        is_met = fix_jointly(self.editor, item, block)
        grown = self.joint_patterns * (1.6 if is_met else 0.7)
        self.joint_patterns = min(max(grown, MIN_JOINT_PATTERNS), MAX_JOINT_PATTERNS)
        return is_met
