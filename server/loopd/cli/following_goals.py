"""Following a goal until it stops, through restarts of the server."""

import sys

from loopd.cli.calls import Refused, ask, connect
from loopd.cli.cards import ANSWER_HINT, is_question, plain_row
from loopd.cli.output import say
from loopd.client.connection import Connection, Disconnected, Json
from loopd.client.places import ClientError


def follow_goal(name: str | None, *, quiet: bool) -> Json:
    """What `inspect_background_goal` gives in the end."""
    shown: set[str] = set()
    start_server = True
    try:
        while True:
            try:
                with connect(start=start_server) as connection:
                    name = goal_id = _inspect(connection, name)["goal"]["id"]
                    return _watch(connection, goal_id, None if quiet else shown)
            except Disconnected:
                # After a crash its keeper starts another; after `server stop`, nobody should.
                start_server = False
    except ClientError as error:
        if error.code != "not_running":
            raise
        text = "The server was stopped. The goal goes on at its next start, such as `loopd goal follow`."
        raise Refused.because(error.code, text) from None
    except KeyboardInterrupt:
        say(
            "",
            "The goal goes on. `loopd goal follow` follows it, and `loopd goal pause` stops it.",
            file=sys.stderr,
        )
        raise


def goal_nodes(connection: Connection, goal_id: str) -> list[Json]:
    nodes = ask(connection, "subscribe_views", cards=["goals"])["cards"]["goals"]["nodes"]
    return [node for node in nodes if goal_id in (node["id"], node["parent"]) and not node.get("button")]


def _watch(connection: Connection, goal_id: str, shown: set[str] | None) -> Json:
    """Prints each row of the goal that is new or has changed."""
    while True:
        result = _inspect(connection, goal_id)
        rows = {plain_row(node): node for node in goal_nodes(connection, goal_id)}
        if shown is not None:
            for row, node in rows.items():
                if row not in shown:
                    hint = f"\n  {ANSWER_HINT}" if node["parent"] and is_question(node) else ""
                    say(f"{'  ' if node['parent'] else ''}{row}{hint}")
            shown.clear()
            shown.update(rows)
        if _is_over(result):
            return result
        if not _is_over(_inspect(connection, goal_id)):  # it may have ended before the subscription began
            connection.notification()


def _inspect(connection: Connection, name: str | None) -> Json:
    return ask(connection, "inspect_background_goal", goal_id=name, includeTranscript=False)


def _is_over(inspected: Json) -> bool:
    known = inspected["goal"]
    return known["status"] not in ("active", "usage_limited") and not known["runtime"]["activeRunID"]
