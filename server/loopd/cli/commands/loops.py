"""Starting, following, stopping and resuming loops."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from loopd.cli.app import Agent, AsJson, LoopId, Model, Refused, app, ask, connect, perform
from loopd.cli.arming import arm, see_through
from loopd.client.places import ClientError

_SECONDS_PER = {"": 1, "s": 1, "m": 60, "h": 3600}


def _seconds(text: str) -> float:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smh]?)", text):
        return float(match[1]) * _SECONDS_PER[match[2]]
    raise typer.BadParameter("give seconds, or a time such as 90m or 8h.")


def _limit(help: str, **more: Any) -> Any:
    return Option(help=help, rich_help_panel="Limits", **more)


MaxIterations = Annotated[int | None, _limit("A hard cap on worker runs.", min=1)]
MaxNoProgress = Annotated[int | None, _limit("Iterations in a row without progress (5).", min=1)]
MaxAttempts = Annotated[int | None, _limit("Failed attempts per task (3).", min=1)]
CostBudget = Annotated[float | None, _limit("Dollars.")]
TokenBudget = Annotated[int | None, _limit("Tokens.", min=1)]
TimeBudget = Annotated[float | None, _limit("Time at work, such as 8h.", parser=_seconds, metavar="TIME")]
VerifyTimeout = Annotated[
    float | None, _limit("Time for one verify run (30m).", parser=_seconds, metavar="TIME")
]
Worker = Annotated[
    str | None, Option(metavar="CMD", help="A command in place of an agent; {files} is the task's files.")
]
FinishPlan = Annotated[bool, Option("--finish-plan", help="Work through the tasks even while verify passes.")]
Allow = Annotated[
    list[str] | None, Option(metavar="WHAT", help="A kind of finding, or a glob, that the guard lets by.")
]
TaskVerify = Annotated[str | None, Option(metavar="CMD", help="A quick check for each task, with {files}.")]
Detach = Annotated[bool, Option("--detach", help="Return at once; the loop runs on.")]


@app.command(rich_help_panel="Loops")
def run(
    goal: Annotated[str, Argument(help="What must be true in the end.")],
    verify: Annotated[str, Option(metavar="CMD", help="Exits 0 only when the goal is met.")],
    task: Annotated[list[str] | None, Option(metavar="TEXT", help="A task of the plan; repeat it.")] = None,
    plan: Annotated[Path | None, Option(exists=True, dir_okay=False, help="A plan file to import.")] = None,
    any_order: Annotated[
        bool, Option("--any-order", help="The plan's boxes don't depend on each other.")
    ] = False,
    hint: Annotated[str | None, Option(metavar="TEXT", help="Where to start.")] = None,
    agent: Agent = None,
    worker: Worker = None,
    model: Model = None,
    fallback: Annotated[
        list[str] | None, Option(metavar="[AGENT:]P/M", help="Tried on a rate limit.")
    ] = None,
    workdir: Annotated[
        str | None, Option(metavar="DIR", help="Another folder or worktree of this project.")
    ] = None,
    isolate: Annotated[
        bool, Option("--isolate", help="Work in a new worktree, and end on a branch.")
    ] = False,
    parallelism: Annotated[int, Option(metavar="N", help="Workers at once, 1 to 3.")] = 1,
    protect: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Paths that workers must not change.")
    ] = None,
    allow: Allow = None,
    task_verify: TaskVerify = None,
    confirm: Annotated[int, Option(metavar="N", help="Repeat the final verify N times.")] = 0,
    max_iterations: MaxIterations = None,
    max_no_progress: MaxNoProgress = None,
    max_attempts: MaxAttempts = None,
    cost_budget: CostBudget = None,
    token_budget: TokenBudget = None,
    time_budget: TimeBudget = None,
    verify_timeout: VerifyTimeout = None,
    finish_plan: FinishPlan = False,
    force: Annotated[
        bool, Option("--force", help="Arm although verify passes or old tasks are left.")
    ] = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Arm a loop and follow it. It goes on if this terminal closes."""
    result = arm(
        {
            "goal": goal,
            "verify_command": verify,
            "tasks": task,
            "tracking_file": plan and str(plan.absolute()),
            "any_order": any_order,
            "first_task_hint": hint,
            "agent": agent,
            "worker": worker,
            "model": model,
            "fallback_models": fallback,
            "workdir": workdir,
            "isolate": isolate,
            "parallelism": parallelism,
            "protect": protect,
            "allow": allow,
            "task_verify": task_verify,
            "confirm": confirm,
            "max_iterations": max_iterations,
            "max_no_progress": max_no_progress,
            "max_attempts": max_attempts,
            "cost_budget": cost_budget,
            "token_budget": token_budget,
            "time_budget": time_budget,
            "verify_timeout": verify_timeout,
            "finish_plan": finish_plan,
            "force": force,
        }
    )
    if not isolate:
        result["details"].append(
            "It edits this checkout; with --isolate it would work on a branch of its own."
        )
    see_through(result, detach=detach, as_json=as_json)


