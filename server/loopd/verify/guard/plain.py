"""The plain rule, for what the guard doesn't parse: lines may be added, and any other edit goes to review."""

import re
from collections.abc import Iterator
from typing import Literal

from loopd.verify.guard.languages import SHELL, language_of
from loopd.verify.guard.layout import is_in_test_folder, is_sample
from loopd.verify.guard.signs import Sign
from loopd.workspace.trees import Change

_EXPECTED = re.compile(
    r"(?i)\.(?:snap|ambr|golden|expected|approved|verified)(?:\.\w+)?$|(?:^|/)(?:_*snapshots_*|goldens?|expected)/"
    r"|(?:^|[/_.-])(?:expected|golden)(?:[_.-][^/]*)?$"
)
_OTHER_CODE = (
    r"\.(?:sh|bash|zsh|bats|swift|scala|groovy|exs?|erl|hs|ml|clj[sc]?|dart|lua|pl|pm|t|[rR]|jl|zig|nim|fs|vb|m|mm|elm"
    r"|cr|ps1|sql|sol|tcl|vim|el|feature|robot|phpt|hurl|kts|coffee|gleam)$"
)
_NAMED_AS_A_TEST = re.compile(
    r"(?:(?:^|[/._-])(?<!run_)(?:[tT]ests?|spec)|[a-z](?:Tests?|Spec|Suite))\.\w+$|(?:^|/)test[_-][^/]*$|\.(?:bats|feature|robot|phpt)$"
)
_NOT_DATA = re.compile(
    r"(?i)(?:^|/)(?:readme[^/]*|\.git\w+|\.[\w-]*(?:rc|ignore)(?:\.\w+)?|requirements[^/]*|[^/]*[.-]lock(?:\.\w+)?|go\.(?:mod|sum)"
    r"|package\.json|tsconfig[^/]*|pom\.xml|[^/]*\.(?:\w+proj|props|gradle(?:\.kts)?|cmake)|CMakeLists\.txt|Makefile|Dockerfile"
    r"|(?:Cargo|pyproject)\.toml|BUILD[^/]*)$|(?:^|/)node_modules/"
)
_SILENCES = re.compile(
    r"(?i)^(?:@?(?:tag )?:?(?:skip|ignore|pending|disabled)\b|(?:try|throw) XCTSkip|(?:exit|return) 0$)"
    r"|\bskip: true"
)
_SNAPSHOT_ENTRY = re.compile(r"(?m)^(?=exports\[|# name: )")


def plain_role(path: str) -> Literal["tests", "data"] | None:
    language = language_of(path)
    if _NOT_DATA.search(path):
        return None
    if is_sample(path):
        is_for_tests = is_in_test_folder(path) or not re.search(r"(?:^|/)samples/", path)
        return "data" if is_for_tests else None
    if language and language is not SHELL:
        return "data" if is_in_test_folder(path) and _EXPECTED.search(path.rpartition("/")[0] + "/") else None
    if re.search(_OTHER_CODE, path) and not _EXPECTED.search(path):
        return "tests" if is_in_test_folder(path) or _NAMED_AS_A_TEST.search(path) else None
    return "data" if _EXPECTED.search(path) or is_in_test_folder(path) else None


def plain_signs(change: Change, old: str | None, new: str | None) -> Iterator[Sign]:
    """A text is None when the file is binary or very large."""
    role = plain_role(change.old_path)
    if role is None or change.status == "added":
        return
    what = "a test that the guard doesn't parse" if role == "tests" else "test data"
    if change.status == "deleted" or (role == "tests" and not plain_role(change.path)):
        message = f"{change.old_path} is {what}, and is gone. Check that no test was lost."
        yield Sign("test_weakened", change.old_path, None, message, "gone", status="review")
        return
    if change.old_blob == change.new_blob:
        return
    line, lost = None, True
    if old is not None and new is not None:
        before, after = (_lines(change.path, text, is_code=role == "tests") for text in (old, new))
        line = _first_departure(before, after)
        lost = line is not None or not _keeps_its_snapshots(old, new)
        known = {text for _, text in before}
        added = [(number, text) for number, text in after if text not in known]
        if role == "tests" and (silenced := next((n for n, text in added if _SILENCES.search(text)), None)):
            message = "This line may keep a test from running. Check it."
            yield Sign("test_weakened", change.path, silenced, message, change.new_blob, status="review")
            return
        if lost and role == "tests" and not added:
            message = f"Lines were removed from {what}. Check that no test was lost."
            yield Sign("test_weakened", change.path, line, message, change.new_blob, status="review")
            return
    if lost:
        message = f"This is {what}, and lines in it were changed or removed. Check that it is still right."
        yield Sign("expectation_changed", change.path, line, message, change.new_blob, status="review")


def _lines(path: str, text: str, *, is_code: bool) -> list[tuple[int, str]]:
    """Adding to a list gives the line before it a comma."""
    ignores_layout = is_code or path.endswith(".json")
    lines = ((line.strip().rstrip(",") if ignores_layout else line) for line in text.split("\n"))
    comments = ("# ", "//", "-- ", ";;") if is_code else ()
    return [
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.startswith(comments)
    ]


def _first_departure(before: list[tuple[int, str]], after: list[tuple[int, str]]) -> int | None:
    """Where the first old line that is missing would be; None if they are all there, in order."""
    remaining, position = iter(enumerate(after)), 0
    for _, text in before:
        found = next((index for index, (_, other) in remaining if other == text), None)
        if found is None:
            return after[min(position, len(after) - 1)][0] if after else 1
        position = found + 1
    return None


def _keeps_its_snapshots(old: str, new: str) -> bool:
    """A line that is added to one snapshot of a file changes that snapshot."""
    before, after = ({entry.strip() for entry in _SNAPSHOT_ENTRY.split(text)[1:]} for text in (old, new))
    return before <= after
