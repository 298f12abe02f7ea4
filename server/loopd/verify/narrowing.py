"""Narrowing a verify command to one rule."""

import re
import shlex
from pathlib import PurePosixPath

_RUFF_RULE = re.compile(r"[A-Z]{1,8}\d{3,4}")
_RUFF_SELECTORS = ("--select", "--extend-select")
_RUNNERS = {"uv", "uvx", "poetry", "pdm", "pipx", "run", "python", "python3", "-m"}


def command_for_rule(command: str, rule: str) -> str | None:
    """The command narrowed to one rule. Only a lone `ruff check` can be narrowed safely."""
    # Quoting the words again would change the meaning of anything that the shell expands.
    if not _RUFF_RULE.fullmatch(rule) or re.search(r"[;&|<>()$`*?\[{~#\n]", command):
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    names = [PurePosixPath(word).name for word in words]
    start = next((index for index, name in enumerate(names) if name not in _RUNNERS), 0)
    # RUF100 (unused noqa) means something else once the other rules are off.
    if names[start : start + 2] != ["ruff", "check"] or rule == "RUF100":
        return None
    kept = [
        word
        for before, word in zip(words[start + 1 :], words[start + 2 :], strict=False)
        if before not in _RUFF_SELECTORS and word.partition("=")[0] not in _RUFF_SELECTORS
    ]
    return shlex.join([*words[: start + 2], "--select", rule, *kept])
