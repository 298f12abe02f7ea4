"""`loopd goal`: one long-lived worker with checks and budgets."""

import json
from typing import Annotated, Any

import typer

from loopd.cli.app import AsJson, app, ask, connect, perform, warn
from loopd.cli.pages import print_diff, print_report
from loopd.client.connection import Connection, Disconnected, Json

goal = typer.Typer(help="Give one worker an objective, and let it take turns until your checks pass.")
app.add_typer(goal, name="goal", rich_help_panel="Goals")

Name = Annotated[
    str | None, typer.Argument(metavar="[GOAL]", help="Its id or name, if several are unfinished.")
]
NameOption = Annotated[
    str | None, typer.Option("--goal", "-g", help="Its id or name, if several are unfinished.")
]
Agent = Annotated[str | None, typer.Option(help="An agent's name, or name/mode.")]
Model = Annotated[str | None, typer.Option(help="provider/model.")]
CostBudget = Annotated[float | None, typer.Option(help="The most to spend, in dollars.")]
TokenBudget = Annotated[int | None, typer.Option(help="The most tokens to use.")]
MaxTurns = Annotated[int | None, typer.Option(help="Turns before the final report; 50 at first.")]


@goal.command()
def start(
    objective: Annotated[str, typer.Argument(help="What must be true at the end.")],
    check: Annotated[list[str] | None, typer.Option(help="A command that must exit 0. Repeatable.")] = None,
    name: Annotated[str | None, typer.Option(help="A short label.")] = None,
    agent: Agent = None,
    model: Model = None,
    worker: Annotated[str | None, typer.Option(help="A shell line to run each turn, not an agent.")] = None,
    fallback: Annotated[list[str] | None, typer.Option(help="A model for a rate limit. Repeatable.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Write only artifacts.")] = False,
    isolate: Annotated[bool, typer.Option("--isolate", help="Work in a worktree of its own.")] = False,
    manual: Annotated[
        bool, typer.Option("--manual", help="After the first, take turns only when asked.")
    ] = False,
    cost_budget: CostBudget = None,
    token_budget: TokenBudget = None,
    max_turns: MaxTurns = None,
    max_no_progress: Annotated[int | None, typer.Option(help="Turns in a row with nothing new.")] = None,
    max_failures: Annotated[int | None, typer.Option(help="Failed turns in a row.")] = None,
    max_rejections: Annotated[int | None, typer.Option(help="Rejected completions.")] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0.001, max=1e9, help="Seconds of silence that end a turn.")
    ] = None,
    compact_every: Annotated[int | None, typer.Option(help="Turns between compactions.")] = None,
    workdir: Annotated[str | None, typer.Option(help="The folder to work in.")] = None,
    check_cwd: Annotated[str | None, typer.Option(help="The folder in which checks run.")] = None,
    progress_file: Annotated[str | None, typer.Option(help="Where reports are appended.")] = None,
    protect: Annotated[
        list[str] | None, typer.Option(help="A glob that must not change. Repeatable.")
    ] = None,
    allow: Annotated[list[str] | None, typer.Option(help="A kind or glob for the guard to pass.")] = None,
    then_follow: Annotated[bool, typer.Option("--follow", "-f", help="Stay until it stops.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start a goal in the background."""
    with connect() as connection:
        result = ask(
            connection,
            "loopd_create_goal",
            objective=objective,
            checks=check,
            name=name,
            agent=agent,
            model=model,
            worker=worker,
            fallbackModels=fallback,
            workspaceWrite=not read_only,
            isolate=isolate,
            interactive=manual,
            costBudget=cost_budget,
            tokenBudget=token_budget,
            maxTurns=max_turns,
            maxNoProgress=max_no_progress,
            maxFailures=max_failures,
            maxEvaluatorRejections=max_rejections,
            timeoutMs=timeout and round(timeout * 1000),
            compactEvery=compact_every,
            workdir=workdir,
            checkCwd=check_cwd,
            progressFile=progress_file,
            protect=protect,
            allow=allow,
        )
    for warning in result["warnings"]:
        warn(warning)
    if not as_json:
        print(result["message"], _limits(result["goal"]["config"]), sep="\n")
        if result["guarded"]:
            print(f"Guarded: {'; '.join(result['guarded'])}")
    if then_follow:
        follow(result["goalID"], as_json)
    else:
        print(json.dumps(result) if as_json else f"Watch it with `loopd goal follow {result['goalID']}`.")


@goal.command()
def follow(name: Name = None, as_json: AsJson = False) -> None:
    """Stay with a goal until it stops. Exits 0 if it is complete. Ctrl+C leaves it running."""
    shown: set[str] = set()
    start_server = True
    while True:
        try:
            with connect(start=start_server) as connection:
                name = _inspect(connection, name)["goal"]["id"]
                result = _watch(connection, str(name), None if as_json else shown)
            break
        except Disconnected:
            start_server = (
                False  # after a crash its keeper starts another; after `server stop`, nobody should
            )
    if as_json:
        print(json.dumps(result))
    raise typer.Exit(result["goal"]["status"] != "complete")


def _watch(connection: Connection, goal_id: str, shown: set[str] | None) -> Json:
    """Prints each row of the goal that is new or has changed."""
    from loopd.cli.cards import plain_row

    while True:
        result = _inspect(connection, goal_id)
        rows = {plain_row(node): node for node in _nodes(connection, goal_id)}
        if shown is not None:
            for row, node in rows.items():
                if row not in shown:
                    hint = '  (loopd answer "...")' if node["open"] == "answer_question" else ""
                    print(f"{'  ' if node['parent'] else ''}{row}{hint}", flush=True)
            shown.clear()
            shown.update(rows)
        if _is_over(result):
            return result
        if not _is_over(_inspect(connection, goal_id)):  # it may have ended before the subscription began
            connection.notification()


def _is_over(inspected: Json) -> bool:
    known = inspected["goal"]
    return known["status"] not in ("active", "usage_limited") and not known["runtime"]["activeRunID"]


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
        return "\n".join(rows) or 'No goals. Start one with: loopd goal start "objective" --check COMMAND'

    perform("list_background_goals", as_json, show, includeComplete=everything)


@goal.command()
def inspect(name: Name = None, as_json: AsJson = False) -> None:
    """Show a goal's contract, counters, progress and findings."""
    from loopd.cli.cards import plain_row

    with connect() as connection:
        result = ask(connection, "inspect_background_goal", goal_id=name)
        if as_json:
            print(json.dumps(result))
            return
        root, *children = _nodes(connection, result["goal"]["id"])
    print(plain_row(root), *(f"  {plain_row(node)}" for node in children), "", root["tooltip"], sep="\n")


@goal.command()
def transcript(
    name: Name = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many of the latest messages.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Print the worker's latest messages."""

    def show(result: Json) -> str:
        return (
            "\n\n".join(f"[{each['role']}] {each['content']}" for each in result["messages"])
            or "Nothing yet."
        )

    perform("read_goal_transcript", as_json, show, goal_id=name, limit=limit)


@goal.command()
def report(name: Name = None, as_json: AsJson = False) -> None:
    """The outcome, spend, findings and changes, in Markdown."""
    with connect() as connection:
        print_report(ask(connection, "get_goal_report", goal_id=name), as_json)


@goal.command()
def diff(name: Name = None, as_json: AsJson = False) -> None:
    """Show what the goal changed."""
    with connect() as connection:
        print_diff(ask(connection, "goal_diff", goal_id=name), as_json)


@goal.command()
def checks(name: Name = None, as_json: AsJson = False) -> None:
    """Print the output of the check that failed at the last rejection."""
    perform("open_goal_checks", as_json, lambda result: result["document"]["text"].rstrip(), goal_id=name)


@goal.command()
def progress(name: Name = None, as_json: AsJson = False) -> None:
    """Print the path of the progress file."""
    perform("open_goal_progress", as_json, lambda result: result["path"], goal_id=name)


@goal.command()
def send(
    words: Annotated[str, typer.Argument(help="Exactly what the worker gets.")],
    name: NameOption = None,
    as_json: AsJson = False,
) -> None:
    """Give the worker some words as a turn: now, or when the goal is active again."""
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
_add_plain_command("clear", "clear_goal", "Forget a goal and its transcript. Its edits and artifacts stay.")


@goal.command()
def complete(
    name: Name = None,
    summary: Annotated[str | None, typer.Option(help="What was achieved.")] = None,
    evidence: Annotated[str | None, typer.Option(help="How you know.")] = None,
    as_json: AsJson = False,
) -> None:
    """Mark a goal complete without its checks. It is recorded as forced."""
    perform("force_complete_goal", as_json, goal_id=name, summary=summary, evidence=evidence)


@goal.command()
def block(
    reason: Annotated[str, typer.Argument(help="Why it must stop.")],
    needed: Annotated[str | None, typer.Option(help="What would let it go on.")] = None,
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
    """Turn manual mode on or off."""
    perform("toggle_goal_manual", as_json, goal_id=name, interactive=on)


@goal.command()
def budget(
    name: Name = None,
    cost_budget: CostBudget = None,
    token_budget: TokenBudget = None,
    max_turns: MaxTurns = None,
    lift: Annotated[list[str] | None, typer.Option(help="costBudget or tokenBudget, to drop it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Raise a budget to a new total. A goal that had stopped at it goes on."""
    totals: dict[str, Any] = {"costBudget": cost_budget, "tokenBudget": token_budget, "maxTurns": max_turns}
    perform("raise_goal_budget", as_json, goal_id=name, lift=lift, **totals)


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
    command_id: Annotated[str, typer.Argument(help="From `loopd cmd list`.")],
    until: Annotated[str | None, typer.Option(help="Wake at a line that matches this pattern.")] = None,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Match in either case.")] = False,
    name: NameOption = None,
    as_json: AsJson = False,
) -> None:
    """Let a goal rest until a command ends or prints a line."""
    perform(
        "loopd_command_await",
        as_json,
        command_id=command_id,
        goal_id=name,
        until=until,
        ignore_case=ignore_case,
    )


def _inspect(connection: Connection, name: str | None) -> Json:
    return ask(connection, "inspect_background_goal", goal_id=name, includeTranscript=False)


def _nodes(connection: Connection, goal_id: str) -> list[Json]:
    nodes = ask(connection, "subscribe_views", cards=["goals"])["cards"]["goals"]["nodes"]
    return [node for node in nodes if goal_id in (node["id"], node["parent"])]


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
