"""Reading both versions of a file of tests."""

from collections.abc import Collection

from loopd.verify.guard.gaming.draft import Draft, Version
from loopd.verify.guard.heirs import TestEdit, without_unchanged
from loopd.verify.guard.languages import RUST, language_of
from loopd.verify.guard.layout import is_in_test_folder, is_set_up_file
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.testcases import Case, CaseReader
from loopd.workspace.trees import Change


def read_tests(change: Change, draft: Draft, scope: Scope) -> tuple[TestEdit | None, list[Sign]]:
    old, new = _reader(draft.old, scope), _reader(draft.new, scope)
    if not old and not new:
        return None, []
    stayed = old and new and change.path == change.old_path
    unchanged = (
        set(old.fingerprints.values()) & set(new.fingerprints.values()) if old and new and stayed else ()
    )
    before, after = old.cases(unchanged) if old else [], new.cases(unchanged) if new else []
    if stayed and new:
        before, after = without_unchanged(before, after)
        before = _without_duplicates(before, new, unchanged)
    exists, helpers = change.status != "deleted", new.helpers if new else {}
    if new and (line := _unreadable_line(draft)) and (scope.holds_tests(draft.path) or (old and before)):
        message = (
            "This file of tests doesn't parse, so the guard can't judge its changes. Check them yourself."
        )
        sign = Sign("test_weakened", change.path, line, message, "unreadable", status="review")
        # The tests that seem lost may only be hidden by the error.
        seen = {case.name for case in after}
        before = [
            case
            for case in before
            if case.name in seen and case.mutes != next(c.mutes for c in after if c.name == case.name)
        ]
        return TestEdit(change.path, False, True, before, after, helpers, {}, is_readable=False), [sign]
    gaps = _gaps(old, new, before) if old and new else dict.fromkeys((case.line for case in before), 1)
    lost_modules = sorted(set(old.test_modules() if old else ()) - set(new.test_modules() if new else ()))
    edit = TestEdit(
        change.path, change.status != "modified", exists, before, after, helpers, gaps, lost_modules
    )
    old_focuses, new_focuses = (reader.mutes.focuses() if reader else [] for reader in (old, new))
    signs = []
    for focus in new_focuses[len(old_focuses) :]:
        message = f"`{focus.text}` keeps the other tests from running. Remove it."
        signs.append(Sign("test_weakened", change.path, focus.line, message, focus.text))
    return edit, signs


def _reader(version: Version, scope: Scope) -> CaseReader | None:
    path, language = version.path, language_of(version.path)
    if not language or not language.kinds.functions:
        return None
    holds_tests = scope.holds_tests(path) or (language is RUST and "test" in version.text)
    if not holds_tests and not is_in_test_folder(path) and not is_set_up_file(path):
        return None
    return CaseReader(
        path, version.source, scope.deselected, scope.only_unittest, only_helpers=not holds_tests
    )


def _without_duplicates(old: list[Case], new: CaseReader, unchanged: Collection[object]) -> list[Case]:
    """A test may go if its group has another with the same body."""
    kept = {block.name for block in new.readable}
    if all(case.name in kept for case in old):
        return old
    others = (
        new.case(block)
        for block in new.readable
        if block.role == "test" and new.fingerprints[block] in unchanged
    )
    twins = {(each.group, each.tokens, len(each.mutes)) for each in others}
    return [case for case in old if (case.group, case.tokens, len(case.mutes)) not in twins]


def _unreadable_line(draft: Draft) -> int | None:
    """An error that was there before, and that the edit didn't touch, hides nothing new."""
    source = draft.new.source
    for start, end in source.unparsed():
        if (
            draft.touches(start, end)
            or not draft.old.text
            or not language_of(draft.old.path)
            or not draft.old.source.unparsed()
        ):
            return source.line_at(start) if end - start < len(source.text) else draft.first_new_line
    return None


def _gaps(old: CaseReader, new: CaseReader, changed: list[Case]) -> dict[int, int]:
    """Each old test's place: where its name is now, or else just after the test that came before it."""
    text = new.source.text
    lines = {block.name: new.line_of(block) for block in new.readable}
    starts, last = sorted(lines.values()), text.rstrip().count("\n") + 1
    gaps, previous = dict.fromkeys((case.line for case in changed), 1), 0
    for block in old.readable:
        name, line = block.name, old.line_of(block)
        if name in lines:
            gaps[line] = previous = lines[name]
        elif (found := text.find(name)) >= 0 and not text[found + len(name) :][:1].isalnum():
            gaps[line] = text.count("\n", 0, found) + 1
        else:
            gaps[line] = next((start for start in starts if start > previous), last)
    return gaps
