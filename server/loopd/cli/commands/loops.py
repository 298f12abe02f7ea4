"""Starting, following, stopping and resuming loops."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from loopd.cli.app import app
from loopd.cli.arming import arm, see_through
from loopd.cli.calls import ask, ask_once, connect, end_if_stopping, perform
from loopd.cli.options import (
    Agent,
    Allow,
    AnyOrder,
    AsJson,
    CostBudget,
    Fallbacks,
    Isolate,
    LoopId,
    Model,
    Protect,
    TokenBudget,
    Workdir,
    limit,
)
from loopd.client.places import checkout_root

_SECONDS_PER = {"s": 1, "m": 60, "h": 3600}
_SPAN = r"(\d+(?:\.\d+)?) ?([smh]) ?"
_RUN_EXAMPLES = """loopd run "No mypy errors" --verify "mypy src"
loopd run "Ship search" --verify "make test" --plan PLAN.md --isolate
loopd run "Tidy" --verify "ruff check ." --worker "ruff check --fix {files}"
"""


def _seconds(text: str) -> float:
    if re.fullmatch(r"[\d.]+", text):
        text += "s"
    if not re.fullmatch(f"(?:{_SPAN})+", text):
        raise typer.BadParameter("give seconds, or a time such as 90m, 8h or 1h30m.")
    return sum(float(number) * _SECONDS_PER[unit] for number, unit in re.findall(_SPAN, text))


MaxIterations = Annotated[int | None, limit("N", "A hard cap on worker runs.")]
MaxNoProgress = Annotated[int | None, limit("N", "Iterations in a row without progress (default 5).")]
MaxAttempts = Annotated[int | None, limit("N", "Failed attempts per task (default 3).")]
TimeBudget = Annotated[float | None, limit("TIME", "Time at work, such as 90m or 8h.", parser=_seconds)]
VerifyTimeout = Annotated[
    float | None,
    limit("TIME", "Time for one verify run (default 30m, or more if it is slow).", parser=_seconds),
]
Worker = Annotated[
    str | None, Option(metavar="CMD", help="A command in place of an agent; {files} is the task's files.")
]
FinishPlan = Annotated[bool, Option("--finish-plan", help="Work through the tasks even while verify passes.")]
TaskVerify = Annotated[str | None, Option(metavar="CMD", help="A quick check for each task, with {files}.")]
Detach = Annotated[bool, Option("--detach", help="Don't follow it; the loop runs on.")]


@app.command(rich_help_panel="Loops", epilog=_RUN_EXAMPLES)
def run(
    goal: Annotated[str, Argument(metavar="GOAL", help="What must be true in the end.")],
    verify: Annotated[
        str, Option(metavar="CMD", help="A shell command that exits 0 only when the goal is met.")
    ],
    task: Annotated[list[str] | None, Option(metavar="TEXT", help="A task of the plan. Repeatable.")] = None,
    plan: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="A plan to import; see `loopd plan`."),
    ] = None,
    any_order: AnyOrder = False,
    hint: Annotated[str | None, Option(metavar="TEXT", help="Where to start: the first task.")] = None,
    agent: Agent = None,
    worker: Worker = None,
    model: Model = None,
    fallback: Fallbacks = None,
    workdir: Workdir = None,
    isolate: Isolate = False,
    parallelism: Annotated[int, Option(metavar="N", help="Workers at once, 1 to 3 (default 1).")] = 1,
    protect: Protect = None,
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
    """Start a loop and follow it. It goes on if this terminal closes.

    Exits 0 when the goal is met, 1 when the loop stops short, and 2 when it is refused.
    """
    result = arm(
        goal=goal,
        verify_command=verify,
        tasks=task,
        tracking_file=plan and str(plan.absolute()),
        any_order=any_order,
        first_task_hint=hint,
        agent=agent,
        worker=worker,
        model=model,
        fallback_models=fallback,
        workdir=workdir,
        isolate=isolate,
        parallelism=parallelism,
        protect=protect,
        allow=allow,
        task_verify=task_verify,
        confirm=confirm,
        max_iterations=max_iterations,
        max_no_progress=max_no_progress,
        max_attempts=max_attempts,
        cost_budget=cost_budget,
        token_budget=token_budget,
        time_budget=time_budget,
        verify_timeout=verify_timeout,
        finish_plan=finish_plan,
        force=force,
    )
    if not isolate and (checkout_root(Path(result["loop"]["workdir"])) / ".git").exists():
        result["details"].append(
            "It edits this checkout; with --isolate it would work on a branch of its own."
        )
    see_through(result, detach=detach, as_json=as_json)


@app.command(rich_help_panel="Loops")
def watch(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Follow a loop until it stops."""
    see_through(ask_once("get_loop", loop_id=loop_id), detach=False, as_json=as_json)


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
    result = ask_once(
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
        raise typer.BadParameter("Give --task or --verify, not both.")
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
            end_if_stopping(message["method"], "A loop goes on at its next start.")


@app.command(rich_help_panel="Loops")
def clear(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Stop a loop, drop its unfinished tasks and take it off the list."""
    perform("clear_loop", as_json, loop_id=loop_id)


@app.command(rich_help_panel="Loops")
def gc(
    days: Annotated[
        float, Option(metavar="N", help="Only loops that stopped over N days ago (default 14).")
    ] = 14,
    as_json: AsJson = False,
) -> None:
    """Remove old loops with their transcripts, logs and checkpoints."""
    perform("remove_old_loops", as_json, days=days)
