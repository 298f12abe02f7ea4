"""The folders that a shell command works in, and a way to make it say which one it has reached."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from loopd.verify.problems.packages import Packages
from loopd.verify.problems.paths import matching

Folders = tuple[str, ...]
"""Absolute paths. When there are several, nothing says which is meant."""

ANNOUNCEMENT = "loopd: working in "
_TOKEN = re.compile(
    r"""((?:[^\s;&|()'"\\]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*"|(?<=[<>])[&|]|&(?=>))+)|&&|\|\||[;&|()\n]""",
    re.DOTALL,
)
_STARTS_A_STEP = {"&&", ";", "\n"}
_KEYWORDS = {"if", "then", "else", "elif", "fi", "for", "while", "until", "do", "done", "{", "}", "!", "time"}
_PRINTS_NO_PROBLEM = {"set", "export", "echo", "exit", "true", "popd", ".", "source"}
_FOLDER_OPTION = re.compile(r"(?:-C|--directory|--dir|--cwd|--prefix|--chdir)=?(.*)", re.DOTALL)
_PACKAGE_OPTION = re.compile(r"(?:--filter|-F|--workspace|workspace|-w)(?:=(.+))?", re.DOTALL)
# Where an added `echo` might be captured, split a construct or hide an exit status.
_TOO_INTRICATE = re.compile(
    r"\$[({?!']|[`#]|<<|\[\[|\(\)|\\\n\s*+[;&|]|(?<![\w./-])(?:if|for|while|until|case|exec|\{)\s"
)
_LONGEST_COMMAND = 20_000


class _Step(NamedTuple):
    start: int
    """Where the outermost step that this command is part of begins."""
    folders: Folders


def shell_words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []


def folders_of(command: str, start: Folders, packages: Packages) -> Folders:
    """Every folder in which the command runs a program."""
    steps = _steps(command, start, packages)
    return tuple(dict.fromkeys(folder for step in steps for folder in step.folders)) or start


def announcements(command: str, root: str, packages: Packages) -> list[tuple[int, str, Folders]]:
    """For each step that changes folder: where it starts, the line that says so, and the folders."""
    found: list[tuple[int, str, Folders]] = []
    if len(command) > _LONGEST_COMMAND or _TOO_INTRICATE.search(command):
        return found
    for start, steps in groupby(_steps(command, (root,), packages), lambda step: step.start):
        folders = tuple(dict.fromkeys(folder for step in steps for folder in step.folders))
        if not found or found[-1][2] != folders:
            names = ", ".join(os.path.relpath(folder, root) for folder in folders)
            found.append((start, ANNOUNCEMENT + names, folders))
    return found if len(found) > 1 else []


def announcing_folders(command: str, workdir: os.PathLike[str]) -> str:
    """The same command, but if it moves between folders, it prints a line as it reaches each.

    Two packages may both have `src/index.ts`, and nothing else in the output would tell them apart.
    """
    root = os.path.realpath(workdir)
    for start, line, _ in reversed(announcements(command, root, Packages(root))):
        command = f"{command[:start]}printf '\\n%s\\n' {shlex.quote(line)} && {command[start:]}"
    return command


def _commands(command: str) -> Iterator[tuple[int, list[str], str]]:
    """Each simple command: where its outermost step starts, its words, and the operator after it."""
    words: list[str] = []
    start, depth = 0, 0
    pending = True
    for token in _TOKEN.finditer(command[:_LONGEST_COMMAND] + "\n"):
        if token[0] == "\\\n" or (token[0] == "\n" and not words and depth == 0):
            continue
        if pending:
            start, pending = token.start(), False
        if token[1]:
            words += shell_words(token[1].removeprefix("\\\n"))[:1]
            continue
        yield start, words, token[0]
        depth += (token[0] == "(") - (token[0] == ")")
        words = ["true"] if token[0] == ")" else []
        pending = depth == 0 and token[0] in _STARTS_A_STEP


def _steps(command: str, start: Folders, packages: Packages) -> list[_Step]:
    steps = []
    current = [start]  # one for each open subshell
    for position, words, operator in _commands(command):
        while words and words[0] in _KEYWORDS - {"for"}:
            words = words[1:]
        if words[:1] in (["cd"], ["pushd"]):
            target = next((word for word in words[1:] if word == "-" or word[:1] != "-"), "")
            current[-1] = _moved(current[-1], target) or _mentioned(command, start + current[-1])
        elif words[:1] == ["popd"]:
            current[-1] = start
        elif words and words[0] not in _PRINTS_NO_PROBLEM and words[0] != "for":
            steps.append(_Step(position, _program_folders(words, current[-1], packages)))
        if operator == "(":
            current.append(current[-1])
        elif operator == ")" and len(current) > 1:
            current.pop()
    return steps


def _program_folders(words: list[str], folders: Folders, packages: Packages) -> Folders:
    chosen: list[str] = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if option := _FOLDER_OPTION.fullmatch(word):
            folders = _moved(folders, option[1] or following) or folders
        elif option := _PACKAGE_OPTION.fullmatch(word):
            chosen += filter(None, [packages.folder(option[1] or following, folders[0])])
        elif word in ("-c", "-lc") and words[0].endswith("sh"):
            folders = folders_of(following, folders, packages)
    return tuple(chosen) or folders


def _moved(folders: Folders, target: str) -> Folders:
    moved = (os.path.normpath(os.path.join(folder, target)) for folder in folders if target)
    return tuple(dict.fromkeys(filter(os.path.isdir, moved)))


def _mentioned(command: str, folders: Folders) -> Folders:
    """After `cd $name`, any folder that the command names may be meant, as in `for name in api web`."""
    words = {word for word in shell_words(command)[:200] if word[:1] not in "/~" and "\0" not in word}
    named = [os.path.normpath(path) for word in sorted(words) for path in matching(folders[0], word)]
    return tuple(dict.fromkeys([*folders, *filter(os.path.isdir, named)]))
