"""Giving a command the options that the registry declares for its operation."""

import inspect
import json
import re
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

_TYPES = {"bool": bool, "int": int, "float": float, "str": str}
_SECONDS_PER = {"s": 1, "m": 60, "h": 3600}
_SPAN = r"(\d+(?:\.\d+)?) ?([smh]) ?"

Command = Callable[..., None]


def options_of(tool: str, *, all_optional: bool = False) -> Callable[[Command], Command]:
    """The command's `**options` gets those that were typed, by the operation's names for them.

    A parameter of the command's own replaces the option of the same name.
    """

    def add_options(command: Command) -> Command:
        own = [
            each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD
        ]
        names = {each.name for each in own}
        declared = [
            _parameter(option, all_optional)
            for option in _declared()
            if option["tool"] == tool and option["argument"] not in names
        ]

        @wraps(command)
        def with_options(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if name in names or value is not None})

        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*declared, *own)]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return add_options


@cache
def _declared() -> list[dict[str, Any]]:
    return list(map(json.loads, Path(__file__).with_name("options.jsonl").read_text().splitlines()))


def _parameter(option: dict[str, Any], all_optional: bool) -> inspect.Parameter:
    kind: Any = list[str] if option["repeats"] else _TYPES[option["type"]]
    details = typer.Option(
        option["flag"],
        metavar=option["value"] or None,
        help=option["help"],
        rich_help_panel=option["section"],
        parser=_seconds if option["value"] == "TIME" else None,
    )
    default = inspect.Parameter.empty if option["required"] and not all_optional else None
    return inspect.Parameter(
        option["argument"],
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[kind | None, details],
    )


def _seconds(text: str) -> float:
    if re.fullmatch(r"[\d.]+", text):
        text += "s"
    if not re.fullmatch(f"(?:{_SPAN})+", text):
        raise typer.BadParameter("give seconds, or a time such as 90m, 8h or 1h30m.")
    return sum(float(number) * _SECONDS_PER[unit] for number, unit in re.findall(_SPAN, text))
