"""Python's unittest, which Django's runner uses too: one problem for each failure and each error."""

import re
from pathlib import PurePosixPath

from loopd.verify.problems.collector import Collector, cut_blocks, sections
from loopd.verify.problems.pytest import add_fixture_error

_FAILURE = re.compile(r"\n={70}\n(?:ERROR|FAIL): (\S{1,500}+) \(([\w.]{1,1024}+)\)([^\n]*+)")
_END = re.compile(r"\nRan \d++ tests? in ")
_CAPTURED = re.compile(r"\nStd(?:out|err):(?:\n[^\n]++){1,1000}")
_FIXTURES = {"setUpClass", "tearDownClass", "setUpModule", "tearDownModule"}
_REASON = re.compile(r"\n([\w.]++(?<=Error): [^\n]*+)")


def read(text: str, found: Collector) -> str:
    if "=\nFAIL: " not in text and "=\nERROR: " not in text:
        return text
    blocks, rest = cut_blocks(text, _FAILURE, _END)
    for block in blocks:
        found.crashed |= not _END.search(block)
        for failure, details in sections(_FAILURE, block):
            _read_failure(failure, details.partition("\nStdout:\n")[0], found)
    # Under -b, what a failed test printed is shown with its failure and once more outside the report.
    echoed = {line for block in blocks for output in _CAPTURED.findall(block) for line in output.split("\n")}
    return "\n".join(line for line in rest.split("\n") if not line or line not in echoed)


def _read_failure(failure: re.Match[str], traceback: str, found: Collector) -> None:
    test, dotted, parameters = failure.groups()
    owners = dotted.removesuffix(f".{test}").split(".")
    is_unloadable = owners[-1] == "_FailedTest"
    modules = test.split(".") if is_unloadable else owners
    frames = list(found.frames(traceback))
    own_frames = [frame for frame in frames if PurePosixPath(frame[0]).stem in modules]
    # A mock's decorator may fail before the test's own file is reached.
    by_name = found.find("/".join(owners[:-1]) + ".py")
    path, line = next(iter(own_frames or ([(by_name, "")] if by_name else frames)), (None, ""))
    if is_unloadable:
        found.add_unloadable(path, line, ["", *_REASON.findall(traceback)][-1])
    elif test in _FIXTURES:
        add_fixture_error(found, path, line, f"{owners[-1]}.{test}")
    else:
        found.add_failed_test(path, line, f"{owners[-1]}.{test}{parameters}")
