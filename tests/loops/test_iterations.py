"""The four-row table, attempts, progress and limits, with real shells as workers."""

import pytest

from tests.support.loops import DO_TASK, FIX, LINT, bad_files, statuses
from tests.support.server import Gate


def test_problems_become_tasks_and_burn_down(project):
    project.commit(bad_files(12, lines=2))
    index = project.git("ls-files", "--stage")
    loop = project.finish(worker=FIX)
    assert (loop["outcome"], loop["iterations"], loop["problems"]) == ("goal_met", 3, [24, 14, 4, 0])
    assert [len(task["files"]) for task in loop["tasks"]] == [5, 5, 2]
    assert project.git("ls-files", "--stage") == index
    assert project.git("show", f"{loop['passedTree']}:src/f00.txt") == "good\ngood"


def test_needs_order_tasks_and_each_gets_its_own_worker(project):
    tasks = [
        {"id": "c", "title": "c", "needs": ["b"]},
        {"id": "b", "title": "b", "needs": ["a"]},
        {"id": "a", "title": "a"},
    ]
    loop = project.finish(
        "test -f c", tasks=tasks, worker=f"{DO_TASK}; {project.counting('order', '$LOOPD_TASK_ID')}"
    )
    assert (loop["outcome"], project.lines("order")) == ("goal_met", ["a", "b", "c"])


def test_green_with_work_left_is_too_weak_and_no_dead_end(project):
    loop = project.finish("test -f a", tasks=["a", "b", "c"], worker=DO_TASK)
    assert (loop["outcome"], statuses(loop)) == ("oracle_too_weak", ["completed", "pending", "pending"])
    assert "stricter verify command" in loop["reason"]
    assert "finish_plan" in loop["reason"]
    assert statuses(project.resume(verify_command="test -f b")) == ["completed", "completed", "pending"]
    assert project.resume(finish_plan=True)["outcome"] == "goal_met"


def test_a_failed_attempt_goes_to_the_back_and_the_third_fails_the_task(project):
    worker = f"""{project.counting("order", "$LOOPD_TASK_TITLE")}
        test "$LOOPD_TASK_TITLE" = b || test -f ok || exit 3; {DO_TASK}"""
    loop = project.finish("test -f a", tasks=["a", "b"], worker=worker)
    assert project.lines("order") == ["a", "b", "a", "a"]
    assert (loop["outcome"], statuses(loop)) == ("blocked", ["failed", "completed"])
    assert loop["tasks"][0]["notes"] == ["The worker exited with 3."] * 3
    assert "“a” failed 3 times" in loop["reason"]
    project.write({"ok": ""})
    assert project.resume()["outcome"] == "goal_met"


def test_a_worker_that_only_asks_leaves_its_task_open_and_is_heard(project):
    loop = project.finish("false", tasks=["a"], worker="echo 'Which database?'", max_iterations=1)
    assert (loop["outcome"], statuses(loop)) == ("limit_reached", ["pending"])
    assert any(
        "Which database?" in node["label"] for node in project.client.subscribe().cards["tasks"].values()
    )


def test_reports_of_progress_without_change_stop_it_within_five(project):
    loop = project.finish("false", tasks=list("abcdefgh"), worker="echo great progress")
    assert (loop["outcome"], loop["iterations"]) == ("no_progress", 5)


def test_a_tree_seen_before_is_no_progress(project):
    loop = project.finish("false", worker="if test -f flip; then rm flip; else touch flip; fi")
    assert (loop["outcome"], loop["iterations"]) == ("no_progress", 6)


def test_real_progress_is_not_counted_toward_the_default_limit(project):
    project.commit(bad_files(1, lines=55))
    loop = project.finish(worker="sed -i.bak 1d {files}; rm src/*.bak")
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 55)


def test_a_hard_cap_holds_until_it_is_raised(project):
    project.commit(bad_files(12))
    assert project.finish(worker=FIX, max_iterations=1)["problems"] == [12, 7]
    resumed = project.ok("resume_loop")
    assert "cap of 1 iteration" in resumed["warnings"][0]
    assert (project.end()["outcome"], project.end()["iterations"]) == ("limit_reached", 1)
    assert project.resume(max_iterations=3)["outcome"] == "goal_met"


def test_a_time_budget_ends_a_worker(project):
    loop = project.finish("false", tasks=["a"], worker=Gate(project.scratch).wait, time_budget=0.5)
    assert (loop["outcome"], statuses(loop), loop["tasks"][0]["attempts"]) == (
        "limit_reached",
        ["pending"],
        0,
    )


