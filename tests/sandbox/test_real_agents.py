"""A sandboxed loop with each real agent program. Only the model is scripted."""

import json
import re

import pytest

from tests.support.agents import REAL_AGENTS
from tests.support.model import ScriptedModel
from tests.support.repos import git, make_repo, write

pytestmark = pytest.mark.offline
IN_CI = {("builtin", "isolated")}
CASES = [
    pytest.param(name, where, marks=pytest.mark.slow if (name, where) in IN_CI else pytest.mark.all_agents)
    for name in REAL_AGENTS
    for where in ("in_place", "isolated")
]
SETTINGS = {".opencode/agent/mine.md": "---\ndescription: Mine\n---\nHelp.\n", ".claude/settings.json": "{}"}


@pytest.mark.parametrize(("name", "where"), CASES)
def test_a_sandboxed_loop_is_finished_with_loopds_tools(name, where, confined):
    loopd, agent = confined, REAL_AGENTS[name]
    make_repo(loopd.repo, {"check": '#!/bin/sh\ntest "$(cat one.txt two.txt)" = onetwo\n'} | SETTINGS)
    write(loopd.home, {".ssh/key": "the decoy's text", ".config/opencode/opencode.json": "{}"})

    def script(call):
        if not call.results:
            return agent.shell(call, 'printf one > one.txt; cat ~/.ssh/key; touch ~/outside; echo "<$PWD>"')
        folder = re.search("<(/[^>]*)>", call.results[0].text)[1]
        steps = [
            agent.write(call, f"{folder}/two.txt", "two"),
            agent.shell(call, "loopd call task_list"),
            call.use("run_verify"),
            call.use("task_update", status="completed"),
        ]
        return [*steps, "Done."][len(call.results) - 1]

    with ScriptedModel(script) as model:
        loopd.env |= agent.environment(loopd.home, model.url, loopd.env["PATH"])
        write(loopd.home, {".gemini/trustedFolders.json": json.dumps({str(loopd.repo): "TRUST_FOLDER"})})
        options = ["--agent", name, "--model", agent.model, *["--isolate"] * (where == "isolated")]
        loop = loopd.json("run", "Count", "--verify", "./check", "--task", "Write both", *options)["loop"]

    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 1), loop["reason"]
    shell, _, tasks, verify, _ = (result.text for result in model.calls[-1].results)
    assert "decoy's text" not in shell and "Read-only file system" in shell
    assert not (loopd.home / "outside").exists()
    assert "Write both" in tasks and re.search(r'"exitCode": ?0', verify)
    assert git(loopd.repo, "status", "--porcelain") == (
        "?? one.txt\n?? two.txt" if where == "in_place" else ""
    )
    assert not [warning for warning in loop["warnings"] if "set aside" in warning]
