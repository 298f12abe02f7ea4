"""What the readers of the formats share."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from loopd.domain.problems import TEST_ERROR, TEST_FAILED, Problem
from loopd.domain.text import one_line
from loopd.verify.problems.paths import Files

_SYNTAX_RULES = {
    "syntax",
    "invalid-syntax",
    "E999",
    "E0001",
    "SC1072",
}  # mypy, ruff, flake8, pylint, ShellCheck
_LONGEST_MESSAGE = 500
_FRAME = re.compile(r'\n((?:[^\n:"]++|://|(?<=File )"){1,5})(?::|", line )(\d{1,9})')


class Collector:
    """Gathers problems in files of the workdir, each once."""

    def __init__(self, files: Files, command: str, *, failed: bool) -> None:
        self.files, self.command, self.failed = files, command, failed
        self.folders: Sequence[str] = (files.root,)
        """Where the tool may have run, the likeliest first."""
        self._rivals: Sequence[str] = ()
        self.problems: dict[Problem, None] = {}
        self.crashed = False
        self.masked = False

    @contextmanager
    def within(self, likeliest: Sequence[str], others: Sequence[str] = ()) -> Iterator[None]:
        """Reads what was printed in one of the `likeliest` folders, though nothing says in which."""
        before = self.folders, self._rivals
        self.folders, self._rivals = list(dict.fromkeys([*likeliest, *others, *self.folders])), likeliest
        yield
        self.folders, self._rivals = before

    def find(self, printed: str, folders: Sequence[str] = ()) -> str | None:
        """None if the path fits two of the likeliest folders: no problem is better than the wrong file."""
        path = self.files.find(printed, folders or self.folders)
        if path and len(self._rivals) > 1 and not printed.startswith(("/", "file://")):
            full, ending = f"{self.files.root}/{path}", os.path.normpath(printed)
            # Go prints a file's name alone, so the rest of the path comes from the file that was found.
            inner = [full[len(rival) + 1 :] for rival in self._rivals if full.startswith(f"{rival}/")]
            name = min((each for each in inner if each.endswith(ending)), key=len, default=printed)
            if any(self.files.find(name, [rival]) not in (None, path) for rival in self._rivals):
                return None
        return path

    def add(
        self,
        path: str | None,
        line: str | int | None,
        column: str | int | None,
        rule: str,
        message: str,
        *,
        warning: bool = False,
        masks: bool = False,
    ) -> None:
        """Takes a path that `find` returned; without one there is no problem."""
        if path is None:
            return
        if len(message) > _LONGEST_MESSAGE or not message.isprintable():
            message = one_line(message, _LONGEST_MESSAGE)
        severity: Literal["error", "warning"] = "warning" if warning else "error"
        problem = Problem(
            path, int(line or 0) or None, int(column or 0) or None, rule, message.strip(), severity
        )
        self.problems[problem] = None
        self.masked |= masks or rule in _SYNTAX_RULES

    def add_failed_test(self, path: str | None, line: str | int | None, name: str) -> None:
        """Leaves out the reason, whose addresses and timings would make it a new problem at each run."""
        self.add(path, line, None, TEST_FAILED, f"{name} failed")

    def add_unloadable(self, path: str | None, line: str | int | None, reason: str) -> None:
        self.add(path, line, None, TEST_ERROR, f"The tests can't be loaded. {reason}", masks=True)

    def line_in(self, path: str | None, traceback: str) -> str | None:
        """The line of the traceback's first frame in this file."""
        return next((line for file, line in self.frames(traceback) if file == path), None)

    def frames(self, traceback: str, folders: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
        """The file and line of each frame that is in the workdir."""
        for frame in _FRAME.finditer("\n" + traceback):
            place = frame[1].strip().removeprefix("at ").removeprefix("❯ ").removeprefix('File "')
            # A function's name may come first, and a path may hold spaces and brackets of its own.
            for printed in (
                place,
                place.partition(" (")[2],
                place.partition(" ")[2],
                place.rpartition(" ")[2],
            ):
                if path := printed and self.find(printed, folders):
                    yield path, frame[2]
                    break


Reader = Callable[[str, Collector], str]
"""Collects one format's problems, and returns the text without what would mislead the readers after it.

The text starts and ends with a newline, and patterns start with one: `re` finds that faster than `^`.
"""


def sections(header: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each header, with the text up to the next one."""
    current = header.search(text)
    while current:
        following = header.search(text, current.end())
        yield current, text[current.end() : following.start() if following else len(text)]
        current = following


def cut_blocks(
    text: str,
    start: re.Pattern[str],
    end: re.Pattern[str],
    goes_on: Callable[[str, int, int], int | None] = lambda text, start, end: None,
) -> tuple[list[str], str]:
    """The blocks from a start to its end, or to the text's, and the text without them.

    `goes_on` tells a false end from the real one, by giving the offset from which to look further.
    """
    blocks: list[str] = []
    rest: list[str] = []
    position = 0
    while opening := start.search(text, position):
        closing = end.search(text, opening.end())
        while closing and (further := goes_on(text, opening.start(), closing.end())):
            closing = end.search(text, further)
        rest.append(text[position : opening.start()])
        position = closing.end() if closing else len(text)
        blocks.append(text[opening.start() : position] + "\n")
    return blocks, "\n".join([*rest, text[position:]])
