"""Isolated loops: their branch, and applying or discarding it."""

import json
import sys
from pathlib import Path

from tests.support.loops import DO_TASK, own_worktrees
from tests.support.repos import write
from tests.support.server import Gate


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


def test_work_can_be_discarded_after_its_branch_was_merged_and_deleted(project):
    loop = project.finish("test -f a", worker="echo work > a", isolate=True)
    project.git("merge", "-q", loop["branch"])
    project.git("branch", "-d", loop["branch"])
    saved = project.ok("discard_work")["message"].rpartition(" ")[2].rstrip(".")
    assert (project.git("show", f"{saved}:a"), own_worktrees(project, loop)) == ("work", [])


def test_a_resume_takes_no_fixer_that_reaches_into_the_checkout(project):
    project.finish("false", worker="true", isolate=True, max_iterations=1)
    refusal = project.refused("resume_loop", fix=f"touch '{project.folder}/src/clean.txt'")
    assert "checkout" in refusal["message"]
