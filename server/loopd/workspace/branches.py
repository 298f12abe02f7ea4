"""The commits and branches on which an isolated loop ends."""

import re
import unicodedata
from itertools import count

from loopd.domain.errors import Refusal
from loopd.workspace.checkout import REFS, Checkout
from loopd.workspace.disk import parents
from loopd.workspace.git import LOOPD_IDENTITY
from loopd.workspace.worktree_records import registered, registration_lock

_LONGEST_SLUG = 40


async def commit_tree(checkout: Checkout, *, tree: str, parent: str, message: str) -> str:
    """In the user's name when they configured one, else in Loopd's."""
    git = checkout.git
    if not (await git.ask("var", "GIT_AUTHOR_IDENT") and await git.ask("var", "GIT_COMMITTER_IDENT")):
        git = git.using(**LOOPD_IDENTITY)
    text = message.replace("\0", "").strip() + "\n"
    return await git.line("commit-tree", "-p", parent, tree, stdin=text.encode(errors="replace"))


async def tree_of(checkout: Checkout, revision: str) -> str:
    return await _resolve(checkout, revision, "tree")


async def commit_of(checkout: Checkout, revision: str) -> str:
    return await _resolve(checkout, revision, "commit")


async def _resolve(checkout: Checkout, revision: str, kind: str) -> str:
    found = await checkout.git.ask("rev-parse", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
    if found is None:
        message = f"{revision} names no {kind} in {checkout.root}. Check that it wasn't deleted."
        raise Refusal("unknown_revision", message)
    return found


async def set_branch(checkout: Checkout, name: str, commit: str) -> None:
    async with registration_lock(checkout):
        await _refuse_if_checked_out(checkout, name)
        await checkout.git.run("branch", "--force", "--no-track", "--", name, commit)


async def delete_branch(checkout: Checkout, name: str, *, save_as: str) -> str:
    """Returns the full name of the ref that now holds the branch's commit. Safe to repeat."""
    async with registration_lock(checkout):
        await _refuse_if_checked_out(checkout, name)
        if name in await _branches(checkout) or save_as not in await checkout.refs(save_as):
            await checkout.keep({save_as: await _resolve(checkout, f"refs/heads/{name}", "commit")})
            await checkout.git.run("branch", "--delete", "--force", "--", name)
    return REFS + save_as


async def _refuse_if_checked_out(checkout: Checkout, name: str) -> None:
    for folder, branch in (await registered(checkout)).items():
        if branch == name:
            message = f"The branch {name} is checked out in {folder}. Switch to another branch there first."
            raise Refusal("branch_checked_out", message)


async def _branches(checkout: Checkout) -> list[str]:
    return (await checkout.git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/")).split(
        "\n"
    )


async def free_branch_name(checkout: Checkout, title: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", title) if not unicodedata.combining(c))
    slug = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:_LONGEST_SLUG].rstrip("-") or "loop"
    # Lower case, since some file systems don't tell branches apart by it.
    branches = {name.lower() for name in await _branches(checkout)}
    taken = branches | {folder for name in branches for folder in parents(name)}
    # Git allows no `loopd/...` beside a branch called `loopd`.
    stem = f"loopd-{slug}" if "loopd" in branches else f"loopd/{slug}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)
