"""Asking for a rule, judging what is proposed, and applying a rule that was accepted."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from loopd.agents.prompts.rules import rule_writer_prompt
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.loops.attempts import AttemptEnded
from loopd.domain.loops.events import TasksAdded
from loopd.domain.loops.faults import after_run, is_blameless
from loopd.domain.loops.learning import (
    RuleApplied,
    RuleProposed,
    RuleWriterEnded,
    requests_of,
    standing_of,
)
from loopd.domain.loops.lessons import MOST_PROPOSALS_PER_REQUEST, Edit, Lesson, Place
from loopd.domain.loops.loop import Attempt, Ending, Loop
from loopd.domain.loops.plan import Task
from loopd.domain.state import Event, State
from loopd.domain.text import one_line, storable
from loopd.engine.loops.context import LoopContext
from loopd.engine.one_turn import OneTurn
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.tasks import finish_despite_cancellation
from loopd.verify.rules.kinds import places_of
from loopd.verify.rules.trying import RuleError, Target, require_reproduced, run_rule
from loopd.workspace.contents import TextFile, read_texts, with_texts

_FILES_SHOWN = 12
_FILES_TRIED = 40
_SAMPLES = 3
_SAMPLE_LINES = 8
_LINE_CHARACTERS = 300

Places = Mapping[str, Sequence[Place]]
"""By path from the root."""


async def ask_for_rule(context: LoopContext, key: str, run_id: str) -> None:
    """A second request goes to the first stronger agent, if there is one."""
    loop, engine, now = context.loop, context.engine, asyncio.get_running_loop().time
    lesson, turn, started = loop.lessons[key], OneTurn(), now()
    rejected = [(each.rule, why) for each in lesson.requests if (why := standing_of(loop, each).reason)]
    is_own = not (rejected and loop.spec.escalate)
    identity = loop.spec.identity if is_own else loop.spec.escalate[0]

    def ended(state: State) -> list[Event]:
        result, in_vain, consequences = turn.result, None, []
        if result.fault and not is_blameless(result.fault):  # The loop can do without a rule.
            in_vain = f"The rule writer failed: {one_line(result.fault.message, 400)}"
        else:
            moment = engine.clock.now()
            consequences = after_run(state, loop, identity, result, turn.usage, moment, replaceable=is_own)
        if result.status == "finished":
            said = one_line(result.text.strip()[-400:], 400)
            in_vain = f"No rule was proposed.{said and ' The rule writer said: '}{said}"
        seconds = now() - started
        return [
            RuleWriterEnded(loop_id=loop.id, lesson=key, seconds=seconds, usage=turn.usage, in_vain=in_vain),
            *consequences,
        ]

    try:
        workdir = await context.workdir()
        files, places = await _still_reported(context, workdir, key, most=_FILES_SHOWN)
        unfixed = [_edit(workdir, path, places[path][0].line, file.text) for path, file in files.items()]
        prompt = rule_writer_prompt(loop.spec.goal, lesson, unfixed, rejected)
        assignment = context.assignment(run_id, "rule_writer", identity)
        await turn.take(workdir, assignment, {"LOOPD_LOOP_ID": loop.id}, prompt)
    finally:
        await finish_despite_cancellation(engine.journal.transact(ended))


async def judge_proposal(context: LoopContext, run_id: str | None, rule: str) -> str | None:
    """Returns why the rule is rejected. An accepted one becomes a task at the front of the queue."""
    loop, rejection = context.loop, None
    key = _open_lesson(loop, run_id)
    lesson = loop.lessons[key]
    try:
        rule = await _tried(context, key, lesson, rule)
    except RuleError as error:
        rejection = str(error)

    def decide(_: State) -> list[Event]:
        _open_lesson(loop, run_id)
        if rejection:
            return [RuleProposed(loop_id=loop.id, lesson=key, rule=rule, rejection=rejection)]
        title = f"Apply the learned rule for {lesson.name}"
        task = Task(id=next(loop.plan.fresh_ids()), title=title, description=rule, origin="rule")
        return [
            TasksAdded(loop_id=loop.id, tasks=[task], first=True),
            RuleProposed(loop_id=loop.id, lesson=key, rule=rule, task_id=task.id),
        ]

    await context.engine.journal.transact(decide)
    return rejection


async def apply_rule(context: LoopContext, attempt: Attempt) -> None:
    """It only makes a tree, which is then merged and examined like a worker's."""
    loop, workdir, now = context.loop, await context.workdir(), asyncio.get_running_loop().time
    assert workdir.checkout is not None and attempt.before is not None
    [(key, request)] = [each for each in requests_of(loop) if each[1].task_id == attempt.task_id]
    started, shortfall, edited = now(), None, {}
    files, places = await _still_reported(context, workdir, key, tree=attempt.before)
    targets = [Target(file.text, places[path]) for path, file in files.items()]
    try:
        if targets:
            result = await run_rule(request.rule, loop.lessons[key], targets, context.engine.new_mark())
            pairs = zip(files.items(), result.texts, strict=True)
            edited = {path: file._replace(text=text) for (path, file), text in pairs if text != file.text}
    except RuleError as error:
        shortfall = str(error)
    after = await with_texts(workdir.checkout, attempt.before, edited) if edited else attempt.before
    name = f"{loop.id}/{attempt.run_id}"
    await workdir.checkout.keep({f"{name}/before": attempt.before, f"{name}/after": after})
    ending = Ending(
        finished=True,
        shortfall=shortfall,
        after=after,
        changed=bool(edited),
        files=list(map(storable, edited)),
        seconds=now() - started,
    )
    samples = list(islice(_first_edits(workdir, files, edited), _SAMPLES))
    await context.engine.journal.commit(
        RuleApplied(loop_id=loop.id, lesson=key, task_id=attempt.task_id, samples=samples),
        AttemptEnded(loop_id=loop.id, run_id=attempt.run_id, ending=ending),
    )


