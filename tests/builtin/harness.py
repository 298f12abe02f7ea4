"""An ACP client for the builtin agent, in this process or as the real subprocess."""

import asyncio
import contextlib
import os
import socket
import sys
import uuid

import acp
import psutil
import uvicorn
from acp import schema

from loopd.agents.builtin.server import BuiltinAgent
from loopd.processes.spawn import spawn

KEY = "made-up-key-0123456789"


class Driver:
    def __init__(self, cwd):
        self.cwd = cwd
        self.updates = []
        self.permission_requests = []
        self.permit = lambda tool_call: True
        self._updated = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        self._updated.set()

    async def received(self, kind):
        """The updates of this kind, once there is one. Only a prompt's answer waits for those before it."""
        while not self.sent(kind):
            self._updated.clear()
            await self._updated.wait()
        return self.sent(kind)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.permission_requests.append(tool_call.title)
        kind = "allow_once" if self.permit(tool_call) else "reject_once"
        chosen = next(option.option_id for option in options if option.kind == kind)
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def open(self, session_id=None, servers=()):
        await self.connection.initialize(protocol_version=1)
        place = {"cwd": str(self.cwd), "mcp_servers": list(servers)}
        if session_id:
            response = await self.connection.load_session(session_id=session_id, **place)
        else:
            response = await self.connection.new_session(**place)
        self.session_id = session_id or response.session_id
        self.options = {option.id: option for option in response.config_options}
        return self

    async def prompt(self, text="Work."):
        block = schema.TextContentBlock(type="text", text=text)
        return (await self.connection.prompt(session_id=self.session_id, prompt=[block])).stop_reason

    async def cancel(self):
        await self.connection.cancel(session_id=self.session_id)

    async def set(self, option, value):
        response = await self.connection.set_config_option(
            config_id=option, session_id=self.session_id, value=value
        )
        self.options = {option.id: option for option in response.config_options}

    def sent(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.sent(kind))

    def spend(self):
        return [update.field_meta["loopd"] for update in self.sent("usage_update")]


@contextlib.asynccontextmanager
async def in_process(cwd):
    ours, theirs = [await asyncio.open_connection(sock=end, limit=2**24) for end in socket.socketpair()]
    agent, driver = BuiltinAgent(), Driver(cwd)
    serving = asyncio.create_task(acp.run_agent(agent, theirs[1], theirs[0]))
    driver.connection = acp.connect_to_agent(driver, ours[1], ours[0])
    try:
        yield driver
    finally:
        await agent.close()
        await driver.connection.close()
        ours[1].close()
        await serving
        theirs[1].close()


@contextlib.asynccontextmanager
async def subprocess(cwd):
    driver = Driver(cwd)
    argv = [sys.executable, "-P", "-m", "loopd.agents.builtin"]
    driver.child = child = await spawn(
        argv, cwd=cwd, env=os.environ, mark=uuid.uuid4().hex, stdin=True, separate_stderr=True
    )
    driver.connection = acp.connect_to_agent(driver, child.stdin, child.stdout)
    try:
        yield driver
    finally:
        await driver.connection.close()
        await child.close(0)


@contextlib.asynccontextmanager
async def serving_mcp(server, seen_headers):
    app = server.streamable_http_app()

    async def recording(scope, receive, send):
        if scope["type"] == "http":
            seen_headers.append(dict(scope["headers"]))
        await app(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(recording, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(web.serve([listener]))
        try:
            yield schema.HttpMcpServer(
                type="http",
                name="loopd",
                url=f"http://127.0.0.1:{listener.getsockname()[1]}/mcp",
                headers=[schema.HttpHeader(name="Authorization", value="Bearer run-token")],
            )
        finally:
            web.should_exit = True
            await task


class Sleeper:
    """A shell command whose background child ignores TERM, and says when it runs."""

    def __init__(self, folder):
        self._pipe = folder / "sleeper"
        os.mkfifo(self._pipe)
        self.command = f'sh -c \'trap "" TERM; echo $$ > "{self._pipe}"; exec sleep 600\' & wait'

    async def started(self):
        return psutil.Process(int(await asyncio.to_thread(self._pipe.read_text)))


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
