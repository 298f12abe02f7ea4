"""What is installed and what is missing, in the caller's environment."""

import os
import shutil

from loopd.agents.logins import surprising_payer
from loopd.agents.resolve import list_agents, resolve_agent
from loopd.client.places import checkout_root
from loopd.config import Config
from loopd.domain.errors import Refusal
from loopd.domain.validation import suggestion
from loopd.operations.dispatch import Call, handles
from loopd.operations.first_run_steps import sandbox_obstacle
from loopd.processes.wake_lock import take_wake_lock, wake_lock_holder
from loopd.protocol.rows import Params
from loopd.protocol.server import DOCTOR, Check, Diagnosis
from loopd.workspace.git import git_version_problem


@handles(DOCTOR)
async def doctor(call: Call, params: Params) -> Diagnosis:
    engine = call.engine
    try:
        config, fault = engine.config(checkout_root(call.caller.folder)), None
    except Refusal as refusal:
        config, fault = Config(), refusal.message
    file = f"{engine.config_file}{'' if engine.config_file.exists() else ' (none yet; defaults apply)'}"
    checks = [
        Check(name="server", passed=True, required=True, detail=str(engine.state_dir)),
        Check(name="configuration", passed=fault is None, required=True, detail=fault or file),
        await _git(call),
        await _sandbox(call, config),
        await _keeping_awake(call, config),
    ]
    return Diagnosis(checks=[*checks, *_agents(call, config)])


async def _git(call: Call) -> Check:
    program = shutil.which("git", path=call.caller.env.get("PATH"))
    try:
        problem = await git_version_problem(call.caller.folder)
    except Refusal as refusal:
        problem = refusal.message
    if program is None:
        problem = "Install git: without it there is no guard, checkpoint or worktree."
    return Check(name="git", passed=problem is None, required=True, detail=problem or str(program))


async def _sandbox(call: Call, config: Config) -> Check:
    obstacle, is_on = await sandbox_obstacle(call), config.sandbox.enabled
    detail = "It is on." if is_on else "It works, but is off. `loopd init` turns it on."
    if obstacle:
        detail = f"{obstacle.reason} {obstacle.cure}"
    return Check(name="sandbox", passed=is_on and not obstacle, required=is_on, detail=detail)


async def _keeping_awake(call: Call, config: Config) -> Check:
    def check(detail: str, *, passed: bool) -> Check:
        return Check(name="keep awake", passed=passed, required=False, detail=detail)

    if program := wake_lock_holder():
        return check(f"{program} holds the lock against sleep now.", passed=True)
    if not config.server.keep_awake:
        return check("No lock is held, since `server.keep_awake` is false.", passed=False)
    try:
        program, child = await take_wake_lock(os.environ, call.engine.new_mark())
    except Refusal as refusal:
        return check(refusal.message, passed=False)
    await child.close()
    return check(f"No lock is held now. {program} can take one, and will while there is work.", passed=True)


def _agents(call: Call, config: Config) -> list[Check]:
    env, default = call.caller.env, (config.default_agent or "").partition("/")[0]
    agents, checks = list_agents(config.agents, env), []
    for agent in agents:
        passed, detail = agent.installed, agent.description
        try:
            found = passed and resolve_agent(agent.name, worker=None, configured=config.agents, env=env)
            if found and (payer := surprising_payer(found, env)):
                detail = f"{detail}. {payer}"
        except Refusal as refusal:
            passed, detail = False, refusal.message
        checks.append(
            Check(name=f"agent {agent.name}", passed=passed, required=agent.name == default, detail=detail)
        )
    if default and default not in (names := [agent.name for agent in agents]):
        detail = f"There is no agent `{default}`.{suggestion(default, names)}"
        checks.append(Check(name="default_agent", passed=False, required=True, detail=detail))
    return checks
