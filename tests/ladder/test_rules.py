"""Finding fixes in a diff, and applying and judging a rule, without a server."""

import asyncio
import difflib

import pytest

from loopd.domain.loops.lessons import Lesson, Place, VerifiedFix
from loopd.domain.problems import TEST_FAILED, Problem
from loopd.verify.rules import trying
from loopd.verify.rules.fixes import fixes_in
from loopd.verify.rules.kinds import LANGUAGES, kind_of
from loopd.verify.rules.rewriting import answer
from loopd.verify.rules.trying import RuleError, Target, require_reproduced, run_rule

CALL = "rule: {pattern: old($$$A)}\nfix: new($$$A)"
UNPREFIX = (
    "rule: {kind: string_start, regex: ^u, pattern: $S}\n"
    "transform: {QUOTE: 'substring($S, startChar=1)'}\nfix: $QUOTE"
)
GUARDED = "rule: {pattern: run($A)}\nfix: |\n  with lock:\n      run($A)\n"
LESSON = Lesson(name="M100", language="Python")


def applied(rule, text="", places=(), language="Python"):
    return answer({"rule": rule, "name": "fix", "language": language, "files": [(text, places)]})


@pytest.mark.parametrize(
    ("rule", "text", "places", "expected"),
    [
        (CALL, "old(1)\nold(2)\n", [(2, 1)], "old(1)\nnew(2)\n"),
        (CALL, "old(1) + old(2)", [(1, 10)], "old(1) + new(2)"),
        (CALL, "old(1) + old(2)", [(1, None)], "new(1) + new(2)"),
        (CALL, "old(old(1))", [(1, 5)], "old(new(1))"),
        (CALL, "old(old(1), 2)", [(1, 1), (1, 5)], "new(new(1), 2)"),
        (CALL, "old(\n  old(1))", [(2, None)], "old(\n  new(1))"),
        (CALL, "old(1,  # why\n    2)", [(2, 5)], "new(1,  # why\n    2)"),
        (CALL, "old()", [(1, 1)], "new()"),
        (CALL, "old(1)\nx = 'old(2)'\n", [(2, 6), (9, 1)], "old(1)\nx = 'old(2)'\n"),
        (CALL, "\ufeffé = '🙂'; old('$A')\r\n", [(1, 12)], "\ufeffé = '🙂'; new('$A')\r\n"),
        (UNPREFIX, "a = u'x' + u\"y\"", [(1, 5), (1, 12)], "a = 'x' + \"y\""),
        (
            GUARDED,
            "if a:\r\n  run([\r\n  ])\r\n",
            [(2, 3)],
            "if a:\r\n  with lock:\r\n      run([\r\n      ])\r\n",
        ),
        (f"{CALL}\n---\nrule: {{pattern: x}}\nfix: y", "old(1)\nx", [(1, 1), (2, 1)], "new(1)\ny"),
        (f"id: mine\nlanguage: py\n{CALL}", "old(1)", [(1, 1)], "new(1)"),
    ],
)
def test_a_rule_changes_only_the_reported_places(rule, text, places, expected):
    assert applied(rule, text, places)["texts"] == [expected]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("", "no `rule`"),
        ("Replace old with new.", "no `rule`"),
        ("rule: [", "not YAML"),
        ("rule: !!python/object/apply:os.getpid []", "not YAML"),
        ("rule: {pattern: old()}", "needs a `fix`"),
        ("rule: {patern: old()}\nfix: x", "unknown field `patern`"),
        ("rule: {kind: call, regex: (}\nfix: x", "unclosed group"),
        ("rule: {matches: a}\nutils: {a: {matches: a}}\nfix: x", "cyclic"),
    ],
)
def test_an_invalid_rule_is_rejected_with_the_cause(rule, reason):
    assert reason in applied(rule)["error"]


def test_ast_grep_knows_every_language_that_is_learned_in():
    for language in set(LANGUAGES.values()):
        assert applied("rule: {kind: ERROR}\nfix: x", language=language)["texts"] == [""]


