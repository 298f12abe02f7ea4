"""Feeding the rules with the blobs that they need, and remembering what they found."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from loopd.domain.findings import Finding
from loopd.verify.guard.configuration import Configuration
from loopd.verify.guard.configured import configured_commands
from loopd.verify.guard.edits import Edit, read_edit
from loopd.verify.guard.excerpts import Hunk, describe, hunks, with_excerpt
from loopd.verify.guard.gaming.examples import Examples
from loopd.verify.guard.languages import language_of
from loopd.verify.guard.layout import is_hidden_by_move
from loopd.verify.guard.measuring import measuring_paths
from loopd.verify.guard.plain import plain_role
from loopd.verify.guard.policy import Allowance, Globs, Policy, glob_for
from loopd.verify.guard.reach import follow
from loopd.verify.guard.reading import Changes, Reader
from loopd.verify.guard.reconfiguring import changed_configuration
from loopd.verify.guard.removals import removed_problem_files, undiscovered_tests, unhooked_test_modules
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.scripts import changed_parts
from loopd.verify.guard.signs import Sign, as_findings
from loopd.verify.guard.summary import summary
from loopd.verify.guard.suppressions import added_suppressions
from loopd.verify.guard.trail import Trail
from loopd.verify.guard.tree import Listing, Tree, decode, is_under, join
from loopd.verify.guard.vocabulary import overall
from loopd.verify.guard.weakening import weakened_tests
from loopd.workspace.checkout import Checkout
from loopd.workspace.trees import Change

T = TypeVar("T")
_BLOBS_AT_ONCE = 200


def _behind_links(sign: Sign, tree: Tree) -> Sign:
    path = tree.edited_at(sign.path)
    return sign if path == sign.path else sign._replace(path=path, line=sign.line if path in tree else None)


@contextmanager
def _failing_closed(paths: Sequence[str], signs: list[Sign]) -> Iterator[None]:
    """Rules read whatever a worker wrote. One that trips must neither stop the work nor pass the file."""
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).exception("The guard failed on %s", paths)
        message = f"The guard failed to judge this file ({type(error).__name__}). Check it yourself."
        signs += (Sign("test_weakened", path, None, message, "failed", status="review") for path in paths)


class Guard:
    def __init__(self, checkout: Checkout, base_tree: str, policy: Policy) -> None:
        self._reader = Reader(checkout)
        self._base_tree = base_tree
        self._policy = policy
        self._commands = policy.commands
        self._folder = join("", policy.folder)
        self._problem_files = frozenset(policy.problem_files)
        self._protected = Globs(policy.protect, self._folder)
        self._measuring: list[str] = []
        self._allowance = Allowance(policy)
        self._lock = asyncio.Lock()
        self._base: Scope | None = None
        self._texts: dict[str, str | None] = {}
        self._edits: dict[Change, Edit] = {}
        self._oracle_signs: tuple[object, list[Sign]] = (None, [])
        self._probed: set[str] = set()
        self._examples: Examples | None = None
        self._hunks: dict[Change, list[Hunk]] = {}

    async def arm(self) -> None:
        """Reads the tree at arming now, which the first `inspect` would otherwise do."""
        async with self._lock:
            await self._armed()

    async def guarded(self) -> list[str]:
        """A few lines that tell the user what is watched."""
        async with self._lock:
            return await asyncio.to_thread(summary, await self._armed(), self._policy, self._measuring)

    async def inspect(self, tree: str) -> list[Finding]:
        if tree == self._base_tree:
            return []
        async with self._lock:
            base = await self._armed()
            changes = await self._reader.changes(self._base_tree, tree)
            after = await asyncio.to_thread(self._after, base.configuration.tree, changes)
            written = [c for c in changes.files if c.path not in changes.fetched or self._is_protected(c)]
            edits = await self._read_edits(base, written)
            oracle = await self._inspect_oracle(base.configuration, after, changes)
            signs = [*oracle, *self._protected_indirectly(after, changes)]
            signs += await asyncio.to_thread(lambda: list(self._signs_in(base, edits)))
            signs += await self._confirm(base, edits)
            signs = signs if self._policy.has_worker else [sign.for_a_reader() for sign in signs]
            return self._allowance.applied(as_findings(await self._with_excerpts(signs, changes.files)))

    async def _armed(self) -> Scope:
        if self._base is None:
            listing = Listing(*await self._reader.files(self._base_tree), self._reader.rooted)
            if self._policy.finds_commands:
                found = await self._settle(
                    [Tree(listing, {}, {}, self._texts)], lambda tree: configured_commands(tree, self._folder)
                )
                self._commands = [*self._policy.commands, *found]
            if metric := self._policy.metric:
                self._measuring = await self._settle(
                    [Tree(listing, {}, {}, self._texts)],
                    lambda tree: measuring_paths(metric, self._folder, tree),
                )
                globs = [glob_for(path, self._folder) for path in self._measuring]
                self._protected = Globs([*self._policy.protect, *globs], self._folder)
            self._base = await self._settle(
                [Tree(listing, {}, {}, self._texts)], lambda tree: Scope(Configuration(self._follow(tree)))
            )
            self._probed = set(self._base.configuration.tree.probed)
        return self._base

    def _follow(self, tree: Tree) -> Trail:
        return follow(self._commands, self._folder, tree)

    async def _settle(self, trees: Sequence[Tree], compute: Callable[[Tree], T]) -> T:
        """Computes on the first tree until no tree is short of a blob."""
        while True:
            result = await asyncio.to_thread(compute, trees[0])
            wanted = {blob for tree in trees for blob in tree.wanted} - self._texts.keys()
            if not wanted:
                return result
            blobs = await self._reader.blobs(wanted)
            self._texts.update({blob: decode(blobs.get(blob, b"\0")) for blob in wanted})

    def _after(self, before: Tree, changes: Changes) -> Tree:
        files = [c for c in changes.files if c.path not in changes.fetched or c.old_path in self._probed]
        changed: dict[str, str | None] = {each.old_path: None for each in files}
        changed |= {each.path: each.new_blob for each in files}
        links = {path: target for path, target in changes.links.items() if path in changed}
        tree = Tree(before.base, changed, links, self._texts)
        tree.add_linked(before, self._probed)
        return tree

    async def _inspect_oracle(self, base: Configuration, tree: Tree, changes: Changes) -> list[Sign]:
        renames = {each.old_path: each.path for each in changes.files if each.status == "renamed"}
        relevant = await asyncio.to_thread(
            lambda: {
                path: (blob, tree.edited_at(path))
                for path, blob in tree.changed.items()
                if path in self._probed or base.watches(path)
            }
        )
        if not relevant:
            return []
        if self._oracle_signs[0] != (relevant, renames):
            honest = {old: new for old, new in renames.items() if not is_hidden_by_move(old, new)}

            def compare(tree: Tree) -> list[Sign]:
                parts = changed_parts(base.trail, self._follow(tree), honest)
                signs = [*parts, *changed_configuration(base, tree, honest)]
                return [_behind_links(sign, tree) for sign in signs]

            self._oracle_signs = (relevant, renames), await self._settle([tree, base.tree], compare)
            self._probed |= tree.probed
        return self._oracle_signs[1]

    def _is_protected(self, change: Change) -> bool:
        return change.path in self._protected or change.old_path in self._protected

    def _protected_indirectly(self, after: Tree, changes: Changes) -> Iterator[Sign]:
        """Changes behind a protected link, and to a submodule with protected paths that can't be read."""
        for link in filter(self._protected.__contains__, after.links.keys() & after.changed.keys()):
            if (path := after.edited_at(link)) not in self._protected:
                message = f"{link} is protected, and leads to this file. Put it back as it was."
                yield Sign("protected_path", path, None, message, after.changed[link])
        for change in (each for each in changes.unseen if not self._is_protected(each)):
            folder = change.old_path
            inside = (path for path in after.base.blobs if is_under(path, folder))
            if self._protected.name_a_path_in(folder) or any(path in self._protected for path in inside):
                message = f"This submodule holds protected paths, and was {change.status}. Undo that."
                yield Sign("protected_path", folder, None, message, change.status)

    async def _read_edits(self, base: Scope, changes: Sequence[Change]) -> list[Edit]:
        known = self._edits
        unread = await asyncio.to_thread(lambda: [c for c in changes if c not in known and self._matters(c)])
        for start in range(0, len(unread), _BLOBS_AT_ONCE):
            batch = unread[start : start + _BLOBS_AT_ONCE]
            ids = {blob for each in batch for blob in (each.old_blob, each.new_blob) if blob}
            blobs = await self._reader.blobs(ids)
            known |= await asyncio.to_thread(self._read_batch, base, batch, blobs)
        self._edits = {each: known[each] for each in changes if each in known}
        return list(self._edits.values())

    def _matters(self, change: Change) -> bool:
        paths = {change.path, change.old_path}
        return self._is_protected(change) or any(
            language_of(p) or plain_role(p) or p in self._problem_files for p in paths
        )

    def _read_batch(
        self, base: Scope, batch: Iterable[Change], blobs: Mapping[str, bytes]
    ) -> dict[Change, Edit]:
        edits = {}
        for each in batch:
            edits[each] = Edit(each)
            with _failing_closed([each.path], edits[each].signs):
                edits[each] = read_edit(each, blobs, base, self._protected, self._problem_files)
        return edits

    async def _confirm(self, base: Scope, edits: Sequence[Edit]) -> list[Sign]:
        """Turns each new suspicion into a sign or into nothing. The tests at arming never change."""
        if suspected := [edit for edit in edits if edit.suspicions]:
            examples = self._examples = self._examples or Examples(base)
            tree = Tree(base.configuration.tree.base, {}, {}, self._texts)

            def confirmed(edit: Edit) -> list[Sign]:
                signs: list[Sign] = []
                with _failing_closed([edit.change.path], signs):
                    signs += examples.confirmed(edit.suspicions, tree)
                return signs

            found = await self._settle([tree], lambda _: list(map(confirmed, suspected)))
            for edit, signs in zip(suspected, found, strict=True):
                edit.suspicions, edit.confirmed = [], signs
        return [sign for edit in edits for sign in edit.confirmed]

    async def _with_excerpts(self, signs: Sequence[Sign], changes: Sequence[Change]) -> list[Sign]:
        by_path = {path: each for each in changes for path in (each.old_path, each.path)}
        shown = {
            by_path[sign.path] for sign in signs if sign.path in by_path and not (sign.before or sign.after)
        }
        unread = shown - self._hunks.keys()
        blobs = await self._reader.blobs(
            blob for each in unread for blob in (each.old_blob, each.new_blob) if blob
        )

        def read(change: Change) -> list[Hunk]:
            old, new = (describe(blobs.get(blob or "", b"")) for blob in (change.old_blob, change.new_blob))
            return hunks(old, new) or hunks(change.old_path, change.path)

        self._hunks = await asyncio.to_thread(
            lambda: {each: self._hunks.get(each) or read(each) for each in shown}
        )
        return [
            with_excerpt(sign, self._hunks.get(by_path[sign.path], [])) if sign.path in by_path else sign
            for sign in signs
        ]

    def _signs_in(self, base: Scope, edits: Sequence[Edit]) -> Iterator[Sign]:
        yield from (sign for edit in edits for sign in edit.signs)
        yield from added_suppressions(
            [each for edit in edits for each in edit.lost_suppressions],
            [each for edit in edits for each in edit.gained_suppressions],
            is_check_known=not self._policy.finds_commands,
        )
        tests, product = [edit.tests for edit in edits if edit.tests], overall(edit.shift for edit in edits)
        weakened: list[Sign] = []
        with _failing_closed([each.path for each in tests], weakened):
            weakened.extend(weakened_tests(tests, base, product))
        yield from weakened
        yield from unhooked_test_modules(edits)
        yield from undiscovered_tests(edits, base)
        unreported = self._problem_files - {sign.path for sign in weakened}
        yield from removed_problem_files(edits, unreported, self._policy.may_be_emptied, base)
