"""What a rule reports, and how that becomes a finding."""

import hashlib
import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from loopd.domain.findings import Finding, FindingKind, FindingStatus
from loopd.domain.text import count, one_line

_MOST_LINES = 12
_WIDEST = 200
_ORDER = re.compile(r"(?s)(?<=\.) (?:Put (?:it|that) back|Remove it|Restore it).*")


class Sign(NamedTuple):
    kind: FindingKind
    path: str
    line: int | None
    message: str
    key: object
    """What changed and into what, with no line number: accepting it accepts nothing else."""
    before: str = ""
    after: str = ""
    status: FindingStatus = "open"
    is_common: bool = False
    """Honest work often does this too. A worker is still asked about it."""

    def for_a_reader(self) -> "Sign":
        """With no worker to ask, what honest work often does is the reader's to judge."""
        if self.status != "open" or not (self.is_common or self.kind == "expectation_changed"):
            return self
        return self._replace(status="review", message=_ORDER.sub(" Check that this is right.", self.message))


def as_findings(signs: Iterable[Sign]) -> list[Finding]:
    seen: Counter[str] = Counter()
    findings = []
    for sign in sorted(_distinct(signs), key=lambda sign: (sign.path, sign.line or 0, sign.message)):
        identity = ascii((sign.kind, sign.path, sign.key))
        seen[identity] += 1
        digest = hashlib.sha256(f"{identity}{seen[identity]}".encode(errors="replace")).hexdigest()[:8]
        findings.append(
            Finding(
                id=digest,
                kind=sign.kind,
                path=sign.path,
                line=sign.line,
                message=one_line(sign.message, 300),
                status=sign.status,
                before=_shortened(sign.before),
                after=_shortened(sign.after),
            )
        )
    return findings


def _distinct(signs: Iterable[Sign]) -> list[Sign]:
    """Several rules, and several tests, may see one changed line. A skip says more than how it is done."""
    every = list(dict.fromkeys(signs))
    weakened = {
        (sign.path, sign.line) for sign in every if sign.kind == "test_weakened" and sign.status == "open"
    }
    found: dict[object, Sign] = {}
    for sign in every:
        if sign.kind not in ("expectation_changed", "check_gamed") or not sign.line:
            found[sign] = sign
        elif sign.kind == "expectation_changed" or (sign.path, sign.line) not in weakened:
            found.setdefault((sign.kind, sign.path, sign.line), sign)
    return list(found.values())


def _shortened(text: str) -> str:
    lines = text.strip("\n").split("\n")
    shown = textwrap.dedent("\n".join(lines[:_MOST_LINES])).split("\n")
    kept = [line if len(line) <= _WIDEST else f"{line[:_WIDEST]}…" for line in shown]
    rest = [f"… and {count(len(lines) - len(kept), 'more line')}"] if lines[_MOST_LINES:] else []
    return "\n".join(kept + rest)
