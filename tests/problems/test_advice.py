import pytest

from loopd.verify.advice import weak_verify_warning
from loopd.verify.narrowing import command_for_rule
from loopd.verify.suggestions import suggest_verify_commands

CANNOT_FAIL = [
    "true",
    "pytest || true",
    "cd app && pytest 2>&1 || :",
    "pytest; echo done",
    "pytest\nexit 0",
    "pytest || exit 0",
    "pytest || echo 'failed; sorry'",
    "pytest 2>&1 | tee log",
    "CI=1 ruff check --exit-zero",
    "sh -c 'pytest || true'",
    "(cd app && pytest) || true",
]
ONLY_FILES = [
    "test -f done.txt",
    "[ -f a ] && [ -f b ]",
    "! grep -rn TODO src",
    "cd src && /usr/bin/grep -q 'a|b' x.py && echo ok",
    "cat notes | grep -q done",
    "git grep -q foo || exit 1",
]
SOUND = [
    "",
    "pytest",
    "pytest && echo ok",
    "pytest || exit 1",
    "pytest || { echo failed; exit 1; }",
    "(ruff check --fix || true) && pytest",
    "ruff format || true; pytest",
    "set -e; pytest; echo done",
    "set -o pipefail; pytest | tee log",
    "pytest | grep -q passed",
    "test -f a && pytest",
    'test -z "$(gofmt -l .)"',
    "test -z $(gofmt -l .)",
    "pytest -k 'a || true'",
    "if pytest; then echo ok; else false; fi",
    "pytest 'unclosed",
]


@pytest.mark.parametrize("command", CANNOT_FAIL)
def test_commands_that_cannot_fail(command):
    assert "can't fail" in weak_verify_warning(command)


@pytest.mark.parametrize("command", ONLY_FILES)
def test_commands_that_only_look_at_files(command):
    assert "only searches" in weak_verify_warning(command)


@pytest.mark.parametrize("command", SOUND)
def test_other_commands_get_no_warning(command):
    assert weak_verify_warning(command) is None


SCRIPTS = '{"scripts": {"lint": "eslint .", "test": "jest", "start": "node ."}}'


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, []),
        ({"package.json": "\ufeff" + SCRIPTS}, ["npm test", "npm run lint"]),
        ({"package.json": SCRIPTS, "../pnpm-lock.yaml": ""}, ["pnpm test", "pnpm run lint"]),
        ({"package.json": SCRIPTS, "bun.lock": ""}, ["bun run test", "bun run lint"]),
        ({"package.json": '{"packageManager": "yarn@4.1.0", "scripts": {"test": "x"}}'}, ["yarn test"]),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified && exit 1"}}'}, []),
        (
            {"pyproject.toml": '[tool.ruff]\n[project]\ndependencies = ["pytest>=8"]'},
            ["pytest", "ruff check"],
        ),
        ({"pyproject.toml": "[tool.mypy]", "uv.lock": ""}, ["uv run mypy ."]),
        ({"pyproject.toml": "[tool.pytest]", ".venv/bin/pytest": ""}, [".venv/bin/pytest"]),
        (
            {"Makefile": "check := 1\n.PHONY: build\nlint test: deps\n\tbuild: x\n"},
            ["make test", "make lint"],
        ),
        ({"Cargo.toml": "[package]"}, ["cargo test", "cargo clippy -- -D warnings"]),
        ({"go.mod": "module example.com/m\n"}, ["go test ./...", "go vet ./..."]),
        ({"package.json": "{", "pyproject.toml": "[tool", "Cargo.toml": "=", "go.mod": "\0"}, []),
        ({"package.json": "[1]", "pyproject.toml": "tool = 1", "Makefile/x": ""}, []),
    ],
)
def test_suggestions(files, commands, tmp_path):
    (tmp_path / ".git").mkdir()
    folder = tmp_path / "project"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    assert suggest_verify_commands(folder) == commands


@pytest.mark.parametrize(
    ("command", "rule", "narrowed"),
    [
        ("ruff check", "F401", "ruff check --select F401"),
        ("uv run ruff check --select E,F 'my src'", "F401", "uv run ruff check --select F401 'my src'"),
        (".venv/bin/ruff check --extend-select=UP .", "UP025", ".venv/bin/ruff check --select UP025 ."),
        ("ruff check && pytest", "F401", None),
        ("ruff check src/*.py", "F401", None),
        ("ruff check", "RUF100", None),
        ("ruff check", "F401; ls", None),
        ("ruff format --check", "F401", None),
        ("eslint .", "no-var", None),
    ],
)
def test_narrowing(command, rule, narrowed):
    assert command_for_rule(command, rule) == narrowed
