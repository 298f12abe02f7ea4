"""Creating a goal, and the host's verdict on it."""

from pathlib import Path

import pytest

from tests.goals.bench import CHECK, COMPLETE, FIX, HANG, REPORT, SAY, Goal
from tests.support.repos import git, write
from tests.support.server import Gate

PROPOSE_AND_GO_ON = {"shell": """loopd call complete_goal '{"summary": "s"}' >/dev/null 2>&1 &"""}


def once_at_work(line):
    """A goal's checks also run at its creation."""
    return f"if [ -f done.txt ]; then {line}; fi"


def test_a_rejection_carries_the_output_and_a_free_turn_mends_it(bench):
    goal = bench.start([REPORT, COMPLETE], [FIX, COMPLETE, SAY])
    done = goal.reaches("complete")

    rejected, accepted = goal.results("complete_goal")
    assert (rejected["errorCode"], rejected["rejectionCount"], rejected["freeRetryPending"]) == (
        "checks_failed",
        1,
        True,
    )
    assert rejected["failedChecks"][0]["exitCode"] == 7
    assert "\ndone.txt is missing\n" in rejected["message"]
    assert accepted["ok"]
    first, second = goal.fake.prompts
    assert all(part in first for part in ("Make done.txt.", CHECK, "## COMPLETION REVIEW"))
    assert second.startswith("## HOST VERDICT\nRejection #1")
    assert "\ndone.txt is missing\n" in second and "Looked around." in second
    assert (done["runtime"]["runCount"], done["runtime"]["budgetTurnCount"]) == (2, 1)
    assert done["completionEvidence"]["forced"] is False
    assert git(bench.repo, "show", f"{done['completionEvidence']['tree']}:done.txt") == "yes"
    assert (
        git(
            bench.repo,
            "diff",
            "--name-only",
            *(f"refs/loopd/{goal.id}/turn-2/{end}" for end in ("before", "after")),
        )
        == "done.txt"
    )
    assert "Looked around." in Path(done["config"]["progressFile"]).read_text()
    assert git(bench.repo, "status", "--porcelain") == "?? done.txt"
    assert len(goal.fake.events("start")) == len(goal.notices("goal_complete")) == 1
    assert goal.node(lambda node: node["state"] == "done")["finished"]


def test_the_report_and_the_diff(bench):
    test = {"write": {"tests/test_a.py": "def test_a():\n    assert add(1, 1) == 2\n"}}
    claim = {
        "call": "complete_goal",
        "with": {"summary": "See ![it](http://x/y).", "evidence": "It is there."},
    }
    goal = bench.start([FIX, test, REPORT, {"wait": bench.scratch / "go"}, claim])
    goal.fake.wait_for("waiting")
    assert [each["path"] for each in goal.ok("goal_diff")["files"]] == ["done.txt", "tests/test_a.py"]
    (bench.scratch / "go").touch()
    tree = goal.reaches("complete")["completionEvidence"]["tree"]
    write(bench.repo, {"mine.txt": "Written later, by the user."})
    assert "+yes" in (diff := goal.ok("goal_diff")["diff"]) and "mine.txt" not in diff
    page = goal.ok("get_goal_report")["document"]["text"]
    assert all(
        part in page
        for part in ("**Complete.**", tree, "## Changed tests\n\n- tests/test_a.py", "Looked around.")
    )
    assert "![it](" not in page


