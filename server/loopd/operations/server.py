"""Operations on the server as a whole."""

import shutil
from collections.abc import Callable
from typing import Any

from loopd.agents.resolve import list_agents
from loopd.client.places import checkout_root
from loopd.config import Config
from loopd.domain.errors import Refusal
from loopd.domain.validation import suggestion
from loopd.operations.dispatch import Call, handles
from loopd.protocol.rows import Params, Result
from loopd.protocol.server import DOCTOR, STATUS, STOP_SERVER, Check, Diagnosis, Status

Overview = Callable[[Call], list[dict[str, Any]]]
_OVERVIEWS: dict[str, Overview] = {}


def lists_in_status(field: str) -> Callable[[Overview], Overview]:
    def register(overview: Overview) -> Overview:
        _OVERVIEWS[field] = overview
        return overview

    return register


@handles(STATUS)
async def status(call: Call, params: Params) -> Status:
    lists = {field: overview(call) for field, overview in _OVERVIEWS.items()}
    return Status.model_validate({"loops": [], "goals": [], "commands": []} | lists)


@handles(STOP_SERVER)
async def stop_server(call: Call, params: Params) -> Result:
    call.peer.stop_server()
    return Result()


@handles(DOCTOR)
async def doctor(call: Call, params: Params) -> Diagnosis:
    engine, env = call.engine, call.caller.env
    try:
        config, fault = engine.config(checkout_root(call.caller.folder)), None
    except Refusal as refusal:
        config, fault = Config(), refusal.message
    config_detail = (
        f"{engine.config_file}{'' if engine.config_file.exists() else ' (none yet; defaults apply)'}"
    )
    git = shutil.which("git", path=env.get("PATH"))
    git_detail = git or "Install git: without it there is no guard, checkpoint or worktree."
    checks = [
        Check(name="server", passed=True, required=True, detail=str(engine.state_dir)),
        Check(name="configuration", passed=fault is None, required=True, detail=fault or config_detail),
        Check(name="git", passed=git is not None, required=True, detail=git_detail),
    ]
    agents, default = list_agents(config.agents, env), (config.default_agent or "").partition("/")[0]
    checks += [
        Check(
            name=f"agent {agent.name}",
            passed=agent.installed,
            required=agent.name == default,
            detail=agent.description,
        )
        for agent in agents
    ]
    if default and default not in (agent.name for agent in agents):
        detail = f"There is no agent `{default}`.{suggestion(default, (agent.name for agent in agents))}"
        checks.append(Check(name="default_agent", passed=False, required=True, detail=detail))
    return Diagnosis(checks=checks)
