"""JUnit XML: one problem for each test case with a failure or an error."""

import re
from xml.etree import ElementTree

from loopd.verify.problems import lines
from loopd.verify.problems.collector import Collector
from loopd.verify.problems.pytest import add_fixture_error

_START = re.compile(r"(?:\n|\?>)(<(testsuites?)[\s>])")
_LINTER_RULE = re.compile(r"org\.(?:ruff|eslint)\.(.+)")
_NUMBER = re.compile(r"\d{1,9}")


def read(text: str, found: Collector) -> str:
    """Reads and removes each document that starts a line of the text."""
    if "<testsuite" not in text:
        return text
    rest: list[str] = []
    position = 0
    while start := _START.search(text, position):
        rest.append(text[position : start.start(1)])
        closing = f"</{start[2]}>"
        end = text.find(closing, start.end())
        position = len(text) if end < 0 else end + len(closing)
        document = text[start.start(1) : position]
        try:
            root = ElementTree.fromstring(document)
        except (ElementTree.ParseError, ValueError):
            found.crashed = True
            continue
        # Node's test runner puts a test that is in no suite straight under the root.
        for suite in (*root.iter("testsuites"), *root.iter("testsuite")):
            for case in suite.findall("testcase"):
                _read_case(suite, case, found)
    return "".join([*rest, text[position:], "\n"])


def _read_case(suite: ElementTree.Element, case: ElementTree.Element, found: Collector) -> None:
    fault = next((child for child in case if child.tag in {"failure", "error"}), None)
    if fault is None:
        return
    name, details, reason = case.get("name", ""), fault.text or "", fault.get("message", "")
    if suite.get("name") == "mypy":
        lines.read(f"\n{details}\n", found)
        return
    path, classes = _file(suite, case, found)
    line, column = (
        n if _NUMBER.fullmatch(n) else None for n in (case.get("line", ""), case.get("column", ""))
    )
    if rule := _LINTER_RULE.match(name):
        found.add(path, line, column, rule[1], reason)
        return
    if path is None:
        path, line = next(found.frames(details), (None, None))
    line, name = found.line_in(path, details) or line, ".".join([*classes, name])
    if reason == "collection failure" or name == path:
        found.add_unloadable(path, line, "")
    elif fault.tag == "error":
        add_fixture_error(found, path, line, name)
    else:
        found.add_failed_test(path, line, name)


def _file(
    suite: ElementTree.Element, case: ElementTree.Element, found: Collector
) -> tuple[str | None, list[str]]:
    """The test's file, and the classes around the test in it."""
    dotted = (case.get("classname") or case.get("name", "")).split(".")[:30]
    for depth in range(len(dotted), 0, -1):
        stem = "/".join(dotted[:depth])
        if path := found.find(f"{stem}.py") or found.find(f"src/test/java/{stem}.java"):
            return path, dotted[depth:]
    names = (case.get("file"), suite.get("file"), case.get("classname"), suite.get("name"))
    return next((path for name in names if name and (path := found.find(name))), None), []
