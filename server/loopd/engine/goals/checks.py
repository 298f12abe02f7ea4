"""Judging a worker's proposal that its goal is met."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from loopd.domain.byproducts import ByproductsChanged, KnownByproducts
from loopd.domain.errors import Refusal
from loopd.domain.evidence import MOST_UNSETTLED_RUNS, Evidence, Sight, is_done, worth
from loopd.domain.goals.events import GoalSteered
from loopd.domain.goals.model import FailedCheck, Proposal
from loopd.domain.goals.outcomes import block
from loopd.domain.goals.turns import budget_spent
from loopd.domain.goals.verdicts import rule_on_proposal
from loopd.domain.opinions import Opinion, Opinions, objections, opinion_on
from loopd.domain.outages import after_answer, after_setback, why_given_up
from loopd.domain.retries import backoff_seconds
from loopd.domain.state import Event, State
from loopd.domain.text import excerpt, one_line, plain
from loopd.domain.turns import LASTING_FAULTS, TranscriptEntry
from loopd.engine.checking.examine import require_runnable
from loopd.engine.checking.reviewer import ask_reviewer
from loopd.engine.core import new_id
from loopd.engine.faults import reason_to_block
from loopd.engine.goals.context import GoalContext, checks_of
from loopd.engine.one_turn import OneTurn
from loopd.engine.racing import first_of
from loopd.engine.runs import Assignment
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.tasks import finish_despite_cancellation

_OUTPUT_CHARACTERS = 12_000


async def check_proposal(context: GoalContext, proposal: Proposal) -> None:
    engine, goal = context.engine, context.goal
    try:
        if goal.breaks.had_break and not (goal.turn or goal.breaks.unseen_work):
            await context.take_stock(after_break=True)
        mending = context.workshop.safekeeping.mend_stash(context.vigil, goes_on=True)
        await finish_despite_cancellation(mending)
        workdir = await context.workdir()
        evidence = await _gather(context, workdir)
        guard = context.guard(workdir)
        guarded = await guard.record(evidence) if guard else []
        if is_done(evidence):
            await context.record_on_branch(goal.contract.name, proposal.summary)
    except Exception as error:
        reason, cure = (
            f"its checks can't be run: {reason_to_block(engine, goal.id, error)}",
            "Mend that, then retry the goal.",
        )
        await engine.journal.transact(
            lambda _: block(goal, "fault", reason, cure) if goal.proposal == proposal else []
        )
        return

    def decide(state: State) -> list[Event]:
        if goal.proposal != proposal:
            return []
        paths = sorted(context.examiner.byproducts.paths)
        learnt = (
            [ByproductsChanged(subject=goal.id, paths=paths)]
            if paths != state.of(KnownByproducts).of(goal.id)
            else []
        )
        rounds = objections(state.of(Opinions).of(goal.id))
        return [
            *learnt,
            *guarded,
            *rule_on_proposal(goal, proposal.id, evidence, _failed_checks(context, evidence), rounds),
        ]

    await engine.journal.transact(decide)


async def _gather(context: GoalContext, workdir: Workdir) -> Evidence:
    """A goal's worker can go on writing meanwhile, so a pass must hold until the reviewer has answered."""
    goal = context.goal
    for _ in range(MOST_UNSETTLED_RUNS):
        evidence = await _examine(context, workdir)
        if goal.contract.reviewer is None or worth(evidence) not in ("done", "needs_review"):
            return evidence
        if guard := context.guard(workdir):  # The reviewer is shown the findings.
            await context.engine.journal.commit(*guard.publication(evidence.findings))
        opinion = await _opinion(context, workdir, evidence.sight)
        evidence = replace(evidence, results=[*evidence.results, opinion.as_result()])
        if (now := await context.examiner.look(workdir)) == evidence.sight:
            return evidence
    return replace(evidence, held_still=False, changed=list(await workdir.differences(evidence.sight, now)))


