"""What front ends draw, and how they learn what they can offer."""

from typing import Any, Literal

from pydantic import Field

from loopd.protocol.rows import OWNERS, USERS, Binding, Notification, Operation, Params, Result, Shape

NodeState = Literal["running", "waiting", "pending", "paused", "done", "blocked", "failed", "stopped", "info"]


class Node(Shape, frozen=True):
    """One row of a card. All of its text is plain: never Markdown, never a control code."""

    id: str
    parent: str | None = None
    label: str
    description: str = ""
    lead: str = ""
    """How `description` starts, if that is a state which a narrow view should put before the label."""
    state: NodeState
    tooltip: str = ""
    """Lines of detail, for a tooltip or a detail pane."""
    actions: list[str] = Field(default_factory=list)
    """The tools that are valid on it now."""
    open: str | None = None
    """The one of them that a click or Enter runs."""
    args: dict[str, Any] = Field(default_factory=dict)
    """For its actions; each takes those that its schema has."""
    attention: bool = False
    """It needs the user."""
    button: bool = False
    """The row is only a way to run `open`, so a front end that can't run it leaves it out."""
    finished: bool = False
    """Hidden, with its children, by "hide completed"."""


class CardContent(Shape):
    title: str
    empty: str
    """What to say when it has no nodes."""
    actions: list[str]
    """The tools that belong to the card as a whole."""
    nodes: list[Node]
    """In order, each parent before its children."""


class CardChange(Shape):
    upsert: list[Node]
    remove: list[str]
    order: list[str] | None = None
    """Every id, sent only when keeping the old order and appending the new nodes would be wrong."""


class Pill(Shape):
    text: str
    """Empty when there is nothing to say."""
    state: Literal["idle", "running", "waiting", "attention"]
    tooltip: str
    attention: int
    """How many things need the user."""
    unseen: int = 0
    """How many messages on the Inbox card are new."""


class SubscribeParams(Params):
    cards: list[str] | None = None
    """Any of `inbox`, `progress`, `tasks`, `goals`, `commands` and `jobs`; all by default."""


class Views(Result):
    cards: dict[str, CardContent]
    pill: Pill


class ViewsChanged(Shape):
    cards: dict[str, CardChange]
    pill: Pill


class OperationInfo(Shape):
    tool: str
    method: str
    title: str
    summary: str
    params: dict[str, Any]
    """A JSON schema. `x-choices` on an argument names a source for `list_choices`."""
    binding: Binding | None


class Operations(Result):
    operations: list[OperationInfo]


class ChoicesParams(Params):
    source: str
    """An argument's `x-choices`."""
    args: dict[str, Any] = Field(default_factory=dict)
    """The arguments gathered so far."""


class Option(Shape):
    value: Any
    """Null leaves the argument out."""
    label: str
    description: str = ""


class Choices(Result):
    options: list[Option]
    """With none, ask for text, unless `closed`: then there is nothing to ask."""
    closed: bool = False
    """No other value makes sense."""
    prompt: str | None = None
    """Words to ask with, in place of the argument's title."""


SUBSCRIBE = Operation(
    "subscribe_views",
    "loopd/view/subscribe",
    "Subscribe to the cards",
    "Returns the cards and the pill as they are, then pushes their changes and new inbox messages. "
    "It replaces an earlier subscription.",
    SubscribeParams,
    Views,
    OWNERS,
    read_only=True,
    plumbing=True,
)
VIEW_CHANGED = Notification(
    "loopd/view/changed", "client", "What changed in the subscribed cards, coalesced.", ViewsChanged
)
LIST_OPERATIONS = Operation(
    "list_operations",
    "loopd/registry/list",
    "List operations",
    "The operations that the caller may use, with their argument schemas and editor bindings.",
    Params,
    Operations,
    OWNERS,
    read_only=True,
    plumbing=True,
)
LIST_CHOICES = Operation(
    "list_choices",
    "loopd/registry/choices",
    "List likely values",
    "Likely values for an argument, such as verify commands for this project or installed agents.",
    ChoicesParams,
    Choices,
    USERS,
    read_only=True,
    abandonable=True,
    plumbing=True,
)
