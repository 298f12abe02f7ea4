"""Asking a fresh, read-only run whether the diff does what the goal asks."""

from collections.abc import Mapping

from loopd.agents.prompts.reviews import reviewer_prompt
from loopd.domain.environments import Redactor
from loopd.domain.evidence import Sight
from loopd.domain.opinions import OpinionAsked, Opinions
from loopd.domain.review import Reviews
from loopd.domain.turns import Fault, TurnResult
from loopd.engine.one_turn import OneTurn
from loopd.engine.runs import Assignment
from loopd.engine.workdirs.workdir import Workdir


async def ask_reviewer(
    turn: OneTurn,
    workdir: Workdir,
    assignment: Assignment,
    variables: Mapping[str, str],
    goal: str,
    base_tree: str | None,
    sight: Sight,
) -> None:
    """Its opinion is stored when it calls `review_verdict`. A turn without one ends in a fault."""
    state, subject = workdir.engine.state, workdir.subject
    opinions, diff = state.of(Opinions), ""
    if workdir.checkout and base_tree and sight.tree:
        diff = Redactor(workdir.env)(
            (await workdir.checkout.diff(base_tree, sight.tree)).decode(errors="replace")
        )
    diff_file = workdir.documents.create(f"{subject}/{assignment.run_id}.diff")
    diff_file.write_text(diff, encoding="utf-8")
    prompt = reviewer_prompt(goal, diff, str(diff_file), state.of(Reviews).of(subject), opinions.of(subject))
    asked = OpinionAsked(subject=subject, run_id=assignment.run_id, fingerprint=sight.fingerprint)
    await workdir.engine.journal.commit(asked)
    await turn.take(workdir, assignment, variables, prompt)
    if subject not in opinions.asked:
        turn.result = TurnResult(status="finished")  # however its process then ended
    elif turn.result.status == "finished":
        turn.fail(Fault(kind="passing", message="the reviewer ended without calling `review_verdict`"))
