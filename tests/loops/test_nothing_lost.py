"""The user's files, stash and index outlast whatever a worker does, in a loop and in a goal."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import installed_program
from tests.support.repos import GIT_ENV, write
from tests.support.server import Gate

DONE = """loopd call complete_goal '{"summary": "Done.", "evidence": "See for yourself."}'"""


@pytest.fixture(params=["loop", "goal"])
def isolated(request, project):
    """Runs one worker in isolation. Gives the work's id, its branch and all that the user was told."""

    def loop(check, worker):
        loop = project.finish(check, tasks=["a"], worker=worker, isolate=True, max_iterations=1)
        return loop["id"], loop["branch"], str([loop["warnings"], loop["tasks"]])

    def goal(check, worker):
        branch = f"for-{project.scratch.name}"
        options = {"isolate": True, "branch": branch, "maxEvaluatorRejections": 1}
        made = project.ok(
            "loopd_create_goal", objective="Do it", checks=[check], worker=f"{worker}; {DONE}", **options
        )
        subject, client = made["goal"]["id"], project.client
        client.wait(
            lambda: "apply_work" in client.cards["goals"].get(f"{subject}/branch", {}).get("actions", ())
        )
        messages = project.ok("read_inbox")["messages"]
        return (
            subject,
            branch,
            str([made["warnings"], [each for each in messages if each["subject"] == subject]]),
        )

    return {"loop": loop, "goal": goal}[request.param]


def test_untracked_files_stay_off_the_branch_unless_the_work_changed_them(project, isolated):
    project.write({"PLAN.md": "private\n", "draft": "1\n", "src/clean.txt": "edited\n"})
    worker = "cp PLAN.md /dev/null && touch a; echo 2 >> draft; git add -A; git commit -qm mine"
    subject, branch, told = isolated("test -f a", worker)
    ever = project.git("log", "--name-only", "--format=", f"HEAD..{branch}").split()
    assert (sorted(ever), "uncommitted edits of src/clean.txt" in told) == (
        ["a", "draft", "src/clean.txt"],
        True,
    )
    assert project.ok("apply_work", subject=subject)["changed"] == ["a", "draft"]
    assert (project.read("PLAN.md"), project.read("draft")) == ("private\n", "1\n2\n")


def test_the_users_stash_entry_stays_theirs(project, isolated):
    project.write({"src/clean.txt": "stashed\n"})
    project.git("stash", "push", "-m", "my idea")
    stash = project.git("stash", "list")
    _, branch, told = isolated("test -f a", "git stash; git stash pop; touch a")
    assert (project.git("stash", "list"), "Loopd put it back" in told) == (stash, True)
    assert project.git("log", "--name-only", "--format=", f"HEAD..{branch}") == "a"
    project.git("stash", "drop")


def test_a_write_into_the_users_checkout_is_named(project, isolated):
    script = project.scratch / "stray.sh"
    script.write_text(f"touch '{project.folder}/stray.txt'")
    assert "stray.txt changed in your checkout" in isolated("test -f a", f"sh {script}")[2]


def test_a_parallel_task_that_writes_only_into_the_checkout_is_told_so(project):
    worker = f"touch '{project.folder}/stray.txt'"
    loop = project.finish("false", tasks=["a"], worker=worker, parallelism=2, max_attempts=1)
    assert "The worker changed nothing. Outside its worktree, stray.txt changed." in str(loop["tasks"])


def test_a_stash_entry_that_was_taken_just_before_a_crash_comes_back(alone):
    alone.write({"src/clean.txt": "stashed\n"})
    alone.git("stash")
    entry, gate = alone.git("rev-parse", "stash"), Gate(alone.scratch)
    alone.arm("false", tasks=["a"], worker=f"git stash drop && {gate.wait}", isolate=True, max_iterations=1)
    with gate.reached():
        assert alone.git("stash", "list") == ""
        alone.loopd.kill_server()
    alone.reconnect()
    alone.ok("stop_loop")
    assert alone.git("rev-parse", "stash") == entry


def test_a_revert_spares_the_unstored_files_that_a_worker_added(project):
    project.write({".env": "KEY=1\n", "data.bin": "x" * 11_000_000})
    project.finish("test -f a", tasks=["a"], worker="touch a; git add -A; git commit -qm all")
    project.ok("task_revert", task_id="t1")
    assert (project.read(".env"), len(project.read("data.bin"))) == ("KEY=1\n", 11_000_000)
    assert not (project.folder / "a").exists()


@pytest.mark.parametrize("how", ["apply", "revert"])
def test_what_a_filter_strips_is_set_aside_and_named(project, how):
    project.git("config", "filter.strip.clean", "grep -v OUTPUT")
    project.commit({".gitattributes": "*.nb filter=strip\n", "a.nb": "code\nOUTPUT 42\n"})
    loop = project.finish("grep more a.nb", tasks=["a"], worker="echo more >> a.nb", isolate=how == "apply")
    if how == "apply":
        message = project.ok("apply_work", subject=loop["id"])["message"]
    else:
        message = project.ok("task_revert", task_id="t1")["message"]
    folder = message.partition("kept one in ")[2].partition(". ")[0].rstrip(".")
    assert "OUTPUT 42" in Path(folder, "a.nb").read_text()