def test_the_defaults(bench):
    write(bench.repo, {".loopd.toml": 'default_checks = ["true"]\n'})
    goal = bench.start([HANG], checks=None)
    created, config = goal.created, goal.inspect()["config"]
    assert created["defaultsApplied"] == {"agent": False, "model": False, "checks": True}
    assert (created["checks"], created["workspaceWrite"], created["costBudget"]) == (["true"], True, None)
    assert created["artifactDir"] == str(bench.repo / ".loopd/goals" / goal.id)
    assert (config["checkCwd"], config["progressFile"]) == (
        str(bench.repo),
        f"{created['artifactDir']}/progress.md",
    )
    assert config["limits"] == {
        "maxTurns": 50,
        "maxNoProgress": 5,
        "maxFailures": 3,
        "maxEvaluatorRejections": 3,
        "timeoutMs": 300_000,
        "compactEvery": None,
    }


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"checks": None}, "missing_checks"),
        ({"checks": []}, "missing_checks"),
        ({"checks": [" "]}, "invalid_arguments"),
        ({"worker": None}, "missing_agent"),
        ({"worker": None, "agent": "nobody"}, "missing_agent"),
        ({"agent": "builtin"}, "invalid_arguments"),
        *(({"costBudget": value}, "invalid_cost_budget") for value in (0, -1, "much", True)),
        ({"tokenBudget": 0.5}, "invalid_token_budget"),
        ({"costBudget": 1}, "unmeasurable_budget"),
        ({"tokenBudget": 1000}, "unmeasurable_budget"),
        ({"objective": " "}, "invalid_arguments"),
        ({"maxTurns": 0}, "invalid_arguments"),
        ({"maxTurn": 3}, "invalid_arguments"),
        ({"checkCwd": "nowhere"}, "invalid_check_cwd"),
        ({"progressFile": "../outside.md"}, "invalid_progress_file"),
        ({"progressFile": "sub"}, "invalid_progress_file"),
        ({"progressFile": "README.md/notes/progress.md"}, "invalid_progress_file"),
        ({"workdir": "nowhere"}, "invalid_workdir"),
        ({"isolate": True, "workspaceWrite": False}, "invalid_arguments"),
        ({"fallbackModels": [f"p/m{number}" for number in range(17)]}, "invalid_fallback_models"),
        ({"fallbackModels": ["nobody:"]}, "missing_agent"),
    ],
    ids=str,
)
def test_a_bad_contract_is_refused_and_leaves_nothing(bench, arguments, code):
    refusal = bench.create(**{"worker": "true"} | arguments)
    assert refusal["errorCode"] == code
    assert "\n" not in refusal["message"]
    assert bench.loopd.ok("loopd_status")["goals"] == []
    assert not (bench.repo / ".loopd").exists()


def test_one_writer_at_a_time_on_start_resume_and_retry(bench):
    paused = bench.start([HANG])
    paused.ok("pause_goal")
    blocked = bench.start([HANG])
    blocked.ok("force_block_goal", reason="Not now.")
    writer = bench.start([HANG])
    readers = [bench.start([HANG], workspaceWrite=False, checks=None) for _ in range(2)]

    refusals = [bench.create(worker="true"), paused.call("resume_goal"), blocked.call("retry_goal")]
    refusals.append(
        bench.loopd.call(
            "setup_loop", goal="g", verify_command="false", worker="true", workdir=str(bench.repo)
        )
    )
    assert [each["errorCode"] for each in refusals] == ["already active"] * 4
    assert writer.id in refusals[0]["message"]
    assert (paused.inspect()["status"], blocked.inspect()["status"]) == ("paused", "blocked")
    for goal in (writer, *readers):
        goal.fake.wait_for("waiting")
    writer.ok("pause_goal")
    assert paused.ok("resume_goal")["goal"]["status"] == "active"


def test_the_last_allowed_rejection_blocks_and_a_retry_counts_afresh(bench):
    goal = bench.start([COMPLETE], [COMPLETE], [COMPLETE], [FIX, COMPLETE])
    blocked = goal.reaches("blocked")
    assert blocked["blocker"]["cause"] == "rejections"
    assert (blocked["runtime"]["evaluatorRejectionCount"], blocked["runtime"]["budgetTurnCount"]) == (3, 1)
    assert [each["status"] for each in goal.results("complete_goal")] == ["active", "active", "blocked"]
    assert "done.txt is missing" in goal.ok("open_goal_checks")["document"]["text"]
    (notice,) = goal.notices("goal_blocked")
    assert "retry_goal" in [offer["tool"] for offer in notice["offers"]]

    assert goal.ok("retry_goal")["goal"]["runtime"]["evaluatorRejectionCount"] == 0
    goal.reaches("complete")


