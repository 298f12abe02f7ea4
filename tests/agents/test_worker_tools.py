import asyncio
import json
import signal

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.agents.listening import TOKEN, TOOLS, Tools

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
async def http():
    async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
        client.headers["Accept"] = "application/json, text/event-stream"
        yield client


def call(tool, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, **params}}


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_real_client_lists_and_calls(tools, http, mode):
    http.headers.update(BEARER)
    async with Client(streamable_http_client(tools.endpoint.url, http_client=http), mode=mode) as client:
        listed = (await client.list_tools()).tools
        done = await client.call_tool("task_create", {"text": "é"})
        refused = await client.call_tool("unknown", {})
    assert [tool.model_dump(by_alias=True, exclude_none=True) for tool in listed] == TOOLS
    assert json.loads(done.content[0].text) == done.structured_content == {"ok": True, "echo": {"text": "é"}}
    assert (done.is_error, refused.is_error) == (False, True)
    assert tools.calls[0] == (TOKEN, "task_create", {"text": "é"})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": f"Basic {TOKEN}"}, 401),
        (BEARER | {"Origin": "https://example.invalid"}, 403),
        (BEARER | {"Host": "example.invalid"}, 421),
    ],
)
async def test_strangers_are_refused(tools, http, headers, status):
    response = await http.post(tools.endpoint.url, json=call("task_create"), headers=headers)
    assert (response.status_code, tools.calls) == (status, [])


@pytest.mark.parametrize(
    ("body", "status", "answer"),
    [
        (b"{", 400, '"code":-32700'),
        (b"[]", 400, '"code":-32700'),
        (b'{"method": "notifications/initialized"}', 202, ""),
        (b'{"id": 1, "method": "prompts/list"}', 200, '"code":-32601'),
        (b'{"id": 1, "method": "tools/call", "params": {"name": "a", "arguments": 1}}', 200, '"code":-32602'),
        (
            b'{"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}',
            200,
            "2025-06-18",
        ),
        (b'{"id": 1, "method": "initialize", "params": {"protocolVersion": "2099"}}', 200, "2025-11-25"),
        pytest.param(b" " * (32 * 2**20 + 1), 413, "", id="too large"),
    ],
)
async def test_odd_requests_get_a_plain_answer(tools, http, body, status, answer):
    response = await http.post(tools.endpoint.url, content=body, headers=BEARER)
    assert (response.status_code, tools.calls) == (status, []) and answer in response.text


async def test_a_token_ends_with_its_run(tools, http):
    assert (await http.post(tools.endpoint.url, json=call("task_create"), headers=BEARER)).status_code == 200
    tools.tokens.clear()
    assert (await http.post(tools.endpoint.url, json=call("task_create"), headers=BEARER)).status_code == 401


async def test_a_long_call_is_kept_alive(tools, http, monkeypatch):
    monkeypatch.setattr("loopd.daemon.worker_tools.PROGRESS_SECONDS", 0.01)
    request = call("question", _meta={"progressToken": "p"})
    async with http.stream("POST", tools.endpoint.url, json=request, headers=BEARER) as response:
        async for event in httpx2.EventSource(response):
            message = json.loads(event.data)
            if message.get("method") == "notifications/progress":
                tools.answered.set()
    assert message["result"]["structuredContent"]["ok"]


async def test_stopping_waits_for_no_call_and_leaves_tasks_and_signals_as_they_were(http, caplog):
    tasks = asyncio.all_tasks()
    handler = signal.getsignal(signal.SIGTERM)
    tools = Tools()
    await tools.start()
    asking = asyncio.create_task(http.post(tools.endpoint.url, json=call("question"), headers=BEARER))
    await tools.asked.wait()
    assert signal.getsignal(signal.SIGTERM) is handler
    await tools.server.stop()
    with pytest.raises(httpx2.TransportError):
        await asking
    assert asyncio.all_tasks() == tasks
    assert not [record for record in caplog.records if record.exc_info]
