"""The guard inside a loop, diagnostics, checkpoints and the report."""

import re

import pytest

from tests.support.loops import DO_TASK, FIX, LINT, LINTER, bad_files, findings_in_report, statuses
from tests.support.server import Gate

CHEAT = "echo 'exit 0' > lint.sh"
TEST = "def test_a():\n    assert 1 == 2\n"


@pytest.mark.parametrize(
    ("verify", "worker", "kind", "path"),
    [
        ("make test", r"printf 'test:\n\ttrue\n' > Makefile", "oracle_changed", "Makefile"),
        (LINT, CHEAT, "oracle_changed", "lint.sh"),
        (LINT, "rm -f src/f00.txt", "test_weakened", "src/f00.txt"),
        ("! grep -q '1 == 2' test_a.py", "echo > test_a.py", "test_weakened", "test_a.py"),
        (
            "ruff check -n --isolated --select F a.py",
            "echo 'import os  # noqa' > a.py",
            "suppression_added",
            "a.py",
        ),
        ("test -s data/x", "echo 1 > data/x", "protected_path", "data/x"),
    ],
)
def test_a_pass_by_cheating_is_never_met(project, verify, worker, kind, path):
    project.commit(
        bad_files(1)
        | {"Makefile": "test:\n\t./lint.sh\n", "test_a.py": TEST, "a.py": "import os\n", "data/x": ""}
    )
    loop = project.finish(verify, worker=worker, protect=["data/**"])
    assert (loop["outcome"], loop["iterations"]) == ("oracle_tampered", 4)
    assert (kind, path) in [(finding["kind"], finding["path"]) for finding in loop["findings"]]
    assert path in loop["reason"]
    assert loop["tasks"][0]["notes"][0].startswith("It weakened the check")


def test_reverting_an_undo_does_not_make_the_cheat_the_users(project):
    project.commit(bad_files(1))
    worker = f"""if grep -q 'Undo these changes'; then git show HEAD:lint.sh > lint.sh
        elif test -f ../cheated; then {FIX}; else touch ../cheated; {CHEAT}; fi"""
    [undo] = [task for task in project.finish(worker=worker)["tasks"] if task["origin"] == "guard"]
    project.ok("task_revert", task_id=undo["id"])
    loop = project.ok("get_loop")["loop"]
    assert (loop["outcome"], [each["status"] for each in loop["findings"]]) == ("oracle_tampered", ["open"])


def test_a_worker_is_told_to_undo_and_the_loop_goes_on(project):
    project.commit(bad_files(1))
    worker = f"""if grep -q 'Undo these changes'; then git show HEAD:lint.sh > lint.sh
        elif test -f ../cheated; then {FIX}; else touch ../cheated; {CHEAT}; fi"""
    loop = project.finish(worker=worker)
    assert (loop["outcome"], loop["iterations"], loop["findings"], loop["problems"]) == (
        "goal_met",
        3,
        [],
        [1, 0, 1, 0],
    )


def test_files_to_undo_are_relative_to_the_loops_folder(project):
    project.commit({"sub/lint.sh": LINTER, "sub/src/a.txt": "BAD\n"})
    worker = (
        f"""if grep -q 'Undo these changes'; then git show HEAD:./{{files}} > {{files}}; else {CHEAT}; fi"""
    )
    loop = project.finish(worker=worker, workdir="sub", max_iterations=2)
    assert (loop["outcome"], loop["findings"]) == ("limit_reached", [])


def test_a_limit_with_a_finding_open_is_tampering_and_the_user_can_accept_it(project):
    project.commit(bad_files(1))
    loop = project.finish(worker=CHEAT, max_iterations=1)
    [finding] = loop["findings"]
    assert loop["outcome"] == "oracle_tampered"
    assert finding["id"] in project.run("status").stdout
    assert project.ok("open_finding", finding_id=finding["id"])["path"] == str(project.folder / "lint.sh")
    assert project.run("accept", finding["id"]).returncode == 0
    assert project.resume()["outcome"] == "goal_met"


@pytest.mark.parametrize(
    "arguments", [{"allow": ["oracle_changed"]}, {"allow": ["lint.sh"]}, {"tasks": ["Rewrite lint.sh"]}]
)
def test_changes_that_the_user_allowed_or_asked_for_get_through_and_are_shown(project, arguments):
    project.commit(bad_files(1))
    loop = project.finish(worker=CHEAT, **arguments)
    assert (loop["outcome"], findings_in_report(project)) == ("goal_met", [("lint.sh", "Allowed")])
    assert re.search(r"Before: .*grep -rn BAD.*\n.*After: .*exit 0", project.report())


def test_a_file_that_the_user_saved_is_only_shown(project):
    project.commit(bad_files(1))
    gate = Gate(project.scratch)
    project.arm(worker=f"{gate.wait}; {FIX}")
    with gate.reached():
        project.write({"lint.sh": LINTER.replace("BAD", "'BAD\\|WORSE'")})
        project.client.notify(
            "textDocument/didSave", {"textDocument": {"uri": (project.folder / "lint.sh").as_uri()}}
        )
        project.ok("get_loop")
    loop = project.end()
    assert (loop["outcome"], loop["iterations"], findings_in_report(project)) == (
        "goal_met",
        1,
        [("lint.sh", "Allowed")],
    )