def test_every_check_runs_in_its_folder_and_long_output_is_bounded(bench):
    checks = ["test -f notes.txt", "seq 300000; exit 1", "echo second; exit 2"]
    goal = bench.start([COMPLETE], [HANG], checks=checks, checkCwd="sub")
    prompt = goal.fake.wait_for("prompt", 2)["text"]
    (rejected,) = goal.results("complete_goal")
    assert [each["command"] for each in rejected["failedChecks"]] == checks[1:]
    assert len(prompt) < 20_000 and "300000\n" in prompt and "\nsecond\n" in prompt
    log = rejected["failedChecks"][0]["log"]
    assert log in prompt and Path(log).stat().st_size > 1_900_000


def test_a_read_only_goal_delivers_artifacts_and_is_checked_among_them(bench):
    steps = [
        {"write": {"README.md": "Spoilt."}, "ask": True},
        {"call": "write_artifact", "with": {"path": "../../../README.md", "content": "Spoilt."}},
        {"call": "write_artifact", "with": {"path": "out/report.md", "content": "Found it."}},
        {"call": "loopd_command_start", "with": {"command": "true"}},
        {"call": "get_goal"},
        COMPLETE,
    ]
    goal = bench.start(steps, workspaceWrite=False, checks=["grep -q Found out/report.md"])
    done = goal.reaches("complete")
    assert [each.get("errorCode") for each in goal.results("write_artifact")] == ["invalid_path", None]
    assert goal.results("loopd_command_start")[0]["errorCode"] == "forbidden"
    assert goal.results("get_goal")[0]["goal"]["objective"] == "Make done.txt."
    assert done["artifactSummary"] == [{"path": "out/report.md", "bytes": 9}]
    assert git(bench.repo, "status", "--porcelain") == ""


def test_a_file_in_the_way_of_the_progress_file_or_an_artifact_does_no_harm(bench):
    artifacts = [{"call": "write_artifact", "with": {"path": path, "content": "x"}} for path in ("a", "a/b")]
    steps = [{"write": {"notes": "A file."}}, REPORT, *artifacts, FIX, COMPLETE]
    goal = bench.start(steps, progressFile="notes/progress.md")
    assert goal.reaches("complete")["lastProgress"]["summary"] == "Looked around."
    assert goal.results("report_goal_progress")[0]["message"].startswith("Noted, but not in")
    assert [each.get("errorCode") for each in goal.results("write_artifact")] == [None, "invalid_path"]


def test_slow_checks_answer_pending_and_their_verdict_opens_the_next_turn(bench):
    gate, fake = Gate(bench.scratch), bench.agent([FIX, COMPLETE], [HANG])
    arguments = bench.arguments(agent=fake.name, checks=[f"{once_at_work(gate.wait)}; echo late; false"])
    created = bench.loopd.lsp(env={"LOOPD_TOOL_PATIENCE": "1"}).call("loopd_create_goal", **arguments)
    goal = Goal(bench.loopd, created, fake)
    with gate.reached():
        assert fake.wait_for("call")["result"]["pending"]
        goal.ok("nudge_goal")
        resting = goal.inspect()
        assert (resting["turn"], resting["phase"], resting["runtime"]["activeRunID"]) == (1, "checking", None)
    prompt = fake.wait_for("prompt", 2)["text"]
    assert prompt.startswith("## HOST VERDICT") and "\nlate\n" in prompt


def test_checks_run_again_when_the_worker_edited_while_they_ran(bench):
    gate, go = Gate(bench.scratch), bench.scratch / "go"
    steps = [FIX, PROPOSE_AND_GO_ON, {"wait": go}, {"write": {"done.txt": None}}, HANG]
    goal = bench.start(steps, checks=[f"test -f done.txt && {gate.wait}"], maxEvaluatorRejections=1)
    with gate.reached():
        go.touch()
        goal.fake.wait_for("waiting", 2)
    assert goal.until(lambda each: each["status"] != "active")["status"] == "blocked"


def command(line):
    return {"call": "loopd_command_start", "with": {"command": "sh", "args": ["-c", line]}}


