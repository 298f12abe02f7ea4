"""The JSON plans of other tools: Ralph's prd.json, Task Master's tasks.json and beads' issues.jsonl."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from loopd.domain.jsonc import without_comments, without_last_commas
from loopd.domain.text import plain
from loopd.plans.drafts import Draft, finish, make_ids_unique
from loopd.plans.model import Plan, PlanError, check_size

_DONE = {"done", "complete", "completed", "closed"}
_SET_ASIDE = {"cancelled", "canceled", "deferred"}
_OPEN = {"", "pending", "open", "todo", "in-progress", "in_progress", "in progress", "review", "blocked"}
_Priority = Annotated[float, Field(allow_inf_nan=False)]
_LAST = 1e9
_DEPENDENCIES = AliasChoices("dependsOn", "depends_on", "dependencies")


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


class _Item(_Entry):
    """Agents write these files too, and mix up the tools' words for done."""

    id: str = ""
    title: str
    description: str = ""
    status: Annotated[str, StringConstraints(to_lower=True)] = ""
    passes: bool | None = Field(None, validation_alias=AliasChoices("passes", "done", "completed"))

    @property
    def is_done(self) -> bool:
        return self.status in _DONE if self.passes is None else self.passes

    def draft(self, text: str, needs: list[str], line: int | None = None) -> Draft:
        return Draft(self.id, self.title, text, needs, self.is_done, self.status in _SET_ASIDE, line)


class _Story(_Item):
    criteria: list[str] = Field([], validation_alias="acceptanceCriteria")
    notes: str = ""
    priority: _Priority = _LAST
    dependencies: list[str] = Field([], validation_alias=_DEPENDENCIES)


class _Prd(_Entry):
    description: str = ""


class _Subtask(_Item):
    details: str = ""


class _Task(_Subtask):
    test_strategy: str = Field("", validation_alias="testStrategy")
    dependencies: list[str] = Field([], validation_alias=_DEPENDENCIES)
    subtasks: list[_Subtask] = []


class _Link(_Entry):
    depends_on_id: str
    type: str = "blocks"


class _Issue(_Item):
    design: str = ""
    acceptance_criteria: str = ""
    priority: _Priority = _LAST
    dependencies: list[_Link] = []


_Model = TypeVar("_Model", bound=_Entry)


def read_json(text: str) -> Plan:
    values = _parse(without_last_commas(without_comments(text)))
    first = values[0][1] if values else None
    if len(values) == 1 and isinstance(first, list) and first:  # as `bd list --json` prints them
        return _beads([(None, issue) for issue in first])
    if len(values) == 1 and isinstance(first, dict):
        if "userStories" in first:
            return _ralph(first)
        tags = {"": first} if isinstance(first.get("tasks"), list) else first
        if lists := {tag: v["tasks"] for tag, v in tags.items() if isinstance(v, dict) and "tasks" in v}:
            return _task_master(lists)
    if isinstance(first, dict) and (len(values) > 1 or {"id", "title"} <= first.keys()):
        return _beads(values)
    raise PlanError(
        'this JSON is not a plan. Give one with "userStories" (Ralph), "tasks" (Task Master), '
        "or one issue a line (beads)."
    )


def _parse(text: str) -> list[tuple[int, Any]]:
    """Every JSON value in the text, with the line that it starts on."""
    values: list[tuple[int, Any]] = []
    decoder, position, line = json.JSONDecoder(), 0, 1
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


def _validate(model: type[_Model], value: Any, where: str, line: int | None = None) -> _Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join([where, *map(str, fault["loc"])])
        reason = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
        raise PlanError(f"{place} is wrong ({reason}). Correct it.", line) from None


def _validate_all(model: type[_Model], values: Any, key: str) -> list[_Model]:
    if not isinstance(values, list):
        raise PlanError(f'"{key}" must be a list. Correct it.')
    check_size(len(values))
    return [_validate(model, value, f"{key}[{index}]") for index, value in enumerate(values)]


def _paragraphs(*parts: tuple[str, str]) -> str:
    return "\n\n".join(f"{label}:\n{text}" if label else text for label, text in parts if text)


def _unknown_statuses(items: Iterable[_Item]) -> list[str]:
    unknown = {item.status for item in items if item.passes is None} - _DONE - _SET_ASIDE - _OPEN
    return [f'The status "{status}" is unknown, so it was read as not done.' for status in sorted(unknown)]


def _plan(name: str, drafts: list[Draft], warnings: list[str], goal: str | None = None) -> Plan:
    for position, draft in enumerate(drafts, 1):
        draft.id = draft.id or str(position)
    make_ids_unique(drafts, warnings)
    return Plan(format=name, tasks=finish(drafts, warnings), goal=goal, warnings=warnings)


def _ralph(document: dict[str, Any]) -> Plan:
    stories = _validate_all(_Story, document["userStories"], "userStories")
    drafts = []
    for story in sorted(stories, key=lambda story: story.priority):
        criteria = "\n".join(f"- {criterion}" for criterion in story.criteria)
        text = _paragraphs(("", story.description), ("Acceptance criteria", criteria), ("Notes", story.notes))
        drafts.append(story.draft(text, story.dependencies))
    goal = plain(_validate(_Prd, document, "plan").description) or None
    return _plan("ralph", drafts, _unknown_statuses(stories), goal)


def _task_master(lists: dict[str, Any]) -> Plan:
    filled = [tag for tag, tasks in lists.items() if tasks] or list(lists)
    chosen = "master" if "master" in filled else filled[0]
    warnings = [f'The tag "{tag}" was left out; only "{chosen}" was read.' for tag in filled if tag != chosen]
    tasks = _validate_all(_Task, lists[chosen], "tasks")
    warnings += _unknown_statuses(item for task in tasks for item in (task, *task.subtasks))
    owners = {f"{task.id}.{subtask.id}": task.id for task in tasks for subtask in task.subtasks}
    drafts = []
    for task in tasks:
        text = _paragraphs(
            ("", task.description),
            ("Details", task.details),
            ("Test strategy", task.test_strategy),
            ("Subtasks", "\n".join(map(_subtask, task.subtasks))),
        )
        needs = [owners.get(need, need) for need in task.dependencies if owners.get(need) != task.id]
        drafts.append(task.draft(text, needs))
    return _plan("taskmaster", drafts, warnings)


def _subtask(subtask: _Subtask) -> str:
    if subtask.is_done:
        return f"- [x] {subtask.title}"
    state = f" ({subtask.status})" if subtask.status in _SET_ASIDE else ""
    lines = [
        f"- [ ] {subtask.title}{state}",
        *subtask.description.splitlines(),
        *subtask.details.splitlines(),
    ]
    return "\n  ".join(lines)


def _beads(values: Sequence[tuple[int | None, Any]]) -> Plan:
    check_size(len(values))
    issues = [(line, _validate(_Issue, value, "issue", line)) for line, value in values]
    deleted = {issue.id for _, issue in issues if issue.status == "tombstone"}
    drafts = []
    for line, issue in sorted(issues, key=lambda entry: entry[1].priority):
        if issue.id in deleted:
            continue
        text = _paragraphs(
            ("", issue.description),
            ("Design", issue.design),
            ("Acceptance criteria", issue.acceptance_criteria),
        )
        blockers = [link.depends_on_id for link in issue.dependencies if link.type == "blocks"]
        needs = [blocker for blocker in blockers if blocker not in deleted]
        drafts.append(issue.draft(text, needs, line))
    return _plan("beads", drafts, _unknown_statuses(issue for _, issue in issues if issue.id not in deleted))
