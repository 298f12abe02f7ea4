"""Reading problems from a verify command's output. Each format has a module, in the order of `_READERS`."""

import os
from collections.abc import Sequence
from pathlib import Path

from loopd.domain.problems import TEST_ERROR, TEST_FAILED, Problem, Reading
from loopd.domain.text import strip_escapes
from loopd.verify.problems import (
    arrows,
    cargo,
    crashes,
    eslint,
    formatters,
    go,
    jest,
    junit,
    lines,
    mypy,
    pyright,
    pytest,
    sarif,
    tsc,
    vitest,
)
from loopd.verify.problems.collector import Collector, Reader
from loopd.verify.problems.folders import folders_of_command, split_by_folder
from loopd.verify.problems.paths import Files, read_source
from loopd.verify.problems.reports import report_files

__all__ = ["read_problems", "report_files"]

_REPORT_READERS: tuple[Reader, ...] = (sarif.read, junit.read)
# Test runners come first, to take away whatever the tests printed; plain lines match the most, so come last.
_READERS: tuple[Reader, ...] = (
    *(pytest.read, vitest.read, jest.read, cargo.read, go.read),
    *(arrows.read, eslint.read, tsc.read, pyright.read, mypy.read, formatters.read, lines.read),
)


def read_problems(
    output: str,
    workdir: Path,
    *,
    exit_code: int | None = 1,
    reports: Sequence[Path] = (),
    command: str = "",
) -> Reading:
    """`reports` are SARIF or JUnit files of this run. `command` says where a `cd` went."""
    files = Files(workdir)
    printed, reported = Collector(files), Collector(files)
    command_folders = folders_of_command(command, files.root)
    for folder, text in split_by_folder(arrows.without_excerpts(_as_lines(output)), files.root).items():
        own = [] if folder == files.root else [folder]
        printed.folders = reported.folders = [*own, *command_folders]
        for read in _REPORT_READERS:
            text = read(text, reported)
        for read in _READERS:
            text = read(text, printed)
        printed.crashed = printed.crashed or crashes.shows_crash(text)
    for report in reports:
        reported.folders = [*command_folders, str((workdir / report).parent)]
        text = _as_lines(read_source(str(workdir / report)).lstrip("\ufeff \t\n"))
        reported.crashed |= exit_code != 0 and text.isspace() and os.path.isfile(workdir / report)
        for read in _REPORT_READERS:
            text = read(text, reported)
    known = {_identity(problem) for problem in printed.problems} if reported.problems else set()
    return Reading(
        [*printed.problems, *(problem for problem in reported.problems if _identity(problem) not in known)],
        crashed=printed.crashed or reported.crashed or crashes.died(exit_code),
        masked=printed.masked or reported.masked,
    )


def _as_lines(output: str) -> str:
    text = strip_escapes(output)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return f"\n{text}\n"


def _identity(problem: Problem) -> tuple[object, ...]:
    """A report words a problem in its own way, and names tests in its own way too."""
    if problem.rule in (TEST_FAILED, TEST_ERROR):
        return (problem.path,)
    return (problem.path, problem.line, problem.rule)
