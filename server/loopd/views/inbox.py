"""The Inbox card: what has happened and is still true, and the path through the review of stopped work."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from loopd.domain.callers import Caller
from loopd.domain.commands import Commands
from loopd.domain.goals.model import Goal, Goals
from loopd.domain.inbox import Message
from loopd.domain.isolation import Isolations
from loopd.domain.loops.loop import Loop, Loops
from loopd.domain.runs import Questions
from loopd.domain.seen import Seen, kept_messages
from loopd.domain.state import State
from loopd.domain.text import excerpt, one_line, plain
from loopd.protocol.inbox import Notice
from loopd.protocol.views import Node, NodeState
from loopd.views.cards import Card, PillPart, joined
from loopd.views.goals import goal_actions
from loopd.views.isolation import isolation_nodes
from loopd.views.loops import loop_actions, next_step_nodes, standing
from loopd.views.review import finding_nodes
from loopd.views.wording import for_people

_MOST_ROWS = 100
_LINES_IN_A_NOTICE = 3
_STATES: dict[str, NodeState] = {"info": "info", "warning": "blocked", "error": "failed"}
_GOAL_STATUSES = {
    "goal_blocked": "blocked",
    "goal_budget_limited": "budget_limited",
    "goal_usage_limited": "usage_limited",
    "goal_complete": "complete",
}
_IDENTIFIERS = ("loop_id", "goal_id", "command_id", "subject", "question_id", "name")
_ENDINGS = {
    "apply_work": "Apply to the checkout",
    "open_pull_request": "Open a pull request",
    "discard_work": "Discard the work",
}


def present_messages(state: State, caller: Caller) -> list[Message]:
    """Newest first. Of several messages of one kind about one thing, the latest stands for all."""
    dismissed, latest = state.of(Seen).is_dismissed, dict[object, Message]()
    for message in kept_messages(state):
        if caller.sees(message.owner) and message.kind != "result":
            latest.setdefault((message.subject, message.kind, question_of(message)), message)
    shown = (each for each in latest.values() if not dismissed.get(each.id) and _is_true(state, each))
    return list(shown)[:_MOST_ROWS]


def question_of(message: Message) -> str | None:
    return next((offer.args.get("question_id") for offer in message.offers), None)


def is_open_question(state: State, message: Message) -> bool:
    return question_of(message) in state.of(Questions).open


def _is_true(state: State, message: Message) -> bool:
    if message.kind.startswith("loop_"):
        loop = state.of(Loops).by_id.get(message.subject)
        isolated = state.of(Isolations).by_subject.get(message.subject)
        if loop is None or loop.cleared:
            return False
        if message.kind == "loop_waiting":
            return loop.wait is not None
        if message.kind != "loop_outcome":
            return True
        is_settled = isolated and isolated.status != "open" and loop.outcome != "blocked"
        return not (loop.armed or is_settled)
    if message.kind.startswith("goal_"):
        goal = state.of(Goals).by_id.get(message.subject)
        if goal is None or (message.kind == "goal_missing_key" and not goal.missing_keys):
            return False
        return _GOAL_STATUSES.get(message.kind, goal.status) == goal.status
    return True


def _applies(state: State, message: Message, tool: str) -> bool:
    if tool == "answer_question":
        return is_open_question(state, message)
    if tool.startswith("loopd_command_"):
        return message.subject in state.of(Commands).by_id
    if loop := state.of(Loops).by_id.get(message.subject):
        beside = [tool for node in isolation_nodes(state, loop.id) for tool in node.actions]
        return tool in (*loop_actions(state, loop), *beside)
    if goal := state.of(Goals).by_id.get(message.subject):
        beside = [tool for node in isolation_nodes(state, goal.id) for tool in node.actions]
        return tool in (*goal_actions(state, goal), *beside)
    return True


def as_notice(state: State, message: Message) -> Notice:
    """For a person at an editor. Of an ended command's output, it keeps the last lines."""
    text = for_people(state, message.text, message.subject)
    if message.kind.startswith("command_"):
        words, *quoted = text.split("\n> ")
        text = "\n> ".join([words, *quoted[-_LINES_IN_A_NOTICE:]])
    return Notice(**dict(message), notice=text)


