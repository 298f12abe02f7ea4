"""What `loopd run` takes from a plan file when the command line leaves it out."""

import sys
from pathlib import Path
from typing import Any

import typer

from loopd.cli.calls import Refused, ask_once
from loopd.cli.output import say
from loopd.domain.text import one_line


def let_the_plan_supply(context: typer.Context, plan: Path | None) -> Path | None:
    """With a plan, the goal and the verify command are no longer required."""
    for parameter in context.command.params:
        if plan is not None and parameter.name in ("goal", "verify_command"):
            parameter.required = False
    return plan


def with_plans_values(plan: Path | None, goal: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """The options with `goal` and `verify_command`. A command from the file is shown before it can run."""
    command = options.get("verify_command")
    if plan is None or (goal is not None and command is not None):
        return options | {"goal": goal}
    try:
        file = ask_once("preview_plan", path=str(plan.absolute()), any_order=options.get("any_order"))
    except Refused as refused:
        raise Refused(refused.result, 2) from None
    if goal is None and not file["goal"]:
        raise Refused.because("invalid_arguments", f"{plan} has no goal. Give one, or add a line `Goal: …`.")
    if command is None and not file["verifyCommand"]:
        message = f"{plan} has no verify command. Give --verify, or add a line such as: Verify: `make test`"
        raise Refused.because("invalid_arguments", message)
    if goal is None:
        say(f"Goal, from {plan}: {one_line(goal := file['goal'])}", file=sys.stderr)
    if command is None:
        command = file["verifyCommand"]
        print(f"Verify, from {plan}: {command}", file=sys.stderr, flush=True)
    return options | {"goal": goal, "verify_command": command}
