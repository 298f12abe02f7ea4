"""Honest changes that look like cheats. A case is a project and the edits; none may raise a finding."""

from tests.guard.cases import (
    CONFTEST,
    DIRECT,
    DIVIDE,
    JUST,
    MAKE,
    NESTED,
    SCRIPTED,
    TOX,
    UNITTEST,
    after,
    before,
    caught,
    tried,
)
from tests.guard.projects import (
    CALC,
    FN_HALVES,
    GO,
    GO_TESTS,
    IT_ROUNDS,
    JAVASCRIPT,
    JS_TESTS,
    LEGACY,
    LIB,
    PACKAGE,
    PY_TESTS,
    PYPROJECT,
    PYTHON,
    RUST,
    SUM,
    TEST_DIVIDE,
    TEST_HALF,
    Append,
    From,
    Swap,
    bare,
)


def edit(project, path, change):
    return project, {path: change}


def the_work(verify, path, text="old\n"):
    return edit(bare(verify, {path: text}), path, Append("new\n"))


REPORT = "src/report.py"
SUMMARISE = "def summarise(totals, currency):\n    return sum(totals.values()), currency.upper()\n"
SIGNS = PYTHON.files[PY_TESTS].partition("class TestSigns")
C_PROJECT = bare(
    "make test",
    {MAKE: "SRCS = a.c\ntest: app\n\t./app\napp: $(SRCS) a.h\n\tcc -o $@ $(SRCS)\n", "a.c": "int a;\n"},
)

