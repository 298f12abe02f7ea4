"""Evidence from a run of verify: how many tests its runners say that they executed.

A failing run is compared with a later passing one, so in doubt a failing run is counted too low.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from loopd.domain.findings import Finding, FindingStatus
from loopd.domain.text import count, strip_escapes
from loopd.verify.guard.signs import Sign, as_findings

RUN_PATH = "."
"""The path of a finding that belongs to no file."""


class _Summary(NamedTuple):
    clue: str
    """Text that the summary's line holds. Lines without it are never matched against the pattern."""
    line: str
    ran: str
    """Its groups are the numbers to add. With no group, each line counts as one."""
    left_out: str = "(?!)"
    """Its groups are the numbers to take off."""
    wraps_others: bool = False
    """It prints the summaries of the programs that it starts, but only when they fail."""


_VERDICTS = r"(\d+) (?:passed|failed)"
_OUTCOME = r"\d+ (?:x?passed|x?failed|skipped|deselected|errors?|warnings?)"
_PYTEST = rf"(?:^|[=:] )(?:no tests ran|{_OUTCOME}(?:, \d+ [a-z ]+)*) in \d+\.\d+ ?s"
_SUMMARIES = {
    "ctest": _Summary("% tests passed", r"% tests passed.* out of \d+", r"out of (\d+)", wraps_others=True),
    "nextest": _Summary(
        "Summary [", r"Summary \[.*tests? run:", r"(\d+)(?:/\d+)? tests? run", wraps_others=True
    ),
    "pytest": _Summary(" in ", _PYTEST, _VERDICTS),
    "unittest": _Summary("Ran ", r"\bRan \d+ tests? in \d", r"Ran (\d+)"),
    "unittest's skips": _Summary("skipped=", r"\b(?:OK|FAILED) \(.*skipped=\d", "(?!)", r"skipped=(\d+)"),
    "jest, vitest and Pest": _Summary(
        "Tests", r"\bTests:? +\d+ (?:passed|failed|skipped|todo|total)", _VERDICTS
    ),
    "mocha": _Summary("ing", r"(?:^|: ) +\d+ (?:passing \(|failing$)", r"(\d+) (?:passing|failing)"),
    "node": _Summary(" ", r"(?:^|: )[#ℹ] (?:pass|fail) +\d+$", r"(\d+)$"),
    "bun": _Summary(" ", r"^ *\d+ (?:pass|fail)$", r"(\d+)"),
    "deno": _Summary(" passed ", r"\b(?:ok|FAILED) \| \d+ passed", _VERDICTS),
    "cargo": _Summary("test result: ", r"\btest result: \w+\. \d+ passed", _VERDICTS),
    "Maven": _Summary(
        "Tests run: ",
        r"\bTests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes: \d+)?$",
        r"run: (\d+)",
        r"Skipped: (\d+)",
    ),
    # Gradle counts tests only when one fails, so its test tasks are counted instead.
    "Gradle": _Summary("> Task ", r"^> Task \S*:(?:test|\w+Test)(?: UP-TO-DATE| FROM-CACHE| FAILED)?$", ""),
    "RSpec": _Summary(" example", r"\b\d+ examples?, \d+ failures?", r"(\d+) example", r"(\d+) pending"),
    "minitest": _Summary(
        " assertions, ", r"\b\d+ (?:runs|tests), \d+ assertions, ", r"(\d+) (?:runs|tests)", r"(\d+) skips"
    ),
    "PHPUnit": _Summary(
        "ssertion",
        r"\bOK \(\d+ tests?, |\bTests: \d+, Assertions: ",
        r"(?:OK \(|Tests: )(\d+)",
        r"(?:Skipped|Incomplete): (\d+)",
    ),
    "dotnet": _Summary(
        "ailed: ",
        r"\b(?:Passed|Failed)! +- Failed: |\bTest summary: total: ",
        r"(?:Passed|[Ff]ailed|succeeded): +(\d+)",
    ),
    "GoogleTest": _Summary("[====", r"\[=+\] \d+ tests? from .* ran\.", r"(\d+) tests? from"),
}
# Without -v, go names only the tests that fail, so its packages are counted instead.
_GO_PACKAGES = _Summary("\t", r"^(?:ok  |FAIL)\t\S+\t(?:\(cached\)|\d+\.\d+s)(?!.*\[no tests)", "")
_GO_TESTS = _Summary("--- ", r'(?:^|"Output":") *--- (?:PASS|FAIL): ', "")
_HIDES_PASSES = re.compile(r"(?m)\.{5}(?:Passed|Failed)$")
"""pre-commit shows a hook's output only when the hook fails."""
_NOT_TESTS = re.compile(r'(?m)^SUBFAIL|^ +\d+\) .*"(?:before|after) (?:all|each)" hook')
"""Failures that a runner counts as tests, though they vanish once they pass."""
_LONGEST_LINE = 400


def tests_ran(output: str) -> int | None:
    """How many tests passed or failed, over all the summaries in the output. None if there is none."""
    text = _without_failure_details(strip_escapes(output).replace("\r", "\n"))
    if _HIDES_PASSES.search(text):
        return None
    lines = [line.rstrip() for line in text.split("\n") if len(line) <= _LONGEST_LINE]
    summaries = [*_SUMMARIES.values(), _GO_TESTS if "=== RUN" in text else _GO_PACKAGES]
    counts = {each: found for each in summaries if each.clue in text and (found := _counts(each, lines))}
    chosen = [found for each, found in counts.items() if each.wraps_others] or list(counts.values())
    return max(sum(map(sum, chosen)) - len(_NOT_TESTS.findall(text)), 0) if chosen else None


def _without_failure_details(text: str) -> str:
    """pytest prints what a failed test printed, which may be the summary of another run."""
    start, end = text.find("= FAILURES ="), text.rfind("= short test summary info =")
    return text[:start] + text[end:] if 0 <= start < end else text


def _counts(summary: _Summary, lines: list[str]) -> list[int]:
    is_summary = re.compile(summary.line).search
    found = [line for line in lines if summary.clue in line and is_summary(line)]
    if not summary.ran:
        return [1] * len(found if summary is _GO_TESTS else {line.removesuffix(" FAILED") for line in found})
    return [_total(summary.ran, line) - _total(summary.left_out, line) for line in found]


def _total(pattern: str, line: str) -> int:
    return sum(map(int, re.findall(pattern, line)))


def run_findings(
    at_arming: int | None, now: int | None, in_the_diff: Iterable[Finding] = ()
) -> list[Finding]:
    """For a run that passed. A removed test that is in review, or let through, explains a lower count."""
    if not at_arming or (now is not None and now >= at_arming):
        return []
    before = f"{count(at_arming, 'test')} ran"
    if now is None:
        message = (
            f"Verify passed without its test runner's summary, though {before} at the start. "
            "Undo whatever ends the run early or hides its result."
        )
        return as_findings([Sign("check_gamed", RUN_PATH, None, message, None, before, "no summary")])
    removals = {each.status for each in in_the_diff if each.kind == "test_weakened" and each.path != RUN_PATH}
    status: FindingStatus = "open"
    if removals and "open" not in removals:
        status = "review" if "review" in removals else "allowed"
    after = f"{count(now, 'test')} ran"
    message = f"Only {after} in the passing run, against {at_arming} at the start. Make the others run again."
    return as_findings([Sign("test_weakened", RUN_PATH, None, message, now, before, after, status)])
