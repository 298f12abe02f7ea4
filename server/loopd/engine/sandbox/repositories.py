"""The repositories inside a checkout. Git obeys their settings, and a worker can make a new one."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from loopd.workspace.git import Git, split

# All that `git init`, `git clone` and naming an author write.
_PLAIN_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)"
    r"|extensions\.(objectformat|refstorage)|user\.(name|email)|remote\..*\.(url|fetch|tagopt)"
    r"|branch\..*\.(remote|merge)"
)
_GITLINK = "160000"


async def repositories_in(folder: Path, *, tracked: bool = True) -> list[Path]:
    """Those directly inside that git doesn't ignore. A submodule counts even if it is not checked out."""
    git = Git(folder, {})
    others = split((await git.attempt("ls-files", "-z", "--others", "--exclude-standard"))[1])
    staged = split((await git.attempt("ls-files", "-z", "--stage"))[1]) if tracked else []
    names = [entry.partition("\t")[2] for entry in staged if entry.startswith(_GITLINK)]
    found = [folder / name for name in (*names, *(name for name in others if name.endswith("/")))]
    return [path for path in found if folder in path.parents and path.resolve() == path]


async def rigged_in(root: Path, known: Collection[Path]) -> list[Path]:
    """The `.git` of each new repository that could make git run a program."""
    rigged, waiting = [], await repositories_in(root, tracked=False)
    waiting += [inner for each in known for inner in await repositories_in(each, tracked=False)]
    while waiting:
        if (folder := waiting.pop()) in known or not os.path.lexists(folder / ".git"):
            continue
        if await _is_plain(folder / ".git"):
            waiting += await repositories_in(folder)
        else:
            rigged.append(folder / ".git")
    return rigged


async def _is_plain(git_dir: Path) -> bool:
    if git_dir.is_symlink() or not (git_dir / "config").is_file() or os.path.lexists(git_dir / "commondir"):
        return False
    if any(hook.suffix != ".sample" for hook in git_dir.glob("hooks/*")):
        return False
    keys = await Git(Path("/"), {}).ask("config", "--file", str(git_dir / "config"), "--list", "--name-only")
    return keys is not None and all(map(_PLAIN_SETTING.fullmatch, keys.splitlines()))
