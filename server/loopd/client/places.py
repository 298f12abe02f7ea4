"""Where a folder's server keeps its state and listens."""

import hashlib
import os
from pathlib import Path

TOKEN_VARIABLE = "LOOPD_RUN_TOKEN"
SERVER_VARIABLE = "LOOPD_SERVER"
_WORKERS_FOLDER = "workers"


class ClientError(Exception):
    """The server could not be reached, or would not have us."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def as_result(self) -> dict[str, object]:
        return {"ok": False, "errorCode": self.code, "message": self.message}


class Place:
    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.socket = state_dir / "server.sock"
        self.lock = state_dir / "server.lock"
        self.log = state_dir / "server.log"
        self.database = state_dir / "events.db"
        # Exists while work is under way, so that an editor knows to start a server after a reboot.
        self.work_flag = state_dir / "has-work"

    def for_workers(self) -> "Place":
        """All that a sandbox shows of the server: a socket that admits only the token of a live run."""
        return Place(self.state_dir / _WORKERS_FOLDER)


def config_file() -> Path:
    if home := os.environ.get("LOOPD_HOME"):
        return Path(home).resolve() / "config.toml"
    import platformdirs

    return platformdirs.user_config_path("loopd") / "config.toml"


def state_home() -> Path:
    if home := os.environ.get("LOOPD_HOME"):
        return Path(home).resolve() / "state"
    import platformdirs

    return platformdirs.user_state_path("loopd").resolve()


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise ClientError(
            "invalid_workdir", "The current folder is gone. Change to one that exists."
        ) from None


def checkout_root(folder: Path) -> Path:
    """The top of the checkout that holds the folder; outside git, the folder itself."""
    folder = folder.resolve()
    for parent in (folder, *folder.parents):
        if os.path.isfile(parent / ".git") or os.path.exists(parent / ".git" / "HEAD"):
            return parent
    return folder


def repository_of(folder: Path) -> Path:
    """What all worktrees of a repository share. It reads files and runs nothing."""
    root = checkout_root(folder)
    git_dir = root / ".git"
    try:
        if git_dir.is_file():
            git_dir = root / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
            git_dir /= os.fsdecode((git_dir / "commondir").read_bytes()).strip()
    except OSError:
        pass  # a submodule has no common folder
    git_dir = git_dir.resolve()
    return git_dir.parent if git_dir.name == ".git" else git_dir


def locate(folder: Path) -> Place:
    server = Path(os.environ.get(SERVER_VARIABLE, ""))
    if server.name == _WORKERS_FOLDER or (server.name and os.environ.get(TOKEN_VARIABLE)):
        return Place(server)  # a worker reaches its server from any folder
    digest = hashlib.sha256(os.fsencode(repository_of(folder))).hexdigest()[:16]
    return Place(state_home() / digest)
