"""Turning what an agent reports, in whatever form, into spend since the last report."""

from collections.abc import Callable

import genai_prices

from loopd.agents.acp.messages import Json, whole
from loopd.domain.usage import Usage


def price(model: str | None, *, fresh: int, output: int, read: int = 0, written: int = 0) -> float | None:
    """`fresh` input is that which was neither read from the cache nor written to it."""
    if not model:
        return None
    tokens = genai_prices.Usage(
        input_tokens=fresh + read + written,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    try:
        return float(genai_prices.calc_price(tokens, model.rpartition("/")[2].partition("[")[0]).total_price)
    except (LookupError, ValueError):
        return None


class Meter:
    """The accounts of one agent process. Estimates are told at once, and corrected when figures come.

    The spend so far is `_settled`, plus `_priced_here`, plus `_calls`.
    """

    def __init__(self, spent: Callable[[Usage], None]) -> None:
        self.model: str | None = None
        self.is_exact = False
        """Every model call is reported through `count`, so nothing else may be counted."""
        self._spent = spent
        self._told = Usage()
        self._settled = Usage()
        """What no later report can change."""
        self._priced_here = Usage()
        """Finished turns whose cost the agent has not given, and may yet include in its total."""
        self._calls: list[Usage] = []
        """An estimate for each model call of this turn."""
        self._running_total: float | None = 0.0
        self._turn_has_cost = False
        self._total_only_set_the_base = False

    def count(self, usage: Usage) -> None:
        if usage.tokens or usage.cost is not None:
            self._spent(usage)

    def start_from(self, total: float | None) -> None:
        """What a loaded session had cost before this process. While unknown, turns are priced here."""
        self._running_total = total

    def estimate_call(self, context_size: int, *, same_call: bool) -> None:
        """A model call costs about as many tokens as the context holds after it."""
        if self._calls and context_size == self._calls[-1].tokens:
            return
        if same_call and self._calls:
            self._calls.pop()
        cached = min(context_size, self._calls[-1].tokens) if self._calls else 0
        cost = price(self.model, fresh=context_size - cached, read=cached, output=0)
        self._calls.append(Usage(tokens=context_size, cost=cost))

    def take_running_total(self, total: float) -> None:
        """The agent's own cost replaces every price that was worked out here."""
        before, self._running_total = self._running_total, total
        if before is None and any(call.cost for call in self._calls):
            self._total_only_set_the_base = True
            return
        # A total that falls has started again from nothing.
        self._settled += Usage(cost=total - before if before and total >= before else total)
        self._turn_has_cost = True
        self._priced_here = Usage()
        self._calls = [Usage(tokens=call.tokens) for call in self._calls]

    def end_turn(self, figures: Json, *, partial: bool = False) -> None:
        """`figures` are ACP's, or empty. `partial` ones may leave out model calls."""
        fresh, output = whole(figures.get("inputTokens")), whole(figures.get("outputTokens"))
        read, written = whole(figures.get("cachedReadTokens")), whole(figures.get("cachedWriteTokens"))
        turn = sum(self._calls, Usage(estimated=True))
        if tokens := whole(figures.get("totalTokens")) or fresh + output + read + written:
            # Agents differ on whether input includes the cache, and output the thoughts; the total tells.
            fresh = max(0, min(fresh, tokens - output - read - written))
            output = max(0, tokens - fresh - read - written)
            cost = price(self.model, fresh=fresh, output=output, read=read, written=written)
            turn = Usage(tokens=tokens, cost=None if self._turn_has_cost else cost, estimated=partial)
        self._settled += Usage(tokens=turn.tokens)
        self._priced_here += Usage(cost=turn.cost)
        if self._total_only_set_the_base:  # no later total will include what was priced so far
            self._settled, self._priced_here = self._settled + self._priced_here, Usage()
        self._calls = []
        self.tell(estimated=turn.estimated, priced=self._turn_has_cost or turn.cost is not None)
        self._turn_has_cost = self._total_only_set_the_base = False

    def tell(self, *, estimated: bool, priced: bool = False) -> None:
        """Passes on the difference between the spend so far and what was last told. Free is a price too."""
        now = sum(self._calls, self._settled + self._priced_here)
        tokens, cost = now.tokens - self._told.tokens, 0.0 if priced else None
        if now.cost != self._told.cost:
            cost = round((now.cost or 0) - (self._told.cost or 0), 9)
        self._told = now
        if not self.is_exact:
            self.count(Usage(tokens=tokens, cost=cost, estimated=estimated and bool(tokens or cost)))
