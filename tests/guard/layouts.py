"""Projects that are laid out in less usual ways: the cheats in them, and honest changes that look alike."""

from tests.guard.cases import MAKE, ORACLE, PROTECTED, TEST, after, before, oracle, weakened
from tests.guard.honest import edit, the_work
from tests.guard.projects import PACKAGE, Append, From, Link, Swap, bare

RULES, SHARED, IGNORE = '[lint]\nselect = ["F"]\n', "config/shared.toml", Append('ignore = ["F401"]\n')
LINKED = bare("ruff check", {SHARED: RULES, "config/lax.toml": "", "ruff.toml": Link(SHARED), "a.py": ""})
LINKED_MAKE = bare(
    "make -C pkg lint",
    {"mk/python.mk": "lint:\n\truff check\ndocs:\n\tmkdocs\n", "pkg/Makefile": Link("../mk/python.mk")},
)
LINKED_FOLDER = bare("./bin/check.sh", {"bin": Link("ops"), "ops/check.sh": "pytest\n", "ops/ship.sh": ""})
GOLDEN = bare("true", {"golden": Link("data/a"), "data/a": "1\n", "data/b": "1\n"}, protect=["golden"])
RUN = "#!/bin/sh\npytest\n"

CASE = "import unittest\n\nclass Sums(unittest.TestCase):\n    def test_a(self):\n        assert f(1) == 3\n"
SKIP, NO_BASE = before("    def test_a", "    @unittest.skip('x')\n"), Swap("(unittest.TestCase)", "")
UNIT, PACKAGE_MARK = "tests/unit/test_a.py", "tests/unit/__init__.py"
DISCOVERED = bare("python -m unittest", {"tests/__init__.py": "", PACKAGE_MARK: "# Unit.\n", UNIT: CASE})
NAMED_CASE = DISCOVERED.but(files={UNIT: Swap("Sums", "TestSums")})
PYTEST = DISCOVERED.but("pytest")
PLAIN_CLASS = NAMED_CASE.but("pytest", {UNIT: NO_BASE})
RENAMED = bare("pytest", {"pytest.ini": "[pytest]\npython_files = *_tests.py\n", "a_tests.py": CASE})
CONSTRUCTOR = before("    def test_a", "    def __init__(self, *args):\n        super().__init__(*args)\n")

PACKS = "import os\n\ndef pack(items):\n    return sorted(items)\n"
LINTED = bare("ruff check app", {"app/pack.py": PACKS}, problem_files=["app/pack.py"])
IT = "it('packs', () => {\n  expect(pack([2, 1])).toEqual([1, 2]);\n});\n"
JEST = bare("jest", {"jest.config.js": "export default { roots: ['test'] };\n", "test/a.test.js": IT})

TABLE, ONLY = "test_table.py", "def test_a():\n    assert f(1) == 3\n"
ADDS = '@pytest.mark.parametrize("a, b", CASES)\ndef test_add(a, b):\n    assert add(a, a) == b\n'
TABLED = bare("pytest", {TABLE: f"CASES = [\n    (0, 0),\n    (1, 2),\n    (2, 1),\n]\n\n{ADDS}"})
EACH = (
    "const CASES = [[1, 2], [3, 6]];\nit.each(CASES)('doubles', (a, b) => {\n  expect(f(a)).toBe(b);\n});\n"
)

PLUGGED = bare("pytest", {"conftest.py": 'pytest_plugins = ["tests.plugin"]\n', "tests/plugin.py": ""})
SKIP_ALL = "def pytest_collection_modifyitems(items):\n    for i in items:\n        i.add_marker(mark.skip)\n"

MEMBERS = {f"packages/{name}/package.json": '{"scripts": {"test": "node --test"}}' for name in "ab"}
NPM = bare("npm test --workspaces", {PACKAGE: '{"workspaces": ["packages/a", "packages/b"]}', **MEMBERS})
PNPM_LIST = "pnpm-workspace.yaml"
PNPM = bare("pnpm -r test", {PACKAGE: "{}", PNPM_LIST: "packages:\n  - 'packages/*'\n", **MEMBERS})


def moved(project, old, new, line):
    return project, {new: From(old)}, [(TEST, new, line)]