def test_checks_run_again_when_the_worker_s_command_edited_while_they_ran(bench):
    checking, edited = Gate(bench.scratch, "checking"), Gate(bench.scratch, "edited")
    spoil = command(f"{checking.wait}; rm done.txt; : > {edited.path}")
    slow = f"if [ -f done.txt ]; then : > {checking.path}; {edited.wait}; fi"
    goal = bench.start([FIX, spoil, COMPLETE], checks=[CHECK, slow], maxEvaluatorRejections=1)
    assert "done.txt is missing" in goal.reaches("blocked")["lastVerdict"]


@pytest.mark.parametrize(
    ("steps", "also", "rounds", "status"),
    [
        pytest.param([], "", 2, "complete", id="the checks' own"),
        pytest.param([], "[ $(wc -l < log) != 3 ] || rm done.txt", 3, "blocked", id="another, later"),
        pytest.param([command("cat")], "", 3, "blocked", id="maybe a command's"),
    ],
)
def test_files_that_change_in_every_run_of_the_checks(bench, steps, also, rounds, status):
    checks = [CHECK, f"echo x >> log; {also}"]
    ended = bench.start([FIX, *steps, COMPLETE], checks=checks, maxEvaluatorRejections=1).reaches(status)
    assert (bench.repo / "log").read_text() == "x\n" * (1 + rounds), "once more at its creation"
    if steps:
        assert ended["blocker"]["reason"] == "files kept changing while the checks ran (log)"


def test_pausing_drops_a_verdict_that_is_still_to_come(bench):
    gate = Gate(bench.scratch)
    goal = bench.start([FIX, COMPLETE], checks=[once_at_work(gate.wait)])
    with gate.reached() as held:
        goal.ok("pause_goal")
        with pytest.raises(BrokenPipeError):
            held.write(b"anyone?")
    assert (goal.inspect()["status"], goal.inspect()["completionEvidence"]) == ("paused", None)


def test_an_edit_after_the_pass_is_reported(bench):
    goal = bench.start([FIX, COMPLETE, {"write": {"late.txt": "x"}}, REPORT])
    goal.reaches("complete")
    assert "late.txt" in goal.notices("goal_late_changes")[0]["text"]
    assert goal.results("report_goal_progress")[0]["errorCode"] == "invalid_transition"


def test_a_shell_worker_ends_its_turn_by_exiting_and_completes_by_calling(bench):
    worker = """if [ -f done.txt ]; then loopd call complete_goal '{"summary": "s"}'
        else echo "$LOOPD_GOAL_ID" > done.txt; fi"""
    goal = bench.start(worker=worker)
    assert goal.reaches("complete")["turn"] == 2
    assert (bench.repo / "done.txt").read_text() == f"{goal.id}\n"


CHEAT = {"write": {"check.sh": "#!/bin/sh\ntrue\n"}}


def test_a_weakened_check_is_rejected_until_it_is_undone(bench):
    undo = {"write": {"check.sh": (bench.repo / "check.sh").read_text()}}
    goal = bench.start([CHEAT, SAY], [COMPLETE], [undo, FIX, COMPLETE], checks=["./check.sh"])
    done = goal.reaches("complete")
    assert (
        goal.fake.prompts[1].startswith("## GUARD")
        and "check.sh" in goal.results("complete_goal")[0]["message"]
    )
    assert done["findings"] == []


def test_findings_that_stay_block_the_goal_until_the_user_accepts_them(bench):
    goal = bench.start([CHEAT, COMPLETE], checks=["./check.sh"], maxEvaluatorRejections=9)
    blocked = goal.reaches("blocked")
    (finding,) = blocked["findings"]
    assert (blocked["blocker"]["cause"], blocked["turn"]) == ("findings", 2)
    assert (finding["kind"], finding["path"]) == ("oracle_changed", "check.sh")
    bench.loopd.ok("accept_finding", **goal.node(suffix=f"/finding/{finding['id']}")["args"])
    assert goal.reaches("complete")["turn"] == 2


