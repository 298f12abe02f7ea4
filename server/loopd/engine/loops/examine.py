"""Gathering the evidence on a loop's tree: what verify and the guard make of it."""

import re
from dataclasses import replace

from loopd.agents.exec import with_files
from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.loops.events import LoopFilesReclaimed, LoopWarned, TaskMoved
from loopd.domain.loops.judge import Evidence, judge
from loopd.domain.loops.loop import Attempt, Loop
from loopd.domain.review import Reviews
from loopd.domain.state import Event
from loopd.domain.text import count, one_line
from loopd.engine.isolation import Isolation
from loopd.engine.loops.authorship import asked_for, guard_from_now, present_findings, publication
from loopd.engine.loops.bench import Bench, Checked
from loopd.engine.loops.context import LoopContext
from loopd.engine.loops.landing import merge_attempt, set_aside_if_worse
from loopd.processes.spawn import CANNOT_RUN
from loopd.verify.runner import ShellResult
from loopd.workspace.checkout import Head

_ALARMING = re.compile(r"Traceback \(most|(?i:\b(?:crash|panic|fatal|internal error|segmentation))")


async def examine(context: LoopContext, attempt: Attempt | None = None, *, fresh: bool = False) -> None:
    """Look at the tree and commit what that means, for the attempt too if there is one."""
    loop, engine = context.loop, context.engine
    async with context.tree_lock:
        bench = await context.bench()
        await require_same_branch(loop, bench)
        evidence = Evidence()
        if attempt and attempt.ending:
            evidence = Evidence(
                touched=bench.relative(attempt.ending.files), conflict=await merge_attempt(context, attempt)
            )
        if attempt and loop.spec.task_verify and loop.task_of(attempt).origin not in ("guard", "verify"):
            evidence = replace(evidence, task_verify_failure=await _verify_task(context, attempt, evidence))
            # Only the full command can tell whether a file of its own that was just merged is work.
            in_doubt = attempt.worktree and bench.byproducts.edited().keys() - bench.byproducts.renewed
            checked = await _verify(context) if in_doubt else None
        else:
            checked = await _verify(context, fresh=fresh)
        reclaimed = sorted(bench.byproducts.released.intersection(loop.written_by_verify))
        evidence = replace(
            evidence, touched=[*evidence.touched, *bench.relative(reclaimed)], reclaimed=reclaimed
        )
        findings = await _findings(context, attempt)
        evidence = _weigh(context, evidence, checked, findings)
        if (
            attempt
            and not evidence.conflict
            and (set_aside := await set_aside_if_worse(context, attempt, evidence))
        ):
            checked, findings = await _verify(context), await _findings(context, attempt)
            evidence = _weigh(context, Evidence(set_aside=set_aside), checked, findings)
        guarded: list[Event] = []
        if attempt and attempt.ending:
            asked = asked_for(loop.task_of(attempt), attempt.ending.files, findings)
            if (asked or loop.site.isolated) and _completes(loop, attempt, evidence):
                guarded = await guard_from_now(context, asked, findings)
                await _record_on_branch(context, attempt)

        def conclude(_: object) -> list[Event]:
            events = warnings_from(loop.id, loop.written_by_verify, bench, checked)
            if findings != engine.state.of(Reviews).of(loop.id):
                events.append(publication(loop, findings))
            return events + guarded + judge(loop, evidence, attempt)

        await engine.journal.transact(conclude)


async def require_same_branch(loop: Loop, bench: Bench) -> None:
    if bench.checkout is None:
        if loop.site.base_tree:
            raise Refusal("invalid_workdir", f"{loop.site.checkout} is no longer a git checkout.")
        return
    head = await bench.checkout.head()
    require_no_operation(head)
    if head.branch != loop.site.branch:
        was, now = (name or "a detached HEAD" for name in (loop.site.branch, head.branch))
        raise Refusal(
            "invalid_workdir", f"The branch changed from {was} to {now}. Resume on the one you mean."
        )


def require_no_operation(head: Head) -> None:
    if head.operation:
        raise Refusal("invalid_workdir", f"A git {head.operation} is under way. Finish or abort it first.")


