"""Every published name, as one fact a line. A later version must keep each fact true."""

import typer

from loopd.cli.app import app
from loopd.config import Config
from loopd.daemon.connection import CALL_METHOD
from loopd.discovery import import_all
from loopd.domain.state import Event
from loopd.domain.transcripts import TranscriptLine
from loopd.protocol.registry import notifications, operations

REQUIRED = " is required"


def facts():
    import_all("loopd.domain")
    import_all("loopd.cli.commands")
    found = {f"method {CALL_METHOD}", *_inputs("config", Config), *_inputs("transcript", TranscriptLine)}
    for row in operations().values():
        found |= {
            f"method {row.method} is {row.tool}",
            *(f"tool {row.tool} is for {role}" for role in row.roles),
        }
        found |= {*_inputs(f"argument {row.tool}", row.params), *_outputs(f"result {row.tool}", row.result)}
        if row.binding:
            found.add(f"editor command {row.binding.command}")
    for row in notifications():
        describe = _outputs if row.to == "client" else _inputs
        found |= set(describe(f"notification {row.method}", row.params))
    for name, event in Event.kinds.items():
        if event.__module__.startswith("loopd."):
            found |= set(_inputs(f"event {name}", event))
    return found | set(_command_line("cli loopd", typer.main.get_command(app)))


def broken(old, new):
    """What was withdrawn, and what is newly required of something that already existed."""
    withdrawn = {f"gone: {fact}" for fact in old - new if not fact.endswith(REQUIRED)}
    demanded = {
        f"new: {fact}"
        for fact in new - old
        if fact.endswith(REQUIRED) and f"{fact.rpartition('.')[0]}: object" in old
    }
    return sorted(withdrawn | demanded)


def _inputs(name, model):
    schema = model.model_json_schema()
    return _shape(name, schema, schema.get("$defs", {}))


def _outputs(name, model):
    schema = model.model_json_schema(mode="serialization")
    return (fact for fact in _shape(name, schema, schema.get("$defs", {})) if not fact.endswith(REQUIRED))


def _shape(path, schema, definitions):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _shape(path, option, definitions)
    if values := schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield from (f"{path} = {value}" for value in values)
    elif "anyOf" not in schema and schema.get("type") != "null":
        yield f"{path}: {schema.get('type', 'anything')}"
    for name, member in schema.get("properties", {}).items():
        yield from _shape(f"{path}.{name}", member, definitions)
    yield from (f"{path}.{name}{REQUIRED}" for name in schema.get("required", ()))
    for keyword, mark in (("items", "[]"), ("additionalProperties", "{}"), ("propertyNames", "{key}")):
        if isinstance(schema.get(keyword), dict):
            yield from _shape(path + mark, schema[keyword], definitions)


def _command_line(path, command):
    yield f"{path}: object"
    position = 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            names = [f"argument {(position := position + 1)}"]
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        kind = "flag" if getattr(parameter, "is_flag", False) else "value"
        yield from (f"{path}.{name}: {kind}" for name in names)
        if parameter.required:
            yield f"{path}.{names[0]}{REQUIRED}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command_line(f"{path} {name}", subcommand)
