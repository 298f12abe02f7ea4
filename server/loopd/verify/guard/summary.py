"""What the guard watches, in a few lines for the user."""

from collections.abc import Iterable

from loopd.domain.text import one_line
from loopd.verify.guard.configuration import Configuration
from loopd.verify.guard.policy import Policy

_MOST_FILES = 8


def summary(configuration: Configuration, policy: Policy) -> list[str]:
    labels: dict[str, list[str]] = {}
    for part in configuration.trail.parts.values():
        if part.role == "commands":
            labels.setdefault(part.path, []).append(part.label)
    for use, files in configuration.files.items():
        for path in files:
            labels.setdefault(path, []).append(f"the settings of {use.tool.name}")
    lines = [f"{path}: {_listed(names)}" for path, names in list(labels.items())[:_MOST_FILES]]
    if len(labels) > _MOST_FILES:
        lines.append(f"also: {_listed(list(labels)[_MOST_FILES:])}")
    if tools := [
        tool.name for tool in configuration.tools if tool.language and (tool.files or tool.sections)
    ]:
        lines.append(f"new configuration for {_listed(tools)}")
    lines.append("tests (deleted, skipped or emptied) and new suppressions")
    if policy.protect:
        lines.append(f"protected: {_listed(policy.protect)}")
    if policy.allow:
        lines.append(f"allowed: {_listed(policy.allow)}")
    return [one_line(line) for line in lines]


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:5]) + (f" and {len(distinct) - 5} more" if distinct[5:] else "")
