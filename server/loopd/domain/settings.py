"""The configuration that a loop or goal keeps from its start, since a worker can write `.loopd.toml`."""

from pydantic import BaseModel, Field


class SandboxSettings(BaseModel, extra="forbid", frozen=True, strict=True):
    enabled: bool = False
    writable: list[str] = Field(default_factory=list)
    hidden: list[str] = Field(default_factory=list)
    pass_env: list[str] = Field(default_factory=list)
    network: bool = True


class WorkSettings(BaseModel, frozen=True):
    setup: str | None = None
    """The command that makes a new worktree fit to work in."""
    include: list[str] = Field(default_factory=list)
    """Globs of the ignored files that a new worktree gets a copy of."""
    check_timeout: float | None = None
    sandbox: SandboxSettings = SandboxSettings()
    protect: list[str] = Field(default_factory=list)
    """Patterns, as in a .gitignore, of the paths that the sandbox keeps read-only."""
