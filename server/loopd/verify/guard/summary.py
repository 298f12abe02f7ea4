"""What the guard watches, in a few lines for the user."""

import re
from collections.abc import Iterable, Iterator, Sequence

from loopd.domain.text import one_line
from loopd.verify.guard.languages import LANGUAGES, RUST, language_of
from loopd.verify.guard.layout import is_sample
from loopd.verify.guard.plain import plain_role
from loopd.verify.guard.policy import Policy
from loopd.verify.guard.scope import Scope

_MOST_FILES = 8


def summary(scope: Scope, policy: Policy, measuring: Sequence[str] = ()) -> list[str]:
    configuration = scope.configuration
    labels: dict[str, list[str]] = {}
    for part in configuration.trail.parts.values():
        if part.role == "commands":
            labels.setdefault(part.path, []).append(part.label)
    for use, files in configuration.files.items():
        for path in files:
            labels.setdefault(path, []).append(f"the settings of {use.tool.name}")
    lines = [f"{path}: {_listed(names)}" for path, names in list(labels.items())[:_MOST_FILES]]
    if len(labels) > _MOST_FILES:
        lines.append(f"also: {_listed(list(labels)[_MOST_FILES:])}")
    if tools := [
        tool.name for tool in configuration.tools if tool.language and (tool.files or tool.sections)
    ]:
        lines.append(f"new configuration for {_listed(tools)}")
    lines += _tests(scope)
    if measuring:
        lines.append(f"the metric's scripts and inputs: {_listed(measuring)}")
    if policy.protect:
        lines.append(f"protected: {_listed(policy.protect)}")
    if policy.allow:
        lines.append(f"allowed: {_listed(policy.allow)}")
    return [one_line(line) for line in lines] or ["only code that is added: no tests or settings were found"]


def _tests(scope: Scope) -> Iterator[str]:
    """Only what the tree has is listed."""
    files = scope.configuration.tree.base.blobs
    present = {language_of(f".{suffix}") for suffix in {path.rpartition(".")[2] for path in files}}
    tested = {language_of(path) for path in scope.test_files(files) if not is_sample(path)} | (
        present & {RUST}
    )
    if parsed := [language.name for language in LANGUAGES if language in tested]:
        yield f"tests in {_listed(parsed)}: deleted, skipped, emptied, or given other expectations"
    likely = (path for path in files if re.search("est|pec|old|nap|ixture|feature|bats", path))
    if any(map(plain_role, likely)):
        yield "test data, and tests in other languages: lines that are changed or removed go to review"
    if written := [
        language.name for language in LANGUAGES if language in present and language.kinds.functions
    ]:
        yield f"code in {_listed(written)}: new suppressions, and code that games the tests"


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:5]) + (f" and {len(distinct) - 5} more" if distinct[5:] else "")