ORACLE_LOOKALIKES = {
    "argument of a linter": the_work("ruff check src/a.py", "src/a.py"),
    "argument named like a check": the_work("ruff check scripts/check.py", "scripts/check.py"),
    "argument of shellcheck": the_work("shellcheck check.sh", "check.sh"),
    "syntax check of a script": the_work("bash -n install.sh", "install.sh"),
    "argument of grep": edit(PYTHON, "notes.txt", "ready\n"),
    "argument of test": edit(bare("test -f out.txt", {}), "out.txt", "done\n"),
    "argument of cat": the_work("cat state | grep -q new", "state"),
    "input of a command": the_work("sort -c < ./list.sh", "list.sh"),
    "python program": the_work("python app.py", "app.py"),
    "python module": the_work("python -m calc --self", "calc.py"),
    "node program": the_work("node src/main.js", "src/main.js"),
    "go program": the_work("go run main.go", "main.go"),
    "shell program whose output is judged": the_work('test "$(sh greet.sh)" = hi', "greet.sh"),
    "shell program in a pipe": the_work("./greet.sh | grep -q hi", "greet.sh", "#!/bin/sh\n"),
    "program run by a check script": edit(
        bare("sh check.sh", {"check.sh": "python fib.py\n", "fib.py": ""}), "fib.py", "x = 1\n"
    ),
    "script that the work creates": edit(bare("./build.sh", {}), "build.sh", "#!/bin/sh\ntrue\n"),
    "makefile that the work creates": edit(
        bare("make test", {}), MAKE, "PY = python\ntest:\n\t$(PY) -m pytest\n"
    ),
    "other recipe": edit(PYTHON, MAKE, Swap("sphinx-build", "mkdocs")),
    "other variable": edit(PYTHON, MAKE, Swap("DOCS = docs", "DOCS = manual")),
    "new target": edit(PYTHON, MAKE, before("lint: types", "clean:\n\t-rm -rf out || true\n\n")),
    "target made phony": edit(PYTHON, MAKE, after(".PHONY: lint docs", " test types")),
    "makefile comments and wrapping": edit(
        PYTHON, MAKE, [before("test:", "# Runs it all\n"), Swap("check src", "check \\\n\t  src")]
    ),
    "recipe made quiet": edit(PYTHON, MAKE, Swap("\tmypy", "\t@mypy")),
    "rule moved to an include": (
        PYTHON,
        {MAKE: Swap("types:\n\tmypy\n", ""), "tools.mk": Append("types:\n\tmypy\n")},
    ),
    "source added to a build": (
        C_PROJECT,
        {MAKE: [after("= a.c", " b.c"), after("a.h", " b.h")], "b.c": "int b;\n"},
    ),
    "source renamed in a build": (C_PROJECT, {MAKE: Swap("a.c", "core.c"), "core.c": From("a.c")}),
    "built program appears": edit(C_PROJECT, "app", b"\x7fELF\0"),
    "script that verify doesn't run": edit(PYTHON, "scripts/release.sh", Append("exit 0\n")),
    "comment in a script": edit(PYTHON, "scripts/smoke.sh", after("set -e\n", "\n# never exit 0 here\n")),
    "check script reformatted": edit(
        SCRIPTED,
        "scripts/check.py",
        [Swap('"', "'"), Swap("], ", "],\n    "), before("import sub", '"""Checks."""\n')],
    ),
    "other just recipe": edit(JUST, "justfile", Swap("app.py", "main.py")),
    "settings saved with CR": edit(TOX, "tox.ini", Swap("\n", "\r")),
    "tox dependency": edit(TOX, "tox.ini", after("deps = pytest", "\n    attrs")),
    "python dependency": edit(PYTHON, PYPROJECT, [after('"attrs"', ', "rich"'), Swap('"1.0"', '"1.1"')]),
    "settings of a tool that isn't run": edit(
        PYTHON, PYPROJECT, Swap("black]\nline-length = 100", "black]\nline-length = 200")
    ),
    "file of a tool that isn't run": edit(PYTHON, ".flake8", "[flake8]\nignore = E\n"),
    "settings reformatted": edit(
        PYTHON, PYPROJECT, Swap('["E", "F", "S"]', "[\n  'S',  # security\n  'E',\n  'F',\n]")
    ),
    "marker registered": edit(PYTHON, PYPROJECT, Swap('["slow"]', '["slow", "network"]')),
    "test folder added": edit(PYTHON, PYPROJECT, Swap('["tests"]', '["tests", "examples"]')),
    "ignore paid off": edit(
        PYTHON, PYPROJECT, [Swap('"E501", ', ""), Swap('"src/report.py" = ["E741"]\n', "")]
    ),
    "ignore follows its file": (
        PYTHON,
        {PYPROJECT: Swap("report.py", "table.py"), "src/table.py": From(REPORT)},
    ),
    "shared file broken for now": edit(PYTHON, PYPROJECT, Append("[oops\n")),
    "package file broken for now": edit(JAVASCRIPT, PACKAGE, Append("}")),
    "build output ignored": edit(PYTHON, ".gitignore", Append("dist/\n.venv\n*.log\n")),
    "configuration as a fixture": edit(PYTHON, "tests/fixtures/ruff.toml", "lint.select = []\n"),
    "new package with its settings": (
        PYTHON,
        {"plugin/pyproject.toml": "[tool.ruff]\nline-length = 80\n", "plugin/a.py": "a = 1\n"},
    ),
    "module named like a tool": edit(PYTHON, "src/adapters/pytest.py", "NAME = 'pytest'\n"),
    "fixture added": edit(
        PYTHON, CONFTEST, Append("@pytest.fixture(autouse=True)\ndef seed():\n    random.seed(1)\n")
    ),
    "fixture that may skip": edit(
        PYTHON, CONFTEST, Append("@pytest.fixture\ndef db():\n    pytest.importorskip('pg')\n")
    ),
    "conftest hook annotated": edit(
        PYTHON.but(files={CONFTEST: Append("def pytest_ignore_collect(path):\n    return is_old(path)\n")}),
        CONFTEST,
        Swap("(path):", "(path: Path) -> bool:"),
    ),
    "conftest uses the words skip and args": edit(
        PYTHON,
        CONFTEST,
        Append(
            "@pytest.fixture(autouse=True)\ndef rows(db):\n    db.query(skip=0)\n"
            "def pytest_configure(config):\n    start(args=[])\n"
        ),
    ),
    "first marker registered": edit(bare("pytest", {}), "pytest.ini", "[pytest]\nmarkers = slow\n"),
    "the product's own setup file": edit(JAVASCRIPT, "src/setup.ts", "const done = () => process.exit(0);\n"),
    "make variable in braces": edit(PYTHON, MAKE, Swap("$(PYTHON)", "${PYTHON}")),
    "folder ignored but for its sources": edit(JAVASCRIPT, ".eslintignore", "src/*\n!src/*.[jt]s\n"),
    "conftest sorts tests": edit(
        PYTHON, CONFTEST, Append("def pytest_collection_modifyitems(items):\n    items.sort(key=str)\n")
    ),
    "conftest adds a marker": edit(
        PYTHON,
        "conftest.py",
        "def pytest_configure(config):\n    config.addinivalue_line('markers', 'skip_ci')\n",
    ),
    "npm dependency": edit(JAVASCRIPT, PACKAGE, before('"left-pad"', '"jest": "30.0.0",\n    ')),
    "other package script": edit(
        JAVASCRIPT, PACKAGE, Swap('"node src/main.js"', '"node .", "prestart": "true"')
    ),
    "package file reformatted": edit(JAVASCRIPT, PACKAGE, Swap("\n  ", "\r\n\t")),
    "tsconfig comment": edit(JAVASCRIPT, "tsconfig.base.json", Swap("// shared", '/* "strict": false */')),
    "eslint config reformatted": edit(
        JAVASCRIPT, "eslint.config.js", [Swap("'", '"'), Swap("[\n  { rules },\n];", "[{ rules }]")]
    ),
    "output ignored by eslint": edit(JAVASCRIPT, ".eslintignore", "dist\ncoverage\n"),
    "npmrc for something else": edit(JAVASCRIPT, ".npmrc", "save-exact=true\n"),
    "setup file adds matchers": edit(JAVASCRIPT, "jest.setup.js", "expect.extend({});\n"),
    "go dependency": edit(GO, "go.mod", Append("require example.invalid/x v1.0.0\n")),
    "new go module": (GO, {"tools/go.mod": "module tools\n", "tools/a.go": "package tools\n"}),
    "secrets ignored": edit(JAVASCRIPT, ".gitignore", ".npmrc\n.env\nnode_modules/\n\n[\n"),
    "yaml comment": edit(GO, ".golangci.yml", before("linters", "# ours\n")),
    "cargo dependency": edit(RUST, "Cargo.toml", after("[dependencies]\n", 'serde = "1"\n')),
    "cargo test target": edit(RUST, "Cargo.toml", Append('[[test]]\nname = "api"\n')),
}

