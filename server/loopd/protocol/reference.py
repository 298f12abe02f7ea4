"""`docs/protocol.md`, from the registry: `python -m loopd.protocol.reference`."""

import json
from typing import Any

from pydantic import BaseModel

from loopd.protocol.registry import notifications, operations, params_schema
from loopd.protocol.rows import Operation

_INTRODUCTION = """\
# Protocol

`make generate` writes this page from the registry.

Every operation has a tool name, for MCP and `loopd call`, and an LSP method whose params are the tool's
arguments. `loopd/call` takes `{tool, arguments}` and calls any of them. The result is the same everywhere:
`{ok: true, ...}` or `{ok: false, errorCode, message}`. A refusal may carry `offers`, each a
`{title, tool, args}` that gets past it. Over MCP alone, a call that takes more than 45 s answers
`{ok: true, pending: true}`.

Start `loopd lsp` and send the usual `initialize`. The project is its `rootUri` or, when that is no folder on
this machine, the current folder. The server also publishes diagnostics, answers `textDocument/codeAction`,
and takes `textDocument/didSave` as the sign that a change is the user's.

| Role | Who has it |
|---|---|
| `user` | A person at an editor or the command line; sees everything |
| `owner` | An agent on `loopd mcp`, or the chat; sees only its own work |
| `task_worker`, `planner`, `rule_writer` | A loop's runs |
| `reviewer` | The run that reviews a loop's or a goal's diff |
| `goal_worker`, `goal_reader` | The worker of a writing, or a read-only, goal |
"""


class _Page:
    def __init__(self) -> None:
        self.shapes: dict[str, dict[str, Any]] = {}

    def fields_of(self, model: type[BaseModel]) -> str:
        schema = model.model_json_schema(mode="serialization")
        self.shapes |= schema.get("$defs", {})
        fields = {name: field for name, field in schema.get("properties", {}).items() if name != "ok"}
        return ", ".join(f"`{name}`: {_type(field)}" for name, field in fields.items()) or "nothing more"

    def operation(self, row: Operation[Any, Any]) -> str:
        roles = ", ".join(sorted(row.roles))
        parts = [f"### {row.tool}", f"`{row.method}` · for {roles}", row.summary]
        parts += [_table("Argument", params_schema(row)), f"Returns {self.fields_of(row.result)}."]
        return "\n\n".join(filter(None, parts))


def render() -> str:
    page = _Page()
    parts = [_INTRODUCTION.rstrip(), "## Operations", *map(page.operation, operations().values())]
    rows = [
        f"| `{row.method}` | {row.to} | {row.summary} | {page.fields_of(row.params)} |"
        for row in notifications()
    ]
    parts += [
        "## Notifications",
        "\n".join(["| Method | To | Meaning | Params |", "|---|---|---|---|", *rows]),
    ]
    parts += [
        "## Shapes",
        *(f"### {name}\n\n{_table('Field', shape)}" for name, shape in sorted(page.shapes.items())),
    ]
    return "\n\n".join(parts) + "\n"


def _table(heading: str, schema: dict[str, Any]) -> str:
    rows = []
    for name, field in schema.get("properties", {}).items():
        facts = [_type(field)]
        if heading == "Argument" and name in schema.get("required", ()):
            facts.append("required")
        elif heading == "Argument" and field.get("default") not in (None, "", False):
            facts.append(f"default {json.dumps(field['default'])}")
        meaning = " ".join(field.get("description", "").split()).replace("|", "\\|")
        rows.append(f"| `{name}` | {', '.join(facts)} | {meaning} |")
    return "\n".join([f"| {heading} | Type | Meaning |", "|---|---|---|", *rows]) if rows else ""


def _type(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return " or ".join(f"`{value}`" for value in values)
    if schema.get("type") == "array":
        return f"list of {_type(schema.get('items', {}))}"
    if "properties" in schema:
        return "{" + ", ".join(schema["properties"]) + "}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"map of {_type(schema['additionalProperties'])}"
    return str(schema.get("type", "any"))


if __name__ == "__main__":
    print(render(), end="")
