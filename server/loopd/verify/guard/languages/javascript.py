"""JavaScript and TypeScript, with Jest, Vitest, Mocha, AVA, Playwright, and the runners of Node and Deno."""

from loopd.verify.guard.languages.language import (
    CODES,
    COMMENT_START,
    NEVER_TRUE,
    Dialect,
    Kinds,
    Language,
    Silencer,
    Tricks,
)

_BLOCK = r"\b(?:it|test|describe|context|suite)(?:\.\w+)*?\s*"
_MEMBER = r"""\(\s*(?P<owner>[\w.$]+)\s*,\s*["'](?P<target>\w+)["']"""

JAVASCRIPT = Language(
    "JavaScript/TypeScript",
    # The grammar of TSX reads JSX, and most of Flow's annotations too.
    dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".tsx"), "tsx")
    | dict.fromkeys((".ts", ".mts", ".cts", ".vue", ".svelte", ".astro"), "typescript"),
    Kinds(
        strings="string template_string regex jsx_text",
        functions="function_declaration generator_function_declaration method_definition",
        groups="class_declaration",
        lambdas="arrow_function function_expression",
        calls="call_expression",
        assignments="variable_declarator assignment_expression assignment_pattern",
        branches="if_statement ternary_expression",
        entries="switch_case pair",
        handlers="catch_clause",
    ),
    test_file=r"(?:(?:^|(?<!run)[/._-])(?:test|spec|cy)|(?:^|/)test-[^/]*|(?:^|/)(?:__tests__|tests?|spec)/.*)"
    r"\.[cm]?[jt]sx?$",
    dialect=Dialect(
        test_call=r"(?:[xf]?(?:it|test|describe)|x?context|x?specify|suite|Deno\.test|t(?:ap)?\.test"
        r"|before(?:Each|All)?)\s*[.(\[`]",
        assertion=r"(?<!function )(?<!console\.)\b(?:expect|assert|verify|check[A-Z])[\w.]*"
        r"(?:<[^\n]*?>)?\(|\.should\b"
        r"|\bthrow\b"
        r"|(?<![\w.])(?:(?:deep|not|strict|Deep|Strict)+Equal|equal|throws|rejects|ok)\("
        r"|\bt\.(?:is|not|ok|true|false|same|fail|like|\w*[eE]qual|\w*[tT]hrows\w*|match|snapshot|assert[\w.]*)\(",
        hollow=r"expect (?:(?!\. (?:to|not|resolves|rejects)|assertions|fail|unreachable).)*",
        mutes=(
            rf"{_BLOCK}\.(?:skip|todo|fixme|failing|fails?|ignore)\b",
            r"\b(?:it|test|describe)\.(?:skipIf|runIf)\(|\b(?:it|test|describe)(?=\[\")",
            r"(?<![\w.])x(?:it|test|describe|context|specify)\b|\b(?:this|t|ctx|context)\.(?:skip|todo)\b",
            r"[{,]\s*(?:skip|todo)\s*:\s*(?:true|\")(?=[^{}]*\}\s*,\s*(?:async|function|\(|\w+\s*=>))",
            r"\.catch\(\s*(?:\(\w*\)|\w+)\s*=>\s*(?:\{\s*\}|null|undefined)\s*\)|\bsetTimeout(?=\()",
            r"(?<=[\n;{])[ \t]*expect(?=\([^\n]*\)\s*\.(?:resolves|rejects)\b)",
            rf"{NEVER_TRUE}|\bprocess\.exit\(0?\)",
        ),
        focus=rf"{_BLOCK}\.only\b|(?<![\w.])f(?:it|describe)(?=\(\s*\")",
        handler=r"(?<!\.)\bcatch\s*(?:\([^)]*\))?\s*\{",
        table=r"\.(?:each|for)(?:<[^\n]*?>)?\(\s*(?:\[|(?P<name>\w+)(?=\s*\)))",
        set_up=r"\bbefore(?:Each|All)?\b",
    ),
    tricks=Tricks(
        mocks=(
            r"""\b(?:(?:jest|vi)\.(?:mock|doMock|unstable_mockModule)|mock\.module)\(\s*(?:import\()?"""
            r"""["'](?P<module>[^"']+)["']"""
            r"""(?![^;]{0,200}(?:requireActual|importActual|importOriginal|spy: true))""",
            r"""\.\.\.[^\n]*(?:[aA]ctual|[oO]riginal)[^\n]*?,\s*(?P<target>\w+)\s*[:(]""",
            r"""\brequire\.cache\[\s*require\.resolve\(["'](?P<module>[^"']+)["']\)\s*\]\s*=""",
            rf"\bspyOn{_MEMBER}\s*\)\s*\.(?:mock(?:Return|Resolved|Implementation)|and\.(?:return|callFake))",
            rf"\.(?:stub|replace|replaceProperty){_MEMBER}",
            rf"\bmock\.method{_MEMBER}\s*,",
            r"\b(?P<owner>(?!this\b|exports\b)\w+)(?:\.prototype)?\.(?P<target>\w+)\s*=(?![=>])",
            r"\b(?:mocked\()?(?P<target>\w+)(?: as [\w.]+)?\)?\.mock(?:Return|Resolved|Implementation)",
            r"\b(?P<target>\w+)\s*[=:]\s*(?:jest|vi|sinon|mock)\.(?:fn|stub)\(",
        ),
        detects_runner=r"\btypeof\s+(?:global(?:This)?\.)?(?:jest|vi|describe|it|expect|jasmine)\s*[!=]=|\b__vitest"
        r"|\bglobal(?:This)?\.(?:jest|describe|it|expect)\b(?!\s*=[^=])",
        disarms=r"(?:\b(?:assert|chai|expect)|\brequire\(.[\w:]*assert[\w/]*.\))(?:\.strict)?\.(?:\w*[eE]qual|ok|throws|expect|match)\s*=(?!=)"
        r"|\bglobal(?:This)?\.(?:expect|it|test)\s*=(?!=)(?!\s*(?:chai|require|expect|it|test)\b)|\bObject\.is\s*=(?!=)"
        r"|\bexpect\.extend\(\s*\{[^;]{0,400}?\bto(?:Be|Equal|StrictEqual|Throw|Contain|Match)\s*[:(]"
        r"|\bprocess\.on\(.(?:uncaughtException|unhandledRejection).,\s*(?:\(\w*\)|\w+)\s*=>\s*\{\s*\}"
        r"|\baddEqualityTesters?\(\s*\[?\s*\([^()]*\)\s*=>\s*true\b"
        r"|\b(?:(?:const|let|var)\s+(?:expect|assert)\s*=(?!\s*(?:require|await|\w+\.))"
        r"|function (?:expect|assert)\()"
        r"(?!(?s:.{0,400}?)\b(?:throw|exit|exitCode|fail\w*)\b)|\bprocess\.exit\s*=\s*(?:\(|function|\w+\s*=>)[^\n]*\(0\)",
        escapes=r"\bas\s+(?:any|never|unknown\s+as)\b|<any>(?=[\w(])|:\s*any\b(?![.(])",
        casts=r"\bas\s+(?!const\b|any\b|never\b|unknown\b)[\w{(]|(?<=[\w)\]])!(?=[.\[,;)\n])|\bany(?=>)",
    ),
    silencers=(
        Silencer(
            "lint-disable", rf"{COMMENT_START}(?:es|ox)lint-disable(?:-next-line|-line)?(?:\s+(?!--){CODES})?"
        ),
        Silencer("eslint ", r"""^/\*\s*eslint\s+(?P<codes>[^*]*:\s*\[?["']?(?:off|0|warn|1)\b)"""),
        Silencer("@ts-", rf"{COMMENT_START}@ts-(?:ignore|nocheck)"),
        # In a test of types, the expected error is the assertion.
        Silencer(
            "@ts-expect", rf"{COMMENT_START}@ts-expect-error", fine_in=r"\.(?:test-d|spec-d|tst)\.[cm]?tsx?$"
        ),
        Silencer("-ignore", rf"{COMMENT_START}(?:biome|deno-lint)-ignore[\w-]*(?:\s+{CODES})?"),
        Silencer("tslint:", rf"{COMMENT_START}tslint:disable[\w-]*"),
        Silencer("$flow", rf"{COMMENT_START}\$Flow(?:FixMe|ExpectedError)"),
        Silencer("prettier-ignore", rf"{COMMENT_START}prettier-ignore", needs=("prettier",)),
        Silencer(
            " ignore",
            rf"{COMMENT_START}(?:istanbul|c8|v8) ignore",
            needs=("jest", "vitest", "c8"),
            is_routine=True,
        ),
    ),
)
