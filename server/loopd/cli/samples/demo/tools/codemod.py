"""Rewrites what the linter objects to, in the files named."""

import ast
import sys
from pathlib import Path

from lint import problems

for path in map(Path, sys.argv[1:]):
    lines = path.read_bytes().splitlines(keepends=True)
    found = problems(ast.parse(b"".join(lines)))
    for node, _, _, better in sorted(found, key=lambda each: -each[0].col_offset):
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + better.encode() + line[node.end_col_offset :]
    path.write_bytes(b"".join(lines))
    print("rewrote", path)
