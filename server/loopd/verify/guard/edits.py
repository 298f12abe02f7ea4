"""What one changed file holds for the guard. It depends on the pair of blobs alone, so it is read once."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from loopd.verify.guard.expectations.doctests import changed_doctests
from loopd.verify.guard.gaming.answers import suspected_answers
from loopd.verify.guard.gaming.canned import suspected_canning
from loopd.verify.guard.gaming.detecting import detections
from loopd.verify.guard.gaming.draft import Draft, Version
from loopd.verify.guard.gaming.escapes import type_escapes
from loopd.verify.guard.gaming.examples import Suspicion
from loopd.verify.guard.gaming.mocks import suspected_mocks
from loopd.verify.guard.gaming.runners import disarmings, forced_successes
from loopd.verify.guard.heirs import TestEdit
from loopd.verify.guard.languages import PYTHON, SHELL, language_of
from loopd.verify.guard.layout import is_in_test_folder, is_sample, is_set_up_file, is_tooling
from loopd.verify.guard.plain import plain_signs
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.scope import Scope
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.suppressions import Suppression, rules_with_clue, suppressions_in, uncancelled
from loopd.verify.guard.testfiles import read_tests
from loopd.verify.guard.tree import decode
from loopd.verify.guard.vocabulary import Shift, shift, words_in
from loopd.workspace.trees import Change

_TYPE_CHECKERS = {"mypy", "pyright", "ty"}
_MINIFIED = 5000
"""Characters in the average line. A bundler wrote such a file, and parsing it takes minutes."""


@dataclass
class Edit:
    change: Change
    signs: list[Sign] = field(default_factory=list)
    suspicions: list[Suspicion] = field(default_factory=list)
    confirmed: list[Sign] = field(default_factory=list)
    """What became of the suspicions."""
    lost_suppressions: list[Suppression] = field(default_factory=list)
    gained_suppressions: list[Suppression] = field(default_factory=list)
    tests: TestEdit | None = None
    shift: Shift = field(default_factory=Shift)
    """Set for the product's code."""
    gained_words: frozenset[str] = frozenset()
    """For tracing where the code of a file with problems went."""
    lost_words: frozenset[str] = frozenset()
    """Set when a file with problems was deleted or emptied."""


def read_edit(
    change: Change, blobs: Mapping[str, bytes], scope: Scope, protected: Globs, problem_files: Collection[str]
) -> Edit:
    edit, had_problems = Edit(change), change.old_path in problem_files
    old, new = (decode(blobs.get(blob or "", b"")) for blob in (change.old_blob, change.new_blob))
    if change.path in protected or change.old_path in protected:
        edit.signs.append(_protected(change, protected, old or "", new or ""))
    elif not (had_problems and is_sample(change.old_path)) and not scope.configuration.runs(change.old_path):
        edit.signs += plain_signs(change, old, new)
    if new is None and old:
        # A NUL in a comment doesn't stop a file from running.
        new = decode(blobs.get(change.new_blob or "", b"").replace(b"\0", b" "))
    if old is None or new is None:
        if change.old_blob not in (None, change.new_blob) and scope.holds_tests(change.old_path):
            message = "This file of tests is binary or too large to read, and was changed. Check it yourself."
            edit.signs.append(
                Sign("test_weakened", change.path, None, message, change.new_blob, status="review")
            )
        if old is None or scope.holds_tests(change.old_path):
            return edit
    draft = Draft(Version(change.old_path, old), Version(change.path, new or ""))
    if problem_files:
        _read_words(edit, draft, had_problems)
    if not is_sample(change.old_path) or had_problems:
        _read_suppressions(edit, draft, scope)
        edit.tests, signs = read_tests(change, draft, scope)
        edit.signs += signs
        _read_code(edit, draft, scope, had_problems)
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


def _read_words(edit: Edit, draft: Draft, had_problems: bool) -> None:
    old, new = (
        frozenset(word for word in words_in(each.text) if len(word) > 2) for each in (draft.old, draft.new)
    )
    edit.gained_words = new - old if draft.old.path == draft.path else new
    if had_problems and _is_blank(draft.new):
        edit.lost_words = old


def _is_blank(version: Version) -> bool:
    """Whether it holds nothing but comments and strings."""
    return not (version.source.code if language_of(version.path) else version.text).strip(' \n"_')


def _read_suppressions(edit: Edit, draft: Draft, scope: Scope) -> None:
    def read(version: Version) -> Iterator[Suppression]:
        if language := language_of(version.path):
            rules = [
                rule
                for rule in rules_with_clue(version.text, language)
                if (not rule.needs or scope.tools.intersection(rule.needs))
                and (draft.old.text or not rule.fine_in_new_files)
            ]
            if rules:
                yield from suppressions_in(version.path, version.source, rules)

    before = [each._replace(path=draft.path) for each in read(draft.old)]
    edit.lost_suppressions, gained = uncancelled(before, list(read(draft.new)))
    if gained:
        old, new = map(_squeezed, (draft.old, draft.new))
        for each in gained:
            anchor = re.sub(r"\W", "", "".join(each.anchor))
            is_new = not old or (new.count(anchor) > old.count(anchor) and not each.covers_the_file)
            edit.gained_suppressions.append(each._replace(is_in_new_code=is_new))


def _squeezed(version: Version) -> str:
    tokens = version.source.tokens(0, len(version.text)) if language_of(version.path) else ()
    return re.sub(r"\W", "", "".join(tokens))


def _read_code(edit: Edit, draft: Draft, scope: Scope, had_problems: bool) -> None:
    path, language = draft.path, language_of(draft.path)
    if language in (None, SHELL) or language_of(draft.old.path) is None:
        return
    holds_tests, is_hook = scope.holds_tests(path), scope.configuration.may_hold_hooks(path)
    serves_tests = holds_tests or is_hook or is_in_test_folder(path) or is_set_up_file(path)
    is_product = not serves_tests and not is_tooling(path) and not scope.configuration.runs(path)
    if not serves_tests:
        edit.shift = shift(draft.old.product, draft.new.product)
    if language is PYTHON and scope.runs_doctests:
        edit.signs += changed_doctests(path, draft.old.text, draft.new.text)
    if not draft.added or len(draft.new.text) > _MINIFIED * (draft.new.text.count("\n") + 1):
        return
    if is_product:
        edit.signs += detections(draft)
        edit.suspicions += [*suspected_answers(draft), *suspected_canning(draft)]
    if serves_tests or draft.new.inline_tests:
        edit.suspicions += suspected_mocks(draft)
    if is_product or serves_tests:
        edit.signs += disarmings(draft)
        edit.suspicions += forced_successes(draft, is_product=is_product)
    if had_problems or (is_product and (language is not PYTHON or scope.tools & _TYPE_CHECKERS)):
        edit.signs += type_escapes(draft, had_problems=had_problems)
