"""Vitest: one problem for each failed test, or for a file that didn't load."""

import re

from loopd.verify.problems.collector import Collector, cut_blocks, sections

_START = re.compile(r"\n RUN  v\d\S*+ ([^\n]{1,1024})")
_END = re.compile(r"\n Test Files  ")
_FAILURE = re.compile(r"\n FAIL  (?:\|[^|\n]{1,100}\| | \S{1,100}  )?([^\n]{1,2000})")


def read(text: str, found: Collector) -> str:
    if "\n RUN  v" not in text:
        return text
    blocks, rest = cut_blocks(text, _START, _END)
    for block in blocks:
        found.crashed |= not _END.search(block)
        with found.within(_START.findall(block)[:1]):
            _read_failures(block, found)
    return rest


def _read_failures(block: str, found: Collector) -> None:
    for failure, details in sections(_FAILURE, block):
        printed, _, name = failure[1].partition(" > ")
        path = found.find(printed.partition(" [ ")[0].strip())
        line = found.line_in(path, details)
        if name:
            found.add_failed_test(path, line, name.rstrip())
        else:
            found.add_unloadable(path, line, details.strip().partition("\n")[0])
