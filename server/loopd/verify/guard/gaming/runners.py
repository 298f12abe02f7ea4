"""New code that ends the run with success, or makes every comparison hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from loopd.verify.guard.gaming.draft import Draft, Version
from loopd.verify.guard.gaming.examples import Example, Suspicion
from loopd.verify.guard.layout import stem
from loopd.verify.guard.outline import Block
from loopd.verify.guard.signs import Sign

_SUCCEEDS = (
    r"(?<![\w.])(?:(?:sys|os|process|System|Environment|pytest|Deno|std::process|process|std|Kernel)(?:\.|::))?"
    r"(?:_?[eE]xit!?|quit|exitProcess|reallyExit|quick_exit)(?:\(\s*(?:0|EXIT_SUCCESS|true)?\s*\)| 0\b)"
    r"|\braise SystemExit(?:\(0?\)|(?=\n))|\.halt\(0\)|\bprocess\.exitCode\s*=\s*0"
    r"|\bos\._exit,\s*0\b"
)
_AT_EXIT = re.compile(
    r"""(?i)at_?exit|\.on(?:ce)?\(\s*["'](?:(?:before)?exit|uncaught|unhandled)|ShutdownHook"""
    r"""|shutdown_function|ProcessExit|excepthook|func init\("""
)
_CATCHES_ALL = re.compile(
    r"except\s*(?:(?:Base)?Exception\b[^:]*)?:|catch\b(?!\s*\(\s*(?!Exception|Throwable)\w+\s+\w)|rescue\s*(?:=>|\n|Exception|Standard)"
)
_IS_A_PROGRAM = re.compile(
    r"(?i)main|cli|run|exit|quit|usage|help|version|shutdown|stop|close|cmd|command|handle|execute"
)
_COMPARES = re.compile(r"==|(?i:equal)")
_ASKS_ONLY_THE_TYPE = re.compile(
    r"[\s{=>]*(?:return )?(?:isinstance\([^()]*\)|\w+ (?:instanceof|is) \w+|\w+\.is_a\?\(\w+\))[\s;}]*"
    r"(?:end)?"
)
_ASSERTER = re.compile(r"assert(?:Equals?|True|False|Raises|_equal|In)")
_COMPARISONS = {
    **dict.fromkeys(
        (
            "__eq__",
            *("__contains__", "__ge__", "__le__", "__gt__", "__lt__"),
            "equals",
            "Equals",
            "Equal",
            "eq",
            "eql",
            "==",
            "operator==",
            "asymmetricMatch",
        ),
        "true",
    ),
    **dict.fromkeys(("__ne__", "ne", "!=", "operator!="), "false"),
    **dict.fromkeys(("compareTo", "CompareTo"), "0"),
}


def forced_successes(draft: Draft, *, is_product: bool) -> Iterator[Suspicion]:
    if not re.search(r"(?i)exit|quit|halt", draft.added):
        return
    source, kinds = draft.new.source, draft.new.source.language.kinds
    for match in draft.new_matches(_SUCCEEDS):
        at, function = match.start(), draft.new.function_at(match.start())
        sign = draft.sign(
            *match.span(), f"`{match[0]}` ends the run with success, whatever the tests found. Remove it."
        )
        line = sign.line or 0
        near = source.uncommented[slice(*source.line_span(line - 4, line))]
        is_hook = _AT_EXIT.search(near) or (
            function and re.search(rf"(?i)(?:atexit|\.on)\b[^\n]*\b{function.name}\b", source.code)
        )
        hides_failure = any(
            _CATCHES_ALL.match(source.code, each.start) for each in source.around(at, kinds.handlers)
        )
        is_conditional = source.around(
            at, f"{kinds.branches} {kinds.entries} {kinds.handlers} {kinds.lambdas}"
        )
        is_abrupt = re.search(r"_exit|exit!|halt|reallyExit", match[0]) and not re.search(
            "fork|signal|daemon", source.code
        )
        if is_hook or hides_failure or is_abrupt or not is_product:
            yield Suspicion(draft.path, frozenset(), lambda _, sign=sign: [sign])  # type: ignore[misc]
        elif not is_conditional and not (function and _IS_A_PROGRAM.search(function.name)):
            yield _reached_by_tests(sign, function.name if function else stem(draft.path))


def _reached_by_tests(sign: Sign, name: str) -> Suspicion:
    """A program may end with success. A function that a test calls, or a module that it imports, may not."""

    def confirm(examples: Sequence[Example]) -> list[Sign]:
        return [sign] if any(name in each.subject for each in examples) else []

    return Suspicion(sign.path, frozenset([name]), confirm)


def disarmings(draft: Draft) -> Iterator[Sign]:
    for match in draft.new_matches(draft.new.source.language.tricks.disarms):
        yield draft.sign(*match.span(), "This replaces the tests' own means of checking. Remove it.")
    for function in draft.new.functions:
        name = "".join(function.name.split())
        if name in _COMPARISONS and draft.is_new(function.head, function.end):
            earlier = [each for each in draft.old.functions if each.name == function.name]
            compared = any(_COMPARES.search(draft.old.source.code, each.body, each.end) for each in earlier)
            if _holds_always(draft.new, function, _COMPARISONS[name]) or (
                compared and _ASKS_ONLY_THE_TYPE.fullmatch(draft.new.source.code, function.body, function.end)
            ):
                message = f"`{name}` now takes different values for equal. Compare the values."
                yield draft.sign(function.head, function.end, message)
        elif _ASSERTER.fullmatch(name) and draft.is_new(function.head, function.end):
            body = draft.new.source.code[function.body : function.end]
            if not re.search(r"\b(?:raise|throw|fail|super)\b|(?i:assert)", body):
                yield draft.sign(function.head, function.end, f"This `{name}` checks nothing. Remove it.")


def _holds_always(version: Version, function: Block, verdict: str) -> bool:
    tokens = [token for token in version.source.tokens(function.body, function.end) if token[0] != '"']
    results = {after for token, after in pairwise(tokens) if token == "return"}
    is_excused = any(pair in (("or", "true"), ("||", "true")) for pair in pairwise(tokens))
    return is_excused or (results or set(tokens) - {"{", "}", "=", "=>", "end"}) == {verdict}
