"""Gathering what goes into a worker's prompt, and what its run leaves for later ones."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from loopd.agents.prompts.loops import EXAMPLE_CHARACTERS, Brief, Example, Place
from loopd.agents.prompts.patches import around
from loopd.domain.agents import Identity
from loopd.domain.errors import Refusal
from loopd.domain.loops.briefing_events import FixesProposed
from loopd.domain.loops.briefings import Briefings, Fix
from loopd.domain.loops.loop import Attempt, Ending
from loopd.domain.problems import Problem
from loopd.domain.review import Reviews
from loopd.domain.state import Event
from loopd.engine.checking.in_force import rules_for_task
from loopd.engine.identities import agent_for
from loopd.engine.loops.context import LoopContext
from loopd.engine.workdirs.workdir import Workdir

_MOST_EXAMPLES = 2
_MOST_RULES = 10
_MOST_FILES_IN_A_PATCH = 30


async def brief_for(context: LoopContext, attempt: Attempt, workdir: Workdir, identity: Identity) -> Brief:
    loop, engine = context.loop, context.engine
    task, output = loop.task_of(attempt), context.last_output()
    last = task.runs[-1] if task.runs else None
    is_exec = identity.worker or agent_for(identity, engine.config(), workdir.env).protocol == "exec"
    return Brief(
        output=output,
        rules=rules_for_task(loop, task),
        folder=str(workdir.folder),
        place=_place(context, attempt),
        sandbox=workdir.settings.sandbox,
        has_mcp=not is_exec,
        briefing=engine.state.of(Briefings).of(loop.id),
        findings=engine.state.of(Reviews).open(loop.id),
        examples=await _examples(context, workdir, output.problems_of(task)),
        last_patch=await _patch(workdir, last.before, last.after, last.files) if last else "",
    )


def proposed_fixes(
    context: LoopContext, attempt: Attempt, workdir: Workdir, brief: Brief, ending: Ending
) -> list[Event]:
    """For each rule that the run was given, the first place in a file that it changed."""
    task, fixes = context.loop.task_of(attempt), dict[str, Fix]()
    if task.origin != "problems" or not ending.finished:
        return []
    paths = dict(zip(task.files, workdir.from_root(task.files), strict=True))
    for problem in brief.output.problems_of(task):
        if problem.rule not in fixes and paths[problem.path] in ending.files and len(fixes) < _MOST_RULES:
            fixes[problem.rule] = Fix(
                rule=problem.rule,
                task_id=task.id,
                run_id=attempt.run_id,
                path=paths[problem.path],
                line=problem.line,
            )
    return [FixesProposed(loop_id=context.loop.id, fixes=list(fixes.values()))] if fixes else []


def _place(context: LoopContext, attempt: Attempt) -> Place:
    if attempt.worktree is None:
        return "branch" if context.loop.site.isolated else "checkout"
    return "lent" if Path(context.loop.task_of(attempt).worktree or "").is_absolute() else "throwaway"


async def _examples(context: LoopContext, workdir: Workdir, problems: Sequence[Problem]) -> list[Example]:
    """One for each of the commonest rules first. A change that the guard has remarked on is no example."""
    loop, state = context.loop, context.engine.state
    known = state.of(Briefings).of(loop.id).fixes
    doubtful = {finding.path for finding in state.of(Reviews).of(loop.id)}
    per_rule = [
        [fix for fix in reversed(known.get(rule, ())) if fix.path not in doubtful and fix.verified_run(loop)]
        for rule, _ in Counter(problem.rule for problem in problems).most_common(_MOST_RULES)
    ]
    candidates = [(fix, fix.verified_run(loop)) for each in zip_longest(*per_rule) for fix in each if fix]
    examples: dict[str, Example] = {}
    for fix, run in candidates[: 3 * _MOST_EXAMPLES]:
        assert run is not None
        patch = around(await _patch(workdir, run.before, run.after, [fix.path]), fix.line, EXAMPLE_CHARACTERS)
        if patch:
            rules = dict.fromkeys([examples[patch].rule, fix.rule] if patch in examples else [fix.rule])
            examples[patch] = Example(", ".join(rules), patch)
        if len(examples) == _MOST_EXAMPLES:
            break
    return list(examples.values())


async def _patch(workdir: Workdir, before: str | None, after: str | None, paths: Sequence[str]) -> str:
    if workdir.checkout and before and after and paths:
        with contextlib.suppress(Refusal):  # A worker can do without it.
            patch = await workdir.checkout.diff(before, after, paths[:_MOST_FILES_IN_A_PATCH])
            return patch.decode(errors="replace")
    return ""
