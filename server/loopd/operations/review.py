"""The user's say on findings, and on work that was done in isolation."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.inbox import Offer
from loopd.domain.isolation import Isolated, Isolations
from loopd.domain.loops.loop import Loops
from loopd.domain.review import FindingAccepted, Reviews, describe
from loopd.domain.text import count, one_line, storable
from loopd.engine.isolation import Isolation
from loopd.operations.dispatch import Call, handles
from loopd.protocol import review as rows
from loopd.protocol.review import Applied, ApplyParams, FindingParams, Folder, IsolatedParams
from loopd.protocol.rows import Done, Location


def _finding(call: Call, params: FindingParams) -> tuple[str, Finding]:
    for subject, findings in reversed(call.state.of(Reviews).findings.items()):
        for finding in findings:
            if finding.id == params.finding_id and params.subject in (None, subject):
                return subject, finding
    raise Refusal(
        "not_found", f"There is no finding `{one_line(params.finding_id)}`. `loopd status` lists them."
    )


@handles(rows.ACCEPT_FINDING)
async def accept_finding(call: Call, params: FindingParams) -> Done:
    subject, finding = _finding(call, params)
    await call.engine.journal.commit(FindingAccepted(subject=subject, finding_id=finding.id))
    return Done(message=f"Accepted {one_line(describe(finding))}")


@handles(rows.OPEN_FINDING)
async def open_finding(call: Call, params: FindingParams) -> Location:
    subject, finding = _finding(call, params)
    path = Path(call.state.of(Reviews).checkouts[subject], finding.path)
    if not path.is_file():
        raise Refusal(
            "not_found", f"{finding.path} is not there any more. The loop's diff shows what it held."
        )
    return Location(path=str(path), line=finding.line or 1)


def _isolated(call: Call, params: IsolatedParams) -> Isolated:
    wanted = params.subject or params.loop_id
    for isolated in reversed(call.state.of(Isolations).by_subject.values()):
        if isolated.subject == wanted and isolated.status != "open":
            raise Refusal("not_found", f"That work was {isolated.status} already.")
        if wanted in (None, isolated.subject) and isolated.status == "open":
            return isolated
    raise Refusal(
        "not_found", f"There is no isolated work{f' called `{one_line(wanted)}`' if wanted else ''}."
    )


@contextlib.asynccontextmanager
async def _at_rest(call: Call, isolated: Isolated, doing: str) -> AsyncIterator[list[str]]:
    """Refuses while it is at work, and keeps it so. Gives the files that only its verify command wrote."""
    await call.engine.make_room(isolated.worktree)
    if writer := call.state.writer_of(isolated.worktree):
        raise Refusal("already active", f"{writer.description} is still at work there. {writer.cure}.")
    async with call.engine.holding(isolated.worktree, doing):
        _isolated(call, IsolatedParams(subject=isolated.subject))  # the one before us may have closed it
        loop = call.state.of(Loops).by_id.get(isolated.subject)
        await call.engine.jobs.join(isolated.subject)
        yield loop.written_by_verify if loop else []


@handles(rows.APPLY_WORK)
async def apply_work(call: Call, params: ApplyParams) -> Applied:
    isolated, isolation = _isolated(call, params), call.engine.service(Isolation)
    doing = f"applying {isolated.branch}"
    async with _at_rest(call, isolated, doing) as ignore, call.engine.holding(isolated.source, doing):
        merge = await isolation.apply(isolated, ignore, skip_conflicts=params.skip_conflicts)
    changed, conflicts = list(map(storable, merge.changed)), list(map(storable, merge.conflicts))
    names = one_line(", ".join(conflicts[:5]))
    if conflicts and not params.skip_conflicts:
        offer = Offer(title="Apply the other files", tool="apply_work", args={"skip_conflicts": True})
        message = f"Your changes to {names} conflict, so nothing was applied. You can skip those files."
        raise Refusal("conflict", message, conflicts=conflicts, offers=[offer.model_dump()])
    left = (
        f"Left on the branch {isolated.branch}: {names}."
        if conflicts
        else f"The commits are on {isolated.branch}."
    )
    return Applied(
        message=f"Applied {count(len(changed), 'file')}. {left}",
        changed=changed,
        conflicts=conflicts,
    )


@handles(rows.OPEN_WORKTREE)
async def open_worktree(call: Call, params: IsolatedParams) -> Folder:
    isolated = _isolated(call, params)
    return Folder(folder=isolated.worktree, branch=isolated.branch)


@handles(rows.DISCARD_WORK)
async def discard_work(call: Call, params: IsolatedParams) -> Done:
    isolated = _isolated(call, params)
    async with _at_rest(call, isolated, f"discarding {isolated.branch}") as ignore:
        kept = await call.engine.service(Isolation).discard(isolated, ignore)
    return Done(message=f"Discarded {isolated.branch}. The work is saved as {kept}.")
