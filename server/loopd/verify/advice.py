"""Warning of a verify command whose pass would prove little. Nothing here runs one."""

import re
import shlex
from pathlib import PurePosixPath

_OPERATORS = "();|&\n"
_SHELLS = {"sh", "bash", "zsh", "dash"}
_ALWAYS_PASS = {"true", ":", "echo", "printf", "sleep"}
_FILTERS = {"tee", "tail", "head", "cat", "sort", "uniq", "wc", "sed", "cut", "tr", "less"}
_LOOKS_AT_FILES = {"grep", "egrep", "fgrep", "rg", "test", "[", "[[", "ls", "stat", "find", "cat"}
_NEUTRAL = _ALWAYS_PASS | _FILTERS | {"cd", "set", "exit", "false"}
_KEYWORDS = {"if", "for", "while", "until", "case", "{", "trap", "exec"}
_ASSIGNMENT = re.compile(r"\w+=")
_REDIRECTION = re.compile(r"\d?[<>]&[\d-]|&(?=>)")

_Step = tuple[str, list[str]]
"""A simple command's words, and the operator before it."""


def weak_verify_warning(command: str) -> str | None:
    """A warning when a pass of this command would say little about the work."""
    steps = _steps(command)
    if not steps:
        return None
    if not _can_fail(steps):
        cure = "Remove what hides its exit status"
        if steps[-1][0] == "|":
            cure = "A pipeline has the exit status of its last command, so remove the pipe"
        return f"The verify command can't fail, so it proves nothing. {cure}, or choose a real check."
    if _only_looks_at_files(steps):
        return (
            "The verify command only searches or tests for files, which an agent can satisfy without "
            "working code. Add your tests, type checker or linter to it."
        )
    return None


def _steps(command: str) -> list[_Step]:
    lexer = shlex.shlex(_REDIRECTION.sub("", command.replace("\\\n", " ")), punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    steps: list[_Step] = [(";", [])]
    try:
        for token in lexer:
            if not token.strip(_OPERATORS):
                steps.append((token.replace("\n", "") or ";", []))
            elif steps[-1][1] or not (token == "!" or _ASSIGNMENT.match(token)):
                steps[-1][1].append(token)
            elif token == "!":
                steps[-1] = ("!", [])
    except ValueError:
        return []
    match steps:
        case [(_, [shell, "-c" | "-lc", script])] if _program([shell]) in _SHELLS and script[0] in "'\"":
            return _steps(script[1:-1])
    return [(operator, words) for operator, words in steps if words or operator != ";"]


def _program(words: list[str]) -> str:
    if words[:2] == ["git", "grep"]:
        return "grep"
    return PurePosixPath(words[0]).name if words else ""


def _can_fail(steps: list[_Step]) -> bool:
    """Follows the exit status through a flat list of commands. Anything more involved may fail."""
    settings = [word for _, words in steps if _program(words) == "set" for word in words[1:]]
    stops_at_errors = any(re.fullmatch(r"-[a-z]*e[a-z]*|errexit", word) for word in settings)
    leaves_early = stops_at_errors or any(_program(words) in {"exit", "exec"} for _, words in steps)
    if steps[-1][0] == "||" and _program(steps[-1][1]) in _ALWAYS_PASS and not leaves_early:
        return False
    pipelines: list[tuple[str, bool]] = []
    for operator, words in steps:
        program = _program(words)
        if operator not in {";", "&&", "||", "|"} or program in _KEYWORDS:
            return True
        if program == "exit" and words[1:] != ["0"]:
            return True
        passes = program in _ALWAYS_PASS | {"exit", "set"} or "--exit-zero" in words
        if operator == "|" and pipelines:
            joined_by, fails = pipelines.pop()
            last_fails = not passes and program not in _FILTERS
            pipelines.append((joined_by, last_fails or (fails and "pipefail" in settings)))
        else:
            pipelines.append((operator, not passes))
    status = False
    for operator, fails in pipelines:
        if operator == ";" and status and stops_at_errors:
            return True
        status = {";": fails, "&&": status or fails, "||": status and fails}.get(operator, True)
    return status


def _only_looks_at_files(steps: list[_Step]) -> bool:
    programs = {_program(words) for _, words in steps if words}
    runs_more = any(re.search(r"\$\(|`|^-exec", word) for _, words in steps for word in words)
    return not runs_more and bool(programs & _LOOKS_AT_FILES) and programs <= _LOOKS_AT_FILES | _NEUTRAL
