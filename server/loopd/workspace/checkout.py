"""A git checkout: its snapshots, its trees and Loopd's refs. Nothing here writes a working file."""

import hashlib
import json
import os
import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from weakref import WeakValueDictionary

from loopd.domain.errors import Refusal
from loopd.workspace import trees
from loopd.workspace.disk import version_of
from loopd.workspace.git import LOOPD_IDENTITY, MINIMUM_VERSION, Git, join
from loopd.workspace.index import Pins, PrivateIndex
from loopd.workspace.trees import Change

REFS = "refs/loopd/"
_UNCOMMITTED = "Uncommitted work, saved by Loopd"
_FIXED_DATES = {"GIT_AUTHOR_DATE": "@0 +0000", "GIT_COMMITTER_DATE": "@0 +0000"}
OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_indexes: WeakValueDictionary[Path, PrivateIndex] = WeakValueDictionary()


@dataclass(frozen=True)
class Snapshot:
    tree: str
    fingerprint: str
    unstored: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The size and time of each file that counts in the fingerprint but is not in the tree."""
    passed_over: Collection[str] = field(default=(), compare=False)
    """Nested repositories that have no commit. They count in neither."""


@dataclass(frozen=True)
class Head:
    branch: str | None
    commit: str | None
    operation: str | None


class Checkout:
    """Hold on to one: snapshots after its first reuse what that one learnt."""

    def __init__(self, root: Path, git_dir: Path, common_dir: Path, state_dir: Path) -> None:
        self.root = root
        self.git_dir = git_dir
        self.common_dir = common_dir
        self.state_dir = state_dir
        self.git = Git(root, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root)})
        self.private_dir = folder = private_dir(state_dir, root, git_dir)
        self._index = _indexes.setdefault(folder, PrivateIndex(self.git, git_dir, common_dir, folder))
        self.unstored: Collection[str] = ()
        """The files that the latest snapshot met and didn't store."""
        self._submodules: dict[str, tuple[object, Checkout | None]] = {}

    async def snapshot(self, ignore: Collection[str] = ()) -> Snapshot:
        inside_submodules: dict[str, str] = {}

        async def commit_of(path: str) -> str | None:
            submodule = await self.submodule(path)
            if submodule is None or (await submodule.head()).commit is None:
                return None
            snapshot = await submodule.snapshot(below(path, ignore))
            inside_submodules.update({f"{path}/{name}": stamp for name, stamp in snapshot.unstored.items()})
            return await submodule.as_commit(snapshot.tree)

        written = await self._index.write_tree(await self._pins(ignore), commit_of)
        tree, unstored, passed_over, converted = written
        self.unstored = unstored = unstored | inside_submodules
        if not (unstored or converted):
            return Snapshot(tree, tree, passed_over=passed_over)
        digest = hashlib.sha256(json.dumps([tree, unstored | converted], sort_keys=True).encode())
        return Snapshot(tree, digest.hexdigest(), unstored, passed_over)

    async def _pins(self, ignore: Collection[str]) -> Pins:
        paths = {posixpath.normpath(path) for path in ignore}
        paths = {path for path in paths if path.partition("/")[0] not in ("", ".", "..")}
        try:
            committed = await trees.entries(self.git, "HEAD", paths)
        except Refusal:
            if (await self.head()).commit:
                raise
            committed = {}
        return {path: committed.get(path) for path in paths}

    async def submodule(self, path: str) -> "Checkout | None":
        """The repository at this path, whether or not .gitmodules names it."""
        folder = self.root / path
        marker = version_of(folder / ".git")
        if marker is None or folder.resolve() != folder:
            return None
        # A git folder changes with every command run in it, so only its inode says that it is the same.
        identity = marker[0] if (folder / ".git").is_dir() else marker
        if path not in self._submodules or self._submodules[path][0] != identity:
            try:
                found = await locate(folder, self.state_dir)
            except Refusal:
                return None
            self._submodules[path] = identity, found if found and found.root == folder else None
        return self._submodules[path][1]

    async def as_commit(self, tree: str) -> str:
        """HEAD if it has this tree, else a stand-in on top of it, the same one each time.

        A tree can hold only a commit of a submodule, so this is how uncommitted work there travels.
        """
        head, committed, *_ = (await self.git.line("rev-parse", "HEAD", "HEAD^{tree}", "--")).split()
        if tree == committed:
            return head
        git = self.git.using(**LOOPD_IDENTITY, **_FIXED_DATES)
        commit = await git.line("commit-tree", "-p", head, "-m", _UNCOMMITTED, tree)
        await self.retain(commit)
        return commit

    async def real_commit(self, commit: str) -> str | None:
        """The commit under a stand-in from `as_commit`; any other is itself. None if it isn't here."""
        text = await self.git.ask("cat-file", "commit", commit)
        if text is None:
            return None
        if not text.endswith(f"\n\n{_UNCOMMITTED}"):
            return commit
        _tree_line, parent_line, *_ = text.split("\n")
        return parent_line.removeprefix("parent ")

    async def retain(self, commit: str) -> None:
        """Keeps a submodule's commit from `git gc` through a reflog, which git expires by itself."""
        git = self.git.using(**LOOPD_IDENTITY)
        await git.run("update-ref", "--create-reflog", f"{REFS}submodule-work", commit)

    async def head(self) -> Head:
        operation = next((name for file, name in OPERATIONS.items() if (self.git_dir / file).exists()), None)
        answer = await self.git.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
        if answer is None:  # There is no commit yet.
            commit, ref = None, await self.git.line("symbolic-ref", "HEAD")
        else:
            commit, ref = answer.split("\n")[:2]
        return Head(ref.removeprefix("refs/heads/") if ref.startswith("refs/") else None, commit, operation)

    async def changes(self, before: str, after: str) -> list[Change]:
        return list(map(trees.as_change, await trees.differences(self.git, before, after, renames=True)))

    async def files(self, tree: str) -> dict[str, str]:
        found = await trees.entries(self.git, tree)
        return {path: entry.id for path, entry in found.items() if not trees.is_submodule(entry)}

    async def with_files_of(self, source: str, paths: Collection[str], tree: str) -> str:
        """`tree`, with these paths as `source` has them, or lacks them."""
        found = await trees.entries(self.git, source, set(paths))
        return await trees.edited(self.git, self.state_dir, tree, {path: found.get(path) for path in paths})

    async def read_blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """An id that names nothing is left out."""
        wanted = list(dict.fromkeys(ids))
        if not wanted:
            return {}
        output = BytesIO(await self.git.run("cat-file", "--batch", stdin="\n".join([*wanted, ""]).encode()))
        blobs = {}
        for blob in wanted:
            size = output.readline().split()[-1]
            if size.isdigit():
                blobs[blob] = output.read(int(size))
                output.read(1)
        return blobs

    async def diff(
        self, before: str, after: str, paths: Sequence[str] = (), *, binary: bool = False
    ) -> bytes:
        """`binary` adds what `git apply` needs for files that aren't text."""
        if before == after:
            return b""
        form = "--binary" if binary else "-p"
        options = ("-r", form, "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
        return await self.git.run("diff-tree", *options, "--end-of-options", before, after, "--", *paths)

    async def keep(self, refs: Mapping[str, str]) -> None:
        await self._update_refs([f"update {REFS}{name}\0{target}\0" for name, target in refs.items()])

    async def refs(self, prefix: str) -> list[str]:
        """`prefix` is plain text: end it with a slash to name a folder of refs."""
        start = REFS + prefix
        names = await self.git.line("for-each-ref", "--format=%(refname)", start[: start.rindex("/") + 1])
        return [name.removeprefix(REFS) for name in names.split("\n") if name.startswith(start)]

    async def forget(self, prefix: str) -> None:
        await self._update_refs([f"delete {REFS}{name}\0" for name in await self.refs(prefix)])

    async def _update_refs(self, commands: list[str]) -> None:
        if commands:
            await self.git.run("update-ref", "--no-deref", "-z", "--stdin", stdin=join(commands))


def private_dir(state_dir: Path, root: Path, git_dir: Path) -> Path:
    return state_dir / "indexes" / hashlib.sha256(os.fsencode(f"{root}\0{git_dir}")).hexdigest()[:16]


def below(folder: str, paths: Collection[str]) -> list[str]:
    return [path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")]


async def open_checkout(folder: Path, state_dir: Path) -> Checkout | None:
    """None outside git, and in a folder that its repository ignores, where snapshots would see nothing."""
    folder = folder.resolve()
    checkout = await locate(folder, state_dir.resolve())
    if checkout is None or not folder.is_relative_to(checkout.root):
        return None
    if folder != checkout.root:
        git = checkout.git.using(GIT_LITERAL_PATHSPECS="0")
        if await git.ask("check-ignore", f"./{folder.relative_to(checkout.root)}"):
            return None
    return checkout


async def locate(folder: Path, state_dir: Path) -> Checkout | None:
    if not any(os.path.lexists(place / ".git") for place in (folder, *folder.parents)):
        return None
    git = Git(folder, {})
    questions = ("--show-toplevel", "--git-dir", "--git-common-dir")
    code, output, errors = await git.attempt("rev-parse", "--path-format=absolute", *questions)
    if b"not a git repository (or any" in errors or b"must be run in a work tree" in errors:
        return None
    if code:
        raise git.failure("rev-parse", errors)
    places = os.fsdecode(output).removesuffix("\n").split("\n")
    if len(places) != len(questions):
        raise Refusal(
            "git_failed",
            f"Can't locate the repository of {str(folder)!r}. "
            f"Use git {MINIMUM_VERSION} or newer, and a path without line breaks.",
        )
    root, git_dir, common_dir = (Path(place).resolve() for place in places)
    return Checkout(root, git_dir, common_dir, state_dir)
