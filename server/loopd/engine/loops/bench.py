"""Looking at a folder: its snapshots, and its verify command with a cache."""

import asyncio
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from loopd.domain.loops.burndown import tally
from loopd.domain.loops.loop import ProblemCounts, Verdict
from loopd.domain.problems import Reading
from loopd.engine.core import Engine, new_id
from loopd.engine.documents import Documents
from loopd.engine.jobs import cancel_and_wait
from loopd.engine.loops.byproducts import Byproducts, modified_at
from loopd.verify.problems import announcing_folders, read_problems, report_files
from loopd.verify.runner import ShellResult, run_shell
from loopd.workspace.checkout import Checkout, Snapshot

_KEPT_RESULTS = 4
_KEPT_LOGS = 10
_MOST_STAMPED_FOLDERS = 5000
_SNAPSHOT_REUSE_SECONDS = 1.0
_READ_IN_THREAD_CHARACTERS = 50_000


@dataclass(frozen=True)
class Checked:
    verdict: Verdict
    shell: ShellResult
    reading: Reading
    problems: ProblemCounts
    snapshot: Snapshot | None
    """The tree that the command left."""
    contradicts_cache: bool = False


class Bench:
    def __init__(self, engine: Engine, subject: str, folder: Path, checkout: Checkout | None) -> None:
        self.folder = folder
        self.checkout = checkout
        self.byproducts = Byproducts(checkout)
        self.caches = True
        self.latest: Checked | None = None
        self.running_log: str | None = None
        self._engine = engine
        self._subject = subject
        self._results: dict[tuple[str, str], Checked] = {}
        self._logs: list[str] = []
        self._last_snapshot: tuple[float, Snapshot] | None = None
        self._flight: tuple[object, asyncio.Task[Checked]] | None = None
        self._passengers = 0

    async def snapshot(self, *, reuse: bool = False) -> Snapshot | None:
        """`reuse` takes one from a moment ago, for callers that know nothing of ours wrote since."""
        if self.checkout is None:
            return None
        now = asyncio.get_running_loop().time
        if not (reuse and self._last_snapshot and now() - self._last_snapshot[0] < _SNAPSHOT_REUSE_SECONDS):
            snapshot = await self.checkout.snapshot(self.byproducts.paths)
            self._last_snapshot = now(), snapshot
        return self._last_snapshot[1]

    async def fingerprint(self, snapshot: Snapshot | None) -> str:
        """Outside git it is made of times: enough to see a change, not to trust a cache."""
        return snapshot.fingerprint if snapshot else await asyncio.to_thread(_stamp, self.folder)

    def forget_results(self) -> None:
        self._results.clear()
        self._last_snapshot = None

    async def verify(
        self, command: str, env: Mapping[str, str], timeout: float, *, fresh: bool = False, alone: bool = True
    ) -> Checked:
        """Joins a run in flight on the same tree. `alone` says that no worker is writing meanwhile."""
        before = await self.snapshot(reuse=alone)
        while self._flight and self._flight[0] != (command, before):
            await asyncio.wait([self._flight[1]])
            before = await self.snapshot()
        if self._flight is None:
            cached = self._results.get((command, before.fingerprint)) if before else None
            if cached and self.caches and not fresh and not self.byproducts.edited():
                self.latest = replace(cached, verdict=cached.verdict.model_copy(update={"fresh": False}))
                return self.latest
            running = self._engine.jobs.spawn(self._run(command, env, timeout, before, alone))
            self._flight = (command, before), running
            running.add_done_callback(self._landed)
        running = self._flight[1]
        self._passengers += 1
        try:
            return await asyncio.shield(running)
        finally:
            self._passengers -= 1
            if not self._passengers and not running.done():
                await cancel_and_wait(running)

    async def shell(self, command: str, env: Mapping[str, str], timeout: float) -> tuple[ShellResult, str]:
        """The result and its log's document id."""
        documents = self._engine.service(Documents)
        self.running_log = log = f"{self._subject}/{new_id('verify')}.log"
        self._logs.append(log)
        if len(self._logs) > _KEPT_LOGS:
            documents.path(self._logs.pop(1)).unlink(missing_ok=True)  # the first is the one at arming
        self._engine.changed.emit(None)
        try:
            result = await run_shell(
                command,
                cwd=self.folder,
                env=env,
                mark=self._engine.new_mark(),
                log_path=documents.create(log),
                timeout=timeout,
                grew=lambda: documents.grew.emit(log),
            )
        finally:
            self.running_log = None
        return result, log

    def relative(self, paths: Sequence[str]) -> list[str]:
        """From the checkout's root to this folder."""
        if self.checkout is None or self.checkout.root == self.folder:
            return list(paths)
        return [os.path.relpath(self.checkout.root / path, self.folder) for path in paths]

    def _landed(self, _: object) -> None:
        self._flight = None

    async def _run(
        self, command: str, env: Mapping[str, str], timeout: float, before: Snapshot | None, alone: bool
    ) -> Checked:
        reports = {path: modified_at(path) for path in report_files(command, self.folder)}
        edited = self.byproducts.edited()
        shell, log = await self.shell(announcing_folders(command, self.folder), env, timeout)
        self.byproducts.release_unless_rewritten(edited)
        written = [
            path for path in report_files(command, self.folder) if modified_at(path) != reports.get(path)
        ]

        def read() -> tuple[Reading, ProblemCounts]:
            reading = read_problems(
                shell.output, self.folder, exit_code=shell.exit_code, reports=written, command=command
            )
            return reading, tally(reading.problems)

        is_long = len(shell.output) > _READ_IN_THREAD_CHARACTERS or written
        reading, problems = await asyncio.to_thread(read) if is_long else read()
        after = await self.snapshot()
        if edited.keys() - self.byproducts.paths:
            before = None  # the snapshots no longer leave out the same files
        if alone and before and after and before != after:
            learnt, explains_all = await self.byproducts.learn(before.tree, after.tree)
            if learnt:
                after = await self.snapshot()
                before = after if explains_all else None
        verdict = Verdict(
            exit_code=shell.exit_code,
            timed_out=shell.timed_out,
            fresh=True,
            tree=after and after.tree,
            log=log,
        )
        self.latest = checked = Checked(verdict, shell, reading, problems, after)
        if after and after == before and not shell.timed_out:
            earlier = self._results.pop((command, after.fingerprint), None)
            self._results[command, after.fingerprint] = checked
            if len(self._results) > _KEPT_RESULTS:
                del self._results[next(iter(self._results))]
            if earlier and earlier.verdict.passed != verdict.passed:
                self.caches = False
                return replace(checked, contradicts_cache=True)
        return checked


def _stamp(folder: Path) -> str:
    digest = hashlib.sha256()
    for parent, _, names in islice(os.walk(folder), _MOST_STAMPED_FOLDERS):
        for name in sorted(names):
            digest.update(os.fsencode(f"{parent}/{name} {modified_at(Path(parent, name))}\0"))
    return digest.hexdigest()