def test_an_lfs_object_that_was_never_downloaded_stays_a_pointer(alone):
    alone.loopd.env["PATH"] += f":{installed_program('git-tools/bin/git-lfs', 'git-tools').parent}"
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12\n"
    alone.commit({".gitattributes": "*.psd filter=lfs -text\n", "art.psd": pointer})
    alone.git("config", "filter.lfs.process", "git-lfs filter-process")
    alone.git("config", "filter.lfs.required", "true")
    alone.finish("test -f a", tasks=["a"], worker="cp art.psd a", isolate=True)
    alone.ok("apply_work")
    assert alone.read("art.psd") == alone.read("a") == pointer


def test_a_diff_with_a_binary_file_can_be_applied(project):
    project.finish("test -f a", tasks=["a"], worker=r"printf 'x\000\377' > a", isolate=True)
    patch = project.run("diff").stdout
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=project.folder, env=GIT_ENV, check=True)
    assert (project.folder / "a").read_bytes() == b"x\0\xff"


def test_pythons_caches_make_no_verify_run_twice(project):
    project.commit({"thing.py": "OK = False\n"})
    verify = f"{project.counting('runs')}; {sys.executable} -Ec 'import thing; assert thing.OK'"
    loop = project.finish(verify, tasks=["a"], worker="echo OK = True > thing.py")
    assert (project.folder / "__pycache__").is_dir()
    assert (loop["outcome"], len(project.lines("runs")), loop["warnings"]) == ("goal_met", 2, [])


def test_a_worktree_gets_the_projects_own_virtualenv_and_node_modules(project, isolated):
    project.commit({".gitignore": "node_modules\n", "lib/thing.py": "OK = False\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / ".venv"], check=True)
    [packages] = project.folder.glob(".venv/lib/*/site-packages")
    write(packages, {"thing.pth": f"{project.folder}/lib\n"})
    project.write({".venv/.gitignore": "*\n", "node_modules/.bin/tool": "#!/bin/sh\n"})
    check = "node_modules/.bin/tool && .venv/bin/python -c 'import thing; assert thing.OK'"
    subject, branch, _ = isolated(check, "echo OK = True > lib/thing.py")
    assert project.git("log", "--name-only", "--format=", f"HEAD..{branch}") == "lib/thing.py"
    assert "Unfinished" not in project.git("log", "--format=%s", f"HEAD..{branch}")
    assert project.ok("apply_work", subject=subject)["verified"]


def test_parallel_workers_have_the_projects_dependencies_too(project):
    project.commit({".gitignore": "node_modules\n", "package-lock.json": "{}"})
    project.write({"node_modules/left/index.js": "installed\n"})
    worker = "cp node_modules/left/index.js $LOOPD_TASK_TITLE"
    loop = project.finish("test -f a -a -f b", tasks=["a", "b"], worker=worker, parallelism=2)
    assert ("npm ci" in str(loop["warnings"]), project.read("b")) == (False, "installed\n")


def test_dependencies_that_are_too_large_to_copy_get_one_step_instead(project):
    project.commit({".gitignore": "node_modules\n", "package-lock.json": "{}"})
    project.write({"node_modules/.bin/tool": "#!/bin/sh\n", "node_modules/huge": ""})
    with (project.folder / "node_modules/huge").open("w") as file:
        file.truncate(3 * 10**9)
    check, common = "node_modules/.bin/tool", {"worker": "true", "isolate": True}
    for refusal in (
        project.refused("setup_loop", goal="g", verify_command=check, **common),
        project.refused("loopd_create_goal", objective="g", checks=[check], **common),
    ):
        assert "at most 2,000 MB of node_modules. Pass --setup 'npm ci'" in refusal["message"]


def test_a_set_up_command_shows_its_progress(project):
    gate, client = Gate(project.scratch), project.client
    options = ("--verify", "test -f a", "--worker", "touch a", "--setup", f"echo 3 of 9; {gate.wait}")
    running = project.loopd.start("run", "g", "--isolate", *options, cwd=project.folder)
    with gate.reached():
        client.wait(
            lambda: any(node["description"] == "3 of 9" for node in client.cards["progress"].values())
        )
    assert "Setting up the worktree: echo 3 of 9" in running.communicate()[1]
    assert running.returncode == 0
    client.wait(lambda: not any(name.startswith("setup/") for name in client.cards["progress"]))


def test_no_worktree_has_a_space_in_its_path(alone):
    loopd = alone.loopd
    loopd.loopd_home = loopd.loopd_home.rename(alone.scratch / "Application Support")
    loopd.env["LOOPD_HOME"] = str(loopd.loopd_home)
    worker = "pwd > $LOOPD_TASK_TITLE"
    loop = alone.finish("test -f a", tasks=["a"], worker=worker, isolate=True, parallelism=2)
    assert " " not in loop["workdir"] + alone.git("show", f"{loop['branch']}:a")
