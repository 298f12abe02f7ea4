"""`loopd init`: saving what the user chose, and listing the steps that are left."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from loopd.agents.adapters import adapters_home, install_adapter, obstacle_to_adapter
from loopd.agents.resolve import lacking_adapters, resolve_agent
from loopd.client.places import checkout_root
from loopd.config import REPOSITORY_FILE
from loopd.domain.errors import Refusal
from loopd.domain.inbox import Offer
from loopd.operations.commands import new as new_command
from loopd.operations.config_edits import save_settings
from loopd.operations.dispatch import Call, handles
from loopd.operations.first_run_steps import Survey, sandbox_obstacle
from loopd.processes.programs import Programs
from loopd.protocol.commands import CommandResult, NewParams
from loopd.protocol.first_run import INIT, InitParams, Step, Steps
from loopd.protocol.morning import (
    START_DEMO,
)
from loopd.protocol.rows import Params


@handles(INIT)
async def init(call: Call, params: InitParams) -> Steps:
    if params.install and not params.agent:
        raise Refusal("invalid_arguments", "Name the `agent` whose adapter is to be installed.")
    changes = await _save(call, params)
    if params.yes:
        for step in await Survey(call).choices():
            if _is_open(step, params) and not step.offers[0].args.get("install"):
                changes += await _save(call, InitParams(**step.offers[0].args))
    survey = Survey(call)
    agent, *others = await survey.choices()
    # Checking the login starts the agent, so a call that only saves one step of several leaves it out.
    is_midway = changes and not params.yes and any(_is_open(step, params) for step in others)
    steps = [agent, *([] if is_midway else await survey.login()), *others]
    first_loop = _first_loop(survey, steps)
    message, offers = _what_next(steps, params)
    return Steps(message=message, offers=offers, steps=steps, changes=changes, first_loop=first_loop)


def _is_open(step: Step, params: InitParams) -> bool:
    return bool(step.offers) and step.name not in params.skip


async def _save(call: Call, params: InitParams) -> list[str]:
    root, env = checkout_root(call.caller.folder), call.caller.env
    config = call.engine.config(root)  # a file with a fault is refused before anything is written
    if params.sandbox and (obstacle := await sandbox_obstacle(call)):
        raise obstacle.refusal()
    changes: list[str] = []
    own: dict[str, Any] = {"default_agent": params.agent, "sandbox.enabled": params.sandbox}
    if params.agent and params.install and params.agent in lacking_adapters(config.agents, env):
        program = await _install(call, params.agent)
        changes.append(f"Installed the adapter in {program.parents[2]}.")
        own[f"agents.{params.agent}.command"] = [str(program)]
    elif params.agent:
        resolve_agent(params.agent, worker=None, configured=config.agents, env=env)
    projects = {
        "default_checks": params.verify_command and [params.verify_command],
        "worktree.setup": params.setup,
    }
    return [*changes, *_saved(call.engine.config_file, own), *_saved(root / REPOSITORY_FILE, projects)]


async def _install(call: Call, name: str) -> Path:
    programs = Programs(call.caller.env, call.engine.new_mark)
    if obstacle := await obstacle_to_adapter(name, programs):
        raise Refusal("install_failed", obstacle)
    return await install_adapter(name, adapters_home(), programs)


def _saved(file: Path, settings: Mapping[str, Any]) -> list[str]:
    keys = save_settings(file, {key: value for key, value in settings.items() if value is not None})
    return [f"Saved {', '.join(f'`{key}`' for key in keys)} in {file}."] if keys else []


def _first_loop(survey: Survey, steps: list[Step]) -> str | None:
    worker = survey.plain_worker()
    if not worker and not any(step.name == "login" and step.done for step in steps):
        return None
    verify = survey.verify_command() or "YOUR-CHECK"
    options = ["--worker", worker] if worker else []
    return shlex.join(["loopd", "run", f"Get {verify} to pass", "--verify", verify, *options])


def _what_next(steps: list[Step], params: InitParams) -> tuple[str, list[Offer]]:
    def carried_on(offer: Offer) -> Offer:
        return offer.model_copy(update={"args": {"skip": params.skip} | offer.args})

    for step in steps:
        if _is_open(step, params):
            not_now = Offer(title="Not now", tool=INIT.tool, args={"skip": [*params.skip, step.name]})
            return step.text, [*map(carried_on, step.offers), not_now]
    login = next((step for step in steps if step.name == "login"), None)
    if login and login.done:
        return f"Loopd is ready. {login.text}", [Offer(title="Start a loop", tool="setup_loop")]
    again = carried_on(Offer(title="Check again", tool=INIT.tool))
    return (login or steps[0]).text, [again, Offer(title="Try the demo", tool="start_demo")]


@handles(START_DEMO)
async def start_demo(call: Call, params: Params) -> CommandResult:
    line = shlex.join([sys.executable, "-P", "-m", "loopd", "demo"])
    return await new_command(call, NewParams(command_line=line, title="Loopd demo", cols=100))
