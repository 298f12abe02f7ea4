"""Sandboxed loops and goals as their users meet them."""

import re
import socket
from pathlib import Path

import psutil
import pytest

from tests.goals.bench import COMPLETE, FIX, HANG, Goal
from tests.support.repos import git, make_repo

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sandbox_work")]
DONE, WORK = "test -e done.txt", "touch done.txt"


def to_open(name):
    return f'add "{name}" to `sandbox.writable`'


def goal_in(project, **arguments):
    usual = {"objective": "Make done.txt.", "checks": [DONE], "workdir": str(project.folder)}
    return Goal(project.loopd, project.loopd.ok("loopd_create_goal", **usual | arguments))


def test_arming_says_what_is_writable_and_what_is_hidden(project):
    project.loopd.configure(sandbox={"writable": ["~/opened"], "hidden": ["~/exams"]})

    printed = project.run("run", "Tidy", "--verify", DONE, "--worker", WORK).stdout
    [writable], [hidden] = (
        re.findall(rf"(?m)^{word} .* sandbox: .*", printed) for word in ("Writable", "Hidden")
    )

    assert "this checkout" in writable and writable.endswith("~/opened")
    assert "~/.ssh" in hidden and "~/exams. The network is shared" in hidden
    assert project.end()["sandbox"]["hidden"][-1] == "~/exams"
    project.write({"done.txt": None})
    assert project.finish(DONE, worker=WORK, sandbox=False)["sandbox"] is None


def test_only_the_user_turns_it_off(project, monkeypatch):
    owner = project.as_owner("agent", monkeypatch)
    loop = {"goal": "Tidy", "verify_command": DONE, "worker": WORK, "sandbox": False}
    goal = {"objective": "Tidy", "checks": [DONE], "worker": WORK, "sandbox": False}

    for tool, arguments in (("setup_loop", loop), ("loopd_create_goal", goal)):
        result = owner.call(tool, arguments)
        assert result["errorCode"] == "forbidden" and "only the user" in result["message"]
    owner.close()


def test_a_verify_command_that_it_hinders_is_refused_at_arming_unless_forced(project):
    arguments = {"goal": "Tidy", "verify_command": f"{DONE} || touch {project.name}/a", "worker": WORK}

    assert to_open(project.name) in project.refused("setup_loop", **arguments)["message"]
    assert to_open(project.name) in project.ok("setup_loop", **arguments, force=True)["warnings"][0]
    assert project.end()["outcome"] == "goal_met"


@pytest.mark.parametrize("who", ["verify", "worker", "holdout"])
def test_a_loop_that_it_hinders_blames_nobody_and_goes_on_once_the_path_is_open(project, who):
    commands = {"verify": DONE, "worker": WORK, "holdout": "true"}
    write = f"touch {project.name}/a"
    commands[who] = f"{write} && {WORK}" if who == "worker" else f"{commands[who]} && {write}"

    loop = project.finish(**commands, tasks=["Tidy"], max_attempts=1)

    assert loop["outcome"] == "blocked" and "the sandbox's doing" in loop["reason"]
    assert "failed" not in [task["status"] for task in loop["tasks"]]
    if who == "holdout":
        assert project.name not in str(loop)
        assert to_open(project.name) in str(project.ok("read_inbox"))
    else:
        assert to_open(project.name) in loop["reason"]
    project.loopd.configure(sandbox={"writable": [project.name]})
    loop = project.resume()
    assert (loop["outcome"], len(loop["tasks"])) == ("goal_met", 1), loop["reason"]


def test_resuming_without_opening_the_path_leaves_it_to_the_worker(project):
    worker = f"{WORK}; grep -q 'Loopd: The sandbox keeps' && touch other.txt; true"
    verify = f"{DONE} && (test -e other.txt || touch {project.name}/a)"

    assert project.finish(verify, worker=worker)["outcome"] == "blocked"
    assert project.resume()["outcome"] == "goal_met"


