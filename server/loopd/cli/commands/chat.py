"""`loopd chat`."""

import json
from typing import Annotated

import typer

from loopd.cli.app import app
from loopd.cli.calls import ask_once, perform
from loopd.cli.chatting import Chatting
from loopd.cli.options import AsJson


@app.command(rich_help_panel="Agents")
def chat(
    message: Annotated[
        list[str] | None,
        typer.Argument(metavar="MESSAGE", help="Say this, print the answer and exit. Without it, converse."),
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Who to talk to from now on.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Its model from now on.")] = None,
    defaults: Annotated[
        bool, typer.Option("--defaults", help="Go back to the default agent and model.")
    ] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Start a new conversation; plans are kept.")] = False,
    compact: Annotated[bool, typer.Option("--compact", help="Have the agent shorten its context.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Interrupt its turn.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask an agent in plain words for loops, goals and commands."""
    flags = {
        "switch_chat_identity": defaults,
        "clear_chat": clear,
        "compact_chat": compact,
        "cancel_chat_turn": cancel,
    }
    if tools := [tool for tool, wanted in flags.items() if wanted]:
        if len(tools) > 1 or message or agent or model:
            raise typer.BadParameter("--defaults, --clear, --compact and --cancel each stand alone.")
        perform(tools[0], as_json, lambda result: result.get("message", "Cleared the chat."))
        return
    opened = ask_once("open_chat", agent=agent, model=model)
    if as_json and not message:
        print(json.dumps(opened))
        return
    chatting = Chatting(opened, quiet=as_json)
    chatting.run(" ".join(message) if message else None)
    if as_json:
        print(json.dumps({"ok": True, "chat": chatting.chat, "text": chatting.heard}))
    if message and chatting.chat["trouble"]:
        raise typer.Exit(1)
