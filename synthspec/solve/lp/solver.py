"""The order of the work: get whole rows, improve them, and where they still miss, try to prove that they must."""

from typing import TYPE_CHECKING

import numpy as np

from synthspec.solve.enforce import enforce
from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.columns import every_column, listable
from synthspec.solve.lp.conflict import explain, fewest
from synthspec.solve.lp.generation import generate, rounded
from synthspec.solve.lp.goals import Goals, Rank, whole
from synthspec.solve.lp.outright import solve_outright
from synthspec.solve.lp.proof import NO_PROOF, Proof, find_proof
from synthspec.backends.model import Curve, Trace
from synthspec.constraints.instance import Instance
from synthspec.errors import SpecError
from synthspec.transactions import Itemsets, Mask

if TYPE_CHECKING:
    from synthspec.solve.lp.repair import Repaired

_WORK_ON_A_GLANCE = 100_000
_WORK_ON_A_CONFLICT = 1_500_000
_WORK_TO_KEEP_THE_CAP = 30_000_000


class Solver:
    """The best rows so far, and what is proved about them."""

    def __init__(self, instance: Instance, rng: np.random.Generator, budget: Budget) -> None:
        self.instance, self.rules, self.rng, self.budget = instance, instance.rules, rng, budget
        self.goals = Goals.of(instance)
        self.rows = Itemsets.of()
        self.supports, self.duals = np.zeros((2, len(self.goals)))
        self.proof = NO_PROOF
        self.history: list[float] = []

    def solve(self, start: Itemsets | None) -> tuple[Itemsets, Trace]:
        if start is not None:
            self._consider(start)
        settled = listable(self.rules) and self._solve_outright(start)
        if not len(self.rows):
            self._generate()
        if self._score[Rank.BORDER]:
            self._refuse_an_impossible_cap(_WORK_ON_A_GLANCE)
        if any(self._score) and not settled:
            self._improve()
        if self._score[Rank.BORDER]:
            self._keep_the_cap()
        conflict = self._prove() if any(self._score) else ()
        rounds = tuple(map(float, range(len(self.history))))
        curve = Curve("IFM_G model", "round", "total miss, in rows", rounds, tuple(self.history))
        return self.rows, Trace((curve,), infeasible=bool(self.proof), lower_bound=self.proof.bound, conflict=conflict)

    def prove(self, sample: Itemsets) -> Trace:
        """Look for a proof around the goals that the sample, scaled to the instance's size, would miss."""
        self.supports = np.rint(self.goals.supports_in(sample) * (self.rules.rows / len(sample)))
        conflict = self._prove()
        return Trace(infeasible=bool(self.proof), lower_bound=self.proof.bound, conflict=conflict)

    @property
    def _score(self) -> tuple[float, ...]:
        return self.goals.score(self.supports)

    def _consider(self, rows: Itemsets) -> None:
        supports = self.goals.supports_in(rows)
        if not len(self.rows) or self.goals.score(supports) <= self._score:
            self.rows, self.supports = rows, supports
            self.history.append(sum(self._score))

    def _solve_outright(self, start: Itemsets | None) -> bool:
        """Whether the rows are now proved to be the best."""
        goals, wanted = self.goals, self.instance.preferred_supports
        if start is not None:
            goals += Goals.ranked(self.instance.preferred, wanted, wanted, Rank.PREFERRED)
        rows, bounds = solve_outright(goals, every_column(self.rules), start, self.budget.part(0.7))
        if rows is None or len(rows) != self.rules.rows:
            return False
        self._consider(rows)
        score = self._score
        if not score[Rank.BORDER]:
            bound = bounds[Rank.PIN if score[Rank.PIN] else Rank.MINED]
            if self.instance.pinned.any() and not score[Rank.PIN]:
                # Were the pins let go, the total might be less than what the mined supports must miss beside them.
                bound = min(bound, 1)
            self.proof |= Proof(float(bound), np.arange(len(self.goals)))
        return bool((score <= bounds)[: Rank.PREFERRED].all())

    def _generate(self) -> None:
        weights = self.goals.weights()
        relaxation = generate(self.goals, self.rules, weights, self.rng, self.budget.part(0.5))
        self.history += relaxation.history
        self.duals = relaxation.duals
        self.proof |= Proof(whole(relaxation.bound / weights[Rank.PIN]), np.flatnonzero(self.duals))
        rows = relaxation.columns.rows(rounded(relaxation.duplicates))
        rows = rows if len(rows) else Itemsets.of([()])
        self._consider(enforce(rows.take(np.arange(self.rules.rows) % len(rows)), self.rules, None, self.rng))

    def _improve(self) -> None:
        # A bound known beforehand tells the repair when to stop.
        self.proof |= self._proof_among(np.ones(len(self.goals), bool), self.budget.part(0.05, 5 * _WORK_ON_A_GLANCE))
        repaired = self._repair(self.rows, Rank.MINED, self.budget.part(0.7))
        if repaired.last is not repaired.best:
            self._repair(repaired.last, Rank.PIN, self.budget.afresh(_WORK_ON_A_CONFLICT))

    def _repair(self, rows: Itemsets, through: Rank, budget: Budget) -> "Repaired":
        """Work on the goals up to a rank, whatever that does to the later ones."""
        # Imported here because a small listed model has no use for the pricing kernel.
        from synthspec.solve.lp.repair import repair

        chosen = self.goals.rank <= through
        bound = self.proof.bound if through == Rank.MINED else 0
        repaired = repair(self.goals.take(chosen), self.rules, rows, bound, self.rng, budget)
        self.duals[chosen] = np.where(repaired.duals.any(), repaired.duals, self.duals[chosen])
        self.history += repaired.history if through == Rank.MINED else ()
        self._consider(repaired.best)
        return repaired

    def _keep_the_cap(self) -> None:
        """σ′ is kept at any cost in supports, and in work beyond the budget, unless it provably cannot be."""
        budget = self.budget.afresh(_WORK_TO_KEEP_THE_CAP)
        for share in 0.1, 0.9:
            self._repair(self.rows, Rank.BORDER, budget.part(share))
            if not self._score[Rank.BORDER]:
                return
            self._refuse_an_impossible_cap(3 * _WORK_ON_A_CONFLICT)

    def _refuse_an_impossible_cap(self, work: float) -> None:
        if proof := self._proof_among(self.goals.rank == Rank.BORDER, self.budget.afresh(work)):
            names = "; ".join(explain(self.goals, proof.core, self.rules, self.budget.afresh(_WORK_ON_A_CONFLICT)))
            raise SpecError(
                f"These cannot hold together: {names}. "
                "Raise constraints.infrequent_support or set it to null, or loosen one of the others."
            )

    def _prove(self) -> tuple[str, ...]:
        """Raise the bound as far as the budget goes, and name a conflict: among the pins alone, if there is one."""
        goals, rules = self.goals, self.rules
        budget = self.budget.afresh(max(self.budget.left, _WORK_ON_A_CONFLICT))
        pins, among_pins = goals.rank == Rank.PIN, NO_PROOF
        if self._score[Rank.PIN]:
            among_pins = self._proof_among(pins, budget.part(0.5))
        self.proof |= among_pins | self._proof_among(np.ones(len(goals), bool), budget)
        budget = budget.afresh(_WORK_ON_A_CONFLICT)
        if among_pins:
            core = fewest(goals, np.flatnonzero(pins), among_pins.core, rules, budget.afresh(3 * _WORK_ON_A_CONFLICT))
            return explain(goals, core, rules, budget)
        return explain(goals, self.proof.core, rules, budget) if self.proof else ()

    def _proof_among(self, chosen: Mask, budget: Budget) -> Proof:
        places = np.union1d([0], np.flatnonzero(chosen))
        proof = find_proof(self.goals.take(places), self.rules, self.supports[places], self.duals[places], budget)
        return Proof(proof.bound, places[proof.core])
