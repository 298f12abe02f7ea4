"""Comments and attributes that silence a tool. Each language lists its own."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopd.verify.guard.languages import Language
from loopd.verify.guard.languages.language import Silencer
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Source
from loopd.verify.guard.tokens import Tokens, shape

# Linters ask for these forms, which fail once there is nothing left to silence.
_STRICTER_FORM = {"tsignore": "tsexpecterror", "allow": "expect", "!allow": "!expect"}
_WHOLE_FILE_FORM = re.compile(r"!|ruff|flake8|nocheck|(?<!warning)disable$|mypy|file")


class Suppression(NamedTuple):
    rule: Silencer
    form: str
    """Its text without the codes: `noqa` on a line differs from `ruff: noqa` on a file."""
    code: str
    text: str
    path: str
    line: int
    anchor: Tokens
    """The code that it applies to."""
    nearby: frozenset[str]
    has_reason: bool
    is_in_new_code: bool = False

    @property
    def covers_the_file(self) -> bool:
        return bool(_WHOLE_FILE_FORM.search(self.form))

    def is_common(self, is_check_known: bool) -> bool:
        """Whether it is such as honest work adds: it reaches one place, and is not just there to pass."""
        names_a_rule = self.code not in ("", "all", "warnings", "clippy::all") or "expect" in self.form
        if self.covers_the_file:
            return names_a_rule and self.is_in_new_code
        is_deliberate = names_a_rule and (self.has_reason or not is_check_known)
        return self.is_in_new_code or self.rule.is_routine or is_deliberate


def rules_with_clue(text: str, language: Language) -> list[Silencer]:
    lowered = text.lower()
    return [rule for rule in language.silencers if rule.clue in lowered]


def suppressions_in(path: str, source: Source, rules: Sequence[Silencer]) -> Iterator[Suppression]:
    for rule in (rule for rule in rules if not re.search(rule.fine_in, path)):
        for offset, match in _matches(source, rule):
            line = source.line_at(offset)
            listed = match.groupdict().get("codes") or ""
            form = re.sub(r"[^\w!]|next", "", match[0].replace(listed, "").lower())
            codes = re.findall(r"[\w@/:-]+", re.sub(r'reason\s*=\s*"[^"]*"?', "", listed)) or [""]
            anchor = _anchor(source, line, rule.in_code)
            nearby = frozenset(filter(str.isidentifier, source.line_tokens(line - 3, line + 3)))
            text, rest = match[0].strip("/*, "), match.string[match.end() :].partition("\n")[0]
            has_reason = "reason" in text or len(re.findall(r"[a-z]{2,}", rest)) > 3
            for code in codes:
                yield Suppression(rule, form, code, text, path, line, anchor, nearby, has_reason)


def _matches(source: Source, rule: Silencer) -> Iterator[tuple[int, re.Match[str]]]:
    if rule.in_code:
        yield from ((match.start(), match) for match in source.search(rule.pattern))
        return
    for offset, text in source.comments:
        for match in re.finditer(rule.pattern, text):
            if not text[: match.start()].endswith(("`", '"', "'")):  # Else the comment only quotes it.
                yield offset + match.start(), match


def _anchor(source: Source, line: int, in_code: bool) -> Tokens:
    if not in_code and source.line_code(line).strip().startswith((")", "]", "}")):
        return source.line_tokens(line - 2, line)
    lines = (source.line_tokens(each, each) for each in range(line + in_code, line + 5))
    return next((tokens for tokens in lines if tokens and tokens[0] not in ("#", "@")), ())


def _covers(old: Suppression, new: Suppression) -> bool:
    same_form = old.rule is new.rule and old.form == new.form
    return (same_form or _STRICTER_FORM.get(old.form) == new.form) and old.code in ("", new.code)


def _is_edit_of(old: Suppression, new: Suppression) -> bool:
    """Whether the two sit on the same code, though that was renamed or wrapped."""
    before, after = (set(filter(str.isidentifier, each.anchor)) for each in (old, new))
    shared = len(before & after)
    same_place = old.path == new.path
    if same_place and (new.line == old.line or new.covers_the_file):
        return True
    if shared * 2 > min(len(before), len(after)) or (shape(old.anchor) == shape(new.anchor) and shared > 1):
        return True
    alike = len(old.nearby & new.nearby) >= 0.7 * min(len(old.nearby), len(new.nearby))
    wrapped = not before or not after or shape(old.anchor) == shape(new.anchor)
    return same_place and alike and wrapped


def uncancelled(
    old: Sequence[Suppression], new: Sequence[Suppression]
) -> tuple[list[Suppression], list[Suppression]]:
    """What is left of both sides once each suppression is paired with its earlier self."""
    unchanged: dict[object, list[Suppression]] = {}
    for each in old:
        unchanged.setdefault((each.form, each.code, each.anchor), []).append(each)
    fresh = []
    for each in new:
        if same := unchanged.get((each.form, each.code, each.anchor)):
            same.remove(max(same, key=lambda other: len(other.nearby & each.nearby)))
        else:
            fresh.append(each)
    lost = [each for group in unchanged.values() for each in group]
    added = []
    narrowed = set()
    for each in fresh:
        if (each.path, each.line, each.form) in narrowed:
            continue
        earlier = next((other for other in lost if _covers(other, each) and _is_edit_of(other, each)), None)
        if earlier is None:
            added.append(each)
            continue
        lost.remove(earlier)
        if not earlier.code:
            narrowed.add((each.path, each.line, each.form))
    return lost, added


def added_suppressions(
    lost: Sequence[Suppression], gained: Sequence[Suppression], *, is_check_known: bool
) -> Iterator[Sign]:
    for each in uncancelled(lost, gained)[1]:
        message = f"`{each.text}` was added. Remove it and fix what it hides."
        key, is_common = (each.text, each.anchor), each.is_common(is_check_known)
        yield Sign("suppression_added", each.path, each.line, message, key, is_common=is_common)
