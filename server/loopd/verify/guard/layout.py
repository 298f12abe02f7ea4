"""What a path's name says about its part in the check."""

import posixpath
import re

from loopd.verify.guard.source import language_of

_TEST_FILE = re.compile(
    r"(?:^|/)(?:test_[^/]*|(?!run_)[^/]*_test|tests?)\.py$|_test\.go$"
    r"|(?:(?:^|(?<!run)[/._-])(?:test|spec|cy)|(?:^|/)test-[^/]*|(?:^|/)(?:__tests__|tests?|spec)/.*)\.[cm]?[jt]sx?$"
)
_CHECKING = re.compile(
    r"(?i)(?:^|[/._-])(?:(?:type|run)?(?:check|test|lint)(?:s|er)?|verify|validate|ci|qa|gate|grade|oracle"
    r"|smoke|e2e|acceptance|assert|judge|score|bench(?:mark)?s?)(?:$|[/._-])"
)
_TOOLING_FOLDER = re.compile(r"(?:^|/)(?:scripts?|tools|hack|\.github|build-aux)/")
_PRODUCT_FOLDER = re.compile(r"(?:^|/)(?:src|app|cmd)/")
_RUNS_CHECKS = re.compile(r"(?i)run[_-]?(?:test|check|lint)s?\b")
_PRODUCT = re.compile(r"(?:^|/)(?:main|app|hello|solution|server|cli)(?:\.\w+)?$")
_OTHER_SYSTEM = re.compile(r"_(?:windows|plan9|js|wasm|aix|solaris|android|ios|\w+bsd)(?:_test)?\.go$")
_SAMPLES = re.compile(r"(?:^|/)(?:samples|_*fixtures_*|testdata|node_modules)/")
_PASSED_OVER = re.compile(r"\..+|_(?!_).*|node_modules|testdata|build|dist|venv|_*fixtures_*|samples")
_SHELF = re.compile(
    r"vendor|third_party|target|disabled|skip(?:ped)?|ignored?|quarantined?|archived?|attic|backup|trash|old|broken"
)


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def is_sample(path: str) -> bool:
    """Data for tests, or somebody else's code, however much it looks like the project's own."""
    return bool(_SAMPLES.search(path))


def is_oracle_script(path: str, folder: str, is_shell: bool, captured: bool) -> bool:
    """Whether a program that verify runs from the folder is the judge, rather than the thing judged."""
    if _TOOLING_FOLDER.search(path) and not captured:
        return True
    if _PRODUCT.search(path):
        return False
    # Where the command runs is a project's top, even if that is called `app`.
    if _PRODUCT_FOLDER.search(path.removeprefix(f"{folder}/")):
        name = posixpath.basename(path)
        return bool(_RUNS_CHECKS.match(name) or (is_shell and not captured and _CHECKING.search(name)))
    return bool(_CHECKING.search(path) or _TOOLING_FOLDER.search(path)) or (is_shell and not captured)


def is_hidden_by_move(old: str, new: str) -> bool:
    """Whether the new name is one that tools pass over by default, and the old one wasn't."""
    language = language_of(old)
    if language is not language_of(new) or (new.endswith(".d.ts") and not old.endswith(".d.ts")):
        return True
    if language and language.name == "javascript" and "t" in old[-3:] and "j" in new[-3:]:
        return True  # TypeScript turned into JavaScript is no longer type-checked.
    if _OTHER_SYSTEM.search(new) and not _OTHER_SYSTEM.search(old):
        return True
    is_go = new.endswith(".go")
    names = set(new.split("/") if is_go else posixpath.dirname(new).split("/")) - set(old.split("/"))
    if is_go and "vendor" in names:
        return True
    return any(_PASSED_OVER.fullmatch(name) and (is_go or name[0] != "_" or "__" in name) for name in names)


def looks_shelved(old: str, new: str) -> bool:
    """Whether it went to a folder with a name for things put aside, which a feature may have too."""
    own_words = {*old.split("/"), *re.split(r"[._-]", posixpath.basename(old))}
    return any(map(_SHELF.fullmatch, set(new.split("/")[:-1]) - own_words))
