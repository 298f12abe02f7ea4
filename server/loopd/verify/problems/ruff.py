"""A heading, then `--> path:line:column`: ruff's default output, and rustc's."""

import re

from loopd.verify.problems.collector import Collector

_ARROW = re.compile(r"--> ([^\n:]{1,1024}+):(?:cell \d+:)?(\d{1,9}):(\d{1,9})\n")
_HEADING = re.compile(r"([A-Z]+\d+|[a-z]+(?:-[a-z]+)*(?=:)):? (?:\[\*\] )?(.*)")


def read(text: str, found: Collector) -> str:
    for arrow in _ARROW.finditer(text):
        end = text.rfind("\n", 0, arrow.start())
        if heading := _HEADING.match(text, text.rfind("\n", 0, end) + 1, end):
            found.add(found.find(arrow[1]), arrow[2], arrow[3], heading[1], heading[2])
    return text
