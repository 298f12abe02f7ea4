"""One request to the server, on a connection of its own.

So calls don't wait for each other, a restart between them goes unnoticed, and an idle agent keeps no
server alive.
"""

import asyncio
import json
from collections.abc import Callable

from loopd.client.connection import Disconnected, Json
from loopd.client.framing import Frames, frame
from loopd.client.handshake import open_link
from loopd.client.places import ClientError, current_folder
from loopd.protocol.server import STOPPING


async def request(tool: str, arguments: Callable[[], Json], *, owner: str | None, start: bool = True) -> Json:
    """`arguments` is asked once the server is there. Raises ClientError."""
    link, _ = await asyncio.to_thread(open_link, current_folder(), owner=owner, start=start)
    reader, writer = await asyncio.open_unix_connection(sock=link)
    try:
        call = {"method": "loopd/call", "params": {"tool": tool, "arguments": arguments()}}
        writer.write(frame(json.dumps({"jsonrpc": "2.0", "id": 1, **call}).encode()))
        return await _answer(reader)
    except ConnectionError:
        raise Disconnected from None
    finally:
        writer.transport.abort()


async def _answer(reader: asyncio.StreamReader) -> Json:
    frames = Frames()
    while data := await reader.read(2**18):
        frames.feed(data)
        while (body := frames.next()) is not None:
            message = json.loads(body)
            if message.get("method") == STOPPING.method:
                raise ClientError("server_stopped", "The user stopped the server. Ask before you go on.")
            if "error" in message:
                raise ClientError("protocol_error", message["error"]["message"])
            if "result" in message:
                result: Json = message["result"]
                return result
    raise Disconnected