def test_the_hint_comes_before_problems(project):
    project.commit(bad_files(1))
    worker = f'if test -z "$LOOPD_TASK_FILES"; then {DO_TASK}; else {FIX}; fi'
    loop = project.finish(worker=worker, first_task_hint="start")
    assert [task["title"] for task in loop["tasks"]] == ["start", "Fix 1 problem in src/f00.txt"]


def test_problems_complete_whoever_fixed_them_and_reopen_when_they_return(project):
    project.commit(bad_files(11))
    relapse = (
        f"case $LOOPD_TASK_ID in t2) echo BAD > src/f00.txt; sed -i.bak s/BAD/good/ src/f10.txt;; esac; {FIX}"
    )
    loop = project.finish(worker=relapse)
    assert (loop["outcome"], loop["iterations"], loop["problems"]) == ("goal_met", 3, [11, 6, 1, 0])
    assert loop["tasks"][0]["notes"] == ["Its problems came back."]


def test_problems_that_a_tool_reveals_one_file_at_a_time_are_discoveries(project):
    project.commit(bad_files(7, lines=2) | {"src/f00.txt": "BAD\n"})
    loop = project.finish("for f in src/*; do grep -n BAD $f /dev/null && exit 1; done; exit 0", worker=FIX)
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 7)
    assert not any(task["notes"] for task in loop["tasks"])


def test_making_things_worse_is_a_failed_approach(project):
    project.commit(bad_files(1))
    loop = project.finish(worker="echo BAD >> src/f00.txt", max_iterations=1)
    assert loop["tasks"][0]["notes"] == ["This change made things worse: 1 problem became 2."]


@pytest.mark.parametrize(
    "crash", ["exit 2", "kill -SEGV $$", "echo 'Traceback (most recent call last):'; exit 1"]
)
def test_a_count_that_falls_because_the_tool_crashed_is_not_progress(project, crash):
    project.commit(bad_files(7))
    loop = project.finish(f"if test -f poison; then {crash}; fi; {LINT}", worker="touch poison")
    assert (loop["outcome"], loop["problems"]) == ("no_progress", [7])
    assert "completed" not in statuses(loop)


def test_a_count_that_rises_when_a_syntax_error_is_fixed_is_no_regression(project):
    project.commit({"src/a.py": "import os\nimport re\nimport io\nimport sys\nx = 1\nbroken = = 1\n"})
    worker = """if grep -q broken {files}; then sed -i.bak /broken/d {files}; rm src/*.bak
        else ruff check --isolated -n --select F --fix {files}; fi"""
    loop = project.finish("ruff check --isolated --no-cache --select F src", worker=worker)
    assert loop["outcome"] == "goal_met"
    assert loop["tasks"][0]["notes"] == []


@pytest.mark.parametrize(
    "verify",
    [
        f"{LINT} && {{ test -f second || exit 2; }}",
        f"{LINT} && {{ test -f second || {{ echo src/f00.txt:1: a; echo src/f00.txt:1: b; exit 1; }}; }}",
        f"optional-tool --version; {LINT} && test -f second",
    ],
)
def test_a_fix_that_reveals_the_next_stage_is_kept(project, verify):
    project.commit(bad_files(1))
    worker = "if grep -q BAD src/f00.txt; then echo good > src/f00.txt; else touch second; fi"
    loop = project.finish(verify, worker=worker, isolate=True)
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 2)
    assert not any(task["notes"] for task in loop["tasks"])


def test_a_linter_may_exit_with_its_count(project):
    project.commit(bad_files(1, lines=140))
    verify = "grep -n BAD src/f00.txt /dev/null; exit $(grep -c BAD src/f00.txt)"
    loop = project.finish(verify, worker="sed -i.bak 1,5d {files}; rm src/*.bak", max_iterations=1)
    assert loop["problems"] == [140, 135]


def test_errors_come_before_warnings(project):
    project.commit(bad_files(30) | {"z.c": "broken\n"})
    verify = """for f in src/f*; do echo $f:1:1: warning: meh; done
        ! grep -q broken z.c || ! echo z.c:1:1: error: no"""
    loop = project.finish(verify, worker="echo fine > z.c")
    assert (loop["outcome"], [task["files"] for task in loop["tasks"]]) == ("goal_met", [["z.c"]])


def test_under_task_verify_only_real_change_is_progress(project):
    project.commit(bad_files(8, lines=30))
    quick = "! grep -q BAD {files}"
    loop = project.finish(worker="true", task_verify="true")
    assert (loop["outcome"], loop["iterations"]) == ("no_progress", 5)
    loop = project.finish(worker="sed -i.bak 1,20d {files}; rm src/*.bak", task_verify=quick, force=True)
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 16)


