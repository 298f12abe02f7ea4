"""What the readers of the formats share."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from loopd.domain.problems import Problem
from loopd.domain.text import one_line
from loopd.verify.problems.paths import Files

TEST_FAILED = "test-failed"
TEST_ERROR = "test-error"
_LONGEST_MESSAGE = 500


class Collector:
    """Gathers problems in files of the workdir, each once."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.folders: Sequence[str] = (files.root,)
        """Where the tool may have run, the likeliest first."""
        self.problems: dict[Problem, None] = {}
        self.crashed = False
        self.masked = False

    def find(self, printed: str, folders: Sequence[str] = ()) -> str | None:
        return self.files.find(printed, folders or self.folders)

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
        self.masked |= masks

    def add_failed_test(self, path: str | None, line: str | int | None, name: str) -> None:
        """The reason is left out: it holds addresses and timings, and the problem must stay the same one."""
        self.add(path, line, None, TEST_FAILED, f"{name} failed")


Reader = Callable[[str, Collector], str]
"""Collects one format's problems, and returns the text without what would mislead the readers after it.

The text starts and ends with a newline, so patterns start with one: `re` finds a literal much faster than `^`.
"""


def sections(header: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each header, with the text up to the next one."""
    current = header.search(text)
    while current:
        following = header.search(text, current.end())
        yield current, text[current.end() : following.start() if following else len(text)]
        current = following


def take_blocks(text: str, start: re.Pattern[str], end: re.Pattern[str], read: Callable[[str], None]) -> str:
    """Hands each block from a start to its end (or the text's) to `read`, and returns the rest."""
    rest: list[str] = []
    position = 0
    while opening := start.search(text, position):
        closing = end.search(text, opening.end())
        rest.append(text[position : opening.start()])
        position = closing.end() if closing else len(text)
        read(text[opening.start() : position] + "\n")
    return "\n".join([*rest, text[position:]]) if rest else text