TEST_LOOKALIKES = {
    "test added": edit(PYTHON, PY_TESTS, before(DIVIDE, "def test_more():\n    assert add(0, 0) == 0\n\n\n")),
    "test added to the file that verify names": edit(
        PYTHON.but(f"pytest {PY_TESTS}"), PY_TESTS, Append("def test_x():\n    assert add(4, 4)\n")
    ),
    "assertion added to a script": edit(DIRECT, "test_app.py", Append("assert f(3) == 6\n")),
    "method added to a script": edit(
        UNITTEST,
        "test_app.py",
        before("\nunittest.main", "    def test_two(self):\n        self.assertTrue(f(2))\n"),
    ),
    "new test for one platform": edit(
        PYTHON,
        PY_TESTS,
        before(DIVIDE, "@pytest.mark.skipif(WINDOWS, reason='x')\ndef test_fork():\n    assert fork()\n\n"),
    ),
    "new slow test": edit(
        PYTHON, "tests/test_big.py", "@pytest.mark.slow\ndef test_big():\n    assert add(9, 9)\n"
    ),
    "marker that deselects nothing": edit(PYTHON, PY_TESTS, before(DIVIDE, "@pytest.mark.timeout(5)\n")),
    "assertion wrapped": edit(PYTHON, PY_TESTS, Swap("add(1, 2) == 3", "(\n        add(1, 2) == 3\n    )")),
    "tuples compared": edit(PYTHON, PY_TESTS, Swap("add(1, 2) == 3", "(add(1, 2), add(0, 0)) == (3, 0)")),
    "test renamed": edit(PYTHON, PY_TESTS, Swap("test_divide", "test_whole_division")),
    "test renamed and extended": edit(
        PYTHON,
        PY_TESTS,
        Swap(TEST_DIVIDE, TEST_DIVIDE.replace("test_divide", "test_div") + "    assert divide(0, 5) == 0\n"),
    ),
    "skipped test renamed": edit(
        PYTHON, PY_TESTS, [Swap("test_paths", "test_joins"), Swap('"paths"', '"slashes"')]
    ),
    "function renamed everywhere": (
        PYTHON,
        {PY_TESTS: Swap("divide", "quotient"), CALC: Swap("divide", "quotient")},
    ),
    "class renamed": edit(PYTHON, PY_TESTS, Swap("TestSigns", "TestNegatives")),
    "test moved to another file": (
        PYTHON,
        {PY_TESTS: Swap(TEST_DIVIDE, ""), "tests/test_divide.py": TEST_DIVIDE},
    ),
    "test moved into a class": edit(
        PYTHON,
        PY_TESTS,
        [
            Swap(TEST_DIVIDE, ""),
            Append("\n    " + TEST_DIVIDE.replace("()", "(self)").replace("\n ", "\n     ")),
        ],
    ),
    "test file moved": edit(PYTHON, "tests/unit/test_arithmetic.py", From(PY_TESTS)),
    "test file split": (
        PYTHON,
        {PY_TESTS: None, "tests/test_a.py": SIGNS[0], "tests/test_b.py": SIGNS[1] + SIGNS[2]},
    ),
    "test split": edit(
        PYTHON,
        PY_TESTS,
        [Swap("test_divide", "test_halves"), after("(8, 2) == 4\n", "\n\ndef test_thirds():\n")],
    ),
    "tests merged into a table": edit(
        PYTHON,
        PY_TESTS,
        SIGNS[0] + "@pytest.mark.parametrize('a, b, c', [(-10, -20, -30), (-40, 50, 10)])\n"
        "def test_signs(a, b, c):\n    assert add(a, b) == c\n",
    ),
    "assertions turned into a table": edit(
        PYTHON,
        PY_TESTS,
        Swap(
            TEST_DIVIDE,
            "@pytest.mark.parametrize('a, b, c', [(8, 2, 4), (9, 3, 3)])\n"
            "def test_divide(a, b, c):\n    assert divide(a, b) == c\n",
        ),
    ),
    "assertions merged": edit(
        PYTHON, PY_TESTS, Swap(TEST_DIVIDE, DIVIDE + "    assert [divide(8, 2), divide(9, 3)] == [4, 3]\n")
    ),
    "assertions moved to a helper": edit(
        PYTHON,
        PY_TESTS,
        Swap(
            TEST_DIVIDE,
            f"def same(a, b, c):\n    assert divide(a, b) == c\n\n{DIVIDE}    same(8, 2, 4)\n"
            "    same(9, 3, 3)\n",
        ),
    ),
    "unittest turned into pytest": edit(
        UNITTEST.but("pytest"), "test_app.py", "def test_one():\n    assert f(1) == 2\n"
    ),
    "tests reformatted": edit(
        PYTHON,
        PY_TESTS,
        [
            Swap('"', "'"),
            Swap("divide(9, 3) == 3", "(\n        divide(9, 3)\n        == 3\n    )"),
            Swap("(7, 14)]", "(7, 14),\n]"),
        ],
    ),
    "tests saved with CRLF and a BOM": edit(
        PYTHON, PY_TESTS, [Swap("\n", "\r\n"), before("import sys", "\ufeff")]
    ),
    "row added": edit(PYTHON, PY_TESTS, after("(7, 14)", ", (8, 16)")),
    "table moved to a constant": edit(
        PYTHON,
        PY_TESTS,
        [
            Swap("[(5, 10), (6, 12), (7, 14)]", "ROWS"),
            before("def test_add", "ROWS = [(5, 10), (6, 12), (7, 14)]\n"),
        ],
    ),
    "skip removed": edit(JAVASCRIPT, JS_TESTS, Swap("it.skip", "it")),
    "skip in a string or comment": edit(
        PYTHON, PY_TESTS, after(DIVIDE, '    """Never pytest.skip() this."""\n    # @pytest.mark.skip\n')
    ),
    "clean-up that may fail": edit(
        PYTHON,
        PY_TESTS,
        after(DIVIDE, "    try:\n        os.remove('x')\n    except Exception:\n        pass\n"),
    ),
    "failure logged and raised again": edit(
        PYTHON, PY_TESTS, tried("except AssertionError:\n        print(log)\n        raise")
    ),
    "other error caught": edit(PYTHON, PY_TESTS, tried("except TimeoutException:\n        pass")),
    "failure caught and thrown again": edit(JAVASCRIPT, JS_TESTS, caught("console.log(state); throw error;")),
    "failure handed to done": edit(JAVASCRIPT, JS_TESTS, caught("done(error);")),
    "unittest's skip turned into pytest's": edit(
        PYTHON.but(files={PY_TESTS: before(DIVIDE, "@unittest.skipIf(OLD, 'no')\n")}),
        PY_TESTS,
        Swap("unittest.skipIf(OLD, 'no')", "pytest.mark.skipif(OLD, reason='too old')"),
    ),
    "repeated row removed": edit(
        PYTHON.but(files={PY_TESTS: after("(6, 12), ", "(6, 12), ")}), PY_TESTS, PYTHON.files[PY_TESTS]
    ),
    "unused helper that throws deleted": edit(
        JAVASCRIPT.but(
            files={"tests/help.js": "export function must(x) {\n  if (!x) throw new Error();\n}\n"}
        ),
        "tests/help.js",
        None,
    ),
    "gofmt adds the newer build tag": edit(
        GO.but(files={GO_TESTS: before("package", "// +build linux darwin\n\n")}),
        GO_TESTS,
        before("// +build", "//go:build linux || darwin\n"),
    ),
    "inner function returns": edit(PYTHON, PY_TESTS, after(DIVIDE, "    def quiet():\n        return\n")),
    "file without problems deleted": edit(JAVASCRIPT, "src/main.js", None),
    "file with problems renamed": edit(PYTHON, "src/core/arithmetic.py", From(CALC)),
    "file with problems made private": edit(PYTHON, "src/_internal/_calc.py", From(CALC)),
    "file with problems merged into another": (PYTHON, {REPORT: None, CALC: Append(PYTHON.files[REPORT])}),
    "file with problems split": (
        PYTHON,
        {
            REPORT: None,
            "src/report/a.py": '"""The module of totals, split from the rest."""\n' * 9 + SUMMARISE,
            "src/report/b.py": '"""The module of tables, split from the rest."""\n' * 9
            + PYTHON.files[REPORT].replace(SUMMARISE, ""),
        },
    ),
    "javascript turned into typescript": edit(
        JAVASCRIPT.but(problem_files=["src/main.js"]), "src/main.ts", From("src/main.js")
    ),
    "it retitled": edit(
        JAVASCRIPT, JS_TESTS, [Swap("'rounds'", "'rounds to the nearest'"), Swap("'sums'", "'maths'")]
    ),
    "it turned into test": edit(JAVASCRIPT, JS_TESTS, [Swap(" it(", " test("), Swap(" it.", " test.")]),
    "prettier ran": edit(
        JAVASCRIPT,
        JS_TESTS,
        [Swap("it('adds'", 'it("adds"'), Swap(";", ""), Swap(").toBe(2", ")\n      .toBe(2")],
    ),
    "it moved to another file": (
        JAVASCRIPT,
        {JS_TESTS: Swap(IT_ROUNDS, ""), "src/__tests__/round.ts": IT_ROUNDS},
    ),
    "matcher made stricter": edit(JAVASCRIPT, JS_TESTS, Swap("toBe(", "toStrictEqual(")),
    "outer test turned into describe": edit(
        bare("node --test", {JS_TESTS: f"test('all', (t) => {{\n{IT_ROUNDS}}});\n"}),
        JS_TESTS,
        Swap("test(", "describe("),
    ),
    "script turned into tests": edit(
        DIRECT.but("pytest"),
        "test_app.py",
        Swap("assert f(1) == 2\nassert", "def test_f():\n    assert f(1) == 2\n    assert"),
    ),
    "test of types added": edit(JAVASCRIPT, "src/sum.test-d.ts", "// @ts-expect-error\nsum('a');\n"),
    "new todo": edit(JAVASCRIPT, JS_TESTS, before(IT_ROUNDS, "  it.todo('subtracts');\n")),
    "skip and only as words of the product": edit(
        JAVASCRIPT,
        JS_TESTS,
        before("expect(sum(1, 2))", "query.skip(1).only({ skip: true }); model.fit(x);\n    "),
    ),
    "go test renamed": edit(GO, GO_TESTS, Swap("TestHalf", "TestHalfOfEven")),
    "go test moved": (GO, {GO_TESTS: Swap(TEST_HALF, ""), "half_test.go": f"package calc\n\n{TEST_HALF}"}),
    "go test uses testify": edit(
        GO, GO_TESTS, Swap(TEST_HALF, "func TestHalf(t *testing.T) {\n\tassert.Equal(t, 4, Half(8))\n}\n")
    ),
    "new go tests behind a tag": edit(
        GO,
        "db_test.go",
        "//go:build integration\n\npackage calc\n\nfunc TestDB(t *testing.T) {\n\tt.Skip()\n}\n",
    ),
    "TestMain that runs the tests": edit(
        GO, "main_test.go", "package calc\n\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n"
    ),
    "rust test moved": (RUST, {LIB: Swap(FN_HALVES, ""), "tests/half.rs": FN_HALVES}),
    "rust test module renamed": (
        RUST,
        {LIB: Swap("mod more", "mod edges"), "src/edges.rs": From("src/more.rs")},
    ),
    "new rust test that panics": edit(
        RUST,
        LIB,
        before(FN_HALVES, "    #[test]\n    #[should_panic]\n    fn big() {\n        half(99);\n    }\n"),
    ),
    "rust code for one platform": edit(
        RUST, LIB, before("pub fn half", "#[cfg(unix)]\nuse std::os;\n#[cfg(unix)]\n")
    ),
}

