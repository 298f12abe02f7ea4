"""One task of a JSON or YAML plan. Tools and agents each have their own words for the same fields."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from loopd.plans.drafts import Draft, paragraphs
from loopd.plans.model import PlanError

_DONE = {"done", "complete", "completed", "closed", "passed", "passing", "finished"}
_SET_ASIDE = {"cancelled", "canceled", "deferred", "skipped"}
_OPEN = {"", "pending", "open", "todo", "to do", "not started", "in progress", "review", "blocked", "failing"}
_TITLES = ("title", "name", "content", "task", "feature", "story", "summary", "description")
_PASSES = ("passes", "done", "completed", "complete", "passed")
_NEEDS = ("depends on", "dependencies", "blocked by", "deps", "needs")
_READ = {"id", "status", "priority", "parent", "check", "description", *_PASSES, *_NEEDS}
_BOOKKEEPING = re.compile(
    r".* (?:at|by|id|count|hash|score|subtasks)|id|type|issue type|owner|assignee|created|updated|version"
    r"|schema|metadata|branch name|expansion prompt|source repo|compaction level|original size|complexity"
)
_DEEPEST_VALUE = 30


def words_of_key(key: str) -> str:
    """`dependsOn`, `depends_on` and `Depends-On` are all "depends on"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()))


def fields_of(value: Mapping[str, Any]) -> dict[str, Any]:
    return {words_of_key(key): each for key, each in value.items() if each is not None and each != ""}


class _Link(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(validation_alias=AliasChoices("depends_on_id", "id"))
    type: str = Field("blocks", validation_alias=AliasChoices("dependency_type", "type"))


def _as_links(value: Any) -> list[Any]:
    values = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
    return [each if isinstance(each, dict) else {"id": each} for each in values]


class Entry(BaseModel):
    model_config = _Link.model_config

    id: str = ""
    title: str = Field(validation_alias=AliasChoices(*_TITLES))
    status: Annotated[str, BeforeValidator(lambda value: words_of_key(str(value)))] = ""
    passes: bool | None = Field(None, validation_alias=AliasChoices(*_PASSES))
    links: Annotated[list[_Link], BeforeValidator(_as_links)] = Field(
        [], validation_alias=AliasChoices(*_NEEDS)
    )
    parent: str = ""
    check: str = ""
    priority: Any = None
    text: str = ""
    subtask_ids: list[str] = []

    @property
    def is_done(self) -> bool:
        return self.status in _DONE if self.passes is None else self.passes

    @property
    def unknown_status(self) -> str | None:
        known = self.passes is not None or self.status in _DONE | _SET_ASIDE | _OPEN
        return None if known else self.status

    @property
    def rank(self) -> float:
        """A priority that is a word, such as "high", leaves the order as it is listed."""
        number = re.fullmatch(r"[Pp]?(-?\d{1,9}(?:\.\d+)?)", str(self.priority))
        return float(number[1]) if number else float("inf")

    def linked(self, kind: str) -> list[str]:
        return [link.id for link in self.links if link.type == kind]

    def draft(self, line: int | None, parent: Draft | None) -> Draft:
        title, _, more = self.title.partition("\n")
        return Draft(
            self.id,
            title,
            paragraphs(more.strip(), self.text),
            self.linked("blocks"),
            self.is_done,
            self.status in _SET_ASIDE,
            line,
            checks=[self.check] if self.check else [],
            parent=parent,
        )


def read_entry(value: Any, where: str, line: int | None = None) -> Entry:
    """A field that has no meaning here becomes text, so that the worker still sees it."""
    if not isinstance(value, dict | str):
        raise PlanError(f"{where} is wrong (Input should be an object). Correct it.", line)
    fields = fields_of(value) if isinstance(value, dict) else {"title": value}
    title_key = next((key for key in _TITLES if key in fields), None)
    if title_key is None:
        raise PlanError(f'{where} has no title. Give it a "title" or a "description".', line)
    try:
        entry = Entry.model_validate({key: fields[key] for key in fields.keys() & {*_READ, *_TITLES}})
    except ValidationError as error:
        fault = error.errors()[0]
        raise PlanError(f"{where}.{fault['loc'][0]} is wrong ({fault['msg']}). Correct it.", line) from None
    del fields[title_key]
    listed = fields.pop("subtasks") if isinstance(fields.get("subtasks"), list) else []
    subtasks = [read_entry(each, f"{where}.subtasks[{index}]", line) for index, each in enumerate(listed)]
    entry.subtask_ids = [f"{entry.id}.{subtask.id}" for subtask in subtasks]
    entry.text = paragraphs(
        as_text(fields.get("description", "")),
        labelled({key: each for key, each in fields.items() if key not in _READ}),
        labelled({"subtasks": "\n".join(map(_subtask, subtasks))}),
    )
    return entry


def _subtask(subtask: Entry) -> str:
    if subtask.is_done:
        return f"- [x] {subtask.title}"
    state = f" ({subtask.status})" if subtask.status in _SET_ASIDE else ""
    return "\n  ".join([f"- [ ] {subtask.title}{state}", *filter(None, subtask.text.splitlines())])


def labelled(fields: Mapping[str, Any]) -> str:
    """Each field as a paragraph under its name, without dates, owners and the like."""
    texts = {
        key: as_text(value)
        for key, value in fields.items()
        if not (isinstance(value, bool) or _BOOKKEEPING.fullmatch(key))
    }
    return paragraphs(*(f"{key.capitalize()}:\n{text}" for key, text in texts.items() if text))


def as_text(value: Any, depth: int = 0) -> str:
    """Lists and objects as Markdown lists."""
    if depth > _DEEPEST_VALUE:
        raise RecursionError
    if isinstance(value, dict):
        items = [
            f"{key}:\n{text}" if isinstance(each, dict | list) else f"{key}: {text}"
            for key, each in value.items()
            if (text := as_text(each, depth + 1))
        ]
    elif isinstance(value, list):
        items = [as_text(each, depth + 1) for each in value]
    else:
        return "" if value is None else str(value).strip()
    return "\n".join("- " + item.replace("\n", "\n  ") for item in items if item)
