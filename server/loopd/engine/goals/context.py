"""What the parts of the engine share about one goal."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from loopd.domain.byproducts import KnownByproducts
from loopd.domain.commands import Commands
from loopd.domain.commit_messages import CommitMessage, public_name
from loopd.domain.evidence import Check, Evidence, Sight
from loopd.domain.goals.model import Contract, Goal, Goals
from loopd.domain.goals.verdicts import asked_to_undo
from loopd.domain.levels import Circumstances
from loopd.engine.checking.examine import Examiner
from loopd.engine.checking.guarding import WorkGuard
from loopd.engine.goals import artifacts
from loopd.engine.workdirs.safekeeping import Vigil
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workshop import Workshop
from loopd.verify.guard import Policy, names_file

CHECK_SECONDS = 1800


class GoalContext:
    def __init__(self, workshop: Workshop, goal: Goal) -> None:
        self.workshop = workshop
        self.engine = workshop.engine
        self.goal = goal
        self.examiner = Examiner(self.engine.state.of(KnownByproducts).of(goal.id))
        self.vigil: Vigil | None = None
        """From the start of the latest turn."""

    async def workdir(self) -> Workdir:
        goal, contract = self.goal, self.goal.contract
        env = self.engine.environment(goal.id, goal.environment)
        workdir = await self.workshop.workdirs.open(
            goal.id, Path(contract.workdir), env, contract.settings, in_git=contract.base_tree is not None
        )
        return with_artifacts(workdir, contract)

    def guard(self, workdir: Workdir) -> WorkGuard | None:
        goal, contract = self.goal, self.goal.contract
        if contract.base_tree is None:
            return None
        known = Circumstances(
            goal_names=lambda path: names_file(contract.objective, path),
            goal_is_the_task=True,
            reported=contract.reported,
            asked_to_undo=asked_to_undo(goal),
            by_command=goal.identity.worker is not None,
        )
        return WorkGuard(
            self.workshop.guards, workdir, goal.owner, contract.base_tree, policy_of(contract), known
        )

    async def take_stock(self, checkpoint: str | None = None, *, after_break: bool = False) -> Sight:
        """Looks at the work and publishes the guard's findings. What changed in a break is the user's."""
        goal, workdir = self.goal, await self.workdir()
        if after_break:
            await self.workshop.isolation.catch_up(goal.id)
        sight = await self.examiner.look(workdir)
        if (guard := self.guard(workdir)) and workdir.checkout and sight.tree:
            if checkpoint:
                await workdir.checkout.keep({f"{goal.id}/{checkpoint}": sight.tree})
            if after_break:
                await self.workshop.isolation.start_from(goal.id, sight.tree)
                events = await guard.adopt_users_changes(goal.headway.last_tree or guard.base_tree, sight)
            else:
                events = await guard.record(Evidence(sight, findings=await guard.findings(sight)))
            await self.engine.journal.transact(
                lambda state: events if goal.id in state.of(Goals).by_id else []
            )
        return sight

    async def changed_files(self, before: str | None, after: str | None) -> list[str]:
        checkout = (await self.workdir()).checkout
        return (
            [each.path for each in await checkout.changes(before, after)]
            if checkout and before and after
            else []
        )

    def left_out(self) -> list[str]:
        """The files in the checkout that are no part of the work."""
        return [*hosts_files(self.goal.contract), *self.examiner.byproducts.paths]

    async def record_on_branch(self, title: str, summary: str = "") -> None:
        signed = CommitMessage(title, summary, agent=public_name(self.goal.identity))
        await self.workshop.isolation.record(self.goal.id, signed, self.left_out())

    def commands_ran_since(self, moment: float) -> bool:
        """Whether any that the worker started was running then, or later. They outlive its turns."""
        return any(
            command.worker_of == self.goal.id and (command.ended_at is None or command.ended_at > moment)
            for command in self.engine.state.of(Commands).by_id.values()
        )


def with_artifacts(workdir: Workdir, contract: Contract) -> Workdir:
    """Artifacts are part of a goal's work, and all of a read-only goal's."""
    artifacts.prepare(folder := Path(contract.artifact_dir))
    listed = (*workdir.listed, folder) if contract.writes else (folder,)
    progress = os.path.relpath(contract.progress_file, workdir.root)
    return replace(workdir, listed=listed, hosts_files=[progress])


def checks_of(contract: Contract, workdir: Workdir) -> list[Check]:
    timeout = workdir.settings.check_timeout or CHECK_SECONDS
    checks = [Check("check", command, timeout, contract.check_cwd) for command in contract.checks]
    return checks + (
        [Check("holdout", contract.holdout, timeout, contract.check_cwd)] if contract.holdout else []
    )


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


def hosts_files(contract: Contract) -> list[str]:
    progress = Path(contract.progress_file)
    inside = progress.is_relative_to(contract.checkout) and not progress.is_relative_to(contract.artifact_dir)
    return [progress.relative_to(contract.checkout).as_posix()] if inside else []
