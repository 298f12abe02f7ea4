"""Files that a verify command writes, and that therefore say nothing about the work."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from loopd.workspace import trees
from loopd.workspace.checkout import Checkout

_MOST_FILES = 2000
Stamps = dict[str, int | None]


class Byproducts:
    def __init__(self, checkout: Checkout | None) -> None:
        self.paths: set[str] = set()
        self.released: set[str] = set()
        """Those that turned out to be the work's after all."""
        self.renewed: set[str] = set()
        """Those that verify was seen to write over somebody's edit."""
        self.earlier_trees: set[str] = set()
        """A file in one of these was there before: verify can make it again, but doesn't create it."""
        self._checkout = checkout
        self._stamps: Stamps = {}
        self._at_start: Stamps = {}
        self._rewritten: tuple[str, set[str]] | None = None

    def adopt(self, stored: Iterable[str]) -> None:
        self.paths.update(set(stored) - self.released)

    def follow(self, own: "Byproducts") -> None:
        """In a worktree, they are those of the loop's own tree."""
        self.paths, self.renewed = own.paths - self.released, own.renewed

    def note_start(self) -> None:
        """Of a worker's run in a worktree."""
        self.paths |= self.released
        self.released = set()
        self._at_start = self._stamp(self.paths)

    def written_since_start(self) -> set[str]:
        """The text files among them that may hold that worker's work."""
        now = self._stamp(self.paths - self.renewed)
        return {
            path for path, stamp in now.items() if stamp != self._at_start.get(path) and self._is_text(path)
        }

    def note_edits(self, paths: Iterable[str]) -> None:
        self._stamps |= dict.fromkeys(paths)

    def edited(self) -> Stamps:
        """The text files among them that somebody else wrote since verify last ran."""
        now = self._stamp(self._stamps)
        return {
            path: stamp for path, stamp in now.items() if stamp != self._stamps[path] and self._is_text(path)
        }

    def release_unless_rewritten(self, edited: Stamps) -> None:
        """After a run. A file that verify made once and a worker then edited, such as settings, is work."""
        kept = {path for path, stamp in self._stamp(edited).items() if stamp == edited[path]}
        self.paths -= kept
        self.released |= kept
        self.renewed |= edited.keys() - kept
        self._stamps = self._stamp(self.paths)

    async def learn(self, before: str, after: str) -> tuple[bool, bool]:
        """From the trees around a run: whether any were learnt, and whether they were all that changed.

        A file counts if the run created it, or rewrote it although nothing had changed since the last run.
        So a lock file or a formatter's output, which follow from the work, stay part of it.
        """
        assert self._checkout is not None
        changes = await self._checkout.changes(before, after)
        rewritten = {change.path for change in changes if change.status == "modified"}
        again = rewritten & self._rewritten[1] if self._rewritten and self._rewritten[0] == before else set()
        self._rewritten = after, rewritten
        created = {change.path for change in changes if change.status == "added"}
        for tree in self.earlier_trees:
            created.difference_update(await trees.entries(self._checkout.git, tree, created))
        own = again | created
        if not own or len(self.paths | own) > _MOST_FILES:
            return False, False
        self.paths |= own
        self.released -= own
        self._stamps |= self._stamp(own)
        return True, len(own) == len(changes)

    def _stamp(self, paths: Iterable[str]) -> Stamps:
        return {path: modified_at(self._checkout.root / path) for path in paths} if self._checkout else {}

    def _is_text(self, path: str) -> bool:
        assert self._checkout is not None
        with contextlib.suppress(OSError), (self._checkout.root / path).open("rb") as file:
            return b"\0" not in file.read(8000)
        return False


def modified_at(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return None
