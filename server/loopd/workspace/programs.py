"""Advice for a command that can't start, when the project has the missing program after all."""

import os
import re
import shlex
from pathlib import Path

_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin")
# As dash and bash, then make and env, then zsh report it.
_NOT_FOUND = re.compile(
    r"([\w.+-]+)['’]?: (?:(?:command )?not found$|No such file or directory$)|command not found: ([\w.+-]+)",
    re.MULTILINE,
)


def point_to_program(output: str, folder: Path, root: Path) -> str | None:
    """One sentence, if `output` names a program that is installed in `folder`, or above it up to `root`."""
    places = [place for place in (folder, *folder.parents) if place.is_relative_to(root)]
    for match in reversed(list(_NOT_FOUND.finditer(output[-4000:]))):
        name = match[1] or match[2]
        for program in (place / inner / name for place in places for inner in _FOLDERS):
            if program.is_file() and os.access(program, os.X_OK):
                path = shlex.quote(os.path.relpath(program, folder))
                return f"The project has {path}: write that in place of `{name}`."
    return None
