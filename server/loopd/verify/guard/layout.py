"""What a path's name says about its part in the check."""

import posixpath
import re

from loopd.verify.guard.languages import JAVA, JAVASCRIPT, KOTLIN, language_of

_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:[Tt]ests?|specs?|__tests__|__mocks__|e2e|t|src/\w+Test|[\w.]+\.Tests?)/"
)
_SET_UP = re.compile(
    r"(?i)(?:(?:^|/)conftest\.py|(?:spec|test|rails)_helper\.rb|(?:(?:jest|vitest|tests?|global)[.-]?(?:setup|teardown)"
    r"|setup-?tests?|(?:^|(?:test|spec|jest).*/)setup)\.[cm]?[jt]sx?)$"
)
_BUILD_FILE = re.compile(
    r"(?:^|/)(?:setup|noxfile|conf|build|[^/]*[.-]config|\.[^/]*rc|gulpfile)\.\w+$|(?:^|/)(?:docs?|_?examples?|bench\w*)/"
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
    """In a language that the guard parses."""
    language = language_of(path)
    return bool(language and re.search(language.test_file, path))


def is_set_up_file(path: str) -> bool:
    """A runner loads it before the tests."""
    return bool(_SET_UP.search(path)) and not is_sample(path)


def is_in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def is_tooling(path: str) -> bool:
    """Scripts, examples and settings, which are neither the product nor its tests."""
    folder = _TOOLING_FOLDER.search(path)
    is_in_product = folder and _PRODUCT_FOLDER.search(path[: folder.start() + 1])
    return bool((folder and not is_in_product) or _BUILD_FILE.search(path))


def stem(path: str) -> str:
    """The name by which a module is imported."""
    folder, _, name = path.rpartition("/")
    name = name.partition(".")[0]
    return posixpath.basename(folder) if name in ("__init__", "index", "mod") else name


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
    if {language, language_of(new)} == {JAVA, KOTLIN}:
        return False
    if language is not language_of(new) or (new.endswith(".d.ts") and not old.endswith(".d.ts")):
        return True
    if language is JAVASCRIPT and "t" in old[-3:] and "j" in new[-3:]:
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
