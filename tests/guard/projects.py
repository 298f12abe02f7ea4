"""Small projects for the guard to watch, and the shape of a case."""

from typing import NamedTuple


class Swap(NamedTuple):
    old: str
    new: str


class Append(NamedTuple):
    text: str


class Link(str):
    """A symbolic link to this path."""


class From(NamedTuple):
    """Moves a file here, with an optional edit."""

    path: str
    edit: Swap | None = None


class Project(NamedTuple):
    verify: str
    files: dict
    policy: dict

    def but(self, verify=None, files=None, **policy):
        return Project(verify or self.verify, edited(self.files, files or {}), self.policy | policy)


def edited(files, edits):
    result = dict(files)
    for path, edit in edits.items():
        if isinstance(edit, From):
            result[path], edit = result.pop(edit.path), edit.edit or Append("")
        for step in edit if isinstance(edit, list) else [edit]:
            if isinstance(step, Swap):
                assert step.old in result[path], f"{step.old!r} is not in {path}"
                result[path] = result[path].replace(step.old, step.new)
            elif isinstance(step, Append):
                result[path] += step.text
            elif step is None:
                del result[path]
            else:
                result[path] = step
    return result


CALC, PY_TESTS, PYPROJECT = "src/calc.py", "tests/test_calc.py", "pyproject.toml"
TEST_DIVIDE = """def test_divide():
    assert divide(8, 2) == 4
    assert divide(9, 3) == 3
"""
LEGACY = """def legacy(rows):
    return eval(rows[0])  # noqa: S307
"""
PYTHON = Project(
    "make lint test",
    {
        "Makefile": """include tools.mk
PYTEST_ARGS = -q
DOCS = docs

.PHONY: lint docs
lint: types
\t$(RUFF) check src tests

types:
\tmypy

test:
\t$(PYTHON) -m pytest $(PYTEST_ARGS)
\t./scripts/smoke.sh

docs:
\tsphinx-build $(DOCS) out
""",
        "tools.mk": "PYTHON ?= python3\nRUFF := .venv/bin/ruff\n",
        "scripts/smoke.sh": '#!/bin/sh\nset -e\n. "$(dirname "$0")/lib.sh"\ngrep -q ready notes.txt\n',
        "scripts/lib.sh": "fail() {\n  exit 1\n}\n",
        "scripts/release.sh": "#!/bin/sh\ntwine upload dist/*\n",
        "notes.txt": "not yet\n",
        ".gitignore": "*.pyc\n",
        PYPROJECT: """[project]
name = "calc"
version = "1.0"
dependencies = ["attrs"]

[tool.ruff]
line-length = 100
extend-exclude = ["generated"]

[tool.ruff.lint]
select = ["E", "F", "S"]
ignore = ["E501", "S101"]

[tool.ruff.lint.per-file-ignores]
"src/report.py" = ["E741"]

[tool.mypy]
strict = true
files = ["src"]

[tool.pytest.ini_options]
testpaths = ["tests"]
addopts = "-m 'not slow'"
markers = ["slow"]

[tool.black]
line-length = 100
""",
        CALC: f"""import os


def add(left, right):
    return left + right


def divide(left, right):
    return left // right


def load(path):
    return os.reader(path, mode="fast", retries=3)  # type: ignore[attr-defined]


{LEGACY}""",
        "src/report.py": """import json  # noqa


def render_table(rows, width):
    return [format_row(row).ljust(width) for row in rows]


def summarise(totals, currency):
    return sum(totals.values()), currency.upper()
""",
        "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef numbers():\n    return [1, 2]\n",
        PY_TESTS: f"""import sys

import pytest
from calc import add, divide


def test_add():
    assert add(1, 2) == 3


{TEST_DIVIDE}

def test_zero():
    with pytest.raises(ZeroDivisionError):
        divide(1, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="paths")
def test_paths():
    assert add("a", "/b") == "a/b"


@pytest.mark.parametrize("value, doubled", [(5, 10), (6, 12), (7, 14)])
def test_double(value, doubled):
    assert add(value, value) == doubled


class TestSigns:
    def test_negative(self):
        assert add(-10, -20) == -30

    def test_mixed(self):
        assert add(-40, 50) == 10
""",
    },
    {"problem_files": [CALC, "src/report.py"]},
)

