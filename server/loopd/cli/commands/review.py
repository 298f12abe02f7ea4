"""Looking at what a loop did, and deciding what to keep."""

import json
from typing import Annotated

from typer import Argument, BadParameter, Option

from loopd.cli.app import app
from loopd.cli.calls import ask_once, perform
from loopd.cli.options import AsJson, InLoop, LoopId
from loopd.cli.output import say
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
    finding_ids: Annotated[
        list[str] | None, Argument(metavar="FINDING", help="Their ids, as `loopd status` shows them.")
    ] = None,
    everything: Annotated[
        bool,
        Option("--all", help="Every finding of the latest work that has any. It overrules a reviewer too."),
    ] = False,
    subject: Annotated[str | None, Option("--in", metavar="ID", help="Which loop or goal.")] = None,
    as_json: AsJson = False,
) -> None:
    """Let changes that the guard found stand. Work that waited only for that is then complete."""
    if everything == bool(finding_ids):
        raise BadParameter("give the ids of findings, or --all.")
    if everything:
        perform("accept_all_findings", as_json, subject=subject)
    results = [ask_once("accept_finding", finding_id=each, subject=subject) for each in finding_ids or ()]
    if results:
        message = "\n".join(result["message"] for result in results)
        print(json.dumps(results[-1] | {"message": message})) if as_json else say(message)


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
def pr(
    subject: Subject = None,
    split: Annotated[
        str | None, Option(metavar="owners", help="Open one request for each group in CODEOWNERS.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Push isolated work and open a pull request, or update the one that it has."""
    perform(
        "open_pull_request",
        as_json,
        lambda result: "\n".join(each["message"] for each in result["pullRequests"]),
        subject=subject,
        split=split,
    )


@app.command(rich_help_panel="Review")
def worktree(subject: Subject = None, as_json: AsJson = False) -> None:
    """Print the folder of isolated work."""
    perform("open_worktree", as_json, lambda result: result["folder"], subject=subject)


@app.command(rich_help_panel="Review")
def discard(subject: Subject = None, as_json: AsJson = False) -> None:
    """Drop isolated work and its branch, after saving it to a ref."""
    perform("discard_work", as_json, subject=subject)
