"""The registry: every row that the modules of this package define."""

from functools import cache
from typing import Any

from loopd.discovery import import_all
from loopd.domain.callers import Role
from loopd.protocol.rows import NOTIFICATIONS, ROWS, Notification, Operation


@cache
def operations() -> dict[str, Operation[Any, Any]]:
    import_all("loopd.protocol")
    return {row.tool: row for row in sorted(ROWS.values(), key=lambda row: row.method)}


def notifications() -> list[Notification]:
    import_all("loopd.protocol")
    return sorted(NOTIFICATIONS.values(), key=lambda row: row.method)


def params_schema(operation: Operation[Any, Any]) -> dict[str, Any]:
    """Self-contained, since some model providers reject `$ref`."""
    schema = operation.params.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return inline(definitions[node["$ref"].rpartition("/")[2]] | rest)
        others = [option for option in node.get("anyOf", ()) if option != {"type": "null"}]
        if len(others) == 1:  # leaving an argument out says the same as null
            rest = {key: value for key, value in node.items() if key != "anyOf" and value is not None}
            return inline(others[0] | rest)
        return {key: inline(value) for key, value in node.items()}

    inlined: dict[str, Any] = {"properties": {}} | inline(schema)
    inlined.pop("title", None)
    inlined.pop("description", None)
    return inlined


@cache
def mcp_tools(role: Role) -> list[dict[str, Any]]:
    return [
        {
            "name": row.tool,
            "description": row.summary,
            "inputSchema": params_schema(row),
            "annotations": {
                "title": row.title,
                "readOnlyHint": row.read_only,
                "destructiveHint": row.destructive,
            },
        }
        for row in operations().values()
        if role in row.roles and not row.plumbing
    ]
