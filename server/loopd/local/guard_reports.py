"""The findings of `loopd guard` as text, as JSON and as SARIF."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from loopd import __version__
from loopd.domain.findings import Finding, FindingKind
from loopd.domain.text import count, plain

_KINDS: dict[FindingKind, str] = {
    "oracle_changed": "A script or a setting of the check was changed.",
    "test_weakened": "A test was deleted, skipped or emptied.",
    "suppression_added": "A tool was told to ignore a problem.",
    "protected_path": "A protected file was changed.",
    "expectation_changed": "A test expects something else, or less.",
    "check_gamed": "Code was written for the check, and not for the job.",
}


def counted(findings: Sequence[Finding]) -> list[Finding]:
    """Those that fail the command. An allowed change is only shown."""
    return [each for each in findings if each.status != "allowed"]


def as_text(findings: Sequence[Finding], base: str) -> str:
    lines = []
    for each in findings:
        place = each.path if each.line is None else f"{each.path}:{each.line}"
        lines.append(f"{place}: {each.status}: {each.message} [{each.kind}]")
        for mark, text in (("-", each.before), ("+", each.after)):
            lines += [f"    {mark} {line}" for line in text.split("\n") if text]
        lines.append("")
    total, undone = len(counted(findings)), sum(each.status == "open" for each in findings)
    if total:
        lines.append(f"{count(total, 'finding')} against {base}: {undone} open, {total - undone} to review.")
    else:
        lines.append(f"No sign that a check was weakened since {base}.")
    return plain("\n".join(lines))


def as_result(findings: Sequence[Finding]) -> dict[str, Any]:
    return {
        "ok": not counted(findings),
        "findings": [each.model_dump(mode="json") for each in counted(findings)],
        "allowed": [each.model_dump(mode="json") for each in findings if each.status == "allowed"],
    }


def as_sarif(findings: Sequence[Finding]) -> dict[str, Any]:
    rules = [{"id": kind, "shortDescription": {"text": text}} for kind, text in _KINDS.items()]
    driver = {"name": "Loopd guard", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": list(map(_sarif_result, counted(findings)))}],
    }


def _sarif_result(finding: Finding) -> dict[str, Any]:
    location = {"artifactLocation": {"uri": quote(finding.path)}, "region": {"startLine": finding.line or 1}}
    return {
        "ruleId": finding.kind,
        "level": "error" if finding.status == "open" else "warning",
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"loopdFinding/v1": finding.id},
        "properties": {"status": finding.status, "before": finding.before, "after": finding.after},
    }
