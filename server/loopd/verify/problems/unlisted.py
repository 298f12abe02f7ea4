"""How many problems a tool says that it left out of a capped list."""

import re

_THINGS = r"(?:[Dd]iagnostic|[Ee]rror|[Ww]arning|[Pp]roblem|[Ii]ssue|[Vv]iolation)s?"
_LEFT_OUT = re.compile(
    rf"\n *+(?:{_THINGS} not shown: (\d[\d,]{{0,12}})"
    rf"|(?:\.\.\.|…) ?(?:and )?(\d[\d,]{{0,12}}) more {_THINGS}\b)"
)


def count_unlisted(text: str) -> int:
    """Takes text without the output of tests, which may print anything."""
    if " not shown: " not in text and " more " not in text:
        return 0
    return sum(int("".join(numbers).replace(",", "")) for numbers in _LEFT_OUT.findall(text))
