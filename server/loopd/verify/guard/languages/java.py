"""Java, with JUnit, TestNG, AssertJ, Truth, Hamcrest and Mockito."""

from loopd.verify.guard.languages.language import NEVER_TRUE, Dialect, Kinds, Language, Silencer, Tricks

JAVA = Language(
    "Java",
    {".java": "java"},
    Kinds(
        comments="line_comment block_comment",
        strings="string_literal character_literal",
        functions="method_declaration",
        groups="class_declaration",
        lambdas="lambda_expression",
        assignments="variable_declarator assignment_expression",
        branches="if_statement ternary_expression",
        entries="switch_block_statement_group switch_rule",
        handlers="catch_clause",
    ),
    test_file=r"(?:(?:^|/)(?:tests?|src/\w+Test)/.*|(?:Tests?|IT|TestCase)|(?:^|/)Test[A-Z]\w*)\.java$",
    dialect=Dialect(
        test=r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|Property|Theory)\b"
        r"|\Apublic\s+void\s+test\w*\(\)",
        assertion=r"\bassert\b(?!\()|(?<!void )(?<!fun )\b"
        r"(?:assert(?!All\b|Softly\b)|verify|check[A-Z]|expect|andExpect)\w*"
        r"(?:<[^\n]*?>)?\s*[({]|\bfail\(|\bthrow\s+(?:new\s+)?Assert",
        declared=r"\bexpected(?:Exceptions)?\s*=",
        hollow=r"assertThat "
        r"(?:(?!\. (?:is|has|does|contains|matches|starts|ends|[a-z]+[A-Z])| is |equalTo).){0,60}",
        mutes=(
            r"@(?:[\w.]+\.)?(?:Disabled|Ignore)\b|\benabled\s*=\s*false|\bSkipException\b|\bAssumptions\.abort\b",
            r"@(?:[\w.]+\.)?(?:Disabled|Enabled)(?:On|If|For|In)\w+\(|\bassum(?:e|ing)[A-Z]\w*\(",
            rf"{NEVER_TRUE}|\b(?:System\.exit|exitProcess)\(0\)",
            r"\bexpected\s*=\s*(?:AssertionError|Throwable)\b",
        ),
        handler=r"\bcatch\s*\([^)]*\b(?:Assertion\w*Error|Throwable|Error|ComparisonFailure)\b[^)]*\)\s*\{",
        table=r"@(?:Csv|Value)Source\(\s*(?:\w+\s*=\s*)?[{\[]|\bStream\.of\(|\bObject\[\]\[\]\s*\{",
        set_up=r"@Before\w*|\bsetUp\b",
    ),
    tricks=Tricks(
        mocks=(
            r"\b(?:when|given|whenever)`?\(\s*(?:\(\)\s*->\s*)?(?P<owner>\w+)(?:\.|::)(?P<target>\w+)",
            r"\.when\(\s*(?P<owner>\w+)\s*\)\s*\.(?P<target>\w+)\(",
        ),
        disarms=r"\b(?:void|fun)\s+assert(?:Equals|True|False|That)\([^()]*\)\s*\{\s*\}",
    ),
    silencers=(
        Silencer(
            "@suppress",
            r"@Suppress(?:Warnings|FBWarnings|Lint)\((?P<codes>[^)]*)\)",
            in_code=True,
            is_routine=True,
        ),
        Silencer("no", r"\b(?:NOPMD|NOSONAR)\b"),
        Silencer("checkstyle", r"(?i)\bcheckstyle[:. ]\s*off\b"),
    ),
)
