"""A held-out check, a reviewer and a task's own check."""

import json

import pytest

from tests.done.work import LoopWork
from tests.support.loops import DO_TASK, statuses
from tests.support.server import Gate


def verdict(approve, remarks=""):
    return f"loopd call review_verdict '{json.dumps({'approve': approve, 'remarks': remarks})}'"


def test_a_held_out_check_sends_the_work_back_and_gives_nothing_away(work, project):
    holdout = "echo the-$((6 * 7))nd-secret; test -f thorough # hidden-words"
    tools = "for tool in get_goal task_list run_verify get_loop get_loop_report; do loopd call $tool; done"
    worker = (
        f"{{ cat; env; {tools}; }} >> '{project.scratch}/seen' 2>&1; test -f f && touch thorough; touch f"
    )
    assert work.finish("test -f f", worker, holdout=holdout)[::3] == ("done", 2)
    seen = "\n".join(project.lines("seen"))
    documents = (project.loopd.state_dir() / "documents" / work.id).glob("*.*")
    assert "a second check" in seen
    for text in (seen, *(path.read_text() for path in documents)):
        assert "hidden-words" not in text and "42nd-secret" not in text


def test_a_held_out_check_that_keeps_failing_is_never_done(work):
    assert work.finish("test -f f", "echo x >> f", holdout="false", tries=3).outcome == "not done"


def test_a_held_out_check_that_cannot_start_blocks_without_blaming_the_worker(work):
    end = work.finish("test -f f", "touch f", holdout="no-such-program")
    assert (end.outcome, end.runs, "held-out check can't start" in end.reason) == ("blocked", 1, True)


def test_a_reviewers_remarks_reach_the_worker_and_its_approval_ends_the_work(work, project):
    reviewer = work.exec_agent(
        f"""cat >> '{project.scratch}/review'; echo $LOOPD_ROLE >> '{project.scratch}/roles'
        if test -f polished; then {verdict(True)}; else {verdict(False, "Polish it.")}; fi"""
    )
    worker = "if grep -q 'Polish it.'; then touch polished; else echo first-draft > f; fi"
    assert work.finish("test -f f", worker, goal="Write f well", reviewer=reviewer)[::3] == ("done", 2)
    assert project.lines("roles") == ["reviewer"] * 2
    assert {"Write f well", "+first-draft"} <= set(project.lines("review"))


@pytest.mark.parametrize(
    "worker", ["echo x >> f", 'touch f; loopd call task_update \'{"status": "completed"}\'']
)
def test_three_objections_leave_it_to_the_user(work, project, worker):
    reviewer = work.exec_agent(f"{project.counting('reviews')}; {verdict(False, 'Not like this.')}")
    end = work.finish("test -f f", worker, reviewer=reviewer, tries=9)
    assert (end.outcome, len(project.lines("reviews")), "Not like this." in end.reason) == (
        "needs_review",
        3,
        True,
    )
    project.ok("accept_all_findings", subject=work.id)
    assert (work.end().outcome, len(project.lines("reviews"))) == ("done", 3)


def test_a_reviewer_that_cannot_work_blocks_and_approves_nothing(work):
    assert work.finish("test -f f", "touch f", reviewer=work.exec_agent("exit 127")).outcome == "blocked"


def test_a_worker_cannot_review_itself(work, project):
    reviewer = work.exec_agent(verdict(True))
    work.finish("test -f f", f"touch f; {verdict(True)} > '{project.scratch}/answer'", reviewer=reviewer)
    assert json.loads(project.lines("answer")[0])["errorCode"] == "forbidden"


def test_a_crash_never_pays_for_a_review_twice(alone):
    work, gate = LoopWork(alone), Gate(alone.scratch)
    reviewer = work.exec_agent(f"{alone.counting('reviews')}; {verdict(True)}; {gate.wait}")
    work.start("test -f f", "touch f", reviewer=reviewer)
    with gate.reached():
        alone.loopd.kill_server()
        alone.reconnect()
        assert (work.end().outcome, len(alone.lines("reviews"))) == ("done", 1)


def test_a_task_is_completed_only_when_its_own_check_passes(project):
    tasks = [{"title": "a", "check": "test $(wc -l < a) = 2"}, {"title": "b", "check": "echo no; false"}]
    loop = project.finish("test -f a", tasks=tasks, worker='echo x >> "$LOOPD_TASK_TITLE"', finish_plan=True)
    assert (loop["outcome"], statuses(loop)) == ("blocked", ["completed", "failed"])
    assert (project.read("a"), loop["tasks"][1]["notes"][0]) == (
        "x\nx\n",
        "The task's check exited with 1: no",
    )


def test_a_worker_cannot_change_a_tasks_check(project):
    worker = f"""{DO_TASK}; loopd call task_update '{{"check": ""}}'"""
    loop = project.finish(
        "test -f a", tasks=[{"title": "a", "check": "false"}], worker=worker, max_attempts=1
    )
    assert (statuses(loop), loop["tasks"][0]["check"], loop["outcome"] == "goal_met") == (
        ["failed"],
        "false",
        False,
    )


def test_a_pass_of_a_replaced_held_out_check_does_not_count(project):
    gate = Gate(project.scratch)
    project.arm("test -f f", worker="touch f", holdout=gate.wait, max_iterations=1)
    with gate.reached():
        call = {"tool": "resume_loop", "arguments": {"holdout": "false"}}
        resuming = project.client.begin("loopd/call", call)
        project.ok("get_loop")
    assert project.client.answer(resuming)["result"]["ok"]
    assert project.end()["outcome"] == "limit_reached"
