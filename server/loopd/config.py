"""The user's `config.toml` and a repository's `.loopd.toml`. Both are read afresh whenever work starts."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, PositiveFloat, PositiveInt, ValidationError

from loopd.domain.agents import AgentSettings
from loopd.domain.decoding import decode_text
from loopd.domain.errors import Refusal
from loopd.domain.findings import spelt_rightly
from loopd.domain.settings import SandboxSettings
from loopd.domain.validation import explain

REPOSITORY_FILE = ".loopd.toml"
_MOST_BYTES = 2**20


class _Table(BaseModel, extra="forbid", frozen=True, strict=True, allow_inf_nan=False):
    pass


class LimitSettings(_Table):
    max_iterations: PositiveInt | None = None
    """A loop's worker runs."""
    max_no_progress: PositiveInt = 5
    """Iterations or turns in a row without progress."""
    max_attempts: PositiveInt = 3
    """Failed attempts per task."""
    cost_budget: PositiveFloat | None = None
    """Dollars per loop or goal."""
    token_budget: PositiveInt | None = None
    """Tokens per loop or goal."""
    time_budget: PositiveFloat | None = None
    """A loop's seconds at work."""
    verify_timeout: PositiveFloat | None = None
    """Seconds per verify run or check; 1800 if unset, or more for a slow verify command."""
    silence_timeout: PositiveFloat = 600
    """Seconds of silence that end a loop's or the chat's turn; twelve times that during a tool call."""


class GuardSettings(_Table):
    protect: list[str] = Field(default_factory=list)
    """Globs of paths that workers must not change."""
    allow: list[Annotated[str, AfterValidator(spelt_rightly)]] = Field(default_factory=list)
    """Kinds of finding, or globs, that the guard lets through."""


class WorktreeSettings(_Table):
    include: list[str] = Field(default_factory=list)
    """Globs of ignored files to copy into each new worktree."""
    setup: str | None = None
    """A command that prepares each new worktree."""


class ServerSettings(_Table):
    idle_seconds: PositiveFloat = 600
    """How long a server with no client and no work stays."""
    keep_awake: bool = True
    """Whether to hold off idle sleep while there is work."""


class CapSettings(_Table):
    max_iterations: PositiveInt | None = None
    """Runs per loop, or turns per goal, whatever the options say."""
    cost_per_day: PositiveFloat | None = None
    """Dollars in any 24 hours, over all repositories."""


class NotifySettings(_Table):
    urls: list[str] = Field(default_factory=list, max_length=20)
    """Apprise addresses that get notifications."""
    command: str | None = None
    """A command that gets each notification as JSON."""
    long_wait: PositiveFloat = 1800
    """Seconds of waiting that are worth a notification."""


class RepositoryConfig(_Table):
    default_checks: list[str] = Field(default_factory=list)
    """The checks of a goal that names none. Editors suggest them as verify commands."""
    limits: LimitSettings = LimitSettings()
    guard: GuardSettings = GuardSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    sandbox: SandboxSettings = SandboxSettings()
    jobs: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Saved jobs, by name. Each is checked only when it is used."""


class Config(RepositoryConfig):
    default_agent: str | None = None
    """The agent to use without `--agent`."""
    default_model: str | None = None
    """The model to use without `--model`."""
    permissions: Literal["allow", "ask"] = "allow"
    """`"ask"` sends an agent's permission requests to you."""
    agents: dict[str, AgentSettings] = Field(default_factory=dict)
    server: ServerSettings = ServerSettings()
    caps: CapSettings = CapSettings()
    notify: NotifySettings = NotifySettings()


def load_config(user_file: Path, checkout: Path | None = None) -> Config:
    """A repository's values win over the user's, key by key."""
    settings = _read(user_file, Config)
    if checkout is not None:
        theirs = _read(checkout / REPOSITORY_FILE, RepositoryConfig)
        if "sandbox" in theirs:
            theirs["sandbox"] = _tightened(settings.get("sandbox", {}), theirs["sandbox"], checkout)
        for key, value in theirs.items():
            settings[key] = settings.get(key, {}) | value if isinstance(value, dict) else value
    return Config.model_validate(settings)


def job_tables(user_file: Path, checkout: Path) -> dict[str, tuple[Path, dict[str, Any]]]:
    """Each job's file and keys. A repository's job replaces the user's job of the same name."""
    files = {user_file: Config, checkout / REPOSITORY_FILE: RepositoryConfig}
    return {
        name: (path, table)
        for path, model in files.items()
        for name, table in _read(path, model).get("jobs", {}).items()
    }


def _tightened(users: dict[str, Any], theirs: dict[str, Any], checkout: Path) -> dict[str, Any]:
    """A repository may turn the sandbox on, hide more and take the network away, and nothing else."""
    for key, value in theirs.items():
        if key != "hidden" and (key, value) not in (("enabled", True), ("network", False)):
            reason = (
                f"A repository can only tighten the sandbox. Move `sandbox.{key}` to your own config.toml."
            )
            raise _invalid(checkout / REPOSITORY_FILE, reason)
    return theirs | {"hidden": [*users.get("hidden", []), *theirs.get("hidden", [])]}


def _read(path: Path, model: type[BaseModel]) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise _invalid(path, "It is larger than 1 MiB.")
        settings = tomllib.loads(decode_text(data, path.name))
        for key in sorted(settings.keys() & Config.model_fields.keys() - model.model_fields.keys()):
            raise _invalid(path, f"A repository can't set `{key}`. Move it to your own config.toml.")
        model.model_validate(settings)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise _invalid(path, f"{error.strerror}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _invalid(path, f"It is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise _invalid(path, explain(error, model, "key")) from None
    except Refusal as refusal:
        raise refusal if refusal.code == "invalid_config" else _invalid(path, refusal.message) from None
    return settings


def _invalid(path: Path, reason: str) -> Refusal:
    return Refusal("invalid_config", f"{path}: {reason}")
