"""ESLint's default output: a path on a line of its own, then a row for each problem."""

import re

from loopd.verify.problems.collector import Collector

_FILE = re.compile(r"\n(\S[^\n]{0,1024}+)(?=\n +\d+:\d+ +(?:error|warning) )")
# A row goes on over unindented lines when the rule's message has several.
_ROW = re.compile(
    r"\n ++(\d{1,9}):(\d{1,9}) ++(error|warning) ++([^\n]*+)"
    r"((?:\n(?! +\d+:\d+ |✖ |/)[^\n]{0,500}+){1,60}?(?=\n +\d+:\d+ |\n\n[/✖]))?"
)
_RULE = re.compile(r"[\w@/-]{1,200}")


def read(text: str, found: Collector) -> str:
    if "  error  " not in text and "  warning  " not in text:
        return text
    position = 0
    while file := _FILE.search(text, position):
        path, position = found.find(file[1].rstrip()), file.end()
        while row := _ROW.match(text, position):
            position = row.end()
            line, column, level, first, more = row.groups("")
            message, _, rule = (first + more).rstrip().rpartition("  ")
            if not message or not _RULE.fullmatch(rule):
                message, rule = first, ""
            message = message.partition("\n")[0]
            masks = message.startswith("Parsing error")
            found.add(path, line, column, rule, message, warning=level == "warning", masks=masks)
    return text
