"""What a row of the registry is made of."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from loopd.domain.callers import Role
from loopd.domain.findings import spelt_rightly

USERS: frozenset[Role] = frozenset({"user"})
OWNERS: frozenset[Role] = frozenset({"user", "owner"})
LOOP_WORKERS: frozenset[Role] = frozenset({"task_worker", "planner"})
GOAL_WORKERS: frozenset[Role] = frozenset({"goal_worker", "goal_reader"})


class Params(BaseModel):
    """Field names are the argument names, and field docstrings their descriptions."""

    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


class Shape(BaseModel):
    """Something that the server sends. Field names go out in camelCase."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
        defer_build=True,
    )


class Result(Shape):
    ok: Literal[True] = True


class Done(Result):
    message: str
    """One line for the user."""


class Location(Result):
    path: str
    line: int


def _words(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be empty")
    if "\0" in text:
        raise ValueError("it must not contain a NUL character")
    return text


Text = Annotated[str, Field(max_length=100_000), AfterValidator(_words)]
"""Not blank, and fit to be stored and to be a program's argument."""
Allowance = Annotated[Text, AfterValidator(spelt_rightly)]


def choices(source: str) -> Any:
    """Annotates an argument whose likely values `list_choices` gives."""
    return Field(json_schema_extra={"x-choices": source})


@dataclass(frozen=True)
class Flag:
    """Annotates an argument that the command line offers as an option. Its docstring is the help."""

    value: str = ""
    """How the help names its value, such as `CMD`. `TIME` also takes `90m` or `8h`, and gives seconds."""
    section: str = "Options"
    name: str | None = None
    """Only if it is not the argument's name with dashes."""
    help: str | None = None
    """Only if the docstring speaks to an agent."""


class Binding(Shape):
    """How an editor offers an operation. It needs no code of its own for any one of them."""

    command: str
    """The name in a palette or after `:Loopd`."""
    icon: str
    """A codicon's name."""
    target: str | None = None
    """The card from which to pick a node that offers it, when none is selected."""
    asks: list[str] = Field(default_factory=list)
    """The arguments to prompt for, in order, unless the node or offer gave them."""
    more: list[str] = Field(default_factory=list)
    """Further arguments, which the user can pick from behind one "More options"."""
    needs_agent: bool = False
    """Before any question, `list_choices` for `agents` says whether set-up must come first."""
    confirm: str | None = None
    """A question to put first."""
    saves_first: bool = False
    """It runs or changes what is on disk, so unsaved edits matter."""
    inline: bool = False
    """Worth a button on the row itself."""
    shows: Literal["message", "document", "diff", "terminal", "folder", "location", "chat"] = "message"
    """What to do with the result."""


P = TypeVar("P", bound=Params)
R = TypeVar("R", bound=Result)

ROWS: dict[str, "Operation[Any, Any]"] = {}
NOTIFICATIONS: dict[str, "Notification"] = {}


@dataclass(frozen=True, eq=False)
class Operation(Generic[P, R]):
    """Making one adds it to the registry."""

    tool: str
    method: str
    title: str
    summary: str
    params: type[P]
    result: type[R]
    roles: frozenset[Role]
    binding: Binding | None = None
    read_only: bool = False
    destructive: bool = False
    """It runs a command or removes something, so an agent's host should ask first."""
    abandonable: bool = False
    """It is cancelled when its caller goes away. Any other operation is carried through."""
    waits: bool = False
    """Waiting is its purpose, so over MCP it never answers `pending`."""
    plumbing: bool = False
    """For front ends themselves: not a tool for agents, nor a command for users."""

    def __post_init__(self) -> None:
        assert self.tool not in ROWS, f"two operations are called {self.tool}"
        ROWS[self.tool] = self


@dataclass(frozen=True, eq=False)
class Notification:
    method: str
    to: Literal["client", "server"]
    summary: str
    params: type[BaseModel]

    def __post_init__(self) -> None:
        NOTIFICATIONS[self.method] = self
