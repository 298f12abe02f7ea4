"""Making a worktree fit to work in, and removing it."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.state import SetupStep
from loopd.domain.text import listed, one_line
from loopd.engine.workdirs.service import Workdirs, moved_environment
from loopd.engine.workdirs.workdir import Workdir
from loopd.workspace.checkout import Checkout
from loopd.workspace.dependencies import copy_installed, fit_within, installed_in
from loopd.workspace.environments import points_back
from loopd.workspace.set_aside import SetAside
from loopd.workspace.setup import copy_included, suggest_setup
from loopd.workspace.worktree_places import worktree_path
from loopd.workspace.worktrees import add_worktree, remove_worktree, reset_worktree

_SETUP_SECONDS = 3600
_MOST_COPIED_BYTES = 2 * 10**9
MOST_COPIED_FOR_A_TASK = 200 * 10**6
"""A wide loop makes up to 32 such copies."""
_TAIL_BYTES = 2000


class Worktrees:
    def __init__(self, workdirs: Workdirs) -> None:
        self._workdirs = workdirs
        self._engine = workdirs.engine

    def path(self, name: str) -> Path:
        return worktree_path(self._engine.state_dir, name)

    async def make(self, source: Workdir, path: Path, tree: str, *, for_a_task: bool = False) -> Workdir:
        assert source.checkout is not None
        self._workdirs.forget(path)
        worktree = await add_worktree(source.checkout, path, tree)
        folders = [] if source.settings.setup else await installed_in(source.checkout)
        if folders and await fit_within(source.root, folders, _most_bytes(for_a_task)):
            with self._showing(source, path, f"Copying {listed(folders)} into the worktree"):
                for folder in folders:
                    await copy_installed(source.root, path, folder)
        await copy_included(source.checkout, worktree, source.settings.include)
        if command := source.settings.setup:
            await self._set_up(source, path, command)
        return await self._workdirs.twin(source, path)

    async def _set_up(self, source: Workdir, path: Path, command: str) -> None:
        # With the user's virtualenv active, `pip install -e .` would point it at this worktree.
        env = moved_environment(source.env, source.root, path, even_if_missing=True)
        twin = replace(await self._workdirs.twin(source, path), env=env)
        log, documents = f"{source.subject}/setup-{path.name}.log", source.documents
        with self._showing(source, path, f"Setting up the worktree: {one_line(command, 80)}") as show:

            def show_last_line(grown: str) -> None:
                if grown == log:
                    tail = documents.read(log, None, _TAIL_BYTES)[0].decode(errors="replace")
                    show(one_line("".join(tail.strip().splitlines()[-1:]), 120))

            with documents.grew.listening(show_last_line):
                result = await twin.run(command, "setup", _SETUP_SECONDS, log, path)
        if result.exit_code:
            tail = one_line(result.output[-400:], 400)
            message = f"The worktree's set-up command `{command}` exited with {result.exit_code}: {tail}"
            raise Refusal("setup_failed", message)

    @contextlib.contextmanager
    def _showing(self, source: Workdir, path: Path, doing: str) -> Iterator[Callable[[str], None]]:
        steps = self._engine.state.setting_up

        def show(line: str) -> None:
            steps[str(path)] = SetupStep(source.subject, doing, line)
            self._engine.changed.emit(None)

        show("")
        try:
            yield show
        finally:
            del steps[str(path)]
            self._engine.changed.emit(None)

    async def setup_advice(self, source: Workdir, *, for_a_task: bool) -> str | None:
        """If the project has dependencies that its worktrees will lack."""
        if source.settings.setup or source.checkout is None:
            return None
        folders, command = await installed_in(source.checkout), suggest_setup(source.root)
        if not (folders or command):
            return None
        if folders and await fit_within(source.root, folders, _most_bytes(for_a_task)):
            return None
        most = f"{_most_bytes(for_a_task) // 10**6:,} MB"
        why = f": Loopd copies at most {most} of {listed(folders)}" if folders else ""
        cure = f"--setup {shlex.quote(command)}" if command else "--setup and a command that installs them"
        which = "A task's" if for_a_task else "A new"
        return f"{which} worktree has no installed dependencies{why}. Pass {cure}, or set `worktree.setup`."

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


def _most_bytes(for_a_task: bool) -> int:
    return MOST_COPIED_FOR_A_TASK if for_a_task else _MOST_COPIED_BYTES
