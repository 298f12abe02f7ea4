"""What must hold of each parser that we wrote, whatever bytes it is given."""

import asyncio
import itertools
from graphlib import TopologicalSorter

from loopd.client.framing import Frames, FramingError, frame
from loopd.domain.errors import Refusal
from loopd.domain.text import plain
from loopd.plans import read_plan
from loopd.processes.lines import CUT, LONGEST_LINE_BYTES, LineStream
from loopd.processes.patterns import Pattern
from loopd.verify.problems import read_problems

ANYTHING = Pattern(".")


def pieces(data, sizes):
    sizes, start = itertools.cycle(sizes), 0
    while start < len(data):
        yield data[start : (start := start + next(sizes))]


def read_frames(reads, most_body_bytes=None):
    """The bodies, then the error's text if there was one."""
    frames, found = Frames(most_body_bytes), []
    try:
        for data in reads:
            frames.feed(data)
            while (body := frames.next()) is not None:
                found.append(body)
    except FramingError as error:
        found.append(str(error))
    return found


def read_blocks(reads):
    async def read():
        stream = LineStream(blocks.append)
        for data in reads:
            stream.feed(data)
        stream.flush()

    blocks = []
    asyncio.run(read())
    return blocks


def shown_lines(blocks):
    lines = []
    for block in blocks:
        start = 0
        while hit := block.find(ANYTHING, start):
            lines.append(block.shown(hit))
            start = hit.end + 1
    return lines


def _sizes(data):
    return [1 + byte % 16 for byte in data[-4:]]


def check_framing(data, folder):
    assert read_frames(pieces(data, _sizes(data)), 1000) == read_frames([data], 1000)
    assert read_frames(pieces(frame(data) * 2, _sizes(data) or [1])) == [data, data]


def check_lines(data, folder):
    data = data[:LONGEST_LINE_BYTES].replace(CUT, b"")
    blocks = read_blocks(pieces(data, _sizes(data)))
    assert b"".join(block.raw for block in blocks) == data
    assert all(block.raw.endswith((b"\n", b"\r")) for block in blocks[:-1])
    assert all(line == plain(line) and "\n" not in line for line in shown_lines(blocks))


def check_problems(data, folder):
    for problem in read_problems(data.decode(errors="replace"), folder).problems:
        assert (folder / problem.path).resolve().is_relative_to(folder), problem
        assert problem.message == plain(problem.message), problem
        problem.message.encode(), problem.path.encode()  # or it could not be stored


def check_plans(data, folder):
    (path := folder / "plan").write_bytes(data)
    try:
        plan = read_plan(path)
    except Refusal as refusal:
        assert refusal.code == "invalid_plan" and "\n" not in refusal.message
        return
    needs = {task.id: task.needs for task in plan.tasks}
    assert len(needs) == len(plan.tasks)
    assert set(TopologicalSorter(needs).static_order()) == needs.keys()
    plan.model_dump_json()


CHECKS = {"framing": check_framing, "lines": check_lines, "problems": check_problems, "plans": check_plans}
