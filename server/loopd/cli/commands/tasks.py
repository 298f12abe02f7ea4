"""A loop's plan."""

from typing import Annotated

from typer import Argument, Option

from loopd.cli.app import app
from loopd.cli.calls import perform
from loopd.cli.options import AnyOrder, AsJson, InLoop
from loopd.cli.usage import Commands
from loopd.client.connection import Json
from loopd.domain.text import count, one_line

tasks = Commands("List and change a loop's tasks.")
app.add_typer(tasks, name="task", rich_help_panel="Loops")

TaskId = Annotated[str, Argument(metavar="TASK", help="Its id, as `loopd task list` shows it.")]
Description = Annotated[str | None, Option(metavar="TEXT", help="All that its worker must know.")]
Needs = Annotated[list[str] | None, Option(metavar="ID", help="A task that comes first. Repeatable.")]


def _listing(result: Json) -> str:
    width = max((len(task["id"]) for task in result["tasks"]), default=0)
    lines = []
    for task in result["tasks"]:
        needs = f"  (needs {', '.join(task['needs'])})" if task["needs"] else ""
        lines.append(f"{task['id']:{width}}  {task['status']:9}  {task['title']}{needs}")
        below = [f"Check: {task['check']}"] if task.get("check") else []
        lines += [f"{'':{width}}  {'':9}    {note}" for note in below + task["notes"]]
    counts = ", ".join(f"{number:,} {status}" for status, number in result["counts"].items() if number)
    return "\n".join([*lines, counts or "No tasks.", *result.get("warnings", [])])


def _preview(result: Json) -> str:
    facts = {"Goal": result["goal"], "Verify": result["verifyCommand"]}
    if prose := result.get("prose"):
        facts["For every worker"] = f"{one_line(prose, 80)} ({count(len(prose.split()), 'word')})"
    top = [f"{name}: {text}" for name, text in facts.items() if text]
    return "\n\n".join(filter(None, ["\n".join(top), _listing(result)]))


@tasks.command("list")
def list_tasks(
    status: Annotated[
        str | None,
        Option(metavar="STATUS", help="Only pending, running, completed, blocked, failed or dropped."),
    ] = None,
    loop: InLoop = None,
    as_json: AsJson = False,
) -> None:
    """Show the plan, with each task's failed approaches."""
    perform("task_list", as_json, _listing, status=status, loop_id=loop)


@tasks.command()
def add(
    title: Annotated[str, Argument(metavar="TITLE", help="What to do, in a line.")],
    description: Description = None,
    needs: Needs = None,
    loop: InLoop = None,
    as_json: AsJson = False,
) -> None:
    """Add a task."""
    perform("task_create", as_json, title=title, description=description, needs=needs, loop_id=loop)


@tasks.command()
def edit(
    task_id: TaskId,
    title: Annotated[str | None, Option(metavar="TEXT", help="A new title.")] = None,
    description: Description = None,
    needs: Needs = None,
    loop: InLoop = None,
    as_json: AsJson = False,
) -> None:
    """Change a task."""
    perform(
        "task_update",
        as_json,
        task_id=task_id,
        title=title,
        description=description,
        needs=needs,
        loop_id=loop,
    )


def _add_simple(name: str, tool: str, summary: str) -> None:
    @tasks.command(name, help=summary)
    def command(task_id: TaskId, loop: InLoop = None, as_json: AsJson = False) -> None:
        perform(tool, as_json, task_id=task_id, loop_id=loop)


_add_simple("retry", "task_retry", "Put a task back in the queue.")
_add_simple("drop", "task_drop", "Take a task out of the plan.")
_add_simple("revert", "task_revert", "Undo one task's changes, keeping later work and your edits.")
_add_simple("merge", "task_integrate", "Merge work that was kept back after a conflict.")


@app.command(rich_help_panel="Loops")
def plan(
    file: Annotated[
        str, Argument(metavar="FILE", help="A Markdown plan, prd.json, tasks.json or issues.jsonl.")
    ],
    any_order: AnyOrder = False,
    as_json: AsJson = False,
) -> None:
    """Show what `run --plan` would import from a file."""
    perform("preview_plan", as_json, _preview, path=file, any_order=any_order)
