"""Making a new worktree fit to run the verify command."""

import asyncio
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from loopd.domain.decoding import decode_text
from loopd.processes.tasks import finish_despite_cancellation, together
from loopd.workspace import unstored
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import Disk, parents, refusing_disk_errors
from loopd.workspace.git import split
from loopd.workspace.index import may_store
from loopd.workspace.trees import scratch_folder

# For each language, the first row whose files all exist.
_INSTALLERS = (
    (
        (("pnpm-lock.yaml",), "pnpm install --frozen-lockfile"),
        (("bun.lock",), "bun install --frozen-lockfile"),
        (("bun.lockb",), "bun install --frozen-lockfile"),
        (("yarn.lock", ".yarnrc.yml"), "yarn install --immutable"),
        (("yarn.lock",), "yarn install --frozen-lockfile"),
        (("package-lock.json",), "npm ci"),
        (("npm-shrinkwrap.json",), "npm ci"),
    ),
    (
        (("uv.lock",), "uv sync"),
        (("poetry.lock",), "poetry install"),
        (("pdm.lock",), "pdm sync"),
        (("Pipfile.lock",), "pipenv sync --dev"),
    ),
    ((("Gemfile.lock",), "bundle install"),),
    ((("composer.lock",), "composer install"),),
    ((("mix.lock",), "mix deps.get"),),
)


def suggest_setup(root: Path) -> str | None:
    commands = [
        next((command for files, command in rows if all((root / name).is_file() for name in files)), None)
        for rows in _INSTALLERS
    ]
    return " && ".join(filter(None, commands)) or None


async def copy_included(source: Checkout, target: Checkout, patterns: Sequence[str]) -> list[str]:
    """Copies what `.worktreeinclude` or `patterns` name and no snapshot holds. Overwrites nothing."""
    with refusing_disk_errors():
        file = source.root / ".worktreeinclude"
        lines = decode_text(file.read_bytes(), str(file)).split("\n") if file.is_file() else []
        lines += patterns
        if not lines:
            return []
        with scratch_folder(source.state_dir) as scratch:
            (scratch / "patterns").write_bytes(os.fsencode("\n".join([*lines, ""])))
            named, not_ignored = await together(
                source.git.run(
                    "ls-files", "-z", "--others", "--ignored", f"--exclude-from={scratch}/patterns"
                ),
                source.git.run("ls-files", "-z", "--others", "--exclude-standard"),
            )
    disk = Disk(source.root)
    stored = {
        path for path in split(not_ignored) if not (status := disk.file(path)) or may_store(path, status)
    }
    copied = await _copy(source, target, set(split(named)) - stored)
    with refusing_disk_errors():
        unstored.note_included(target, copied)
    return copied


async def copy_unstored(source: Checkout, target: Checkout) -> list[str]:
    """New `.env*`, very large files and repositories without a commit, which no merge can bring."""
    snapshot = await source.snapshot()
    with refusing_disk_errors():
        paths = {*snapshot.unstored, *snapshot.passed_over} - unstored.private(source)
        copied = await _copy(source, target, paths)
        unstored.note_delivered(target, copied)
    return copied


async def copy_delivered(source: Checkout, target: Checkout) -> list[str]:
    """The unstored files that earlier workers made, and none of the user's."""
    with refusing_disk_errors():
        return await _copy(source, target, unstored.delivered(source))


async def _copy(source: Checkout, target: Checkout, paths: Iterable[str]) -> list[str]:
    def copy() -> list[str]:
        disk = Disk(target.root)
        free = [
            path
            for path in sorted(path.removesuffix("/") for path in paths)
            if not disk.status(path) and all(disk.has_folder(p) or not disk.status(p) for p in parents(path))
        ]
        for path in free:
            original, duplicate = source.root / path, target.root / path
            duplicate.parent.mkdir(parents=True, exist_ok=True)
            if original.is_dir() and not original.is_symlink():
                shutil.copytree(original, duplicate, symlinks=True)
            else:
                shutil.copy2(original, duplicate, follow_symlinks=False)
        return free

    with refusing_disk_errors():
        return await finish_despite_cancellation(asyncio.to_thread(copy))
