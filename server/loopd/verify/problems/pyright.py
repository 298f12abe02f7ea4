"""pyright, whose rule comes at the end of a message that may take several lines."""

import re

from loopd.verify.problems.collector import Collector

_ITEM = re.compile(
    r"\n  (/[^\n:]{1,1024}+):(\d{1,9}):(\d{1,9}) - (error|warning): ([^\n]*+)((?:\n[ \xa0]{3}[^\n]*+){0,200})"
)
_RULE = re.compile(r" \((report\w{1,80})\)$")
_SYNTAX = re.compile(r'Expected |Unexpected |Unindent |Statements must |"." was not closed')


def read(text: str, found: Collector) -> str:
    if " - error: " not in text and " - warning: " not in text:
        return text

    def take(item: re.Match[str]) -> str:
        printed, line, column, level, message, details = item.groups()
        named = _RULE.search((details or message)[-100:])
        rule = named[1] if named else ""
        message = message.removesuffix(f" ({rule})")
        masks = not rule and bool(_SYNTAX.match(message))
        found.add(found.find(printed), line, column, rule, message, warning=level == "warning", masks=masks)
        return ""

    return _ITEM.sub(take, text)
