"""What must hold of every drawing of the cards, whatever state it is drawn from."""

import re
from collections import defaultdict
from unittest import mock

from loopd.domain.goals.model import Goals
from loopd.domain.loops.loop import OUTCOME_WORDS, Loops
from loopd.domain.review import Reviews
from loopd.protocol.registry import operations
from loopd.views.cards import cards, render_pill

CODE = re.compile(
    r"\b[a-z]+(?:_[a-z]+)+\b|(?<![\w-])--[a-z][a-z-]+|`loopd [a-z]+|\b(?:costBudget|tokenBudget|maxTurns)\b"
)
_RESUMES = {"resume_loop", "resume_loop_now", "adjust_loop", "resume_goal", "retry_goal", "raise_goal_budget"}
# Words that tell the user to do something, and the operations of which one must then be on offer.
NEXT_STEPS = {
    r"\bresume\b": _RESUMES,
    r"\bfinish the plan\b": {"resume_loop"},
    r"\baccept\b": {"accept_finding", "accept_all_findings"},
    r"\bretry\b(?! at)": {"task_retry", "retry_goal"},
    r"\braise\b": {"adjust_loop", "raise_goal_budget"},
    r"\b(?:drop|revert) (?:it|the|that|them)\b": {"task_drop", "task_revert", "undo_finding"},
}


def draw(state, caller):
    return {name: list(card.nodes(state, caller)) for name, card in cards().items()}


def faults(state, caller):
    drawn = draw(state, caller)
    pill = render_pill(state, caller)
    yield from malformed(drawn)
    yield from stale(state, caller, drawn, pill)
    yield from dead_ends(drawn)
    yield from codes(drawn, pill)


def malformed(drawn):
    for nodes in drawn.values():
        above = set()
        for node in nodes:
            if node.id in above or node.parent not in {None, *above}:
                yield f"a row is doubled, or comes before its parent: {node.label}"
            above.add(node.id)
            if node.open not in {None, *node.actions} or not all(
                operations()[each].binding for each in node.actions
            ):
                yield f"a row has an action that no editor can run: {node.label}"


def stale(state, caller, drawn, pill):
    with mock.patch.dict("loopd.views.loops._drawn", clear=True):
        if draw(state, caller) != drawn:
            yield "a row that was kept differs from one that is drawn afresh"
    loops, goals = state.of(Loops).by_id, state.of(Goals).by_id
    for node in [node for nodes in drawn.values() for node in nodes]:
        loop, goal = loops.get(node.args.get("loop_id")), goals.get(node.args.get("goal_id"))
        if loop and node.state == "running" and not loop.armed and not loop.attempts:
            yield f"a stopped loop has a running row: {node.label}"
        if goal and node.state == "running" and goal.status != "active":
            yield f"a stopped goal has a running row: {node.label}"
        if (finding := node.args.get("finding_id")) and finding not in [
            each.id for each in state.of(Reviews).undecided(node.args["subject"])
        ]:
            yield f"a finding that was decided is still shown: {node.label}"
        if loop and node.parent is None:
            says = f"{node.label} {node.description}".lower()
            said = {outcome for outcome, words in OUTCOME_WORDS.items() if f"ended, {words}:" in node.tooltip}
            if said - {loop.outcome}:
                yield f"a row tells of an outcome that is past: {node.label}"
            if "goal met" in says and not _is_met(loop):
                yield f"a row says that the goal is met, and that no longer holds: {node.label}"
    if "Loop running" in pill.text and not any(loop.armed for loop in loops.values()):
        yield "the pill says that a loop runs"
    if "goal met" in pill.text and not any(map(_is_met, loops.values())):
        yield "the pill says that a goal is met"
    if pill.unseen != sum(node.attention for node in drawn["inbox"] if node.parent is None):
        yield "the badge differs from the number of new rows"


def _is_met(loop):
    return loop.outcome == "goal_met" and loop.verdict_current


def dead_ends(drawn):
    """A step is beside the words if some row about the same loop or goal offers it."""
    offered, rows = defaultdict(set), []
    for name, nodes in drawn.items():
        subjects = {}
        for node in nodes:
            own = node.args.get("loop_id") or node.args.get("goal_id") or node.args.get("subject")
            subjects[node.id] = subject = subjects.get(node.parent) or own or node.id
            offered[subject].update(node.actions)
            if name == "inbox" or "/task/" not in node.id:  # a task's words are for its worker
                rows.append((subject, node))
    for subject, node in rows:
        words = node.tooltip if "message_id" in node.args else node.label
        for pattern, tools in NEXT_STEPS.items():
            if re.search(pattern, words, re.IGNORECASE) and not tools & offered[subject]:
                yield f"a next step is named but not offered: {words}"


def codes(drawn, pill):
    texts = [pill.text, pill.tooltip]
    for node in [node for nodes in drawn.values() for node in nodes]:
        texts += [node.label, node.description, node.tooltip if "message_id" in node.args else ""]
    for text in texts:
        if found := CODE.search(text.replace(": rate_limit", "")):  # the simulated provider's own words
            yield f"{found[0]} stands where words belong: {text}"
