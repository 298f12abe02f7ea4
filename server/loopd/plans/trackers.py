"""Plans that are data: Ralph's prd.json and its kin, Task Master's tasks.json, beads, and Cursor's to-dos."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from loopd.domain.jsonc import without_comments, without_last_commas
from loopd.domain.text import plain
from loopd.plans.containers import dissolve, mark_containers
from loopd.plans.drafts import Draft, all_of, finish, make_ids_unique, paragraphs
from loopd.plans.entries import Entry, as_text, fields_of, labelled, read_entry, words_of_key
from loopd.plans.model import Plan, PlanError, check_size
from loopd.plans.order import chain

# The first of these that an object has holds its tasks.
_LISTS = (
    *("user stories", "stories", "tasks", "todos", "features", "items", "issues"),
    *("phases", "epics", "milestones", "sprints"),
)
_NAMES = ("title", "name", "project")
_GOALS = ("goal", "objective", "description", "overview", *_NAMES)
_VERIFY_COMMANDS = ("verify command", "verify")

_Listed = tuple[Any, str, int | None]
"""A task's value, where it is in the document, and its line if that is known."""


def read_json(text: str) -> Plan:
    values = _parse(without_last_commas(without_comments(text)))
    first = values[0][1] if values else None
    if len(values) == 1 and isinstance(first, list):
        from_beads = any(isinstance(each, dict) and "issue_type" in each for each in first)
        return _plan("beads" if from_beads else "ralph", _listed(first, ""))
    if len(values) == 1 and isinstance(first, dict):
        if key := _key_of_tasks(first):
            return read_document(first, "taskmaster" if key == "tasks" else "ralph")
        if inner := {key: v for key, v in first.items() if isinstance(v, dict) and _key_of_tasks(v)}:
            return _one_tag(inner)
    if isinstance(first, dict) and (len(values) > 1 or {"id", "title"} <= first.keys()):
        return _plan("beads", [(value, "issue", line) for line, value in values])
    raise PlanError(
        'this JSON is not a plan. Give a list of tasks, alone or under "tasks", "userStories" or "features", '
        "or one task a line."
    )


def _parse(text: str) -> list[tuple[int, Any]]:
    """Every JSON value in the text, with the line that it starts on."""
    values: list[tuple[int, Any]] = []
    decoder = json.JSONDecoder(parse_float=str)  # The id 1.10 is not 1.1.
    position, line = 0, 1
    while True:
        start = position
        while start < len(text) and text[start].isspace():
            start += 1
        if start == len(text):
            return values
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise PlanError(
                f"this is not valid JSON ({error.msg}: column {error.colno}). Correct it.", error.lineno
            ) from None
        except RecursionError:
            raise PlanError("the JSON is nested too deeply to be a plan. Flatten it.", line) from None
        except ValueError:
            raise PlanError("a number is too long to read. Shorten it.", line) from None
        values.append((line, value))
        check_size(len(values))
        line += text.count("\n", start, position)


def _key_of_tasks(document: dict[str, Any], *, by_any_name: bool = True) -> str | None:
    lists = {words_of_key(key): key for key, value in document.items() if isinstance(value, list)}
    keys = [lists[name] for name in _LISTS if name in lists]
    # Under any other name, a list is the plan's only if its entries say whether they are done.
    if by_any_name:
        keys += [k for k in lists.values() if any(isinstance(v, dict) and "passes" in v for v in document[k])]
    of_objects = [key for key in keys if any(isinstance(each, dict) for each in document[key])]
    return next(iter(of_objects or keys), None)


def _listed(values: list[Any], key: str, line: int | None = None) -> list[_Listed]:
    check_size(len(values))
    return [(value, f"{key}[{index}]", line) for index, value in enumerate(values)]


def _one_tag(tags: dict[str, dict[str, Any]]) -> Plan:
    filled = [tag for tag, document in tags.items() if document[_key_of_tasks(document) or ""]] or list(tags)
    chosen = "master" if "master" in filled else filled[0]
    plan = read_document(tags[chosen], "taskmaster" if "tasks" in tags[chosen] else "ralph")
    warnings = [f'The tag "{tag}" was left out; only "{chosen}" was read.' for tag in filled if tag != chosen]
    return plan.model_copy(update={"warnings": warnings + plan.warnings})


def read_document(document: dict[str, Any], format: str, *, ordered: bool = False) -> Plan:
    """With `ordered`, a list that states no dependency at all is done from top to bottom."""
    key = _key_of_tasks(document) or ""
    plan = _plan(format, _listed(document[key], key), ordered=ordered)
    fields = fields_of({name: value for name, value in document.items() if name != key})
    goal = next((as_text(fields.pop(name)) for name in _GOALS if isinstance(fields.get(name), str)), "")
    verify = [plain(fields.pop(name)) for name in _VERIFY_COMMANDS if isinstance(fields.get(name), str)]
    prose = plain(
        paragraphs(
            labelled({k: v for k, v in fields.items() if k not in _NAMES and v != "false"}), plan.prose
        )
    )
    return plan.model_copy(
        update={"goal": plain(goal) or None, "verify_command": all_of(verify), "prose": prose}
    )


def _entries(listed: Sequence[_Listed], parent: Draft | None = None) -> Iterator[tuple[Entry, Draft]]:
    """By priority. A phase or an epic that lists tasks of its own is followed by them."""
    read = []
    for value, where, line in listed:
        key = _key_of_tasks(value, by_any_name=False) if isinstance(value, dict) else None
        inner = []
        if key and any(isinstance(each, dict) for each in value[key]):
            inner = _listed(value[key], f"{where}.{key}", line)
            value = {name: each for name, each in value.items() if name != key}
            value = (
                value
                if fields_of(value).keys() & {"title", "name", "description"}
                else {"title": where, **value}
            )
        read.append((read_entry(value, where, line), inner, line))
    for entry, inner, line in sorted(read, key=lambda each: each[0].rank):
        draft = entry.draft(line, parent)
        draft.group = bool(inner)
        draft.done |= bool(parent and parent.done and entry.passes is None and not entry.status)
        yield entry, draft
        yield from _entries(inner, draft)


def _plan(format: str, listed: Sequence[_Listed], *, ordered: bool = False) -> Plan:
    entries = list(_entries(listed))
    deleted = {entry.id for entry, _ in entries if entry.status == "tombstone"}
    entries = [(entry, draft) for entry, draft in entries if entry.status != "tombstone"]
    drafts = [draft for _, draft in entries]
    by_id = {draft.id: draft for draft in drafts if draft.id}
    owners = {
        subtask: entry.id for entry, _ in entries for subtask in entry.subtask_ids if subtask not in by_id
    }
    for entry, draft in entries:
        parents = [by_id[name] for name in (entry.parent, *entry.linked("parent-child")) if name in by_id]
        draft.parent = draft.parent or next(iter(parents), None)
        needs = [need for need in draft.needs if need not in deleted and owners.get(need) != draft.id]
        draft.needs = [owners.get(need, need) for need in needs]
    unknown = sorted({status for entry, _ in entries if (status := entry.unknown_status)})
    warnings = [f'The status "{status}" is unknown, so it was read as not done.' for status in unknown]
    mark_containers(drafts, warnings)
    make_ids_unique(drafts, warnings)
    tasks, prose = dissolve(drafts)
    if ordered and not any(task.needs for task in tasks):
        chain(tasks)
    return Plan(format=format, tasks=finish(tasks, warnings), prose=plain(prose), warnings=warnings)
