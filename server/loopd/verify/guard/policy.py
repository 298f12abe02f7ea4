"""What the user asked the guard to watch, and to let through."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from pathspec import GitIgnoreSpec

from loopd.domain.findings import Finding, FindingKind
from loopd.domain.text import storable

KINDS = get_args(FindingKind)


@dataclass(frozen=True)
class Policy:
    commands: Sequence[str]
    """The verify command, or a goal's checks."""
    folder: str = ""
    """Where they run, relative to the root of the checkout."""
    protect: Sequence[str] = ()
    """Globs in gitignore syntax, relative to the folder."""
    allow: Sequence[str] = ()
    """Each is a kind of finding, a glob, or `kind:glob`."""
    problem_files: Collection[str] = ()
    """The files that had problems at arming, relative to the root."""
    may_be_emptied: Collection[str] = ()
    """Those of them that held nothing but problems, such as unused imports."""
    has_worker: bool = True
    """Without one, nobody can be asked to undo or explain a change."""
    finds_commands: bool = False
    """Also guard the tools and scripts that the tree at arming is configured with."""
    metric: str | None = None
    """The one of the commands that measures. Its scripts and their inputs are protected."""


class Globs:
    """Gitignore patterns that hold in one folder, matched against paths relative to the root."""

    def __init__(self, patterns: Iterable[str], folder: str = "") -> None:
        self._lines = [_from_root(pattern, folder) for pattern in patterns if pattern.strip()]
        self._spec = GitIgnoreSpec.from_lines(filter(_is_valid, self._lines))

    @classmethod
    def of_file(cls, text: str, folder: str) -> "Globs":
        return cls((line.rstrip() for line in text.split("\n") if not line.startswith("#")), folder)

    def __contains__(self, path: str) -> bool:
        return self._spec.match_file(storable(path))

    def name_a_path_in(self, folder: str) -> bool:
        return any(line.startswith((f"/{folder}/", f"/**/{folder}/")) for line in self._lines)


def glob_for(path: str, folder: str) -> str:
    """The pattern that, in this folder, matches just this path from the root."""
    relative = posixpath.relpath(f"/{path}", f"/{folder}")
    return "/" + _escaped(relative)


def _from_root(pattern: str, folder: str) -> str:
    negation, glob = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    anchored = "/" in glob.rstrip("/")
    literal_folder = _escaped(folder)
    joined = posixpath.normpath(posixpath.join(literal_folder, "" if anchored else "**", glob.lstrip("/")))
    return f"{negation}/{'**' if joined == '.' else joined}{'/' if glob.endswith('/') else ''}"


def _is_valid(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False  # Git, too, lets a malformed pattern match nothing.
    return True


class Allowance:
    def __init__(self, policy: Policy) -> None:
        self._kinds = {entry for entry in policy.allow if entry in KINDS}
        globs: dict[str, list[str]] = {kind: [] for kind in KINDS}
        for entry in policy.allow:
            kind, _, glob = entry.partition(":")
            for each in [kind] if kind in KINDS else KINDS:
                globs[each].append(glob if kind in KINDS else entry)
        self._globs = {kind: Globs(patterns, policy.folder) for kind, patterns in globs.items()}

    def covers(self, kind: FindingKind, path: str) -> bool:
        return kind in self._kinds or path in self._globs[kind]

    def applied(self, findings: Iterable[Finding]) -> list[Finding]:
        """The same findings, with those that it covers marked as allowed."""
        allowed = {"status": "allowed"}
        return [
            each.model_copy(update=allowed) if self.covers(each.kind, each.path) else each
            for each in findings
        ]


def names_file(text: str, path: str) -> bool:
    """Whether the text has the path, or a tail of it such as its base name, as a word."""
    parts = path.split("/")
    tails = "|".join(re.escape("/".join(parts[start:])) for start in range(len(parts)))
    absolute = rf"/\S*/{re.escape(path)}"
    return bool(re.search(rf"(?a)(?<![\w./-])(?:(?:\./)?(?:{tails})|{absolute})(?![\w/-]|\.\w)", text))


def _escaped(path: str) -> str:
    return re.sub(r"([*?\[\]])", r"\\\1", path)
