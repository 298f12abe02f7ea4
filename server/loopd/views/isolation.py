"""The row of work that has a branch of its own."""

from loopd.domain.isolation import Isolations
from loopd.domain.pull_requests import PullRequests
from loopd.domain.state import State
from loopd.domain.text import one_line
from loopd.protocol.views import Node


def isolation_nodes(state: State, subject: str) -> list[Node]:
    """As a child of the node whose id is the subject's."""
    isolated = state.of(Isolations).by_subject.get(subject)
    if isolated is None:
        return []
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
    ]
