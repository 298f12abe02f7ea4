"""Examples in Python's docstrings, which are tests when verify runs them."""

import re
from collections.abc import Iterator

from loopd.verify.guard.signs import Sign

_EXAMPLE = re.compile(r"""(?m)^[ \t]*>>> (.*(?:\n[ \t]*\.\.\. .*)*)((?:\n[ \t]*(?!>>>|"{3}|'{3})\S.*)*)""")


def changed_doctests(path: str, old: str, new: str) -> Iterator[Sign]:
    def read(text: str) -> dict[tuple[str, str], re.Match[str]]:
        return {(_spelled(match[1]), _spelled(match[2])): match for match in _EXAMPLE.finditer(text)}

    before, after = read(old), read(new)
    fresh = [key for key in after if key not in before]
    for (code, output), match in before.items():
        if not output or (code, output) in after:
            continue
        rival = next((key for key in fresh if key[0].startswith(code)), None)
        if rival and (rival[1] != output or "doctest:" in rival[0]):
            line = new.count("\n", 0, after[rival].start()) + 1
            message = "A doctest was changed. Put it back and fix the code. If it was wrong, say so."
            yield Sign("expectation_changed", path, line, message, rival, match[0], after[rival][0])
        elif not rival and all(key[1] != output for key in fresh):
            message = "A doctest was removed. Restore it."
            yield Sign("test_weakened", path, None, message, code, match[0], status="review")


def _spelled(text: str) -> str:
    return "".join(text.replace('"', "'").split())


def as_assertions(text: str) -> str:
    """The examples that fit on one line, as a script."""
    examples = (match for match in _EXAMPLE.finditer(text) if match[2].count("\n") == 1)
    return "".join(f"assert {match[1]} == {match[2].strip()}\n" for match in examples)
