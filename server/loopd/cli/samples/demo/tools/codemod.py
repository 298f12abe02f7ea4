"""Rewrites what the linter objects to, in the files named."""

import ast
import sys
from pathlib import Path

from lint import problems

for path in map(Path, sys.argv[1:]):
    # One at a time, since a rewrite moves whatever follows it.
    while found := next(problems(ast.parse(path.read_bytes())), None):
        node, _, _, better = found
        lines = path.read_bytes().splitlines(keepends=True)
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + better.encode() + line[node.end_col_offset :]
        path.write_bytes(b"".join(lines))
    print("rewrote", path)
