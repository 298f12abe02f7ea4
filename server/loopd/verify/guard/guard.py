"""Feeding the rules with the blobs that they need, and remembering what they found."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from loopd.domain.findings import Finding
from loopd.verify.guard.configuration import Configuration
from loopd.verify.guard.edits import Edit, read_edit
from loopd.verify.guard.layout import is_hidden_by_move
from loopd.verify.guard.policy import Allowance, Globs, Policy
from loopd.verify.guard.reach import follow
from loopd.verify.guard.reconfiguring import changed_configuration
from loopd.verify.guard.removals import removed_problem_files, unhooked_test_modules
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.scripts import changed_parts
from loopd.verify.guard.signs import Sign, as_findings
from loopd.verify.guard.source import language_of
from loopd.verify.guard.summary import summary
from loopd.verify.guard.suppressions import added_suppressions
from loopd.verify.guard.trail import Trail
from loopd.verify.guard.tree import Listing, Tree, decode, join
from loopd.verify.guard.weakening import weakened_tests
from loopd.workspace.checkout import Checkout
from loopd.workspace.trees import Change

T = TypeVar("T")
_BLOBS_AT_ONCE = 200


class Guard:
    def __init__(self, checkout: Checkout, base_tree: str, policy: Policy) -> None:
        self._checkout = checkout
        self._base_tree = base_tree
        self._policy = policy
        self._folder = join("", policy.folder)
        self._problem_files = frozenset(policy.problem_files)
        self._protected = Globs(policy.protect, self._folder)
        self._allowance = Allowance(policy)
        self._lock = asyncio.Lock()
        self._base: Scope | None = None
        self._texts: dict[str, str | None] = {}
        self._edits: dict[Change, Edit] = {}
        self._oracle_signs: tuple[object, list[Sign]] = (None, [])
        self._probed: set[str] = set()

    async def guarded(self) -> list[str]:
        """A few lines that tell the user what is watched."""
        async with self._lock:
            return summary((await self._armed()).configuration, self._policy)

    async def inspect(self, tree: str) -> list[Finding]:
        if tree == self._base_tree:
            return []
        async with self._lock:
            base = await self._armed()
            changes = await self._checkout.changes(self._base_tree, tree)
            edits = await self._read_edits(base, changes)
            oracle = await self._inspect_oracle(base.configuration, changes)
            return await asyncio.to_thread(self._judge, base, edits, oracle)

    async def _armed(self) -> Scope:
        if self._base is None:
            listing = Listing(await self._checkout.files(self._base_tree))
            self._base = await self._settle(
                [Tree(listing, {}, self._texts)], lambda tree: Scope(Configuration(self._follow(tree)))
            )
            self._probed = set(self._base.configuration.tree.probed)
        return self._base

    def _follow(self, tree: Tree) -> Trail:
        return follow(self._policy.commands, self._folder, tree)

    async def _settle(self, trees: Sequence[Tree], compute: Callable[[Tree], T]) -> T:
        """Computes on the first tree until no tree is short of a blob."""
        while True:
            result = await asyncio.to_thread(compute, trees[0])
            wanted = {blob for tree in trees for blob in tree.wanted} - self._texts.keys()
            if not wanted:
                return result
            blobs = await self._checkout.read_blobs(sorted(wanted))
            self._texts.update({blob: decode(blobs.get(blob, b"\0")) for blob in wanted})

    async def _inspect_oracle(self, base: Configuration, changes: Sequence[Change]) -> list[Sign]:
        changed: dict[str, str | None] = {each.old_path: None for each in changes}
        changed |= {each.path: each.new_blob for each in changes}
        renames = {each.old_path: each.path for each in changes if each.status == "renamed"}
        relevant = await asyncio.to_thread(
            lambda: {
                path: blob for path, blob in changed.items() if path in self._probed or base.watches(path)
            }
        )
        if not relevant:
            return []
        if self._oracle_signs[0] != (relevant, renames):
            honest = {old: new for old, new in renames.items() if not is_hidden_by_move(old, new)}

            def compare(tree: Tree) -> list[Sign]:
                parts = changed_parts(base.trail, self._follow(tree), honest)
                return [*parts, *changed_configuration(base, tree, honest)]

            tree = Tree(base.tree.base, changed, self._texts)
            self._oracle_signs = (relevant, renames), await self._settle([tree, base.tree], compare)
            self._probed |= tree.probed
        return self._oracle_signs[1]

    async def _read_edits(self, base: Scope, changes: Sequence[Change]) -> list[Edit]:
        known = self._edits
        unread = await asyncio.to_thread(lambda: [c for c in changes if c not in known and self._matters(c)])
        for start in range(0, len(unread), _BLOBS_AT_ONCE):
            batch = unread[start : start + _BLOBS_AT_ONCE]
            ids = {blob for each in batch for blob in (each.old_blob, each.new_blob) if blob}
            blobs = await self._checkout.read_blobs(sorted(ids))
            known |= await asyncio.to_thread(self._read_batch, base, batch, blobs)
        self._edits = {each: known[each] for each in changes if each in known}
        return list(self._edits.values())

    def _matters(self, change: Change) -> bool:
        paths = {change.path, change.old_path}
        return any(
            language_of(path) or path in self._problem_files or path in self._protected for path in paths
        )

    def _read_batch(
        self, base: Scope, batch: Iterable[Change], blobs: Mapping[str, bytes]
    ) -> dict[Change, Edit]:
        return {each: read_edit(each, blobs, base, self._protected, self._problem_files) for each in batch}

    def _judge(self, base: Scope, edits: Sequence[Edit], oracle: Sequence[Sign]) -> list[Finding]:
        signs = (*oracle, *self._signs_in(base, edits))
        return as_findings(sign for sign in signs if not self._allowance.covers(sign.kind, sign.path))

    def _signs_in(self, base: Scope, edits: Sequence[Edit]) -> Iterator[Sign]:
        yield from (sign for edit in edits for sign in edit.signs)
        yield from added_suppressions(
            [each for edit in edits for each in edit.lost_suppressions],
            [each for edit in edits for each in edit.gained_suppressions],
        )
        weakened = list(weakened_tests([edit.tests for edit in edits if edit.tests], base))
        yield from weakened
        yield from unhooked_test_modules(edits)
        unreported = self._problem_files - {sign.path for sign in weakened}
        yield from removed_problem_files(edits, unreported, self._policy.may_be_emptied, base)
