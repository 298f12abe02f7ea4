"""The commits and branches on which an isolated loop ends."""

import re
import unicodedata
from itertools import count

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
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
    return (
        await checkout.git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/")
    ).splitlines()


async def _remote_branches(checkout: Checkout) -> list[str]:
    return (
        await checkout.git.line("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/")
    ).splitlines()


def slug_of(title: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", title) if not unicodedata.combining(c))
    return "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:_LONGEST_SLUG].rstrip("-")


async def require_new_branch(checkout: Checkout, name: str) -> None:
    """For a name that the user chose. Loopd never moves a branch that it didn't make."""
    is_odd = name.startswith(("-", "refs/")) or name in ("HEAD", "@") or not name.isprintable()
    if is_odd or await checkout.git.ask("check-ref-format", f"refs/heads/{name}") is None:
        message = f"Git allows no branch called `{one_line(name)}`. Use a name such as `fix/types`."
        raise Refusal("invalid_arguments", message)
    wanted = name.lower()
    for other in (*await _branches(checkout), *await _remote_branches(checkout)):
        if other.lower() in (wanted, *parents(wanted)) or wanted in parents(other.lower()):
            message = f"There is a branch called {other} already, here or on a remote. Choose another name."
            raise Refusal("branch_exists", message)


async def free_branch_name(checkout: Checkout, title: str) -> str:
    slug = slug_of(title) or "loop"
    # Lower case, since some file systems don't tell branches apart by it.
    # A name that a remote has could not be pushed.
    branches = {name.lower() for name in (*await _branches(checkout), *await _remote_branches(checkout))}
    taken = branches | {folder for name in branches for folder in parents(name)}
    # Git allows no `loopd/...` beside a branch called `loopd`.
    stem = f"loopd-{slug}" if "loopd" in branches else f"loopd/{slug}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)
