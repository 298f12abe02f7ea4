"""The real agent programs, set up to talk to nothing but a scripted model.

    @pytest.mark.offline
    @pytest.mark.parametrize("name", EVERY_AGENT)
    def test_it(name, loopd):
        agent = REAL_AGENTS[name]
        with ScriptedModel(lambda call: ...agent.write(call, loopd.repo / "a.txt", "text")...) as model:
            loopd.env |= agent.environment(loopd.home, model.url, loopd.env["PATH"])
            loopd.run("run", "goal", "--verify", "...", "--agent", name, "--model", agent.model)

`agent.model` and `agent.other_model` both have a price. The `offline` mark is in offline.py.
"""

import json
import shlex

import pytest
import tomlkit

from tests.support.model import ToolCall
from tests.support.programs import installed_program

KEY = "made-up-key"


class Unchecked:
    """Stands in for a `Call`, to use a tool that the agent didn't offer."""

    def use(self, name, /, **arguments):
        return ToolCall(name, arguments)


class RealAgent:
    model: str
    other_model: str
    shell_tool = "bash"

    def environment(self, home, url, path):
        """All the variables that it needs, on top of a PATH of ordinary programs. Writes to `home`."""
        return {"HOME": str(home), "PATH": ":".join([*map(str, self.folders()), path])} | self.set_up(
            home, url
        )

    def folders(self):
        node = installed_program("agents/node/bin", "optional/agents")
        return [installed_program("agents/node_modules/.bin", "optional/agents"), node]

    def shell(self, call, command):
        return call.use(self.shell_tool, command=command)

    def unconfined_shell(self, call, command):
        """Outside its sandbox, if it has one, for which it must ask."""
        return self.shell(call, command)

    def write(self, call, path, text):
        """A call of its own tool that makes a new file, at an absolute path."""
        raise NotImplementedError


class Builtin(RealAgent):
    model, other_model = "openai/gpt-4o", "openai/gpt-4o-mini"
    shell_tool = "shell"

    def folders(self):
        return []

    def set_up(self, home, url):
        return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}

    def write(self, call, path, text):
        return call.use("write", path=str(path), content=text)


class OpenCode(RealAgent):
    """Its models cost $1 for a million tokens in and $10 for a million out."""

    model, other_model = "scripted/one", "scripted/two"

    def folders(self):
        return [installed_program("opencode/node_modules/.bin", "opencode")]

    def set_up(self, home, url):
        model = {"tool_call": True, "cost": {"input": 1, "output": 10}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
            "models": {"one": model, "two": model},
        }
        config = {
            "autoupdate": False,
            "share": "disabled",
            "enabled_providers": ["scripted"],
            "model": self.model,
            "small_model": self.model,
            "provider": {"scripted": provider},
        }
        features = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS"
        return {f"OPENCODE_DISABLE_{feature}": "1" for feature in features.split()} | {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_PURE": "1",
            "npm_config_offline": "true",
        }

    def shell(self, call, command):
        return call.use("bash", command=command, description="Run a command")

    def write(self, call, path, text):
        return call.use("write", filePath=str(path), content=text)


class Codex(RealAgent):
    model, other_model = "gpt-5", "gpt-5.5"

    def set_up(self, home, url):
        provider = {"name": "scripted", "base_url": f"{url}/v1", "env_key": "SCRIPTED_API_KEY"}
        config = {
            "model": self.model,
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "model_providers": {"scripted": provider | {"wire_api": "responses"}},
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "otel": {"metrics_exporter": "none"},
            "features": {"plugins": False, "apps": False},
        }
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(tomlkit.dumps(config))
        return {"SCRIPTED_API_KEY": KEY}

    def shell(self, call, command):
        return call.use("exec_command", cmd=command, login=False)

    def unconfined_shell(self, call, command):
        escalated = {"sandbox_permissions": "require_escalated", "justification": "It must write."}
        return call.use("exec_command", cmd=command, login=False, **escalated)

    def write(self, call, path, text):
        return self.shell(call, f"printf %s {shlex.quote(text)} > {shlex.quote(str(path))}")


class Claude(RealAgent):
    model, other_model = "sonnet", "haiku"
    shell_tool = "Bash"

    def set_up(self, home, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def write(self, call, path, text):
        return call.use("Write", file_path=str(path), content=text)


class Gemini(RealAgent):
    model, other_model = "gemini-2.5-pro", "gemini-3.5-flash-lite"
    shell_tool = "run_shell_command"

    def set_up(self, home, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"useRipgrep": False},
        }
        (home / ".gemini").mkdir(exist_ok=True)
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        # As a user would have it: the checkouts that tests use are trusted, and Loopd's worktrees are not.
        trusted = {str(home.with_name(name)): "TRUST_FOLDER" for name in ("repo", "work é")}
        (home / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}

    def write(self, call, path, text):
        return call.use("write_file", file_path=str(path), content=text)


REAL_AGENTS = {
    "builtin": Builtin(),
    "opencode": OpenCode(),
    "codex": Codex(),
    "claude": Claude(),
    "gemini": Gemini(),
}
CI_AGENTS = [pytest.param(name, marks=pytest.mark.slow) for name in ("builtin", "opencode")]
OPTIONAL_AGENTS = [pytest.param(name, marks=pytest.mark.all_agents) for name in ("codex", "claude", "gemini")]
EVERY_AGENT = CI_AGENTS + OPTIONAL_AGENTS
