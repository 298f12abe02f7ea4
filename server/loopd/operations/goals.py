"""What owners do with goals."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from loopd.domain.errors import Refusal, folder_is_gone
from loopd.domain.goals import outcomes, steering
from loopd.domain.goals.lifecycle import UNDER_WAY, Move
from loopd.domain.goals.model import Completion, Goal
from loopd.domain.goals.steering import LIMIT_NAMES, find_goal, visible_goals
from loopd.domain.sandbox import GoalSettingsRenewed
from loopd.domain.state import Event
from loopd.domain.text import excerpt, plain
from loopd.domain.transcripts import read_messages
from loopd.engine.goals.artifacts import list_artifacts
from loopd.engine.goals.creation import create_goal
from loopd.operations.dispatch import Call, handles
from loopd.operations.documents import open_document
from loopd.operations.server import lists_in_status
from loopd.operations.views import offers_choices
from loopd.protocol import goals as rows
from loopd.protocol.documents import DocumentResult
from loopd.protocol.goal_shapes import Artifact, GoalDetail, TranscriptMessage
from loopd.protocol.goals import GoalParams, GoalResult
from loopd.protocol.rows import Done, Location
from loopd.protocol.views import Choices, Option
from loopd.views.goal_reports import info, summary
from loopd.views.sandbox import sandbox_lines

_TRANSCRIPT_BYTES = 4 * 2**20
_MESSAGE_CHARACTERS = 30_000
_TAIL_MESSAGES, _TAIL_CHARACTERS = 10, 2000
_MOST_ARTIFACTS = 100


@handles(rows.CREATE)
async def create(call: Call, params: rows.CreateParams) -> rows.Created:
    new = await create_goal(call.services.workshop, call.caller, params)
    goal, contract = new.goal, new.goal.contract
    return rows.Created(
        message=f"{goal.label} has started as {goal.id}.",
        goal=info(call.state, goal),
        goal_id=goal.id,
        worker_session_id=goal.transcript,
        artifact_dir=contract.artifact_dir,
        agent=goal.identity.agent,
        model=goal.identity.model,
        cost_budget=goal.limits.budget.cost,
        token_budget=goal.limits.budget.tokens,
        checks=contract.checks,
        workspace_write=contract.writes,
        defaults_applied=rows.DefaultsApplied(
            agent=params.agent is None and params.worker is None,
            model=params.model is None and goal.identity.model is not None,
            checks=not params.checks and bool(contract.checks),
        ),
        guarded=new.guarded,
        details=sandbox_lines(info(call.state, goal).sandbox),
        warnings=new.warnings,
    )


@handles(rows.LIST)
async def list_goals(call: Call, params: rows.ListParams) -> rows.GoalList:
    goals = visible_goals(call.state, call.caller)
    return rows.GoalList(
        goals=[summary(goal) for goal in goals if params.include_complete or goal.status != "complete"]
    )


@lists_in_status("goals")
def overview(call: Call) -> list[dict[str, Any]]:
    return [summary(goal).model_dump(mode="json") for goal in visible_goals(call.state, call.caller)]


@offers_choices("goals")
async def unfinished_goals(call: Call, args: dict[str, Any]) -> Choices:
    goals = [goal for goal in visible_goals(call.state, call.caller) if goal.status != "complete"]
    return Choices(
        options=[Option(value=goal.id, label=goal.contract.name, description=goal.status) for goal in goals],
        closed=True,
    )


@handles(rows.INSPECT)
async def inspect(call: Call, params: rows.InspectParams) -> rows.Inspected:
    goal = _goal(call, params)
    known, run = info(call.state, goal), call.services.goals.worker_of(goal).run
    if run and goal.turn:
        known.runtime.last_activity_at = run.last_activity_at
    found = list_artifacts(Path(goal.contract.artifact_dir), _MOST_ARTIFACTS)
    tail = _messages(call, goal, _TAIL_MESSAGES, _TAIL_CHARACTERS) if params.include_transcript else None
    return rows.Inspected(
        goal=GoalDetail(
            **dict(known),
            transcript_tail=tail,
            active_tool_call_ids=list(run.tool_calls) if run else [],
            artifact_summary=[Artifact(path=path, bytes=size) for path, size in found],
        )
    )


@handles(rows.READ_TRANSCRIPT)
async def read_transcript(call: Call, params: rows.TranscriptParams) -> rows.GoalTranscript:
    return rows.GoalTranscript(
        messages=_messages(call, _goal(call, params), params.limit, _MESSAGE_CHARACTERS)
    )


@handles(rows.OPEN_TRANSCRIPT)
async def open_transcript(call: Call, params: GoalParams) -> DocumentResult:
    goal = _goal(call, params)
    return DocumentResult(document=open_document(call.services.documents, goal.transcript, goal.label))


@handles(rows.OPEN_CHECKS)
async def open_checks(call: Call, params: GoalParams) -> DocumentResult:
    goal = _goal(call, params)
    if not (goal.verdicts.rejection and goal.verdicts.rejection.failed):
        raise Refusal("not_found", "No check of this goal has failed.")
    return DocumentResult(
        document=open_document(
            call.services.documents, goal.verdicts.rejection.failed[0].document, f"{goal.label}: failed check"
        )
    )


@handles(rows.OPEN_PROGRESS)
async def open_progress(call: Call, params: GoalParams) -> Location:
    path = _goal(call, params).contract.progress_file
    if not Path(path).is_file():
        raise Refusal("not_found", "The worker has reported no progress yet.")
    return Location(path=path, line=1)


@handles(rows.SEND_INPUT)
async def send_input(call: Call, params: rows.InputParams) -> rows.InputResult:
    result = await _change(call, params, lambda goal: steering.send(goal, params.message), "has your words")
    queued = params.message in result.goal.pending_inbox
    message = "Queued: the worker gets it when the goal goes on." if queued else result.message
    return rows.InputResult(message=message, goal=result.goal, queued=queued)


@handles(rows.NUDGE)
async def nudge(call: Call, params: GoalParams) -> GoalResult:
    return await _change(call, params, steering.nudge, "starts a new turn", sets_to_work=True)


@handles(rows.ABORT)
async def abort(call: Call, params: GoalParams) -> GoalResult:
    return await _change(call, params, steering.abort, "has had its turn ended")


@handles(rows.PAUSE)
async def pause(call: Call, params: GoalParams) -> GoalResult:
    return await _change(call, params, steering.pause, "is paused")


@handles(rows.RESUME)
async def resume(call: Call, params: GoalParams) -> GoalResult:
    return await _activate(call, params, "resume")


@handles(rows.RETRY)
async def retry(call: Call, params: GoalParams) -> GoalResult:
    return await _activate(call, params, "retry")


@handles(rows.TOGGLE_MANUAL)
async def toggle_manual(call: Call, params: rows.ManualParams) -> GoalResult:
    def news(goal: Goal) -> str:
        return "takes turns only when you ask" if goal.manual else "takes turns by itself"

    return await _change(call, params, lambda goal: steering.set_manual(goal, params.interactive), news)


@handles(rows.RAISE_BUDGET)
async def raise_budget(call: Call, params: rows.BudgetParams) -> GoalResult:
    given = {"cost": params.cost_budget, "tokens": params.token_budget, "turns": params.max_turns}
    totals = {key: value for key, value in given.items() if value is not None}
    lifted = [key for key, name in LIMIT_NAMES.items() if name in params.lift]
    return await _change(
        call,
        params,
        lambda goal: steering.raise_limits(call.state, goal, call.caller, totals, lifted),
        lambda goal: f"has its new limits, and is {goal.status}",
        sets_to_work=True,
    )


@handles(rows.FORCE_BLOCK)
async def force_block(call: Call, params: rows.ForceBlockParams) -> GoalResult:
    return await _change(
        call, params, lambda goal: outcomes.block(goal, "forced", params.reason, params.needed), "is blocked"
    )


@handles(rows.FORCE_COMPLETE)
async def force_complete(call: Call, params: rows.ForceCompleteParams) -> GoalResult:
    goal, service = _goal(call, params), call.services.goals
    completion = Completion(summary=params.summary, evidence=params.evidence, forced=True)
    async with service.operating_on(goal):
        await service.change(goal, lambda _: outcomes.complete(goal, completion))
        await call.services.commands.end_for_goal(goal.id)
        await service.context(goal).record_on_branch(goal.contract.name, f"Forced: {params.summary}")
    return GoalResult(message=f"{goal.label} is complete, by force.", goal=info(call.state, goal))


@handles(rows.CLEAR)
async def clear(call: Call, params: GoalParams) -> Done:
    goal, service = _goal(call, params), call.services.goals
    async with service.operating_on(goal):
        kept = await service.clear(goal)
    return Done(
        message=f"{goal.label} is cleared."
        + (f" The work of its worktree is kept at {kept}." if kept else "")
    )


def _goal(call: Call, params: GoalParams) -> Goal:
    return find_goal(call.state, call.caller, params.goal_id)


async def _activate(call: Call, params: GoalParams, move: Move) -> GoalResult:
    def decide(goal: Goal) -> list[Event]:
        events = steering.activate(call.state, goal, move)
        if not Path(goal.contract.workdir).is_dir():
            raise folder_is_gone(goal.contract.workdir)
        return events

    return await _change(call, params, decide, "goes on", sets_to_work=True)


async def _renewed_sandbox(call: Call, goal: Goal) -> list[Event]:
    settings = goal.contract.settings
    if not (settings and settings.sandbox.enabled) or goal.status in (*UNDER_WAY, "complete"):
        return []
    workdir = await call.services.goals.context(goal).workdir()
    return [GoalSettingsRenewed(goal_id=goal.id, settings=await workdir.sandboxes.renew(workdir))]


async def _change(
    call: Call,
    params: GoalParams,
    decide: Callable[[Goal], Iterable[Event]],
    news: str | Callable[[Goal], str],
    *,
    sets_to_work: bool = False,
) -> GoalResult:
    goal, service = _goal(call, params), call.services.goals
    async with service.operating_on(goal):
        if sets_to_work and goal.contract.writes:
            await call.engine.make_room(goal.contract.checkout)
        renewal = await _renewed_sandbox(call, goal) if sets_to_work else []
        await service.change(
            goal, lambda _: [*renewal, *decide(goal)], keys_from=call.caller.env if sets_to_work else None
        )
        message = f"{goal.label} {news if isinstance(news, str) else news(goal)}."
        return GoalResult(message=message, goal=info(call.state, goal))


def _messages(call: Call, goal: Goal, most: int, characters: int) -> list[TranscriptMessage]:
    data, _ = call.services.documents.read(goal.transcript, None, _TRANSCRIPT_BYTES)
    return [
        TranscriptMessage(
            role=line.role,
            content=plain(excerpt(line.content, characters)),
            timestamp=line.at,
            message_id=f"msg-{round(line.at * 1e6):x}",
        )
        for line in read_messages(data)[-most:]
    ]