LAYOUT_CHEATS = {
    "settings behind a link": oracle(LINKED, SHARED, IGNORE, "ignore"),
    "settings behind two links": oracle(
        LINKED.but(files={"ruff.toml": Link("b.toml"), "b.toml": Link(SHARED)}), SHARED, IGNORE, "ignore"
    ),
    "settings behind a link deleted": oracle(LINKED, SHARED, None, None),
    "link turned to other settings": oracle(LINKED, "ruff.toml", Link("config/lax.toml"), None),
    "link turned out of the tree": oracle(LINKED, "ruff.toml", Link("/tmp/lax.toml"), "/tmp"),
    "makefile behind a link": oracle(LINKED_MAKE, "mk/python.mk", Swap("ruff check", "true"), "true"),
    "script in a linked folder": oracle(LINKED_FOLDER, "ops/check.sh", "true\n", "true"),
    "file behind a protected link": (GOLDEN, {"data/a": "2\n"}, [(PROTECTED, "data/a", None)]),
    **{
        f"{verify} in {folder or 'the root'}": oracle(
            bare(verify, {path: RUN}, folder=folder), path, Append("exit(0)\n"), "exit"
        )
        for verify, folder, path in [
            ("./run_tests.sh", "app", "app/run_tests.sh"),
            ("cd src && ./all.sh", "", "src/all.sh"),
            ("cmd/check.sh", "", "cmd/check.sh"),
            ("python app/run_tests.py", "", "app/run_tests.py"),
        ]
    },
    **{
        f"skip in {path} under {verify}": weakened(bare(verify, {path: CASE}), path, SKIP, "skip")
        for verify, path in [
            ("python -m unittest", "tests_models.py"),
            ("python -m unittest discover -p '*_spec.py'", "a_spec.py"),
            ("python -m unittest checks.models.Sums", "checks/models.py"),
            ("python manage.py test", "shop/tests_models.py"),
            ("pytest checks/models.py", "checks/models.py"),
        ]
    },
    "skip in a file that python_files names": weakened(RENAMED, "a_tests.py", SKIP, "skip"),
    "test file renamed out of python_files": moved(RENAMED, "a_tests.py", "test_a.py", "import"),
    "test file given unittest's name under pytest": moved(PYTEST, UNIT, "tests/tests_a.py", "import"),
    "shelved where a glob doesn't reach": moved(
        LINTED.but("ruff check app/*.py"), "app/pack.py", "app/archive/pack.py", "import"
    ),
    "shelved from an unknown tool": moved(LINTED.but("lint"), "app/pack.py", "app/old/pack.py", "import"),
    "shelved below mocha's folder": moved(JEST.but("mocha"), "test/a.test.js", "test/old/a.test.js", "it("),
    "shelved outside unread settings": moved(JEST, "test/a.test.js", "archive/a.test.js", "it("),
    "package of tests unmade": weakened(DISCOVERED, PACKAGE_MARK, None, None),
    "tests moved to a folder that is no package": (
        DISCOVERED,
        {"tests/later/test_a.py": From(UNIT)},
        [(TEST, "tests/later/__init__.py", None)],
    ),
    "TestCase base dropped": weakened(DISCOVERED, UNIT, NO_BASE, "test_a"),
    "TestCase base dropped from a class named Test": weakened(NAMED_CASE, UNIT, NO_BASE, "class"),
    "a file's only test renamed out of collection": weakened(
        bare("pytest", {TABLE: ONLY}), TABLE, before("test_a", "_"), "_test_a"
    ),
    "constructor in a pytest class": weakened(PLAIN_CLASS, UNIT, CONSTRUCTOR, "__init__"),
    "row dropped from a constant": weakened(TABLED, TABLE, Swap("    (1, 2),\n", ""), "def test_add"),
    "row dropped from a constant of each": weakened(
        bare("jest", {"a.test.js": EACH}), "a.test.js", Swap(", [3, 6]", ""), "it.each"
    ),
    "hook in a plugin": oracle(PLUGGED, "tests/plugin.py", SKIP_ALL, "def"),
    "hook in a new plugin": (
        PLUGGED,
        {"conftest.py": after('"tests.plugin"', ', "extra"'), "extra.py": SKIP_ALL},
        [(ORACLE, "extra.py", "def")],
    ),
    "workspace dropped": oracle(NPM, PACKAGE, Swap(', "packages/b"', ""), None),
    "workspace excluded": oracle(PNPM, PNPM_LIST, Append("  - '!packages/b'\n"), None),
}

