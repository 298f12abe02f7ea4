import asyncio
import errno
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from loopd.domain.errors import Refusal
from loopd.domain.text import strip_escapes
from loopd.processes import output_log
from loopd.processes.lines import Block
from loopd.processes.output_log import OutputLog
from loopd.processes.paging import read_page, search_page
from loopd.processes.patterns import Pattern

BLOCK = 2**18


@pytest.fixture
def log_of(tmp_path):
    def make(data, most_bytes=2**22):
        log = OutputLog(tmp_path, most_bytes)
        log.append(data)
        log.close()
        return log

    return make


async def all_matches(log, source, limit=2**18):
    texts, offset = [], 0
    while (page := await search_page(log, Pattern(source), offset, limit, growing=False)).text:
        assert len(page.text.encode()) <= limit
        texts.append(page.text)
        offset = page.next_offset
    assert page.next_offset == log.end
    return "".join(texts)


def test_offsets_outlive_dropping_and_reopening(tmp_path, log_of):
    data = bytes(range(251)) * 100
    written = log_of(data, 1600)
    for log in (written, OutputLog(tmp_path, 1600)):
        assert (log.start, log.end) == (23_500, len(data))
        assert log.read(0, 10**6) == (23_500, data[23_500:])
        assert log.read(24_050, 333) == (24_050, data[24_050:24_383])


async def test_a_full_disk_leaves_a_gap_and_keeps_the_rest(tmp_path, monkeypatch):
    class Full(output_log.FileIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    log = OutputLog(tmp_path, 1600)
    log.append(b"before".ljust(99) + b"\n")
    with monkeypatch.context() as patch:
        patch.setattr(output_log, "FileIO", Full)
        for _ in range(40):
            log.append(b"lost\n")
    log.append(b"after\n")
    log.close()
    assert log.read(0, 999) == (0, b"before".ljust(99) + b"\n")
    assert log.read(100, 999) == (300, b"after\n")
    assert (await all_matches(log, ".")).split() == ["before", "after"]
    assert (await search_page(log, Pattern("."), None, 999, growing=False)).text.split() == [
        "before",
        "after",
    ]


@pytest.mark.parametrize("limit", [1, 2, 5, 7])
def test_pages_never_split_a_character(log_of, limit):
    text = "aé€🙂" * 5
    log, pages, offset = log_of(text.encode()), [], 0
    while (page := read_page(log, offset, limit, growing=True)).text:
        pages.append(page.text)
        offset = page.next_offset
    assert "".join(pages) == text
    assert text.endswith(read_page(log, None, limit, growing=True).text)


async def test_an_unfinished_end_is_left_for_the_next_page(log_of):
    log = log_of(b"one\nERR\xc3")
    assert read_page(log, 0, 99, growing=True) == ("one\nERR", 0, 7)
    assert read_page(log, 0, 99, growing=False) == ("one\nERR\ufffd", 0, 8)
    assert await search_page(log, Pattern("ERROR"), 0, 99, growing=True) == ("", 0, 4)


@pytest.mark.parametrize("source", ["77", "^row 1.*5$", "w 99|^bar 3$", "absent", "32m"])
@pytest.mark.parametrize("colour", ["", "\x1b[32m"])
async def test_searching_agrees_with_going_line_by_line(log_of, source, colour):
    rows = [f"r{colour}ow {n}\r\n" if n % 1000 else f"bar 1\rbar 3\r{colour}\r\n" for n in range(60_000)]
    log = log_of("".join(rows).encode())
    wanted = [row for row in rows if any(re.search(source, line) for line in strip_escapes(row).splitlines())]
    assert await all_matches(log, source, 5000) == "".join(wanted)
    assert (await search_page(log, Pattern(source), None, 2**18, growing=False)).text == "".join(wanted)
    last = (await search_page(log, Pattern(source), None, 100, growing=False)).text
    assert "".join(wanted).endswith(last) and bool(last) == bool(wanted)


@pytest.mark.parametrize("position", [0, BLOCK - 3, BLOCK - 100, 2 * BLOCK + 5, 3 * BLOCK - 1])
async def test_a_match_in_a_huge_row_is_found_once(log_of, position):
    row = (b"x" * position + b"needle").ljust(4 * BLOCK, b"x")
    log = log_of(row + b"\nneedle 2\n")
    backwards = (await search_page(log, Pattern("needle"), None, 2**18, growing=False)).text
    for text in (await all_matches(log, "needle", 100), await all_matches(log, "needle")):
        assert text.count("needle") == 2 and text.endswith("needle 2\n")
    assert backwards.endswith("needle 2\n")


async def test_a_cancelled_search_stops_reading(log_of):
    log, reads, loop = log_of(b"x\n" * 2**20), [], asyncio.get_running_loop()
    read = log.read

    async def cancel():
        searching.cancel()
        await asyncio.wait([searching])

    def counted_read(*arguments):
        reads.append(asyncio.run_coroutine_threadsafe(cancel(), loop).result())
        return read(*arguments)

    log.read = counted_read
    searching = asyncio.create_task(search_page(log, Pattern("y"), 0, 99, growing=False))
    await asyncio.wait([searching])
    await loop.shutdown_default_executor()
    assert len(reads) == 1


SYNTAX = (
    r"a b ab aab é . \. \w \s \b \B ^ $ \A \z | * + ? {2} {1,} { } ( ) (?: (?i) [ab] [^a] []a] [[:alpha:]]"
)
SYNTAX += r" \pL \p{Ll} \x61 \x{e9} \141 \Qa.\E \Q (?P<n> -"
OUTPUT = [
    "a",
    "b",
    "aa",
    "aab",
    "A",
    "é",
    ".",
    " ",
    "{",
    "}",
    "\r",
    "\n",
    "\x1b[1m",
    "\x1b]0;a\x07",
    "\x1b(B",
]


@settings(max_examples=1000, deadline=None, database=None, derandomize=True)
@given(
    st.lists(st.sampled_from(SYNTAX.split()), min_size=1, max_size=5).map("".join),
    st.lists(st.lists(st.sampled_from(OUTPUT), max_size=8).map("".join), min_size=5, max_size=5),
)
@example("^ab|ba$", ["x\rb\x1b[1ma\r\n"])
@example("abcd?|x(yzw)*|[(]efg{0}", ["abc", "x", "(ef"])
@example("(abc|d)efg", ["defg"])
@example("x(?i)y|abc", ["ABC"])
@example(r"\d+ a\.bc", ["1 a\x1b[1m.b\x1b[0mc"])
@example("a{2}", ["a\x1b[1ma"])
def test_the_sieve_never_hides_a_match(source, outputs):
    try:
        pattern = Pattern(source)
    except Refusal:
        return
    for output in map(str.encode, outputs):
        assert pattern.may_occur_in(output) or not Block(output).find(pattern)
