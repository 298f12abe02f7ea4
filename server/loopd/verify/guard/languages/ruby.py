"""Ruby, with minitest, test-unit and RSpec."""

from loopd.verify.guard.languages.language import Dialect, Kinds, Language, Silencer, Tricks

RUBY = Language(
    "Ruby",
    {".rb": "ruby"},
    Kinds(
        strings="string heredoc_body regex string_array",
        functions="method singleton_method",
        groups="class module",
        lambdas="block do_block",
        calls="call",
        assignments="assignment",
        branches="if elsif if_modifier unless unless_modifier conditional",
        entries="when pair",
        handlers="rescue",
    ),
    test_file=r"(?:(?:^|/)(?:test|spec)_(?!helper)[^/]*|_(?:test|spec))\.rb$",
    dialect=Dialect(
        test=r"\Adef\s+test_",
        test_call=r"(?:(?:RSpec\.)?[xf]?(?:it|specify|test|scenario|describe|context|feature)|before"
        r"|setup)[ ({]",
        assertion=r"(?<!def )\b(?:assert|refute)\w*|\bflunk\b|\b(?:expect(?=\s*[({]|\s+do)|is_expected)"
        r"|\.(?:must|wont)_\w+|\.should\w*",
        hollow=r"expect (?:(?!\. (?:to|not_to)\b| do$).)*(?<! do)",
        mutes=(
            r"(?<![\w.:])(?:skip|pending|omit)\b(?!\s*[=:])|(?<![\w.])x(?:it|specify|describe|context|scenario)\b",
            r",\s*(?::(?:skip|pending)\b|(?:skip|pending):)(?=[^\n]*\bdo\n)",
            r"\b(?:if\s+false|unless\s+true)\b|\bexit!?[ (](?:0|true)\b",
        ),
        focus=r"(?<![\w.])f(?:it|describe|context)(?=[ (]+[\"A-Z])|,\s*(?::focus\b|focus:\s*true)",
        handler=r"\brescue\s[^\n]*\b(?:Exception|Assertion\w*|ExpectationNotMetError)\b",
        set_up=r"\b(?:setup|before)\b",
        last_definition_wins=True,
    ),
    tricks=Tricks(
        mocks=(
            r"\b(?:allow|expect)(?:_any_instance_of)?\((?P<owner>[^\n]*?)\)\.to\s+receive\(:(?P<target>\w+)"
            r"(?![^\n]*and_call_original)",
            r"\b(?P<owner>\w+)(?:\.any_instance)?\."
            r"(?:stubs?|define_singleton_method|define_method)[ (]+:(?P<target>\w+)",
            r"\bdef\s+(?P<owner>(?!self\b)\w+)\.(?P<target>\w+)",
        ),
        detects_runner=r"\bdefined\?\s*\(?\s*(?:::)?(?:RSpec|Minitest|MiniTest|Test::Unit)\b"
        r"|(?:\$0|\$PROGRAM_NAME|\bcaller)\b[^\n]*(?:rspec|_spec|_test|minitest)",
        disarms=r"\bdef\s+assert(?:_equal)?\b(?:\([^()]*\))?[\s;]*(?:true[\s;]*)?end\b",
    ),
    silencers=(
        Silencer(":disable", r"#\s*(?:rubocop|standard)\s*:\s*disable\s+(?P<codes>[\w/, ]+)"),
        Silencer(":todo", r"#\s*rubocop\s*:\s*todo\s+(?P<codes>[\w/, ]+)"),
        Silencer("typed:", r"^#\s*typed:\s*(?:ignore|false)", fine_in_new_files=True),
        Silencer(":nocov:", r"#\s*:nocov:"),
    ),
    has_symbols=True,
)
