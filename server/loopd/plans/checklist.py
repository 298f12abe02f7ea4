"""Markdown checklists: every box is a task."""

import re
import textwrap
from dataclasses import dataclass, field

from loopd.domain.loops.plan import MOST_TASKS
from loopd.plans.drafts import Draft, make_ids_unique
from loopd.plans.model import PlanError, check_size
from loopd.plans.outline import (
    BOX,
    BULLET,
    DEEPEST_LIST,
    DONE_MARKS,
    Line,
    Section,
    indent_of,
    label_of,
    too_deep,
    words_of,
)

_LOOKS_LIKE_A_BOX = re.compile(
    rf"\s*+(?:{BULLET}\s*+)?(?:[☐☑☒⬜]|［.?］|(?i:\[(?:done|todo|wip)\])(?!\())|.*\|\s*+\[[ xX]\][^(\[]"
)
_OPTIONAL_HEADING = re.compile(
    r"(?:(?:phase|part|step) \w+ |\d+ ){0,5}(?:optional|future|nice to haves?|stretch|out of scope)"
    r"(?: (?:and|or|optional|future|nice to haves?|work|tasks?|items?|steps?|ideas?|plans?|goals?|extras?"
    r"|enhancements?|improvements?|features?|extensions?|considerations?|polish|later)){0,9}"
)
_OPTIONAL = r"(?i:[(\[](?:optional|nice[ -]to[ -]have))\s*+"
_OPTIONAL_MARK = re.compile(rf"{_OPTIONAL}(?:[)\],:;—–]|- )")
# Before a title or after it. Within one, it is about the thing that the task makes.
_OPTIONAL_TASK = re.compile(
    rf"^(?:\[\w{{1,20}}\]|[^\w(\[])*{_OPTIONAL_MARK.pattern}"
    rf"|{_OPTIONAL}(?:(?:[,:;—–]|- )(?![^)\]]{{0,200}}default)[^)\]]{{0,200}}+)?[)\]](?!\s*+\w)"
)
_CODE_SPAN = re.compile(r"`[^`]*+`")
_ID = r"(?:T\d{1,9}[a-z]?(?:\.\d{1,9})?|[A-Z]{1,10}-\d{1,9})\b"
# SHA-256 or UTF-8 can start a title, so an id of that shape needs a colon, brackets or bold.
_OWN_ID = re.compile(rf"(?:\*\*|\[|`|(?=T\d)|(?={_ID}:))({_ID}):?(?:\*\*|\]|`)?[:.]?\s*+(?:[-–—]\s+)?")
_PARALLEL = re.compile(r"(?<!\S)\[P\](?!\S)")
_DEPENDS = re.compile(
    r"(?<!not )(?<!n't )(?<!no longer )"
    r"\b(?i:depends(?: on)?|depends_on|dependencies(?=\**:)|blocked by)[:*\s]{1,6}+"
    rf"((?:(?:{_ID}|and\b|through\b|to\b|(?i:none|nothing)\b)[\s,&+–`*-]*+){{1,10000}})"
)
_REFERENCE = re.compile(rf"({_ID})(?:\s*+(?:[-–]|to|through)\s*+({_ID}))?")


@dataclass
class _Box:
    draft: Draft
    indent: int
    parallel: bool
    parent: "_Box | None"
    notes: list[str] = field(default_factory=list)
    states_needs: bool = False


def has_boxes(section: Section) -> bool:
    return any(not line.code and BOX.match(line.text) for line in section.lines)


def read_checklist(sections: list[Section], warnings: list[str], *, ordered: bool) -> list[Draft]:
    boxes: list[_Box] = []
    optional_below: int | None = None
    for section in sections:
        if optional_below is None or section.level <= optional_below:
            optional_below = section.level if _is_optional(section) else None
        _read_section(section, optional_below is not None, boxes, warnings)
    drafts = [box.draft for box in boxes]
    _read_stated_needs(boxes)
    make_ids_unique(drafts, warnings)
    if ordered:
        _chain(boxes)
    return drafts


def _is_optional(section: Section) -> bool:
    before_remark = words_of(re.split(r"\(| [-–—] ", section.heading)[0])
    return bool(_OPTIONAL_HEADING.fullmatch(before_remark) or _OPTIONAL_MARK.search(section.heading))


