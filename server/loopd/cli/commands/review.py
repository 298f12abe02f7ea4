"""Looking at what a loop did, and deciding what to keep."""

from typing import Annotated

from typer import Argument, Option

from loopd.cli.app import app
from loopd.cli.calls import ask_once, perform
from loopd.cli.options import AsJson, InLoop, LoopId
from loopd.cli.pages import print_diff, print_report

Subject = Annotated[
    str | None, Argument(metavar="ID", help="An isolated loop's or goal's id; by default the latest.")
]


@app.command(rich_help_panel="Review")
def report(loop_id: LoopId = None, as_json: AsJson = False) -> None:
    """Show how a loop ended, what it changed and what it cost."""
    print_report(ask_once("get_loop_report", loop_id=loop_id), as_json)


@app.command(rich_help_panel="Review")
def diff(
    task_id: Annotated[
        str | None, Argument(metavar="TASK", help="A task's id; by default the whole loop.")
    ] = None,
    loop: InLoop = None,
    as_json: AsJson = False,
) -> None:
    """Show what a task, or the loop, changed."""
    print_diff(ask_once("task_diff", loop_id=loop, task_id=task_id), as_json)


@app.command(rich_help_panel="Review")
def accept(
    finding_id: Annotated[str, Argument(metavar="FINDING", help="Its id, as `loopd status` shows it.")],
    as_json: AsJson = False,
) -> None:
    """Let a change that the guard found stand."""
    perform("accept_finding", as_json, finding_id=finding_id)


@app.command(rich_help_panel="Review")
def apply(
    subject: Subject = None,
    skip_conflicts: Annotated[
        bool, Option("--skip-conflicts", help="Leave conflicting files on the branch.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Merge isolated work into this checkout's files."""
    perform("apply_work", as_json, subject=subject, skip_conflicts=skip_conflicts)


@app.command(rich_help_panel="Review")
def worktree(subject: Subject = None, as_json: AsJson = False) -> None:
    """Print the folder of isolated work."""
    perform("open_worktree", as_json, lambda result: result["folder"], subject=subject)


@app.command(rich_help_panel="Review")
def discard(subject: Subject = None, as_json: AsJson = False) -> None:
    """Drop isolated work and its branch, after saving it to a ref."""
    perform("discard_work", as_json, subject=subject)
