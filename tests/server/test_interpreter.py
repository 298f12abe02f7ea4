"""Threads that parse Python side by side, as the guard and lazy imports do."""

import subprocess
import sys

RACE = """
from __future__ import annotations
import ast, gc, time
from concurrent.futures import ThreadPoolExecutor
from loopd.interpreter import parse_one_at_a_time

def parse(depth):
    return parse(depth - 1) if depth else len(ast.parse("x = [(1, 2, {3: 4})]\\n" * 500).body)

parse_one_at_a_time()
exec(compile("lazy: NotDefined", "", "exec"))  # the caller's future imports still apply
gc.callbacks.append(lambda *_: time.sleep(0.0001))  # lets the other thread in, in mid-tree
with ThreadPoolExecutor(2) as pool:
    print(sum(pool.map(parse, range(20))))
"""


def test_two_threads_can_parse_at_once():
    done = subprocess.run([sys.executable, "-c", RACE], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("10000\n", "")
