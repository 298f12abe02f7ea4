"""Merging many changes into a tree at once, where they need no real merge."""

from collections.abc import Sequence

from loopd.processes.tasks import a_few_at_a_time
from loopd.workspace import trees
from loopd.workspace.checkout import Checkout

Span = tuple[str, str]
"""A tree before and after some work."""


async def replace_files(checkout: Checkout, ours: str, spans: Sequence[Span]) -> tuple[str, list[bool]]:
    """Takes in each span that only edits files which are still as it found them. Says which those were.

    That costs one git process for each, where a three-way merge costs five.
    """
    git = checkout.git
    changes = await a_few_at_a_time(trees.differences(git, before, after) for before, after in spans)
    present = await trees.entries(git, ours, {each.path for span in changes for each in span})
    edits: dict[str, trees.Entry] = {}
    taken = []
    for span in changes:
        new = {
            path: entry
            for _, path, old, entry in span
            if old and entry and old.mode == entry.mode and edits.get(path, present.get(path)) == old
        }
        taken.append(len(new) == len(span))
        edits |= new if taken[-1] else {}
    return await trees.edited(git, checkout.state_dir, ours, edits), taken
