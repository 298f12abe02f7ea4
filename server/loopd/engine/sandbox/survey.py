"""Asking git which paths of a checkout the sandbox must keep read-only."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopd.domain.errors import Refusal
from loopd.engine.sandbox.repositories import repositories_in
from loopd.processes.sandbox.layout import is_opened
from loopd.processes.sandbox.places import is_build_output
from loopd.verify.guard.policy import Globs
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import Disk
from loopd.workspace.git import split
from loopd.workspace.index import may_store

# Each path is a mount, and every mount slows the start of every process.
MOST_IGNORED = 1000
MOST_PROTECTED = 500


async def ignored_in(checkout: Checkout, writable: Sequence[str]) -> list[str]:
    """What no checkpoint holds, because it is ignored, private or large, other than build output."""
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listed = {name.rstrip("/") for name in split(await checkout.git.run("ls-files", *options))}
    disk = Disk(checkout.root)
    for name in split(await checkout.git.run("ls-files", "-z", "--others", "--exclude-standard")):
        if (status := disk.file(name)) and not may_store(name, status):
            listed.add(name)
    output = {name for name in listed if is_build_output(checkout.root / name)}
    # Git also lists a folder that merely holds nothing but ignored files. A worker may add others there.
    holders = {name for name in _folders_of(listed) if not (checkout.root / name / "pyvenv.cfg").exists()}
    kept = [name for name in _outermost((listed - holders) | output) if name not in output]
    if (number := sum(not is_opened(name, writable) for name in kept)) > MOST_IGNORED:
        raise Refusal(
            "sandbox_unavailable",
            f"The sandbox can keep {MOST_IGNORED:,} ignored paths read-only, and this checkout has "
            f'{number:,}, such as {kept[number // 2]}. Add a pattern such as "*.gen.js" to '
            "`sandbox.writable`, or isolate the work.",
        )
    return kept


@dataclass
class Survey:
    obeyed: list[str] = field(default_factory=list)
    """What git runs or obeys besides `.git`: hooks, included settings, and the same in each repository."""
    repositories: list[Path] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)


async def survey_of(checkout: Checkout, protect: Sequence[str], folder: Path) -> Survey:
    found = Survey(protected=await _protected_in(checkout, protect, folder))
    waiting = [checkout]
    while waiting:
        each = waiting.pop()
        found.obeyed += map(str, await _obeyed_in(each))
        for path in await repositories_in(each.root):
            found.obeyed.append(str(path / ".git"))
            if inner := await each.submodule(path.relative_to(each.root).as_posix()):
                found.obeyed.append(str(inner.git_dir))
                found.repositories.append(path)
                waiting.append(inner)
    return found


async def _obeyed_in(checkout: Checkout) -> list[Path]:
    found = [hook.resolve() for hook in checkout.common_dir.glob("hooks/*") if hook.is_symlink()]
    fields = split(await checkout.git.run("config", "--list", "--show-origin", "-z"))
    for origin, setting in zip(fields[::2], fields[1::2], strict=True):
        key, _, value = setting.partition("\n")
        if origin.startswith("file:") and value:
            if key == "core.hookspath":
                found.append(checkout.root / os.path.expanduser(value))
            elif key.startswith("include") and key.endswith(".path"):
                file = checkout.root / origin.removeprefix("file:")
                found.append(file.parent / os.path.expanduser(value))
    return [Path(os.path.normpath(path)) for path in found]


async def _protected_in(checkout: Checkout, patterns: Sequence[str], folder: Path) -> list[str]:
    """Folders where that will do, else files. Past the limit, the deepest are left to the guard."""
    if not patterns:
        return []
    within = folder.relative_to(checkout.root).as_posix()
    globs = Globs(patterns, "" if within == "." else within)
    files = split(await checkout.git.run("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    matched = {name for name in files if name in globs}
    mixed = _folders_of(name for name in files if name not in matched)
    whole = {name for name in _folders_of(matched) - mixed if f"{name}/any file" in globs}
    return sorted(_outermost([*whole, *matched]), key=lambda name: name.count("/"))[:MOST_PROTECTED]


def _folders_of(names: Iterable[str]) -> set[str]:
    folders = {os.path.dirname(name) for name in names} - {""}
    return folders | _folders_of(folders) if folders else folders


def _outermost(names: Iterable[str]) -> list[str]:
    unique = set(names)
    return sorted(name for name in unique if unique.isdisjoint(_folders_of([name])))
