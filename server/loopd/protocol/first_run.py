"""First-run set-up."""

from typing import Literal

from pydantic import Field

from loopd.domain.inbox import Offer
from loopd.protocol.rows import USERS, Binding, Done, Operation, Params, Shape, Text

StepName = Literal["agent", "login", "verify", "setup", "sandbox"]


class InitParams(Params):
    yes: bool = False
    """Take each step's first offer, unless that installs something."""
    agent: Text | None = None
    """Make this agent the default."""
    install: bool = False
    """First install the adapter that `agent` needs, with npm."""
    verify_command: Text | None = None
    """Save it as the project's `default_checks`."""
    setup: Text | None = None
    """Save it as the project's `worktree.setup`."""
    sandbox: bool | None = None
    """Save it as your `sandbox.enabled`."""
    skip: list[StepName] = Field(default_factory=list)
    """The steps that the user has turned down."""


class Step(Shape):
    name: StepName
    done: bool
    text: str
    offers: list[Offer] = Field(default_factory=list)
    """The ways to take it, the best first. A step that is not done and has none is up to the user."""


class Steps(Done):
    steps: list[Step]
    offers: list[Offer]
    """For `message`, which is about the next step that can be taken."""
    changes: list[str]
    """What this call installed or saved."""
    first_loop: str | None
    """A command line that starts a loop. None while no agent can work."""


INIT = Operation(
    "loopd_init",
    "loopd/server/init",
    "Set up Loopd",
    "Lists the steps to a first loop: an agent, its login, a verify command, worktree set-up and the "
    "sandbox. Without arguments it changes nothing.",
    InitParams,
    Steps,
    USERS,
    Binding(command="init", icon="rocket"),
)
