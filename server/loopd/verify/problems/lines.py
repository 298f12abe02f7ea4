"""`path:line[:column]: message`, as printed by mypy, gcc, go, concise ruff, flake8, grep and many more."""

import re

from loopd.verify.problems.collector import Collector

_LINE = re.compile(
    r"\n([^\n:]{1,1024}+):(?:cell \d{1,9}:)?(\d{1,9}+)(?::(\d{1,9}+)(?::\d{1,9}:\d{1,9})?(?=[:\s]))?"
    r"(:|(?=\s))([^\n]{0,2000})"
)
_NOT_A_PROBLEM = re.compile(
    r"(?:note|help|hint|info|information|remark)(?::| -)"
    r"|in [\w<>.]+$|in [`'][^ ]|\+0x[0-9a-f]+"  # traceback frames of Python, Ruby and Go
    r"|(?:recursively )?required (?:from|by|for) |in (?:'constexpr'|‘constexpr’) expansion"
    r"|[A-Z]\w{0,80}Warning: "  # Python's, at run time
)
_LEVEL = re.compile(r"(?:fatal )?(error|warning)(?:\[([\w:-]+)\])?: *", re.IGNORECASE)
_LEADING_RULE = re.compile(r"([A-Z]{1,8}\d{3,5}\b|(?:[a-z]+(?:-[a-z]+)+|unformatted)(?=:)):? (?:\[\*\] )?")
_TRAILING_RULE = re.compile(r" \[(?:-Werror[=,](?:-W)?|-W)?([A-Za-z][\w+=./-]{1,80})\]$")
_TRAILING_LEVEL = re.compile(r" \[(Error|Warning)/(?:[\w-]{1,80}\()?([\w@/-]{1,100})\)?\]$")  # `-f unix`
RUSTC_ERROR = re.compile(r"E0\d{3}")
"""Rust that doesn't compile is neither linted nor tested."""
_MASKING_MESSAGE = re.compile(
    r"(?i:syntax ?error|parse error|parsing error|fatal error)|expected (?:['‘]|expression)"
)


def read(text: str, found: Collector) -> str:
    for match in _LINE.finditer(text):
        printed, line, column, colon, message = match.groups()
        path = found.find(printed.strip())
        if path is None:
            continue
        if message.startswith((" error: INTERNAL ERROR", " internal compiler error")):
            found.crashed = True
            continue
        message = message.strip()
        # An indented place with nothing after it refers back to a problem; `name:8080` is an address.
        if (not message and printed[0].isspace()) or not (colon or column or "." in path):
            continue
        message = message.removeprefix("- ")
        if message.startswith("note: ") and " [SC" in message:  # ShellCheck fails on its notes too.
            message = message.replace("note", "warning", 1)
        if not _NOT_A_PROBLEM.match(message):
            add_line(found, path, line, column, message)
    return text


def add_line(found: Collector, path: str | None, line: str, column: str | None, message: str) -> None:
    """Splits what follows the place into severity, rule and message."""
    if message == "too many errors":  # go stops at ten for each package
        found.masked = True
        return
    masks = bool(_MASKING_MESSAGE.match(message))
    rule, warning = "", False
    if level := _LEVEL.match(message):
        rule, warning, message = level[2] or "", level[1].lower() == "warning", message[level.end() :]
        masks = masks or bool(RUSTC_ERROR.fullmatch(rule))
    if message.endswith("]") and (unix := _TRAILING_LEVEL.search(message)):
        rule, warning, message = unix[2], unix[1] == "Warning", message[: unix.start()]
    if not rule and (leading := _LEADING_RULE.match(message)):
        rule, message = leading[1], message[leading.end() :]
    elif not rule and message.endswith("]") and (trailing := _TRAILING_RULE.search(message)):
        rule, message = trailing[1].rstrip("="), message[: trailing.start()]
    masks = masks or bool(_MASKING_MESSAGE.match(message))
    found.add(path, line, column, rule, message, warning=warning, masks=masks)