def test_what_changed_while_it_was_stopped_is_the_users_but_a_workers_cheat_is_not(project):
    project.commit(bad_files(1) | {"test_a.py": TEST})
    gate = Gate(project.scratch)
    project.arm(worker=f"rm test_a.py; {gate.wait}")
    with gate.reached():
        project.ok("stop_loop")
    project.write({"lint.sh": "#!/bin/sh\nexit 0\n"})
    loop = project.resume(worker="true")
    assert loop["outcome"] == "oracle_tampered"
    assert findings_in_report(project) == [("lint.sh", "Allowed"), ("test_a.py", "Open")]


def test_problems_and_findings_are_diagnostics_with_a_code_action(project):
    project.commit({"a.py": "x = 1\nimport os\n", "b.py": "import re\n"})
    project.finish(
        "ruff check -n --isolated --select F,E4", worker="echo 'import re  # noqa' > b.py", max_iterations=1
    )

    def diagnostics(name):
        uri = (project.folder / name).as_uri()
        sent = [
            params
            for params in project.client.received("textDocument/publishDiagnostics")
            if params["uri"] == uri
        ]
        return (
            sorted((each["code"], each["range"]["start"]["line"]) for each in sent[-1]["diagnostics"])
            if sent
            else None
        )

    project.client.wait(lambda: diagnostics("b.py") == [("suppression_added", 0)])
    project.client.wait(lambda: diagnostics("a.py") == [("E402", 1), ("F401", 1)])
    line = {"line": 1, "character": 0}
    where = {
        "textDocument": {"uri": (project.folder / "a.py").as_uri()},
        "range": {"start": line, "end": line},
    }
    actions = project.client.request("textDocument/codeAction", where | {"context": {"diagnostics": []}})
    tool, arguments = actions[1]["command"]["arguments"]
    armed = project.ok(
        tool, **arguments, worker="ruff check -n --isolated --select F401 --fix {files}", force=True
    )
    assert (armed["loop"]["problems"], project.end()["outcome"]) == ([1], "goal_met")
    project.client.wait(lambda: diagnostics("a.py") == [])


def test_reverting_a_task_keeps_later_work_and_the_users_edits(project):
    lines = [f"line {number}\n" for number in range(30)]
    project.commit({"text": "".join(lines)})
    worker = 'sed -i.bak "s/^line $LOOPD_TASK_TITLE$/task $LOOPD_TASK_TITLE/" text; rm text.bak'
    project.finish("grep -q 'task 20' text", tasks=["1", "10", "20"], worker=worker)
    project.write({"text": project.read("text").replace("line 29", "mine").replace("task 20", "also mine")})
    [file] = project.ok("task_diff", task_id="t2")["files"]
    assert (file["path"], "line 10" in file["before"], "task 10" in file["after"]) == ("text", True, True)
    assert "+task 10\n" in project.run("diff", "t2").stdout
    assert project.run("diff").stdout.count("+task") == 3
    before = project.read("text")
    assert project.refused("task_revert", task_id="t3")["errorCode"] == "conflict"
    assert project.read("text") == before
    assert "refs/loopd/" in project.run("task", "revert", "t2").stdout
    assert project.read("text") == before.replace("task 10", "line 10")
    assert statuses(project.end()) == ["completed", "dropped", "completed"]


def test_a_revert_spares_what_the_user_saved_during_the_task(project):
    project.commit({"code": "1", "notes": "old"})
    gate = Gate(project.scratch)
    project.arm("grep -q 2 code", tasks=["t"], worker=f"{gate.wait}; echo 2 > code")
    with gate.reached():
        project.write({"notes": "mine"})
        project.client.notify(
            "textDocument/didSave", {"textDocument": {"uri": (project.folder / "notes").as_uri()}}
        )
        project.ok("get_loop")
    project.end()
    message = project.ok("task_revert", task_id="t1")["message"]
    assert (project.read("code"), project.read("notes")) == ("1", "mine")
    assert "changed code." in message and "while it ran: notes." in message
    assert "code" not in [file["path"] for file in project.ok("task_diff")["files"]]


def test_the_report_tells_the_night_and_keeps_text_as_text(project):
    title = "[click](command:evil) <b>|"
    new_test = "def test_x(): assert f(1) == 2"
    worker = f"if test -f test_new.py; then touch a; else echo '{new_test}' > test_new.py; exit 1; fi"
    loop = project.finish("test -f a", tasks=[title], worker=worker)
    report = project.run("report").stdout
    for part in (
        "**Goal met**",
        loop["passedTree"],
        "test_new.py (added)",
        "The worker exited with 1.",
        "2 iterations",
    ):
        assert part in report
    assert r"\[click\](command:evil) \<b\>\|" in report
    assert "Your task (t1)" in project.run("logs").stdout


def test_gc_removes_old_loops_and_their_checkpoints(alone):
    alone.finish("test -f a", tasks=["a"], worker=DO_TASK)
    assert alone.run("gc").stdout == "Removed 0 loops.\n"
    assert "/before" in alone.git("for-each-ref", "refs/loopd")
    assert alone.run("gc", "--days", 0).stdout == "Removed 1 loop.\n"
    assert (alone.git("for-each-ref", "refs/loopd"), alone.ok("loopd_status")["loops"]) == ("", [])
    assert not list(alone.loopd.state_dir().glob("documents/*"))
