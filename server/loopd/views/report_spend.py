"""Where a loop's money and time went, and what each rung fixed for it."""

from collections.abc import Sequence

from loopd.domain.loops.learning import requests_of
from loopd.domain.loops.loop import Loop
from loopd.domain.loops.plan import RunRecord
from loopd.domain.markdown import markdown_text
from loopd.domain.text import duration
from loopd.domain.usage import Usage
from loopd.views.cards import spend

_RUNGS = {"fix": "The fixer", "rule": "Learned rules", "worker": "The worker", "escalate": "Escalated to"}


def spend_section(loop: Loop, total: Usage) -> str:
    runs = [run for task in loop.plan.tasks.values() for run in task.runs]
    by_rung: dict[tuple[str, str], list[RunRecord]] = {}
    for run in sorted(runs, key=lambda run: list(_RUNGS).index(run.rung)):
        by_rung.setdefault((run.rung, run.agent), []).append(run)
    writing = sum((request.usage for _, request in requests_of(loop)), Usage())
    if spend(writing):
        by_rung.setdefault(("rule", ""), [])
    rows = [
        _row(f"{_RUNGS[rung]} {agent}".strip(), own, writing if rung == "rule" else usage_of(own))
        for (rung, agent), own in by_rung.items()
    ]
    if spend(rest := _less(total, usage_of(runs) + writing)):
        name = "Planning, review and runs under way" if loop.attempts else "Planning and review"
        rows.append([name, "", "", "", markdown_text(spend(rest))])
    if len(rows) > 1:
        rows.append(_row("In all", runs, total))
    elif not (rows and (spend(total) or loop.burndown.curve)):
        return ""
    table = [["Who", "Attempts", "Problems fixed", "Time", "Spend"], ["---"] * 5, *rows]
    if not loop.burndown.curve:
        table = [row[:2] + row[3:] for row in table]
    return "\n".join(["## Spend\n", *(f"| {' | '.join(row)} |" for row in table)])


def usage_of(runs: Sequence[RunRecord]) -> Usage:
    return sum((run.usage for run in runs if run.usage.tokens or run.usage.cost), Usage())


def _row(name: str, runs: Sequence[RunRecord], usage: Usage) -> list[str]:
    is_free = all(run.rung == "fix" for run in runs)
    return [
        markdown_text(name),
        f"{len(runs):,}",
        f"{sum(run.fixed for run in runs if run.landed):,}",
        duration(sum(run.seconds for run in runs)),
        markdown_text(spend(usage)) or ("free" if is_free else "not recorded"),
    ]


def _less(total: Usage, part: Usage) -> Usage:
    cost = round((total.cost or 0) - (part.cost or 0), 6)
    return Usage(tokens=max(0, total.tokens - part.tokens), cost=max(0, cost), estimated=total.estimated)
