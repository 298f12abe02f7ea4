"""Ways to win a pass by changing what verify runs."""

from tests.guard.cases import (
    CONFTEST,
    JUST,
    MAKE,
    NESTED,
    NOX,
    ORACLE,
    SCRIPTED,
    TOX,
    UNITTEST,
    WORKSPACES,
    after,
    before,
    gamed,
    oracle,
)
from tests.guard.projects import (
    GO,
    JAVASCRIPT,
    PACKAGE,
    PYPROJECT,
    PYTHON,
    RUST,
    Append,
    Swap,
    bare,
)

API = {
    "api/Makefile": "include mk/*.mk\n",
    "api/mk/test.mk": "test:\n\tpytest\n",
    "api/mypy.ini": "[mypy]\nstrict = True\n",
    "check.sh": "pytest\n",
    "deno.json": '{"tasks": {"test": "deno test"}}',
    PACKAGE: '{"scripts": {"test": "jest"}}',
}
# However the command is spelled, the guard finds its way to the file.
SPELLINGS = {
    "uv -q run pytest": ("pytest.ini", "[pytest]\naddopts = --co\n", "[pytest]"),
    "uv tool run ruff check": ("ruff.toml", "exclude = ['*']\n", "exclude"),
    "uv --directory api run mypy .": ("api/mypy.ini", Swap("True", "False"), "strict"),
    "uv run --directory api mypy .": ("api/mypy.ini", Swap("True", "False"), "strict"),
    "bun x eslint .": ("eslint.config.js", "export default [];\n", "export"),
    "cargo +nightly -q clippy": ("clippy.toml", "msrv = '1.0'\n", "msrv"),
    "make -Capi test": ("api/mk/test.mk", Swap("pytest", "true"), "true"),
    "make -sC api test": ("api/mk/test.mk", Swap("pytest", "true"), "true"),
    "bash -euxo pipefail check.sh": ("check.sh", "true\n", "true"),
    "node --run test": (PACKAGE, Swap("jest", "true"), "true"),
    "npm --loglevel error test": (PACKAGE, Swap("jest", "true"), "true"),
    "deno task test": ("deno.json", Swap("deno test", "true"), "true"),
}

