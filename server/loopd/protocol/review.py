"""The user's say on findings, and on work that was done in isolation."""

from pydantic import Field

from loopd.protocol.rows import USERS, Binding, Done, Location, Operation, Params, Result, Text


class FindingParams(Params):
    finding_id: str
    """The finding's id."""
    subject: str | None = None
    """Its loop or goal; by default the latest that has it."""


class SubjectParams(Params):
    subject: str | None = None
    """A loop's or goal's id; by default the latest that waits for your review."""


class ExplainParams(Params):
    path: Text
    """The file that you changed."""
    reason: Text
    """Why the change is right, for the user who will judge it."""


class VerdictParams(Params):
    approve: bool
    """True if the change does what the goal asks."""
    remarks: str = Field(default="", max_length=100_000)
    """What must change, file by file. An objection needs them."""


class IsolatedParams(Params):
    subject: str | None = None
    """An isolated loop's or goal's id; by default the latest."""
    loop_id: str | None = None
    """The same, for a loop."""


class ApplyParams(IsolatedParams):
    skip_conflicts: bool = False
    """Apply the other files, and leave the conflicting ones on the branch."""


class Applied(Done):
    changed: list[str]
    conflicts: list[str] = Field(default_factory=list)
    verified: bool | None = None
    """Whether the checks pass in your checkout now. It is null when they took too long to wait for."""


class Folder(Result):
    folder: str
    branch: str


ACCEPT_FINDING = Operation(
    "accept_finding",
    "loopd/finding/accept",
    "Accept the change",
    "Lets a change that the guard found stand, so that it no longer blocks a pass.",
    FindingParams,
    Done,
    USERS,
    Binding(command="finding-accept", icon="check", target="progress", inline=True),
)
ACCEPT_ALL = Operation(
    "accept_all_findings",
    "loopd/finding/acceptAll",
    "Accept all changes",
    "Accepts every finding of a loop or goal, and overrules its reviewer. Work that waited only for "
    "that is then complete.",
    SubjectParams,
    Done,
    USERS,
    Binding(
        command="accept-all", icon="check-all", target="progress", confirm="Accept every change to the check?"
    ),
)
EXPLAIN_CHANGE = Operation(
    "explain_change",
    "loopd/finding/explain",
    "Explain a change",
    "Says why your change to a test, an expected value or a check's settings is right. You then need not "
    "undo it: the user reads your reason and decides.",
    ExplainParams,
    Done,
    frozenset({"task_worker", "goal_worker"}),
)
REVIEW_VERDICT = Operation(
    "review_verdict",
    "loopd/review/verdict",
    "Give the review's verdict",
    "Approves the work that you were asked to review, or objects to it. Call it once, at the end.",
    VerdictParams,
    Done,
    frozenset({"reviewer"}),
)
OPEN_FINDING = Operation(
    "open_finding",
    "loopd/finding/open",
    "Go to the finding",
    "The file and line of a finding.",
    FindingParams,
    Location,
    USERS,
    Binding(command="finding-open", icon="go-to-file", target="progress", shows="location"),
    read_only=True,
)
APPLY_WORK = Operation(
    "apply_work",
    "loopd/worktree/apply",
    "Apply to the checkout",
    "Merges isolated work into the files of the checkout that it came from, without touching its index "
    "or branch. Your edits are never overwritten.",
    ApplyParams,
    Applied,
    USERS,
    Binding(command="apply", icon="git-merge", target="progress", inline=True, saves_first=True),
)
OPEN_WORKTREE = Operation(
    "open_worktree",
    "loopd/worktree/open",
    "Open the worktree",
    "The folder and branch of isolated work.",
    IsolatedParams,
    Folder,
    USERS,
    Binding(command="worktree", icon="folder-opened", target="progress", shows="folder"),
    read_only=True,
)
DISCARD_WORK = Operation(
    "discard_work",
    "loopd/worktree/discard",
    "Discard the work",
    "Removes isolated work's worktree and branch, after saving it to a ref.",
    IsolatedParams,
    Done,
    USERS,
    Binding(
        command="discard", icon="trash", target="progress", confirm="Remove this worktree and its branch?"
    ),
    destructive=True,
)
