"""The one way to look at a piece of work's folder, and to start a process in it."""

import asyncio
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from loopd.domain.evidence import Check, CheckResult, Purpose, Sight
from loopd.domain.loops.burndown import tally
from loopd.domain.settings import WorkSettings
from loopd.engine.core import Engine
from loopd.engine.documents import Documents
from loopd.engine.runs import Assignment, Run, RunRequest, Runs
from loopd.engine.sandbox.service import Sandboxes
from loopd.engine.workdirs.listing import content_stamps
from loopd.verify.guard import Guard, Policy
from loopd.verify.guard.programs import fingerprint_programs
from loopd.verify.guard.run import tests_ran
from loopd.verify.problems import announcing_folders, read_problems, report_files
from loopd.verify.runner import ShellResult, run_shell
from loopd.workspace.batches import Span, replace_files
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import version_of
from loopd.workspace.merge import Merge, merge_into
from loopd.workspace.merge_plan import merge_trees
from loopd.workspace.pushing import without_pushing

_READ_IN_THREAD_CHARACTERS = 50_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Workdir:
    """Agents, checks, fixers and set-up commands all start here, so one rule holds for them all."""

    engine: Engine
    documents: Documents
    runs: Runs
    sandboxes: Sandboxes
    subject: str
    folder: Path
    root: Path
    """The top of the checkout, or the folder itself outside git. Paths of files start here."""
    checkout: Checkout | None
    """None when the work has no checkpoints."""
    source: Path | None
    """The user's checkout, when the work is in a worktree."""
    env: Mapping[str, str] = field(repr=False)
    settings: WorkSettings
    listed: Sequence[Path] = ()
    """The folders whose files count as work although no tree holds them."""
    hosts_files: Sequence[str] = ()
    """What Loopd itself writes there, which is no work."""

    @property
    def is_sandboxed(self) -> bool:
        return self.settings.sandbox.enabled

    async def look(self, ignore: Collection[str] = ()) -> Sight:
        await self.sandboxes.sweep()
        ignore = {*ignore, *self.hosts_files}
        snapshot = await self.checkout.snapshot(ignore) if self.checkout else None
        if snapshot and not self.listed:
            return Sight(snapshot.tree, snapshot.fingerprint, snapshot.unstored, snapshot.passed_over)
        stamps = {
            path: stamp
            for folder in self.listed
            for path, stamp in (await asyncio.to_thread(content_stamps, folder, self.root)).items()
            if path not in ignore
        }
        digest = hashlib.sha256(json.dumps([snapshot and snapshot.fingerprint, stamps]).encode())
        beside = {**(snapshot.unstored if snapshot else {}), **stamps}
        return Sight(snapshot.tree if snapshot else None, digest.hexdigest()[:20], beside)

    async def differences(self, before: Sight, after: Sight) -> dict[str, bool]:
        """The files that differ, each with whether it is new."""
        names = sorted({*before.beside, *after.beside})
        found = {
            name: name not in before.beside
            for name in names
            if before.beside.get(name) != after.beside.get(name)
        }
        if self.checkout and before.tree and after.tree:
            for change in await self.checkout.changes(before.tree, after.tree):
                found |= {change.old_path: False, change.path: change.status in ("added", "renamed")}
        return found

    def versions(self, paths: Iterable[str]) -> dict[str, object]:
        """A version changes with every write, even of the same bytes."""
        return {path: version_of(self.root / path) for path in paths}

    def relative(self, paths: Iterable[str]) -> list[str]:
        """From the root to the folder."""
        return [
            path if self.root == self.folder else os.path.relpath(self.root / path, self.folder)
            for path in paths
        ]

    def from_root(self, paths: Iterable[str]) -> list[str]:
        """From the folder to the root."""
        return [os.path.relpath(self.folder / path, self.root) for path in paths]

    async def run(
        self,
        command: str,
        purpose: Purpose | Literal["fix", "setup"],
        timeout: float,
        log: str | None,
        folder: Path | None = None,
    ) -> ShellResult:
        """`log` is the id of the document that gets the output."""
        cwd = folder or self.folder
        sandbox = (
            self.sandboxes.around_shell(self, command, purpose, cwd) if self.is_sandboxed else nullcontext()
        )
        async with sandbox as confinement:
            return await run_shell(
                command,
                cwd=cwd,
                env=self.env,
                mark=self.engine.new_mark(),
                log_path=self.documents.create(log) if log else Path(os.devnull),
                timeout=timeout,
                grew=lambda: self.documents.grew.emit(log) if log else None,
                confinement=confinement,
            )

    async def check(self, check: Check, log: str) -> CheckResult:
        """Runs it and reads its output. Nothing of a held-out check is kept but its exit status."""
        folder = Path(check.folder or self.folder)
        if check.purpose == "holdout":
            shell = await self.run(check.command, "holdout", check.timeout, None, folder)
            denial = shell.denial and await self.sandboxes.keep_from_workers(self.subject, shell.denial)
            return CheckResult(
                "holdout", shell.exit_code, timed_out=shell.timed_out, seconds=shell.seconds, denial=denial
            )
        reports = {path: version_of(path) for path in report_files(check.command, folder)}
        shell = await self.run(
            announcing_folders(check.command, folder), check.purpose, check.timeout, log, folder
        )
        written = [
            path for path in report_files(check.command, folder) if version_of(path) != reports.get(path)
        ]

        def read() -> CheckResult:
            reading = read_problems(
                shell.output, folder, exit_code=shell.exit_code, reports=written, command=check.command
            )
            return CheckResult(
                check.purpose,
                shell.exit_code,
                check.command,
                timed_out=shell.timed_out,
                seconds=shell.seconds,
                output=shell.output,
                log=log,
                reading=reading,
                problems=tally(reading.problems),
                tests=tests_ran(shell.output),
                denial=shell.denial,
            )

        is_long = len(shell.output) > _READ_IN_THREAD_CHARACTERS or written
        return await asyncio.to_thread(read) if is_long else read()

    def open_run(
        self, assignment: Assignment, variables: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Run]:
        """Raises AgentError when the agent can't start."""
        role = assignment.role if assignment.role in ("reviewer", "rule_writer", "planner") else "worker"
        env = {**self.env, **variables, "LOOPD_ROLE": role}
        confine = partial(self.sandboxes.around_agent, self, assignment) if self.is_sandboxed else None
        env = without_pushing(env, self.root) if self.source else env
        return self.runs.open(
            RunRequest(
                **vars(assignment),
                subject=self.subject,
                cwd=self.folder,
                env=env,
                source=self.source,
                confine=confine,
            )
        )

    async def merge(self, base: str, theirs: str, save_as: str, ignore: Collection[str] = ()) -> Merge:
        """Writes the change from `base` to `theirs` into the files; with a conflict, it writes nothing."""
        assert self.checkout is not None
        return await merge_into(
            self.checkout, base=base, theirs=theirs, save_as=f"{self.subject}/{save_as}", ignore=ignore
        )

    async def merged_tree(self, base: str, ours: str, theirs: str) -> str | None:
        """It touches no file. None when the two sides conflict."""
        assert self.checkout is not None
        tree, conflicts = await merge_trees(self.checkout, base, ours, theirs, ())
        return None if conflicts else tree

    async def with_plain_edits(self, ours: str, spans: Sequence[Span]) -> tuple[str, list[bool]]:
        """It touches no file. Also says which spans went in; the others need `merged_tree`."""
        assert self.checkout is not None
        return await replace_files(self.checkout, ours, spans)

    def new_guard(self, tree: str, policy: Policy) -> Guard:
        assert self.checkout is not None
        return Guard(self.checkout, tree, policy)

    async def programs(self, commands: Iterable[str]) -> dict[str, str]:
        """A fingerprint of each program that the commands start."""
        return await asyncio.to_thread(fingerprint_programs, commands, self.folder, self.root, self.env)
