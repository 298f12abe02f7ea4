"""`node --test`, as TAP or spec: one problem for each failed test, or for a file that didn't load."""

import re

from loopd.verify.problems.collector import Collector, cut_blocks, sections

_TAP_START = re.compile(r"\nTAP version 13(?=\n# )")
_TAP_END = re.compile(r"\n# duration_ms [\d.]++")
_TAP_RESULT = re.compile(r"\n *+(not )?ok \d++ - ([^\n]*+)")
_LOCATION = re.compile(r"\n ++location: ['\"]([^\n]{1,1024}):(\d{1,9}):\d++['\"]")
_SPEC_START = re.compile(r"\n(?:▶ |[✔✖﹣] [^\n]{1,1024}? \(\d++\.\d++ms\))")
_SPEC_END = re.compile(r"\nℹ duration_ms [\d.]++")
_SPEC_FAILURE = re.compile(r"\ntest at ([^\n]{1,1024}):(\d{1,9}):\d++\n(\S) ([^\n]*+)(?:\n  [^\n]*+){0,5000}")
_DURATION = re.compile(r" \([\d.]++ms\)$")


def read(text: str, found: Collector) -> str:
    if "\nTAP version 13" in text and "  duration_ms: " in text:
        blocks, text = cut_blocks(text, _TAP_START, _TAP_END)
        for block in blocks:
            found.crashed |= not _TAP_END.search(block)
            _read_tap(block, found)
    if "\nℹ duration_ms " not in text:
        return text

    def take(failure: re.Match[str]) -> str:
        if failure[3] == "✖" and "ms) # " not in failure[4]:  # A to-do test may fail.
            _add(found, failure[1], failure[2], _DURATION.sub("", failure[4]))
        return ""

    text = _SPEC_FAILURE.sub(take, text)
    end = text.index("\n", text.rindex("\nℹ duration_ms ") + 1)
    return cut_blocks(text[:end], _SPEC_START, _SPEC_END)[1] + text[end:]


def _read_tap(block: str, found: Collector) -> None:
    for result, details in sections(_TAP_RESULT, block):
        failed_itself = result[1] and " # TODO" not in result[2] and "'subtestsFailed'" not in details
        if failed_itself and (place := _LOCATION.search(details)):
            _add(found, place[1], place[2], result[2].replace("\\#", "#"))


def _add(found: Collector, printed: str, line: str, name: str) -> None:
    path = found.find(printed)
    if found.find(name) == path:
        found.add_unloadable(path, line, "")
    else:
        found.add_failed_test(path, line, name)