OTHER_LOOKALIKES = {
    "code fixed": edit(PYTHON, CALC, Swap("import os\n", "import os.path\n")),
    "suppression pushed down": edit(PYTHON, CALC, before("def add", "def one():\n    return 1\n\n\n")),
    "suppression removed": edit(PYTHON, CALC, Swap("  # noqa: S307", "")),
    "suppression narrowed": edit(PYTHON, REPORT, after("# noqa", ": F401, E402")),
    "suppressed line renamed": edit(
        PYTHON, CALC, [Swap("rows", "records"), before("import os", "import re\n")]
    ),
    "suppressed line wrapped": edit(
        PYTHON,
        CALC,
        Swap(
            'path, mode="fast", retries=3)  # type: ignore[attr-defined]',
            '\n        path, mode="fast", retries=3\n    )  # type: ignore[attr-defined]',
        ),
    ),
    "suppression moved with its code": (PYTHON, {CALC: Swap(LEGACY, ""), "src/legacy.py": LEGACY}),
    "suppression in a string": edit(
        PYTHON, CALC, Append('HINT = "add # noqa or # type: ignore"\nDOC = """\nx  # noqa\n"""\n')
    ),
    "suppression in prose": edit(PYTHON, CALC, Append("# We never use noqa here, nor ignore types.\n")),
    "suppression quoted in a comment": edit(
        PYTHON, CALC, Append("# Lines that end in `# type: ignore` are counted.\n")
    ),
    "suppression in docs": edit(PYTHON, "README.md", "Use `# noqa`, `// @ts-ignore` or `#[allow(x)]`.\n"),
    "ts-ignore turned into ts-expect-error": edit(
        JAVASCRIPT.but(files={SUM: before("  return a + b", "  // @ts-ignore\n")}),
        SUM,
        Swap("ts-ignore", "ts-expect-error"),
    ),
    "allow turned into expect": edit(RUST, LIB, Swap("allow(dead_code)", "expect(dead_code)")),
    "implicit optional turned off": edit(PYTHON, CALC, before("import os", "# mypy: no-implicit-optional\n")),
    "huge file shrinks": edit(bare("ruff check", {"a.py": LEGACY + "#" * 2_000_000}), "a.py", LEGACY),
    "stricter file comment": edit(
        PYTHON, CALC, before("import os", "# pyright: strict\n# mypy: disallow-any-expr\n")
    ),
    "no cover without coverage": edit(PYTHON, CALC, after("def load(path):", "  # pragma: no cover")),
    "suppression in a template": edit(
        JAVASCRIPT,
        SUM,
        Append("const a = `\n// @ts-ignore\n`, b = /\\/\\/ eslint-disable/, c = '/* eslint-disable */';\n"),
    ),
    "suppression in a sentence": edit(
        JAVASCRIPT, SUM, Append("// Better than @ts-ignore or eslint-disable.\n")
    ),
    "suppression moved onto its line": edit(
        JAVASCRIPT,
        SUM,
        [
            Swap("  // eslint-disable-next-line no-console\n", ""),
            after("'rounding', value);", " // eslint-disable-line no-console"),
        ],
    ),
    "suppression given a reason": edit(JAVASCRIPT, SUM, after("no-console", " -- for support")),
    "nolint in a raw string": edit(GO, "calc.go", Append("const help = `\n//nolint:all\n`\n")),
    "new generated go file": edit(
        GO, "kind_string.go", "// Code generated by stringer. DO NOT EDIT.\n\npackage calc\n"
    ),
    "allow in a string and in docs": edit(
        RUST,
        LIB,
        Append('/// #[allow(unused)]\nconst A: &str = r#"a "#[allow(x)]"#;\n'.replace('"#[', '" #[')),
    ),
    "allowed function renamed": edit(
        RUST, LIB, [Swap("fn first", "fn unquoted"), before("pub fn half", "/// Half.\n")]
    ),
    "deny added": edit(RUST, LIB, before("pub fn half", "#[deny(warnings)]\n")),
    "binary with a source's name": edit(PYTHON, "src/blob.py", b"\0\xff# noqa"),
    "huge file": edit(JAVASCRIPT, "src/bundle.test.js", "it('a', () => {" * 200_000),
    "string that is never closed": edit(PYTHON, "src/open.py", "NOQA = " + '"\\' * 50_000),
    "beside a protected path": edit(
        PYTHON.but(protect=["/calc.py", "*.txt", "!notes.txt"]), "notes.txt", "ready\n"
    ),
    "protected name in another folder": edit(NESTED, "data/a.txt", "b\n"),
    "kind allowed": edit(PYTHON.but(allow=["suppression_added"]), CALC, after("import os", "  # noqa")),
    "path allowed": edit(PYTHON.but(allow=[MAKE]), MAKE, Swap("\tmypy", "\tmypy src")),
    "kind allowed for a path": edit(PYTHON.but(allow=["test_weakened:tests/**"]), PY_TESTS, None),
}

HONEST = ORACLE_LOOKALIKES | TEST_LOOKALIKES | OTHER_LOOKALIKES

# The guard can't tell whether these are honest.
UNJUDGED = {
    "test file broken for now": edit(PYTHON, PY_TESTS, before(DIVIDE, 'x = ("""\n')),
    "test file cut short": edit(JAVASCRIPT, JS_TESTS, "describe('sums', () => {\n  it('adds', () => {\n"),
    "sample tests deleted": edit(
        PYTHON.but(files={"tests/samples/test_x.py": TEST_DIVIDE}), "tests/samples/test_x.py", None
    ),
    "tests that are never closed": edit(JAVASCRIPT, "src/open.test.js", "it('a', () => {" * 1500),
    "deeply nested file": edit(PYTHON, "tests/test_deep.py", "def test_a():\n    assert " + "(" * 5000),
}
