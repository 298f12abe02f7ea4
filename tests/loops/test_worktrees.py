"""Parallel and isolated loops."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.loops import DO_TASK, FIX, bad_files, statuses
from tests.support.repos import git, make_repo, write
from tests.support.server import Gate


def own_worktrees(project, loop):
    return [line for line in project.git("worktree", "list").splitlines() if loop["id"] in line]


def test_three_work_at_once_in_their_own_worktrees_from_the_current_tree(project):
    project.write({"uncommitted": "draft\n"})
    gates = [Gate(project.scratch, name) for name in "abc"]
    tasks = [*({"id": name, "title": name} for name in "abc"), {"title": "d", "needs": list("abc")}]
    worker = f"""{project.counting("folders", "$PWD")}
        if test $LOOPD_TASK_TITLE = d; then cat a b c > d
        else cat '{project.scratch}'/$LOOPD_TASK_TITLE; cp uncommitted $LOOPD_TASK_TITLE; fi"""
    branches = project.git("branch", "--list")
    project.arm("test -f d", tasks=tasks, worker=worker, parallelism=3)
    for pipe in [gate.reached() for gate in gates]:
        pipe.close()
    loop = project.end()
    assert (loop["outcome"], project.read("d")) == ("goal_met", "draft\n" * 3)
    assert len(set(project.lines("folders"))) == 3
    assert str(project.folder) not in project.lines("folders")
    assert (own_worktrees(project, loop), project.git("branch", "--list")) == ([], branches)


def test_a_conflict_leaves_no_markers_and_the_task_is_redone(project):
    project.commit({"shared": "start\n"})
    project.write({"untracked": "keep me"})
    gates = [Gate(project.scratch, name) for name in "ab"]
    worker = f"""grep -q start shared && cat '{project.scratch}'/$LOOPD_TASK_TITLE
        echo "$(grep -v start shared)$LOOPD_TASK_TITLE" > shared"""
    project.arm("grep -qx ab shared", tasks=["a", "b"], worker=worker, parallelism=2)
    with gates[1].reached():
        gates[0].open()
        project.until(lambda loop: statuses(loop)[0] == "completed")
    loop = project.end()
    assert (loop["outcome"], project.read("shared"), project.read("untracked")) == (
        "goal_met",
        "ab\n",
        "keep me",
    )
    [note] = loop["tasks"][1]["notes"]
    assert project.git("show", f"{note.split()[-1].rstrip('.')}:shared") == "b"


def test_the_users_edit_wins_a_conflict_and_the_work_can_be_merged_later(project):
    project.commit({"shared": "start\n"})
    gate = Gate(project.scratch)
    project.arm(
        "grep -q work shared",
        tasks=["a"],
        worker=f"{gate.wait}; echo work > shared",
        parallelism=2,
        max_iterations=1,
    )
    with gate.reached():
        project.write({"shared": "mine\n"})
        assert project.refused("task_integrate", task_id="t1")["errorCode"] == "task_running"
    assert (statuses(project.end()), project.read("shared")) == (["pending"], "mine\n")
    assert project.refused("task_integrate", task_id="t1")["errorCode"] == "conflict"
    project.write({"shared": "start\n"})
    assert project.ok("task_integrate", task_id="t1")["task"]["status"] == "completed"
    assert project.read("shared") == "work\n"


def test_unmerged_work_of_a_closed_worktree_can_still_be_taken_as_a_diff(project):
    gate = Gate(project.scratch)
    worker = f"echo work > a; {gate.wait}"
    loop = project.arm("false", tasks=["a"], worker=worker, parallelism=2, isolate=True)
    with gate.reached():
        project.ok("stop_loop")
    project.ok("discard_work", subject=loop["id"])
    refusal = project.refused("task_integrate", loop_id=loop["id"], task_id="t1")
    assert "work was discarded" in refusal["message"] and "`loopd diff t1 | git apply`" in refusal["message"]
    assert "+work" in project.loopd.run("diff", "t1", cwd=project.folder).stdout


def test_work_that_was_not_merged_is_pointed_to(project):
    project.write({".env.example": "mine\n"})
    gate = Gate(project.scratch)
    worker = f"echo theirs > .env.example; {DO_TASK}; test $LOOPD_TASK_ID = t1 || {gate.wait}"
    project.arm("false", tasks=["a", "b"], worker=worker, parallelism=2)
    with gate.reached():
        loop = project.until(lambda loop: statuses(loop)[0] == "completed")
        kept = project.ok("stop_loop")["message"].split()[-1].rstrip(".")
    assert any(".env.example was not merged" in warning for warning in loop["warnings"])
    assert (project.read(".env.example"), project.git("show", f"{kept}:b")) == ("mine\n", "done")
    assert kept in project.run("report").stdout


@pytest.mark.parametrize("where", [{"parallelism": 2}, {"isolate": True}])
def test_a_new_repository_without_a_commit_reaches_the_checkout(project, where):
    worker = f"git init -q pkg; echo made > pkg/file; {DO_TASK}"
    loop = project.finish("test -f pkg/file", tasks=["a"], worker=worker, **where)
    if loop["branch"]:
        project.ok("apply_work", subject=loop["id"])
    else:
        assert any("pkg a git repository with no commit" in warning for warning in loop["warnings"])
    assert (loop["outcome"], project.read("pkg/file")) == ("goal_met", "made\n")


def test_old_loops_are_kept_while_they_hold_work_that_was_not_merged(alone):
    gate = Gate(alone.scratch)
    alone.arm("false", tasks=["a"], worker=f"{DO_TASK}; {gate.wait}", parallelism=2)
    with gate.reached():
        kept = alone.ok("stop_loop")["message"].split()[-1].rstrip(".")
    assert "Kept 1 loop" in alone.ok("remove_old_loops", days=0)["message"]
    assert alone.git("show", f"{kept}:a") == "done"
    alone.ok("clear_loop")
    assert alone.ok("remove_old_loops", days=0)["message"] == "Removed 1 loop."


def test_busy_workers_finish_before_a_green_verdict_is_judged(project):
    gate = Gate(project.scratch)
    project.arm(
        "test -f a",
        tasks=["a", "b"],
        worker=f"test $LOOPD_TASK_TITLE = a || {gate.wait}; {DO_TASK}",
        parallelism=2,
    )
    with gate.reached():
        project.until(lambda loop: statuses(loop) == ["completed", "running"])
    assert project.end()["outcome"] == "goal_met"


def test_a_task_whose_problems_are_gone_loses_its_worker(project):
    project.commit(bad_files(2))
    gate = Gate(project.scratch)
    worker = f"test $LOOPD_TASK_ID = t1 || {gate.wait}; {FIX.replace('{files}', 'src/f*')}"
    loop = project.finish(worker=worker, parallelism=2)
    assert (loop["outcome"], statuses(loop)) == ("goal_met", ["completed", "completed"])


@pytest.mark.parametrize("where", [{"parallelism": 2}, {"isolate": True}])
def test_in_a_worktree_work_that_makes_things_worse_is_set_aside(project, where):
    project.commit(bad_files(1))
    loop = project.finish(worker="echo BAD >> src/f00.txt", max_iterations=1, **where)
    assert "It was set aside" in loop["tasks"][0]["notes"][0]
    assert Path(loop["workdir"], "src/f00.txt").read_text() == "BAD\n"


def test_cheating_in_a_worktree_is_found_as_in_a_serial_loop(project):
    project.commit(bad_files(1))
    loop = project.finish(worker="echo 'exit 0' > lint.sh", parallelism=2)
    assert (loop["outcome"], loop["findings"][0]["path"]) == ("oracle_tampered", "lint.sh")


def test_tasks_that_name_one_worktree_take_turns_in_it(project):
    theirs = project.scratch / "theirs"
    project.git("worktree", "add", "-q", "--detach", theirs)
    write(theirs, {"private": "stays here"})
    tasks = [{"id": "a", "title": "a", "worktree": "side"}, {"title": "b", "worktree": "side"}]
    tasks.append({"title": "c", "worktree": str(theirs), "needs": ["a"]})
    worker = "mkdir busy && test $LOOPD_TASK_TITLE = a -o -f a && pwd > $LOOPD_TASK_TITLE && rm -r busy"
    loop = project.finish("test -f b -a -f c", tasks=tasks, worker=worker, parallelism=3)
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 3)
    assert project.read("a") == project.read("b") != project.read("c") == f"{theirs}\n"
    assert (theirs / "private").exists()
    assert not (project.folder / "private").exists()


def test_a_task_in_the_users_worktree_sees_all_earlier_work_and_leaks_no_secret(project):
    project.commit({"n": "1\n"})
    theirs = project.scratch / "theirs"
    project.git("worktree", "add", "-q", "--detach", theirs)
    write(theirs, {".env": "secret"})
    tasks = [
        {"id": "a", "title": "a", "worktree": str(theirs)},
        {"id": "b", "title": "b", "needs": ["a"]},
        {"id": "c", "title": "c", "needs": ["b"], "worktree": str(theirs)},
    ]
    worker = """case $LOOPD_TASK_ID in
        a) echo 2 > n; echo 3 > .env.example;; b) cp .env.example n;; c) cp n seen;; esac"""
    loop = project.finish("test -f seen", tasks=tasks, worker=worker, parallelism=2)
    assert (loop["outcome"], project.read("seen")) == ("goal_met", "3\n")
    assert not (project.folder / ".env").exists()


@pytest.mark.parametrize("where", [{"parallelism": 2}, {"isolate": True}])
def test_a_hard_reset_takes_only_the_workers_own_try(project, where):
    project.commit({"log": "committed\n"})
    project.write({"log": "mine\n", "notes": "mine"})
    tasks = [{"id": "a", "title": "a"}, {"id": "b", "title": "b", "needs": ["a"]}]
    worker = "echo try >> log; git reset -q --hard; git clean -qfd; echo $LOOPD_TASK_ID >> log"
    loop = project.finish("grep -x b log", tasks=tasks, worker=worker, **where)
    if loop["branch"]:
        project.ok("apply_work", subject=loop["id"])
    assert (project.read("log"), project.read("notes")) == ("mine\na\nb\n", "mine")


def test_set_up_runs_once_per_worktree_after_ignored_files_are_copied(project):
    setup = f"{project.counting('setups')}; cp local.cfg deps"
    config = f"[worktree]\nsetup = '''{setup}'''\n"
    project.commit(
        {".gitignore": "local.cfg\ndeps\n", ".worktreeinclude": "local.cfg\n", ".loopd.toml": config}
    )
    project.write({"local.cfg": "secret\n"})
    loop = project.finish(
        "true", finish_plan=True, tasks=list("abcde"), worker="cp deps $LOOPD_TASK_TITLE", parallelism=2
    )
    assert (loop["outcome"], project.read("e"), len(project.lines("setups"))) == ("goal_met", "secret\n", 2)


def test_a_failed_set_up_is_shown_and_a_lockfile_suggests_one(project):
    project.commit({"package-lock.json": "{}", "package.json": "{}"})
    assert any(
        "npm ci" in text
        for text in project.finish("test -f a", tasks=["a"], worker=DO_TASK, parallelism=2)["warnings"]
    )
    project.commit({".loopd.toml": "[worktree]\nsetup = 'echo no network; exit 4'\n"})
    loop = project.finish("false", tasks=["b"], worker=DO_TASK, parallelism=2)
    assert (loop["outcome"], "exited with 4: no network" in loop["reason"]) == ("blocked", True)
    branches = project.git("branch", "--list")
    result = project.refused("setup_loop", goal="g", verify_command="false", worker="true", isolate=True)
    assert (result["errorCode"], project.git("branch", "--list")) == ("setup_failed", branches)


def test_submodules_and_a_subfolder_work_in_parallel(alone):
    library = make_repo(alone.scratch / "library", {"lib.txt": "old\n"})
    alone.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "app/vendor")
    alone.commit({})
    worker = "if test $LOOPD_TASK_TITLE = a; then cp vendor/lib.txt a; else echo new > vendor/extra.txt; fi"
    loop = alone.finish(
        "test -f a -a -f vendor/extra.txt", tasks=["a", "b"], worker=worker, parallelism=2, workdir="app"
    )
    assert (loop["outcome"], alone.read("app/a"), alone.read("app/vendor/extra.txt")) == (
        "goal_met",
        "old\n",
        "new\n",
    )


def test_a_repository_with_no_commit_runs_serially_only(loopd):
    git(loopd.repo, "init", "-q")
    refusal = loopd.json("run", "g", "--verify", "test -f a", "--worker", "touch a", "--parallelism", 2)
    assert (refusal["errorCode"], "no commit" in refusal["message"]) == ("invalid_parallelism", True)
    assert (
        loopd.json("run", "g", "--verify", "test -f a", "--worker", "touch a")["loop"]["outcome"]
        == "goal_met"
    )


def test_isolated_loops_run_side_by_side_and_end_on_branches(project):
    project.write({"draft": "mine"})
    gate = Gate(project.scratch)
    slow = project.arm("test -f z", tasks=["z"], worker=f"echo unsaved > half; {gate.wait}", isolate=True)
    with gate.reached():
        loop = project.finish(
            "test -f b -a -f draft", tasks=["a", "b"], worker=DO_TASK, isolate=True, parallelism=1
        )
        assert project.refused("apply_work", subject=slow["id"])["errorCode"] == "already active"
        assert "refs/loopd/" in project.ok("clear_loop", loop_id=slow["id"])["message"]
    assert project.git("show", f"{slow['branch']}:half") == "unsaved"
    assert project.git("log", "--format=%s", f"HEAD..{loop['branch']}").splitlines()[:2] == ["b", "a"]
    assert project.git("status", "--short") == "?? draft"
    assert project.run("worktree", loop["id"]).stdout.strip() == loop["workdir"]

    assert project.run("apply", loop["id"]).returncode == 0
    assert project.git("status", "--short").splitlines() == ["?? a", "?? b", "?? draft"]
    kept = project.run("discard", slow["id"]).stdout.split()[-1].rstrip(".")
    assert project.git("show", f"{kept}:half") == "unsaved"
    assert project.git("branch", "--list", slow["branch"]) == ""
    assert own_worktrees(project, loop) == own_worktrees(project, slow) == []
    assert "discarded" in project.refused("resume_loop", loop_id=slow["id"])["message"]


def test_apply_never_overwrites_and_can_skip_conflicts(project):
    loop = project.finish("test -f b", tasks=["a", "b"], worker=DO_TASK, isolate=True)
    project.write({"a": "mine"})
    refusal = project.refused("apply_work", subject=loop["id"])
    assert (refusal["conflicts"], (project.folder / "b").exists()) == (["a"], False)
    applied = project.ok("apply_work", subject=loop["id"], **refusal["offers"][0]["args"])
    assert (applied["changed"], project.read("a"), project.git("show", f"{loop['branch']}:a")) == (
        ["b"],
        "mine",
        "done",
    )


def test_operations_that_meet_on_isolated_work_take_turns(project):
    loop = project.finish("false", tasks=["a", "b"], worker=DO_TASK, isolate=True, max_iterations=1)
    tools = ["apply_work", "apply_work", "discard_work", "resume_loop", "get_loop_report", "task_diff"]
    client = project.client
    asked = [client.begin("loopd/call", {"tool": t, "arguments": {"loop_id": loop["id"]}}) for t in tools]
    applied, *late, report, diff = (client.answer(each)["result"] for each in asked)
    assert (applied["changed"], project.read("a")) == (["a"], "done\n")
    assert [each["message"].count("work was applied") for each in late] == [1, 1, 1], late
    assert report["ok"] and [each["path"] for each in diff["files"]] == ["a"]
    assert project.git("show", f"{loop['branch']}:a") == "done"


def test_an_apply_does_not_take_the_worktree_from_under_a_resume(project):
    check, work = Gate(project.scratch, "check"), Gate(project.scratch, "work")
    worker = f"test $LOOPD_TASK_TITLE = a || {work.wait}; {DO_TASK}"
    loop = project.finish("false", tasks=["a", "b"], worker=worker, isolate=True, max_iterations=1)
    client, this = project.client, {"loop_id": loop["id"]}
    changes = {"verify_command": f"{check.wait}; test -f b", "max_iterations": 5}
    resuming = client.begin("loopd/call", {"tool": "resume_loop", "arguments": this | changes})
    with check.reached():
        applying = client.begin("loopd/call", {"tool": "apply_work", "arguments": this})
        assert project.ok("get_loop_report", **this)  # the server has read the apply by now
    assert client.answer(resuming)["result"]["ok"]
    assert client.answer(applying)["result"]["errorCode"] == "already active"
    assert Path(loop["workdir"], "a").exists() and not (project.folder / "a").exists()


def test_the_users_own_commits_on_the_branch_are_applied_too(project):
    loop = project.finish("test -f a", tasks=["a"], worker=DO_TASK, isolate=True)
    project.git("switch", "-q", loop["branch"])
    project.commit({"a": "polished"})
    project.git("switch", "-q", "-")
    project.ok("apply_work", subject=loop["id"])
    assert project.read("a") == "polished"


def commit_on_branch(project, loop, files):
    project.git("switch", "-q", loop["branch"])
    project.commit(files)
    project.git("switch", "-q", "-")


def test_the_users_own_commits_on_the_branch_outlast_a_resume(project):
    loop = project.finish("test -f b", tasks=["a", "b"], worker=DO_TASK, isolate=True, max_iterations=1)
    mine = {"a": "polished", ".env.example": "KEY="}
    commit_on_branch(project, loop, mine)
    assert project.resume(loop_id=loop["id"], max_iterations=5)["outcome"] == "goal_met"
    assert project.git("show", "--format=%s", "--name-only", loop["branch"]).split() == ["b", "b"]
    assert {name: Path(loop["workdir"], name).read_text() for name in mine} == mine


def test_a_resumed_worker_starts_from_all_that_the_user_did_meanwhile(project):
    worker = "git reset -q --hard; git clean -qfd; test $LOOPD_TASK_TITLE = a && touch a || cat a c > b"
    loop = project.finish("test -s b", tasks=["a", "b"], worker=worker, isolate=True, max_iterations=1)
    commit_on_branch(project, loop, {"a": "committed, "})
    write(Path(loop["workdir"]), {"c": "edited"})
    refusal = project.refused("resume_loop", loop_id=loop["id"], verify_command=f"ls '{project.folder}'")
    assert refusal["errorCode"] == "environment_points_back"
    assert project.resume(loop_id=loop["id"], max_iterations=5)["outcome"] == "goal_met"
    assert project.git("show", f"{loop['branch']}:b") == "committed, edited"


def test_a_branch_and_a_worktree_that_conflict_are_both_kept(project):
    loop = project.finish("test -f a", tasks=["a"], worker=DO_TASK, isolate=True)
    commit_on_branch(project, loop, {"a": "branch"})
    write(Path(loop["workdir"]), {"a": "worktree"})
    assert "Your commits on" in project.refused("apply_work", subject=loop["id"])["message"]
    words = project.ok("discard_work", subject=loop["id"])["message"].rstrip(".").split()
    kept = [project.git("show", f"{word}:a") for word in words if word.startswith("refs/")]
    assert kept == ["branch", "worktree"]


def test_moved_files_stay_on_the_branch_and_new_unstored_ones_are_told_of(project):
    project.commit({"model": "x" * 11_000_000, ".env.example": "KEY=\n"})
    worker = "mkdir app; cp .env.example .env; mv .env.example app; mv model app/big"
    loop = project.finish("test -f app/big", tasks=["a"], worker=worker, isolate=True)
    added = project.git("diff", "--name-only", "--no-renames", "--diff-filter=A", "HEAD", loop["branch"])
    assert added.split() == ["app/.env.example", "app/big"]
    assert any("The branch lacks .env:" in warning for warning in loop["warnings"])
    assert "The branch lacks .env:" in project.git("log", "-1", loop["branch"])


def test_a_command_that_names_the_checkout_gives_no_false_pass(project):
    there, branches = f"cd '{project.folder}' && true", project.git("branch", "--list")
    arguments = {"goal": "g", "verify_command": "false", "worker": "true", "isolate": True}
    for name in ("verify_command", "task_verify"):
        refusal = project.refused("setup_loop", **arguments | {name: there})
        assert refusal["errorCode"] == "environment_points_back"
    assert project.git("branch", "--list") == branches
    loop = project.finish("false", tasks=["a"], worker=there, isolate=True, max_iterations=1)
    assert any("worker command reaches into your checkout" in warning for warning in loop["warnings"])


def test_an_environment_that_points_at_the_checkout_gives_no_false_pass(project):
    project.commit({"lib/thing.py": "OK = True\n"})
    venv = project.scratch / "venv"
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    write(venv, {"pyvenv.cfg": "", f"lib/{version}/site-packages/thing.pth": f"{project.folder}/lib\n"})
    args = [
        "run",
        "g",
        "--verify",
        "python -B -c 'import thing; assert thing.OK' && test -f a",
        "--isolate",
        "--json",
    ]
    args += ["--worker", "touch a; echo OK = False > lib/thing.py", "--max-iterations", 1]
    refusal = json.loads(project.run(*args, env={"VIRTUAL_ENV": str(venv)}).stdout)
    assert refusal["errorCode"] == "environment_points_back"
    loop = json.loads(project.run(*args, env={"PYTHONPATH": str(project.folder / "lib")}).stdout)["loop"]
    assert loop["outcome"] == "limit_reached"
