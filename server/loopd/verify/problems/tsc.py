"""The TypeScript compiler, plain and pretty."""

import re

from loopd.verify.problems.collector import Collector

_ERROR = re.compile(
    r"\n([^\n:]{1,1024}?)(?:\((\d{1,9}),(\d{1,9})\):|:(\d{1,9}):(\d{1,9}) -)"
    r" (error|warning) TS(\d{1,9}): ([^\n]*+)"
    # The pretty form goes on with an excerpt, and with places that only explain the error.
    r"(?(4)(?:\n(?:[ \d][^\n]*+)?(?=\n)){0,200})"
)
_CONFIGURATION_CODES = range(5000, 6100)
# The parser's own codes. After one of them tsc checks no types at all.
_SYNTAX_CODES = {*range(1002, 1013), 1068, 1109, 1110, *range(1124, 1147), 1160, 1161, 1381, 1382, 1434, 1435}
_SYNTAX_CODES |= {17002, 17008}


def read(text: str, found: Collector) -> str:
    if "error TS" not in text:
        return text

    def take(error: re.Match[str]) -> str:
        printed, line, column, pretty_line, pretty_column, level, code, message = error.groups()
        found.crashed |= int(code) in _CONFIGURATION_CODES and printed.endswith(".json")
        found.add(
            found.find(printed),
            line or pretty_line,
            column or pretty_column,
            f"TS{code}",
            message,
            warning=level == "warning",
            masks=int(code) in _SYNTAX_CODES,
        )
        return ""

    return _ERROR.sub(take, text)
