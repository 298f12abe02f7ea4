"""Python, with pytest and unittest."""

from loopd.verify.guard.languages.language import CODES, Dialect, Kinds, Language, Silencer, Tricks

_BRACKETED = r"(?:\[(?P<codes>[^\]]*)\])?"
_CAUGHT = r"\b(?:AssertionError|(?:Base)?Exception)\b"

PYTHON = Language(
    "Python",
    {".py": "python", ".pyi": "python"},
    Kinds(
        strings="string",
        functions="function_definition",
        groups="class_definition",
        lambdas="lambda",
        assignments="assignment augmented_assignment default_parameter typed_default_parameter",
        branches="if_statement elif_clause conditional_expression",
        entries="case_clause pair",
        handlers="except_clause with_statement",
    ),
    test_file=r"(?:^|/)(?:test_[^/]*|(?!run_)[^/]*_test|tests?)\.py$",
    dialect=Dialect(
        test=r"(?s)\A(?!.*@[\w.]*fixture).*?\bdef\s+test",
        # A class with a base may be a TestCase, and one named as a base or mixin lends its tests.
        suite=r"class\s+(?:Test|Base|\w*(?:Mixin|Base)|\w+\s*\([^)]*(?:Test|Case|Base))",
        assertion=r"\bassert\b|(?<!def )\b_?(?:assert|check_|verify_|expect_)\w*\("
        r"|\.(?:raises|warns|deprecated_call|fail)\(|(?<![\w.])raises\(|\braise\s+Assert",
        mutes=(
            r"\bmark\.(?:skipif|xfail)\(",
            r"\bmark\.(?:skip|xfail)\b(?!\()|\bmark\.skip(?=\()",
            r"\b(?:pytest\.(?:skip|xfail|importorskip|exit)|self\.skipTest|SkipTest|expectedFailure)\b",
            r"(?:@|\bunittest\.)skip(?:If|Unless)\(",
            r"(?:@|\bunittest\.)skip\b|(?<![\w.])(?<!def )(?:skip|xfail)(?=\()",
            r"\b__test__\s*=\s*False|\bdel [tT]est\w+(?=\n)",
            r"\braises\(AssertionError",
            r"\bdef __(?:init|new)__\b",
            r"\bfor \w+ in (?:\[\]|\(\)|range\(0\)):|\bwhile False:",
            r"\bif\s+(?:False|0|not True)\s*(?::|and\b)|\bos\._exit\b|\bsys\.exit\(0?\)",
        ),
        handler=rf"\bexcept\b(?:[^:\n]*{_CAUGHT}[^:\n]*)?:|\b(?:suppress|raises)\([^()\n]*{_CAUGHT}",
        table=r"\b(?:parametrize\(\s*(?:\"_*\"|[(\[][^)\]]*[)\]])\s*,|parameterized\.expand\()"
        r"\s*(?:[\[(]|(?P<name>\w+)(?=\s*[,)]))",
        set_up=r"\b(?:set[uU]p\w*|pytestmark|__test__|__init__|__new__|pytest_\w+)\b|autouse\s*=\s*True",
        last_definition_wins=True,
    ),
    tricks=Tricks(
        mocks=(
            r"""\b(?:patch|setattr)\(\s*f?["'](?P<owner>[\w.{}]+)\.(?P<target>\w+)["'](?![^\n]*\bwraps=)""",
            r"""\b(?:patch\.object|setattr)\(\s*(?P<owner>[^,\n]+),\s*["'](?P<target>\w+)["'](?![^\n]*\bwraps=)""",
            r"\b(?P<owner>(?!self\b)\w+)\.(?P<target>\w+)(?:\.return_value|\.side_effect)?\s*=(?!=)",
            r"""\bsys\.modules(?:\[|,\s*\{?\s*|\.setdefault\()["'](?P<module>[\w.]+)["'](?!\]\s*[^=\s])""",
            r"(?m)^[ \t]*(?P<target>\w+)\s*=\s*(?:lambda\b|[\w.]*Mock\(|(?:sorted|sum|max|min|math\.\w+)$)",
        ),
        detects_runner=r"(?:\b_getframe\(\d\)|\bf_back)\.f_locals\b|\bsys\._called_from_test|\b(?:_getframe|f_back|co_name|co_filename)\b[^\n]*[\"']_?test",
        disarms=r"\b__eq__\s*=\s*lambda[^:\n]*:\s*True\b|\.(?:assert[A-Z_]\w*|raises|approx|fail)\s*=(?!=)"
        r"""|\bsetattr\([^,\n]*(?:TestCase|pytest),\s*["'](?:assert|raises|approx|fail)"""
        r"|\bbuiltins\.AssertionError\s*=|\bfailureException\s*="
        r"|\b(?:(?:TestReport|CallInfo|TestResult|_pytest)\.[\w.]+|sys\.exit)\s*=(?!=)",
        escapes=r"(?:(?<=[\w)]:)|->)\s*(?:\w+\.)?Any\b(?!\s*[\[.(])|\bcast\(\s*[\"']?(?:\w+\.)?Any\b",
        casts=r"(?<![\w.])(?:(?:typing|t)\.)?cast\(|(?<=[\[ ])(?:\w+\.)?Any(?=[\],])",
    ),
    silencers=(
        Silencer(
            "noqa", r"(?i)#\s*(?:(?:ruff|flake8)\s*[:=]\s*)?noqa\b(?::\s*(?P<codes>(?:[A-Z]+\d+[, ]*)+))?"
        ),
        Silencer("ruff:", rf"#\s*ruff:\s*(?:disable|ignore|file-ignore){_BRACKETED}"),
        Silencer("ignore", rf"#\s*(?:type|pyright|ty|pyrefly):\s*ignore\b{_BRACKETED}"),
        Silencer(
            "mypy:", r"^#\s*mypy:\s*(?P<codes>(?:ignore|disable|allow|no[-_](?!implicit)|.*=\s*[Ff]alse).*)"
        ),
        Silencer("pyright:", r"^#\s*pyright:\s*(?P<codes>basic|standard|.*=\s*(?:false|none|warning).*)"),
        Silencer("pylint:", rf"#\s*pylint:\s*(?:skip-file|disable-all|disable(?:-next)?\s*=\s*{CODES})"),
        Silencer("pyre-", rf"#\s*pyre-(?:ignore|fixme)[\w-]*{_BRACKETED}"),
        Silencer("nosec", r"#\s*nosec\b"),
        Silencer("no_type_check", r"@(?:\w+\.)?no_type_check\b", in_code=True),
        Silencer(
            "not type_checking", r"\bif not TYPE_CHECKING(?=:)", in_code=True, needs=("mypy", "pyright", "ty")
        ),
        Silencer("pragma", r"#\s*pragma:?\s*no\s*(?:cover|branch)", needs=("coverage",), is_routine=True),
        Silencer("fmt:", r"#\s*fmt:\s*(?:off|skip)", needs=("ruff format", "black")),
        Silencer("isort:", r"#\s*(?:ruff:\s*)?isort:\s*(?:off|skip\w*)", needs=("ruff", "isort")),
    ),
)
