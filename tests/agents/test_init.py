"""`loopd init` and `loopd doctor`."""

import json
import shlex
import tomllib

import pytest

from loopd.domain.errors import Refusal
from loopd.operations.config_edits import save_settings
from tests.support.agents import REAL_AGENTS
from tests.support.fake_agent import FakeAgent
from tests.support.model import ScriptedModel
from tests.support.programs import installed_program
from tests.support.repos import make_repo, write
from tests.support.sandbox import with_bubblewrap

PROJECT = {"Makefile": "check:\n\ttest -f done.txt\nlint:\n\ttrue\n"}


def stand_in_for_npm(loopd, adapter):
    """Tests have no network, so this one links a copy that is already there, and logs its arguments."""
    script = f"""#!/bin/sh
echo "$@" >> {loopd.scratch}/npm.log
mkdir -p node_modules/.bin && ln -s {adapter} node_modules/.bin/claude-agent-acp
"""
    write(loopd.scratch / "bin", {"npm": script})


def settings_in(file):
    return tomllib.loads(file.read_text())


def test_a_user_with_only_claude_is_led_to_a_loop(loopd):
    make_repo(loopd.repo, PROJECT | {"uv.lock": "", ".loopd.toml": "# Ours.\n[limits]\nmax_attempts = 2\n"})
    fake = FakeAgent(loopd.scratch)
    programs = {"claude": "#!/bin/sh\n", "node": "#!/bin/sh\necho v22.1.0\n"}
    write(loopd.scratch / "bin", programs | {"adapter": f"#!/bin/sh\nexec {shlex.join(fake.command)}\n"})
    stand_in_for_npm(loopd, loopd.scratch / "bin/adapter")
    config = loopd.loopd_home / "config.toml"
    before = config.read_text()

    looked = loopd.ok("loopd_init")
    assert [offer["title"] for offer in looked["offers"]] == [
        "Install the adapter for Claude Code",
        "Not now",
    ]
    assert "verify command" in loopd.ok("loopd_init", **looked["offers"][1]["args"])["message"]
    assert "--worker 'claude -p" in loopd.run("init").stdout
    assert (config.read_text(), (loopd.scratch / "npm.log").exists()) == (before, False)

    done = loopd.run("init", input="y\nwhat\n2\nn\n")
    assert done.returncode == 0
    assert done.stdout.endswith("loopd run 'Get make lint to pass' --verify 'make lint'\n")
    assert "claude-agent-acp@0." in (loopd.scratch / "npm.log").read_text()
    assert before in config.read_text() and settings_in(config)["default_agent"] == "claude"
    assert settings_in(loopd.repo / ".loopd.toml") == {
        "default_checks": ["make lint"],
        "limits": {"max_attempts": 2},
    }
    assert fake.events("session") and not fake.prompts


def test_yes_takes_the_defaults_and_installs_nothing(loopd):
    make_repo(loopd.repo, PROJECT | {"uv.lock": ""})
    write(loopd.scratch / "bin", {"codex": "#!/bin/sh\n", "node": "#!/bin/sh\necho v22.1.0\n"})
    stand_in_for_npm(loopd, "/bin/false")
    with_bubblewrap(loopd)
    result = loopd.json("init", "--yes")
    assert "--worker 'codex exec" in result["firstLoop"]
    assert not (loopd.scratch / "npm.log").exists()
    assert settings_in(loopd.repo / ".loopd.toml") == {
        "default_checks": ["make check"],
        "worktree": {"setup": "uv sync"},
    }
    assert settings_in(loopd.loopd_home / "config.toml")["sandbox"] == {"enabled": True}
    assert loopd.json("init", "--yes")["changes"] == []

    write(loopd.scratch / "bin", {"npm": "#!/bin/sh\necho npm error 404 >&2; exit 1\n"})
    assert "npm error 404" in loopd.call("loopd_init", agent="codex", install=True)["message"]
    assert "agents" not in settings_in(loopd.loopd_home / "config.toml")


@pytest.mark.parametrize(
    "old",
    [
        "",
        "# Mine.\n[limits]\nmax_attempts = 2  # few\n",
        "\ufeff[sandbox]\r\nnetwork = false\r\n\r\n[agents.mine]\r\ncommand = ['x']",
        "agents = { mine = { command = ['x'] } }\nsandbox.network = false\n",
        "[agents.claude.env]\nA = '1'\n[limits]\n[agents.mine]\ncommand = ['x']\n",
    ],
)
def test_saving_settings_disturbs_nothing(tmp_path, old):
    file = tmp_path / "config.toml"
    (tmp_path / "dotfile").write_bytes(old.encode())
    file.symlink_to("dotfile")
    settings = {"default_agent": 'a "b"', "sandbox.enabled": True, "agents.claude.command": ["/a b/c"]}
    assert save_settings(file, settings) == list(settings)
    assert save_settings(file, settings) == []
    new = file.read_bytes().decode()
    saved = tomllib.loads(new.removeprefix("\ufeff"))
    assert (saved["default_agent"], saved["agents"]["claude"]["command"]) == ('a "b"', ["/a b/c"])
    assert all(line.strip("\ufeff} ") in new for line in old.splitlines())
    assert file.is_symlink() and new.startswith("\ufeff") == old.startswith("\ufeff")
    assert new.count("\r\n") == (new.count("\n") if "\r" in old else 0)


