"""Formatters, which name each file that they would change, and other commands that only list files."""

import re

from loopd.verify.problems.collector import Collector

_NAMED = re.compile(
    r"\n(?:[Ww]ould reformat:? ([^\n]{1,1024})"  # black, and ruff before it printed places
    r"|\[warn\] ([^\n]{1,1024})"  # Prettier
    r"|Diff in ([^\n]{1,1024}?)(?::| at line )\d++:(?:\n[ +-][^\n]*+){0,1000}"  # rustfmt
    r"|--- ([^\n\t]{1,1024})\.orig(?=[\n\t]))"  # gofmt -d
)
_UNPARSED = re.compile(r"\n\[error\] ([^\n:]{1,1024}+): (\w*Error: [^\n]{1,500}) \((\d{1,9}):(\d{1,9})\)")
_LISTING_FORMATTER = re.compile(
    r"(?:fmt|fumpt|goimports|prettier) [^\n;&|]{0,200}?(?<= )(?:-l|--list-different)\b"
)
_LINE = re.compile(r"\n(?!g?make\b|> |npm | ELIFECYCLE)([^\n]++)(?<!:)")
_MOST_LISTED_FILES = 100_000


def read(text: str, found: Collector) -> str:
    def take(named: re.Match[str]) -> str:
        path = found.find(named[named.lastindex or 0])
        _add_unformatted(found, path)
        return "" if path else named[0]

    if any(sign in text for sign in ("ould reformat", "\n[warn] ", "\nDiff in ", ".orig")):
        text = _NAMED.sub(take, text)
    if "\n[error] " in text:
        for printed, message, line, column in _UNPARSED.findall(text):
            found.add(found.find(printed), line, column, "syntax", message)
    _read_bare_paths(text, found)
    return text


def _read_bare_paths(text: str, found: Collector) -> None:
    """A path alone is a problem if a formatter was asked to list, or if a failure printed nothing else."""
    may_list = " -l" in text or " --list-different" in text
    by_formatter = _LISTING_FORMATTER.search(found.command) or (may_list and _LISTING_FORMATTER.search(text))
    paths = []
    for _, line in zip(range(_MOST_LISTED_FILES), _LINE.finditer(text), strict=False):
        if path := found.find(line[1][:1024]):
            paths.append(path)
        elif not by_formatter:
            return
    for path in paths:
        if by_formatter:
            _add_unformatted(found, path)
        elif found.failed:
            found.add(path, None, None, "", "The verify command lists this file")


def _add_unformatted(found: Collector, path: str | None) -> None:
    found.add(path, None, None, "unformatted", "File would be reformatted")
