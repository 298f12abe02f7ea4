"""The terminal stream. A viewer is only an offset into the log, so a slow one costs nobody anything."""

import asyncio
import binascii
import contextlib

from loopd.client.framing import frame
from loopd.domain.commands import Command
from loopd.domain.errors import Refusal
from loopd.operations.commands import about
from loopd.operations.dispatch import Call, Json, handles, receives
from loopd.protocol.command_stream import (
    ATTACH,
    DETACH,
    ENDED,
    INPUT,
    INPUT_REFUSED,
    OUTPUT,
    RESTARTED,
    Attached,
    AttachParams,
    Ended,
    InputRefused,
    Restarted,
)
from loopd.protocol.commands import CommandParams
from loopd.protocol.rows import Result
from loopd.views.commands import command_info

REPLAY_BYTES = 2**18
_MOST_FULL_SCREEN_REPLAY_BYTES = 2**21
_PUSH_BYTES = 2**17
_MOST_BACKLOG_BYTES = 2**20
# A viewer skips ahead when it loses this much ground, or less if it stopped reading altogether.
_MOST_LAG_BYTES = 64 * 2**20
_MOST_STALLED_LAG_BYTES = 4 * 2**20
_STALL_SECONDS = 1.0
# Written by hand because a JSON encoder would scan every byte of the data again.
_OUTPUT = b'{"jsonrpc":"2.0","method":"%b","params":{"command_id":"%b","offset":%d,"data":"%b"}}'


class _Viewer:
    def __init__(self, call: Call, command: Command, offset: int | None) -> None:
        service = call.services.commands
        self._call = call
        self._peer = call.peer
        self._command = command
        self._names = (OUTPUT.method.encode(), command.id.encode())
        self._session = service.sessions.get(command.id)
        self._behind = asyncio.Event()
        self.log = service.log(command)
        self.offset = self._recent() if offset is None else min(max(offset, self.log.start), self.log.end)
        self._least_lag = self.log.end - self.offset

    async def follow(self) -> None:
        copies: asyncio.Queue[Command] = asyncio.Queue()
        series = self._command.series
        restarted = self._call.services.commands.restarted
        with restarted.listening(lambda copy: copies.put_nowait(copy) if copy.series == series else None):
            await self._send_to_end()
            info = command_info(self._call.state, await copies.get())
        self._peer.notify(RESTARTED, Restarted(command_id=self._command.id, command=info))

    async def _send_to_end(self) -> None:
        session = self._session
        with contextlib.ExitStack() as listeners:
            if session is not None:
                listeners.enter_context(session.output.listening(self._offer))
                listeners.enter_context(session.ended.listening(lambda _: self._behind.set()))
            while True:
                self._behind.clear()
                if self.offset < self.log.end:
                    await self._catch_up()
                elif session is None or session.over.is_set():
                    break
                else:
                    await self._behind.wait()
        info = command_info(self._call.state, self._command)
        self._peer.notify(ENDED, Ended(command_id=info.id, command=info))

    def _recent(self) -> int:
        """Where the tail starts: at a row, or where a full-screen program set the terminal up."""
        start, data = self.log.tail(REPLAY_BYTES)
        since = self._session.full_screen_since if self._session else None
        if (
            since is not None
            and max(self.log.start, self.log.end - _MOST_FULL_SCREEN_REPLAY_BYTES) <= since < start
        ):
            start = since
        elif start:
            start += data.find(b"\n", 0, REPLAY_BYTES // 2) + 1
        if self._session is not None:
            self._session.redraw()
        return start

    def _offer(self, data: bytes) -> None:
        if self.offset + len(data) == self.log.end and self._peer.backlog() < _MOST_BACKLOG_BYTES:
            self._send(self.offset, data)
            self._least_lag = 0
        else:
            self._behind.set()

    async def _catch_up(self) -> None:
        now = asyncio.get_running_loop().time
        began = now()
        await self._peer.drained()
        stalled = now() - began > _STALL_SECONDS
        lag = self.log.end - self.offset
        self._least_lag = min(self._least_lag, lag)
        if lag - self._least_lag > (_MOST_STALLED_LAG_BYTES if stalled else _MOST_LAG_BYTES):
            self.offset = self._recent()
        self._send(*self.log.read(self.offset, _PUSH_BYTES))
        await asyncio.sleep(0)

    def _send(self, offset: int, data: bytes) -> None:
        self.offset = offset + len(data)
        if data:
            encoded = binascii.b2a_base64(data, newline=False)
            self._peer.write(frame(_OUTPUT % (*self._names, offset, encoded)))


@handles(ATTACH)
async def attach(call: Call, params: AttachParams) -> Attached:
    command = call.services.commands.visible(call.caller, params.command_id)
    viewer = _Viewer(call, command, params.offset)
    call.peer.push(("command", command.id), viewer.follow())
    starts_late = params.offset is None and viewer.offset > viewer.log.start
    notice = "Earlier output is not shown here. Open the log to read it." if starts_late else None
    return Attached(**about(call, command), offset=viewer.offset, replay_end=viewer.log.end, notice=notice)


@handles(DETACH)
async def detach(call: Call, params: CommandParams) -> Result:
    call.peer.push(("command", params.command_id), None)
    return Result()


@receives(INPUT)
def receive_input(call: Call, params: Json) -> None:
    command_id = str(params.get("command_id"))
    try:
        if call.caller.role not in ATTACH.roles or (call.caller.run_id and not call.run):
            raise Refusal("forbidden", "This run may not type into commands.")
        session = call.services.commands.running(call.caller, command_id)
        session.press_keys(_decode(params.get("data")))
    except Refusal as refusal:
        call.peer.notify(INPUT_REFUSED, InputRefused(command_id=command_id, message=refusal.message))


def _decode(data: object) -> bytes:
    with contextlib.suppress(ValueError):
        if isinstance(data, str):
            return binascii.a2b_base64(data, strict_mode=True)
    raise Refusal("invalid_arguments", "`data` must be the input's bytes in base64.")
