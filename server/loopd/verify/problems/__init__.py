"""Reading problems from a verify command's output."""

from collections.abc import Sequence
from pathlib import Path

from loopd.domain.problems import Reading
from loopd.domain.text import strip_escapes
from loopd.verify.problems import eslint, lines, ruff
from loopd.verify.problems.collector import Collector
from loopd.verify.problems.paths import Files
from loopd.verify.problems.reports import report_files

__all__ = ["read_problems", "report_files"]


def read_problems(
    output: str, workdir: Path, *, exit_code: int | None = 1, reports: Sequence[Path] = ()
) -> Reading:
    found = Collector(Files(workdir))
    text = "\n" + strip_escapes(output).replace("\r\n", "\n") + "\n"
    for read in (ruff.read, eslint.read, lines.read):
        text = read(text, found)
    return Reading(list(found.problems), exit_code is None or exit_code < 0, found.masked)
