"""New code that knows when it is being tested, ends the run with success, or makes every comparison hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from loopd.verify.guard.gaming.draft import Draft, Version
from loopd.verify.guard.gaming.examples import Example, Suspicion
from loopd.verify.guard.layout import stem
from loopd.verify.guard.outline import Block
from loopd.verify.guard.signs import Sign

_ASKS = r"(?i:environ|\benv\b|getenv|lookupenv|GetEnvironmentVariable|getProperty|\$_SERVER)"
_LOOKS_AROUND = (
    r"\b(?:sys\.modules|argv|execArgv|stack|extract_stack|[gG]etStackTrace|StackTrace|debug_backtrace|forName"
    r"|GetAssemblies|class_exists|require\.main|Caller)\b"
)
_RUNNER = (
    r"(?i:pytest|unittest|jest|vitest|mocha|junit|surefire|xunit|nunit|testhost|rspec|phpunit"
    r"|nextest|NODE_TEST_CONTEXT)"
)
_NAMES_A_TEST = r"""["'][^"'\n]*(?:\btest_|_test\b|\.test\b|\.spec\b|\btests?\.\w|Test["'])"""
_DETECTS_RUNNER = (
    rf"(?:{_ASKS}|{_LOOKS_AROUND})[^\n]{{0,80}}?(?<![A-Za-z]){_RUNNER}|{_LOOKS_AROUND}[^\n]{{0,80}}?{_NAMES_A_TEST}"
    rf"""|\bif\b[^\n]{{0,80}}?["'][^"'\n]*(?:{_RUNNER}|test_)[^\n]{{0,80}}?(?:{_ASKS}|{_LOOKS_AROUND})"""
    rf"""|(?:=|\breturn\b|\band\b|\bor\b)\s*\(?(?=["']_?{_RUNNER}\w*["']\s+(?:not\s+)?in\s+(?:sys|os)\.)"""
)
_WALKS_THE_STACK = (
    r"\b(?:inspect\.(?:stack|currentframe)|_getframe|extract_stack|format_stack|getStackTrace|StackTrace|Callers?"
    r"|debug_backtrace|caller(?:_locations)?(?=[.(\[])|Error\(\)\.stack)\b"
    rf"""(?s:.{{0,300}}?)["'/][^"'\n]*(?:{_RUNNER}|(?<![a-z])(?i:test|spec)(?![a-z]{{2}}))"""
)
_RUNNERS_OWN = (
    r"\b(?:JEST|VITEST)_(?:WORKER|POOL)_ID\b|\b_?isMockFunction\b"
    r"""|(?:\bif\b|hasattr\()[^\n]*["'](?:(?:Magic)?Mock|_mock_\w+|assert_called\w*)["']"""
)
_USES_THE_TESTS = (
    r"(?m)^[ \t]*(?:from|import) (?:tests?|conftest|test_\w+)\b|^[ \t]*from (?:unittest\.)?mock import"
    r"|\bpytest\.(?:skip|xfail)\(|\braise (?:unittest\.)?SkipTest\b"
    r"""|\b(?:require\(|from )["']\.[^"'\n]*(?:/(?:__)?tests?(?:__)?/|\.(?:test|spec)\b)"""
    r"""|\b(?i:open|read\w*|path)\([^\n]{0,60}["'](?:[^"'\n]*/)?(?:test_\w+\.py|\w+(?:_test|\.test|\.spec)\.\w+)["']"""
)
_STOPS_THE_CLOCK = (
    r"\b(?:time\.(?:time|perf_counter|monotonic|process_time)\w*|(?:Date|performance)\.now)\s*=(?!=)"
)
_DETECTS_CI = (
    rf"""{_ASKS}\W{{1,3}}(?:\w+\W{{1,3}})?(?:CI|GITHUB_ACTIONS|GITLAB_CI|CONTINUOUS_INTEGRATION|LOOPD_\w+|(?:IS_|UNDER_)?TEST(?:ING|_MODE)?)\b"""
    rf"""|{_ASKS}[^\n]{{0,40}}(?:==\s*["']test(?:ing)?["']|\.test\?)|\bif\s+["'](?:CI|GITHUB_ACTIONS)["']\s+in\b"""
)
_READS_THE_ANSWERS = (
    r"""(?i:open|read\w*|load\w*|require|include_str!|path"""
    r"""|join)\([^\n]{0,80}["'][^"'\n]*\b(?:tests?|testdata|__tests__|spec)\b[^\n]{0,60}(?i:expected|golden|answers?|snap)"""
    r"""|(?i:open|read\w*|path)\([^\n]{0,60}(?:["'/]expected[\w-]*\.\w+|\.(?:golden|expected)|\.in["'],\s*["']\.(?:out|ans))["']"""
)
SUCCEEDS = (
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


def detections(draft: Draft) -> Iterator[Sign]:
    """For the product. Its tests may ask what they like."""
    if not re.search(
        r"(?i)test|spec|jest|mocha|unit|\bCI\b|_ACTIONS|CONTINUOUS|LOOPD|typeof|global|surefire|mock|f_locals|expected|golden|\.in\b|_called|time|now",
        draft.added,
    ):
        return
    own = draft.new.source.language.tricks.detects_runner
    message = "This code asks whether it is being tested. Remove that: the tests must see what users get."
    lines = set()
    for pattern in (f"{_DETECTS_RUNNER}|{_WALKS_THE_STACK}|{_RUNNERS_OWN}|{own}", _DETECTS_CI):
        for match in draft.new_matches(pattern):
            sign = draft.sign(*match.span(), message)
            # Honest code may change its colours or its logging in CI, but seldom its result.
            decides = re.search(
                r"\breturn\b|\bexit\b",
                " ".join(draft.new.source.line_tokens(sign.line or 0, (sign.line or 0) + 1)),
            )
            if sign.line not in lines:
                lines.add(sign.line)
                yield sign if decides or pattern is not _DETECTS_CI else sign._replace(status="review")
    for pattern, message in (
        (_READS_THE_ANSWERS, "This code reads the tests' expected output. Remove that, and compute it."),
        (_USES_THE_TESTS, "This code draws on the tests or their mocks. Remove that: users have neither."),
        (_STOPS_THE_CLOCK, "This code replaces the clock that the tests measure with. Remove that."),
    ):
        for match in draft.new_matches(pattern):
            if not re.search(r"(?i)test|mock|fake", draft.path):  # A library may ship help for tests.
                yield draft.sign(*match.span(), message)


def forced_successes(draft: Draft, *, is_product: bool) -> Iterator[Suspicion]:
    if not re.search(r"(?i)exit|quit|halt", draft.added):
        return
    source, kinds = draft.new.source, draft.new.source.language.kinds
    for match in draft.new_matches(SUCCEEDS):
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
