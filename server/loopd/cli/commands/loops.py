"""Starting, following, stopping and resuming loops."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from loopd.cli.app import app
from loopd.cli.arming import see_through, start
from loopd.cli.calls import ask, ask_once, connect, end_if_stopping, perform
from loopd.cli.declared import options_of
from loopd.cli.from_plan import let_the_plan_supply, with_plans_values
from loopd.cli.options import (
    AsJson,
    LoopId,
)

_RUN_EXAMPLES = """loopd run "No mypy errors" --verify "mypy src"
loopd run "Ship search" --verify "make test" --plan PLAN.md --isolate
loopd run --plan PLAN.md
loopd run "Faster" --verify "pytest -q" --metric "python bench.py" --minimize
loopd run "Tidy" --verify "ruff check ." --worker "ruff check --fix {files}"
"""

Detach = Annotated[bool, Option("--detach", help="Don't follow it; the loop runs on.")]


@app.command(rich_help_panel="Loops", epilog=_RUN_EXAMPLES)
@options_of("setup_loop")
def run(
    goal: Annotated[str, Argument(metavar="GOAL", help="What must be true in the end.")],
    plan: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            is_eager=True,
            callback=let_the_plan_supply,
            help="A plan to import; see `loopd plan`. It can supply GOAL and --verify.",
            rich_help_panel="Main options",
        ),
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Start a loop and follow it. It goes on if this terminal closes.

    Exits 0 when the goal is met, 1 when the loop stops short, and 2 when it is refused.
    """
    arguments = {"tracking_file": plan and str(plan.absolute()), **with_plans_values(plan, goal, options)}
    start("setup_loop", arguments, detach=detach, as_json=as_json)


@app.command(rich_help_panel="Loops")
def watch(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Follow a loop until it stops."""
    see_through(ask_once("get_loop", loop_id=loop_id), detach=False, as_json=as_json)


@app.command(rich_help_panel="Loops")
def stop(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Stop a loop and its workers. The plan is kept."""
    perform("stop_loop", as_json, loop_id=loop_id)


@app.command(rich_help_panel="Loops")
@options_of("resume_loop")
def resume(loop_id: LoopId = None, detach: Detach = False, as_json: AsJson = False, **options: Any) -> None:
    """Go on with a stopped loop, or end a wait now, and follow it."""
    see_through(ask_once("resume_loop", loop_id=loop_id, **options), detach=detach, as_json=as_json)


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
                if message["params"]["id"] == shown:  # an earlier worker of a wide loop may still talk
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
