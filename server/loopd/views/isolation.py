"""The row of work that has a branch of its own."""

from loopd.domain.isolation import Isolations
from loopd.domain.state import State
from loopd.protocol.views import Node


def isolation_nodes(state: State, subject: str) -> list[Node]:
    """As a child of the node whose id is the subject's."""
    isolated = state.of(Isolations).by_subject.get(subject)
    if isolated is None:
        return []
    is_open, at_work = isolated.status == "open", state.writer_of(isolated.worktree) is not None
    actions = ["open_worktree"] if at_work else ["apply_work", "open_worktree", "discard_work"]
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
            tooltip=f"Worktree: {isolated.worktree}" if is_open else "",
            actions=actions if is_open else [],
            args={"subject": subject},
        )
    ]
