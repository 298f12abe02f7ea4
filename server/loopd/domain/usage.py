"""What agents spend, and the budgets that bound it."""

from pydantic import BaseModel


class Usage(BaseModel, frozen=True):
    tokens: int = 0
    cost: float | None = None
    """In dollars; None while no price is known."""
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            tokens=self.tokens + other.tokens,
            cost=round(sum(costs), 9) if costs else None,
            estimated=self.estimated or other.estimated,
        )


class Budget(BaseModel, frozen=True):
    cost: float | None = None
    tokens: int | None = None

    def spent_by(self, usage: Usage) -> str | None:
        """Which budget is used up, in words."""
        if self.cost is not None and (usage.cost or 0) >= self.cost:
            return f"the cost budget of ${self.cost:g} is spent (${usage.cost or 0:.4g})"
        if self.tokens is not None and usage.tokens >= self.tokens:
            return f"the budget of {self.tokens:,} tokens is spent ({usage.tokens:,})"
        return None

    def unmeasured_by(self, usage: Usage) -> str | None:
        """Which budget can't be enforced, given all that a finished turn reported."""
        if self.cost is not None and usage.cost is None:
            return "the agent gave no cost and its model has no known price, so the cost budget can't be kept"
        if self.tokens is not None and not usage.tokens:
            return "the agent reported no token counts, so the token budget can't be kept"
        return None
