"""Writes src/protocol.ts, and what package.json contributes, from the server's registry."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from loopd import __version__
from loopd.protocol.registry import notifications, operations
from loopd.views.cards import Card, cards

HERE = Path(__file__).resolve().parent
Json = dict[str, Any]

# Keys that run an operation on the focused row.
ROW_KEYS = {
    "goals": {
        "p": "pause_goal",
        "r": "resume_goal",
        "shift+r": "retry_goal",
        "x": "clear_goal",
        "shift+a": "abort_goal_worker",
        "shift+n": "nudge_goal",
        "shift+l": "open_goal_transcript",
    },
    "commands": {
        "shift+x": "loopd_command_kill",
        "shift+r": "loopd_command_restart",
        "x": "loopd_command_remove",
        "ctrl+c": "loopd_command_interrupt",
    },
}
# Keys that work in every view.
VIEW_KEYS = {
    "j": "list.focusDown",
    "k": "list.focusUp",
    "g": "list.focusFirst",
    "shift+g": "list.focusLast",
    "o": "list.select",
    "h": "loopd.goals.focus",
    "l": "loopd.commands.focus",
    "shift+;": "loopd.palette",
    "shift+/": "loopd.palette",
}
OWN_COMMANDS = {
    "loopd.hideCompleted": ("Hide completed", "eye"),
    "loopd.showCompleted": ("Show completed", "eye-closed"),
    "loopd.connect": ("Connect to the server", "plug"),
    "loopd.sendRemark": ("Send to the loop", "send"),
}
SETTINGS = {
    "loopd.path": {
        "type": "string",
        "default": "",
        # A repository's own settings must not choose the program that runs.
        "scope": "machine",
        "markdownDescription": "The `loopd` program. When empty, it is looked for on `PATH`.",
    }
}
LOG_SETTINGS = {
    "editor.wordWrap": "on",
    "editor.lineNumbers": "off",
    "editor.occurrencesHighlight": "off",
    "editor.unicodeHighlight.ambiguousCharacters": False,
}
NOT_INSTALLED = (
    "The loopd program was not found. To install it, run “uv tool install .” in a checkout of Loopd.\n"
    "[Look again](command:loopd.connect)\n"
    "If it is installed outside PATH, [set its path](command:workbench.action.openSettings?%22loopd.path%22)."
)
_TOUR = "[take the tour](command:workbench.action.openWalkthrough?%22loopd.loopd%23start%22)"
_SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def typescript(schema: Json) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2]).replace("-", "")
    if "const" in schema or "enum" in schema:
        return " | ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(dict.fromkeys(map(typescript, options)))
    if "prefixItems" in schema:
        return f"[{', '.join(map(typescript, schema['prefixItems']))}]"
    if schema.get("type") == "array":
        item = typescript(schema.get("items", {}))
        return f"({item})[]" if " | " in item else f"{item}[]"
    if properties := schema.get("properties"):
        required = schema.get("required", ())
        fields = (
            f"{key}{'' if key in required else '?'}: {typescript(it)}" for key, it in properties.items()
        )
        return f"{{ {'; '.join(fields)} }}"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"Record<string, {typescript(values) if isinstance(values, dict) else 'unknown'}>"
    return _SCALARS.get(schema.get("type", ""), "unknown")


def protocol() -> str:
    rows = [row for row in operations().values() if "user" in row.roles]
    modes = {"client": "serialization", "server": "validation"}
    wanted: list[Any] = [(row.params, "validation") for row in rows]
    wanted += [(row.result, "serialization") for row in rows]
    wanted += [(row.params, modes[row.to]) for row in notifications()]
    references, schema = models_json_schema(wanted)

    def name(model: Any, mode: Any) -> str:
        return typescript(references[model, mode])

    lines = ["// Written by generate.py from the server's registry. Don't edit it: run `make generate`.", ""]
    lines += [
        f"export type {key.replace('-', '')} = {typescript(it)};" for key, it in schema["$defs"].items()
    ]
    lines += ["", "export interface Tools {"]
    lines += [
        f"  {row.tool}: {{ params: {name(row.params, 'validation')}; "
        f"result: {name(row.result, 'serialization')} }};"
        for row in rows
    ]
    for side, mode in modes.items():
        lines += ["}", "", f"export interface To{side.title()} {{"]
        lines += [f'  "{row.method}": {name(row.params, mode)};' for row in notifications() if row.to == side]
    lines += ["}", "", "export const USER_TOOLS = [", *(f'  "{row.tool}",' for row in rows if row.binding)]
    lines += ["] as const;", "", "export const PUSHES = ["]
    lines += [f'  "{row.method}",' for row in notifications() if row.to == "client"]
    lines += ["] as const;", "", f"export const CARDS = {json.dumps(list(cards()))} as const;", ""]
    return "\n".join(lines)


def _button(tool: str, title: str = "") -> str:
    return f"[{title or operations()[tool].title}](command:loopd.{tool})"


def _walkthrough() -> Json:
    steps = {
        "set-up": ("Set up Loopd", "Choose an agent, or watch a loop without one.", "loopd_init start_demo"),
        "start": ("Start a loop", "Say what you want, and which command proves it.", "setup_loop"),
        "review": ("Review the work", "What happened while you were away is in the inbox.", ""),
    }
    inbox = "[Open the inbox](command:loopd.inbox.focus)"
    return {
        "id": "start",
        "title": "Get started with Loopd",
        "description": "From no configuration to a reviewed change.",
        "steps": [
            {
                "id": name,
                "title": title,
                "description": "\n".join([text, *(map(_button, tools.split()) if tools else [inbox])]),
                "media": {"markdown": f"media/walkthrough/{name}.md"},
            }
            for name, (title, text, tools) in steps.items()
        ],
    }


def _welcome(card: Card) -> list[Json]:
    # Tasks are empty only while there is no loop to add one to.
    tools = [] if card.name in ("tasks", "inbox") else card.actions[:1]
    buttons = [_button(tool) for tool in tools]
    if card.name == "progress":
        links = f"{_button('loopd_init')}, {_button('start_demo', 'try the demo')} or {_TOUR}."
        buttons.append(f"New here? {links}")
    view = {"view": f"loopd.{card.name}"}
    return [
        view | {"contents": "\n".join([card.empty, *buttons]), "when": "!loopd.state"},
        view | {"contents": "Connecting…", "when": "loopd.state == connecting"},
    ]


def _keys(card: Card) -> list[Json]:
    view = f"loopd.{card.name}"
    when = f"focusedView == {view} && !inputFocus"
    # The editor swaps this argument for the focused row, as it does for a view's title buttons.
    row = {"$treeViewId": view, "$focusedTreeItem": True}
    other = {"goals": "loopd.commands.focus", "commands": "loopd.goals.focus"}.get(card.name)
    keys = [{"key": key, "command": command, "when": when} for key, command in VIEW_KEYS.items()]
    keys += [{"key": "tab", "command": other, "when": when}] if other else []
    return [
        *keys,
        {"key": "c", "command": "loopd.hideCompleted", "when": f"{when} && !loopd.hidingCompleted"},
        {"key": "c", "command": "loopd.showCompleted", "when": f"{when} && loopd.hidingCompleted"},
        *(
            {"key": key, "command": f"loopd.{operations()[tool].tool}", "args": row, "when": when}
            for key, tool in ROW_KEYS.get(card.name, {}).items()
        ),
    ]


def contributions() -> Json:
    bound = {row.tool: (row, row.binding) for row in operations().values() if row.binding}
    commands = {f"loopd.{tool}": (row.title, binding.icon) for tool, (row, binding) in bound.items()}
    row_menu = []
    for tool, (_, binding) in bound.items():
        entry = {"command": f"loopd.{tool}", "when": f"view =~ /^loopd\\./ && viewItem =~ /\\b{tool}\\b/"}
        group = "1_show" if binding.shows != "message" else "3_end" if binding.confirm else "2_act"
        row_menu += [entry | {"group": group}] + ([entry | {"group": "inline"}] if binding.inline else [])
    title_menu = [
        {"command": f"loopd.{tool}", "when": f"view == loopd.{card.name}", "group": f"navigation@{place}"}
        for card in cards().values()
        for place, tool in enumerate(card.actions + ["open_chat"] * (card.name == "progress"))
    ]
    title_menu += [
        {
            "command": command,
            "when": f"view =~ /^loopd\\./ && view != loopd.inbox && {when}",
            "group": "navigation@9",
        }
        for command, when in (
            ("loopd.hideCompleted", "!loopd.hidingCompleted"),
            ("loopd.showCompleted", "loopd.hidingCompleted"),
        )
    ]
    remark = {"command": "loopd.sendRemark", "group": "inline", "when": "commentController == loopd"}
    stopped = "The server is not running.\n[Start it](command:loopd.connect)"
    return {
        "configuration": {"title": "Loopd", "properties": SETTINGS},
        "configurationDefaults": {"[loopd-log]": LOG_SETTINGS},
        "languages": [{"id": "loopd-log", "aliases": ["Loopd log"]}],
        "grammars": [
            {"language": "loopd-log", "scopeName": "text.loopd", "path": "media/log.tmLanguage.json"}
        ],
        "mcpServerDefinitionProviders": [{"id": "loopd", "label": "Loopd"}],
        "walkthroughs": [_walkthrough()],
        "viewsContainers": {"activitybar": [{"id": "loopd", "title": "Loopd", "icon": "media/loopd.svg"}]},
        "views": {
            "loopd": [
                {"id": f"loopd.{card.name}", "name": card.title, "icon": "media/loopd.svg"}
                | {"initialSize": 3 if card.name in ("inbox", "progress") else 2}
                | ({"visibility": "collapsed"} if card.name == "jobs" else {})
                for card in cards().values()
            ]
        },
        "viewsWelcome": [
            *(entry for card in cards().values() for entry in _welcome(card)),
            {"view": "loopd.progress", "contents": NOT_INSTALLED, "when": "loopd.state == missing"},
            {"view": "loopd.progress", "contents": stopped, "when": "loopd.state == stopped"},
        ],
        "commands": [
            {"command": command, "category": "Loopd", "title": title, "icon": f"$({icon})"}
            for command, (title, icon) in (commands | OWN_COMMANDS).items()
        ],
        "menus": {
            "view/title": title_menu,
            "view/item/context": row_menu,
            "comments/commentThread/context": [remark],
        },
        "keybindings": [key for card in cards().values() for key in _keys(card)],
    }


def manifest() -> str:
    """One contribution a line, so that a change to the registry is a short diff."""
    package = json.loads((HERE / "package.json").read_text()) | {"version": __version__}

    def dump(value: Any, indent: str) -> str:
        inner = indent + "  "
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n" + ",\n".join(inner + json.dumps(it) for it in value) + f"\n{indent}]"
        if isinstance(value, dict) and value:
            fields = (f"{inner}{json.dumps(key)}: {dump(it, inner)}" for key, it in value.items())
            return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
        return json.dumps(value)

    return dump(package | {"contributes": contributions()}, "") + "\n"


def generated() -> dict[Path, str]:
    return {HERE / "src/protocol.ts": protocol(), HERE / "package.json": manifest()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
