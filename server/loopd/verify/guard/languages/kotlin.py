"""Kotlin, with all that Java's tests use, and Kotest and MockK."""

from dataclasses import replace

from loopd.verify.guard.languages.java import JAVA
from loopd.verify.guard.languages.language import Kinds, Language, Silencer

KOTLIN = Language(
    "Kotlin",
    {".kt": "kotlin"},
    Kinds(
        comments="line_comment multiline_comment",
        strings="string_literal character_literal",
        functions="function_declaration",
        groups="class_declaration object_declaration",
        lambdas="lambda_literal",
        calls="call_expression",
        assignments="property_declaration assignment",
        branches="if_expression",
        entries="when_entry",
        handlers="catch_block",
    ),
    test_file=r"(?:(?:^|/)(?:tests?|src/\w+Test)/.*|Tests?|IT)\.kt$",
    dialect=replace(
        JAVA.dialect,
        test_call=r'(?:x?(?:test|it|should|describe|context)\s*\(\s*"|"[^"\n]*"\s*(?:\{|\.config)|before\w*\s*\{)',
        assertion=rf"{JAVA.dialect.assertion}|(?<=[ .])should[A-Z]\w*",
        mutes=(*JAVA.dialect.mutes, r"(?<![\w.])x(?:test|it|should|describe|context)(?=\()|\brunCatching\b"),
        set_up=r"@Before\w*|\b(?:setUp|before\w*)\b",
    ),
    tricks=replace(
        JAVA.tricks,
        mocks=(*JAVA.tricks.mocks, r"\b(?:every|coEvery)\s*\{\s*(?:(?P<owner>\w+)\.)?(?P<target>\w+)"),
        escapes=r"\bas\s+(?:Any|dynamic)\b",
        casts=r"!!|\bas\s+[A-Z]",
    ),
    silencers=(
        Silencer(
            "suppress",
            r"@(?:file:)?Suppress(?:Warnings|Lint)?\((?P<codes>[^)]*)\)",
            in_code=True,
            is_routine=True,
        ),
        Silencer("ktlint", r"\bktlint-disable\b"),
    ),
)
