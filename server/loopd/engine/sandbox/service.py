"""From a `Workdir` and the purpose of a process to the sandbox that it runs in."""

import asyncio
import contextlib
import json
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from loopd.agents.contract import Agent
from loopd.client.places import Place
from loopd.domain.agents import Identity
from loopd.domain.errors import Refusal
from loopd.domain.isolation import Isolations
from loopd.domain.sandbox import private_news, renewed, warning_about
from loopd.domain.settings import WorkSettings
from loopd.domain.text import one_line, storable
from loopd.engine.core import Engine
from loopd.engine.documents import Documents
from loopd.engine.runs import Assignment
from loopd.engine.sandbox import agents
from loopd.engine.sandbox.repositories import rigged_in
from loopd.engine.sandbox.survey import Survey, ignored_in, survey_of
from loopd.engine.sandbox.tenancy import Tenancy, Watch, watches_left_in
from loopd.processes.sandbox import places, probe
from loopd.processes.sandbox.confinement import Confinement
from loopd.processes.sandbox.layout import Layout, policy_for
from loopd.processes.sandbox.planted import set_aside
from loopd.processes.sandbox.policy import Policy, real
from loopd.processes.tasks import finish_despite_cancellation
from loopd.workspace.checkout import Checkout
from loopd.workspace.worktree_places import is_ours

if TYPE_CHECKING:
    from loopd.engine.workdirs.workdir import Workdir

_USUAL_HOMES = "$XDG_STATE_HOME/loopd $XDG_CONFIG_HOME/loopd"
_MOST_SURVEYS = 200


@dataclass(frozen=True)
class Use:
    """What sets one process apart from the others in its folder."""

    online: bool = False
    """It has the network even if `sandbox.network` is false."""
    read_only: bool = False
    installs: bool = False
    """It sets a worktree up, so `protect` doesn't hold it."""
    held_out: bool = False
    agent: str | None = None
    variables: Sequence[str] = ()
    programs: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()


@dataclass
class _Notes:
    """What the sandbox of one loop or goal remembers across restarts."""

    ignored: dict[str, list[str]] = field(default_factory=dict)
    """By checkout, as they were when the work first ran there."""
    denials: list[str] = field(default_factory=list)


