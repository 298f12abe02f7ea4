"""Running an isolated goal's checks in the checkout to which its work was applied."""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.evidence import Evidence, all_passed, verdict_of
from loopd.domain.goals.events import GoalApplied
from loopd.domain.goals.outcomes import notice
from loopd.domain.state import Event
from loopd.engine.checking.examine import MOST_SECONDS_WAITED, Examiner
from loopd.engine.goals.context import GoalContext, checks_of


async def check_applied(context: GoalContext, source: Path) -> Evidence | None:
    """None when they took too long to wait for."""
    goal, contract, engine, evidence = context.goal, context.goal.contract, context.engine, None

    def moved(folder: str) -> Path:
        path = Path(folder)
        return (
            source / path.relative_to(contract.checkout) if path.is_relative_to(contract.checkout) else path
        )

    await engine.journal.commit(GoalApplied(goal_id=goal.id, passes=None))
    env = engine.environment(goal.id, goal.environment)
    with contextlib.suppress(TimeoutError, Refusal):
        async with asyncio.timeout(MOST_SECONDS_WAITED):
            workdir = await context.workshop.workdirs.open(
                goal.id, moved(contract.workdir), env, contract.settings
            )
            own = checks_of(contract, workdir)[: len(contract.checks)]
            checks = [replace(check, folder=str(moved(contract.check_cwd))) for check in own]
            evidence = await Examiner(context.examiner.byproducts.paths).examine(workdir, checks)
    if evidence:
        events: list[Event] = [GoalApplied(goal_id=goal.id, passes=verdict_of(evidence))]
        if goal.completion and not all_passed(evidence.results):
            news = "Its checks passed on its branch, but they fail in your checkout, where it was applied."
            events.append(notice(goal, "fails_as_applied", news, "get_goal_report"))
        await engine.journal.commit(*events)
    return evidence
