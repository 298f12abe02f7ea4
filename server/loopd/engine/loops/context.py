"""What the parts of the engine share about one loop."""

import asyncio
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopd.agents.prompts.loops import VerifyOutput
from loopd.domain.callers import Role
from loopd.domain.loops.loop import Loop, Site, Spec
from loopd.domain.review import Reviews
from loopd.engine.core import Engine
from loopd.engine.documents import Documents
from loopd.engine.isolation import Isolation
from loopd.engine.loops.bench import Bench
from loopd.engine.runs import RunRequest
from loopd.engine.sites import Sites
from loopd.verify.guard import Policy


class LoopContext:
    def __init__(self, engine: Engine, loop: Loop, bench: Bench | None = None) -> None:
        self.engine = engine
        self.loop = loop
        self.workdir = Path(loop.site.workdir)
        self.tree_lock = asyncio.Lock()
        """Held while the loop's tree is merged into and judged."""
        self.benches: dict[Path, Bench] = {self.workdir: bench} if bench else {}

    @property
    def env(self) -> Mapping[str, str]:
        env = self.engine.environment(self.loop.id, self.loop.spec.env)
        return self.engine.service(Isolation).environment(self.loop.id, env)

    def policy(self, spec: Spec | None = None) -> Policy:
        discovered = (path for task in self.loop.plan.hosts_own("problems") for path in task.files)
        return policy_for(spec or self.loop.spec, self.loop.site, discovered)

    async def bench(self, worktree: str | None = None) -> Bench:
        """For the loop's folder, or for the same folder in one of its worktrees."""
        folder = self.folder_in(worktree)
        checkout = await self.engine.service(Sites).checkout(folder)
        if self.loop.site.base_tree is None:
            checkout = None  # a worker's `git init` doesn't change the rules in mid-loop
        if folder not in self.benches or self.benches[folder].checkout is not checkout:
            self.benches[folder] = Bench(self.engine, self.loop.id, folder, checkout)
        bench = self.benches[folder]
        if folder == self.workdir:
            bench.byproducts.adopt(self.loop.written_by_verify)
        else:
            bench.byproducts.follow((await self.bench()).byproducts)
        bench.byproducts.earlier_trees = self._earlier_trees()
        bench.caches &= not self.loop.flaky
        return bench

    def _earlier_trees(self) -> set[str]:
        loop, baseline = self.loop, self.engine.state.of(Reviews).baselines.get(self.loop.id)
        found = loop.site.base_tree, baseline and baseline.tree, loop.verdict and loop.verdict.tree
        return {tree for tree in found if tree}

    def folder_in(self, worktree: str | None) -> Path:
        return Path(worktree, self.workdir.relative_to(self.loop.site.checkout)) if worktree else self.workdir

    def last_output(self) -> VerifyOutput:
        latest = self.benches[self.workdir].latest
        assert latest is not None, "a loop verifies before it starts an agent"
        log_path = self.engine.service(Documents).path(latest.verdict.log)
        return VerifyOutput(
            latest.shell.exit_code, latest.shell.output, str(log_path), latest.reading.problems
        )

    def run_request(self, run_id: str, role: Role, cwd: Path, env: Mapping[str, str]) -> RunRequest:
        loop = self.loop
        return RunRequest(
            run_id=run_id,
            subject=loop.id,
            owner=loop.owner,
            role=role,
            identity=loop.spec.identity,
            cwd=cwd,
            env={**env, "LOOPD_LOOP_ID": loop.id},
            transcript=f"{loop.id}/{run_id}.jsonl",
            silence_timeout=loop.spec.limits.silence_timeout,
            budget=lambda: loop.spec.limits.budget(),
            read_only=role == "planner",
        )


def policy_for(spec: Spec, site: Site, discovered: Iterable[str] = ()) -> Policy:
    """`discovered` are files in the workdir whose problems came to light after arming."""
    folder = Path(site.workdir).relative_to(site.checkout).as_posix()
    later = frozenset(posixpath.normpath(f"{folder}/{path}") for path in discovered)
    return Policy(
        commands=tuple(filter(None, (spec.verify_command, spec.task_verify))),
        folder="" if folder == "." else folder,
        protect=tuple(spec.protect),
        allow=tuple(spec.allow),
        problem_files=later.union(site.problem_files),
        may_be_emptied=later.difference(site.problem_files).union(site.only_problems),
    )
