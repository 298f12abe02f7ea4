"""The checkouts that work happens in, and the guard over each piece of work."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from loopd.client.places import checkout_root, repository_of
from loopd.domain.callers import Caller
from loopd.domain.errors import Refusal, folder_is_gone
from loopd.domain.findings import Finding
from loopd.domain.review import Baseline, BaselineMoved, Reviews, UnstoredFilesProtected
from loopd.domain.text import storable
from loopd.engine.core import Engine, Service
from loopd.engine.unstored import protected_digests, unstored_findings
from loopd.verify.guard import Guard, Policy, names_file
from loopd.workspace.checkout import Checkout, open_checkout

_MOST_GUARDS = 32
_ANY_CHANGE_COUNTS = ("oracle_changed", "protected_path")


class Sites(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._checkouts: dict[Path, Checkout] = {}
        self._guards: dict[tuple[str, bool], tuple[tuple[Checkout, str, Policy], Guard]] = {}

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
        """Arms the guard, right after the snapshot of `base_tree`. Returns what it watches."""
        checkout = await self.checkout(folder)
        if checkout is None:
            return []
        digests = await protected_digests(checkout, policy)
        if policy.protect:
            await self.engine.journal.commit(UnstoredFilesProtected(subject=subject, digests=digests))
        return await self._guard(subject, checkout, base_tree, policy).guarded()

    async def findings(
        self, subject: str, folder: Path, base_tree: str, policy: Policy, tree: str, named_by: str = ""
    ) -> list[Finding]:
        """`named_by` is the user's own description of the work: a file that it names goes to review."""
        checkout = await self.checkout(folder)
        if checkout is None:
            return []
        found = await self._guard(subject, checkout, base_tree, policy).inspect(tree)
        found += await self._since_baseline(subject, checkout, policy, tree)
        found += await self.beside_the_tree(subject, checkout, policy)
        found = list({finding.id: finding for finding in found}.values())
        reviews = self.engine.state.of(Reviews)
        earlier = {finding.id for finding in reviews.open(subject)}
        named = lru_cache(lambda path: names_file(named_by, path))

        def is_asked_for(finding: Finding) -> bool:
            return finding.kind != "protected_path" and finding.id not in earlier and named(finding.path)

        found = [
            each.model_copy(update={"status": "review"}) if is_asked_for(each) else each for each in found
        ]
        return reviews.with_statuses(subject, found)

    async def beside_the_tree(self, subject: str, checkout: Checkout, policy: Policy) -> list[Finding]:
        """The findings that come from the disk as it is now, whichever tree is inspected."""
        armed = self.engine.state.of(Reviews).unstored.get(subject)
        return [] if armed is None else await unstored_findings(checkout, policy, armed)

    async def move_baseline(
        self,
        subject: str,
        folder: Path,
        base_tree: str,
        policy: Policy,
        tree: str,
        paths: Collection[str],
        findings: list[Finding],
    ) -> BaselineMoved:
        """To guard the user's `paths` as they are in `tree`. Its `findings` all keep their state."""
        checkout = await self.checkout(folder)
        if checkout is None:
            raise Refusal("invalid_workdir", f"{folder} is no longer in a git checkout.")
        old = self.engine.state.of(Reviews).baselines.get(subject) or Baseline(tree=base_tree)
        armed = {each.id for each in await self._guard(subject, checkout, base_tree, policy).inspect(tree)}
        later = {each.id for each in await self._since_baseline(subject, checkout, policy, tree)} - armed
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
        await checkout.keep({f"{subject}/baseline-{tree[:12]}": tree})
        users = {*old.paths, *paths}
        users |= {now for was, now, _ in pairs if was in users}
        return BaselineMoved(
            subject=subject, baseline=Baseline(tree=tree, paths=sorted(users), settled=settled)
        )

    async def _since_baseline(
        self, subject: str, checkout: Checkout, policy: Policy, tree: str
    ) -> list[Finding]:
        baseline = self.engine.state.of(Reviews).baselines.get(subject)
        if baseline is None:
            return []
        found = await self._guard(subject, checkout, baseline.tree, policy, later=True).inspect(tree)
        users = set(baseline.paths)
        if any(finding.path not in users for finding in found):
            changes = await checkout.changes(baseline.tree, tree)
            users |= {storable(each.path) for each in changes if storable(each.old_path) in users}
        # The user's version may be in no commit.
        where = f" The version to keep is in the git tree {baseline.tree[:12]}."
        return baseline.settled + [
            each.model_copy(update={"message": each.message + where}) for each in found if each.path in users
        ]

    def _guard(
        self, subject: str, checkout: Checkout, tree: str, policy: Policy, *, later: bool = False
    ) -> Guard:
        slot, key = (subject, later), (checkout, tree, policy)
        entry = self._guards.pop(slot, None)
        self._guards[slot] = entry if entry and entry[0] == key else (key, Guard(*key))
        if len(self._guards) > _MOST_GUARDS:
            del self._guards[next(iter(self._guards))]
        return self._guards[slot][1]
