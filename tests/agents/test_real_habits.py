"""What single real agents do that would spoil a night."""

import time

import pytest

from tests.support.agents import REAL_AGENTS
from tests.support.model import Reply, ScriptedModel
from tests.support.programs import installed_program
from tests.support.repos import make_repo

pytestmark = [pytest.mark.all_agents, pytest.mark.offline]
LOOP = ("run", "Finish", "--verify", "test -f done", "--task", "Write done", "--max-attempts", "1")


@pytest.fixture
def model(loopd):
    make_repo(loopd.repo, {"GEMINI.md": "Indent with seven spaces.\n"})
    with ScriptedModel(lambda call: "Done.") as model:
        yield model


def use(name, loopd, model):
    loopd.env |= REAL_AGENTS[name].environment(loopd.home, model.url, loopd.env["PATH"])
    return REAL_AGENTS[name]


@pytest.mark.parametrize(
    ("name", "worker"),
    [
        ("claude", None),
        ("claude", "claude -p"),
        ("codex", None),
        ("codex", "codex exec --skip-git-repo-check"),
    ],
)
def test_a_subscription_s_limit_is_waited_for_until_it_resets(loopd, model, name, worker):
    use(name, loopd, model)
    resets = int(time.time() / 60 + 133) * 60
    if name == "claude":
        packages = installed_program("agents/node_modules", "optional/agents")
        (loopd.scratch / "bin/claude").symlink_to(next(packages.glob("@anthropic-ai/*-sdk-*/claude")))
        loopd.env["CLAUDE_CODE_OAUTH_TOKEN"] = loopd.env.pop("ANTHROPIC_API_KEY")
        quota = {"status": "rejected", "reset": resets, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in quota.items()}
        model.script = lambda call: Reply("Rate limited", status=429, headers=headers)
    else:
        error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets}
        model.script = lambda call: Reply(status=429, body={"error": error})
    loopd.json(*LOOP, *(["--worker", worker] if worker else ["--agent", name]), "--detach")
    loop = loopd.until(lambda: (loop := loopd.ok("get_loop")["loop"])["status"] != "running" and loop)
    assert (loop["status"], loop["tasks"][0]["attempts"]) == ("waiting", 0), loop
    assert 0 <= loop["waiting"]["resumeAt"] - resets <= 120, loop["waiting"]


def test_claude_gets_no_background_commands_and_arming_says_that_its_key_pays(loopd, model):
    claude = use("claude", loopd, model)
    command = f"echo $BASH_DEFAULT_TIMEOUT_MS > {loopd.repo}/done"
    model.script = lambda call: "Done." if call.results else claude.shell(call, command)
    done = loopd.run(*LOOP, "--agent", "claude")
    assert done.returncode == 0 and "billed to that key by the token" in done.stdout + done.stderr
    tools = model.calls[0].tools
    assert "run_in_background" not in tools["Bash"]["properties"] and "Monitor" not in tools
    assert int((loopd.repo / "done").read_text()) >= 30 * 60_000


def test_a_turn_that_claude_ends_at_its_limit_of_requests_is_a_failed_attempt(loopd, model):
    claude = use("claude", loopd, model)
    loopd.env["CLAUDE_CODE_MAX_TURNS"] = "2"
    model.script = lambda call: claude.write(call, loopd.repo / f"part{len(call.results)}", "x")
    loop = loopd.json(*LOOP, "--agent", "claude")["loop"]
    (task,) = loop["tasks"]
    assert (task["status"], task["attempts"], (loopd.repo / "part0").exists()) == ("failed", 1, True)
    assert "maximum number of turns" in task["notes"][-1]


def test_a_loop_whose_codex_is_not_logged_in_names_the_login_command(loopd, model):
    loopd.env["PATH"] += "".join(f":{folder}" for folder in REAL_AGENTS["codex"].folders())
    loop = loopd.json(*LOOP, "--agent", "codex")["loop"]
    assert loop["outcome"] == "blocked" and "`codex login`" in loop["reason"]


@pytest.mark.parametrize("trusted", [True, False])
def test_gemini_is_trusted_in_a_worktree_only_if_the_checkout_is(loopd, model, trusted):
    gemini = use("gemini", loopd, model)
    if not trusted:
        (loopd.home / ".gemini/trustedFolders.json").unlink()
    model.script = lambda call: "Done." if call.results else gemini.shell(call, "touch done")
    loop = loopd.json(*LOOP, "--agent", "gemini", "--model", gemini.model, "--isolate")["loop"]
    assert loop["outcome"] == "goal_met", loop
    first = model.calls[0]
    assert (bool(first.tool("task_update")), "seven spaces" in first.text) == (trusted, trusted)
    kinds = [message["kind"] for message in loopd.ok("read_inbox")["messages"]]
    assert ("tools_unlisted" in kinds) != trusted
