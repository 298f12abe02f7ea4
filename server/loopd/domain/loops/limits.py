"""The limits that stop a loop before it is done."""

from collections.abc import Sequence

from loopd.domain.caps import Caps
from loopd.domain.evidence import unsettled_in_words
from loopd.domain.loops.loop import DEFAULT_ITERATIONS, Loop
from loopd.domain.loops.steps import (
    Stop,
)
from loopd.domain.text import count, duration
from loopd.domain.usage import Usage


def spent_budget(loop: Loop, usage: Usage, caps: Caps) -> str | None:
    """Why even the workers that are running must stop."""
    limits = loop.spec.limits
    if limits.time_budget is not None and loop.effort.seconds >= limits.time_budget:
        return f"the time budget of {duration(limits.time_budget)} is spent"
    return caps.spent() or limits.budget().spent_by(usage)


def reached_limit(loop: Loop, usage: Usage, caps: Caps) -> str | None:
    """Why no other worker may start."""
    cap, used = loop.spec.limits.max_iterations, _iterations_used(loop)
    if capped := caps.reached(used):
        return capped
    if cap is not None and used >= cap:
        return f"the cap of {count(cap, 'iteration')} is reached"
    if cap is None and loop.effort.fruitless >= DEFAULT_ITERATIONS:
        return f"{DEFAULT_ITERATIONS} iterations neither removed a problem nor completed a task of yours"
    return spent_budget(loop, usage, caps)


def stop_at_limit(loop: Loop, usage: Usage, caps: Caps) -> Stop | None:
    if limit := reached_limit(loop, usage, caps):
        is_users_cap = limit == caps.reached(_iterations_used(loop))
        cure = (
            "Only your config.toml can raise it." if is_users_cap else "Resume with a higher limit to go on."
        )
        awaited = f" It was waiting, because {loop.wait.message}" if loop.wait else ""
        return Stop("limit_reached", f"{limit[0].upper()}{limit[1:]}. {cure}{awaited}")
    if (idle := loop.effort.no_progress) >= loop.spec.limits.max_no_progress:
        last = f" Last: {loop.recent_notes[-1]}" if loop.recent_notes else ""
        return Stop("no_progress", f"{count(idle, 'iteration')} in a row made no progress.{last}")
    return None


def _iterations_used(loop: Loop) -> int:
    return loop.effort.counted + sum(not attempt.by_host for attempt in loop.attempts.values())


def stop_unsettled(paths: Sequence[str]) -> Stop:
    cure = "End what writes them or have git ignore them, then resume."
    return Stop("blocked", f"No pass counts, because {unsettled_in_words(paths)}. {cure}")
