"""ESLint's default output: a path on a line of its own, then a row for each problem."""

import re

from loopd.verify.problems.collector import Collector

_ROW_START = r"\n ++\d++:\d++ ++(?:error|warning) "
_FILE = re.compile(rf"\n(\S[^\n]{{0,1024}}+)(?={_ROW_START})")
_AFTER_ROW = rf"{_ROW_START}|\n\n✖|\n\n[^\n]*+{_ROW_START}"
# A row goes on over several lines when the rule's message does.
_ROW = re.compile(
    r"\n ++(\d{1,9}):(\d{1,9}) ++(error|warning) ++"
    rf"([^\n]*+(?:(?:(?!{_AFTER_ROW})\n[^\n]*+){{1,100}}(?={_AFTER_ROW}))?)"
)
_RULE = re.compile(r"[\w@/-]{1,200}")


def read(text: str, found: Collector) -> str:
    if "  error  " not in text and "  warning  " not in text:
        return text
    rest: list[str] = []
    position = 0
    while file := _FILE.search(text, position):
        rest.append(text[position : file.start()])
        path, position = found.find(file[1].rstrip()), file.end()
        while row := _ROW.match(text, position):
            position = row.end()
            line, column, level, words = row.groups()
            message, _, rule = words.rstrip().rpartition("  ")
            if not message or not _RULE.fullmatch(rule):
                message, rule = words, ""
            message = message.partition("\n")[0]
            masks = message.startswith("Parsing error")
            found.add(path, line, column, rule, message, warning=level == "warning", masks=masks)
    return "".join([*rest, text[position:]])
