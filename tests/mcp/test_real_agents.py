"""The real agent programs as owners, set up by `loopd setup`. Only the model is scripted."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.agents import OPTIONAL_AGENTS, REAL_AGENTS
from tests.support.model import ScriptedModel
from tests.support.programs import installed_program
from tests.support.repos import make_repo

pytestmark = pytest.mark.offline
ASK = "Set up a loop, a goal and a server."
WORKER = """loopd call complete_goal '{"summary": "Noted", "evidence": "Read"}'"""
CALLS = [
    ("setup_loop", {"goal": "Make done", "verify_command": "test -e done", "worker": "touch done"}),
    ("loopd_create_goal", {"name": "notes", "objective": "Note", "workspaceWrite": False, "worker": WORKER}),
    (
        "loopd_command_start",
        {"title": "dev", "command": "sh", "args": ["-c", "echo listening; cat"], "watch_until": "listening"},
    ),
]
NEWS = ["loop_outcome", "goal_complete", "watch_until"]


def prompt_once(name, loopd, **env):
    # Codex starts its first turn without a server that is still loading, unless it is required.
    codex = ["-c", "mcp_servers.loopd.required=true"]
    codex += ["-c", 'mcp_servers.loopd.default_tools_approval_mode="approve"']
    command = {
        "opencode": ["opencode", "run", ASK],
        "claude": ["claude", "--print", ASK, "--allowedTools", "mcp__loopd"],
        "codex": ["codex", "exec", *codex, ASK],
        "gemini": ["gemini", "--yolo", "--model", REAL_AGENTS[name].model, "--prompt", ASK],
    }[name]
    if name == "claude":
        packages = installed_program("agents/node_modules/@anthropic-ai", "optional/agents")
        command[0] = next(packages.glob("claude-agent-sdk-*/claude"))
    env = loopd.env | {"ENABLE_TOOL_SEARCH": "false"} | env
    return subprocess.run(
        command, cwd=loopd.repo, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", [pytest.param("opencode", marks=pytest.mark.slow), *OPTIONAL_AGENTS])
def test_it_arms_a_loop_creates_a_goal_watches_a_command_and_gets_the_results(name, loopd):
    make_repo(loopd.repo, {"README": "A project\n"})

    def heard(call):
        return json.dumps([result.text for result in call.results])

    def script(call):
        if not call.tool("setup_loop"):  # Claude starts without it, and lets its model wait
            return call.use("WaitForMcpServers")
        made = sum(result.name != "WaitForMcpServers" for result in call.results)
        if made < len(CALLS):
            tool, arguments = CALLS[made]
            return call.use(tool, **arguments)
        if all(kind in heard(call) for kind in NEWS) or made > 8:
            return "All three are done."
        return call.use("read_inbox", wait_seconds=30)

    with ScriptedModel(script) as model:
        loopd.env |= REAL_AGENTS[name].environment(loopd.home, model.url, loopd.env["PATH"])
        assert loopd.run("setup", name, "--write").returncode == 0
        done = prompt_once(name, loopd)

    assert "All three are done." in done.stdout, done.stderr
    last = model.calls[-1]
    assert [heard(last).count(kind) for kind in NEWS] == [1, 1, 1], heard(last)
    assert "goal_met" in heard(last) and "> listening" in heard(last)
    assert "Run work in the background with Loopd" in json.dumps(last.body), "it found the skill"
    status = loopd.json("status")
    assert (status["loops"][0]["owner"], status["loops"][0]["outcome"]) == (name, "goal_met")
    assert (status["goals"][0]["status"], status["commands"][0]["endReason"]) == ("complete", "until")


@pytest.mark.all_agents
@pytest.mark.parametrize("name", ["opencode", "claude", "codex", "gemini"])
def test_a_worker_with_these_settings_passes_its_run_on(name, loopd):
    """Or its `loopd mcp` would act as an owner."""
    make_repo(loopd.repo, {"README": "A project\n"})
    seen, spy = loopd.scratch / "seen", loopd.scratch / "spy"
    spy.write_text(f'#!/bin/sh\necho "$LOOPD_RUN_TOKEN $LOOPD_SERVER" > {seen}\n')
    spy.chmod(0o755)
    with ScriptedModel(lambda call: "Done.") as model:
        loopd.env |= REAL_AGENTS[name].environment(loopd.home, model.url, loopd.env["PATH"])
        settings = Path(loopd.json("setup", name, "--write")["path"])
        settings.write_text(settings.read_text().replace(loopd.command[0], str(spy)))
        prompt_once(name, loopd, LOOPD_RUN_TOKEN="made-up-token", LOOPD_SERVER="nowhere")
    assert seen.read_text() == "made-up-token nowhere\n"
