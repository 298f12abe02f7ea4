"""`loopd mcp` and `loopd setup`."""

import json
import os
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from loopd.cli.app import app
from loopd.cli.calls import Refused
from loopd.cli.options import AsJson
from loopd.cli.output import say, warn
from loopd.domain.callers import USER
from loopd.domain.errors import Refusal


class AgentName(StrEnum):
    opencode = "opencode"
    claude = "claude"
    codex = "codex"
    gemini = "gemini"
    cursor = "cursor"


@app.command(rich_help_panel="For programs")
def mcp(
    owner: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose work it sees. By default the MCP client's name."),
    ] = None,
    folder: Annotated[
        str, typer.Option(metavar="DIR", help="The project's folder, if the client starts it elsewhere.")
    ] = ".",
) -> None:
    """Serve Loopd's tools over MCP, on standard input and output."""
    if owner is not None and (owner == USER or not owner.strip() or not owner.isprintable()):
        raise typer.BadParameter(f"it must be a printable name other than `{USER}`.", param_hint="--owner")
    try:
        os.chdir(Path(folder).expanduser())
    except OSError as error:
        raise typer.BadParameter(f"{folder}: {error.strerror}.", param_hint="--folder") from None
    if sys.stdin.isatty():
        # A thread reads the input, and an orderly exit would wait for its next line.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        warn("This is for an agent to start; see `loopd setup`. Ctrl+C leaves.")
    import asyncio

    from loopd.mcp.server import AgentServer

    asyncio.run(AgentServer(owner).serve())


@app.command(rich_help_panel="Agents")
def setup(
    agent: Annotated[
        AgentName | None, typer.Argument(metavar="AGENT", help=f"One of {', '.join(AgentName)}.")
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Add the server to its settings, and install the skill.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="With --write, replace a `loopd` entry or skill that differs.")
    ] = False,
    skill: Annotated[bool, typer.Option("--skill", help="Only print the skill.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give your own agent Loopd's tools: print or write its settings."""
    from loopd.mcp import setup as settings
    from loopd.mcp.hosts import hosts

    if (skill and write) or (force and not write):
        raise typer.BadParameter("--force needs --write, and --skill goes with neither.")
    if skill:
        print(json.dumps({"ok": True, "skill": settings.skill()}) if as_json else settings.skill().rstrip())
        return
    if agent is None:
        raise typer.BadParameter(f"Name an agent: {', '.join(AgentName)}.")
    host = hosts()[agent]
    entry = settings.entry_for(host, agent.value)
    try:
        done = settings.install(host, entry, force=force) if write else []
    except Refusal as refusal:
        raise Refused(refusal.as_result()) from None
    text = settings.snippet(host, entry)
    if as_json:
        print(json.dumps({"ok": True, "path": str(host.file), "settings": text, "done": done}))
    elif write:
        say(*done, f"Restart {host.title}, and ask it to set up a loop.")
    else:
        print(text, end="", flush=True)
        warn(f"This belongs in {host.file}. `loopd setup {agent} --write` adds it, and the skill.")
    if host.advice:
        warn(host.advice)
