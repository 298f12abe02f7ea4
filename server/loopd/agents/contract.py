"""What the engine and every kind of agent agree on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from loopd.domain.agents import Account, Catalog
from loopd.domain.turns import Fault, TranscriptEntry, TurnResult
from loopd.domain.usage import Usage


class AgentError(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


@dataclass(frozen=True)
class Agent:
    name: str
    command: Sequence[str]
    protocol: Literal["acp", "exec"]
    mode: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    manual: bool = False
    worker: str | None = None
    """The shell line of a `--worker`, in which `{files}` stands for the task's files."""
    rate_limit_pattern: str | None = None


@dataclass(frozen=True)
class ToolEndpoint:
    """Loopd's tools for this run: MCP over loopback HTTP, with the token as a bearer."""

    url: str
    token: str


@dataclass(frozen=True)
class Launch:
    agent: Agent
    cwd: Path
    env: Mapping[str, str]
    mark: str
    """Proves that the agent's processes are ours (`processes.tree`)."""
    state_dir: Path
    """A private folder that outlives the run, for whatever the agent's sessions need kept."""
    model: str | None = None
    read_only: bool = False
    ask_permission: bool = False
    """The user wants to be asked, so the agent must be set up to send permission requests."""
    tools: ToolEndpoint | None = None
    session_id: str | None = None
    """A session to load. When the agent can't, a new one is opened and `resumed` is false."""
    files: Sequence[str] = ()
    prefix: Sequence[str] = ()
    """The sandbox's command, under which each of the agent's processes is started."""
    source: Path | None = None
    """The user's checkout, when `cwd` is in a worktree of it."""

    @property
    def agent_env(self) -> dict[str, str]:
        return {**self.env, **self.agent.env}

    @property
    def sandboxed(self) -> bool:
        """Sandboxes don't nest, so the agent's own must then be off."""
        return bool(self.prefix)


class Listener(Protocol):
    def said(self, entry: TranscriptEntry) -> None: ...

    def active(self, tool_calls: Sequence[str]) -> None:
        """Any sign of life, with the ids of the tool calls now running."""

    def spent(self, usage: Usage) -> None:
        """Spend since the last call. It may be negative, to correct an estimate."""

    async def permit(self, request: str) -> bool:
        """Never asked about Loopd's own tools, nor in a read-only run."""


class Session(Protocol):
    session_id: str | None
    resumed: bool
    catalog: Catalog

    async def prompt(self, text: str) -> TurnResult:
        """Run one turn. A fault is returned, not raised."""

    async def cancel(self) -> None:
        """Make a running `prompt` return `cancelled` soon, by ending the process if need be."""

    async def switch(self, *, model: str | None = None, mode: str | None = None) -> None:
        """Between turns. Raises `AgentError` and changes nothing when the agent refuses either."""

    async def compact(self) -> bool:
        """Between turns. False when the agent can't."""

    async def account(self) -> Account | None:
        """None when the agent doesn't say. It costs nothing."""

    async def close(self) -> None:
        """End the agent and everything that it started."""
