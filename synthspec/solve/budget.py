"""How much a search or a solve may do. It counts work, not seconds, so that runs repeat."""

import time
from dataclasses import dataclass, field

from synthspec.core.messages import Progress


@dataclass
class Budget:
    """On one core, a unit of work takes about 4 ns in the search and a microsecond in the IFM_G model."""

    left: float
    deadline: float | None = None
    state: str = "starting"
    progress: Progress = field(default_factory=lambda: Progress("Solving the IFM_G model"))
    parent: "Budget | None" = None

    @property
    def spent(self) -> bool:
        return self.left <= 0 or (self.deadline is not None and time.monotonic() >= self.deadline)

    def spend(self, work: float) -> None:
        self.left -= work
        if self.parent is not None:
            self.parent.spend(work)

    def part(self, share: float, maximum: float = float("inf"), minimum: float = 0) -> "Budget":
        """A share of what is left of the work and the time. What it does not use stays here."""
        now = time.monotonic()
        deadline = None if self.deadline is None else now + share * (self.deadline - now)
        return Budget(min(max(share * self.left, minimum), maximum), deadline, self.state, self.progress, self)

    def afresh(self, work: float) -> "Budget":
        """Work on top of this budget, under the same deadline."""
        return Budget(work, self.deadline, self.state, self.progress)

    def show(self, state: str | None = None) -> None:
        self.state = state or self.state
        self.progress.update(self.state)
