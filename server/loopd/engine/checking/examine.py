"""Running the checks and the guard on a folder. Loops and goals get all their evidence here."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from loopd.domain.errors import Refusal
from loopd.domain.evidence import MOST_UNSETTLED_RUNS, Check, CheckResult, Evidence, Sight, all_passed
from loopd.domain.text import last_line, storable
from loopd.engine.checking.byproducts import Byproducts
from loopd.engine.checking.cache import Cache
from loopd.engine.checking.guarding import WorkGuard, is_test_code
from loopd.engine.core import new_id
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.spawn import CANNOT_RUN
from loopd.verify.runner import ShellResult
from loopd.workspace.programs import point_to_program

MOST_SECONDS_WAITED = 120
"""How long a user's request, such as an apply, waits for the checks."""
_KEPT_LOGS = 10


@dataclass(frozen=True)
class _Round:
    """One run of all the checks."""

    results: list[CheckResult]
    after: Sight
    held_still: bool
    changed: Sequence[str] = ()
    created: Sequence[str] = ()
    rewritten: Sequence[str] = ()
    """Of the files that the round before created, those that this one wrote again."""


class Examiner:
    """One for each folder of a piece of work. It remembers what earlier runs there have shown."""

    def __init__(self, byproducts: Iterable[str] = ()) -> None:
        self.byproducts = Byproducts(byproducts)
        self.cache = Cache()
        self.latest: CheckResult | None = None
        """Of the verify command."""
        self.running_log: str | None = None
        self._lock = asyncio.Lock()
        self._logs: list[str] = []
        self._kept_logs = _KEPT_LOGS

    async def look(self, workdir: Workdir) -> Sight:
        return await workdir.look(self.byproducts.paths)

    async def examine(
        self,
        workdir: Workdir,
        checks: Sequence[Check],
        guard: WorkGuard | None = None,
        sight: Sight | None = None,
        *,
        fresh: bool = False,
        worked_since: Callable[[float], bool] = lambda moment: False,
    ) -> Evidence:
        """A pass counts only for files that held still, so the checks run again when any changed.

        `sight` is the folder as the caller has just seen it. `worked_since` tells whether a worker may have
        been writing since a given time.
        """
        had_to_wait, changed = self._lock.locked(), dict[str, None]()
        async with self._lock:
            started = workdir.engine.clock.now()
            before = sight if sight and not had_to_wait else await self.look(workdir)
            last = await self._run_round(workdir, checks, before, fresh)
            for number in range(1, MOST_UNSETTLED_RUNS):
                # A failure is repeated once, since that is how byproducts are learnt.
                is_final = not all_passed(last.results) and (
                    number > 1 or any(each.timed_out for each in last.results)
                )
                if last.held_still or is_final:
                    break
                changed |= dict.fromkeys(last.changed)
                earlier, last = last, await self._run_round(workdir, checks, last.after, True, last.created)
                if all_passed(earlier.results) == all_passed(last.results) and not worked_since(started):
                    last = await self._learn(workdir, guard, earlier, last)
            self._remember(last)
        names = [storable(path) for path in (*changed, *last.changed) if path not in self.byproducts.paths]
        findings = await guard.findings(last.after, last.results) if guard else []
        return Evidence(last.after, last.results, findings, last.held_still, list(dict.fromkeys(names)))

    async def try_out(self, workdir: Workdir, check: Check, *, fresh: bool = False) -> CheckResult:
        """One run, while others may be writing. It informs its caller and decides nothing."""
        async with self._lock:
            last = await self._run_round(workdir, [check], await self.look(workdir), fresh)
            self._remember(last)
        return last.results[0]

    async def run(self, workdir: Workdir, check: Check) -> CheckResult:
        log = f"{workdir.subject}/{new_id('verify')}.log"
        if check.purpose != "holdout":
            self.running_log = log
            self._logs.append(log)
            if len(self._logs) > self._kept_logs:  # The first stays, since it shows how the work began.
                old = next(each for each in self._logs[1:] if not self.latest or each != self.latest.log)
                self._logs.remove(old)
                workdir.documents.path(old).unlink(missing_ok=True)
            workdir.engine.changed.emit(None)
        try:
            return await workdir.check(check, log)
        finally:
            self.running_log = None

    async def _run_round(
        self,
        workdir: Workdir,
        checks: Sequence[Check],
        before: Sight,
        fresh: bool,
        created: Sequence[str] = (),
    ) -> _Round:
        self._kept_logs = max(_KEPT_LOGS, 1 + 2 * len(checks))
        edited, versions = self.byproducts.edited(workdir), workdir.versions(created)
        results: list[CheckResult] = []
        for check in checks:
            if check.purpose != "holdout" or all_passed(results):
                cached = None if fresh or edited else self.cache.get(check, before)
                results.append(cached or await self.run(workdir, check))
        if not any(result.fresh for result in results):
            return _Round(results, before, held_still=True)
        self.byproducts.note_run(workdir, edited)
        after = await self.look(workdir)
        changes = await workdir.differences(before, after) if after != before else {}
        # A pass that wrote over somebody's edit of a byproduct may rest on that edit.
        held_still = after == before and not (edited and all_passed(results))
        rewritten = [path for path, now in workdir.versions(created).items() if now != versions[path]]
        return _Round(
            results, after, held_still, list(changes), [path for path in changes if changes[path]], rewritten
        )

    async def _learn(
        self, workdir: Workdir, guard: WorkGuard | None, earlier: _Round, last: _Round
    ) -> _Round:
        """A byproduct is a file that two rounds in a row wrote. Whatever the guard watches is never one."""
        paths = {*earlier.changed}.intersection(last.changed).union(last.rewritten)
        paths = {path for path in paths if not is_test_code(path)}
        if paths and guard:
            paths -= await guard.watched_files(last.after)
        if not paths:
            return last
        self.byproducts.learn(workdir, paths)
        after = await self.look(workdir)
        explained = last.held_still or (last.changed and set(last.changed) <= set(self.byproducts.paths))
        moved_on = (await workdir.differences(last.after, after)).keys() - paths
        return replace(last, after=after, held_still=bool(explained and not moved_on))

    def _remember(self, last: _Round) -> None:
        for result in last.results:
            if result.purpose == "verify":
                self.latest = result
            if last.held_still:
                self.cache.put(result, last.after)


def require_runnable(workdir: Workdir, result: CheckResult | ShellResult, name: str, cure: str = "") -> None:
    workdir.sandboxes.require_unhindered(workdir.subject, name, result.denial)
    if result.exit_code in CANNOT_RUN:
        said = last_line(result.output)
        advice = (
            point_to_program(result.output, workdir.folder, workdir.root) or "Check its name and your PATH."
        )
        message = f"{name} can't start (exit {result.exit_code}{said and ': '}{said}). {advice} {cure}"
        raise Refusal("verify_unrunnable", message.strip())
