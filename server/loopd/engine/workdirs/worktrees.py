"""Making a worktree fit to work in, and removing it."""

from dataclasses import replace
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.engine.workdirs.service import Workdirs, moved_environment
from loopd.engine.workdirs.workdir import Workdir
from loopd.workspace.checkout import Checkout
from loopd.workspace.environments import points_back
from loopd.workspace.set_aside import SetAside
from loopd.workspace.setup import copy_included, suggest_setup
from loopd.workspace.worktree_places import worktree_path
from loopd.workspace.worktrees import add_worktree, remove_worktree, reset_worktree

_SETUP_SECONDS = 3600


class Worktrees:
    def __init__(self, workdirs: Workdirs) -> None:
        self._workdirs = workdirs

    def path(self, name: str) -> Path:
        return worktree_path(self._workdirs.engine.state_dir, name)

    async def make(self, source: Workdir, path: Path, tree: str) -> Workdir:
        assert source.checkout is not None
        self._workdirs.forget(path)
        worktree = await add_worktree(source.checkout, path, tree)
        await copy_included(source.checkout, worktree, source.settings.include)
        if command := source.settings.setup:
            # With the user's virtualenv active, `pip install -e .` would point it at this worktree.
            env = moved_environment(source.env, source.root, path, even_if_missing=True)
            twin = replace(await self._workdirs.twin(source, path), env=env)
            result = await twin.run(
                command, "setup", _SETUP_SECONDS, f"{source.subject}/setup-{path.name}.log", path
            )
            if result.exit_code:
                tail = one_line(result.output[-400:], 400)
                message = f"The worktree's set-up command `{command}` exited with {result.exit_code}: {tail}"
                raise Refusal("setup_failed", message)
        return await self._workdirs.twin(source, path)

    async def reset(self, path: Path, tree: str) -> None:
        await reset_worktree(await self._workdirs.require_checkout(path), tree)

    async def drop(self, source: Checkout, path: Path, save_as: str) -> str:
        """Saves its last tree to a ref. Returns a sentence for the user if other files were set aside."""
        self._workdirs.forget(path)
        aside = SetAside(source.state_dir, path.resolve())
        await remove_worktree(source, path, save_as=save_as, aside=aside)
        return aside.notice

    def why_it_points_back(self, worktree: Workdir, source: Path) -> str | None:
        """If its environment would load code from the checkout that it was made from."""
        return points_back(worktree.env, source, worktree.root)


def setup_advice(workdir: Workdir) -> str | None:
    command = None if workdir.settings.setup else suggest_setup(workdir.root)
    cure = f'In .loopd.toml, under [worktree], set setup = "{command}".'
    return f"A new worktree has no installed dependencies. {cure}" if command else None
