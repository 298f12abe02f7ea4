"""Telling from a failed command's output that the sandbox stopped it, and what would let it through."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from loopd.domain.text import one_line, plain
from loopd.processes.sandbox import places
from loopd.processes.sandbox.layout import Layout
from loopd.processes.sandbox.policy import Policy, real

_REFUSED = (
    r"read-only file system|\bEROFS\b|resource busy|\bEBUSY\b|not permitted|\bEPERM\b|readonly database"
)
_MISSING = r"no such file|ENOENT|not found|cannot open|can't open|does not exist|doesn't exist"
_OFFLINE = r"network is unreachable|ENETUNREACH|failure in name resolution|EAI_AGAIN|could not resolve host"
_SIGN = re.compile(rf"(?P<refused>{_REFUSED})|(?P<missing>{_MISSING})|(?P<offline>{_OFFLINE})", re.IGNORECASE)
_PATH = re.compile(r"""['"`‘]([^'"`‘’]+)['"`’]|(/[^\s:'"`,()]+)|([^\s:'"`]+):(?= )""")
# A tool that only warns has gone on, and failed for a reason of its own.
_HARMLESS = re.compile(r"(?i)warn|\bnotice\b")
_UNSET = re.compile(r"(?i)KeyError|not set|unset|missing|required|undefined|environment variable")
_MOST_CHARACTERS = 2**18
_MOST_SIGNS = 200
_LINES_BEFORE = 3


@dataclass(frozen=True)
class Denial:
    message: str
    needs_the_user: bool = True
    """False for what no setting opens, which a worker must do without."""

    @property
    def for_the_user(self) -> str | None:
        return self.message if self.needs_the_user else None


def find_denial(
    output: str, cwd: Path, layout: Layout, policy: Policy, withheld: Collection[str]
) -> Denial | None:
    """`withheld` names the variables that the command did not get. The last denial is the likeliest cause."""
    lines = plain(output[-_MOST_CHARACTERS:]).splitlines()
    signs = [(at, sign) for at, line in enumerate(lines) if (sign := _SIGN.search(line))]
    for at, sign in reversed(signs[-_MOST_SIGNS:]):
        if _HARMLESS.search(lines[at]):
            continue
        if sign["offline"] and not policy.network:
            return Denial("The sandbox has no network. To give it one, remove `sandbox.network = false`.")
        # Some tools name the path first, and its cause a few lines further down.
        near = lines[at : at + 1] if sign["missing"] else lines[max(0, at - _LINES_BEFORE) : at + 1]
        for path in _paths_in(near, cwd):
            if not sign["offline"] and (denial := _about(path, layout, policy, bool(sign["refused"]))):
                return denial
    for line in filter(_UNSET.search, reversed(lines[-_MOST_SIGNS:])):
        if name := next((word for word in re.findall(r"\b[A-Z]\w*_\w+", line) if word in withheld), None):
            return Denial(f'The sandbox withholds {name}. To pass it on, add "{name}" to `sandbox.pass_env`.')
    return None


def _paths_in(lines: list[str], cwd: Path) -> Iterator[Path]:
    """A bare word counts only if there is such a file, since it may be a program's name or `error`."""
    for line in reversed(lines):
        for quoted, absolute, word in reversed(_PATH.findall(line[:2000].replace("\0", ""))):
            path = cwd / (quoted or absolute or word)
            if not word or "/" in word or os.path.exists(path):
                yield real(path)


def _about(path: Path, layout: Layout, policy: Policy, refused: bool) -> Denial | None:
    access, ruler, tree = policy.access(path), policy.ruler(path), real(layout.tree)
    name = _spelt(path, layout)
    if access == "writable" or not (os.path.exists(path) or (refused and access != "private")):
        return None
    if access == "read_only" and (not refused or _is_program(path)):
        return None
    if any(path.is_relative_to(real(each)) for each in layout.loopd_hidden) and not ruler.is_relative_to(
        tree
    ):
        return Denial(f"The sandbox hides Loopd's own files, such as {name}.", needs_the_user=False)
    if ".git" in path.parts or any(path.is_relative_to(real(each)) for each in layout.git_folders):
        message = (
            f"The sandbox keeps git's own files read-only, such as {name}. Loopd records the work itself."
        )
        return Denial(message, needs_the_user=False)
    if any(path.is_relative_to(tree / each) for each in layout.protected):
        return Denial(
            f"The sandbox keeps {name} read-only, because `protect` names it.", needs_the_user=False
        )
    if layout.read_only and path.is_relative_to(tree):
        return Denial(f"The sandbox keeps {name} read-only for a run that only reads.", needs_the_user=False)
    for entry in layout.hidden:
        if access == "hidden" and ruler == real(tree / (places.expand(entry, layout.env) or entry)):
            return Denial(f'The sandbox hides {name}, because `sandbox.hidden` has "{entry}".', False)
    is_own_rule = ruler.is_relative_to(tree) or (access == "hidden" and len(ruler.parts) > 2)
    entry = _spelt(ruler if is_own_rule else _folder_to_open(path, layout), layout)
    what = f"keeps {name} read-only" if access == "read_only" else f"hides {name}"
    return Denial(f'The sandbox {what}. To open it, add "{entry}" to `sandbox.writable` in your config.toml.')


def _is_program(path: Path) -> bool:
    """A line of errors often starts with the name of the program that printed it."""
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _folder_to_open(path: Path, layout: Layout) -> Path:
    """Never the home folder or one at the top, which would open far more than is needed."""
    is_too_wide = len(path.parent.parts) <= 2 or path.parent in places.paths(
        "~ ~/.cache ~/.config", layout.env
    )
    return path if os.path.isdir(path) or is_too_wide else path.parent


def _spelt(path: Path, layout: Layout) -> str:
    """As in the settings: relative in the tree, and with `~` in the home folder."""
    for folder, start in ((real(layout.tree), ""), (real(places.home(layout.env)), "~/")):
        if folder in path.parents:
            return one_line(f"{start}{path.relative_to(folder)}")
    return one_line(str(path))
