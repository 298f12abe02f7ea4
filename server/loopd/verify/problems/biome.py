"""Biome: a place and a category before a ruled line, then the message."""

import re

from loopd.verify.problems.collector import Collector

_DIAGNOSTIC = re.compile(
    r"\n([^\n:━]{1,1024}?)(?::(\d{1,9}):(\d{1,9}))? ([a-z][\w/-]{1,100}+) ++(?:[A-Z]++ ++)?━++"
    r"\n\s*+(\S) ([^\n]*+)(?:\n  [^\n]*+){0,5000}"
)


def read(text: str, found: Collector) -> str:
    if " ━━" not in text:
        return text

    def take(diagnostic: re.Match[str]) -> str:
        printed, line, column, category, sign, message = diagnostic.groups()
        rule = category.rpartition("/")[2]
        if category == "format":
            rule, message = "unformatted", "File would be reformatted"
        found.crashed |= category in ("deserialize", "configuration", "internalError/panic") and sign in "×✖"
        found.add(
            found.find(printed), line, column, rule, message, warning=sign not in "×✖", masks=rule == "parse"
        )
        return ""

    return _DIAGNOSTIC.sub(take, text)
