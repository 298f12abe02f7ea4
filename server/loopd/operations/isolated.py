"""The user's say on work that was done in isolation."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.evidence import Evidence, verdict_of
from loopd.domain.goals.model import Goals
from loopd.domain.inbox import Offer
from loopd.domain.isolation import Isolated, Isolations
from loopd.domain.loops.loop import Loops
from loopd.domain.text import count, one_line, storable
from loopd.engine.goals.appraisal import check_applied
from loopd.engine.loops.appraisal import verify_applied
from loopd.engine.shipping.resting import at_rest
from loopd.operations.dispatch import Call, handles
from loopd.protocol import review as rows
from loopd.protocol.review import Applied, ApplyParams, Folder, IsolatedParams
from loopd.protocol.rows import Done
from loopd.protocol.shipping import OPEN_PULL_REQUEST, Proposed, PullRequestInfo, PullRequestParams


def _isolated(call: Call, params: IsolatedParams, *, also_applied: bool = False) -> Isolated:
    wanted = params.subject or params.loop_id
    for isolated in reversed(call.state.of(Isolations).by_subject.values()):
        if wanted not in (None, isolated.subject) or not call.caller.sees(isolated.owner):
            continue
        if isolated.status == "open" or (also_applied and isolated.status == "applied"):
            return isolated
        if wanted:
            raise Refusal("not_found", f"That work was {isolated.status} already.")
    raise Refusal(
        "not_found", f"There is no isolated work{f' called `{one_line(wanted)}`' if wanted else ''}."
    )


@contextlib.asynccontextmanager
async def _at_rest(call: Call, isolated: Isolated, doing: str) -> AsyncIterator[list[str]]:
    async with at_rest(call.engine, isolated, doing) as ignore:
        _isolated(call, IsolatedParams(subject=isolated.subject))  # the one before us may have closed it
        yield ignore


@handles(rows.APPLY_WORK)
async def apply_work(call: Call, params: ApplyParams) -> Applied:
    isolated, isolation = _isolated(call, params), call.services.isolation
    doing = f"applying {isolated.branch}"
    async with _at_rest(call, isolated, doing) as ignore, call.engine.holding(isolated.source, doing):
        merge = await isolation.apply(isolated, ignore, skip_conflicts=params.skip_conflicts)
        evidence = await _examine_result(call, isolated) if merge.applied else None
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
    verified = verdict_of(evidence)
    verdict = {
        True: "The checks pass on the result.",
        False: "The checks fail on the result, so look at it before you commit.",
        None: "The result is not verified: the checks took too long, could not run, or saw files change.",
    }[verified]
    return Applied(
        message=" ".join(
            filter(None, (f"Applied {count(len(changed), 'file')}.", verdict, left, merge.notice))
        ),
        changed=changed,
        conflicts=conflicts,
        verified=verified,
    )


async def _examine_result(call: Call, isolated: Isolated) -> Evidence | None:
    if loop := call.state.of(Loops).by_id.get(isolated.subject):
        return await verify_applied(call.services.loops.context(loop), Path(isolated.source))
    goal = call.state.of(Goals).by_id.get(isolated.subject)
    return await check_applied(call.services.goals.context(goal), Path(isolated.source)) if goal else None


@handles(rows.OPEN_WORKTREE)
async def open_worktree(call: Call, params: IsolatedParams) -> Folder:
    isolated = _isolated(call, params)
    return Folder(folder=isolated.worktree, branch=isolated.branch)


@handles(rows.DISCARD_WORK)
async def discard_work(call: Call, params: IsolatedParams) -> Done:
    isolated = _isolated(call, params)
    async with _at_rest(call, isolated, f"discarding {isolated.branch}") as ignore:
        kept = await call.services.isolation.discard(isolated, ignore)
    return Done(message=f"Discarded {isolated.branch}. The work is saved as {kept}.")


@handles(OPEN_PULL_REQUEST)
async def open_pull_request(call: Call, params: PullRequestParams) -> Proposed:
    isolated = _isolated(call, params, also_applied=True)
    opened = await call.services.pull_requests.open(isolated, call.caller.env, split=params.split is not None)
    return Proposed(
        message=" ".join(each.news for each in opened),
        pull_requests=[PullRequestInfo(**dict(each.request), message=each.news) for each in opened],
    )