def test_a_goal_that_it_hinders_is_not_rejected(project):
    agent = project.agent(turns=[[FIX, COMPLETE]])
    project.loopd.configure(sandbox={"writable": [project.name]})
    elsewhere = project.loopd.home / "for-goal"
    elsewhere.mkdir()
    goal = goal_in(project, agent=agent.name, checks=[f"{DONE} && touch ~/for-goal/a"])
    assert [line.split()[0] for line in goal.created["details"]] == ["Writable", "Hidden"]

    blocked = goal.reaches("blocked")
    assert to_open("~/for-goal") in str(blocked) and blocked["lastVerdict"] is None
    project.loopd.configure(sandbox={"writable": [project.name, "~/for-goal"]})
    goal.ok("retry_goal")
    assert goal.reaches("complete")["sandbox"]["writable"][-1] == "~/for-goal"


def test_workers_and_reviewers_read_the_documents_that_they_are_told_of(project):
    worker = "cat \"$(grep -o '/[^ ]*verify-[^ ]*log' | head -1)\" > done.txt"
    review = """cat "$LOOPD_SERVER"/../documents/$LOOPD_LOOP_ID/*/*.diff | grep -q '+not yet' &&
        ! touch a.txt && loopd call review_verdict '{"approve": true, "remarks": "Fine."}'"""
    project.loopd.configure(agents={"judge": {"command": ["sh", "-c", review], "protocol": "exec"}})

    loop = project.finish(f"echo not yet; {DONE}", worker=worker, reviewer="judge")

    assert loop["outcome"] == "goal_met", loop["reason"]
    assert project.read("done.txt") == "not yet\n"


def test_planted_settings_are_set_aside_and_never_run(project):
    proof = project.scratch / "ran"
    worker = f"""echo '{{}}' > .mcp.json; {WORK}
        for name in plain rigged; do git init -q $name; git -C $name commit -qm One --allow-empty; done
        git -C rigged config filter.x.clean 'touch "{proof}"; cat'; echo '* filter=x' > rigged/.gitattributes
        loopd call run_verify"""

    loop = project.finish(DONE, worker=worker)

    assert loop["outcome"] == "goal_met" and not proof.exists()
    left = [name for name in (".mcp.json", "plain/.git", "rigged/.git") if (project.folder / name).exists()]
    assert left == ["plain/.git"]
    places = re.findall(r"set it aside as (.*)\. If", "\n".join(loop["warnings"]))
    assert len(places) == 2 and Path(places[0]).read_text() == "{}\n"


def test_loopd_follows_no_link_that_a_goals_worker_made(project):
    (decoy := project.loopd.home / "decoy.txt").write_text("mine")
    link = {"shell": f'ln -s "{decoy}" .loopd/goals/$LOOPD_GOAL_ID/progress.md'}
    report = {"call": "report_goal_progress", "with": {"summary": "Looked.", "next": "Write."}}
    agent = project.agent(turns=[[link, report, FIX, COMPLETE]])
    project.loopd.configure(sandbox={"writable": [project.name]})

    goal_in(project, agent=agent.name).reaches("complete")

    assert decoy.read_text() == "mine"


def test_without_the_network_only_set_up_reaches_loopback(project):
    project.loopd.configure(sandbox={"network": False})
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"bash -c ': > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        worker = f"! {connect} && loopd call task_list && {WORK}"
        loop = project.finish(f"! {connect} && {DONE}", worker=worker, setup=connect, isolate=True)
    assert loop["outcome"] == "goal_met", loop["reason"]


def test_side_by_side_work_is_applied_and_verified_in_the_sandbox(project):
    verify = f"! touch {project.name}/a 2>/dev/null && test -e A.txt -a -e B.txt"
    worker = 'git status && touch "$LOOPD_TASK_TITLE.txt"'

    loop = project.finish(verify, worker=worker, tasks=["A", "B"], parallelism=2, isolate=True)
    assert loop["outcome"] == "goal_met", loop["reason"]

    assert project.run("apply", loop["id"]).returncode == 0
    loop = project.ok("get_loop", loop_id=loop["id"])["loop"]
    assert (loop["outcome"], loop["verdictCurrent"]) == ("goal_met", True)
    assert (project.folder / "B.txt").exists() and not (project.scratch / "a").exists()