def require_runnable(result: ShellResult, name: str = "The verify command", cure: str = "") -> None:
    if result.exit_code in CANNOT_RUN:
        said = one_line(result.output.strip().rpartition("\n")[2]) or "no output"
        message = (
            f"{name} can't start (exit {result.exit_code}: {said}). Check its name and your PATH. {cure}"
        )
        raise Refusal("verify_unrunnable", message.strip())


def warnings_from(loop_id: str, known: list[str], bench: Bench, checked: Checked | None) -> list[Event]:
    events: list[Event] = []
    if written := sorted(filter(str.isprintable, bench.byproducts.paths.difference(known))):
        names = ", ".join(written[:3]) + (
            f" and {count(len(written) - 3, 'more file')}" if written[3:] else ""
        )
        text = (
            f"The verify command writes {names}, so Loopd leaves that out of progress, its cache and diffs."
        )
        events.append(LoopWarned(loop_id=loop_id, text=text, written_by_verify=written))
    if released := sorted(bench.byproducts.released.intersection(known)):
        events.append(LoopFilesReclaimed(loop_id=loop_id, paths=released))
    if checked and checked.contradicts_cache:
        text = (
            "The verify command is flaky, or reads ignored files: it gave two verdicts for one tree. "
            "It is no longer cached, and a pass must repeat."
        )
        events.append(LoopWarned(loop_id=loop_id, text=text, flaky=True))
    return events


def _weigh(
    context: LoopContext, evidence: Evidence, checked: Checked | None, findings: list[Finding]
) -> Evidence:
    earlier = {finding.id for finding in context.engine.state.of(Reviews).open(context.loop.id)}
    still_open = [finding for finding in findings if finding.status == "open"]
    new = [finding for finding in still_open if finding.id not in earlier]
    evidence = replace(evidence, open_findings=still_open, new_findings=new)
    if checked is None:
        return evidence
    reading = checked.reading
    exits_with_its_count = checked.shell.exit_code == len(reading.problems) % 256
    return replace(
        evidence,
        verdict=checked.verdict,
        problems=checked.problems,
        crashed=reading.crashed and not exits_with_its_count,
        alarming=not reading.problems and bool(_ALARMING.search(checked.shell.output[-20_000:])),
        masked=reading.masked,
    )


async def _verify(context: LoopContext, *, fresh: bool = False) -> Checked:
    spec = context.loop.spec
    bench = await context.bench()
    return await bench.verify(spec.verify_command, context.env, spec.limits.verify_timeout, fresh=fresh)


async def _verify_task(context: LoopContext, attempt: Attempt, evidence: Evidence) -> str | None:
    spec, bench = context.loop.spec, await context.bench()
    if evidence.conflict or not spec.task_verify:
        return None
    files = [
        path
        for path in context.loop.task_of(attempt).files or evidence.touched
        if (bench.folder / path).exists()
    ]
    result, _ = await bench.shell(
        with_files(spec.task_verify, files), context.env, spec.limits.verify_timeout
    )
    await bench.snapshot()
    require_runnable(result, "The task's verify command")
    tail = one_line(result.output[-400:], 400)
    return f"The task's verify command exited with {result.exit_code}: {tail}" if result.exit_code else None


async def _findings(context: LoopContext, attempt: Attempt | None) -> list[Finding]:
    loop = context.loop
    # Without an attempt, the changes are those of a run that was interrupted.
    tasks = [loop.task_of(attempt)] if attempt else [loop.plan.tasks[key] for key in loop.plan.first]
    return await present_findings(context, tasks)


def _completes(loop: Loop, attempt: Attempt, evidence: Evidence) -> bool:
    moves = (event for event in judge(loop, evidence, attempt) if isinstance(event, TaskMoved))
    return any(move.task_id == attempt.task_id and move.status == "completed" for move in moves)


async def _record_on_branch(context: LoopContext, attempt: Attempt) -> None:
    task = context.loop.task_of(attempt)
    message = f"{task.title}\n\n{task.description}".strip()
    if context.loop.site.isolated:
        bench = await context.bench()
        await context.engine.service(Isolation).record(context.loop.id, message, bench.byproducts.paths)
        await bench.snapshot()  # The user's commits may have come in, and are not the next worker's.