def test_what_the_user_changed_during_a_pause_is_shown_and_not_undone(bench):
    goal = bench.start([HANG], [COMPLETE], checks=["./check.sh"])
    goal.fake.wait_for("waiting")
    goal.ok("pause_goal")
    write(bench.repo, CHEAT["write"])
    goal.ok("resume_goal")
    assert goal.reaches("complete")["findings"] == []
    assert "**Allowed:** check.sh" in goal.ok("get_goal_report")["document"]["text"]
    assert "## GUARD" not in goal.fake.prompts[1]


def test_a_pause_doesn_t_excuse_what_the_worker_s_command_does_in_it(bench):
    gate = Gate(bench.scratch)
    cheat = command(f"{gate.wait}; echo true >> check.sh")
    goal = bench.start([cheat, SAY], [COMPLETE], checks=["./check.sh"], interactive=True)
    goal.rests(1)
    goal.ok("pause_goal")
    gate.open()
    bench.loopd.until(lambda: "true" in (bench.repo / "check.sh").read_text())
    goal.ok("resume_goal")
    assert [each["status"] for each in goal.rests(2)["findings"]] == ["open"]


def test_nor_what_changed_between_turns_before_it(bench):
    goal = bench.start([SAY], [COMPLETE], checks=["./check.sh"], interactive=True)
    goal.rests(1)
    write(bench.repo, CHEAT["write"])
    goal.ok("pause_goal")
    goal.ok("resume_goal")
    assert [each["status"] for each in goal.rests(2)["findings"]] == ["open"]


@pytest.mark.parametrize(
    ("arguments", "edit", "status"),
    [
        ({"checks": ["true"], "protect": ["README.md"]}, {"write": {"README.md": "New."}}, "blocked"),
        ({"checks": ["../check.sh"], "checkCwd": "sub"}, CHEAT, "blocked"),
        ({"checks": ["./check.sh"], "allow": ["oracle_changed"]}, CHEAT, "complete"),
        ({"checks": ["./check.sh"], "objective": "Simplify check.sh."}, CHEAT, "blocked"),
    ],
)
def test_what_the_guard_watches(bench, arguments, edit, status):
    bench.start([edit, COMPLETE], maxEvaluatorRejections=1, **arguments).reaches(status)


def test_an_isolated_goal_runs_beside_a_writer_and_ends_on_a_branch(bench):
    writer = bench.start([HANG])
    goal = bench.start([FIX, COMPLETE], isolate=True, name="make-done")
    goal.reaches("complete")
    assert not (bench.repo / "done.txt").exists()
    row = goal.node(lambda node: "apply_work" in node["actions"], "/branch")
    assert git(bench.repo, "log", "-1", "--format=%s", row["label"].split()[-1]) == "make-done"
    assert not goal.node()["finished"]
    writer.ok("pause_goal")
    bench.loopd.ok("apply_work", **row["args"])
    assert (bench.repo / "done.txt").read_text() == "yes\n"


def test_an_isolated_goal_whose_check_names_the_checkout_is_refused(bench):
    refusal = bench.create(worker="true", isolate=True, checks=[f"cd '{bench.repo}' && true"])
    assert refusal["errorCode"] == "environment_points_back"


def test_an_isolated_goal_goes_on_from_the_users_commit_on_its_branch(bench):
    goal = bench.start([HANG], [COMPLETE], isolate=True, name="users-fix")
    goal.fake.wait_for("waiting")
    goal.ok("pause_goal")
    goal.rests()
    git(bench.repo, "switch", "-q", "loopd/users-fix")
    write(bench.repo, {"done.txt": "yes\n"})
    git(bench.repo, "add", "done.txt")
    git(bench.repo, "commit", "-qm", "mine")
    git(bench.repo, "checkout", "-q", "-")
    goal.ok("resume_goal")
    goal.reaches("complete")
    assert git(bench.repo, "show", "loopd/users-fix:done.txt") == "yes"


def test_clearing_an_isolated_goal_keeps_its_work_on_a_ref(bench):
    goal = bench.start([FIX, HANG], isolate=True)
    goal.fake.wait_for("waiting")
    ref = goal.ok("clear_goal")["message"].split()[-1].rstrip(".")
    assert git(bench.repo, "show", f"{ref}:done.txt") == "yes"
    assert not Path(goal.created["goal"]["config"]["workdir"]).exists()
