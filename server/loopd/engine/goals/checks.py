"""Judging a proposal: the guard, then the checks, always afresh."""

from dataclasses import dataclass, field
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
from loopd.engine.goals.site import Site, commands_ran, environment_of
from loopd.engine.runs import Runs
from loopd.verify.runner import run_shell
from loopd.workspace.trees import Change

_TIMEOUT_SECONDS = 1800
_OUTPUT_CHARACTERS = 12_000
_MOST_ROUNDS = 3


@dataclass(frozen=True)
class _Round:
    tree: str | None
    """As the round left it."""
    findings: list[Finding] = field(default_factory=list)
    failed: list[CheckResult] = field(default_factory=list)
    changes: list[Change] | None = None
    """Set when the checks passed on files that changed under them. Only git can say which."""
    worker_was_busy: bool = False

    def only_repeats(self, earlier: "_Round") -> bool:
        """Whether the changes are the checks' own: a report, say, that they write every time."""
        rewritten = {change.old_path for change in self.changes or () if change.status != "added"}
        return not self.worker_was_busy and rewritten <= {change.path for change in earlier.changes or ()}


async def examine(engine: Engine, goal: Goal, proposal: Proposal) -> None:
    site = Site(engine, goal)
    try:
        last, unsettled = await _settle(engine, goal, proposal, site)
        if not last.failed and not last.findings and unsettled is None:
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
    await engine.journal.transact(
        lambda _: judge(goal, proposal.id, last.failed, last.findings, last.tree, unsettled)
    )


async def _settle(
    engine: Engine, goal: Goal, proposal: Proposal, site: Site
) -> tuple[_Round, list[str] | None]:
    """A pass counts only for files that held still. If they never do, also returns those that changed."""
    last = await _try(engine, goal, proposal, site)
    for _ in range(_MOST_ROUNDS - 1):
        if last.changes is None:
            break
        earlier, last = last, await _try(engine, goal, proposal, site)
        if last.only_repeats(earlier):
            return last, None
    return last, None if last.changes is None else [change.path for change in last.changes]


async def _try(engine: Engine, goal: Goal, proposal: Proposal, site: Site) -> _Round:
    run = engine.service(Runs).by_id(goal.turn.run_id) if goal.turn else None
    started = engine.clock.now()
    before = await site.look()
    if findings := await site.guard(before):
        return _Round(before.tree, findings)
    failed = await _failing_checks(engine, goal, proposal)
    after = await site.look()
    if after == before:
        return _Round(after.tree, failed=failed)
    findings = await site.guard(after)
    if failed or findings:
        return _Round(after.tree, findings, failed)
    busy = (run is not None and run.last_activity_at > started) or commands_ran(engine.state, goal, started)
    return _Round(after.tree, changes=await site.changes(before.tree, after.tree), worker_was_busy=busy)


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
