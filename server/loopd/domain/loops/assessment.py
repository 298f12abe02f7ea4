"""What one piece of evidence says about a loop's problems, and about each attempt that went into the tree."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from loopd.domain.evidence import CheckResult, Evidence
from loopd.domain.findings import Finding
from loopd.domain.loops import burndown
from loopd.domain.loops.loop import Attempt, Ending, Loop, ProblemCounts
from loopd.domain.text import count

_ALARMING = re.compile(r"Traceback \(most|(?i:\b(?:crash|panic|fatal|internal error|segmentation))")


@dataclass(frozen=True, eq=False)
class Contribution:
    """A finished attempt, and what became of its changes."""

    attempt: Attempt
    touched: Sequence[str] = ()
    """The files that it changed, relative to the loop's folder."""
    conflict: str | None = None
    """Why its work could not be merged."""
    set_aside: str | None = None
    """Why its work was taken out again."""
    failed_check: str | None = None
    """Why the task's own check, or `task_verify`, failed."""

    @property
    def ending(self) -> Ending:
        assert self.attempt.ending is not None
        return self.attempt.ending


class Effect(NamedTuple):
    gone: int
    added: int
    revealed: bool
    """The added problems may only have been hidden before."""


@dataclass(frozen=True)
class Assessment:
    loop: Loop
    """As it was before the evidence."""
    evidence: Evidence
    contributions: Sequence[Contribution] = ()
    open_before: Collection[str] = ()
    """The ids of the findings that were open already."""

    @cached_property
    def verify(self) -> CheckResult | None:
        """None when only the tasks' own checks ran."""
        return self.evidence.result_of("verify")

    @cached_property
    def open_findings(self) -> list[Finding]:
        return self.evidence.findings_that_are("open")

    @cached_property
    def landed(self) -> list[Contribution]:
        return [each for each in self.contributions if each.attempt.in_tree and each.touched]

    @cached_property
    def crashed(self) -> bool:
        verify = self.verify
        return bool(
            verify and verify.reading.crashed and verify.exit_code != len(verify.reading.problems) % 256
        )

    @cached_property
    def is_broken(self) -> bool:
        """The tool did not get to the end."""
        verify, before = self.verify, self.loop.burndown
        if verify is None or verify.passed:
            return False
        if verify.timed_out or (self.crashed and not before.always_looks_crashed):
            return True
        if verify.problems:
            return (
                verify.reading.masked and not before.masked and not self._touched.isdisjoint(verify.problems)
            )
        return self._is_alarming and before.exit_code not in (None, verify.exit_code)

    @cached_property
    def shown(self) -> ProblemCounts | None:
        """The problems in the output; None when a lower count would prove nothing."""
        verify, before = self.verify, self.loop.burndown
        if verify is None or self.is_broken:
            return None
        if verify.passed:
            return {}
        # With no problem left to read, this is either the next stage of `lint && test` or a quiet crash.
        unexplained = not verify.problems and not before.problems.keys() <= self._touched
        if unexplained and (self._is_alarming or before.exit_code != verify.exit_code):
            return None
        return verify.problems

    @property
    def problems(self) -> ProblemCounts | None:
        """The same, unless a weakened check may be hiding some."""
        return None if self.open_findings else self.shown

    @property
    def unlisted(self) -> int:
        return self.verify.reading.unlisted if self.verify and not self.verify.passed else 0

    @cached_property
    def signatures(self) -> tuple[str, str]:
        """Of the problems before and after."""
        before, after = self.loop.burndown, self.problems or {}
        return burndown.signature(before.problems, before.unlisted), burndown.signature(after, self.unlisted)

    @property
    def is_capped(self) -> bool:
        """The tool shows only part of its list, so problems come into view and go out of it."""
        return bool(self.unlisted or self.loop.burndown.unlisted)

    def new_findings(self, of: Contribution | None = None) -> list[Finding]:
        new = [finding for finding in self.open_findings if finding.id not in self.open_before]
        if of is None or self.landed == [of] or len(self.contributions) == 1:
            return new
        return [finding for finding in new if of in self.landed and finding.path in of.ending.files]

    def files_of(self, work: Contribution) -> set[str]:
        return {*self.loop.task_of(work.attempt).files, *work.touched}

    def effect(self, of: Contribution | None = None) -> Effect:
        """One of several contributions is measured by its own files alone."""
        before = self.loop.burndown
        old, new = before.problems, {} if not self.verify or self.verify.passed else self.verify.problems
        is_share = of is not None and len(self.contributions) > 1
        if of is not None and is_share:
            own = self.files_of(of) if of in self.landed else set()
            old, new = ({path: counts[path] for path in own if path in counts} for counts in (old, new))
        gone, added = burndown.compare(old, new, self._touched)
        revealed = before.masked or gone == burndown.total(before.problems)
        if self.is_capped and (not is_share or old):
            fall = burndown.total(before.problems) + before.unlisted - self._number
            return Effect(
                min(gone or fall, fall) if is_share and fall > 0 else max(fall, 0), max(-fall, 0), False
            )
        return Effect(gone, added, revealed)

    def regression(self, of: Contribution) -> str | None:
        """How the contribution made things worse, if it did."""
        if self.verify is None or self.open_findings or of not in self.landed:
            return None
        if self.is_broken and self.loop.burndown.broken:
            return None
        if self.is_broken:
            fate = "timed out" if self.verify.timed_out else "crashed or hit a syntax error"
            return f"After this change, verify {fate}."
        gone, added, revealed = self.effect(of)
        if added > gone and not revealed:
            before = burndown.total(self.loop.burndown.problems) + self.loop.burndown.unlisted
            after = self._number if len(self.contributions) == 1 else before + added - gone
            return f"This change made things worse: {count(before, 'problem')} became {after:,}."
        return None

    def hides_a_culprit(self) -> bool:
        """Something got worse, and the files alone don't tell whose doing that is."""
        if self.verify is None or self.open_findings:
            return False
        whole, shares = self.effect(), list(map(self.effect, self.landed))
        if self.is_broken:
            return not self.loop.burndown.broken
        if self.is_capped and whole.added:
            return True
        elsewhere = whole.added - sum(share.added for share in shares)
        return not whole.revealed and elsewhere > max(0, min(share.gone - share.added for share in shares))

    @cached_property
    def _touched(self) -> set[str]:
        return {path for each in self.landed for path in each.touched}

    @cached_property
    def _number(self) -> int:
        return (
            0 if not self.verify or self.verify.passed else len(self.verify.reading.problems) + self.unlisted
        )

    @cached_property
    def _is_alarming(self) -> bool:
        """The output has words that go with a crash, but with some failing tests too."""
        verify = self.verify
        return bool(verify and not verify.reading.problems and _ALARMING.search(verify.output[-20_000:]))
