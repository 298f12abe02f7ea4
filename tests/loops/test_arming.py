import json
import re

import pytest

from tests.support.loops import DO_TASK, FIX, LINT, bad_files, statuses
from tests.support.server import Gate

CYCLE = [{"id": "a", "title": "a", "needs": ["b"]}, {"id": "b", "title": "b", "needs": ["a"]}]
REFUSALS = [
    ({"parallelism": 0}, "invalid_parallelism", "1 to 32"),
    ({"parallelism": 33, "workdir": "/nowhere", "force": True}, "invalid_parallelism", "not 33"),
    ({"workdir": "gone"}, "invalid_workdir", "not a folder"),
    ({"workdir": "/", "agent": "nobody", "worker": None, "force": True}, "invalid_workdir", "worktree"),
    ({"worker": None}, "missing_agent", "loopd init"),
    ({"worker": None, "agent": "opencod"}, "missing_agent", "opencode"),
    ({"worker": None, "agent": "by-hand", "force": True}, "manual_agent", "by-hand"),
    ({"worker": None, "agent": "builtin", "model": "anthropic/x"}, None, "ANTHROPIC_API_KEY"),
    ({"verify_command": "no-such-program", "force": True}, "verify_unrunnable", "no-such-program"),
    ({"verify_command": "./src/clean.txt"}, "verify_unrunnable", "126"),
    ({"verify_command": "true"}, "already_passing", "already passes"),
    ({"verify_command": "true", "finish_plan": True}, "already_passing", "force"),
    ({"goal": "  "}, "invalid_arguments", "`goal`: it must not be empty"),
    ({"max_iteration": 3}, "invalid_arguments", "Did you mean `max_iterations`?"),
    ({"max_iterations": 0}, "invalid_arguments", "max_iterations"),
    ({"tasks": [{"titel": "x"}]}, "invalid_arguments", "Did you mean `title`?"),
    ({"tasks": [{"title": "x", "needs": ["ghost"]}]}, "invalid_tasks", "ghost"),
    ({"tasks": CYCLE}, "invalid_tasks", "cycle"),
    ({"tasks": [{"id": "a", "title": "x"}, {"id": "a", "title": "y"}]}, "invalid_tasks", "Two tasks"),
    ({"tasks": [{"title": "x", "worktree": "/"}]}, "invalid_workdir", "not a worktree"),
    ({"cost_budget": 1}, "unmeasurable_budget", "cost"),
    ({"allow": ["supression_added:src/"]}, "invalid_arguments", "write `suppression_added`"),
    ({"agent": "builtin"}, "invalid_arguments", "not both"),
]


@pytest.mark.parametrize(("arguments", "code", "words"), REFUSALS)
def test_a_refusal_names_its_cause_and_arms_nothing(project, arguments, code, words):
    project.loopd.configure(agents={"by-hand": {"command": ["true"], "protocol": "exec", "manual": True}})
    before = project.ok("loopd_status")["loops"]
    result = project.refused(
        "setup_loop", **{"goal": "g", "verify_command": "false", "worker": "true"} | arguments
    )
    assert code in (None, result["errorCode"])
    assert words in result["message"]
    assert project.ok("loopd_status")["loops"] == before


def test_one_writer_per_checkout_even_with_force(project):
    gate = Gate(project.scratch)
    first = project.arm("false", worker=gate.wait, tasks=["a"])
    result = project.refused("setup_loop", goal="g", verify_command="false", worker="true", force=True)
    assert result["errorCode"] == "already active"
    assert first["id"] in result["message"]
    offer, queue = result["offers"]
    assert queue["args"] == {"queue": True}
    assert (offer["tool"], offer["args"]) == ("setup_loop", {"isolate": True})


def test_the_offer_after_a_green_start_is_the_one_that_the_message_names(project):
    arguments = {"goal": "g", "verify_command": "true", "worker": "touch done", "tasks": ["a"]}
    result = project.refused("setup_loop", **arguments)
    assert "finish_plan" in result["message"] and result["offers"][0]["args"] == {"finish_plan": True}


def test_a_budget_in_the_configuration_does_not_refuse_a_worker_command(project):
    project.write({".loopd.toml": "limits.token_budget = 5000"})
    assert project.finish("test -f a", worker="touch a")["outcome"] == "goal_met"


def test_until_a_run_has_been_timed_the_card_says_when_the_loop_began(project):
    loop = project.arm("false", worker=Gate(project.scratch).wait, tasks=["a"])
    row = project.client.wait(lambda: project.client.cards["progress"].get(f"{loop['id']}/spend"))
    assert re.fullmatch(r"since \d\d:\d\d", row["label"])


def test_of_two_that_arm_at_once_one_wins(project):
    arguments = {"goal": "g", "verify_command": "false", "worker": Gate(project.scratch).wait}
    requests = [project.client.begin("loopd/loop/setup", arguments) for _ in range(2)]
    results = [project.client.answer(request)["result"] for request in requests]
    assert sorted(result.get("errorCode", "") for result in results) == ["", "already active"]


def test_unfinished_tasks_are_listed_and_force_drops_them(project):
    old = project.finish("false", worker="false", tasks=["Old chore"], max_attempts=1)
    arguments = {"worker": DO_TASK, "tasks": ["new"]}
    result = project.refused("setup_loop", goal="g", verify_command="test -f new", **arguments)
    assert result["errorCode"] == "unfinished_tasks"
    assert "Old chore" in result["message"]
    assert project.finish("test -f new", **arguments, **result["offers"][0]["args"])["outcome"] == "goal_met"
    assert statuses(project.end(old["id"])) == ["dropped"]


