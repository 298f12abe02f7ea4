"""Drawing the server's cards in a terminal."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from loopd.client.connection import Json

MARKS = {
    "running": ("●", "cyan"),
    "waiting": ("◔", "yellow"),
    "pending": ("○", "dim"),
    "paused": ("‖", "yellow"),
    "done": ("✓", "green"),
    "blocked": ("!", "bold yellow"),
    "failed": ("✗", "red"),
    "stopped": ("■", "dim"),
    "info": ("·", "dim"),
}
ANSWER_HINT = 'Answer with: loopd answer "TEXT"'


def is_question(node: Json) -> bool:
    return "answer_question" in (node["open"], *node["actions"])


def apply_change(nodes: dict[str, Json], change: Json) -> dict[str, Json]:
    for key in change["remove"]:
        del nodes[key]
    nodes.update((node["id"], node) for node in change["upsert"])
    return {key: nodes[key] for key in change["order"]} if change["order"] else nodes


def plain_row(node: Json) -> str:
    return f"{MARKS[node['state']][0]} {node['label']}  {node['description']}".rstrip()


def draw_rows(nodes: Iterable[Json]) -> Table:
    """One line a node, except that a row of information wraps."""
    rows = Table.grid()
    rows.add_column(overflow="fold")
    depths: dict[str | None, int] = {}
    for node in nodes:
        depths[node["id"]] = depth = depths.get(node["parent"], -1) + 1
        mark, colour = MARKS[node["state"]]
        text = Text.assemble((node["label"], "" if depth else "bold"), "  ", (node["description"], "dim"))
        row = Table.grid()
        row.add_column(no_wrap=True, min_width=2 * depth + 2)
        row.add_column()
        if depth and node["state"] != "info" and not node["attention"]:
            text.no_wrap, text.overflow = True, "ellipsis"
        row.add_row(Text("  " * depth + mark + " ", colour), text)
        rows.add_row(row)
    return rows


def abridged(nodes: Iterable[Json], most_children: int) -> list[Json]:
    """Of a long list of children, those that matter now; a row stands for the rest."""
    nodes = [node for node in nodes if not node.get("button")]
    children: dict[str, list[Json]] = {node["id"]: [] for node in nodes if node["parent"] is None}
    for node in nodes:
        if node["parent"] in children:
            children[node["parent"]].append(node)
    shown = []
    for root in (node for node in nodes if node["parent"] is None):
        rows = children[root["id"]]
        if len(rows) > most_children:
            front = next(
                (i for i, row in enumerate(rows) if row["state"] in ("running", "pending")), len(rows)
            )
            urgent = ("info", "running", "blocked", "failed")
            ranked = sorted(range(len(rows)), key=lambda i: (rows[i]["state"] not in urgent, abs(i - front)))
            kept = sorted(ranked[: most_children - 1])
            rest = {
                "id": f"{root['id']}/rest",
                "label": f"and {len(rows) - len(kept):,} more",
                "description": "",
            }
            rows = [rows[i] for i in kept] + [rows[0] | rest | {"state": "info"}]
        shown += [root, *rows]
    return shown
