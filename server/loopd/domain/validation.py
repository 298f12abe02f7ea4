"""One line for whatever is wrong with arguments or settings."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from loopd.domain.text import one_line


def suggestion(word: str, known: Iterable[str]) -> str:
    names = list(known)
    longer = sorted(name for name in names if name.startswith(f"{word}_"))
    nearest = longer if 0 < len(longer) <= 3 else difflib.get_close_matches(word[:200], names, 1, 0.5)
    return f" Did you mean `{'` or `'.join(nearest)}`?" if nearest else ""


def explain(error: ValidationError, model: type[BaseModel], noun: str) -> str:
    # A misspelt name also makes the right one missing; the misspelling is the cause.
    detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    location = detail["loc"]
    name = one_line(".".join(map(str, location)))
    if detail["type"] == "extra_forbidden":
        known = _names_at(model, location[:-1])
        return f"Unknown {noun} `{name}`." + (
            suggestion(str(location[-1]), known) or f" Known: {', '.join(known) or 'none'}."
        )
    if detail["type"] == "missing":
        return f"The {noun} `{name}` is required."
    reason = one_line(detail["msg"].removeprefix("Value error, ")).rstrip(".")
    return f"Bad {noun} `{name}`: {reason[0].lower()}{reason[1:]}." if name else f"{reason}."


def _names_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    for step in location:
        if isinstance(step, str) and step in model.model_fields:
            model = _model_within(model.model_fields[step].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)
