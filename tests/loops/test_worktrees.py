"""Parallel loops, and the worktrees that they use."""

from pathlib import Path

import pytest

from tests.support.loops import DO_TASK, FIX, bad_files, own_worktrees, statuses
from tests.support.repos import git, make_repo, write
from tests.support.server import Gate

pytestmark = pytest.mark.slow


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
