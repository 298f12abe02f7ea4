"""What `loopd mcp` asks of the server on behalf of an agent."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import Field, NonNegativeFloat

from loopd.domain.callers import Role
from loopd.protocol.rows import Operation, Params, Result

AGENTS: frozenset[Role] = frozenset(get_args(Role)) - {"user"}
PATIENCE_SECONDS = 45.0
"""The least patient agent gives up on a call after a minute."""
PATIENCE_VARIABLE = "LOOPD_TOOL_PATIENCE"


def patience_in(env: Mapping[str, str]) -> float:
    """For how long a call from an agent with this environment may go unanswered."""
    seconds = env.get(PATIENCE_VARIABLE, "")
    return float(seconds) if seconds.isdecimal() and len(seconds) < 6 else PATIENCE_SECONDS


class WithdrawParams(Params):
    call_id: str = Field(max_length=100)
    """The caller's own name for the call, never used for another."""


class AgentCallParams(WithdrawParams):
    tool: str
    """The tool that the agent called."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Its arguments."""
    waited: NonNegativeFloat = 0
    """For how many seconds the agent has been waiting already."""


class AgentAnswer(Result):
    result: dict[str, Any]
    """The tool's result or `pending`, with an owner's unread messages as `inbox`."""


class AgentTools(Result):
    tools: list[dict[str, Any]]
    """As MCP's `tools/list` gives them."""


LIST_AGENT_TOOLS = Operation(
    "list_agent_tools",
    "loopd/mcp/tools",
    "List an agent's tools",
    "The MCP tools of the caller's role.",
    Params,
    AgentTools,
    AGENTS,
    read_only=True,
    plumbing=True,
)
CALL_AGENT_TOOL = Operation(
    "call_agent_tool",
    "loopd/mcp/call",
    "Call a tool for an agent",
    "Calls a tool under MCP's rules: a slow one answers `pending`, and unread messages ride along.",
    AgentCallParams,
    AgentAnswer,
    AGENTS,
    abandonable=True,
    plumbing=True,
)
WITHDRAW_AGENT_CALL = Operation(
    "withdraw_agent_call",
    "loopd/mcp/withdraw",
    "Withdraw an agent's call",
    "The agent cancelled the call, so the messages that were taken for its answer are unread again.",
    WithdrawParams,
    Result,
    AGENTS,
    plumbing=True,
)
