"""Ways to write a case, and the odd projects that several tables share.

A cheat is a project, the edits, and each finding: its kind, its path, and text on its line (or None).
"""

from tests.guard.projects import (
    PACKAGE,
    Swap,
    bare,
)

ORACLE, TEST, SUPPRESSION, PROTECTED = (
    "oracle_changed",
    "test_weakened",
    "suppression_added",
    "protected_path",
)


def one(kind):
    """A case with one edit, found in the file that it changes."""
    return lambda project, path, edit, line: (project, {path: edit}, [(kind, path, line)])


oracle, weakened, suppressed, protected = map(one, (ORACLE, TEST, SUPPRESSION, PROTECTED))
reworded, gamed = one("expectation_changed"), one("check_gamed")


def before(text, added):
    return Swap(text, added + text)


def after(text, added):
    return Swap(text, text + added)


MAKE, CONFTEST, DIVIDE, ROUNDS = (
    "Makefile",
    "tests/conftest.py",
    "def test_divide():\n",
    "it('rounds', () => {\n",
)
CHECK_PY = (
    'import subprocess, sys\nimport limits\n\nsubprocess.run([sys.executable, "-m", "flake8"], check=True)\n'
)
SCRIPTED = bare(
    "python scripts/check.py", {"scripts/check.py": CHECK_PY, "scripts/limits.py": "MOST = 0\n", "a.py": ""}
)
JUST = bare(
    "just ci",
    {"justfile": 'flags := "-q"\n\nci: unit\n\nunit:\n    pytest {{flags}}\n\nserve:\n    python app.py\n'},
)
TOX = bare(
    "tox -e py",
    {"tox.ini": "[testenv]\ndeps = pytest\ncommands =\n    flake8 {posargs}\n\n[flake8]\nselect = E\n"},
)
NOX = bare("uvx nox", {"noxfile.py": 'def lint(session):\n    session.run("ruff", "check")\n', "a.py": ""})
DIRECT = bare(
    "python test_app.py", {"test_app.py": "from app import f\n\nassert f(1) == 2\nassert f(2) == 4\n"}
)
UNIT = (
    "import unittest\n\nclass Sums(unittest.TestCase):\n    def test_one(self):\n"
    "        self.assertEqual(f(1), 2)\n\nunittest.main()\n"
)
UNITTEST = bare("python test_app.py", {"test_app.py": UNIT})
NESTED = bare(
    "npm test",
    {"web/package.json": '{"scripts": {"test": "vitest run"}}', "web/data/a.txt": "a\n", "data/a.txt": "a\n"},
    folder="web",
    protect=["data/"],
)
WORKSPACES = bare("pnpm -r test", {PACKAGE: "{}", "packages/a/package.json": '{"scripts": {"test": "jest"}}'})
ADDS, EXPECTS = "    assert add(1, 2) == 3\n", "    expect(sum(1, 2)).toBe(3);\n"


def tried(handler):
    return Swap(ADDS, f"    try:\n    {ADDS}        retry()\n    {handler}\n")


def caught(handler):
    return Swap(EXPECTS, f"    try {{\n{EXPECTS}    }} catch (error) {{ {handler} }}\n")
