"""What a pull request needs to know of a loop or a goal, in one shape for both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from loopd.domain.commit_messages import public_name
from loopd.domain.environments import StoredEnvironment
from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goal, Goals
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.markdown import markdown_text
from loopd.domain.metrics.deciding import climbing, is_success
from loopd.domain.metrics.words import result_in_words
from loopd.domain.opinions import Opinions
from loopd.domain.pull_request_text import Work
from loopd.domain.review import Reviews
from loopd.domain.settings import WorkSettings
from loopd.domain.state import State

_HELD_OUT = "A held-out check passed too. The workers never saw its command or its output."


@dataclass(frozen=True)
class Subject:
    work: Work
    title: str
    folder: Path
    """Where it worked, from the top of the checkout."""
    check_folder: Path
    """The same for its checks, unless they ran outside the checkout."""
    timeout: float | None
    settings: WorkSettings | None
    environment: StoredEnvironment


def subject_of(state: State, subject: str) -> Subject:
    if loop := state.of(Loops).by_id.get(subject):
        return _of_loop(state, loop)
    if goal := state.of(Goals).by_id.get(subject):
        return _of_goal(state, goal)
    raise Refusal("not_found", f"{subject} is still starting, or has been cleared.")


def _of_loop(state: State, loop: Loop) -> Subject:
    spec, verdict, is_done = loop.spec, loop.checking.verdict, is_success(loop, loop.outcome)
    work = Work(
        subject=loop.id,
        goal=spec.goal,
        is_done=is_done,
        ending=loop.reason,
        checks=[spec.verify_command],
        passed_tree=verdict.tree if is_done and verdict and verdict.passed else None,
        agent=public_name(spec.identity),
        evidence=[*_loops_evidence(loop), *_reviewers_word(state, loop.id)],
        findings=state.of(Reviews).of(loop.id),
        unfinished=[task.title for task in loop.plan.unfinished()],
    )
    folder = Path(loop.site.workdir).relative_to(loop.site.checkout)
    return Subject(work, spec.goal, folder, folder, spec.limits.verify_timeout, spec.settings, spec.env)


def _loops_evidence(loop: Loop) -> Iterator[str]:
    curve, verdict = loop.burndown.curve, loop.checking.verdict
    if loop.climb:
        yield markdown_text(result_in_words(*climbing(loop)))
    elif loop.checking.passed_at_arming:
        yield "The verify command passed before any work too, so its pass doesn't prove the goal."
    elif curve[1:] and curve[0]:
        yield f"Over the whole work, its problems went from {curve[0]:,} to {curve[-1]:,}."
    if loop.checking.flaky:
        yield "The verify command is flaky: it gave two verdicts for one tree."
    if verdict and verdict.holdout_passed:
        yield _HELD_OUT


def _of_goal(state: State, goal: Goal) -> Subject:
    contract, passed = (
        goal.contract,
        goal.completion if goal.completion and not goal.completion.forced else None,
    )
    how = "completed by force" if goal.completion else goal.status.replace("_", " ")
    work = Work(
        subject=goal.id,
        goal=contract.objective,
        is_done=passed is not None,
        ending=goal.blocker.reason if goal.blocker else f"The goal is {how}.",
        checks=contract.checks,
        passed_tree=passed.tree if passed else None,
        agent=public_name(goal.identity),
        evidence=[*([_HELD_OUT] if passed and contract.holdout else []), *_reviewers_word(state, goal.id)],
        findings=state.of(Reviews).of(goal.id),
    )
    folder, checks = (
        path.relative_to(contract.checkout) if path.is_relative_to(contract.checkout) else path
        for path in (Path(contract.workdir), Path(contract.check_cwd))
    )
    timeout = contract.settings.check_timeout if contract.settings else None
    return Subject(work, contract.name, folder, checks, timeout, contract.settings, goal.environment)


def _reviewers_word(state: State, subject: str) -> Sequence[str]:
    return [
        "A reviewing agent approved the diff." if last.approved else "A reviewing agent objected to the diff."
        for last in state.of(Opinions).of(subject)[-1:]
    ]
