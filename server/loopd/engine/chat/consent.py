"""Loopd is the chat's host, so it asks the user before one of its own tools runs a command."""

import json
import shlex
from typing import Any

from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.engine.questions import NO, YES, is_consent
from loopd.engine.runs import Run
from loopd.protocol.rows import Operation

# What will run, and what the guard is to overlook. The user sees these arguments whole.
_RUNS = (
    *("command", "args", "env", "cwd", "input", "verify_command", "task_verify", "check", "checks"),
    *("checkCwd", "holdout", "metric", "fix", "setup", "worker", "workdir", "allow"),
)
_ONLY_ENDS_ITS_OWN = {"loopd_command_terminate", "loopd_command_kill", "loopd_command_remove"}
_MOST_CHARACTERS = 3000
_OTHER_CHARACTERS = 800


def needs_consent(operation: Operation[Any, Any], arguments: dict[str, Any]) -> bool:
    if operation.tool == "resume_loop":  # with no changes, it does what the user has allowed before
        return bool(arguments.keys() - {"loop_id"})
    is_risky = operation.destructive and operation.tool not in _ONLY_ENDS_ITS_OWN
    return is_risky or bool(arguments.get("check"))


async def require_consent(run: Run, operation: Operation[Any, Any], arguments: dict[str, Any]) -> None:
    """Waits for as long as the user takes. The arguments are valid."""
    given = {name: value for name, value in arguments.items() if value is not None}
    runs = {name: given.pop(name) for name in _RUNS if name in given}
    tasks = [task for task in given.get("tasks", ()) if isinstance(task, dict)]
    if checks := [task["check"] for task in tasks if task.get("check")]:
        runs["the tasks' checks"] = checks
    if "command" in runs and (words := runs.pop("args", None)):
        runs["command"] = f"{runs['command']} {shlex.join(words)}"
    lines = [f"{name}: {_exactly(value)}" for name, value in runs.items()]
    if sum(map(len, lines)) > _MOST_CHARACTERS:
        raise Refusal(
            "invalid_arguments", "That is too long for the user to approve. Put it in a script, and run that."
        )
    others = "; ".join(f"{name}: {one_line(_exactly(value), 120)}" for name, value in given.items())
    text = "\n".join([f"{operation.title}.", *lines, one_line(others, _OTHER_CHARACTERS)]).strip()
    if not is_consent(await run.ask(text, (YES, NO), "permission")):
        raise Refusal(
            "denied", "The user did not allow it. Don't try another way: ask what they want instead."
        )


def _exactly(value: object) -> str:
    """Nothing in it is invisible."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
