"""Making, resetting and removing Loopd's worktrees.

A submodule in one is itself a worktree of the source's copy. That needs no network, and the
two share their objects, so work done there can be merged back.

A worktree's HEAD holds all that it was filled with. Otherwise a worker's `git reset --hard` or `git stash`
would take the user's uncommitted work with it, and that loss would be merged like any other change.
"""

import asyncio
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.processes.tasks import finish_despite_cancellation
from loopd.workspace import conversions, lfs, trees, worktree_places
from loopd.workspace.branches import tree_of
from loopd.workspace.checkout import OPERATIONS, REFS, Checkout, locate, private_dir
from loopd.workspace.disk import refusing_disk_errors, remove_file, remove_folder, same_content
from loopd.workspace.git import LOOPD_IDENTITY, join, require_recent_git, split
from loopd.workspace.pushing import forbid_pushing
from loopd.workspace.set_aside import SetAside
from loopd.workspace.trees import is_submodule
from loopd.workspace.worktree_records import Record, folder_of, git_dir_of, registration_lock

_MOST_PASSES = 8


async def add_worktree(checkout: Checkout, path: Path, tree: str) -> Checkout:
    """A worktree of Loopd's at that path is reused; what it held is saved under `refs/loopd/recovered/`."""
    await require_recent_git(checkout.root)
    commit = (await checkout.head()).commit
    if commit is None:
        raise Refusal("no_commit", f"A worktree needs a commit, and {checkout.root} has none. Commit first.")
    with refusing_disk_errors():
        if path.is_relative_to(worktree_places.worktrees_dir(checkout.state_dir)):
            worktree_places.make_private(checkout.state_dir)
        worktree, record = await _register(checkout, path.resolve(), commit)
        await forbid_pushing(worktree)
        if record.state == "ready" and (found := (await worktree.snapshot()).tree) != tree:
            await checkout.keep({f"recovered/{found}": found})
        await _fill(worktree, record, tree, commit)
    return worktree


async def _register(checkout: Checkout, path: Path, commit: str) -> tuple[Checkout, Record]:
    async with registration_lock(checkout):
        git_dir = git_dir_of(checkout, path)
        record = Record.read(git_dir) if git_dir else None
        if git_dir and record and record.state != "removing" and (path / ".git").is_file():
            return Checkout(path, git_dir, checkout.common_dir, checkout.state_dir), record
        await _clear(checkout, path, git_dir, record)
        await checkout.git.run("worktree", "add", "--detach", "--no-checkout", "--", str(path), commit)
        git_dir = git_dir_of(checkout, path)
        assert git_dir is not None
        record = Record(str(checkout.root))
        record.write(git_dir)
        return Checkout(path, git_dir, checkout.common_dir, checkout.state_dir), record


async def _clear(checkout: Checkout, path: Path, git_dir: Path | None, record: Record | None) -> None:
    """Removes a worktree that was saved, or the remains of one. Anything else in it is kept."""
    is_empty = not path.exists() or all(item.name == ".git" and item.is_file() for item in path.iterdir())
    if not is_empty and not (record and record.state == "removing"):
        if record is None and (git_dir or not worktree_places.is_ours(checkout.state_dir, path)):
            raise _not_ours(path)
        await SetAside(checkout.state_dir, path.parent).move(path.parent, [path.name])

    def remove() -> None:
        remove_folder(path)
        if git_dir:
            _unregister(checkout.state_dir, git_dir)

    await finish_despite_cancellation(asyncio.to_thread(remove))


def _unregister(state_dir: Path, git_dir: Path) -> None:
    """`git worktree prune` would also drop the user's worktrees on drives that aren't mounted."""
    folder, record = folder_of(git_dir), Record.read(git_dir)
    if folder is None:
        return
    for inner in map(Path, record.submodule_git_dirs if record else []):
        # Git hands the name of a removed worktree to the next one.
        if (folder_of(inner) or Path()).is_relative_to(folder):
            _unregister(state_dir, inner)
    remove_folder(private_dir(state_dir, folder, git_dir))
    remove_folder(git_dir)


def _not_ours(path: Path) -> Refusal:
    message = f"{path} is not a worktree that Loopd made, so it was left alone. Use another folder."
    return Refusal("not_our_worktree", message)


async def reset_worktree(worktree: Checkout, tree: str, *, commit: str | None = None) -> None:
    """Checkpoint its work first. Ignored and unstored files stay; HEAD is detached, on `commit` if given."""
    record = Record.read(worktree.git_dir)
    if record is None:
        raise _not_ours(worktree.root)
    with refusing_disk_errors():
        await _fill(worktree, record, tree, commit or record.commit or "HEAD")


async def advance_head(worktree: Checkout, tree: str, commit: str) -> None:
    """Makes `tree` what git goes back to, and writes no file. Not if somebody has put HEAD to another use."""
    head = await worktree.head()
    if Record.read(worktree.git_dir) and not (head.branch or head.operation):
        await worktree.git.run("read-tree", "--reset", tree)
        await _detach(worktree, tree, commit)


async def _detach(worktree: Checkout, tree: str, commit: str) -> None:
    if tree != await tree_of(worktree, commit):
        git = worktree.git.using(**LOOPD_IDENTITY)
        commit = await git.line("commit-tree", "-p", commit, "-m", "Work so far, saved by Loopd", tree)
    await worktree.git.run("update-ref", "--no-deref", "HEAD", commit)


