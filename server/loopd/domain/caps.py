"""The limits in the user's own configuration that no option, job or repository can raise."""

from collections.abc import Mapping

from pydantic import Field

from loopd.domain.state import Section
from loopd.domain.text import count

DAY_SECONDS = 86_400


class Caps(Section):
    """They come from outside the log, so the engine reads them again after each commit and stores nothing."""

    max_iterations: int | None = Field(default=None, exclude=True)
    cost_per_day: float | None = Field(default=None, exclude=True)
    cost_today: float = Field(default=0, exclude=True)
    """Dollars in the last 24 hours, over all repositories. It is added up only while there is a cap."""

    def spent(self) -> str | None:
        """Why no agent may work now."""
        if self.cost_per_day is None or self.cost_today < self.cost_per_day:
            return None
        return (
            f"your cap of ${self.cost_per_day:g} a day (caps.cost_per_day) is spent: "
            f"${self.cost_today:.2f} in the last 24 hours"
        )

    def reached(self, iterations: int) -> str | None:
        """Why a loop or goal that has had this many iterations or turns may not start another."""
        if self.max_iterations is not None and iterations >= self.max_iterations:
            return f"your cap of {count(self.max_iterations, 'iteration')} (caps.max_iterations) is reached"
        return self.spent()


def minute_of(moment: float) -> int:
    return int(moment // 60)


def within_a_day(cost_by_minute: Mapping[int, float], now: float) -> dict[int, float]:
    first = minute_of(now - DAY_SECONDS)
    return {minute: cost for minute, cost in cost_by_minute.items() if minute >= first}


def cost_in_a_day(cost_by_minute: Mapping[int, float], now: float) -> float:
    return round(sum(within_a_day(cost_by_minute, now).values()), 9)
