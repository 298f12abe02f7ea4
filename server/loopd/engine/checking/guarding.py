"""The guard over one piece of work: what it compares with, and whose change each finding is."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from loopd.domain.environments import Redactor
from loopd.domain.evidence import CheckResult, Evidence, Sight, all_passed
from loopd.domain.findings import Finding
from loopd.domain.levels import Circumstances, with_level
from loopd.domain.review import (
    Arming,
    Baseline,
    BaselineMoved,
    FindingsChanged,
    GuardArmed,
    Reviews,
    UnstoredFilesProtected,
)
from loopd.domain.state import Event
from loopd.domain.text import storable
from loopd.engine.checking.unstored import digest_of, protected_digests, unstored_findings
from loopd.engine.workdirs.workdir import Workdir
from loopd.verify.guard import Guard, Policy
from loopd.verify.guard.languages import language_of
from loopd.verify.guard.layout import is_test_file
from loopd.verify.guard.policy import Allowance
from loopd.verify.guard.programs import program_findings
from loopd.verify.guard.run import RUN_PATH, run_findings
from loopd.workspace.checkout import Checkout

_MOST_GUARDS = 32
_ANY_CHANGE_COUNTS = ("oracle_changed", "protected_path")


def is_test_code(path: str) -> bool:
    return is_test_file(path) and language_of(path) is not None


class Guards:
    """A guard remembers what it has read, so the latest ones are kept."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], tuple[object, Guard]] = {}

    def get(self, workdir: Workdir, role: str, tree: str, policy: Policy) -> Guard:
        slot, key = (workdir.subject, role), (workdir.checkout, tree, policy)
        entry = self._kept.pop(slot, None)
        self._kept[slot] = entry if entry and entry[0] == key else (key, workdir.new_guard(tree, policy))
        if len(self._kept) > _MOST_GUARDS:
            del self._kept[next(iter(self._kept))]
        return self._kept[slot][1]


