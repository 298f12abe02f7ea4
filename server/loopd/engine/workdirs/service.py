"""Finding the checkouts that work happens in, and making a `Workdir` for each piece of work."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from loopd.client.places import checkout_root, repository_of
from loopd.config import Config
from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal, folder_is_gone
from loopd.domain.isolation import Isolations
from loopd.domain.settings import WorkSettings
from loopd.engine.core import Engine, Service
from loopd.engine.documents import Documents
from loopd.engine.runs import Runs
from loopd.engine.sandbox.checkout import WaryCheckout
from loopd.engine.sandbox.service import Sandboxes
from loopd.engine.workdirs.workdir import Workdir
from loopd.processes.births import note_births_in
from loopd.processes.tree import end_leftovers
from loopd.workspace.checkout import Checkout, open_checkout

_FOLDER_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")


class Workdirs(Service):
    kind: type[Workdir] = Workdir

    def __init__(self, engine: Engine, documents: Documents, runs: Runs) -> None:
        super().__init__(engine)
        self._documents = documents
        self._runs = runs
        self.sandboxes = Sandboxes(engine, documents, self.checkout)
        self._checkouts: dict[Path, Checkout] = {}
        self._read_late: dict[str, WorkSettings] = {}

    async def recover(self) -> None:
        note_births_in(self.engine.state_dir / "births", self.engine.mark_prefix)
        await end_leftovers(self.engine.mark_prefix)
        await self.sandboxes.recover()

    async def checkout(self, folder: Path) -> Checkout | None:
        """None outside git."""
        if not folder.is_dir():
            self.forget(folder)
            raise folder_is_gone(folder)
        if folder not in self._checkouts and (found := await open_checkout(folder, self.engine.state_dir)):
            self._checkouts.setdefault(folder, WaryCheckout(found, self.sandboxes.may_be_rigged))
        return self._checkouts.get(folder)

    async def require_checkout(self, root: Path) -> Checkout:
        checkout = await self.checkout(root)
        if checkout is None:
            raise Refusal("invalid_workdir", f"{root} is no longer a git checkout.")
        return checkout

    def forget(self, root: Path) -> None:
        self._checkouts = {key: kept for key, kept in self._checkouts.items() if not key.is_relative_to(root)}

    async def open(
        self,
        subject: str,
        folder: Path,
        env: Mapping[str, str],
        settings: WorkSettings | None,
        *,
        in_git: bool | None = None,
    ) -> Workdir:
        """Work that has begun says whether it is `in_git`, so that a worker's `git init` changes no rule."""
        checkout = await (self.require_checkout(folder) if in_git else self.checkout(folder))
        root = checkout.root if checkout else checkout_root(folder)
        isolated = self.engine.state.of(Isolations).by_subject.get(subject)
        source = Path(isolated.source) if isolated and isolated.worktree == str(root) else None
        if settings is None and subject not in self._read_late:
            self._read_late[subject] = work_settings(self.engine.config(source or root), sandbox=False)
        has_trees = checkout is not None and in_git is not False
        return self.kind(
            engine=self.engine,
            documents=self._documents,
            runs=self._runs,
            sandboxes=self.sandboxes,
            subject=subject,
            folder=folder,
            root=root,
            checkout=checkout if has_trees else None,
            source=source,
            env=moved_environment(env, source, root) if source else env,
            settings=settings or self._read_late[subject],
            listed=() if has_trees else (folder,),
        )

    async def twin(self, workdir: Workdir, worktree: Path) -> Workdir:
        """The same folder in another worktree of the repository."""
        checkout = await self.require_checkout(worktree)
        folder = worktree / workdir.folder.relative_to(workdir.root)
        folder.mkdir(parents=True, exist_ok=True)
        env = moved_environment(workdir.env, workdir.root, worktree)
        source = workdir.source or workdir.root
        return replace(workdir, folder=folder, root=worktree, checkout=checkout, source=source, env=env)


def resolve_folder(caller: Caller, workdir: str | None) -> Path:
    """The caller's folder, or another in its checkout or in a worktree of the same repository."""
    folder = (caller.folder / Path(workdir or ".").expanduser()).resolve()
    if not folder.is_dir():
        raise Refusal("invalid_workdir", f"{folder} is not a folder. Name one that exists.")
    home = repository_of(caller.folder)
    outside_git = not (checkout_root(caller.folder) / ".git").exists()
    if repository_of(folder) != home and not (outside_git and folder.is_relative_to(home)):
        message = f"{folder} is neither this project's checkout nor a worktree of it. Run Loopd from there."
        raise Refusal("invalid_workdir", message)
    return folder


def work_settings(config: Config, setup: str | None = None, sandbox: bool | None = None) -> WorkSettings:
    """`setup` and `sandbox` are the caller's options, which override the configuration."""
    enabled = config.sandbox.enabled if sandbox is None else sandbox
    return WorkSettings(
        setup=setup or config.worktree.setup,
        include=config.worktree.include,
        check_timeout=config.limits.verify_timeout,
        sandbox=config.sandbox.model_copy(update={"enabled": enabled}),
    )


def moved_environment(
    env: Mapping[str, str], source: Path, worktree: Path, *, even_if_missing: bool = False
) -> dict[str, str]:
    """With folders of the source checkout swapped for their twins in the worktree."""

    def moved(entry: str) -> str:
        if not Path(entry).is_relative_to(source) or Path(entry).is_relative_to(worktree):
            return entry
        twin = worktree / Path(entry).relative_to(source)
        return str(twin) if even_if_missing or twin.exists() else entry

    swapped = {
        name: os.pathsep.join(map(moved, env[name].split(os.pathsep)))
        for name in _FOLDER_VARIABLES
        if name in env
    }
    return {**env, **swapped}
