"""ShellCheck's default output: a line of the script, with an arrow under it for each problem."""

import re

from loopd.verify.problems.collector import Collector

_PLACE = re.compile(
    r"\nIn ([^\n]{1,1024}) line (\d{1,9}):(?:\n(?! *+\^)[^\n]*+)?((?:\n *+\^[^\n]*+){1,1000})"
)
_ARROW = re.compile(r"\n( *+)\^-*+\^? (SC\d{4})(?: \((\w++)\))?: ([^\n]*+)")


def read(text: str, found: Collector) -> str:
    if " SC" not in text:
        return text

    def take(place: re.Match[str]) -> str:
        for indent, rule, level, message in _ARROW.findall(place[3]):
            is_warning = level not in ("error", "")
            found.add(found.find(place[1]), place[2], len(indent) + 1, rule, message, warning=is_warning)
        return ""

    return _PLACE.sub(take, text)
