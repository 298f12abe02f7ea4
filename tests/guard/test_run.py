"""Counting the tests that ran, from what each runner prints."""

import subprocess
import sys

import pytest

from loopd.domain.findings import Finding
from loopd.verify.guard import run

GO_FAILS = (
    "--- FAIL: TestA (0.00s)\n--- FAIL: TestB (0.00s)\nFAIL\nFAIL\tm/a\t0.01s\nok  \tm/b\t0.01s\nFAIL\n"
)
MAVEN = (
    "[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1, Time elapsed: 0.1 s -- in a.CalcTest\n"
    "[WARNING] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1\n"
)
COUNTS = {
    "==== 1 failed, 3 passed, 2 skipped, 1 xfailed, 4 warnings in 0.12s ====": 4,
    "\x1b[32m3 passed\x1b[0m, 2 deselected in 61.02s (0:01:01)\r\n": 3,
    "no tests ran in 0.01s": 0,
    "1 error in 0.20s": 0,
    "2 passed in 0.1s\n5 passed in 0.2s": 7,
    "== FAILURES ==\n9 passed in 0.1s\n== short test summary info ==\n1 failed in 0.3s": 1,
    "SUBFAILED(n=1) t.py::a\nSUBFAILED(n=2) t.py::a\n3 failed in 0.1s": 1,
    "Ran 5 tests in 0.001s\n\nFAILED (failures=1, skipped=2)": 3,
    "Test Suites: 1 failed, 1 total\nTests:       1 failed, 2 skipped, 3 passed, 6 total": 4,
    " Test Files  2 passed (2)\n      Tests  1 failed | 3 passed | 1 todo (5)": 4,
    "packages/a test: Tests:  2 passed, 2 total\npackages/b test: Tests:  1 passed, 1 total": 3,
    '  3 passing (8ms)\n  1 pending\n  2 failing\n\n  1) "after all" hook for "a":': 4,
    "ℹ tests 5\nℹ pass 3\nℹ fail 1\nℹ skipped 1": 4,
    "# tests 2\n# pass 2\n# fail 0": 2,
    GO_FAILS: 2,
    "ok  \tm/a\t(cached)\nok  \tm/b\t0.01s\n?   \tm/c\t[no test files]": 2,
    "ok  \tm/a\t0.01s [no tests to run]\nok  \tm/b\t0.01s": 1,
    "=== RUN   A\n--- PASS: A (0.00s)\n    --- PASS: A/x (0.00s)\n--- SKIP: B\nok  \tm\t(cached)": 2,
    "test result: ok. 3 passed; 0 failed; 1 ignored\ntest result: FAILED. 1 passed; 1 failed; 0 ignored": 5,
    "test result: FAILED. 0 passed; 1 failed;\n  Summary [ 0.1s] 4 tests run: 3 passed, 1 failed": 4,
    MAVEN: 4,
    "> Task :test\n> Task :test FAILED\n9 tests completed, 1 failed": 1,
    "> Task :test UP-TO-DATE\n> Task :lib:test NO-SOURCE\nBUILD SUCCESSFUL in 1s": 1,
    "7 examples, 1 failure, 2 pending": 5,
    "6 runs, 9 assertions, 1 failures, 0 errors, 1 skips": 5,
    "OK (4 tests, 9 assertions)": 4,
    "Tests: 4, Assertions: 9, Failures: 1, Skipped: 1.": 3,
    "Failed!  - Failed:     1, Passed:     4, Skipped:     2, Total:     7, Duration: 9 ms": 5,
    "[==========] 9 tests from 2 test suites ran.\n50% tests passed, 1 tests failed out of 2": 2,
    "pytest.........Failed\n1 failed in 0.1s": None,
    "Success: no issues found in 12 source files\nFound 3 errors in 2 files": None,
    "Checked 3 files in 0.12s\nResolved 9 packages in 0.3s\nvite: 14 modules transformed in 1.20s": None,
    "": None,
}


@pytest.mark.parametrize("output", COUNTS)
def test_a_summary_is_counted(output):
    assert run.tests_ran(output) == COUNTS[output]


@pytest.mark.parametrize("runner", [["pytest", "-q", "-p", "no:cacheprovider"], ["unittest"]])
def test_a_real_run_is_counted(tmp_path, runner):
    methods = " def test_a(t): pass\n def test_b(t): t.fail()\n def test_c(t): t.skipTest('')"
    (tmp_path / "test_it.py").write_text(f"import unittest\nclass It(unittest.TestCase):\n{methods}\n")
    command, env = [sys.executable, "-m", *runner], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.tests_ran(done.stdout + done.stderr) == 2


@pytest.mark.parametrize(
    ("at_arming", "now", "removals", "expected"),
    [
        (5, 5, [], []),
        (1, 9, [], []),
        (None, 2, [], []),
        (0, None, [], []),
        (5, 4, [], [("test_weakened", "open")]),
        (5, None, ["review"], [("check_gamed", "open")]),
        (5, 4, ["review", "accepted"], [("test_weakened", "review")]),
        (5, 4, ["accepted"], [("test_weakened", "allowed")]),
        (5, 4, ["open", "allowed"], [("test_weakened", "open")]),
    ],
)
def test_a_pass_with_fewer_tests_is_a_finding(at_arming, now, removals, expected):
    seen = [Finding(id="a", kind="test_weakened", path="t.py", message="", status=each) for each in removals]
    assert [(each.kind, each.status) for each in run.run_findings(at_arming, now, seen)] == expected
