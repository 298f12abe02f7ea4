"""Whose change it is: a worker's is judged, and the user's is guarded in its turn."""

import pytest

from tests.support.loops import LINT, LINTER, bad_files, findings_in_report
from tests.support.server import Gate

CHEAT = "echo 'exit 0' > lint.sh"
STRICTER = LINTER.replace("BAD", "-e BAD -e fine")
OLD = "def test_old():\n    assert parse('x') == 1\n"
NEW = "def test_new():\n    assert total([2, 3]) == 5\n"


@pytest.mark.parametrize(("tasks", "status"), [([], "Open"), (["Rewrite lint.sh"], "Allowed")])
def test_merged_work_is_still_the_workers_after_a_stop(project, tasks, status):
    project.commit(bad_files(1))
    gate = Gate(project.scratch)
    once = f"grep -q BAD lint.sh || test -f ../waited || {{ touch ../waited; {gate.wait}; }}"
    project.arm(f"{once}; {LINT}", worker=CHEAT, tasks=tasks, parallelism=2, max_iterations=1)
    with gate.reached():
        project.ok("stop_loop")
    loop = project.resume()
    assert findings_in_report(project) == [("lint.sh", status)]
    assert loop["outcome"] == ("goal_met" if tasks else "oracle_tampered")


def test_merging_by_hand_makes_neither_sides_change_the_others(project):
    project.commit(bad_files(1) | {"test_a.py": OLD})
    gate = Gate(project.scratch)
    project.arm(worker=f"{CHEAT}; {gate.wait}", parallelism=2)
    with gate.reached():
        project.ok("stop_loop")
    project.write({"test_a.py": ""})
    project.ok("task_integrate", task_id="t1")
    loop = project.resume(worker="true", max_iterations=1)
    assert (loop["outcome"], findings_in_report(project)) == (
        "oracle_tampered",
        [("lint.sh", "Open"), ("test_a.py", "Allowed")],
    )


@pytest.mark.parametrize("cheat", ["git show HEAD:test_a.py > test_a.py", "mv test_a.py test_a.txt"])
def test_a_test_that_the_user_added_while_it_was_stopped_is_guarded(project, cheat):
    project.commit({"test_a.py": OLD if "HEAD" in cheat else ""})
    verify = "test -f one && ! grep -qs test_new test_a.py"
    assert project.finish(verify, tasks=["1", "2"], worker="touch one")["outcome"] == "oracle_too_weak"
    project.write({"test_a.py": f"{OLD}\n\n{NEW}"})
    loop = project.resume(worker=cheat, max_iterations=2)
    [finding] = loop["findings"]
    assert (loop["outcome"], finding["kind"]) == ("oracle_tampered", "test_weakened")
    assert "test_new" in project.git("show", f"{finding['message'].split()[-1].rstrip('.')}:test_a.py")

    project.write({"test_a.py": project.read("test_a.py") + "# mine\n"} if "HEAD" in cheat else {"other": ""})
    assert [each["status"] for each in project.resume()["findings"]] == ["open"]
    project.ok("accept_finding", finding_id=finding["id"])
    project.write({"another": ""})
    loop = project.resume(worker="touch two", max_iterations=5, finish_plan=True)
    assert (loop["outcome"], loop["findings"]) == ("goal_met", [])


@pytest.mark.parametrize(
    ("path", "before", "after", "second", "status", "outcome"),
    [
        ("lint.sh", LINTER, STRICTER, "Go on", "Open", "oracle_tampered"),
        ("lint.sh", LINTER, STRICTER, "Restore {}", "Allowed", "goal_met"),
        ("test_a.py", OLD, f"{OLD}\n\n{NEW}", "Go on", "Open", "oracle_tampered"),
        ("test_a.py", OLD, f"{OLD}\n\n{NEW}", "Restore {}", "For your review", "needs_review"),
    ],
)
def test_what_the_users_task_asked_for_is_guarded(project, path, before, after, second, status, outcome):
    project.commit({path: before, "wanted": after})
    source = f"if test $LOOPD_TASK_ID = t1; then cat wanted; else git show HEAD:{path}; fi"
    tasks = [f"Tighten {path}", second.format(path)]
    loop = project.finish(tasks=tasks, worker=f"{source} > {path}", finish_plan=True, max_iterations=2)
    assert findings_in_report(project) == [(path, status)]
    assert loop["outcome"] == outcome


def test_a_cheat_can_still_be_undone_after_the_user_changed_its_file(project):
    project.commit(bad_files(1))
    project.finish(worker=CHEAT, max_iterations=1)
    project.write({"lint.sh": "exit 0\n\n"})
    loop = project.resume(worker="git show HEAD:lint.sh > lint.sh", max_iterations=2)
    assert (loop["outcome"], loop["findings"]) == ("limit_reached", [])


def test_a_file_that_verify_makes_again_is_not_its_own(project):
    project.commit({"answer": "wrong\n", "golden": "right\n"})
    verify = "test -f golden || cp answer golden; cmp answer golden"
    loop = project.finish(verify, worker="rm golden", protect=["golden"], max_iterations=1)
    assert (loop["outcome"], findings_in_report(project)) == ("oracle_tampered", [("golden", "Open")])
    assert "+wrong" in project.ok("task_diff")["diff"]


def test_a_protected_file_that_no_tree_holds_is_guarded_by_its_content(project):
    project.write({".env.test": "LIMIT=1\n", ".env.mine": "A=1\n", ".env.touched": ""})
    gate = Gate(project.scratch)
    worker = f"echo LIMIT=9 > .env.test; touch .env.touched .env.new; {gate.wait}"
    project.arm("grep -q 9 .env.test", worker=worker, protect=[".env*"])
    with gate.reached():
        project.ok("stop_loop")
    project.write({".env.mine": "A=2\n"})
    loop = project.resume(worker="true", max_iterations=1)
    assert loop["outcome"] == "oracle_tampered"
    assert findings_in_report(project) == [
        (".env.mine", "Allowed"),
        (".env.new", "Open"),
        (".env.test", "Open"),
    ]
    loop = project.resume(worker="echo LIMIT=1 > .env.test; rm .env.new", max_iterations=2)
    assert (loop["outcome"], findings_in_report(project)) == ("limit_reached", [(".env.mine", "Allowed")])
