"""C and C++, with GoogleTest, Catch2, doctest, Boost.Test, Unity, Check, cmocka and plain `assert`."""

from loopd.verify.guard.languages.language import NEVER_TRUE, Dialect, Kinds, Language, Silencer, Tricks

C = Language(
    "C/C++",
    dict.fromkeys((".cpp", ".cc", ".cxx", ".hpp", ".hh", ".h", ".c"), "cpp"),
    Kinds(
        strings="string_literal raw_string_literal char_literal",
        functions="function_definition",
        lambdas="lambda_expression",
        assignments="init_declarator assignment_expression",
        branches="if_statement conditional_expression",
        entries="case_statement",
        handlers="catch_clause",
    ),
    test_file=r"(?:(?:^|/)(?:unit)?tests?/.*|(?:^|/)(?:test|check)[_-][^/]*|(?:^|[/_.-])(?:unit)?tests?|Tests?)"
    r"\.(?:c|cc|cpp|cxx)$",
    dialect=Dialect(
        test=r"\b(?:void|int|bool|char)\s*\*?\s*(?:test\w*|\w+_test)\s*\(",
        test_macro=r"(?m)^[ \t]*(?:(?:TYPED_|START_)?TEST(?:_[FP]|_CASE\w*)?|SCENARIO"
        r"|BOOST_\w+_TEST_CASE|Test)\s*\(",
        assertion=r"(?<!define )(?<!void )\b"
        r"(?:\w*(?:assert|ASSERT)|EXPECT|(?:BOOST_)?(?:REQUIRE|CHECK)|BOOST_TEST\b|FAIL"
        r"|ADD_FAILURE|check|expect)\w*\s*\(",
        mutes=(
            r"\b(?:GTEST_SKIP|SKIP|TEST_IGNORE\w*|TEST_PASS|skip)(?=\()|\bDISABLED(?=_)",
            rf"{NEVER_TRUE}|#\s*if\s+0\b|\b_?exit\((?:0|EXIT_SUCCESS)\)",
        ),
        handler=r"\bcatch\s*\(\s*\.\.\.\s*\)\s*\{",
        table=r"\b(?:Values|GENERATE)\(",
        set_up=r"\b[sS]etUp\w*",
    ),
    tricks=Tricks(
        mocks=(
            r"#\s*define\s+(?P<target>\w+)\(",
            r"\b(?:ON|EXPECT)_CALL\(\s*\*?(?P<owner>\w+),\s*(?P<target>\w+)",
        ),
        detects_runner=r"#\s*if(?:n?def\s+|\s+!?defined\W+)(?:UNIT_?TEST\w*|TESTING|GTEST\w*)\b",
        disarms=r"#\s*(?:define\s+NDEBUG|undef\s+(?:assert|(?:EXPECT|ASSERT)_(?:EQ|TRUE)|REQUIRE|CHECK))\b"
        r"|#\s*define\s+assert\(",
    ),
    silencers=(
        Silencer("nolint", r"NOLINT(?:NEXTLINE|BEGIN)?\b(?:\((?P<codes>[^)]*)\))?"),
        Silencer("diagnostic", r"#\s*pragma\s+(?:GCC|clang)\s+diagnostic\s+ignored", in_code=True),
        Silencer("cppcheck-", r"\bcppcheck-suppress\b"),
    ),
    has_macros=True,
)