async def _fill(worktree: Checkout, record: Record, tree: str, commit: str) -> None:
    git, git_dir = worktree.git, worktree.git_dir
    for name in ("index.lock", "HEAD.lock", "sequencer", *OPERATIONS):
        if (git_dir / name).is_dir():
            remove_folder(git_dir / name)
        (git_dir / name).unlink(missing_ok=True)
    await _detach(worktree, tree, commit)
    if record.state == "ready":
        await _remove_repositories(worktree, tree)
    for _ in range(_MOST_PASSES):
        # The index holds the whole tree, so that a file which a worker ignores doesn't look deleted.
        await git.run("read-tree", "--reset", "-u", tree)
        entries = await trees.entries(git, tree)
        has_attributes = any(path.endswith(".gitattributes") for path in entries)
        if has_attributes and (filled := await lfs.fill_pointers(worktree, git, worktree.root)):
            await git.run("update-index", "-z", "--stdin", stdin=join(filled))
        await _fill_submodules(worktree, record, {p: e.id for p, e in entries.items() if is_submodule(e)})
        wrong = await trees.differences(git, tree, (await worktree.snapshot()).tree)
        strays = [c.path for c in wrong if c.old is None and not is_submodule(c.new)]
        # Each may be an ignore file that hid others.
        for path in strays:
            remove_file(worktree.root, path)
        if not strays and not (wrong and await _drop_flagged_index(worktree)):
            break
    record.state, record.commit = "ready", commit
    record.write(git_dir)


async def _drop_flagged_index(worktree: Checkout) -> bool:
    """`read-tree` doesn't restore a file that is marked skip-worktree."""
    flagged = any(line[0] == "S" for line in split(await worktree.git.run("ls-files", "-z", "-t")))
    if flagged:
        (worktree.git_dir / "index").unlink()
    return flagged


async def _remove_repositories(worktree: Checkout, tree: str) -> None:
    """Those that `tree` doesn't have, or that Loopd can't bring to the commit that it wants."""
    aside = SetAside(worktree.state_dir, worktree.root)
    for change in await trees.differences(worktree.git, (await worktree.snapshot()).tree, tree):
        if change.old and is_submodule(change.old) and (inner := await worktree.submodule(change.path)):
            if Record.read(inner.git_dir) is None:
                await aside.move(worktree.root, [change.path])
                continue
            await inner.retain(change.old.id)
            if not is_submodule(change.new):
                await _set_aside_unsaved(inner, None, aside)
                remove_folder(inner.root)
                _unregister(worktree.state_dir, inner.git_dir)


async def _fill_submodules(worktree: Checkout, record: Record, links: dict[str, str]) -> None:
    source = await locate(Path(record.source), worktree.state_dir) if links else None
    for path, link in links.items():
        original = await source.submodule(path) if source else None
        commit = await original.real_commit(link) if original else None
        present = await worktree.submodule(path)
        if original and commit and (present is None or present.common_dir == original.common_dir):
            inner, inner_record = await _register(original, worktree.root / path, commit)
            if str(inner.git_dir) not in record.submodule_git_dirs:
                record.submodule_git_dirs.append(str(inner.git_dir))
                record.write(worktree.git_dir)
            await _fill(inner, inner_record, await tree_of(inner, link), link)


async def remove_worktree(
    checkout: Checkout, path: Path, *, save_as: str, aside: SetAside | None = None
) -> str | None:
    """Returns the ref that holds its last tree, or None if there was nothing to save. Safe to repeat."""
    path = path.resolve()
    aside = aside or SetAside(checkout.state_dir, path)
    with refusing_disk_errors():
        git_dir = git_dir_of(checkout, path)
        record = Record.read(git_dir) if git_dir else None
        if git_dir and record and record.state != "removing" and path.is_dir():
            if record.state == "ready":
                worktree = Checkout(path, git_dir, checkout.common_dir, checkout.state_dir)
                await checkout.keep({save_as: (await worktree.snapshot()).tree})
                await _set_aside_unsaved(worktree, checkout.root, aside)
            record.state = "removing"
            record.write(git_dir)
        async with registration_lock(checkout):
            await _clear(checkout, path, git_dir, record)
    return REFS + save_as if save_as in await checkout.refs(save_as) else None


async def _set_aside_unsaved(worktree: Checkout, source: Path | None, aside: SetAside) -> None:
    """Unstored and filtered files that the source has no copy of, and repositories that a worker made."""
    snapshot = await worktree.snapshot()
    paths = [
        path
        for path in (*snapshot.unstored, *await conversions.stripped_by_filters(worktree, snapshot.tree))
        if not (source and same_content(worktree.root / path, source / path))
    ]
    await aside.move(worktree.root, paths)
    others = split(await worktree.git.run("ls-files", "-z", "--others", "--exclude-standard"))
    repositories = {path[:-1] for path in others if path.endswith("/")}
    for path, entry in (await trees.entries(worktree.git, snapshot.tree)).items():
        if is_submodule(entry) and (inner := await worktree.submodule(path)):
            if Record.read(inner.git_dir):
                await inner.retain(entry.id)
                await _set_aside_unsaved(inner, source and source / path, aside)
                repositories.discard(path)
            else:
                repositories.add(path)
    await aside.move(worktree.root, repositories)
    await aside.move(worktree.git_dir, ["modules"])
