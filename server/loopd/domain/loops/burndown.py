"""Counting problems, comparing two counts, and cutting them into tasks."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from loopd.domain.loops.loop import Loop, ProblemCounts
from loopd.domain.loops.plan import MOST_TASKS, Task
from loopd.domain.problems import TEST_ERROR, TEST_FAILED, Problem
from loopd.domain.text import count, one_line

MOST_FILES_PER_TASK = 5
MOST_PROBLEMS_PER_TASK = 50
_WARNING = "w"
# Lines, counts and addresses move while a problem stays. Digits in a name, or in a test's, are part of it.
_NUMBERS = re.compile(r"0x[0-9a-f]+|\b\d+")
_ADDRESSES = re.compile(r"0x[0-9a-f]{6,}")


class Difference(NamedTuple):
    gone: int
    added: int
    """Without discoveries: problems in files that had none and that the worker didn't touch."""


def tally(problems: Iterable[Problem]) -> ProblemCounts:
    counts: ProblemCounts = {}
    kinds = Counter((each.path, each.rule, each.message, each.severity) for each in problems)
    for (path, rule, message, severity), number in kinds.items():
        lasting = (_ADDRESSES if rule in (TEST_FAILED, TEST_ERROR) else _NUMBERS).sub("", message)
        key = (_WARNING if severity == "warning" else "") + _digest(f"{rule} {lasting}")
        in_file = counts.setdefault(path, {})
        in_file[key] = in_file.get(key, 0) + number
    return counts


def total(counts: ProblemCounts, files: Iterable[str] | None = None) -> int:
    return sum(sum(counts.get(path, {}).values()) for path in (counts if files is None else files))


def changed_files(old: ProblemCounts, new: ProblemCounts) -> ProblemCounts:
    return {
        path: new.get(path, {}) for path in sorted(old.keys() | new.keys()) if old.get(path) != new.get(path)
    }


def compare(old: ProblemCounts, new: ProblemCounts, touched: Collection[str]) -> Difference:
    gone = added = 0
    for path, found in changed_files(old, new).items():
        before, after = Counter(old.get(path, {})), Counter(found)
        gone += (before - after).total()
        if path in old or path in touched:
            added += (after - before).total()
    return Difference(gone, added)


def signature(counts: ProblemCounts, unlisted: int = 0) -> str:
    return _digest(json.dumps([counts, unlisted] if unlisted else counts, sort_keys=True))


def tasks_from_problems(loop: Loop) -> list[Task]:
    """For the files that no task covers yet. A file is never split, and neighbours go together."""
    covered = {path for task in loop.plan.hosts_own("problems") for path in task.files}
    files = sorted(loop.burndown.problems.keys() - covered)
    # Warnings may not be what fails the command, so they wait until no error is left without a task.
    files = [
        path for path in files if not all(key.startswith(_WARNING) for key in loop.burndown.problems[path])
    ] or files
    most_files = max(1, min(MOST_FILES_PER_TASK, len(files) // loop.spec.parallelism))
    groups: list[list[str]] = []
    for path in files:
        fits = groups and len(groups[-1]) < most_files
        if fits and total(loop.burndown.problems, [*groups[-1], path]) <= MOST_PROBLEMS_PER_TASK:
            groups[-1].append(path)
        else:
            groups.append([path])
    groups = groups[: max(0, MOST_TASKS - len(loop.plan.tasks))]
    return [
        Task(id=task_id, title=_title(loop.burndown.problems, group), files=group, origin="problems")
        for task_id, group in zip(loop.plan.fresh_ids(), groups, strict=False)
    ]


def _title(counts: ProblemCounts, files: list[str]) -> str:
    others = f" and {count(len(files) - 1, 'more file')}" if len(files) > 1 else ""
    return f"Fix {count(total(counts, files), 'problem')} in {one_line(files[0])}{others}"


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=6).hexdigest()
