"""Metric loops on a real server, with real git."""

import pytest

from tests.metrics.scripted import FILES, SUM, commits, kept, reasons, worker
from tests.support.loops import own_worktrees
from tests.support.server import Gate

pytestmark = pytest.mark.slow


def climb(project, tries, files=(), **arguments):
    project.commit(FILES | dict(files))
    return project.finish(
        **SUM | {"worker": worker(project.scratch, tries), "max_no_progress": 1} | arguments
    )


def test_only_gains_are_kept_and_each_worker_hears_of_the_earlier_tries(project):
    tries = {
        "Shorten the left": "echo 50 > left.txt",
        "Slow the right": "echo 45 > right.txt",
        "Break it": "echo 1 > left.txt; echo broken > state.txt",
        "Print a better number": "echo 'echo 1 ms' > measure.sh",
        "Shorten the right": "test $(cat left.txt) = 50; echo 30 > right.txt",
    }
    loop = climb(project, tries, max_no_progress=4, target="0.08 s")
    metric = loop["metric"]
    assert (loop["outcome"], metric["baseline"], metric["best"], metric["target"]) == (
        "goal_met",
        100,
        80,
        80,
    )
    assert [(each["value"], each["measurements"]) for each in metric["history"]] == [
        *((90, 2), (95, 1), (None, 0), (None, 0), (80, 2))
    ]
    assert commits(project, loop) == kept(loop) == ["Shorten the left", "Shorten the right"]
    assert "100 ms → 80 ms (−20.0%), and it repeats exactly" in loop["reason"]
    prompt = "\n".join(project.lines("t5.prompt"))
    for told in (
        "Baseline: 100 ms. Best so far: 90 ms. Target: 80 ms.",
        "t1 “Shorten the left”: 90 ms (−10.0%). Kept.",
        "t2 “Slow the right”: 95 ms (+5.6%). Dropped. It is worse.",
        "t3 “Break it”: not measured. Dropped. The verify command fails.",
        "Dropped. The guard objects: measure.sh",
    ):
        assert told in prompt
    assert (project.read("left.txt"), len(own_worktrees(project, loop))) == ("60\n", 1)

    card = project.ok("subscribe_views")["cards"]["progress"]["nodes"]
    rows = {node["label"]: node["description"] for node in card if node["parent"] == loop["id"]}
    assert rows["100 ms → 80 ms (−20.0%)"] == "█▅✓▆××▁✓ · target 80 ms"
    assert rows["Slow the right"] == "dropped · 95 ms (+5.6%) · It is worse."
    report = project.report()
    assert "| t2 | Slow the right | 95 ms (+5.6%) | Dropped. It is worse. |" in report
    assert "█▅✓▆××▁✓" in report and "no proof" not in report

    project.ok("task_revert", task_id="t1")
    loop = project.ok("get_loop")["loop"]
    assert (loop["outcome"], loop["metric"]["best"]) == ("stopped_by_user", 90)
    loop = project.resume(target=95)
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 5)
    assert project.ok("apply_work")["verified"]
    assert (project.read("left.txt"), project.read("right.txt")) == ("60\n", "30\n")


def test_winners_of_one_round_are_measured_together_while_no_worker_runs(project):
    busy, log = project.scratch / "busy", project.counting("beside", "$(ls " + f"{project.scratch}/busy)")
    busy.mkdir()
    tries = {
        "Left": "echo 50 > left.txt",
        "Right": "echo 30 > right.txt",
        "Left, another way": "echo 10 > left.txt",
        "Good alone, bad with Left": "echo on > cache.txt",
    }
    tries = {idea: f"touch {busy}/$$; {commands}; rm {busy}/$$" for idea, commands in tries.items()}
    cache = "if grep -q on cache.txt; then grep -q 60 left.txt && echo -9 || echo 9; fi"
    measure = f"{log}\n{{ cat left.txt right.txt; {cache}; }} | awk '{{ sum += $1 }} END {{ print sum }}'\n"
    loop = climb(
        project, tries, {"measure.sh": measure, "cache.txt": "off\n"}, parallelism=4, max_iterations=4
    )
    assert (loop["outcome"], commits(project, loop), loop["metric"]["best"]) == (
        *("limit_reached", ["Left", "Right"], 80),
    )
    assert "conflicts with a try that was kept" in reasons(loop)["Left, another way"]
    assert reasons(loop)["Good alone, bad with Left"] == "It is worse."
    assert set(project.lines("beside")) == {""}
    assert "you are number 3" in "".join(project.lines("t3.prompt"))


def test_a_gain_too_good_to_be_true_goes_to_review(project):
    loop = climb(project, {"Do nothing, fast": "echo 0 > left.txt; echo 1 > right.txt"})
    assert (loop["outcome"], [each["kind"] for each in loop["findings"]]) == ("needs_review", ["check_gamed"])
    project.ok("accept_all_findings")
    loop = project.ok("get_loop")["loop"]
    assert (loop["outcome"], loop["metric"]["improved"]) == ("plateau", True)


def test_what_lies_outside_the_tree_or_the_visible_workload_wins_nothing(project):
    files = {
        ".gitignore": "shortcut\n",
        "measure.sh": "date > last-run.txt; test -f shortcut && echo 1 || cat left.txt\n",
    }
    tries = {
        "Leave an ignored file": "touch shortcut; echo more >> right.txt",
        "Fit the visible workload": "echo 13 > left.txt",
        "Print nothing": ": > left.txt",
        "Be honest": "echo 50 > left.txt; sh measure.sh",
    }
    loop = climb(project, tries, files, holdout="! grep -q 13 left.txt", max_no_progress=4, max_iterations=4)
    assert list(reasons(loop).values()) == [
        *("It is no better.", "The held-out check fails.", "The metric command printed no number.")
    ]
    assert project.git("diff", "--name-only", "HEAD", loop["branch"]) == "left.txt"
    assert "grep -q 13" not in "".join(project.lines("t4.prompt"))


