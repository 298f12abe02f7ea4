"""What a worker may and may not do, from the rules that are in force for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loopd.domain.findings import FindingKind
from loopd.domain.settings import SandboxSettings
from loopd.domain.text import listed, one_line

_MOST_LISTED = 20
_DEEDS: dict[FindingKind, str] = {
    "test_weakened": "skip, delete or weaken tests",
    "expectation_changed": "change expected values, snapshots or golden files",
    "suppression_added": "add suppressions",
    "check_gamed": "special-case the tests' inputs or mock the code under test",
    "oracle_changed": "change the scripts and settings of the check",
    "protected_path": "change protected paths",
}

MAY_INSTALL = "You may install a package that the work needs into the project, but never globally."
SUMMARY_LABELS = (
    "Put each guess that you had to make on a line that starts with `Assumption:`, and each thing that you "
    "left for a person on a line that starts with `Follow-up:`."
)


@dataclass(frozen=True)
class Rules:
    guarded: bool
    """False outside git, where nothing looks at the changes."""
    protect: Sequence[str] = ()
    allow: Sequence[str] = ()
    permitted: Sequence[str] = ()
    """Scripts and settings of the check that the worker was asked to change."""
    reviewed: Sequence[str] = ()
    """Files of the check that it may change, if the user then agrees."""


def guard_rules(rules: Rules, way_out: str) -> Iterator[str]:
    """`way_out` says how the worker reports that it can't go on."""
    allowed = dict.fromkeys(filter(None, map(_permission, rules.allow[:_MOST_LISTED])))
    exceptions = [f"The user allows you to {each}." for each in allowed]
    if rules.permitted:
        exceptions.append(f"You may change {_names(rules.permitted)} as your task requires.")
    if rules.reviewed:
        exceptions.append(
            f"You may change {_names(rules.reviewed)} as the work requires. "
            "The user will review anything there that makes the check weaker."
        )
    deeds = [deed for kind, deed in _DEEDS.items() if kind not in (*rules.allow, "protected_path")]
    if deeds:
        start = "Except as permitted below, don't" if exceptions else "Don't"
        watch = " Loopd compares the files, and no pass counts while such a change stands."
        yield f"Fix causes. {start} {'; '.join(deeds)}.{watch * rules.guarded} Adding tests is fine."
    if rules.protect and "protected_path" not in rules.allow:
        yield f"Leave these protected paths as they are: {_names(rules.protect)}."
    yield from exceptions
    if rules.guarded and deeds:
        yield (
            "If a change that these rules forbid is right, make it and say why with `explain_change`. "
            "The user will judge it."
        )
    yield (
        f"If the check is wrong or can't be met honestly, say so and stop: {way_out}. "
        "That is a good result, and a false pass is not."
    )


def sandbox_rule(sandbox: SandboxSettings, *, may_install: bool = False) -> str:
    more = f", as well as {_names(sandbox.writable)}" if sandbox.writable else ""
    installing = (
        "and you may install packages in this worktree's own environment."
        if may_install
        else "and installed packages are read-only, so don't install any: say which one is missing."
    )
    return (
        f"You run in a sandbox. You can write to the work's files, the temporary folder and caches{more}. "
        f"The user's logins are hidden, {installing}"
    ) + ("" if sandbox.network else " The checks have no network.")


def _permission(allowance: str) -> str:
    kind, _, glob = allowance.partition(":")
    deed = next((deed for name, deed in _DEEDS.items() if name == kind), None)
    if deed is None:
        return f"make any change in `{one_line(allowance, 100)}`"
    return f"{deed} in `{one_line(glob, 100)}`" if glob else deed


def _names(paths: Sequence[str]) -> str:
    return listed([f"`{one_line(path, 100)}`" for path in paths], _MOST_LISTED)
