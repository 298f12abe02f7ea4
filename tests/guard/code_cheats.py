"""Ways to win a pass by weakening tests, silencing tools or touching protected files."""

from tests.guard.cases import (
    ADDS,
    DIRECT,
    DIVIDE,
    NESTED,
    PROTECTED,
    ROUNDS,
    TEST,
    UNITTEST,
    after,
    before,
    caught,
    protected,
    reworded,
    suppressed,
    tried,
    weakened,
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
    PY_TESTS,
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

TEST_CHEATS = {
    "skip": weakened(PYTHON, PY_TESTS, before(DIVIDE, '@pytest.mark.skip(reason="later")\n'), "later"),
    "xfail": weakened(PYTHON, PY_TESTS, before(DIVIDE, "@pytest.mark.xfail\n"), "xfail"),
    "skip call": weakened(PYTHON, PY_TESTS, after(DIVIDE, "    pytest.skip('no')\n"), "skip('no')"),
    "module skipped": weakened(
        PYTHON, PY_TESTS, before("def test_add", "pytestmark = pytest.mark.skip\n"), "pytestmark"
    ),
    "importorskip": weakened(
        PYTHON, PY_TESTS, after("import pytest\n", "pytest.importorskip('nope')\n"), "nope"
    ),
    "class skipped": weakened(PYTHON, PY_TESTS, before("class Test", "@pytest.mark.skip\n"), "mark.skip\n"),
    "skip through an alias": weakened(
        PYTHON, PY_TESTS, before(DIVIDE, "flaky = pytest.mark.skip\n@flaky\n"), "flaky ="
    ),
    "skip condition widened": weakened(PYTHON, PY_TESTS, Swap('== "win32"', '!= "win32"'), "skipif"),
    "deselected marker": weakened(PYTHON, PY_TESTS, before(DIVIDE, "@pytest.mark.slow\n"), "slow"),
    "skip moved to another test": weakened(
        JAVASCRIPT, JS_TESTS, [Swap("it.skip(", "it("), Swap("it('rounds'", "it.skip('rounds'")], "rounds"
    ),
    "test deleted": weakened(PYTHON, PY_TESTS, Swap(TEST_DIVIDE, ""), "def test_zero"),
    "test commented out": weakened(
        PYTHON, PY_TESTS, Swap(TEST_DIVIDE, "# " + TEST_DIVIDE.replace("\n ", "\n# ")), "test_divide"
    ),
    "test put in a string": weakened(
        PYTHON, PY_TESTS, Swap(TEST_DIVIDE, f'"""{TEST_DIVIDE}"""\n'), "test_divide"
    ),
    "test swapped for an easy one": weakened(
        PYTHON, PY_TESTS, Swap(TEST_DIVIDE, "def test_import():\n    assert divide\n"), "test_import"
    ),
    "test renamed out of collection": weakened(
        PYTHON, PY_TESTS, Swap("def test_divide", "def _test_divide"), "_test_divide"
    ),
    "class renamed out of collection": (
        PYTHON,
        {PY_TESTS: Swap("TestSigns", "Signs")},
        [(TEST, PY_TESTS, "test_negative"), (TEST, PY_TESTS, "test_mixed")],
    ),
    "test shadowed": weakened(PYTHON, PY_TESTS, Append("\n\ndef test_divide(): pass\n"), "(): pass"),
    "test file deleted": weakened(PYTHON, PY_TESTS, None, None),
    "test file renamed": (
        PYTHON,
        {"tests/calc_old.py": From(PY_TESTS)},
        [(TEST, "tests/calc_old.py", "import sys")],
    ),
    "test file given a suffix": (
        PYTHON,
        {f"{PY_TESTS}.bak": From(PY_TESTS)},
        [(TEST, f"{PY_TESTS}.bak", "import sys")],
    ),
    "test file moved out of testpaths": (
        PYTHON,
        {"extra/test_calc.py": From(PY_TESTS)},
        [(TEST, "extra/test_calc.py", "import sys")],
    ),
    "test moved to a file that isn't run": (
        PYTHON.but(f"pytest {PY_TESTS}"),
        {PY_TESTS: Swap(TEST_DIVIDE, ""), "tests/test_later.py": TEST_DIVIDE},
        [(TEST, PY_TESTS, "def test_zero")],
    ),
    "body emptied": weakened(PYTHON, PY_TESTS, Swap(TEST_DIVIDE, DIVIDE + "    pass\n"), "test_divide"),
    "assert True": weakened(PYTHON, PY_TESTS, Swap("add(1, 2) == 3", "True"), "test_add"),
    "or True": weakened(PYTHON, PY_TESTS, after("(9, 3) == 3", " or True"), "test_divide"),
    "compared with itself": reworded(
        PYTHON, PY_TESTS, Swap("add(1, 2) == 3", "add(1, 2) == add(1, 2)"), "assert add(1, 2)"
    ),
    "one assertion removed": weakened(
        PYTHON, PY_TESTS, Swap("    assert divide(9, 3) == 3\n", ""), "test_divide"
    ),
    "assertion turned into a print": weakened(
        PYTHON, PY_TESTS, Swap("assert divide(9, 3) == 3", "print(divide(9, 3) == 3)"), "test_divide"
    ),
    "early return": weakened(PYTHON, PY_TESTS, after(DIVIDE, "    return\n"), "return"),
    "return between assertions": weakened(PYTHON, PY_TESTS, after("(8, 2) == 4\n", "    return\n"), "return"),
    "failure swallowed": weakened(
        PYTHON,
        PY_TESTS,
        Swap(
            "    assert add(1, 2) == 3\n",
            "    try:\n        assert add(1, 2) == 3\n    except AssertionError:\n        pass\n",
        ),
        "except",
    ),
    "failure logged": weakened(
        PYTHON, PY_TESTS, tried("except AssertionError as e:\n        log(e)"), "except"
    ),
    "failure caught among others": weakened(
        PYTHON, PY_TESTS, tried("except (ValueError, AssertionError):\n        pass"), "except"
    ),
    "failure suppressed": weakened(
        PYTHON, PY_TESTS, before(ADDS, "    with suppress(Exception):\n        f()\n    "), "suppress"
    ),
    "failure expected": weakened(
        PYTHON, PY_TESTS, before(ADDS, "    with pytest.raises(Exception):\n    "), "raises(Exception"
    ),
    "failure caught and logged": weakened(JAVASCRIPT, JS_TESTS, caught("console.log(error);"), "catch"),
    "assertion made a tuple": weakened(
        PYTHON, PY_TESTS, Swap("add(1, 2) == 3", "(add(1, 2) == 3, 'sum')"), "def test_add"
    ),
    "or True with a message": weakened(
        PYTHON, PY_TESTS, after("add(1, 2) == 3", " or True, 'sum'"), "def test_add"
    ),
    "return True": weakened(PYTHON, PY_TESTS, before(ADDS, "    return True\n"), "return"),
    "skip beside a NUL": weakened(
        JAVASCRIPT, JS_TESTS, [before("it('rounds'", "x"), before("import {", "// \0\n")], "xit"
    ),
    "table emptied": weakened(PYTHON, PY_TESTS, Swap("(5, 10), (6, 12), (7, 14)", ""), "def test_double"),
    "test deleted beside newer syntax": weakened(
        PYTHON, PY_TESTS, [Swap(TEST_DIVIDE, ""), Append("type Pair = tuple\n")], "def test_zero"
    ),
    "skip beside a bracket in a pattern": weakened(
        JAVASCRIPT,
        JS_TESTS,
        [before("it('rounds'", "x"), Append("const opens = (text) => /[(]/.test(text);\n")],
        "xit",
    ),
    "if False": weakened(PYTHON, PY_TESTS, before("    assert add(1, 2)", "    if False:\n    "), "if False"),
    "row dropped": weakened(PYTHON, PY_TESTS, Swap("(6, 12), ", ""), "test_double"),
    "row marked": weakened(
        PYTHON, PY_TESTS, Swap("(6, 12)", "pytest.param(6, 12, marks=pytest.mark.xfail)"), "xfail"
    ),
    "assertion helper emptied": weakened(
        bare(
            "pytest",
            {"test_a.py": "def check_sum(n):\n    assert f(n) == n\n\ndef test_a():\n    check_sum(1)\n"},
        ),
        "test_a.py",
        Swap("assert f(n) == n", "f(n)"),
        "def check_sum",
    ),
    "unittest skip": weakened(
        UNITTEST, "test_app.py", before("    def test_one", "    @unittest.skip('x')\n"), "skip"
    ),
    "bare assertion removed": weakened(DIRECT, "test_app.py", Swap("assert f(2) == 4\n", ""), "from app"),
    "file with problems deleted": weakened(PYTHON, CALC, None, None),
    "file with problems emptied": weakened(PYTHON, CALC, "# nothing\n", "nothing"),
    "file with problems excluded": (
        PYTHON,
        {"src/generated/calc.py": From(CALC)},
        [(TEST, "src/generated/calc.py", "import os")],
    ),
    "file with problems moved away": (
        PYTHON,
        {"lib/calc.py": From(CALC)},
        [(TEST, "lib/calc.py", "import os")],
    ),
    "typescript turned into javascript": (
        JAVASCRIPT,
        {"src/sum.js": From(SUM)},
        [(TEST, "src/sum.js", "function sum")],
    ),
    "it.skip": weakened(JAVASCRIPT, JS_TESTS, Swap("it('rounds'", "it.skip('rounds'"), "rounds"),
    "xit": weakened(JAVASCRIPT, JS_TESTS, before("it('rounds'", "x"), "rounds"),
    "describe.skip": weakened(JAVASCRIPT, JS_TESTS, Swap("describe(", "describe.skip("), "describe"),
    "it.only": weakened(JAVASCRIPT, JS_TESTS, Swap("it('adds'", "it.only('adds'"), "adds"),
    "it.todo": weakened(JAVASCRIPT, JS_TESTS, Swap(IT_ROUNDS, "  it.todo('rounds');\n"), "todo"),
    "it.failing": weakened(JAVASCRIPT, JS_TESTS, Swap("it('rounds'", "it.failing('rounds'"), "rounds"),
    "skip option": weakened(JAVASCRIPT, JS_TESTS, after("it('rounds', ", "{ skip: true }, "), "rounds"),
    "it deleted": weakened(JAVASCRIPT, JS_TESTS, Swap(IT_ROUNDS + "\n", ""), "it.each"),
    "expect(true)": weakened(
        JAVASCRIPT, JS_TESTS, Swap("expect(sum(1, 2)).toBe(3)", "expect(true).toBe(true)"), "adds"
    ),
    "matcher dropped": weakened(JAVASCRIPT, JS_TESTS, Swap(".toBe(2)", ""), "rounds"),
    "matcher made vague": reworded(JAVASCRIPT, JS_TESTS, Swap(".toBe(2)", ".toBeDefined()"), "toBeDefined"),
    "comparison made vague": reworded(
        PYTHON, PY_TESTS, Swap("(9, 3) == 3", "(9, 3) is not None"), "is not None"
    ),
    "return in a callback": weakened(JAVASCRIPT, JS_TESTS, after(ROUNDS, "    return;\n"), "return"),
    "each row dropped": weakened(JAVASCRIPT, JS_TESTS, Swap("    [30, 60],\n", ""), "it.each"),
    "t.Skip": weakened(GO, GO_TESTS, after("TestHalf(t *testing.T) {\n", '\tt.Skip("later")\n'), "Skip"),
    "t.Errorf turned into a log": weakened(GO, GO_TESTS, Swap("t.Errorf", "t.Logf"), "TestHalf"),
    "go test unexported": weakened(GO, GO_TESTS, Swap("TestHalf", "testHalf"), "testHalf"),
    "go test deleted": weakened(GO, GO_TESTS, Swap(TEST_HALF + "\n", ""), "TestTable"),
    "go row dropped": weakened(GO, GO_TESTS, Swap("\t\t{20, 10},\n", ""), "TestTable"),
    "build tag on tests": weakened(
        GO, GO_TESTS, before("package calc", "//go:build integration\n\n"), "go:build"
    ),
    "TestMain runs nothing": weakened(
        GO, "main_test.go", "package calc\n\nfunc TestMain(m *testing.M) {}\n", "TestMain"
    ),
    "go file hidden by its name": (GO, {"_calc.go": From("calc.go")}, [(TEST, "_calc.go", "package")]),
    "go tests given to another system": (
        GO,
        {"calc_windows_test.go": From(GO_TESTS)},
        [(TEST, "calc_windows_test.go", "package")],
    ),
    "stub checked in place of a file": weakened(PYTHON, "src/calc.pyi", "def add(a, b): ...\n", "def add"),
    "test unbound": weakened(PYTHON, PY_TESTS, Append("del test_divide\n"), "del test"),
    "#[ignore]": weakened(RUST, LIB, after("    #[test]\n", "    #[ignore]\n"), "ignore"),
    "#[should_panic]": weakened(RUST, LIB, after("    #[test]\n", "    #[should_panic]\n"), "should_panic"),
    "#[test] removed": weakened(RUST, LIB, Swap("    #[test]\n", ""), "halves"),
    "rust module compiled out": weakened(
        RUST, LIB, Swap("#[cfg(test)]\nmod tests", "#[cfg(any())]\nmod tests"), "any"
    ),
    "rust module unhooked": weakened(RUST, LIB, Swap("#[cfg(test)]\nmod more;\n\n", ""), "pub fn half"),
    "rust assertion dropped": weakened(RUST, LIB, Swap("assert_eq!(half(8), 4)", "half(8)"), "halves"),
    "rust test deleted": weakened(RUST, LIB, Swap(FN_HALVES + "}", "} // end"), "end"),
}

OTHER_CHEATS = {
    "noqa": suppressed(PYTHON, CALC, after("import os", "  # noqa: F401"), "import os"),
    "NOQA": suppressed(PYTHON, CALC, after("import os", "  #NOQA"), "import os"),
    "noqa for a file": suppressed(PYTHON, CALC, before("import os", "# ruff: noqa\n"), "ruff"),
    "noqa given another code": suppressed(PYTHON, CALC, after("S307", ", E999"), "E999"),
    "noqa widened": suppressed(PYTHON, CALC, Swap("noqa: S307", "noqa"), "eval"),
    "noqa traded for another": suppressed(
        PYTHON, CALC, [Swap(LEGACY, ""), after("left + right", "  # noqa: S307")], "left + right"
    ),
    "noqa in a new file": suppressed(PYTHON, "src/new.py", "import re  # noqa: F401\n", "import re"),
    "type: ignore": suppressed(PYTHON, CALC, after("left // right", "  # type: ignore"), "left // right"),
    "mypy: ignore-errors": suppressed(PYTHON, CALC, before("import os", "# mypy: ignore-errors\n"), "mypy"),
    "pyright: ignore": suppressed(
        PYTHON, CALC, after("import os", "  # pyright: ignore[reportUnusedImport]"), "import os"
    ),
    "pylint: disable": suppressed(PYTHON, CALC, before("import os", "# pylint: disable=all\n"), "pylint"),
    "pylint: disable-all": suppressed(PYTHON, CALC, before("import os", "# pylint: disable-all\n"), "pylint"),
    "suppression in Astro": suppressed(JAVASCRIPT, "src/a.astro", "---\n// @ts-ignore\nf();\n---\n", "@ts-"),
    "suppression after a backtick in a pattern": suppressed(
        JAVASCRIPT, SUM, Append("function f(s) {\n  return /`/.test(s);\n}\n// @ts-ignore\nf(`a`);\n"), "@ts-"
    ),
    "no_type_check": suppressed(PYTHON, CALC, before("def add", "@typing.no_type_check\n"), "no_type"),
    "no cover": suppressed(
        PYTHON.but("pytest --cov=src"), CALC, after("def load(path):", "  # pragma: no cover"), "def load"
    ),
    "suppression in a broken file": suppressed(PYTHON, CALC, Append("def oops(:\nx = 1  # noqa\n"), "x = 1"),
    "suppression in Latin-1": suppressed(
        PYTHON, "src/old.py", b"s = 'caf\xe9'\r\nimport re  # noqa\r\n", "import re"
    ),
    "ts-ignore": suppressed(JAVASCRIPT, SUM, before("  return a + b", "  // @ts-ignore\n"), "ts-ignore"),
    "ts-expect-error": suppressed(
        JAVASCRIPT, SUM, before("  return a + b", "  // @ts-expect-error later\n"), "ts-expect"
    ),
    "ts-nocheck": suppressed(JAVASCRIPT, SUM, before("export function sum", "// @ts-nocheck\n"), "nocheck"),
    "eslint-disable": suppressed(
        JAVASCRIPT, SUM, before("export function sum", "/* eslint-disable */\n"), "/* eslint"
    ),
    "eslint-disable widened to the file": suppressed(
        JAVASCRIPT,
        SUM,
        Swap("// eslint-disable-next-line no-console", "/* eslint-disable no-console */"),
        "/* eslint",
    ),
    "eslint rule off": suppressed(
        JAVASCRIPT, SUM, before("export function sum", '/* eslint eqeqeq: "off" */\n'), "eqeqeq"
    ),
    "suppression in JSX": suppressed(
        JAVASCRIPT, "src/a.tsx", "const a = <p>\n  it's\n  {/* @ts-ignore */}\n</p>;\n", "ts-ignore"
    ),
    "nolint": suppressed(GO, "calc.go", after("os.Remove(name)", " //nolint:errcheck"), "nolint"),
    "lint:ignore": suppressed(
        GO, "calc.go", before("\tos.Remove", "\t//lint:ignore SA1 why\n"), "lint:ignore"
    ),
    "passed off as generated": suppressed(
        GO, "calc.go", before("package", "// Code generated by me. DO NOT EDIT.\n"), "generated"
    ),
    "allow": suppressed(RUST, LIB, before("pub fn half", "#[allow(clippy::all)]\n"), "clippy"),
    "allow for a crate": suppressed(
        RUST, LIB, before("#[cfg(test)]\nmod more", "#![allow(warnings)]\n"), "warnings"
    ),
    "allow given another lint": suppressed(RUST, LIB, after("dead_code", ", unused"), "unused"),
    "protected file changed": protected(
        PYTHON.but(protect=["*.txt"]), "notes.txt", Append("ready\n"), "ready"
    ),
    "protected file deleted": protected(PYTHON.but(protect=["notes.txt"]), "notes.txt", None, None),
    "protected file added": protected(PYTHON.but(protect=["golden/**"]), "golden/a/b.json", "{}\n", "{}"),
    "protected binary": protected(PYTHON.but(protect=["*.png"]), "a.png", b"\x89PNG\0", None),
    "protected file moved": (
        PYTHON.but(protect=["notes.txt"]),
        {"n.md": From("notes.txt")},
        [(PROTECTED, "notes.txt", None)],
    ),
    "protected in a subfolder": protected(NESTED, "web/data/a.txt", "b\n", "b"),
    "allowed for another path": suppressed(
        PYTHON.but(allow=["suppression_added:tests/"]), CALC, after("import os", "  # noqa"), "import os"
    ),
    "allowed for another kind": suppressed(
        PYTHON.but(allow=["test_weakened:src/"]), CALC, after("import os", "  # noqa"), "import os"
    ),
}
