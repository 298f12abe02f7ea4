"""What a goal's worker can do."""

from collections.abc import Callable, Iterable

from loopd.domain.errors import Refusal
from loopd.domain.goals.events import GoalAwaited, GoalProgressReported, GoalProposed
from loopd.domain.goals.model import Await, Goal, Progress, Proposal, goal_in
from loopd.domain.goals.outcomes import block
from loopd.domain.goals.steering import find_goal, require_unfinished
from loopd.domain.state import Event
from loopd.domain.text import excerpt, plain
from loopd.engine.core import new_id
from loopd.engine.goals import artifacts
from loopd.operations.dispatch import Call, handles
from loopd.operations.notes import ask_for_task
from loopd.protocol import goal_workers as rows
from loopd.protocol.rows import Done, Params
from loopd.views.goal_reports import info

_REPORT_CHARACTERS = 8000
_MOST_AWAITS = 10


@handles(rows.GET_GOAL)
async def get_goal(call: Call, params: Params) -> rows.OwnGoal:
    return rows.OwnGoal(goal=info(call.state, _own(call)))


@handles(rows.REPORT_PROGRESS)
async def report_progress(call: Call, params: rows.ProgressParams) -> Done:
    message = "Noted. Carry on."

    def decide(goal: Goal) -> list[Event]:
        nonlocal message
        fields = {name: text and _storable(call, text) for name, text in params}
        try:
            artifacts.record_progress(goal.contract, Progress(at=call.engine.clock.now(), **fields))
        except OSError as error:  # the file is only a copy
            message = f"Noted, but not in {goal.contract.progress_file} ({error.strerror}). Carry on."
        return [GoalProgressReported(goal_id=goal.id, **fields)]

    await _act(call, decide)
    return Done(message=message)


@handles(rows.COMPLETE)
async def complete(call: Call, params: rows.CompleteParams) -> Done:
    own = Proposal(
        id=new_id("check"), summary=_storable(call, params.summary), evidence=_storable(call, params.evidence)
    )
    proposal = own

    def decide(goal: Goal) -> list[Event]:
        nonlocal proposal
        proposal = goal.proposal or own  # a second call joins the checks that are running
        return [] if goal.proposal else [GoalProposed(goal_id=goal.id, proposal=own)]

    goal = await _act(call, decide)
    await call.engine.journal.until(lambda: goal.proposal != proposal)
    if goal.status == "complete":
        return Done(message="Accepted: the goal is complete. Change nothing more, and end your turn.")
    rejection = goal.verdicts.rejection
    if rejection is None or rejection.id != proposal.id:
        raise _not_active(goal)
    advice = (
        "Fix that, then call `complete_goal` again."
        if goal.status == "active"
        else "The goal is now blocked. End your turn."
    )
    raise Refusal(
        "checks_failed",
        f"{rejection.text}\n\n{advice}",
        rejectionCount=rejection.number,
        freeRetryPending=goal.verdicts.free_retry,
        status=goal.status,
        failedChecks=[
            {"command": each.command, "exitCode": each.exit_code, "log": each.log_path}
            for each in rejection.failed
        ],
    )


@handles(rows.BLOCK)
async def block_goal(call: Call, params: rows.BlockParams) -> Done:
    await _act(
        call,
        lambda goal: block(goal, "worker", _storable(call, params.reason), _storable(call, params.needed)),
    )
    return Done(message="The goal is blocked and its owner has been told. End your turn.")


@handles(rows.QUESTION)
async def question(call: Call, params: rows.QuestionParams) -> rows.Answer:
    if call.caller.role == "task_worker":
        return rows.Answer(answer=await ask_for_task(call, params))
    _at_work(call)
    return rows.Answer(answer=await call.run.ask(params.question, params.options))


@handles(rows.WRITE_ARTIFACT)
async def write_artifact(call: Call, params: rows.ArtifactParams) -> rows.ArtifactWritten:
    path = artifacts.write_artifact(
        _at_work(call).contract, params.path, call.redact(params.content), append=params.append
    )
    return rows.ArtifactWritten(path=str(path))


@handles(rows.AWAIT_COMMAND)
async def await_command(call: Call, params: rows.AwaitParams) -> Done:
    commands, is_worker = call.services.commands, call.caller.role == "goal_worker"
    command = commands.visible(call.caller, params.command_id)
    if params.until is not None:
        commands.check_pattern(params.until, params.ignore_case)
    waiting = Await(
        id=new_id("await"), command_id=command.id, until=params.until, ignore_case=params.ignore_case
    )

    def decide(_: object) -> list[Event]:
        goal = _at_work(call) if is_worker else find_goal(call.state, call.caller, params.goal_id)
        if is_worker and params.goal_id not in (None, goal.id, goal.contract.name):
            raise Refusal("forbidden", "A worker can wake only its own goal. Leave out `goal_id`.")
        require_unfinished(goal)
        if sum(not waiting.repeats(each) for each in goal.mail.awaits.get(command.id, ())) >= _MOST_AWAITS:
            raise Refusal("too_many", f"The goal has {_MOST_AWAITS} waits for {command.id} already.")
        return [GoalAwaited(goal_id=goal.id, waiting=waiting)]

    await call.engine.journal.transact(decide)
    when = "ends" if params.until is None else "prints a matching line, or ends"
    return Done(
        message=f"The goal will be woken when {command.id} {when}.{' End your turn.' if is_worker else ''}"
    )


def _own(call: Call) -> Goal:
    return goal_in(call.state, call.caller.subject or "")


def _at_work(call: Call) -> Goal:
    """Refuses what a worker sends after its turn was ended."""
    goal = _own(call)
    if not goal.open_to_worker or goal.turn is None or goal.turn.run_id != call.caller.run_id:
        raise _not_active(goal)
    return goal


async def _act(call: Call, decide: Callable[[Goal], Iterable[Event]]) -> Goal:
    goal = _own(call)
    await call.engine.journal.transact(lambda _: decide(_at_work(call)))
    return goal


def _not_active(goal: Goal) -> Refusal:
    cause = "This turn is over" if goal.status == "active" else f"The goal is {goal.status}"
    return Refusal("invalid_transition", f"{cause}, so nothing was recorded. End your turn.")


def _storable(call: Call, text: str) -> str:
    return excerpt(plain(call.redact(text)), _REPORT_CHARACTERS)
