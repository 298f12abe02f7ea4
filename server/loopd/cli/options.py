"""Arguments and options that several commands take."""

from typing import Annotated, Any

from typer import Argument, Option


def limit(metavar: str, help: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Limits", **more)


AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
LoopId = Annotated[
    str | None, Argument(metavar="LOOP", help="Its id, from `loopd status`; by default the latest.")
]
InLoop = Annotated[str | None, Option(metavar="ID", help="Which loop; by default the latest.")]
Agent = Annotated[
    str | None,
    Option(metavar="NAME", help="opencode, claude, codex, gemini, builtin or your own; or NAME/MODE."),
]
Model = Annotated[str | None, Option(metavar="NAME", help="The agent's model, usually as provider/model.")]
Protect = Annotated[list[str] | None, Option(metavar="GLOB", help="Paths that must not change. Repeatable.")]
Allow = Annotated[
    list[str] | None,
    Option(
        metavar="WHAT",
        help="What the guard lets through: a kind of finding, a glob, or KIND:GLOB. Repeatable.",
    ),
]
AnyOrder = Annotated[bool, Option("--any-order", help="The plan's boxes don't depend on each other.")]
IgnoreCase = Annotated[bool, Option("--ignore-case", "-i", help="Match patterns in either case.")]
CostBudget = Annotated[float | None, limit("DOLLARS", "The most to spend.")]
TokenBudget = Annotated[int | None, limit("N", "The most tokens to use.")]
