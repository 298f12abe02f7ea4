"""What is going on, and what waits for the user."""

import json
import os
from typing import Annotated

import typer

from loopd.cli.app import app
from loopd.cli.calls import Refused, ask_once, perform
from loopd.cli.options import AsJson
from loopd.client.connection import Json
from loopd.client.places import TOKEN_VARIABLE
from loopd.domain.text import one_line, plain


def _with_id(node: Json) -> Json:
    """Editors have a row to click on; here, commands take an id."""
    if node["id"] in node["description"] or node["id"] not in node["args"].values() or node["parent"]:
        return node
    return node | {"description": f"{node['description']} · {node['id']}"}


def _show_all(as_json: bool) -> None:
    if os.environ.get(TOKEN_VARIABLE):
        raise Refused.because("forbidden", "`status --all` is not for a worker.")
    from loopd.local.overview import all_repositories

    result = all_repositories()
    nodes = [repository.pop("nodes") for repository in result["repositories"]]
    if as_json:
        print(json.dumps(result))
        return
    from rich.console import Console
    from rich.text import Text

    from loopd.cli.cards import draw_rows

    console = Console(highlight=False)
    for repository, rows in zip(result["repositories"], nodes, strict=True):
        if rows or repository["costToday"] or repository["error"]:
            cost = f"  ${repository['costToday']:.2f} in 24 hours" * bool(repository["costToday"])
            console.print(
                Text.assemble((one_line(repository["path"], 1000), "underline"), cost), soft_wrap=True
            )
            console.print(Text(plain(repository["error"])) if repository["error"] else draw_rows(rows))
            console.print()
    if not result["repositories"]:
        print("No repository has any work yet.")
        return
    cap = f", of your cap of ${result['costPerDay']:g}" if result["costPerDay"] else ""
    print(f"Spent in the last 24 hours: ${result['costToday']:.2f}{cap}.")


@app.command(rich_help_panel="Overview")
def status(
    everywhere: Annotated[
        bool, typer.Option("--all", help="Every repository's work and spend. It starts no server.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show this repository's loops, goals, commands and jobs."""
    if everywhere:
        _show_all(as_json)
        return
    if as_json:
        perform("loopd_status", True)
        return
    from rich.console import Console

    from loopd.cli.cards import ANSWER_HINT, abridged, draw_rows, is_question

    cards = ask_once("subscribe_views")["cards"]
    console = Console(highlight=False)
    filled = [card for name, card in cards.items() if card["nodes"] and name not in ("inbox", "tasks")]
    for card in filled:
        console.rule(card["title"], align="left", style="dim")
        console.print(draw_rows(abridged(map(_with_id, card["nodes"]), 12)))
    if any(is_question(node) for card in filled for node in card["nodes"]):
        print(ANSWER_HINT)
    if not filled:
        print('Nothing here yet. Start with: loopd run "goal" --verify COMMAND')


@app.command(rich_help_panel="Overview")
def answer(
    words: Annotated[
        str, typer.Argument(metavar="TEXT", help="Your answer; Allow or Deny for a permission request.")
    ],
    question: Annotated[str | None, typer.Option(metavar="ID", help="Its id, when several are open.")] = None,
    as_json: AsJson = False,
) -> None:
    """Answer an agent's question or permission request."""
    perform("answer_question", as_json, question_id=question, answer=words)


@app.command(rich_help_panel="Overview")
def inbox(
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="Wait this long for a message.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Print unread outcomes, watch matches and exits."""
    perform(
        "read_inbox",
        as_json,
        lambda result: "\n".join(message["text"] for message in result["messages"]) or "No new messages.",
        wait_seconds=wait,
    )
