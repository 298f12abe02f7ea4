"""Tests, fixtures and set-up files that now replace the very code that a test asserts on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from loopd.verify.guard.gaming.draft import Draft
from loopd.verify.guard.gaming.examples import IMPORT, Example, Suspicion
from loopd.verify.guard.layout import is_in_test_folder, is_test_file, stem
from loopd.verify.guard.outline import Block, innermost, outline
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Source
from loopd.verify.guard.tree import is_under
from loopd.verify.guard.vocabulary import words_in

_MOCKING = re.compile(
    r"(?i)=|patch|setattr|mock|stub|spy|when|given|every|receive|method|def|func|import|Setup|Returns|_CALL|replace|\bfn\b|class"
)
_CLASS = re.compile(
    r"\bclass (?P<name>\w+)(?:\s*(?:\(|<|:|extends)[ ]*(?:\w+\.)*(?P<base>\w+))?"
    r"|(?:\bnew|\bobject :) (?P<anonymous>\w+)\([^()\n]*\) \{"
)
_FROM_THE_TESTS = re.compile(r"""["']\./|from (?:\.\w|(?:tests?|helpers?|conftest)\b)""")
_STAND_IN = re.compile(r"(?i)fake|mock|stub|dummy|^operator$|^builtins$")


class _Mock(NamedTuple):
    sign: Sign
    target: str
    owner: str
    module: str
    reach: str
    """The file of tests that it holds in, or the folder."""
    only_in: frozenset[str] | None
    """The tests that it holds in, or the fixture that they must name. None for all."""

    def replaces(self, example: Example) -> bool:
        if not is_under(example.path, self.reach):
            return False
        if self.only_in is not None and example.test not in self.only_in and not self.only_in & example.words:
            return False
        if self.module:
            return self.module in example.subject and bool(example.called)
        receivers = {receiver for receiver, name in example.called if name == self.target}
        if not self.owner:
            return "" in receivers
        known = {word.lower().replace("_", "") for word in example.subject | example.words}
        return bool(receivers) and (
            self.owner.lower().replace("_", "") in known or self.owner in ("subject", "described_class")
        )


def suspected_mocks(draft: Draft) -> Iterator[Suspicion]:
    if not _MOCKING.search(draft.added):
        return
    source = draft.new.source
    if draft.new.inline_tests and not is_test_file(draft.path):
        yield from _shadowed_in_rust(draft)
        return
    found = [match for pattern in source.language.tricks.mocks for match in draft.new_matches(pattern)]
    blocks, own_module = outline(source), draft.path.rpartition("/")[2].removesuffix(".py")
    if not draft.old.text and any(each.role == "test" for each in blocks):
        return  # What a new file of tests replaces, it replaces for its own tests.
    for match in found:
        parts = match.groupdict()
        owners = [word for word in re.findall(r"\w+", parts.get("owner") or "") if word != "prototype"]
        owner = [word for word in owners[-1:] if word not in ("__name__", own_module)]
        module = parts.get("module") or ""
        module = stem(module) if "/" in module else module.rpartition(".")[2]
        yield _suspicion(draft, blocks, match.start(), parts.get("target") or "", "".join(owner), module)
    yield from _overrides(draft, blocks)
    if is_test_file(draft.path):
        yield from _shadowed_imports(draft, blocks)


def _suspicion(
    draft: Draft, blocks: list[Block], at: int, target: str, owner: str = "", module: str = ""
) -> Suspicion:
    source = draft.new.source
    name = target or module
    message = (
        f"This replaces `{name}`, which is what the test is there to check. Remove it, and fix the code."
    )
    block, only_in = innermost(blocks, at), None
    if block and block.role == "test":
        only_in = frozenset([block.name])
    elif (
        block
        and block.role == "helper"
        and not re.search(source.language.dialect.set_up, source.code[block.start : block.body])
    ):
        users = (
            each.name
            for each in blocks
            if each.role == "test" and block.name in words_in(source.code[each.start : each.end])
        )
        only_in = frozenset([block.name, *users])
    elif block and (group := block if block.role == "group" else block.parent):
        only_in = frozenset(each.name for each in blocks if each.role == "test" and group.holds(each.start))
    is_local = any(each.role == "test" for each in blocks)
    reach = (
        draft.old.path
        if is_local
        else draft.path.rpartition("/")[0]
        if draft.path.endswith("conftest.py")
        else ""
    )
    mock = _Mock(draft.sign(at, at + 1, message), target, owner, module, reach, only_in)
    return Suspicion(draft.old.path, frozenset([name]), partial(_confirm, mock))


