"""A heading, then `--> path:line:column`: the default output of ruff, rustc and clippy."""

import re

from loopd.verify.problems.collector import Collector
from loopd.verify.problems.lines import RUSTC_ERROR

# A heading may go on over indented lines.
_ITEM = re.compile(
    r"\n([A-Za-z][\w-]{0,80}+)(?:\[([\w:-]{1,80})\])?(:?) (?:\[\*\] )?([^\n]*+)"
    r"(?:\n {4,}+[^-|\d\n][^\n]*+){0,8}"
    r"\n +--> ([^\n:]{1,1024}+):(?:cell \d+:)?(\d{1,9}):(\d{1,9})"
)
_LEVELS = {"error", "warning"}
_ASIDES = {"note", "help", "info"}
_CLIPPY_LINT = re.compile(r"(?:\n[ \d.][^\n]*+){0,200}?\n += help: for further [^\n#]*+#(\w+)")
_RUST_SYNTAX = re.compile(r"expected |unexpected |unknown start of token|unterminated |.* delimiter")
_EXCERPT = re.compile(r"(\n ++--> [^\n]*+)(?:\n(?:[ \d]++[|+-]|help: )[^\n]*+){1,1000}")


def without_excerpts(text: str) -> str:
    """Excerpts are most of the output, and every other reader would have to scan them."""
    return "".join(_EXCERPT.split(text)) if " --> " in text else text


def read(text: str, found: Collector) -> str:
    if " --> " not in text:
        return text
    for item in _ITEM.finditer(text):
        word, code, colon, message, printed, line, column = item.groups("")
        if word in _ASIDES or not (colon or word[-1].isdigit()):
            continue
        path = found.find(printed)
        if word not in _LEVELS:
            found.add(path, line, column, word, message)
            continue
        # rustc names its own lints only the first time, which would change a problem as others are fixed.
        lint = _CLIPPY_LINT.match(text, item.end())
        rule = f"clippy::{lint[1]}" if lint else code
        masks = word == "error" and bool(RUSTC_ERROR.fullmatch(code) or _RUST_SYNTAX.match(message[:200]))
        found.add(path, line, column, rule, message, warning=word == "warning", masks=masks)
    return text
