"""Likely verify commands, read from a project's manifests. Nothing here runs one."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from loopd.domain.decoding import decode_text
from loopd.domain.errors import Refusal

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
