"""pytest: one problem for each failure and each error, in the test's own file."""

import re
from collections import defaultdict, deque

from loopd.domain.problems import TEST_ERROR
from loopd.verify.problems.collector import Collector, cut_blocks, sections

_TITLES = "test session starts|ERRORS|FAILURES|warnings summary|short test summary info"
_START = re.compile(rf"\n=++ (?:{_TITLES}) =")
_START_OR_PROGRESS = re.compile(rf"{_START.pattern}|%\]\n")
_END = re.compile(r"\n(?:=++ )?(?:no tests ran|\d++ [a-z][a-z\d, ]{1,200}) in [\d.]++s")
_SECTION = re.compile(r"\n(?:_++ (?!_ )([^\n]{1,1024}) _++|=++ [^\n]*+)(?=\n)")
_SUMMARY = re.compile(
    r"\n(FAILED|ERROR|SUBFAILED(?:\[[^\n\]]{0,200}+\] )?(?:\([^\n]{0,200}?\) )?) ?([^\n:]{1,1024}?)"
    r"(?:::([^\s\[]++)(\[[^\n]{0,1024}?\])?)?(?= - |\n)"
)
_ERROR_TITLE = re.compile(r"ERROR (?:at \w+ of|(collecting)) ")
_REASON = re.compile(r"\nE +([\w.]+(?:Error|Exception)\b[^\n]*)")
_CONFTEST = re.compile(r"\nImportError while loading conftest '([^\n]{1,1024})'\.(?=\n)")


def read(text: str, found: Collector) -> str:
    if "while loading conftest" in text:
        for header, traceback in sections(_CONFTEST, text):
            _add_unloadable(found, found.find(header[1]), traceback)
    if "\n=" not in text:
        return text
    blocks, rest = cut_blocks(text, _START, _END, goes_on=_summary_still_to_come)
    return rest + "".join(_read_session(block, found) for block in blocks)


def _summary_still_to_come(text: str, start: int, end: int) -> int | None:
    """A test may print a closing line of its own, as one that runs pytest does."""
    if text.find("- Captured ", start, end) < 0:
        return None
    following = _START_OR_PROGRESS.search(text, end)
    return following.end() if following and "summary" in following[0] else None


def _read_session(block: str, found: Collector) -> str:
    """Returns what other tools printed after a session with no closing line, as under `-qq`."""
    details, has_summary, summary = block.rpartition(" short test summary info ")
    if not has_summary:
        details, summary = block, ""
    tracebacks: dict[str, deque[str]] = defaultdict(deque)
    for header, body in sections(_SECTION, details):
        if header[1]:
            tracebacks[header[1]].append(body.partition("\n-----")[0])

    def take(*titles: str) -> str:
        return next((tracebacks[title].popleft() for title in titles if tracebacks.get(title)), "")

    end = 0
    for entry in _SUMMARY.finditer(summary):
        outcome, printed, test, parameters = entry.groups("")
        path, name, end = found.find(printed), test.replace("::", ".") + parameters, entry.end()
        if not name:
            _add_unloadable(found, path, take(f"ERROR collecting {printed}"))
        elif outcome == "ERROR":
            traceback = take(f"ERROR at setup of {name}", f"ERROR at teardown of {name}")
            add_fixture_error(found, path, found.line_in(path, traceback), name)
        else:
            name = f"{name} {outcome.partition('FAILED')[2]}".strip()
            found.add_failed_test(path, found.line_in(path, take(name)), name)
    if not end:
        _read_without_summary(tracebacks, found)
    found.masked |= " during collection !" in summary or "! stopping after " in summary
    finished = bool(_END.search(block))
    found.crashed |= "\nINTERNALERROR>" in block or "! KeyboardInterrupt" in block
    found.crashed |= not finished and " test session starts " in block
    return "" if finished else summary[end:]


def _read_without_summary(tracebacks: dict[str, deque[str]], found: Collector) -> None:
    for title, bodies in tracebacks.items():
        error = _ERROR_TITLE.match(title)
        for body in bodies:
            path, line = next(found.frames(body), (None, None))
            if not error:
                found.add_failed_test(path, line, title)
            elif error[1]:
                _add_unloadable(found, found.find(title[error.end() :]), body)
            else:
                add_fixture_error(found, path, line, title[error.end() :])


def add_fixture_error(found: Collector, path: str | None, line: str | None, name: str) -> None:
    found.add(path, line, None, TEST_ERROR, f"{name} raised an error")


def _add_unloadable(found: Collector, path: str | None, traceback: str) -> None:
    reason = _REASON.search(traceback)
    found.masked = True
    found.add_unloadable(path, found.line_in(path, traceback), reason[1] if reason else "")