class Sandboxes:
    def __init__(
        self, engine: Engine, documents: Documents, checkout_of: Callable[[Path], Awaitable[Checkout | None]]
    ) -> None:
        self._engine = engine
        self._documents = documents
        self._checkout_of = checkout_of
        self._folder = engine.state_dir / "sandboxes"
        self._working: set[tuple[str, bool]] = set()
        self._tenancies: dict[tuple[str, Path], Tenancy] = {}
        self._surveys: dict[tuple[object, ...], Survey] = {}

    async def recover(self) -> None:
        """Call it once the earlier server's processes are gone."""
        for watch in watches_left_in(self._folder):
            await self._end_watch(watch)
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)

    async def require(self, workdir: "Workdir") -> None:
        """Before work starts or goes on. It tries the sandbox afresh, if the work has one."""
        if workdir.is_sandboxed:
            self._working.clear()
            self._surveys = {key: kept for key, kept in self._surveys.items() if key[0] != workdir.subject}
            await self._program(workdir, Policy(self._folder, workdir.settings.sandbox.network))

    async def renew(self, workdir: "Workdir") -> WorkSettings:
        """For sandboxed work that is resumed: its settings as they are now, if the sandbox can start."""
        await self.sweep()
        settings = renewed(workdir.settings, self._engine.config(workdir.source or workdir.root).sandbox)
        await self.require(replace(workdir, settings=settings))
        return settings

    def around_shell(
        self, workdir: "Workdir", command: str, purpose: str, cwd: Path
    ) -> contextlib.AbstractAsyncContextManager[Confinement]:
        is_setup, named = purpose == "setup", agents.files_named_in(command)
        use = Use(online=is_setup, installs=is_setup, held_out=purpose == "holdout", programs=[cwd, *named])
        return self.around(workdir, use)

    def around_command(
        self, workdir: "Workdir", identity: Identity
    ) -> contextlib.AbstractAsyncContextManager[Confinement]:
        """A command session has the network if the worker that started it has."""
        return self.around(workdir, Use(online=identity.worker is None))

    def around_agent(
        self, workdir: "Workdir", assignment: Assignment, agent: Agent, sessions: Path
    ) -> contextlib.AbstractAsyncContextManager[Confinement]:
        state_dir = self._engine.state_dir
        use = Use(
            online=agent.worker is None,
            read_only=assignment.read_only,
            agent=agents.home_of(agent),
            variables=agents.variables_of(agent, assignment.identity.model, workdir.env),
            programs=agents.programs_of(agent, {**workdir.env, **agent.env}),
            readable=[Place(state_dir).for_workers().state_dir, state_dir / "bin"],
            writable=[sessions] if agent.protocol == "acp" else [],
        )
        return self.around(workdir, use)

    @contextlib.asynccontextmanager
    async def around(self, workdir: "Workdir", use: Use) -> AsyncIterator[Confinement]:
        """Leave it when the process and all that it started are gone."""
        key = workdir.subject, workdir.root
        if key not in self._tenancies:
            self._tenancies[key] = Tenancy(self._folder, workdir.subject)
        tenancy = self._tenancies[key]
        tenancy.processes += 1
        try:
            checkout = workdir.checkout or await self._checkout_of(workdir.folder)
            found = await self._survey(workdir, checkout) if checkout else Survey()
            tenancy.watch.checkout, tenancy.watch.repositories = (
                checkout.root if checkout else None,
                found.repositories,
            )
            scratch = tenancy.scratch("held-out" if use.held_out else "work")
            layout = await self._layout(workdir, use, scratch, checkout, found)
            await self.sweep()  # Or what a running worker has planted would pass for the user's.
            policy = policy_for(layout)
            tenancy.watch_also(policy.watched)
            passed = [*workdir.settings.sandbox.pass_env, *use.variables]
            program = await self._program(workdir, policy)
            yield Confinement(program, layout, policy, passed, partial(self.is_news, workdir.subject))
        finally:
            await finish_despite_cancellation(self._leave(key))

    async def sweep(self) -> None:
        """Takes away the settings that running processes have planted."""
        for tenancy in list(self._tenancies.values()):
            await self._set_aside(tenancy.watch.subject, tenancy.watch.paths)

    def may_be_rigged(self, repository: Path) -> bool:
        """Whether a running process can write the settings of this repository inside a checkout."""
        watches = [tenancy.watch for tenancy in self._tenancies.values()]
        return any(
            watch.checkout in repository.parents and repository not in watch.repositories for watch in watches
        )

    def is_news(self, subject: str, denial: str) -> bool:
        """True once for each denial. If the user goes on without opening the path, workers must cope."""
        notes = self._notes(subject)
        if is_new := denial not in notes.denials:
            notes.denials.append(denial)
            self._store(subject, notes)
        return is_new

    def require_unhindered(self, subject: str, name: str, denial: str | None) -> None:
        """Stops the work, so that no worker is blamed or paid for what only the user can change."""
        if denial and self.is_news(subject, denial):
            message = f"{name} failed, and that looks like the sandbox's doing. {denial}"
            raise Refusal("verify_unrunnable", message)

    async def keep_from_workers(self, subject: str, denial: str) -> str:
        """Sends a held-out check's denial to the owner, and returns what anyone may be told instead."""
        if self.is_news(subject, text := f"The held-out check of {subject} failed. {denial}"):
            await self._engine.journal.transact(lambda state: private_news(state, subject, text))
        return "The path and the setting are in the owner's inbox, where no worker sees them."

    async def _leave(self, key: tuple[str, Path]) -> None:
        tenancy = self._tenancies[key]
        try:
            await self._end_watch(tenancy.watch)
        finally:
            tenancy.processes -= 1
            if not tenancy.processes:
                del self._tenancies[key]
                await asyncio.to_thread(tenancy.end)

    async def _end_watch(self, watch: Watch) -> None:
        await self._set_aside(watch.subject, watch.paths)
        if watch.checkout and watch.checkout.is_dir():
            await self._set_aside(
                watch.subject, dict.fromkeys(await rigged_in(watch.checkout, watch.repositories))
            )

    async def _set_aside(self, subject: str, watched: Mapping[Path, str | None]) -> None:
        for path, place in set_aside(watched, self._engine.state_dir / "set-aside" / subject).items():
            text = storable(
                f"{one_line(str(path))} appeared during a sandboxed run. Programs outside the sandbox would "
                f"obey it, so Loopd set it aside as {one_line(str(place))}. If you want it, move it back."
            )
            await self._engine.journal.commit(*warning_about(self._engine.state, subject, text))

    async def _program(self, workdir: "Workdir", policy: Policy) -> str:
        checkouts = [real(each) for each in (workdir.root, workdir.source) if each]

        def distrusts(path: Path) -> bool:
            return policy.access(path) == "writable" or any(map(path.is_relative_to, checkouts))

        program = probe.find_program(workdir.env, distrusts)
        if program is None:
            raise probe.NOT_INSTALLED.refusal()
        if (program, policy.network) not in self._working:
            if obstacle := await asyncio.to_thread(probe.try_program, program, network=policy.network):
                raise obstacle.refusal()
            self._working.add((program, policy.network))
        return program

    async def _layout(
        self, workdir: "Workdir", use: Use, scratch: Path, checkout: Checkout | None, found: Survey
    ) -> Layout:
        engine, settings = self._engine, workdir.settings.sandbox
        readable = [self._documents.share(workdir.subject), *use.readable]
        isolated = engine.state.of(Isolations).by_subject.get(workdir.subject)
        if isolated and isolated.worktree != str(workdir.root):
            readable.append(Path(isolated.worktree))  # A task's worktree may use what is installed there.
        config = engine.config_file
        return Layout(
            tree=workdir.root,
            env=workdir.env,
            scratch=scratch,
            folder=os.path.relpath(workdir.folder, workdir.root),
            read_only=use.read_only,
            source=workdir.source,
            git_folders=[checkout.common_dir, checkout.git_dir] if checkout else [],
            ignored=await self._ignored(workdir, checkout) if checkout else [],
            protected=[] if use.installs else found.protected,
            settings=found.obeyed,
            programs=use.programs,
            agent=use.agent,
            loopd_hidden=[
                engine.state_dir.parent,
                config.parent if config.parent.name == "loopd" else config,
                *places.usual_and_actual(_USUAL_HOMES, workdir.env),
            ],
            loopd_readable=readable,
            loopd_writable=[*use.writable, *(each for each in workdir.listed if each != workdir.folder)],
            writable=settings.writable,
            hidden=settings.hidden,
            sees_hidden=use.held_out,
            network=settings.network or use.online,
        )

    async def _survey(self, workdir: "Workdir", checkout: Checkout) -> Survey:
        key = workdir.subject, workdir.root, *workdir.settings.protect
        if (found := self._surveys.get(key)) is None:
            found = self._surveys[key] = await survey_of(checkout, workdir.settings.protect, workdir.folder)
            if len(self._surveys) > _MOST_SURVEYS:
                del self._surveys[next(iter(self._surveys))]
        return found

    async def _ignored(self, workdir: "Workdir", checkout: Checkout) -> list[str]:
        """In a worktree that Loopd made, they are only copies."""
        subject, root = workdir.subject, str(workdir.root)
        if is_ours(self._engine.state_dir, workdir.root):
            return []
        if root not in (notes := self._notes(subject)).ignored:
            names = await ignored_in(checkout, workdir.settings.sandbox.writable)
            notes = self._notes(subject)
            notes.ignored.setdefault(root, names)
            self._store(subject, notes)
        return notes.ignored[root]

    def _notes(self, subject: str) -> _Notes:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return _Notes(**json.loads(self._documents.path(f"{subject}/sandbox.json").read_bytes()))
        return _Notes()

    def _store(self, subject: str, notes: _Notes) -> None:
        self._documents.create(f"{subject}/sandbox.json").write_text(json.dumps(asdict(notes)))
