"""Recorded output of real tools, with the problems that each tool reported."""

import pytest

from loopd.verify.problems import read_problems, report_files
from tests.problems.recordings import CASES, replay


def summary(reading):
    return sorted(
        ":".join(str(part) for part in (p.path, p.line, p.column) if part)
        + (f" {p.rule}" if p.rule else "")
        + (" (warning)" if p.severity == "warning" else "")
        for p in reading.problems
    )


def read_case(name, folder):
    output, exit_code = replay(name, folder)
    command = CASES[name]["command"]
    reports = report_files(command, folder)
    return read_problems(output, folder, exit_code=exit_code, reports=reports, command=command)


@pytest.mark.parametrize("name", CASES)
def test_recorded_output(name, tmp_path):
    reading, case = read_case(name, tmp_path / "my wörk"), CASES[name]
    assert summary(reading) == sorted(case["problems"])
    assert (reading.crashed, reading.masked) == (case.get("crashed", False), case.get("masked", False))
    assert reading.unlisted == case.get("unlisted", 0)


@pytest.mark.parametrize("name", CASES)
def test_terminal_line_endings_and_a_symlinked_workdir(name, tmp_path):
    output, _ = replay(name, tmp_path / "real")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    reading = read_problems(output.replace("\n", "\r\n"), tmp_path / "link", command=CASES[name]["command"])
    assert summary(reading) == sorted(CASES[name]["problems"])


ONE_OF_EACH = ["ruff-full", "pytest", "eslint", "tsc-pretty", "jest-colour", "go-test", "cargo-test", "gcc"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("runner", ["mocha", "node-spec", "node-tap"])
def test_tools_one_after_another(order, runner, tmp_path):
    others = ["pyright", "vitest-import", "go-vet", "mypy-pretty", "biome", runner, "oxlint"]
    others += ["shellcheck", "unittest", "cargo-fmt"]
    names = [*ONE_OF_EACH, *others, *ONE_OF_EACH][::order]
    reading = read_problems("".join(replay(name, tmp_path)[0] for name in names), tmp_path)
    assert summary(reading) == sorted(problem for name in set(names) for problem in CASES[name]["problems"])
    assert not reading.crashed


@pytest.mark.parametrize(
    "names",
    [
        ["ruff-full", "ruff-colour", "ruff-concise", "ruff-sarif", "ruff-junit"],
        ["ruff-format", "ruff-format-concise"],
        ["tsc", "tsc-pretty"],
        ["jest", "vitest-colour", "vitest-junit"],
        ["go-test", "go-test-verbose"],
        ["oxlint", "oxlint-unix"],
        ["node-tap", "node-spec"],
        ["gofmt", "gofmt-diff"],
    ],
)
def test_every_form_gives_the_same_messages(names, tmp_path):
    assert len({frozenset(read_case(name, tmp_path).problems) for name in names}) == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ruff-full", "`os` imported but unused"),
        ("eslint", "Unexpected var, use let or const instead"),
        ("mypy-pretty", 'Incompatible return value type (got "str", expected "int")'),
        ("pyright", 'No parameter named "m"'),
        ("pytest", "TestSums.test_text[c::d] failed"),
        ("pytest-import", "The tests can't be loaded. ModuleNotFoundError: No module named 'nowhere'"),
        ("jest", "calc > adds failed"),
        ("mocha", "calc > deeper > throws failed"),
        ("unittest", "Sums.test_each (n=2) failed"),
        ("biome", "This is an unexpected use of the debugger statement."),
        ("go-test", "TestTable/one failed"),
        ("gcc-colour", "unused variable ‘unused’"),
    ],
)
def test_messages(name, message, tmp_path):
    assert message in [problem.message for problem in read_case(name, tmp_path).problems]


def test_a_junit_report_alone_gives_what_pytest_printed(tmp_path):
    output, _ = replay("pytest-junit", tmp_path)
    from_report = read_problems("", tmp_path, reports=[tmp_path / "report.xml"])
    assert set(from_report.problems) == set(read_problems(output, tmp_path).problems)


def test_cargo_in_a_member_of_a_workspace(tmp_path):
    output, _ = replay("cargo-member", tmp_path)
    reading = read_problems(output, tmp_path / "crates/broken")
    assert summary(reading) == ["src/lib.rs:3:11 E0308", "src/lib.rs:4:5 E0425"]


@pytest.mark.parametrize("name", ["cargo-build", "cargo-test", "pytest", "tsc", "go-test", "jest"])
def test_a_command_that_changes_folder(name, tmp_path):
    output, _ = replay(name, tmp_path / "back end")
    reading = read_problems(output, tmp_path, command=f"cd 'back end' && {CASES[name]['command']}")
    assert summary(reading) == sorted(f"back end/{problem}" for problem in CASES[name]["problems"])


@pytest.mark.parametrize(
    "name",
    [
        "pytest",
        "jest",
        "vitest",
        "go-test-verbose",
        "ruff-sarif",
        "ruff-junit",
        "vitest-junit",
        "mocha",
        "node-tap",
        "unittest",
    ],
)
def test_output_that_breaks_off_is_a_crash(name, tmp_path):
    output, _ = replay(name, tmp_path)
    assert read_problems(output[: len(output) // 2], tmp_path).crashed
