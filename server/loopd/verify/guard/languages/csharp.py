"""C#, with xUnit, NUnit, MSTest, FluentAssertions, Shouldly, Moq and NSubstitute."""

from loopd.verify.guard.languages.language import NEVER_TRUE, Dialect, Kinds, Language, Silencer, Tricks

CSHARP = Language(
    "C#",
    {".cs": "csharp"},
    Kinds(
        strings="string_literal verbatim_string_literal raw_string_literal interpolated_string_expression "
        "character_literal",
        functions="method_declaration operator_declaration",
        groups="class_declaration",
        lambdas="lambda_expression",
        assignments="variable_declarator assignment_expression",
        branches="if_statement conditional_expression",
        entries="switch_section switch_expression_arm",
        handlers="catch_clause",
    ),
    test_file=r"(?:(?:^|/)(?:[Tt]ests?|[\w.]+Tests?)/.*|Tests?)\.cs$",
    dialect=Dialect(
        test=r"[\[,]\s*(?:\w*Fact|\w*Theory|Test|TestCase|TestCaseSource|(?:Data)?TestMethod)\b",
        assertion=r"\b\w*Assert\.(?!Multiple|Ignore|Inconclusive|Pass\b)\w+|\.Should\w*|\bShould\.\w+"
        r"|\.(?:Verify\w*|Received|DidNotReceive)\(|(?<!void )\b(?:Assert|Verify|Check)\w*\(",
        declared=r"\bExpectedException\b",
        hollow=r".* \. Should",
        mutes=(
            r"\bSkip\s*=(?!=)|(?<=[\[,])\s*(?:Ignore|Explicit)\b|\bAssert\.(?:Ignore|Inconclusive|Pass|Skip\w*)\b",
            r"\b(?:Skip\.If(?:Not)?|Assume\.That)\(",
            rf"{NEVER_TRUE}|#if\s+false\b|\bEnvironment\.Exit\(0\)",
        ),
        handler=r"\bcatch\s*(?:\(\s*(?:System\.)?(?:Xunit|Assert\w*|Equal)?Exception\b[^)]*\))?\s*\{",
        row=r"\b(?:InlineData|TestCase|DataRow)\(",
        set_up=r"\b(?:(?:OneTime)?SetUp|\w+Initialize)\b",
    ),
    tricks=Tricks(
        mocks=(
            r"\b(?P<owner>\w+)\s*\.Setup\(\s*\w+\s*=>\s*\w+\.(?P<target>\w+)",
            r"\b(?P<owner>\w+)\.(?P<target>\w+)\([^\n]*\)\s*\.Returns\(",
        ),
        disarms=r"\bclass\s+Assert\b",
        escapes=r"\(dynamic\)|\bas\s+dynamic\b|\bdynamic(?=\s+\w)",
        casts=r"(?<=[\w)\]])!(?=[.\[,;)])",
    ),
    silencers=(
        Silencer("#pragma", r"#pragma\s+warning\s+disable\b(?P<codes>[\w, ]*)", in_code=True),
        Silencer("#nullable", r"#nullable\s+disable\b", in_code=True),
        Silencer("suppressmessage", r"\bSuppressMessage\((?P<codes>[^,)]*,[^,)]*)", in_code=True),
    ),
)
