"""`--learn`, through a real server."""

import re

import pytest

from tests.ladder.migration import LINT, RULE, ladder, learner, modules, plain_learner, proposing

pytestmark = pytest.mark.slow

ONLY_SMALL_NUMBERS = "rule: {pattern: old($N)}\nconstraints: {N: {regex: '^1?[0-9]$'}}\nfix: new($N)"
HARMS_LATER_FILES = """
rule: {pattern: old($N)}
transform: {NAME: {replace: {source: $N, replace: '^..$', by: worse}}}
fix: new($NAME)
"""


def answers(agent):
    return [call["result"]["message"] for call in agent.events("call")]


def test_one_rule_does_the_rest_and_can_be_reviewed_and_reverted_alone(project):
    project.commit(modules(30) | {"src/m29.py": "a = old(1)  # keep\r\nb = 'é' + old(old(2))\r\n"})
    agent = learner(project, *proposing("rule: {pattern: old($A)}\nfix: newer($A)", RULE))
    loop = project.finish(LINT, agent=agent.name, learn=True)
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 1)
    assert ladder(loop) == [("rule", 1, 49), ("worker", 1, 10)]
    assert [rung["usage"]["cost"] for rung in loop["ladder"]] == [0.05, 0.01]
    assert (project.folder / "src/m29.py").read_bytes().decode() == (
        "a = old(1)  # keep\r\nb = 'é' + new(new(2))\r\n"
    )
    assert "The worker wrote `x0 = new(0)`, and the rule gives `x0 = newer(0)`" in answers(agent)[0]
    assert "Old:\n    x0 = old(0)\nNew:\n    x0 = new(0)" in agent.prompts[1]

    [rule] = loop["rules"]
    assert (rule["problem"], rule["status"], rule["fixed"]) == ("M100", "applied", 49)
    report = project.report()
    assert report.count("pattern: old($$$ARGS)") == 1
    assert "id: fix-m100\nlanguage: Python\n" in report
    assert "@@ src/m05.py:1 @@\n-x0 = old(5)\n-x1 = old(5)\n+x0 = new(5)\n" in report
    assert "ast-grep scan --rule" in report
    assert re.search(r"\| Learned rules \| \d \| 49 \| .* \| \$0.05 \|", report)
    assert "Fixed 49 by learned rules, 10 by the worker" in project.run("status").stdout

    project.ok("task_revert", task_id=rule["taskId"])
    assert project.git("diff", "--name-only").split() == [f"src/m0{each}.py" for each in range(5)]
    loop = project.resume()
    assert (loop["outcome"], [each["status"] for each in loop["rules"]]) == ("goal_met", ["withdrawn"])


def test_workers_get_what_the_rule_leaves(project):
    project.commit(modules(25))
    loop = project.finish(LINT, agent=learner(project, *proposing(ONLY_SMALL_NUMBERS)).name, learn=True)
    assert (loop["outcome"], ladder(loop)) == ("goal_met", [("rule", 1, 30), ("worker", 2, 20)])


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (proposing(HARMS_LATER_FILES), "removed 30 problems and added 40"),
        (proposing("rule: {kind: nothing}\nfix: x"), "Kind `nothing` is invalid"),
        ([{"say": "Each needs thought."}], "No rule was proposed. The rule writer said: Each needs thought."),
        ([{"die": 3}], "The rule writer failed"),
    ],
    ids=["harmful", "invalid", "none", "crash"],
)
def test_a_bad_rule_is_asked_for_twice_and_loses_nothing(project, steps, reason):
    project.commit(modules(20))
    agent = learner(project, *steps)
    loop = project.finish(LINT, agent=agent.name, learn=True)
    assert (loop["outcome"], ladder(loop)) == ("goal_met", [("rule", 2, 0), ("worker", 4, 40)])
    assert [(each["status"], reason in each["reason"]) for each in loop["rules"]] == [("rejected", True)] * 2
    assert reason in agent.prompts[2]
    assert project.read("src/m19.py") == "x0 = new(19)\nx1 = new(19)\n"


def test_a_rule_that_silences_the_check_is_set_aside(project):
    project.commit(modules(20))
    silencing = (
        "rule: {pattern: old($N), regex: '[(].[)]'}\nfix: new($N)\n---\n"
        "rule: {pattern: old($N), regex: '[(]..[)]'}\nfix: 'new($N)  # noqa'"
    )
    loop = project.finish(LINT, agent=learner(project, *proposing(silencing)).name, learn=True)
    assert loop["outcome"] == "goal_met"
    assert "It weakened the check" in loop["rules"][0]["reason"]
    assert "noqa" not in project.git("diff")


def test_a_rule_goes_on_while_a_tool_shows_more_of_its_list(project):
    capped = "./lint.sh > ../all; code=$?; head -n 20 ../all; exit $code"
    project.commit(modules(40))
    loop = project.finish(capped, agent=learner(project, *proposing(RULE)).name, learn=True)
    assert (loop["outcome"], loop["iterations"], len(loop["rules"])) == ("goal_met", 1, 1)


def test_a_wide_loop_of_plain_commands_waits_for_the_rule(project):
    project.commit(modules(64, calls=3))
    loop = project.finish(LINT, worker=plain_learner(), learn=True, parallelism=32, isolate=True)
    assert (loop["outcome"], loop["rules"][0]["status"]) == ("goal_met", "applied")
    assert loop["iterations"] <= 3
    assert "old(" not in project.git("grep", "-h", "", loop["branch"], "--", "src")


def test_no_rule_is_asked_for_when_few_problems_are_left(project):
    project.commit(modules(9))
    loop = project.finish(LINT, agent=learner(project).name, learn=True)
    assert (loop["outcome"], loop["iterations"], loop["rules"]) == ("goal_met", 2, [])


def test_a_stop_and_a_spent_budget_end_the_rule_writer_and_cost_no_request(project):
    project.commit(modules(20))
    agent = learner(project, {"wait": None})
    project.arm(LINT, agent=agent.name, learn=True, cost_budget=0.1)
    agent.wait_for("waiting")
    assert "Turning the fixes into a rule" in project.run("status").stdout
    project.ok("stop_loop")
    assert project.resume()["outcome"] == "limit_reached"
    agent.script(rules=[{"when": "ast-grep", "steps": [{"cost": 0.01}, *proposing(RULE)]}])
    loop = project.resume(cost_budget=5)
    assert (loop["outcome"], [each["status"] for each in loop["rules"]]) == ("goal_met", ["applied"])


def test_learning_is_refused_outside_git(loopd):
    refused = loopd.call("setup_loop", goal="g", verify_command="false", worker="true", learn=True)
    assert (refused["errorCode"], "needs git" in refused["message"]) == ("invalid_workdir", True)
