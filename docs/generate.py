"""Rewrites what follows the marker in each reference page, from the code: `make generate`."""

import ast
import inspect
import itertools
import json
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel

from loopd.cli.app import app
from loopd.cli.usage import option_sections
from loopd.config import Config
from loopd.discovery import import_all

DOCS = Path(__file__).parent
MARKER = "<!-- Generated. -->\n"

# `{module:NAME}` is a constant of the package, and `{module:NAME bytes}` is one that counts bytes.
LIMITS = """\
## Refused

| What | Limit |
|---|---|
| Workers of one loop at once | {engine.loops.arming:MOST_PARALLEL} |
| Tasks in a plan | {domain.loops.plan:MOST_TASKS} |
| A plan file | {plans:_LARGEST_FILE bytes} |
| A configuration file | {config:_MOST_BYTES bytes} |
| Queued loops | {domain.queue:MOST_WAITING} |
| Fallback agents | {domain.retries:MOST_FALLBACKS} |
| Unfinished goals | {engine.goals.creation:MOST_UNFINISHED} |
| Messages waiting for a goal | {domain.goals.steering:MOST_QUEUED_INPUTS} |
| Open questions of one run | {engine.runs:MOST_OPEN_QUESTIONS} |
| Running commands | {engine.commands.service:MOST_RUNNING} |
| Input waiting for a command | {processes.terminal:MOST_QUEUED_INPUT_BYTES bytes} |
| Clients of one server | {daemon.server:MOST_CLIENTS} |
| Open requests of one client | {daemon.connection:MOST_OPEN_REQUESTS} |
| A client's message | {daemon.connection:MOST_MESSAGE_BYTES bytes} |
| Nesting of arguments | {operations.dispatch:MOST_NESTING} |
| Items in an argument's list | {operations.dispatch:MOST_ITEMS} |
| Changes by one caller | {domain.rates:MOST_IN_A_BURST} at once, then {domain.rates:MOST_A_SECOND} a second |

## Cut short

| What | Limit | Past it |
|---|---|---|
| Tool calls in a turn | {agents.acp.turn:MOST_TOOL_CALLS}, or {agents.acp.turn:MOST_REPEATS} repeats in a \
row | The turn fails |
| An agent's message | {agents.output:MOST_MESSAGE_BYTES bytes} | The agent is ended |
| A transcript | {engine.documents:MOST_TRANSCRIPT_BYTES bytes} | No more is recorded |
| A check's output | {verify.runner:MOST_LOG_BYTES bytes} | Its start and end are kept |
| A command's log | {domain.commands:MOST_LOG_BYTES bytes} | The oldest part goes |
| A task's failed approaches | {domain.loops.events:_KEPT_NOTES} | The oldest goes |
| Unread messages | {domain.inbox:MOST_UNREAD} | The oldest goes |
| Rows in a report's section | {domain.markdown:MOST_ROWS} | The rest are counted |
| Diagnostics in an editor | {daemon.editing:MOST_DIAGNOSTICS_PER_FILE} a file, \
{daemon.editing:MOST_FILES_WITH_DIAGNOSTICS} files | The rest are left out |
| Lines in a watch's message | {domain.watches:MOST_LINES_PER_PUSH} | The rest are counted |
| A watch's messages | {domain.watches:MOST_PUSHES}, or {domain.watches:MOST_LINES_PER_SECOND} matches a \
second | Only `--until` still reports |
"""


def limits() -> str:
    def value(place: re.Match[str]) -> str:
        number = pkgutil.resolve_name(f"loopd.{place[1]}")
        return f"{number / 2**20:g} MiB" if place[2] else f"{number:,}"

    return re.sub(r"\{(\S+?)( bytes)?\}", value, LIMITS)


def options() -> str:
    import_all("loopd.cli.commands")
    commands = typer.main.get_command(app).commands
    of_run, of_goal = commands["run"].params, commands["goal"].commands["start"].params
    shared = {option.opts[0] for option in of_run} & {option.opts[0] for option in of_goal}
    lines = []
    for title, rows in option_sections(of_run).items():
        if title != "Arguments":
            lines += [f"## {title}", "", *(f"- `{usage}`: {text}" for usage, text in rows), ""]
    own = option_sections([option for option in of_goal if option.opts[0] not in shared])
    del own["Arguments"]
    names = ", ".join(f"`{name}`" for name in sorted(shared))
    lines += ["## Goals", "", f"`loopd goal start` shares {names}. It adds:", ""]
    lines += [f"- `{usage}`: {text}" for rows in own.values() for usage, text in rows]
    return "\n".join(lines) + "\n"


def configuration() -> str:
    return "".join(_keys(Config))


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    meanings = _docstrings(model)
    for name, field in sorted(model.model_fields.items(), key=lambda entry: bool(_table_in(entry[1]))):
        if table := _table_in(field):
            yield from _keys(table, f"{prefix}{name}." + "NAME." * (table is not field.annotation))
            continue
        value = field.get_default(call_default_factory=True)
        default = "" if value in (None, [], {}) else f" (`{json.dumps(value)}`)"
        assert name in meanings, f"{model.__name__}.{name} needs a docstring"
        yield f"- `{prefix}{name}`{default}: {meanings[name]}\n"


def _table_in(field) -> type[BaseModel] | None:
    kinds = (field.annotation, *get_args(field.annotation))
    return next((kind for kind in kinds if isinstance(kind, type(BaseModel))), None)


def _docstrings(model: type[BaseModel]) -> dict[str, str]:
    """pydantic can read these too, but would do so at every start of the server."""
    ours = [kind for kind in model.__mro__ if kind.__module__.startswith("loopd.")]
    return {
        field.target.id: " ".join(text.value.value.split())
        for kind in ours
        for field, text in itertools.pairwise(ast.parse(inspect.getsource(kind)).body[0].body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def pages() -> dict[Path, str]:
    parts = {DOCS / f"{part.__name__}.md": part() for part in (options, configuration, limits)}
    return {path: f"{path.read_text().partition(MARKER)[0]}{MARKER}\n{part}" for path, part in parts.items()}


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content)
