"""What the guard must be told of a language. Each module beside this one fills it in."""

from dataclasses import dataclass, field

NEVER = "(?!)"


@dataclass(frozen=True)
class Kinds:
    """The grammar's names for its nodes, separated by spaces."""

    comments: str = "comment"
    strings: str = ""
    functions: str = ""
    groups: str = ""
    """Classes and modules."""
    lambdas: str = ""
    calls: str = ""
    assignments: str = ""
    branches: str = ""
    """Each has a condition, and what follows if that holds."""
    entries: str = ""
    """The arms of a switch, and the pairs of a map."""
    handlers: str = ""
    """Each catches an exception."""


@dataclass(frozen=True)
class Dialect:
    """How tests are written. The patterns see code without comments, and with each string as `"___"`."""

    test: str = NEVER
    """Searched for in a function's annotations and signature."""
    suite: str = ""
    """Searched for in a class's signature. The tests of any other class don't run."""
    test_call: str = ""
    """The start of a call that declares a test, a group of tests or their set-up."""
    test_macro: str = NEVER
    """The same for a macro with a block after it, which no grammar can know."""
    assertion: str = NEVER
    declared: str = NEVER
    """An assertion among a test's annotations."""
    printed: str = NEVER
    """A comment that starts the output that the test must print."""
    hollow: str = NEVER
    """An assertion that lacks its second half, matched against its tokens joined by spaces."""
    mutes: tuple[str, ...] = ()
    """Each keeps the test, group or file around it from failing. A match that ends in `(` has arguments."""
    focus: str = NEVER
    handler: str = NEVER
    """Opens a block that would catch a failed assertion."""
    table: str = NEVER
    """Ends at the bracket that opens a table of cases, or with the `name` of one."""
    row: str = NEVER
    """Ends at the bracket that opens one case."""
    set_up: str = NEVER
    """Searched for in the annotations and signature of a helper that runs before every test."""
    last_definition_wins: bool = False


@dataclass(frozen=True)
class Tricks:
    """Ways to game a check. The patterns see code without comments, but with its strings."""

    mocks: tuple[str, ...] = ()
    """Each replaces a `target`, perhaps of an `owner`, or a whole `module`."""
    detects_runner: str = NEVER
    """What the patterns for every language, in `gaming/`, don't cover."""
    disarms: str = NEVER
    """Replaces the assertions themselves, or makes all values equal."""
    escapes: str = NEVER
    """Switches the type checker off for a value."""
    casts: str = NEVER
    """Tells the type checker what to believe, which honest code does too."""


@dataclass(frozen=True)
class Silencer:
    """A comment or an attribute that silences a tool."""

    clue: str
    """Lower-case text that every match holds."""
    pattern: str
    """Its group `codes` lists what is silenced; without codes, everything is."""
    in_code: bool = False
    needs: tuple[str, ...] = ()
    """It counts only when verify reaches one of these tools."""
    fine_in: str = NEVER
    """A pattern for paths."""
    fine_in_new_files: bool = False
    is_routine: bool = False
    """It quiets a warning or a measure that few checks fail on."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    grammars: dict[str, str]
    """ast-grep's name for the grammar, by suffix. The first serves a file that has no suffix."""
    kinds: Kinds
    test_file: str = NEVER
    dialect: Dialect = field(default_factory=Dialect)
    tricks: Tricks = field(default_factory=Tricks)
    silencers: tuple[Silencer, ...] = ()
    has_symbols: bool = False
    """`:name` is a value."""
    has_macros: bool = False
    """Valid code may not fit the grammar, so only unclosed brackets make a file unreadable."""


CODES = r"(?P<codes>[\w@/-]+(?:[ \t]*,[ \t]*[\w@/-]+)*)"
COMMENT_START = r"^(?://+|/\*+)[\s*]*"
NEVER_TRUE = r"\bif\s*\(\s*(?:false|0)\s*\)|\bfalse(?=\s*&&)|\bwhile\s*\(false\)(?=\s*\{)"