@pytest.mark.parametrize(
    ("arguments", "titles"),
    [
        ({"force": True}, ["Tidy up"]),
        ({"force": True, "first_task_hint": "h"}, ["h"]),
        ({"finish_plan": True, "tasks": ["a", "b"]}, ["a", "b"]),
    ],
)
def test_a_green_start_works_through_at_least_one_task(project, arguments, titles):
    loop = project.finish("true", worker=DO_TASK, **arguments)
    assert (loop["outcome"], [task["title"] for task in loop["tasks"]]) == ("goal_met", titles)
    assert loop["iterations"] == len(titles)


def test_arming_prints_limits_guard_and_warnings(project):
    project.write({".loopd.toml": "[limits]\nmax_no_progress = 7\n"})
    done = project.run(
        "run",
        "g",
        "--verify",
        "test -f x",
        "--worker",
        "touch x",
        "--max-iterations",
        9,
        "--time-budget",
        "2h",
    )
    assert done.returncode == 0
    assert (
        "7 iterations in a row without progress; 9 iterations in all; 3 attempts per task; 2 h" in done.stdout
    )
    assert "Guarded:" in done.stdout
    assert "--isolate" in done.stdout
    assert "file" in done.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[limits]\nmax_iteration = 3\n", "Did you mean `max_iterations`?"),
        ('[agents.x]\ncommand = ["evil"]\n', "A repository can't set `agents`"),
        ("[limits\n", "not valid TOML"),
        ('[limits]\nmax_iterations = "3"\n', "limits.max_iterations"),
        (b"# caf\xe9\n", ".loopd.toml"),
    ],
)
def test_a_bad_configuration_is_refused(project, text, words):
    project.write({".loopd.toml": text})
    result = project.refused("setup_loop", goal="g", verify_command="false", worker="true")
    assert (result["errorCode"], words in result["message"]) == ("invalid_config", True), result


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_configuration_saved_on_windows_is_read(project, encoding):
    project.write({".loopd.toml": "[limits]\r\nmax_iterations = 1\r\n".encode(encoding)})
    assert project.finish("false", worker="true")["limits"]["max_iterations"] == 1


@pytest.mark.parametrize(
    "args",
    [
        ["run", "g", "--verify", "false", "--max-iteration", "3"],
        ["run", "g"],
        ["run", "", "--verify", "false", "--worker", "true"],
        ["run", "g", "--verify", "true", "--worker", "true"],
        ["run", "g", "--verify", "false", "--plan", "missing.md"],
        ["run", "g", "--verify", "false", "--time-budget", "soon"],
    ],
)
def test_bad_usage_is_one_line_and_exit_2(project, args):
    done = project.run(*args, "--json")
    assert done.returncode == 2
    assert json.loads(done.stdout)["ok"] is False
    assert len(done.stderr.splitlines()) == 1


def test_a_plans_preview_shows_its_goal_command_and_tasks(project):
    project.write({"plan.md": "Goal: Ship it.\nVerify: `make`\n- [x] old\n- [ ] new\n"})
    assert project.run("plan", "plan.md").stdout.splitlines()[:5] == [
        "Goal: Ship it.",
        "Verify: make",
        "",
        "1  completed  old",
        "2  pending    new  (needs 1)",
    ]


def test_a_plan_file_is_imported_once_and_never_written(project):
    plan = "# Plan\n- [x] old\n- [ ] one\n- [ ] two\n\n## Optional\n- [ ] extra\n"
    project.commit({"plan.md": plan})
    preview = json.loads(project.run("plan", "plan.md", "--json").stdout)
    assert [task["status"] for task in preview["tasks"]] == ["completed", "pending", "pending", "pending"]
    done = project.run(
        "run", "g", "--verify", "test -f two", "--worker", DO_TASK, "--plan", "plan.md", "--json"
    )
    loop = json.loads(done.stdout)["loop"]
    assert (loop["outcome"], statuses(loop)) == (
        "goal_met",
        ["completed", "completed", "completed", "dropped"],
    )
    assert loop["iterations"] == 2
    assert project.read("plan.md") == plan


def test_a_loop_runs_in_a_subfolder_and_in_the_callers_environment(project):
    project.commit({f"sub/{name}": text for name, text in bad_files(2).items()})
    verify = f'test "$FLAVOUR" = mint && ../{LINT}'
    done = project.run(
        "run", "g", "--verify", verify, "--worker", FIX, "--workdir", "sub", "--json", env={"FLAVOUR": "mint"}
    )
    loop = json.loads(done.stdout)["loop"]
    assert (loop["outcome"], loop["problems"]) == ("goal_met", [2, 0])


def test_a_worker_may_make_a_repository(loopd):
    loop = loopd.json("run", "g", "--verify", "test -f a", "--worker", "git init -q && touch a")["loop"]
    assert loop["outcome"] == "goal_met"


def test_outside_git(loopd):
    verify = "test $(cat count 2>/dev/null | wc -l) -ge 7"
    loop = loopd.json("run", "g", "--verify", verify, "--worker", "echo x >> count")["loop"]
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 7)
    assert [loopd.ok("run_verify")["cached"] for _ in range(2)] == [False, False]
    for option, code in ((["--parallelism", 2], "invalid_parallelism"), (["--isolate"], "invalid_workdir")):
        result = loopd.json("run", "g", "--verify", "false", "--worker", "true", *option)
        assert (result["errorCode"], "not in a git repository" in result["message"]) == (code, True)
