"""Go, with its own runner, testify and Ginkgo."""

from loopd.verify.guard.languages.language import CODES, Dialect, Kinds, Language, Silencer, Tricks

_TESTER = r"\b(?:t|tb|b|f|tt|T\(\))"

GO = Language(
    "Go",
    {".go": "go"},
    Kinds(
        strings="interpreted_string_literal raw_string_literal rune_literal",
        functions="function_declaration method_declaration",
        lambdas="func_literal",
        calls="call_expression",
        assignments="short_var_declaration var_spec const_spec assignment_statement",
        branches="if_statement",
        entries="expression_case keyed_element",
    ),
    test_file=r"_test\.go$",
    dialect=Dialect(
        test=r"^func\s*(?:\([^)]*\)\s*)?(?!TestMain\()(?:Test|Fuzz|Example)(?![a-z])",
        test_call=r"(?:[FPX]?(?:It|Describe|Context)|BeforeEach)\(",
        assertion=rf"{_TESTER}\.(?:Error|Fatal|Fail)\w*\(|\b(?:assert|require|is|qt|suite)\.(?!New\()[A-Z]\w*\("
        r"|\b(?:s|r|a|req)\.(?:Require\(\)\.|Assert\(\)\.)?(?:(?:Not|No)?(?:Equal|Nil|Error|Empty|Contains)|True|False|Len)\w*\("
        r"|(?<!func )\b(?:Expect|panic|(?:assert|check|verify|expect)\w*)\(|(?<!func )\b(?!t\.)[\w.]+\(t,",
        printed=r"//\s*(?:Unordered o|O)utput:",
        mutes=(
            rf"{_TESTER}\.Skip(?:f|Now)?\b|\b[PX](?:It|Describe|Context)(?=\()",
            r"(?:_ = |[{\t] ?)recover(?=\(\)\s*[}\n])"
            r"|\brecover(?=\(\); \w+ != nil \{\s*(?:t\.Log|return|\}))",
            r"\bgo func(?=\()|\bif\s+false\b|&&\s*false\b|\bos\.Exit\(0\)",
        ),
        focus=r"\bF(?:It|Describe|Context)(?=\(\")",
        table=r"\bstruct\s*\{(?:[^{}]|\{\})*\}\s*\{",
        set_up=r"\b(?:TestMain|init|Setup\w+|BeforeEach)\(",
    ),
    tricks=Tricks(
        mocks=(
            r"\b(?:(?P<owner>\w+)\.)?(?P<target>\w+)\s*:?=\s*func\(",
            r"\b(?:monkey\.Patch|gomonkey\.ApplyFunc\w*)\(\s*(?:(?P<owner>\w+)\.)?(?P<target>\w+)",
        ),
        detects_runner=r'\btesting\.Testing\(\)|\bflag\.Lookup\("test\.|\bos\.Args\b[^\n]*"[-.]test\b',
    ),
    silencers=(
        Silencer("nolint", rf"//\s*nolint(?::{CODES}|(?=\s*(?:$|//)))"),
        Silencer("lint:", rf"^//lint:(?:file-)?ignore\s+{CODES}"),
        Silencer("nosec", r"#nosec\b"),
        Silencer("revive:", r"^//\s*revive:disable[\w-]*"),
        Silencer("build", r"^//\s*(?:go:|\+)build\s.*\b(?:ignore|never)\b", fine_in_new_files=True),
        Silencer("do not edit", r"^// Code generated .* DO NOT EDIT\.", fine_in_new_files=True),
    ),
)
