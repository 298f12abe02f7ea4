"""Who fixed how many problems, and at what cost: the rungs of a loop, the cheapest first."""

from dataclasses import dataclass
from typing import get_args

from loopd.domain.caps import Caps
from loopd.domain.loops.learning import requests_of
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import NO_USAGE, Rung
from loopd.domain.loops.width import width_now
from loopd.domain.runs import Spending
from loopd.domain.state import State
from loopd.domain.text import one_line
from loopd.domain.usage import Usage
from loopd.protocol.rules import RungInfo
from loopd.views.cards import joined

_ORDER: tuple[Rung, ...] = get_args(Rung)
_WHO: dict[Rung, str] = {"fix": "the fixer", "rule": "learned rules", "worker": "the worker"}


@dataclass
class _Sum:
    runs: int = 0
    fixed: int = 0
    seconds: float = 0
    usage: Usage = NO_USAGE

    def add(self, runs: int, fixed: int, seconds: float, usage: Usage) -> None:
        self.runs, self.fixed, self.seconds = self.runs + runs, self.fixed + fixed, self.seconds + seconds
        if usage is not NO_USAGE:
            self.usage += usage


def has_ladder(loop: Loop) -> bool:
    return bool(loop.spec.fix or loop.spec.learn or loop.spec.escalate)


def rungs(loop: Loop) -> list[RungInfo]:
    spec = loop.spec
    names: dict[Rung, str | None] = {
        "fix": spec.fix,
        "rule": "learned rules" if spec.learn else None,
        "worker": spec.identity.worker or str(spec.identity),
    }
    sums: dict[tuple[Rung, str], _Sum] = {(rung, ""): _Sum() for rung, name in names.items() if name}
    sums |= {("escalate", str(identity)): _Sum() for identity in spec.escalate}
    for task in loop.plan.tasks.values():
        for run in task.runs:
            total = sums.get((run.rung, run.agent)) or sums.setdefault((run.rung, run.agent), _Sum())
            total.add(run.rung in ("worker", "escalate"), run.fixed * run.landed, run.seconds, run.usage)
    for _, request in requests_of(loop):
        sums["rule", ""].add(1, 0, request.seconds, request.usage)
    return [
        RungInfo(
            rung=rung,
            name=one_line(agent or names.get(rung) or "", 500),
            runs=total.runs,
            fixed=total.fixed,
            seconds=round(total.seconds, 3),
            usage=total.usage,
        )
        for (rung, agent), total in sorted(sums.items(), key=lambda each: _ORDER.index(each[0][0]))
    ]


def ladder_in_words(ladder: list[RungInfo]) -> str:
    """Empty until some rung has fixed a problem."""
    shares = [
        f"{each.fixed:,} by {one_line(each.name, 40) if each.rung == 'escalate' else _WHO[each.rung]}"
        for each in ladder
        if each.fixed
    ]
    return f"Fixed {', '.join(shares)}" if shares else ""


def workers_in_words(state: State, loop: Loop) -> tuple[str, str]:
    """How many are at work, and what holds the others back."""
    attempts = [attempt for attempt in loop.attempts.values() if not attempt.by_host]
    working = sum(attempt.ending is None for attempt in attempts)
    width = width_now(loop, state.of(Spending).of(loop.id), state.of(Caps))
    notes = [
        f"{len(attempts) - working} verifying" if len(attempts) > working else None,
        width.reason and f"at most {width.workers} {width.reason}",
    ]
    return f"{working} of {loop.spec.parallelism} workers at work", joined(notes)
