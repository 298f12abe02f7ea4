"""Following a loop to its end, through restarts of the server."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar

from loopd.cli.calls import ask, ask_once, connect, end_if_stopping
from loopd.cli.cards import abridged, apply_change, draw_rows, is_question, plain_row
from loopd.client.connection import Connection, Disconnected, Json
from loopd.client.waiting import signal_came_before

Draw = Callable[[list[Json]], None]
_WHAT_NEXT = "\n[s]top the loop, [d]etach and let it run, or [k]eep watching? [d] "


def follow(loop_id: str, *, quiet: bool, foreground: bool = False) -> Json:
    """What `get_loop` gives once the loop has stopped, or the user has detached."""
    while True:
        try:
            with _drawing(quiet) as draw:
                return _until_stopped(loop_id, draw, foreground)
        except KeyboardInterrupt:
            if foreground:
                raise
            if not (sys.stdin.isatty() and sys.stderr.isatty()):
                print(
                    "\nDetached; the loop goes on. `loopd watch` follows it, `loopd stop` stops it.",
                    file=sys.stderr,
                )
                raise
            choice = _ask_what_next()
            if choice != "k":
                return ask_once("stop_loop" if choice == "s" else "get_loop", loop_id=loop_id)


def _ask_what_next() -> str:
    line = ""
    with contextlib.suppress(KeyboardInterrupt):
        print(_WHAT_NEXT, end="", file=sys.stderr, flush=True)
        while signal_came_before(sys.stdin.fileno()):
            pass
        line = sys.stdin.readline()
    if not line.endswith("\n"):
        print(file=sys.stderr)
    choice = line.strip().lower()[:1]
    return choice if choice in ("s", "k") else "d"


def _until_stopped(loop_id: str, draw: Draw, foreground: bool) -> Json:
    while True:
        with contextlib.suppress(Disconnected), connect() as connection:
            if foreground:
                ask(connection, "hold_loop", loop_id=loop_id)
            return _follow_on(connection, loop_id, draw)


def _follow_on(connection: Connection, loop_id: str, draw: Draw) -> Json:
    # An older server has no Jobs card, and needs none.
    is_queued = ask(connection, "get_loop", loop_id=loop_id)["loop"]["status"] == "queued"
    cards = ask(connection, "subscribe_views", cards=["progress", *["jobs"] * is_queued])["cards"]
    nodes = {name: {node["id"]: node for node in card["nodes"]} for name, card in cards.items()}
    while True:
        own = [node for node in nodes["progress"].values() if loop_id in (node["id"], node["parent"])]
        entry = nodes.get("jobs", {}).get(f"queue/{loop_id}")
        if shown := own or ([entry] if entry else []):
            draw(shown)
        if not own or own[0]["state"] not in ("running", "waiting"):
            result = ask(connection, "get_loop", loop_id=loop_id)
            if result["loop"]["status"] == "stopped":
                return result
        for message in [connection.notification(), *connection.arrived()]:
            end_if_stopping(message["method"], "The loop goes on at its next start, such as `loopd watch`.")
            if message["method"] == "loopd/view/changed":
                for name, change in message["params"]["cards"].items():
                    nodes[name] = apply_change(nodes[name], change)


@contextlib.contextmanager
def _drawing(quiet: bool) -> Iterator[Draw]:
    console = Console(stderr=quiet, highlight=False)
    if not console.file.isatty() or console.is_dumb_terminal:
        yield _line_by_line(console)
        return
    with Live(console=console, auto_refresh=False) as live:
        yield lambda nodes: live.update(_card(nodes, console), refresh=True)


def _card(nodes: list[Json], console: Console) -> Group:
    tasks = [node for node in nodes if "task_id" in node["args"]]
    done = sum(node["state"] == "done" for node in tasks)
    bar = ProgressBar(total=len(tasks) or 1, completed=done, width=min(console.width, 60))
    parts: list[RenderableType] = [draw_rows(abridged(nodes, max(6, console.height - 10))), bar, ""]
    if any(map(is_question, nodes)):
        parts.append('Answer in another terminal: loopd answer "TEXT"')
    return Group(*parts)


def _line_by_line(console: Console) -> Draw:
    printed: dict[str, object] = {}

    def draw(nodes: list[Json]) -> None:
        for node in nodes:
            is_news = node["state"] != "pending" or node["id"] in printed
            is_chatter = node["id"].endswith(("/spend", "/reason", "/workers")) or "/warning/" in node["id"]
            mark = (node["state"], node["label"])
            if is_news and not (is_chatter or node.get("button")) and printed.get(node["id"]) != mark:
                printed[node["id"]] = mark
                print(plain_row(node), file=console.file, flush=True)

    return draw
