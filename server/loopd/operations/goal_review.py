"""Looking at what a goal changed."""

from loopd.domain.errors import Refusal
from loopd.domain.goals.model import Goal
from loopd.domain.goals.steering import find_goal
from loopd.operations.diffs import changed_tests, diff_of, repository
from loopd.operations.dispatch import Call, handles
from loopd.protocol.documents import Document, DocumentResult
from loopd.protocol.goals import DIFF, REPORT, GoalParams
from loopd.protocol.tasks import Diff
from loopd.views.goal_page import render_page


@handles(DIFF)
async def diff(call: Call, params: GoalParams) -> Diff:
    goal = find_goal(call.state, call.caller, params.goal_id)
    checkout, base = await repository(call, goal.id, goal.contract.checkout), goal.contract.base_tree
    if checkout is None or base is None:
        raise Refusal("unsupported", "A goal that is read-only, or outside git, has no checkpoints.")
    return await diff_of(checkout, goal.contract.name, [(base, await _latest_tree(call, goal) or base)])


@handles(REPORT)
async def report(call: Call, params: GoalParams) -> DocumentResult:
    goal = find_goal(call.state, call.caller, params.goal_id)
    checkout = await repository(call, goal.id, goal.contract.checkout)
    base, latest = goal.contract.base_tree, await _latest_tree(call, goal)
    changes = await checkout.changes(base, latest) if checkout and base and latest else []
    changed = [f"{each.path} ({each.status})" for each in changes]
    text = render_page(call.state, goal, changed, await changed_tests(checkout, base, latest))
    title = f"Report: {goal.contract.name}"
    return DocumentResult(
        document=Document(id=f"{goal.id}/report.md", title=title, language="markdown", text=text)
    )


async def _latest_tree(call: Call, goal: Goal) -> str | None:
    """Between turns the checkout may hold other people's work."""
    context = call.services.goals.context(goal)
    return (
        (await context.examiner.look(await context.workdir())).tree if goal.turn else goal.headway.last_tree
    )
