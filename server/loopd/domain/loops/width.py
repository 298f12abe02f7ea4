"""How many workers a loop may have: on this machine, and just now."""

from typing import NamedTuple

from loopd.domain.caps import Caps
from loopd.domain.loops.loop import Loop
from loopd.domain.text import count
from loopd.domain.usage import Usage

FIRST_WAVE = 3
_SHARE_OF_WHAT_IS_FREE = 0.8


class Width(NamedTuple):
    workers: int
    reason: str | None = None
    """Why it is less than was asked for."""


class Room(NamedTuple):
    """In bytes."""

    free: int
    per_worker: int

    def holds(self) -> int:
        return int(self.free * _SHARE_OF_WHAT_IS_FREE) // max(1, self.per_worker)


def width_that_fits(asked: int, disk: Room, memory: Room) -> Width:
    """One worker needs no worktree. An agent's memory is only a guess, so it never denies the first few."""
    by_disk, by_memory = max(1, disk.holds()), max(FIRST_WAVE, memory.holds())
    workers = min(asked, by_disk, by_memory)
    if workers == asked:
        return Width(asked)
    room, taker, what = (disk, "worktree", "disk") if workers == by_disk else (memory, "agent", "memory")
    return Width(
        workers,
        f"The loop runs {count(workers, 'worker')} at once, not {asked}: each {taker} takes about "
        f"{_size(room.per_worker)} of {what}, and {_size(room.free)} is free.",
    )


def width_now(loop: Loop, usage: Usage, caps: Caps) -> Width:
    """Many agents report their spend only as a run ends, so no more start than the budgets can pay for."""
    asked, limits, effort = loop.spec.parallelism, loop.spec.limits, loop.effort
    budgets = [
        (limits.cost_budget, usage.cost, effort.paid.cost),
        (limits.token_budget, usage.tokens, effort.paid.tokens),
        (caps.cost_per_day if loop.spec.can_plan else None, caps.cost_today, effort.paid.cost),
    ]
    widths = [Width(asked)]
    if loop.spec.learn and loop.burndown.problems and not effort.counted:
        widths.append(Width(FIRST_WAVE, "until there are fixes to learn from"))
    for budget, spent, paid in budgets:
        if budget is not None and not effort.paid_runs:
            widths.append(Width(FIRST_WAVE, "until a run shows what one costs"))
        elif budget is not None and paid:
            affordable = int(round((budget - (spent or 0)) / (paid / effort.paid_runs), 6))
            widths.append(Width(max(1, affordable), "since the budget would not pay for more"))
    return min(widths, key=lambda width: width.workers)


def _size(number: int) -> str:
    return f"{number / 1e9:,.1f} GB" if number >= 1e9 else f"{max(1, round(number / 1e6))} MB"