def _read_section(section: Section, optional: bool, boxes: list[_Box], warnings: list[str]) -> None:
    open_boxes: list[_Box] = []
    labelled_optional = False
    for line in section.lines:
        match = None if line.code else BOX.match(line.text)
        indent = len(match["indent"].expandtabs(4)) if match else indent_of(line.text)
        while line.text and open_boxes and indent <= open_boxes[-1].indent:
            open_boxes.pop()
        if not (match or line.code) and _LOOKS_LIKE_A_BOX.match(line.text):
            warnings.append(
                f"Line {line.number} was not read as a task. To make it one, start it with `- [ ]`."
            )
        if match and not match["text"]:
            warnings.append(f"The box on line {line.number} has no text and was left out.")
        elif match:
            box = _box(line, match, indent, open_boxes[-1] if open_boxes else None, len(boxes) + 1, warnings)
            box.draft.optional |= optional or labelled_optional
            boxes.append(box)
            open_boxes.append(box)
            check_size(len(boxes))
            if len(open_boxes) > DEEPEST_LIST:
                raise too_deep(line.number)
        elif open_boxes:
            open_boxes[-1].notes.append(line.text)
        elif label := label_of(line):
            labelled_optional = _is_optional(label)


def _box(
    line: Line, match: re.Match[str], indent: int, parent: _Box | None, position: int, warnings: list[str]
) -> _Box:
    mark = match["mark"].strip().removesuffix("\ufe0f")
    if mark and mark not in DONE_MARKS:
        warnings.append(f"The box [{mark}] on line {line.number} was read as not done.")
    text, parallel = _PARALLEL.subn("", match["text"], count=1)
    text = (text.replace("**", "", 1) if match["bold"] else text).strip()
    own_id = _OWN_ID.match(text)
    title = text[own_id.end() :] if own_id else text
    marked = match["star"] or _OPTIONAL_TASK.search(_CODE_SPAN.sub("code", title))
    draft = Draft(
        id=own_id[1] if own_id else str(position),
        title=title,
        done=bool(mark) and mark in DONE_MARKS,
        optional=bool(marked or (parent and parent.draft.optional)),
        line=line.number,
    )
    return _Box(draft, indent, bool(parallel), parent)


def _read_stated_needs(boxes: list[_Box]) -> None:
    ids = [box.draft.id for box in boxes]
    positions = {task_id: position for position, task_id in enumerate(ids)}
    families = {task_id.partition("-")[0] for task_id in ids}
    links = 0
    for box in boxes:
        draft, notes = box.draft, textwrap.dedent("\n".join(box.notes)).strip()
        draft.description = f"{notes}\n\nPart of: {box.parent.draft.title[:200]}" if box.parent else notes
        for statement in _DEPENDS.findall(f"{draft.title}\n{notes}"):
            box.states_needs |= statement.lower().startswith(("none", "nothing"))
            for first, last in _REFERENCE.findall(statement):
                if "-" in first and first.partition("-")[0] not in families:
                    continue  # "depends on SHA-256"
                between = ids[positions[first] : positions[last]] if {first, last} <= positions.keys() else []
                draft.needs += [first, *between, last] if last else [first]
                box.states_needs = True
                links += len(between)
                if links > 20 * MOST_TASKS:
                    raise PlanError("its ranges of dependencies are too large. Shorten them.", draft.line)


def _chain(boxes: list[_Box]) -> None:
    """Makes each task need what comes before it, unless it says otherwise."""
    before: list[Draft] = []  # the last required task, and the [P] tasks since
    before_optional: list[Draft] = []  # the same, for an optional task, which may follow any other
    unfinished: list[Draft] = []  # open tasks above a ticked box, whose order must survive it
    settled: set[str] = set()
    for box in boxes:
        draft = box.draft
        follows = not (box.parallel or box.states_needs)
        if follows and draft.optional:
            draft.needs = [earlier.id for earlier in before_optional]
        elif follows:
            draft.needs = [earlier.id for earlier in (before if draft.done else unfinished + before)]
        if not settled.issuperset(draft.needs):
            continue  # It waits for a task further down, so waiting for it in turn could close a cycle.
        settled.add(draft.id)
        if not box.parallel:
            before_optional = []
        before_optional.append(draft)
        if draft.optional:
            continue
        if box.parallel:
            before.append(draft)
            continue
        if draft.done:
            unfinished += [earlier for earlier in before if not earlier.done]
        elif follows:
            unfinished = []
        before = [draft]
