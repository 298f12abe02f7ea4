"""Where Loopd's worktrees go. Many build scripts break on a path with a space, so no path here has one."""

import os
from pathlib import Path

from loopd.domain.errors import Refusal


def worktrees_dir(state_dir: Path) -> Path:
    """In the state folder, unless its path has a space, as macOS's `Application Support` does."""
    places = (state_dir / "worktrees", Path.home().resolve() / ".loopd/worktrees" / state_dir.name)
    return next((place for place in places if not _has_space(place)), _shared_dir() / state_dir.name)


def worktree_path(state_dir: Path, name: str) -> Path:
    """Work that began in the state folder stays there."""
    if (earlier := state_dir / "worktrees" / name).exists():
        return earlier
    return worktrees_dir(state_dir) / name


def is_ours(state_dir: Path, path: Path) -> bool:
    return path.is_relative_to(state_dir) or path.is_relative_to(worktrees_dir(state_dir))


def make_private(state_dir: Path) -> None:
    """Makes the folder for worktrees, which hold the user's code, so that nobody else can read it."""
    folder = worktrees_dir(state_dir)
    if folder.parent == (shared := _shared_dir()):
        shared.mkdir(mode=0o700, exist_ok=True)
        if shared.is_symlink() or shared.stat().st_uid != os.getuid():
            message = f"{shared} is not yours. Set LOOPD_HOME to a folder whose path has no space."
            raise Refusal("write_failed", message)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)


def _shared_dir() -> Path:
    return Path("/var/tmp").resolve() / f"loopd-{os.getuid()}"


def _has_space(path: Path) -> bool:
    return any(map(str.isspace, str(path)))
