"""How tests assert, and how they are silenced, in each language.

The patterns see code without comments, and with each string turned into `"___"`.
"""

from dataclasses import dataclass

from loopd.verify.guard.source import GO, JAVASCRIPT, PYTHON, RUST, Language


@dataclass(frozen=True)
class Dialect:
    assertion: str
    hollow: str
    """An assertion that can't fail, matched against its tokens joined by spaces."""
    vague: str
    """An assertion that nearly any value passes, searched for in the same tokens."""
    mutes: tuple[str, ...]
    """Each keeps the test, group or file around it from failing. A match that ends in `(` has arguments."""
    clues: tuple[str, ...]
    """The line on which a mute starts holds one of these."""
    table: str
    """Ends at the bracket that opens a table of cases, or with the `name` of one."""
    set_up: str
    """The names of helpers that run before every test."""
    focus: str = "(?!)"
    handler: str = "(?!)"
    """Opens a block that would catch a failed assertion."""


_SAME_TWICE = r"(?P<same>.+) (?:= = (?:= )?|is |\. to(?:Be|Equal|StrictEqual) )?(?P=same)"

DIALECTS: dict[Language, Dialect] = {
    PYTHON: Dialect(
        assertion=r"\bassert\b|\b_?(?:assert|check_|verify_|expect_)\w*\("
        r"|\.(?:raises|warns|fail)\(|\braise\s+Assert",
        hollow=rf"assert\w* (?:(?:True|[1-9]\d*|not False)(?: \".*)?"
        rf"|True or .*|.* or (?:True|1)(?: (?:f )?\".*)?|{_SAME_TWICE})",
        vague=r"is not None$|^assert(?:IsNotNone|IsInstance| isinstance| callable)\b"
        r"|raises (?:Base)?Exception",
        mutes=(
            r"\bmark\.(?:skipif|xfail)\(",
            r"\bmark\.(?:skip|xfail)\b(?!\()|\bmark\.skip(?=\()",
            r"\b(?:pytest\.(?:skip|xfail|importorskip|exit)|self\.skipTest|SkipTest|expectedFailure)\b",
            r"(?:@|\bunittest\.)skip(?:If|Unless)\(",
            r"(?:@|\bunittest\.)skip\b|(?<![\w.])(?<!def )(?:skip|xfail)(?=\()",
            r"\b__test__\s*=\s*False|\bdel [tT]est\w+(?=\n)",
            r"\braises\(AssertionError",
            r"\bdef __(?:init|new)__\b",
            r"\bif\s+(?:False|0|not True)\s*:|\bos\._exit\b|\bsys\.exit\(0?\)",
        ),
        clues=(
            "mark.",
            "kip",
            "xfail",
            "exit",
            "expectedF",
            "__test__",
            "except",
            "suppress",
            "raises(",
            "if ",
            "del ",
            "def __",
            "class ",
        ),
        table=r"\bparametrize\(\s*(?:\"_*\"|[(\[][^)\]]*[)\]])\s*,\s*(?:[\[(]|(?P<name>\w+)(?=\s*[,)]))",
        set_up=r"set[uU]p\w*|pytestmark|__test__|__init__|__new__",
        handler=r"\bexcept\b(?:[^:\n]*\b(?:AssertionError|(?:Base)?Exception)\b[^:\n]*)?:"
        r"|\b(?:suppress|raises)\([^()\n]*\b(?:AssertionError|(?:Base)?Exception)\b",
    ),
    JAVASCRIPT: Dialect(
        assertion=r"\b(?:expect|assert|verify|check[A-Z])[\w.]*(?:<[^>\n]*>)?\(|\.should\b|\bthrow\b"
        r"|(?<![\w.])(?:(?:deep|not|strict|Deep|Strict)+Equal|equal|throws|rejects)\("
        r"|\bt\.(?:is|not|ok|true|false|\w*[eE]qual|throws\w*|match|snapshot|assert[\w.]*)\(",
        hollow=rf"(?:expect|assert(?: \. \w+)?) (?:(?:true|1)(?: \. toBe\w*(?: true)?)?|{_SAME_TWICE})"
        r"|expect (?:(?!\. (?:to|not|resolves|rejects)|assertions|fail|unreachable).)*",
        vague=r"\. (?:toBeDefined|toBeTruthy|anything|not \. toBe(?:Null|Undefined))$|^assert \. ok\b",
        mutes=(
            r"\b(?:it|test|describe|context|suite)(?:\.\w+)*?\s*\.(?:skip|todo|fixme|failing|fails?|ignore)\b",
            r"\b(?:it|test|describe)\.(?:skipIf|runIf)\(|\b(?:it|test|describe)(?=\[\")",
            r"(?<![\w.])x(?:it|test|describe|context|specify)\b|\b(?:this|t|ctx|context)\.(?:skip|todo)\b",
            r"[{,]\s*(?:skip|todo)\s*:\s*(?:true|\")(?=[^{}]*\}\s*,\s*(?:async|function|\(|\w+\s*=>))",
            r"\bif\s*\(\s*(?:false|0)\s*\)|\bprocess\.exit\(0?\)",
        ),
        clues=(
            "it.",
            "it[",
            "test",
            "describe",
            "context",
            "suite",
            "xit",
            "xspecify",
            "skip",
            "todo",
            "catch",
            "if",
            "exit",
        ),
        table=r"\.(?:each|for)\(\s*(?:\[|(?P<name>\w+)(?=\s*\)))",
        set_up=r"beforeEach",
        handler=r"(?<!\.)\bcatch\s*(?:\([^)]*\))?\s*\{",
        focus=r"\b(?:it|test|describe|context|suite)(?:\.\w+)*?\s*\.only\b|(?<![\w.])f(?:it|describe)(?=\(\s*\")",
    ),
    GO: Dialect(
        assertion=r"\b(?:t|tb|b|f|tt)\.(?:Error|Fatal|Fail)\w*\(|\b(?:assert|require|is|qt|s|suite)\.[A-Z]\w*\("
        r"|\b(?:Expect|panic|(?:assert|check|verify|expect)\w*)\(|\b(?!t\.)[\w.]+\(t,",
        hollow=rf"\w+ \. (?:True t true|False t false|Equal t {_SAME_TWICE})",
        vague=r"^\w+ \. Not(?:Nil|Empty|Zero)\b",
        mutes=(r"\b(?:t|tb|b|f|tt|T\(\))\.Skip(?:f|Now)?\b", r"\bif\s+false\b|&&\s*false\b|\bos\.Exit\(0\)"),
        clues=("Skip", "false", "Exit"),
        table=r"\bstruct\s*\{[^{}]*\}\s*\{",
        set_up=r"TestMain|init|Setup\w+",
    ),
    RUST: Dialect(
        assertion=r"\b(?:\w*assert\w*|panic|unreachable)!|\.(?:unwrap|expect)(?:_err)?\(|\b(?:assert|check|verify)\w*\(|\?;",
        hollow=rf"assert\w* ! (?:true(?: .*)?|.* \| \| true|{_SAME_TWICE})",
        vague=r"\. is_(?:some|ok)$",
        mutes=(
            r"#\[\s*(?:ignore|should_panic)\b|#\[cfg_attr\([^\]]*\bignore\b",
            r"#!?\[cfg\((?!test\))",
            r"\bif\s+false\b|\bprocess::exit\(0\)",
        ),
        clues=("#[", "#![", "false", "exit"),
        table="(?!)",
        set_up="(?!)",
    ),
}
