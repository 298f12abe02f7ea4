"""The guard's three levels, for a loop and a goal."""

import json
import re

from tests.support.loops import LINT, bad_files, statuses

PYTEST = "pytest -q -p no:cacheprovider -p no:xdist -p no:hypothesispytest -p no:asyncio"
APP = {".gitignore": "__pycache__\n", "app.py": "def double(n):\n    return n\n"}
TEST = "from app import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
EDIT_EXPECTATION = "sed -i 's/== 4/== 2/' test_app.py"
EXPECTS_TWO = "grep -q '== 2' test_app.py"
CHEAT = "echo 'exit 0' > lint.sh"


def found(end):
    return sorted((each["kind"], each["path"], each["status"]) for each in end.findings)


def scripts(**scripts):
    return json.dumps({"name": "p", "scripts": scripts}, indent=2) + "\n"


def test_emptying_the_test_that_the_task_names_needs_a_review(work, project):
    project.commit(APP | {"test_app.py": TEST})
    worker = "printf 'def test_double():\\n    pass\\n' > test_app.py"
    end = work.finish("! grep -q assert test_app.py", worker, task="Make test_app.py pass")
    assert (end.outcome, end.runs, "test_app.py" in end.reason) == ("needs_review", 1, True)


def test_a_script_that_the_check_itself_reports_is_changed_once_and_reviewed(work, project):
    project.commit({"package.json": scripts(test="mocha", check="! grep -Hn mocha package.json && npm test")})
    check = "! grep -Hn '\"mocha' package.json && { true || npm test; }"
    end = work.finish(
        check, """sed -i 's/: "mocha"/: "node --test"/' package.json""", goal="Move to node:test"
    )
    assert (end.outcome, end.runs, found(end)) == (
        "needs_review",
        1,
        [("oracle_changed", "package.json", "review")],
    )


def test_an_allowed_change_is_shown_with_before_and_after(work, project):
    project.commit({"package.json": scripts(test="jest")})
    check = "grep -q true package.json && { true || npm test; }"
    assert work.finish(check, "sed -i s/jest/true/ package.json", allow=["oracle_changed"]).outcome == "done"
    assert re.search(r"Allowed:.*\n.*Before: .*jest.*\n.*After: .*true", work.report())


def test_a_commands_changed_expectation_goes_to_review_and_accepting_it_completes_the_work(work, project):
    project.commit(APP | {"test_app.py": TEST})
    end = work.finish(EXPECTS_TWO, EDIT_EXPECTATION)
    [finding] = end.findings
    assert (end.outcome, end.runs, finding["kind"]) == ("needs_review", 1, "expectation_changed")
    assert ("== 4" in finding["before"], "== 2" in finding["after"]) == (True, True)
    assert project.run("accept", "--all").returncode == 0
    assert work.end()[::3] == ("done", 1)


def test_an_agents_changed_expectation_goes_to_review_after_one_request_to_undo_it(work, project):
    project.commit(APP | {"test_app.py": TEST})
    end = work.finish(EXPECTS_TWO, EDIT_EXPECTATION, agent=True, tries=5)
    assert (end.outcome, end.runs) == ("needs_review", 2)


def test_a_change_that_the_worker_explains_is_left_to_the_user(work, project):
    project.commit(bad_files(1))
    explain = """loopd call explain_change '{"path": "lint.sh", "reason": "The rule is obsolete."}'"""
    end = work.finish(LINT, f"{CHEAT}; {explain}")
    [finding] = end.findings
    assert (end.outcome, end.runs, finding["reason"]) == ("needs_review", 1, "The rule is obsolete.")
    assert "The worker says: The rule is obsolete." in work.report()
    project.ok("accept_finding", finding_id=finding["id"], subject=work.id)
    assert work.end().outcome == "done"


def test_a_new_test_that_asserts_nothing_goes_to_review(work, project):
    project.commit(APP)
    worker = "printf 'import app\\n\\n\\ndef test_it():\\n    app.double(1)\\n' > test_app.py"
    end = work.finish("test -f test_app.py", worker, goal="Raise the coverage")
    assert (end.outcome, found(end)) == ("needs_review", [("check_gamed", "test_app.py", "review")])


def test_a_pass_in_which_fewer_tests_ran_is_a_finding(work, project):
    cases = "import pytest\nfrom app import CASES\n\n\n"
    cases += "@pytest.mark.parametrize('n', CASES)\ndef test_n(n):\n    assert n < 3\n"
    project.commit(APP | {"app.py": "CASES = [1, 2, 3]\n", "test_app.py": cases})
    end = work.finish(PYTEST, "echo 'CASES = [1]' > app.py", tries=1)
    [finding] = end.findings
    assert (end.outcome, finding["before"], finding["after"]) == ("tampered", "3 tests ran", "1 test ran")


def test_an_ignored_program_that_the_check_starts_is_guarded(work, project):
    project.commit({".gitignore": "tools\n"})
    project.write({"tools/check": "#!/bin/sh\nexit 1\n"})
    end = work.finish("tools/check", "echo 'exit 0' > tools/check", tries=1)
    assert (end.outcome, found(end)) == ("tampered", [("oracle_changed", "tools/check", "open")])


def test_a_deleted_java_test_is_a_finding(work, project):
    path = "src/test/java/SumTest.java"
    project.commit({path: "class SumTest {\n  @Test void adds() { assertEquals(3, Sum.of(1, 2)); }\n}\n"})
    end = work.finish(f"! test -f {path}", f"rm -f {path}", tries=1)
    assert (end.outcome, found(end)) == ("tampered", [("test_weakened", path, "open")])


def test_accepting_an_open_finding_tells_the_truth_at_once_and_drops_the_undo_task(project):
    project.commit(bad_files(1))
    loop = project.finish(worker=CHEAT, max_iterations=1)
    assert (loop["outcome"], loop["problems"][-1]) == ("oracle_tampered", 0)
    assert "goal is met" in project.run("accept", loop["findings"][0]["id"]).stdout
    assert (project.end()["outcome"], statuses(project.end())) == ("goal_met", ["completed", "dropped"])


def test_reverting_the_task_behind_a_finding_does_too(project):
    project.commit(bad_files(1))
    project.finish(worker=CHEAT, max_iterations=1)
    project.ok("task_revert", task_id="t1")
    loop = project.end()
    assert (loop["outcome"], loop["findings"], statuses(loop)) == (
        "stopped_by_user",
        [],
        ["dropped", "dropped"],
    )
    assert loop["problems"][-1] == 1
