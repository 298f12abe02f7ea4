"""Waiting for a line that a command has printed already, or will."""

import asyncio

from loopd.engine.commands.messages import Redact
from loopd.engine.commands.session import Session
from loopd.processes.lines import LONGEST_LINE_BYTES, Block, LineStream, after_last_line
from loopd.processes.output_log import OutputLog
from loopd.processes.paging import first_row
from loopd.processes.patterns import Pattern


async def first_match(log: OutputLog, session: Session | None, pattern: Pattern, redact: Redact) -> list[str]:
    """The line, or nothing if the command ends without one."""
    if session is None:
        return await _in_log(log, pattern, log.end, redact)
    found: list[str] = []
    settled = asyncio.Event()

    def take(block: Block) -> None:
        if not found and pattern.may_occur_in(block.raw):
            found.extend(_first_line(block, pattern, redact))
        if found:
            settled.set()

    # The unfinished last line belongs to the live stream, which will see the rest of it.
    stream = LineStream(take)
    start, tail = log.tail(LONGEST_LINE_BYTES)
    cut = after_last_line(tail)
    stream.feed(tail[cut:])
    try:
        with session.output.listening(stream.feed), session.ended.listening(lambda _: settled.set()):
            if earlier := await _in_log(log, pattern, start + cut if cut or not start else log.end, redact):
                return earlier
            await settled.wait()
        stream.flush()
        return found
    finally:
        stream.close()


async def _in_log(log: OutputLog, pattern: Pattern, end: int, redact: Redact) -> list[str]:
    block = Block((await first_row(log, pattern, LONGEST_LINE_BYTES, end)).encode())
    # Of a long row only a part comes back, which may not match by itself.
    return _first_line(block, pattern, redact) or _first_line(block, Pattern(""), redact)


def _first_line(block: Block, pattern: Pattern, redact: Redact) -> list[str]:
    hit = block.find(pattern)
    return [block.shown(hit, redact)] if hit else []
