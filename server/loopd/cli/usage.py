"""Help pages, and what is said about a command line that is wrong.

Typer's own pages spend half of 80 columns on boxes and Python's type names.
"""

import re
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.models import CommandFunctionType

from loopd.cli.calls import Refused

_SECTIONS = ["Set-up", "Loops", "Review", "Overview", "Goals and commands", "Agents", "For programs"]
_FIRST_COLUMN = 28
_OPTION_SECTIONS = ["Arguments", "Main options", "Tasks", "Workers", "Checking", "Where", "Limits"]
# These head their sections, whatever the order of their declarations.
_LEADING = {"run", "--verify", "--task", "--metric"}
# Arguments of operations whose option has a name of its own.
_OPTION_FOR = {"timeoutseconds": "timeout", "waitseconds": "wait"}


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [_argument_usage(each) for each in self.params if _is_argument(each)]
        required = [_option_usage(each) for each in self.params if each.required and not _is_argument(each)]
        if self.context_settings.get("allow_interspersed_args", True):
            return [*arguments, *required, "[OPTIONS]"]
        return ["[OPTIONS]", *arguments]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_page(self, ctx, formatter, {})

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Refused as refused:
            if refused.result["errorCode"] in ("invalid_arguments", "missing_checks"):
                refused.message = re.sub(
                    r"`(\w+)(?:\.\d+)?`", lambda name: self._option(name[1]) or name[0], refused.message
                )
            for offer in refused.result.get("offers", ()):
                flags = [value is True and self._option(name) for name, value in offer["args"].items()]
                if len(flags) == 1 and flags[0]:
                    refused.message += f" {offer['title']}: add `{flags[0]}`."
            raise

    def _option(self, argument: str) -> str | None:
        """The server names an operation's arguments; the user types options."""
        options = {
            _bare(name): each.opts[0]
            for each in self.params
            for name in (each.name or "", each.opts[0])
            if not _is_argument(each)
        }
        return options.get(_OPTION_FOR.get(_bare(argument), _bare(argument)))


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args and ctx.parent and not ctx.resilient_parsing:
            print(ctx.get_help(), file=sys.stderr)
            raise typer.Exit(2)
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["COMMAND", "..."]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in [*_SECTIONS, "Commands"]}
        for name, command in sorted(self.commands.items(), key=lambda entry: entry[0] not in _LEADING):
            summary = (command.help or "").partition("\n\n")[0]
            sections[_section(command, "Commands")].append((name, summary))
        _write_page(self, ctx, formatter, sections)


class Commands(typer.Typer):
    """A group of commands with these pages."""

    def __init__(self, help: str, **settings: Any) -> None:
        super().__init__(cls=Group, help=help, rich_markup_mode=None, **settings)

    def command(
        self, name: str | None = None, **settings: Any
    ) -> Callable[[CommandFunctionType], CommandFunctionType]:
        return super().command(name, cls=Command, **settings)


def bad_usage(error: typer.TyperException) -> Refused:
    message = " ".join(error.format_message().split())
    message += "" if message.endswith((".", "?")) else "."
    refused = Refused.because("invalid_arguments", message)
    if ctx := getattr(error, "ctx", None):
        usage = " ".join([ctx.command_path, *ctx.command.collect_usage_pieces(ctx)])
        lacks_a_part = message.startswith("Missing ")
        refused.message += f" Usage: `{usage}`" if lacks_a_part else f" See `{ctx.command_path} --help`."
    return refused


def option_sections(parameters: list[Any]) -> dict[str, list[tuple[str, str]]]:
    """The usage and the help of each parameter, under the headings of a help page and in their order."""
    sections: dict[str, list[tuple[str, str]]] = {title: [] for title in _OPTION_SECTIONS}
    for each in sorted(parameters, key=lambda each: each.opts[0] not in _LEADING):
        if _is_argument(each):
            sections["Arguments"].append((each.metavar, each.help))
        elif not each.hidden:
            sections.setdefault(_section(each, "Options"), []).append((_option_usage(each), each.help))
    return dict(sorted(sections.items(), key=lambda section: section[0] == "Options"))


def _write_page(command: Any, ctx: Any, formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    command.format_usage(ctx, formatter)
    formatter.write_paragraph()
    formatter.write_text(command.help)
    for title, rows in (sections | option_sections(command.get_params(ctx))).items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows, col_max=_FIRST_COLUMN)
    if command.epilog:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in command.epilog.splitlines()))


def _section(item: Any, default: str) -> str:
    return item.rich_help_panel if isinstance(item.rich_help_panel, str) else default


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _argument_usage(argument: Any) -> str:
    name = argument.metavar + "..." * (argument.nargs != 1)
    return str(name if argument.required else f"[{name}]")


def _option_usage(option: Any) -> str:
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    return names if option.is_flag else f"{names} {option.metavar}"


def _bare(name: str) -> str:
    return re.sub(r"[-_]", "", name).lower()
