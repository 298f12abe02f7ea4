"""What the host sees of a goal's work: its tree, its artifacts and the guard's findings."""

import asyncio
import hashlib
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from loopd.domain.commands import Commands
from loopd.domain.findings import Finding
from loopd.domain.goals.model import Contract, Goal, Goals
from loopd.domain.review import FindingsChanged, Reviews
from loopd.domain.state import Event, State
from loopd.engine.core import Engine
from loopd.engine.goals import artifacts
from loopd.engine.isolation import Isolation
from loopd.engine.sites import Sites
from loopd.verify.guard import Policy
from loopd.workspace.checkout import Checkout
from loopd.workspace.trees import Change


class Sight(NamedTuple):
    fingerprint: str
    tree: str | None
    """None for a read-only goal, and outside git."""


def policy_of(contract: Contract) -> Policy:
    """The guard reads the checks from their folder, but the user's globs are relative to the workdir."""
    checkout, workdir, cwd = Path(contract.checkout), Path(contract.workdir), Path(contract.check_cwd)
    step = os.path.relpath(cwd, workdir)
    prefix = "" if step == "." else f"cd {shlex.quote(step)} && "
    folder = workdir.relative_to(checkout).as_posix()
    return Policy(
        commands=[prefix + check for check in contract.checks],
        folder="" if folder == "." else folder,
        protect=contract.protect,
        allow=contract.allow,
    )


def host_files(contract: Contract) -> list[str]:
    """What Loopd itself writes in the checkout, which is no work of the worker's."""
    progress = Path(contract.progress_file)
    inside = progress.is_relative_to(contract.checkout) and not progress.is_relative_to(contract.artifact_dir)
    return [progress.relative_to(contract.checkout).as_posix()] if inside else []


def environment_of(engine: Engine, goal: Goal) -> Mapping[str, str]:
    return engine.service(Isolation).environment(goal.id, engine.environment(goal.id, goal.environment))


def commands_ran(state: State, goal: Goal, since: float) -> bool:
    """Whether any that the worker started was running then, or later. They outlive its turns."""
    return any(
        command.worker_of == goal.id and (command.ended_at is None or command.ended_at > since)
        for command in state.of(Commands).by_id.values()
    )


class Site:
    def __init__(self, engine: Engine, goal: Goal) -> None:
        self._engine = engine
        self._id = goal.id
        self._owner = goal.owner
        self._contract = goal.contract
        self._workdir = Path(goal.contract.workdir)

    async def look(self, checkpoint: str | None = None) -> Sight:
        contract = self._contract
        folders, tree, parts = [Path(contract.artifact_dir)], None, []
        artifacts.prepare(folders[0])
        if checkout := await self._checkout():
            snapshot = await checkout.snapshot(host_files(contract))
            tree, parts = snapshot.tree, [snapshot.fingerprint]
            if checkpoint:
                await checkout.keep({f"{self._id}/{checkpoint}": tree})
        elif contract.writes:
            folders.append(self._workdir)
        for folder in folders:
            parts.append(await asyncio.to_thread(artifacts.digest, folder, Path(contract.progress_file)))
        return Sight(hashlib.sha256(" ".join(parts).encode()).hexdigest()[:20], tree)

    async def guard(self, sight: Sight, *, users_changes: bool = False) -> list[Finding]:
        """Publishes the findings, and returns the open ones. New ones that are the user's go to review."""
        contract = self._contract
        if contract.base_tree is None or sight.tree is None:
            return []
        findings = await self._engine.service(Sites).findings(
            self._id, self._workdir, contract.base_tree, policy_of(contract), sight.tree, contract.objective
        )
        if users_changes:
            known = {finding.id for finding in self._engine.state.of(Reviews).of(self._id)}
            findings = [
                each if each.id in known else each.model_copy(update={"status": "review"})
                for each in findings
            ]

        def publish(state: State) -> list[Event]:
            if self._id not in state.of(Goals).by_id or findings == state.of(Reviews).of(self._id):
                return []
            return [
                FindingsChanged(
                    subject=self._id, owner=self._owner, checkout=contract.checkout, findings=findings
                )
            ]

        await self._engine.journal.transact(publish)
        return self._engine.state.of(Reviews).open(self._id)

    async def changes(self, before: str | None, after: str | None) -> list[Change]:
        checkout = await self._checkout()
        if checkout is None or before is None or after is None:
            return []
        return await checkout.changes(before, after)

    async def changed_files(self, before: str | None, after: str | None) -> list[str]:
        return [change.path for change in await self.changes(before, after)]

    async def catch_up(self) -> None:
        """With what the user did to an isolated goal's branch and worktree during a break."""
        isolation = self._engine.service(Isolation)
        if self._contract.isolated and (checkout := await self._checkout()):
            await isolation.catch_up(self._id)
            await isolation.start_from(self._id, (await checkout.snapshot(host_files(self._contract))).tree)

    async def record_on_branch(self, message: str) -> None:
        await self._engine.service(Isolation).record(self._id, message, host_files(self._contract))

    async def remove(self) -> str | None:
        """Returns the ref that keeps the work of a worktree that had to go."""
        if self._workdir.is_dir() and (checkout := await self._checkout()):
            await checkout.forget(f"{self._id}/turn-")
            await checkout.forget(f"{self._id}/base")
        isolation = self._engine.service(Isolation)
        isolated = isolation.of(self._id)
        if isolated is None:
            return None
        async with self._engine.holding(isolated.worktree, f"discarding {isolated.branch}"):
            is_open = isolated.status == "open"
            return await isolation.discard(isolated, host_files(self._contract)) if is_open else None

    async def _checkout(self) -> Checkout | None:
        if self._contract.base_tree is None:
            return None
        return await self._engine.service(Sites).checkout(self._workdir)
