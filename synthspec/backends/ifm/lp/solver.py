"""The order of the work: get whole rows, improve them, and where they still miss, try to prove that they must."""

import numpy as np

from synthspec.backends.enforce import enforce
from synthspec.backends.ifm.lp.budget import Budget
from synthspec.backends.ifm.lp.columns import every_column, listable
from synthspec.backends.ifm.lp.conflict import explain, smallest
from synthspec.backends.ifm.lp.generation import at_a_vertex, generate, rounded
from synthspec.backends.ifm.lp.goals import Goals, Rank, whole
from synthspec.backends.ifm.lp.outright import solve_outright
from synthspec.backends.ifm.lp.proof import Proof, find_proofs, refute
from synthspec.backends.model import Curve, Trace
from synthspec.constraints.instance import Instance
from synthspec.errors import SpecError
from synthspec.transactions import Itemsets, Mask


class Solver:
    """The best rows so far, and what is proved about them."""

    def __init__(self, instance: Instance, rng: np.random.Generator, budget: Budget) -> None:
        self.instance, self.rules, self.rng, self.budget = instance, instance.rules, rng, budget
        self.goals = Goals.of(instance)
        self.rows = Itemsets.of()
        self.supports = self.duals = np.zeros(len(self.goals))
        self.proofs: list[Proof] = []
        self.history: list[float] = []

    def solve(self, start: Itemsets | None) -> tuple[Itemsets, Trace]:
        if start is not None:
            self._consider(start)
        settled = listable(self.rules) and self._solve_outright(start)
        if not len(self.rows):
            self._generate()
        if not settled and self._miss > self._bound:
            self._repair(self.budget.part(0.7))
        conflict = self._prove() if self._miss else ()
        steps = tuple(map(float, range(len(self.history))))
        curve = Curve("IFM_G model", "round", "total miss, in rows", steps, tuple(self.history))
        return self.rows, Trace((curve,), infeasible=self._bound > 0, lower_bound=self._bound, conflict=conflict)

    @property
    def _miss(self) -> float:
        return float(self.goals.misses(self.supports).sum())

    @property
    def _bound(self) -> float:
        return float(sum(proof.bound for proof in self.proofs))

    def _consider(self, rows: Itemsets) -> None:
        supports = self.goals.supports_in(rows)
        if not len(self.rows) or self.goals.score(supports) <= self.goals.score(self.supports):
            self.rows, self.supports = rows, supports
            self.history.append(self._miss)

    def _record(self, bound: float, core: Mask) -> None:
        if bound > self._bound:
            self.proofs = [Proof(float(bound), np.flatnonzero(core))]

    def _solve_outright(self, start: Itemsets | None) -> bool:
        """Whether the rows are now proved to be the best."""
        goals, wanted = self.goals, self.instance.preferred_supports
        if start is not None:
            goals += Goals.ranked(self.instance.preferred, wanted, wanted, Rank.PREFERRED)
        rows, bounds = solve_outright(goals, every_column(self.rules), start, self.budget.part(0.7))
        if rows is None or len(rows) != self.rules.rows:
            return False
        self._consider(rows)
        score = np.array(self.goals.score(self.supports))
        if not score[: Rank.PIN].any():
            bound = bounds[Rank.PIN if score[Rank.PIN] else Rank.MINED]
            # Were the pins let go, the mined supports might miss by less than they must beside them.
            self._record(
                min(bound, 1) if self.instance.pinned.any() and not score[Rank.PIN] else bound,
                np.ones(len(self.goals), bool),
            )
        return bool((score <= bounds)[: Rank.PREFERRED].all())

    def _generate(self) -> None:
        weights = self.goals.weights()
        relaxation = generate(self.goals, self.rules, weights, self.rng, self.budget.part(0.5))
        self.history += relaxation.history
        self.duals = relaxation.duals
        self._record(whole(relaxation.bound / weights[Rank.PIN]), np.abs(self.duals) > 1e-4)
        duplicates = at_a_vertex(self.goals, relaxation, weights, True, self.budget.part(0.3))
        rows = relaxation.columns.rows(rounded(duplicates))
        rows = rows if len(rows) else Itemsets.of([()])
        self._consider(enforce(rows.take(np.arange(self.rules.rows) % len(rows)), self.rules, None, self.rng))

    def _repair(self, budget: Budget) -> None:
        # Imported here because a listed model has no use for its kernel.
        from synthspec.backends.ifm.lp.repair import repair

        repaired = repair(self.goals, self.rules, self.rows, self.supports, self._bound, self.rng, budget)
        self.rows, self.supports, self.duals = repaired.rows, repaired.supports, repaired.duals
        self.history += repaired.history[1:]

    def _prove(self) -> tuple[str, ...]:
        """Raise the bound as far as the budget goes, and name the conflict of the highest rank."""
        goals, rules, budget = self.goals, self.rules, self.budget
        score = goals.score(self.supports)
        budget.left = max(budget.left, 1_000_000)
        if score[Rank.BORDER] and (proofs := self._proofs_among(goals.rank <= Rank.BORDER)):
            names = "; ".join(explain(goals, proofs[0], rules, budget))
            raise SpecError(
                f"These cannot hold together: {names}. "
                "Raise constraints.infrequent_support or set it to null, or loosen one of the others."
            )
        among_pins = self._proofs_among(np.isin(goals.rank, [Rank.ROWS, Rank.PIN])) if score[Rank.PIN] else []
        found = self._proofs_among(np.ones(len(goals), bool))
        named = among_pins or found or self.proofs
        self.proofs = max(self.proofs, among_pins, found, key=lambda proofs: sum(proof.bound for proof in proofs))
        if not named:
            return ()
        proof = named[0]
        if among_pins:
            proof = smallest(goals, np.flatnonzero(goals.rank == Rank.PIN), proof, rules, budget.part(0.7))
        return explain(goals, proof, rules, budget.part(1, 1_500_000))

    def _proofs_among(self, chosen: Mask) -> list[Proof]:
        places, budget = np.flatnonzero(chosen), self.budget.part(0.6)
        if listable(self.rules):
            proof = refute(self.goals, places, self.rules, budget)
            return [proof] if proof else []
        proofs = find_proofs(self.goals.take(places), self.rules, self.supports[places], self.duals[places], budget)
        return [Proof(bound, places[core]) for bound, core in proofs]