def test_a_slow_rule_is_ended_while_the_server_goes_on(monkeypatch):
    monkeypatch.setattr(trying, "LEAST_SECONDS", 1)
    rule = "{regex: never}"
    for _ in range(4):
        rule = f"{{inside: {{stopBy: end, has: {{stopBy: end, all: [{rule}]}}}}}}"
    slow = f"rule: {{kind: call, all: [{rule}]}}\nfix: x"

    async def run():
        running = asyncio.create_task(run_rule(slow, LESSON, [Target("old(1)\n" * 300, [])], "test"))
        assert not (await asyncio.wait([running], timeout=0.3))[0]
        await running

    with pytest.raises(RuleError, match="too slow"):
        asyncio.run(run())


@pytest.mark.parametrize(
    ("results", "reason"),
    [
        (["new(a, b)", "new(a,b)", "new(\n  a, b\n)", "old(a, b)"], None),
        (["new(a, b)"] * 3 + ["new(b, a)"], r"f.py:2. The worker wrote `new\(a, b\)`.*gives `new\(b, a\)`"),
        (["new(a, b)"] * 2 + ["old(a, b)"] * 2, "only 2 of the 4"),
        (["old(a, b)"] * 4, "matches nothing"),
    ],
)
def test_a_rule_must_reproduce_three_fixes_and_contradict_none(results, reason):
    fix = VerifiedFix(path="f.py", line=2, old="old(a, b)", new="new(a, b)", message="", blob="", places=[])
    arguments = [fix] * 4, ["x\nold(a, b)\ny"] * 4, [f"x\n{result}\ny" for result in results]
    if reason is None:
        require_reproduced(*arguments)
    else:
        with pytest.raises(RuleError, match=reason):
            require_reproduced(*arguments)


def at(*lines, rule="M100"):
    return [Problem("f.py", line, 1, rule, "wrong") for line in lines]


@pytest.mark.parametrize(
    ("old", "new", "before", "after", "expected"),
    [
        ("a b c", "A B c", at(1, 2), [], [(1, "a", "A"), (2, "b", "B")]),
        ("a b c", "A B c", at(1, 2), at(2), [(1, "a", "A")]),
        ("a b c", "A B c", at(1, 2) + at(2, rule="M200"), [], [(1, "a", "A")]),
        ("a b c", "a c", at(2), [], [(2, "b", "")]),
        ("a b c d", "A b C d", at(1), [], [(1, "a b c", "A b C")]),
        ("a b c", "a B c", at(1), [], [(1, "a b", "a B")]),
        ("a b c", "a new b c", at(2), [], [(2, "b", "new b")]),
        ("a b c d e f g h i j", "new a b c d e f g h i J", at(10), [], [(10, "j", "J")]),
        ("a b c d e f g h i j", "new a b c d e f g h i J", at(10), at(11), []),
        ("a b c", "a b c", at(1), [], []),
    ],
)
def test_a_fix_is_an_edit_that_removed_problems_of_one_kind(old, new, before, after, expected):
    diff = "\n".join(difflib.unified_diff(old.split(), new.split(), "a", "b", lineterm=""))
    found = [fix for _, fix in fixes_in("f.py", "", "\n".join(old.split()), diff, before, after)]
    assert [(fix.line, " ".join(fix.old.split()), " ".join(fix.new.split())) for fix in found] == expected
    assert all(fix.places == [Place(fix.line, 1)] for fix in found)


@pytest.mark.parametrize(
    ("problem", "key"),
    [
        (Problem("a.py", 1, 1, "F401", "`os` is unused"), "Python F401"),
        (Problem("a.go", 1, 2, "", 'the name "x" has 3 parts'), "Go the name … has … parts"),
        (Problem("a.tsx", 1, None, "", "const a = old(1)"), "Tsx the reported problem"),
        (Problem("a.txt", 1, 1, "E1", "wrong"), None),
        (Problem("a.py", None, None, "", "would reformat"), None),
        (Problem("test_a.py", 1, None, TEST_FAILED, "test_a"), None),
    ],
)
def test_kinds_of_problem(problem, key):
    kind = kind_of(problem)
    assert (kind and kind.key) == key
