"""The configuration that a loop or goal keeps from its start, since a worker can write `.loopd.toml`."""

from pydantic import BaseModel, Field


class SandboxSettings(BaseModel, extra="forbid", frozen=True, strict=True):
    enabled: bool = False
    """Whether the sandbox confines agents and checks."""
    writable: list[str] = Field(default_factory=list)
    """More paths that sandboxed work may write."""
    hidden: list[str] = Field(default_factory=list)
    """More paths that sandboxed work can't read."""
    pass_env: list[str] = Field(default_factory=list)
    """More variables that sandboxed work gets."""
    network: bool = True
    """Whether checks, fixers and `--worker` commands may use the network."""


class WorkSettings(BaseModel, frozen=True):
    setup: str | None = None
    """The command that makes a new worktree fit to work in."""
    include: list[str] = Field(default_factory=list)
    """Globs of the ignored files that a new worktree gets a copy of."""
    check_timeout: float | None = None
    sandbox: SandboxSettings = SandboxSettings()
    protect: list[str] = Field(default_factory=list)
    """Patterns, as in a .gitignore, of the paths that the sandbox keeps read-only."""
