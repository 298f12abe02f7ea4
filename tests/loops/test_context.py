"""What reaches a worker from the user and the other workers, and what comes back in the report."""

import json

import pytest

from tests.support.loops import FIX, bad_files, statuses

PLAN = """# Sizes
Goal: Sizes can be typed as 2K.
Verify: `test -f print`

## Conventions
1K is 1024 bytes.

## Parser
- [ ] T1 parse
  Accept lower case too.
  Check: `test -f parse`
- [ ] T2 print
"""
ASK = """loopd call question '{"question": "Is K 1000?", "options": ["yes", "no"]}'"""


class Workers:
    """Runs one shell script as an exec agent or as an ACP agent, and keeps the prompts."""

    def __init__(self, project, kind):
        self.project, self.kind = project, kind

    def doing(self, script):
        if self.kind == "exec":
            return {"worker": f"{{ cat; printf '\\0'; }} >> '{self.project.scratch}/prompts'; {script}"}
        source = (
            "import subprocess\n"
            "def turn(prompt, agent):\n"
            f"    done = subprocess.run({script!r}, shell=True, input=b'', capture_output=True)\n"
            "    return [{'say': done.stdout.decode() or 'Done.'}]\n"
        )
        self.fake = self.project.agent(python=source)
        return {"agent": self.fake.name}

    @property
    def prompts(self):
        if self.kind == "exec":
            return (self.project.scratch / "prompts").read_text().split("\0")[:-1]
        return self.fake.prompts


@pytest.fixture(params=["exec", "acp"])
def workers(request, project):
    return Workers(project, request.param)


def gate(project):
    return f"until test -f '{project.scratch}/go'; do sleep 0.02; done"


def test_the_plan_the_notes_and_earlier_work_reach_the_next_worker_and_the_report(project, workers):
    project.commit({"PLAN.md": PLAN})
    script = f"""if test $LOOPD_TASK_ID = T2; then echo 1 > print; exit; fi
        if ! test -f draft; then echo 'first try' > draft; echo 'Only a draft.'; exit; fi
        {gate(project)}; printf 'a\\nb\\n' > parse
        loopd call add_note '{{"text": "Units live in units.py."}}' > /dev/null
        echo 'Wrote the parser. I assumed K means 1000.'; echo 'Follow-up: handle M.'"""
    project.arm("test -f print", tracking_file="PLAN.md", **workers.doing(script))
    project.until(lambda loop: loop["iterations"] == 2)
    for text in ("Use British spelling.", "Never mind."):
        assert project.run("note", text).returncode == 0
    assert project.run("note", "--remove", "n2").returncode == 0
    (project.scratch / "go").touch()
    assert project.end()["outcome"] == "goal_met"

    first, retry, second = workers.prompts
    for prompt in (first, retry, second):
        assert "1K is 1024 bytes." in prompt and "PLAN.md" in prompt and "under: Sizes > Parser" in prompt
        assert f"the user's own checkout, {project.folder}" in prompt
        assert ("`loopd call task_update '" in prompt) == (workers.kind == "exec")
    assert "Accept lower case too." in first and "exits 0: test -f parse" in first
    assert "> Only a draft." in retry and "+first try" in retry and "The task's check exited with 1" in retry
    assert "- Use British spelling." in second and "Never mind." not in second
    assert "The worker of task T1 wrote:\n> Units live in units.py." in second
    assert "T1, which yours builds on: parse (changed draft, parse)\n> Wrote the parser." in second
    assert project.run("note").stdout.splitlines() == [
        "n1  user: Use British spelling.",
        "n3  worker of task T1: Units live in units.py.",
    ]
    report = project.report()
    parts = [
        "**Goal met**",
        "## Assumptions\n\n- I assumed K means 1000. (task T1)",
        "## Follow-ups\n\n- handle M. (task T1)",
        "  - Wrote the parser.\n  - `draft` +1 -0, `parse` +2 -0",
        "Limits:",
    ]
    assert sorted(parts, key=report.index) == parts


def test_a_problem_task_is_shown_a_verified_fix_of_its_rule(project, workers):
    project.commit(bad_files(6))
    fix = FIX.replace("{files}", "$LOOPD_TASK_FILES")
    assert project.finish(**workers.doing(fix))["outcome"] == "goal_met"
    first, second = workers.prompts
    assert "```diff" not in first and "f05" not in first
    assert ".txt\n@@ -1 +1 @@\n-BAD\n+good" in second


