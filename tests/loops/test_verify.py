"""The verify command's cache, and what it can't be trusted with."""

import json

import pytest

from tests.support.loops import DO_TASK, FIX, LINT
from tests.support.repos import make_repo, write
from tests.support.server import Gate


def stopped_loop(project, verify, **arguments):
    project.arm(verify, worker=Gate(project.scratch, "idle").wait, **arguments)
    project.ok("stop_loop")


def test_the_cache_follows_the_trees_content(project):
    library = make_repo(project.scratch / "library", {"lib.txt": "1"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor")
    project.commit({".gitignore": "ignored\n"})
    stopped_loop(project, "echo out; echo err >&2; exit 7")
    result = project.ok("run_verify")
    assert (result["exitCode"], result["output"], result["cached"]) == (7, "out\nerr\n", True)
    assert project.ok("run_verify", fresh=True)["cached"] is False
    for change in (
        {"src/clean.txt": "1"},
        {"src/clean.txt": "2"},
        {"new": ""},
        {"vendor/lib.txt": "2"},
        {".env": "A=1"},
    ):
        write(project.folder, change)
        assert [project.ok("run_verify")["cached"] for _ in range(2)] == [False, True], change
    project.write({"ignored": "x"})
    assert project.ok("run_verify")["cached"] is True


def test_an_unchanged_tree_is_checked_at_arming_and_before_giving_up(project):
    loop = project.finish(f"{project.counting('runs')}; false", tasks=["a"], worker="true")
    assert (loop["iterations"], len(project.lines("runs"))) == (3, 2)


def test_the_last_try_sees_a_fix_in_an_ignored_file(project):
    project.commit({".gitignore": "deps\n"})
    assert project.finish("test -f deps", worker="touch deps")["outcome"] == "goal_met"


def test_two_verdicts_for_one_tree_are_reported_and_neither_is_kept(project):
    verify = f"{project.counting('runs')}; test $(( $(wc -l < '{project.scratch}/runs') % 2 )) = 0"
    loop = project.finish(verify, worker="true")
    assert (loop["outcome"], loop["flaky"]) == ("no_progress", True)
    assert "flaky" in loop["reason"]
    results = [project.ok("run_verify") for _ in range(2)]
    assert [(result["exitCode"], result["cached"]) for result in results] == [(0, False), (1, False)]


def test_confirm_repeats_the_final_verify(project):
    loop = project.finish(f"{project.counting('runs')}; test -f a", tasks=["a"], worker=DO_TASK, confirm=2)
    assert (loop["outcome"], len(project.lines("runs"))) == ("goal_met", 4)


@pytest.mark.parametrize("verify", ["cat; read line; false", "cat /dev/tty", "(sleep 1000 &); false"])
def test_verify_has_nothing_to_hang_on(project, verify):
    stopped_loop(project, verify)
    assert project.ok("run_verify", fresh=True)["exitCode"] == 1


def test_a_timeout_is_never_cached(project):
    stopped_loop(project, "sleep 1000", verify_timeout=0.2)
    result = project.ok("run_verify")
    assert (result["exitCode"], result["timedOut"], result["cached"]) == (124, True, False)


def test_callers_join_a_run_in_flight(project):
    gate = Gate(project.scratch)
    stopped_loop(project, f"{project.counting('runs')}; test ! -f slow || {gate.wait}; false")
    project.write({"slow": ""})
    requests = [project.client.begin("loopd/loop/verify", {}) for _ in range(3)]
    gate.open()
    assert [project.client.answer(request)["result"]["exitCode"] for request in requests] == [1, 1, 1]
    assert len(project.lines("runs")) == 2


def test_files_that_verify_writes_are_reported_once_and_are_no_progress(project):
    project.commit({"tracked.log": ""})
    verify = "echo $$ > report.txt; echo $$ > tracked.log; false"
    loop = project.finish(verify, tasks=list("abcdef"), worker="true")
    assert loop["outcome"] == "no_progress"
    assert [
        sum(name in warning for warning in loop["warnings"]) for name in ("report.txt", "tracked.log")
    ] == [1, 1]
    assert project.ok("run_verify")["cached"] is True


def test_committing_what_verify_wrote_is_no_progress(project):
    loop = project.finish("echo $$ > out.log; false", worker="git add -A; git commit -qm wip")
    assert (loop["outcome"], loop["iterations"]) == ("blocked", 3)


def test_what_verify_derives_from_the_work_is_part_of_it(project):
    project.commit({"manifest": "", "lock": ""})
    verify = "cp manifest lock; test -f settings || echo draft > settings; grep -qx d settings"
    worker = (
        "if test $LOOPD_TASK_TITLE = d; then echo d > settings; else echo $LOOPD_TASK_TITLE >> manifest; fi"
    )
    loop = project.finish(verify, tasks=list("abcd"), worker=worker, isolate=True)
    assert (loop["outcome"], loop["iterations"], loop["flaky"]) == ("goal_met", 4, False)
    project.ok("apply_work", subject=loop["id"])
    assert (project.read("lock"), project.read("settings")) == ("a\nb\nc\n", "d\n")


def test_a_file_that_verify_formats_is_still_the_workers(project):
    project.commit({"code": "a \n"})
    verify = "tr -d ' ' < code > ../tmp && cat ../tmp > code; grep -qx c code"
    loop = project.finish(verify, tasks=["b", "c"], worker='echo "$LOOPD_TASK_TITLE " > code')
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 2)


def test_file_names_that_are_not_utf8_are_no_obstacle(project):
    worker = r"""touch a; echo 'x = 1  # noqa' > "$(printf 'caf\351.py')" """
    loop = project.finish("test -f a", tasks=["a"], worker=worker, max_iterations=1)
    assert (loop["outcome"], loop["findings"][0]["path"]) == ("oracle_tampered", "caf?.py")
    assert "caf?.py" in [file["path"] for file in project.ok("task_diff")["files"]]
    assert "caf?.py" in project.run("report").stdout


def test_a_password_that_is_an_ordinary_word_does_not_garble_output(project):
    project.commit({"src/postgres.txt": "BAD\n"})
    args = ["run", "g", "--verify", LINT, "--worker", FIX, "--json"]
    done = project.run(*args, env={"POSTGRES_PASSWORD": "postgres"})
    assert json.loads(done.stdout)["loop"]["problems"] == [1, 0]


def test_secrets_in_output_are_not_stored(project):
    env = {"SOME_API_KEY": "made-up-secret-value"}
    project.run(
        "run", "g", "--verify", "env; false", "--worker", "env; echo $SOME_API_KEY", "--task", "a", env=env
    )
    stored = b"".join(path.read_bytes() for path in project.loopd.loopd_home.rglob("*") if path.is_file())
    assert b"[SOME_API_KEY]" in stored
    assert b"made-up-secret-value" not in stored
