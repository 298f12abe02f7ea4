"""A checkout's trees, read as if each submodule were an ordinary folder."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from loopd.verify.guard.tree import ROOT
from loopd.workspace import trees
from loopd.workspace.checkout import Checkout
from loopd.workspace.trees import Change, Difference, Entry

_LINK = "120000"


@dataclass
class Changes:
    files: list[Change] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """The changed paths that are now links, with their targets."""
    fetched: set[str] = field(default_factory=set)
    """Paths as a submodule's remote has them: a dependency's update, which no worker wrote."""
    unseen: list[Change] = field(default_factory=list)
    """Submodules that changed in ways that can't be read."""


class Reader:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._submodules: dict[Path, Checkout] = {}
        self._rooted: dict[str, str] = {}

    async def files(self, tree: str) -> tuple[dict[str, str], dict[str, str]]:
        """Each file's blob, and each link's target."""
        entries = await self._entries(self._checkout, tree, "")
        return {path: entry.id for path, entry in entries.items()}, await self._targets(entries.items())

    async def changes(self, before: str, after: str) -> Changes:
        changes = Changes()
        found = await self._differences(self._checkout, before, after, "", changes)
        changes.files = list(map(trees.as_change, found))
        changes.links = await self._targets((each.path, each.new) for each in found if each.new)
        return changes

    async def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = sorted(ids)
        found = await self._checkout.read_blobs(wanted)
        for submodule in self._submodules.values():
            if submodule.root.is_dir() and submodule.git_dir.is_dir():
                found |= await submodule.read_blobs(each for each in wanted if each not in found)
        return found

    def rooted(self, word: str) -> str:
        """An absolute path into the checkout, spelled from `ROOT`. Any other word is left as it is."""
        if not word.startswith(("/", "~/", "$HOME/", "${HOME}/")) or f"{word}/".startswith(f"{ROOT}/"):
            return word
        if word not in self._rooted:
            start, _, rest = word.partition("/")
            inside = self._inside(Path(os.path.expanduser("~") if start else "/", rest))
            self._rooted[word] = word if inside is None else f"{ROOT}/{inside}"
        return self._rooted[word]

    def _inside(self, path: Path) -> Path | None:
        """The way to the checkout may lead through links. Those within it are the tree's to follow."""
        checkout = self._checkout
        # In a worktree, the command may still name the main checkout, where the work will land.
        main = [checkout.common_dir.parent] if checkout.common_dir.name == ".git" else []
        for root in dict.fromkeys([checkout.root, *main]) if "\0" not in str(path) else ():
            for folder in [*reversed(path.parents), path]:
                if (real := Path(os.path.realpath(folder))).is_relative_to(root):
                    return real.relative_to(root) / path.relative_to(folder)
        return None

    async def _targets(self, entries: Iterable[tuple[str, Entry]]) -> dict[str, str]:
        links = {path: entry.id for path, entry in entries if entry.mode == _LINK}
        blobs = await self.blobs(links.values()) if links else {}
        return {path: self.rooted(os.fsdecode(blobs.get(blob, b""))) for path, blob in links.items()}

    async def _open(self, checkout: Checkout, path: str, *commits: str) -> Checkout | None:
        """The submodule, if it is checked out and has these commits."""
        submodule = await checkout.submodule(path)
        if submodule is None or not all([await submodule.real_commit(each) for each in commits]):
            return None
        self._submodules[submodule.root] = submodule
        return submodule

    async def _entries(self, checkout: Checkout, tree: str, prefix: str) -> dict[str, Entry]:
        found = {}
        for path, entry in (await trees.entries(checkout.git, tree)).items():
            if not trees.is_submodule(entry):
                found[prefix + path] = entry
            elif submodule := await self._open(checkout, path, entry.id):
                found |= await self._entries(submodule, entry.id, f"{prefix}{path}/")
        return found

    async def _differences(
        self, checkout: Checkout, before: str, after: str, prefix: str, changes: Changes
    ) -> list[Difference]:
        found = []
        for each in await trees.differences(checkout.git, before, after, renames=True):
            old, new, path = each.old, each.new, prefix + each.path
            whole = Difference(prefix + each.old_path, path, old, new)
            is_submodule = trees.is_submodule(old), trees.is_submodule(new)
            stayed = all(is_submodule) and each.path == each.old_path
            if stayed and old and new and (inner := await self._open(checkout, each.path, old.id, new.id)):
                inside = await self._differences(inner, old.id, new.id, f"{path}/", changes)
                found += inside
                if (written := await _written_since_update(inner, old.id, new.id)) is not None:
                    own = tuple(f"{path}/{name}/" for name in written)
                    changes.fetched.update(d.path for d in inside if not f"{d.path}/".startswith(own))
            else:
                found.append(whole)
                changes.unseen += [trees.as_change(whole)] if any(is_submodule) else []
        return found


async def _written_since_update(submodule: Checkout, old: str, new: str) -> list[str] | None:
    """If the submodule went to another commit of its remote, the paths that were changed on top of that."""
    commit = await submodule.real_commit(new)
    if commit is None or commit == await submodule.real_commit(old):
        return None
    if not await submodule.git.line("for-each-ref", "--count=1", f"--contains={commit}", "refs/remotes"):
        return None
    return [each.path for each in await trees.differences(submodule.git, commit, new)]
