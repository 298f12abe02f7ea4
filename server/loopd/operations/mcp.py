"""The server's side of `loopd mcp`."""

from loopd.operations.dispatch import Call, handles
from loopd.operations.patience import dispatch_for_agent
from loopd.protocol import mcp as rows
from loopd.protocol.mcp import AgentAnswer, AgentCallParams, AgentTools, WithdrawParams
from loopd.protocol.registry import mcp_tools
from loopd.protocol.rows import Params, Result


@handles(rows.LIST_AGENT_TOOLS)
async def list_agent_tools(call: Call, params: Params) -> AgentTools:
    call.services.runs.listings.settle(call.caller.run_id)
    return AgentTools(tools=mcp_tools(call.caller.role))


@handles(rows.CALL_AGENT_TOOL)
async def call_agent_tool(call: Call, params: AgentCallParams) -> AgentAnswer:
    result = await dispatch_for_agent(
        call, params.tool, params.arguments, call_id=params.call_id, waited=params.waited
    )
    return AgentAnswer(result=result)


@handles(rows.WITHDRAW_AGENT_CALL)
async def withdraw_agent_call(call: Call, params: WithdrawParams) -> Result:
    await call.services.deliveries.withdraw(call.caller.owner, params.call_id)
    return Result()
