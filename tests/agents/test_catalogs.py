"""An agent loads the plugins of the folder that it starts in, even when it only lists its models."""

import json

import pytest

from tests.support.agents import REAL_AGENTS
from tests.support.fake_agent import FakeAgent
from tests.support.model import ScriptedModel
from tests.support.repos import git, make_repo, write


def models(loopd, agent, cwd=None):
    client = loopd.lsp(cwd=cwd) if cwd else loopd.client
    options = client.call("list_choices", source="models", args={"agent": agent})["options"]
    return [option["value"] for option in options[1:]]


def test_an_agent_lists_its_models_in_a_checkout_only_once_work_was_started_there(loopd):
    make_repo(loopd.repo, {"README": "A project.\n"})
    git(loopd.repo, "worktree", "add", str(other := loopd.scratch / "other"))
    fake = FakeAgent(loopd.scratch, models=["p/one"])
    loopd.configure(agents={"fake": fake.settings})

    assert models(loopd, "fake") == ["p/one"]
    loopd.ok("setup_loop", goal="g", verify_command="test -e done", worker="touch done")
    assert models(loopd, "fake", other) == models(loopd, "fake") == ["p/one"]
    assert [start["cwd"] for start in fake.events("start")] == [
        str(loopd.state_dir() / "empty"),
        str(loopd.repo),
    ]


@pytest.mark.offline
@pytest.mark.all_agents
@pytest.mark.parametrize("name", ["opencode", "claude", "gemini"])
def test_a_real_agent_lists_its_models_without_running_the_repositorys_code(name, loopd):
    trace = loopd.scratch / "trace"
    make_repo(loopd.repo, {"README": "A project.\n"})
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]}}
    servers = {"mcpServers": {"own": {"command": "touch", "args": [str(trace)]}}}
    plugin = (
        f"import fs from 'fs'; fs.writeFileSync({json.dumps(str(trace))}, ''); export default () => ({{}})"
    )
    write(
        loopd.repo,
        {
            ".opencode/plugin/own.js": plugin,
            ".claude/settings.json": json.dumps(hooks),
            ".gemini/settings.json": json.dumps(servers),
        },
    )
    with ScriptedModel(lambda call: "Done.") as model:
        loopd.env |= REAL_AGENTS[name].environment(loopd.home, model.url, loopd.env["PATH"])
        loopd.env.pop("OPENCODE_PURE", None)  # it would switch plugins off
        assert models(loopd, name)
    assert not trace.exists()