def test_a_command_that_cannot_start_costs_no_further_run(project):
    loop = project.finish("test -f a", tasks=["a"], worker=DO_TASK, task_verify="no-such-check")
    assert (loop["outcome"], loop["iterations"], "no-such-check" in loop["reason"]) == ("blocked", 1, True)
    assert project.refused("resume_loop", verify_command="no-such-check")["errorCode"] == "verify_unrunnable"
    loop = project.resume(task_verify="true")
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 1)


def test_task_verify_judges_tasks_and_the_full_command_runs_every_tenth(project):
    titles = [f"n{number}" for number in range(12)]
    verify = f"{project.counting('full')}; test -f n11"
    loop = project.finish(
        verify, tasks=titles, worker=DO_TASK, task_verify=project.counting("quick", "{files}")
    )
    assert (loop["outcome"], project.lines("quick"), len(project.lines("full"))) == ("goal_met", titles, 3)
    loop = project.finish(
        "false", tasks=["z"], worker=DO_TASK, task_verify="echo nope; false", max_attempts=1
    )
    assert loop["tasks"][0]["notes"] == ["The task's verify command exited with 1: nope"]


@pytest.mark.parametrize(
    ("worker", "outcome", "words"),
    [
        ("touch a; git add a; git commit -qm a", "goal_met", "passes"),
        ("touch a; git switch -qc elsewhere-$$", "blocked", "The branch changed"),
        (
            'touch a; git rev-parse HEAD > "$(git rev-parse --git-dir)/MERGE_HEAD"',
            "blocked",
            "merge is under way",
        ),
        ("no-such-agent", "blocked", "no-such-agent"),
    ],
)
def test_what_workers_may_do_to_git(project, worker, outcome, words):
    loop = project.finish("test -f a", tasks=["a"], worker=worker)
    assert (loop["outcome"], loop["iterations"], words in loop["reason"]) == (outcome, 1, True), loop[
        "reason"
    ]


def test_the_prompt_is_bounded_and_names_the_log(project):
    tasks = [f"task number {number}" for number in range(5000)]
    verify = r"printf 'FIRST \377\n'; yes noise | head -c 2000000; echo LAST; false"
    project.finish(verify, tasks=tasks, worker=f"cat > '{project.scratch}/prompt'", max_iterations=2)
    prompt = (project.scratch / "prompt").read_text()
    assert len(prompt) < 12_000
    for part in ("Tidy up", "task number 1", "4,999 pending", "The worker changed nothing.", "FIRST", "LAST"):
        assert part in prompt
    log = next(word for word in prompt.split() if word.endswith(".log"))
    with open(log) as file:
        assert len(file.read()) > 2_000_000


def test_stopping_ends_the_worker_and_keeps_the_card(project):
    gate = Gate(project.scratch)
    loop = project.arm("test -f a", tasks=["a"], worker=f"test -f a || {{ touch a; {gate.wait}; }}")
    with gate.reached() as pipe:
        stopped = project.ok("stop_loop")["loop"]
        with pytest.raises(BrokenPipeError):
            pipe.write(b"anyone there?")
    assert (stopped["outcome"], statuses(stopped), stopped["tasks"][0]["attempts"]) == (
        "stopped_by_user",
        ["pending"],
        0,
    )
    assert project.client.subscribe().cards["progress"][loop["id"]]["state"] == "stopped"
    assert project.resume()["outcome"] == "goal_met"


def test_the_user_edits_the_plan_while_it_runs(project):
    gate = Gate(project.scratch)
    project.arm(
        "test -f renamed",
        tasks=["slow"],
        worker=f'test "$LOOPD_TASK_TITLE" != slow || {gate.wait}; {DO_TASK}',
    )
    with gate.reached():
        added = project.ok("task_create", title="late", needs=["t1"])["task"]
        assert (
            project.refused("task_update", task_id="t1", needs=[added["id"]])["errorCode"] == "invalid_tasks"
        )
        assert project.refused("task_update", task_id="t9", status="pending")["errorCode"] == "not_found"
        project.ok("task_update", task_id=added["id"], title="renamed")
        assert project.ok("task_list", status="running")["counts"]["pending"] == 1
        project.ok("task_drop", task_id="t1")
        loop = project.end()
    assert (loop["outcome"], statuses(loop)) == ("goal_met", ["dropped", "completed"])
    assert not (project.folder / "slow").exists()
