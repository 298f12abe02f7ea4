"""Turning isolated work into pull requests."""

from typing import Literal

from loopd.protocol.review import IsolatedParams
from loopd.protocol.rows import OWNERS, Binding, Done, Operation, Shape


class PullRequestParams(IsolatedParams):
    split: Literal["owners"] | None = None
    """`owners` opens one request for each group of owners in CODEOWNERS."""


class PullRequestInfo(Shape):
    url: str
    branch: str
    draft: bool
    owners: str | None
    """For one part of split work."""
    message: str


class Proposed(Done):
    pull_requests: list[PullRequestInfo]


OPEN_PULL_REQUEST = Operation(
    "open_pull_request",
    "loopd/worktree/pullRequest",
    "Open a pull request",
    "Pushes the branch of isolated work that has stopped, and opens a pull request through the user's `gh` "
    "or `glab`. A second call updates it. Unfinished work opens as a draft. Call it only if the user asked.",
    PullRequestParams,
    Proposed,
    OWNERS,
    Binding(
        command="pr",
        icon="git-pull-request",
        target="progress",
        confirm="Push this branch and open a pull request?",
    ),
    destructive=True,
)