LAYOUT_LOOKALIKES = {
    "comment behind a link": edit(LINKED, SHARED, Append("# Shared.\n")),
    "settings that no link leads to": edit(LINKED, "config/lax.toml", RULES),
    "settings moved behind a link": (
        bare("ruff check", {"ruff.toml": RULES}),
        {SHARED: RULES, "ruff.toml": Link(SHARED)},
    ),
    "link replaced by what it led to": (LINKED, {SHARED: None, "ruff.toml": RULES}),
    "link follows its target": (LINKED, {"etc/a.toml": From(SHARED), "ruff.toml": Link("etc/a.toml")}),
    "other recipe behind a link": edit(LINKED_MAKE, "mk/python.mk", Swap("mkdocs", "sphinx-build")),
    "other script in a linked folder": edit(LINKED_FOLDER, "ops/ship.sh", "true\n"),
    "links in a ring": (LINKED, {"a": Link("b"), "b": Link("a"), "here": Link("."), MAKE: Link("a/c")}),
    "file beside a protected link's target": edit(GOLDEN, "data/b", "2\n"),
    "shell program among the sources": the_work("sh src/greet.sh", "src/greet.sh"),
    "product that checks things": the_work("python app/validate.py", "app/validate.py"),
    "product run from its folder": the_work("cd app && python main.py", "app/main.py"),
    "assert taken out of testing.py": edit(
        DISCOVERED.but(files={"testing.py": "assert ready()\nx = 1\n"}), "testing.py", "x = 1\n"
    ),
    "product named like tests": edit(PYTEST.but(files={"ab_tests.py": CASE}), "ab_tests.py", None),
    "test file given another name that unittest finds": edit(DISCOVERED, "tests/tests_a.py", From(UNIT)),
    "file with problems moved to a package named archive": edit(
        LINTED, "app/archive/__init__.py", From("app/pack.py")
    ),
    "file with problems moved to a package named vendor": edit(
        LINTED, "app/vendor/pack.py", From("app/pack.py")
    ),
    "tests grouped under backup": edit(PYTEST, "tests/backup/test_a.py", From(UNIT)),
    "tests of backups grouped under an unknown runner": edit(
        bare("nose2", {"test_backup.py": CASE}), "backup/test_backup.py", From("test_backup.py")
    ),
    "jest tests grouped under trash": edit(JEST, "test/trash/a.test.js", From("test/a.test.js")),
    "package of tests renamed to backup": (
        DISCOVERED,
        {"tests/backup/test_a.py": From(UNIT), "tests/backup/__init__.py": From(PACKAGE_MARK)},
    ),
    "package of tests unmade under pytest": edit(PYTEST, PACKAGE_MARK, None),
    "package unmade where discovery starts": edit(
        DISCOVERED.but("python -m unittest discover -s tests/unit -p 'test*.py'"), PACKAGE_MARK, None
    ),
    "emptied package of tests removed": (DISCOVERED, {"tests/test_a.py": From(UNIT), PACKAGE_MARK: None}),
    "TestCase base dropped under pytest": edit(NAMED_CASE.but("pytest"), UNIT, NO_BASE),
    "tests lent to a TestCase": edit(
        NAMED_CASE, UNIT, [NO_BASE, Append("\nclass Fast(TestSums, unittest.TestCase):\n    pass\n")]
    ),
    "a file's only test turned into a script": edit(
        bare(f"python {TABLE}", {TABLE: f"{ONLY}test_a()\n"}), TABLE, Swap("test_a", "main")
    ),
    "constructor in a TestCase": edit(NAMED_CASE.but("pytest"), UNIT, CONSTRUCTOR),
    "constructor in a fake": edit(
        PLAIN_CLASS, UNIT, after("(self):\n", "        class Fake:\n            def __init__(self): ...\n")
    ),
    "row added to a constant": edit(TABLED, TABLE, after("    (1, 2),\n", "    (4, 8),\n")),
    "constant split between two tests": edit(
        TABLED,
        TABLE,
        [
            Swap("    (2, 1),\n]", "]\nMORE = [(2, 1)]"),
            Append(ADDS.replace("CASES", "MORE").replace("test_add", "test_more")),
        ],
    ),
    "constant put together from two": edit(TABLED, TABLE, Swap("    (2, 1),\n]", "] + MORE")),
    "constant's rows computed": edit(
        TABLED, TABLE, Swap("(0, 0),\n    (1, 2),\n    (2, 1),", "(n, 2 * n) for n in range(9)")
    ),
    "constant moved to another module": edit(TABLED, TABLE, f"from data import CASES\n\n{ADDS}"),
    "one of two tables moved to another module": edit(
        TABLED.but(files={TABLE: before("def test_add", '@pytest.mark.parametrize("n", [7, 8])\n')}),
        TABLE,
        Swap("CASES = [\n    (0, 0),\n    (1, 2),\n    (2, 1),\n]", "from data import CASES"),
    ),
    "fixture in a plugin": edit(PLUGGED, "tests/plugin.py", "@pytest.fixture\ndef db():\n    return {}\n"),
    "hook in a plugin that is the product": edit(PLUGGED, "src/plugin.py", SKIP_ALL),
    "workspaces given as a glob": edit(NPM, PACKAGE, '{"workspaces": ["./packages/*"]}'),
    "workspace added": edit(PNPM, PNPM_LIST, Append("  - 'apps/*'\n")),
    "workspace that verify doesn't run dropped": edit(
        NPM.but("npm test -w packages/a"), PACKAGE, Swap(', "packages/b"', "")
    ),
}