def _message_node(state: State, message: Message) -> Node:
    text = plain(for_people(state, message.text, message.subject))
    offers = [offer for offer in message.offers if _applies(state, message, offer.tool)]
    args: dict[str, Any] = {"message_id": message.id}
    args |= {key: value for offer in offers for key, value in offer.args.items() if key in _IDENTIFIERS}
    # An offer with arguments of its own, such as one of several answers, is a choice that a row can't make.
    tools = [offer.tool for offer in offers if offer.args.items() <= args.items()]
    is_asking = is_open_question(state, message)
    if is_asking:
        tools = ["answer_question"]
    elif question_of(message):
        text = f"Not answered, and no longer open. {text}"
    is_new = is_asking or message.id not in state.of(Seen).is_dismissed
    looks = [tool for tool in tools if is_asking or tool.endswith(("report", "transcript", "open", "chat"))]
    return Node(
        id=message.id,
        label=one_line(text, 300),
        description=joined(["new" * is_new, f"{datetime.fromtimestamp(message.at):%a %H:%M}"]),
        state=_STATES[message.level],
        tooltip=excerpt(text, 5000),
        actions=[*dict.fromkeys(tools), *["dismiss_message"] * (not is_asking)],
        open=next(iter(looks), None),
        args=args,
        attention=is_new,
    )


def _review(state: State, work: Loop | Goal, parent: str) -> Iterator[Node]:
    """In the order in which they are taken."""

    def step(tool: str, label: str, args: dict[str, Any]) -> Node:
        return Node(id=tool, label=label, state="info", actions=[tool], open=tool, args=args, button=True)

    if isinstance(work, Loop):
        own, actions = {"loop_id": work.id}, loop_actions(state, work)
        report, diff, onward = "get_loop_report", "task_diff", next_step_nodes(state, work)
    else:
        own, actions = {"goal_id": work.id}, goal_actions(state, work)
        report, diff, onward = "get_goal_report", "goal_diff", []
    endings = {tool for node in isolation_nodes(state, work.id) for tool in node.actions}
    steps = [
        step(report, "Read the summary", own),
        *([step(diff, "See the whole change", own)] if diff in actions else []),
        *finding_nodes(state, work.id),
        *onward,
        *(step(tool, label, {"subject": work.id}) for tool, label in _ENDINGS.items() if tool in endings),
    ]
    return (node.model_copy(update={"id": f"{parent}/{node.id}", "parent": parent}) for node in steps)


def _nodes(state: State, caller: Caller) -> Iterator[Node]:
    for message in present_messages(state, caller):
        node, loop = _message_node(state, message), state.of(Loops).by_id.get(message.subject)
        if loop and loop.outcome and message.kind == "loop_outcome":
            label = f"{standing(loop).capitalize()}: {one_line(loop.spec.goal)}"
            is_good = message.level == "info" and loop.outcome != "stopped_by_user"
            yield node.model_copy(update={"label": label, "state": "done" if is_good else node.state})
            yield from _review(state, loop, node.id)
            continue
        yield node
        if message.kind in ("goal_complete", "goal_blocked"):
            yield from _review(state, state.of(Goals).by_id[message.subject], node.id)


def _unseen(state: State, caller: Caller) -> list[Message]:
    seen = state.of(Seen).is_dismissed
    return [
        each
        for each in present_messages(state, caller)
        if each.id not in seen or is_open_question(state, each)
    ]


def _pill(state: State, caller: Caller) -> Iterator[PillPart]:
    """Good news stays until it is seen. Bad news is in the pill for as long as it holds."""
    for message in _unseen(state, caller):
        loop, goal = state.of(Loops).by_id.get(message.subject), state.of(Goals).by_id.get(message.subject)
        tooltip = one_line(for_people(state, message.text, message.subject), 300)
        if message.kind == "loop_outcome" and message.level == "info" and loop and loop.outcome:
            if loop.outcome != "stopped_by_user":
                yield PillPart(f"Loop: {standing(loop)}", "idle", tooltip)
                return
        elif message.kind == "goal_complete" and goal:
            yield PillPart(f"{one_line(goal.contract.name, 24)}: complete", "idle", tooltip)
            return


Card(
    "inbox",
    "Inbox",
    "Nothing new. What happens while you are away is kept here.",
    ["dismiss_all_messages"],
    _nodes,
    _pill,
    lambda state, caller: len(_unseen(state, caller)),
)
