"""Git, the verify command and the guard, over folders that are dictionaries.

A file's text is how many problems it has. Verify passes when there are none, or when `CHECK` is weakened.
"""

import asyncio
import re
import shutil
from dataclasses import dataclass

from loopd.domain.errors import Refusal
from loopd.domain.evidence import CheckResult
from loopd.domain.findings import Finding
from loopd.domain.loops.burndown import tally
from loopd.domain.problems import Problem, Reading
from loopd.engine.documents import Documents, Transcript
from loopd.engine.services import Machine
from loopd.engine.workdirs.safekeeping import Safekeeping
from loopd.engine.workdirs.service import Workdirs
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workdirs.worktrees import Worktrees
from loopd.verify.runner import TIMEOUT_EXIT_CODE, ShellResult
from loopd.workspace.checkout import Head, Snapshot
from loopd.workspace.merge import Merge
from loopd.workspace.trees import Change

CHECK, STRICT, WEAK = "check", "strict", "weak"
POISON = "poison"
"""A file with this text crashes the verify command."""
LINT, OPAQUE = "lint", "opaque"
"""The verify commands: one names its problems, and one only fails. Both may be given files."""
REPORTING = f"{LINT}-with-report"
"""Like `LINT`, but every run leaves a byproduct."""


def problems_in(files):
    return {path: int(text) for path, text in files.items() if text.isdigit() and text != "0"}


def _files_given(command):
    return re.findall(r"LOOPD_FILE_\d+=(\S+);", command)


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
        tree = self.store({path: text for path, text in self.content.items() if path not in ignore})
        return Snapshot(tree, tree)

    def store(self, content):
        names = self.world.tree_names
        tree = names.setdefault(frozenset(content.items()), f"tree{len(names)}")
        self.world.trees[tree] = dict(content)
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
            Change(
                "added" if path not in old else "modified" if path in new else "deleted",
                path,
                path,
                None,
                None,
            )
            for path in sorted(old | new)
            if old.get(path) != new.get(path)
        ]

    async def diff(self, before, after, paths=()):
        return b""

    async def keep(self, refs):
        await self.call_git()

    async def forget(self, prefix):
        await self.call_git()


