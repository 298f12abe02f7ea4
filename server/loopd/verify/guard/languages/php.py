"""PHP, with PHPUnit and Pest."""

from loopd.verify.guard.languages.language import NEVER_TRUE, Dialect, Kinds, Language, Silencer, Tricks

PHP = Language(
    "PHP",
    {".php": "php"},
    Kinds(
        strings="string encapsed_string heredoc nowdoc",
        functions="method_declaration function_definition",
        groups="class_declaration",
        lambdas="anonymous_function arrow_function",
        calls="function_call_expression member_call_expression",
        assignments="assignment_expression const_element",
        branches="if_statement else_if_clause conditional_expression",
        entries="case_statement match_conditional_expression array_element_initializer",
        handlers="catch_clause",
    ),
    test_file=r"Test\.php$",
    dialect=Dialect(
        test=r"(?s)\A(?!.*\b(?:private|protected)\s+function).*?(?:\bfunction\s+test|#\[[\w\\]*Test\]|@test\b)",
        test_call=r"(?:it|test|describe|beforeEach)\(",
        assertion=r"(?<!function )\b(?:assert\w*|expect\w*|shouldReceive|fail)\(",
        mutes=(
            r"\bmarkTest(?:Skipped|Incomplete)\b|->(?:skip|todo)(?=\([^\n]*\);\n)",
            r"\b(?:expectNotToPerformAssertions|DoesNotPerformAssertions)\b|#\[Requires\w+\(",
            rf"{NEVER_TRUE}|\b(?:exit|die)\(0?\)",
        ),
        focus=r"\}\)->only(?=\(\))",
        handler=r"\bcatch\s*\([^)]*(?<![A-Za-z])(?:Throwable|Exception|\w+Failed(?:Error|Exception))\b[^)]*\)\s*\{",
        table=r"\breturn\s*\[(?=\s*(?:\"_*\"\s*=>\s*)?\[)|->with\(\s*\[",
        row=r"\bTestWith\(|\byield\s+(?:\"_*\"\s*=>\s*)?\[",
        set_up=r"\b(?:setUp\w*|beforeEach)\b",
    ),
    tricks=Tricks(
        mocks=(
            r"""\$(?:this->)?(?P<owner>\w+)\s*(?:->expects\([^\n]*?\)\s*)?->(?:method|shouldReceive)\(["'](?P<target>\w+)""",
        ),
        detects_runner=r"\bPHPUNIT_\w+|\brunningUnitTests\(",
        disarms=r"\bfunction\s+assert(?:Equals|Same|True)\([^()]*\)[\s:\w]*\{\s*\}",
        escapes=r"(?<=[(,:])\s*mixed\b",
    ),
    silencers=(
        Silencer("@phpstan-ignore", r"@phpstan-ignore[\w-]*"),
        Silencer("@psalm-suppress", r"@psalm-suppress\s+(?P<codes>[\w, ]+)"),
        Silencer("phpcs:", r"\bphpcs:(?:ignore\w*|disable)"),
        Silencer("@codecoverageignore", r"@codeCoverageIgnore\w*"),
    ),
)