async def _examine(context: GoalContext, workdir: Workdir) -> Evidence:
    goal = context.goal
    run = workdir.runs.by_id(goal.turn.run_id) if goal.turn else None

    def worked_since(moment: float) -> bool:
        return (run is not None and run.last_activity_at > moment) or context.commands_ran_since(moment)

    checks, guard = checks_of(goal.contract, workdir), context.guard(workdir)
    evidence = await context.examiner.examine(workdir, checks, guard, worked_since=worked_since)
    transcript = context.workshop.documents.transcript(goal.transcript)
    for result in evidence.results:
        if result.purpose == "holdout":
            require_runnable(workdir, result, "The held-out check")
        else:
            news = f"The check `{one_line(result.command)}` exited with {result.exit_code}."
            transcript.add(TranscriptEntry(role="host", content=news))
            workdir.sandboxes.require_unhindered(goal.id, f"`{one_line(result.command, 80)}`", result.denial)
    return evidence


async def _opinion(context: GoalContext, workdir: Workdir, sight: Sight) -> Opinion:
    """It waits out the provider's faults. An objection stands for one proposal, and is then asked anew."""
    engine, goal, contract = context.engine, context.goal, context.goal.contract
    assert contract.reviewer is not None
    given, failures = engine.state.of(Opinions), 0
    answered = goal.verdicts.rejection.objections if goal.verdicts.rejection else 0
    while True:
        opinion = opinion_on(given.of(goal.id), sight.fingerprint)
        if opinion and (opinion.as_result().passed or objections(given.of(goal.id)) > answered):
            return opinion
        if spent := budget_spent(engine.state, goal):
            raise Refusal("budget_spent", f"the reviewer can't be asked, because {spent}.")
        turn, run_id = OneTurn(), new_id("run")
        assignment = Assignment(
            run_id=run_id,
            owner=goal.owner,
            role="reviewer",
            identity=contract.reviewer,
            transcript=f"{goal.id}/review-{run_id}.jsonl",
            silence_timeout=goal.limits.timeout_ms / 1000,
            budget=lambda: goal.limits.budget,
            read_only=True,
        )
        await ask_reviewer(
            turn,
            workdir,
            assignment,
            {"LOOPD_GOAL_ID": goal.id},
            contract.objective,
            contract.base_tree,
            sight,
        )
        fault, now, choices = turn.result.fault, engine.clock.now(), [contract.reviewer]
        if fault is None:
            events, _ = after_answer(engine.state, goal.id, choices, contract.reviewer, now)
            await engine.journal.commit(*events)
        elif course := after_setback(engine.state, goal.id, choices, contract.reviewer, fault, now):
            await engine.journal.commit(*course.events)
            if course.gives_up:
                raise Refusal("unavailable", f"the reviewer {why_given_up(course.setback)}")
            await _wait(context, course.setback.until)
        elif fault.kind in LASTING_FAULTS or (failures := failures + 1) >= goal.limits.failures:
            raise Refusal("unavailable", f"the reviewer failed: {fault.message}")
        else:
            await _wait(context, now + backoff_seconds(failures))


async def _wait(context: GoalContext, until: float) -> None:
    """A nudge ends it."""
    nudged = asyncio.Event()

    def notice(events: Sequence[Event]) -> None:
        if any(isinstance(event, GoalSteered) and event.goal_id == context.goal.id for event in events):
            nudged.set()

    with context.engine.journal.committed.listening(notice):
        await first_of(context.engine.clock.sleep_until(until), nudged.wait())


def _failed_checks(context: GoalContext, evidence: Evidence) -> list[FailedCheck]:
    failed = [result for result in evidence.results if result.purpose == "check" and not result.passed]
    return [
        FailedCheck(
            command=result.command,
            exit_code=result.exit_code,
            output=plain(excerpt(result.output, _OUTPUT_CHARACTERS // len(failed))),
            document=result.log,
            log_path=str(context.workshop.documents.path(result.log)),
        )
        for result in failed
    ]