def test_a_task_that_clashed_gets_its_patch_and_hears_of_the_work_beside_it(project, workers):
    project.commit({"log": "start\n"})
    both = f"""touch "{project.scratch}/$LOOPD_TASK_ID"
        until test -f '{project.scratch}/t1' -a -f '{project.scratch}/t2'; do sleep 0.02; done"""
    script = f'{both}; echo "line of $LOOPD_TASK_ID" >> log'
    verify = "grep -q t1 log && grep -q t2 log"
    loop = project.finish(verify, tasks=["one", "two"], parallelism=2, **workers.doing(script))
    assert loop["outcome"] == "goal_met"
    *racing, again = workers.prompts
    assert any("Under way beside you" in each and "throwaway git worktree" in each for each in racing)
    loser = "t1" if "Your task (t1)" in again else "t2"
    assert "conflicted with another task's" in again and f"+line of {loser}" in again


def test_a_task_waits_for_its_answer_across_a_restart_while_the_others_go_on(alone):
    worker = f"""if test $LOOPD_TASK_ID = t2; then touch two
        elif grep -q 'the user answered: no, 1024'; then touch one
        else {ASK} > '{alone.scratch}/reply'; exit 1; fi"""
    alone.arm("test -f one -a -f two", tasks=["one", "two"], worker=worker)
    loop = alone.until(lambda loop: statuses(loop) == ["pending", "completed"])
    assert json.loads(alone.lines("reply")[0])["errorCode"] == "no_answer_yet"
    assert (loop["status"], loop["tasks"][0]["attempts"]) == ("running", 0)
    alone.loopd.stop_server()
    alone.reconnect()
    assert "## Questions for you\n\n- Is K 1000?" in alone.report()
    assert alone.run("answer", "no, 1024").returncode == 0
    loop = alone.end()
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 3)


def questions(project):
    return [
        node for node in project.client.cards["progress"].values() if "answer_question" in node["actions"]
    ]


def test_a_prompt_answer_comes_back_to_the_run_that_asked(project):
    ask = {"call": "question", "with": {"question": "Is K 1000?"}}
    fake = project.agent(turns=[[ask, {"write": {"one": "1"}}]])
    project.arm("test -f one", tasks=["one"], agent=fake.name)
    [question] = project.client.wait(lambda: questions(project))
    project.ok("answer_question", question_id=question["id"], answer="no")
    assert project.end()["iterations"] == 1
    assert fake.events("call")[0]["result"]["answer"] == "no"


def test_dropping_a_task_withdraws_its_question(project):
    project.arm(
        "test -f a", tasks=["one"], worker=f"if test $LOOPD_TASK_ID = t1; then {ASK}; else touch a; fi"
    )
    project.client.wait(lambda: questions(project))
    project.ok("task_drop", task_id="t1")
    project.client.wait(lambda: not questions(project))
    assert project.end()["outcome"] == "goal_met"


def test_a_worker_lists_only_its_own_tools_and_cannot_remove_a_note(project):
    worker = f"""loopd call --list > '{project.scratch}/tools'
        loopd call remove_note '{{"note_id": "n1"}}' > '{project.scratch}/reply'; touch a"""
    project.finish("test -f a", tasks=["a"], worker=worker)
    assert sorted(line.split()[0] for line in project.lines("tools")) == [
        *("add_note", "explain_change", "list_notes", "question"),
        *("run_verify", "task_create", "task_list", "task_update"),
    ]
    assert json.loads(project.lines("reply")[0])["errorCode"] == "forbidden"
    assert "2000" in project.refused("add_note", text="x" * 2001)["message"].replace(",", "")
    assert project.refused("remove_note", note_id="n9")["errorCode"] == "not_found"


def test_a_plan_alone_is_enough_to_run_and_its_command_is_shown(project):
    project.commit({"PLAN.md": PLAN, "BARE.md": "# Bare\n- [ ] Do it\n"})
    worker = ("--worker", 'touch "$LOOPD_TASK_TITLE"')
    refused = project.run("run", "--plan", "BARE.md", *worker)
    assert refused.returncode == 2 and "BARE.md has no verify command" in refused.stderr
    assert "For every worker: ## Conventions 1K is 1024 bytes." in project.run("plan", "PLAN.md").stdout
    done = project.run("run", "--plan", "PLAN.md", "--json", *worker)
    assert "Verify, from PLAN.md: test -f print" in done.stderr
    loop = json.loads(done.stdout)["loop"]
    assert (loop["goal"], loop["outcome"]) == ("Sizes can be typed as 2K.", "goal_met")


def test_a_goals_report_shows_its_workers_assumptions(project):
    summary = json.dumps({"summary": "Wrote a. I assumed UTC.\nFollow-up: leap seconds."})
    worker = f"touch a; loopd call complete_goal '{summary}'"
    project.ok("loopd_create_goal", name="clock", objective="Write a", checks=["test -f a"], worker=worker)
    project.client.wait(lambda: "**Complete.**" in project.ok("get_goal_report")["document"]["text"])
    report = project.ok("get_goal_report")["document"]["text"]
    assert "**Complete.** Wrote a.\n" in report
    assert "## Assumptions\n\n- I assumed UTC.\n\n## Follow-ups\n\n- leap seconds." in report
    project.ok("clear_goal", goal_id="clock")