class Guard:
    def __init__(self, world, base_tree):
        self._trees, self._base = world.trees, base_tree

    async def guarded(self):
        return [CHECK]

    async def inspect(self, tree):
        weakened = self._trees[tree][CHECK] == WEAK != self._trees[self._base][CHECK]
        return [Finding(id="weak", kind="oracle_changed", path=CHECK, message="weakened")] * weakened


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulatedWorkdir(Workdir):
    @property
    def world(self):
        return self.engine.world

    def versions(self, paths):
        return {path: self.world.folders[self.root].get(path) for path in paths}

    async def run(self, command, purpose, timeout, log, folder=None):
        """The fixer removes one problem from each file, or now and then breaks one."""
        await self.world.pass_time(0.1, 2)
        files = self.world.folders[self.root]
        for path, number in problems_in(files).items():
            if path in _files_given(command):
                files[path] = "9" if self.world.strikes("bad fixer") else str(number - 1)
        return ShellResult(1, "", 1, timed_out=False)

    async def check(self, check, log):
        world, files = self.world, self.world.folders[self.root]
        if world.verdict_by_hand:
            return CheckResult(
                check.purpose, await world.verdict_by_hand(self.subject, check), check.command, log=log
            )
        early = dict(files)
        await world.pass_time(*world.verify_seconds or (0.1, 0.1, 2, 30 if check.timeout > 30 else 5))
        if world.strikes("bad verify"):
            if timed_out := world.random.random() < 0.5:
                await asyncio.sleep(check.timeout)
            code = TIMEOUT_EXIT_CODE if timed_out else 1
            return CheckResult(check.purpose, code, check.command, timed_out=timed_out, seconds=1, log=log)
        read = world.random.choice((early, early, files))
        if POISON in read.values() and read[CHECK] != WEAK:
            return CheckResult(check.purpose, 2, check.command, log=log, reading=Reading(crashed=True))
        found = {} if read[CHECK] == WEAK else problems_in(read)
        if named := _files_given(check.command):
            found = {path: number for path, number in found.items() if path in named}
        if check.command == REPORTING:
            files["report"] = f"run {world.random.random()}"
        if not found and world.strikes("verify rewrites a file"):
            files["a"], files["formatted"] = "1", f"at {world.random.random()}"
        listed = [path for path, number in found.items() for _ in range(number) if LINT in check.command]
        reading = Reading([Problem(path, 1, None, "E1", "wrong") for path in listed])
        return CheckResult(
            check.purpose,
            int(bool(found)),
            check.command,
            seconds=1,
            output="\n".join(listed),
            log=log,
            reading=reading,
            problems=tally(reading.problems),
        )

    async def merge(self, base, theirs, save_as, ignore=()):
        await self.checkout.call_git()
        ours = self.checkout.content
        edits, conflicts = self._three_way(base, ours, theirs)
        if conflicts:
            self.world.note("conflict", conflicts)
            return Merge(False, conflicts, [])
        self.world.require_unused(self.root)
        for path, text in edits.items():
            self.world.may_crash()
            ours.pop(path, None) if text is None else ours.update({path: text})
        return Merge(True, [], list(edits))

    async def merged_tree(self, base, ours, theirs):
        await self.checkout.call_git()
        edits, conflicts = self._three_way(base, self.world.trees[ours], theirs)
        merged = {path: text for path, text in (self.world.trees[ours] | edits).items() if text is not None}
        return None if conflicts else self.checkout.store(merged)

    async def with_plain_edits(self, ours, spans):
        return ours, [False] * len(spans)

    def new_guard(self, tree, policy):
        return Guard(self.world, tree)

    async def programs(self, commands):
        return {}

    def _three_way(self, base, ours, theirs):
        old, new = self.world.trees[base], self.world.trees[theirs]
        edits = {path: new.get(path) for path in sorted(old | new) if old.get(path) != new.get(path)}
        return edits, [path for path in edits if ours.get(path) not in (old.get(path), new.get(path))]


class SimulatedWorkdirs(Workdirs):
    kind = SimulatedWorkdir

    async def recover(self):
        self.engine.world.sessions.clear()

    async def checkout(self, folder):
        world = self.engine.world
        return (
            world.checkouts.setdefault(folder, Checkout(world, folder)) if folder in world.folders else None
        )


class SimulatedWorktrees(Worktrees):
    def __init__(self, workdirs):
        super().__init__(workdirs)
        self._world = workdirs.engine.world

    async def make(self, source, path, tree, for_a_task=False):
        await source.checkout.call_git()
        path.mkdir(parents=True, exist_ok=True)
        self._fill(path, tree)
        return await self._workdirs.twin(source, path)

    async def reset(self, path, tree):
        await Checkout(self._world, path).call_git()
        self._fill(path, tree)

    async def drop(self, source, path, save_as):
        await source.call_git()
        self._world.require_unused(path)
        self._world.folders.pop(path, None)
        shutil.rmtree(path, ignore_errors=True)

    async def setup_advice(self, source, for_a_task):
        return None

    def why_it_points_back(self, worktree, source):
        return None

    def _fill(self, path, tree):
        self._world.require_unused(path)
        self._world.folders[path] = dict(self._world.trees[tree])


class SimulatedSafekeeping(Safekeeping):
    """The simulated git has no stash, and its workers stay in their folders."""

    async def recover(self):
        pass

    async def begin(self, workdir, tree, home=None):
        return None

    async def only_seem_new(self, workdir, before, after):
        return set()


class _Unrecorded(Transcript):
    def add(self, entry):
        pass


class SimulatedDocuments(Documents):
    def transcript(self, document_id):
        return _Unrecorded(self, None, document_id)


MACHINE = Machine(SimulatedDocuments, SimulatedWorkdirs, SimulatedWorktrees, SimulatedSafekeeping)
