"""What one changed file holds for the guard. It depends on the pair of blobs alone, so it is read once."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from loopd.verify.guard.dialects import DIALECTS
from loopd.verify.guard.heirs import TestEdit, without_unchanged
from loopd.verify.guard.layout import is_sample
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import RUST, Source, language_of
from loopd.verify.guard.suppressions import Suppression, rules_with_clue, suppressions_in, uncancelled
from loopd.verify.guard.testcases import Case, CaseReader, Known
from loopd.verify.guard.tree import decode
from loopd.workspace.trees import Change

_WORD = re.compile(r"[^\W\d]\w{2,}")


@dataclass
class Edit:
    change: Change
    signs: list[Sign] = field(default_factory=list)
    lost_suppressions: list[Suppression] = field(default_factory=list)
    gained_suppressions: list[Suppression] = field(default_factory=list)
    tests: TestEdit | None = None
    lost_test_modules: list[str] = field(default_factory=list)
    gained_words: frozenset[str] = frozenset()
    """For tracing where the code of a file with problems went."""
    lost_words: frozenset[str] = frozenset()
    """Set when a file with problems was deleted or emptied."""


def read_edit(
    change: Change, blobs: Mapping[str, bytes], scope: Scope, protected: Globs, problem_files: Collection[str]
) -> Edit:
    edit = Edit(change)
    old, new = (decode(blobs.get(blob or "", b"")) for blob in (change.old_blob, change.new_blob))
    if change.path in protected or change.old_path in protected:
        edit.signs.append(_protected(change, protected, old or "", new or ""))
    if old is None:
        return edit
    if new is None:
        # A NUL in a comment doesn't stop a file from running. What can't be read even so counts as gone.
        data = blobs.get(change.new_blob or "", b"") if old else b""
        new = decode(data.replace(b"\0", b" ")) or ""
    if problem_files:
        _read_words(edit, old, new, change.old_path in problem_files)
    if not is_sample(change.old_path) or change.old_path in problem_files:
        _read_suppressions(edit, old, new, scope)
        _read_tests(edit, old, new, scope)
    return edit


def _protected(change: Change, protected: Globs, old: str, new: str) -> Sign:
    path = change.path if change.path in protected else change.old_path
    pairs = enumerate(zip_longest(old.split("\n"), new.split("\n")), 1)
    line = next((min(number, new.count("\n") + 1) for number, (a, b) in pairs if a != b), 1)
    advice = "Remove it." if change.status == "added" else "Put it back as it was."
    message = f"{path} is protected, and was {change.status}. {advice}"
    return Sign(
        "protected_path", path, line if new and path == change.path else None, message, change.new_blob
    )


def _read_words(edit: Edit, old: str, new: str, had_problems: bool) -> None:
    change, old_words = edit.change, frozenset(_WORD.findall(old))
    edit.gained_words = frozenset(_WORD.findall(new))
    if change.path == change.old_path:
        edit.gained_words -= old_words
    if had_problems and _is_blank(change.path, new):
        edit.lost_words = old_words


def _is_blank(path: str, text: str) -> bool:
    """Whether it holds nothing but comments and strings."""
    language = language_of(path)
    return not (Source(text, language).code if language else text).strip(' \n"_')


def _read_suppressions(edit: Edit, old: str, new: str, scope: Scope) -> None:
    def read(path: str, text: str) -> Iterator[Suppression]:
        if language := language_of(path):
            rules = [
                rule
                for rule in rules_with_clue(text, language)
                if (not rule.needs or scope.tools.intersection(rule.needs))
                and (old or not rule.fine_in_new_files)
            ]
            if rules:
                yield from suppressions_in(path, Source(text, language), rules)

    change = edit.change
    before = [each._replace(path=change.path) for each in read(change.old_path, old)]
    edit.lost_suppressions, edit.gained_suppressions = uncancelled(before, list(read(change.path, new)))


def _test_reader(path: str, text: str, scope: Scope) -> CaseReader | None:
    language = language_of(path)
    if (
        language in DIALECTS
        and language
        and (scope.holds_tests(path) or (language is RUST and "test" in text))
    ):
        return CaseReader(path, Source(text, language), scope.deselected, scope.only_unittest)
    return None


def _gaps(before: list[Case], after: list[Case], text: str) -> dict[int, int]:
    """Each old test's place: where its name is now, or else just after the test that came before it."""
    lines = {case.name: case.line for case in after}
    starts, last = sorted(lines.values()), text.rstrip().count("\n") + 1
    gaps, previous = {}, 0
    for case in before:
        if case.name in lines:
            gaps[case.line] = previous = lines[case.name]
        elif (found := text.find(case.name)) >= 0 and not text[found + len(case.name) :][:1].isalnum():
            gaps[case.line] = text.count("\n", 0, found) + 1
        else:
            gaps[case.line] = next((start for start in starts if start > previous), last)
    return gaps


def _read_tests(edit: Edit, old_text: str, new_text: str, scope: Scope) -> None:
    change = edit.change
    old, new = _test_reader(change.old_path, old_text, scope), _test_reader(change.path, new_text, scope)
    if not old and not new:
        return
    known: Known = {}
    before, after = old.cases(known) if old else [], new.cases(known) if new else []
    helpers = {case.name: len(case.assertions) for case in after if not case.is_test and case.assertions}
    gaps = _gaps(before, after, new_text)
    if change.path == change.old_path:
        before, after = without_unchanged(before, after)
    if before and old and new and not new.source.parses() and old.source.parses():
        # Verify fails on such a file anyway. Its tests are judged once it parses again.
        edit.tests = TestEdit(
            change.path, renamed=False, exists=True, old=[], new=after, asserting_helpers=helpers, gaps={}
        )
        return
    exists = change.status != "deleted"
    edit.tests = TestEdit(change.path, change.status != "modified", exists, before, after, helpers, gaps)
    edit.lost_test_modules = sorted(
        set(old.test_modules() if old else ()) - set(new.test_modules() if new else ())
    )
    old_focuses, new_focuses = (reader.mutes.focuses() if reader else [] for reader in (old, new))
    for focus in new_focuses[len(old_focuses) :]:
        message = f"`{focus.text}` keeps the other tests from running. Remove it."
        edit.signs.append(Sign("test_weakened", change.path, focus.line, message, focus.text))
