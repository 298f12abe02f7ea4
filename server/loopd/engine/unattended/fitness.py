"""Whether a job can work from a timer's environment, which has none of the keys in the user's shell."""

from collections.abc import Mapping
from dataclasses import replace

from loopd.agents.contract import AgentError
from loopd.agents.known import known_as
from loopd.domain.callers import Caller
from loopd.domain.environments import StoredEnvironment
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Offer
from loopd.domain.text import one_line
from loopd.engine.catalogs import Catalogs
from loopd.engine.core import new_id
from loopd.engine.identities import agent_for
from loopd.engine.loops.arming import draft_loop
from loopd.engine.unattended.timers import Timer
from loopd.engine.workshop import Workshop
from loopd.protocol.loops import SetupParams

_PREFIXES = {"claude": ("ANTHROPIC", "CLAUDE"), "codex": ("OPENAI", "CODEX"), "gemini": ("GEMINI", "GOOGLE")}
_FOR_PUSHING = ("GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "SSH_AUTH_SOCK")


class Fitness:
    def __init__(self, workshop: Workshop, catalogs: Catalogs) -> None:
        self._workshop = workshop
        self._catalogs = catalogs

    async def check(
        self, caller: Caller, params: SetupParams, timer: Timer, kept: Mapping[str, str], *, force: bool
    ) -> list[str]:
        """`kept` is what Loopd stores for the timer. Refuses, or returns warnings. It sends no prompt."""
        draft = await draft_loop(self._workshop, caller, params, new_id("loop"))
        shell = StoredEnvironment.of(caller.env)
        env = await timer.variables([*shell.missing_from({}), *_FOR_PUSHING]) | dict(kept)
        agent = agent_for(draft.spec.identity, self._workshop.engine.config(draft.workdir.root), caller.env)
        prefixes = _PREFIXES.get(known_as(agent), "")
        keys = [name for name in shell.missing_from(env | dict(agent.env)) if name.startswith(prefixes)]
        lacks = f"The timer's environment has no {', '.join(keys)}, and Loopd writes no key to disk."
        ways = (
            f"Log the agent in, set its key under [agents.{agent.name}.env] in your config.toml, or "
            f"{timer.way_to_give_keys.format(names=' '.join(keys) or 'its variables')}."
        )
        try:
            draft = await draft_loop(self._workshop, replace(caller, env=env), params, new_id("loop"))
            if agent.protocol == "acp":
                await self._catalogs.of(draft.spec.identity, caller.folder, env)
        except (Refusal, AgentError) as error:
            cause = one_line(str(error), 500).rstrip(".")
            message = f"The agent can't work from the timer's environment: {cause}. {ways}"
            raise Refusal("missing_api_key" if keys else "agent_unavailable", message) from None
        if keys and not force and not agent.worker:
            offer = Offer(
                title="If it needs none, schedule anyway", tool="schedule_job", args={"force": True}
            )
            raise Refusal("missing_api_key", f"{lacks} {ways}", offers=[offer.model_dump()])
        warnings = [lacks] if keys else []
        if params.pr and (lost := [n for n in _FOR_PUSHING if n in shell.names and n not in env]):
            warnings.append(
                f"The timer's environment has no {', '.join(lost)}. The push needs another login."
            )
        return warnings
