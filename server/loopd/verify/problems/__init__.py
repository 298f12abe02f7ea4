"""Reading problems from a verify command's output. Each format has a module, in the order of `_READERS`."""

import os
from collections.abc import Sequence
from pathlib import Path

from loopd.domain.problems import TEST_ERROR, TEST_FAILED, Problem, Reading
from loopd.domain.text import strip_escapes
from loopd.verify.problems import (
    arrows,
    biome,
    cargo,
    crashes,
    eslint,
    formatters,
    go,
    jest,
    junit,
    lines,
    mocha,
    mypy,
    node,
    oxlint,
    pyright,
    pytest,
    sarif,
    shellcheck,
    tsc,
    unittest,
    vitest,
)
from loopd.verify.problems.collector import Collector, Reader
from loopd.verify.problems.folders import split_by_folder
from loopd.verify.problems.packages import Packages
from loopd.verify.problems.paths import Files, read_source
from loopd.verify.problems.reports import report_files
from loopd.verify.problems.steps import announcing_folders, folders_of
from loopd.verify.problems.unlisted import count_unlisted

__all__ = ["announcing_folders", "read_problems", "report_files"]

_REPORT_READERS: tuple[Reader, ...] = (sarif.read, junit.read)
# Test runners come first, to take away whatever the tests printed; plain lines match the most, so come last.
_READERS: tuple[Reader, ...] = (
    *(pytest.read, unittest.read, vitest.read, jest.read, node.read, mocha.read, cargo.read, go.read),
    *(biome.read, oxlint.read, shellcheck.read),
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
    """`reports` are SARIF or JUnit files of this run. `command` is as the user gave it."""
    files = Files(workdir)
    packages = Packages(files.root)
    printed, reported = (Collector(files, command, failed=exit_code != 0) for _ in range(2))
    unlisted = 0
    for folders, part in split_by_folder(_as_lines(output), command, files.root, packages).items():
        text = arrows.without_excerpts(part)
        for found, readers in ((reported, _REPORT_READERS), (printed, _READERS)):
            with found.within(folders):
                for read in readers:
                    text = read(text, found)
        printed.crashed = printed.crashed or crashes.shows_crash(text)
        unlisted += count_unlisted(text)
    for report in (os.path.realpath(workdir / report) for report in reports):
        text = _as_lines(read_source(report).lstrip("\ufeff \t\n"))
        reported.crashed |= exit_code != 0 and text.isspace() and os.path.isfile(report)
        folders = folders_of(command, (files.root,), packages)
        holders = sorted((folder for folder in folders if report.startswith(f"{folder}/")), key=len)
        with reported.within(holders[-1:] or folders, [*folders, files.root, os.path.dirname(report)]):
            for read in _REPORT_READERS:
                text = read(text, reported)
    known = {_identity(problem) for problem in printed.problems} if reported.problems else set()
    return Reading(
        [*printed.problems, *(problem for problem in reported.problems if _identity(problem) not in known)],
        crashed=printed.crashed or reported.crashed or crashes.died(exit_code),
        masked=printed.masked or reported.masked,
        unlisted=unlisted,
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
