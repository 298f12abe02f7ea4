"""How an agent is described in the configuration, and what it offers once it runs."""

from typing import Literal

from pydantic import BaseModel, Field


class AgentSettings(BaseModel, extra="forbid", frozen=True):
    command: list[str] | None = Field(default=None, min_length=1)
    """The program and its arguments. A known agent needs none."""
    protocol: Literal["acp", "exec"] = "acp"
    """How Loopd drives the program; `"exec"` is for a plain command."""
    env: dict[str, str] = Field(default_factory=dict)
    """Variables for this agent."""
    manual: bool = False
    """Whether loops are kept from using it."""
    rate_limit_pattern: str | None = Field(default=None, min_length=1, max_length=1000)
    """What a plain command prints when it meets a rate limit."""


class Choice(BaseModel, frozen=True):
    id: str
    name: str
    description: str = ""


class Catalog(BaseModel, frozen=True):
    models: list[Choice] = Field(default_factory=list)
    modes: list[Choice] = Field(default_factory=list)
    model: str | None = None
    mode: str | None = None


class Account(BaseModel, frozen=True):
    """What an agent says of its own login."""

    kind: str
    """`account` for a subscription, `api_key`, `gateway`, `external` or `none`."""
    label: str
    detail: str = ""


class Identity(BaseModel, frozen=True):
    """Who does a piece of work: an agent (`name` or `name/mode`) with a model, or a shell line."""

    agent: str | None = None
    model: str | None = None
    worker: str | None = None

    def __str__(self) -> str:
        return f"`{self.worker}`" if self.worker else " · ".join(filter(None, (self.agent, self.model)))


def program_of(identity: Identity) -> str:
    """A session belongs to one agent program, whatever its mode and model."""
    return identity.worker or (identity.agent or "").partition("/")[0]


def mode_of(identity: Identity) -> str | None:
    return (identity.agent or "").partition("/")[2] or None
