"""Files that verify writes, when workers in worktrees write them too."""

import pytest

from tests.support.loops import DO_TASK, statuses
from tests.support.server import Gate

WRITES = "test -f settings || echo default > settings; echo $$ > report"


@pytest.mark.parametrize("arguments", [{}, {"task_verify": "true"}])
def test_edits_to_a_file_that_verify_made_once_are_merged(project, arguments):
    tasks = [{"id": "a", "title": "a"}, {"title": "b", "needs": ["a"]}]
    worker = f"{WRITES}; echo $LOOPD_TASK_TITLE >> settings"
    loop = project.finish(
        f"{WRITES}; grep -qx b settings", tasks=tasks, worker=worker, parallelism=2, **arguments
    )
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 2)
    assert project.read("settings") == "default\na\nb\n"
    for task_id in (None, "a"):
        assert [file["path"] for file in project.ok("task_diff", task_id=task_id)["files"]] == ["settings"]


def test_a_slower_workers_default_does_not_replace_the_edit(project):
    gate = Gate(project.scratch)
    worker = f"""if test $LOOPD_TASK_TITLE = a; then cat '{project.scratch}/first'; echo edited > settings
        elif grep -q default settings; then {WRITES}; {gate.wait}; fi; {DO_TASK}"""
    first = Gate(project.scratch, "first")
    project.arm(f"{WRITES}; test -f b", tasks=["a", "b"], worker=worker, parallelism=2)
    with gate.reached():
        first.open()
        project.until(lambda loop: statuses(loop)[0] == "completed")
    assert (project.end()["outcome"], project.read("settings")) == ("goal_met", "edited\n")


def test_an_interrupted_workers_edit_can_be_merged_later(project):
    gate = Gate(project.scratch)
    worker = f"echo edited > settings; {DO_TASK}; {gate.wait}"
    project.arm(f"{WRITES}; test -f a", tasks=["a"], worker=worker, parallelism=2)
    with gate.reached():
        project.ok("stop_loop")
    project.ok("task_integrate", task_id="t1")
    assert (project.resume()["outcome"], project.read("settings")) == ("goal_met", "edited\n")
    assert "+edited" in project.ok("task_diff")["diff"]