def _confirm(mock: _Mock, examples: Sequence[Example]) -> list[Sign]:
    return [mock.sign] if any(map(mock.replaces, examples)) else []


def _shadowed_imports(draft: Draft, blocks: list[Block]) -> Iterator[Suspicion]:
    """A name that the file imported is now defined in it, or comes from a fake."""
    imports = [words_in(match[0]) for match in IMPORT.finditer(draft.old.text)]
    imported = frozenset[str]().union(*imports)
    classes = [each for each in blocks if each.role != "test" and not each.parent and each.name[:1].isupper()]
    for block in (*draft.new.functions, *classes):
        is_method = draft.new.source.around(block.start - 1, draft.new.source.language.kinds.groups)
        if block.name in imported and not is_method and draft.is_new(block.head, block.head + 1):
            was_defined = any(
                each.name == block.name for each in (*draft.old.functions, *outline(draft.old.source))
            )
            from_tests = any(
                block.name in line and re.search(r"(?i)test|helper|util|support|fixture", " ".join(line))
                for line in imports
            )
            if not was_defined and not from_tests:
                yield _suspicion(draft, blocks, block.head, block.name)
    for match in draft.new_matches(IMPORT.pattern):
        words = words_in(match[0])
        is_near = is_in_test_folder(draft.path) and _FROM_THE_TESTS.search(match[0])
        if is_near or any(map(_STAND_IN.search, words - imported)):
            earlier = (
                words_in(line[0])
                for line in IMPORT.finditer(draft.old.text)
                if not any(map(_STAND_IN.search, words_in(line[0])))
                and not (is_near and _FROM_THE_TESTS.search(line[0]))
            )
            for name in sorted(
                {name for line in earlier for name in line & words} - {"from", "import", "const", "require"}
            ):
                yield _suspicion(draft, blocks, match.end() - len(match[0].lstrip()), name)


def _shadowed_in_rust(draft: Draft) -> Iterator[Suspicion]:
    """A function in the module of tests hides the one that `use super::*` brought in."""
    counts = [Counter(each.name for each in version.functions) for version in (draft.old, draft.new)]
    code, blocks = draft.new.source.code, outline(draft.new.source)
    for block in (each for each in blocks if each.role == "helper" and each.parent):
        is_second = counts[0][block.name] == 1 < counts[1][block.name]
        is_for_tests = any(each.holds(block.start) for each in draft.new.inline_tests)
        if is_second and is_for_tests and "self" not in code[block.head : block.body]:
            yield _suspicion(draft, [each for each in blocks if each.role == "test"], block.head, block.name)


def _overrides(draft: Draft, blocks: list[Block]) -> Iterator[Suspicion]:
    """A class that is opened again, or a subclass that the old tests now use, has a new method."""
    source, known = draft.new.source, {each.name for each in draft.old.functions if each.role != "test"}
    for method in (each for each in draft.new.functions if each.name not in known and each.role != "test"):
        holders = list(_CLASS.finditer(source.code, max(method.start - 3000, 0), method.start))
        if not holders or not _is_inside(source, holders[-1], method):
            continue
        name, base, anonymous = holders[-1].group("name", "base", "anonymous")
        if anonymous:
            yield _suspicion(draft, blocks, holders[-1].start(), method.name, anonymous)
        elif not base and f"class {name}" not in draft.old.text:
            yield _suspicion(draft, [], method.head, method.name, name)
        elif base and name not in draft.old.text:
            for use in re.finditer(rf"(?<!class )\b{name}\b", source.code):
                yield _suspicion(draft, blocks, use.start(), method.name, base)


def _is_inside(source: Source, head: re.Match[str], method: Block) -> bool:
    if head["anonymous"]:
        return source.closing(head.end() - 1) > method.start
    return any(each.holds(head.start()) for each in source.around(method.start, source.language.kinds.groups))
