"""Advice about verify commands. Nothing here runs one."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from loopd.domain.decoding import decode_text
from loopd.domain.errors import Refusal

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


_CHECK_NAMES = ("verify", "check", "test", "lint", "typecheck", "type-check", "build")
_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_PYTHON_RUNNERS = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", "pdm.lock": "pdm run "}
_PYTHON_TOOLS = {"pytest": "pytest", "ruff": "ruff check", "mypy": "mypy .", "pyright": "pyright"}
_LARGEST_MANIFEST = 2_000_000


def suggest_verify_commands(folder: Path) -> list[str]:
    """Likely verify commands for the project in this folder, best first."""
    sources: dict[str, Callable[[str, Path], list[str]]] = {
        "package.json": _from_package_json,
        "pyproject.toml": _from_pyproject,
        "Makefile": _from_makefile,
        "Cargo.toml": _from_cargo,
        "go.mod": _from_go_mod,
    }
    commands: list[str] = []
    for name, suggest in sources.items():
        file = folder / name
        try:
            if file.is_file() and file.stat().st_size <= _LARGEST_MANIFEST:
                commands += suggest(decode_text(file.read_bytes(), name), folder)
        except (OSError, ValueError, RecursionError, Refusal):
            continue
    return commands


def _table(parent: object, key: str) -> dict[str, Any]:
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, dict) else {}


def _from_package_json(text: str, folder: Path) -> list[str]:
    package = json.loads(text)
    scripts = _table(package, "scripts")
    names = [
        name
        for name in _CHECK_NAMES
        if isinstance(scripts.get(name), str) and "no test specified" not in scripts[name]
    ]
    if not names:
        return []
    manager = str(package.get("packageManager")).partition("@")[0]
    if manager not in _LOCK_FILES.values():
        manager = _locked_manager(folder)
    # `bun test` would start Bun's own test runner and ignore the script.
    return [f"{manager} test" if n == "test" and manager != "bun" else f"{manager} run {n}" for n in names]


def _locked_manager(folder: Path) -> str:
    """In a monorepo the lock file is further up."""
    for place in (folder, *folder.absolute().parents):
        for lock_file, manager in _LOCK_FILES.items():
            if (place / lock_file).exists():
                return manager
        if (place / ".git").exists():
            break
    return "npm"


def _from_pyproject(text: str, folder: Path) -> list[str]:
    tools = set(_table(tomllib.loads(text), "tool"))
    tools.update(re.findall(r"""(?m)(?:["']|^)(pytest|ruff|mypy|pyright)["'<>=~\[ ]""", text))
    runner = next((prefix for lock, prefix in _PYTHON_RUNNERS.items() if (folder / lock).exists()), "")
    return [
        (runner or (".venv/bin/" if (folder / ".venv/bin" / tool).exists() else "")) + command
        for tool, command in _PYTHON_TOOLS.items()
        if tool in tools
    ]


def _from_makefile(text: str, _folder: Path) -> list[str]:
    rules = re.findall(r"(?m)^(\w[\w ./-]*+)::?+(?!=)", text)
    targets = {target for rule in rules for target in rule.split()}
    return [f"make {name}" for name in _CHECK_NAMES if name in targets]


def _from_cargo(text: str, _folder: Path) -> list[str]:
    manifest = tomllib.loads(text)
    if "package" not in manifest and "workspace" not in manifest:
        return []
    scope = " --workspace" if "workspace" in manifest else ""
    return [f"cargo test{scope}", f"cargo clippy{scope} -- -D warnings"]


def _from_go_mod(text: str, _folder: Path) -> list[str]:
    return ["go test ./...", "go vet ./..."] if re.search(r"(?m)^module[ \t]", text) else []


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
