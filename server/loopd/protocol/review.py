"""The user's say on findings, and on work that was done in isolation."""

from pydantic import Field

from loopd.protocol.rows import USERS, Binding, Done, Location, Operation, Params, Result


class FindingParams(Params):
    finding_id: str
    """The finding's id."""
    subject: str | None = None
    """Its loop or goal; by default the latest that has it."""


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
