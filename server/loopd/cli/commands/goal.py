"""`loopd goal`: one long-lived worker with checks and budgets."""

import json
from typing import Annotated, Any

import typer

from loopd.cli.app import app
from loopd.cli.calls import ask, ask_once, connect, find_command, perform
from loopd.cli.declared import options_of
from loopd.cli.options import (
    Agent,
    AsJson,
    CostBudget,
    IgnoreCase,
    Model,
    TokenBudget,
    limit,
)
from loopd.cli.output import say, warn
from loopd.cli.pages import print_diff, print_report
from loopd.cli.usage import Commands
from loopd.client.connection import Json

goal = Commands("Keep one worker at an objective until your checks pass.")
app.add_typer(goal, name="goal", rich_help_panel="Goals and commands")

_WHICH = "Its id or name, if several are unfinished."
Name = Annotated[str | None, typer.Argument(metavar="GOAL", help=_WHICH)]
NameOption = Annotated[str | None, typer.Option("--goal", "-g", metavar="GOAL", help=_WHICH)]
MaxTurns = Annotated[int | None, limit("N", "Turns before the final report (default 50).")]


@goal.command(epilog='loopd goal start "Add CSV export" --check "npm test" --cost-budget 2')
@options_of("loopd_create_goal")
def start(
    objective: Annotated[str, typer.Argument(metavar="OBJECTIVE", help="What must be true at the end.")],
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Write only artifacts; needs no check.")
    ] = False,
    timeout: Annotated[
        float | None, limit("SECONDS", "Silence that ends a turn (default 300).", min=0.001, max=1e9)
    ] = None,
    then_follow: Annotated[bool, typer.Option("--follow", "-f", help="Stay until it stops.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Start a goal in the background."""
    result = ask_once(
        "loopd_create_goal",
        objective=objective,
        workspaceWrite=not read_only,
        timeoutMs=timeout and round(timeout * 1000),
        **options,
    )
    warn(*result["warnings"])
    if not as_json:
        guarded = [f"Guarded: {line}" for line in result["guarded"]]
        say(result["message"], _limits(result["goal"]["config"]), *result["details"], *guarded)
    if then_follow:
        follow(result["goalID"], as_json)
    else:
        print(json.dumps(result) if as_json else f"Watch it with `loopd goal follow {result['goalID']}`.")


@goal.command()
def follow(name: Name = None, as_json: AsJson = False) -> None:
    """Follow a goal until it stops. Exits 0 if it is complete."""
    from loopd.cli.following_goals import follow_goal

    result = follow_goal(name, quiet=as_json)
    if as_json:
        print(json.dumps(result))
    raise typer.Exit(result["goal"]["status"] != "complete")


@goal.command("list")
def list_goals(
    everything: Annotated[bool, typer.Option("--all", "-a", help="Complete ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List unfinished goals."""

    def show(result: Json) -> str:
        rows = [
            f"{each['id']}  {each['status']:14}  {each['phase']:15}  turn {each['turn']:<3}  {each['name']}"
            for each in result["goals"]
        ]
        none = "No goals." if everything else "No unfinished goals; --all lists complete ones too."
        return "\n".join(rows) or f'{none}\nStart one with: loopd goal start "objective" --check COMMAND'

    perform("list_background_goals", as_json, show, includeComplete=everything)


@goal.command()
def inspect(name: Name = None, as_json: AsJson = False) -> None:
    """Show a goal's contract, counters, progress and findings."""
    from loopd.cli.cards import plain_row
    from loopd.cli.following_goals import goal_nodes

    with connect() as connection:
        result = ask(connection, "inspect_background_goal", goal_id=name)
        if as_json:
            print(json.dumps(result))
            return
        root, *children = goal_nodes(connection, result["goal"]["id"])
    print(plain_row(root), *(f"  {plain_row(node)}" for node in children), "", root["tooltip"], sep="\n")


@goal.command()
def transcript(
    name: Name = None,
    most: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="How many (default 20).")] = 20,
    as_json: AsJson = False,
) -> None:
    """Print the worker's latest messages."""

    def show(result: Json) -> str:
        return (
            "\n\n".join(f"[{each['role']}] {each['content']}" for each in result["messages"])
            or "Nothing yet."
        )

    perform("read_goal_transcript", as_json, show, goal_id=name, limit=most)


@goal.command()
def report(name: Name = None, as_json: AsJson = False) -> None:
    """Show how a goal ended, what it changed and what it cost."""
    print_report(ask_once("get_goal_report", goal_id=name), as_json)


@goal.command()
def diff(name: Name = None, as_json: AsJson = False) -> None:
    """Show what the goal changed."""
    print_diff(ask_once("goal_diff", goal_id=name), as_json)


@goal.command()
def checks(name: Name = None, as_json: AsJson = False) -> None:
    """Print the output of the last check that failed."""
    perform("open_goal_checks", as_json, lambda result: result["document"]["text"].rstrip(), goal_id=name)


@goal.command()
def progress(name: Name = None, as_json: AsJson = False) -> None:
    """Print the path of the progress file."""
    perform("open_goal_progress", as_json, lambda result: result["path"], goal_id=name)


@goal.command()
def send(
    words: Annotated[str, typer.Argument(metavar="TEXT", help="Exactly what the worker gets.")],
    name: NameOption = None,
    as_json: AsJson = False,
) -> None:
    """Tell the worker something: now, or when the goal goes on."""
    perform("send_goal_input", as_json, goal_id=name, message=words)


def _add_plain_command(command: str, tool: str, summary: str) -> None:
    @goal.command(command, help=summary)
    def run(name: Name = None, as_json: AsJson = False) -> None:
        perform(tool, as_json, goal_id=name)


_add_plain_command("nudge", "nudge_goal", "Start a turn now, with the whole contract.")
_add_plain_command("abort", "abort_goal_worker", "End the present turn. An active goal takes another.")
_add_plain_command("pause", "pause_goal", "Stop the worker and free the checkout.")
_add_plain_command("resume", "resume_goal", "Go on with a stopped goal, with this shell's API keys.")
_add_plain_command("retry", "retry_goal", "Go on with a blocked goal, counting failures from zero.")
_add_plain_command("clear", "clear_goal", "Forget a goal and its transcript. Edits and artifacts stay.")


@goal.command()
def complete(
    name: Name = None,
    summary: Annotated[str | None, typer.Option(metavar="TEXT", help="What was achieved.")] = None,
    evidence: Annotated[str | None, typer.Option(metavar="TEXT", help="How you know.")] = None,
    as_json: AsJson = False,
) -> None:
    """Mark a goal complete without its checks; recorded as forced."""
    perform("force_complete_goal", as_json, goal_id=name, summary=summary, evidence=evidence)


@goal.command()
def block(
    reason: Annotated[str, typer.Argument(metavar="REASON", help="Why it must stop.")],
    needed: Annotated[str | None, typer.Option(metavar="TEXT", help="What would let it go on.")] = None,
    name: NameOption = None,
    as_json: AsJson = False,
) -> None:
    """Mark a goal blocked. It is recorded as forced."""
    perform("force_block_goal", as_json, goal_id=name, reason=reason, needed=needed)


@goal.command()
def manual(
    name: Name = None,
    on: Annotated[bool | None, typer.Option("--on/--off", help="With neither, it is toggled.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn manual mode on or off. In it, turns start only when asked."""
    perform("toggle_goal_manual", as_json, goal_id=name, interactive=on)


@goal.command()
def budget(
    name: Name = None,
    cost_budget: CostBudget = None,
    token_budget: TokenBudget = None,
    max_turns: MaxTurns = None,
    lift: Annotated[list[str] | None, limit("BUDGET", "Drop costBudget or tokenBudget. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Raise a budget to a new total. A goal that it stopped goes on."""
    perform(
        "raise_goal_budget",
        as_json,
        goal_id=name,
        lift=lift,
        costBudget=cost_budget,
        tokenBudget=token_budget,
        maxTurns=max_turns,
    )


@goal.command()
def switch(
    name: Name = None,
    agent: Agent = None,
    model: Model = None,
    resume: Annotated[bool, typer.Option("--resume", help="Also go on after a rate limit.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give a goal another agent or model, and keep all else."""
    perform("switch_goal_identity", as_json, goal_id=name, agent=agent, model=model, resume=resume)


@goal.command()
def models(agent: Agent = None, as_json: AsJson = False) -> None:
    """List agents, and one agent's models."""
    tool = "loopd_list_models" if as_json else "open_model_list"
    perform(tool, as_json, lambda result: result["document"]["text"], agent=agent)


@goal.command("await")
def await_command(
    command: Annotated[
        str, typer.Argument(metavar="COMMAND", help="Its title or id, from `loopd cmd list`.")
    ],
    until: Annotated[str | None, typer.Option(metavar="PATTERN", help="Wake at a line that matches.")] = None,
    ignore_case: IgnoreCase = False,
    name: NameOption = None,
    as_json: AsJson = False,
) -> None:
    """Let a goal rest until a command ends or prints a line."""
    with connect() as connection:
        command_id = find_command(connection, command)["id"]
    perform(
        "loopd_command_await",
        as_json,
        command_id=command_id,
        goal_id=name,
        until=until,
        ignore_case=ignore_case,
    )


def _limits(config: Json) -> str:
    limits = [
        f"{config['maxTurns']} turns",
        f"{config['maxNoProgress']} without progress",
        f"{config['maxFailures']} failures",
        f"{config['maxEvaluatorRejections']} rejections",
        config["costBudget"] and f"${config['costBudget']:g}",
        config["tokenBudget"] and f"{config['tokenBudget']:,} tokens",
    ]
    return f"Limits: {', '.join(filter(None, limits))}."
