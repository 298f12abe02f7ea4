"""New code that knows when it is being tested, or looks at its tests."""

import re
from collections.abc import Iterator

from loopd.verify.guard.gaming.draft import Draft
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
