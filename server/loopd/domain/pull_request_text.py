"""A pull request's description, written for its reviewer: what changed, the evidence, and what to look at."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loopd.domain.findings import Finding
from loopd.domain.loops.burndown import compare, total
from loopd.domain.loops.loop import ProblemCounts
from loopd.domain.markdown import markdown_code, markdown_text, section
from loopd.domain.text import count

_MOST_ITEMS = 30
# Escapes don't stop a forge from notifying `@name` or closing `#12`. An invisible joiner after the sign does.
_REFERENCE = re.compile(r"@(?=\w)|(?:#|!|\bGH-)(?=\d)|(?<=:/)/", re.IGNORECASE)
_STATUS_WORDS = {
    "open": "Unresolved",
    "review": "Not yet reviewed",
    "accepted": "Accepted",
    "allowed": "Allowed",
}


@dataclass(frozen=True)
class Work:
    """What a pull request says of the loop or goal behind it."""

    subject: str
    goal: str
    is_done: bool
    ending: str
    """Why it stopped."""
    checks: Sequence[str]
    passed_tree: str | None
    """The tree on which the checks passed, if the work is done."""
    agent: str
    evidence: Sequence[str] = ()
    """Further sentences, in Markdown."""
    findings: Sequence[Finding] = ()
    unfinished: Sequence[str] = ()


@dataclass(frozen=True)
class Trial:
    """How the checks went on one tree."""

    failed: str | None = None
    """The first that did not pass."""
    problems: ProblemCounts | None = None
    """None if its output names none, or may not name all."""


@dataclass(frozen=True)
class Ruling:
    holds: bool
    text: str


def rule_on(work: Work, trial: Trial, files: Sequence[str], at_start: Trial | None) -> Ruling:
    """`at_start` is given for one part of split work, which need not fix the other parts' problems."""
    checks = ", ".join(map(markdown_code, work.checks))
    if trial.failed is None:
        return Ruling(True, f"{checks} passed on exactly this tree." if checks else "The work had no checks.")
    failed = f"{markdown_code(trial.failed)} fails on this tree"
    if at_start and at_start.problems and trial.problems and at_start.failed == trial.failed:
        change = compare(at_start.problems, trial.problems, trial.problems)
        if not change.added and not total(trial.problems, files):
            return Ruling(
                True,
                f"Alone, this part fixes {count(change.gone, 'problem')}, adds none and leaves none in "
                f"its files. {failed} only for {count(total(trial.problems), 'older problem')} elsewhere.",
            )
    left = f", with {count(total(trial.problems), 'problem')}" if trial.problems else ""
    cause = " It may need one of the other parts." if at_start else ""
    return Ruling(False, f"{failed}{left}.{cause}")


@dataclass(frozen=True)
class Contents:
    """What one pull request holds."""

    files: Sequence[str]
    commits: Sequence[tuple[str, str]]
    """The subject and body of each."""
    changed_tests: Sequence[str]
    uncommitted: Sequence[str]
    unpushed: int
    owners: str | None = None


def describe_work(work: Work, contents: Contents, ruling: Ruling) -> str:
    part = f"This is the part for {markdown_code(contents.owners)}." if contents.owners else ""
    steps = [
        f"**{_text(subject, 150)}**: {_text(body, 400)}" if body else _text(subject, 150)
        for subject, body in contents.commits
    ]
    paragraphs = [
        f"**Goal:** {_text(work.goal, 2000)}",
        part,
        "" if work.is_done else f"**This work is not done.** {_text(work.ending, 400)}",
        section(
            "What changed", [*_few(steps), f"{count(len(contents.files), 'file')}: {_paths(contents.files)}"]
        ),
        section("Evidence", [ruling.text, *work.evidence]),
        section("What to look at", list(_concerns(work, contents)) or ["No test or check was changed."]),
        f"Made with Loopd as {markdown_code(work.subject)}. Worker: {markdown_code(work.agent)}.",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _concerns(work: Work, contents: Contents) -> Iterator[str]:
    yield from _few(
        [
            f"{_STATUS_WORDS[each.status]}, in {markdown_code(each.path)}: {_text(each.message, 200)}"
            + (f" The worker's reason: {_text(each.reason, 200)}" if each.reason else "")
            for each in work.findings
            if contents.owners is None or each.path in contents.files
        ]
    )
    if contents.changed_tests:
        yield f"Changed tests: {_paths(contents.changed_tests)}"
    if contents.uncommitted:
        yield f"The author's own uncommitted edits are included: {_paths(contents.uncommitted)}"
    if contents.unpushed:
        yield f"The work began on {count(contents.unpushed, 'commit')} that the author had not pushed."
    yield from _few([f"Not finished: {_text(title, 150)}" for title in work.unfinished])


def _text(text: str, limit: int) -> str:
    return _REFERENCE.sub("\\g<0>\u2060", markdown_text(text, limit))


def _few(items: Sequence[str]) -> list[str]:
    return [*items[:_MOST_ITEMS], *[f"and {len(items) - _MOST_ITEMS:,} more"] * (len(items) > _MOST_ITEMS)]


def _paths(paths: Sequence[str]) -> str:
    return ", ".join(_few([markdown_code(path[-150:]) for path in paths]))
