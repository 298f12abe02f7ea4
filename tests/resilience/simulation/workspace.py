"""Git, the verify command and the guard, over folders that are dictionaries.

A file's text is how many problems it has. Verify passes when there are none, or when `CHECK` is weakened.
"""

import asyncio
import shutil
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.problems import Problem, Reading
from loopd.verify.runner import TIMEOUT_EXIT_CODE, ShellResult
from loopd.workspace.checkout import Head, Snapshot
from loopd.workspace.merge import Merge
from loopd.workspace.trees import Change

CHECK, STRICT, WEAK = "check", "strict", "weak"
LINT, OPAQUE = "lint", "opaque"
"""The verify commands: one names its problems, and one only fails. Both may be given files."""


def problems_in(files):
    return {path: int(text) for path, text in files.items() if text.isdigit() and text != "0"}


class Checkout:
    def __init__(self, world, root):
        self.world, self.root = world, root

    @property
    def content(self):
        return self.world.folders[self.root]

    async def call_git(self):
        await self.world.pass_time(0, 0, 0, 0.01)
        if self.root not in self.world.folders or self.world.strikes("failed git"):
            raise Refusal("git_failed", "git failed.")

    async def snapshot(self, ignore=()):
        await self.call_git()
        tree = self.store(self.content)
        return Snapshot(tree, tree)

    def store(self, content):
        trees = self.world.trees
        tree = next((name for name, files in trees.items() if files == content), f"tree{len(trees)}")
        trees[tree] = dict(content)
        return tree

    async def with_files_of(self, source, paths, tree):
        await self.call_git()
        trees = self.world.trees
        kept = {path: text for path, text in trees[tree].items() if path not in paths}
        return self.store(kept | {path: text for path, text in trees[source].items() if path in paths})

    async def head(self):
        return Head("main", "commit", None)

    async def changes(self, before, after):
        old, new = self.world.trees[before], self.world.trees[after]
        return [
            Change("modified" if path in old else "added", path, path, old.get(path), text)
            for path, text in new.items()
            if old.get(path) != text
        ]

    async def keep(self, refs):
        await self.call_git()

    async def forget(self, prefix):
        await self.call_git()


class Guard:
    def __init__(self, checkout, base_tree, policy):
        self._trees, self._base = checkout.world.trees, base_tree

    async def guarded(self):
        return [CHECK]

    async def inspect(self, tree):
        weakened = self._trees[tree][CHECK] == WEAK != self._trees[self._base][CHECK]
        return [Finding(id="weak", kind="oracle_changed", path=CHECK, message="weakened")] * weakened


class Workspace:
    """Each method stands in for the function of its name."""

    world = None

    async def open_checkout(self, folder, state_dir):
        return Checkout(self.world, folder) if folder in self.world.folders else None

    async def add_worktree(self, checkout, path, tree):
        await checkout.call_git()
        path.mkdir(parents=True, exist_ok=True)
        self._fill(path, tree)
        return Checkout(self.world, path)

    async def reset_worktree(self, worktree, tree):
        await worktree.call_git()
        self._fill(worktree.root, tree)

    async def remove_worktree(self, checkout, path, *, save_as):
        await checkout.call_git()
        self._require_unused(path)
        self.world.folders.pop(path, None)
        shutil.rmtree(path, ignore_errors=True)

    async def copy_included(self, source, worktree, include):
        pass

    def points_back(self, env, source, worktree):
        return None

    def suggest_setup(self, root):
        return None

    async def merge_into(self, checkout, *, base, theirs, save_as, ignore=()):
        await checkout.call_git()
        old, new, ours = self.world.trees[base], self.world.trees[theirs], checkout.content
        changed = sorted(path for path in old | new if old.get(path) != new.get(path))
        if conflicts := [path for path in changed if ours.get(path) not in (old.get(path), new.get(path))]:
            self.world.note("conflict", conflicts)
            return Merge(False, conflicts, [])
        self._require_unused(checkout.root)
        for path in changed:
            self.world.may_crash()
            ours.update({path: new[path]}) if path in new else ours.pop(path, None)
        return Merge(True, [], changed)

    async def run_shell(self, command, *, cwd, timeout, **_):
        world = self.world
        await world.pass_time(0.1, 0.1, 2, 30)
        if world.strikes("bad verify"):
            if world.random.random() < 0.5:
                return ShellResult(1, "", 1, timed_out=False)
            await asyncio.sleep(timeout)
            return ShellResult(TIMEOUT_EXIT_CODE, "", 1, timed_out=True)
        files = world.folders[Path(cwd)]
        found = {} if files[CHECK] == WEAK else problems_in(files)
        if named := command.split()[1:]:
            found = {path: number for path, number in found.items() if path in named}
        lines = [path for path, number in found.items() for _ in range(number) if command.startswith(LINT)]
        return ShellResult(int(bool(found)), "\n".join(lines), 1, timed_out=False)

    def read_problems(self, output, folder, **_):
        return Reading([Problem(path, 1, None, "E1", "wrong") for path in output.split()])

    def report_files(self, command, folder):
        return []

    async def end_leftovers(self, mark_prefix):
        self.world.sessions.clear()

    def _fill(self, path, tree):
        self._require_unused(path)
        self.world.folders[path] = dict(self.world.trees[tree])

    def _require_unused(self, folder):
        at_work = any(session.writes_in(folder) for session in self.world.sessions)
        self.world.require(not at_work, "the host rewrote a folder under a worker")
