"""How fast one caller may make changes. The log only grows, so a runaway script must not fill the disk."""

from collections.abc import Hashable

from loopd.domain.errors import Refusal

MOST_IN_A_BURST = 2000
MOST_A_SECOND = 100


class Allowances:
    """A token bucket for each caller, kept as the moment at which it is full again."""

    def __init__(self) -> None:
        self._full_at: dict[Hashable, float] = {}

    def take(self, caller: Hashable, now: float) -> None:
        self._full_at = {key: moment for key, moment in self._full_at.items() if moment > now}
        full_at = self._full_at.get(caller, now) + 1 / MOST_A_SECOND
        if round((full_at - now) * MOST_A_SECOND) > MOST_IN_A_BURST:
            raise Refusal(
                "too_fast",
                f"Too many changes in a row: after {MOST_IN_A_BURST:,}, at most {MOST_A_SECOND} a second. "
                "Nothing was changed. Wait a second, then try again.",
            )
        self._full_at[caller] = full_at
