"""Making a worktree fit to work in."""

import os
from collections.abc import Mapping
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.engine.core import Engine
from loopd.engine.documents import Documents
from loopd.engine.sites import Sites
from loopd.verify.runner import run_shell
from loopd.workspace.checkout import Checkout
from loopd.workspace.setup import copy_included, suggest_setup
from loopd.workspace.worktrees import add_worktree, remove_worktree

_SETUP_SECONDS = 3600
_FOLDER_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")


def worktrees_dir(engine: Engine) -> Path:
    return engine.state_dir / "worktrees"


async def make_worktree(
    engine: Engine, subject: str, source: Checkout, path: Path, tree: str, env: Mapping[str, str]
) -> Checkout:
    settings = engine.config(source.root).worktree
    engine.service(Sites).forget(path)
    worktree = await add_worktree(source, path, tree)
    await copy_included(source, worktree, settings.include)
    if settings.setup:
        log = engine.service(Documents).create(f"{subject}/setup-{path.name}.log")
        # With the user's virtualenv active, `pip install -e .` would point it at this worktree.
        own_env = moved_environment(env, source.root, path, even_if_missing=True)
        result = await run_shell(
            settings.setup,
            cwd=path,
            env=own_env,
            mark=engine.new_mark(),
            log_path=log,
            timeout=_SETUP_SECONDS,
        )
        if result.exit_code:
            tail = one_line(result.output[-400:], 400)
            message = (
                f"The worktree's set-up command `{settings.setup}` exited with {result.exit_code}: {tail}"
            )
            raise Refusal("setup_failed", message)
    return worktree


async def drop_worktree(engine: Engine, source: Checkout, path: Path, save_as: str) -> str | None:
    """Returns the ref that its last tree was saved to."""
    engine.service(Sites).forget(path)
    return await remove_worktree(source, path, save_as=save_as)


def moved_environment(
    env: Mapping[str, str], source: Path, worktree: Path, *, even_if_missing: bool = False
) -> dict[str, str]:
    """With folders of the source checkout swapped for their twins in the worktree."""

    def moved(entry: str) -> str:
        if not Path(entry).is_relative_to(source) or Path(entry).is_relative_to(worktree):
            return entry
        twin = worktree / Path(entry).relative_to(source)
        return str(twin) if even_if_missing or twin.exists() else entry

    swapped = {
        name: os.pathsep.join(map(moved, env[name].split(os.pathsep)))
        for name in _FOLDER_VARIABLES
        if name in env
    }
    return {**env, **swapped}


def setup_advice(engine: Engine, root: Path) -> str | None:
    command = None if engine.config(root).worktree.setup else suggest_setup(root)
    cure = f'In .loopd.toml, under [worktree], set setup = "{command}".'
    return f"A new worktree has no installed dependencies. {cure}" if command else None
