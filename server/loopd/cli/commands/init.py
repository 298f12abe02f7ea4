"""`loopd init`."""

import json
import sys
from typing import Annotated

import typer

from loopd.cli.app import app
from loopd.cli.calls import ask, connect
from loopd.cli.options import AsJson
from loopd.cli.output import say
from loopd.client.connection import Connection, Json


@app.command(rich_help_panel="Set-up")
def init(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Take the defaults, and install nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find your agent, check its login, and prepare this project for a first loop."""
    with connect() as connection:
        result = ask(connection, "loopd_init", yes=yes)
        if as_json:
            print(json.dumps(result))
        else:
            if result["changes"]:
                say(*result["changes"], "")
            result = result if yes else _ask_each_step(connection, result)
            _sum_up(result)
    raise typer.Exit(result["firstLoop"] is None)


def _ask_each_step(connection: Connection, result: Json) -> Json:
    skipped: list[str] = []
    while open_steps := [step for step in result["steps"] if step["offers"] and step["name"] not in skipped]:
        step = open_steps[0]
        say(step["text"])
        try:
            offer = _choose(step["offers"])
        except EOFError:
            say("", "Nobody answered. `loopd init --yes` takes the defaults.", "")
            break
        skipped.append(step["name"])
        if offer:
            if offer["args"].get("install"):
                say("Installing, which can take a few minutes…")
            result = ask(connection, offer["tool"], **offer["args"], skip=skipped)
        say(*(result["changes"] if offer else []), "")
    return result if result["firstLoop"] else ask(connection, "loopd_init", skip=skipped)


def _choose(offers: list[Json]) -> Json | None:
    answers: dict[str, Json | None] = {"n": None, "no": None} | dict.fromkeys(("", "y", "yes"), offers[0])
    question = f"{offers[0]['title']}? [Y/n] "
    if len(offers) > 1:
        answers |= {str(number): offer for number, offer in enumerate(offers, 1)}
        say(*(f"  {number}. {offer['title']}" for number, offer in enumerate(offers, 1)))
        question = "Type a number, or n for none. [1] "
    while (answer := input(question).strip().lower()) not in answers:
        say(f"“{answer}” is none of the answers.")
    if not sys.stdin.isatty():
        print(answer)
    return answers[answer]


def _sum_up(result: Json) -> None:
    say(*(f"{'✓' if step['done'] else '-'} {step['text']}" for step in result["steps"]), "")
    if any(offer["args"].get("install") for offer in result["steps"][0]["offers"]):
        say("`loopd init` installs the adapter if you agree to it.")
    if result["firstLoop"]:
        print(f"Start a loop:\n  {result['firstLoop']}")
    else:
        say("No agent can work yet. See to that, then run `loopd init` again.")
