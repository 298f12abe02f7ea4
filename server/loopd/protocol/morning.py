"""What editors need for the first minute and for the morning's review."""

from pydantic import Field, PositiveInt

from loopd.protocol.commands import CommandResult
from loopd.protocol.review import FindingParams
from loopd.protocol.rows import USERS, Binding, Done, Operation, Params, Result, Shape, Text
from loopd.protocol.tasks import Diff, LoopParams, TaskResult


class MessageParams(Params):
    message_id: str
    """The message's id."""


class SeenParams(Params):
    message_id: str | None = None
    """One message."""
    subject: str | None = None
    """Every message about this loop, goal or command."""
    loop_id: str | None = None
    """The same as `subject`, so that a row's arguments can be passed on."""
    goal_id: str | None = None
    """The same as `subject`."""
    command_id: str | None = None
    """The same as `subject`."""


class RemarkParams(LoopParams):
    path: Text = Field(title="File")
    """As the diff names it, from the root of the checkout."""
    line: PositiveInt
    """The line in the changed file."""
    text: Text = Field(title="Remark")
    """What should be different there."""
    quote: str = Field(default="", max_length=100_000)
    """The line's text, by which a worker finds it if it has moved."""


class ChartParams(Params):
    id: str
    """A report's document id."""


class Chart(Shape):
    title: str
    svg: str


class Charts(Result):
    charts: list[Chart]


DISMISS = Operation(
    "dismiss_message",
    "loopd/inbox/dismiss",
    "Dismiss the message",
    "Takes one message off the Inbox card. An agent that owns the message still gets it.",
    MessageParams,
    Done,
    USERS,
    Binding(command="dismiss", icon="close", target="inbox", inline=True),
)
DISMISS_ALL = Operation(
    "dismiss_all_messages",
    "loopd/inbox/dismissAll",
    "Dismiss all messages",
    "Empties the Inbox card, but for questions that are open.",
    Params,
    Done,
    USERS,
    Binding(command="dismiss-all", icon="clear-all"),
)
MARK_SEEN = Operation(
    "mark_seen",
    "loopd/inbox/seen",
    "Mark messages as seen",
    "Call it when the user acts on a row or a notice. Its messages leave the pill and the badge, and stay "
    "on the Inbox card.",
    SeenParams,
    Result,
    USERS,
    plumbing=True,
)
SHOW_FINDING = Operation(
    "show_finding",
    "loopd/finding/show",
    "Show before and after",
    "A finding's file as it was at the start, and as it is now.",
    FindingParams,
    Diff,
    USERS,
    Binding(command="finding-show", icon="diff-single", target="progress", inline=True, shows="diff"),
    read_only=True,
)
UNDO_FINDING = Operation(
    "undo_finding",
    "loopd/finding/undo",
    "Undo the change",
    "In a loop that has stopped, puts back the lines that a finding is about, and verifies again. "
    "The rest of the file stays.",
    FindingParams,
    Done,
    USERS,
    Binding(command="finding-undo", icon="discard", target="progress", inline=True, saves_first=True),
    destructive=True,
)
ADD_REMARK = Operation(
    "add_remark",
    "loopd/task/remark",
    "Remark on a line",
    "Turns a remark on a line of a loop's changes into its next task, and resumes a stopped loop.",
    RemarkParams,
    TaskResult,
    USERS,
    Binding(command="remark", icon="comment-add", asks=["path", "line", "text"], saves_first=True),
    destructive=True,
)
START_DEMO = Operation(
    "start_demo",
    "loopd/server/demo",
    "Try the demo",
    "Runs `loopd demo` as a command: a loop on a sample project in a scratch folder, with no agent.",
    Params,
    CommandResult,
    USERS,
    Binding(command="demo", icon="beaker", shows="terminal"),
)
GET_CHARTS = Operation(
    "get_charts",
    "loopd/document/charts",
    "Get a report's charts",
    "The burn-down and the metric as SVG images, which belong before the report's first section.",
    ChartParams,
    Charts,
    USERS,
    read_only=True,
    plumbing=True,
)