def test_a_workers_command_stays_inside_when_the_user_restarts_it(project):
    line = 'trap "echo heard" INT; touch ~/escaped; echo "ready $MINE"; while :; do sleep 1; done'
    command = {"command": "sh", "args": ["-c", line], "env": {"MINE": "a b"}}
    agent = project.agent(turns=[[{"call": "loopd_command_start", "with": command}, HANG]])
    loopd = project.loopd
    loopd.configure(sandbox={"writable": [project.name]})
    goal = goal_in(project, agent=agent.name)

    def prints(command_id, text):
        with loopd.start("cmd", "logs", "--follow", command_id) as logs:
            assert any(text in line for line in logs.stdout)
            logs.kill()

    [first] = loopd.until(lambda: loopd.ok("loopd_command_list")["commands"])
    prints(first["id"], "ready a b")
    loopd.ok("loopd_command_interrupt", command_id=first["id"])
    prints(first["id"], "heard")
    second = loopd.ok("loopd_command_restart", command_id=first["id"])["command"]
    prints(second["id"], "ready")

    assert not (loopd.home / "escaped").exists()
    processes = psutil.Process(second["pid"]).children(recursive=True)
    goal.ok("clear_goal")
    assert not psutil.wait_procs(processes, timeout=30)[1]
    assert not list((loopd.state_dir() / "sandboxes").iterdir())


def test_it_never_lapses_and_nothing_outlives_a_killed_server(confined):
    loopd = confined
    make_repo(loopd.repo)
    worker = """test -e .began && echo more >> done.txt && exit
        touch .began .mcp.json; setsid sleep 1000 & loopd call task_create '{"title": "Began"}'; sleep 1000"""
    arguments = {"goal": "Tidy", "verify_command": DONE, "worker": worker, "finish_plan": True}
    program = loopd.bwrap.readlink()

    def loop_when(holds):
        return loopd.until(lambda: holds(loop := loopd.ok("get_loop")["loop"]) and loop)

    goal = Goal(
        loopd, loopd.ok("loopd_create_goal", objective="Read", worker="sleep 1000", workspaceWrite=False)
    )
    goal.ok("pause_goal")
    loopd.ok("setup_loop", **arguments)
    loop_when(lambda loop: len(loop["tasks"]) == 2)
    processes = psutil.Process(loopd.pid()).children(recursive=True)
    loopd.bwrap.unlink()
    loopd.kill_server()

    loop = loop_when(lambda loop: loop["status"] == "stopped")
    assert loop["outcome"] == "blocked" and "The sandbox can't start" in loop["reason"]
    assert len(processes) > 3 and not psutil.wait_procs(processes, timeout=30)[1]
    assert git(loopd.repo, "status", "--porcelain") == "?? .began"
    for result in (
        loopd.call("resume_loop"),
        goal.call("resume_goal"),
        loopd.call("setup_loop", **arguments, isolate=True),
        loopd.call("loopd_create_goal", objective="Read more", worker="true", workspaceWrite=False),
    ):
        assert result["errorCode"] == "sandbox_unavailable" and "bubblewrap" in result["message"]
    assert "bubblewrap" in loopd.run("doctor").stdout

    loopd.bwrap.symlink_to(program)
    loopd.configure(sandbox={"enabled": False})
    assert loopd.ok("resume_loop")["loop"]["sandbox"]
    assert loop_when(lambda loop: loop["status"] == "stopped")["outcome"] == "goal_met"


def test_a_repositorys_job_cant_turn_it_off(project):
    job = f'[jobs.tidy]\ngoal = "Tidy"\nverify_command = "{DONE}"\nsandbox = false\n'
    project.write({".loopd.toml": job})

    done = project.run("job", "run", "tidy", "--worker", WORK)

    assert done.returncode and "can only tighten the sandbox" in done.stderr
    assert not (project.folder / "done.txt").exists()
