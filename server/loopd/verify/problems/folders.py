"""Which folder each part of the output was printed in.

The command says where each of its steps runs. Within a step, a runner's label, a script's banner or
make's "Entering directory" says more.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

from loopd.verify.problems.labels import split_by_label
from loopd.verify.problems.packages import Packages
from loopd.verify.problems.steps import ANNOUNCEMENT, Folders, announcements, folders_of

_MARK = re.compile(
    r"\n(?:g?make(?:\[\d+\])?: (?P<move>Entering|Leaving) directory ['`‘](?P<make>[^\n]{1,1024})['’]"
    r"|> nx run (?P<project>[^\s:]{1,200}+):[^\n]*+"
    r"|> (?:(?P<package>@?[^\s@]{1,200}+)\S*+ )?[\w:.-]++(?: (?P<pnpm>/[^\n]{1,1024}))?"
    r"\n> (?P<script>[^\n]*+)"
    r"|npm (?:error|ERR!) +(?:at )?location:? (?P<npm>/[^\n]{1,1024}))"
)
_MOST_PARTS = 2000


def split_by_folder(text: str, command: str, root: str, packages: Packages) -> dict[Folders, str]:
    parts: dict[Folders, list[str]] = defaultdict(list)
    for start, step in _split_by_step(text, command, root, packages):
        for package, stream in split_by_label(step, start[0], packages):
            for folders, part in _split_by_mark(stream, (package,) if package else start, packages):
                parts[folders if folders in parts or len(parts) < _MOST_PARTS else start].append(part)
    return {folders: "\n".join(["", *texts, ""]) for folders, texts in parts.items()}


def _split_by_step(text: str, command: str, root: str, packages: Packages) -> Iterator[tuple[Folders, str]]:
    anywhere = folders_of(command, (root,), packages)
    announced = {line: folders for _, line, folders in announcements(command, root, packages)}
    first, *steps = text.split(f"\n{ANNOUNCEMENT}") if announced else [text]
    yield anywhere, first + "\n"
    for step in steps:
        name, _, printed = step.partition("\n")
        yield announced.get(ANNOUNCEMENT + name, anywhere), f"\n{printed}\n"


def _split_by_mark(text: str, start: Folders, packages: Packages) -> Iterator[tuple[Folders, str]]:
    """A script's banner starts a part. npm may name its folder only at the part's end."""
    follow = cache(partial(folders_of, packages=packages))
    entered = [start]
    current, position = start, 0
    for mark in _MARK.finditer(text) if "ing directory " in text or "\n> " in text else ():
        ended_in = _existing(mark["npm"])
        yield (
            current if not ended_in or _is_within(current, ended_in) else ended_in,
            text[position : mark.start()],
        )
        position = mark.end()
        if mark["move"] == "Entering":
            entered.append(_existing(os.path.join(entered[-1][0], mark["make"])) or start)
        elif mark["move"] and len(entered) > 1:
            entered.pop()
        name = mark["project"] or mark["package"]
        current = _existing(mark["pnpm"] or (name and packages.folder(name, start[0]))) or entered[-1]
        if mark["script"]:
            current = follow(mark["script"], current)
            position = mark.start("script") - len("\n> ")  # It may name a formatter.
    yield current, text[position:]


def _existing(folder: str | None) -> Folders:
    return (folder,) if folder and os.path.isdir(folder) else ()


def _is_within(folders: Folders, outer: Folders) -> bool:
    return all(f"{folder}/".startswith(f"{outer[0]}/") for folder in folders)
