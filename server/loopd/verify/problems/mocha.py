"""Mocha: one problem for each failure in its closing list, or for a file that didn't load."""

import re

from loopd.verify.problems.collector import Collector, sections

_SUMMARY = re.compile(r"\n  \d++ passing \(\w++\)(?:\n  \d++ pending)?(?:\n  (\d{1,9}) failing)?")
_RESULT = re.compile(r"\n {2,}+(?:[✔✓]|\d++\)) ")
_FAILURE = re.compile(r"\n  (\d{1,9})\) ((?:[^\n]*+(?<!:)\n {7}){0,20}[^\n]*+)(?<=:)")
_STACK_OR_OTHER_TOOL = re.compile(r"(?:\n {4,}+at [^\n]*+){1,200}|\n\n\n")
_OWN_FRAME = re.compile(r"\n ++at (?:async )?Context\.[^\n]*+")
_TIMED_OUT_IN = re.compile(r"it resolves\. \((/[^\n]{1,1024})\)")
_NOT_LOADED = re.compile(r"\n Exception during run: ([^\n]*+)(?:\n[^\n]++){0,200}")


def read(text: str, found: Collector) -> str:
    if "\n Exception during run: " in text:
        text = _NOT_LOADED.sub(lambda error: _add_unloadable(error, found), text)
    if " passing (" not in text:
        return text
    rest, position = [], 0
    for summary, after in sections(_SUMMARY, text):
        # From the blank line before the first result, whatever is printed is the tests' own.
        first = _RESULT.search(text, position, summary.start())
        blank = text.rfind("\n\n", position, first.start() + 1) if first else -1
        rest.append(text[position : blank if blank >= 0 else (first or summary).start()])
        position = summary.end() + _read_failures(after, int(summary[1] or 0), found)
    return "\n".join([*rest, text[position:]])


def _read_failures(text: str, expected: int, found: Collector) -> int:
    """Returns where the list ends."""
    if not expected:
        return 0
    for failure, details in sections(_FAILURE, text):
        is_last = int(failure[1]) == expected
        if is_last and (end := _STACK_OR_OTHER_TOOL.search(details)):
            details = details[: end.end()]
        # The outermost frame is the test; those above it are the code under test.
        frames = [*found.frames("".join(_OWN_FRAME.findall(details)))] or [*found.frames(details)]
        timed_out = _TIMED_OUT_IN.search(details)
        path, line = frames[-1] if frames else (found.find(timed_out[1]) if timed_out else None, None)
        found.add_failed_test(path, line, " > ".join(map(str.strip, failure[2][:-1].split("\n"))))
        if is_last:
            return failure.end() + len(details)
    found.crashed = True
    return len(text)


def _add_unloadable(error: re.Match[str], found: Collector) -> str:
    path, line = [(None, None), *found.frames(error[0].replace("during run: ", "\n"))][-1]
    found.crashed |= path is None
    found.add_unloadable(path, line, error[1])
    return ""
