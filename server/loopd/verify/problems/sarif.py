"""SARIF 2.1: one problem for each result that is an unsuppressed error or warning."""

import json
import re
from typing import Any
from urllib.parse import unquote

from loopd.verify.problems.collector import Collector

_MOST_FALSE_STARTS = 20
_WHOLE_NUMBER = re.compile(r"([1-9]\d{0,8})(?:\.0)?")


def read(text: str, found: Collector) -> str:
    """Reads and removes each log that starts a line of the text."""
    rest: list[str] = []
    kept_from = position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (key := text.find('"runs"', position)) >= 0:
        start = text.rfind("\n{", kept_from, key) + 1
        try:
            log, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            found.crashed |= start > 0 and "sarif" in text[start : start + 300]
            end = 0
        if end <= key:
            position, false_starts = key + 1, false_starts + 1
            continue
        for run in _list(log, "runs"):
            _read_run(run, found)
        rest.append(text[kept_from:start])
        kept_from = position = end
    return "".join([*rest, text[kept_from:]])


def _at(value: Any, *keys: str | int) -> Any:
    """None where the log has another shape than the standard's."""
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def _list(value: Any, *keys: str) -> list[Any]:
    items = _at(value, *keys)
    return items if isinstance(items, list) else []


def _number(value: Any) -> int | None:
    """Converters also write 12 as "12" or 12.0."""
    number = _WHOLE_NUMBER.fullmatch(str(value))
    return int(number[1]) if number else None


def _read_run(run: Any, found: Collector) -> None:
    found.crashed |= any(_at(call, "executionSuccessful") is False for call in _list(run, "invocations"))
    rules = _list(run, "tool", "driver", "rules")
    rules_by_id = {str(_at(rule, "id")): rule for rule in rules}
    for result in _list(run, "results"):
        rule = str(_at(result, "ruleId") or _at(rules, _at(result, "ruleIndex"), "id") or "")
        level = _at(result, "level") or _at(rules_by_id, rule, "defaultConfiguration", "level") or "warning"
        level = str(level).strip().lower()
        suppressed = any(
            _at(entry, "status") in (None, "accepted") for entry in _list(result, "suppressions")
        )
        # A level that the standard doesn't have, such as "critical", must not hide a problem.
        if suppressed or level in ("note", "none") or _at(result, "kind") not in (None, "fail"):
            continue
        place = _at(result, "locations", 0, "physicalLocation")
        found.add(
            _path(run, _at(place, "artifactLocation"), found),
            _number(_at(place, "region", "startLine")),
            _number(_at(place, "region", "startColumn")),
            rule,
            str(_at(result, "message", "text") or ""),
            warning=level == "warning",
        )


def _path(run: Any, artifact: Any, found: Collector) -> str | None:
    if not _at(artifact, "uri"):
        artifact = _at(run, "artifacts", _at(artifact, "index"), "location")
    uri = str(_at(artifact, "uri") or "")
    base = _at(run, "originalUriBaseIds", _at(artifact, "uriBaseId"), "uri") or ""
    candidates = (
        unquote(full.removeprefix("file://").removeprefix("file:")) for full in (f"{base}{uri}", uri)
    )
    return next((path for printed in candidates if (path := found.find(printed))), None)
