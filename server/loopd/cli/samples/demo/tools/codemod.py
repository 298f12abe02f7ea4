"""A fixer for one of the linter's rules: `codemod.py --only RULE FILE...`."""

import ast
import sys
from pathlib import Path

from lint import problems


def rewrite(path, only=None):
    # One at a time, since a rewrite moves whatever follows it.
    while found := [each for each in problems(ast.parse(path.read_bytes())) if only in (None, each[1])]:
        node, _, _, better = found[0]
        lines = path.read_bytes().splitlines(keepends=True)
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + better.encode() + line[node.end_col_offset :]
        path.write_bytes(b"".join(lines))


if __name__ == "__main__":
    _, rule, *names = sys.argv[1:]
    for name in names:
        rewrite(Path(name), only=rule)
