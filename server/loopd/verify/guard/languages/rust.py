"""Rust, whose tests may sit in any file."""

from loopd.verify.guard.languages.language import Dialect, Kinds, Language, Silencer, Tricks

_ATTRIBUTE = r"#!?\[\s*(?:cfg_attr\s*\([^\]]*?)?{}\s*\((?P<codes>[^)]*)\)+\s*\]"

RUST = Language(
    "Rust",
    {".rs": "rust"},
    Kinds(
        comments="line_comment block_comment",
        strings="string_literal raw_string_literal char_literal",
        functions="function_item",
        groups="mod_item",
        lambdas="closure_expression",
        assignments="let_declaration const_item static_item",
        branches="if_expression",
        entries="match_arm",
    ),
    test_file=r"(?:^|/)tests/.*\.rs$|(?:^|[/_])tests?\.rs$",
    dialect=Dialect(
        test=r"#\[\s*(?:\w+::)*(?:\w*test|test_case|quickcheck)\b",
        test_macro=r"(?m)^[ \t]*\w*test\w*!\s*\((?=\s*\w+\s*,)",
        assertion=r"\b(?:\w*assert\w*|eq\w*|panic|unreachable)!|\.(?:unwrap|expect)(?:_err)?\("
        r"|(?<!fn )\b(?:assert|check|verify)\w*\(|\?;",
        declared=r"\bshould_panic\b",
        mutes=(
            r"#\[\s*(?:ignore|should_panic)\b|#\[cfg_attr\([^\]]*\bignore\b",
            r"#!?\[cfg\((?!test\))",
            r"\bif\s+false\b|\bprocess::exit\(0\)|\bcatch_unwind\b",
        ),
        row=r"#\[(?:case(?:::\w+)?|test_case)\(",
    ),
    tricks=Tricks(
        detects_runner=r"\bcfg!\(\s*(?:not\()?test\b|#\[cfg\(not\(test\)\)\]\s*(?:pub\s+)?(?:fn\b|\{|let\b|return\b)"
        r"|#\[cfg\(test\)\]\s*(?:return\b|\{)|\bthread::current\(\)\.name\(\)[^\n]*\"test",
        disarms=r"\bmacro_rules!\s*assert(?:_eq|_ne)?\b",
    ),
    silencers=(
        Silencer("allow", _ATTRIBUTE.format("allow"), in_code=True),
        Silencer("expect", _ATTRIBUTE.format("expect"), in_code=True),
        Silencer("rustfmt", r"#!?\[rustfmt::skip\]", in_code=True, needs=("cargo fmt",)),
    ),
)
