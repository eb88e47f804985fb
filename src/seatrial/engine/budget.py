"""What one invocation may spend. Shared replies cost nothing, so they don't count."""

from dataclasses import dataclass, field
from math import ceil, inf

from seatrial.engine.jobs import JobResult


@dataclass
class Budget:
    """Its totals are those of the finished episodes that it was charged with. Once exhausted, it stays so."""

    max_cost: float | None = None
    max_tokens: int | None = None
    cost: float = field(default=0.0, init=False)
    tokens: int = field(default=0, init=False)
    _episodes: int = field(default=0, init=False)
    _unknown: str | None = field(default=None, init=False)

    def __bool__(self) -> bool:
        return self.max_cost is not None or self.max_tokens is not None

    def charge(self, outcome: JobResult) -> None:
        self._episodes += 1
        self.cost += outcome.cost_spent or 0
        self.tokens += outcome.tokens_spent or 0
        if self.max_cost is not None and outcome.cost_spent is None:
            self._unknown = f"the cost of {outcome.row.episode_id} is unknown, so --max-cost can't be kept"
        if self.max_tokens is not None and outcome.tokens_spent is None:
            self._unknown = f"the tokens of {outcome.row.episode_id} are unknown, so --max-tokens can't be kept"

    @property
    def exhausted(self) -> str | None:
        """Why no more episodes may start."""
        if self.max_cost is not None and self.cost >= self.max_cost:
            return f"it spent ${self.cost:.4g}, and --max-cost is ${self.max_cost:g}"
        if self.max_tokens is not None and self.tokens >= self.max_tokens:
            return f"it spent {self.tokens:,} tokens, and --max-tokens is {self.max_tokens:,}"
        return self._unknown

    @property
    def affordable(self) -> float:
        """How many episodes may be in flight: what is left buys this many, at the mean so far."""
        if not self:
            return inf
        if not self._episodes:
            return 1
        spending = (self.max_cost, self.cost), (self.max_tokens, self.tokens)
        counts = [ceil((most - used) * self._episodes / used) for most, used in spending if most is not None and used]
        return min(counts, default=self._episodes)
