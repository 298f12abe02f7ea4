"""Findings and reviews: what workers and reviewers say of them, and the user's last word."""

import os
from pathlib import Path

from loopd.client.places import checkout_root
from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.goals.model import Goal, Goals
from loopd.domain.goals.verdicts import propose_again
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.opinions import Opinion, OpinionGiven, OpinionOverruled, Opinions
from loopd.domain.review import ChangeExplained, FindingAccepted, Reviews, describe
from loopd.domain.state import Event, State
from loopd.domain.text import count, excerpt, one_line, plain
from loopd.engine.loops.appraisal import reappraise, users_changes
from loopd.operations.dispatch import Call, handles
from loopd.protocol import review as rows
from loopd.protocol.review import ExplainParams, FindingParams, SubjectParams, VerdictParams
from loopd.protocol.rows import Done, Location

_REASON_CHARACTERS = 2000
_REMARKS_CHARACTERS = 8000


def find_finding(call: Call, params: FindingParams) -> tuple[str, Finding]:
    for subject, findings in reversed(call.state.of(Reviews).findings.items()):
        for finding in findings:
            if finding.id == params.finding_id and params.subject in (None, subject):
                return subject, finding
    raise Refusal(
        "not_found", f"There is no finding `{one_line(params.finding_id)}`. `loopd status` lists them."
    )


@handles(rows.ACCEPT_FINDING)
async def accept_finding(call: Call, params: FindingParams) -> Done:
    subject, finding = find_finding(call, params)
    await call.engine.journal.commit(FindingAccepted(subject=subject, finding_id=finding.id))
    accepted = f"Accepted {one_line(describe(finding)).rstrip('.')}."
    return Done(message=f"{accepted} {await _settle(call, subject)}".strip())


@handles(rows.ACCEPT_ALL)
async def accept_all(call: Call, params: SubjectParams) -> Done:
    state, reviews, opinions = call.state, call.state.of(Reviews), call.state.of(Opinions)
    started = {key: loop.armed_at for key, loop in state.of(Loops).by_id.items() if not loop.cleared}
    started |= {key: goal.created_at for key, goal in state.of(Goals).by_id.items()}
    waiting = [
        key
        for key in started
        if params.subject in (None, key) and (reviews.undecided(key) or opinions.objects(key))
    ]
    if not waiting:
        raise Refusal("not_found", "Nothing waits for your review.")
    subject = max(waiting, key=started.__getitem__)
    findings, objects = reviews.undecided(subject), opinions.objects(subject)
    events: list[Event] = [FindingAccepted(subject=subject, finding_id=each.id) for each in findings]
    await call.engine.journal.commit(*events, *([OpinionOverruled(subject=subject)] if objects else []))
    what = [count(len(findings), "finding")] * bool(findings) + [
        "the work in spite of the reviewer"
    ] * objects
    return Done(message=f"Accepted {' and '.join(what)}. {await _settle(call, subject)}".strip())


async def _settle(call: Call, subject: str) -> str:
    """Stopped work that waited only for the user is completed. Returns a sentence on how it stands."""
    try:
        if loop := call.state.of(Loops).by_id.get(subject):
            return await _settle_loop(call, loop)
        goal = call.state.of(Goals).by_id.get(subject)
        return await _settle_goal(call, goal) if goal else ""
    except Refusal as refusal:
        if refusal.code != "already active":
            raise
        return f"The work can't be verified now. {refusal.message}"


async def _settle_loop(call: Call, loop: Loop) -> str:
    context, isolated = call.services.loops.context(loop), call.services.isolation.of(loop.id)
    if loop.armed or loop.cleared or (isolated and isolated.status != "open"):
        return ""
    async with call.engine.holding(loop.site.checkout, f"verifying {loop.id}"):
        await call.engine.background.join(loop.id)
        await call.engine.journal.commit(*await users_changes(context, call.caller))
        verdict = await reappraise(context, "You accepted the changes to the check")
    left = call.state.of(Reviews).undecided(loop.id)
    return f"{count(len(left), 'finding')} left." if left else verdict


async def _settle_goal(call: Call, goal: Goal) -> str:
    def decide(state: State) -> list[Event]:
        events = propose_again(goal, state.of(Reviews).undecided(goal.id))
        if events and goal.contract.writes:
            state.require_free(goal.contract.checkout, goal.id)
        return events

    async with call.services.goals.operating_on(goal):
        await call.engine.make_room(goal.contract.checkout)
        if not await call.engine.journal.transact(decide):
            return ""
    await call.engine.journal.until(lambda: goal.proposal is None)
    return "The goal is complete." if goal.status == "complete" else f"The goal is {goal.status}."


@handles(rows.EXPLAIN_CHANGE)
async def explain_change(call: Call, params: ExplainParams) -> Done:
    subject, root = call.run.request.subject, checkout_root(call.caller.folder)
    found = {finding.path for finding in call.state.of(Reviews).of(subject)}
    # Findings are shown with paths from the root, and a worker may be in a folder below it.
    path = params.path if params.path in found else os.path.relpath(call.caller.folder / params.path, root)
    if path.startswith("../") and path not in found:
        raise Refusal(
            "invalid_path",
            f"`{one_line(params.path)}` is not in this checkout. Name the file that you changed.",
        )
    reason = excerpt(plain(call.redact(params.reason)).strip(), _REASON_CHARACTERS)
    await call.engine.journal.commit(ChangeExplained(subject=subject, path=path, reason=reason))
    return Done(
        message=f"Noted. The user will judge your change to {one_line(path)}, so you need not undo it."
    )


@handles(rows.REVIEW_VERDICT)
async def review_verdict(call: Call, params: VerdictParams) -> Done:
    subject, remarks = call.run.request.subject, plain(call.redact(params.remarks)).strip()
    if not (params.approve or remarks):
        raise Refusal("invalid_arguments", "An objection needs `remarks` that say what must change.")

    def decide(state: State) -> list[Event]:
        run_id, fingerprint = state.of(Opinions).asked.get(subject, (None, ""))
        if run_id != call.caller.run_id:
            raise Refusal("stale_run", "Your verdict is recorded already. End your turn.")
        opinion = Opinion(
            fingerprint=fingerprint, approved=params.approve, remarks=excerpt(remarks, _REMARKS_CHARACTERS)
        )
        return [OpinionGiven(subject=subject, opinion=opinion)]

    await call.engine.journal.transact(decide)
    return Done(message="Recorded. End your turn.")


@handles(rows.OPEN_FINDING)
async def open_finding(call: Call, params: FindingParams) -> Location:
    subject, finding = find_finding(call, params)
    path = Path(call.state.of(Reviews).checkouts[subject], finding.path)
    if not path.is_file():
        raise Refusal(
            "not_found", f"{finding.path} is not there any more. The loop's diff shows what it held."
        )
    return Location(path=str(path), line=finding.line or 1)