@app.command(rich_help_panel="Loops")
def watch(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Follow a loop until it stops."""
    with connect() as connection:
        result = ask(connection, "get_loop", loop_id=loop_id)
    see_through(result, detach=False, as_json=as_json)


@app.command(rich_help_panel="Loops")
def stop(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Stop a loop and its workers. The plan is kept."""
    perform("stop_loop", as_json, loop_id=loop_id)


@app.command(rich_help_panel="Loops")
def resume(
    loop_id: LoopId = None,
    verify: Annotated[str | None, Option(metavar="CMD", help="A better verify command.")] = None,
    task_verify: TaskVerify = None,
    agent: Agent = None,
    worker: Worker = None,
    model: Model = None,
    allow: Allow = None,
    max_iterations: MaxIterations = None,
    max_no_progress: MaxNoProgress = None,
    max_attempts: MaxAttempts = None,
    cost_budget: CostBudget = None,
    token_budget: TokenBudget = None,
    time_budget: TimeBudget = None,
    verify_timeout: VerifyTimeout = None,
    finish_plan: FinishPlan = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Go on with a stopped loop, or end a wait now, and follow it."""
    with connect() as connection:
        result = ask(
            connection,
            "resume_loop",
            loop_id=loop_id,
            verify_command=verify,
            task_verify=task_verify,
            agent=agent,
            worker=worker,
            model=model,
            allow=allow,
            max_iterations=max_iterations,
            max_no_progress=max_no_progress,
            max_attempts=max_attempts,
            cost_budget=cost_budget,
            token_budget=token_budget,
            time_budget=time_budget,
            verify_timeout=verify_timeout,
            finish_plan=finish_plan,
        )
    see_through(result, detach=detach, as_json=as_json)


@app.command(rich_help_panel="Loops")
def logs(
    loop_id: LoopId = None,
    task: Annotated[str | None, Option(metavar="ID", help="This task's last run.")] = None,
    verify: Annotated[bool, Option("--verify", help="The verify command's output instead.")] = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing until Ctrl+C.")] = False,
) -> None:
    """Print the latest worker's transcript."""
    if task and verify:
        raise Refused(ClientError("invalid_arguments", "Give --task or --verify, not both.").as_result(), 2)
    with connect() as connection:
        tool = "get_verify_output" if verify else "get_loop_transcript"
        shown = None
        if follow:
            ask(connection, "subscribe_views", cards=["progress"])
        while True:
            document = ask(connection, tool, loop_id=loop_id, task_id=task)["document"]
            if document["id"] != shown:
                print("\n" * bool(shown) + document["text"], end="" if follow else "\n", flush=True)
                shown = document["id"]
                if not follow:
                    return
                ask(connection, "follow_document", id=shown, offset=document["nextOffset"])
            while (message := connection.notification())["method"] == "loopd/document/appended":
                print(message["params"]["text"], end="", flush=True)


@app.command(rich_help_panel="Loops")
def clear(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Stop a loop, drop its unfinished tasks and take it off the list."""
    perform("clear_loop", as_json, loop_id=loop_id)


@app.command(rich_help_panel="Loops")
def gc(
    days: Annotated[float, Option(min=0, help="How long ago a loop must have stopped.")] = 14,
    as_json: AsJson = False,
) -> None:
    """Remove old loops with their transcripts, logs and checkpoints."""
    perform("remove_old_loops", as_json, days=days)
