"""How many lines changed between many pairs of trees, from one git process."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from loopd.workspace.checkout import Checkout

# With -z, git ends a pair's heading with a newline, and each file with a NUL.
_ITEM = re.compile(rb"([0-9a-f]+) ([0-9a-f]+)\n|([-\d]+)\t([-\d]+)\t([^\0]*)\0")


class LineCounts(NamedTuple):
    added: int
    removed: int


Diffstats = dict[tuple[str, str], dict[str, LineCounts]]
"""Per pair of trees and file. A binary file has no lines."""


async def diffstats(checkout: Checkout, spans: Iterable[tuple[str, str]]) -> Diffstats:
    pairs = "".join(f"{before} {after}\n" for before, after in dict.fromkeys(spans))
    options = ("--stdin", "-r", "-z", "--numstat", "--no-renames", "--no-ext-diff", "--no-textconv")
    found: Diffstats = {}
    files: dict[str, LineCounts] = {}
    for item in _ITEM.finditer(await checkout.git.run("diff-tree", *options, stdin=pairs.encode())):
        if item[1]:
            files = found.setdefault((item[1].decode(), item[2].decode()), {})
        elif item[3] != b"-":
            files[item[5].decode(errors="replace")] = LineCounts(int(item[3]), int(item[4]))
    return found
