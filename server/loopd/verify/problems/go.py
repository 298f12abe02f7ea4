"""go build, go vet and go test, which name some files relative to their package."""

import re

from loopd.verify.problems.collector import Collector, cut_blocks, sections
from loopd.verify.problems.lines import add_line
from loopd.verify.problems.paths import matching, read_source

_TESTS_START = re.compile(r"\n(?=--- FAIL: |=== RUN  )")
_TESTS_END = re.compile(r"\n(?:FAIL|ok  )\t(\S{1,500})")
_EVENT = re.compile(r"\n *+(?:=== [A-Z]++ ++|--- (FAIL|PASS|SKIP): )(\S++)")
_TEST_FUNCTION = re.compile(r"func ((?:Test|Example|Fuzz)\w*)\(")
_BUILD = re.compile(
    r"\n# \[?([\w./~-]{1,500}+)[^\n]*+((?:\n(?:\t|[^\n:]{1,1024}+(?<=\.go|vet):)[^\n]*+){1,5000})"
)
_BUILD_ERROR = re.compile(r"\n(vet: )?([^\n:\t]++):(\d{1,9}):(?:(\d{1,9}):)? ([^\n]{0,2000})")

_Definitions = dict[str, dict[str, tuple[str | None, int]]]
"""For each folder, the file and line of each test function."""


def read(text: str, found: Collector) -> str:
    if "--- FAIL: " in text or "\n=== RUN  " in text:
        blocks, text = cut_blocks(text, _TESTS_START, _TESTS_END)
        definitions: _Definitions = {}
        for block in blocks:
            _read_tests(block, found, definitions)
    if ".go:" not in text:
        return text
    found.masked |= " [build failed]\n" in text or " [setup failed]\n" in text

    def take(package: re.Match[str]) -> str:
        folders = [*found.folders, *_package_folders(package[1], found)]
        for only_the_first, printed, line, column, message in _BUILD_ERROR.findall(package[2]):
            found.masked |= bool(only_the_first)
            add_line(found, found.find(printed, folders), line, column, message)
        return ""

    return _BUILD.sub(take, text)


def _package_folders(package: str, found: Collector) -> list[str]:
    """An import path ends with its folder's path inside the module."""
    parts = package.split("/")[-20:]
    return ["/".join([folder, *parts[start:]]) for start in range(len(parts) + 1) for folder in found.folders]


def _read_tests(block: str, found: Collector, definitions: _Definitions) -> None:
    package = _TESTS_END.search(block)
    found.crashed |= not package or "\npanic: test timed out" in block or "\nsignal: " in block
    found.masked |= "\npanic: " in block  # The package's other tests never ran.
    folders = _package_folders(package[1] if package else "", found)
    logs: dict[str, list[str]] = {}
    failed: list[str] = []
    for event, log in sections(_EVENT, block):
        logs.setdefault(event[2], []).append(log)
        if event[1] == "FAIL":
            failed.append(event[2])
    parents = {name.rpartition("/")[0] for name in failed}
    for name in failed:
        if name in parents:
            continue
        frames = found.frames("".join(logs.pop(name, [])), folders)
        place = next((frame for frame in frames if frame[0].endswith("_test.go")), None)
        path, line = place or _definition(name.partition("/")[0], folders, found, definitions)
        found.add_failed_test(path, line, name)


def _definition(
    test: str, folders: list[str], found: Collector, definitions: _Definitions
) -> tuple[str | None, int]:
    """Where a test that logged nothing is written."""
    for folder in folders:
        if folder not in definitions:
            definitions[folder] = {
                function[1]: (found.find(file), number)
                for file in matching(folder, "*_test.go")
                for number, line in enumerate(read_source(file).split("\n"), 1)
                if (function := _TEST_FUNCTION.match(line))
            }
        if test in definitions[folder]:
            return definitions[folder][test]
    return None, 0