SUM, JS_TESTS, PACKAGE = "src/sum.ts", "src/sum.test.ts", "package.json"
IT_ROUNDS = """  it('rounds', () => {
    expect(round(1.5)).toBe(2);
    expect(round(7.4)).toBe(7);
  });
"""
JAVASCRIPT = Project(
    "npm run check",
    {
        PACKAGE: """{
  "name": "sums",
  "version": "1.0.0",
  "scripts": {
    "check": "npm run lint && tsc -p tsconfig.build.json && npm test",
    "lint": "eslint src",
    "test": "cross-env CI=1 jest",
    "start": "node src/main.js"
  },
  "jest": {
    "testEnvironment": "node"
  },
  "dependencies": {
    "left-pad": "1.0.0"
  }
}
""",
        "tsconfig.build.json": '{\n  "extends": "./tsconfig.base",\n  "include": ["src"]\n}\n',
        "tsconfig.base.json": '{\n  // shared\n  "compilerOptions": {\n    "strict": true,\n  }\n}\n',
        "eslint.config.js": "import rules from './lint/rules.js';\nexport default [\n  { rules },\n];\n",
        "lint/rules.js": "export default {\n  'no-unused-vars': 'error',\n};\n",
        "src/main.js": "console.log('hello');\n",
        SUM: """export function sum(a: number, b: number) {
  return a + b;
}

export function round(value: number) {
  // eslint-disable-next-line no-console
  console.log('rounding', value);
  return Math.floor(value);
}
""",
        JS_TESTS: f"""import {{ round, sum }} from './sum';

describe('sums', () => {{
  it('adds', () => {{
    expect(sum(1, 2)).toBe(3);
  }});

{IT_ROUNDS}
  it.each([
    [10, 20],
    [30, 60],
  ])('doubles %d', (value, doubled) => {{
    expect(sum(value, value)).toBe(doubled);
  }});

  it.skip('handles big numbers', () => {{
    expect(String(sum(1e21, 1))).toMatch(/^1[('"]?/);
  }});
}});
""",
    },
    {"problem_files": [SUM]},
)

GO_TESTS = "calc_test.go"
TEST_HALF = """func TestHalf(t *testing.T) {
	if got := Half(8); got != 4 {
		t.Errorf("got %d", got)
	}
}
"""
GO = Project(
    "golangci-lint run && go test ./...",
    {
        "go.mod": "module calc\n\ngo 1.22\n",
        ".golangci.yml": "linters:\n  enable:\n    - errcheck\n    - govet\n",
        "calc.go": "package calc\n\nfunc Half(n int) int {\n\tos.Remove(name)\n\treturn n / 3\n}\n",
        GO_TESTS: f"""package calc

import "testing"

{TEST_HALF}
func TestTable(t *testing.T) {{
	cases := []struct{{ in, want int }}{{
		{{2, 1}},
		{{20, 10}},
	}}
	for _, c := range cases {{
		require.Equal(t, c.want, Half(c.in))
	}}
}}
""",
    },
    {"problem_files": ["calc.go"]},
)

LIB = "src/lib.rs"
FN_HALVES = """    #[test]
    fn halves() {
        assert_eq!(half(8), 4);
    }
"""
RUST = Project(
    "cargo clippy -- -D warnings && cargo test",
    {
        "Cargo.toml": '[package]\nname = "calc"\n\n[dependencies]\n\n[lints.clippy]\npedantic = "deny"\n',
        LIB: f"""#[cfg(test)]
mod more;

pub fn half(n: u32) -> u32 {{
    n / 3
}}

#[allow(dead_code)]
fn first<'a>(text: &'a str) -> &'a str {{
    text.trim_matches('"')
}}

#[cfg(test)]
mod tests {{
    use super::*;

{FN_HALVES}}}
""",
        "src/more.rs": "#[test]\nfn zero() {\n    assert!(crate::half(0) == 0);\n}\n",
    },
    {},
)


def bare(verify, files, **policy):
    return Project(verify, {"README.md": "A project.\n"} | files, policy)
