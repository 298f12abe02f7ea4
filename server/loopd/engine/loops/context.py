"""What the parts of the engine share about one loop."""

import asyncio
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loopd.agents.prompts.loops import VerifyOutput
from loopd.domain.agents import Identity
from loopd.domain.byproducts import ByproductsChanged, KnownByproducts, byproducts_in_words
from loopd.domain.callers import Role
from loopd.domain.evidence import Check, Sight
from loopd.domain.levels import Circumstances
from loopd.domain.loops.events import LoopWarned
from loopd.domain.loops.loop import Loop, Site, Spec
from loopd.domain.metrics.rulings import doubts
from loopd.domain.problems import Problem
from loopd.domain.state import Event, State
from loopd.engine.checking.examine import Examiner
from loopd.engine.checking.guarding import WorkGuard
from loopd.engine.runs import Assignment
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workshop import Workshop
from loopd.verify.guard import Policy, names_file

_FLAKY = (
    "The verify command is flaky, or reads ignored files: it gave two verdicts for one tree. "
    "It is no longer cached, and a pass must repeat."
)


class Listing(NamedTuple):
    """The problems that the verify command reported in a tree."""

    tree: str
    problems: Sequence[Problem]


class LoopContext:
    def __init__(
        self, workshop: Workshop, loop: Loop, examiner: Examiner | None, sight: Sight | None
    ) -> None:
        self.workshop = workshop
        self.engine = workshop.engine
        self.loop = loop
        self.examiner = examiner or Examiner(self.engine.state.of(KnownByproducts).of(loop.id))
        self.examiner.cache.is_flaky |= loop.checking.flaky
        self.judged = sight
        """The loop's folder when it was last judged. New attempts start from this."""
        self.listing: Listing | None = None
        """The latest that could be trusted."""
        if sight and sight.tree and self.examiner.latest:
            self.listing = Listing(sight.tree, self.examiner.latest.reading.problems)
        self.left_by_worker: Sight | None = None
        """The same folder as an attempt that worked there has just left it."""
        self.tree_lock = asyncio.Lock()
        """Held while the loop's tree is merged into and judged."""
        self._examiners: dict[str, Examiner] = {}

    async def workdir(self, worktree: str | None = None) -> Workdir:
        """The loop's folder, or the same folder in one of its worktrees."""
        loop, workdirs = self.loop, self.workshop.workdirs
        env = self.engine.environment(loop.id, loop.spec.env)
        own = await workdirs.open(
            loop.id, Path(loop.site.workdir), env, loop.spec.settings, in_git=loop.site.base_tree is not None
        )
        return await workdirs.twin(own, Path(worktree)) if worktree else own

    def examiner_in(self, worktree: str | None) -> Examiner:
        """A worktree has its own, so that its worker's verify runs wait for nobody else's."""
        if worktree is None:
            return self.examiner
        if worktree not in self._examiners:
            self._examiners[worktree] = Examiner(self.examiner.byproducts.paths)
        return self._examiners[worktree]

    def guard(
        self, workdir: Workdir, known: Circumstances | None = None, spec: Spec | None = None
    ) -> WorkGuard | None:
        loop, spec = self.loop, spec or self.loop.spec
        if loop.site.base_tree is None:
            return None
        discovered = (path for task in loop.plan.hosts_own("problems") for path in task.files)
        policy = policy_for(spec, loop.site, loop.plan.checks, discovered)
        known = replace(
            known or Circumstances(),
            goal_names=lambda path: names_file(spec.goal, path),
            reported=policy.problem_files,
            by_command=spec.identity.worker is not None,
        )
        return WorkGuard(
            self.workshop.guards, workdir, loop.owner, loop.site.base_tree, policy, known, list(doubts(loop))
        )

    def checks(self, *, with_holdout: bool = False) -> list[Check]:
        spec = self.loop.spec
        checks = [Check("verify", spec.verify_command, spec.limits.verify_timeout)]
        if with_holdout and spec.holdout:
            checks.append(Check("holdout", spec.holdout, spec.limits.verify_timeout))
        return checks

    def last_output(self) -> VerifyOutput:
        latest = self.examiner.latest
        assert latest is not None, "a loop verifies before it starts an agent"
        log_path = self.workshop.documents.path(latest.log)
        return VerifyOutput(latest.exit_code, latest.output, str(log_path), latest.reading.problems)

    def assignment(
        self, run_id: str, role: Role, identity: Identity, files: Sequence[str] = ()
    ) -> Assignment:
        loop = self.loop
        return Assignment(
            run_id=run_id,
            owner=loop.owner,
            role=role,
            identity=identity,
            transcript=f"{loop.id}/{run_id}.jsonl",
            silence_timeout=loop.spec.limits.silence_timeout,
            budget=lambda: loop.spec.limits.budget(),
            read_only=role != "task_worker",
            files=files,
        )


def what_was_learnt(state: State, loop_id: str, examiner: Examiner, *, known_flaky: bool) -> list[Event]:
    """About the verify command: which files are its byproducts, and whether it is flaky."""
    known, paths = state.of(KnownByproducts).of(loop_id), sorted(examiner.byproducts.paths)
    events: list[Event] = [ByproductsChanged(subject=loop_id, paths=paths)] if paths != known else []
    if new := sorted(set(paths).difference(known)):
        events.append(LoopWarned(loop_id=loop_id, text=byproducts_in_words(new)))
    if examiner.cache.is_flaky and not known_flaky:
        events.append(LoopWarned(loop_id=loop_id, text=_FLAKY, flaky=True))
    return events


def policy_for(spec: Spec, site: Site, checks: Sequence[str], discovered: Iterable[str] = ()) -> Policy:
    """`checks` are the tasks' own. `discovered` are files whose problems came to light after arming."""
    folder = Path(site.workdir).relative_to(site.checkout).as_posix()
    later = frozenset(posixpath.normpath(f"{folder}/{path}") for path in discovered)
    metric = spec.metric.command if spec.metric else None
    return Policy(
        commands=tuple(filter(None, (spec.verify_command, spec.task_verify, metric, *checks))),
        metric=metric,
        folder="" if folder == "." else folder,
        protect=tuple(spec.protect),
        allow=tuple(spec.allow),
        problem_files=later.union(site.problem_files),
        may_be_emptied=later.difference(site.problem_files).union(site.only_problems),
    )
