"""Which folder each part of the output was printed in, as make, npm and pnpm announce it."""

import os
import re
import shlex
from itertools import pairwise

_MARK = re.compile(
    r"\n(?:g?make(?:\[\d+\])?: (?P<move>Entering|Leaving) directory ['`‘](?P<make>[^\n]{1,1024})['’]"
    r"|> \S++ [\w:.-]++(?: (?P<pnpm>/[^\n]{1,1024}))?(?=\n> )"
    r"|npm (?:error|ERR!) +(?:at )?location:? (?P<npm>/[^\n]{1,1024}))"
)
_MOST_FOLDERS = 2000


def split_by_folder(text: str, root: str) -> dict[str, str]:
    """A script's banner starts a part; pnpm names its folder there, and npm only at its end."""
    if "ing directory " not in text and "\n> " not in text:
        return {root: text}
    parts: dict[str, list[str]] = {root: []}
    entered = [root]
    current, position = root, 0
    for mark in _MARK.finditer(text):
        folder = mark["npm"] or current
        if folder not in parts and (len(parts) >= _MOST_FOLDERS or not os.path.isdir(folder)):
            folder = root
        parts.setdefault(folder, []).append(text[position : mark.start()])
        position = mark.end()
        if mark["move"] == "Entering":
            entered.append(os.path.join(root, mark["make"]))
        elif mark["move"] and len(entered) > 1:
            entered.pop()
        current = mark["pnpm"] or entered[-1]
    parts.setdefault(current, []).append(text[position:])
    return {folder: "\n".join(["", *texts, ""]) for folder, texts in parts.items()}


def shell_words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []


def folders_of_command(command: str, root: str) -> list[str]:
    """Where the command's own `cd` steps lead."""
    words = shell_words(command)
    folders = [root]
    for before, word in pairwise(words):
        if before in {"cd", "--prefix", "--cwd"}:
            folders.append(
                os.path.join(folders[-1] if os.path.isdir(f"{folders[-1]}/{word}") else root, word)
            )
    # With one `cd`, at the start, everything ran there.
    return folders[::-1] if words[:1] == ["cd"] and len(folders) == 2 else folders