def _open_lesson(loop: Loop, run_id: str | None) -> str:
    for key, request in requests_of(loop):
        if request.run_id == run_id and standing_of(loop, request).status == "asked":
            if request.proposals < MOST_PROPOSALS_PER_REQUEST:
                return key
            raise Refusal("too_many", f"All {request.proposals} of your rules were rejected. End your turn.")
    raise Refusal("stale_run", "No more rules are wanted from this run. End your turn.")


async def _tried(context: LoopContext, key: str, lesson: Lesson, rule: str) -> str:
    """Returns the rule as it is stored."""
    workdir = await context.workdir()
    assert workdir.checkout is not None
    blobs = await workdir.checkout.read_blobs(fix.blob for fix in lesson.fixes)
    fixes = [fix for fix in lesson.fixes if fix.blob in blobs]
    old = [Target(blobs[fix.blob].decode(), fix.places) for fix in fixes]
    files, places = await _still_reported(context, workdir, key, most=_FILES_TRIED)
    left = [Target(file.text, places[path]) for path, file in files.items()]
    result = await run_rule(rule, lesson, [*old, *left], context.engine.new_mark())
    await asyncio.to_thread(require_reproduced, fixes, [each.text for each in old], result.texts[: len(old)])
    if left and result.texts[len(old) :] == [each.text for each in left]:
        raise RuleError("It reproduces the fixes, but matches nothing that is left. Make it more general.")
    return result.rule


async def _still_reported(
    context: LoopContext, workdir: Workdir, key: str, *, most: int | None = None, tree: str | None = None
) -> tuple[dict[str, TextFile], Places]:
    """The files with that kind of problem, but for those that a worker holds or that differ in `tree`."""
    loop, listing = context.loop, context.listing
    if listing is None or workdir.checkout is None:
        return {}, {}
    found = await asyncio.to_thread(places_of, key, listing.problems)
    held = {path for attempt in loop.attempts.values() for path in loop.task_of(attempt).files}
    moved = {change.path for change in await workdir.checkout.changes(listing.tree, tree or listing.tree)}
    places = {
        name: found[path]
        for path, name in zip(found, workdir.from_root(found), strict=True)
        if path not in held and name not in moved and not name.startswith("../")
    }
    spread = list(places)[:: max(1, len(places) // most)][:most] if most else places
    return await read_texts(workdir.checkout, listing.tree, spread), places


def _first_edits(
    workdir: Workdir, old: Mapping[str, TextFile], new: Mapping[str, TextFile]
) -> Iterator[Edit]:
    """Of each file, the lines from the first that differs until the two texts meet again."""
    for path, file in new.items():
        before, after = old[path].text.split("\n"), file.text.split("\n")
        same = next(
            (n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), len(before) - 1
        )
        spans = sorted(((a, b) for a in range(_SAMPLE_LINES) for b in range(_SAMPLE_LINES) if a + b), key=sum)
        meeting = (
            (a, b) for a, b in spans if before[same + a : same + a + 1] == after[same + b : same + b + 1]
        )
        gone, added = next(meeting, (1, 1))
        yield _edit(workdir, path, same + 1, old[path].text, gone, after[same : same + added])


def _edit(
    workdir: Workdir, path: str, line: int, text: str, length: int = 1, new: Sequence[str] = ()
) -> Edit:
    redact = Redactor(workdir.env)
    old_text, new_text = (
        "\n".join(redact(each)[:_LINE_CHARACTERS] for each in lines)
        for lines in (text.split("\n")[line - 1 : line - 1 + length], new)
    )
    return Edit(path=storable(workdir.relative([path])[0]), line=line, old=old_text, new=new_text)
