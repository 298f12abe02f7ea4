"""Finding files by name and by content, leaving out what git ignores."""

import asyncio
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import re2
from pathspec import GitIgnoreSpec
from pydantic import Field

from loopd.agents.builtin.tools.files import read_text, shortened
from loopd.agents.builtin.tools.tool import LocalTool, ToolError, locate
from loopd.domain.text import storable
from loopd.processes.spawn import spawn

_MOST_FILES = 400
_MOST_MATCHES = 100
_LONGEST_MATCH = 200
_FILES_PER_BATCH = 200  # a thread can't be cancelled, so each gets little to do
_UNWANTED_FOLDERS = {".git", ".hg", ".venv", "node_modules", "__pycache__"}
# A file monitor is a program that the checkout's settings name, and a read-only session runs none.
_LS_FILES = (
    "git",
    "-c",
    "core.fsmonitor=false",
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
)
_GLOB = "Only files that match, such as *.py or src/**/*.{ts,tsx}; without a slash it matches at any depth"


class ListFiles(LocalTool):
    """List the files below a folder, without those that git ignores."""

    name = "list_files"
    kind = "search"
    path: str = "."
    glob: str = Field(default="", description=_GLOB)

    async def run(self, cwd: Path) -> str:
        files = await _files(cwd, self.path, self.glob)
        # In a large tree the upper levels say the most.
        shown = sorted(sorted(files, key=lambda file: file.count("/"))[:_MOST_FILES])
        if len(files) > len(shown):
            shown.append(f"[{len(files) - len(shown):,} more files. Narrow the path or the glob.]")
        return "\n".join(shown) or "No files match."


class Search(LocalTool):
    """Find the lines that match a regular expression (RE2: no lookaround; start with (?i) to ignore case) in
    a file or below a folder, without the files that git ignores."""

    name = "search"
    kind = "search"
    pattern: str = Field(min_length=1)
    path: str = "."
    glob: str = Field(default="", description=_GLOB)

    async def run(self, cwd: Path) -> str:
        pattern = _compile(self.pattern)
        files = await _files(cwd, self.path, self.glob)
        found: list[str] = []
        for start in range(0, len(files), _FILES_PER_BATCH):
            matches = _matches(pattern, cwd, files[start : start + _FILES_PER_BATCH])
            # The generator reads the files, so it is the thread that must run it.
            await asyncio.to_thread(found.extend, islice(matches, _MOST_MATCHES + 1))
            if len(found) > _MOST_MATCHES:
                return "\n".join([*found[:_MOST_MATCHES], "[There are more matches. Narrow the search.]"])
        return "\n".join(found) or "No lines match."


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}", options)
    except re2.error as error:
        reason = os.fsdecode(error.args[0])
        raise ToolError(f"The pattern is not valid RE2 ({reason}): escape it or simplify it.") from error


def _matches(pattern: Any, cwd: Path, files: Sequence[str]) -> Iterator[str]:
    for file in files:
        try:
            text = read_text(cwd / file)
        except (OSError, ToolError):
            continue
        if pattern.search(text):
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
                if pattern.search(line):
                    yield f"{file}:{number}:{shortened(line, _LONGEST_MATCH)}"


async def _files(cwd: Path, path: str, glob: str) -> list[str]:
    """As paths that the other tools accept."""
    root = locate(cwd, path)
    if not root.exists():
        raise ToolError(f"{root} doesn't exist: list a folder above it.")
    if not root.is_dir():
        return [path]
    # Git lists nothing in an ignored folder, which the model may well ask for by name.
    names = await _known_to_git(root) or await asyncio.to_thread(_walk, root)
    prefix = "" if root == cwd else os.path.join(os.path.normpath(os.path.expanduser(path)), "")
    if glob:
        spec = GitIgnoreSpec.from_lines(_alternatives(glob.removeprefix("./")))
        names = [
            name for name in names if any(spec.match_file(storable(start + name)) for start in ("", prefix))
        ]
    return sorted(prefix + name for name in names)


def _alternatives(glob: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return [glob]
    before, after = glob[: braces.start()], glob[braces.end() :]
    return [each for option in braces[1].split(",") for each in _alternatives(before + option + after)]


async def _known_to_git(root: Path) -> list[str]:
    try:
        git = await spawn(_LS_FILES, cwd=root, env=os.environ, mark=uuid.uuid4().hex, separate_stderr=True)
    except OSError:
        return []
    try:
        listing = await git.stdout.read()
    finally:
        await git.close(0)
    names: list[str] = []
    for name in set(os.fsdecode(listing).split("\0")) - {""}:
        path = os.path.join(root, name)
        if os.path.isfile(path):
            names.append(name)
        elif os.path.exists(os.path.join(path, ".git")) and not os.path.islink(path):
            names += [os.path.join(name, inner) for inner in await _known_to_git(Path(path))]
    return names


def _walk(root: Path) -> list[str]:
    names = []
    for folder, folders, files in os.walk(root):
        folders[:] = set(folders) - _UNWANTED_FOLDERS
        names += [os.path.relpath(os.path.join(folder, file), root) for file in files]
    return names
