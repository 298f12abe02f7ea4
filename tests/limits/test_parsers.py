"""The framing and the line splitter give the same wherever a read ends, and no bytes break a parser."""

import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopd.client.framing import MOST_HEADER_BYTES, frame
from loopd.processes.lines import LONGEST_LINE_BYTES, OVERLAP_BYTES
from loopd.processes.patterns import Pattern
from tests.limits.parsers import CHECKS, pieces, read_blocks, read_frames, shown_lines
from tests.support.programs import ROOT

seeded = settings(max_examples=150, deadline=None, database=None, derandomize=True)
read_sizes = st.lists(st.integers(1, 40), min_size=1, max_size=5)


def made_of(*parts):
    return st.lists(st.sampled_from(parts), max_size=12).map(b"".join)


header_like = made_of(
    b"Content-Length:", b"content-length: ", b"\r\n", b"\r\n\r\n", b"2", b"-1", b"\xb2", b"{}"
)


@seeded
@given(st.lists(st.binary(max_size=30) | header_like, max_size=5), read_sizes)
def test_bodies_come_out_as_they_went_in(bodies, sizes):
    assert read_frames(pieces(b"".join(map(frame, bodies)), sizes)) == bodies


@seeded
@given(
    header_like, read_sizes, st.sampled_from([0, *range(MOST_HEADER_BYTES - 30, MOST_HEADER_BYTES + 1, 5)])
)
def test_a_broken_stream_fails_the_same_way_wherever_reads_end(data, sizes, padding):
    data = frame(b"first") + b" " * padding + data
    found = read_frames(pieces(data, sizes), 20)
    assert found == read_frames([data], 20)
    assert found[0] == b"first"


@seeded
@given(
    st.lists(st.tuples(st.text("aé語", max_size=4), st.sampled_from(["\n", "\r\n", "\r", "\x1b[0m\n"]))),
    st.sampled_from(["", "\x1b[1;31m", "\x1b]0;title\x07"]),
    read_sizes,
)
def test_lines_are_whole_and_plain_wherever_reads_end(lines, escape, sizes):
    data = "".join(f"{text[:1]}{escape}{text[1:]}{end}" for text, end in lines) + "prompt>"
    expected = [text for text, _ in lines if text] + ["prompt>"]
    assert shown_lines(read_blocks(pieces(data.encode(), sizes))) == expected


@seeded
@given(st.integers(1, 3), st.integers(-10, 10), st.sampled_from([1024, 4095, 2**14, 2**16 + 1]))
def test_an_endless_line_is_held_in_bounded_pieces_that_lose_no_match(reads, shift, size):
    before = (LONGEST_LINE_BYTES // size + reads) * size + shift
    blocks = read_blocks(pieces(b"x" * before + b"needle" + b"x" * 2 * LONGEST_LINE_BYTES, [size]))
    assert max(len(block.raw) for block in blocks) <= LONGEST_LINE_BYTES + size + OVERLAP_BYTES
    assert any(block.find(Pattern("xneedlex")) for block in blocks)
    assert not any(block.find(Pattern("^x")) for block in blocks[1:])


@pytest.mark.slow
@pytest.mark.parametrize("parser", CHECKS)
@pytest.mark.parametrize(
    "options",
    [
        pytest.param(["-seed=1", "-runs=1500"], id="short"),
        pytest.param(["-max_total_time=120"], id="long", marks=pytest.mark.soak),
    ],
)
def test_fuzzing_finds_nothing(parser, options, tmp_path):
    pytest.importorskip("atheris", reason="atheris is built only for Linux on x86-64, up to Python 3.13")
    command = [sys.executable, "-m", "tests.limits.fuzz", parser, tmp_path, "-max_len=4000", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert re.search(r"DONE\s+cov: [1-9]", done.stderr), "nothing was instrumented"
