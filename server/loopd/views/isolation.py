"""The row of work that has a branch of its own."""

from collections.abc import Iterator

from loopd.domain.callers import Caller
from loopd.domain.isolation import Isolations
from loopd.domain.pull_requests import PullRequests
from loopd.domain.state import State
from loopd.domain.text import one_line
from loopd.protocol.views import Node


def starting_nodes(state: State, caller: Caller) -> Iterator[Node]:
    """For isolated work that has no row yet, since its worktree is still being set up."""
    for path, step in state.setting_up.items():
        isolated = state.of(Isolations).by_subject.get(step.subject)
        if isolated and isolated.worktree == path and caller.sees(isolated.owner):
            yield _setup_node(state, path, None)


def _setup_node(state: State, path: str, parent: str | None) -> Node:
    step = state.setting_up[path]
    return Node(
        id=f"setup/{path}", parent=parent, label=step.doing, description=step.last_line, state="running"
    )


def isolation_nodes(state: State, subject: str) -> list[Node]:
    """As a child of the node whose id is the subject's."""
    isolated = state.of(Isolations).by_subject.get(subject)
    steps = [
        _setup_node(state, path, subject)
        for path, step in state.setting_up.items()
        if step.subject == subject
    ]
    if isolated is None:
        return steps
    is_open, at_work = isolated.status == "open", state.writer_of(isolated.worktree) is not None
    at_rest = ["apply_work", "open_pull_request", "open_worktree", "discard_work"]
    actions = {"open": ["open_worktree"] if at_work else at_rest, "applied": ["open_pull_request"]}
    requests = [
        Node(
            id=f"{subject}/pull-request/{request.branch}",
            parent=subject,
            label=f"{'Draft pull' if request.draft else 'Pull'} request {one_line(request.url)}",
            description=one_line(request.owners or ""),
            state="info",
        )
        for request in state.of(PullRequests).of(subject)
    ]
    return [
        Node(
            id=f"{subject}/branch",
            parent=subject,
            label=f"Branch {isolated.branch}",
            description=isolated.status
            if not is_open
            else "isolated"
            if at_work
            else "ready to apply or discard",
            state="info",
            tooltip="\n".join([f"Worktree: {isolated.worktree}", *isolated.notes]) if is_open else "",
            actions=actions.get(isolated.status, []),
            args={"subject": subject},
        ),
        *requests,
        *steps,
    ]
