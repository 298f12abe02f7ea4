"""Jest: one problem for each failed test, or for a file that didn't load."""

import re

from loopd.verify.problems.collector import Collector, cut_blocks, sections

_FILE = re.compile(r"\n ?(FAIL|PASS) ++([^\n]{1,1024}+)")
_END = re.compile(r"\nTest Suites: ")
_TEST = re.compile(r"\n  ● ([^\n]*+)")
# With one file, or --verbose, what a test logs comes before the file's result.
_CONSOLE = re.compile(r"\n  console\.\w++(?:\n(?:    [^\n]*+)?(?=\n)){1,1000}")
_DURATION = re.compile(r" \([\d.]+ m?s[^()]*\)$")


def read(text: str, found: Collector) -> str:
    if "\nTest Suites: " not in text and "\n  ● " not in text:
        return text
    blocks, rest = cut_blocks(_CONSOLE.sub("", text), _FILE, _END)
    for block in blocks:
        found.crashed |= not _END.search(block)
        for file, body in sections(_FILE, block):
            if file[1] == "FAIL":
                _read_file(_DURATION.sub("", file[2]), body, found)
    return rest


def _read_file(printed: str, body: str, found: Collector) -> None:
    # A project's display name may come before the path.
    path = found.find(printed) or found.find(printed.partition(" ")[2].strip())
    for test, details in sections(_TEST, body):
        if test[1] == "Test suite failed to run":
            found.add_unloadable(path, found.line_in(path, details), details.strip().partition("\n")[0])
        elif test[1] != "Console":
            found.add_failed_test(path, found.line_in(path, details), test[1].replace(" › ", " > "))
