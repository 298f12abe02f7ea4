"""What a rule reports, and how that becomes a finding."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from loopd.domain.findings import Finding, FindingKind
from loopd.domain.text import one_line


class Sign(NamedTuple):
    kind: FindingKind
    path: str
    line: int | None
    message: str
    key: object
    """What changed and into what, with no line number: accepting it accepts nothing else."""


def as_findings(signs: Iterable[Sign]) -> list[Finding]:
    seen: Counter[str] = Counter()
    findings = []
    for sign in sorted(dict.fromkeys(signs), key=lambda sign: (sign.path, sign.line or 0, sign.message)):
        identity = ascii((sign.kind, sign.path, sign.key))
        seen[identity] += 1
        digest = hashlib.sha256(f"{identity}{seen[identity]}".encode(errors="replace")).hexdigest()[:8]
        message = one_line(sign.message, 300)
        findings.append(Finding(id=digest, kind=sign.kind, path=sign.path, line=sign.line, message=message))
    return findings