def test_a_file_that_is_no_toml_is_left_as_it_is(tmp_path):
    (tmp_path / "config.toml").write_text("[broken")
    with pytest.raises(Refusal, match=r"Add `sandbox\.enabled = true` yourself"):
        save_settings(tmp_path / "config.toml", {"sandbox.enabled": True})
    assert (tmp_path / "config.toml").read_text() == "[broken"


def test_doctor_names_an_old_git_and_says_whether_the_lock_against_sleep_is_held(loopd):
    inhibitor = loopd.scratch / "bin/gnome-session-inhibit"
    write(inhibitor.parent, {inhibitor.name: "#!/bin/sh\ncat\n"})
    loopd.env["XDG_CURRENT_DESKTOP"] = "ubuntu:GNOME"
    loopd.configure(server={"keep_awake": True})

    def check(name):
        return next(each for each in loopd.ok("loopd_doctor")["checks"] if each["name"] == name)

    assert "No lock is held now. gnome-session-inhibit can" in check("keep awake")["detail"]
    inhibitor.write_text("#!/bin/sh\necho Failed to call Inhibit; cat\n")
    assert "failed (Failed to call Inhibit)" in check("keep awake")["detail"]
    inhibitor.write_text("#!/bin/sh\ncat\n")
    loopd.ok("loopd_command_start", title="work", command="sleep", args=["987"])
    loopd.until(lambda: "holds the lock" in check("keep awake")["detail"])

    (loopd.scratch / "bin/git").unlink()
    write(loopd.scratch / "bin", {"git": "#!/bin/sh\necho git version 2.34.1\n"})
    assert not check("git")["passed"] and "2.34.1" in check("git")["detail"]


@pytest.mark.all_agents
@pytest.mark.offline
@pytest.mark.parametrize("sandboxed", [False, True])
def test_three_commands_take_a_fresh_home_with_real_claude_to_a_finished_loop(loopd, sandboxed):
    make_repo(loopd.repo, PROJECT)
    claude = REAL_AGENTS["claude"]
    adapter = installed_program("agents/node_modules/.bin/claude-agent-acp", "optional/agents")
    (loopd.scratch / "bin/claude").symlink_to(next(adapter.parents[1].glob("@anthropic-ai/*-sdk-*/claude")))
    (loopd.scratch / "bin/node").symlink_to(installed_program("agents/node/bin/node", "optional/agents"))
    stand_in_for_npm(loopd, adapter)
    if sandboxed:
        with_bubblewrap(loopd)

    def script(call):
        if "You are the planner" in call.text:
            return "Planned." if call.results else call.use("task_create", title="Write done.txt")
        return "Done." if call.results else claude.write(call, loopd.repo / "done.txt", "yes")

    with ScriptedModel(script) as model:
        loopd.env |= claude.set_up(loopd.home, model.url)
        loopd.env["CLAUDE_CODE_OAUTH_TOKEN"] = loopd.env.pop("ANTHROPIC_API_KEY")  # as a subscriber
        assert "Run `loopd init`" in loopd.run("run", "Finish", "--verify", "make check").stderr
        printed = loopd.run("init", input="\n\n\n").stdout
        assert "charged to the account" in printed and not model.calls
        assert ("The sandbox is on" in printed) == sandboxed
        result = json.loads(loopd.run(*shlex.split(printed.splitlines()[-1])[1:], "--json").stdout)
    assert result["loop"]["outcome"] == "goal_met", result


@pytest.mark.all_agents
@pytest.mark.offline
@pytest.mark.parametrize(
    ("name", "login"), [("codex", "`codex login`"), ("claude", "auth login`"), ("gemini", "`gemini`")]
)
def test_a_real_agent_that_is_not_logged_in_gets_its_login_command(loopd, name, login):
    loopd.env["PATH"] += "".join(f":{folder}" for folder in REAL_AGENTS[name].folders())
    result = loopd.ok("loopd_init", agent=name)
    assert login in result["message"] and result["firstLoop"] is None
