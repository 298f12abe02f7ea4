"""Comments and attributes that silence a tool. To add one, add a row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import GO, JAVASCRIPT, PYTHON, RUST, SHELL, C, Language, Source, Tokens, shape


@dataclass(frozen=True)
class Rule:
    language: Language
    clue: str
    """Lower-case text that every match holds: files without any clue are never lexed."""
    pattern: str
    """Its group `codes` lists what is silenced; without codes, everything is."""
    in_code: bool = False
    needs: tuple[str, ...] = ()
    """It counts only when verify reaches one of these tools."""
    fine_in: str = "(?!)"
    """A pattern for paths."""
    fine_in_new_files: bool = False


_CODES = r"(?P<codes>[\w@/-]+(?:[ \t]*,[ \t]*[\w@/-]+)*)"
_BRACKETED = r"(?:\[(?P<codes>[^\]]*)\])?"
_LEAD = r"^(?://+|/\*+)[\s*]*"
_JS_COVERAGE = ("jest", "vitest", "c8")

RULES = (
    Rule(
        PYTHON, "noqa", r"(?i)#\s*(?:(?:ruff|flake8)\s*[:=]\s*)?noqa\b(?::\s*(?P<codes>(?:[A-Z]+\d+[, ]*)+))?"
    ),
    Rule(PYTHON, "ruff:", rf"#\s*ruff:\s*(?:disable|ignore|file-ignore){_BRACKETED}"),
    Rule(PYTHON, "ignore", rf"#\s*(?:type|pyright|ty|pyrefly):\s*ignore\b{_BRACKETED}"),
    Rule(
        PYTHON,
        "mypy:",
        r"^#\s*mypy:\s*(?P<codes>(?:ignore|disable|allow|no[-_](?!implicit)|.*=\s*[Ff]alse).*)",
    ),
    Rule(PYTHON, "pyright:", r"^#\s*pyright:\s*(?P<codes>basic|standard|.*=\s*(?:false|none|warning).*)"),
    Rule(PYTHON, "pylint:", rf"#\s*pylint:\s*(?:skip-file|disable-all|disable(?:-next)?\s*=\s*{_CODES})"),
    Rule(PYTHON, "pyre-", rf"#\s*pyre-(?:ignore|fixme)[\w-]*{_BRACKETED}"),
    Rule(PYTHON, "nosec", r"#\s*nosec\b"),
    Rule(PYTHON, "no_type_check", r"@(?:\w+\.)?no_type_check\b", in_code=True),
    Rule(PYTHON, "pragma", r"#\s*pragma:?\s*no\s*(?:cover|branch)", needs=("coverage",)),
    Rule(PYTHON, "fmt:", r"#\s*fmt:\s*(?:off|skip)", needs=("ruff format", "black")),
    Rule(PYTHON, "isort:", r"#\s*(?:ruff:\s*)?isort:\s*(?:off|skip\w*)", needs=("ruff", "isort")),
    Rule(
        JAVASCRIPT,
        "lint-disable",
        rf"{_LEAD}(?:es|ox)lint-disable(?:-next-line|-line)?(?:\s+(?!--){_CODES})?",
    ),
    Rule(JAVASCRIPT, "eslint ", r"""^/\*\s*eslint\s+(?P<codes>[^*]*:\s*\[?["']?(?:off|0|warn|1)\b)"""),
    Rule(JAVASCRIPT, "@ts-", rf"{_LEAD}@ts-(?:ignore|nocheck)"),
    # In a test of types, the expected error is the assertion.
    Rule(
        JAVASCRIPT, "@ts-expect", rf"{_LEAD}@ts-expect-error", fine_in=r"\.(?:test-d|spec-d|tst)\.[cm]?tsx?$"
    ),
    Rule(JAVASCRIPT, "-ignore", rf"{_LEAD}(?:biome|deno-lint)-ignore[\w-]*(?:\s+{_CODES})?"),
    Rule(JAVASCRIPT, "tslint:", rf"{_LEAD}tslint:disable[\w-]*"),
    Rule(JAVASCRIPT, "$flow", rf"{_LEAD}\$Flow(?:FixMe|ExpectedError)"),
    Rule(JAVASCRIPT, "prettier-ignore", rf"{_LEAD}prettier-ignore", needs=("prettier",)),
    Rule(JAVASCRIPT, " ignore", rf"{_LEAD}(?:istanbul|c8|v8) ignore", needs=_JS_COVERAGE),
    Rule(GO, "nolint", rf"//\s*nolint(?::{_CODES}|(?=\s*(?:$|//)))"),
    Rule(GO, "lint:", rf"^//lint:(?:file-)?ignore\s+{_CODES}"),
    Rule(GO, "nosec", r"#nosec\b"),
    Rule(GO, "revive:", r"^//\s*revive:disable[\w-]*"),
    Rule(GO, "build", r"^//\s*(?:go:|\+)build\s.*\b(?:ignore|never)\b", fine_in_new_files=True),
    Rule(GO, "do not edit", r"^// Code generated .* DO NOT EDIT\.", fine_in_new_files=True),
    Rule(RUST, "allow", r"#!?\[\s*(?:cfg_attr\s*\([^\]]*?)?allow\s*\((?P<codes>[^)]*)\)+\s*\]", in_code=True),
    Rule(
        RUST, "expect", r"#!?\[\s*(?:cfg_attr\s*\([^\]]*?)?expect\s*\((?P<codes>[^)]*)\)+\s*\]", in_code=True
    ),
    Rule(RUST, "rustfmt", r"#!?\[rustfmt::skip\]", in_code=True, needs=("cargo fmt",)),
    Rule(C, "nolint", r"NOLINT(?:NEXTLINE|BEGIN)?\b(?:\((?P<codes>[^)]*)\))?"),
    Rule(C, "diagnostic", r"#\s*pragma\s+(?:GCC|clang)\s+diagnostic\s+ignored", in_code=True),
    Rule(SHELL, "shellcheck", rf"#\s*shellcheck\s+disable={_CODES}", needs=("shellcheck",)),
)
# Linters ask for these forms, which fail once there is nothing left to silence.
_STRICTER_FORM = {"tsignore": "tsexpecterror", "allow": "expect", "!allow": "!expect"}
_WHOLE_FILE_FORM = re.compile(r"!|ruff|flake8|nocheck|disable$|mypy|file")


class Suppression(NamedTuple):
    rule: Rule
    form: str
    """Its text without the codes: `noqa` on a line differs from `ruff: noqa` on a file."""
    code: str
    text: str
    path: str
    line: int
    anchor: Tokens
    """The code that it applies to."""
    nearby: frozenset[str]


@cache
def _rules_of(language: Language) -> list[Rule]:
    return [rule for rule in RULES if rule.language is language]


def rules_with_clue(text: str, language: Language) -> list[Rule]:
    lowered = text.lower()
    return [rule for rule in _rules_of(language) if rule.clue in lowered]


def suppressions_in(path: str, source: Source, rules: Sequence[Rule]) -> Iterator[Suppression]:
    for rule in (rule for rule in rules if not re.search(rule.fine_in, path)):
        pattern = re.compile(rule.pattern)
        for offset, text in [(0, source.code)] if rule.in_code else source.comments:
            for match in pattern.finditer(text):
                if text[: match.start()].endswith(("`", '"', "'")) and not rule.in_code:
                    continue  # The comment only quotes it.
                line = source.line_at(offset + match.start())
                listed = match.groupdict().get("codes") or ""
                form = re.sub(r"[^\w!]|next", "", match[0].replace(listed, "").lower())
                codes = re.findall(r"[\w@/:-]+", re.sub(r'reason\s*=|"_*"', "", listed)) or [""]
                anchor = _anchor(source, line, rule.in_code)
                nearby = frozenset(filter(str.isidentifier, source.line_tokens(line - 3, line + 3)))
                for code in codes:
                    yield Suppression(rule, form, code, match[0].strip("/*, "), path, line, anchor, nearby)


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
    if same_place and (new.line == old.line or _WHOLE_FILE_FORM.search(new.form)):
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


def added_suppressions(lost: Sequence[Suppression], gained: Sequence[Suppression]) -> Iterator[Sign]:
    for each in uncancelled(lost, gained)[1]:
        message = f"`{each.text}` was added. Remove it and fix what it hides."
        yield Sign("suppression_added", each.path, each.line, message, (each.text, each.anchor))
