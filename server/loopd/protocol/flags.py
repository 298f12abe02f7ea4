"""Prints the command line's options, which `make generate` stores so that a command needs no pydantic."""

import json
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from loopd.protocol.registry import operations
from loopd.protocol.rows import Flag


def render() -> str:
    """One option a line, as JSON."""
    options = [
        {"tool": row.tool, **_option(name, field, flag)}
        for row in operations().values()
        for name, field in row.params.model_fields.items()
        for flag in field.metadata
        if isinstance(flag, Flag)
    ]
    return "".join(f"{json.dumps(option)}\n" for option in options)


def _option(name: str, field: FieldInfo, flag: Flag) -> dict[str, Any]:
    kinds, spelling = _kinds(field.annotation), flag.name or f"--{name.replace('_', '-')}"
    kind = next((each for each in (bool, int, float) if each in kinds), str)
    has_opposite = kind is bool and NoneType in kinds
    return {
        "argument": field.alias or name,
        "flag": f"{spelling}/--no-{spelling[2:]}" if has_opposite else spelling,
        "type": kind.__name__,
        "repeats": list in kinds,
        "required": field.is_required(),
        "value": flag.value,
        "section": flag.section,
        "help": (flag.help or field.description or "") + " Repeatable." * (list in kinds),
    }


def _kinds(annotation: Any) -> set[Any]:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kinds(inner[0])
    return set().union(*map(_kinds, inner)) if origin in (Union, UnionType) else {origin or annotation}


if __name__ == "__main__":
    print(render(), end="")