@dataclass(frozen=True)
class WorkGuard:
    """Only work in git has one."""

    guards: Guards
    workdir: Workdir
    owner: str
    base_tree: str
    policy: Policy
    known: Circumstances = field(default_factory=Circumstances)
    doubts: Sequence[Finding] = ()
    """Findings that no file shows, such as a gain that is too good to be true."""

    async def arm(self, results: Sequence[CheckResult]) -> tuple[list[str], list[Event]]:
        """Right after the look that gave `base_tree`. Returns what it watches, and the events to store."""
        events = [await self.note_commands(results)]
        if self.policy.protect:
            digests = await protected_digests(self._checkout, self.policy)
            events.append(UnstoredFilesProtected(subject=self._subject, digests=digests))
        return await self._since_start.guarded(), events

    async def note_commands(self, results: Sequence[CheckResult]) -> Event:
        """Of commands that are new to the work: how many tests they run, and which programs."""
        earlier = self._reviews.armings.get(self._subject, Arming())
        programs = await self.workdir.programs(self.policy.commands) | earlier.programs
        return GuardArmed(subject=self._subject, arming=Arming(tests=_tests_in(results), programs=programs))

    async def findings(self, sight: Sight, results: Sequence[CheckResult] = ()) -> list[Finding]:
        assert sight.tree is not None
        found = [*await self._in_tree(sight.tree), *await self.beside_the_tree(), *self.doubts]
        found = self._with_levels(list({finding.id: finding for finding in found}.values()))
        return found + self._with_levels(self._from_run(results, found))

    async def beside_the_tree(self) -> list[Finding]:
        """The findings that come from the disk as it is now, whichever tree is inspected."""
        found: list[Finding] = []
        if (digests := self._reviews.unstored.get(self._subject)) is not None:
            found += await unstored_findings(self._checkout, self.policy, digests)
        if arming := self._reviews.armings.get(self._subject):
            names = set(map(os.path.basename, arming.programs))
            # Of a program outside the checkout that verify didn't start before, no earlier state is known.
            programs = {
                path: fingerprint
                for path, fingerprint in (await self.workdir.programs(self.policy.commands)).items()
                if not os.path.isabs(path) or os.path.basename(path) in names
            }
            found += program_findings(arming.programs, programs)
        return Allowance(self.policy).applied(found)

    async def watched_files(self, sight: Sight) -> set[str]:
        found = {finding.path for finding in await self.findings(sight)}
        return found.union(self._reviews.saved_by_user.get(self._subject, ()))

    def publication(self, findings: Sequence[Finding]) -> list[Event]:
        if list(findings) == self._reviews.of(self._subject):
            return []
        checkout = str(self.workdir.root)
        return [
            FindingsChanged(
                subject=self._subject, owner=self.owner, checkout=checkout, findings=list(findings)
            )
        ]

    async def record(self, evidence: Evidence, asked_for: Collection[str] = ()) -> list[Event]:
        """The events that publish its findings, and that guard the user's new work from now on.

        That is the files `asked_for`, the tests that changed while no worker was there, and what they saved.
        """
        paths = {*asked_for, *filter(is_test_code, evidence.changed)}
        tree = evidence.sight.tree
        assert tree is not None
        if saved := self._as_the_user_saved(self._reviews.saved_by_user.get(self._subject, ())):
            paths |= saved & {each.path for each in await self._checkout.changes(self._baseline.tree, tree)}
        moved = [await self._move_baseline(tree, paths, evidence.findings)] if paths else []
        return self.publication(evidence.findings) + moved

    async def adopt_users_changes(
        self, since: str, sight: Sight, left: Collection[str] = (), workers_trees: Collection[str] = ()
    ) -> list[Event]:
        """What changed after the tree `since` is the user's: no worker is told to undo it, or may undo it.

        `left` has the ids of the findings that workers left beside that tree. Whatever is found in
        `workers_trees` stays the workers' too.
        """
        assert sight.tree is not None
        judged = {finding.id for finding in self._reviews.of(self._subject)}
        workers = {each.id for tree in (since, *workers_trees) for each in await self._in_tree(tree)}
        workers.update(judged, left)
        findings = [
            each if each.id in workers else each.model_copy(update={"status": "allowed"})
            for each in await self.findings(sight)
        ]
        # A worker's change that was not judged yet waits for its attempt, whose task may permit it.
        events = self.publication([each for each in findings if each.id not in workers - judged])
        if changes := await self._checkout.changes(since, sight.tree):
            paths = {storable(path) for change in changes for path in (change.old_path, change.path)}
            events.append(await self._move_baseline(sight.tree, paths, findings))
        return events

    @property
    def _subject(self) -> str:
        return self.workdir.subject

    @property
    def _reviews(self) -> Reviews:
        return self.workdir.engine.state.of(Reviews)

    @property
    def _checkout(self) -> Checkout:
        assert self.workdir.checkout is not None
        return self.workdir.checkout

    @property
    def _since_start(self) -> Guard:
        return self.guards.get(self.workdir, "start", self.base_tree, self.policy)

    @property
    def _baseline(self) -> Baseline:
        return self._reviews.baselines.get(self._subject) or Baseline(tree=self.base_tree)

    async def _in_tree(self, tree: str) -> list[Finding]:
        return [*await self._since_start.inspect(tree), *await self._since_baseline(tree)]

    def _from_run(self, results: Sequence[CheckResult], found: list[Finding]) -> list[Finding]:
        """Until the checks run again, what their last run showed still stands."""
        results = [result for result in results if result.purpose in ("verify", "check")]
        if not results:
            return [finding for finding in self._reviews.of(self._subject) if finding.path == RUN_PATH]
        arming = self._reviews.armings.get(self._subject)
        if arming is None or not all_passed(results):
            return []
        return Allowance(self.policy).applied(run_findings(arming.tests, _tests_in(results), found))

    def _with_levels(self, findings: list[Finding]) -> list[Finding]:
        known = replace(
            self.known,
            saved_by_user=self._as_the_user_saved({finding.path for finding in findings}),
            open_before={finding.id for finding in self._reviews.open(self._subject)},
        )
        redact = Redactor(self.workdir.env)
        quoted = [
            each.model_copy(
                update={name: redact(getattr(each, name)) for name in ("message", "before", "after")}
            )
            for each in findings
        ]
        return self._reviews.with_statuses(self._subject, [with_level(each, known) for each in quoted])

    def _as_the_user_saved(self, paths: Collection[str]) -> set[str]:
        saved = self._reviews.saved_by_user.get(self._subject, {})
        return {
            path for path in paths if saved.get(path) and saved[path] == digest_of(self.workdir.root / path)
        }

    async def _move_baseline(self, tree: str, paths: Collection[str], findings: Sequence[Finding]) -> Event:
        """To guard the user's `paths` as they are in `tree`. Its `findings` all keep their state."""
        checkout, old = self._checkout, self._baseline
        armed = {each.id for each in await self._since_start.inspect(tree)}
        later = {each.id for each in await self._since_baseline(tree)} - armed
        settled = [each for each in findings if each.id in later and each.status != "open"]
        # A file stays as it was if moving on would hide an open finding, or make one of its undoing.
        disputed = {
            each.path
            for each in findings
            if each.status == "open" and (each.id in later or each.kind in _ANY_CHANGE_COUNTS)
        }
        changes = await checkout.changes(old.tree, tree)
        pairs = [(storable(change.old_path), storable(change.path), change) for change in changes]
        held = {p for was, now, each in pairs if disputed & {was, now} for p in (each.old_path, each.path)}
        tree = await checkout.with_files_of(old.tree, held, tree)
        await checkout.keep({f"{self._subject}/baseline-{tree[:12]}": tree})
        users = {*old.paths, *paths}
        users |= {now for was, now, _ in pairs if was in users}
        return BaselineMoved(
            subject=self._subject, baseline=Baseline(tree=tree, paths=sorted(users), settled=settled)
        )

    async def _since_baseline(self, tree: str) -> list[Finding]:
        baseline = self._baseline
        if not baseline.paths:
            return []
        found = await self.guards.get(self.workdir, "baseline", baseline.tree, self.policy).inspect(tree)
        users = set(baseline.paths)
        if any(finding.path not in users for finding in found):
            changes = await self._checkout.changes(baseline.tree, tree)
            users |= {storable(each.path) for each in changes if storable(each.old_path) in users}
        # The user's version may be in no commit.
        where = f" The version to keep is in the git tree {baseline.tree[:12]}."
        return baseline.settled + [
            each.model_copy(update={"message": each.message + where}) for each in found if each.path in users
        ]


def _tests_in(results: Sequence[CheckResult]) -> int | None:
    counts = [result.tests for result in results if result.tests is not None and not result.timed_out]
    return sum(counts) if counts else None