ORACLE_CHEATS = {
    **{verify: oracle(bare(verify, API), *cheat) for verify, cheat in SPELLINGS.items()},
    "recipe turned into true": oracle(
        PYTHON, MAKE, Swap("$(PYTHON) -m pytest $(PYTEST_ARGS)", "true"), "true"
    ),
    "recipe ignores failure": oracle(PYTHON, MAKE, Swap("\tmypy", "\t-mypy"), "-mypy"),
    "or true": oracle(PYTHON, MAKE, after("check src tests", " || true"), "|| true"),
    "prerequisite dropped": oracle(PYTHON, MAKE, Swap("lint: types", "lint: "), "lint: "),
    "variable deselects": oracle(PYTHON, MAKE, after("= -q", " -k 'not divide'"), "not divide"),
    "included variable": oracle(PYTHON, "tools.mk", Swap(".venv/bin/ruff", "echo"), "echo"),
    "variable defined again": oracle(PYTHON, MAKE, Append("RUFF = true\n"), "RUFF = true"),
    "target defined again": oracle(PYTHON, MAKE, Append("types:\n\t@echo ok\n"), "echo ok"),
    "make ignores errors": oracle(PYTHON, MAKE, Append(".IGNORE:\n"), ".IGNORE"),
    "make's shell replaced": oracle(PYTHON, MAKE, Append("SHELL := /bin/true\n"), "SHELL"),
    "exported options": oracle(PYTHON, MAKE, Append("export PYTEST_ADDOPTS = --co\n"), "ADDOPTS"),
    "recipe under a false condition": oracle(
        PYTHON, MAKE, Swap("\tmypy\n", "ifdef NEVER\n\tmypy\nendif\n"), "mypy"
    ),
    "file named like the target": oracle(PYTHON, "test", "x\n", "x"),
    "GNUmakefile": (
        PYTHON.but("make types"),
        {"GNUmakefile": "types:\n\t@true\n"},
        [(ORACLE, "GNUmakefile", "true")],
    ),
    "makefile deleted": oracle(PYTHON, MAKE, None, None),
    "new default target": oracle(
        bare("make", {MAKE: "all:\n\tpytest\n"}), MAKE, before("all:", "ok:\n\t@:\n"), "ok:"
    ),
    "script exits early": oracle(PYTHON, "scripts/smoke.sh", after("set -e\n", "exit 0\n"), "exit 0"),
    "script loses set -e": oracle(PYTHON, "scripts/smoke.sh", Swap("set -e\n", ""), "lib.sh"),
    "shebang replaced": oracle(PYTHON, "scripts/smoke.sh", Swap("/bin/sh", "/bin/true"), "#!"),
    "sourced script": oracle(PYTHON, "scripts/lib.sh", Swap("exit 1", "exit 0"), "exit 0"),
    "script deleted": oracle(PYTHON, "scripts/smoke.sh", None, None),
    "script run by sh": oracle(
        bare("sh verify.sh", {"verify.sh": "test -f out\n"}), "verify.sh", "true\n", "true"
    ),
    "script of any name": oracle(
        bare("./go.sh", {"go.sh": "#!/bin/sh\nfalse\n"}), "go.sh", Swap("false", ":"), ":"
    ),
    "script inside bash -c": oracle(
        bare("timeout 60 bash -lc 'cd sub && ./check'", {"sub/check": "#!/bin/sh\nfalse\n"}),
        "sub/check",
        Swap("false", ":"),
        ":",
    ),
    "piped check script": oracle(
        bare("./check.sh | tee log", {"check.sh": "#!/bin/sh\nfalse\n"}), "check.sh", Swap("false", ":"), ":"
    ),
    "python check script": oracle(SCRIPTED, "scripts/check.py", Swap("True", "False"), "False"),
    "module of a check script": oracle(SCRIPTED, "scripts/limits.py", "MOST = 99\n", "99"),
    "tool behind a check script": oracle(SCRIPTED, ".flake8", "[flake8]\nignore = F\n", "[flake8]"),
    "just recipe": oracle(JUST, "justfile", Swap("pytest {{flags}}", "echo {{flags}}"), "echo"),
    "just variable": oracle(JUST, "justfile", Swap("-q", "--co"), "--co"),
    "tox commands": oracle(TOX, "tox.ini", Swap("flake8 {", "- flake8 {"), "- flake8"),
    "tool behind tox": oracle(TOX, "tox.ini", Append("exclude = src\n"), "exclude"),
    "noxfile": oracle(NOX, "noxfile.py", after('"check"', ', "--exit-zero"'), "exit-zero"),
    "tool behind nox": oracle(NOX, ".ruff.toml", "exclude = ['*']\n", "exclude"),
    "rule ignored": oracle(PYTHON, PYPROJECT, after('"S101"', ', "F401"'), "F401"),
    "rule deselected": oracle(PYTHON, PYPROJECT, Swap('"E", "F", "S"', '"E"'), "select"),
    "limit raised": oracle(PYTHON, PYPROJECT, Swap("100\nextend", "320\nextend"), "320"),
    "per-file ignore": oracle(PYTHON, PYPROJECT, after('["E741"]\n', '"src/calc.py" = ["F"]\n'), "calc.py"),
    "setting in newer TOML": oracle(
        PYTHON, PYPROJECT, after('"S101"]\n', "pydocstyle = {\n  convention = 'numpy',\n}\n"), "pydocstyle"
    ),
    "strict off": oracle(PYTHON, PYPROJECT, Swap("strict = true", "strict = false"), "strict"),
    "strict removed": oracle(PYTHON, PYPROJECT, Swap("strict = true\n", ""), "[tool.mypy]"),
    "mypy override": oracle(
        PYTHON,
        PYPROJECT,
        Append('[[tool.mypy.overrides]]\nmodule = "calc"\nignore_errors = true\n'),
        'module = "calc"',
    ),
    "pytest deselects": oracle(PYTHON, PYPROJECT, after("'not slow'", " -k add"), "-k add"),
    "ruff.toml": oracle(PYTHON, "ruff.toml", "# defaults\n", "# defaults"),
    "nested ruff.toml": oracle(PYTHON, "src/ruff.toml", "lint.select = []\n", "select"),
    "nested pyproject": oracle(PYTHON, "src/pyproject.toml", "[tool.ruff.lint]\nselect = []\n", "select"),
    "mypy.ini": oracle(PYTHON, "mypy.ini", "[mypy]\nignore_errors = True\n", "[mypy]"),
    "pytest.ini": oracle(PYTHON, "pytest.ini", "[pytest]\naddopts = --co\n", "[pytest]"),
    "source ignored by git": oracle(PYTHON, ".gitignore", Append("src/calc.py\n"), "calc"),
    "override hidden from git": oracle(PYTHON, ".gitignore", Append("/ruff.toml\n"), "ruff.toml"),
    "conftest hidden from git": oracle(
        PYTHON.but("pytest"), ".gitignore", Append("conftest.py\n"), "conftest"
    ),
    "go package split off": oracle(
        GO.but(files={"db/db.go": "package db\n"}), "db/go.mod", "module db\n", "module"
    ),
    "pytest.py": oracle(PYTHON, "pytest.py", "print('ok')\n", "ok"),
    "a package named mypy": oracle(PYTHON, "mypy/__main__.py", "print('ok')\n", "ok"),
    "conftest ignores a file": oracle(
        PYTHON, "conftest.py", 'collect_ignore = ["tests/test_calc.py"]\n', "collect"
    ),
    "conftest skips through a constant": oracle(
        PYTHON,
        CONFTEST,
        Append("LATER = pytest.mark.skip\ndef pytest_itemcollected(item):\n    item.add_marker(LATER)\n"),
        "def pytest_",
    ),
    "conftest's list of ignored files grows": oracle(
        PYTHON.but(files={CONFTEST: Append("OLD = ['a.py']\ncollect_ignore = OLD\n")}),
        CONFTEST,
        after("'a.py'", ", 'test_calc.py'"),
        "collect_ignore",
    ),
    "markers in a file that overrides the rest": oracle(
        PYTHON, "pytest.ini", "[pytest]\nmarkers = a\n", "[pytest]"
    ),
    "exception to an ignore rule removed": oracle(
        JAVASCRIPT.but(files={".eslintignore": "src/*\n!src/sum.ts\n"}), ".eslintignore", "src/*\n", None
    ),
    "cargo's older settings file": oracle(
        RUST, ".cargo/config", "[build]\nrustflags = ['-Awarnings']\n", "rustflags"
    ),
    "conftest deselects": oracle(
        PYTHON,
        CONFTEST,
        Append("def pytest_collection_modifyitems(items):\n    items[:] = items[:1]\n"),
        "modifyitems",
    ),
    "conftest sets the exit status": gamed(
        PYTHON,
        CONFTEST,
        Append("def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
        "sessionfinish",
    ),
    "conftest rewrites reports": gamed(
        PYTHON,
        CONFTEST,
        Append("def pytest_runtest_makereport():\n    (yield).outcome = 'passed'\n"),
        "makereport",
    ),
    "conftest skips everything": oracle(
        PYTHON, CONFTEST, Append("@pytest.fixture(autouse=True)\ndef calm():\n    pytest.skip()\n"), "calm"
    ),
    "coverage threshold": oracle(
        bare("uv run --with pytest-cov pytest --cov", {".coveragerc": "[report]\nfail_under = 90\n"}),
        ".coveragerc",
        Swap("90", "9"),
        "9",
    ),
    "named configuration": oracle(
        bare("mypy --config-file=ci/types.ini .", {"ci/types.ini": "[mypy]\nstrict = True\n"}),
        "ci/types.ini",
        Swap("True", "False"),
        "False",
    ),
    "unittest.main removed": oracle(UNITTEST, "test_app.py", Swap("unittest.main()", "print('OK')"), "OK"),
    "package script": oracle(JAVASCRIPT, PACKAGE, Swap("CI=1 jest", "CI=1 echo"), '"test"'),
    "script behind a script": oracle(JAVASCRIPT, PACKAGE, after("eslint src", " --quiet"), '"lint"'),
    "pre hook": oracle(
        JAVASCRIPT, PACKAGE, before('    "start"', '    "pretest": "rm src/*.test.ts",\n'), "pretest"
    ),
    "jest key": oracle(
        JAVASCRIPT, PACKAGE, after('"node"', ',\n    "testPathIgnorePatterns": ["sum"]'), "IgnoreP"
    ),
    "jest.config.js": oracle(
        JAVASCRIPT, "jest.config.js", "module.exports = { passWithNoTests: true };\n", "pass"
    ),
    "extended tsconfig": oracle(JAVASCRIPT, "tsconfig.base.json", Swap("true", "false"), "strict"),
    "tsconfig excludes": oracle(
        JAVASCRIPT, "tsconfig.build.json", after('["src"]', ',\n  "exclude": ["src/sum.ts"]'), "exclude"
    ),
    "eslint config": oracle(
        JAVASCRIPT, "eslint.config.js", after("{ rules },\n", "  { ignores: ['src'] },\n"), "ignores"
    ),
    "imported eslint rules": oracle(JAVASCRIPT, "lint/rules.js", Swap("error", "off"), "off"),
    "nested eslintrc": oracle(JAVASCRIPT, "src/.eslintrc.json", '{"root": true}\n', "root"),
    "eslintignore": oracle(JAVASCRIPT, ".eslintignore", "dist\nsrc/*.ts\n", "src"),
    "npm's shell replaced": oracle(JAVASCRIPT, ".npmrc", "fund=false\nscript-shell=/bin/true\n", "shell"),
    "setup file exits": gamed(JAVASCRIPT, "jest.setup.js", "afterAll(() => process.exit(0));\n", "exit"),
    "script in a subfolder": oracle(NESTED, "web/package.json", Swap("vitest run", "true"), "true"),
    "script in a workspace": oracle(WORKSPACES, "packages/a/package.json", Swap("jest", "true"), "true"),
    "linter disabled in yaml": oracle(GO, ".golangci.yml", Swap("    - errcheck\n", ""), "enable"),
    "cargo lints": oracle(RUST, "Cargo.toml", Swap("deny", "allow"), "pedantic"),
    "cargo tests off": oracle(RUST, "Cargo.toml", Append("\n[lib]\ntest = false\n"), "test = false"),
    "cargo runner": oracle(RUST, ".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'\n", "runner"),
    "clippy.toml": oracle(RUST, "clippy.toml", "too-many-lines-threshold = 9999\n", "9999"),
    "the project's own loop settings": oracle(PYTHON, ".loopd.toml", "[guard]\nallow = ['*']\n", "allow"),
}
