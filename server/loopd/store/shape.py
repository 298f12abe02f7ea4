"""Telling whether a stored snapshot still has the form of this version's state."""

import hashlib
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import get_args

from pydantic import BaseModel

from loopd.domain.state import Section

_MEANING = 1
"""Raise it when old events are applied in a new way, although no field has changed."""


@cache
def shape_of_state() -> str:
    """A digest of the name, type and default of every field in every section."""
    lines, seen, waiting = [str(_MEANING)], set[type](), list[object](Section.kinds.values())
    while waiting:
        kind = waiting.pop()
        waiting += get_args(kind)
        if isinstance(kind, type) and kind not in seen:
            seen.add(kind)
            members = _members(kind)
            lines += [f"{kind.__name__}.{member}" for member in members]
            waiting += [annotation for _, annotation, _ in members]
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def _members(kind: type) -> list[tuple[str, object, object]]:
    if issubclass(kind, BaseModel):
        return [(name, field.annotation, field.default) for name, field in kind.model_fields.items()]
    own = fields(kind) if is_dataclass(kind) else ()
    return [(each.name, each.type, ... if each.default is MISSING else each.default) for each in own]
