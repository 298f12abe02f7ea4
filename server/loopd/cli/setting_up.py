"""Showing how a worktree's set-up goes, while the request that waits for it is open."""

import sys

from loopd.cli.calls import ask
from loopd.cli.output import say
from loopd.client.connection import Connection, Json


def show_setup(connection: Connection) -> None:
    """Prints each step once, and on a terminal also the set-up command's latest line."""
    card = ask(connection, "subscribe_views", cards=["progress"])["cards"]["progress"]
    others, printed = {node["id"] for node in card["nodes"]}, set[str]()

    def show(message: Json) -> None:
        change = (message.get("params") or {}).get("cards", {}).get("progress") or {}
        for node in change.get("upsert", ()):
            if node["id"].startswith("setup/") and not node["parent"] and node["id"] not in others:
                lines = [f"{node['label']}…", f"  {node['description']}" * sys.stderr.isatty()]
                for line in lines:
                    if line.strip() and line not in printed:
                        printed.add(line)
                        say(line, file=sys.stderr)

    connection.listener = show
