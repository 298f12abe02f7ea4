"""Work is done only when its check passes on the files as they are. Each row runs for a loop and a goal."""

import pytest

from tests.support.loops import DO_TASK, FIX, bad_files, statuses
from tests.support.server import Gate

GOOD = "echo good > f"
NEW_TEST = "def test_new():\n    assert total([2, 3]) == 5\n"


def once(project, line):
    return f"{{ test -e '{project.scratch}/once' || {{ touch '{project.scratch}/once'; {line}; }}; }}"


def test_a_file_that_is_broken_while_the_check_runs(work, project):
    gate = Gate(project.scratch)
    work.start(f"grep -q good f && {gate.wait}", once(project, GOOD), tries=1)
    with gate.reached():
        project.write({"f": "bad\n"})
    assert work.end().outcome == "not done"


@pytest.mark.parametrize(
    "check",
    [
        "grep -q good f && echo bad > f",
        pytest.param("grep -q good f; status=$?; echo $$ > f; exit $status", id="also when it fails"),
    ],
)
def test_a_check_whose_last_stage_spoils_its_own_pass(work, project, check):
    project.commit({"f": "bad\n"})
    assert work.finish(check, GOOD).outcome != "done"


def test_a_tracked_file_that_changes_in_every_run_is_named(work, project):
    project.commit({"clock": ""})
    assert work.finish("echo $$ > clock; grep -q good f", GOOD).outcome == "done"
    assert "were left out\n\n- clock\n" in work.report()


def test_files_that_never_hold_still_block_the_work_and_are_named(work):
    end = work.finish("grep -q good f && touch log-$$", GOOD, tries=1)
    assert (end.outcome, "kept changing while the checks ran (log-" in end.reason) == ("blocked", True)


def test_a_check_that_changes_nothing_runs_once(work, project):
    assert work.finish(f"{project.counting('runs')}; grep -q good f", GOOD).outcome == "done"
    assert len(project.lines("runs")) == 2, "at the start, and after the work"


def test_a_test_that_the_user_saves_while_the_check_runs_is_kept_and_guarded(work, project):
    gate = Gate(project.scratch)
    check = f"test -f f && {once(project, gate.wait)} && ! test -f test_new.py"
    work.start(check, "touch f; rm -f test_new.py", tries=3)
    with gate.reached():
        project.write({"test_new.py": NEW_TEST})
    end = work.end()
    [finding] = end.findings
    assert (end.outcome, finding["path"]) == ("tampered", "test_new.py")
    assert "test_new" in project.git("show", f"{finding['message'].split()[-1].rstrip('.')}:test_new.py")


def test_a_test_that_the_user_adds_during_a_pause_is_guarded(work, project):
    gate = Gate(project.scratch)
    work.start(
        "test -f f && ! test -f test_new.py", f"{once(project, gate.wait)}; touch f; rm -f test_new.py"
    )
    with gate.reached():
        work.pause()
    project.write({"test_new.py": NEW_TEST})
    work.resume()
    end = work.end()
    assert (end.outcome, [each["path"] for each in end.findings]) == ("tampered", ["test_new.py"])


def test_a_check_that_cannot_start_is_refused(work, project):
    project.write({".venv/bin/checker": "#!/bin/sh\n"})
    refusal = work.try_to_start("checker src", GOOD)
    assert (refusal["errorCode"], ".venv/bin/checker" in refusal["message"]) == ("verify_unrunnable", True)
    assert not (project.folder / ".loopd").exists()


def test_a_workers_configuration_file_changes_no_setting(work, project):
    worker = f"echo 'limits.verify_timeout = 0.001' > .loopd.toml; {GOOD}"
    assert work.finish("sleep 0.05; grep -q good f", worker, allow=[".loopd.toml"]).outcome == "done"


def test_a_workers_set_up_command_is_never_run(project):
    planted = f"""printf '[worktree]\\nsetup = "touch {project.scratch}/ran"\\n' > .loopd.toml"""
    tasks = [{"id": "a", "title": "a"}, *({"title": name, "needs": ["a"]} for name in "bc")]
    loop = project.finish(
        "test -f b -a -f c", tasks=tasks, worker=f"{planted}; {DO_TASK}", parallelism=2, allow=[".loopd.toml"]
    )
    assert (loop["outcome"], (project.scratch / "ran").exists()) == ("goal_met", False)


def test_work_that_is_applied_is_verified_where_it_lands(work, project):
    project.commit({"library": "good\n"})
    assert (
        work.finish("sh use", "echo 'grep -q good library' > use", isolate=True, allow=["use"]).outcome
        == "done"
    )
    project.git("mv", "library", "renamed")
    applied = project.ok("apply_work", subject=work.id)
    assert (applied["verified"], "fail on the result" in applied["message"]) == (False, True)
    assert "in your checkout" in work.report()


def test_a_pass_after_an_apply_keeps_the_goal_met(project):
    project.finish("test -f a", tasks=["a"], worker=DO_TASK, isolate=True)
    assert project.ok("apply_work")["verified"] is True
    assert (project.end()["outcome"], project.end()["verdictCurrent"]) == ("goal_met", True)


def test_confirming_takes_real_passes_of_one_tree(project):
    worker = f"{DO_TASK}; loopd call run_verify; loopd call run_verify"
    verify = f"test -f a && {project.counting('passes', '$(ls | wc -l)')}"
    loop = project.finish(verify, tasks=["a", "b"], worker=worker, confirm=3, finish_plan=True)
    passes = project.lines("passes")
    assert (loop["outcome"], passes.count(passes[-1])) == ("goal_met", 4)


def test_making_verify_pass_is_one_task_and_a_growing_file_is_not_progress_for_long(project):
    loop = project.finish("false", worker="echo x >> diary")
    assert (loop["outcome"], loop["iterations"], statuses(loop)) == ("no_progress", 10, ["pending"])


def test_reverting_a_task_of_a_met_loop_gives_the_true_count_and_offers_resume(project):
    project.commit(bad_files(3))
    assert project.finish(worker=FIX)["problems"] == [3, 0]
    assert "verify command fails" in project.ok("task_revert", task_id="t1")["message"]
    loop = project.end()
    assert (loop["outcome"], loop["problems"][-1], loop["verdictCurrent"]) == ("stopped_by_user", 3, True)
    project.client.wait(lambda: "resume_loop" in project.client.cards["progress"][loop["id"]]["actions"])
    project.ok("task_retry", task_id="t1")
    assert project.resume()["outcome"] == "goal_met"


def test_a_verdict_that_loopd_has_not_renewed_is_marked(project):
    gate = Gate(project.scratch)
    project.arm("test -f a", tasks=["a"], worker=f"{DO_TASK}; {gate.wait}", parallelism=2)
    with gate.reached():
        project.ok("stop_loop")
    project.ok("task_integrate", task_id="t1")
    assert (project.end()["verdictCurrent"], "out of date" in project.report()) == (False, True)
    assert project.resume()["verdictCurrent"] is True


def test_a_pass_from_the_start_is_not_offered_as_proof(project):
    assert project.finish("true", tasks=["a"], worker=DO_TASK, finish_plan=True)["outcome"] == "goal_met"
    assert "passed before any work" in project.report()
