"""One registry, every front end: LSP, `loopd call`, MCP, the command line and both editors."""

import ast
import json
import re
from typing import get_args

import pytest
import typer

from loopd.cli.app import app
from loopd.discovery import import_all
from loopd.domain.callers import Role
from loopd.operations.dispatch import HANDLERS, load_handlers
from loopd.protocol import flags
from loopd.protocol.registry import mcp_tools, operations
from tests.mcp.clients import Bare
from tests.support.programs import ROOT

ROWS = list(operations().values())
BOUND = [row for row in ROWS if row.binding]
WATCH = "watch_filter watch_until watch_ignore_case watch_until_action"
# What prompts written for Kanna's loops and for opencode-loopd call, by role: a tool and its arguments.
PUBLISHED = {
    "owner": {
        "setup_loop": "goal verify_command tasks first_task_hint tracking_file workdir parallelism force",
        "stop_loop": "",
        "resume_loop": "",
        "run_verify": "",
        "task_list": "status",
        "task_integrate": "task_id",
        "loopd_create_goal": "name objective agent model costBudget tokenBudget checks checkCwd "
        "progressFile maxTurns maxNoProgress maxFailures maxEvaluatorRejections compactEvery timeoutMs "
        "workspaceWrite interactive fallbackModels",
        "loopd_list_models": "",
        "switch_goal_identity": "goal_id model agent resume",
        "list_background_goals": "",
        "inspect_background_goal": "goal_id includeTranscript",
        "read_goal_transcript": "goal_id",
        "send_goal_input": "goal_id message",
        "nudge_goal": "goal_id",
        "abort_goal_worker": "goal_id",
        "pause_goal": "goal_id",
        "resume_goal": "goal_id",
        "clear_goal": "goal_id",
        "force_complete_goal": "goal_id summary evidence",
        "force_block_goal": "goal_id reason needed",
        "loopd_command_start": "title command args cwd goal_id cols rows env timeout_seconds shell "
        f"notify_on_exit {WATCH}",
        "loopd_command_list": "",
        "loopd_command_watch": f"command_id clear {WATCH}",
        "loopd_command_get": "command_id pattern ignore_case offset_bytes limit_bytes",
        "loopd_command_write": "command_id input",
        "loopd_command_interrupt": "command_id",
        "loopd_command_terminate": "command_id remove",
        "loopd_command_remove": "command_id",
        "loopd_command_resize": "command_id cols rows",
        "loopd_command_await": "command_id goal_id until ignore_case",
    },
    "task_worker": {"task_list": "status", "task_update": "status failed_approach", "run_verify": ""},
    "goal_worker": {
        "get_goal": "",
        "report_goal_progress": "summary next evidence",
        "complete_goal": "summary evidence",
        "block_goal": "reason needed",
        "question": "question",
        "loopd_command_start": "title command args",
        "loopd_command_await": "command_id goal_id",
    },
}
# Operations whose name the command line doesn't spell out, and the command that does their job.
BY_ANOTHER_NAME = {
    "adjust_loop": "resume --max-iterations",
    "resume_loop_now": "resume",
    "open_finding": "report",
    "show_finding": "report",
    "add_remark": "task add",
    "dismiss_message": "inbox",
    "dismiss_all_messages": "inbox",
    "start_demo": "demo",
    "open_goal_transcript": "goal transcript",
    "loopd_command_new": "cmd start --shell",
    "loopd_command_new_watched": "cmd start --until",
    "loopd_command_log": "cmd logs",
    "loopd_command_open": "cmd attach",
    "loopd_command_send_line": "cmd write --enter",
    "loopd_command_unwatch": "cmd watch --clear",
} | {
    f"loopd_command_{verb}": f"cmd {verb}"
    for verb in ("interrupt", "kill", "remove", "restart", "terminate", "watch")
}


@pytest.mark.parametrize("role", PUBLISHED)
def test_the_published_tools_have_their_names_and_arguments(role):
    ours = {tool["name"]: tool["inputSchema"] for tool in mcp_tools(role)}
    for tool, arguments in PUBLISHED[role].items():
        assert set(ours[tool].get("required", ())) <= set(arguments.split()), f"{tool} needs more"
        assert set(arguments.split()) <= ours[tool]["properties"].keys(), tool


def test_every_operation_has_a_handler_a_method_and_someone_who_is_offered_it():
    load_handlers()
    assert HANDLERS.keys() == operations().keys()
    assert len({row.method for row in ROWS}) == len(ROWS)
    tools = {tool["name"] for role in get_args(Role) if role != "user" for tool in mcp_tools(role)}
    assert [row.tool for row in ROWS if not (row.plumbing or row.binding or row.tool in tools)] == []


def test_every_operation_is_reached_over_lsp_loopd_call_and_mcp(loopd):
    """An unknown argument is refused by the operation's own schema, so nothing is run."""
    agent, stray = Bare(loopd), {"no_such_argument": 1}
    assert agent.tools() == [row.tool for row in ROWS if "owner" in row.roles and not row.plumbing]
    listed = {line.split()[0] for line in loopd.run("call", "--list").stdout.splitlines()}
    assert listed >= {row.tool for row in ROWS if "user" in row.roles and not row.plumbing}
    for row in ROWS:
        by_method = loopd.client.request(row.method, stray)
        assert by_method["errorCode"] == ("invalid_arguments" if "user" in row.roles else "forbidden"), (
            row.tool
        )
        assert loopd.call(row.tool, **stray) == by_method
        over_mcp = agent.call(row.tool, **stray)
        if row.plumbing or "owner" not in row.roles:
            assert over_mcp["errorCode"] == ("unknown_tool" if row.plumbing else "forbidden"), row.tool
        else:
            assert over_mcp == by_method
    assert json.loads(loopd.run("call", "get_loop", json.dumps(stray)).stdout) == agent.call(
        "get_loop", **stray
    )


def test_every_user_operation_has_a_command():
    sources = [ast.parse(path.read_text()) for path in (ROOT / "server/loopd/cli").rglob("*.py")]
    named = {node.value for tree in sources for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert {row.tool for row in BOUND} - named - BY_ANOTHER_NAME.keys() == set()
    import_all("loopd.cli.commands")
    for tool, line in BY_ANOTHER_NAME.items():
        assert tool in operations()
        command = typer.main.get_command(app)
        for word in line.split():
            if word.startswith("--"):
                assert any(word in parameter.opts for parameter in command.params), line
            else:
                command = command.commands[word]


def test_every_user_operation_is_in_both_editors():
    package = json.loads((ROOT / "vscode-client/package.json").read_text())
    in_palette = {entry["command"].removeprefix("loopd.") for entry in package["contributes"]["commands"]}
    subcommands = (ROOT / "nvim-client/lua/loopd/subcommands.lua").read_text()
    assert {row.tool for row in BOUND} - in_palette == set(), "run `make generate`"
    in_neovim = dict(re.findall(r'\["(.+?)"\] = { tool = "(\w+)"', subcommands))
    assert in_neovim == {row.binding.command: row.tool for row in BOUND}, "run `make generate`"


def test_the_command_lines_options_are_those_of_the_registry():
    assert (ROOT / "server/loopd/cli/options.jsonl").read_text() == flags.render(), "run `make generate`"
