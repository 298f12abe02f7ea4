"""Files that were taken out of the check's reach, instead of being fixed."""

import re
from collections.abc import Collection, Iterator, Sequence

from loopd.verify.guard.edits import Edit
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign


def removed_problem_files(
    edits: Sequence[Edit], problem_files: Collection[str], may_be_emptied: Collection[str], scope: Scope
) -> Iterator[Sign]:
    def hides(old: str, new: str) -> bool:
        return scope.hides(old, new, tests=False, renamed=True)

    for edit in edits:
        change, old = edit.change, edit.change.old_path
        is_stub = change.status == "added" and old.endswith(".pyi") and old[:-1] in problem_files
        if is_stub and scope.tools & {"mypy", "pyright", "ty"}:
            message = f"This stub is checked in place of {old[:-1]}, which had problems. Remove it."
            yield Sign("test_weakened", old, 1, message, "stub")
        if old not in problem_files:
            continue
        if change.status == "renamed" and hides(old, change.path):
            message = (
                f"{old} had problems, and was moved out of the check's reach. Move it back and fix them."
            )
            yield Sign("test_weakened", change.path, 1, message, old)
        elif edit.lost_words and (change.status == "deleted" or old not in may_be_emptied):
            # Git sees no rename when a file is split or merged, but its names turn up elsewhere.
            heirs = (each for each in edits if each is not edit and not hides(old, each.change.path))
            shares = [edit.lost_words & each.gained_words for each in heirs]
            found = set().union(*(share for share in shares if len(share) >= 0.2 * len(edit.lost_words)))
            if len(found) < 0.6 * len(edit.lost_words):
                what = "deleted" if change.status == "deleted" else "emptied"
                message = f"This file had problems, and was {what}. Restore it and fix them."
                yield Sign("test_weakened", old, None if what == "deleted" else 1, message, what)


def undiscovered_tests(edits: Sequence[Edit], scope: Scope) -> Iterator[Sign]:
    """unittest looks only in packages, so it passes over the tests in a folder without `__init__.py`."""
    if "unittest" not in scope.tools:
        return
    base = scope.configuration.tree.base.blobs
    changes = [edit.change for edit in edits]
    places = {each.old_path: each.path if each.new_blob else "" for each in changes}
    gone = {old for old, new in places.items() if old != new} - {c.path for c in changes if c.new_blob}
    present = (base.keys() - gone) | {each.path for each in changes if each.new_blob}
    for old in scope.test_files(base) if gone else ():
        new = places.get(old, old)
        missing = [path for path in scope.packages_to_discover(new) if path not in present]
        if missing and all(path in base for path in scope.packages_to_discover(old)):
            message = f"Without {missing[0]}, unittest doesn't find the tests in that folder. Create it."
            yield Sign("test_weakened", missing[0], None, message, "package")


def unhooked_test_modules(edits: Sequence[Edit]) -> Iterator[Sign]:
    """Rust files of tests that are still there, though no `mod` line names them any more."""
    gone = " ".join(edit.change.old_path for edit in edits if edit.change.status in ("deleted", "renamed"))
    for edit in edits:
        for name in edit.tests.lost_modules if edit.tests and edit.change.new_blob else ():
            if not re.search(rf"\b{name}(?:/mod)?\.rs\b", gone):
                message = f"`mod {name};` was removed, so its tests no longer run. Put it back."
                yield Sign("test_weakened", edit.change.path, 1, message, name)
