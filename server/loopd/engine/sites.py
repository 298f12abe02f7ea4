"""The checkouts that work happens in, and the guard over each piece of work."""

from functools import lru_cache
from pathlib import Path

from loopd.client.places import checkout_root, repository_of
from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal, folder_is_gone
from loopd.domain.findings import Finding
from loopd.domain.review import Reviews
from loopd.engine.core import Engine, Service
from loopd.verify.guard import Guard, Policy, names_file
from loopd.workspace.checkout import Checkout, open_checkout

_MOST_GUARDS = 32


class Sites(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._checkouts: dict[Path, Checkout] = {}
        self._guards: dict[str, tuple[tuple[Checkout, str, Policy], Guard]] = {}

    async def checkout(self, folder: Path) -> Checkout | None:
        """None outside git."""
        if not folder.is_dir():
            self.forget(folder)
            raise folder_is_gone(folder)
        if folder not in self._checkouts and (found := await open_checkout(folder, self.engine.state_dir)):
            self._checkouts.setdefault(folder, found)
        return self._checkouts.get(folder)

    def forget(self, root: Path) -> None:
        self._checkouts = {key: kept for key, kept in self._checkouts.items() if not key.is_relative_to(root)}

    async def resolve_workdir(self, caller: Caller, workdir: str | None) -> Path:
        """The caller's folder, or another in its checkout or in a worktree of the same repository."""
        folder = (caller.folder / Path(workdir or ".").expanduser()).resolve()
        if not folder.is_dir():
            raise Refusal("invalid_workdir", f"{folder} is not a folder. Name one that exists.")
        home = repository_of(caller.folder)
        outside_git = not (checkout_root(caller.folder) / ".git").exists()
        if repository_of(folder) != home and not (outside_git and folder.is_relative_to(home)):
            message = (
                f"{folder} is neither this project's checkout nor a worktree of it. Run Loopd from there."
            )
            raise Refusal("invalid_workdir", message)
        return folder

    async def guarded(self, subject: str, folder: Path, base_tree: str, policy: Policy) -> list[str]:
        guard = await self._guard(subject, folder, base_tree, policy)
        return await guard.guarded() if guard else []

    async def findings(
        self, subject: str, folder: Path, base_tree: str, policy: Policy, tree: str, named_by: str = ""
    ) -> list[Finding]:
        """`named_by` is the user's own description of the work: a file that it names goes to review."""
        guard = await self._guard(subject, folder, base_tree, policy)
        found = await guard.inspect(tree) if guard else []
        reviews = self.engine.state.of(Reviews)
        earlier = {finding.id for finding in reviews.open(subject)}
        named = lru_cache(lambda path: names_file(named_by, path))

        def is_asked_for(finding: Finding) -> bool:
            return finding.kind != "protected_path" and finding.id not in earlier and named(finding.path)

        found = [
            each.model_copy(update={"status": "review"}) if is_asked_for(each) else each for each in found
        ]
        return reviews.with_statuses(subject, found)

    async def _guard(self, subject: str, folder: Path, base_tree: str, policy: Policy) -> Guard | None:
        checkout = await self.checkout(folder)
        if checkout is None:
            return None
        key = (checkout, base_tree, policy)
        entry = self._guards.pop(subject, None)
        self._guards[subject] = entry if entry and entry[0] == key else (key, Guard(*key))
        if len(self._guards) > _MOST_GUARDS:
            del self._guards[next(iter(self._guards))]
        return self._guards[subject][1]
