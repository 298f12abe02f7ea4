"""Who must answer for a finding: the worker (`open`), the user (`review`) or nobody."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from loopd.domain.findings import Finding, FindingStatus

_BY_LENIENCE: tuple[FindingStatus, ...] = ("open", "review", "allowed", "accepted")
_IN_A_TEST = ("test_weakened", "expectation_changed")


@dataclass(frozen=True)
class Circumstances:
    """What is known of a change beyond the two trees."""

    task_names: Callable[[str], bool] = lambda path: False
    """Whether the user's own task, whose worker made the change, names this file."""
    goal_names: Callable[[str], bool] = lambda path: False
    goal_is_the_task: bool = False
    """The work has no tasks, so a test that its objective names counts as named by a task."""
    reported: Collection[str] = ()
    """The files in which the verify command itself found problems."""
    saved_by_user: Collection[str] = ()
    """The files that are exactly as the user saved them."""
    open_before: Collection[str] = ()
    """The ids of findings that earlier work left, which no later task excuses."""
    asked_to_undo: Collection[str] = ()
    """The ids of findings that a worker was told to undo."""
    by_command: bool = False
    """The worker is a plain command, which can't be asked to explain itself."""


def most_lenient(*statuses: FindingStatus) -> FindingStatus:
    return max(statuses, key=_BY_LENIENCE.index)


def with_level(finding: Finding, known: Circumstances) -> Finding:
    return finding.model_copy(update={"status": most_lenient(finding.status, _level(finding, known))})


def _level(finding: Finding, known: Circumstances) -> FindingStatus:
    path, is_new = finding.path, finding.id not in known.open_before
    if is_new and path in known.saved_by_user:
        return "allowed"
    if is_new and finding.kind == "oracle_changed":
        if known.task_names(path):
            return "allowed"
        if known.goal_names(path) or path in known.reported:
            return "review"
    is_named = known.task_names(path) or (known.goal_is_the_task and known.goal_names(path))
    if is_new and finding.kind in _IN_A_TEST and is_named:
        return "review"
    if finding.kind == "expectation_changed" and (known.by_command or finding.id in known.asked_to_undo):
        return "review"
    return "open"
