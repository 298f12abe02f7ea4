"""Looking at the machine and the project, for the steps of `loopd init`. Nothing here changes either."""

import asyncio
import contextlib
from typing import Any

from loopd.agents.adapters import adapter_of, obstacle_to_adapter
from loopd.agents.contract import Agent, AgentError
from loopd.agents.known import BUILTIN, EVERY_KNOWN_AGENT, KNOWN_AGENTS
from loopd.agents.logins import login_command, payer
from loopd.agents.providers import SET_A_KEY
from loopd.agents.resolve import default_name, lacking_adapters, list_agents, resolve_agent
from loopd.client.places import checkout_root
from loopd.domain.agents import Identity
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Offer
from loopd.operations.dispatch import Call
from loopd.processes.programs import Programs
from loopd.processes.sandbox.probe import Obstacle, probe
from loopd.protocol.first_run import INIT, Step
from loopd.verify.suggestions import suggest_verify_commands
from loopd.workspace.setup import suggest_setup

_MOST_OFFERS = 4


async def sandbox_obstacle(call: Call) -> Obstacle | None:
    return await asyncio.to_thread(probe, call.caller.env, checkout_root(call.caller.folder))


class Survey:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._env = call.caller.env
        self._root = checkout_root(call.caller.folder)
        self._config = call.engine.config(self._root)
        self._lacking = lacking_adapters(self._config.agents, self._env)
        self._default: Agent | None = None
        self._complaint = ""
        try:
            self._default = resolve_agent(
                self._config.default_agent, worker=None, configured=self._config.agents, env=self._env
            )
        except Refusal as refusal:
            self._complaint = refusal.message

    async def choices(self) -> list[Step]:
        """Every step but the login, which is slow to check."""
        return [await self._agent(), self._verify(), *self._setup(), await self._sandbox()]

    async def login(self) -> list[Step]:
        if (agent := self._default) is None:
            return []
        title = _title(agent.name)
        identity = Identity(agent=agent.name, model=self._config.default_model)
        try:
            account = await self._call.services.catalogs.account_of(identity, self._env)
        except AgentError as error:
            return [Step(name="login", done=False, text=f"{title} can't work yet: {error.fault.message}")]
        if who_pays := payer(agent, account, self._env):
            return [Step(name="login", done=True, text=who_pays)]
        text = f"{title} is not logged in. To log in, run `{login_command(agent, self._env) or agent.name}`."
        return [Step(name="login", done=False, text=text)]

    def verify_command(self) -> str | None:
        saved = " && ".join(self._config.default_checks)
        return saved or next(iter(suggest_verify_commands(self._root)), None)

    def plain_worker(self) -> str | None:
        """How to use the user's agent while it has no adapter."""
        return adapter_of(self._lacking[0]).as_worker if self._lacking and not self._default else None

    async def _agent(self) -> Step:
        config = self._config
        if self._default and config.default_agent:
            return Step(name="agent", done=True, text=f"Your default agent is {_title(self._default.name)}.")
        ready = [
            each.name for each in list_agents(config.agents, self._env) if each.installed and not each.manual
        ]
        with contextlib.suppress(Refusal):
            ready.sort(key=default_name(config.agents, self._env).__ne__)
        uses = [_offer(f"Use {_title(name)}", agent=name) for name in ready]
        texts = [f"Loopd can use {', '.join(map(_title, ready))}."] if ready else []
        installs = []
        for name in self._lacking:
            found, package = (
                f"{_title(name)} is installed, but Loopd needs an adapter to talk to it.",
                adapter_of(name).package,
            )
            if obstacle := await obstacle_to_adapter(name, Programs(self._env, self._call.engine.new_mark)):
                texts.append(f"{found} {obstacle}")
            else:
                texts.append(f"{found} It is the npm package {package}.")
                installs.append(_offer(f"Install the adapter for {_title(name)}", agent=name, install=True))
        if config.default_agent and config.default_agent not in self._lacking:
            texts.insert(0, self._complaint)
        elif not texts:
            texts.append(
                "No agent is installed. Install Claude Code, Codex or Gemini CLI, "
                f"{KNOWN_AGENTS['opencode'].install} for OpenCode, or {SET_A_KEY} for the built-in agent."
            )
        # An agent that the user installed comes before one that only a stray key makes possible.
        installs_first = ready == [BUILTIN] or config.default_agent in self._lacking
        offers = [*installs, *uses] if installs_first else [*uses, *installs]
        return Step(name="agent", done=False, text=" ".join(texts), offers=offers)

    def _verify(self) -> Step:
        if self._config.default_checks:
            return Step(name="verify", done=True, text=f"The project's check is `{self.verify_command()}`.")
        commands = suggest_verify_commands(self._root)[:_MOST_OFFERS]
        found = "" if commands else " None was found in this project, so give your own with --verify."
        return Step(
            name="verify",
            done=False,
            text=f"A verify command is one that exits with 0 only when the work is done.{found}",
            offers=[_offer(f"Verify with `{command}`", verify_command=command) for command in commands],
        )

    def _setup(self) -> list[Step]:
        if command := self._config.worktree.setup:
            return [Step(name="setup", done=True, text=f"Each new worktree is prepared with `{command}`.")]
        if not (command := suggest_setup(self._root)):
            return []
        text = "Isolated and parallel work runs in new worktrees, which need the project's dependencies."
        return [
            Step(
                name="setup",
                done=False,
                text=text,
                offers=[_offer(f"Prepare each with `{command}`", setup=command)],
            )
        ]

    async def _sandbox(self) -> Step:
        settings, obstacle = self._config.sandbox, await sandbox_obstacle(self._call)
        if "enabled" in settings.model_fields_set and not settings.enabled:
            return Step(name="sandbox", done=True, text="The sandbox is off, as your configuration says.")
        if obstacle:
            state = "The sandbox is on, but can't start." if settings.enabled else "The sandbox stays off."
            return Step(name="sandbox", done=False, text=f"{state} {obstacle.reason} {obstacle.cure}")
        if settings.enabled:
            return Step(name="sandbox", done=True, text="The sandbox is on.")
        text = (
            "The sandbox keeps agents from writing outside the project, and from reading your other logins."
        )
        return Step(
            name="sandbox", done=False, text=text, offers=[_offer("Turn the sandbox on", sandbox=True)]
        )


def _offer(title: str, **args: Any) -> Offer:
    return Offer(title=title, tool=INIT.tool, args=args)


def _title(name: str) -> str:
    return EVERY_KNOWN_AGENT[name].description if name in EVERY_KNOWN_AGENT else f"`{name}`"
