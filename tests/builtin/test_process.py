"""The real program, on its standard input and output."""

import asyncio
import os
import signal

import pytest

from loopd.agents.builtin.history import INTERRUPTED
from tests.builtin.harness import Sleeper, is_running, subprocess
from tests.support.model import ToolCall, in_order
from tests.support.repos import write

pytestmark = pytest.mark.slow


async def test_a_session_survives_a_kill_in_the_middle_of_a_tool_call(model, repo, start, tmp_path):
    write(repo, {"acp.py": "raise SystemExit('the project must not shadow a library')"})
    sleeper = Sleeper(tmp_path)
    model.script = in_order("Noted.", ToolCall("shell", {"command": sleeper.command}), "Done.")
    async with subprocess(repo) as first:
        await (await first.open()).prompt("Remember 42.")
        turn = asyncio.create_task(first.prompt())
        process = await sleeper.started()
        os.kill(first.child.tree.leader, signal.SIGKILL)
        await asyncio.gather(turn, return_exceptions=True)
    assert not is_running(process)  # the shell carries the client's mark

    second = await start(first.session_id)
    assert await second.prompt("Go on.") == "end_turn"
    assert (second.text("user_message_chunk"), second.text()) == ("Remember 42.Work.", "Noted.Done.")
    assert "Remember 42." in model.calls[-1].text and INTERRUPTED in model.calls[-1].text


@pytest.mark.parametrize(
    "leave",
    [lambda child: child.stdin.close(), lambda child: os.kill(child.tree.leader, signal.SIGTERM)],
    ids=["hangs up", "terminates"],
)
async def test_the_agent_ends_its_shell_and_exits_when_the_client_leaves(model, repo, tmp_path, leave):
    sleeper = Sleeper(tmp_path)
    model.script = lambda call: call.use("shell", command=sleeper.command)
    async with subprocess(repo) as agent:
        turn = asyncio.create_task((await agent.open()).prompt())
        process = await sleeper.started()
        leave(agent.child)
        assert await agent.child.wait() == 0
        assert not is_running(process)
        assert await agent.child.stderr.read() == b""
        await asyncio.gather(turn, return_exceptions=True)
