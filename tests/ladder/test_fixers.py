"""`--fix` and `--escalate`, through a real server."""

import pytest

from tests.ladder.migration import LINT, MEND, ladder, modules
from tests.support.loops import Project, statuses

pytestmark = pytest.mark.slow

FIRST_LINES = "sed -i.bak '1s/old(/new(/' {files}; rm -f src/*.bak"


def second_agent(project):
    (folder := project.scratch / "second").mkdir()
    return Project(project.loopd, project.folder, folder).agent(turns=[[{"shell": MEND}]])


def test_a_fixer_that_fixes_all_needs_no_agent_and_each_task_can_be_reverted(project):
    project.commit(modules(12, calls=1) | {"src/a b; $c.py": "old()\n"})
    fixer = f"{project.counting('fixes')}; {FIRST_LINES}"
    loop = project.finish(LINT, fix=fixer, worker="false", max_iterations=1)
    assert (loop["outcome"], ladder(loop)) == ("goal_met", [("fix", 0, 13), ("worker", 0, 0)])
    assert (len(project.lines("fixes")), statuses(loop)) == (1, ["completed"] * 3)
    assert [task["changedFiles"] for task in loop["tasks"]] == [task["files"] for task in loop["tasks"]]
    assert "src/m04.py" in project.run("diff", "t2").stdout
    project.ok("task_revert", task_id="t2")
    assert project.ok("get_loop")["loop"]["problems"][-1] == 5
    assert project.read("src/m04.py") == "x0 = old(4)\n"


def test_what_a_rung_fixes_is_kept_and_the_rest_moves_up(project):
    project.commit(modules(2, calls=3))
    idle, strong = project.agent(turns=[[{"say": "Too hard."}]]), second_agent(project)
    second_lines = FIRST_LINES.replace("1s", "2s")
    loop = project.finish(
        LINT, fix=FIRST_LINES, worker=second_lines, escalate=[idle.name, strong.name], max_attempts=1
    )
    assert loop["outcome"] == "goal_met"
    assert ladder(loop) == [("fix", 0, 2), ("worker", 2, 2), ("escalate", 1, 0), ("escalate", 1, 2)]
    assert [rung["name"] for rung in loop["ladder"][2:]] == [idle.name, strong.name]
    assert loop["tasks"][0]["attempts"] == 0
    assert "Too hard." in strong.prompts[0]


def test_a_fault_of_the_provider_is_no_reason_to_climb(project):
    project.commit(modules(1))
    cheap = project.agent(turns=[[{"fail": "rate_limit", "retry_after": 3600}], [{"shell": MEND}]])
    strong = second_agent(project)
    project.arm(LINT, agent=cheap.name, escalate=[strong.name])
    project.until(lambda loop: loop["waiting"])
    assert (project.resume()["outcome"], strong.prompts) == ("goal_met", [])


def test_only_the_harmful_share_of_a_fixers_work_is_set_aside(project):
    project.commit(modules(15, calls=1) | {"src/m14.py": "\nold()\n"})
    fixer = f"{FIRST_LINES}; yes worse | head -n 3 >> src/m07.py"
    loop = project.finish(LINT, fix=fixer, worker=MEND)
    assert (loop["outcome"], ladder(loop)) == ("goal_met", [("fix", 0, 9), ("worker", 2, 6)])
    assert [bool(task["notes"]) for task in loop["tasks"]] == [False, True, False]
    assert project.read("src/m07.py") == "x0 = new(7)\n"


def test_a_fixer_that_silences_the_check_is_set_aside(project):
    project.commit(modules(3, calls=1))
    fixer = "sed -i.bak 's/$/  # noqa: keep/' {files}; rm src/*.bak"
    loop = project.finish(LINT, fix=fixer, worker=MEND)
    assert (loop["outcome"], loop["findings"], project.read("src/m01.py")) == (
        "goal_met",
        [],
        "x0 = new(1)\n",
    )


def test_a_fixer_that_cannot_start_is_named_and_can_be_replaced(project):
    project.commit(modules(3, calls=1))
    loop = project.finish(LINT, fix="no-such-fixer {files}", worker="false")
    assert (loop["outcome"], loop["iterations"]) == ("blocked", 0)
    assert "The fixer can't start" in loop["reason"]
    assert project.resume(fix=FIRST_LINES)["outcome"] == "goal_met"


def test_a_fixer_gets_every_file_before_a_wide_loop_pays_for_any(project):
    project.commit(modules(520, calls=1))
    leaves_some = FIRST_LINES.replace("1s", "/(.)/!s")
    loop = project.finish(LINT, fix=leaves_some, worker=MEND, parallelism=8, isolate=True)
    assert (loop["outcome"], ladder(loop)) == ("goal_met", [("fix", 0, 510), ("worker", 2, 10)])