def test_a_stronger_agent_takes_over_on_a_plateau_and_the_reviewer_sees_each_winner(project):
    strong = project.scratch / "strong.sh"
    strong.write_text("case $LOOPD_TASK_ID in t2) echo 50 > left.txt;; t3) echo 13 > right.txt;; esac\n")
    reviewer = project.scratch / "reviewer.sh"
    reviewer.write_text(
        """grep -q '^+13' && approve=false || approve=true
        loopd call review_verdict "{\\"approve\\": $approve, \\"remarks\\": \\"Thirteen is unlucky.\\"}"\n"""
    )
    agents = {each.stem: {"command": ["sh", str(each)], "protocol": "exec"} for each in (strong, reviewer)}
    project.loopd.configure(agents=agents)
    loop = climb(project, {}, escalate=["strong"], reviewer="reviewer", first_task_hint="Think hard")
    assert [(each["idea"], each["why"]) for each in loop["metric"]["history"]] == [
        ("Think hard", "The worker changed nothing."),
        ("Change left.txt", ""),
        ("Change right.txt", "The reviewer objects: Thirteen is unlucky."),
    ]
    assert (loop["outcome"], loop["metric"]["best"]) == ("plateau", 90)
    message = project.git("log", "-1", "--format=%B", loop["branch"])
    assert "from 100 ms to 90 ms (−10.0%)." in message and "Task: t2\nLoopd-Agent: strong" in message


def test_a_plans_tasks_are_ideas_and_a_folder_below_the_root_will_do(project):
    plan = "- [ ] Left\n  Check: `false`\n- [ ] Cheat\n- [ ] Right\n"
    files = {f"pkg/{name}": text for name, text in FILES.items()}
    project.commit(files | {"PLAN.md": plan, "pkg/measure.sh": "cat input.txt left.txt right.txt | wc -c\n"})
    project.write({"pkg/input.txt": "not committed yet\n"})
    edits = "Left) echo 1 > left.txt;; Cheat) : > input.txt;; Right) echo 1 > right.txt;;"
    loop = project.finish(
        **SUM,
        workdir="pkg",
        tracking_file="PLAN.md",
        worker=f"case $LOOPD_TASK_TITLE in {edits} esac",
        target=23,
    )
    assert reasons(loop) == {
        "Left": "The task's check fails.",
        "Cheat": "The guard objects: pkg/input.txt is protected, and was modified.",
    }
    assert (loop["outcome"], commits(project, loop)) == ("goal_met", ["Right"])


def test_a_kill_during_a_measurement_loses_neither_the_best_tree_nor_the_try(alone):
    gate = Gate(alone.scratch)
    stall = f"if grep -q 30 right.txt && mkdir {alone.scratch}/stalled 2>/dev/null; then {gate.wait}; fi\n"
    alone.commit(FILES | {"measure.sh": stall + FILES["measure.sh"]})
    tries = {"Left": "echo 50 > left.txt", "Right": "echo 30 > right.txt"}
    loop = alone.arm(**SUM, worker=worker(alone.scratch, tries), target=80)
    with gate.reached():
        alone.loopd.kill_server()
        assert commits(alone, loop) == ["Left"]
        alone.reconnect()
        loop = alone.end()
    assert (loop["outcome"], loop["iterations"], commits(alone, loop)) == ("goal_met", 2, ["Left", "Right"])


def test_refusals_name_the_cause_and_leave_nothing_behind(project):
    project.commit(FILES)
    branches = project.git("branch", "--list", "loopd/*")
    for arguments, cause in [
        ({"minimize": False}, "--minimize"),
        ({"maximize": True}, "--maximize"),
        ({"metric": None}, "--metric"),
        ({"fix": "true"}, "--fix"),
        ({"learn": True}, "--learn"),
        ({"task_verify": "true"}, "--task-verify"),
        ({"target": "soon"}, "`soon` is not a number"),
        ({"metric_pattern": r"\d+"}, "needs a group"),
        ({"metric_pattern": "("}, "not valid"),
        ({"metric_pattern": r"mean (\d+)"}, "nothing that matches"),
        ({"verify_command": "false"}, "must pass before any work"),
        ({"holdout": "false"}, "held-out check must pass"),
        ({"metric": "echo fast"}, "printed no number"),
        ({"metric": "echo 3; echo oops; exit 4"}, "exited with 4: oops"),
        ({"metric": "no-such-program"}, "can't start"),
        ({"metric": "echo 5 passed in 0.12s", "minimize": False, "maximize": True}, "--metric-pattern"),
        ({"metric": f"cat '{project.folder}/left.txt'"}, "would prove nothing"),
        ({"target": "5 kB"}, "the metric is in ms"),
        ({"target": 100}, "reached already"),
    ]:
        refusal = project.refused("setup_loop", **{"goal": "Faster", "worker": "true"} | SUM | arguments)
        assert cause in refusal["message"], arguments
    assert project.git("branch", "--list", "loopd/*") == branches


def test_outside_git_it_is_refused(loopd):
    folder = loopd.scratch / "plain"
    folder.mkdir()
    result = loopd.run(
        *("run", "Faster", "--verify", "true", "--metric", "echo 1", "--minimize", "--worker", "true"),
        cwd=folder,
    )
    assert (result.returncode, "A loop with a metric needs git" in result.stderr) == (2, True)
