"""Turning JSON with comments into plain JSON. Offsets and line numbers stay the same."""

import re

# What is never closed is kept, for the parser to report, and is scanned only once.
_STRING = r'"(?:[^"\\]++|\\.)*"?'
_COMMENT = re.compile(rf"//[^\r\n]*|/\*.*?\*/|({_STRING}|/\*.*)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])", re.DOTALL)


def without_comments(text: str) -> str:
    return _blanked(_COMMENT, text)


def without_last_commas(text: str) -> str:
    """Takes text without comments."""
    return _blanked(_LAST_COMMA, text)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\r\n]", " ", match[0]), text)
