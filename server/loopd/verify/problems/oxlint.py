"""oxlint's default output: a message, then a frame that opens with the place."""

import re

from loopd.verify.problems.collector import Collector

_DIAGNOSTIC = re.compile(
    r"\n  ([x×!⚠]) (?:[\w-]{1,80}+\(([\w/-]{1,100}+)\): )?([^\n]*+)(?:\n  [|│][^\n]*+){0,20}"
    r"\n ++(?:,-|╭─)\[([^\n:]{1,1024}+):(\d{1,9}):(\d{1,9})\](?:\n [^\n]*+){0,1000}"
)


def read(text: str, found: Collector) -> str:
    if " ,-[" not in text and " ╭─[" not in text:
        return text

    def take(diagnostic: re.Match[str]) -> str:
        sign, rule, message, printed, line, column = diagnostic.groups("")
        is_error = sign in "x×"
        # Only the parser's errors have no rule.
        found.add(
            found.find(printed),
            line,
            column,
            rule,
            message,
            warning=not is_error,
            masks=is_error and not rule,
        )
        return ""

    return _DIAGNOSTIC.sub(take, text)
