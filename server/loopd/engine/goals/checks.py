"""Judging a proposal: the guard, then the checks, always afresh."""

from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.goals.model import CheckResult, Goal, Proposal
from loopd.domain.goals.outcomes import block
from loopd.domain.goals.verdicts import judge
from loopd.domain.text import excerpt, one_line, plain
from loopd.domain.turns import TranscriptEntry
from loopd.engine.core import Engine
from loopd.engine.documents import Documents, Transcript
from loopd.engine.goals.site import Sight, Site, environment_of
from loopd.engine.runs import Runs
from loopd.verify.runner import run_shell

_TIMEOUT_SECONDS = 1800
_OUTPUT_CHARACTERS = 12_000


async def examine(engine: Engine, goal: Goal, proposal: Proposal) -> None:
    site = Site(engine, goal)
    try:
        failed, findings, sight, raced = await _try(engine, goal, proposal, site)
        if raced:
            failed, findings, sight, _ = await _try(engine, goal, proposal, site)
        if not failed and not findings:
            await site.record_on_branch(f"{goal.contract.name}\n\n{proposal.summary}")
    except (Refusal, OSError) as error:
        reason = f"its checks can't be run: {error}"
        await engine.journal.transact(
            lambda _: (
                block(goal, "fault", reason, "Mend that, then retry the goal.")
                if goal.proposal == proposal
                else []
            )
        )
        return
    await engine.journal.transact(lambda _: judge(goal, proposal.id, failed, findings, sight.tree))


async def _try(
    engine: Engine, goal: Goal, proposal: Proposal, site: Site
) -> tuple[list[CheckResult], list[Finding], Sight, bool]:
    """The last value says that the checks passed, but on files that the worker may have been changing."""
    before = await site.look()
    if findings := await site.guard(before):
        return [], findings, before, False
    run = engine.service(Runs).by_id(goal.turn.run_id) if goal.turn else None
    started = engine.clock.now()
    failed = await _failing_checks(engine, goal, proposal)
    after = await site.look()
    if after == before:
        return failed, [], after, False
    findings = await site.guard(after)
    worker_was_busy = run is not None and run.last_activity_at > started
    return failed, findings, after, worker_was_busy and not failed and not findings


async def _failing_checks(engine: Engine, goal: Goal, proposal: Proposal) -> list[CheckResult]:
    contract, documents = goal.contract, engine.service(Documents)
    timeout = engine.config(Path(contract.checkout)).limits.verify_timeout or _TIMEOUT_SECONDS
    failed = []
    for number, command in enumerate(contract.checks, 1):
        document = f"{goal.id}/{proposal.id}-{number}.log"
        path = documents.create(document)
        result = await run_shell(
            command,
            cwd=Path(contract.check_cwd),
            env=environment_of(engine, goal),
            mark=engine.new_mark(),
            log_path=path,
            timeout=timeout,
        )
        news = f"The check `{one_line(command)}` exited with {result.exit_code}."
        Transcript(engine, goal.transcript).add(TranscriptEntry(role="host", content=news))
        if result.exit_code:
            failed.append(
                CheckResult(
                    command=command,
                    exit_code=result.exit_code,
                    output=plain(excerpt(result.output, _OUTPUT_CHARACTERS)),
                    document=document,
                    log_path=str(path),
                )
            )
    share = _OUTPUT_CHARACTERS // max(1, len(failed))
    return (
        [each.model_copy(update={"output": excerpt(each.output, share)}) for each in failed]
        if failed[1:]
        else failed
    )
